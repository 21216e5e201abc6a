//! From a job to its report: predicts it, applies the rules, finds the cause and searches for fixes.

mod assemble;
mod case;
mod causes;
mod fixes;
mod steps;
mod surprises;
mod typed;
pub mod why;

pub use typed::findings;

use crate::job::User;
use crate::predict::{Cluster, Job, Prediction, Predictor};
use crate::report::{Allocation, Diagnostic, Outcome, Report};
use crate::request::{Command, RequestError};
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
    pub fn new(cluster: &'a Cluster<'a>) -> Self {
        Self { predictor: Predictor::new(cluster), rules: Rules::default(), adjust: true, suggest: true }
    }

    pub fn report(&self, job: impl Into<Job>, user: &User) -> Result<Report, EngineError> {
        Ok(self.answer(job, user)?.0)
    }

    /// The report, and the job with its adjustments.
    pub fn answer(&self, job: impl Into<Job>, user: &User) -> Result<(Report, Job), EngineError> {
        assemble::report(self, job.into(), user)
    }

    /// Why a job does not start now, given what is predicted for it.
    pub fn explain(&self, job: &Job, prediction: &Prediction, user: &User) -> Vec<Diagnostic> {
        assemble::why_not(&case::Case::new(self.predictor.model(), user, job, prediction))
    }

    /// The prediction that decides a job's fate, with the component that it is of: the first that does worst.
    fn predict_whole(&self, job: Job, user: &User) -> (Job, Prediction) {
        let prediction = self.predictor.predict(&job, user);
        let others = (0..job.components()).filter(|&index| job.index().is_some_and(|own| own != index));
        let others: Vec<Job> = others.map(|index| job.component(index)).collect();
        others.into_iter().fold((job, prediction), |worst, other| {
            let prediction = self.predictor.predict(&other, user);
            if prediction.verdict() > worst.1.verdict() { (other, prediction) } else { worst }
        })
    }

    /// The outcome of a job, given the prediction that decides it; and of each component, if it has several.
    fn outcome_of_whole(&self, job: &Job, deciding: &Prediction, user: &User) -> (Outcome, Vec<Outcome>) {
        let command = job.request().map_or(Command::Sbatch, |request| request.submission().command);
        let mut whole = deciding.outcome_for(command);
        if job.index().is_none() {
            return (whole, Vec::new());
        }
        let predictions =
            (0..job.components()).map(|index| self.predictor.predict(&job.component(index), user));
        let parts: Vec<Outcome> = predictions.map(|prediction| prediction.outcome_for(command)).collect();
        if whole.allocation.is_some() {
            whole.allocation = parts.iter().filter_map(|part| part.allocation.clone()).reduce(sum);
        }
        (whole, parts)
    }
}

/// The totals of two components, under the first one's partition and time.
fn sum(mut first: Allocation, second: Allocation) -> Allocation {
    first.nodes = first.nodes.saturating_add(second.nodes);
    first.cpus = first.cpus.saturating_add(second.cpus);
    first.tasks = first.tasks.saturating_add(second.tasks);
    first.memory_mib = first.memory_mib.saturating_add(second.memory_mib);
    first.billing = first.billing.saturating_add(second.billing);
    for (name, count) in second.gres {
        let total = first.gres.entry(name).or_default();
        *total = total.saturating_add(count);
    }
    first
}
