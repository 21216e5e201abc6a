//! select/linear, which hands out whole nodes and counts only their CPUs.

use super::Picked;
use super::candidates::{Candidates, Span, count_nodes};
use super::ceiling::Ceiling;
use super::pass::{Offers, Order, Pass};
use crate::model::select::node::NodeKind;
use crate::model::select::{Demand, NodeRange};

impl<'d> Demand<'d> {
    /// Node definitions are let in one at a time, lightest first, until the job fits.
    pub(super) fn search_linear(
        &self,
        candidates: &mut Candidates<'_, 'd>,
        range: NodeRange,
    ) -> Option<Vec<Picked>> {
        candidates.add_rest()?;
        let kinds = &candidates.kinds.all;
        let turn = |kind: &NodeKind| (kind.class.weight, kind.class_id);
        let mut turns: Vec<_> = kinds.iter().map(turn).collect();
        turns.sort_unstable();
        let let_in = |last| -> Vec<Span> {
            let is_in = |span: &&Span| span.required || turn(&kinds[span.kind]) <= last;
            candidates.spans.iter().filter(is_in).cloned().collect()
        };
        let mut ceiling = Ceiling::new(range.max);
        let too_few = turns[..turns.len().checked_sub(1)?].partition_point(|&last| {
            let spans = let_in(last);
            count_nodes(&spans) < range.wanted || !ceiling.could_suffice(self, kinds, &spans)
        });
        let mut offers = Offers::new();
        turns[too_few..].iter().find_map(|&last| {
            let spans = let_in(last);
            let order = self.linear_order(kinds, &spans, range);
            let outcome = Pass::run(self, kinds, &spans, &mut offers, range, order, true);
            outcome.found.then_some(outcome.picks)
        })
    }

    /// Where nodes differ and the smallest would not do, the largest go first.
    fn linear_order(&self, kinds: &[NodeKind], spans: &[Span], range: NodeRange) -> Order {
        let sizes = || spans.iter().map(|span| kinds[span.kind].capacity.cpus);
        let smallest = sizes().min().unwrap_or(0);
        let too_small =
            u64::from(self.size.min_cpus) > u64::from(smallest) * u64::from(range.wanted.max(range.min));
        if too_small && sizes().any(|cpus| cpus != smallest) { Order::LargestFirst } else { Order::BestFit }
    }
}
