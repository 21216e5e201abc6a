//! What other jobs do to a job's answer: its fellow components, and those that it waits for.

use crate::report::why::Why;
use crate::report::{Code, Diagnostic, Verdict};
use crate::site::{JobState, QueuedJob};

/// The ids of a user's pending jobs, oldest first, with one for a whole heterogeneous job.
pub fn pending_of<'s>(jobs: &'s [QueuedJob], user: &str) -> Vec<&'s str> {
    let is_own = |job: &&QueuedJob| job.state == JobState::Pending && job.user.name.as_deref() == Some(user);
    let mut own: Vec<_> = jobs.iter().filter(is_own).collect();
    own.sort_by_key(|job| job.number);
    let mut ids: Vec<_> = own.iter().filter_map(|job| job.id.split('+').next()).collect();
    ids.dedup();
    ids
}

/// The job alone, unless it is part of a heterogeneous one.
pub fn components<'s>(jobs: &'s [QueuedJob], job: &'s QueuedJob) -> Vec<&'s QueuedJob> {
    let leader = |job: &'s QueuedJob| Some(job.id.split_once('+')?.0);
    let mut all: Vec<_> =
        jobs.iter().filter(|other| leader(job).is_some() && leader(other) == leader(job)).collect();
    all.sort_by_key(|job| job.number);
    if all.is_empty() { vec![job] } else { all }
}

/// Components start together, so each fares as the worst does.
pub fn join_components(answers: &mut [Why]) {
    let held: Vec<_> = answers
        .iter()
        .filter(|it| it.verdict > Some(Verdict::Runs) && it.verdict != Some(Verdict::Unknown))
        .collect();
    let Some(worst) = held.iter().max_by_key(|it| it.verdict).filter(|_| answers.len() > 1) else { return };
    let (id, verdict, are_several) = (worst.job.clone(), worst.verdict, held.len() > 1);
    // It is known only if that of each component is.
    let starts = answers.iter().filter(|it| it.verdict >= Some(Verdict::Waits)).map(|it| it.start.clone());
    let start = starts
        .collect::<Option<Vec<_>>>()
        .and_then(|all| all.into_iter().max_by_key(|it| it.starts_in_minutes));
    for answer in answers {
        answer.start.clone_from(&start);
        if answer.verdict < verdict || answer.verdict == Some(Verdict::Unknown) {
            answer.diagnostics.retain(|found| found.code != Code::SiteIncomplete);
            let message = format!("it starts only together with component {id}");
            answer.diagnostics.insert(0, Diagnostic::new(Code::Deferred, message));
            answer.verdict = verdict;
        }
        if are_several {
            answer.fixes.iter_mut().for_each(|fix| (fix.verdict, fix.start) = (Verdict::Waits, None));
        }
    }
}

/// `chain` leads from the job that this one waits for to the `root`, which will never start.
pub fn add_dead_end(answer: &mut Why, chain: &[&QueuedJob], root: Why) {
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
    answer
        .diagnostics
        .insert(0, found.help(format!("`sfit why {}` says what would free that job", root.job)));
    (answer.verdict, answer.start) = (Some(Verdict::Blocked), None);
}
