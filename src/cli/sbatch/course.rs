//! The course of one submission: which form goes in first, and what follows on Slurm's answer.
//!
//! A prediction is enough to warn. A job is changed or withdrawn only on what the controller says of it.

use std::cell::OnceCell;
use std::path::Path;

use super::call::Call;
use super::forecast::Forecast;
use super::queued::{QueueEntry, Reading};
use super::running::{Queued, Running};
use super::signals::{self, Signals};
use super::stop::{Stop, is_for_later};
use super::variant::Variant;
use super::{guarded, line, say};
use crate::cli::cluster::{LIVE, test_only};
use crate::cli::output::{Failure, Status};
use crate::cli::shared::Shared;
use crate::job_submit::Script;
use crate::predict::Cluster;
use crate::report::text::Text;
use crate::report::{Report, Verdict};
use crate::request::{Opt, Submission};
use crate::site::{Site, Snapshot, Source};

pub struct Course<'a> {
    pub shared: &'a Shared,
    pub stop: Stop,
    pub typed: &'a Call,
    pub submission: Submission,
    /// What the first forecast went by.
    pub site: &'a Site,
    /// The cluster's configuration as it answers now. It is asked for at most once.
    pub configuration: OnceCell<Option<Snapshot>>,
}

/// An attempt that left nothing in the queue. Any other ends the process.
enum Setback {
    /// For its resources. sbatch has ended, and its error is still held back.
    Refused(Running),
    /// With the cause and fixes, and the partitions that the job was queued in.
    Withdrawn { explanation: String, id: String, partitions: Vec<String> },
}

impl Course<'_> {
    pub fn follow(&self, mut forecast: Forecast) -> Result<Status, Failure> {
        let may_stop = self.stop != Stop::Never && !forecast.base.has(Opt::TestOnly);
        if may_stop && forecast.base.is_against_policy() {
            return Ok(stopped(&forecast.base, "a policy refuses it", &forecast.base.explanation(), None));
        }
        let is_doomed = |Forecast { base, rescue, .. }: &Forecast| {
            self.stop == Stop::Likely
                && may_stop
                && base.is_stranded
                && rescue.is_none()
                && !is_for_later(&base.request)
        };
        if forecast.base.is_changed() || forecast.rescue_comes_first() || is_doomed(&forecast) {
            let is_fresh = self.refresh(&mut forecast);
            if is_fresh && is_doomed(&forecast) {
                return Ok(stopped(
                    &forecast.base,
                    "it would never start",
                    &forecast.base.explanation(),
                    None,
                ));
            }
        }
        if !forecast.base.is_changed() && !forecast.base.is_predicted_to_fail() && forecast.rescue.is_none() {
            say(&forecast.base.notes());
            return Err(self.typed.replace_this_process());
        }
        let mut signals = Signals::catch().map_err(|_| self.become_sbatch(&forecast.base))?;
        self.submit(forecast, &mut signals)
    }

    fn submit(&self, mut forecast: Forecast, signals: &mut Signals) -> Result<Status, Failure> {
        if forecast.rescue_comes_first()
            && self.lands_as_assumed(&forecast, signals)?
            && let Some(rescue) = forecast.rescue.take()
        {
            self.attempt(&rescue, forecast.is_filtered, signals)?;
        }
        let setback = self.attempt(&forecast.base, forecast.is_filtered, signals)?;
        let was_assumed = match &setback {
            Setback::Refused(_) => true,
            Setback::Withdrawn { partitions, .. } => *partitions == forecast.base.partitions,
        };
        if was_assumed && !signals.any_came() {
            if forecast.rescue.is_some()
                && self.refresh(&mut forecast)
                && let Some(rescue) = &forecast.rescue
            {
                self.attempt(rescue, forecast.is_filtered, signals)?;
                // Slurm would not have that either, so it is no fix.
                forecast.base.report.fixes.retain(|fix| fix.submit.args != rescue.report.submit.args);
            }
            if forecast.base.is_changed() && matches!(setback, Setback::Refused(_)) {
                say(&line("Slurm refused the adjusted request, so it goes in as typed"));
                signals.obey();
                return Err(self.typed.replace_this_process());
            }
        }
        match setback {
            Setback::Refused(sbatch) => end_refused(sbatch, &forecast.base, signals),
            Setback::Withdrawn { explanation, id, .. } => {
                Ok(stopped(&forecast.base, "it would never start", &explanation, Some(&id)))
            }
        }
    }

    /// Runs sbatch. If a job stays in the queue, or may have been put there, sfit ends as sbatch does.
    fn attempt(
        &self,
        variant: &Variant,
        is_filtered: bool,
        signals: &mut Signals,
    ) -> Result<Setback, Failure> {
        let is_in_doubt = variant.is_predicted_to_fail() || (is_filtered && variant.is_changed());
        let reads_back = is_in_doubt && !variant.has(Opt::TestOnly) && !is_for_later(&variant.request);
        let mut sbatch = self.start(variant, self.call(variant), reads_back, signals)?;
        let job = sbatch.queued(signals)?;
        if job.is_none() && sbatch.was_refused() && !signals.any_came() {
            if variant.is_changed() {
                variant.log("refused", None);
            }
            if sbatch.may_be_cured(variant.report.outcome.error.as_deref()) {
                return Ok(Setback::Refused(sbatch));
            }
            return end_refused(sbatch, variant, signals);
        }
        let entry = job.as_ref().filter(|job| reads_back && self.is_local(job, variant));
        let mut doubt = variant.is_stranded.then(|| variant.explanation());
        if let Some(id) = entry.map(|job| &job.id)
            && let Some((reading, is_gone)) = guarded(|| self.read_back(id, signals)).flatten()
        {
            doubt = match reading {
                Reading::Fine => None,
                Reading::Stuck(report, partitions) if is_gone => {
                    sbatch.abandon();
                    return Ok(Setback::Withdrawn {
                        explanation: explain(variant, &report),
                        id: id.clone(),
                        partitions,
                    });
                }
                Reading::Stuck(report, _) | Reading::Doubted(report) => Some(explain(variant, &report)),
            };
        }
        let is_logged = variant.is_changed() || doubt.is_some();
        say(&variant.notes());
        doubt.into_iter().for_each(|why| say(&(line("warning: this job may never start") + &why)));
        sbatch.release();
        job.iter().filter(|_| is_logged).for_each(|job| variant.log("submitted", Some(&job.id)));
        let status = sbatch.end(signals)?;
        if is_logged && job.is_none() {
            variant.log(if status.success() { "submitted" } else { "unknown" }, None);
        }
        signals::end_as(status)
    }

    /// With whether the job was withdrawn.
    fn read_back(&self, id: &str, signals: &mut Signals) -> Option<(Reading, bool)> {
        let live = self.shared.live().ok()?;
        let entry = |configuration| QueueEntry { id, live: &live, configuration, shared: self.shared };
        // Where a filter saves every job, the cache is enough to see that.
        let cached = live.cached();
        if cached.as_ref().is_some_and(|cached| entry(cached).seems_fine()) {
            return Some((Reading::Fine, false));
        }
        let entry = entry(self.configuration()?);
        let reading = entry.await_reason(signals)?;
        let is_stuck =
            matches!(reading, Reading::Stuck(..)) && self.stop != Stop::Never && !signals.any_came();
        Some((reading, is_stuck && entry.withdraw()))
    }

    /// A number that a wrapper prints, or another cluster's job, is not this job.
    fn is_local(&self, job: &Queued, variant: &Variant) -> bool {
        (!job.is_bare || variant.has(Opt::Parsable))
            && (job.cluster.is_none() || job.cluster == self.site.config.cluster_name)
    }

    /// Whether the controller puts the job, with and without its rescue, where the limits were taken from.
    fn lands_as_assumed(&self, forecast: &Forecast, signals: &mut Signals) -> Result<bool, Failure> {
        for variant in [&forecast.base].into_iter().chain(&forecast.rescue).filter(|_| forecast.is_filtered) {
            let mut sbatch = self.start(&forecast.base, &self.call(variant).as_test(), true, signals)?;
            // A wrapper that drops the option has made the submission.
            if sbatch.queued(signals)?.is_some_and(|job| !job.is_bare || variant.has(Opt::Parsable)) {
                sbatch.release();
                signals::end_as(sbatch.end(signals)?);
            }
            sbatch.end(signals)?;
            let is_assumed = |name| variant.partitions.iter().any(|assumed| assumed == name);
            // The test lays tasks out, and so turns down some jobs that a real submission would strand.
            let fails_as_predicted = variant.is_stranded && sbatch.may_be_cured(None);
            if !fails_as_predicted && !test_only::partition(&sbatch.errors()).is_some_and(is_assumed) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Where sfit needs to hear sbatch, it keeps the silence that the user asked for by itself.
    fn start(
        &self,
        variant: &Variant,
        call: &Call,
        listens: bool,
        signals: &mut Signals,
    ) -> Result<Running, Failure> {
        signals.obey();
        let audible = listens.then(|| call.without_quiet(variant.request.dialect())).flatten();
        let child = audible.as_ref().unwrap_or(call).spawn().map_err(|_| self.become_sbatch(variant))?;
        Ok(Running::new(child, audible.is_some()))
    }

    /// A user who may start no more processes, or open no more files, can still have this one become sbatch.
    fn become_sbatch(&self, variant: &Variant) -> Failure {
        say(&variant.notes());
        self.call(variant).replace_this_process()
    }

    fn call<'v>(&'v self, variant: &'v Variant) -> &'v Call {
        variant.call.as_ref().unwrap_or(self.typed)
    }

    fn configuration(&self) -> Option<&Snapshot> {
        self.configuration.get_or_init(|| self.shared.live().ok()?.renew().ok()).as_ref()
    }

    /// Makes the forecast again on what the cluster says now. Failing that it drops the rescue, and returns false.
    fn refresh(&self, forecast: &mut Forecast) -> bool {
        // A slurm.conf is taken at its word only where there is no controller to ask.
        let source = self.site.origin.source;
        if source == Source::Live || (source == Source::Files && self.shared.live().is_err()) {
            return true;
        }
        let again = || {
            let site = self.configuration()?.site(Path::new(LIVE), Source::Cached).ok()?;
            let script = Script::find(self.site, self.shared.script_options().ok()?).ok()?;
            let cluster = Cluster::with_script(&site, self.shared.slurm, script);
            Forecast::new(self.shared.engine(&cluster).ok()?, &self.submission, self.typed, self.shared).ok()
        };
        let fresh = guarded(again).flatten();
        forecast.rescue = None;
        fresh.map(|fresh| *forecast = fresh).is_some()
    }
}

/// Shows Slurm's error, and under it the cause if that was foreseen.
fn end_refused<T>(mut sbatch: Running, variant: &Variant, signals: &mut Signals) -> Result<T, Failure> {
    sbatch.release();
    if variant.report.verdict() == Verdict::Refused && !variant.is_against_policy() {
        say(&variant.explanation());
    }
    signals::end_as(sbatch.end(signals)?)
}

/// The request's own report points at what was typed, so it serves wherever it foresaw what the record shows.
fn explain(variant: &Variant, of_record: &Report) -> String {
    let cause = |report: &Report| report.cause().map(|cause| cause.message.clone());
    match cause(&variant.report) == cause(of_record) {
        true => variant.explanation(),
        false => Text::default().explanation(of_record),
    }
}

fn stopped(variant: &Variant, why: &str, explanation: &str, job: Option<&str>) -> Status {
    let what =
        job.map_or("the job was not submitted".into(), |id| format!("job {id} was taken out of the queue"));
    say(&[
        &line(&format!("{what}, because {why}")),
        explanation,
        &line("to submit it anyway, set SFIT_STOP=never"),
    ]
    .concat());
    variant.log("stopped", job);
    Status::Bad
}
