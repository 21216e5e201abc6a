//! What other jobs do to a job's answer: its fellow components, and those that it waits for.

use crate::engine::case::Case;
use crate::engine::{Engine, EngineError, fixes};
use crate::model::{JobFate, Model, Occupancy, Together};
use crate::predict::{Job, Prediction};
use crate::report::why::Why;
use crate::report::{Code, Diagnostic, Verdict};
use crate::site::QueuedJob;

/// The job alone, unless it is part of a heterogeneous one.
pub fn components<'s>(jobs: &'s [QueuedJob], job: &'s QueuedJob) -> Vec<&'s QueuedJob> {
    let leader = |job: &'s QueuedJob| Some(job.id.split_once('+')?.0);
    let mut all: Vec<_> =
        jobs.iter().filter(|other| leader(job).is_some() && leader(other) == leader(job)).collect();
    all.sort_by_key(|job| job.number);
    if all.is_empty() { vec![job] } else { all }
}

/// A component that would start alone may not beside those before it, as under a limit that they share.
/// `engine` is for a site that has none of them in its queue.
pub fn hold_together(
    engine: &Engine<'_>,
    components: &[&QueuedJob],
    answers: &mut [Why],
) -> Result<(), EngineError> {
    let (model, Some(QueuedJob { user, .. })) = (engine.predictor.model(), components.first()) else {
        return Ok(());
    };
    let descs: Vec<_> =
        components.iter().map(|job| super::request_of(model, &super::as_submitted(model, job))).collect();
    let jobs: Vec<_> = descs.iter().map(|desc| Job::sent(desc.clone(), model.release)).collect();
    let mut parts: Vec<_> = jobs.iter().map(|job| engine.predictor.predict(job, user)).collect();
    let alone: Vec<_> = parts.iter().map(Prediction::verdict).collect();
    engine.join_components(&mut parts, user);
    for (index, (part, answer)) in parts.iter().zip(answers).enumerate() {
        let verdict = part.verdict().min(Verdict::Blocked);
        let said = answer.verdict.filter(|&said| said != Verdict::Unknown);
        if verdict <= alone[index] || Some(verdict) <= said {
            continue;
        }
        answer.verdict = Some(verdict);
        answer.diagnostics.retain(|found| found.code == Code::Deferred);
        for found in engine.explain(&jobs[index], part, user) {
            let is_limit = found.code == Code::AccountingLimit;
            answer.diagnostics.insert(
                0,
                if is_limit { found.help("the components before it count as other jobs") } else { found },
            );
        }
        answer.allocation.take_if(|_| verdict == Verdict::Blocked);
        let start = || model.forecast(&Vec::from_iter(&descs), user, Occupancy::Loaded);
        answer.start = (verdict == Verdict::Waits).then(start).flatten().map(Into::into);
        let found = fixes::search(engine, &Case::new(model, user, &jobs[index], part), Vec::new())?;
        answer.fixes = super::updates(engine, components[index], &descs[index], found.fixes);
    }
    Ok(())
}

/// Predicts each fix again beside the other components, which need nodes of their own at the same moment.
/// One that is blocked is taken with its best fix. `model` is for a site that has none of them in its queue.
pub fn confirm_together(model: &Model<'_>, components: &[&QueuedJob], answers: &mut [Why]) {
    let Some(first) = components.first() else { return };
    let best = |(job, answer): (&&QueuedJob, &Why)| {
        let fix = answer.fixes.first().filter(|_| answer.verdict == Some(Verdict::Blocked));
        fix.and_then(|fix| fix.sent.as_deref().cloned()).unwrap_or_else(|| super::request_of(model, job))
    };
    let others: Vec<_> = components.iter().zip(&*answers).map(best).collect();
    for (index, answer) in answers.iter_mut().enumerate() {
        answer.fixes.retain_mut(|fix| {
            let Some(own) = fix.sent.as_deref() else { return true };
            let mut descs = Vec::from_iter(&others);
            descs[index] = own;
            if let Some(Together::Stopped { verdict, .. }) =
                model.judge_together(&descs, &first.user, Occupancy::Loaded)
            {
                fix.verdict = Verdict::Waits;
                fix.start = model.forecast(&descs, &first.user, Occupancy::Loaded).map(Into::into);
                return matches!(*verdict, JobFate::Waits(..));
            }
            true
        });
    }
}

/// Components start together, so each fares as the worst does.
pub fn join_components(answers: &mut [Why]) {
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

/// `chain` leads from the job that this one waits for to the `root`, which will never start.
pub fn add_dead_end(answer: &mut Why, chain: &[&QueuedJob], root: Why) {
    let is_only_waiting = answer.reason.as_deref() == Some("Dependency");
    let way = match chain {
        [first, _, _, _, .., last] => {
            format!("{}, and through {} more for job {}", first.id, chain.len() - 2, last.id)
        }
        _ => chain.iter().map(|job| job.id.as_str()).collect::<Vec<_>>().join(", which waits for job "),
    };
    let cause = root.diagnostics.first().map(|found| format!(": {}", found.message)).unwrap_or_default();
    let found = Diagnostic::new(
        Code::DependencyFailed,
        format!("it waits for job {way}, which will never start{cause}"),
    );
    // This says more than the plain word that it waits for the first of them.
    answer.diagnostics.retain(|known| known.code != Code::Deferred || !is_only_waiting);
    answer
        .diagnostics
        .insert(0, found.help(format!("`sfit why {}` says what would free that job", root.job)));
    (answer.verdict, answer.start) = (Some(Verdict::Blocked), None);
}
