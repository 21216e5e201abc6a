//! The body of slurmrestd's `job/submit`, from v0.0.40 on.
//!
//! Its keys are the controller's fields. Nothing is derived from them as sbatch would, and neither
//! directives nor variables are read.

mod fields;
mod read;
mod write;

use serde_json::{Map, Value};

use super::read::command_line::Segments;
use super::read::{Corrected, MAX_COMPONENTS, Typed, TypedOptions, script};
use super::{Dialect, Fault, Finding, InputLimit, Lack, Located, Request, Slip, Submission, TypedAt};
use crate::job::{Edit, JobDesc};
use crate::slurm::Release;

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
        let shape = Segments { segments: vec![0..0; components], operand: None };
        let mut options = TypedOptions { components, shape, ..TypedOptions::default() };
        if body.jobs.len() > MAX_COMPONENTS {
            options.refuse(Located::new(Fault::TooLarge(InputLimit::Components)));
        }
        let mut findings = Vec::new();
        for lack in lacks(&body, &submission, dialect.release) {
            let place = TypedAt::Field(lack.key());
            match submission.script {
                Some(_) => options.refuse(Located::at(Fault::Lacks(lack), place)),
                // With no script nobody can post it: it only asks about resources, so the rest is assumed too.
                None => findings.push(Located::at(Slip::BodyLacks(lack.key()), place)),
            }
        }
        findings.extend(submission.script.as_deref().and_then(idle_directive));
        let jobs = (body.jobs.iter().take(components).enumerate())
            .map(|(component, job)| read::job(job, component, dialect.release, &mut options, &mut findings))
            .collect();
        options.index();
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

/// In the order that Slurm checks. A container brings its own folder and environment.
fn lacks(body: &Body, submission: &Submission, release: &Release) -> impl Iterator<Item = Lack> + use<> {
    let is_filled = |value: &Value| match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(list) => !list.is_empty(),
        Value::Object(map) => !map.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    };
    let one_has_none_of = |keys: &[&str]| {
        body.jobs.iter().any(|job| !keys.iter().filter_map(|&key| job.get(key)).any(is_filled))
    };
    let no_folder = one_has_none_of(&[Lack::WorkDir.key(), "container", "container_id"]);
    let lacks = [
        submission.script.as_ref().is_some_and(Vec::is_empty).then_some(Lack::Script),
        (no_folder && release.work_dir_required).then_some(Lack::WorkDir),
        one_has_none_of(&[Lack::Environment.key(), "container"]).then_some(Lack::Environment),
    ];
    lacks.into_iter().flatten()
}

fn idle_directive(script: &[u8]) -> Option<Finding> {
    let mut header = script::lines(script).take_while(|line| !line.is_command());
    Some(Located::at(Slip::DirectivesInBody, header.find(|line| line.directive().is_some())?.whole()))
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
    pub(super) fn from_body(body: Body, dialect: impl Into<Dialect>) -> Self {
        Self::of(Typed::from_body(body, dialect.into()))
    }

    /// It comes through slurmrestd, so no sbatch checks it first.
    pub(crate) fn is_body(&self) -> bool {
        self.typed.posted.is_some()
    }

    /// The body to post, with the edits; `None` for a request that did not come as one.
    pub(crate) fn body(&self) -> Option<Value> {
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
