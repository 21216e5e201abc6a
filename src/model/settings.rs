//! The settings in force in a partition: its own, else the cluster's, else the release's defaults.

use super::Model;
use crate::job::{Memory, TimeLimit};
use crate::site::{Partition, Selector, Unit};

impl Model<'_> {
    /// MaxMemPerCPU or MaxMemPerNode.
    pub fn max_memory(&self, partition: &Partition) -> Option<Memory> {
        partition.max_memory.or(self.site.config.max_memory)
    }

    /// DefMemPerCPU or DefMemPerNode.
    pub fn default_memory(&self, partition: &Partition) -> Option<Memory> {
        partition.default_memory.or(self.site.config.default_memory)
    }

    /// A job's own memory request, or else the default. None at all means the whole node, as `--mem=0` does.
    pub fn memory_request(&self, asked: Option<Memory>, partition: &Partition) -> Memory {
        match asked.or(self.default_memory(partition)) {
            None | Some(Memory::PerCpu(0)) => Memory::PerNode(0),
            Some(memory) => memory,
        }
    }

    pub fn default_cpus_per_gpu(&self, partition: &Partition) -> Option<u32> {
        partition.def_cpu_per_gpu.or(self.site.config.def_cpu_per_gpu)
    }

    pub fn default_memory_per_gpu(&self, partition: &Partition) -> Option<u64> {
        partition.def_mem_per_gpu.or(self.site.config.def_mem_per_gpu)
    }

    /// Whether jobs reserve the memory that they ask for.
    pub fn consumes_memory(&self, partition: &Partition) -> bool {
        self.consumables(partition).1
    }

    /// What a job is given whole ones of, where it does not get whole nodes.
    pub fn unit(&self, partition: &Partition) -> Unit {
        self.consumables(partition).0
    }

    /// Whether the selector is select/linear.
    pub fn is_linear(&self) -> bool {
        self.site
            .config
            .selector
            .map_or(self.release.linear_by_default, |selector| selector == Selector::Linear)
    }

    fn consumables(&self, partition: &Partition) -> (Unit, bool) {
        let cluster = self.site.config.select;
        if self.is_linear() {
            return (Unit::Core, cluster.memory);
        }
        let (unit, memory) = match cluster.unit {
            Some(unit) => (unit, cluster.memory),
            None if cluster.memory => (Unit::Cpu, true),
            None => (Unit::Core, true),
        };
        // A partition has a say only where the cluster counts cores or sockets.
        match partition.select {
            Some(own) if unit != Unit::Cpu => (own.unit.unwrap_or(unit), own.memory),
            _ => (unit, memory),
        }
    }
}

pub(super) fn max_time(partition: &Partition) -> TimeLimit {
    partition.max_time.map_or(TimeLimit::Unlimited, TimeLimit::Minutes)
}
