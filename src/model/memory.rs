//! What Slurm itself does about MaxMemPerCPU and MaxMemPerNode, faults included.

use super::shape::Counts;
use super::{Cause, Model};
use crate::job::Memory;
use crate::site::{OverSubscribe, Partition};
use crate::slurm::number::narrow;

/// The part of a job that a partition's memory limit can change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Size {
    pub memory: Memory,
    pub cpus_per_task: u32,
    pub pn_min_cpus: u32,
    pub min_cpus: u32,
}

impl Model<'_> {
    /// The size that the job has in this partition, or why its memory is over the limit there.
    pub(super) fn size_under_limit(
        &self,
        partition: &Partition,
        size: Size,
        counts: &Counts,
        exclusive: bool,
    ) -> Result<Size, Cause> {
        let Some(limit) = self.max_memory(partition) else { return Ok(size) };
        let request = match size.memory {
            Memory::PerNode(0) => Memory::PerNode(self.extent(partition).first_memory),
            request => request,
        };
        let cpus = || self.estimate_cpus_per_node(partition, size, counts, exclusive);
        let (asked, limit) = match (request, limit) {
            (Memory::PerCpu(each), Memory::PerCpu(limit)) => {
                let split = split_cpus(size, each, limit, counts);
                // `-n1 -c2 --mem-per-cpu=8000` at a limit of 4000 is then one task of 2 CPUs in a job of 4.
                let kept = counts.cpus_per_task_given && self.release.given_cpus_per_task_is_kept;
                return Ok(if kept { Size { cpus_per_task: size.cpus_per_task, ..split } } else { split });
            }
            (Memory::PerCpu(each), Memory::PerNode(limit)) => (each.saturating_mul(cpus()), limit),
            (Memory::PerNode(mib), Memory::PerNode(limit)) => (mib, limit),
            (Memory::PerNode(mib), Memory::PerCpu(limit)) => {
                let needed = narrow(mib.div_ceil(limit.max(1)));
                match needed {
                    // More CPUs than Slurm can count on a node, as when bytes are given for megabytes.
                    0x1_0000.. => (mib, limit.saturating_mul(0xffff)),
                    _ if needed > size.pn_min_cpus => return Ok(self.add_cpus(size, needed, counts)),
                    _ => (mib, limit.saturating_mul(cpus())),
                }
            }
        };
        if asked <= limit {
            return Ok(size);
        }
        Err(Cause::MaxMemPerNode { partition: partition.name.clone(), asked, limit, request: size.memory })
    }

    /// Gives each node the `needed` CPUs that its memory calls for.
    fn add_cpus(&self, size: Size, needed: u32, counts: &Counts) -> Size {
        if !self.release.memory_resizes_tasks {
            let cpus_per_task =
                counts.tasks_per_node.map_or(size.cpus_per_task, |tasks| needed.div_ceil(tasks));
            return Size { cpus_per_task, pn_min_cpus: needed, ..size };
        }
        let min_cpus = size.min_cpus.max(needed);
        match (counts.tasks_per_node, counts.tasks) {
            (Some(tasks), _) => {
                let cpus_per_task = needed.div_ceil(tasks);
                Size { cpus_per_task, pn_min_cpus: cpus_per_task.saturating_mul(tasks), min_cpus, ..size }
            }
            // The fault behind most of sfit's rules: CPUs per task can fall, and the job's floor becomes
            // that of one node.
            (None, Some(tasks @ 1..)) => {
                let (tasks, nodes) = (u64::from(tasks), u64::from(counts.min_nodes.unwrap_or(1).max(1)));
                let each = (u64::from(needed) * nodes).div_ceil(tasks);
                let per_node = narrow(each.saturating_mul(tasks) / nodes);
                Size { cpus_per_task: narrow(each), pn_min_cpus: per_node, min_cpus: per_node, ..size }
            }
            (None, _) => {
                Size { cpus_per_task: size.cpus_per_task.max(needed), pn_min_cpus: needed, min_cpus, ..size }
            }
        }
    }

    /// Slurm's guess, before it has picked any node, at the CPUs that the job will hold on one.
    fn estimate_cpus_per_node(
        &self,
        partition: &Partition,
        size: Size,
        counts: &Counts,
        exclusive: bool,
    ) -> u64 {
        if exclusive || partition.over_subscribe == OverSubscribe::Exclusive {
            let inventory = self.inventory(partition);
            let first = inventory.cpus_of_first_node;
            return u64::from(if self.release.exclusive_estimate_is_first_node {
                first
            } else {
                inventory.most_cpus
            });
        }
        let spread =
            counts.tasks.zip(counts.max_nodes).map_or(1, |(tasks, nodes)| tasks.div_ceil(nodes.max(1)));
        let tasks = spread.max(counts.tasks_per_node.unwrap_or(1));
        (u64::from(tasks) * u64::from(size.cpus_per_task)).max(size.pn_min_cpus.into())
    }
}

/// Turns each CPU with too much memory into several with less.
fn split_cpus(size: Size, each: u64, limit: u64, counts: &Counts) -> Size {
    if each <= limit {
        return size;
    }
    let ratio = each.div_ceil(limit.max(1));
    let cpus_per_task = size.cpus_per_task.saturating_mul(narrow(ratio));
    let size = Size { memory: Memory::PerCpu(each.div_ceil(ratio)), cpus_per_task, ..size };
    // Only one of the two floors follows, which is how later nodes come to be offered too little.
    match counts.tasks {
        Some(tasks @ 1..) => Size { min_cpus: tasks.saturating_mul(cpus_per_task), ..size },
        _ => Size { pn_min_cpus: cpus_per_task, ..size },
    }
}
