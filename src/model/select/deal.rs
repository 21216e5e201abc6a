//! Dealing things out in turn: tasks to nodes, and cores to sockets.

use std::ops::Range;

use smallvec::SmallVec;

use super::{PerSocket, filled};
use crate::slurm::NodeId;
use crate::slurm::number::narrow;

/// Consecutive nodes with the same number of tasks each.
#[derive(Debug, Clone)]
pub struct Dealt<T> {
    pub nodes: Range<NodeId>,
    pub tasks: u32,
    /// What these nodes have in common.
    pub on: T,
}

pub type Deal<T> = SmallVec<[Dealt<T>; 3]>;

impl<T> Dealt<T> {
    pub fn len(&self) -> u32 {
        self.nodes.end - self.nodes.start
    }
}

/// Deals tasks to the nodes in turn, `step` at a time, until none are `left` or every node is at its `cap`.
pub fn deal_tasks<T: Copy>(
    deal: &mut Deal<T>,
    left: &mut u64,
    cap: impl Fn(T) -> u32,
    step: impl Fn(T) -> u32,
) {
    let room = |dealt: &Dealt<T>| cap(dealt.on).saturating_sub(dealt.tasks);
    let hand = |dealt: &Dealt<T>| step(dealt.on).min(room(dealt));
    // Whole rounds are dealt together, up to the first in which some node gets less.
    while *left > 0 {
        let (mut round, mut rounds) = (0_u64, u32::MAX);
        for dealt in deal.iter() {
            let given = hand(dealt);
            round = round.saturating_add(u64::from(given) * u64::from(dealt.len()));
            rounds = rounds.min(room(dealt).checked_div(given).unwrap_or(u32::MAX));
        }
        match left.checked_div(round) {
            None => return,
            Some(0) => break,
            Some(possible) => rounds = rounds.min(narrow(possible)),
        }
        deal.iter_mut().for_each(|dealt| dealt.tasks += hand(dealt) * rounds);
        *left -= round * u64::from(rounds);
    }
    // The last round does not reach every node.
    let mut at = 0;
    while let Some(dealt) = deal.get_mut(at).filter(|_| *left > 0) {
        let given = hand(dealt).min(narrow(*left));
        let served = left.checked_div(given.into()).map_or(u32::MAX, narrow).min(dealt.len());
        let rest = Dealt { nodes: dealt.nodes.start + served..dealt.nodes.end, ..*dealt };
        dealt.nodes.end = rest.nodes.start;
        dealt.tasks += given;
        *left -= u64::from(given) * u64::from(served);
        at += 1;
        if !rest.nodes.is_empty() {
            deal.insert(at, rest);
        }
    }
}

/// Up to `count` cores, dealt to the sockets in turn.
pub fn deal_cores(mut count: u32, room: &[u32]) -> PerSocket<u32> {
    let mut taken: PerSocket<u32> = filled(0, room.len());
    let mut open = room.iter().filter(|&&room| room > 0).count() as u32;
    while count > 0 && open > 0 {
        let each = (count / open).max(1);
        for (taken, room) in taken.iter_mut().zip(room) {
            let more = each.min(room - *taken).min(count);
            *taken += more;
            count -= more;
            open -= u32::from(more > 0 && taken == room);
        }
    }
    taken
}

/// Cuts the cores of each socket to `count` in all, filling each socket before the next.
pub fn keep_first_cores(mut count: u32, cores: &mut [u32]) {
    for cores in cores {
        *cores = count.min(*cores);
        count -= *cores;
    }
}
