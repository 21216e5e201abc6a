//! What keeps a job out of the scheduler's sight, whatever it asks for.

use crate::engine::causes::queue::awaited;
use crate::report::Verdict;
use crate::site::QueuedJob;
use crate::slurm::dependency::{self, Condition, Term};

pub(super) const REQUEUED: &str =
    "it started once and was put back in the queue, perhaps because it was preempted or a node failed";

pub(super) struct Deferral {
    pub verdict: Verdict,
    pub message: String,
    pub cure: Cure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cure {
    /// A setting for `scontrol update`.
    Set(&'static str),
    DropDependency,
    Release,
    /// It ends by itself in a few minutes.
    Patience,
    /// None that the job's owner can apply.
    None,
}

impl Deferral {
    pub fn of(job: &QueuedJob) -> Option<Self> {
        let dependency = job.desc.dependency.as_deref().unwrap_or_default();
        let (verdict, message, cure) = match job.reason.as_deref().unwrap_or_default() {
            "DependencyNeverSatisfied" => (
                Verdict::Blocked,
                format!("{}, and that can no longer happen", waits_for(dependency)),
                Cure::DropDependency,
            ),
            "JobHeldAdmin" => (
                Verdict::Blocked,
                "an administrator holds it, and only one can release it".into(),
                Cure::None,
            ),
            // The scheduler too holds a job, when it finds no nodes for it. That is an effect, not a cause.
            reason if job.desc.flags.hold && reason.to_lowercase().contains("held") => {
                (Verdict::Blocked, "it is held until someone releases it".into(), Cure::Release)
            }
            _ if !dependency.is_empty() => (Verdict::Waits, waits_for(dependency), Cure::DropDependency),
            "BeginTime" if job.restarts > 0 => (
                Verdict::Waits,
                format!("{REQUEUED}; Slurm waits a little before it starts it again"),
                Cure::Patience,
            ),
            "BeginTime" => {
                (Verdict::Waits, "its `--begin` time has not come".into(), Cure::Set("StartTime=now"))
            }
            "JobArrayTaskLimit" => (
                Verdict::Waits,
                "its array already has as many tasks running as the `%` in `--array` allows".into(),
                Cure::Set("ArrayTaskThrottle=0"),
            ),
            _ => return None,
        };
        Some(Self { verdict, message, cure })
    }
}

/// `it waits for job 3 to succeed`. A long list stays as scontrol shows it.
fn waits_for(list: &str) -> String {
    let said = |term: Term| match (term.condition, term.task) {
        (Condition::Singleton, _) => "your other jobs of the same name to end".to_owned(),
        (condition, Some(task)) => format!("job {}_{task} {}", term.job, awaited(condition)),
        (condition, None) => format!("job {} {}", term.job, awaited(condition)),
    };
    let each: Vec<_> = dependency::terms(list).take(4).map(said).collect();
    match each.len() {
        1..4 => format!("it waits for {}", each.join(if list.contains('?') { " or " } else { " and " })),
        _ => format!("it waits for other jobs (`{list}`)"),
    }
}
