//! What a node's free memory leaves a job, where memory is a consumable resource.

use crate::job::Memory;
use crate::model::select::{Demand, Stage};
use crate::model::vacancy::InUse;
use crate::site::{NodeClass, Unit};
use crate::slurm::number::narrow;

pub fn free_memory(class: &NodeClass, used: Option<&InUse>) -> u64 {
    class.usable_memory().saturating_sub(used.map_or(0, |used| used.memory))
}

/// What `--mem=0` comes to. select/linear forgets MemSpecLimit.
pub fn memory_of_whole_node(class: &NodeClass, linear: bool) -> u64 {
    if linear { class.real_memory } else { class.usable_memory() }
}

impl Demand<'_> {
    /// The least memory that a node must have free at the start; 0 for all of it.
    pub fn least_memory(&self) -> u64 {
        if self.memory_follows_gpus {
            return self.shape.gres.iter().map(|ask| self.memory_per_unit(ask)).max().unwrap_or(0);
        }
        match self.size.memory {
            Memory::PerNode(mib) => mib,
            Memory::PerCpu(each) => {
                let tasks = self.shape.counts.tasks_per_node.unwrap_or(1);
                each.saturating_mul(self.size.pn_min_cpus.max(self.cpus_per_task()).max(tasks).into())
            }
        }
    }

    /// The quick test that the start makes before it counts anything, and submission does not.
    pub(super) fn has_least_memory(&self, class: &NodeClass, used: Option<&InUse>) -> bool {
        let least = match self.size.memory {
            _ if !self.consumes_memory => return true,
            _ if !self.linear => self.least_memory(),
            Memory::PerCpu(each) => each.saturating_mul(class.cpus.into()),
            Memory::PerNode(0) => memory_of_whole_node(class, true),
            Memory::PerNode(mib) => mib,
        };
        if least == 0 { used.is_none_or(|used| used.memory == 0) } else { least <= free_memory(class, used) }
    }

    /// How many of `cpus` the selector leaves the job once it has counted memory; `None` if none.
    #[inline]
    pub(super) fn cpus_within_memory(
        &self,
        class: &NodeClass,
        used: Option<&InUse>,
        stage: Stage,
        cpus: u32,
    ) -> Option<u32> {
        let counted = self.consumes_memory && !self.linear && !(stage.is_start() && self.memory_follows_gpus);
        let cpus = if counted { self.cpus_served_by(free_memory(class, used), class, cpus) } else { cpus };
        (cpus > 0).then_some(cpus)
    }

    /// How many of `cpus` so much memory can serve.
    #[inline]
    pub fn cpus_served_by(&self, memory: u64, class: &NodeClass, cpus: u32) -> u32 {
        let served = match self.size.memory {
            Memory::PerNode(mib) => return if mib <= memory { cpus } else { 0 },
            Memory::PerCpu(each) => narrow(memory / each.max(1)),
        };
        let per_task = self.cpus_per_task();
        let kept = if self.whole_nodes && served < cpus {
            0
        } else if self.unit != Unit::Cpu && self.tasks_per_core == Some(1) && per_task == 1 {
            // Each CPU then stands for a whole core, and is charged as one.
            cpus.min(served / class.cpus_per_core())
        } else if served < cpus {
            let unit = match self.unit {
                Unit::Cpu => 1,
                Unit::Core => class.cpus_per_core(),
                Unit::Socket => class.cpus_per_core().saturating_mul(class.cores_per_socket),
            };
            let step = unit.min(self.threads_asked(class).unwrap_or(u32::MAX)).max(1);
            cpus.saturating_sub((cpus - served).div_ceil(step).saturating_mul(step))
        } else {
            cpus
        };
        let kept = kept - kept % per_task;
        if Some(kept) < self.shape.counts.tasks_per_node { 0 } else { kept }
    }
}
