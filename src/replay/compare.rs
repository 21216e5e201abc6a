//! How one job fares under a change: its fate, all that it gets, every field that reaches it, and what its user is told.

use super::differences::{
    JobDifference, crash, fields_of, is_assigned, is_telling, new_crash, other_fields, reallocated, retold,
    short,
};
use super::summary::{Effect, UPDATE};
use crate::engine::{Engine, EngineError, Settled};
use crate::job::{JobDesc, User};
use crate::job_submit::fields::{self, JOB_DESC};
use crate::job_submit::{Run, Value};
use crate::model::{Doubt, Stake};
use crate::predict::Prediction;
use crate::report::{Adjustment, Allocation, Outcome, Verdict};
use crate::request::Request;
use crate::rules::RuleStanding;
use crate::site::QueuedJob;
use crate::steps::{self, StepFate};

/// A job that starts has a value for these, whether or not it names one.
const IN_ALLOCATION: [&str; 4] = ["partition", "account", "qos", "time_limit"];

/// The site as it is, and with the change.
pub struct Comparison<'a> {
    pub today: Engine<'a>,
    pub changed: Engine<'a>,
}

/// One request on both sides.
pub(super) struct Fates {
    pub today: Settled,
    pub changed: Settled,
    pub before: Outcome,
    pub after: Outcome,
}

impl Fates {
    pub fn predictions(&self) -> [&Prediction; 2] {
        [self.today.now().1, self.changed.now().1]
    }
}

impl Comparison<'_> {
    pub(super) fn fates(&self, request: Request, user: &User) -> Result<Fates, EngineError> {
        let release = self.changed.predictor.model().release;
        let again = if request.release() == release { request.clone() } else { request.for_release(release) };
        let (today, changed) = (self.today.settle(request, user)?, self.changed.settle(again, user)?);
        let outcome = |settled: &Settled| match settled.adjusted.refusal {
            Some(_) => Outcome { verdict: Verdict::Refused, ..Outcome::default() },
            None => settled.now().1.outcome(),
        };
        Ok(Fates { before: outcome(&today), after: outcome(&changed), today, changed })
    }

    /// The worst, if there are several. `seconds` is how long the job ran.
    pub(super) fn difference(
        &self,
        fates: &Fates,
        user: &User,
        seconds: Option<u64>,
    ) -> Option<JobDifference> {
        let (Fates { before, after, changed, .. }, [old, new]) = (fates, fates.predictions());
        let rule = changed.adjusted.adjustments.first().map(|first| format!(", by rule `{}`", first.rule));
        let rule = rule.unwrap_or_default();
        let found = |effect, cause, outcome| Some(JobDifference { effect, cause, outcome });
        if let Some(crash) = new_crash(old.runs(), new.runs()) {
            return Some(crash);
        }
        match (&before.allocation, &after.allocation) {
            _ if before.verdict == Verdict::Unknown => return None,
            (_, None) if before.verdict != after.verdict => {
                let effect = match after.verdict {
                    Verdict::Refused => Effect::Refused,
                    Verdict::Blocked => Effect::Blocked,
                    _ => Effect::Unknown,
                };
                let explained = || self.changed.explain(changed.now().0, new, user).into_iter().next();
                let cause = changed.adjusted.refusal.as_deref().cloned().or_else(explained);
                let outcome = cause.as_ref().map(|cause| cause.message.clone()).or(after.error.clone());
                return found(
                    effect,
                    cause.as_ref().map(short).unwrap_or_default(),
                    outcome.unwrap_or_default(),
                );
            }
            (None, Some(held)) => {
                return found(
                    Effect::Starts,
                    format!("in `{}`{rule}", held.partition),
                    format!("it gets {held}"),
                );
            }
            (Some(was), Some(held)) => {
                if let Some((effect, cause)) = reallocated(was, held, seconds) {
                    let outcome = match effect {
                        Effect::Rebilled => format!("it is billed {}, and was {}", held.billing, was.billing),
                        _ => format!("{was} becomes {held}"),
                    };
                    return found(effect, cause + &rule, outcome);
                } else if let Some(outcome) = self.lost_step(fates) {
                    return found(Effect::Refused, "a step of the job".into(), outcome);
                }
            }
            _ => {}
        }
        let edits = (after.verdict != Verdict::Refused).then(|| self.edited(fates)).flatten();
        // Where a crash refuses the job, what the user is told has a line number in it.
        let told = |settled: &Settled| {
            let (prediction, rules) = (settled.now().1, &settled.adjusted);
            let mut told = if prediction.runs().any(|run| crash(run).is_some() && !run.end.admits()) {
                Vec::new()
            } else {
                prediction.messages()
            };
            told.extend(
                rules.warnings.iter().chain(rules.refusal.as_deref()).map(|said| said.message.clone()),
            );
            let of_policy = |it: &&Adjustment| rules.refusal.is_none() && !self.is_built_in(&it.rule);
            told.extend(rules.adjustments.iter().filter(of_policy).map(|it| it.why.clone()));
            told.dedup();
            told
        };
        edits.map(|edits| JobDifference { cause: edits.cause + &rule, ..edits }).or_else(|| {
            // Releases word some errors differently.
            let error = |outcome: &Outcome| outcome.error.clone().filter(|_| self.is_one_release());
            retold((told(&fates.today), error(before)), (told(changed), error(after)))
        })
    }

    /// What becomes of the first `srun` that no longer runs, in an allocation that stays the same.
    fn lost_step(&self, fates: &Fates) -> Option<String> {
        let models = [&self.today, &self.changed].map(|side| side.predictor.model());
        let [was, is] = models.map(|model| (model.release, model.site.config.max_tasks_per_node));
        // Nothing else bears on steps alone, and reading every script would slow a replay.
        if was == is {
            return None;
        }
        let [old, new] = [(&fates.today, models[0]), (&fates.changed, models[1])]
            .map(|(settled, model)| settled.now().1.steps(model, settled.now().0));
        let step = steps::lost(old, new)?;
        let error = if let StepFate::Refused(refusal) = &step.verdict { refusal.slurm_says() } else { None };
        Some(format!(
            "its srun no longer runs{}",
            error.map(|error| format!(": {error}")).unwrap_or_default()
        ))
    }

    /// The checks that the change adds or alters for this job, and that sfit cannot make.
    pub(super) fn unjudged<'f>(&self, fates: &'f Fates) -> impl Iterator<Item = &'f Doubt> {
        let [old, new] = fates.predictions();
        let (was, is) =
            (old.partitions(self.today.predictor.site()), new.partitions(self.changed.predictor.site()));
        new.unchecked.iter().filter(move |doubt| match doubt {
            _ if doubt.stake() != Stake::Admission => false,
            _ if !old.unchecked.contains(doubt) => true,
            Doubt::Groups => was.iter().map(|it| &it.allow_groups).ne(is.iter().map(|it| &it.allow_groups)),
            Doubt::SubmitHost => was.iter().map(|it| &it.alloc_nodes).ne(is.iter().map(|it| &it.alloc_nodes)),
            _ => false,
        })
    }

    pub(super) fn is_one_release(&self) -> bool {
        self.today.predictor.model().release == self.changed.predictor.model().release
    }

    fn is_built_in(&self, rule: &str) -> bool {
        self.changed.rules.entries().iter().any(|it| it.name == rule && it.standing == RuleStanding::BuiltIn)
    }

    /// Where the allocation stays, a built-in rule has only spelt out what Slurm would do.
    fn as_policies_leave_it<'s>(&self, settled: &'s Settled) -> &'s Prediction {
        let by_policy = settled.adjusted.adjustments.iter().any(|it| !self.is_built_in(&it.rule));
        if by_policy { settled.now().1 } else { &settled.as_written }
    }

    fn edited(&self, fates: &Fates) -> Option<JobDifference> {
        let [old, new] = [&fates.today, &fates.changed].map(|settled| self.as_policies_leave_it(settled));
        let terms = |outcome: &Outcome| {
            outcome.allocation.as_ref().map(|it| (it.account.clone(), it.qos.clone(), it.time_limit_minutes))
        };
        // So it is for most jobs.
        if old.desc == new.desc
            && [old, new].iter().flat_map(|it| it.runs()).all(|run| run.edits.is_empty())
            && terms(&fates.before) == terms(&fates.after)
        {
            return None;
        }
        let values = |prediction: &Prediction, held: &Option<Allocation>| {
            let mut values = fields_of(&prediction.desc, prediction.runs(), old.desc != new.desc);
            // Two releases send a request differently, which is no change to the job.
            let runs = || old.runs().chain(new.runs());
            values.retain(|name, _| match self.is_one_release() {
                true => is_telling(name, runs()),
                false => is_assigned(name, runs()) && !name.contains("tres"),
            });
            if let Some(held) = held {
                let named = [Value::Nil, Value::text(held.account.as_ref()), Value::text(held.qos.as_ref())];
                let limit = Value::number_or_nil(held.time_limit_minutes);
                for (name, value) in IN_ALLOCATION.into_iter().zip(named.into_iter().chain([limit])) {
                    // A list of partitions counts, and so does a name that no database backs.
                    let own = fields::find(JOB_DESC, name.as_bytes(), self.changed.predictor.model().release);
                    let own = own.map(|field| field.shown(&prediction.desc)).unwrap_or_default();
                    let stands = value == Value::Nil
                        && name != "time_limit"
                        && (name != "partition" || prediction.lists_several());
                    values.insert(name.to_owned(), if stands { own } else { value });
                }
            }
            values
        };
        other_fields(&values(old, &fates.before.allocation), &values(new, &fates.after.allocation))
    }

    /// For `scontrol update`. Returns the runs too.
    pub(super) fn of_update(
        &self,
        change: &JobDesc,
        user: &User,
        job: &QueuedJob,
    ) -> ([Run; 2], Option<JobDifference>) {
        let [(old, was), (new, is)] = [&self.today, &self.changed].map(|engine| {
            let mut change = change.clone();
            (engine.modify(&mut change, user, job), change)
        });
        let error = |run: &Run| run.end.error().map(ToString::to_string);
        let found = |effect, outcome| Some(JobDifference { effect, cause: UPDATE.into(), outcome });
        let difference = new_crash([&old], [&new]).or_else(|| match (error(&old), error(&new)) {
            _ if old.end.is_unknown() || crash(&new).is_some() => None,
            _ if old.module_failures.is_empty() && !new.module_failures.is_empty() => {
                found(Effect::Crashes, new.module_failures.join("; "))
            }
            _ if new.end.is_unknown() => {
                found(Effect::Unknown, "the sandbox stops job_submit.lua on this update".into())
            }
            (None, Some(error)) => found(Effect::Refused, new.messages.first().cloned().unwrap_or(error)),
            (Some(_), None) => found(Effect::Starts, "it is allowed".into()),
            errors => {
                let mut values = [fields_of(&was, [&old], true), fields_of(&is, [&new], true)];
                values.iter_mut().for_each(|values| values.retain(|name, _| is_telling(name, [&old, &new])));
                let edits = other_fields(&values[0], &values[1]);
                let edits = edits.filter(|_| errors.1.is_none());
                let found = edits
                    .or_else(|| retold((old.messages.clone(), errors.0), (new.messages.clone(), errors.1)))?;
                Some(JobDifference { cause: found.cause + ", in " + UPDATE, ..found })
            }
        });
        ([old, new], difference)
    }
}
