//! After a failed pass Slurm drops the poorest nodes and tries again, until too few are left.
//!
//! On a large partition that is thousands of passes, most of which only do what the one before did
//! with the next few nodes. Those are skipped, once it is shown that they all fail alike. If too
//! many remain, their end is estimated, and the answer says so.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Picked;
use super::candidates::{Candidates, Span, count_nodes};
use super::ceiling::Ceiling;
use super::pass::{Offers, Order, Pass, PassOutcome};
use crate::model::select::node::NodeKind;
use crate::model::select::{Demand, NodeRange};
use crate::slurm::NodeId;

/// With no more nodes than this, every pass is made.
const FEW_NODES: u32 = 128;

/// With no more spans than this, skipping usually leads to the end, and is given so much work to get there.
const FEW_SPANS: usize = 64;
const WORK_FOR_FEW_SPANS: usize = 60_000;

/// With more, the work allowed is that of a few passes, so that it grows no faster than the partition.
const WORK_FOR_EACH_SPAN: usize = 12;

struct Retries<'r, 'd> {
    demand: &'r Demand<'d>,
    range: NodeRange,
    order: Order,
    kinds: &'r mut Vec<NodeKind<'d>>,
    /// For each kind: the poorest nodes are those of least worth.
    worths: Vec<u64>,
    /// For each kind, the one that it was before any pass cut it down.
    origins: Vec<usize>,
    /// The kinds that passes have made, by origin, CPUs and worth.
    cut_kinds: FxHashMap<(usize, u32, u64), usize>,
    offers: Offers,
    ceiling: Ceiling,
    /// The highest worth after the first pass.
    richest: u64,
    /// A pass spends one on each span, kind and run that it looks at.
    work_left: usize,
}

/// What a pass starts from.
#[derive(Debug, Clone, PartialEq, Eq)]
struct State {
    spans: Vec<Span>,
    /// The worth up to which nodes are being dropped. It never falls.
    threshold: u64,
}

pub fn search_again<'d>(
    demand: &Demand<'d>,
    Candidates { kinds, spans, .. }: &mut Candidates<'_, 'd>,
    first: &PassOutcome,
    range: NodeRange,
    order: Order,
) -> Option<Vec<Picked>> {
    let kinds = &mut kinds.all;
    if count_nodes(spans) < range.min {
        return None;
    }
    let worth = |NodeKind { capacity, .. }: &NodeKind| match demand.release.drops_nodes_by_product {
        true => capacity.gpus.max(1).saturating_mul(capacity.cpus.into()),
        false => capacity.gpus.saturating_add(capacity.cpus.into()),
    };
    let (worths, origins) = (kinds.iter().map(worth).collect(), (0..kinds.len()).collect());
    let (cut_kinds, offers) = Default::default();
    // `--spread-job` can take more nodes than the job's maximum.
    let ceiling = Ceiling::new(if order == Order::SpreadEvenly { u32::MAX } else { range.max });
    let work_left = match spans.len() {
        _ if count_nodes(spans) <= FEW_NODES => usize::MAX,
        ..=FEW_SPANS => WORK_FOR_FEW_SPANS,
        many => many * WORK_FOR_EACH_SPAN,
    };
    let mut retries = Retries {
        demand,
        range,
        order,
        kinds,
        worths,
        origins,
        cut_kinds,
        offers,
        ceiling,
        richest: 0,
        work_left,
    };
    let mut state = State { spans: spans.to_vec(), threshold: 1 };
    retries.cut_down(&mut state.spans, first);
    retries.richest = state.spans.iter().map(|span| retries.worths[span.kind]).max()?;
    if !demand.release.drops_nodes_by_product && retries.richest > 1 {
        retries.drop_nodes(&mut state.spans, 1);
    }
    retries.run(state, spans)
}

impl Retries<'_, '_> {
    fn run(&mut self, mut state: State, at_first: &[Span]) -> Option<Vec<Picked>> {
        let mut previous = None;
        for passes in 1_u64.. {
            // Slurm goes on to the end, but in vain.
            if passes.is_power_of_two() && !self.ceiling.could_suffice(self.demand, self.kinds, &state.spans)
            {
                break;
            }
            if self.work_left == 0 {
                return self.estimate(at_first);
            }
            let outcome = self.pass(&state.spans);
            if outcome.found {
                return Some(outcome.picks);
            }
            // Dropping nodes makes no run longer.
            if self.order == Order::BestFit
                && self.demand.shape.desc.flags.contiguous
                && outcome.found_no_run()
            {
                break;
            }
            let next = self.after(&state, &outcome)?;
            let repeats = previous.is_some_and(|previous| went_alike(&previous, &outcome));
            let later = if repeats { self.skip_ahead(&state, &next, &outcome) } else { None };
            (state, previous) = (later.unwrap_or(next), Some(outcome));
        }
        None
    }

    /// The poorest nodes go first. Where a pass makes the nodes that it picks the poorest, the lightest do.
    fn estimate(&mut self, spans: &[Span]) -> Option<Vec<Picked>> {
        self.demand.shape.search_estimated.set(true);
        let mut queue: Vec<usize> = (0..spans.len()).filter(|&at| !spans[at].required).collect();
        queue.sort_by_key(|&at| self.worths[spans[at].kind]);
        let found = self.drop_fewest(spans, &queue);
        if found.is_some() || self.demand.release.drops_nodes_by_product {
            return found;
        }
        queue.sort_by_key(|&at| (self.kinds[spans[at].kind].capacity.rank, at));
        self.drop_fewest(spans, &queue)
    }

    /// Finds by halving how few nodes must go for a pass to succeed, if spans go in the order of `queue`.
    fn drop_fewest(&mut self, spans: &[Span], queue: &[usize]) -> Option<Vec<Picked>> {
        let without = |mut count: u32| {
            let mut left = spans.to_vec();
            for &at in queue {
                let dropped = left[at].len().min(count);
                left[at].nodes.start += dropped;
                count -= dropped;
            }
            left.retain(|span| span.len() > 0);
            left
        };
        let (mut low, mut high, mut best) = (0, count_nodes(spans).saturating_sub(self.range.min) + 1, None);
        while low < high {
            let count = low + (high - low) / 2;
            let left = without(count);
            let outcome = self.pass(&left);
            if outcome.found {
                (best, high) = (Some(outcome.picks), count);
            } else if best.is_some() || self.ceiling.could_suffice(self.demand, self.kinds, &left) {
                low = count + 1;
            } else {
                high = count;
            }
        }
        best
    }

    fn pass(&mut self, spans: &[Span]) -> PassOutcome {
        // What the others offer depends on what the required nodes gave.
        if spans.iter().any(|span| span.required) {
            self.offers.clear();
        }
        let unasked = self.kinds.len() - self.offers.len();
        let outcome =
            Pass::run(self.demand, self.kinds, spans, &mut self.offers, self.range, self.order, false);
        let work = spans.len() + unasked + outcome.comparisons.len() + outcome.picks.len();
        self.work_left = self.work_left.saturating_sub(work);
        outcome
    }

    /// What the next pass starts from; `None` if Slurm makes no more.
    fn after(&mut self, state: &State, failed: &PassOutcome) -> Option<State> {
        let State { mut spans, mut threshold } = state.clone();
        self.cut_down(&mut spans, failed);
        let poorest = spans.iter().filter(|span| !span.required).map(|span| self.worths[span.kind]).min()?;
        let release = self.demand.release;
        threshold = poorest.max(threshold + u64::from(release.drops_like_nodes_together));
        let in_reach = release.drops_nodes_by_product || threshold < self.richest;
        (in_reach && self.drop_nodes(&mut spans, threshold) > 0).then_some(State { spans, threshold })
    }

    /// Drops the first node of this worth or less and all poorer ones after it, or else all such together.
    /// The job is left its minimum. Returns how many went.
    fn drop_nodes(&self, spans: &mut Vec<Span>, worth: u64) -> u32 {
        let spare = count_nodes(spans).saturating_sub(self.range.min);
        let mut dropped = 0;
        for span in spans.iter_mut().filter(|span| !span.required && self.worths[span.kind] <= worth) {
            let all = self.demand.release.drops_like_nodes_together || self.worths[span.kind] < worth;
            let count = if all { span.len() } else { u32::from(dropped == 0) }.min(spare - dropped);
            span.nodes.start += count;
            dropped += count;
        }
        spans.retain(|span| !span.nodes.is_empty());
        dropped
    }

    /// Slurm does not restore a node that a failed pass cut down: it stays that small.
    fn cut_down(&mut self, spans: &mut Vec<Span>, failed: &PassOutcome) {
        for (span, cpus) in &failed.cut {
            self.resize(spans, &span.nodes, *cpus, Some(*cpus).filter(|&cpus| cpus > 0));
        }
        for Picked { nodes, portion, .. } in &failed.picks {
            self.resize(
                spans,
                nodes,
                portion.cpus,
                Some(portion.cpus_before_gres).filter(|_| !self.demand.whole_nodes),
            );
        }
        spans.dedup_by(|next, kept| kept.absorb(next));
    }

    /// Gives some nodes of one span so many CPUs, and in older releases the worth of `counted` CPUs.
    fn resize(&mut self, spans: &mut Vec<Span>, nodes: &Range<NodeId>, cpus: u32, counted: Option<u32>) {
        let at = spans.partition_point(|span| span.nodes.end <= nodes.start);
        let Some(span) = spans.get(at) else { return };
        let (capacity, before) = (&self.kinds[span.kind].capacity, self.worths[span.kind]);
        let counted = counted.filter(|_| !self.demand.release.drops_nodes_by_product);
        let worth = counted.map_or(before, |cpus| capacity.gpus.saturating_add(cpus.into()));
        if (cpus, worth) == (capacity.cpus, before) {
            return;
        }
        let parts = [
            Span { nodes: span.nodes.start..nodes.start, ..*span },
            Span { nodes: nodes.clone(), kind: self.kind_with(span.kind, cpus, worth), ..*span },
            Span { nodes: nodes.end..span.nodes.end, ..*span },
        ];
        spans.splice(at..=at, parts.into_iter().filter(|part| !part.nodes.is_empty()));
    }

    fn kind_with(&mut self, kind: usize, cpus: u32, worth: u64) -> usize {
        let origin = self.origins[kind];
        *self.cut_kinds.entry((origin, cpus, worth)).or_insert_with(|| {
            let mut cut = self.kinds[origin].clone();
            cut.capacity.cpus = cpus;
            self.kinds.push(cut);
            self.worths.push(worth);
            self.origins.push(origin);
            self.kinds.len() - 1
        })
    }

    /// A state many passes on, if every pass until then fails as this one did, which led from `state` to `next`.
    ///
    /// While passes go alike, all that they compare changes by the same amount each time. So where the first
    /// and the last of a series go alike, all between them do.
    fn skip_ahead(&mut self, state: &State, next: &State, failed: &PassOutcome) -> Option<State> {
        if state.extrapolate(next, 1).as_ref() != Some(next) {
            return None;
        }
        // The series ends when a span has too few nodes left for a pass to pick.
        let picked: u32 = failed.picks.iter().map(|picked| picked.nodes.end - picked.nodes.start).sum();
        let lasts = |(span, next): (&Span, &Span)| {
            span.len().saturating_sub(picked + 1).checked_div(span.len().checked_sub(next.len())?)
        };
        let longest = state.spans.iter().zip(&next.spans).filter_map(lasts).min()?;
        let lengths = std::iter::successors(Some(longest), |passes| Some(passes / 2));
        lengths.take_while(|&passes| passes > 2).find_map(|passes| {
            if self.work_left == 0 {
                return None;
            }
            let (last, end) = (state.extrapolate(next, passes - 1)?, state.extrapolate(next, passes)?);
            let outcome = self.pass(&last.spans);
            (went_alike(failed, &outcome) && self.after(&last, &outcome)? == end).then_some(end)
        })
    }
}

impl State {
    /// The state after so many passes, if each moves the ends of the spans as far as the one that led to `next`.
    /// `None` if a span would vanish, or part from its neighbour, or meet it.
    fn extrapolate(&self, next: &Self, passes: u32) -> Option<Self> {
        let moved = |from: NodeId, to: NodeId| {
            NodeId::try_from(i64::from(from) + (i64::from(to) - i64::from(from)).checked_mul(passes.into())?)
                .ok()
        };
        let later = |(span, next): (&Span, &Span)| {
            let nodes = moved(span.nodes.start, next.nodes.start)?..moved(span.nodes.end, next.nodes.end)?;
            (!nodes.is_empty()).then_some(Span { nodes, ..*span })
        };
        let spans: Vec<Span> = self.spans.iter().zip(&next.spans).map(later).collect::<Option<_>>()?;
        let gap = |pair: &[Span]| pair[0].nodes.end.cmp(&pair[1].nodes.start);
        let same_gaps = spans.windows(2).map(gap).eq(self.spans.windows(2).map(gap));
        same_gaps.then_some(Self { spans, threshold: self.threshold })
    }
}

/// Whether two passes did the same, though perhaps with other nodes.
fn went_alike(one: &PassOutcome, other: &PassOutcome) -> bool {
    let cut = |(span, cpus): &(Span, u32)| (span.kind, *cpus);
    let same_pick = |(a, b): (&Picked, &Picked)| {
        (a.kind, a.nodes.len(), &a.portion) == (b.kind, b.nodes.len(), &b.portion)
    };
    (one.found, one.picks.len(), &one.comparisons) == (other.found, other.picks.len(), &other.comparisons)
        && one.picks.iter().zip(&other.picks).all(same_pick)
        && one.cut.iter().map(cut).eq(other.cut.iter().map(cut))
}

#[cfg(test)]
mod tests {
    use crate::job::{JobDesc, Setting, User};
    use crate::model::{Model, Occupancy, Outcome};
    use crate::site::Site;
    use crate::slurm::Release;

    /// A job that only the two heaviest nodes can hold, behind 1,000 lighter ones of so many Weights.
    fn behind_small_nodes(weights: u32) -> Outcome {
        let small = |at| format!("NodeName=s{at}n[1-{}] CPUs=8 Weight={at}\n", 1000 / weights);
        let conf = (1..=weights).map(small).collect::<String>()
            + "NodeName=z[1-2] CPUs=64 Weight=5000\nSelectTypeParameters=CR_Core\n\
               PartitionName=all Nodes=ALL Default=YES\n";
        let site = Site::from_conf(&conf, "").unwrap();
        let (min_nodes, max_nodes, min_cpus) = (Some(2), Some(2), Some(128));
        let job =
            JobDesc { min_nodes, max_nodes, min_cpus, num_tasks: Setting::Given(128), ..JobDesc::default() };
        Model::new(&site, Release::newest()).judge(&job, &User::default(), Occupancy::Idle)
    }

    #[test]
    fn a_long_search_is_followed_to_its_end_or_said_to_be_estimated() {
        for (weights, estimated) in [(2, false), (500, true)] {
            let outcome = behind_small_nodes(weights);
            assert_eq!(outcome.verdict.allocation().map(|held| held.cpus), Some(128));
            assert_eq!(outcome.unchecked.contains(&crate::model::Doubt::LongSearch), estimated);
        }
    }
}
