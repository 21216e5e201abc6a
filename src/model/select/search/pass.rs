//! One pass through the candidates: the required nodes, then others in some order until the job has enough.

use std::cmp::Reverse;
use std::ops::Range;

use super::best_fit::Comparison;
use super::candidates::{Span, count_nodes};
use super::remaining::{Portion, Remaining};
use crate::model::select::node::{NodeKind, Offer};
use crate::model::select::{Demand, NodeRange, PerSocket};
use crate::slurm::NodeId;

/// Consecutive nodes that each give the job the same.
#[derive(Debug, Clone)]
pub struct Picked {
    pub nodes: Range<NodeId>,
    pub kind: usize,
    /// Like the next, as it was offered.
    pub cores: PerSocket<u32>,
    pub gres_cpus: u32,
    pub portion: Portion,
}

impl Picked {
    pub(super) fn new(nodes: Range<NodeId>, kind: usize, offer: &Offer, portion: Portion) -> Self {
        Self { nodes, kind, cores: PerSocket::from_slice(&offer.cores), gres_cpus: offer.gres_cpus, portion }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// The default.
    BestFit,
    /// `--spread-job`, in older releases: by Weight, then by name.
    ByWeight,
    /// `--spread-job`, where it has a search of its own.
    SpreadEvenly,
    /// SchedulerParameters=pack_serial_at_end: by Weight, then from the last node.
    SerialAtEnd,
    /// CR_LLN, or a partition's LLN.
    LeastLoaded,
    /// select/linear, where its smallest nodes would not do.
    LargestFirst,
}

#[derive(Debug, Default)]
pub struct PassOutcome {
    /// Whether the job can run on what was picked.
    pub found: bool,
    /// Whether it would have taken more nodes, had there been any.
    pub wants_more: bool,
    pub picks: Vec<Picked>,
    /// Nodes that were tried and proved to be of no use.
    pub useless: Vec<Span>,
    /// After the first pass: all that depended on how many nodes were left.
    pub comparisons: Vec<Comparison>,
}

pub struct Pass<'p> {
    pub demand: &'p Demand<'p>,
    pub kinds: &'p [NodeKind<'p>],
    pub spans: &'p [Span],
    /// For each kind.
    pub offers: &'p [Option<Offer>],
    pub range: NodeRange,
    pub first: bool,
    pub remaining: Remaining,
    pub outcome: PassOutcome,
}

impl<'p> Pass<'p> {
    /// `offers` has those of the first few kinds, if they are known already, and gains the others'.
    pub fn run(
        demand: &'p Demand<'p>,
        kinds: &'p [NodeKind<'p>],
        spans: &'p [Span],
        offers: &'p mut Vec<Option<Offer>>,
        range: NodeRange,
        order: Order,
        first: bool,
    ) -> PassOutcome {
        let (remaining, outcome) = (Remaining::new(demand, range), PassOutcome::default());
        let mut pass = Self { demand, kinds, spans, offers: &[], range, first, remaining, outcome };
        if count_nodes(spans) < range.min || order != Order::SpreadEvenly && pass.take_required().is_none() {
            return pass.outcome;
        }
        if pass.wants_more() {
            let progress = pass.remaining.progress(first);
            offers.extend(kinds[offers.len()..].iter().map(|kind| demand.offer(kind, progress)));
            pass.offers = offers;
            match order {
                Order::BestFit => pass.take_best_runs(),
                Order::SpreadEvenly => return pass.spread_evenly(),
                _ => pass.take_in_order(order),
            }
        }
        let found = pass.remaining.has_resources(demand) && pass.nodes_needed() <= 0;
        PassOutcome { found, wants_more: pass.wants_more(), ..pass.outcome }
    }

    pub fn wants_more(&self) -> bool {
        self.remaining.wants_more(self.demand)
    }

    /// How many more nodes the job cannot do without.
    pub fn nodes_needed(&self) -> i64 {
        self.remaining.nodes - i64::from(self.range.wanted.saturating_sub(self.range.min))
    }

    pub fn offer(&self, span: &Span) -> Option<&'p Offer> {
        self.offers.get(span.kind)?.as_ref()
    }

    fn take_required(&mut self) -> Option<()> {
        for span in self.spans.iter().filter(|span| span.required) {
            let kind = &self.kinds[span.kind];
            for node in span.nodes.clone() {
                let offer = self.demand.offer(kind, self.remaining.progress(self.first))?;
                let portion = self.remaining.portion_of(self.demand, kind, &offer)?;
                self.remaining.add(&portion, 1);
                self.outcome.picks.push(Picked::new(node..node + 1, span.kind, &offer, portion));
            }
        }
        Some(())
    }

    /// Takes nodes of one span, from its start or its end, for as long as the job wants more.
    pub fn take_span(&mut self, span: &Span, from_end: bool) {
        let Some(offer) = self.offer(span).filter(|_| !span.required) else { return };
        let mut left = span.clone();
        while left.len() > 0 && self.wants_more() && self.remaining.may_take(self.demand, offer) {
            self.take_alike(&mut left, offer, from_end);
        }
    }

    /// Takes the next node that is `left`, and those after it that give the job the same.
    pub fn take_alike(&mut self, left: &mut Span, offer: &Offer, from_end: bool) {
        let (kind, Range { start, end }) = (&self.kinds[left.kind], left.nodes.clone());
        let Some(portion) = self.remaining.portion_of(self.demand, kind, offer) else {
            self.outcome.useless.push(left.clone());
            left.nodes.start = end;
            return;
        };
        let count = self.remaining.nodes_alike(self.demand, kind, offer, &portion, left.len());
        self.remaining.add(&portion, count);
        let taken;
        (taken, left.nodes) = if from_end {
            (end - count..end, start..end - count)
        } else {
            (start..start + count, start + count..end)
        };
        self.outcome.picks.push(Picked::new(taken, left.kind, offer, portion));
    }

    fn take_in_order(&mut self, order: Order) {
        let from_end = matches!(order, Order::SerialAtEnd | Order::LargestFirst);
        let mut spans: Vec<&Span> = self.spans.iter().collect();
        if from_end {
            spans.reverse();
        }
        spans.sort_by_key(|span| {
            let NodeKind { class, used, capacity, .. } = &self.kinds[span.kind];
            match order {
                Order::LargestFirst => (0, Reverse(u64::from(capacity.cpus))),
                Order::LeastLoaded => {
                    let free = class.cores().saturating_sub(used.map_or(0, |used| used.busy_cores()));
                    (capacity.rank, Reverse((u64::from(free) << 20) / u64::from(class.cores().max(1))))
                }
                _ => (capacity.rank, Reverse(0)),
            }
        });
        spans.into_iter().for_each(|span| self.take_span(span, from_end));
    }
}
