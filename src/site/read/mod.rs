//! Opens whatever `--site` names.

mod classes;
mod conf;
mod gres;
mod helpers;
mod node;
mod pair;
mod partition;
mod scheduling;
mod settings;
mod snapshot;
#[cfg(test)]
mod tests;
mod text;
mod topology;
mod written;

use std::fs::File;
use std::path::{Path, PathBuf};

pub use self::gres::{GresLine, PlacedLine};
pub use self::snapshot::{Seal, ShownConfig, Snapshot};
pub use self::written::WrittenKey;
use super::{Config, Origin, PluginOptions, Site, SiteError, SiteSource};

/// In bytes, for a line of a configuration file with those that continue it.
pub const MAX_LINE: usize = 1 << 20;
pub const MAX_INCLUDE_DEPTH: usize = 16;

const SLURM_CONF: &str = "slurm.conf";
const CONFIGLESS_CACHE: &str = "/run/slurm/conf";
const JOB_SUBMIT: &str = "job_submit.lua";
/// What stands in for the controller's machine, beside a job_submit.lua.
pub const STUBS: &str = "stubs.lua";
const PLUG_STACK: &str = "plugstack.conf";

impl Site {
    /// Reads a slurm.conf, a folder that holds one, a snapshot folder, or `demo`.
    /// A file that belongs beside those stands for its folder.
    pub fn open(path: &Path) -> Result<Self, SiteError> {
        if path.as_os_str() == "demo" {
            return Self::demo();
        }
        let folder = match path.parent() {
            Some(folder) if !path.is_dir() => folder,
            _ => return Self::open_folder(path),
        };
        let is_named = |name| path.ends_with(name) && path.is_file();
        let shown_folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        if Snapshot::SHOWN.into_iter().any(is_named) {
            Self::open_snapshot(shown_folder)
        } else if Snapshot::names().chain([JOB_SUBMIT, STUBS, PLUG_STACK]).any(is_named) {
            Self::open_folder(shown_folder)
        } else {
            let site = Self::open_conf(folder, path)?;
            let whole = folder.join(SLURM_CONF);
            let is_a_part = site.partitions.is_empty() && conf::syntax::includes(&whole, path);
            if is_a_part { Self::open_conf(folder, &whole) } else { Ok(site) }
        }
    }

    /// A site from the text of its two files, with nothing beside them.
    pub(crate) fn from_conf(slurm_conf: &str, gres_conf: &str) -> Result<Self, SiteError> {
        conf::read(Path::new(""), Path::new(SLURM_CONF), slurm_conf, Some(gres_conf), |_, _| Ok(Vec::new()))
    }

    fn demo() -> Result<Self, SiteError> {
        let site = Self::from_conf(include_str!("demo/slurm.conf"), include_str!("demo/gres.conf"))?;
        Ok(Self { origin: Origin { source: SiteSource::Demo, ..Origin::default() }, ..site })
    }

    /// A snapshot that has its two main files goes before a slurm.conf.
    fn open_folder(folder: &Path) -> Result<Self, SiteError> {
        let has = |name| folder.join(name).exists();
        if has(Snapshot::CONFIG) && has(Snapshot::NODES) || !has(SLURM_CONF) {
            Self::open_snapshot(folder)
        } else {
            Self::open_conf(folder, &folder.join(SLURM_CONF))
        }
    }

    fn open_snapshot(folder: &Path) -> Result<Self, SiteError> {
        Snapshot::load(folder, Snapshot::names())?.site(folder, SiteSource::Snapshot)
    }

    fn open_conf(folder: &Path, path: &Path) -> Result<Self, SiteError> {
        let slurm_conf = text::read(path, text::MAX_CONF).map_err(|problem| problem.of(path))?;
        let gres_conf = text::read_if_there(&folder.join(Snapshot::GRES_CONF), text::MAX_CONF)?;
        let mut site = conf::read(folder, path, &slurm_conf, gres_conf.as_deref(), |config, nodes| {
            let own = config.topology.as_ref().map(|_| Snapshot::TOPOLOGY_CONF);
            Snapshot::load(folder, [Snapshot::TOPOLOGY_YAML].into_iter().chain(own))?
                .topologies(folder, config, nodes)
        })?;
        let saved = Snapshot::load(
            folder,
            Snapshot::ACCOUNTING.into_iter().chain([Snapshot::SPENDING, Snapshot::RESERVATIONS]),
        )?;
        site.reservations = saved.reservations(folder, &site.nodes)?;
        site.accounting = saved.accounting(folder, site.config.cluster_name.as_deref())?;
        site.look_in(folder);
        site.origin.conf_file = Some(path.to_owned());
        site.origin.plugin_options = plugin_options(folder, &site.config);
        Ok(site)
    }

    /// Notes the folder of its configuration, and the script there.
    fn look_in(&mut self, folder: &Path) {
        self.origin.folder = Some(folder.to_owned());
        self.origin.job_submit_file = Some(folder.join(JOB_SUBMIT)).filter(|path| File::open(path).is_ok());
    }
}

/// Where a client finds the configuration that the controller has in `shown`. On a configless cluster
/// that is a copy, which slurmd or sackd keeps.
fn client_folder(shown: &Path) -> PathBuf {
    let named = || Some(Path::new(&std::env::var_os("SLURM_CONF")?).parent()?.to_owned());
    let others = std::iter::once_with(named).flatten().chain([CONFIGLESS_CACHE.into()]);
    let mut folders = [shown.to_owned()].into_iter().chain(others);
    folders.find(|folder| folder.join(SLURM_CONF).exists()).unwrap_or_else(|| shown.to_owned())
}

/// What the plugstack.conf in `folder` tells of sbatch's options.
fn plugin_options(folder: &Path, config: &Config) -> PluginOptions {
    let named = config.plug_stack.as_deref();
    let stack = conf::syntax::locate(folder, Path::new(named.unwrap_or(PLUG_STACK)));
    let loads_plugins = match text::read_if_there(&stack, text::MAX_CONF) {
        Ok(Some(text)) => text::lines(&text).any(|(_, line)| line.trim().starts_with(|c| c != '#')),
        Ok(None) => named.is_some(),
        Err(_) => true,
    };
    if loads_plugins { PluginOptions::Unknown } else { PluginOptions::None }
}
