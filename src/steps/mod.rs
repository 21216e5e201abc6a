//! Judges each `srun` of a batch script against the job's allocation and the steps still running.

mod ask;
mod calls;
mod hold;
mod inherit;
mod line;
mod node;
mod pick;
mod shell;
mod torchrun;
mod walk;
pub mod waste;

use std::fmt;

use rustc_hash::FxHashSet;

pub use calls::calls_other_scripts;

use crate::job::JobDesc;
use crate::model::{JobResources, StepDoubt};
use crate::request::{Command, Opt, Request, RequestError, TypedAt};
use crate::site::{Site, Unit};
use crate::slurm::{Release, SlurmError};

/// A job that starts.
#[derive(Clone, Copy)]
pub struct RunningJob<'a> {
    pub site: &'a Site,
    pub release: &'static Release,
    /// Whether the selector is select/linear.
    pub is_linear: bool,
    /// What the job is given whole ones of.
    pub unit: Unit,
    pub request: &'a Request,
    /// As the controller has it, after the site's filter.
    pub desc: &'a JobDesc,
    pub allocation: &'a JobResources,
}

#[derive(Debug, Clone, PartialEq)]
pub struct JudgedStep {
    pub line: usize,
    pub place: TypedAt,
    pub verdict: StepFate,
    /// Where it fails, the variables that act as options of srun's, each as `NAME=value`.
    pub inherited: Vec<(Opt, String)>,
    /// A variable of Slurm's that its line uses, and that the job does not have.
    pub unset: Option<String>,
    /// Tells it from the script's other steps, in any job.
    site: u64,
    /// A hash of what the shell makes of its line. `None` if it runs a shell, which may start more steps.
    words: Option<u64>,
}

impl JudgedStep {
    fn new((line, place): (usize, TypedAt), verdict: StepFate) -> Self {
        Self { line, place, verdict, inherited: Vec::new(), unset: None, site: 0, words: None }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum StepFate {
    Runs(Launch),
    /// Until steps in the background end; the first of them is on this line.
    Waits {
        resource: StepResource,
        behind: usize,
    },
    /// srun waits for what the job does not have.
    Hangs(StepResource),
    /// It waits for ever for what the step that runs it holds, which is on this line.
    Inside {
        resource: StepResource,
        outer: usize,
    },
    Refused(StepRefusal),
    Unchecked(StepDoubt),
}

impl StepFate {
    /// It never starts.
    pub fn fails(&self) -> bool {
        matches!(self, Self::Hangs(_) | Self::Inside { .. } | Self::Refused(_))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Launch {
    pub tasks: u32,
    pub nodes: u32,
    /// The tasks that the user asked for, if those are fewer.
    pub meant: Option<u32>,
    /// A loop starts it in the background, and only so many copies fit for want of this, though the job
    /// has tasks for more.
    pub copies_at_a_time: Option<(u32, StepResource)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StepResource {
    Cpus,
    /// Nodes where no CPU is taken, which a step without `--exact` needs.
    WholeNodes,
    Memory,
    Gres(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum StepRefusal {
    /// srun does not take its options, or the variables that it inherits.
    Options(RequestError),
    Nodes {
        asked: u32,
        held: u32,
    },
    NodesNotHeld,
    MoreNamedThanAsked {
        named: u32,
        asked: u32,
    },
    Cpus {
        asked: u64,
        held: u64,
    },
    Threads {
        asked: u32,
        held: u32,
    },
    /// MiB on each node.
    Memory {
        asked: u64,
        held: u64,
    },
    /// The job has too little of it on the nodes that the step needs.
    TooLittle(StepResource),
    /// `--overlap` with memory per CPU, beside a step that holds all the memory.
    OverlapWithoutMemory,
    TasksPerGpu {
        tasks: u32,
        each: u32,
    },
    /// More than MaxTasksPerNode allows.
    TasksPerNode {
        tasks: u32,
        each: u32,
    },
}

impl fmt::Display for StepResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpus | Self::WholeNodes => f.write_str("CPUs"),
            Self::Memory => f.write_str("memory"),
            Self::Gres(name) if name == "gpu" => f.write_str("GPUs"),
            Self::Gres(name) => write!(f, "`{name}`"),
        }
    }
}

impl StepRefusal {
    /// What srun prints, mostly after "Unable to create step for job N: ".
    pub fn slurm_says(&self) -> Option<String> {
        let error = match self {
            Self::Options(error) if matches!(error.place, Some(TypedAt::Variable(_))) => return None,
            Self::Options(error) => return error.what.slurm_says(Command::Srun),
            Self::Nodes { asked, held } => {
                return Some(format!("Only allocated {held} nodes asked for {asked}"));
            }
            Self::Threads { .. } => {
                return Some("Cannot request more threads per core than the job allocation".into());
            }
            Self::NodesNotHeld | Self::MoreNamedThanAsked { .. } => SlurmError::NodeConfigUnavailable,
            Self::Cpus { .. } | Self::TooLittle(StepResource::Cpus | StepResource::WholeNodes) => {
                SlurmError::TooManyCpus
            }
            Self::Memory { .. } | Self::TooLittle(StepResource::Memory) | Self::OverlapWithoutMemory => {
                SlurmError::InvalidMemory
            }
            Self::TooLittle(StepResource::Gres(_)) | Self::TasksPerGpu { .. } => SlurmError::InvalidGres,
            Self::TasksPerNode { .. } => SlurmError::BadTaskCount,
        };
        Some(error.to_string())
    }
}

/// Why a step does not start now.
#[derive(Debug, Clone, PartialEq)]
enum StepObstacle {
    Waits(StepResource),
    Refused(StepRefusal),
}

impl From<StepRefusal> for StepObstacle {
    fn from(refusal: StepRefusal) -> Self {
        Self::Refused(refusal)
    }
}

/// The first step that fails in the one job and runs in the other.
pub fn lost<'s>(working: &[JudgedStep], failing: &'s [JudgedStep]) -> Option<&'s JudgedStep> {
    let ran: FxHashSet<_> = working
        .iter()
        .filter(|step| matches!(step.verdict, StepFate::Runs(_)))
        .map(|step| step.site)
        .collect();
    failing.iter().find(|step| step.verdict.fails() && ran.contains(&step.site))
}

/// Whether every step is judged in both jobs, and the shell gives it the same words in both.
pub fn are_alike(one: &[JudgedStep], other: &[JudgedStep]) -> bool {
    let words = |step: &JudgedStep| step.words.filter(|_| !matches!(step.verdict, StepFate::Unchecked(_)));
    one.len() == other.len() && one.iter().zip(other).all(|(a, b)| words(a).is_some() && words(a) == words(b))
}

/// In the order in which the script starts them.
pub fn judge(job: &RunningJob<'_>) -> Vec<JudgedStep> {
    match job.request.script() {
        Some(script) if memchr::memmem::find(&script, b"srun").is_some() => walk::steps(job, &script),
        _ => Vec::new(),
    }
}
