//! `--spread-job` in newer releases: nodes are picked first, and the job's CPUs then dealt out evenly among them.

use std::collections::BTreeMap;

use super::candidates::NodeStretch;
use super::pass::{Pass, Strategy};
use crate::model::select::Demand;
use crate::model::select::deal::{Deal, Dealt, deal_tasks};
use crate::model::select::fit::NodeOffer;
use crate::slurm::number::narrow;

/// Nodes of one kind, with what each offers.
type Offered<'p> = Deal<(usize, &'p NodeOffer)>;

pub struct Spread;

impl Strategy for Spread {
    fn pick(&self, pass: &mut Pass) {
        let (demand, kinds) = (pass.demand, pass.kinds);
        let offers: Vec<_> = kinds.iter().map(|kind| pass.offer_now(kind)).collect();
        let mut nodes = pass.pick_and_deal(&offers).unwrap_or_default();
        nodes.sort_unstable_by_key(|dealt| dealt.nodes.start);
        for Dealt { nodes, tasks, on: (kind, offer) } in nodes {
            // A node whose share reaches the job's floor keeps the CPUs of `--ntasks-per-node`, whatever is still needed.
            let (each, per_node) = (demand.cpus_per_task(), demand.shape.counts.tasks_per_node);
            let kept = per_node.filter(|_| tasks.saturating_mul(each) >= demand.size.pn_min_cpus);
            let (tasks, floor) = (per_node.unwrap_or(tasks), kept.unwrap_or(0).saturating_mul(each));
            let cpus = tasks.saturating_mul(each).max(demand.size.pn_min_cpus).max(offer.gres_cpus);
            let (mut left, offer) = (
                NodeStretch { nodes, kind, required: false },
                NodeOffer {
                    cpus,
                    gres_cpus: offer.gres_cpus.max(floor),
                    is_below_floor: false,
                    ..offer.clone()
                },
            );
            while left.len() > 0 {
                pass.take_alike(&mut left, &kinds[kind], &offer, u32::MAX, false);
            }
        }
    }

    fn lightest_suffice(&self, _: &Demand) -> bool {
        false
    }

    fn can_exceed_maximum(&self) -> bool {
        true
    }
}

impl Pass<'_> {
    /// Adds nodes in rounds until they have the job's CPUs. Job-wide GRES are not yet counted, so a job
    /// that asks for some goes on until it may have no more nodes.
    fn pick_and_deal<'p>(&self, offers: &'p [Option<NodeOffer>]) -> Option<Offered<'p>> {
        let (mut round, mut by_rank) = (Offered::new(), BTreeMap::<u64, Offered>::new());
        for stretch in self.stretches.iter().rev() {
            let dealt = |offer| Dealt { nodes: stretch.nodes.clone(), tasks: 1, on: (stretch.kind, offer) };
            if stretch.required {
                round.push(dealt(offers[stretch.kind].as_ref()?));
            } else if let Some(offer) = offers[stretch.kind].as_ref() {
                by_rank.entry(self.kinds[stretch.kind].rank).or_default().push(dealt(offer));
            }
        }
        let count = |nodes: &Offered| nodes.iter().map(Dealt::len).sum::<u32>();
        let required = i64::from(count(&round));
        let (mut wanted, mut allowed) = (self.needs.nodes - required, self.needs.most_nodes - required);
        if allowed < 0 {
            return None;
        }
        let per_task = self.demand.cpus_per_task();
        let mut tasks = u64::from(self.demand.size.min_cpus.div_ceil(per_task));
        let mut picked = Offered::new();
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
            // A core's worth at a time: on cores of two threads, `-N2 -n6` is 4 and 2.
            let holds = |(_, offer): (usize, &NodeOffer)| offer.cpus.div_ceil(per_task);
            let hand = |(kind, _): (usize, _)| (self.kinds[kind].class.cpus_per_core() / per_task).max(1);
            deal_tasks(&mut round, &mut tasks, |node| holds(node).min(hand(node)), hand);
            deal_tasks(&mut round, &mut tasks, holds, hand);
            picked.append(&mut round);
            if tasks == 0 && !self.demand.counts_gres_per_job() || allowed == 0 || by_rank.is_empty() {
                return Some(picked);
            }
        }
    }
}

/// Moves up to `count` of the first nodes, whose stretches are last in `from`. Returns how many there were.
fn move_nodes<'p>(from: &mut Offered<'p>, to: &mut Offered<'p>, count: u32) -> u32 {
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
