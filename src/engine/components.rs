//! A heterogeneous job as a whole. Any other job is its own only component.

use super::Engine;
use crate::job::User;
use crate::predict::{Job, Prediction};
use crate::report::{Allocation, Outcome};
use crate::request::Command;

impl Engine<'_> {
    /// The prediction that decides a job's fate, with the component that it is of: the first that does worst.
    pub(super) fn predict_whole(&self, job: Job, user: &User) -> (Job, Prediction) {
        let prediction = self.predictor.predict(&job, user);
        self.worst_component(job, prediction, user)
    }

    /// The same, given the prediction for the component that `job` stands for.
    pub(super) fn worst_component(&self, job: Job, prediction: Prediction, user: &User) -> (Job, Prediction) {
        let Some(own) = job.index() else { return (job, prediction) };
        let mut worst = (job, prediction);
        for index in (0..worst.0.components()).filter(|&index| index != own) {
            let other = worst.0.component(index);
            let prediction = self.predictor.predict(&other, user);
            if prediction.verdict() > worst.1.verdict() {
                worst = (other, prediction);
            }
        }
        worst
    }

    /// The outcome of a job, given the prediction that decides it; and of each component, if it has several.
    pub(super) fn outcome_of_whole(
        &self,
        job: &Job,
        deciding: &Prediction,
        user: &User,
    ) -> (Outcome, Vec<Outcome>) {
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
