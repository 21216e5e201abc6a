//! Which nodes a job gets: the required ones, then the lightest, then as few consecutive runs as will do.
//!
//! | Question | Where |
//! |---|---|
//! | Which nodes could it have? | `candidates` |
//! | How does one pass take them, and how much of each? | `pass`, `needs` |
//! | By which strategy? | `flat`, unless `in_order`, `spread_job`, `one_node` or `linear` says otherwise |
//! | And with a topology? | `tree` or `block`, with `area` |
//! | What if a pass fails? | `retry`, with `ceiling` |

mod area;
mod block;
mod candidates;
mod ceiling;
mod flat;
mod in_order;
mod linear;
mod needs;
mod one_node;
mod pass;
mod retry;
mod spread_job;
#[cfg(test)]
mod tests;
mod tree;

use candidates::{Candidates, Kinds};
use flat::Flat;
use in_order::{InOrder, LeastLoaded};
pub use needs::StillNeeded;
pub use pass::Picked;
use pass::{Pass, Picks, Strategy};
use spread_job::Spread;

use super::deal::Deal;
use super::{Demand, NodeRange, SelectMode};
use crate::site::Network;
use crate::slurm::NodeSet;
use crate::slurm::feature::FeatureGroup;

#[derive(Debug)]
pub struct Selection<'d> {
    pub kinds: Kinds<'d>,
    /// In node order.
    pub picks: Picks,
}

impl<'d> Selection<'d> {
    fn new(kinds: Kinds<'d>, mut picks: Picks) -> Self {
        picks.sort_unstable_by_key(|picked| picked.nodes.start);
        Self { kinds, picks }
    }
}

impl<'d> Demand<'d> {
    /// Each of `--constraint=[a|b]` in turn, or the one case of no such choice.
    pub fn feature_alternatives(&self) -> impl Iterator<Item = Option<&'d FeatureGroup<'d>>> {
        let alternatives = self.constraint.map_or(&[][..], |constraint| &constraint.alternatives);
        (0..alternatives.len().max(1)).map(|at| alternatives.get(at))
    }

    pub fn select(
        &self,
        range: NodeRange,
        stage: SelectMode<'d>,
        features: Option<&FeatureGroup>,
    ) -> Option<Selection<'d>> {
        // The nodes picked for feature counts then count as required.
        let counted = self.select_feature_counts(range, stage)?;
        let required = self.shape.required.union(&counted);
        let min = range.min.max(if counted.is_empty() { 0 } else { required.len() });
        let range = NodeRange { min, wanted: range.wanted.max(min), max: range.max };
        if range.wanted > range.max || self.shape.desc.max_cpus.is_some_and(|most| most < self.size.min_cpus)
        {
            return None;
        }
        let mut candidates = Candidates::new(self, stage, &required, &NodeSet::default(), features);
        let picks = match self.shape.desc.node_counts.as_slice() {
            [] => self.search(&mut candidates, range),
            // Of `-N 2,4,8`, the largest that fits.
            sizes => (sizes.iter().rev().filter(|&size| (range.min..=range.max).contains(size)))
                .find_map(|&size| self.search(&mut candidates, NodeRange::exactly(size))),
        };
        Some(Selection::new(candidates.kinds, picks?))
    }

    /// The nodes for each `feature*count` of `--constraint`.
    fn select_feature_counts(&self, range: NodeRange, stage: SelectMode<'d>) -> Option<NodeSet> {
        let (mut taken, none) = (NodeSet::default(), NodeSet::default());
        for &(ref group, count) in self.constraint.map_or(&[][..], |constraint| &constraint.quotas) {
            let part = self.for_feature_count(count);
            let mut candidates = Candidates::new(self, stage, &none, &taken, Some(group));
            let picks =
                part.search(&mut candidates, NodeRange { max: range.max, ..NodeRange::exactly(count) })?;
            let selection = Selection::new(candidates.kinds, picks);
            // Slurm lays all the job's tasks out on these nodes alone, which are offered a CPU each.
            if stage.is_start() {
                part.lay_out_tasks(&selection, &mut Deal::new())?;
            }
            taken = taken.union(&selection.picks.iter().map(|picked| picked.nodes.clone()).collect());
        }
        Some(taken)
    }

    fn search(&self, candidates: &mut Candidates<'_, 'd>, range: NodeRange) -> Option<Picks> {
        if self.bad_segment(range.min).is_some() {
            return None;
        } else if self.linear {
            return self.search_linear(candidates, range);
        }
        if range.max == 1 && self.release.single_node_takes_first_fit {
            return self.search_one_node(candidates, range);
        }
        let mut picks = self.search_in_passes(candidates, range)?;
        for Picked { kind, cores, portion, .. } in picks.iter_mut().filter(|_| !self.shape.gres.is_empty()) {
            let per_core = candidates.kinds[*kind].class.cpus_per_core();
            portion.cpus = portion.cpus.min(cores.iter().sum::<u32>().saturating_mul(per_core));
        }
        Some(picks)
    }

    /// How many nodes could take a part of the job.
    pub(super) fn usable_nodes(&self) -> u32 {
        let none = NodeSet::default();
        let mut all = Candidates::new(self, SelectMode::Submission, &none, &none, None);
        all.add_rest().map_or(0, |()| candidates::count_nodes(&all.stretches))
    }

    /// The node range of the first pass, and that of the others.
    fn pass_ranges(&self, mut range: NodeRange, strategy: &dyn Strategy) -> (NodeRange, NodeRange) {
        let Some(tasks) = self.tasks else { return (range, range) };
        let per_node = self.shape.counts.tasks_per_node;
        range.min = range.min.max(per_node.map_or(0, |each| tasks.div_ceil(each)));
        // A job has no more nodes than tasks, but only at first: `-n2 --gpus=12` can end with three.
        let always = !strategy.can_exceed_tasks() || self.release.tasks_always_cap_nodes;
        let most = if strategy.can_exceed_tasks() { tasks.max(range.min) } else { tasks };
        let capped = NodeRange { max: range.max.min(most), ..range };
        match per_node {
            Some(_) if strategy.can_exceed_tasks() && self.release.tasks_per_node_lifts_node_cap => {
                (range, range)
            }
            _ if always => (capped, capped),
            _ => (capped, range),
        }
    }

    fn search_in_passes(&self, candidates: &mut Candidates<'_, 'd>, range: NodeRange) -> Option<Picks> {
        let strategy = self.blocks_among(candidates).unwrap_or_else(|| self.strategy(range));
        let (first_range, range) = self.pass_ranges(range, strategy);
        let first_pass = |candidates: &Candidates| {
            Pass::run(self, &candidates.kinds, &candidates.stretches, first_range, strategy, true)
        };
        // A job that has all it wants among the lightest nodes never comes to the others.
        if strategy.lightest_suffice(self) && candidates.add_lightest() {
            let outcome = first_pass(candidates);
            if outcome.found && !outcome.wants_more {
                return Some(outcome.picks);
            }
        }
        candidates.add_rest()?;
        let outcome = first_pass(candidates);
        if outcome.found {
            return Some(outcome.picks);
        }
        retry::search_again(self, candidates, &outcome, range, strategy)
    }

    /// The blocks, unless they play no part: `--mem=100G` where only nodes outside them have that.
    fn blocks_among(&self, candidates: &mut Candidates) -> Option<&'d dyn Strategy> {
        let Network::Blocks(blocks) = self.network else { return None };
        candidates.add_rest()?;
        let mut nodes = candidates.stretches.iter().flat_map(|each| each.nodes.clone());
        nodes.any(|node| blocks.with_node(node).is_some()).then_some(blocks)
    }

    fn strategy(&self, range: NodeRange) -> &'d dyn Strategy {
        if self.shape.desc.flags.spread_job {
            if self.release.spread_job_has_own_search { &Spread } else { &InOrder::ByWeight }
        } else if self.select.least_loaded_nodes || self.partition.least_loaded_nodes {
            &LeastLoaded
        } else if self.site.config.pack_serial_at_end && self.size.min_cpus == 1 && range.wanted == 1 {
            &InOrder::SerialAtEnd
        } else if let Some(tree) = self.tree {
            tree
        } else {
            &Flat
        }
    }
}
