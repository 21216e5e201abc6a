//! The small files of a snapshot: settings, reservations, the caller's identity and sbatch's help.

use std::path::{Path, PathBuf};

use super::record::{Output, pairs};
use crate::job::User;
use crate::site::read::pair::Pair;
use crate::site::read::settings::Settings;
use crate::site::read::text;
use crate::site::{Config, Nodes, PluginOption, PluginOptions, Problem, SiteError};
use crate::slurm::NodeSet;
use crate::slurm::release::Version;

/// What `scontrol show config` says.
#[derive(Debug, Default)]
pub struct Controller {
    pub config: Config,
    pub version: Option<Version>,
    /// The folder of its slurm.conf.
    pub folder: Option<PathBuf>,
}

pub fn controller(output: Output) -> Result<Controller, SiteError> {
    let (mut settings, mut controller) = (Settings::default(), Controller::default());
    let lines = text::lines(output.text).filter_map(|(_, line)| line.split_once('='));
    output.each(lines.map(|(key, value)| Pair { key: key.trim(), value: value.trim() }), |pair| {
        match pair.key {
            "SLURM_VERSION" => {
                controller.version = Some(pair.value.parse().map_err(|_| pair.not("a release"))?)
            }
            "SLURM_CONF" => controller.folder = Path::new(pair.value).parent().map(Path::to_owned),
            _ if pair.text().is_some() => settings.set(pair)?,
            _ => {}
        }
        Ok(())
    })?;
    match (controller.version, settings.config.selector) {
        (None, None) if settings.config == Config::default() => Err(output.foreign("scontrol show config")),
        (None, _) => Err(Problem::CutShort("SLURM_VERSION").of(&output.folder.join(output.name))),
        _ => Ok(Controller { config: settings.finish(), ..controller }),
    }
}

pub fn reservations(output: Output) -> Vec<String> {
    output.records("ReservationName=").filter_map(|text| Some(pairs(text).next()?.value.to_owned())).collect()
}

/// The nodes that active reservations hold whole.
pub fn reserved_nodes(output: Output, nodes: &Nodes) -> Result<NodeSet, SiteError> {
    let holds = |text: &&str| text.contains(" State=ACTIVE") && !text.contains(" CoreIDs=");
    let lists =
        output.records("ReservationName=").filter(holds).flat_map(pairs).filter(|pair| pair.key == "Nodes");
    let mut ranges = Vec::new();
    output.each(lists, |pair| {
        pair.hosts().map(|hosts| ranges.extend_from_slice(nodes.among(&hosts).ranges()))
    })?;
    Ok(ranges.into_iter().collect())
}

/// Reads `uid=2001(alice) gid=100(users) groups=100(users),27(hpc)`.
pub fn user(output: Output) -> Result<User, SiteError> {
    fn named(text: &str) -> (Option<u32>, String) {
        let (number, name) = text.split_once('(').unwrap_or((text, text));
        (number.parse().ok(), name.trim_end_matches(')').to_owned())
    }
    let record = output.records("uid=").next().ok_or_else(|| output.foreign("id"))?;
    let (mut user, mut groups) = (User::default(), Vec::new());
    for pair in pairs(record) {
        match (pair.key, named(pair.value)) {
            ("uid", (uid, name)) => (user.uid, user.name) = (uid, Some(name)),
            ("gid", (_, name)) => groups.insert(0, name),
            ("groups", _) => {
                let primary = groups.first().cloned();
                groups.extend(
                    pair.items().map(|item| named(item).1).filter(|name| Some(name) != primary.as_ref()),
                );
            }
            _ => {}
        }
    }
    Ok(User { groups: Some(groups), ..user })
}

/// The options under "Options provided by plugins" in `sbatch --help`.
pub fn plugin_options(help: &str) -> PluginOptions {
    let section = help.split_once("Options provided by plugins:").map_or("", |(_, section)| section);
    // The next section's heading is the first line that is not indented; descriptions are indented far.
    let lines = section.lines().take_while(|line| line.trim().is_empty() || line.starts_with(' '));
    let option = |line: &str| {
        let word =
            line.split_whitespace().next().filter(|_| !line.starts_with("          "))?.strip_prefix("--")?;
        let name = word.split(['=', '[']).next()?;
        Some(PluginOption { name: name.to_owned(), takes_value: word[name.len()..].starts_with('=') })
    };
    match lines.filter_map(option).collect::<Vec<_>>() {
        none if none.is_empty() => PluginOptions::None,
        options => PluginOptions::Known(options),
    }
}
