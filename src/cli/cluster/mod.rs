//! The cluster at hand, as Slurm's own commands show it.

mod ask;
mod cache;
mod cache_format;
pub mod command;

use std::path::{Path, PathBuf};
use std::time::Duration;

use thiserror::Error;

pub use self::ask::{Answers, Depth};
use self::cache::{Cache, Turn};
use self::command::on_path;
use super::output::Failure;
use crate::site::{Site, SiteError, Source};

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
}

impl<'a> Live<'a> {
    pub fn new(user: Option<&'a str>, patience: Duration) -> Result<Self, ClusterError> {
        Ok(Self { scontrol: on_path("scontrol").next().ok_or(ClusterError::NoCluster)?, user, patience })
    }

    /// The configuration, from the cache if that is fresh. The site's source says which it was.
    pub fn configuration(&self) -> Result<Site, ClusterError> {
        let cache = Cache::new(&self.scontrol, self.user);
        let cached = || cache.as_ref()?.read()?.site(Path::new(LIVE), Source::Cached).ok();
        if let Some(site) = cached() {
            return Ok(site);
        }
        // The process whose turn it is may wait in vain for the database and still succeed.
        let turn = cache.as_ref().map(|cache| cache.wait_for_turn(self.patience * 2));
        match (cached(), &turn) {
            (Some(site), _) => Ok(site),
            (None, Some(Turn::Missed)) => {
                Err(ClusterError::TimedOut { command: "scontrol".into(), patience: self.patience * 2 })
            }
            (None, _) => self.afresh(Depth::Configuration),
        }
    }

    /// The cluster as it answers now. The cache is renewed on the way.
    pub fn afresh(&self, depth: Depth) -> Result<Site, ClusterError> {
        let (folder, snapshot) = (Path::new(LIVE), self.ask(depth)?.snapshot);
        let lasting = snapshot.without_state(folder)?;
        let mut site = match depth {
            Depth::Configuration => lasting.site(folder, Source::Cached)?,
            Depth::Load | Depth::SettledLoad => snapshot.site(folder, Source::Live)?,
        };
        site.origin.source = Source::Live;
        if let Some(cache) = Cache::new(&self.scontrol, self.user) {
            cache.write(&lasting);
        }
        Ok(site)
    }
}
