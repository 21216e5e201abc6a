//! Runs a site's filters where Slurm runs them, and shows their scripts what Slurm would.

mod call;
mod client;
pub mod fields;
mod library;
mod loaded;
pub mod plugins;
mod run;
mod states;
#[cfg(test)]
mod tests;
mod update;
mod value;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use call::CLIENT_ERROR;
use client::ClientOptions;
use loaded::LoadedScript;
pub use run::{End, Owner, Run, ScriptSlip};
pub use update::{as_recorded, keep_script, recorded, update, updated};
pub use value::{INFINITE, NO_VAL, Value, Width};
use view::Sender;

use crate::job::{JobDesc, User};
use crate::request::Request;
use crate::sandbox::{LuaDialect, LuaError, LuaFault, LuaFile, LuaVersion, Sandbox, SandboxSettings};
use crate::site::{QueuedJob, STUBS, Site};
use crate::slurm::Release;

/// Which of a site's two scripts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ScriptKind {
    #[default]
    JobSubmit,
    CliFilter,
}

impl ScriptKind {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::JobSubmit => "job_submit.lua",
            Self::CliFilter => "cli_filter.lua",
        }
    }

    /// Those without which Slurm does not take it.
    fn functions(self) -> &'static [&'static str] {
        match self {
            Self::JobSubmit => &["slurm_job_submit", "slurm_job_modify"],
            Self::CliFilter => &["slurm_cli_setup_defaults", "slurm_cli_pre_submit", "slurm_cli_post_submit"],
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct ScriptOptions {
    pub kind: ScriptKind,
    /// A script to run in place of the site's.
    pub file: Option<PathBuf>,
    /// Its `modules` are how a layer below supplies `require "sfit"`.
    pub sandbox: SandboxSettings,
    /// The controller's Lua. Without it, the stubs file, the script itself and then the release decide.
    pub lua: Option<LuaVersion>,
}

/// What the host and a module that a script has loaded tell each other, as data of the Lua state.
#[derive(Debug, Default)]
pub struct Guest {
    /// Of the user whose job the script is given.
    pub groups: Option<Vec<String>>,
    /// What went wrong in the module, which only logs that and lets the job through.
    pub failures: Vec<String>,
}

/// A script, with what it is run with.
#[derive(Debug, Clone)]
pub struct Script {
    pub source: LuaFile,
    pub options: ScriptOptions,
}

impl Script {
    /// The script that the options name, or else the site's own, if that can be read.
    /// Its folder is the sandbox's, and a stubs file there comes before any others.
    pub fn find(site: &Site, mut options: ScriptOptions) -> Result<Option<Self>, LuaError> {
        let own = || match options.kind {
            ScriptKind::JobSubmit => LuaFile::read(site.job_submit_script()?).ok(),
            ScriptKind::CliFilter => LuaFile::read(site.cli_filter_script()?).ok(),
        };
        let Some(source) = options.file.as_ref().map(LuaFile::open).transpose()?.or_else(own) else {
            return Ok(None);
        };
        let stubs = source.path.with_file_name(STUBS);
        if stubs.exists() {
            options.sandbox.stubs.insert(0, LuaFile::open(stubs)?);
        }
        let folder = source.path.parent().filter(|folder| !folder.as_os_str().is_empty());
        options.sandbox.folder = Some(folder.unwrap_or(Path::new(".")).to_owned());
        Ok(Some(Self { source, options }))
    }
}

/// One script on one site. Share it between threads: each loads the script once, when it first needs it.
#[derive(Debug)]
pub struct Host<'a> {
    site: &'a Site,
    release: &'static Release,
    script: LuaFile,
    options: ScriptOptions,
    /// What each thread knows this host's state by.
    identity: Arc<()>,
}

impl<'a> Host<'a> {
    pub fn new(site: &'a Site, release: &'static Release, script: LuaFile, options: ScriptOptions) -> Self {
        Self { site, release, script, options, identity: Arc::new(()) }
    }

    pub fn release(&self) -> &'static Release {
        self.release
    }

    pub fn script(&self) -> &LuaFile {
        &self.script
    }

    pub fn kind(&self) -> ScriptKind {
        self.options.kind
    }

    /// Calls a cli_filter.lua on one component of a request, and returns the request as it leaves it.
    pub fn filter(&self, request: &Request, component: usize, user: &User) -> (Request, Run) {
        let mut options = ClientOptions::new(request, component);
        let sender = Sender { user, request: Some((request, component)) };
        let run = self.with_state(|loaded| loaded.filter(self, &mut options, sender));
        (options.request, run)
    }

    /// Calls `slurm_job_submit` on one component of a request, and leaves its edits in `job`.
    pub fn submit(&self, job: &mut JobDesc, user: &User, request: &Request, component: usize) -> Run {
        // The controller does both before it calls the script.
        if user.uid != Some(0) {
            job.carried.remove("priority");
        }
        fields::note_defaults(job);
        self.run(job, Sender { user, request: Some((request, component)) }, None)
    }

    /// Calls `slurm_job_modify` on a change, made by [`update`], that `user` asks for to a queued job.
    pub fn modify(&self, change: &mut JobDesc, user: &User, queued: &QueuedJob) -> Run {
        fields::note_defaults(change);
        self.run(change, Sender { user, request: None }, Some(queued))
    }

    fn run(&self, job: &mut JobDesc, sender: Sender, queued: Option<&QueuedJob>) -> Run {
        self.with_state(|loaded| loaded.run(self, job, sender, queued))
    }

    fn with_state(&self, call: impl FnOnce(&LoadedScript) -> Result<Run, LuaError>) -> Run {
        let end = match &*states::of(&self.identity, || LoadedScript::new(self)) {
            Ok(loaded) => {
                let run = call(loaded);
                if run.is_err() || loaded.is_spent() {
                    states::discard(&self.identity);
                }
                match run {
                    Ok(run) => return run,
                    Err(failure) => End::Stopped(failure),
                }
            }
            Err(failure @ LuaError { fault: LuaFault::Error(_), .. }) => End::NotLoaded(failure.clone()),
            Err(failure) => End::Stopped(failure.clone()),
        };
        Run { end, ..Run::default() }
    }

    fn dialect(&self, sandbox: &Sandbox) -> Result<LuaDialect, LuaError> {
        let stubbed = sandbox.stubs()?.raw_get::<Option<String>>("lua")?.and_then(|text| text.parse().ok());
        let usual = if self.release.lua_5_1_assumed { LuaVersion::V51 } else { LuaVersion::V54 };
        Ok(match self.options.lua.or(stubbed) {
            Some(version) => LuaDialect::Certain(version),
            None => LuaDialect::Assumed(LuaVersion::needed_by(&self.script.text).unwrap_or(usual)),
        })
    }
}
