//! What a node offers a job in one pass of the search: its capacity, cut to the tasks that it could take.

use super::capacity::NodeKind;
use crate::model::select::{Demand, GresCounts, PerSocket};
use crate::site::NodeClass;

/// No limit on tasks, which only `--overcommit` allows.
pub(super) const ANY: u32 = u32::MAX;

#[derive(Debug, Clone)]
pub struct Offer {
    pub cpus: u32,
    pub tasks: u32,
    pub cores: PerSocket<u32>,
    pub gres: GresCounts,
    /// The CPUs that the node's GRES need, however few tasks it gets.
    pub gres_cpus: u32,
}

/// Where the search stands when it asks for an offer.
#[derive(Debug, Clone, Copy)]
pub struct Progress<'p> {
    /// The first pass keeps to the sockets that the job's GRES are on, even where nothing binds it to them.
    pub first_pass: bool,
    pub nodes_left: u32,
    /// Job-wide GRES found so far.
    pub gres_found: &'p [u64],
}

impl Demand<'_> {
    pub fn offer(&self, kind: &NodeKind, progress: Progress) -> Option<Offer> {
        let cpus = kind.capacity.cpus;
        let offer = |tasks| {
            let cores = PerSocket::from_slice(&kind.capacity.cores);
            Offer { cpus, tasks, cores, gres: GresCounts::new(), gres_cpus: 0 }
        };
        if self.linear {
            return Some(offer(ANY));
        }
        let (least, most) = self.tasks_allowed(kind.class);
        let room = if self.overcommit() { ANY } else { cpus / self.cpus_per_task() };
        if cpus == 0 || most.min(room) == 0 || room < least {
            None
        } else if self.shape.gres.is_empty() {
            Some(offer(most.min(room)))
        } else {
            self.cut_to_gres(offer(most.min(room)), kind, least.max(1), progress)
        }
    }

    /// The fewest and the most tasks that the job's options allow on one node.
    fn tasks_allowed(&self, class: &NodeClass) -> (u32, u32) {
        let counts = &self.shape.counts;
        let nodes = self.shape.min_nodes().max(1);
        let fixed_nodes = counts.max_nodes == Some(nodes);
        let (least, most) = if let Some(tasks) = counts.tasks_per_node {
            (tasks, tasks)
        } else if let Some(tasks) = counts.tasks_per_socket {
            (tasks, tasks.saturating_mul(class.sockets))
        } else if let Some(tasks) = self.tasks_per_core {
            (tasks, tasks.saturating_mul(class.cores().saturating_sub(class.core_spec_count)))
        } else if let (Some(per_gpu), Some(tasks)) = (self.shape.desc.ntasks_per_tres, self.tasks) {
            if fixed_nodes || !self.release.tasks_per_gpu_span_nodes {
                (tasks / nodes, tasks / nodes)
            } else {
                (per_gpu, tasks)
            }
        } else {
            match self.tasks {
                Some(tasks) if counts.max_nodes == Some(1) => (tasks, tasks),
                Some(tasks) if tasks == 1 || tasks == nodes && fixed_nodes => (1, 1),
                _ => (1, ANY),
            }
        };
        let in_job = self.tasks.filter(|_| self.release.offers_capped_by_job_tasks);
        (least, most.min(in_job.unwrap_or(ANY)))
    }
}
