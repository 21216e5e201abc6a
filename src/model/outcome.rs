//! The model's answer for one job.

use super::limits::Breach;
use super::{Cause, Doubt, Reason};
use crate::job::{Memory, TimeLimit};
use crate::site::{ClassId, HeldGres};
use crate::slurm::{NodeSet, SlurmError};

#[derive(Debug, Clone, PartialEq)]
pub struct Judgement {
    pub verdict: JobFate,
    /// Why it does not start, in the terms that a person can act on. `None` when it runs.
    pub cause: Option<Cause>,
    /// What could change this answer and was not available.
    pub unchecked: Vec<Doubt>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum JobFate {
    Runs(Box<JobResources>),
    /// It would start on an idle cluster, with this allocation.
    Waits(Reason, Box<JobResources>),
    /// Accepted, but it would not start even on an idle cluster.
    Blocked(Reason),
    Refused(Refusal),
}

impl JobFate {
    pub fn allocation(&self) -> Option<&JobResources> {
        match self {
            Self::Runs(allocation) | Self::Waits(_, allocation) => Some(allocation),
            Self::Blocked(_) | Self::Refused(_) => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refusal {
    pub error: SlurmError,
    /// The line that sbatch prints above the error.
    pub detail: Option<&'static str>,
}

/// What a job is given. Totals are for the job, or for one task of an array.
#[derive(Debug, Clone, PartialEq)]
pub struct JobResources {
    pub partition: String,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub nodes: u32,
    pub cpus: u32,
    /// 0 where memory is not consumable.
    pub memory_mib: u64,
    /// Consumed GRES, by name and type.
    pub gres: Vec<HeldGres>,
    pub billing: u64,
    pub time_limit: TimeLimit,
    pub tasks: u32,
    /// After Slurm's own adjustment for memory, like the next two.
    pub cpus_per_task: u32,
    pub pn_min_cpus: u32,
    /// The memory request in force: the job's or the default. `None` where per-GPU memory replaces it.
    pub memory: Option<Memory>,
    /// Whether Slurm changed the job's CPUs to keep within MaxMemPerCPU.
    pub resized_for_memory: bool,
    /// Whether the job has its nodes to itself.
    pub whole_nodes: bool,
    /// Whether other jobs give way to it.
    pub preempts: bool,
    /// In node order.
    pub shares: Vec<Share>,
}

impl JobResources {
    pub fn node_set(&self) -> NodeSet {
        self.shares.iter().flat_map(|share| share.nodes.ranges()).cloned().collect()
    }
}

/// What a job holds on each of some nodes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Share {
    pub nodes: NodeSet,
    pub class: ClassId,
    pub cpus: u32,
    pub tasks: u32,
    pub memory_mib: u64,
    pub gres: Vec<HeldGres>,
}

/// A refusal with its cause, on its way to becoming an [`Judgement`].
#[derive(Debug, Clone)]
pub(super) struct Rejection {
    pub refusal: Refusal,
    pub cause: Box<Cause>,
}

impl Rejection {
    pub fn new(error: SlurmError, cause: Cause) -> Self {
        Self { refusal: Refusal { error, detail: None }, cause: Box::new(cause) }
    }

    pub fn into_outcome(self, unchecked: Vec<Doubt>) -> Judgement {
        Judgement { verdict: JobFate::Refused(self.refusal), cause: Some(*self.cause), unchecked }
    }
}

impl From<Box<Breach>> for Rejection {
    fn from(breach: Box<Breach>) -> Self {
        let refusal = Refusal { error: SlurmError::AccountingPolicy, detail: Some(breach.reason().0) };
        Self { refusal, cause: Box::new(breach.into()) }
    }
}
