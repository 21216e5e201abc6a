//! `scontrol update`, as a site's job_submit.lua and then its policies judge it.

use super::Engine;
use crate::job::{JobDesc, User};
use crate::job_submit::fields::{ACCESS_DENIED, error_text};
use crate::job_submit::{End, Run};
use crate::site::QueuedJob;

impl Engine<'_> {
    /// Leaves the script's edits in `change`. The policies count as they would in the controller module.
    pub(crate) fn modify(&self, change: &mut JobDesc, user: &User, job: &QueuedJob) -> Run {
        let script = self.predictor.cluster().script();
        let mut run = script.map(|host| host.modify(change, user, job)).unwrap_or_default();
        if !(self.adjust && self.rules.judges_updates() && run.end.admits() && *user == job.user) {
            return run;
        }
        match self.rules.judge_update(&self.predictor, user, &job.desc, change) {
            Ok(said) => {
                if said.refusal.is_some() {
                    let error = error_text(ACCESS_DENIED, self.predictor.model().release);
                    run.end = End::Refused { code: ACCESS_DENIED, error, place: None };
                }
                run.messages.extend(
                    said.warnings.into_iter().chain(said.refusal.map(|it| *it)).map(|said| said.message),
                );
            }
            Err(error) => run.module_failures.push(error.to_string()),
        }
        run
    }
}
