//! What is running and queued. Allocated resources are summed from the jobs that hold them.

use std::sync::Arc;

use super::{NodeClass, Nodes};
use crate::job::{JobDesc, User};
use crate::slurm::clock::Moment;
use crate::slurm::{NodeId, NodeSet};

#[derive(Debug, Clone, Default)]
pub struct Load {
    /// Shared, since `why` works on a copy of the site.
    pub jobs: Vec<Arc<QueuedJob>>,
    /// What the controller says is allocated. These serve where jobs are hidden, or shown without detail.
    pub totals: Vec<NodeTotals>,
    /// Whether `totals` has every GRES, and not only those that accounting tracks.
    pub gres_totals: bool,
    /// Whether `jobs` has everybody's.
    pub all_jobs: bool,
    /// Nodes that say that they are in a reservation, though none that is known has them.
    pub reserved: NodeSet,
    /// Nodes whose totals changed while the jobs were being listed, so that the two need not agree.
    pub unsettled: NodeSet,
    pub fair_shares: Vec<FairShare>,
}

/// The factor, from 0 to 1, that one association's jobs have in their priority.
#[derive(Debug, Clone, PartialEq)]
pub struct FairShare {
    pub user: String,
    pub account: String,
    pub partition: Option<String>,
    pub factor: f64,
}

impl Load {
    pub fn jobs(&self) -> impl Iterator<Item = &QueuedJob> {
        self.jobs.iter().map(Arc::as_ref)
    }

    pub fn job(&self, index: usize) -> Option<&QueuedJob> {
        self.jobs.get(index).map(Arc::as_ref)
    }

    /// Whether `jobs` accounts for all that is held on each node. Where it does not, `totals` serve.
    pub fn is_itemised(&self) -> bool {
        self.all_jobs && self.jobs.iter().all(|job| !job.estimated)
    }
}

#[derive(Debug, Clone, Default)]
pub struct QueuedJob {
    /// As squeue shows it: `7`, `7_2`, `7+0`.
    pub id: String,
    /// Its own `JobId`, which a task of an array also has.
    pub number: u32,
    pub user: User,
    pub state: JobState,
    pub reason: Option<String>,
    pub priority: u64,
    /// How often it has been put back in the queue after it had started.
    pub restarts: u32,
    /// What it asks for, as far as the controller shows that.
    pub desc: JobDesc,
    /// Empty while it is pending.
    pub held: Vec<Held>,
    /// It was shown without `-d`, so `held` is its totals spread over its nodes.
    pub estimated: bool,
    /// It has ended, and the controller may have taken its resources off the totals already.
    pub completing: bool,
    pub billing: u64,
    /// Of a pending job: its nodes, CPUs and MiB as it was submitted, before Slurm resized it. 0 if not shown.
    pub submitted: (u32, u32, u64),
    /// `None` without a time limit.
    pub minutes_left: Option<u32>,
    /// Neither a hold, a dependency nor `--begin` keeps it out of the queue.
    pub eligible: bool,
    pub times: JobTimes,
    /// Where and when backfill means to start it.
    pub plan: Option<Plan>,
}

/// Of a pending job, the start and the end are what is expected.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct JobTimes {
    pub eligible: Option<Moment>,
    pub start: Option<Moment>,
    pub end: Option<Moment>,
    /// When PreemptExemptTime is up.
    pub preemptible: Option<Moment>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan {
    pub nodes: NodeSet,
    pub start: Moment,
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

impl Nodes {
    /// Each of these nodes with its class, in node order.
    pub fn with_classes<'s>(&'s self, nodes: &NodeSet) -> impl Iterator<Item = (NodeId, &'s NodeClass)> {
        nodes.ranges().iter().flat_map(|range| {
            let from = self.spans.partition_point(|(span, _)| span.end <= range.start);
            let spans = self.spans[from..].iter().take_while(|(span, _)| span.start < range.end);
            spans.flat_map(|(span, class)| {
                (span.start.max(range.start)..span.end.min(range.end))
                    .map(|node| (node, &self.classes[*class]))
            })
        })
    }
}

impl Held {
    /// The other CPUs of its node.
    pub fn rest_of_node(&self, nodes: &Nodes) -> Self {
        let all = self.nodes.first().and_then(|node| nodes.class_of(node)).map_or(0, |class| class.cpus);
        let rest = NodeSet::from(0..all).difference(&self.cpu_ids.iter().cloned().collect());
        Self {
            nodes: self.nodes.clone(),
            cpus: rest.len(),
            cpu_ids: rest.ranges().to_vec(),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct HeldGres {
    pub name: String,
    pub kind: Option<String>,
    pub count: u64,
}

impl HeldGres {
    /// Of every type.
    pub fn gpus(all: &[Self]) -> u64 {
        all.iter().filter(|it| it.name == "gpu").fold(0, |sum, it| sum.saturating_add(it.count))
    }
}

/// The controller's own totals, for each of some nodes.
pub type NodeTotals = Held;
