//! The one result type, and its renderings. The comments on its fields become the JSON Schema's.

mod code;
mod cost;
mod diagnostic;
pub(crate) mod escape;
pub(crate) mod json;
mod script;
mod start;
pub(crate) mod text;
pub(crate) mod why;
pub(crate) mod words;

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

pub use code::Code;
pub use cost::{ArrayPart, Cost, Sacrifice};
pub use diagnostic::{Diagnostic, Measure, NodeRow, Numbers, Place, Severity, Source};
pub use script::{ScriptActivity, ScriptEdit};
pub use start::Start;
pub use text::Text;

use crate::job::JobDesc;
use crate::model;
use crate::request::Opt;

/// What Slurm will do with one request, and what to do about it.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Report {
    /// The request's `id`, unchanged.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::echo")]
    #[schemars(with = "Option<Value>")]
    pub id: Option<Box<RawValue>>,
    /// What becomes of the request, with its adjustments.
    #[serde(flatten)]
    pub outcome: Outcome,
    #[serde(flatten)]
    pub submit: Submit,
    /// For a job that starts and has a time limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// Changes that keep what the user meant. They are already in `args`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adjustments: Vec<Adjustment>,
    /// What would become of the request without the adjustments, when there are some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_written: Option<Outcome>,
    /// Where several partitions are listed, what would become of the request in each alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<PartitionOutcome>,
    /// What becomes of each component of a heterogeneous job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<Outcome>,
    /// The cause first, if the job does not start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    /// Other requests that would start, best first. They change what the user meant, so none is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<Fix>,
    /// What the site's job_submit.lua tells the user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<String>,
    /// What the site's job_submit.lua changes and logs.
    #[serde(default, skip_serializing_if = "ScriptActivity::is_empty")]
    pub job_submit: ScriptActivity,
    /// Each `srun` in the script, in order, if the job starts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// What could change the answer and was not available.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<model::Doubt>,
    /// The Slurm release that the prediction is for.
    pub slurm: String,
    /// The report as `sfit check` prints it. Only with `sfit filter --like-check`, and in Python.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It starts.
    Runs,
    /// It starts once other jobs have ended.
    Waits,
    /// sfit cannot tell, and a diagnostic says why.
    #[default]
    Unknown,
    /// Slurm accepts it, but it would not start even on an idle cluster.
    Blocked,
    /// It is not accepted.
    Refused,
}

impl Verdict {
    /// Now or later.
    pub fn starts(self) -> bool {
        matches!(self, Self::Runs | Self::Waits)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Runs => "runs",
            Self::Waits => "waits",
            Self::Unknown => "unknown",
            Self::Blocked => "blocked",
            Self::Refused => "refused",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Outcome {
    pub verdict: Verdict,
    /// The controller's text after "Batch job submission failed: ", or sbatch's own complaint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The line that sbatch prints above the error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Cow<'static, str>>,
    /// The reason that squeue will show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Cow<'static, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<Allocation>,
    #[serde(flatten)]
    pub start: Option<Box<Start>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct PartitionOutcome {
    pub partition: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// One `srun` inside the allocation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Step {
    /// In the script, from 1.
    pub line: usize,
    pub verdict: StepVerdict,
    /// How many times the program runs; null unless the step starts.
    pub tasks: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<u32>,
    /// What srun prints when it is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StepVerdict {
    /// It starts at once.
    Runs,
    /// It waits for other steps to end, or for ever.
    Waits,
    /// srun fails.
    Refused,
    /// sfit cannot tell, as when the line depends on the shell.
    Unchecked,
}

/// What to submit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Submit {
    /// sbatch's words, to use beside the script: the user's own where nothing was changed.
    pub args: Vec<String>,
    /// The script, only if it must change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// The environment, only if it must change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<BTreeMap<String, String>>,
    /// The submit body, for a request that came as one of slurmrestd's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

impl Submit {
    /// What must change besides the words, if anything.
    pub(crate) fn beyond_args(&self) -> Option<&'static str> {
        self.script.as_ref().map(|_| "the script").or(self.env.as_ref().map(|_| "the environment"))
    }
}

/// Totals for the job, or for one task of an array.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Allocation {
    pub partition: String,
    pub nodes: u32,
    pub cpus: u32,
    /// 0 where memory is not consumable.
    pub memory_mib: u64,
    /// Consumed GRES, by name without type.
    pub gres: BTreeMap<String, u64>,
    pub billing: u64,
    /// Null if unlimited.
    pub time_limit_minutes: Option<u32>,
    pub tasks: u32,
    pub cpus_per_task: u32,
    /// The least CPUs on each node.
    pub pn_min_cpus: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qos: Option<String>,
}

impl From<&model::JobResources> for Allocation {
    fn from(held: &model::JobResources) -> Self {
        let mut gres = BTreeMap::new();
        for each in &held.gres {
            let count: &mut u64 = gres.entry(each.name.clone()).or_default();
            *count = count.saturating_add(each.count);
        }
        Self {
            partition: held.partition.clone(),
            nodes: held.nodes,
            cpus: held.cpus,
            memory_mib: held.memory_mib,
            gres,
            billing: held.billing,
            time_limit_minutes: held.time_limit.minutes(),
            tasks: held.tasks,
            cpus_per_task: held.cpus_per_task,
            pn_min_cpus: held.pn_min_cpus,
            account: held.account.clone(),
            qos: held.qos.clone(),
        }
    }
}

/// One option, changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Change {
    /// Such as `--cpus-per-task`.
    #[serde(serialize_with = "as_text")]
    #[schemars(with = "String")]
    pub option: Opt,
    /// Null if it was not given, and empty if it takes no value.
    pub from: Option<String>,
    /// Null if it is removed, and empty if it takes no value.
    pub to: Option<String>,
    /// The component of a heterogeneous job, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component: Option<usize>,
}

fn as_text<S: Serializer>(option: &Opt, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(option)
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Adjustment {
    pub rule: Cow<'static, str>,
    #[serde(flatten)]
    pub change: Change,
    pub why: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Fix {
    /// What to change, in a line.
    pub summary: String,
    #[serde(flatten)]
    pub submit: Submit,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// `runs` or `waits`.
    pub verdict: Verdict,
    pub allocation: Allocation,
    #[serde(flatten)]
    pub start: Option<Box<Start>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// The types of the GPUs that it gets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpu_types: Vec<String>,
    /// Empty if it does the same work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gives_up: Vec<Sacrifice>,
    /// Where it splits an array: the arrays to submit one after another. `args` has the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arrays: Vec<ArrayPart>,
    /// The job as changed, for one that a controller already has.
    #[serde(skip)]
    pub(crate) sent: Option<Box<JobDesc>>,
}

/// The answer to a line of input that is not a request.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub(crate) struct Invalid {
    /// The request's `id`, if that much could be read.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "json::echo")]
    #[schemars(with = "Option<Value>")]
    pub id: Option<Box<RawValue>>,
    /// Where it begins, from 1.
    pub line: u64,
    pub invalid: String,
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        self.outcome.verdict
    }

    /// Why the job does not start now.
    pub fn cause(&self) -> Option<&Diagnostic> {
        self.diagnostics.first().filter(|_| self.verdict() != Verdict::Runs)
    }

    /// Warns if what it says to submit lost bytes on the way to being text.
    pub(crate) fn note_replaced_bytes(&mut self) {
        let submits = self.fixes.iter().map(|fix| &fix.submit).chain([&self.submit]);
        let mut texts = submits.flat_map(|submit| submit.args.iter().chain(&submit.script));
        if texts.any(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
            let message =
                "the request has bytes that are not UTF-8, and this report has U+FFFD in their place";
            let help = "submit your own words and script with the changes, or use `sfit sbatch`";
            self.diagnostics.push(Diagnostic::new(Code::NotUtf8, message).help(help));
        }
    }

    pub fn has(&self, code: Code) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.code == code)
    }
}
