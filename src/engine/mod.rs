//! From a job to its report: predicts it, applies the rules, finds the cause and searches for fixes.

mod any_release;
mod assemble;
mod case;
mod causes;
mod components;
mod fixes;
mod settle;
mod steps;
mod surprises;
mod survey;
mod typed;
mod update;
mod waste;
pub(crate) mod why;

pub(crate) use any_release::findings_on_any_release;
pub(crate) use settle::Settled;
pub(crate) use waste::findings;

use std::path::Path;

use crate::job::User;
use crate::policy;
use crate::predict::{Cluster, Job, Prediction, Predictor};
use crate::report::{Diagnostic, Report};
use crate::request::{Request, RequestError};
use crate::rules::{RuleError, Rules};
use crate::sandbox::{LuaError, SandboxSettings};

/// Answers requests on one thread.
pub struct Engine<'a> {
    pub(crate) predictor: Predictor<'a>,
    pub(crate) rules: Rules,
    /// Whether the rules are applied to the request. If not, it is predicted as written.
    pub adjust: bool,
    /// Whether to search for fixes.
    pub suggest: bool,
}

/// There is no report for this request.
#[derive(Debug, Clone, thiserror::Error)]
pub enum EngineError {
    #[error(transparent)]
    Rule(#[from] RuleError),
    /// It is beyond a limit of sfit's own.
    #[error(transparent)]
    TooLarge(RequestError),
}

/// A policy cannot be read, or does not load.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct PolicyError(#[from] LuaError);

impl<'a> Engine<'a> {
    /// With the built-in rules, adjusting and suggesting.
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { predictor: Predictor::new(cluster), rules: Rules::default(), adjust: true, suggest: true }
    }

    /// The same, under these policies: each a file, or the name of one that sfit ships.
    pub fn with_policies(cluster: &'a Cluster, policies: &[impl AsRef<Path>]) -> Result<Self, PolicyError> {
        let found = policies.iter().map(policy::find).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { rules: policy::rules(&found, &SandboxSettings::default())?, ..Self::new(cluster) })
    }

    /// The default user is whoever took the site's snapshot.
    pub fn report(&self, request: Request, user: &User) -> Result<Report, EngineError> {
        let known = self.predictor.site().origin.user.as_ref().filter(|_| *user == User::default());
        self.report_for(request.into(), known.unwrap_or(user))
    }

    pub(crate) fn report_for(&self, job: Job, user: &User) -> Result<Report, EngineError> {
        self.report_on(&self.settle(job, user)?, user)
    }

    /// The report, and the job with its adjustments.
    pub(crate) fn answer(&self, job: impl Into<Job>, user: &User) -> Result<(Report, Job), EngineError> {
        let settled = self.settle(job, user)?;
        Ok((self.report_on(&settled, user)?, settled.into_job()))
    }

    pub(crate) fn report_on(&self, settled: &Settled, user: &User) -> Result<Report, EngineError> {
        assemble::report(self, settled, user)
    }

    /// Why a job does not start now, given what is predicted for it.
    pub(crate) fn explain(&self, job: &Job, prediction: &Prediction, user: &User) -> Vec<Diagnostic> {
        assemble::why_not(&case::Case::new(self.predictor.model(), user, job, prediction))
    }
}
