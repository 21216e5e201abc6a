//! The most that any choice of nodes could give a job, which shows early that a search is in vain.

use std::cmp::Reverse;

use super::StillNeeded;
use super::candidates::NodeStretch;
use crate::model::select::fit::{NodeKind, NodeOffer};
use crate::model::select::{Demand, NodeRange};

pub struct NodeCeiling {
    /// The most nodes that the job may have.
    max_nodes: u32,
    /// The best offer of each kind of node that has been seen.
    offers: Vec<Option<NodeOffer>>,
}

impl NodeCeiling {
    pub fn new(max_nodes: u32) -> Self {
        Self { max_nodes, offers: Vec::new() }
    }

    /// Whether the best of these nodes, as many as the job may have, add up to enough.
    pub fn could_suffice(&mut self, demand: &Demand, kinds: &[NodeKind], stretches: &[NodeStretch]) -> bool {
        let needs = StillNeeded::new(demand, NodeRange { min: 1, wanted: 1, max: self.max_nodes });
        let unseen = &kinds[self.offers.len()..];
        self.offers.extend(unseen.iter().map(|kind| demand.offer(kind, &needs, false)));
        let mut counts = vec![0; kinds.len()];
        stretches.iter().for_each(|stretch| counts[stretch.kind] += stretch.len());

        let floor = demand.size.pn_min_cpus.max(demand.gres_cpus_per_node);
        let cpus = self.best(&counts, |offer| offer.cpus.max(offer.gres_cpus).max(floor).into());
        let units = |at: usize| self.best(&counts, |offer| offer.gres.get(at).copied().unwrap_or(0).max(1));
        cpus >= demand.size.min_cpus.into()
            && demand
                .shape
                .gres
                .iter()
                .enumerate()
                .all(|(at, ask)| ask.per_job == 0 || units(at) >= ask.per_job)
    }

    /// The sum of an amount over the nodes that have most of it, given how many there are of each kind.
    fn best(&self, counts: &[u32], amount: impl Fn(&NodeOffer) -> u64) -> u64 {
        let present = self.offers.iter().zip(counts).filter(|&(_, &nodes)| nodes > 0);
        let mut amounts: Vec<_> =
            present.filter_map(|(offer, &nodes)| Some((amount(offer.as_ref()?), nodes))).collect();
        amounts.sort_unstable_by_key(|&(each, _)| Reverse(each));
        let mut allowed = self.max_nodes;
        amounts.into_iter().fold(0, |sum: u64, (each, nodes)| {
            let taken = nodes.min(allowed);
            allowed -= taken;
            sum.saturating_add(each.saturating_mul(taken.into()))
        })
    }
}
