//! The resources that a job asks for, with the gaps filled as the controller fills them.

use std::cell::Cell;

use super::Model;
use super::gres::{GresAsk, GresAsks};
use super::memory::Size;
use crate::job::{CoreSpec, JobDesc, Sharing};
use crate::site::{HeldGres, Partition};
use crate::slurm::NodeSet;

/// The counts of a job that its GRES options can fix.
#[derive(Debug, Clone, Copy)]
pub(super) struct Counts {
    pub min_nodes: Option<u32>,
    pub max_nodes: Option<u32>,
    pub tasks: Option<u32>,
    pub tasks_per_node: Option<u32>,
    pub tasks_per_socket: Option<u32>,
    pub sockets_per_node: Option<u32>,
    pub cpus_per_task: Option<u32>,
    /// The user gave it, and no GRES option implied it.
    pub cpus_per_task_given: bool,
    pub min_cpus: Option<u32>,
}

impl Counts {
    pub fn of(job: &JobDesc) -> Self {
        Self {
            min_nodes: job.min_nodes,
            max_nodes: job.max_nodes,
            tasks: job.num_tasks.get(),
            tasks_per_node: job.ntasks_per_node.filter(|&count| count > 0),
            tasks_per_socket: job.ntasks_per_socket.filter(|&count| count > 0),
            sockets_per_node: job.sockets_per_node,
            cpus_per_task: job.cpus_per_task.get(),
            cpus_per_task_given: job.cpus_per_task.given().is_some(),
            min_cpus: job.min_cpus,
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct JobDetails<'j> {
    pub desc: &'j JobDesc,
    pub counts: Counts,
    /// Before any partition's memory limit has changed it.
    pub size: Size,
    pub gres: GresAsks<'j>,
    pub required: NodeSet,
    pub excluded: NodeSet,
    /// Only where the cluster lets jobs choose.
    pub core_spec: Option<CoreSpec>,
    /// The node maximum is the task count, and not the user's.
    pub max_nodes_implied: bool,
    /// As asked, or left so by a trial in an exclusive partition.
    pub exclusive: Cell<bool>,
    /// Set once it has been tried in a partition whose DefMemPerGPU took the place of its default memory.
    pub default_memory_lost: Cell<bool>,
    /// The CPUs that were picked for it in another of its partitions, where a limit then stopped it.
    pub cpus_picked: Cell<Option<u32>>,
    /// Set once some search for its nodes has been too long to follow.
    pub search_estimated: Cell<bool>,
}

impl JobDetails<'_> {
    pub fn min_nodes(&self) -> u32 {
        self.counts.min_nodes.unwrap_or(1)
    }

    pub fn is_exclusive(&self) -> bool {
        self.exclusive.get()
    }

    /// The GRES asked for in all, on so many nodes.
    pub fn gres_totals(&self, nodes: u32) -> Vec<HeldGres> {
        let total = |ask: &GresAsk<&str>| HeldGres {
            name: ask.name.to_owned(),
            kind: ask.kind.map(str::to_owned),
            count: ask.total(nodes, self.counts.sockets_per_node, self.counts.tasks),
        };
        self.gres.iter().map(total).collect()
    }
}

impl Model<'_> {
    /// The job's counts once the controller has received it, before it looks at any partition.
    pub(super) fn counts_on_arrival(&self, desc: &JobDesc, required: &NodeSet) -> Counts {
        let mut counts = Counts::of(desc);
        let listed = Some(required.len()).filter(|&count| count > 0);
        let mut per_node = counts.tasks_per_node;
        if self.release.node_minimum_defaults_first {
            counts.min_nodes = counts.min_nodes.or(listed).or(Some(1));
            per_node = desc.ntasks_per_tres.or(per_node);
        } else {
            counts.min_nodes = counts.min_nodes.max(listed);
        }
        counts.tasks =
            counts.tasks.or(counts.min_nodes.zip(per_node).map(|(nodes, each)| nodes.saturating_mul(each)));
        let too_few = counts
            .min_cpus
            .map_or(self.release.node_minimum_defaults_first, |cpus| counts.tasks > Some(cpus));
        if too_few && !desc.flags.overcommit {
            let tasks = counts.tasks.or(counts.min_nodes).unwrap_or(1);
            counts.min_cpus = Some(tasks.saturating_mul(counts.cpus_per_task.unwrap_or(1)));
        }
        counts
    }

    /// The nodes that the job must have, and those that it may not. A list longer than the job is a choice.
    pub(super) fn required_nodes(&self, listed: NodeSet, counts: &Counts) -> (NodeSet, NodeSet) {
        if Some(listed.len()) > counts.min_nodes && !listed.is_empty() {
            (NodeSet::default(), self.site.nodes.all().difference(&listed))
        } else {
            (listed, NodeSet::default())
        }
    }

    /// The size as sent, which is what the first trial of the memory limit sees.
    pub(super) fn size_as_sent(&self, desc: &JobDesc, counts: &Counts, partition: &Partition) -> Size {
        Size {
            memory: self.memory_request(desc.pn_min_memory, partition),
            cpus_per_task: counts.cpus_per_task.unwrap_or(1).max(1),
            pn_min_cpus: desc.pn_min_cpus.unwrap_or(1).max(1),
            min_cpus: counts.min_cpus.or(counts.min_nodes).unwrap_or(1),
        }
    }

    pub(super) fn shape<'j>(
        &self,
        desc: &'j JobDesc,
        mut counts: Counts,
        mut gres: GresAsks<'j>,
        required: NodeSet,
        excluded: NodeSet,
        first: &Partition,
    ) -> JobDetails<'j> {
        if self.is_linear() {
            // Where `--gpus=18 --cpus-per-gpu=6` is let in, any one node with a GPU will do.
            for ask in &mut gres {
                (ask.per_node, ask.per_job, ask.per_socket) = (ask.per_node.max(1), 0, 0);
                (ask.cpus_each, ask.memory_each) = (0, 0);
            }
        }
        let mut size = self.size_as_sent(desc, &counts, first);
        let packed = counts.tasks_per_node.filter(|_| !desc.flags.overcommit && counts.tasks > Some(1));
        size.pn_min_cpus = size.pn_min_cpus.max(size.cpus_per_task.saturating_mul(packed.unwrap_or(1)));

        counts.tasks = counts.tasks.filter(|&tasks| tasks > 0);
        counts.max_nodes = counts.max_nodes.filter(|&nodes| nodes > 0);
        let mut max_nodes_implied = false;
        if counts.max_nodes.is_none() && desc.flags.spread_job {
            counts.max_nodes = counts.tasks.map(|tasks| tasks.min(self.site.nodes.all().len()));
        } else if counts.max_nodes.is_none() && self.release.tasks_imply_max_nodes {
            counts.max_nodes = counts.tasks;
            max_nodes_implied = true;
        }

        let core_spec = desc.core_spec.filter(|_| self.site.config.allow_spec_resources_usage);
        let exclusive = Cell::new(desc.shared == Some(Sharing::Exclusive));
        JobDetails {
            desc,
            counts,
            size,
            gres,
            required,
            excluded,
            core_spec,
            max_nodes_implied,
            exclusive,
            default_memory_lost: Cell::new(false),
            cpus_picked: Cell::new(None),
            search_estimated: Cell::new(false),
        }
    }
}
