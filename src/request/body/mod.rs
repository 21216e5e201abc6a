//! The body of slurmrestd's `job/submit`, from v0.0.40 on.
//!
//! Its keys are the controller's fields. Nothing is derived from them as sbatch would, and neither
//! directives nor variables are read.

mod fields;
mod read;
mod write;

use serde_json::{Map, Value};

use super::command_line::Shape;
use super::read::{Corrected, MAX_COMPONENTS, Options, Typed};
use super::{Dialect, Fault, Finding, Limit, Located, Place, Request, Slip, Submission, script};
use crate::job::{Edit, JobDesc};

type Object = Map<String, Value>;

/// A submit body: one `job`, or the `jobs` of a heterogeneous one.
#[derive(Debug, Clone, PartialEq)]
pub struct Body {
    pub jobs: Vec<Object>,
    /// Whether they came as `jobs`.
    pub listed: bool,
    /// The script beside them, which prevails over the first job's.
    pub script: Option<String>,
}

/// A body with what was read from it.
#[derive(Debug)]
pub(super) struct Posted {
    pub body: Body,
    pub jobs: Vec<JobDesc>,
    pub findings: Vec<Finding>,
}

impl Typed {
    pub fn from_body(body: Body, dialect: Dialect) -> Self {
        let first = body.jobs.first();
        let text = |key| first.and_then(|job| job.get(key)?.as_str());
        let submission = Submission {
            script: body.script.as_deref().or(text("script")).map(|script| script.as_bytes().to_vec()),
            env: first.and_then(|job| job.get("environment")).map(variables).unwrap_or_default(),
            work_dir: text("current_working_directory").map(str::to_owned),
            ..Submission::default()
        };
        let components = body.jobs.len().clamp(1, MAX_COMPONENTS);
        let shape = Shape { segments: vec![0..0; components], operand: None };
        let mut options = Options { components, shape, ..Options::default() };
        if body.jobs.len() > MAX_COMPONENTS {
            options.refuse(Located::new(Fault::TooLarge(Limit::Components)));
        }
        let mut findings = unusable(&submission);
        let jobs = (body.jobs.iter().take(components).enumerate())
            .map(|(component, job)| read::job(job, component, dialect.release, &mut options, &mut findings))
            .collect();
        let posted = Some(Box::new(Posted { body, jobs, findings }));
        Self { submission, dialect, corrected: Corrected::default(), options, posted }
    }
}

fn variables(environment: &Value) -> Vec<(String, String)> {
    let pair = |name: &str, value: &str| (name.to_owned(), value.to_owned());
    match environment {
        Value::Array(list) => list
            .iter()
            .filter_map(|entry| entry.as_str()?.split_once('='))
            .map(|(name, value)| pair(name, value))
            .collect(),
        Value::Object(map) => {
            map.iter().map(|(name, value)| pair(name, value.as_str().unwrap_or_default())).collect()
        }
        _ => Vec::new(),
    }
}

/// Like the script, the environment and the folder are assumed, so that a body of resources alone is judged.
fn unusable(submission: &Submission) -> Vec<Finding> {
    let lacking = [
        ("environment", submission.env.is_empty()),
        ("current_working_directory", submission.work_dir.is_none()),
    ];
    let lacking = lacking.into_iter().filter(|(_, lacks)| *lacks);
    let mut findings: Vec<_> =
        lacking.map(|(key, _)| Located::at(Slip::BodyLacks(key), Place::Field(key))).collect();
    let mut header =
        script::lines(submission.script.as_deref().unwrap_or_default()).take_while(|line| !line.is_command());
    findings.extend(
        header
            .find(|line| line.directive().is_some())
            .map(|line| Located::at(Slip::DirectivesInBody, line.whole())),
    );
    findings
}

impl Posted {
    pub fn job(&self, component: usize, edits: &[(usize, Edit)], dialect: &Dialect) -> JobDesc {
        let mut job = self.jobs.get(component).cloned().unwrap_or_default();
        for (_, edit) in edits.iter().filter(|(edited, _)| *edited == component) {
            job.apply(edit, dialect.release);
        }
        job
    }
}

impl Request {
    pub fn from_body(body: Body, dialect: impl Into<Dialect>) -> Self {
        Self::of(Typed::from_body(body, dialect.into()))
    }

    /// It comes through slurmrestd, so no sbatch checks it first.
    pub fn is_body(&self) -> bool {
        self.typed.posted.is_some()
    }

    /// The body to post, with the edits; `None` for a request that did not come as one.
    pub fn body(&self) -> Option<Value> {
        let posted = self.typed.posted.as_ref()?;
        let mut jobs = posted.body.jobs.clone();
        for (component, (object, before)) in jobs.iter_mut().zip(&posted.jobs).enumerate() {
            if self.edits.iter().any(|(edited, _)| *edited == component) {
                write::changes(object, before.clone(), posted.job(component, &self.edits, self.dialect()));
            }
        }
        let mut body = Object::new();
        match posted.body.listed {
            true => body.insert("jobs".to_owned(), jobs.into()),
            false => body.insert("job".to_owned(), jobs.pop().into()),
        };
        body.extend(posted.body.script.clone().map(|script| ("script".to_owned(), script.into())));
        Some(body.into())
    }
}
