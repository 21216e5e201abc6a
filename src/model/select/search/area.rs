//! What the strategies for a topology share: measuring and taking the nodes of a switch or a block.

use super::candidates::NodeStretch;
use super::pass::Pass;
use crate::model::select::fit::NodeOffer;
use crate::model::select::{GresCounts, filled};
use crate::slurm::NodeSet;

/// What some nodes offer between them.
#[derive(Debug, Clone, Default)]
pub struct Supply {
    pub nodes: i64,
    pub cpus: i64,
    pub gres: GresCounts,
}

impl Supply {
    pub fn add(&mut self, offer: &NodeOffer, nodes: u32) {
        self.nodes += i64::from(nodes);
        self.cpus = self.cpus.saturating_add(i64::from(offer.cpus).saturating_mul(nodes.into()));
        self.gres.resize(offer.gres.len(), 0);
        for (sum, units) in self.gres.iter_mut().zip(&offer.gres) {
            *sum = sum.saturating_add(units.saturating_mul(nodes.into()));
        }
    }

    pub fn remove(&mut self, part: &Self) {
        (self.nodes, self.cpus) = (self.nodes - part.nodes, self.cpus - part.cpus);
        self.gres.iter_mut().zip(&part.gres).for_each(|(sum, units)| *sum = sum.saturating_sub(*units));
    }
}

impl Pass<'_> {
    /// Whether this is all that the job still needs, if it needs so many more nodes.
    pub fn is_enough(&self, supply: &Supply, nodes: i64) -> bool {
        supply.nodes >= nodes && supply.cpus >= self.needs.cpus && self.needs.gres_are_in(&supply.gres)
    }

    /// Those of these nodes that make an offer, and that the job does not require.
    fn within<'s>(&'s self, area: &'s NodeSet) -> impl Iterator<Item = (NodeStretch, &'s NodeOffer)> {
        area.ranges().iter().flat_map(move |range| {
            let from = self.stretches.partition_point(|each| each.nodes.end <= range.start);
            let all = self.stretches[from..].iter().take_while(|each| each.nodes.start < range.end);
            all.filter(|each| !each.required).filter_map(move |each| {
                let part = each.part(each.nodes.start.max(range.start)..each.nodes.end.min(range.end));
                Some((part, self.offer(each)?))
            })
        })
    }

    pub fn supply(&self, area: &NodeSet) -> Supply {
        let mut supply = Supply { gres: filled(0, self.needs.gres.len()), ..Supply::default() };
        self.within(area).for_each(|(part, offer)| supply.add(offer, part.len()));
        supply
    }

    pub fn lightest(&self, area: &NodeSet) -> u64 {
        self.within(area).map(|(part, _)| self.kinds[part.kind].rank).min().unwrap_or(u64::MAX)
    }

    pub fn taken(&self) -> NodeSet {
        self.outcome.picks.iter().map(|picked| picked.nodes.clone()).collect()
    }

    /// Takes these nodes in order, for as long as the job wants more.
    pub fn take_within(&mut self, area: &NodeSet) {
        let parts: Vec<_> = self.within(area).map(|(part, _)| part).collect();
        parts.iter().for_each(|part| self.take_as_offered(part, false));
    }

    /// Weight goes before topology. Takes every Weight that is not enough for the job, wherever its nodes are,
    /// and returns the nodes of the next, among which the topology chooses.
    pub fn take_lighter_nodes(&mut self, area: &NodeSet) -> NodeSet {
        let rank = |part: &NodeStretch| self.kinds[part.kind].rank;
        let mut parts: Vec<_> = self.within(area).collect();
        parts.sort_by_key(|(part, _)| rank(part));
        let (mut supply, mut last) = (Supply::default(), 0);
        for alike in parts.chunk_by(|a, b| rank(&a.0) == rank(&b.0)) {
            alike.iter().for_each(|(part, offer)| supply.add(offer, part.len()));
            last = rank(&alike[0].0);
            if self.is_enough(&supply, self.needs.nodes) {
                break;
            }
        }
        let those = |order| {
            parts
                .iter()
                .filter(|(part, _)| rank(part).cmp(&last) == order)
                .map(|(part, _)| part.nodes.clone())
                .collect()
        };
        let (lighter, choice): (NodeSet, _) =
            (those(std::cmp::Ordering::Less), those(std::cmp::Ordering::Equal));
        self.take_within(&lighter);
        choice
    }
}
