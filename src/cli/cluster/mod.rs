//! The cluster at hand, as Slurm's own commands show it.

mod ask;
mod cache;
mod cache_format;
pub mod command;
pub mod identity;
pub mod test_only;

use std::path::{Path, PathBuf};
use std::time::Duration;

use thiserror::Error;

pub use self::ask::{ClusterAnswers, Depth};
use self::cache::{Cache, CacheTurn};
use self::command::{on_path, output};
use crate::cli::output::Failure;
use crate::site::{Site, SiteError, SiteSource, Snapshot};

/// What errors call the folder of files that were never saved.
pub const LIVE: &str = "(cluster)";

#[derive(Debug, Error)]
pub enum ClusterError {
    #[error("there is no cluster here: `scontrol` is not on PATH")]
    NoCluster,
    #[error("`{0}` is not on PATH")]
    NoCommand(&'static str),
    #[error("`{command}` gave no answer in {} s", patience.as_secs_f32())]
    TimedOut { command: String, patience: Duration },
    #[error("the controller timed out in the last two minutes")]
    Silent,
    #[error("`{command}` failed: {why}")]
    Failed { command: String, why: String },
    #[error("the cluster shows neither its nodes nor its partitions: {0}")]
    Private(String),
    #[error(transparent)]
    Site(#[from] SiteError),
}

impl ClusterError {
    fn is_denial(&self) -> bool {
        matches!(self, Self::Failed { why, .. } if why.contains("permission denied"))
    }

    /// The same, with advice.
    pub fn failure(self) -> Failure {
        let help = match self {
            Self::NoCluster => "name a slurm.conf or a snapshot with `--site PATH`, or try `--site demo`",
            Self::TimedOut { .. } => {
                "the controller may be down or busy; `--controller-timeout SECONDS` waits longer"
            }
            _ => "`--site PATH` reads a slurm.conf or a snapshot, and needs no controller",
        };
        Failure::new(self).help(help)
    }
}

/// A way to ask the cluster.
pub struct Live<'a> {
    scontrol: PathBuf,
    /// Whose associations to fetch, if not the caller's.
    user: Option<&'a str>,
    /// How long each command may take.
    patience: Duration,
    /// Whether a time-out spares later commands the same wait.
    remembers_silence: bool,
}

impl<'a> Live<'a> {
    pub fn new(
        user: Option<&'a str>,
        patience: Duration,
        remembers_silence: bool,
    ) -> Result<Self, ClusterError> {
        Ok(Self {
            scontrol: on_path("scontrol").next().ok_or(ClusterError::NoCluster)?,
            user,
            patience,
            remembers_silence,
        })
    }

    /// The configuration, from the cache if that is fresh. The site's source says which it was.
    pub fn configuration(&self) -> Result<Site, ClusterError> {
        let cache = Cache::new(&self.scontrol, self.user);
        let cached = || cache.as_ref()?.read()?.site(Path::new(LIVE), SiteSource::Cached).ok();
        if let Some(site) = cached() {
            return Ok(site);
        }
        // The process whose turn it is may wait in vain for the database and still succeed.
        let turn = cache.as_ref().map(|cache| cache.wait_for_turn(self.patience * 2));
        match (cached(), &turn) {
            (Some(site), _) => Ok(site),
            (None, Some(CacheTurn::Missed)) => {
                Err(ClusterError::TimedOut { command: "scontrol".into(), patience: self.patience * 2 })
            }
            (None, _) => self.afresh(Depth::Configuration),
        }
    }

    /// The cluster as it answers now.
    pub fn afresh(&self, depth: Depth) -> Result<Site, ClusterError> {
        let (folder, (snapshot, lasting)) = (Path::new(LIVE), self.ask_and_cache(depth)?);
        let mut site = match depth {
            Depth::Configuration => lasting.site(folder, SiteSource::Cached)?,
            Depth::Load | Depth::SettledLoad => snapshot.site(folder, SiteSource::Live)?,
        };
        site.origin.source = SiteSource::Live;
        Ok(site)
    }

    /// The files of the configuration, if the cache has them.
    pub fn cached(&self) -> Option<Snapshot> {
        Cache::new(&self.scontrol, self.user)?.read()
    }

    /// The files of the configuration as it is now.
    pub fn renew(&self) -> Result<Snapshot, ClusterError> {
        Ok(self.ask_and_cache(Depth::Configuration)?.1)
    }

    /// The controller's record of one job.
    pub fn job(&self, id: &str) -> Result<String, ClusterError> {
        self.unless_silent(|| output(&self.scontrol, &["-d", "show", "job", id], self.patience))
    }

    /// Whether every node of these partitions is in service and has no job. `~` marks one that is powered down.
    pub fn is_idle(&self, partitions: &[String]) -> bool {
        let options = ["--noheader", "--format=%T", "--partition", &partitions.join(",")];
        let states = self.beside("sinfo").and_then(|sinfo| output(&sinfo, &options, self.patience));
        states.is_ok_and(|states| {
            !states.is_empty() && states.lines().all(|state| matches!(state, "idle" | "idle~"))
        })
    }

    /// What the accounts have of one job, with `|` between the columns.
    pub fn past_job(&self, id: &str, options: &[&str]) -> Result<String, ClusterError> {
        output(&self.beside("sacct")?, &[&["--parsable2", "--jobs", id], options].concat(), self.patience)
    }

    /// A job that has started is left alone.
    pub fn cancel_pending(&self, id: &str) -> Result<(), ClusterError> {
        output(&self.beside("scancel")?, &["--state=PENDING", id], self.patience).map(drop)
    }

    /// All the answers, and the part of them that is cached.
    fn ask_and_cache(&self, depth: Depth) -> Result<(Snapshot, Snapshot), ClusterError> {
        let snapshot = self.unless_silent(|| self.ask(depth))?.snapshot;
        let lasting = snapshot.without_state(Path::new(LIVE))?;
        Cache::new(&self.scontrol, self.user).inspect(|cache| cache.write(&lasting));
        Ok((snapshot, lasting))
    }

    fn unless_silent<T>(&self, ask: impl FnOnce() -> Result<T, ClusterError>) -> Result<T, ClusterError> {
        let cache = self.remembers_silence.then(|| Cache::new(&self.scontrol, self.user)).flatten();
        if cache.as_ref().is_some_and(Cache::was_silent) {
            return Err(ClusterError::Silent);
        }
        let answer = ask();
        cache.filter(|_| matches!(answer, Err(ClusterError::TimedOut { .. }))).inspect(Cache::note_silence);
        answer
    }
}
