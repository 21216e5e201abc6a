//! Reads back a job that was just queued, and withdraws it if the model and the controller agree that it is stuck.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::signals::Signals;
use super::stop::never_starts;
use crate::cli::cluster::{LIVE, Live};
use crate::cli::shared::Shared;
use crate::engine::{Engine, why};
use crate::model::{Cause, Occupancy};
use crate::predict::{Cluster, Job};
use crate::report::Report;
use crate::site::{EnforcePartLimits, JobState, QueuedJob, Site, Snapshot, Source};

/// The scheduler first looks at a batch job within `batch_sched_delay`, which is 3 s unless the site says otherwise.
const PATIENCE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(800);

/// What the controller's record of a job shows, with all that wrappers and filters did to it.
pub enum Reading {
    /// It has started, or the model sees nothing that keeps it from starting some day.
    Fine,
    /// The model calls it blocked, and Slurm has not said the same.
    Doubted(Report),
    /// Slurm has.
    Stuck(Report, Vec<String>),
}

pub struct QueueEntry<'a> {
    pub id: &'a str,
    pub live: &'a Live<'a>,
    pub configuration: &'a Snapshot,
    pub shared: &'a Shared,
}

impl QueueEntry<'_> {
    pub fn seems_fine(&self) -> bool {
        matches!(self.read().and_then(|site| self.judge(&site)), Some((Reading::Fine, _)))
    }

    /// `None` if the job cannot be read back.
    pub fn await_reason(&self, signals: &mut Signals) -> Option<Reading> {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            match self.judge(&self.read()?)? {
                (Reading::Doubted(_), true) if started.elapsed() < PATIENCE && !signals.any_came() => {}
                (reading, _) => return Some(reading),
            }
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Returns whether the job is gone. One that has started meanwhile is left to run.
    pub fn withdraw(&self) -> bool {
        let was_cancelled = self.live.cancel_pending(self.id).is_ok();
        let has_gone = |site: Site| {
            let mut jobs = site.load.into_iter().flat_map(|load| load.jobs);
            jobs.all(|job| job.state == JobState::Ended("CANCELLED".into()))
        };
        self.read().map_or(was_cancelled, has_gone)
    }

    /// The cluster with this job alone in its queue: several records, for an array or a heterogeneous job.
    fn read(&self) -> Option<Site> {
        let mut snapshot = self.configuration.clone();
        snapshot.files.insert(Snapshot::JOBS, self.live.job(self.id).ok()?);
        let mut site = snapshot.site(Path::new(LIVE), Source::Live).ok()?;
        // The job is past the checks at submission. Its record has the defaults and CPUs that Slurm added
        // after those, so it might not pass them again.
        site.config.enforce_part_limits = EnforcePartLimits::No;
        let every_qos = site.accounting.qos.iter_mut().flat_map(|table| &mut table.all);
        every_qos.for_each(|qos| qos.flags.deny_on_limit = false);
        Some(site)
    }

    /// With whether Slurm may yet give a reason that settles it.
    fn judge(&self, site: &Site) -> Option<(Reading, bool)> {
        let jobs = &site.load.as_ref()?.jobs;
        if jobs.iter().any(|job| job.state != JobState::Pending) {
            return Some((Reading::Fine, false));
        }
        let mut cluster = Cluster::with_script(site, self.shared.slurm, None);
        cluster.occupancy = Occupancy::Idle;
        let engine = Engine { adjust: false, ..Engine::new(&cluster) };
        for record in jobs {
            let job = Job::sent(why::request_of(&cluster.model, record), cluster.model.release);
            let prediction = engine.predictor.predict(&job, &record.user);
            if !never_starts(&prediction, site) {
                continue;
            }
            let report = engine.report(job, &record.user).ok()?;
            // Slurm says `Resources` of a job that it cannot lay out, and also of one that only has to wait.
            let is_telling = !matches!(prediction.cause(), Some(Cause::NoLayout { .. }))
                && report.outcome.reason.as_deref() != Some("Resources");
            let is_own = record.user.uid == Some(rustix::process::getuid().as_raw());
            let is_same = is_telling && report.outcome.reason.as_deref() == record.reason.as_deref();
            if is_own && (is_same || breaks_a_limit_alone(record)) {
                let partitions = prediction.partitions(site).iter().map(|it| it.name.clone()).collect();
                return Some((Reading::Stuck(report, partitions), false));
            }
            return Some((Reading::Doubted(report), is_telling && is_own));
        }
        Some((Reading::Fine, false))
    }
}

/// Whether Slurm's reason is a limit on one job, which no waiting cures. Of a job with several faults, the model
/// may name another. In a list, a reason may be about one partition or QOS only.
fn breaks_a_limit_alone(job: &QueuedJob) -> bool {
    let (desc, reason) = (&job.desc, job.reason.as_deref().unwrap_or_default());
    let has_a_choice = [&desc.partition, &desc.qos].into_iter().flatten().any(|names| names.contains(','));
    let is_about_time = ["Time", "Wall", "Minutes"].iter().any(|word| reason.contains(word));
    let is_for_one_job = reason.contains("PerJob")
        || ["PartitionTimeLimit", "PartitionNodeLimit", "MaxMemPerLimit"].contains(&reason);
    is_for_one_job && !has_a_choice && !(is_about_time && desc.time_min.is_some())
}
