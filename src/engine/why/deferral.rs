//! What keeps a job out of the scheduler's sight, whatever it asks for.

use crate::report::Verdict;
use crate::site::QueuedJob;

pub(super) struct Deferral {
    pub verdict: Verdict,
    pub message: String,
    pub cure: Cure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cure {
    /// A setting for `scontrol update`.
    Set(&'static str),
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
                format!("it depends on `{dependency}`, which can no longer happen"),
                Cure::Set("Dependency="),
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
            _ if !dependency.is_empty() => {
                (Verdict::Waits, format!("it depends on `{dependency}`"), Cure::Set("Dependency="))
            }
            "BeginTime" if job.restarts > 0 => (
                Verdict::Waits,
                "it had started and was put back in the queue, as after preemption or a node's failure; \
                 Slurm pauses before it tries such a job again"
                    .into(),
                Cure::Patience,
            ),
            "BeginTime" => {
                (Verdict::Waits, "its `--begin` time has not come".into(), Cure::Set("StartTime=now"))
            }
            "JobArrayTaskLimit" => (
                Verdict::Waits,
                "as many tasks of its array are running as the `%` in `--array` allows".into(),
                Cure::Set("ArrayTaskThrottle=0"),
            ),
            _ => return None,
        };
        Some(Self { verdict, message, cure })
    }
}
