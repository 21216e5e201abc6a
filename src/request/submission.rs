//! What a request is read from: the command with all that it is run with, and the options that it knows.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::options::plugins;
use crate::slurm::Release;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Command {
    #[default]
    Sbatch,
    Salloc,
    Srun,
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sbatch => "sbatch",
            Self::Salloc => "salloc",
            Self::Srun => "srun",
        }
    }
}

/// All that the command is run with.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Submission {
    pub command: Command,
    /// The words after the command's name, with the script's name and arguments if there are any.
    pub args: Vec<String>,
    /// `None` stands for a trivial script.
    pub script: Option<Vec<u8>>,
    pub env: Vec<(String, String)>,
    /// The folder that it is run in, if that is known.
    pub work_dir: Option<String>,
}

/// Which options there are.
#[derive(Debug, Clone)]
pub struct Dialect {
    pub(crate) release: &'static Release,
    pub(crate) plugins: Plugins,
}

impl From<&'static Release> for Dialect {
    fn from(release: &'static Release) -> Self {
        Self { release, plugins: Plugins::None }
    }
}

/// The options that a site's plugins add.
#[derive(Debug, Clone, Default)]
pub enum Plugins {
    #[default]
    None,
    /// Long names without dashes. One that needs a value ends in `=`: `container-image=`.
    Known(Arc<[String]>),
    /// Any long option that the command does not have may be a plugin's.
    Unknown,
}

impl Plugins {
    /// The options of plugins that many sites have, and these others.
    pub fn well_known_and(others: &[String]) -> Self {
        let known = plugins::well_known().map(|(_, option)| option.to_owned());
        Self::Known(known.chain(others.iter().map(|name| name.trim_start_matches('-').to_owned())).collect())
    }

    /// The well-known plugin that has this option.
    pub fn owner(option: &str) -> Option<&'static str> {
        plugins::owner(option)
    }
}
