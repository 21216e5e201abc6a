//! In newer releases a job for one node takes the first that fits, however tightly another would.

use smallvec::SmallVec;

use super::candidates::{Candidates, NodeStretch, count_nodes};
use super::{Picked, Picks, StillNeeded};
use crate::model::select::{Demand, NodeRange};

impl<'d> Demand<'d> {
    pub(super) fn search_one_node(
        &self,
        candidates: &mut Candidates<'_, 'd>,
        range: NodeRange,
    ) -> Option<Picks> {
        if range.min <= 1
            && candidates.add_lightest()
            && let Some(picked) = self.first_to_fit(candidates, true)
        {
            return Some(vec![picked]);
        }
        candidates.add_rest().filter(|()| count_nodes(&candidates.stretches) >= range.min)?;
        Some(vec![self.first_to_fit(candidates, true).or_else(|| self.first_to_fit(candidates, false))?])
    }

    fn first_to_fit(
        &self,
        Candidates { kinds, stretches, .. }: &Candidates,
        first_pass: bool,
    ) -> Option<Picked> {
        let any_required = stretches.iter().any(|stretch| stretch.required);
        let mut stretches: SmallVec<[&NodeStretch; 8]> =
            stretches.iter().filter(|stretch| stretch.required == any_required).collect();
        stretches.sort_by_key(|stretch| kinds[stretch.kind].class.weight);
        let mut needs = StillNeeded::new(self, NodeRange::exactly(1));
        for stretch in stretches {
            let kind = &kinds[stretch.kind];
            for node in stretch.nodes.clone() {
                let Some(offer) = self.offer(kind, &needs, first_pass) else { break };
                let Some(portion) = needs.portion(self, kind, &offer) else { break };
                if needs.after(&portion, 1).are_met() {
                    return Some(Picked::new(node..node + 1, stretch.kind, &offer, portion));
                }
                // With `--ntasks-per-gpu`, a node with too few GPUs has too few tasks, and offers nothing.
                let follows_tasks = self.shape.desc.ntasks_per_tres.is_some()
                    || self.overcommit() && self.counts_gres_per_task();
                if !needs.lacks_gres() || follows_tasks {
                    break;
                }
                // The GRES of a node that is passed over still count, so one that has too few can seem to fit.
                needs.take_gres(&portion, 1);
            }
        }
        None
    }
}
