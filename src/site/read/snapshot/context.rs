//! The small files of a snapshot: settings, the caller's identity and sbatch's help.

use std::path::{Path, PathBuf};

use super::record::{Output, pairs};
use crate::job::User;
use crate::site::read::pair::Pair;
use crate::site::read::settings::Settings;
use crate::site::read::{client_folder, text};
use crate::site::{Config, PluginOption, PluginOptions, Problem, SiteError};
use crate::slurm::clock::Clock;
use crate::slurm::release::Version;

/// What `scontrol show config` says.
#[derive(Debug, Default)]
pub struct ShownConfig {
    pub config: Config,
    pub version: Option<Version>,
    /// The folder of its slurm.conf.
    pub folder: Option<PathBuf>,
    /// When it answered.
    pub clock: Option<Clock>,
}

const AS_OF: &str = "Configuration data as of ";

fn heading(output: Output<'_>) -> Option<&str> {
    output.records(AS_OF).next()?.lines().next()
}

pub fn controller(output: Output) -> Result<ShownConfig, SiteError> {
    let (mut settings, mut controller) = (Settings::default(), ShownConfig::default());
    controller.clock = heading(output).and_then(|line| Clock::read(&line[AS_OF.len()..]));
    output.each(settings_in(output), |pair| {
        match pair.key {
            "SLURM_VERSION" => {
                controller.version = Some(pair.value.parse().map_err(|_| pair.not("a release"))?)
            }
            "SLURM_CONF" => controller.folder = Path::new(pair.value).parent().map(client_folder),
            _ if pair.text().is_some() => _ = settings.set(pair)?,
            _ => {}
        }
        Ok(())
    })?;
    match (controller.version, settings.config.selector) {
        (None, None) if settings.config == Config::default() => Err(output.foreign("scontrol show config")),
        (None, _) => Err(Problem::CutShort("SLURM_VERSION").of(&output.folder.join(output.name))),
        _ => Ok(ShownConfig { config: settings.finish(), ..controller }),
    }
}

fn settings_in(output: Output<'_>) -> impl Iterator<Item = Pair<'_>> {
    let lines = text::lines(output.text).filter_map(|(_, line)| line.split_once('='));
    lines.map(|(key, value)| Pair { key: key.trim(), value: value.trim() })
}

/// Only the lines that [`controller`] makes use of.
pub fn compacted_settings(output: Output) -> String {
    let is_used = |pair: &Pair| {
        pair.key.starts_with("SLURM_")
            || pair.text().is_some() && Settings::default().set(*pair).unwrap_or(true)
    };
    let settings = settings_in(output).filter(is_used).flat_map(|pair| [pair.key, "=", pair.value, "\n"]);
    [heading(output).unwrap_or_default(), "\n"].into_iter().chain(settings).collect()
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

/// The part of `sbatch --help` that lists the options of plugins, which may be its heading alone.
/// `None` if it is not sbatch's help, and so says nothing of them.
pub fn plugin_section(help: &str) -> Option<&str> {
    const HEADING: &str = "Options provided by plugins:";
    let is_help = help.contains("Usage: sbatch") && !help.contains("plugins:");
    help.find(HEADING).map(|at| &help[at..]).or(is_help.then_some(HEADING))
}

pub fn plugin_options(help: &str) -> PluginOptions {
    let Some(section) = plugin_section(help) else { return PluginOptions::Unknown };
    // The next section's heading is the first line that is not indented; descriptions are indented far.
    let lines = section.lines().skip(1);
    let lines = lines.take_while(|line| line.trim().is_empty() || line.starts_with(' '));
    let option = |line: &str| {
        let word =
            line.split_whitespace().next().filter(|_| !line.starts_with("          "))?.strip_prefix("--")?;
        let name = word.split(['=', '[']).next()?;
        // A value that is optional, as in `--tunnel=[port]`, is never the next word.
        let is_optional = |value: &str| value.starts_with('[') && value.find(']') == Some(value.len() - 1);
        let takes_value = word[name.len()..].strip_prefix('=').is_some_and(|value| !is_optional(value));
        Some(PluginOption { name: name.to_owned(), takes_value })
    };
    match lines.filter_map(option).collect::<Vec<_>>() {
        none if none.is_empty() => PluginOptions::None,
        options => PluginOptions::Known(options),
    }
}
