//! The options that every command takes, and what they set up.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;

use super::output::Failure;
use crate::engine::Engine;
use crate::job::User;
use crate::model::Occupancy;
use crate::predict::Cluster;
use crate::rules::Rules;
use crate::site::Site;
use crate::slurm::release::Version;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// A slurm.conf, a folder that holds one, a snapshot, or `demo` [default: the cluster at hand]
    #[arg(long, global = true, env = "SFIT_SITE", value_name = "PATH")]
    pub site: Option<PathBuf>,
    /// The Slurm release, such as 24.11 [default: the site's, else the newest modelled]
    #[arg(long, global = true, env = "SFIT_SLURM", value_name = "RELEASE")]
    pub slurm: Option<Version>,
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
}

impl Shared {
    /// It lasts as long as the process, which saves taking it apart.
    pub fn site(&self) -> Result<&'static Site, Failure> {
        let Some(path) = &self.site else {
            let help = "give `--site` a slurm.conf or a snapshot, or try `--site demo`";
            return Err(Failure::new("there is no cluster at hand").help(help));
        };
        Ok(Box::leak(Box::new(Site::open(path)?)))
    }

    pub fn cluster(&self) -> Result<&'static Cluster<'static>, Failure> {
        let mut cluster = Cluster::new(self.site()?, self.slurm);
        if self.idle {
            cluster.occupancy = Occupancy::Idle;
        }
        Ok(Box::leak(Box::new(cluster)))
    }

    /// The rules in force. Each thread needs its own.
    pub fn rules(&self) -> Result<Rules, Failure> {
        Ok(Rules::default())
    }

    pub fn engine(&self, cluster: &'static Cluster<'static>) -> Result<Engine<'static>, Failure> {
        Ok(Engine { rules: self.rules()?, adjust: !self.no_adjust, ..Engine::new(cluster) })
    }

    /// Who submits where a request does not say: `--user`, or whoever took the snapshot.
    pub fn named_user(&self, site: &Site) -> Option<User> {
        let known = site.origin.user.clone();
        match &self.user {
            Some(name) if known.as_ref().is_none_or(|user| user.name.as_ref() != Some(name)) => {
                Some(User { name: Some(name.clone()), ..User::default() })
            }
            _ => known,
        }
    }

    /// The same, or else whoever runs sfit.
    pub fn user(&self, site: &Site) -> User {
        self.named_user(site).unwrap_or_else(|| User {
            name: std::env::var("USER").ok(),
            uid: Some(rustix::process::getuid().as_raw()),
            groups: None,
        })
    }
}
