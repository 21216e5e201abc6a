//! Opens whatever `--site` names.

mod classes;
mod conf;
mod gres;
mod node;
mod pair;
mod partition;
mod settings;
mod snapshot;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::path::Path;

pub use self::gres::{GresLine, PlacedLine};
pub use self::snapshot::{Controller, Snapshot};
use super::{Origin, PluginOptions, Site, SiteError, Source};

/// In bytes, for a line of a configuration file with those that continue it.
pub const MAX_LINE: usize = 1 << 20;
pub const MAX_INCLUDE_DEPTH: usize = 16;

impl Site {
    /// Reads a slurm.conf, a folder that holds one, a snapshot folder, or `demo`.
    pub fn open(path: &Path) -> Result<Self, SiteError> {
        if path.as_os_str() == "demo" {
            return Self::demo();
        }
        let has = |name| path.join(name).exists();
        match path.parent() {
            Some(folder) if path.is_file() && Snapshot::SHOWN.iter().any(|name| path.ends_with(name)) => {
                Self::open_snapshot(folder)
            }
            Some(folder) if !path.is_dir() => Self::open_conf(folder, path),
            _ if has("slurm.conf") && !(has(Snapshot::CONFIG) && has(Snapshot::NODES)) => {
                Self::open_conf(path, &path.join("slurm.conf"))
            }
            _ => Self::open_snapshot(path),
        }
    }

    /// A site from the text of its two files, with nothing beside them.
    pub fn from_conf(slurm_conf: &str, gres_conf: &str) -> Result<Self, SiteError> {
        conf::read(Path::new(""), Path::new("slurm.conf"), slurm_conf, Some(gres_conf))
    }

    fn demo() -> Result<Self, SiteError> {
        let site = Self::from_conf(include_str!("demo/slurm.conf"), include_str!("demo/gres.conf"))?;
        Ok(Self { origin: Origin { source: Source::Demo, ..Origin::default() }, ..site })
    }

    fn open_snapshot(folder: &Path) -> Result<Self, SiteError> {
        Snapshot::load(folder, Snapshot::names())?.site(folder, Source::Snapshot)
    }

    fn open_conf(folder: &Path, path: &Path) -> Result<Self, SiteError> {
        let slurm_conf = text::read(path, text::MAX_CONF).map_err(|problem| problem.of(path))?;
        let gres_conf = text::read_if_there(&folder.join("gres.conf"), text::MAX_CONF)?;
        let mut site = conf::read(folder, path, &slurm_conf, gres_conf.as_deref())?;
        let saved = Snapshot::load(folder, Snapshot::ACCOUNTING)?;
        site.accounting = saved.accounting(folder, site.config.cluster_name.as_deref())?;
        site.look_in(folder);
        Ok(site)
    }

    /// Notes the plugins' files that are beside the configuration.
    fn look_in(&mut self, folder: &Path) {
        self.origin.folder = Some(folder.to_owned());
        self.origin.job_submit_file =
            Some(folder.join("job_submit.lua")).filter(|path| File::open(path).is_ok());
        let named = self.config.plug_stack.as_deref();
        let stack = conf::syntax::locate(folder, Path::new(named.unwrap_or("plugstack.conf")));
        let loads_plugins = match text::read_if_there(&stack, text::MAX_CONF) {
            Ok(Some(text)) => {
                text::lines(&text).any(|(_, line)| line.trim().chars().next().is_some_and(|c| c != '#'))
            }
            Ok(None) => named.is_some(),
            Err(_) => true,
        };
        if loads_plugins {
            self.origin.plugin_options = PluginOptions::Unknown;
        }
    }
}
