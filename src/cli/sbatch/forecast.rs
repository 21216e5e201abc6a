//! What sfit expects of a submission, and the form that would rescue it.

use super::call::SbatchCall;
use super::variant::Variant;
use crate::cli::output::Failure;
use crate::cli::shared::Shared;
use crate::engine::Engine;
use crate::report::Verdict;
use crate::request::{Request, Submission};
use crate::rules::Reach;
use crate::site::{PluginOptions, Site};

pub struct Forecast {
    /// The request as typed, with whatever a policy does to it.
    pub base: Variant,
    /// The same with the rules' adjustments, where it would fail or be short-changed without them.
    pub rescue: Option<Variant>,
    /// Whether a wrapper or a plugin may change the job on its way to the queue.
    pub is_filtered: bool,
}

impl Forecast {
    pub fn new(
        mut engine: Engine<'_>,
        submission: &Submission,
        typed: &SbatchCall,
        shared: &Shared,
    ) -> Result<Self, Failure> {
        let cluster = engine.predictor.cluster();
        let request = Request::read(submission.clone(), cluster.dialect.clone());
        let user = shared.user(cluster.model().site);
        let variant = |engine: &Engine<'_>| Variant::new(engine, &request, &user, typed);
        let is_filtered = has_plugins(cluster.model().site) || typed.may_be_wrapper();

        engine.rules.reach = Reach::Rescue;
        let full = variant(&engine)?;
        if full.report.adjustments.is_empty() || full.is_against_policy() {
            return Ok(Self { base: full, rescue: None, is_filtered });
        }
        if full.call.is_none() {
            engine.adjust = false;
            let base = Variant { left_out: full.report.adjustments, ..variant(&engine)? };
            return Ok(Self { base, rescue: None, is_filtered });
        }
        // Without adjusting, the rules' edits are the first fix.
        match engine.rules.has_policy() {
            true => engine.rules.reach = Reach::Policy,
            false => engine.adjust = false,
        }
        let base = variant(&engine)?;
        let is_optional = base.report.adjustments != full.report.adjustments
            && base.call.is_some()
            && !base.is_against_policy();
        Ok(match is_optional {
            true => Self { base, rescue: Some(full), is_filtered },
            false => Self { base: full, rescue: None, is_filtered },
        })
    }

    /// Whether there is a rescue for a job that is stuck in these partitions.
    pub fn rescues(&self, partitions: &[String]) -> bool {
        self.rescue.is_some() && partitions == self.base.partitions
    }

    /// A refusal queues nothing, so Slurm can have the first word on that. A job that it takes is in the queue.
    pub fn rescue_comes_first(&self) -> bool {
        self.rescue.is_some() && self.base.report.verdict() != Verdict::Refused
    }
}

/// Even a job_submit.lua that sfit has run may answer otherwise on the controller's machine.
fn has_plugins(site: &Site) -> bool {
    !site.config.job_submit_plugins.is_empty()
        || !site.config.cli_filter_plugins.is_empty()
        || site.origin.plugin_options != PluginOptions::None
}
