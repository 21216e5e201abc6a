//! One pass through the candidates, in which a strategy takes nodes until the job has enough.

use std::ops::Range;

use smallvec::SmallVec;

use super::candidates::{NodeStretch, count_nodes};
use super::needs::{Portion, StillNeeded};
use crate::model::select::fit::{NodeKind, NodeOffer};
use crate::model::select::{Demand, NodeRange, PerSocket};
use crate::slurm::NodeId;

/// A way of picking nodes.
pub trait Strategy {
    fn pick(&self, pass: &mut Pass);

    /// Whether heavier nodes make no difference to a job that has all it wants among the lightest.
    fn lightest_suffice(&self, demand: &Demand) -> bool {
        !demand.shape.desc.flags.contiguous
    }

    /// Whether a later pass can give a job more nodes than it has tasks.
    fn can_exceed_tasks(&self) -> bool {
        false
    }

    /// Whether it can give a job more nodes than its maximum.
    fn can_exceed_maximum(&self) -> bool {
        false
    }

    /// How many things a pass looks at, besides the nodes.
    fn work(&self) -> usize {
        0
    }
}

/// Consecutive nodes that each give the job the same.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Picked {
    pub nodes: Range<NodeId>,
    pub kind: usize,
    /// Like the next, as it was offered.
    pub cores: PerSocket<u32>,
    pub gres_cpus: u32,
    pub portion: Portion,
}

pub type Picks = Vec<Picked>;

impl Picked {
    pub(super) fn new(nodes: Range<NodeId>, kind: usize, offer: &NodeOffer, portion: Portion) -> Self {
        Self { nodes, kind, cores: PerSocket::from_slice(&offer.cores), gres_cpus: offer.gres_cpus, portion }
    }
}

#[derive(Debug, Default)]
pub struct PassOutcome {
    /// Whether the job can run on what was picked.
    pub found: bool,
    /// Whether it would have taken more nodes, had there been any.
    pub wants_more: bool,
    /// No pass through fewer nodes can succeed either.
    pub hopeless: bool,
    pub picks: Picks,
    /// Nodes that were cut down though they were not picked, with the CPUs left them: none if they proved useless.
    pub cut: Vec<(NodeStretch, u32)>,
}

pub struct Pass<'p> {
    pub demand: &'p Demand<'p>,
    pub kinds: &'p [NodeKind<'p>],
    pub stretches: &'p [NodeStretch],
    /// For each kind, in the strategies that ask once for the whole pass.
    offers: SmallVec<[Option<NodeOffer>; 2]>,
    first: bool,
    pub needs: StillNeeded,
    pub outcome: PassOutcome,
}

impl<'p> Pass<'p> {
    pub fn run(
        demand: &'p Demand<'p>,
        kinds: &'p [NodeKind<'p>],
        stretches: &'p [NodeStretch],
        range: NodeRange,
        strategy: &dyn Strategy,
        first: bool,
    ) -> PassOutcome {
        let (needs, offers, outcome) =
            (StillNeeded::new(demand, range), SmallVec::new(), PassOutcome::default());
        let mut pass = Self { demand, kinds, stretches, offers, first, needs, outcome };
        if count_nodes(stretches) >= range.min {
            strategy.pick(&mut pass);
        }
        pass.outcome.found = pass.needs.are_met();
        pass.outcome.wants_more = pass.needs.wants_more();
        pass.outcome
    }

    pub fn fail(&mut self) {
        self.needs.cpus = i64::MAX;
    }

    /// Fails for want of nodes that lie together. Later passes have fewer, but can be offered more beside GRES.
    pub fn give_up(&mut self) {
        self.outcome.hopeless = !self.first || self.needs.gres.is_empty();
        self.fail();
    }

    /// What a node offers the job as it stands now.
    pub fn offer_now(&self, kind: &NodeKind) -> Option<NodeOffer> {
        self.demand.offer(kind, &self.needs, self.first)
    }

    /// Fixes every node's offer for the rest of the pass.
    pub fn ask_for_offers(&mut self) {
        self.offers.resize(self.kinds.len(), None);
        for stretch in self.stretches {
            if self.offers[stretch.kind].is_none() {
                self.offers[stretch.kind] = self.offer_now(&self.kinds[stretch.kind]);
            }
        }
    }

    pub fn offer(&self, stretch: &NodeStretch) -> Option<&NodeOffer> {
        self.offers.get(stretch.kind)?.as_ref()
    }

    /// Takes the nodes of `--nodelist`. Returns whether the pass goes on.
    pub fn take_required(&mut self) -> bool {
        for stretch in self.stretches.iter().filter(|stretch| stretch.required) {
            let (kind, mut left) = (&self.kinds[stretch.kind], stretch.clone());
            while left.len() > 0 {
                let offer = self.offer_now(kind);
                if !offer.is_some_and(|offer| self.take_alike(&mut left, kind, &offer, 1, false)) {
                    self.fail();
                    return false;
                }
            }
        }
        self.needs.wants_more() || self.demand.shape.desc.flags.contiguous
    }

    /// Takes these nodes at their fixed offer, for as long as the job wants more.
    pub fn take_as_offered(&mut self, stretch: &NodeStretch, from_end: bool) {
        let Some(offer) = self.offers.get_mut(stretch.kind).and_then(Option::take) else { return };
        let mut left = stretch.clone();
        while left.len() > 0 && self.needs.wants_more() {
            self.take_alike(&mut left, &self.kinds[stretch.kind], &offer, u32::MAX, from_end);
        }
        self.offers[stretch.kind] = Some(offer);
    }

    /// Takes the next node that is `left`, from the start or the end, and up to `most` in all that give the job the same.
    /// Returns whether they were of use.
    pub fn take_alike(
        &mut self,
        left: &mut NodeStretch,
        kind: &NodeKind,
        offer: &NodeOffer,
        most: u32,
        from_end: bool,
    ) -> bool {
        let Range { start, end } = left.nodes;
        let portion_for = |needs: &StillNeeded| needs.portion(self.demand, kind, offer);
        let Some(portion) = portion_for(&self.needs) else {
            self.outcome.cut.push((left.clone(), 0));
            left.nodes.start = end;
            return false;
        };
        let count = self.needs.nodes_alike(left.len().min(most), &portion, portion_for);
        self.needs.take(&portion, count);
        let taken;
        (taken, left.nodes) = if from_end {
            (end - count..end, start..end - count)
        } else {
            (start..start + count, start + count..end)
        };
        self.outcome.picks.push(Picked::new(taken, left.kind, offer, portion));
        true
    }
}
