//! What the rules say to `scontrol update`.

use super::{Adjusted, Draft, RuleEntry, RuleError, RuleStanding, Rules, run};
use crate::job::{JobDesc, User};
use crate::job_submit::{as_recorded, updated};
use crate::predict::{Job, Predictor};

impl Rules {
    pub fn judges_updates(&self) -> bool {
        self.for_updates().next().is_some()
    }

    fn for_updates(&self) -> impl Iterator<Item = &RuleEntry> {
        self.entries.iter().filter(|it| it.standing != RuleStanding::Disabled && it.rule.judges_updates())
    }

    /// The refusal and the warnings for a change that a job's owner asks for. It has no edits.
    pub fn judge_update(
        &self,
        predictor: &Predictor<'_>,
        owner: &User,
        job: &JobDesc,
        change: &JobDesc,
    ) -> Result<Adjusted, RuleError> {
        let release = predictor.model().release;
        let job = as_recorded(job, release);
        let [after, before] = [updated(&job, change, release), job].map(|desc| Job::sent(desc, release));
        let mut all = Adjusted::default();
        for entry in self.for_updates() {
            let judge = |job: &Job| {
                let prediction = predictor.predict(job, owner);
                let mut draft = Draft::new(predictor, owner, job, &prediction, self);
                draft.before = Some(&before);
                run([entry], &mut draft).map(|()| draft.finish())
            };
            // A job that is older than a rule, or that an admin let past it, can still be renamed or held.
            let (new, old) = (judge(&after)?, judge(&before)?);
            all.warnings.extend(new.warnings.into_iter().filter(|warning| !old.warnings.contains(warning)));
            all.refusal = new.refusal.filter(|refusal| Some(refusal) != old.refusal.as_ref());
            if all.refusal.is_some() {
                break;
            }
        }
        Ok(all)
    }
}
