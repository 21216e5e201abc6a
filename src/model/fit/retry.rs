//! What changes between a failed pass of the search and the next: the poorest nodes are dropped.

use std::cmp::Reverse;
use std::ops::Range;

use super::choose::Pick;
use super::offer::Offer;
use super::pool::{Pool, Span};
use super::tally::Tally;
use super::{Demand, NodeRange};
use crate::slurm::NodeId;

/// Slurm makes a pass for each node that it drops. Above this many nodes the model takes short cuts,
/// which can only matter to a job that succeeds by the accident of which like node was cut down.
const EXACT_UP_TO: u32 = 96;

/// With short cuts, the passes after which whole kinds of nodes are dropped at once.
const SINGLE_DROPS: u32 = 4;

#[derive(Debug, Default)]
pub(super) struct Retries {
    passes: u32,
    short_cuts: bool,
    /// The kinds that there were at first; later ones are nodes that a pass cut down.
    whole_kinds: usize,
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
        self.passes += 1;
        if self.passes == 1 {
            (self.short_cuts, self.whole_kinds) = (pool.len() > EXACT_UP_TO, pool.kinds.len());
            could_suffice(demand, pool, range).then_some(())?;
        }
        // Slurm does not restore a node that a failed pass cut down: it stays that small.
        for pick in picks {
            resize(demand, pool, &pick.nodes, pick.take.cpus);
        }
        for span in spoilt {
            resize(demand, pool, &span.nodes, 0);
        }
        if self.passes == 1 {
            let worths = pool.spans.iter().map(|span| worth(pool, span));
            self.richest = if demand.release.drops_nodes_by_product { u64::MAX } else { worths.max()? };
            return Some(());
        }
        let spare = pool.len().checked_sub(range.min).filter(|&spare| spare > 0)?;
        if self.short_cuts && self.passes > SINGLE_DROPS {
            return self.drop_kind(pool);
        }
        let least = self.least_worth(pool, usize::MAX)?;
        let mut count = if demand.release.drops_like_nodes_together { spare } else { 1 };
        let Pool { kinds, spans } = pool;
        for span in spans.iter_mut().filter(|span| {
            !span.required && kinds.get(span.kind).is_some_and(|kind| kind.capacity.worth == least)
        }) {
            let dropped = span.len().min(count);
            span.nodes.start += dropped;
            count -= dropped;
        }
        spans.retain(|span| !span.nodes.is_empty());
        Some(())
    }

    /// The worth of the poorest node that may be dropped, among the first so many kinds.
    fn least_worth(&self, pool: &Pool, kinds: usize) -> Option<u64> {
        let optional = pool.spans.iter().filter(|span| !span.required && span.kind < kinds);
        optional.map(|span| worth(pool, span)).min().filter(|&least| least < self.richest)
    }

    /// Drops every node that has been cut down, and the poorest of the rest.
    fn drop_kind(&self, pool: &mut Pool) -> Option<()> {
        let least = self.least_worth(pool, self.whole_kinds)?;
        let Pool { kinds, spans } = pool;
        let richer = |kind: usize| {
            kind < self.whole_kinds && kinds.get(kind).is_some_and(|kind| kind.capacity.worth > least)
        };
        spans.retain(|span| span.required || richer(span.kind));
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
