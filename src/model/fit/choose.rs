//! Which nodes a job gets: the required ones, then by Weight, then in as few consecutive runs as will do.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::offer::Offer;
use super::pool::{Kind, Pool, Span};
use super::tally::{Take, Tally};
use super::{Demand, NodeRange, PerGres};
use crate::slurm::NodeId;

/// Consecutive nodes that each give the job the same.
#[derive(Debug, Clone)]
pub(super) struct Pick {
    pub nodes: Range<NodeId>,
    pub kind: usize,
    pub offer: Offer,
    pub take: Take,
}

#[derive(Debug)]
pub(in crate::model) struct Choice<'d> {
    pub(super) kinds: Vec<Kind<'d>>,
    /// In node order.
    pub(super) picks: Vec<Pick>,
}

/// How one pass goes through the nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Runs,
    /// By Weight, then by name.
    Weight,
    /// By Weight, then from the last node.
    WeightFromEnd,
    LeastLoaded,
    Largest,
}

/// One pass through the pool.
pub(super) struct Attempt<'a, 'd> {
    demand: &'a Demand<'d>,
    pool: &'a Pool<'d>,
    range: NodeRange,
    tally: Tally,
    /// For each kind.
    offers: Vec<Option<Offer>>,
    pub picks: Vec<Pick>,
    /// Nodes that were tried and proved to be of no use.
    pub spoilt: Vec<Span>,
}

/// Consecutive usable nodes of one rank, as positions in the pool's spans.
#[derive(Debug, Clone)]
struct Run {
    spans: Range<usize>,
    rank: u64,
    nodes: i64,
    cpus: i64,
    gres: PerGres<u64>,
    /// The first span of required nodes in it.
    anchor: Option<usize>,
}

impl<'d> Demand<'d> {
    pub(super) fn choose(&self, mut pool: Pool<'d>, mut range: NodeRange) -> Option<Choice<'d>> {
        let counts = &self.shape.counts;
        if pool.len() < range.min {
            return None;
        }
        if range.max == 1 && self.release.single_node_takes_first_fit {
            return self.first_fit(pool);
        }
        if let (Some(tasks), Some(each)) = (self.tasks, counts.tasks_per_node) {
            range.min = range.min.max(tasks.div_ceil(each));
        }
        let capped =
            self.tasks.filter(|_| counts.tasks_per_node.is_none() || self.release.tasks_always_cap_nodes);
        let one_task_each =
            NodeRange { max: capped.map_or(range.max, |tasks| range.max.min(tasks.max(range.min))), ..range };
        let later = if self.release.tasks_always_cap_nodes { one_task_each } else { range };
        let mut retries = super::retry::Retries::default();
        loop {
            let first = retries.is_first();
            let mut attempt = Attempt::new(self, &pool, if first { one_task_each } else { later });
            let found = attempt.run(self.order(range), first);
            let Attempt { mut picks, spoilt, .. } = attempt;
            if found {
                for Pick { kind, offer, take, .. } in picks.iter_mut().filter(|_| !self.shape.gres.is_empty())
                {
                    let per_core = pool.kinds.get(*kind)?.class.cpus_per_core();
                    take.cpus = take.cpus.min(offer.cores.iter().sum::<u32>().saturating_mul(per_core));
                }
                return Some(Choice::new(pool, picks));
            }
            retries.prepare(self, &mut pool, &picks, &spoilt, later)?;
        }
    }

    /// A job for one node takes the first that fits, however tightly another would.
    fn first_fit(&self, pool: Pool<'d>) -> Option<Choice<'d>> {
        let any_required = pool.spans.iter().any(|span| span.required);
        let mut spans: SmallVec<[&Span; 8]> =
            pool.spans.iter().filter(|span| span.required == any_required).collect();
        spans.sort_by_key(|span| pool.kinds.get(span.kind).map(|kind| kind.class.weight));
        let pick = [true, false].into_iter().find_map(|first| self.first_to_fit(&pool, &spans, first))?;
        drop(spans);
        Some(Choice::new(pool, vec![pick]))
    }

    fn first_to_fit(&self, pool: &Pool, spans: &[&Span], first: bool) -> Option<Pick> {
        let mut tally = Tally::new(self, NodeRange { min: 1, wanted: 1, max: 1 });
        for span in spans {
            let kind = pool.kinds.get(span.kind)?;
            for node in span.nodes.clone() {
                let Some(offer) = self.offer(kind, tally.pass(first)) else { break };
                let Some(take) = tally.take(self, kind, &offer) else { break };
                let mut with_node = tally.clone();
                with_node.add(&take, 1);
                if with_node.is_complete(self) {
                    return Some(Pick { nodes: node..node + 1, kind: span.kind, offer, take });
                }
                if tally.has_gres_with(self, &[]) {
                    break;
                }
                // The GRES of a node that is passed over still count, so one that has too few can seem to fit.
                tally.add_gres(&take, 1);
            }
        }
        None
    }

    fn order(&self, range: NodeRange) -> Order {
        if self.shape.desc.flags.spread_job {
            Order::Weight
        } else if self.select.least_loaded_nodes || self.partition.least_loaded_nodes {
            Order::LeastLoaded
        } else if self.site.config.pack_serial_at_end && self.size.min_cpus == 1 && range.wanted == 1 {
            Order::WeightFromEnd
        } else {
            Order::Runs
        }
    }
}

impl<'d> Choice<'d> {
    pub(super) fn new(pool: Pool<'d>, mut picks: Vec<Pick>) -> Self {
        picks.sort_unstable_by_key(|pick| pick.nodes.start);
        Self { kinds: pool.kinds, picks }
    }
}

impl<'a, 'd> Attempt<'a, 'd> {
    pub fn new(demand: &'a Demand<'d>, pool: &'a Pool<'d>, range: NodeRange) -> Self {
        Self {
            demand,
            pool,
            range,
            tally: Tally::new(demand, range),
            offers: Vec::new(),
            picks: Vec::new(),
            spoilt: Vec::new(),
        }
    }

    /// Whether it found enough.
    pub fn run(&mut self, order: Order, first: bool) -> bool {
        if self.pool.len() < self.range.min || self.take_required(first).is_none() {
            return false;
        }
        if self.tally.wants_more(self.demand) {
            self.offers =
                self.pool.kinds.iter().map(|kind| self.demand.offer(kind, self.tally.pass(first))).collect();
            if order == Order::Runs { self.take_runs() } else { self.take_in_order(order) }
        }
        self.tally.has_resources(self.demand) && self.nodes_needed() <= 0
    }

    /// How many more nodes the job cannot do without.
    fn nodes_needed(&self) -> i64 {
        self.tally.nodes - i64::from(self.range.wanted.saturating_sub(self.range.min))
    }

    fn offer(&self, span: &Span) -> Option<&Offer> {
        self.offers.get(span.kind)?.as_ref()
    }

    fn take_required(&mut self, first: bool) -> Option<()> {
        for span in self.pool.spans.iter().filter(|span| span.required) {
            let kind = self.pool.kinds.get(span.kind)?;
            for node in span.nodes.clone() {
                let offer = self.demand.offer(kind, self.tally.pass(first))?;
                let take = self.tally.take(self.demand, kind, &offer)?;
                self.tally.add(&take, 1);
                self.picks.push(Pick { nodes: node..node + 1, kind: span.kind, offer, take });
            }
        }
        Some(())
    }

    /// Takes nodes of one span, from its start or its end, for as long as the job wants more.
    fn take_span(&mut self, span: &Span, from_end: bool) {
        let (Some(kind), Some(Some(offer)), false) =
            (self.pool.kinds.get(span.kind), self.offers.get(span.kind), span.required)
        else {
            return;
        };
        let mut left = span.nodes.clone();
        while !left.is_empty()
            && self.tally.wants_more(self.demand)
            && self.tally.may_take(self.demand, offer)
        {
            let Some(take) = self.tally.take(self.demand, kind, offer) else {
                self.spoilt.push(Span { nodes: left, ..span.clone() });
                return;
            };
            let count = self.tally.repeats(self.demand, kind, offer, &take, left.end - left.start);
            self.tally.add(&take, count);
            let nodes;
            (nodes, left) = match from_end {
                false => (left.start..left.start + count, left.start + count..left.end),
                true => (left.end - count..left.end, left.start..left.end - count),
            };
            self.picks.push(Pick { nodes, kind: span.kind, offer: offer.clone(), take });
        }
    }

    fn take_in_order(&mut self, order: Order) {
        let from_end = matches!(order, Order::WeightFromEnd | Order::Largest);
        let mut spans: Vec<&Span> = self.pool.spans.iter().collect();
        if from_end {
            spans.reverse();
        }
        spans.sort_by_key(|span| {
            self.pool.kinds.get(span.kind).map(|Kind { class, used, capacity, .. }| match order {
                Order::Largest => (0, Reverse(u64::from(capacity.cpus))),
                Order::LeastLoaded => {
                    let free = class.cores().saturating_sub(used.map_or(0, |used| used.busy_cores()));
                    (capacity.rank, Reverse((u64::from(free) << 20) / u64::from(class.cores().max(1))))
                }
                _ => (capacity.rank, Reverse(0)),
            })
        });
        spans.into_iter().for_each(|span| self.take_span(span, from_end));
    }

    fn runs(&self) -> SmallVec<[Run; 4]> {
        let contiguous = self.demand.shape.desc.flags.contiguous;
        let mut runs = SmallVec::<[Run; 4]>::new();
        let mut end = None;
        for (index, span) in self.pool.spans.iter().enumerate() {
            let (Some(kind), offer) = (self.pool.kinds.get(span.kind), self.offer(span)) else { continue };
            if offer.is_none() && !span.required {
                continue;
            }
            let rank = kind.capacity.rank;
            let continues = end == Some(span.nodes.start)
                && runs.last().is_some_and(|run| contiguous || run.rank == rank);
            if !continues {
                runs.push(Run {
                    spans: index..index,
                    rank,
                    nodes: 0,
                    cpus: 0,
                    gres: self.demand.shape.gres.iter().map(|_| 0).collect(),
                    anchor: None,
                });
            }
            // Required nodes at the very start of a new rank do not draw the job to their neighbours.
            let adrift = !continues && end == Some(span.nodes.start);
            end = Some(span.nodes.end);
            let Some(run) = runs.last_mut() else { continue };
            run.spans.end = index + 1;
            match offer.filter(|_| !span.required) {
                None => run.anchor = run.anchor.or(Some(index)).filter(|_| !adrift),
                Some(offer) => {
                    run.nodes += i64::from(span.len());
                    run.cpus =
                        run.cpus.saturating_add(i64::from(span.len()).saturating_mul(offer.cpus.into()));
                    for (sum, each) in run.gres.iter_mut().zip(&offer.gres) {
                        *sum = sum.saturating_add(each.saturating_mul(span.len().into()));
                    }
                }
            }
        }
        let anchored = runs.iter().filter(|run| run.anchor.is_some()).count();
        runs.retain(|run| run.nodes > 0 && !(contiguous && anchored > usize::from(run.anchor.is_some())));
        runs
    }

    fn suffices(&self, run: &Run) -> bool {
        run.cpus >= self.tally.cpus
            && run.nodes >= self.nodes_needed()
            && self.tally.has_gres_with(self.demand, &run.gres)
    }

    /// Whether `run` is better than an earlier one: next to required nodes, lighter, or a closer fit.
    fn beats(&self, run: &Run, best: &Run) -> bool {
        let closer = match (self.suffices(run), self.suffices(best)) {
            (true, true) => run.cpus < best.cpus,
            (true, false) => true,
            (false, _) => run.cpus > best.cpus,
        };
        let must_suffice =
            self.demand.shape.desc.flags.contiguous && self.suffices(run) && !self.suffices(best);
        run.anchor.is_some() && best.anchor.is_none()
            || run.rank < best.rank
            || run.rank == best.rank && closer
            || must_suffice
    }

    fn take_runs(&mut self) {
        let mut runs = self.runs();
        while self.tally.wants_more(self.demand) {
            let best = runs
                .iter()
                .enumerate()
                .reduce(|best, run| if self.beats(run.1, best.1) { run } else { best });
            let Some(run) = best.map(|(index, _)| index).map(|index| runs.remove(index)) else { return };
            if self.demand.shape.desc.flags.contiguous && !self.suffices(&run) {
                return;
            }
            let spans = |range: Range<usize>| self.pool.spans.get(range).unwrap_or_default();
            if let Some(anchor) = run.anchor {
                spans(anchor..run.spans.end).iter().for_each(|span| self.take_span(span, false));
                spans(run.spans.start..anchor).iter().rev().for_each(|span| self.take_span(span, true));
            } else if let Some(span) = self.tightest_node(spans(run.spans.clone())) {
                self.take_span(
                    &Span { nodes: span.nodes.start..span.nodes.start + 1, ..span.clone() },
                    false,
                );
            } else {
                spans(run.spans).iter().for_each(|span| self.take_span(span, false));
            }
        }
    }

    /// The smallest node that completes the job by itself, if one more node is all that is wanted.
    fn tightest_node(&self, spans: &'a [Span]) -> Option<&'a Span> {
        let completes = |offer: &&Offer| {
            i64::from(offer.cpus) >= self.tally.cpus && self.tally.has_gres_with(self.demand, &offer.gres)
        };
        let candidates =
            spans.iter().filter_map(|span| Some((span, self.offer(span).filter(completes)?.cpus)));
        let tightest = candidates.min_by_key(|&(_, cpus)| cpus).map(|(span, _)| span);
        tightest.filter(|_| self.tally.nodes <= 1 && !self.demand.linear)
    }
}
