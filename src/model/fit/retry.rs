//! What changes between a failed pass of the search and the next: the poorest nodes are dropped.

use std::cmp::Reverse;
use std::ops::Range;

use super::choose::Pick;
use super::offer::Offer;
use super::pool::{Pool, Span};
use super::tally::Tally;
use super::{Demand, NodeRange};
use crate::slurm::NodeId;

/// After this many passes nodes go in halves, not singly, so that a large partition costs little more.
const SINGLE_DROPS: u32 = 48;

#[derive(Debug, Default)]
pub(super) struct Retries {
    passes: u32,
    /// Nodes of this worth, the highest there was, are never dropped.
    richest: u64,
}

impl Retries {
    pub fn is_first(&self) -> bool {
        self.passes == 0
    }

    /// Readies the pool for another pass; `None` if there is no point in one.
    pub fn prepare(
        &mut self,
        demand: &Demand,
        pool: &mut Pool,
        picks: &[Pick],
        spoilt: &[Span],
        range: NodeRange,
    ) -> Option<()> {
        // Slurm does not restore a node that a failed pass cut down: it stays that small.
        for pick in picks {
            resize(demand, pool, &pick.nodes, pick.take.cpus);
        }
        for span in spoilt {
            resize(demand, pool, &span.nodes, 0);
        }
        self.passes += 1;
        if self.passes == 1 {
            let worths = pool.spans.iter().map(|span| worth(pool, span));
            self.richest = if demand.release.drops_nodes_by_product { u64::MAX } else { worths.max()? };
        } else {
            self.drop_poorest(demand, pool, range)?;
        }
        could_suffice(demand, pool, range).then_some(())
    }

    fn drop_poorest(&self, demand: &Demand, pool: &mut Pool, range: NodeRange) -> Option<()> {
        let mut spare = pool.len().checked_sub(range.min).filter(|&spare| spare > 0)?;
        let optional = pool.spans.iter().filter(|span| !span.required);
        let least = optional.map(|span| worth(pool, span)).min().filter(|&least| least < self.richest)?;
        let Pool { kinds, spans } = pool;
        let poorest = |span: &&mut Span| {
            !span.required && kinds.get(span.kind).is_some_and(|kind| kind.capacity.worth == least)
        };
        for span in spans.iter_mut().filter(poorest) {
            // Dropping like nodes beyond those that the job could use changes nothing, so they go together.
            let count = match span.len() {
                all if demand.release.drops_like_nodes_together => all,
                all if self.passes > SINGLE_DROPS => all.div_ceil(2),
                all => all.saturating_sub(range.max).max(1),
            };
            span.nodes.start += count.min(spare);
            spare -= count.min(spare);
            if !demand.release.drops_like_nodes_together && self.passes <= SINGLE_DROPS {
                break;
            }
        }
        spans.retain(|span| !span.nodes.is_empty());
        Some(())
    }
}

fn worth(pool: &Pool, span: &Span) -> u64 {
    pool.kinds.get(span.kind).map_or(0, |kind| kind.capacity.worth)
}

/// Makes some nodes of one span a kind of their own, with so many CPUs.
fn resize(demand: &Demand, pool: &mut Pool, nodes: &Range<NodeId>, cpus: u32) -> Option<()> {
    let at = pool.spans.partition_point(|span| span.nodes.end <= nodes.start);
    let span = pool.spans.get(at)?.clone();
    let mut kind = pool.kinds.get(span.kind).filter(|kind| kind.capacity.cpus != cpus)?.clone();
    if cpus > 0 && !demand.release.drops_nodes_by_product {
        kind.capacity.worth =
            kind.capacity.worth.saturating_sub(kind.capacity.cpus.into()).saturating_add(cpus.into());
    }
    kind.capacity.cpus = cpus;
    let parts = [
        Span { nodes: span.nodes.start..nodes.start, ..span.clone() },
        Span { nodes: nodes.clone(), kind: pool.kinds.len(), ..span.clone() },
        Span { nodes: nodes.end..span.nodes.end, ..span },
    ];
    pool.kinds.push(kind);
    pool.spans.remove(at);
    pool.spans.insert_many(at, parts.into_iter().filter(|part| !part.nodes.is_empty()));
    Some(())
}

/// Whether the best nodes that are left, as many as the job may have, add up to enough.
fn could_suffice(demand: &Demand, pool: &Pool, range: NodeRange) -> bool {
    let tally = Tally::new(demand, NodeRange { min: 1, ..range });
    let offer =
        |span: &Span| Some((demand.offer(pool.kinds.get(span.kind)?, tally.pass(false))?, span.len()));
    let offers: Vec<(Offer, u32)> = pool.spans.iter().filter_map(offer).collect();
    let best = |amount: &dyn Fn(&Offer) -> u64| {
        let mut amounts: Vec<(u64, u32)> =
            offers.iter().map(|(offer, nodes)| (amount(offer), *nodes)).collect();
        amounts.sort_unstable_by_key(|&(each, _)| Reverse(each));
        let mut allowed = range.max;
        amounts.into_iter().fold(0_u64, |sum, (each, nodes)| {
            let taken = nodes.min(allowed);
            allowed -= taken;
            sum.saturating_add(each.saturating_mul(taken.into()))
        })
    };
    let floor = demand.size.pn_min_cpus.max(demand.gres_cpus_per_node);
    let units = |index: usize| best(&|offer| offer.gres.get(index).copied().unwrap_or(0).max(1));
    best(&|offer| offer.cpus.max(offer.gres_cpus).max(floor).into()) >= demand.size.min_cpus.into()
        && demand.shape.gres.iter().enumerate().all(|(index, ask)| units(index) >= ask.per_job)
}
