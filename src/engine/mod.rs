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
mod waste;
pub mod why;

pub use any_release::findings_on_any_release;
pub use settle::Settled;
pub use waste::findings;

use crate::job::User;
use crate::predict::{Cluster, Job, Prediction, Predictor};
use crate::report::{Diagnostic, Report};
use crate::request::RequestError;
use crate::rules::{RuleError, Rules};

/// Answers requests on one thread.
pub struct Engine<'a> {
    pub predictor: Predictor<'a>,
    pub rules: Rules,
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

impl<'a> Engine<'a> {
    /// With the built-in rules, adjusting and suggesting.
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { predictor: Predictor::new(cluster), rules: Rules::default(), adjust: true, suggest: true }
    }

    pub fn report(&self, job: impl Into<Job>, user: &User) -> Result<Report, EngineError> {
        self.report_on(&self.settle(job, user)?, user)
    }

    /// The report, and the job with its adjustments.
    pub fn answer(&self, job: impl Into<Job>, user: &User) -> Result<(Report, Job), EngineError> {
        let settled = self.settle(job, user)?;
        Ok((self.report_on(&settled, user)?, settled.into_job()))
    }

    pub fn report_on(&self, settled: &Settled, user: &User) -> Result<Report, EngineError> {
        Ok(assemble::report(self, settled, user)?)
    }

    /// Why a job does not start now, given what is predicted for it.
    pub fn explain(&self, job: &Job, prediction: &Prediction, user: &User) -> Vec<Diagnostic> {
        assemble::why_not(&case::Case::new(self.predictor.model(), user, job, prediction))
    }
}
