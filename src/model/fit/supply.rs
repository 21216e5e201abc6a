//! How much of one GRES a node has for a job, and on which sockets.

use super::{Demand, PerSocket};
use crate::model::gres::GresAsk;
use crate::model::vacancy::InUse;
use crate::site::{GresDevices, NodeClass, NodeGres};

#[derive(Debug, Clone, Default)]
pub(super) struct Supply {
    /// Units bound to each socket; empty if none are bound.
    pub near: PerSocket<u64>,
    /// Units that serve any socket.
    pub anywhere: u64,
    pub total: u64,
    /// The most that the job can use here, where something other than `total` limits that.
    pub most: Option<u64>,
    /// Sockets whose cores a job bound to its GRES may not use.
    shunned: PerSocket<usize>,
}

impl Supply {
    pub fn near(&self, socket: usize) -> u64 {
        self.near.get(socket).copied().unwrap_or(0)
    }

    pub fn shuns(&self, socket: usize) -> bool {
        self.shunned.contains(&socket)
    }

    fn limit(&mut self, most: u64) {
        self.most = Some(self.most.map_or(most, |known| known.min(most)));
    }
}

/// Each group of devices with the units that other jobs have left of it.
pub(super) fn free_devices<'c>(
    class: &'c NodeClass,
    gres: &'c NodeGres,
    used: Option<&InUse>,
) -> impl Iterator<Item = (&'c GresDevices, u64)> + use<'c> {
    let mut free: PerSocket<u64> = gres.devices.iter().map(|devices| devices.count).collect();
    if let Some(used) = used.filter(|_| !gres.no_consume) {
        let mut take = |kind: Option<&str>, mut count: u64, whole_devices: bool| {
            for (_, free) in gres.devices.iter().zip(&mut free).filter(|(devices, _)| devices.is(kind)) {
                let taken = if whole_devices { u64::from(*free > 0).min(count) } else { count.min(*free) };
                *free = if whole_devices && taken > 0 { 0 } else { *free - taken };
                count -= taken;
            }
        };
        // A device serves whole or in shares, never both at once.
        if gres.is_shared() {
            used.gres("gpu").for_each(|held| take(None, held.count, true));
        } else if gres.name == "gpu" {
            for shared in class.gres.iter().filter(|other| other.is_shared()) {
                let each = shared.devices.first().map_or(1, |devices| devices.count.max(1));
                used.gres(&shared.name).for_each(|held| take(None, held.count.div_ceil(each), false));
            }
        }
        used.gres(&gres.name).for_each(|held| take(held.kind.as_deref(), held.count, false));
    }
    gres.devices.iter().zip(free)
}

impl Demand<'_> {
    /// `None` if the node lacks what the job needs on each node.
    pub(super) fn supply(
        &self,
        ask: &GresAsk,
        class: &NodeClass,
        used: Option<&InUse>,
        starting: bool,
    ) -> Option<Supply> {
        let mut supply = Supply::default();
        let mut largest = 0;
        for (devices, free) in
            free_devices(class, class.gres(ask.name)?, used).filter(|(devices, _)| devices.is(ask.kind))
        {
            largest = largest.max(free);
            let home = devices.sockets.first().filter(|_| devices.sockets.len() < class.sockets as usize);
            let count = match home {
                Some(&socket) => {
                    supply.near.resize(class.sockets as usize, 0);
                    supply.near.get_mut(socket as usize)?
                }
                None => &mut supply.anywhere,
            };
            *count = count.saturating_add(free);
        }
        if ask.per_socket > 0 && !supply.near.is_empty() {
            supply
                .near
                .iter_mut()
                .for_each(|count| *count = if *count < ask.per_socket { 0 } else { ask.per_socket });
        }
        if ask.per_socket > 0 {
            supply.shunned = (0..supply.near.len()).filter(|&socket| supply.near(socket) == 0).collect();
        } else if let Some(most) = self.most_sockets(ask) {
            let mut with_units: PerSocket<usize> =
                (0..supply.near.len()).filter(|&socket| supply.near(socket) > 0).collect();
            with_units.sort_by_key(|&socket| supply.near(socket));
            with_units.truncate(with_units.len().saturating_sub(most as usize));
            supply
                .near
                .iter_mut()
                .enumerate()
                .filter(|(socket, _)| with_units.contains(socket))
                .for_each(|(_, count)| *count = 0);
            supply.shunned = with_units;
        }
        supply.total = supply.near.iter().fold(supply.anywhere, |sum, count| sum.saturating_add(*count));
        if starting && ask.is_shared() && !self.select.multiple_sharing_gres {
            supply.most = Some(largest);
        }
        (supply.total >= ask.per_node.max(ask.per_task).max(1)).then_some(supply)
    }

    /// The sockets that a job bound to its job-wide GRES is thought to have CPUs for.
    fn most_sockets(&self, ask: &GresAsk) -> Option<u32> {
        if !self.binding || ask.per_job == 0 || !self.release.small_bound_jobs_keep_to_one_socket {
            return None;
        }
        let (nodes, tasks) = (self.shape.min_nodes().max(1), self.tasks.unwrap_or(0));
        let cpus = self.size.min_cpus.max(tasks.saturating_mul(self.cpus_per_task())) / nodes;
        let for_gres = if self.release.gpus_cap_tasks {
            ask.cpus_each.saturating_mul(ask.per_job / u64::from(nodes))
        } else {
            0
        };
        if cpus <= 1 && for_gres <= 1 {
            return Some(1);
        }
        self.shape.counts.tasks_per_socket.map(|each| (tasks / nodes).div_ceil(each))
    }

    /// Cuts the supply to what the node's CPUs and memory can serve. Returns how much of it is near usable cores.
    pub(super) fn narrow_supply(
        &self,
        ask: &GresAsk,
        supply: &mut Supply,
        class: &NodeClass,
        cpus: u32,
        cores: &[u32],
        memory: Option<u64>,
    ) -> Option<u64> {
        // An exclusive job gets them all, so there must be CPUs and memory for them all.
        let least = self.on_each_node(ask).max(if self.whole_nodes { supply.total } else { 1 });
        let mut near = supply.total;
        for (count, _) in supply.near.iter_mut().zip(cores).filter(|(_, cores)| **cores == 0) {
            near = near.saturating_sub(*count);
            if self.binding {
                supply.total = supply.total.saturating_sub(std::mem::take(count));
            }
        }
        if let Some(served) = memory.and_then(|free| free.checked_div(self.memory_per_unit(ask))) {
            supply.most = Some(served);
            supply.total = supply.total.min(served);
        }
        if let Some(asked) =
            [ask.per_node, ask.per_job].into_iter().find(|&count| count > 0 && !self.whole_nodes)
        {
            supply.limit(asked);
        }
        if let each @ 1.. = self.cpus_with_unit(ask) {
            if u64::from(cpus) / each < ask.per_node.max(ask.per_task).max(ask.per_socket).max(1) {
                return None;
            }
            if ask.tasks_each == 0 || !self.whole_nodes {
                supply.limit(u64::from(cores.iter().sum::<u32>()) * u64::from(class.cpus_per_core()) / each);
            }
        }
        let most = supply.most.unwrap_or(u64::MAX);
        (supply.total.min(most) >= least).then_some(near.min(most))
    }
}
