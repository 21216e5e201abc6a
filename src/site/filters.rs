//! The site's filters: the plugins that may change or refuse a job, and their scripts.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::{Gap, Site};

const CLI_FILTER: &str = "cli_filter.lua";

/// A job_submit plugin that sfit models.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JobSubmitPlugin {
    Lua,
    RequireTimeLimit,
    AllPartitions,
    Partition,
    /// It leaves the job as it is.
    Logging,
}

impl JobSubmitPlugin {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "lua" => Self::Lua,
            "require_timelimit" => Self::RequireTimeLimit,
            "all_partitions" => Self::AllPartitions,
            "partition" => Self::Partition,
            "logging" => Self::Logging,
            _ => return None,
        })
    }
}

impl Site {
    /// The script that the controller runs on each job, if there is one and it is here.
    pub(crate) fn job_submit_script(&self) -> Option<&Path> {
        let loaded = self.config.job_submit_plugins.iter().any(|plugin| plugin == "lua");
        self.origin.job_submit_file.as_deref().filter(|_| loaded)
    }

    /// The same for the script that sbatch, salloc and srun run. A copy in the site's folder comes first, unless
    /// that is the cluster's own folder.
    pub(crate) fn cli_filter_script(&self) -> Option<PathBuf> {
        self.config.cli_filter_plugins.iter().find(|plugin| *plugin == "lua")?;
        let beside = self.origin.folder.as_ref().map(|folder| folder.join(CLI_FILTER));
        let named = self.config.cli_filter_lua_path.as_ref().map(PathBuf::from);
        let path = if self.origin.source.is_at_hand() { named.or(beside) } else { beside };
        path.filter(|path| File::open(path).is_ok())
    }

    /// Those that sfit can neither run nor model.
    pub(super) fn hidden_filters(&self) -> impl Iterator<Item = Gap> {
        let job_submit =
            self.config.job_submit_plugins.iter().filter_map(|name| match JobSubmitPlugin::named(name) {
                Some(JobSubmitPlugin::Lua) => {
                    self.origin.job_submit_file.is_none().then_some(Gap::JobSubmitScript)
                }
                Some(_) => None,
                None => Some(Gap::JobSubmitPlugin(name.clone())),
            });
        let is_hidden = |name: &&String| match name.as_str() {
            "lua" => self.cli_filter_script().is_none(),
            other => other != "syslog",
        };
        job_submit
            .chain(self.config.cli_filter_plugins.iter().filter(is_hidden).cloned().map(Gap::CliFilterPlugin))
    }
}
