//! A heterogeneous job in the queue: what its components do to each other's answers.

use std::sync::Arc;

use crate::engine::case::Case;
use crate::engine::{Engine, EngineError, fixes};
use crate::job::{JobDesc, User};
use crate::model::{JobFate, Model, Occupancy, Together};
use crate::predict::{Fate, Job};
use crate::report::why::Why;
use crate::report::{Code, Diagnostic, Verdict};
use crate::site::QueuedJob;

/// The job alone, unless it is part of a heterogeneous one.
pub fn components<'s>(jobs: &'s [Arc<QueuedJob>], job: &'s QueuedJob) -> Vec<&'s QueuedJob> {
    let leader = |job: &'s QueuedJob| Some(job.id.split_once('+')?.0);
    let mut all: Vec<_> = jobs
        .iter()
        .map(Arc::as_ref)
        .filter(|other| leader(job).is_some() && leader(other) == leader(job))
        .collect();
    all.sort_by_key(|job| job.number);
    if all.is_empty() { vec![job] } else { all }
}

/// Corrects the answers that each component got alone. `engine` is for a site that has none of them in its queue.
pub fn judge_together(
    engine: &Engine<'_>,
    components: &[&QueuedJob],
    owner: &User,
    answers: &mut [Why],
) -> Result<(), EngineError> {
    let model = engine.predictor.model();
    let requests: Vec<_> =
        components.iter().map(|job| super::request_of(model, &super::as_submitted(model, job))).collect();
    let descs = Vec::from_iter(&requests);
    // One that would start alone may not beside those before it, as under a limit that they share.
    if answers.iter().all(|answer| answer.allocation.is_some())
        && let Some(Together::Stopped { index, verdict: fate, cause }) =
            model.judge_together(&descs, owner, Occupancy::Loaded)
    {
        let (job, answer) = (Job::sent(descs[index].clone(), model.release), &mut answers[index]);
        let mut part = engine.predictor.predict(&job, owner);
        part.fate = Fate::Judged(*fate, Some(cause));
        let verdict = part.verdict().min(Verdict::Blocked);
        if Some(verdict) > answer.verdict.filter(|&said| said != Verdict::Unknown) {
            answer.verdict = Some(verdict);
            answer.diagnostics.retain(|found| found.code == Code::Deferred);
            let causes = engine.explain(&job, &part, owner).into_iter().map(|found| match found.code {
                Code::AccountingLimit => found.help("the components before it count as other jobs"),
                _ => found,
            });
            answer.diagnostics.splice(..0, causes);
            answer.allocation.take_if(|_| verdict == Verdict::Blocked);
            let start = || model.forecast(&descs, owner, Occupancy::Loaded);
            answer.start = (verdict == Verdict::Waits).then(start).flatten().map(Into::into);
            let found = fixes::search(engine, &Case::new(model, owner, &job, &part), Vec::new())?;
            let queued = QueuedJob { user: owner.clone(), ..components[index].clone() };
            answer.fixes = super::updates(engine, &queued, descs[index], found.fixes);
        }
    }
    confirm_fixes(model, requests, owner, answers);
    Ok(())
}

/// Predicts each fix again beside the other components, which need nodes of their own at the same moment.
/// One that is blocked is taken with its best fix.
fn confirm_fixes(model: &Model<'_>, mut others: Vec<JobDesc>, owner: &User, answers: &mut [Why]) {
    for (desc, answer) in others.iter_mut().zip(&*answers) {
        let best = answer.fixes.first().filter(|_| answer.verdict == Some(Verdict::Blocked));
        if let Some(fixed) = best.and_then(|fix| fix.sent.as_deref()) {
            desc.clone_from(fixed);
        }
    }
    for (index, answer) in answers.iter_mut().enumerate() {
        answer.fixes.retain_mut(|fix| {
            let Some(own) = fix.sent.as_deref() else { return true };
            let mut descs = Vec::from_iter(&others);
            descs[index] = own;
            if let Some(Together::Stopped { verdict, .. }) =
                model.judge_together(&descs, owner, Occupancy::Loaded)
            {
                fix.verdict = Verdict::Waits;
                fix.start = model.forecast(&descs, owner, Occupancy::Loaded).map(Into::into);
                return matches!(*verdict, JobFate::Waits(..));
            }
            true
        });
    }
}

/// Components start together, so each fares as the worst does.
pub fn share_worst_fate(answers: &mut [Why]) {
    let held: Vec<_> = answers
        .iter()
        .filter(|it| it.verdict > Some(Verdict::Runs) && it.verdict != Some(Verdict::Unknown))
        .collect();
    let Some(worst) = held.iter().max_by_key(|it| it.verdict).filter(|_| answers.len() > 1) else { return };
    let (id, verdict) = (worst.job.clone(), worst.verdict);
    if held.len() > 1 {
        join_fixes(answers);
    }
    // It is known only if that of each component is.
    let starts = answers.iter().filter(|it| it.verdict >= Some(Verdict::Waits)).map(|it| it.start.clone());
    let start = starts
        .collect::<Option<Vec<_>>>()
        .and_then(|all| all.into_iter().max_by_key(|it| it.starts_in_minutes));
    for answer in answers {
        answer.start.clone_from(&start);
        if answer.verdict < verdict || answer.verdict == Some(Verdict::Unknown) {
            answer.diagnostics.retain(|found| found.code != Code::SiteIncomplete);
            let fate =
                if verdict == Some(Verdict::Blocked) { "will never start" } else { "cannot start yet" };
            let message = format!("all components of a job start together, and {id} {fate}");
            answer.diagnostics.insert(0, Diagnostic::new(Code::Deferred, message));
            answer.verdict = verdict;
        }
    }
}

/// With several components held back, a change to one does not start the job. So only those that are blocked
/// keep their fixes, and each fix also has the best one of every other that is blocked.
fn join_fixes(answers: &mut [Why]) {
    let is_blocked = |answer: &Why| answer.verdict == Some(Verdict::Blocked);
    for (index, answer) in answers.iter_mut().enumerate() {
        let changes = answer.fixes.iter_mut().flat_map(|fix| &mut fix.changes);
        changes.for_each(|change| change.component = Some(index));
    }
    let blocked = answers.iter().enumerate().filter(|(_, answer)| is_blocked(answer));
    let best: Option<Vec<_>> = blocked.map(|(index, it)| Some((index, it.fixes.first()?.clone()))).collect();
    for (index, answer) in answers.iter_mut().enumerate() {
        let Some(best) = best.as_ref().filter(|_| is_blocked(answer)) else {
            answer.fixes.clear();
            continue;
        };
        for fix in &mut answer.fixes {
            for (_, other) in best.iter().filter(|(at, _)| *at != index) {
                let can_update = !fix.commands.is_empty() && !other.commands.is_empty();
                fix.commands.extend_from_slice(&other.commands);
                fix.commands.retain(|_| can_update);
                fix.changes.extend_from_slice(&other.changes);
                fix.gives_up.extend_from_slice(&other.gives_up);
                fix.verdict = fix.verdict.max(other.verdict);
            }
        }
    }
}
