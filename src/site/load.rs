//! What is running and queued. Allocated resources are summed from the jobs that hold them.

use crate::job::{JobDesc, User};
use crate::slurm::NodeSet;

#[derive(Debug, Clone, Default)]
pub struct Load {
    pub jobs: Vec<QueuedJob>,
    /// What the controller says is allocated. These serve where jobs are hidden, or shown without detail.
    pub totals: Vec<NodeTotals>,
    /// Whether `jobs` has everybody's.
    pub all_jobs: bool,
}

#[derive(Debug, Clone, Default)]
pub struct QueuedJob {
    /// As squeue shows it: `7`, `7_2`, `7+0`.
    pub id: String,
    pub user: User,
    pub state: JobState,
    pub reason: Option<String>,
    pub priority: u64,
    /// What it asks for, as far as the controller shows that.
    pub desc: JobDesc,
    /// Empty while it is pending.
    pub held: Vec<Held>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum JobState {
    #[default]
    Pending,
    /// Also configuring and completing: it holds its resources.
    Running,
    /// It holds its memory and GRES, but no CPUs.
    Suspended,
    Ended(String),
}

/// What is held on each of these nodes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Held {
    pub nodes: NodeSet,
    pub cpus: u32,
    /// Which CPUs, where `scontrol -d` said.
    pub cpu_ids: Vec<std::ops::Range<u32>>,
    pub memory: u64,
    pub gres: Vec<HeldGres>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct HeldGres {
    pub name: String,
    pub kind: Option<String>,
    pub count: u64,
}

/// The controller's own totals, for each of some nodes.
pub type NodeTotals = Held;
