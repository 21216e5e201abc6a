//! How much of one GRES a node has for a job, and on which sockets.

use std::collections::BTreeSet;

use crate::model::gres::GresAsk;
use crate::model::select::{Demand, PerSocket, Stage};
use crate::model::vacancy::InUse;
use crate::site::{GresDevices, NodeClass, NodeGres};

#[derive(Debug, Clone, Default)]
pub struct GresSupply {
    /// Units that `Cores=` binds to each socket; empty if none are bound.
    pub near: PerSocket<u64>,
    /// Units that serve any socket.
    pub anywhere: u64,
    pub total: u64,
    /// The most that the job can use here, where something other than `total` limits that.
    pub most: Option<u64>,
    /// Sockets whose cores a job bound to its GRES may not use.
    ruled_out: Vec<usize>,
}

impl GresSupply {
    pub fn near(&self, socket: usize) -> u64 {
        self.near.get(socket).copied().unwrap_or(0)
    }

    pub fn rules_out(&self, socket: usize) -> bool {
        self.ruled_out.contains(&socket)
    }

    fn limit(&mut self, most: u64) {
        self.most = Some(self.most.map_or(most, |known| known.min(most)));
    }

    /// `--gpus-per-socket` uses just so many of each socket that has them.
    fn keep_on_each_socket(&mut self, units: u64) {
        self.near.iter_mut().for_each(|count| *count = if *count < units { 0 } else { units });
        self.ruled_out = (0..self.near.len()).filter(|&socket| self.near(socket) == 0).collect();
    }

    /// Gives up the sockets with fewest units, until no more than `most` have any.
    fn keep_best_sockets(&mut self, most: u32) {
        let mut spare: Vec<usize> = (0..self.near.len()).filter(|&socket| self.near(socket) > 0).collect();
        spare.sort_by_key(|&socket| self.near(socket));
        spare.truncate(spare.len().saturating_sub(most as usize));
        spare.iter().for_each(|&socket| self.near[socket] = 0);
        self.ruled_out = spare;
    }
}

/// Each group of devices of the type asked for, with the units that other jobs have left of it.
pub fn free_devices<'c>(
    ask: &GresAsk<'c>,
    class: &'c NodeClass,
    used: Option<&InUse>,
) -> impl Iterator<Item = (&'c GresDevices, u64)> + use<'c> {
    let (gres, kind) = (class.gres(ask.name), ask.kind);
    let left =
        gres.zip(used).filter(|(gres, _)| !gres.no_consume).map(|(gres, used)| left(class, gres, used));
    let all = gres.map_or(&[][..], |gres| &gres.devices).iter().enumerate();
    all.filter(move |(_, devices)| devices.is(kind))
        .map(move |(at, devices)| (devices, left.as_ref().map_or(devices.count, |left| left[at])))
}

/// For each group of devices, the units that are not in use.
fn left(class: &NodeClass, gres: &NodeGres, used: &InUse) -> PerSocket<u64> {
    let mut free: PerSocket<u64> = gres.devices.iter().map(|devices| devices.count).collect();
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
    free
}

/// Under select/linear a job has every core, so its GRES must between them be bound to every socket.
pub fn reaches_every_core(ask: &GresAsk, class: &NodeClass) -> bool {
    let Some(gres) = class.gres(ask.name).filter(|gres| gres.count(ask.kind) >= ask.per_node) else {
        return false;
    };
    let (mut reached, mut left) = (BTreeSet::<u32>::new(), ask.per_node);
    for devices in gres.devices.iter().filter(|devices| devices.is(ask.kind)) {
        if devices.sockets.is_empty() {
            return true;
        }
        if left > 0 && !devices.sockets.iter().all(|socket| reached.contains(socket)) {
            reached.extend(&devices.sockets);
            left -= 1;
        }
    }
    reached.len() >= class.sockets as usize
}

impl Demand<'_> {
    /// `None` if the node lacks what the job needs on each node.
    pub(super) fn gres_supply(
        &self,
        ask: &GresAsk,
        class: &NodeClass,
        used: Option<&InUse>,
        stage: Stage,
    ) -> Option<GresSupply> {
        let (mut supply, mut largest) = (GresSupply::default(), 0);
        for (devices, free) in free_devices(ask, class, used) {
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
        if ask.per_socket > 0 {
            supply.keep_on_each_socket(ask.per_socket);
        } else if let Some(most) = self.most_sockets(ask) {
            supply.keep_best_sockets(most);
        }
        supply.total = supply.near.iter().fold(supply.anywhere, |sum, count| sum.saturating_add(*count));
        if stage.is_start() && ask.is_shared() && !self.select.multiple_sharing_gres {
            supply.most = Some(largest);
        }
        (supply.total >= ask.per_node.max(ask.per_task).max(1)).then_some(supply)
    }

    /// The sockets that a job bound to its job-wide GRES may use them on.
    fn most_sockets(&self, ask: &GresAsk) -> Option<u32> {
        let is_held = self.binding && ask.per_job > 0 && self.release.small_bound_jobs_keep_to_one_socket;
        is_held.then(|| self.sockets_expected(ask))?
    }

    /// Slurm's guess at the sockets that the job has CPUs for on a node. `--sockets-per-node` plays no part in it.
    fn sockets_expected(&self, ask: &GresAsk) -> Option<u32> {
        let (nodes, tasks) = (self.shape.min_nodes().max(1), self.tasks.unwrap_or(0));
        let cpus = self.size.min_cpus.max(tasks.saturating_mul(self.cpus_per_task())) / nodes;
        let for_gres = ask.cpus_each.saturating_mul(ask.per_job / u64::from(nodes));
        if cpus <= 1 && (for_gres <= 1 || !self.release.gpus_cap_tasks) {
            return Some(1);
        }
        self.shape.counts.tasks_per_socket.map(|each| (tasks / nodes).div_ceil(each))
    }

    /// Cuts the supply to what the node's CPUs and memory can serve. Returns how much of it is near usable cores.
    pub(super) fn limit_supply(
        &self,
        ask: &GresAsk,
        supply: &mut GresSupply,
        class: &NodeClass,
        cpus: u32,
        cores: &[u32],
        memory: Option<u64>,
    ) -> Option<u64> {
        let sockets = if ask.per_socket > 0 { self.sockets_expected(ask) } else { None };
        let asked = ask.on_a_node(sockets, self.shape.counts.tasks_per_node);
        // An exclusive job gets them all, so there must be CPUs and memory for them all.
        let least = asked.max(if self.whole_nodes { supply.total } else { 1 });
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
        let asked = if ask.per_node > 0 { ask.per_node } else { ask.per_job };
        if asked > 0 && !self.whole_nodes {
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
