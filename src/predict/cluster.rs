//! What predictions are made against.

use std::sync::Arc;

use self_cell::self_cell;

use crate::job_submit::{Host, Script};
use crate::model::{Doubt, Model, Occupancy};
use crate::request::{Dialect, Plugins};
use crate::site::{Gap, JobSubmitPlugin, PluginOptions, Site};
use crate::slurm::Release;
use crate::slurm::release::Version;

/// A site under a version of Slurm. Build it once and share it between threads.
#[derive(Debug)]
pub struct Cluster {
    on_site: OnSite,
    /// Those that sfit can run or model, in order.
    pub(super) plugins: Vec<JobSubmitPlugin>,
    /// The filters that it cannot.
    pub(super) hidden: Vec<Gap>,
    pub version: Version,
    /// That version as a report names it.
    pub(crate) series: String,
    /// `Loaded` if the site's load is known. Set it to `Idle` to ignore that.
    pub(crate) occupancy: Occupancy,
    /// How its sbatch reads options.
    pub dialect: Dialect,
    /// What could change any answer.
    pub(crate) unchecked: Vec<Doubt>,
    /// What is missing from the site that may make a job seem not to fit.
    pub(super) blind_spot: Option<Gap>,
}

self_cell!(
    struct OnSite {
        owner: Arc<Site>,
        #[covariant]
        dependent: Predictors,
    }
    impl {Debug}
);

#[derive(Debug)]
struct Predictors<'a> {
    model: Model<'a>,
    job_submit: Option<Host<'a>>,
    cli_filter: Option<Host<'a>>,
}

impl Cluster {
    /// As the controller judges a job that is past every filter.
    pub(crate) fn unfiltered(site: Arc<Site>, version: Option<Version>) -> Self {
        Self::with_scripts(site, version, None, None)
    }

    /// With these as its job_submit.lua and cli_filter.lua.
    pub(crate) fn with_scripts(
        site: Arc<Site>,
        version: Option<Version>,
        script: Option<Script>,
        cli_filter: Option<Script>,
    ) -> Self {
        let version = version.or(site.version).unwrap_or(Release::newest().version);
        let mut gaps = site.gaps();
        gaps.retain(|gap| *gap != Gap::JobSubmitScript);
        if script.is_none() && site.config.job_submit_plugins.iter().any(|plugin| plugin == "lua") {
            gaps.insert(0, Gap::JobSubmitScript);
        }
        gaps.retain(|gap| cli_filter.is_none() || *gap != Gap::CliFilterPlugin("lua".into()));
        let (hidden, gaps): (Vec<_>, Vec<_>) = gaps.into_iter().partition(Gap::is_filter);
        let mut modelled: Vec<_> =
            site.config.job_submit_plugins.iter().filter_map(|name| JobSubmitPlugin::named(name)).collect();
        if script.is_some() && !modelled.contains(&JobSubmitPlugin::Lua) {
            modelled.push(JobSubmitPlugin::Lua);
        }
        let mut unchecked: Vec<Doubt> = gaps.iter().cloned().map(Doubt::Site).collect();
        let release = version.release();
        unchecked.extend(Doubt::of_version(version));
        let on_site = OnSite::new(site.clone(), |site| {
            let host = |script: Script| Host::new(site, release, script.source, script.options);
            Predictors {
                model: Model::new(site, release),
                job_submit: script.map(host),
                cli_filter: cli_filter.map(host),
            }
        });
        Self {
            on_site,
            plugins: modelled,
            hidden,
            version,
            series: version.series().to_string(),
            occupancy: if site.load.is_some() { Occupancy::Loaded } else { Occupancy::Idle },
            dialect: Dialect { release, plugins: plugins(&site.origin.plugin_options) },
            unchecked,
            blind_spot: gaps.into_iter().find(Gap::hides_capacity),
        }
    }

    pub(crate) fn site(&self) -> &Arc<Site> {
        self.on_site.borrow_owner()
    }

    pub(crate) fn model(&self) -> &Model<'_> {
        &self.on_site.borrow_dependent().model
    }

    /// The site's job_submit.lua, if it is run.
    pub(crate) fn script(&self) -> Option<&Host<'_>> {
        self.on_site.borrow_dependent().job_submit.as_ref()
    }

    pub(crate) fn cli_filter(&self) -> Option<&Host<'_>> {
        self.on_site.borrow_dependent().cli_filter.as_ref()
    }

    /// Whether a filter that sfit cannot run may rewrite jobs.
    pub(crate) fn has_hidden_filter(&self) -> bool {
        !self.hidden.is_empty()
    }
}

fn plugins(options: &PluginOptions) -> Plugins {
    match options {
        PluginOptions::None => Plugins::None,
        PluginOptions::Unknown => Plugins::Unknown,
        PluginOptions::Known(options) => Plugins::Known(
            options
                .iter()
                .map(|option| format!("{}{}", option.name, if option.takes_value { "=" } else { "" }))
                .collect(),
        ),
    }
}
