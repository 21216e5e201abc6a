//! Decides what to submit: the request as written, or with the rules' adjustments.

use super::{Engine, EngineError};
use crate::job::{Edit, User};
use crate::predict::{Fate, Job, Prediction};
use crate::rules::{Adjusted, Reach, RuleError};

/// A request once the rules have had their say, and before anything is explained.
#[derive(Debug)]
pub struct Settled {
    /// Of a heterogeneous job, the component that decides its fate.
    pub written: Job,
    pub as_written: Prediction,
    pub adjusted: Adjusted,
    /// What the rules would have done, but may only suggest.
    pub(super) withheld: Vec<Vec<Edit>>,
}

impl Settled {
    pub fn unadjusted(written: Job, as_written: Prediction) -> Self {
        Self { written, as_written, adjusted: Adjusted::default(), withheld: Vec::new() }
    }

    /// The job to submit, and what becomes of it.
    pub fn now(&self) -> (&Job, &Prediction) {
        match &self.adjusted.changed {
            Some((job, prediction)) => (job, prediction),
            None => (&self.written, &self.as_written),
        }
    }

    pub fn into_job(self) -> Job {
        self.adjusted.changed.map_or(self.written, |(job, _)| job)
    }
}

impl Engine<'_> {
    pub(crate) fn settle(&self, job: impl Into<Job>, user: &User) -> Result<Settled, EngineError> {
        let (written, as_written) = self.predict_whole(job.into(), user);
        if let Fate::Unsent(error) = &as_written.fate
            && error.what.is_own_limit()
        {
            return Err(EngineError::TooLarge(error.clone()));
        }
        let mut adjusted = if self.adjust && !as_written.hangs() {
            self.apply_rules(&written, &as_written, user)?
        } else {
            Adjusted::default()
        };
        let mut withheld = Vec::from_iter(adjusted.withheld.take());
        // The limits that the rules went by may not be those of the partition where the job ends up.
        // Whoever submits a rescue asks the controller about that.
        let may_move = self.predictor.cluster().has_hidden_filter() && as_written.desc.partition.is_none();
        if may_move && adjusted.changed.is_some() && self.rules.reach == Reach::Normalise {
            withheld.push(adjusted.undo());
        }
        Ok(Settled { written, as_written, adjusted, withheld })
    }

    /// Runs the rules over each component.
    fn apply_rules(&self, job: &Job, prediction: &Prediction, user: &User) -> Result<Adjusted, RuleError> {
        if job.index().is_none() {
            return self.rules.apply(&self.predictor, user, job, prediction);
        }
        let (mut all, mut job) = (Adjusted::default(), job.clone());
        for index in 0..job.components() {
            job = job.component(index);
            let part = self.rules.apply(&self.predictor, user, &job, &self.predictor.predict(&job, user))?;
            job = part.changed.map_or(job, |(changed, _)| changed);
            all.adjustments.extend(part.adjustments);
            all.warnings.extend(part.warnings);
            all.refusal = all.refusal.or(part.refusal);
        }
        all.changed = (!all.adjustments.is_empty()).then(|| self.predict_whole(job.component(0), user));
        Ok(all)
    }
}
