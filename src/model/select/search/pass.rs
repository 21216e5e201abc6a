//! One pass through the candidates: the required nodes, then others in some order until the job has enough.

use std::ops::Range;

use smallvec::SmallVec;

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
    /// Nodes that were cut down though they were not picked, with the CPUs left them: none if they proved useless.
    pub cut: Vec<(Span, u32)>,
    /// After the first pass: all that depended on how many nodes were left.
    pub comparisons: Vec<Comparison>,
}

/// For each kind of node.
pub type Offers = SmallVec<[Option<Offer>; 4]>;

pub struct Pass<'p> {
    pub demand: &'p Demand<'p>,
    pub kinds: &'p [NodeKind<'p>],
    pub spans: &'p [Span],
    /// For each kind, in the orders that ask once for the whole pass.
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
        offers: &'p mut Offers,
        range: NodeRange,
        order: Order,
        first: bool,
    ) -> PassOutcome {
        let (remaining, outcome) = (
            Remaining::new(demand, range),
            PassOutcome { picks: Vec::with_capacity(4), ..PassOutcome::default() },
        );
        let mut pass = Self { demand, kinds, spans, offers: &[], range, first, remaining, outcome };
        if count_nodes(spans) < range.min || order != Order::SpreadEvenly && pass.take_required().is_none() {
            return pass.outcome;
        }
        if pass.wants_more() && matches!(order, Order::BestFit | Order::SpreadEvenly) {
            let progress = pass.remaining.progress(first);
            offers.extend(kinds[offers.len()..].iter().map(|kind| demand.offer(kind, progress)));
            pass.offers = offers;
        }
        match order {
            Order::SpreadEvenly => return pass.spread_evenly(),
            _ if !pass.wants_more() => {}
            Order::BestFit => pass.take_best_runs(),
            _ => pass.take_in_order(order),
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

    /// Takes the next node that is `left`, from the start or the end, and up to `most` in all that give the job the same.
    pub fn take_alike(&mut self, left: &mut Span, kind: &NodeKind, offer: &Offer, most: u32, from_end: bool) {
        let Range { start, end } = left.nodes;
        let Some(portion) = self.remaining.portion_of(self.demand, kind, offer) else {
            self.outcome.cut.push((left.clone(), 0));
            left.nodes.start = end;
            return;
        };
        let count = self.remaining.nodes_alike(self.demand, kind, offer, &portion, left.len().min(most));
        self.remaining.add(&portion, count);
        let taken;
        (taken, left.nodes) = if from_end {
            (end - count..end, start..end - count)
        } else {
            (start..start + count, start + count..end)
        };
        self.outcome.picks.push(Picked::new(taken, left.kind, offer, portion));
    }
}
