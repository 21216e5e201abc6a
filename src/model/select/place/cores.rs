//! Which cores, socket by socket, a node's tasks take, and the CPUs that the job is charged for them.

use super::Holding;
use super::layout::Chosen;
use crate::job::{NodeSpread, SocketSpread};
use crate::model::select::deal::{Dealt, deal_cores};
use crate::model::select::fit::Packing;
use crate::model::select::{Demand, GresCounts, PerSocket, filled};
use crate::site::{NodeClass, Unit};

impl Demand<'_> {
    /// `None` if the tasks do not go onto the cores on offer.
    pub(super) fn give_cores<'s>(&self, dealt: &Dealt<Chosen<'s>>) -> Option<Holding<'s>> {
        let Dealt { tasks, on: host @ Chosen { class, picked, room, .. }, .. } = *dealt;
        let (cores, cpus, unrecorded) = if self.whole_nodes {
            (self.schedulable_cores(class), if self.linear { class.cpus } else { class.usable_cpus() }, 0)
        } else {
            // In older releases a job with GRES can use every core that was set aside for it, unless that was more
            // than it wanted. Enforced binding gives it them all: `-n1` has a core of each socket.
            let is_older = !self.shape.gres.is_empty() && !self.release.gpu_cpus_always_allocated;
            let threads = if self.binding { self.threads(class) } else { class.cpus_per_core() };
            // Under CR_Socket that lasts until tasks are counted out: `-n1 --gres=gpu:1 --mincpus=64` has every socket.
            let keeps_sockets = self.unit == Unit::Socket
                && picked.portion.tasks.is_some()
                && !(self.release.job_gpus_reach_every_node && self.counts_gres_per_job());
            let room = if (is_older || keeps_sockets) && !picked.portion.is_cut {
                picked.cores.iter().sum::<u32>() * threads
            } else {
                room
            };
            let for_gres = if self.release.gpu_cpus_held_on_each_node { picked.gres_cpus } else { 0 };
            let for_tasks = tasks.saturating_mul(self.cpus_per_task());
            let wanted = if is_older && self.binding { room } else { for_tasks.max(for_gres).min(room) };
            let (cores, unrecorded) = if self.fills_sockets_in_blocks() {
                (on_fewest_sockets(self.packing_when_placed(class).cores_for(wanted), &picked.cores), 0)
            } else {
                self.cores_across_sockets(class, wanted, &picked.cores)?
            };
            let charged: u32 = cores.iter().map(|&cores| self.cores_charged(class, cores)).sum();
            let cpus =
                if self.unit == Unit::Cpu { wanted } else { charged.saturating_mul(class.cpus_per_core()) };
            (cores, cpus, unrecorded)
        };
        let cpus_with_memory = cpus.saturating_sub(unrecorded.saturating_mul(class.cpus_per_core()));
        let nodes = dealt.nodes.clone();
        Some(Holding { nodes, host, tasks, cores, cpus, cpus_with_memory, gres: GresCounts::new() })
    }

    /// Under CR_Socket, one core of a socket costs them all.
    pub(super) fn cores_charged(&self, class: &NodeClass, on_socket: u32) -> u32 {
        if self.unit == Unit::Socket && on_socket > 0 { class.cores_per_socket } else { on_socket }
    }

    /// Whether sockets are filled one by one, and not dealt cores in turn.
    pub(super) fn fills_sockets_in_blocks(&self) -> bool {
        let distribution = self.shape.desc.distribution;
        match distribution.sockets {
            _ if self.unit == Unit::Cpu || matches!(distribution.nodes, Some(NodeSpread::Plane(_))) => true,
            Some(spread) => spread == SocketSpread::Block,
            None => self.select.default_dist_block,
        }
    }

    /// The cores that `cpus` take, and how many more are charged but passed over when Slurm counts memory.
    fn cores_across_sockets(
        &self,
        class: &NodeClass,
        cpus: u32,
        room: &[u32],
    ) -> Option<(PerSocket<u32>, u32)> {
        let packing = self.packing_when_placed(class);
        let mut room = PerSocket::from_slice(room);
        let mut cores: PerSocket<u32> = filled(0, room.len());
        let mut left = cpus;
        if let Some(tasks) = self.shape.counts.tasks_per_socket {
            avoid_spare_sockets(&mut room, packing, tasks, cpus);
        } else if packing.cpus_per_task > 1 {
            left = pack_whole_tasks(&mut room, &mut cores, packing, cpus);
        }
        let needed = left.div_ceil(packing.threads);
        let dealt = deal_cores(needed, &room);
        cores.iter_mut().zip(&dealt).for_each(|(cores, dealt)| *cores += dealt);
        let unrecorded =
            if self.unit == Unit::Socket { unrecorded_cores(class, &cores, &dealt, &room) } else { 0 };
        (dealt.iter().sum::<u32>() == needed || self.overcommit()).then_some((cores, unrecorded))
    }
}

/// Up to `count` cores on as few sockets as will do: the tightest that has enough, else the largest first.
fn on_fewest_sockets(mut count: u32, room: &[u32]) -> PerSocket<u32> {
    let mut order: PerSocket<(usize, u32)> = room.iter().copied().enumerate().collect();
    order.sort_by_key(|&(_, room)| if room >= count { (false, room) } else { (true, u32::MAX - room) });
    let mut cores: PerSocket<u32> = filled(0, room.len());
    for (socket, room) in order {
        cores[socket] = room.min(count);
        count -= cores[socket];
    }
    cores
}

/// Keeps tasks of several CPUs whole on a socket for as long as they go in. Returns the CPUs that are left over.
fn pack_whole_tasks(room: &mut [u32], cores: &mut [u32], packing: Packing, mut cpus: u32) -> u32 {
    let mut before = 0;
    for (room, cores) in room.iter_mut().zip(cores) {
        let (usable, so_far) = (room.saturating_mul(packing.threads), packing.cpus_on(before));
        let goal = so_far.saturating_add(cpus.min(usable - usable % packing.cpus_per_task));
        *cores = packing.cores_for(goal).saturating_sub(before).min(*room);
        *room -= *cores;
        before += *cores;
        cpus = cpus.saturating_sub(packing.cpus_on(before) - so_far);
    }
    cpus
}

/// With `--ntasks-per-socket`, the first sockets are left out while the others can hold the job.
fn avoid_spare_sockets(room: &mut [u32], packing: Packing, tasks: u32, cpus: u32) {
    let usable =
        |cores: u32| cores.saturating_mul(packing.threads).min(tasks.saturating_mul(packing.cpus_per_task));
    let mut total = room.iter().map(|&cores| usable(cores)).fold(0, u32::saturating_add);
    for cores in room {
        if let Some(rest) = total.checked_sub(usable(*cores)).filter(|&rest| rest >= cpus) {
            (total, *cores) = (rest, 0);
        }
    }
}

/// Under CR_Socket, Slurm forgets the idle cores of a socket that the deal comes round to after its room has run out.
fn unrecorded_cores(class: &NodeClass, cores: &[u32], dealt: &[u32], room: &[u32]) -> u32 {
    let revisited = |socket: usize| {
        dealt.iter().enumerate().any(|(other, &count)| count > dealt[socket] + u32::from(other < socket))
    };
    let exhausted = (0..cores.len()).filter(|&at| cores[at] > 0 && dealt[at] == room[at] && revisited(at));
    exhausted.map(|at| class.cores_per_socket.saturating_sub(cores[at])).sum()
}
