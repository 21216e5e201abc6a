//! `--spread-job` in newer releases: nodes are picked first, and the job's CPUs then dealt out evenly among them.

use std::collections::BTreeMap;

use super::candidates::Span;
use super::pass::{Pass, PassOutcome};
use crate::model::select::deal::{Deal, Dealt, deal_tasks};
use crate::model::select::node::Offer;
use crate::slurm::number::narrow;

/// Nodes of one kind, with what each offers.
type Nodes<'p> = Deal<(usize, &'p Offer)>;

impl<'p> Pass<'p> {
    pub fn spread_evenly(mut self) -> PassOutcome {
        let demand = self.demand;
        let Some(mut nodes) = self.pick_and_deal() else { return self.outcome };
        nodes.sort_unstable_by_key(|dealt| dealt.nodes.start);
        for Dealt { nodes, tasks, on: (kind, offer) } in nodes {
            let cpus = tasks.saturating_mul(demand.cpus_per_task()).max(demand.size.pn_min_cpus);
            let (mut left, offer) = (Span { nodes, kind, required: false }, Offer { cpus, ..offer.clone() });
            while left.len() > 0 {
                self.take_alike(&mut left, &self.kinds[kind], &offer, u32::MAX, false);
            }
        }
        let found = self.remaining.has_resources(demand) && self.remaining.least_nodes <= 0;
        PassOutcome { found, ..self.outcome }
    }

    /// Adds nodes in rounds until they have the job's CPUs. Job-wide GRES are not yet counted, so a job
    /// that asks for some goes on until it may have no more nodes.
    fn pick_and_deal(&self) -> Option<Nodes<'p>> {
        let (mut round, mut by_rank) = (Nodes::new(), BTreeMap::<u64, Nodes>::new());
        for span in self.spans.iter().rev() {
            let dealt = |offer| Dealt { nodes: span.nodes.clone(), tasks: 1, on: (span.kind, offer) };
            if span.required {
                round.push(dealt(self.offer(span)?));
            } else if let Some(offer) = self.offer(span) {
                by_rank.entry(self.kinds[span.kind].capacity.rank).or_default().push(dealt(offer));
            }
        }
        let count = |nodes: &Nodes| nodes.iter().map(Dealt::len).sum::<u32>();
        let required = i64::from(count(&round));
        let (mut wanted, mut allowed) =
            (self.remaining.nodes - required, self.remaining.most_nodes - required);
        if allowed < 0 {
            return None;
        }
        let per_task = self.demand.cpus_per_task();
        let mut tasks = u64::from(self.demand.size.min_cpus.div_ceil(per_task));
        let mut picked = Nodes::new();
        loop {
            let takes_all = allowed < 0 && tasks == 0;
            // Slurm takes a node of every Weight before it sees that it has enough. Once that has
            // taken it past the job's maximum, there is no maximum.
            for free in by_rank.values_mut().take(if allowed == 0 { 0 } else { usize::MAX }) {
                let share = match allowed {
                    1.. => wanted.clamp(1, allowed),
                    _ if takes_all => i64::MAX,
                    _ => wanted.max(1),
                };
                let taken = i64::from(move_nodes(free, &mut round, narrow(share as u64)));
                (wanted, allowed) = (wanted - taken, allowed - taken);
            }
            by_rank.retain(|_, free| !free.is_empty());
            round.sort_unstable_by_key(|dealt| dealt.nodes.start);
            tasks = tasks.saturating_sub(count(&round).into());
            deal_tasks(&mut round, &mut tasks, |(_, offer)| offer.cpus.div_ceil(per_task), |_| 1);
            picked.append(&mut round);
            if tasks == 0 && !self.demand.counts_gres_per_job() || allowed == 0 || by_rank.is_empty() {
                return Some(picked);
            }
        }
    }
}

/// Moves up to `count` of the first nodes, whose spans are last in `from`. Returns how many there were.
fn move_nodes<'p>(from: &mut Nodes<'p>, to: &mut Nodes<'p>, count: u32) -> u32 {
    let mut moved = 0;
    while let Some(first) = from.last_mut().filter(|_| moved < count) {
        let start = first.nodes.start;
        first.nodes.start += first.len().min(count - moved);
        moved += first.nodes.start - start;
        to.push(Dealt { nodes: start..first.nodes.start, ..*first });
        if first.nodes.is_empty() {
            from.pop();
        }
    }
    moved
}
