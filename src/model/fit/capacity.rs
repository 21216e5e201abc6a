//! The most that one node could give a job.

use super::cores::{Packing, first_cores};
use super::supply::Supply;
use super::{Demand, PerGres, PerSocket, Stage};
use crate::job::{CoreSpec, Memory};
use crate::model::vacancy::InUse;
use crate::site::{NodeClass, Unit};
use crate::slurm::number::narrow;

#[derive(Debug, Clone, Default)]
pub(super) struct Capacity {
    pub cpus: u32,
    /// The cores that those CPUs may come from.
    pub cores: PerSocket<u32>,
    pub gres: PerGres<Supply>,
    /// Lower is picked first: by Weight, then by how many of the job's GPUs are near its cores.
    pub rank: u64,
    /// When no choice of nodes works, those of least worth are dropped first.
    pub worth: u64,
}

impl Demand<'_> {
    /// `None` if the node cannot take any part of the job.
    pub(super) fn capacity(&self, class: &NodeClass, used: Option<&InUse>, stage: Stage) -> Option<Capacity> {
        if self.linear {
            return self.whole_node_capacity(class, used, stage);
        }
        let starting = matches!(stage, Stage::Start { .. });
        let memory = self.consumes_memory.then(|| free_memory(class, used));
        if starting && !self.is_free_enough(memory, used) {
            return None;
        }
        let mut gres = self
            .shape
            .gres
            .iter()
            .map(|ask| self.supply(ask, class, used, starting))
            .collect::<Option<PerGres<_>>>()?;
        let (mut cpus, cores) = self.cpu_capacity(class, used, &gres)?;
        if u64::from(cpus) < u64::from(self.least_tasks()) * u64::from(self.cpus_per_task()) {
            return None;
        }
        let (mut gpus, mut near_gpus) = (0_u64, 0_u64);
        for (ask, supply) in self.shape.gres.iter().zip(&mut gres) {
            let near = self.narrow_supply(ask, supply, class, cpus, &cores, memory)?;
            if ask.is_gpu() {
                (gpus, near_gpus) = (gpus.saturating_add(supply.total), near_gpus.saturating_add(near));
            }
        }
        if let Some(free) = memory.filter(|_| !(starting && self.memory_follows_gpus())) {
            cpus = self.cpus_with_memory(class, cpus, free);
        }
        let rank = (u64::from(class.weight) << 8) + (0xff - near_gpus.min(0xff));
        let worth = if self.release.drops_nodes_by_product {
            gpus.max(1).saturating_mul(cpus.into())
        } else {
            gpus.saturating_add(cpus.into())
        };
        (cpus > 0).then_some(Capacity { cpus, cores, gres, rank, worth })
    }

    /// The quick test that the start makes before it counts anything.
    fn is_free_enough(&self, memory: Option<u64>, used: Option<&InUse>) -> bool {
        let has_memory = memory.is_none_or(|free| match self.least_memory() {
            0 => used.is_none_or(|used| used.memory == 0),
            least => least <= free,
        });
        has_memory && !(self.whole_nodes && used.is_some())
    }

    /// The cores of each socket that are not set aside for the system.
    pub(super) fn schedulable_cores(&self, class: &NodeClass) -> PerSocket<u32> {
        let sockets = class.sockets.max(1);
        let (count, listed) = match self.shape.core_spec {
            Some(CoreSpec::Cores(count)) => (count, &[][..]),
            _ if !self.release.specialised_cores_withheld => (0, &[][..]),
            _ => (class.core_spec_count, &class.spec_cores[..]),
        };
        let aside = |socket: u32| {
            // Counted ones come off the sockets in turn, from the last.
            let turn = if self.site.config.spec_cores_first { socket } else { sockets - 1 - socket };
            let named = listed.iter().filter(|&&core| core / class.cores_per_socket.max(1) == socket).count();
            (count / sockets + u32::from(turn < count % sockets)).max(named as u32)
        };
        (0..sockets).map(|socket| class.cores_per_socket.saturating_sub(aside(socket))).collect()
    }

    /// The free cores of each socket that the partition lets the job have, and a cap on its CPUs.
    fn allowed_cores(&self, class: &NodeClass, used: Option<&InUse>) -> Option<(PerSocket<u32>, u32)> {
        let per_core = class.cpus_per_core();
        let mut free = self.schedulable_cores(class);
        let whole_sockets = self.unit == Unit::Socket && self.shape.core_spec.is_none();
        let mut counted = used
            .iter()
            .flat_map(|used| &used.capped)
            .filter(|(name, _)| *name == self.partition.name)
            .map(|(_, cpus)| cpus)
            .sum::<u32>();
        for (socket, free) in free.iter_mut().enumerate() {
            let aside = class.cores_per_socket - *free;
            *free = free.saturating_sub(used.and_then(|used| used.cores.get(socket).copied()).unwrap_or(0));
            if whole_sockets && *free < class.cores_per_socket {
                *free = 0;
            }
            if self.release.specialised_cores_count_against_cap && used.is_none() {
                counted = counted.saturating_add(aside.saturating_mul(per_core));
            }
            *free = (*free).min(self.partition.max_cpus_per_socket.map_or(u32::MAX, |cap| cap / per_core));
        }
        let cap = self.partition.max_cpus_per_node.map_or(u32::MAX, |cap| cap.saturating_sub(counted));
        let over_cap = free.iter().sum::<u32>().saturating_mul(per_core) > cap;
        (!(over_cap && self.whole_nodes)).then_some((free, cap))
    }

    /// The CPUs that the node has for the job's tasks, and the cores that they are on.
    pub(super) fn cpu_capacity(
        &self,
        class: &NodeClass,
        used: Option<&InUse>,
        gres: &[Supply],
    ) -> Option<(u32, PerSocket<u32>)> {
        let (desc, counts, per_task) = (self.shape.desc, &self.shape.counts, self.cpus_per_task());
        let per_socket = class.cores_per_socket.saturating_mul(class.cpus_per_core());
        if self.threads_asked(class) > Some(class.cpus_per_core())
            || counts.tasks_per_socket > Some(per_socket)
        {
            return None;
        }
        let (mut free, cap) = self.allowed_cores(class, used)?;
        for (socket, free) in free.iter_mut().enumerate() {
            if Some(*free) < desc.cores_per_socket
                || self.binding && gres.iter().any(|supply| supply.shuns(socket))
            {
                *free = 0;
            }
        }
        if free.iter().filter(|&&cores| cores > 0).count()
            < counts.sockets_per_node.unwrap_or(1).max(1) as usize
        {
            return None;
        }

        let packing = self.packing(class);
        let threads = packing.threads;
        let all = free.iter().sum::<u32>().saturating_mul(threads);
        let mut tasks = free
            .iter()
            .map(|cores| cores.saturating_mul(threads).min(counts.tasks_per_socket.unwrap_or(u32::MAX)))
            .sum::<u32>();
        let sized_by_gpus = self.shape.gres.iter().any(|ask| self.cpus_per_unit(ask) > 0);
        if !self.whole_nodes && !sized_by_gpus {
            tasks = tasks.min(counts.tasks_per_node.unwrap_or(u32::MAX));
        }
        let mut cpus = all;
        if self.shape.gres.is_empty() && self.release.capacity_is_whole_tasks {
            cpus = if packing.whole_cores {
                all / threads / per_task.div_ceil(threads) * per_task
            } else {
                tasks = tasks.min(all / per_task);
                tasks * per_task
            };
        }
        if self.size.pn_min_cpus > self.shape.size.pn_min_cpus {
            cpus = cpus.max(self.size.pn_min_cpus);
        }
        if tasks == 0
            || all.min(cpus) < self.size.pn_min_cpus
            || Some(tasks) < counts.tasks_per_node && !self.overcommit()
        {
            return None;
        }

        if let Some(each) = counts.tasks_per_socket {
            free.iter_mut()
                .for_each(|cores| *cores = (*cores).min(each.saturating_mul(per_task).div_ceil(threads)));
        }
        let packing = Packing {
            whole_cores: packing.whole_cores
                && !(self.select.one_task_per_core && self.gres_cpus_per_node > 0),
            ..packing
        };
        let cores = first_cores(packing.cores_for(cpus), &free);
        let mut cpus = cpus.min(packing.cpus_on(cores.iter().sum()));
        if let Some(CoreSpec::Threads(count)) = self.shape.core_spec {
            cpus = cpus.min(class.cpus.saturating_sub(count));
        }
        Some((cpus.min(cap), cores)).filter(|(cpus, _)| *cpus > 0)
    }

    /// How many of `cpus` the free memory can serve.
    pub(super) fn cpus_with_memory(&self, class: &NodeClass, cpus: u32, free: u64) -> u32 {
        let served = match self.size.memory {
            Memory::PerNode(mib) => return if mib <= free { cpus } else { 0 },
            Memory::PerCpu(each) => narrow(free / each.max(1)),
        };
        let (per_core, per_task) = (class.cpus_per_core(), self.cpus_per_task());
        let kept = if self.whole_nodes && served < cpus {
            0
        } else if self.unit != Unit::Cpu && self.tasks_per_core == Some(1) && per_task == 1 {
            // Each CPU then stands for a whole core, and is charged as one.
            cpus.min(served / per_core)
        } else {
            let unit = match self.unit {
                Unit::Cpu => 1,
                Unit::Core => per_core,
                Unit::Socket => per_core.saturating_mul(class.cores_per_socket),
            };
            let step = unit.min(self.threads_asked(class).unwrap_or(u32::MAX)).max(1);
            cpus.saturating_sub(cpus.saturating_sub(served).div_ceil(step).saturating_mul(step))
        };
        let kept = kept - kept % per_task;
        if Some(kept) < self.shape.counts.tasks_per_node { 0 } else { kept }
    }
}

pub(super) fn free_memory(class: &NodeClass, used: Option<&InUse>) -> u64 {
    class.usable_memory().saturating_sub(used.map_or(0, |used| used.memory))
}
