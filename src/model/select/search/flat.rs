//! The default strategy: the lightest nodes, in as few runs of consecutive nodes as will do.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::area::Supply;
use super::pass::{Pass, Strategy};
use crate::model::select::fit::NodeOffer;
use crate::slurm::number::narrow;

pub struct Flat;

/// Consecutive nodes of one rank, with what those that the job does not yet have offer between them.
#[derive(Debug)]
struct Consecutive {
    stretches: Range<usize>,
    /// The first of them that the job requires.
    required: Option<usize>,
    rank: Option<u64>,
    supply: Supply,
}

impl Strategy for Flat {
    fn pick(&self, pass: &mut Pass) {
        if !pass.take_required() {
            return;
        }
        pass.ask_for_offers();
        let mut rows = rows(pass);
        if pass.demand.shape.desc.flags.contiguous {
            return take_sufficient_rows(pass, &mut rows);
        }
        // The rows before one with a required node wait until that is used, even if they are lighter.
        // So of the classes a, b and c, `-N2 -w b2` takes a lighter c, else another b, but never an a.
        if let Some(at) = rows.iter().rposition(|row| row.required.is_some()) {
            take_rows(pass, &mut rows[at..], |row| row.required.is_some());
            rows.retain(|row| !row.stretches.is_empty());
        }
        take_rows(pass, &mut rows, |_| false);
    }

    fn can_exceed_tasks(&self) -> bool {
        true
    }
}

/// Lightest first, and of those the best, which is the largest if none will do. A row that is used is left empty.
fn take_rows(pass: &mut Pass, rows: &mut [Consecutive], is_last: fn(&Consecutive) -> bool) {
    // The largest is last, and of two alike the earlier.
    rows.sort_unstable_by_key(|row| (row.rank, row.supply.cpus, Reverse(row.stretches.start)));
    for mut left in rows.chunk_by_mut(|a, b| a.rank == b.rank) {
        let longest = left.iter().map(|row| row.supply.nodes).max().unwrap_or(0);
        while let Some(largest) = left.last().filter(|_| pass.needs.wants_more()) {
            let some_may_do = largest.supply.cpus >= pass.needs.cpus && longest >= pass.needs.least_nodes;
            let at = some_may_do.then(|| best_row(pass, left)).flatten().unwrap_or(left.len() - 1);
            left[at..].rotate_left(1);
            let Some((row, others)) = left.split_last_mut() else { break };
            take_from(pass, row);
            row.stretches.end = row.stretches.start;
            if is_last(row) {
                return;
            }
            left = others;
        }
    }
}

fn rows(pass: &Pass) -> SmallVec<[Consecutive; 4]> {
    let (mut rows, mut end) = (SmallVec::<[Consecutive; 4]>::new(), None);
    let any_rank = pass.demand.shape.desc.flags.contiguous;
    for (at, stretch) in pass.stretches.iter().enumerate() {
        let offer = pass.offer(stretch).filter(|_| !stretch.required);
        if offer.is_none() && !stretch.required {
            continue;
        }
        let rank = offer.map(|_| pass.kinds[stretch.kind].rank);
        let goes_on =
            |row: &Consecutive| any_rank || rank.is_none() || row.rank.is_none() || row.rank == rank;
        if end.replace(stretch.nodes.end) != Some(stretch.nodes.start) || !rows.last().is_some_and(goes_on) {
            rows.push(Consecutive { stretches: at..at, required: None, rank, supply: Supply::default() });
        }
        let Some(row) = rows.last_mut() else { continue };
        (row.stretches.end, row.rank) = (at + 1, row.rank.or(rank));
        row.required = row.required.or(stretch.required.then_some(at));
        if let Some(offer) = offer {
            row.supply.add(offer, stretch.len());
        }
    }
    rows
}

fn suffices(pass: &Pass, row: &Consecutive) -> bool {
    pass.is_enough(&row.supply, pass.needs.least_nodes)
}

/// Rows are compared in node order, each with the best so far. One that will do beats one that will not, or is
/// larger. But one that will not do also beats any with fewer CPUs: `-N2` takes a lone large node after two small.
fn best_row(pass: &Pass, by_size: &[Consecutive]) -> Option<usize> {
    let too_small = by_size.partition_point(|row| row.supply.cpus < pass.needs.cpus);
    let mut order: SmallVec<[usize; 8]> = (too_small..by_size.len()).collect();
    order.sort_unstable_by_key(|&at| by_size[at].stretches.start);
    let rows = order.into_iter().map(|at| (at, suffices(pass, &by_size[at]), by_size[at].supply.cpus));
    let best = rows.reduce(|best @ (_, best_will_do, best_cpus), row @ (_, will_do, cpus)| {
        let is_better = if will_do { !best_will_do || cpus < best_cpus } else { cpus > best_cpus };
        if is_better { row } else { best }
    });
    best.map(|(at, ..)| at)
}

/// `--contiguous` takes only rows that will do. If its nodes do not complete the job after all, that can be a second.
fn take_sufficient_rows(pass: &mut Pass, rows: &mut SmallVec<[Consecutive; 4]>) {
    let required = rows.iter().filter(|row| row.required.is_some()).count();
    loop {
        let open = rows.iter().enumerate().filter(|(_, row)| required == usize::from(row.required.is_some()));
        let open = open.map(|(at, row)| (at, suffices(pass, row), row.rank, row.supply.cpus));
        // As in `best_row`, a later row that will not do wins if it is lighter or larger, and the pass then fails.
        let best = open.skip_while(|&(_, will_do, ..)| !will_do).reduce(
            |best @ (_, best_will_do, best_rank, best_cpus), row @ (_, will_do, rank, cpus)| {
                let is_better = match will_do {
                    true => !best_will_do || (rank, cpus) < (best_rank, best_cpus),
                    false => (rank, best_cpus) < (best_rank, cpus),
                };
                if is_better { row } else { best }
            },
        );
        let at = match best {
            Some((at, true, ..)) => at,
            None if pass.outcome.picks.is_empty() || required > 0 => return pass.give_up(),
            _ => return,
        };
        take_from(pass, &rows.remove(at));
        if required > 0 || !pass.needs.wants_more() {
            return;
        }
    }
}

/// Nodes are taken from the start of a row, or upwards and then downwards from a required one.
fn take_from(pass: &mut Pass, row: &Consecutive) {
    let (all, Range { start, end }) = (pass.stretches, row.stretches.clone());
    if row.required.is_none() && pass.needs.nodes <= 1 {
        // For the last node, the smallest that seems to have all that is still needed. No other of the row is tried.
        let floor = if pass.demand.release.last_node_offers_floor { pass.demand.size.pn_min_cpus } else { 0 };
        let has_all = |offer: &&NodeOffer| {
            i64::from(offer.cpus) >= pass.needs.cpus.max(floor.into()) && pass.needs.gres_are_in(&offer.gres)
        };
        let sized =
            all[start..end].iter().filter_map(|each| Some((pass.offer(each).filter(has_all)?.cpus, each)));
        if let Some((_, stretch)) = sized.min_by_key(|&(cpus, _)| cpus) {
            return pass.take_as_offered(&stretch.part(stretch.nodes.start..stretch.nodes.start + 1), false);
        }
    }
    let middle = row.required.unwrap_or(start);
    let upwards = all[middle..end].iter().map(|stretch| (stretch, false));
    for (stretch, from_end) in upwards.chain(all[start..middle].iter().rev().map(|stretch| (stretch, true))) {
        if stretch.required {
            continue;
        } else if row.required.is_some() {
            pass.take_as_offered(stretch, from_end);
            continue;
        }
        // The last node that a job may have must complete it: `-N2 -n17` passes over a second node of 8 CPUs.
        let before_last = narrow((pass.needs.most_nodes - 1).max(0) as u64).min(stretch.len());
        let split = stretch.nodes.start + before_last;
        pass.take_as_offered(&stretch.part(stretch.nodes.start..split), false);
        // One that is of no use is found to be so, and is lost to later passes.
        let is_tried = |offer: &NodeOffer| i64::from(offer.cpus) >= pass.needs.cpus || offer.is_below_floor;
        if pass.offer(stretch).is_some_and(is_tried) {
            pass.take_as_offered(&stretch.part(split..stretch.nodes.end), false);
        }
    }
}
