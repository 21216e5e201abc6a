//! The job as typed: each option with the place where it was given, and the way back to words.
//!
//! Reading never fails. What sbatch would refuse is kept in the [`Request`], so that every fault can be
//! shown and corrected, and comes out as an error when the job is asked for.

mod body;
mod command_line;
mod derive;
mod draft;
mod edit;
mod error;
mod exclusions;
mod findings;
mod foreign;
mod getopt;
mod json;
mod missed;
mod moment;
mod options;
mod per_task;
mod place;
mod read;
mod respell;
mod script;
mod send;
mod splice;
#[cfg(test)]
mod tests;
mod values;
mod write;

use std::borrow::Cow;
use std::sync::Arc;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use body::Body;
pub use command_line::{operand, option_width};
pub use error::{Fault, Limit, RequestError};
pub use findings::{Finding, Slip};
pub use json::{JsonError, JsonRequest};
pub use options::Opt;
pub use per_task::PerTask;
pub use place::{Located, Place};
pub use script::MAX_SCRIPT_BYTES;
pub use splice::Correction;
pub use write::Written;

use crate::job::Edit;
use crate::slurm::Release;
use edit::Change;
use read::{Source, Typed};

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
    pub release: &'static Release,
    pub plugins: Plugins,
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

/// One option, as it was typed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Given {
    pub option: Opt,
    pub value: Option<CompactString>,
    pub place: Place,
    source: Source,
    /// The heterogeneous component, as the script or the command line counts them.
    component: usize,
    words: getopt::Words,
}

/// Something in a request that could change the answer and that cannot be seen from here.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unseen {
    /// The verdict is unknown unless the only name is the site's own.
    #[error("the job is sent to the cluster `{0}`")]
    Clusters(String),
    #[error("`--{name}` {} option of a plugin", if *known { "is an" } else { "may be an" })]
    PluginOption { name: String, known: bool },
    /// The job is predicted without those nodes named.
    #[error("the nodes are named in the file `{0}`")]
    HostFile(String),
}

/// Cheap to clone: what was typed is shared, and only edits are copied.
#[derive(Debug, Clone)]
pub struct Request {
    typed: Arc<Typed>,
    changes: Vec<Change>,
    /// Kept only for a body, where an edit changes fields and not options.
    edits: Vec<(usize, Edit)>,
}

impl Request {
    pub fn read(submission: Submission, dialect: impl Into<Dialect>) -> Self {
        Self::of(Typed::read(submission, dialect.into()))
    }

    fn of(typed: Typed) -> Self {
        Self { typed: Arc::new(typed), changes: Vec::new(), edits: Vec::new() }
    }

    /// What was read, without any edits.
    pub fn submission(&self) -> &Submission {
        &self.typed.submission
    }

    pub fn dialect(&self) -> &Dialect {
        &self.typed.dialect
    }

    /// Every option that was typed, the overridden ones too.
    pub fn options(&self) -> impl Iterator<Item = &Given> {
        self.typed.options.given.iter()
    }

    pub fn release(&self) -> &'static Release {
        self.typed.dialect.release
    }

    /// The same words as another release reads them, with the same edits.
    pub fn for_release(&self, release: &'static Release) -> Self {
        let dialect = Dialect { release, ..self.typed.dialect.clone() };
        let typed = match &self.typed.posted {
            Some(posted) => Typed::from_body(posted.body.clone(), dialect),
            None => {
                Typed { corrected: self.typed.corrected, ..Typed::read(self.submission().clone(), dialect) }
            }
        };
        Self { typed: Arc::new(typed), ..self.clone() }
    }

    /// One, unless the job is heterogeneous.
    pub fn components(&self) -> usize {
        self.typed.options.components
    }

    /// Where an option was typed and with what value: the one that prevails, edits aside.
    pub fn given(&self, component: usize, option: Opt) -> Option<&Given> {
        self.typed.of(component).rfind(|given| given.option == option)
    }

    pub fn place(&self, component: usize, option: Opt) -> Option<Place> {
        self.given(component, option).map(|given| given.place.clone())
    }

    /// The value that an option has, edits included; empty for an option that takes none.
    pub fn value(&self, component: usize, option: Opt) -> Option<&str> {
        let value = self.prevailing(component, option)?.value.unwrap_or_default();
        match option.takes(self.release()) {
            options::Takes::Nothing => values::is_on(value).then_some(""),
            _ => Some(value),
        }
    }

    /// The position in `args` of the script, or of the command that salloc or srun is to run.
    pub fn operand(&self) -> Option<usize> {
        self.typed.options.shape.operand
    }

    /// The script that the controller gets, which for `--wrap` sbatch makes up.
    pub fn script(&self) -> Option<Cow<'_, [u8]>> {
        match self.value(0, Opt::Wrap) {
            Some(line) => Some(script::wrapping(line).into()),
            None => self.submission().script.as_deref().map(Cow::from),
        }
    }

    /// The command prints help or its version, and submits nothing.
    pub fn only_prints(&self) -> bool {
        self.typed.options.given.iter().any(|given| match (given.option, given.value.as_deref()) {
            (Opt::Help | Opt::Usage | Opt::Version | Opt::Autocomplete, _) => true,
            (Opt::Gres | Opt::Hint, Some(value)) if value.eq_ignore_ascii_case("help") => true,
            (Opt::Gres, Some(value)) => value.eq_ignore_ascii_case("list"),
            _ => false,
        })
    }

    pub fn unseen(&self) -> Vec<Located<Unseen>> {
        let mut unseen = self.typed.options.of_plugins.clone();
        for given in &self.typed.options.given {
            let Some(value) = given.value.as_deref() else { continue };
            let what = match given.option {
                Opt::Clusters if self.given(0, Opt::Clusters) == Some(given) => {
                    Unseen::Clusters(value.to_string())
                }
                Opt::Nodefile => Unseen::HostFile(value.to_string()),
                Opt::Nodelist | Opt::Exclude if values::names_a_file(value) => {
                    Unseen::HostFile(value.to_string())
                }
                _ => continue,
            };
            unseen.push(Located::at(what, given.place.clone()));
        }
        unseen
    }
}
