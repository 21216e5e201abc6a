//! A partition and its limits. `None` is unset or UNLIMITED.

use super::{ClassId, PreemptMode, Select};
use crate::job::{Memory, TimeLimit};
use crate::slurm::NodeSet;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Partition {
    /// Its place among the site's partitions; `None` for one that is not a site's.
    pub id: Option<usize>,
    pub name: String,
    pub default: bool,
    pub hidden: bool,
    pub state: PartitionState,
    pub alternate: Option<String>,
    pub nodes: NodeSet,
    /// `nodes` by class, in class order.
    pub members: Vec<Member>,

    pub min_nodes: u32,
    pub max_nodes: Option<u32>,
    /// Minutes.
    pub max_time: Option<u32>,
    pub default_time: Option<TimeLimit>,
    pub max_cpus_per_node: Option<u32>,
    pub max_cpus_per_socket: Option<u32>,
    /// The partition's own; the cluster's applies where this is `None`.
    pub default_memory: Option<Memory>,
    /// The partition's own; the cluster's applies where this is `None`.
    pub max_memory: Option<Memory>,
    pub def_cpu_per_gpu: Option<u32>,
    pub def_mem_per_gpu: Option<u64>,

    pub over_subscribe: OverSubscribe,
    pub exclusive_user: bool,
    /// ExclusiveTopo, or Exclusive=TOPO: as if every job gave `--exclusive=topo`.
    pub exclusive_topology: bool,
    /// Its own, by the name in topology.yaml.
    pub topology: Option<String>,
    pub least_loaded_nodes: bool,
    /// Only the unit and `memory` can be set here.
    pub select: Option<Select>,
    pub priority_tier: u32,
    pub priority_job_factor: u32,
    pub preempt_mode: Option<PreemptMode>,
    /// The seconds that its jobs have left once they are preempted.
    pub grace_time: u32,
    /// TRESBillingWeights, each for one CPU, MiB, node or unit.
    pub billing_weights: Vec<(Billed, f64)>,
    /// TRESBillingWeights as written.
    pub billing_weights_text: Option<String>,

    pub qos: Option<String>,
    pub root_only: bool,
    pub disable_root_jobs: bool,
    pub requires_reservation: bool,
    pub alloc_nodes: Option<String>,
    pub allow_groups: Option<Vec<String>>,
    pub accounts: Access,
    pub qos_access: Access,
}

impl Partition {
    /// By RootOnly, DisableRootJobs and AllowGroups. `None` if that hangs on groups that are not known.
    pub fn lets_in(&self, uid: Option<u32>, groups: Option<&[String]>) -> Option<bool> {
        match &self.allow_groups {
            _ if uid == Some(0) => Some(!self.disable_root_jobs),
            _ if self.root_only => Some(false),
            Some(allowed) => Some(groups?.iter().any(|group| allowed.contains(group))),
            None => Some(true),
        }
    }
}

/// The nodes of one class that are in a partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub class: ClassId,
    pub nodes: NodeSet,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PartitionState {
    #[default]
    Up,
    Down,
    Drain,
    Inactive,
}

/// `Yes` and `Force` hold the number of jobs that may share a resource.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OverSubscribe {
    #[default]
    No,
    Exclusive,
    Yes(u32),
    Force(u32),
}

/// An Allow or Deny list of accounts or QOS.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    All,
    Allow(Vec<String>),
    Deny(Vec<String>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Billed {
    Cpu,
    Memory,
    Node,
    Gres { name: String, kind: Option<String> },
    License(String),
}
