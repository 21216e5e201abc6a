//! The answer about a job that is already in the queue.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Allocation, Change, Diagnostic, Sacrifice, Start, Verdict};
use crate::job::JobDesc;
use crate::model::Doubt;

/// Whether a job will ever start, what holds it, and what would free it.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Why {
    /// As squeue shows it.
    pub job: String,
    /// `pending`, `running`, `suspended`, or how it ended.
    pub state: String,
    /// `runs` if nothing holds it, `waits`, `blocked` if it will never start as it is, or `unknown`.
    /// Absent for a job that has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The reason that the controller gives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What it asks for, if it is pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Needs>,
    /// What it will be given when it starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<Allocation>,
    #[serde(flatten)]
    pub start: Option<Box<Start>>,
    /// What holds it, in the order in which that must be dealt with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    /// Best first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<Update>,
    /// What could change the answer and was not available.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<Doubt>,
    /// The Slurm release that the answer is for.
    pub slurm: String,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
pub struct Needs {
    pub cpus: u32,
    pub min_nodes: u32,
    /// Null if it may spread over any number.
    pub max_nodes: Option<u32>,
    /// Whether it shares its nodes with no other job.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub whole_nodes: bool,
}

/// A change that would let a pending job start, or that one which has ended needs next time.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Update {
    /// The words of each command to run, in order. Empty if the job must be submitted again.
    pub commands: Vec<Vec<String>>,
    /// The same change, as options of sbatch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// `runs` or `waits`.
    pub verdict: Verdict,
    pub allocation: Allocation,
    /// The job as changed.
    #[serde(skip)]
    pub sent: Option<Box<JobDesc>>,
    /// Empty if it does the same work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gives_up: Vec<Sacrifice>,
    #[serde(flatten)]
    pub start: Option<Box<Start>>,
}
