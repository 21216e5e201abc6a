//! Why sbatch, salloc or srun refuses a request before the controller sees it.

use thiserror::Error;

use super::pasted::odd_character;
use crate::request::options::{plugins, values};
use crate::request::read::directive::MAX_DIRECTIVE_BYTES;
use crate::request::read::{MAX_COMPONENTS, MAX_WORDS};
use crate::request::{Command, Located, MAX_SCRIPT_BYTES, Opt};
use crate::slurm::hostlist::HostList;
use crate::slurm::{SlurmError, spelling};

pub type RequestError = Box<Located<Fault>>;

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum Fault {
    #[error("there is no option `--{typed}`")]
    UnknownOption { typed: String, suggestion: Option<&'static str> },
    #[error("there is no option `-{0}`")]
    UnknownLetter(char),
    #[error("`--{typed}` is short for more than one option")]
    AmbiguousOption { typed: String, candidates: Vec<&'static str> },
    #[error("`{0}` needs a value")]
    MissingValue(Opt),
    #[error("`{0}` takes no value")]
    UnwantedValue(Opt),
    #[error("`{value}` is not a value that `{option}` takes")]
    BadValue { option: Opt, value: String },
    #[error("`{key}` must be {expected}")]
    BadField { key: &'static str, expected: &'static str },
    #[error("the job has no `{}`", .0.key())]
    Lacks(Lack),
    #[error("the range of nodes runs backwards, from {least} to {most}")]
    NodeRange { least: u32, most: u32 },
    #[error("`{0}` is neither an option nor the value of one")]
    StrayWord(String),
    #[error("`{0}` starts with a typographic dash, so it is no option")]
    FalseDash(String),
    #[error("sbatch reads `{mark}` lines too, and cannot translate `{word}`")]
    ForeignWord { mark: &'static str, word: String },
    #[error("the quote `{0}` is never closed")]
    UnmatchedQuote(char),
    #[error("a word in a directive may not start with `:`")]
    ColonInDirective,

    #[error("the script is empty")]
    EmptyScript,
    #[error("the script has nothing but blanks")]
    BlankScript,
    #[error("the script does not start with `#!`")]
    NoInterpreter,
    #[error("the script starts with a byte-order mark, which hides its `#!`")]
    ByteOrderMark,
    #[error("the script holds a NUL byte")]
    NulByte,
    #[error("the script is saved as UTF-16")]
    Utf16,
    #[error("the script has DOS line breaks")]
    DosLineBreaks,
    #[error("`--wrap` makes its own script, so no other may be named")]
    ScriptWithWrap,

    #[error("`{0}` and `{1}` exclude each other")]
    Conflict(Opt, Opt),
    #[error("this `{option}` needs `{needs}` too")]
    Needs { option: Opt, needs: Opt },
    #[error("{tasks} tasks per core are more than the {threads} allowed by threads per core")]
    TasksAboveThreads { tasks: u32, threads: u32 },
    #[error("{named} nodes are named, and the job may have at most {most}")]
    MoreHostsThanNodes { named: u32, most: u32 },
    #[error("there are too few tasks for planes of {size} to reach all {nodes} nodes")]
    PlanesLeaveNodesEmpty { size: u32, nodes: u32 },
    #[error("{nodes} nodes do not divide into segments of {segment}")]
    UnevenSegments { segment: u32, nodes: u32 },

    #[error("{0}")]
    TooLarge(InputLimit),
}

/// What a job in slurmrestd's body cannot do without.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lack {
    Script,
    WorkDir,
    Environment,
}

impl Lack {
    pub fn key(self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::WorkDir => "current_working_directory",
            Self::Environment => "environment",
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Script => "give the text of a batch script",
            Self::WorkDir => "name the folder that the job starts in",
            Self::Environment => r#"give at least one variable, such as `["PATH=/usr/bin:/bin"]`"#,
        }
    }

    fn error(self) -> SlurmError {
        match self {
            Self::Script => SlurmError::NoScript,
            Self::WorkDir => SlurmError::NoWorkDir,
            Self::Environment => SlurmError::NoEnvironment,
        }
    }
}

/// Where sfit stops reading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Error)]
pub enum InputLimit {
    #[error("the script is larger than the {} MiB that sfit reads", MAX_SCRIPT_BYTES >> 20)]
    Script,
    #[error("the directive is longer than the {} MiB that sfit reads", MAX_DIRECTIVE_BYTES >> 20)]
    Directive,
    #[error("the request has more than the {MAX_WORDS} options and values that sfit reads")]
    Words,
    #[error("the list has more than the {} entries that sfit reads", values::MAX_ENTRIES)]
    Entries,
    #[error("the job has more than the {MAX_COMPONENTS} components that Slurm allows")]
    Components,
}

/// Options that take a count, which sbatch refuses all in the same words.
fn takes_a_count(option: Opt) -> bool {
    use Opt::*;
    let per =
        [CpusPerTask, CpusPerGpu, NtasksPerNode, NtasksPerSocket, NtasksPerCore, NtasksPerGpu, NtasksPerTres];
    let others = [Ntasks, Mincpus, SocketsPerNode, CoresPerSocket, ThreadsPerCore, CoreSpec, ThreadSpec];
    per.contains(&option) || others.contains(&option)
}

impl Fault {
    pub fn code(&self) -> &'static str {
        match self {
            Self::UnknownOption { .. } | Self::UnknownLetter(_) => "unknown-option",
            Self::AmbiguousOption { .. } => "ambiguous-option",
            Self::MissingValue(_) => "missing-value",
            Self::UnwantedValue(_)
            | Self::BadValue { .. }
            | Self::BadField { .. }
            | Self::NodeRange { .. } => "invalid-value",
            Self::Lacks(_) => "missing-field",
            Self::FalseDash(_) => "typographic-character",
            Self::StrayWord(_)
            | Self::ForeignWord { .. }
            | Self::UnmatchedQuote(_)
            | Self::ColonInDirective => "invalid-directive",
            Self::EmptyScript | Self::BlankScript => "empty-script",
            Self::NoInterpreter => "no-interpreter",
            Self::ByteOrderMark => "byte-order-mark",
            Self::NulByte | Self::Utf16 => "nul-byte",
            Self::DosLineBreaks => "dos-line-breaks",
            Self::ScriptWithWrap | Self::Conflict(..) => "conflicting-options",
            Self::Needs { .. } => "missing-option",
            Self::TasksAboveThreads { .. }
            | Self::MoreHostsThanNodes { .. }
            | Self::PlanesLeaveNodesEmpty { .. }
            | Self::UnevenSegments { .. } => "inconsistent-counts",
            Self::TooLarge(_) => "request-too-large",
        }
    }

    /// sfit gave up, which says nothing of what Slurm would do.
    pub fn is_own_limit(&self) -> bool {
        matches!(self, Self::TooLarge(limit) if *limit != InputLimit::Components)
    }

    /// An option is wrong by itself, whatever the others are.
    pub fn is_about_one_word(&self) -> bool {
        use Fault::*;
        matches!(self, UnknownOption { .. } | UnknownLetter(_) | AmbiguousOption { .. })
            || matches!(self, MissingValue(_) | UnwantedValue(_) | BadValue { .. } | FalseDash(_))
    }

    /// The options at fault.
    pub fn options(&self) -> [Option<Opt>; 2] {
        match *self {
            Self::MissingValue(option) | Self::UnwantedValue(option) => [Some(option), None],
            Self::BadValue { option, .. } | Self::Needs { option, .. } => [Some(option), None],
            Self::NodeRange { .. } => [Some(Opt::Nodes), None],
            Self::Conflict(first, second) => [Some(first), Some(second)],
            Self::TasksAboveThreads { .. } => [Some(Opt::NtasksPerCore), Some(Opt::ThreadsPerCore)],
            Self::MoreHostsThanNodes { .. } => [Some(Opt::Nodelist), Some(Opt::Nodes)],
            Self::PlanesLeaveNodesEmpty { .. } => [Some(Opt::Distribution), Some(Opt::Nodes)],
            Self::UnevenSegments { .. } => [Some(Opt::Segment), Some(Opt::Nodes)],
            _ => [None, None],
        }
    }

    fn odd_character(&self) -> Option<&'static str> {
        match self {
            Self::UnknownOption { typed: text, .. }
            | Self::StrayWord(text)
            | Self::BadValue { value: text, .. } => odd_character(text),
            _ => None,
        }
    }

    pub fn advice(&self) -> Option<String> {
        if let Some(name) = self.odd_character() {
            return Some(format!("it holds {name}, as pasted text often does"));
        }
        let advice = match self {
            Self::Lacks(lack) => lack.advice(),
            Self::UnknownOption { suggestion: Some(name), .. } => {
                return Some(format!("did you mean `--{name}`?"));
            }
            Self::UnknownOption { typed, .. } if plugins::owner(typed).is_some() => {
                let plugin = plugins::owner(typed)?;
                return Some(format!(
                    "it is an option of the plugin {plugin}, which this site does not seem to have"
                ));
            }
            Self::UnknownOption { typed, .. } if Opt::named(typed).is_some() => {
                "it belongs to another command, or to another release of Slurm"
            }
            Self::AmbiguousOption { typed, candidates } => {
                return Some(match spelling::nearest(typed, candidates.iter().copied()) {
                    Some(name) => format!("did you mean `--{name}`?"),
                    None => "write more of its name".to_owned(),
                });
            }
            Self::BadValue { value, .. } if value.contains('$') => {
                "sbatch does not expand shell variables in directives; give the option on the command line"
            }
            Self::BadValue { option: Opt::Nodelist, value } => {
                return HostList::parse(value).err().map(|why| why.to_string());
            }
            Self::BadValue { value, .. }
                if value.len() > 9 && value.bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                "the number is too large"
            }
            Self::BadValue { option, .. } => return forms(*option),
            Self::StrayWord(_) => "put no blanks in a value or round `=`, and start a comment with `#`",
            Self::ForeignWord { .. } => "`--ignore-pbs` makes sbatch pass over such lines",
            Self::ColonInDirective => "start each further component with a line `#SBATCH hetjob`",
            Self::NoInterpreter => "the very first line must name an interpreter, such as `#!/bin/bash`",
            Self::ByteOrderMark => "save it as UTF-8 without a BOM",
            Self::NulByte => "save it as UTF-8, not UTF-16",
            Self::Utf16 => "save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`",
            Self::DosLineBreaks => "`dos2unix` converts it",
            Self::ScriptWithWrap => "put the whole command in one pair of quotes",
            Self::Conflict(..) => {
                "keep one of them; the command line does not cancel the other in the script"
            }
            _ => return None,
        };
        Some(advice.to_owned())
    }

    /// The gist of what the command prints, for people who have seen or will see that text.
    pub fn slurm_says(&self, command: Command) -> Option<String> {
        Some(match self {
            Self::UnknownOption { typed, .. } => {
                format!("{}: unrecognized option '--{typed}'", command.name())
            }
            Self::UnknownLetter(letter) => format!("{}: invalid option -- '{letter}'", command.name()),
            Self::AmbiguousOption { typed, .. } => {
                format!("{}: option '--{typed}' is ambiguous", command.name())
            }
            Self::MissingValue(option) => {
                format!("{}: option '{option}' requires an argument", command.name())
            }
            Self::UnwantedValue(option) => {
                format!("{}: option '{option}' doesn't allow an argument", command.name())
            }
            Self::BadValue { option: Opt::Nodes, value } => format!("\"{value}\" is not a valid node count"),
            Self::BadValue { option: Opt::Hint, value } => {
                format!("unrecognized --hint argument \"{value}\"")
            }
            Self::BadValue {
                option: Opt::Nodelist | Opt::TresPerTask | Opt::GpuBind | Opt::Nice, ..
            } => return None,
            Self::BadValue { option, value } if takes_a_count(*option) => {
                format!("Invalid numeric value \"{value}\" for {option}.")
            }
            Self::BadValue { option, .. } => format!("Invalid {option} specification"),
            Self::NodeRange { least, most } => {
                format!("Maximum node count {most} is less than minimum node count {least}")
            }
            Self::Lacks(lack) => lack.error().to_string(),
            Self::StrayWord(word) => format!("Invalid directive found in batch script: {word}"),
            Self::FalseDash(word) if command == Command::Sbatch => format!("Unable to open file {word}"),
            Self::UnmatchedQuote(quote) => format!("Unmatched `{quote}`"),
            Self::ColonInDirective => "Unexpected `:`".to_owned(),
            Self::EmptyScript => "Batch script is empty!".to_owned(),
            Self::BlankScript => "Batch script contains only whitespace!".to_owned(),
            Self::NoInterpreter | Self::ByteOrderMark | Self::Utf16 => {
                "This does not look like a batch script.".to_owned()
            }
            Self::DosLineBreaks => r"Batch script contains DOS line breaks (\r\n)".to_owned(),
            Self::ScriptWithWrap => "Script arguments not permitted with --wrap option".to_owned(),
            Self::Conflict(Opt::Mem | Opt::MemPerCpu, _) => {
                "--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.".to_owned()
            }
            Self::MoreHostsThanNodes { named, most } => {
                format!("invalid number of nodes (-N {named}-{most})")
            }
            _ => return None,
        })
    }
}

impl Located<Fault> {
    /// The fault's advice, unless that is the name that the correction already gives.
    pub fn advice(&self) -> Option<String> {
        let is_misspelt = matches!(self.what, Fault::UnknownOption { .. } | Fault::AmbiguousOption { .. });
        let repeats = is_misspelt && self.correction.is_some() && self.what.odd_character().is_none();
        if repeats { None } else { self.what.advice() }
    }
}

/// What an option does take.
fn forms(option: Opt) -> Option<String> {
    let forms = match option {
        Opt::Mem | Opt::MemPerCpu | Opt::MemPerGpu | Opt::Tmp => {
            "a whole number, then K, M, G or T with no blank"
        }
        Opt::Time | Opt::TimeMin => "minutes, `hours:minutes:seconds` or `days-hours:minutes:seconds`",
        Opt::Nodes => "a count, or a range such as `2-4`",
        Opt::Begin | Opt::Deadline => "a time such as `16:00`, `now+2hours` or `2030-01-31T08:00`",
        Opt::Signal => "a signal and seconds, such as `B:USR1@60`",
        _ if takes_a_count(option) => "a whole number from 1 up",
        _ => return Some(format!("it takes one of {}", values::words_of(option)?.join(", "))),
    };
    Some(format!("it takes {forms}"))
}
