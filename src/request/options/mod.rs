//! The options of sbatch, salloc and srun: their names, their variables, and who has which.

pub mod plugins;
mod table;
pub mod tres_per_task;
pub mod values;

use std::fmt;

pub use table::{Opt, Takes};

use super::Command;
use crate::slurm::Release;
use crate::slurm::list::cut;
use crate::slurm::release::Span;
use table::{EARLIER_FORMS, LATER_VARIABLES, OTHER_NAMES, OptionRow, ROWS, Scope, with_name, with_variable};

impl Opt {
    pub(in crate::request) const COUNT: usize = ROWS.len();

    /// The long name, without dashes.
    pub fn name(self) -> &'static str {
        self.row().long
    }

    /// The option with exactly this long name, in any command or release.
    pub(crate) fn named(name: &str) -> Option<Self> {
        with_name(name)
            .or_else(|| OTHER_NAMES.iter().find(|(other, _)| *other == name).map(|&(_, option)| option))
    }

    /// Whether the command takes this variable for one of its options.
    pub(crate) fn is_variable(name: &str, command: Command, release: &Release) -> bool {
        Self::of_variable(name, command, release).is_some()
    }

    /// Whether it can change what the job gets, or whether it runs.
    pub(in crate::request) fn bears_on_resources(self) -> bool {
        self <= Self::Clusters
    }

    /// As one word of a command line.
    pub(in crate::request) fn with(self, value: Option<&str>) -> String {
        match value {
            Some(value) => ["--", self.name(), "=", value].concat(),
            None => self.to_string(),
        }
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        ROWS.iter().map(|row| row.option)
    }

    pub(in crate::request) fn names() -> impl Iterator<Item = (&'static str, Self)> {
        ROWS.iter().map(|row| (row.long, row.option)).chain(OTHER_NAMES)
    }

    pub(in crate::request) fn short(self) -> Option<char> {
        self.row().short
    }

    pub(in crate::request) fn is_shared_by_components(self) -> bool {
        self.row().scope == Scope::Shared
    }

    /// sbatch acts on these before it has read the script, so as directives they do nothing.
    pub(in crate::request) fn is_for_command_line_only(self) -> bool {
        matches!(self, Self::Help | Self::Usage | Self::Version | Self::Quiet | Self::Verbose | Self::Wrap)
    }

    /// The versions that have it.
    pub(crate) fn span(self) -> Span {
        self.row().span
    }

    /// What it takes in this release, and which commands have it.
    fn form(self, release: &Release) -> (Takes, u8) {
        let earlier =
            EARLIER_FORMS.iter().find(|(option, span, ..)| *option == self && span.contains(release.version));
        earlier.map_or((self.row().takes, self.row().commands), |&(.., takes, commands)| (takes, commands))
    }

    pub(in crate::request) fn takes(self, release: &Release) -> Takes {
        self.form(release).0
    }

    pub(in crate::request) fn is_offered(self, command: Command, release: &Release) -> bool {
        self.form(release).1 & (1 << command as u8) != 0 && self.span().contains(release.version)
    }

    /// The option that a variable sets for the command, and its rank among that option's: the highest prevails.
    pub(in crate::request) fn of_variable(
        variable: &str,
        command: Command,
        release: &Release,
    ) -> Option<(Self, usize)> {
        let (prefix, rest) = cut(variable, |byte| byte == b'_')?;
        let own = match command {
            Command::Sbatch => "SBATCH",
            Command::Salloc => "SALLOC",
            Command::Srun => "SLURM",
        };
        let read = match variable {
            "SLURM_HINT" | "SLURM_CLUSTERS" => true,
            "SLURM_CPUS_PER_TASK" if !release.srun_inherits_cpus_per_task => false,
            "SRUN_CPUS_PER_TASK" if release.srun_inherits_cpus_per_task => false,
            _ => prefix == own || (command == Command::Srun && prefix == "SRUN"),
        };
        let listed = |name: &str| {
            let option = with_variable(name)?;
            Some((option, option.row().variables.iter().position(|known| *known == name)?))
        };
        let too_old = |(name, span): &(&str, Span)| *name == variable && !span.contains(release.version);
        if !read || LATER_VARIABLES.iter().any(too_old) {
            return None;
        }
        listed(variable).or_else(|| listed(&["*_", rest].concat()).filter(|_| prefix == own))
    }

    fn row(self) -> &'static OptionRow {
        &ROWS[self as usize]
    }
}

#[derive(Debug, Default)]
pub struct OptSet([u64; Opt::COUNT.div_ceil(64)]);

impl OptSet {
    pub fn contains(&self, option: Opt) -> bool {
        self.0[option as usize / 64] & 1 << (option as usize % 64) != 0
    }

    pub fn insert(&mut self, option: Opt) {
        self.0[option as usize / 64] |= 1 << (option as usize % 64);
    }
}

/// The long name with its dashes.
impl fmt::Display for Opt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("--")?;
        f.write_str(self.name())
    }
}
