//! One finding: what, where, and the numbers behind it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::Code;
use super::words::shortened;

/// Memory is in MiB and time in minutes.
pub type Numbers = BTreeMap<&'static str, u64>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Diagnostic {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// A few words on what is wrong at that place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The figures in the message. Memory is in MiB and time in minutes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub numbers: Numbers,
    /// How each kind of node in the partition measures up, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeRow>,
    /// True if it is about the request as written, and the adjustments cure it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub as_written: bool,
    /// The rule of a policy that says it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Cow<'static, str>>,
    /// The component of a heterogeneous job, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The job, or a step of it, fails.
    Error,
    /// The job may not do what was meant.
    Warning,
    Note,
}

/// Where something was typed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Place {
    #[serde(flatten)]
    pub source: Source,
    /// The line, the words or the assignment.
    pub text: String,
    /// The bytes of `text` that are meant.
    pub span: Range<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "source", rename_all = "lowercase")]
pub enum Source {
    /// One of sbatch's words, counted from 0.
    Args { index: usize },
    /// A line of the batch script. Lines and columns count from 1.
    Script { line: usize, column: usize },
    /// An environment variable.
    Env { variable: String },
    /// A key of the job in slurmrestd's body.
    Body { key: &'static str },
    /// A line of one of the site's files, or of a policy.
    File { file: String, line: usize },
}

/// Some identical nodes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct NodeRow {
    /// A host list.
    pub names: String,
    pub count: u32,
    pub resources: Vec<Measure>,
}

/// One resource of one node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Measure {
    /// `cpus`, `memory`, `tmp`, `sockets`, `cores`, `threads`, `features`, `state`, or a GRES.
    pub resource: Cow<'static, str>,
    /// Null for what is not an amount.
    pub capacity: Option<u64>,
    /// Held by other jobs.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub used: u64,
    /// What the job needs, where that is more than is free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<u64>,
    pub short: bool,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl Diagnostic {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: code.severity(),
            message: shortened(message.into()),
            place: None,
            label: None,
            help: None,
            numbers: Numbers::new(),
            nodes: Vec::new(),
            as_written: false,
            rule: None,
            component: None,
        }
    }

    pub(crate) fn at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn by(self, rule: Cow<'static, str>) -> Self {
        Self { rule: Some(rule), ..self }
    }

    pub(crate) fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(shortened(label.into())), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(shortened(help.into())), ..self }
    }

    /// Adds a did-you-mean, if there is one.
    pub(crate) fn suggest(self, name: Option<&str>) -> Self {
        match name {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub(crate) fn number(mut self, name: &'static str, value: impl Into<u64>) -> Self {
        self.numbers.insert(name, value.into());
        self
    }

    /// The two figures that most findings have.
    pub(crate) fn against(self, asked: impl Into<u64>, limit: impl Into<u64>) -> Self {
        self.number("asked", asked).number("limit", limit)
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}
