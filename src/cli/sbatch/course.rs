//! The course of one submission: which form goes in first, and what follows on Slurm's answer.
//!
//! A prediction is enough to warn. A job is changed or withdrawn only on what the controller says of it.

use std::cell::OnceCell;
use std::path::Path;

use super::call::SbatchCall;
use super::forecast::Forecast;
use super::queued::{Agreement, Blockage, QueueEntry, ReadBack};
use super::running::{Queued, Running};
use super::signals::{self, Signals};
use super::stop::{Stop, is_for_later};
use super::variant::Variant;
use super::{guarded, line, say};
use crate::cli::cluster::LIVE;
use crate::cli::output::{Failure, Status};
use crate::cli::shared::Shared;
use crate::job_submit::Script;
use crate::predict::{Cluster, DryRun};
use crate::report::text::Text;
use crate::report::{Report, Verdict};
use crate::request::{Opt, Submission};
use crate::site::{Site, SiteSource, Snapshot};

pub struct Course<'a> {
    pub shared: &'a Shared,
    pub stop: Stop,
    pub typed: &'a SbatchCall,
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
    Withdrawn {
        id: String,
        blockage: Box<Blockage>,
    },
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
            && (!forecast.is_filtered || self.lands_as_assumed(&forecast, signals)?)
            && let Some(rescue) = forecast.rescue.take()
        {
            self.attempt(&rescue, &forecast, signals)?;
        }
        let setback = self.attempt(&forecast.base, &forecast, signals)?;
        let may_go_on = match &setback {
            Setback::Refused(_) => forecast.rescue.is_some(),
            Setback::Withdrawn { blockage, .. } => forecast.rescues(&blockage.partitions),
        };
        if may_go_on
            && self.refresh(&mut forecast)
            && let Some(rescue) = forecast.rescue.take()
        {
            self.attempt(&rescue, &forecast, signals)?;
            // Slurm would not have that either, so it is no fix.
            forecast.base.report.fixes.retain(|fix| fix.submit.args != rescue.report.submit.args);
        }
        let base = &forecast.base;
        match setback {
            Setback::Refused(sbatch) if !base.is_changed() => end_refused(sbatch, base, signals),
            Setback::Withdrawn { id, blockage } if self.stops(base, &blockage) => {
                Ok(stopped(base, "it would never start", &explain(base, &blockage.report), Some(&id)))
            }
            _ => {
                say(&line("Slurm did not take the adjusted request, so it goes in as typed"));
                signals.obey();
                Err(self.typed.replace_this_process())
            }
        }
    }

    /// Runs sbatch. If a job stays in the queue, or may have been put there, sfit ends as sbatch does.
    fn attempt(
        &self,
        variant: &Variant,
        forecast: &Forecast,
        signals: &mut Signals,
    ) -> Result<Setback, Failure> {
        let is_in_doubt = variant.is_predicted_to_fail() || (forecast.is_filtered && variant.is_changed());
        let may_act = forecast.rescue.is_some() || !is_for_later(&variant.request);
        let reads_back = is_in_doubt && may_act && !variant.has(Opt::TestOnly);
        let mut sbatch = self.start(variant, self.call(variant), reads_back, signals)?;
        let job = sbatch.queued(signals)?;
        if job.is_none() && sbatch.was_refused() && !signals.any_came() {
            if variant.is_changed() {
                variant.log("refused", None);
            }
            let may_be_cured = sbatch.may_be_cured(variant.report.outcome.error.as_deref());
            if may_be_cured
                || (variant.is_changed() && !variant.has(Opt::Wait) && sbatch.was_refused_by_wrapper())
            {
                return Ok(Setback::Refused(sbatch));
            }
            return end_refused(sbatch, variant, signals);
        }
        let entry = job.as_ref().filter(|job| reads_back && self.is_local(job, variant));
        let mut doubt = variant.is_stranded.then(|| variant.explanation());
        if let Some(id) = entry.map(|job| &job.id) {
            match guarded(|| self.read_back(id, forecast, signals)).flatten() {
                Some(ReadBack::Withdrawn(blockage)) => {
                    sbatch.abandon();
                    return Ok(Setback::Withdrawn { id: id.clone(), blockage });
                }
                Some(ReadBack::Stuck(blockage)) => doubt = Some(explain(variant, &blockage.report)),
                Some(ReadBack::Clear) => doubt = None,
                Some(ReadBack::Unreadable) | None => {}
            }
        }
        let is_logged = variant.is_changed() || doubt.is_some();
        say(&variant.notes());
        let warning =
            "warning: this job may never start, but Slurm has not confirmed that, so it stays queued";
        doubt.into_iter().for_each(|why| say(&(line(warning) + &why)));
        sbatch.release();
        job.iter().filter(|_| is_logged).for_each(|job| variant.log("submitted", Some(&job.id)));
        let status = sbatch.end(signals)?;
        if is_logged && job.is_none() {
            variant.log(if status.success() { "submitted" } else { "unknown" }, None);
        }
        signals::end_as(status)
    }

    /// `None` if the cluster cannot be asked.
    fn read_back(&self, id: &str, forecast: &Forecast, signals: &mut Signals) -> Option<ReadBack> {
        let live = self.shared.live().ok()?;
        let entry = |configuration| QueueEntry { id, live: &live, configuration, shared: self.shared };
        // Where a filter saves every job, the cache is enough to see that.
        let cached = live.cached();
        if cached.as_ref().is_some_and(|cached| matches!(entry(cached).look(), ReadBack::Clear)) {
            return Some(ReadBack::Clear);
        }
        let entry = entry(self.configuration()?);
        let has_rescue = |blockage: &Blockage| forecast.rescues(&blockage.partitions);
        Some(match entry.await_reason(signals, has_rescue) {
            ReadBack::Stuck(it)
                if (has_rescue(&it) || self.stops(&forecast.base, &it)) && !signals.any_came() =>
            {
                entry.withdraw(it)
            }
            other => other,
        })
    }

    fn stops(&self, variant: &Variant, blockage: &Blockage) -> bool {
        blockage.slurm == Agreement::Given && self.stop != Stop::Never && !is_for_later(&variant.request)
    }

    /// A number that a wrapper prints, or another cluster's job, is not this job.
    fn is_local(&self, job: &Queued, variant: &Variant) -> bool {
        (!job.is_bare || variant.has(Opt::Parsable))
            && (job.cluster.is_none() || job.cluster == self.site.config.cluster_name)
    }

    /// Whether a job that a filter may change can be adjusted before it is queued. One that would be stranded
    /// need not be, as it can be read back. One that would start cannot be, so the controller is asked where it
    /// would go. That shows nothing else of what the filter did, so the edit must cost nothing where it is needless.
    fn lands_as_assumed(&self, forecast: &Forecast, signals: &mut Signals) -> Result<bool, Failure> {
        let base = &forecast.base;
        let is_harmless = |rescue: &Variant| {
            let mut own = rescue.report.adjustments.iter().filter(|it| !base.report.adjustments.contains(it));
            own.all(|adjustment| adjustment.change.option == Opt::Mincpus)
        };
        if base.is_stranded
            || !forecast.rescue.as_ref().is_some_and(is_harmless)
            || !self.typed.forwards_options()
        {
            return Ok(false);
        }
        let mut sbatch = self.start(base, &self.call(base).as_test(), true, signals)?;
        // A wrapper that drops the option has made the submission.
        if sbatch.queued(signals)?.is_some_and(|job| !job.is_bare || base.has(Opt::Parsable)) {
            sbatch.release();
            signals::end_as(sbatch.end(signals)?);
        }
        sbatch.end(signals)?;
        Ok(DryRun::partition(&sbatch.errors())
            .is_some_and(|name| base.partitions.iter().any(|it| it == name)))
    }

    /// Where sfit needs to hear sbatch, it keeps the silence that the user asked for by itself.
    fn start(
        &self,
        variant: &Variant,
        call: &SbatchCall,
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

    fn call<'v>(&'v self, variant: &'v Variant) -> &'v SbatchCall {
        variant.call.as_ref().unwrap_or(self.typed)
    }

    fn configuration(&self) -> Option<&Snapshot> {
        self.configuration.get_or_init(|| self.shared.live().ok()?.renew().ok()).as_ref()
    }

    /// Makes the forecast again on what the cluster says now. Failing that it drops the rescue, and returns false.
    fn refresh(&self, forecast: &mut Forecast) -> bool {
        // A slurm.conf is taken at its word only where there is no controller to ask.
        let source = self.site.origin.source;
        if source == SiteSource::Live || (source == SiteSource::Files && self.shared.live().is_err()) {
            return true;
        }
        let again = || {
            let site = self.configuration()?.site(Path::new(LIVE), SiteSource::Cached).ok()?;
            let script = Script::find(self.site, self.shared.script_options().ok()?).ok()?;
            let cli_filter = self.shared.cli_filter(self.site).ok()?;
            let cluster = Cluster::hosting(site.into(), self.shared.slurm, script, cli_filter);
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
