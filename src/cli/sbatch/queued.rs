//! Reads back a job that was just queued, and withdraws it if the model and the controller agree that it is stuck.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::signals::Signals;
use super::stop::is_stuck;
use crate::cli::cluster::{LIVE, Live};
use crate::cli::shared::Shared;
use crate::engine::{Engine, Settled, why};
use crate::model::{Cause, Occupancy};
use crate::predict::{Cluster, Job, Prediction};
use crate::report::Report;
use crate::site::{EnforcePartLimits, JobState, QueuedJob, Site, SiteSource, Snapshot};

/// The scheduler first looks at a batch job within `batch_sched_delay`, which is 3 s unless the site says otherwise.
const PATIENCE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(800);

/// The model calls the controller's record of a job blocked, with all that wrappers and filters did to it.
pub struct Blockage {
    pub report: Report,
    pub partitions: Vec<String>,
    pub slurm: Agreement,
    /// Whether Slurm's reason is `Resources`. That agrees where no node is in use.
    lacks_resources: bool,
    is_own: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Agreement {
    Given,
    Awaited,
    /// Slurm says `Resources` of a job that it cannot lay out, and also of one that only has to wait.
    CannotTell,
}

pub enum ReadBack {
    Unreadable,
    /// It has started, or will some day.
    Clear,
    Stuck(Box<Blockage>),
    Withdrawn(Box<Blockage>),
}

pub struct QueueEntry<'a> {
    pub id: &'a str,
    pub live: &'a Live<'a>,
    pub configuration: &'a Snapshot,
    pub shared: &'a Shared,
}

impl QueueEntry<'_> {
    pub fn look(&self) -> ReadBack {
        self.read().and_then(|site| self.judge(&Arc::new(site))).unwrap_or(ReadBack::Unreadable)
    }

    /// The same, once Slurm has agreed, or has had its time, or the blockage `is_enough` without that.
    pub fn await_reason(&self, signals: &mut Signals, is_enough: impl Fn(&Blockage) -> bool) -> ReadBack {
        let (started, mut pause, mut was_idle) = (Instant::now(), FIRST_PAUSE, None);
        loop {
            let mut blockage = match self.look() {
                ReadBack::Stuck(it) if it.is_own && !is_enough(&it) && !signals.any_came() => it,
                other => return other,
            };
            let (is_late, is_idle) =
                (started.elapsed() > PATIENCE, || self.live.is_idle(&blockage.partitions));
            let may_lack_resources = blockage.slurm == Agreement::CannotTell || blockage.lacks_resources;
            let is_idle_so_far = may_lack_resources && *was_idle.get_or_insert_with(is_idle);
            let is_open = match blockage.slurm {
                Agreement::Given => false,
                Agreement::Awaited => true,
                Agreement::CannotTell => is_idle_so_far,
            };
            if is_late && is_idle_so_far && blockage.lacks_resources && is_idle() {
                blockage.slurm = Agreement::Given;
            }
            if !is_open || is_late {
                return ReadBack::Stuck(blockage);
            }
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// One that has started meanwhile is left to run.
    pub fn withdraw(&self, blockage: Box<Blockage>) -> ReadBack {
        let has_gone = |site: Site| {
            let mut jobs = site.load.into_iter().flat_map(|load| load.jobs);
            jobs.all(|job| job.state == JobState::Ended("CANCELLED".into()))
        };
        let cancel = || {
            let was_cancelled = self.live.cancel_pending(self.id).is_ok();
            self.read().map_or(was_cancelled, has_gone)
        };
        if blockage.is_own && cancel() { ReadBack::Withdrawn(blockage) } else { ReadBack::Stuck(blockage) }
    }

    /// The cluster with this job alone in its queue: several records, for an array or a heterogeneous job.
    fn read(&self) -> Option<Site> {
        let mut snapshot = self.configuration.clone();
        snapshot.files.insert(Snapshot::JOBS, self.live.job(self.id).ok()?);
        let mut site = snapshot.site(Path::new(LIVE), SiteSource::Live).ok()?;
        // The job is past the checks at submission. Its record has the defaults and CPUs that Slurm added
        // after those, so it might not pass them again.
        site.config.enforce_part_limits = EnforcePartLimits::No;
        let every_qos = site.accounting.qos.iter_mut().flat_map(|table| &mut table.all);
        every_qos.for_each(|qos| qos.flags.deny_on_limit = false);
        Some(site)
    }

    fn judge(&self, site: &Arc<Site>) -> Option<ReadBack> {
        let jobs = &site.load.as_ref()?.jobs;
        if jobs.iter().any(|job| job.state != JobState::Pending) {
            return Some(ReadBack::Clear);
        }
        let mut cluster = Cluster::unfiltered(site.clone(), self.shared.slurm);
        cluster.occupancy = Occupancy::Idle;
        let engine = Engine { adjust: false, ..Engine::new(&cluster) };
        let sent =
            |record: &QueuedJob| Job::sent(why::request_of(cluster.model(), record), cluster.model().release);
        let alone = |record: &QueuedJob| engine.predictor.predict(&sent(record), &record.user);
        let mut predictions: Vec<_> = jobs.iter().map(Arc::as_ref).map(alone).collect();
        if let Some(first) = jobs.first().filter(|first| first.id.contains('+')) {
            engine.join_components(&mut predictions, &first.user);
        }
        let Some((record, prediction)) = jobs.iter().zip(predictions).find(|(_, it)| is_stuck(it, site))
        else {
            return Some(ReadBack::Clear);
        };
        // Of a list, Slurm gives the reason of whichever partition it tried last.
        let (job, user) = (sent(record), &record.user);
        let listed = prediction.partitions(site).into_iter().filter(|_| prediction.lists_several());
        let is_given = listed
            .map(|partition| engine.predictor.predict_in(partition, &job, user))
            .any(|it| is_stuck(&it, site) && agreement(&it, record) == Agreement::Given);
        Some(ReadBack::Stuck(Box::new(Blockage {
            slurm: if is_given { Agreement::Given } else { agreement(&prediction, record) },
            partitions: prediction.partition_names(site),
            lacks_resources: record.reason.as_deref() == Some("Resources"),
            is_own: user.uid == Some(rustix::process::getuid().as_raw()),
            report: engine.report_on(&Settled::unadjusted(job, prediction), user).ok()?,
        })))
    }
}

fn agreement(prediction: &Prediction, job: &QueuedJob) -> Agreement {
    let (desc, reason) = (&job.desc, job.reason.as_deref().unwrap_or_default());
    let predicted = prediction.outcome().reason;
    let is_telling = !matches!(prediction.cause(), Some(Cause::NoLayout { .. }))
        && predicted.as_deref() != Some("Resources");
    // In a list, a reason may be about one partition or QOS only.
    let has_a_choice = [&desc.partition, &desc.qos].into_iter().flatten().any(|names| names.contains(','));
    let is_about_time = ["Time", "Wall", "Minutes"].iter().any(|word| reason.contains(word));
    // Of a job with several faults, the model may name another.
    let names_a_limit_on_one_job = (reason.contains("PerJob")
        || ["PartitionTimeLimit", "PartitionNodeLimit", "MaxMemPerLimit"].contains(&reason))
        && !(is_about_time && desc.time_min.is_some());
    // Only backfill, twice a minute, looks at a heterogeneous job, or at the size of one that is behind others.
    // Where the record itself is over a limit on size or time, that need not be waited for.
    let is_passed_over = match prediction.cause() {
        Some(Cause::Limit(breach)) if breach.tres.is_some() && !breach.limit.counts_minutes() => {
            reason == "Priority" || job.id.contains('+')
        }
        Some(Cause::MaxTime { .. } | Cause::MaxNodes { .. }) => {
            job.id.contains('+') && desc.time_min.is_none()
        }
        _ => false,
    };
    match is_telling {
        true if predicted.as_deref() == Some(reason) => Agreement::Given,
        _ if !has_a_choice && (names_a_limit_on_one_job || is_passed_over) => Agreement::Given,
        true => Agreement::Awaited,
        false => Agreement::CannotTell,
    }
}
