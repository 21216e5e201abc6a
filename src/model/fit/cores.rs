//! Which cores, socket by socket, a number of CPUs comes to.

use super::{Demand, PerSocket};
use crate::job::{NodeSpread, SocketSpread};
use crate::site::{NodeClass, Unit};

/// How a job's CPUs fill cores.
#[derive(Debug, Clone, Copy)]
pub(super) struct Packing {
    pub threads: u32,
    pub cpus_per_task: u32,
    /// With one task a core, a task wider than a core shares none of its cores.
    pub whole_cores: bool,
}

impl Packing {
    pub fn cores_for(self, cpus: u32) -> u32 {
        if !self.whole_cores {
            return cpus.div_ceil(self.threads);
        }
        let (tasks, rest) = (cpus / self.cpus_per_task, cpus % self.cpus_per_task);
        tasks * self.cpus_per_task.div_ceil(self.threads) + rest.div_ceil(self.threads)
    }

    pub fn cpus_on(self, cores: u32) -> u32 {
        if !self.whole_cores {
            return cores.saturating_mul(self.threads);
        }
        let each = self.cpus_per_task.div_ceil(self.threads);
        (cores / each)
            .saturating_mul(self.cpus_per_task)
            .saturating_add((cores % each).saturating_mul(self.threads))
    }
}

/// Up to `count` cores, filling each socket before the next.
pub(super) fn first_cores(mut count: u32, room: &[u32]) -> PerSocket<u32> {
    let take = |&room: &u32| {
        let taken = room.min(count);
        count -= taken;
        taken
    };
    room.iter().map(take).collect()
}

/// Up to `count` cores, dealt to the sockets in turn.
pub(in crate::model) fn spread(mut count: u32, room: &[u32]) -> PerSocket<u32> {
    let mut taken: PerSocket<u32> = room.iter().map(|_| 0).collect();
    loop {
        let open = taken.iter().zip(room).filter(|(taken, room)| taken < room).count() as u32;
        if count == 0 || open == 0 {
            return taken;
        }
        let each = (count / open).max(1);
        for (taken, room) in taken.iter_mut().zip(room) {
            let more = each.min(room - *taken).min(count);
            *taken += more;
            count -= more;
        }
    }
}

/// Up to `count` cores on as few sockets as will do: the tightest that has enough, else the largest first.
fn fewest_sockets(count: u32, room: &[u32]) -> PerSocket<u32> {
    let mut order: PerSocket<(usize, u32)> = room.iter().copied().enumerate().collect();
    order.sort_by_key(|&(_, room)| if room >= count { (false, room) } else { (true, u32::MAX - room) });
    let sizes: PerSocket<u32> = order.iter().map(|&(_, room)| room).collect();
    let mut taken: PerSocket<(usize, u32)> =
        order.iter().map(|&(socket, _)| socket).zip(first_cores(count, &sizes)).collect();
    taken.sort_unstable();
    taken.into_iter().map(|(_, cores)| cores).collect()
}

#[derive(Debug)]
pub(super) struct Seating {
    pub cores: PerSocket<u32>,
    /// Cores of whole sockets that are charged, but that Slurm passes over when it counts memory.
    pub unrecorded: u32,
}

impl Demand<'_> {
    pub(super) fn packing(&self, class: &NodeClass) -> Packing {
        let (threads, cpus_per_task) = (self.threads(class), self.cpus_per_task());
        Packing {
            threads,
            cpus_per_task,
            whole_cores: self.tasks_per_core == Some(1) && cpus_per_task > threads,
        }
    }

    /// Whether sockets are filled one by one, and not dealt cores in turn.
    pub(super) fn seats_in_blocks(&self) -> bool {
        let distribution = self.shape.desc.distribution;
        match distribution.sockets {
            _ if self.unit == Unit::Cpu || matches!(distribution.nodes, Some(NodeSpread::Plane(_))) => true,
            Some(spread) => spread == SocketSpread::Block,
            None => self.select.default_dist_block,
        }
    }

    /// The cores that `cpus` take from those on offer; `None` if they do not go in.
    pub(super) fn seat(&self, class: &NodeClass, cpus: u32, room: &[u32]) -> Option<Seating> {
        let packing = self.packing(class);
        if self.seats_in_blocks() {
            return Some(Seating { cores: fewest_sockets(packing.cores_for(cpus), room), unrecorded: 0 });
        }
        let mut room = PerSocket::from(room);
        let mut packed: PerSocket<u32> = room.iter().map(|_| 0).collect();
        let mut left = cpus;
        if let Some(tasks) = self.shape.counts.tasks_per_socket {
            avoid_spare_sockets(&mut room, packing, tasks, cpus);
        } else if packing.cpus_per_task > 1 {
            // Tasks of several CPUs are kept whole on a socket for as long as they go in.
            for socket in 0..room.len() {
                let before: u32 = packed.iter().sum();
                if let (Some(room), Some(packed)) = (room.get_mut(socket), packed.get_mut(socket)) {
                    let usable = room.saturating_mul(packing.threads);
                    let so_far = packing.cpus_on(before);
                    let goal = so_far.saturating_add(left.min(usable - usable % packing.cpus_per_task));
                    *packed = packing.cores_for(goal).saturating_sub(before).min(*room);
                    *room -= *packed;
                    left = left.saturating_sub(packing.cpus_on(before + *packed) - so_far);
                }
            }
        }
        let needed = left.div_ceil(packing.threads);
        let dealt = spread(needed, &room);
        let seated = dealt.iter().sum::<u32>() == needed || self.overcommit();
        let cores: PerSocket<u32> = packed.iter().zip(&dealt).map(|(packed, dealt)| packed + dealt).collect();
        // The deal comes round to a socket again after its offered cores have run out.
        let revisited = |socket: usize, own: u32| {
            dealt.iter().enumerate().any(|(other, &count)| count > own + u32::from(other < socket))
        };
        let exhausted = cores.iter().zip(dealt.iter().zip(&room)).enumerate().filter(
            |&(socket, (&cores, (dealt, room)))| {
                self.unit == Unit::Socket && cores > 0 && dealt == room && revisited(socket, *dealt)
            },
        );
        let unrecorded = exhausted.map(|(_, (cores, _))| class.cores_per_socket.saturating_sub(*cores)).sum();
        seated.then_some(Seating { cores, unrecorded })
    }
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
