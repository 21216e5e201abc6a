//! select/linear, which hands out whole nodes and counts only their CPUs.

use super::candidates::{Candidates, NodeStretch, count_nodes};
use super::ceiling::NodeCeiling;
use super::flat::Flat;
use super::in_order::InOrder;
use super::pass::{Pass, Picks, Strategy};
use crate::model::select::fit::NodeKind;
use crate::model::select::{Demand, NodeRange};

const TURNS_ONE_BY_ONE: usize = 8;

impl<'d> Demand<'d> {
    /// Node definitions are let in one at a time, lightest first, until the job fits.
    pub(super) fn search_linear(
        &self,
        candidates: &mut Candidates<'_, 'd>,
        range: NodeRange,
    ) -> Option<Picks> {
        candidates.add_rest()?;
        let kinds = &candidates.kinds;
        let turn = |kind: &NodeKind| (kind.class.weight, kind.class_id);
        let mut turns: Vec<_> = kinds.iter().map(turn).collect();
        turns.sort_unstable();
        let let_in = |last| -> Vec<NodeStretch> {
            let is_in = |stretch: &&NodeStretch| stretch.required || turn(&kinds[stretch.kind]) <= last;
            candidates.stretches.iter().filter(is_in).cloned().collect()
        };
        let mut ceiling = NodeCeiling::new(range.max);
        let too_few = turns[..turns.len().checked_sub(1)?].partition_point(|&last| {
            let stretches = let_in(last);
            count_nodes(&stretches) < range.wanted || !ceiling.could_suffice(self, kinds, &stretches)
        });

        let attempt = |&last: &_| {
            let stretches = let_in(last);
            let outcome =
                Pass::run(self, kinds, &stretches, range, self.linear_order(kinds, &stretches, range), true);
            outcome.found.then_some(outcome.picks)
        };
        // Beyond the next few, the first turn that will do is found by halving.
        let (next, rest) = turns[too_few..].split_at((turns.len() - too_few).min(TURNS_ONE_BY_ONE));
        next.iter()
            .find_map(attempt)
            .or_else(|| attempt(rest.get(rest.partition_point(|last| attempt(last).is_none()))?))
    }

    /// Where nodes differ and the smallest would not do, the largest go first.
    fn linear_order(
        &self,
        kinds: &[NodeKind],
        stretches: &[NodeStretch],
        range: NodeRange,
    ) -> &'static dyn Strategy {
        let sizes = || stretches.iter().map(|stretch| kinds[stretch.kind].cpus);
        let smallest = sizes().min().unwrap_or(0);
        let too_small =
            u64::from(self.size.min_cpus) > u64::from(smallest) * u64::from(range.wanted.max(range.min));
        if too_small && sizes().any(|cpus| cpus != smallest) { &InOrder::LargestFirst } else { &Flat }
    }
}
