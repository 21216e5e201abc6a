//! A user's pending jobs. Most backlogs are many jobs of a few kinds, and one answer serves for a kind.

use std::sync::Arc;

use crate::job::JobDesc;
use crate::model::{Reason, StartForecast};
use crate::report::why::Why;
use crate::report::{Code, Diagnostic, Verdict};
use crate::site::{JobState, QueuedJob, Site};

/// Each kind takes a look at the whole queue.
const MOST_KINDS: usize = 20;

#[derive(Default)]
pub struct Backlog<'s> {
    /// The oldest job of each kind, with the others that ask for the same. A heterogeneous job is a kind.
    pub kinds: Vec<(&'s QueuedJob, Vec<&'s QueuedJob>)>,
    /// How many jobs are of further kinds.
    pub left_out: usize,
}

impl<'s> Backlog<'s> {
    pub fn of(jobs: &'s [Arc<QueuedJob>], user: &str) -> Self {
        let is_own = |job: &&QueuedJob| {
            let is_whole = job.id.split_once('+').is_none_or(|(_, component)| component == "0");
            job.state == JobState::Pending && job.user.name.as_deref() == Some(user) && is_whole
        };
        let mut own: Vec<_> = jobs.iter().map(Arc::as_ref).filter(is_own).collect();
        own.sort_by_key(|job| job.number);
        let (mut backlog, mut known) = (Self::default(), Vec::new());
        for job in own {
            let kind = kind(job);
            match known.iter().position(|other| kind.is_some() && *other == kind) {
                Some(index) => backlog.kinds[index].1.push(job),
                None if known.len() == MOST_KINDS => backlog.left_out += 1,
                None => {
                    known.push(kind);
                    backlog.kinds.push((job, Vec::new()));
                }
            }
        }
        backlog
    }
}

/// All that bears on a job's answer, but for its place in the queue. `None` if no other job is like it.
fn kind(job: &QueuedJob) -> Option<(JobDesc, Option<&str>, u32)> {
    let mut desc = job.desc.clone();
    if !desc.dependency.as_deref().is_some_and(|list| list.contains("singleton")) {
        desc.carried.set("name", "");
    }
    // The first in line shows Resources, and those behind it Priority.
    let reason = job.reason.as_deref().map(|it| if it == Reason::PRIORITY.0 { "Resources" } else { it });
    (!job.id.contains('+')).then_some((desc, reason, job.restarts))
}

/// The answer for a job of the same kind as the `first`. Its fixes would depend on its place.
pub fn alike(site: &Site, first: &Why, job: &QueuedJob) -> Why {
    let cause = first.diagnostics.first().map(|cause| Diagnostic { nodes: Vec::new(), ..cause.clone() });
    let note = Diagnostic::new(Code::Busy, format!("it asks for the same as job {}", first.job))
        .help(format!("`sfit why {}` gives its own fixes", job.id));
    let plan = job.plan.as_ref().zip(site.clock).filter(|_| first.verdict == Some(Verdict::Waits));
    Why {
        job: job.id.clone(),
        state: first.state.clone(),
        // That there is room for the first says nothing of the next.
        verdict: first
            .verdict
            .map(|verdict| if verdict == Verdict::Runs { Verdict::Unknown } else { verdict }),
        reason: job.reason.clone(),
        needs: first.needs,
        allocation: first.allocation.clone(),
        start: plan.map(|(plan, clock)| StartForecast::plain(clock, plan.start).into()),
        diagnostics: cause.into_iter().chain([note]).collect(),
        fixes: Vec::new(),
        unchecked: first.unchecked.clone(),
        slurm: first.slurm.clone(),
    }
}
