//! helpers.conf: the features that nodes report when they register, and can be rebooted into.

use std::path::Path;

use super::classes::Numbered;
use super::conf::keys;
use super::conf::syntax::ConfReader;
use super::{Snapshot, text};
use crate::site::{Config, SiteError};
use crate::slurm::NodeSet;

/// Reads the file in `folder`, if the plugin is loaded. Pass `nodes` unless they have registered already.
pub fn open(folder: &Path, config: &mut Config, nodes: Option<&mut Numbered>) -> Result<(), SiteError> {
    if config.feature_helpers
        && let Some(text) = text::read_if_there(&folder.join(Snapshot::HELPERS_CONF), text::MAX_CONF)?
    {
        read(folder, &text, config, nodes)?;
    }
    Ok(())
}

pub fn read(
    folder: &Path,
    text: &str,
    config: &mut Config,
    mut nodes: Option<&mut Numbered>,
) -> Result<(), SiteError> {
    let path = folder.join(Snapshot::HELPERS_CONF);
    let features = &mut config.changeable_features;
    ConfReader::new(folder, config.cluster_name.as_deref()).read(&path, text, &mut |pairs, _| {
        pairs.iter().try_for_each(|&pair| keys::HELPERS.has(pair).map(drop))?;
        let find = |key| pairs.iter().rfind(|pair| pair.is(key));
        features.exclusive.extend(find("MutuallyExclusive").map(|list| list.list()));
        let Some(list) = find("Feature") else { return Ok(()) };
        let names = list.one_word()?.list();
        if let Some(nodes) = nodes.as_deref_mut() {
            let those: NodeSet = match find("NodeName") {
                Some(hosts) => nodes.names.find(hosts.hosts()?.runs()).0,
                None => (0..nodes.names.len()).into(),
            };
            nodes.add_features(&those, &names);
        }
        features.names.extend(names);
        Ok(())
    })
}

impl Snapshot {
    /// Adds what sfit reads of the helpers.conf in `folder`, if that can be read.
    pub fn add_helpers_conf(&mut self, folder: &Path, config: &Config) {
        let mut config = config.clone();
        if open(folder, &mut config, None).is_ok() && !config.changeable_features.names.is_empty() {
            let features = config.changeable_features;
            let lists = features.exclusive.iter().map(|list| ("MutuallyExclusive", list));
            let lines = lists.chain([("Feature", &features.names)]);
            self.files.insert(
                Self::HELPERS_CONF,
                lines.map(|(key, list)| format!("{key}={}\n", list.join(","))).collect(),
            );
        }
    }
}
