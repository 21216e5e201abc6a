//! How many tasks each chosen node gets: one each, then a core's worth at a time, in turn.

use std::ops::Range;

use super::Demand;
use super::choose::{Choice, Pick};
use super::pool::Kind;
use crate::job::NodeSpread;
use crate::slurm::NodeId;
use crate::slurm::number::narrow;

/// Consecutive nodes with the same number of tasks.
#[derive(Debug, Clone)]
pub(super) struct Seats<'c> {
    pub nodes: Range<NodeId>,
    pub kind: &'c Kind<'c>,
    pub pick: &'c Pick,
    /// The CPUs that each node has for the job.
    pub room: u32,
    pub tasks: u32,
}

impl Seats<'_> {
    pub fn len(&self) -> u32 {
        self.nodes.end - self.nodes.start
    }
}

impl Demand<'_> {
    /// `None` if the tasks do not go into what the nodes offered. Submission never gets this far.
    pub(super) fn lay_out<'c>(&self, choice: &'c Choice<'c>) -> Option<Vec<Seats<'c>>> {
        let seats = |pick: &'c Pick| {
            let kind = choice.kinds.get(pick.kind)?;
            Some(Seats { nodes: pick.nodes.clone(), kind, pick, room: self.room(kind, pick), tasks: 0 })
        };
        let mut layout = choice.picks.iter().map(seats).collect::<Option<Vec<_>>>()?;
        let mut left = self.tasks_to_lay_out(&layout);
        let per_task = self.cpus_per_task();
        let in_room = |seats: &Seats| seats.room / per_task;

        if self.whole_nodes {
            layout.iter_mut().for_each(|seats| seats.tasks = 1);
            left = left.saturating_sub(layout.iter().map(Seats::len).sum::<u32>().into());
            deal(&mut layout, &mut left, in_room, |_| 1);
            return (left == 0 || self.linear || !self.release.layout_can_fail).then_some(layout);
        }

        let per_node = self.shape.counts.tasks_per_node.unwrap_or(u32::MAX);
        let by_gres = |seats: &Seats| {
            let served = self
                .shape
                .gres
                .iter()
                .zip(&seats.pick.take.gres)
                .filter_map(|(ask, units)| units.checked_div(ask.per_task));
            served.min().map(narrow)
        };
        let hard_cap = |seats: &Seats| in_room(seats).min(per_node).min(by_gres(seats).unwrap_or(u32::MAX));
        let planned = |seats: &Seats| {
            Some(seats.pick.take.tasks).filter(|_| self.release.gpus_cap_tasks && by_gres(seats).is_none())
        };
        let soft_cap = |seats: &Seats| hard_cap(seats).min(planned(seats).unwrap_or(u32::MAX));
        let per_core = |seats: &Seats| seats.kind.class.cpus_per_core();
        let step = |seats: &Seats| (per_core(seats) / per_task).max(1);
        let one_each = self.overcommit() && self.shape.desc.tres_per_task.is_none();

        if let (Some(NodeSpread::Plane(size)), false) = (self.shape.desc.distribution.nodes, one_each) {
            // A plane's last task may have fewer CPUs than it asked for, and `--ntasks-per-node` plays no part.
            let started = |seats: &Seats| seats.room.div_ceil(per_task);
            let served =
                |seats: &Seats| started(seats).min(by_gres(seats).or(planned(seats)).unwrap_or(u32::MAX));
            deal(&mut layout, &mut left, served, |_| size.max(1));
            deal(&mut layout, &mut left, started, |_| size.max(1));
            return (left == 0 || !self.release.layout_can_fail).then_some(layout);
        }

        deal(&mut layout, &mut left, |seats| seats.room.min(1), |_| 1);
        let second_thread = |seats: &Seats| soft_cap(seats).min(1 + per_task % per_core(seats) / per_task);
        deal(&mut layout, &mut left, second_thread, |_| 1);
        if one_each {
            return Some(layout);
        }
        deal(&mut layout, &mut left, soft_cap, step);
        deal(&mut layout, &mut left, hard_cap, step);
        if !self.release.layout_can_fail {
            deal(&mut layout, &mut left, |_| u32::MAX, step);
        }
        (left == 0).then_some(layout)
    }

    fn room(&self, kind: &Kind, pick: &Pick) -> u32 {
        let class = kind.class;
        if self.whole_nodes {
            let cores: u32 = self.schedulable_cores(class).iter().sum();
            return cores.saturating_mul(self.counted_threads(class));
        }
        pick.take.cpus
    }

    /// The job's own count, or else as many as its CPUs make.
    fn tasks_to_lay_out(&self, layout: &[Seats]) -> u64 {
        let (counts, per_task) = (&self.shape.counts, u64::from(self.cpus_per_task()));
        let nodes: u32 = layout.iter().map(Seats::len).sum();
        let filled = counts.tasks_per_node.map(|each| u64::from(each) * u64::from(nodes));
        let sent = self.tasks.filter(|_| self.shape.desc.num_tasks.get().is_some()).map(u64::from);
        let for_gpus = self.shape.gres.iter().filter(|ask| ask.is_gpu()).map(|ask| match ask.per_job {
            0 => ask.tasks_each.saturating_mul(ask.total(nodes, counts.sockets_per_node, None)),
            count => ask.tasks_each.saturating_mul(count),
        });
        let floors = [
            self.size.min_cpus,
            self.size.pn_min_cpus.saturating_mul(nodes),
            self.gres_cpus_in_job(nodes, self.tasks.unwrap_or(0)),
        ];
        let mut cpus = floors.into_iter().map(u64::from).chain(filled).chain(for_gpus).max().unwrap_or(1);
        if let Some(tasks) = self.tasks.filter(|_| self.overcommit()) {
            cpus = layout
                .iter()
                .map(|seats| u64::from(seats.room) * u64::from(seats.len()))
                .fold(0, u64::saturating_add)
                .min(tasks.into());
        }
        let count = if !self.release.layout_can_fail {
            if self.overcommit() || per_task == 1 { cpus } else { filled.unwrap_or(cpus / per_task) }
        } else if self.release.tasks_per_node_fills_nodes {
            filled.or(sent).unwrap_or(cpus / per_task)
        } else {
            sent.or(filled).unwrap_or(cpus / per_task)
        };
        count.max(1)
    }
}

/// Deals tasks to the nodes in turn, `step` at a time, until none are left or every node is at its `cap`.
fn deal(layout: &mut Vec<Seats>, left: &mut u64, cap: impl Fn(&Seats) -> u32, step: impl Fn(&Seats) -> u32) {
    let hand = |seats: &Seats| step(seats).min(cap(seats).saturating_sub(seats.tasks));
    loop {
        let round = layout
            .iter()
            .map(|seats| u64::from(hand(seats)) * u64::from(seats.len()))
            .fold(0, u64::saturating_add);
        if round == 0 || *left == 0 {
            return;
        }
        if round > *left {
            break;
        }
        // Whole rounds are dealt together, up to the first in which some node gets less.
        let until_full =
            layout.iter().filter_map(|seats| cap(seats).saturating_sub(seats.tasks).checked_div(hand(seats)));
        let rounds = until_full.fold(narrow(*left / round), u32::min);
        layout.iter_mut().for_each(|seats| seats.tasks += hand(seats) * rounds);
        *left -= round * u64::from(rounds);
    }
    let mut index = 0;
    while let Some(seats) = layout.get_mut(index).filter(|_| *left > 0) {
        let given = hand(seats).min(narrow(*left));
        let served = left.checked_div(given.into()).map_or(u32::MAX, narrow).min(seats.len());
        let rest = Seats { nodes: seats.nodes.start + served..seats.nodes.end, ..seats.clone() };
        seats.nodes.end = rest.nodes.start;
        seats.tasks += given;
        *left -= u64::from(given) * u64::from(served);
        index += 1;
        if !rest.nodes.is_empty() {
            layout.insert(index, rest);
        }
    }
}
