//! The jobs that `--dependency` names.

use crate::job::{JobDesc, User};
use crate::model::{Cause, Doubt, Model, Rejection};
use crate::site::{JobState, Load, QueuedJob};
use crate::slurm::SlurmError;
use crate::slurm::clock::{MINUTE, Moment, NEVER};
use crate::slurm::dependency::{self, Condition, Term};

/// The job that a dependency hangs on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Awaited {
    pub job: String,
    pub state: JobState,
    pub condition: Condition,
    /// The condition can no longer be met.
    pub has_failed: bool,
    /// When it will be, if that job uses all its time.
    pub until: Option<Moment>,
}

impl Awaited {
    /// Orders them from the soonest met to the never met.
    fn distance(&self) -> (bool, Moment) {
        (self.has_failed, self.until.unwrap_or(NEVER))
    }
}

fn names(term: &Term, job: &QueuedJob) -> bool {
    let (base, task) = job.id.split_once(['_', '+']).unwrap_or((&job.id, ""));
    // A task that still waits is one of a list.
    let is_task = |own: u32| task.parse() == Ok(own) || task.starts_with('[');
    (job.number == term.job || base.parse() == Ok(term.job)) && term.task.is_none_or(is_task)
}

impl Model<'_> {
    /// `None` if there is nothing to wait for.
    pub(in crate::model) fn awaited(
        &self,
        desc: &JobDesc,
        user: &User,
        loaded: bool,
        doubts: &mut Vec<Doubt>,
    ) -> Result<Option<Box<Awaited>>, Rejection> {
        let Some(list) = desc.dependency.as_deref().filter(|list| !matches!(*list, "" | "0")) else {
            return Ok(None);
        };
        let Some(load) = self.site.load.as_ref().filter(|_| loaded) else {
            doubts.push(Doubt::Dependency);
            return Ok(None);
        };
        let mut each = Vec::new();
        for term in dependency::terms(list) {
            let is_named = |job: &&QueuedJob| match term.condition {
                Condition::Singleton => {
                    job.user.name == user.name && job.desc.carried.get("name") == desc.carried.get("name")
                }
                _ => names(&term, job),
            };
            let jobs: Vec<_> = load.jobs().filter(is_named).collect();
            if jobs.is_empty() && term.condition != Condition::Singleton {
                self.check_forgotten(&term, load, doubts)?;
            }
            let unmet: Vec<_> = jobs.iter().map(|job| self.unmet(&term, job)).collect();
            // One task of an array that fails is enough for `afternotok`.
            let all_ended = || jobs.iter().all(|job| matches!(job.state, JobState::Ended(_)));
            let is_met =
                term.condition == Condition::NotOk && unmet.iter().any(Option::is_none) && all_ended();
            let unmet = unmet
                .into_iter()
                .flatten()
                .filter(|own| term.condition != Condition::NotOk || !own.has_failed || all_ended());
            each.push(unmet.max_by_key(Awaited::distance).filter(|_| !is_met));
        }
        let key = |own: &Option<Awaited>| own.as_ref().map(Awaited::distance);
        let deciding = if list.contains('?') {
            each.into_iter().min_by_key(key)
        } else {
            each.into_iter().max_by_key(key)
        };
        Ok(deciding.flatten().map(Box::new))
    }

    /// Slurm forgets a job soon after it ends, and then cannot tell how it ended.
    fn check_forgotten(&self, term: &Term, load: &Load, doubts: &mut Vec<Doubt>) -> Result<(), Rejection> {
        if !load.all_jobs || self.site.config.federation {
            doubts.extend((!doubts.contains(&Doubt::Dependency)).then_some(Doubt::Dependency));
        } else if matches!(term.condition, Condition::Ok | Condition::NotOk)
            && self.release.dependency_needs_known_job
        {
            return Err(Rejection::new(SlurmError::Dependency, Cause::UnknownJob { id: term.job }));
        }
        Ok(())
    }

    fn unmet(&self, term: &Term, job: &QueuedJob) -> Option<Awaited> {
        let (has_failed, until) = match (&job.state, term.condition) {
            (state, Condition::Started) => {
                let until = job.times.start.map(|start| start + i64::from(term.delay) * MINUTE);
                let is_met =
                    *state != JobState::Pending && (term.delay == 0 || until <= Some(self.site.now()));
                (!is_met).then_some((false, until))?
            }
            (JobState::Ended(how), Condition::Ok | Condition::Corresponding) => {
                (how != "COMPLETED").then_some((true, None))?
            }
            (JobState::Ended(how), Condition::NotOk) => (how == "COMPLETED").then_some((true, None))?,
            (JobState::Ended(_), _) => return None,
            _ => (false, job.times.end),
        };
        Some(Awaited {
            job: job.id.clone(),
            state: job.state.clone(),
            condition: term.condition,
            has_failed,
            until,
        })
    }
}
