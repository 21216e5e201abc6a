//! A change to a site, as `replay` and `diff` are given it.

use std::fmt::Display;
use std::path::PathBuf;

use serde::Serialize;

use super::output::{self, Failure, Format};
use super::shared::Shared;
use crate::doctor;
use crate::engine::Engine;
use crate::job_submit::ScriptKind;
use crate::predict::Cluster;
use crate::replay::Comparison;
use crate::report::Diagnostic;
use crate::report::text::Text;
use crate::rules::{RuleStanding, Rules};
use crate::site::Site;
use crate::slurm::release::Version;

pub const HELP: &str = "`--site` and `--slurm` say what there is today. `--policy`, `--job-submit` and `--cli-filter` are changes.";

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct ChangeArgs {
    /// The changed site. It keeps today's accounts and scripts unless it has its own
    #[arg(long, value_name = "PATH")]
    new_site: Option<PathBuf>,
    /// The release to change to
    #[arg(long, value_name = "RELEASE")]
    new_slurm: Option<Version>,
    /// A policy that is in force today, and that `--policy` replaces
    #[arg(long, value_name = "FILE")]
    old_policy: Vec<String>,
    /// Apply the built-in rules, as a part of the change
    #[arg(long)]
    adjust: bool,
}

/// Both sides, idle. Each thread makes its own comparison of them.
pub struct Sides {
    pub today: (&'static Cluster, Shared),
    pub changed: (&'static Cluster, Shared),
    adjust: bool,
    /// Why slurmctld would not start with the change.
    pub start_failures: Vec<Diagnostic>,
}

impl ChangeArgs {
    pub fn is_empty(&self, shared: &Shared) -> bool {
        let files = [&self.new_site, &shared.job_submit, &shared.cli_filter];
        files.iter().all(|file| file.is_none())
            && self.new_slurm.is_none()
            && self.old_policy.is_empty()
            && shared.policy.is_empty()
            && !self.adjust
    }

    pub fn sides(&self, shared: &Shared) -> Result<Sides, Failure> {
        let changed = Shared { idle: true, ..shared.clone() };
        let (policy, policies) = (self.old_policy.clone(), Default::default());
        let today = Shared { job_submit: None, cli_filter: None, policy, policies, ..changed.clone() };
        let old = today.cluster()?;
        let changed = Shared { slurm: self.new_slurm.or(Some(old.version)), ..changed };
        let new = changed.cluster_of(match &self.new_site {
            Some(path) => with_the_rest(Site::open(path)?, old.site()).into(),
            None => old.site().clone(),
        })?;
        let mut start_failures = doctor::new_start_failures(old.model(), new.model());
        if let Some(failure) = load_failure(new, &changed)?
            && load_failure(old, &today)?.is_none()
        {
            start_failures.push(failure);
        }
        let sides =
            Sides { today: (old, today), changed: (new, changed), adjust: self.adjust, start_failures };
        // A policy that does not load is one error, and not one for each job.
        sides.comparison()?;
        Ok(sides)
    }
}

fn load_failure(cluster: &Cluster, shared: &Shared) -> Result<Option<Diagnostic>, Failure> {
    let mut scripts = shared.scripts_to_examine(cluster.site(), cluster.version)?.into_iter();
    let script = scripts.find(|script| script.options.kind == ScriptKind::JobSubmit);
    Ok(script.and_then(|script| doctor::load_failure(cluster.site(), cluster.model().release, script)))
}

/// A new slurm.conf changes neither the accounting database nor the scripts beside it.
fn with_the_rest(mut new: Site, today: &Site) -> Site {
    if new.accounting.associations.is_none() && new.accounting.qos.is_none() {
        new.accounting = today.accounting.clone();
    }
    new.origin.user = new.origin.user.or(today.origin.user.clone());
    new.origin.job_submit_file = new.origin.job_submit_file.or(today.origin.job_submit_file.clone());
    if new.cli_filter_script().is_none() && today.cli_filter_script().is_some() {
        new.origin.folder.clone_from(&today.origin.folder);
    }
    new
}

impl Sides {
    /// Prints what a comparison found, after any reason why the controller would not start at all.
    pub fn print<T: Display + Serialize>(&self, found: &T, format: Format) -> Result<bool, Failure> {
        #[derive(Serialize)]
        struct Whole<'a, T> {
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            start_failures: &'a [Diagnostic],
            #[serde(flatten)]
            found: &'a T,
        }
        let first = self.start_failures.iter().map(|it| Text::default().coded(it) + "\n");
        match format {
            Format::Text => output::print(&first.chain([found.to_string()]).collect::<String>()),
            Format::Json => output::print_json(&Whole { start_failures: &self.start_failures, found }),
        }
    }

    pub fn comparison(&self) -> Result<Comparison<'static>, Failure> {
        let engine = |(cluster, shared): &(&'static Cluster, Shared), built_in: bool| {
            let rules = if built_in { shared.rules()? } else { without_built_in(shared.rules()?)? };
            let adjust = !shared.no_adjust && (built_in || rules.has_policy());
            Ok::<_, Failure>(Engine { rules, adjust, suggest: false, ..Engine::new(cluster) })
        };
        Ok(Comparison { today: engine(&self.today, false)?, changed: engine(&self.changed, self.adjust)? })
    }
}

/// A policy alone shows its own effects, unless its effect is to run the built-in rules.
fn without_built_in(mut rules: Rules) -> Result<Rules, Failure> {
    let built_in = rules
        .entries()
        .iter()
        .filter(|entry| entry.standing == RuleStanding::BuiltIn && !rules.charge_for_memory);
    let names: Vec<_> = built_in.map(|entry| entry.name.clone()).collect();
    names.iter().try_for_each(|name| rules.disable(name))?;
    Ok(rules)
}
