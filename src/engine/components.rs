//! A heterogeneous job as a whole. Any other job is its own only component.

use std::cmp::Reverse;

use super::Engine;
use crate::job::{JobDesc, User};
use crate::model::{self, Reason, Together};
use crate::predict::{Fate, Job, Prediction};
use crate::report::{Allocation, Outcome, Verdict};
use crate::request::Command;

impl Engine<'_> {
    /// The prediction that decides a job's fate, with the component that it is of: the first that does worst.
    pub(super) fn predict_whole(&self, job: Job, user: &User) -> (Job, Prediction) {
        let prediction = self.predictor.predict(&job, user);
        self.worst_component(job, prediction, user)
    }

    /// The same, given the prediction for the component that `job` stands for.
    pub(super) fn worst_component(&self, job: Job, prediction: Prediction, user: &User) -> (Job, Prediction) {
        if job.index().is_none() {
            return (job, prediction);
        }
        let parts = self.predict_components(&job, user);
        let mut unchecked = Vec::new();
        for doubt in parts.iter().flat_map(|part| &part.unchecked) {
            unchecked.extend((!unchecked.contains(doubt)).then(|| doubt.clone()));
        }
        match parts.into_iter().enumerate().min_by_key(|(_, part)| Reverse(part.verdict())) {
            // A job that starts depends on every component, and one that does not on this one alone.
            Some((index, mut part)) => {
                if part.starts() {
                    part.unchecked = unchecked;
                }
                (job.component(index), part)
            }
            None => (job, prediction),
        }
    }

    /// Each component, beside those before it.
    fn predict_components(&self, job: &Job, user: &User) -> Vec<Prediction> {
        let alone = |index| self.predictor.predict(&job.component(index), user);
        let mut parts: Vec<_> = (0..job.components()).map(alone).collect();
        self.join_components(&mut parts, user);
        parts
    }

    /// From each component's prediction alone to that beside the others.
    pub(crate) fn join_components(&self, parts: &mut [Prediction], user: &User) {
        for part in parts.iter_mut() {
            if let Fate::Judged(verdict @ model::JobFate::Blocked(_), Some(cause)) = &mut part.fate
                && let Some(refusal) = self.predictor.model().refusal_of_component(cause)
            {
                *verdict = refusal;
            }
        }
        if !parts.iter().all(|part| part.verdict().starts()) {
            return;
        }
        let descs: Vec<_> = parts.iter().map(|part| &*part.desc).collect();
        match self.predictor.model().judge_together(&descs, user, self.predictor.cluster().occupancy) {
            Some(Together::Start(all)) => {
                for (part, held) in
                    parts.iter_mut().zip(all).filter(|(part, _)| part.verdict() == Verdict::Runs)
                {
                    part.fate = Fate::Judged(model::JobFate::Runs(held.into()), None);
                }
            }
            Some(Together::Stopped { index, verdict, cause }) => {
                parts[index].fate = Fate::Judged(*verdict, Some(cause))
            }
            None => {}
        }
    }

    /// Adds when a job starts, if it waits. `descs` are its components.
    pub(super) fn with_start(&self, mut outcome: Outcome, descs: &[&JobDesc], user: &User) -> Outcome {
        if outcome.verdict == Verdict::Waits {
            outcome.start = self
                .predictor
                .model()
                .forecast(descs, user, self.predictor.cluster().occupancy)
                .map(Into::into);
            let cut_to = outcome.start.as_ref().and_then(|start| start.forecast.cut_to);
            if let (Some(held), Some(limit), [_]) = (&mut outcome.allocation, cut_to, descs) {
                held.time_limit_minutes = limit.minutes();
            }
        }
        outcome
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
            return (self.with_start(whole, &[&deciding.desc], user), Vec::new());
        }
        let predictions = self.predict_components(job, user);
        let parts: Vec<Outcome> =
            predictions.iter().map(|prediction| prediction.outcome_for(command)).collect();
        if whole.allocation.is_some() {
            whole.allocation = parts.iter().filter_map(|part| part.allocation.clone()).reduce(sum);
        }
        // squeue shows the first component under the job's id. Only the main scheduler gives the other reasons.
        whole.reason = whole.reason.and(match predictions.first().map(|first| &first.fate) {
            Some(Fate::Judged(
                model::JobFate::Waits(Reason::PRIORITY | Reason::NODES_CLAIMED, _) | model::JobFate::Runs(_),
                _,
            )) => Some(Reason::RESOURCES.0.into()),
            _ => parts.first().and_then(|first| first.reason.clone()),
        });
        let descs: Vec<_> = predictions.iter().map(|part| &*part.desc).collect();
        (self.with_start(whole, &descs, user), parts)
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
