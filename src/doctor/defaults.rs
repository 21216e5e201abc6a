//! The defaults of a partition against its nodes and limits.

use super::memory::{MemoryPart, per_cpu};
use super::{Doctor, union};
use crate::job::Memory;
use crate::report::{Code, Diagnostic};
use crate::site::{NodeClass, Partition, Unit};

/// A default, and the most that any node could give a job that relies on it.
struct DefaultGiven {
    key: &'static str,
    value: u64,
    most: Option<u64>,
}

impl<'a> Doctor<'a> {
    pub(super) fn defaults(&mut self, partition: &'a Partition) {
        let parts = self.parts(partition);
        let mut met = true;
        let all =
            self.given_memory(partition, &parts).into_iter().chain(self.given_with_gpus(partition, &parts));
        for DefaultGiven { key, value, most } in all {
            let Some(most) = most.filter(|&most| most < value) else { continue };
            let name = &partition.name;
            let message =
                format!("no node in `{name}` can meet {key}={value}, so no job that relies on it starts");
            let finding = Diagnostic::new(Code::DefaultUnmet, message).against(value, most);
            self.report(finding.help(format!("set {key} to at most {most}")), &partition.nodes, &[partition]);
            met = false;
        }
        if self.model.consumes_memory(partition) {
            match self.model.default_memory(partition) {
                Some(Memory::PerCpu(mib)) if met => self.default_per_cpu(mib, partition, &parts),
                None if !self.supplied.memory.contains(&partition.name) => {
                    self.whole_node_default(partition, &parts)
                }
                _ => {}
            }
        }
    }

    fn node_limit(&self, partition: &Partition) -> u64 {
        if let Some(Memory::PerNode(mib)) = self.model.max_memory(partition) { mib } else { u64::MAX }
    }

    fn given_memory(&self, partition: &Partition, parts: &[MemoryPart]) -> Option<DefaultGiven> {
        let (default, counted) =
            (self.model.default_memory(partition)?, self.model.consumes_memory(partition));
        // How many times over the smallest job is given the default.
        let times = |class: &NodeClass| match default {
            Memory::PerNode(_) => 1,
            _ if !counted => 1,
            _ if self.gives_whole_nodes(partition) => class.usable_cpus(),
            _ if self.model.unit(partition) == Unit::Cpu => 1,
            _ => class.cpus_per_core(),
        };
        let most = |&(class, _): &MemoryPart| {
            let room = if counted { class.usable_memory() } else { class.real_memory };
            room.min(self.node_limit(partition)) / u64::from(times(class))
        };
        let key = if matches!(default, Memory::PerCpu(_)) { "DefMemPerCPU" } else { "DefMemPerNode" };
        Some(DefaultGiven { key, value: default.mib(), most: parts.iter().map(most).max() })
    }

    fn given_with_gpus(
        &self,
        partition: &Partition,
        parts: &[MemoryPart],
    ) -> impl Iterator<Item = DefaultGiven> + use<> {
        let given = |key, value, of: fn(&NodeClass) -> u64| {
            let classes = parts.iter().map(|&(class, _)| class).filter(|class| class.gres("gpu").is_some());
            DefaultGiven { key, value, most: classes.map(of).max() }
        };
        let memory =
            self.model.default_memory_per_gpu(partition).filter(|_| self.model.consumes_memory(partition));
        let memory = memory.map(|mib| given("DefMemPerGPU", mib, NodeClass::usable_memory));
        let cpus = self.model.default_cpus_per_gpu(partition);
        let cpus = cpus.map(|cpus| given("DefCpuPerGPU", cpus.into(), |class| class.usable_cpus().into()));
        memory.into_iter().chain(cpus)
    }

    fn whole_node_default(&mut self, partition: &Partition, parts: &[MemoryPart]) {
        let (name, limit) = (&partition.name, self.node_limit(partition));
        if !parts.is_empty() && parts.iter().all(|(class, _)| class.usable_memory() > limit) {
            let message = format!(
                "`{name}` has no default memory, so a job without `--mem` asks for all of a node's memory, which is over MaxMemPerNode={limit}"
            );
            let finding = Diagnostic::new(Code::DefaultUnmet, message).number("limit", limit);
            self.report(finding.help("set DefMemPerCPU"), &partition.nodes, &[partition]);
        }
    }

    fn default_per_cpu(&mut self, default: u64, partition: &Partition, parts: &[MemoryPart]) {
        let short: Vec<_> = parts.iter().filter(|(class, _)| per_cpu(class) < default).collect();
        let Some(fits) = short.iter().map(|(class, _)| per_cpu(class)).min() else { return };
        let nodes = union(short.iter().map(|(_, nodes)| *nodes));
        let message = format!(
            "at DefMemPerCPU={default}, a job in `{}` that takes every CPU of {} needs more memory than there is",
            partition.name,
            self.hosts(&nodes)
        );
        let finding = Diagnostic::new(Code::DefaultMemoryTooHigh, message).against(default, fits);
        self.report(finding.help(format!("set DefMemPerCPU={fits}")), &nodes, &[partition]);
    }
}
