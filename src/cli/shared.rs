//! The options that every command takes, and what they set up.

use std::env;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use clap::builder::BoolishValueParser;

use super::cluster::{ClusterError, Depth, Live, identity};
use super::output::Failure;
use crate::engine::Engine;
use crate::job::User;
use crate::job_submit::{self, Script, ScriptKind};
use crate::model::Occupancy;
use crate::module;
use crate::policy;
use crate::predict::Cluster;
use crate::rules::Rules;
use crate::sandbox::{Coverage, LuaFile, LuaVersion, SandboxSettings};
use crate::site::Site;
use crate::slurm::release::Version;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Shared options")]
#[group(skip)]
pub struct Shared {
    /// A slurm.conf, a folder that holds one, a snapshot, or `demo` [default: the cluster at hand]
    #[arg(long, global = true, env = "SFIT_SITE", value_name = "PATH")]
    pub site: Option<PathBuf>,
    /// The Slurm release, such as 24.11 [default: the site's, else the newest modelled]
    #[arg(long, global = true, env = "SFIT_SLURM", value_name = "RELEASE")]
    pub slurm: Option<Version>,
    /// A Lua policy: a file, or the name of one that sfit ships. Repeat it for several
    #[arg(long, global = true, env = "SFIT_POLICY", value_name = "FILE", value_delimiter = ':')]
    pub policy: Vec<String>,
    /// Read once, since one may be a pipe.
    #[arg(skip)]
    pub policies: OnceLock<Result<Vec<LuaFile>, Failure>>,
    /// Where to tally the lines of Lua that run.
    #[arg(skip)]
    pub coverage: Option<Coverage>,
    /// Who submits
    #[arg(long, global = true, env = "SFIT_USER", value_name = "NAME")]
    pub user: Option<String>,
    /// Predict the request as written
    #[arg(long, global = true, env = "SFIT_NO_ADJUST", value_parser = BoolishValueParser::new())]
    pub no_adjust: bool,
    /// Ask the cluster for its load
    #[arg(long, global = true, env = "SFIT_NOW", value_parser = BoolishValueParser::new())]
    pub now: bool,
    /// Ignore the load in a snapshot
    #[arg(long, global = true, env = "SFIT_IDLE", value_parser = BoolishValueParser::new())]
    pub idle: bool,
    /// A job_submit.lua to run in place of the site's
    #[arg(long, global = true, env = "SFIT_JOB_SUBMIT", value_name = "FILE")]
    pub job_submit: Option<PathBuf>,
    /// A cli_filter.lua to run in place of the site's
    #[arg(long, global = true, env = "SFIT_CLI_FILTER", value_name = "FILE")]
    pub cli_filter: Option<PathBuf>,
    /// What the controller's machine would answer job_submit.lua, besides the stubs.lua next to it
    #[arg(long, global = true, env = "SFIT_STUBS", value_name = "FILE")]
    pub stubs: Option<PathBuf>,
    /// The controller's Lua: 5.1, 5.3 or 5.4 [default: what the script or the release suggests]
    #[arg(long, global = true, env = "SFIT_LUA", value_name = "VERSION")]
    pub lua: Option<LuaVersion>,
    /// Let job_submit.lua really run commands, and read and write any file
    #[arg(long, global = true, env = "SFIT_TRUST_LUA", value_parser = BoolishValueParser::new())]
    pub trust_lua: bool,
    /// How long to wait for each answer of the cluster [default: 10]
    #[arg(long, global = true, env = "SFIT_CONTROLLER_TIMEOUT", value_name = "SECONDS", value_parser = seconds)]
    pub controller_timeout: Option<Duration>,
    /// Whether a cluster that has just failed to answer is left alone for a while.
    #[arg(skip)]
    pub spares_silent_cluster: bool,
}

impl Shared {
    pub fn site(&self) -> Result<Arc<Site>, Failure> {
        let site = match (&self.site, self.now) {
            (Some(path), false) => Site::open(path)?,
            (Some(path), true) => {
                let message =
                    format!("`--now` asks the cluster at hand, but the site is `{}`", path.display());
                return Err(Failure::new(message).help("leave out `--now`, or `--site` and SFIT_SITE"));
            }
            (None, false) => self.live()?.configuration().map_err(ClusterError::failure)?,
            (None, true) => self.ask_cluster(Depth::Load)?,
        };
        Ok(Arc::new(site))
    }

    pub fn live(&self) -> Result<Live<'_>, Failure> {
        Live::new(self.user.as_deref(), self.patience(), self.spares_silent_cluster)
            .map_err(ClusterError::failure)
    }

    /// The cluster at hand as it answers now, whatever `--site` says.
    pub fn ask_cluster(&self, depth: Depth) -> Result<Site, Failure> {
        self.live()?.afresh(depth).map_err(ClusterError::failure)
    }

    pub fn patience(&self) -> Duration {
        self.controller_timeout.unwrap_or(Duration::from_secs(10))
    }

    pub fn cluster(&self) -> Result<&'static Cluster, Failure> {
        self.cluster_of(self.site()?)
    }

    /// It lasts as long as the process, which saves taking it apart.
    pub fn cluster_of(&self, site: Arc<Site>) -> Result<&'static Cluster, Failure> {
        let (script, cli_filter) = (Script::find(&site, self.script_options()?)?, self.cli_filter(&site)?);
        let mut cluster = Cluster::hosting(site, self.slurm, script, cli_filter);
        if self.idle {
            cluster.occupancy = Occupancy::Idle;
        }
        Ok(Box::leak(Box::new(cluster)))
    }

    pub fn cli_filter(&self, site: &Site) -> Result<Option<Script>, Failure> {
        if self.cli_filter.is_none() && site.config.cli_filter_plugins.is_empty() {
            return Ok(None);
        }
        let (kind, file) = (ScriptKind::CliFilter, self.cli_filter.clone());
        Ok(Script::find(site, job_submit::ScriptOptions { kind, file, ..self.script_options()? })?)
    }

    /// job_submit.lua and cli_filter.lua, as far as the site has them. The first has a tally that its policies share.
    pub fn scripts_to_examine(&self, site: &Arc<Site>, version: Version) -> Result<Vec<Script>, Failure> {
        let mut options = self.script_options()?;
        options.sandbox.coverage = Some(Coverage::default());
        let script =
            Script::find(site, options)?.map(|script| module::supply(script, site.clone(), Some(version)));
        Ok(script.into_iter().chain(self.cli_filter(site)?).collect())
    }

    pub fn script_options(&self) -> Result<job_submit::ScriptOptions, Failure> {
        let stubs = self.stubs.iter().map(LuaFile::open).collect::<Result<_, _>>()?;
        let sandbox = SandboxSettings {
            stubs,
            trusted: self.trust_lua,
            coverage: self.coverage.clone(),
            ..SandboxSettings::default()
        };
        Ok(job_submit::ScriptOptions {
            kind: ScriptKind::JobSubmit,
            file: self.job_submit.clone(),
            sandbox,
            lua: self.lua,
        })
    }

    /// The rules in force. Each thread needs its own.
    pub fn rules(&self) -> Result<Rules, Failure> {
        Ok(policy::rules(
            self.policies()?,
            &SandboxSettings { coverage: self.coverage.clone(), ..SandboxSettings::default() },
        )?)
    }

    pub fn policies(&self) -> Result<&[LuaFile], Failure> {
        let named = self.policy.iter().filter(|name| !name.is_empty());
        let read = || named.map(|name| Ok(policy::find(name)?)).collect();
        self.policies.get_or_init(read).as_deref().map_err(Failure::clone)
    }

    pub fn engine<'c>(&self, cluster: &'c Cluster) -> Result<Engine<'c>, Failure> {
        Ok(Engine { rules: self.rules()?, adjust: !self.no_adjust, ..Engine::new(cluster) })
    }

    /// Who submits where a request does not say: `--user`, or whoever took the snapshot.
    pub fn named_user(&self, site: &Site) -> Option<User> {
        let known = site.origin.user.clone();
        let user = match &self.user {
            Some(name) if known.as_ref().is_none_or(|user| user.name.as_ref() != Some(name)) => {
                User { name: Some(name.clone()), ..User::default() }
            }
            _ => known?,
        };
        Some(identity::complete(user, site, self.patience()))
    }

    /// The same, or else whoever runs sfit.
    pub fn user(&self, site: &Site) -> User {
        self.named_user(site).unwrap_or_else(|| User {
            name: env::var("USER").ok(),
            uid: Some(rustix::process::getuid().as_raw()),
            groups: None,
        })
    }
}

/// Keeps a site for as long as the process lasts. To take a large one apart is a tenth of the time.
pub fn lasting(site: Site) -> &'static Arc<Site> {
    Box::leak(Box::new(Arc::new(site)))
}

/// The folder that an `XDG_*` variable names, or else the usual one under HOME.
pub fn user_folder(variable: &str, usual: &str) -> Option<PathBuf> {
    let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    folder(variable).or_else(|| Some(folder("HOME")?.join(usual)))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= 86400.0);
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds, above 0 and at most a day")
}
