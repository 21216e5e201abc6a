//! The job as typed: each option with the place where it was given, and the way back to words.
//!
//! Reading never fails. What sbatch would refuse is kept in the [`Request`], so that every fault can be
//! shown and corrected, and comes out as an error when the job is asked for.
//!
//! | Folder | Its job |
//! |---|---|
//! | `options` | which options there are, and the values that each takes |
//! | `read` | from a command line, variables and a script to the options given |
//! | `send` | from those options to the `JobDesc` that the command sends |
//! | `edit` | edits, and the way from an edited request back to words |
//! | `mistakes` | what the command refuses or misreads, and the cure for each |
//! | `body` | reading, sending and writing for slurmrestd, which has keys in place of options |

mod body;
mod edit;
mod for_filter;
mod json;
mod mistakes;
mod options;
mod place;
mod read;
mod send;
mod submission;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use edit::splice::Correction;
pub(crate) use edit::write::Written;
pub(crate) use json::{JsonError, JsonRequest};
pub(crate) use mistakes::fault::{Fault, InputLimit, Lack, RequestError};
pub(crate) use mistakes::slip::{Finding, Slip};
pub use options::Opt;
pub(crate) use options::tres_per_task::PerTask;
pub(crate) use options::values::governor_code;
pub(crate) use place::{Located, TypedAt};
pub(crate) use read::command_line::{operand, option_width};
pub(crate) use read::script::MAX_SCRIPT_BYTES;
pub(crate) use submission::Plugins;
pub use submission::{Command, Dialect, Submission};

use crate::job::Edit;
use crate::slurm::Release;
use body::Body;
use edit::OptionChange;
use options::{Takes, values};
use read::getopt::Position;
use read::{OptionSource, Typed, script};

/// One option, as it was typed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Given {
    pub option: Opt,
    pub value: Option<Box<str>>,
    pub place: TypedAt,
    source: OptionSource,
    /// The heterogeneous component, as the script or the command line counts them.
    component: usize,
    position: Position,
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
    #[error("the `#SBATCH` lines of `{0}`: the request names that script, but does not have its text")]
    Script(String),
}

/// Cheap to clone: what was typed is shared, and only edits are copied.
#[derive(Debug, Clone)]
pub struct Request {
    typed: Arc<Typed>,
    changes: Vec<OptionChange>,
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
    pub(crate) fn submission(&self) -> &Submission {
        &self.typed.submission
    }

    pub(crate) fn dialect(&self) -> &Dialect {
        &self.typed.dialect
    }

    /// Every option that was typed, the overridden ones too.
    pub(crate) fn options(&self) -> impl Iterator<Item = &Given> {
        self.typed.options.given.iter()
    }

    pub(crate) fn release(&self) -> &'static Release {
        self.typed.dialect.release
    }

    /// The same words as another release reads them, with the same edits.
    pub(crate) fn for_release(&self, release: &'static Release) -> Self {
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
    pub(crate) fn components(&self) -> usize {
        self.typed.options.components
    }

    /// Where an option was typed and with what value: the one that prevails, edits aside.
    pub(crate) fn given(&self, component: usize, option: Opt) -> Option<&Given> {
        self.typed
            .options
            .present
            .contains(option)
            .then(|| self.typed.of(component).rfind(|given| given.option == option))?
    }

    pub(crate) fn place(&self, component: usize, option: Opt) -> Option<TypedAt> {
        self.given(component, option).map(|given| given.place.clone())
    }

    /// The value that an option has, edits included; empty for an option that takes none.
    #[inline]
    pub(crate) fn value(&self, component: usize, option: Opt) -> Option<&str> {
        if !self.typed.options.present.contains(option) && self.changes.iter().all(|it| it.option != option) {
            return None;
        }
        let value = self.prevailing(component, option)?.value.unwrap_or_default();
        match option.takes(self.release()) {
            Takes::Nothing => values::is_on(value).then_some(""),
            _ => Some(value),
        }
    }

    /// The position in `args` of the script, or of the command that salloc or srun is to run.
    pub(crate) fn operand(&self) -> Option<usize> {
        self.typed.options.shape.operand
    }

    /// The script that the controller gets, which for `--wrap` sbatch makes up.
    pub(crate) fn script(&self) -> Option<Cow<'_, [u8]>> {
        match self.value(0, Opt::Wrap) {
            Some(line) => Some(script::wrapping(line).into()),
            None => self.submission().script.as_deref().map(Cow::from),
        }
    }

    /// The command prints help or its version, and submits nothing.
    pub(crate) fn only_prints(&self) -> bool {
        self.typed.options.given.iter().any(|given| match (given.option, given.value.as_deref()) {
            (Opt::Help | Opt::Usage | Opt::Version | Opt::Autocomplete, _) => true,
            (Opt::Gres | Opt::Hint, Some(value)) if value.eq_ignore_ascii_case("help") => true,
            (Opt::Gres, Some(value)) => value.eq_ignore_ascii_case("list"),
            _ => false,
        })
    }

    pub(crate) fn unseen(&self) -> Vec<Located<Unseen>> {
        let mut unseen = self.typed.options.of_plugins.clone();
        for given in &self.typed.options.given {
            let Some(value) = given.value.as_deref() else { continue };
            let what = match given.option {
                Opt::Clusters if self.given(0, Opt::Clusters) == Some(given) => {
                    Unseen::Clusters(value.to_owned())
                }
                Opt::Nodefile => Unseen::HostFile(value.to_owned()),
                Opt::Nodelist | Opt::Exclude if values::names_a_file(value) => {
                    Unseen::HostFile(value.to_owned())
                }
                _ => continue,
            };
            unseen.push(Located::at(what, given.place.clone()));
        }
        let Submission { command, args, script, .. } = self.submission();
        if let (Command::Sbatch, None, Some(at)) = (command, script, self.operand()) {
            unseen.push(Located::at(Unseen::Script(args[at].clone()), TypedAt::Arguments(at..at + 1)));
        }
        // It stands in for `--nodelist`.
        if let Some((_, file)) = self.submission().env.iter().find(|(name, _)| name == "SLURM_HOSTFILE")
            && [Opt::Nodelist, Opt::Nodefile].iter().all(|&option| self.given(0, option).is_none())
        {
            unseen.push(Located::new(Unseen::HostFile(file.clone())));
        }
        unseen
    }
}
