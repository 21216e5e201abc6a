//! The pending jobs that a job's dependency leads back to.

use std::collections::HashMap;
use std::sync::Arc;

use crate::report::why::Why;
use crate::report::{Code, Diagnostic, Verdict};
use crate::site::{JobState, QueuedJob};
use crate::slurm::dependency;

/// A longer chain is not followed to its end.
const MOST_LINKS: usize = 1000;

/// Searches the queue for a job that will never start, among those that another waits for.
pub struct Chains<'s, F> {
    pending: HashMap<u32, Vec<&'s QueuedJob>>,
    /// For each job that has been met, the next link towards one that will never start, if there is one.
    next: HashMap<u32, Option<&'s QueuedJob>>,
    /// Whether a job will never start, whatever it waits for.
    is_stuck: F,
}

impl<'s, F: FnMut(&'s QueuedJob) -> bool> Chains<'s, F> {
    pub fn new(jobs: &'s [Arc<QueuedJob>], is_stuck: F) -> Self {
        let mut pending: HashMap<_, Vec<&QueuedJob>> = HashMap::new();
        for job in jobs.iter().filter(|job| job.state == JobState::Pending) {
            pending.entry(super::base(&job.id).unwrap_or(job.number)).or_default().push(job);
        }
        Self { pending, next: HashMap::new(), is_stuck }
    }

    /// The jobs from the one that this waits for to the one that will never start. Empty if there is none.
    pub fn dead_end(&mut self, job: &'s QueuedJob) -> Vec<&'s QueuedJob> {
        let first = self.link(job, 0);
        std::iter::successors(first, |job| *self.next.get(&job.number)?).take(MOST_LINKS).collect()
    }

    fn link(&mut self, job: &'s QueuedJob, depth: usize) -> Option<&'s QueuedJob> {
        let list = job.desc.dependency.as_deref().filter(|_| depth < MOST_LINKS)?;
        if let Some(&known) = self.next.get(&job.number) {
            return known;
        }
        self.next.insert(job.number, None);
        let mut each = dependency::terms(list).map(|term| {
            let awaited = self.pending.get(&term.job).cloned().unwrap_or_default();
            let is_named = |job: &&QueuedJob| {
                term.task.is_none_or(|task| job.id.ends_with(&format!("_{task}")) || job.id.contains('['))
            };
            awaited
                .into_iter()
                .filter(is_named)
                .find(|job| self.link(job, depth + 1).is_some() || (self.is_stuck)(job))
        });
        // With `?`, any one of them is enough.
        let found = if list.contains('?') {
            each.reduce(|one, other| other.and(one))?
        } else {
            each.find_map(|it| it)
        };
        self.next.insert(job.number, found);
        found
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
