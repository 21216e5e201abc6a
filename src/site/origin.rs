//! Where a site was read from, and what that source could not tell.

use std::fmt;
use std::path::PathBuf;

use super::Site;
use crate::job::User;

#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub source: SiteSource,
    /// Where its files are. For a live cluster, where its slurm.conf is.
    pub folder: Option<PathBuf>,
    /// The slurm.conf that it was read from.
    pub conf_file: Option<PathBuf>,
    /// The `job_submit.lua` in that folder, whether or not the configuration loads it.
    pub job_submit_file: Option<PathBuf>,
    pub plugin_options: PluginOptions,
    /// Who took the snapshot or asked the cluster: the default `--user`.
    pub user: Option<User>,
    /// Where jobs are submitted from, if the site is the cluster at hand and has AllocNodes.
    pub host: Option<String>,
    /// What the source lacked. [`Site::gaps`] adds what follows from the configuration.
    pub missing: Vec<Gap>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SiteSource {
    #[default]
    Files,
    Demo,
    Snapshot,
    /// The cluster at hand, as it answered within the last minutes.
    Cached,
    /// The cluster at hand, as it answered just now.
    Live,
}

impl SiteSource {
    /// Whether it is the cluster on which sfit runs.
    pub fn is_at_hand(self) -> bool {
        matches!(self, Self::Cached | Self::Live)
    }
}

/// The options that SPANK plugins add to sbatch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum PluginOptions {
    #[default]
    None,
    /// Plugins are loaded, and any option that sbatch does not have may be theirs.
    Unknown,
    Known(Vec<PluginOption>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PluginOption {
    /// Without its dashes: `container-image`.
    pub name: String,
    pub takes_value: bool,
}

/// Something that could change an answer and was not available. It displays as a phrase.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gap {
    /// One that sfit does not model.
    JobSubmitPlugin(String),
    /// The Lua plugin is loaded, and its script is not here.
    JobSubmitScript,
    CliFilterPlugin(String),
    /// A snapshot without `config.txt`: Slurm's defaults stand in.
    Settings,
    /// A snapshot without `nodes.txt`: each partition's totals are spread evenly over its nodes.
    Nodes,
    /// A snapshot without `partitions.txt`: the nodes say which partitions exist, but not their limits.
    Partitions,
    /// Partitions name nodes that `nodes.txt` does not show.
    SomeNodes,
    Key(UnknownKey),
}

/// A key of slurm.conf that no modelled release has: a slip, or a key of a later release.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnknownKey {
    pub key: String,
    /// The file and line of its first use.
    pub place: String,
    /// The key that it may be a slip for.
    pub meant: Option<&'static str>,
}

impl Gap {
    /// Whether sfit had to fill in part of the cluster, so that a job which does not fit may well fit the real one.
    pub fn hides_capacity(&self) -> bool {
        matches!(self, Self::Settings | Self::Nodes | Self::Partitions | Self::SomeNodes)
    }

    /// Whether it may rewrite a job, and so move it to another partition.
    pub fn is_filter(&self) -> bool {
        matches!(self, Self::JobSubmitPlugin(_) | Self::JobSubmitScript | Self::CliFilterPlugin(_))
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::JobSubmitPlugin(name) => write!(f, "the job_submit plugin `{name}`"),
            Self::JobSubmitScript => f.write_str("the site's job_submit.lua"),
            Self::CliFilterPlugin(name) => write!(f, "the cli_filter plugin `{name}`"),
            Self::Settings => f.write_str("the cluster's settings (no config.txt)"),
            Self::Nodes => f.write_str("each node's size, features and GRES (no nodes.txt)"),
            Self::Partitions => f.write_str("partition limits (no partitions.txt)"),
            Self::SomeNodes => f.write_str("nodes that partitions name and nodes.txt does not show"),
            Self::Key(UnknownKey { key, place, meant }) => {
                write!(f, "the key `{key}` at {place}, which no modelled Slurm accepts")?;
                meant.iter().try_for_each(|meant| write!(f, " (did you mean `{meant}`?)"))
            }
        }
    }
}

impl Site {
    /// What could change the answer for any job. Accounting data is the model's to report.
    pub(crate) fn gaps(&self) -> Vec<Gap> {
        self.hidden_filters().chain(self.origin.missing.iter().cloned()).collect()
    }
}
