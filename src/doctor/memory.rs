//! Memory settings against the nodes that they are for.

use std::collections::BTreeMap;

use super::{Doctor, as_severe, listed, union};
use crate::job::Memory;
use crate::report::{Code, Diagnostic, Severity};
use crate::site::{NodeClass, OverSubscribe, Partition, Unit};
use crate::slurm::NodeSet;
use crate::slurm::memory::Mib;

/// A limit within this many percent of a node's memory for each CPU is rounding, and not a fault.
const SLACK: u64 = 10;

/// The nodes of one class in a partition.
pub(super) type MemoryPart<'a> = (&'a NodeClass, &'a NodeSet);

impl<'a> Doctor<'a> {
    pub(super) fn memory(&mut self) {
        let used: Vec<_> = self.open_partitions().filter(|partition| !partition.nodes.is_empty()).collect();
        let (counted, uncounted): (Vec<_>, Vec<_>) =
            used.iter().partition(|partition| self.model.consumes_memory(partition));
        self.real_memory(!counted.is_empty());
        self.not_consumable(uncounted);
        self.no_default(counted);
        let mut by_limit: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for partition in used {
            self.defaults(partition);
            if let Some(Memory::PerCpu(limit)) = self.model.max_memory(partition) {
                let classes: Vec<_> = partition.members.iter().map(|member| member.class).collect();
                by_limit.entry((limit, classes)).or_default().push(partition);
            }
        }
        by_limit.into_iter().for_each(|((limit, _), partitions)| self.max_per_cpu(limit, &partitions));
    }

    /// Nodes without a RealMemory are reported once, and not again by every check that they fail.
    pub(super) fn parts(&self, partition: &'a Partition) -> Vec<MemoryPart<'a>> {
        let parts =
            partition.members.iter().map(|member| (&self.site.nodes.classes[member.class], &member.nodes));
        parts.filter(|(class, _)| class.real_memory > 1 && class.usable_cpus() > 0).collect()
    }

    fn real_memory(&mut self, consumable: bool) {
        let nodes = self.site.nodes.those(|class| class.real_memory <= 1);
        if nodes.is_empty() {
            return;
        }
        let hosts = self.hosts(&nodes);
        let message = format!("RealMemory is not set for {hosts}, so a job there can ask for only 1 MiB");
        let finding = Diagnostic::new(Code::RealMemoryUnset, message)
            .number("real_memory", 1u64)
            .help("set RealMemory to a little less than `slurmd -C` prints on each node");
        let severity = if consumable { Severity::Error } else { Severity::Warning };
        self.report(as_severe(severity, finding), &nodes, &[]);
    }

    pub(super) fn gives_whole_nodes(&self, partition: &Partition) -> bool {
        self.model.is_linear() || partition.over_subscribe == OverSubscribe::Exclusive
    }

    fn not_consumable(&mut self, mut partitions: Vec<&Partition>) {
        partitions.retain(|partition| !self.gives_whole_nodes(partition));
        let Some(first) = partitions.first() else { return };
        let setting = match self.model.unit(first) {
            Unit::Cpu => "CR_CPU_Memory",
            Unit::Socket => "CR_Socket_Memory",
            Unit::Core => "CR_Core_Memory",
        };
        let message = format!(
            "Slurm does not count memory in {}, so jobs that share a node can run it out of memory",
            listed(&partitions)
        );
        let finding = Diagnostic::new(Code::MemoryNotConsumable, message)
            .help(format!("set SelectTypeParameters={setting}, with a DefMemPerCPU"));
        self.report(finding, &NodeSet::default(), &partitions);
    }

    fn no_default(&mut self, mut partitions: Vec<&'a Partition>) {
        partitions.retain(|partition| {
            self.model.default_memory(partition).is_none()
                && !self.gives_whole_nodes(partition)
                && !self.supplied.memory.contains(&partition.name)
        });
        let parts = partitions.iter().flat_map(|partition| self.parts(partition));
        let Some(fits) = parts.map(|(class, _)| per_cpu(class)).min() else { return };
        let message = format!(
            "there is no default memory in {}, so a job that asks for none takes all the memory of its nodes",
            listed(&partitions)
        );
        let finding = Diagnostic::new(Code::NoDefaultMemory, message)
            .number("memory_per_cpu", fits)
            .help(format!("set DefMemPerCPU; {fits} fits every node there"));
        self.report(finding, &NodeSet::default(), &partitions);
    }

    fn max_per_cpu(&mut self, limit: u64, partitions: &[&'a Partition]) {
        let parts: Vec<_> = partitions.iter().flat_map(|partition| self.parts(partition)).collect();
        let by_ratio = || parts.iter().map(|&(class, _)| class);
        let (Some(poorest), Some(richest)) =
            (by_ratio().min_by_key(|class| per_cpu(class)), by_ratio().max_by_key(|class| per_cpu(class)))
        else {
            return;
        };
        let well_above =
            |more: u64, less: u64| u128::from(more) * 100 > u128::from(less) * u128::from(100 + SLACK);
        let those = |test: &dyn Fn(u64) -> bool| {
            union(parts.iter().filter(|(class, _)| test(per_cpu(class))).map(|(_, nodes)| *nodes))
        };
        let (least, most, names) = (per_cpu(poorest), per_cpu(richest), listed(partitions));
        if well_above(most, least) {
            let nodes = those(&|ratio| well_above(ratio, limit) || well_above(limit, ratio));
            let message = format!(
                "nodes in {names} have from {least} to {most} MiB for each CPU, so MaxMemPerCPU={limit} is wrong for {}",
                self.hosts(&nodes)
            );
            let finding = Diagnostic::new(Code::MaxMemoryMixed, message)
                .number("limit", limit)
                .number("least", least)
                .number("most", most);
            let help = "give each kind of node its own partition: too low a limit leaves memory unused, and too high a limit lets a few CPUs take all of it";
            self.report(finding.help(help), &nodes, partitions);
        } else if well_above(least, limit) {
            let nodes = those(&|_| true);
            let stranded = poorest.usable_memory() - limit * u64::from(poorest.usable_cpus());
            let message = format!(
                "at MaxMemPerCPU={limit}, jobs in {names} can never use {} of the memory on {}",
                Mib(stranded),
                self.hosts(&nodes)
            );
            let finding = Diagnostic::new(Code::MemoryStranded, message)
                .number("limit", limit)
                .number("stranded", stranded)
                .number("memory_per_cpu", least);
            self.report(finding.help(format!("set MaxMemPerCPU={least}")), &nodes, partitions);
        }
    }
}

pub(super) fn per_cpu(class: &NodeClass) -> u64 {
    class.usable_memory() / u64::from(class.usable_cpus().max(1))
}
