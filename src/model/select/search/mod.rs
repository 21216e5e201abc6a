//! Which nodes a job gets: the required ones, then the lightest, then as few consecutive runs as will do.
//!
//! | Question | Where |
//! |---|---|
//! | Which nodes could it have? | `candidates` |
//! | How does one pass take them, and how much of each? | `pass`, `remaining` |
//! | In which order? | `best_fit`, unless `in_order`, `spread_job`, `one_node` or `linear` says otherwise |
//! | What if a pass fails? | `retry`, with `ceiling` |

mod best_fit;
mod candidates;
mod ceiling;
mod in_order;
mod linear;
mod one_node;
mod pass;
mod remaining;
mod retry;
mod spread_job;

use candidates::Candidates;
pub use pass::Picked;
use pass::{Offers, Order, Pass};
pub use remaining::Remaining;

use super::deal::Deal;
use super::node::Kinds;
use super::{Demand, NodeRange, Stage};
use crate::slurm::NodeSet;
use crate::slurm::feature::Group;

#[derive(Debug)]
pub struct Selection<'d> {
    pub kinds: Kinds<'d>,
    /// In node order.
    pub picks: Vec<Picked>,
}

impl<'d> Selection<'d> {
    fn new(kinds: Kinds<'d>, mut picks: Vec<Picked>) -> Self {
        picks.sort_unstable_by_key(|picked| picked.nodes.start);
        Self { kinds, picks }
    }
}

impl<'d> Demand<'d> {
    /// Each of `--constraint=[a|b]` in turn, or the one case of no such choice.
    pub fn feature_alternatives(&self) -> impl Iterator<Item = Option<&'d Group<'d>>> {
        let alternatives = self.constraint.map_or(&[][..], |constraint| &constraint.alternatives);
        (0..alternatives.len().max(1)).map(|at| alternatives.get(at))
    }

    pub fn select(
        &self,
        range: NodeRange,
        stage: Stage<'d>,
        features: Option<&Group>,
    ) -> Option<Selection<'d>> {
        // The nodes picked for feature counts then count as required.
        let counted = self.select_feature_counts(range, stage)?;
        let required = self.shape.required.union(&counted);
        let min = range.min.max(if counted.is_empty() { 0 } else { required.len() });
        let range = NodeRange { min, wanted: range.wanted.max(min), max: range.max };
        if range.wanted > range.max {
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
    fn select_feature_counts(&self, range: NodeRange, stage: Stage<'d>) -> Option<NodeSet> {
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

    fn search(&self, candidates: &mut Candidates<'_, 'd>, range: NodeRange) -> Option<Vec<Picked>> {
        if self.linear {
            return self.search_linear(candidates, range);
        }
        if range.max == 1 && self.release.single_node_takes_first_fit {
            return self.search_one_node(candidates, range);
        }
        let mut picks = self.search_in_passes(candidates, range)?;
        for Picked { kind, cores, portion, .. } in picks.iter_mut().filter(|_| !self.shape.gres.is_empty()) {
            let per_core = candidates.kinds.all[*kind].class.cpus_per_core();
            portion.cpus = portion.cpus.min(cores.iter().sum::<u32>().saturating_mul(per_core));
        }
        Some(picks)
    }

    fn search_in_passes(
        &self,
        candidates: &mut Candidates<'_, 'd>,
        mut range: NodeRange,
    ) -> Option<Vec<Picked>> {
        let (order, tasks_per_node) = (self.order(range), self.shape.counts.tasks_per_node);
        if let (Some(tasks), Some(each)) = (self.tasks, tasks_per_node) {
            range.min = range.min.max(tasks.div_ceil(each));
        }
        // A job has no more nodes than tasks, but the default search forgets that after its first pass.
        let always_capped = order != Order::BestFit || self.release.tasks_always_cap_nodes;
        let mut first_range = range;
        if let Some(tasks) = self.tasks.filter(|_| always_capped || tasks_per_node.is_none()) {
            first_range.max =
                range.max.min(if order == Order::BestFit { tasks.max(range.min) } else { tasks });
        }
        let first_pass = |candidates: &Candidates| {
            Pass::run(
                self,
                &candidates.kinds.all,
                &candidates.spans,
                &mut Offers::new(),
                first_range,
                order,
                true,
            )
        };
        // A job that has all it wants among the lightest nodes never comes to the others.
        let weight_comes_first = order != Order::SpreadEvenly && !self.shape.desc.flags.contiguous;
        if weight_comes_first && candidates.add_lightest() {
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
        let range = if always_capped { first_range } else { range };
        retry::search_again(self, candidates, &outcome, range, order)
    }

    fn order(&self, range: NodeRange) -> Order {
        if self.shape.desc.flags.spread_job {
            if self.release.spread_job_has_own_search { Order::SpreadEvenly } else { Order::ByWeight }
        } else if self.select.least_loaded_nodes || self.partition.least_loaded_nodes {
            Order::LeastLoaded
        } else if self.site.config.pack_serial_at_end && self.size.min_cpus == 1 && range.wanted == 1 {
            Order::SerialAtEnd
        } else {
            Order::BestFit
        }
    }
}
