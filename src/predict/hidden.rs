//! Predicting behind a filter that sfit cannot run: from what the controller said of the request, or else with care.

use super::{DryResult, DryRun, Fate, Job, Prediction, Predictor};
use crate::job::{Edit, JobDesc, User};
use crate::model::limits::SetBy;
use crate::model::{self, Cause, Doubt};
use crate::report::{Code, Diagnostic, Verdict};
use crate::request::{Opt, Request};
use crate::site::{Gap, Partition};
use crate::slurm::SlurmError;

/// A request, and what was said of it.
#[derive(Debug)]
pub(super) struct Heard {
    asked: Request,
    said: DryRun,
    /// The error that sfit would have predicted.
    own_error: Option<String>,
}

impl Predictor<'_> {
    /// Predictions for this request, and for those that edits make of it, go by what was said of it from now on.
    pub fn hear(&self, asked: &Request, user: &User, said: Option<DryRun>) {
        self.heard.take();
        self.heard.replace(said.map(|said| {
            let own_error = self.predict(&asked.clone().into(), user).outcome().error;
            Heard { asked: asked.clone(), said, own_error }
        }));
    }

    /// Judges a job that has been through the filters that sfit can run. `request` is as it was typed.
    pub(super) fn judge_behind_hidden(
        &self,
        request: &Request,
        mut desc: Box<JobDesc>,
        user: &User,
    ) -> Prediction {
        let heard = self.heard.borrow();
        let Some(Heard { asked, said, own_error }) = heard.as_ref() else {
            return self.in_doubt(self.judge(desc, user));
        };
        let is_asked = request.is(asked);
        let mut is_moved = false;
        if let DryResult::Accepted { partition: Some(chosen), .. } = &said.result
            && request.value(0, Opt::Partition) == asked.value(0, Opt::Partition)
            && !desc.partition.as_ref().is_some_and(|listed| listed.split(',').any(|name| name == chosen))
        {
            is_moved = desc.partition.is_some()
                || self.site().default_partition().is_none_or(|it| it.name != *chosen);
            desc.partition = Some(chosen.clone());
        }
        let mut prediction = self.judge(desc, user);
        if matches!(said.result, DryResult::Accepted { partition: None, .. })
            && prediction.verdict() == Verdict::Refused
            && let Some(moved) = self.in_its_only_partition(&prediction.desc, user)
        {
            let hidden_messages = if is_asked { said.messages.clone() } else { Vec::new() };
            return self.in_doubt(Prediction { hidden_messages, ..moved });
        }
        let filter = self.hidden_name();
        let unknown = |message| Fate::Unknown(Box::new(Diagnostic::new(Code::HiddenFilter, message)));
        let is_settled = match &said.result {
            DryResult::Refused(error) | DryResult::CannotStart(error)
                if own_error.as_ref() == Some(error) =>
            {
                true
            }
            // No edit is known to cure it, so it holds for every form of the request.
            DryResult::Refused(error) => {
                let message = match super::script::why(&said.messages) {
                    Some(why) => format!("{filter} refuses the job{why}"),
                    None => format!("the job is refused by {filter}, or for what that makes of it"),
                };
                prediction.fate = Fate::Filtered(
                    error.clone().into(),
                    Box::new(Diagnostic::new(Code::ScriptRefused, message)),
                );
                true
            }
            _ if !is_asked => false,
            DryResult::Accepted { partition, .. } if prediction.verdict() == Verdict::Refused => {
                let place = partition.as_ref().map(|name| format!(" in `{name}`")).unwrap_or_default();
                prediction.fate = unknown(format!(
                    "`sbatch --test-only` takes the job{place}, so {filter} changes it in a way that sfit cannot see"
                ));
                false
            }
            // `--test-only` takes jobs that never start, so only a sign that the filter acted makes that doubtful.
            DryResult::Accepted { .. } if may_be_unblocked(&prediction, is_moved, &said.messages) => {
                prediction.fate = unknown(format!(
                    "as typed the job is over a limit, but {filter} has changed it, and Slurm does not show how"
                ));
                false
            }
            // Another count shows that the filter has changed more than the partition.
            DryResult::Accepted { cpus, .. } => prediction
                .allocation()
                .is_some_and(|held| cpus.is_none_or(|cpus| cpus == u64::from(held.cpus))),
            DryResult::CannotStart(error) if prediction.verdict() == Verdict::Runs => {
                prediction.fate = unknown(format!(
                    "the job fits as typed, but once it has passed {filter}, `sbatch --test-only` says: {error}"
                ));
                false
            }
            DryResult::CannotStart(_) => {
                prediction.verdict() == Verdict::Blocked && request.value(0, Opt::Partition).is_some()
            }
        };
        if is_asked {
            prediction.hidden_messages.clone_from(&said.messages);
        }
        if is_asked && is_settled { prediction } else { self.in_doubt(prediction) }
    }

    pub(super) fn in_doubt(&self, mut prediction: Prediction) -> Prediction {
        prediction.unchecked.splice(0..0, self.cluster.hidden.iter().cloned().map(Doubt::Site));
        prediction
    }

    fn hidden_name(&self) -> String {
        match &self.cluster.hidden[..] {
            [only] => only.to_string(),
            _ => "a filter of the site's".to_owned(),
        }
    }

    /// The job in each partition where it starts.
    fn elsewhere<'s>(&'s self, desc: &'s JobDesc, user: &'s User) -> impl Iterator<Item = Prediction> + 's {
        let moved = |partition: &Partition| {
            let mut moved = Box::new(desc.clone());
            moved.apply(&Edit::Partition(Some(partition.name.clone())), self.model().release);
            self.judge(moved, user)
        };
        self.site().partitions.iter().map(moved).filter(Prediction::starts)
    }

    /// Slurm names no partition for a component. If only one can take it, that is where a filter sent it.
    fn in_its_only_partition(&self, desc: &JobDesc, user: &User) -> Option<Prediction> {
        let mut all = self.elsewhere(desc, user);
        all.next().filter(|_| desc.partition.is_none() && all.next().is_none())
    }

    /// Why a job that seems to fail may well not: it leaves open just what filters are most often there to fill in.
    pub fn likely_rescue(&self, job: &Job, prediction: &Prediction, user: &User) -> Option<Diagnostic> {
        let is_open =
            prediction.unchecked.iter().any(|doubt| matches!(doubt, Doubt::Site(gap) if Gap::is_filter(gap)));
        let request = job.request().filter(|_| is_open && !prediction.starts())?;
        let lacks = |option| request.value(0, option).is_none();
        let error = match &prediction.fate {
            _ if self.heard.borrow().is_some() => return None,
            Fate::Judged(model::JobFate::Refused(refusal), _) => Some(refusal.error),
            Fate::Judged(..) => None,
            _ => return None,
        };
        let what = match error {
            Some(SlurmError::InvalidAccount) if lacks(Opt::Account) => "give it an account",
            Some(SlurmError::InvalidQos) if lacks(Opt::Qos) => "give it a QOS",
            _ if lacks(Opt::Partition) && self.elsewhere(&prediction.desc, user).next().is_some() => {
                "send it to a partition where it fits"
            }
            _ => return None,
        };
        let message = format!("the job seems to fail as typed, but {} may {what}", self.hidden_name());
        Some(
            Diagnostic::new(Code::HiddenFilter, message)
                .help("do not rely on that: correct the request, or ask with `sbatch --test-only`"),
        )
    }
}

/// A filter that moves a job often gives it a QOS too. One that speaks and does not move it has changed something else.
fn may_be_unblocked(prediction: &Prediction, is_moved: bool, messages: &[String]) -> bool {
    let is_by_default_qos = prediction.desc.qos.is_none()
        && matches!(prediction.cause(), Some(Cause::Limit(breach)) if matches!(breach.set_by, SetBy::Qos(_)));
    prediction.verdict() == Verdict::Blocked
        && matches!(prediction.cause(), Some(Cause::Limit(_) | Cause::MaxTime { .. }))
        && if is_moved { is_by_default_qos } else { !messages.is_empty() }
}
