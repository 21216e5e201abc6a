//! In newer releases a job for one node takes the first that fits, however tightly another would.

use smallvec::SmallVec;

use super::candidates::{Candidates, Span, count_nodes};
use super::{Picked, Remaining};
use crate::model::select::{Demand, NodeRange};

impl<'d> Demand<'d> {
    pub(super) fn search_one_node(
        &self,
        candidates: &mut Candidates<'_, 'd>,
        range: NodeRange,
    ) -> Option<Vec<Picked>> {
        if range.min <= 1
            && candidates.add_lightest()
            && let Some(picked) = self.first_to_fit(candidates, true)
        {
            return Some(vec![picked]);
        }
        candidates.add_rest().filter(|()| count_nodes(&candidates.spans) >= range.min)?;
        Some(vec![self.first_to_fit(candidates, true).or_else(|| self.first_to_fit(candidates, false))?])
    }

    fn first_to_fit(&self, Candidates { kinds, spans, .. }: &Candidates, first_pass: bool) -> Option<Picked> {
        let any_required = spans.iter().any(|span| span.required);
        let mut spans: SmallVec<[&Span; 8]> =
            spans.iter().filter(|span| span.required == any_required).collect();
        spans.sort_by_key(|span| kinds.all[span.kind].class.weight);
        let mut remaining = Remaining::new(self, NodeRange::exactly(1));
        for span in spans {
            let kind = &kinds.all[span.kind];
            for node in span.nodes.clone() {
                let Some(offer) = self.offer(kind, remaining.progress(first_pass)) else { break };
                let Some(portion) = remaining.portion_of(self, kind, &offer) else { break };
                if remaining.after(&portion, 1).is_complete(self) {
                    return Some(Picked::new(node..node + 1, span.kind, &offer, portion));
                }
                if remaining.has_gres_with(self, &[]) {
                    break;
                }
                // The GRES of a node that is passed over still count, so one that has too few can seem to fit.
                remaining.add_gres(&portion, 1);
            }
        }
        None
    }
}
