//! What a replay found. It grows with the causes, users and accounts, and not with the jobs.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::blindness::Blindness;
use super::differences::JobDifference;
use super::sacct::Heading;
use crate::job::User;
use crate::report::Allocation;
use crate::report::escape::command_line;
use crate::request::Submission;
use crate::site::Site;
use crate::slurm::excerpt::beginning;

const EXAMPLES: usize = 3;
const LONGEST_EXAMPLE: usize = 200;
/// The cause of a difference that is in an update, and not in a new job.
pub(super) const UPDATE: &str = "`scontrol update`";
const UNNAMED: &str = "(none)";

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub jobs: u64,
    /// Rebuilt from ReqTRES, for want of a script.
    pub(super) from_totals: u64,
    /// Those that could be checked against their record, and those that today's site does not reproduce.
    pub(super) checked: u64,
    pub(super) not_reproduced: JobGroup,
    /// The history has no AllocTRES, so only what jobs asked for could be checked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) lacks_allocations: bool,
    /// Not compared: today's site would not start them though they ran, or they are heterogeneous requests.
    pub(super) left_out: u64,
    /// Billed for their time limit, for want of the time that they ran.
    pub(super) billed_by_limit: u64,
    #[serde(serialize_with = "listed")]
    pub(super) changes: BTreeMap<(Effect, String), JobGroup>,
    pub(super) accounts: BTreeMap<String, Bill>,
    pub unreadable: Unreadable,
    #[serde(flatten)]
    pub blindness: Blindness,
}

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Effect {
    Refused,
    Blocked,
    /// It ran for longer than its new time limit.
    CutShort,
    /// A script or a policy fails on it, and did not.
    Crashes,
    Unknown,
    Moved,
    Resized,
    Starts,
    /// The same resources, at another price.
    Rebilled,
    /// Another field of it differs, such as its account or its time limit.
    Edited,
    /// Only what its user is told differs.
    Told,
}

impl Effect {
    /// What comes before the cause.
    pub fn heading(self, cause: &str) -> &'static str {
        match self {
            Self::Starts if cause == UPDATE => "newly allowed:",
            Self::Crashes if cause == UPDATE => "a script now crashes on",
            Self::Refused => "newly refused:",
            Self::Blocked => "newly blocked:",
            Self::CutShort => "cut short by their time limit",
            Self::Crashes => "a script now crashes",
            Self::Unknown => "sfit cannot tell:",
            Self::Moved => "moved",
            Self::Resized => "resized",
            Self::Starts => "can now start",
            Self::Rebilled => "billed differently",
            Self::Edited => "a new value for",
            Self::Told => "the user gets",
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub(super) struct JobGroup {
    pub jobs: u64,
    /// The jobs of each.
    pub users: BTreeMap<String, u64>,
    /// The first few in the history.
    pub examples: Vec<Example>,
}

#[derive(Debug, Serialize)]
pub(super) struct Example {
    pub id: String,
    pub request: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub outcome: String,
}

/// In billing units times seconds, so that sums are exact in any order. They are written as hours.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(super) struct Bill {
    #[serde(rename = "hours_today", serialize_with = "in_hours")]
    pub today: u64,
    #[serde(rename = "hours_changed", serialize_with = "in_hours")]
    pub changed: u64,
    /// The part of today's that is for jobs which would no longer start.
    #[serde(rename = "hours_stopped", serialize_with = "in_hours")]
    pub stopped: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Unreadable {
    pub count: u64,
    /// The first few.
    pub examples: Vec<BadLine>,
}

#[derive(Debug, Serialize)]
pub struct BadLine {
    pub line: u64,
    pub invalid: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum RequestSource {
    Json,
    Typed,
    Totals,
}

/// What is known of a job besides its request.
pub(super) struct Past<'a> {
    pub id: &'a str,
    pub user: &'a User,
    pub account: Option<&'a str>,
    pub seconds: Option<u64>,
    pub source: RequestSource,
    pub reproduced: Option<bool>,
}

impl Summary {
    /// Whether any job would newly be refused, blocked or cut short, or make a script crash.
    pub fn has_harm(&self) -> bool {
        self.changes.keys().any(|(effect, _)| *effect < Effect::Unknown)
    }

    /// Whether the fate of any job can no longer be told, or too little could be compared.
    pub fn has_doubt(&self) -> bool {
        self.changes.keys().any(|(effect, _)| *effect == Effect::Unknown) || self.blindness.is_grave()
    }

    /// Jobs that are rebuilt from their totals are taken to have left out whatever has no column.
    pub fn note_missing_column(&mut self, heading: &Heading, today: &Site, changed: &Site) {
        if self.from_totals > 0 {
            self.blindness.missing_column = heading.lacks_for(today, changed);
        }
        self.lacks_allocations = heading.lacks_allocations();
    }

    pub fn add_unreadable(&mut self, line: u64, invalid: String) {
        self.unreadable.count += 1;
        if self.unreadable.examples.len() < EXAMPLES {
            self.unreadable
                .examples
                .push(BadLine { line, invalid: beginning(&invalid, LONGEST_EXAMPLE).into_owned() });
        }
    }

    /// Adds the summary of the jobs that follow.
    pub fn append(&mut self, later: Self) {
        self.jobs += later.jobs;
        self.from_totals += later.from_totals;
        self.checked += later.checked;
        self.left_out += later.left_out;
        self.billed_by_limit += later.billed_by_limit;
        self.blindness.append(later.blindness);
        self.not_reproduced.append(later.not_reproduced);
        later.changes.into_iter().for_each(|(key, group)| self.changes.entry(key).or_default().append(group));
        later.accounts.into_iter().for_each(|(name, bill)| self.accounts.entry(name).or_default().add(bill));
        self.unreadable.count += later.unreadable.count;
        self.unreadable.examples.extend(later.unreadable.examples);
        self.unreadable.examples.truncate(EXAMPLES);
    }

    pub(super) fn count(&mut self, job: &Past, request: &Submission) {
        self.jobs += 1;
        self.from_totals += u64::from(job.source == RequestSource::Totals);
        self.checked += u64::from(job.reproduced.is_some());
        if job.reproduced == Some(false) {
            self.not_reproduced.add(job, request, String::new());
        }
    }

    pub(super) fn note(&mut self, found: JobDifference, job: &Past, request: &Submission) {
        self.changes.entry((found.effect, found.cause)).or_default().add(job, request, found.outcome);
    }

    pub(super) fn bill(&mut self, job: &Past, today: Option<&Allocation>, changed: Option<&Allocation>) {
        let limit = |held: &Allocation| held.time_limit_minutes.map(|minutes| u64::from(minutes) * 60);
        let Some(seconds) = job.seconds.or_else(|| limit(today.or(changed)?)) else { return };
        self.billed_by_limit += u64::from(job.seconds.is_none());
        let cost = |held: Option<&Allocation>| {
            held.map_or(0, |held| {
                held.billing.saturating_mul(limit(held).map_or(seconds, |most| most.min(seconds)))
            })
        };
        let bill = Bill {
            today: cost(today),
            changed: cost(changed),
            stopped: cost(today.filter(|_| changed.is_none())),
        };
        self.accounts.entry(job.account.unwrap_or(UNNAMED).to_owned()).or_default().add(bill);
    }
}

impl JobGroup {
    fn add(&mut self, job: &Past, request: &Submission, outcome: String) {
        self.jobs += 1;
        *self.users.entry(job.user.name.as_deref().unwrap_or(UNNAMED).to_owned()).or_default() += 1;
        if self.examples.len() < EXAMPLES {
            let words = [request.command.name()].into_iter().chain(request.args.iter().map(String::as_str));
            self.examples.push(Example {
                id: job.id.to_owned(),
                request: beginning(&command_line(words), LONGEST_EXAMPLE).into_owned(),
                outcome,
            });
        }
    }

    fn append(&mut self, later: Self) {
        self.jobs += later.jobs;
        later.users.into_iter().for_each(|(name, jobs)| *self.users.entry(name).or_default() += jobs);
        self.examples.extend(later.examples);
        self.examples.truncate(EXAMPLES);
    }
}

impl Bill {
    pub fn add(&mut self, other: Self) {
        self.today = self.today.saturating_add(other.today);
        self.changed = self.changed.saturating_add(other.changed);
        self.stopped = self.stopped.saturating_add(other.stopped);
    }
}

pub(super) fn hours(seconds: u64) -> f64 {
    seconds as f64 / 3600.0
}

fn in_hours<S: Serializer>(seconds: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(hours(*seconds))
}

/// The worst effect first, and of each effect the commonest cause.
pub(super) fn in_order(changes: &BTreeMap<(Effect, String), JobGroup>) -> Vec<(Effect, &str, &JobGroup)> {
    let mut all: Vec<_> =
        changes.iter().map(|((effect, cause), group)| (*effect, cause.as_str(), group)).collect();
    all.sort_by_key(|(effect, _, group)| (*effect, std::cmp::Reverse(group.jobs)));
    all
}

fn listed<S: Serializer>(
    changes: &BTreeMap<(Effect, String), JobGroup>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct FateChange<'a> {
        effect: Effect,
        cause: &'a str,
        #[serde(flatten)]
        group: &'a JobGroup,
    }
    serializer.collect_seq(in_order(changes).into_iter().map(|(effect, cause, group)| FateChange {
        effect,
        cause,
        group,
    }))
}
