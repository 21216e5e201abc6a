//! What sbatch accepts without a word, although it is not what the user meant.

use thiserror::Error;

use crate::request::{Located, Opt};

pub type Finding = Located<Slip>;

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum Slip {
    #[error("sbatch ignores {} below line {command_line}, where the commands begin", directives(*count))]
    DirectivesAfterCommand { count: usize, command_line: usize },
    #[error("sbatch ignores this line, because {}", near_miss(.0))]
    NearMiss(String),
    #[error("the lines end in carriage returns alone, so sbatch sees one line and no directives")]
    CarriageReturns,
    #[error("`{0}` does nothing in a directive")]
    IdleDirective(Opt),
    #[error("sbatch does not expand shell variables in directives, so `{option}` is literally `{value}`")]
    ShellVariable { option: Opt, value: String },
    #[error("the value of `{option}` holds {character}")]
    OddCharacter { option: Opt, character: &'static str },
    #[error("`{word}` is read as `{option}` with the value `{value}`")]
    Misread { word: String, option: Opt, value: String },
    #[error("`{variable}={value}` in the environment overrides the script's `{option}`")]
    OverriddenByVariable { option: Opt, variable: String, value: String },
    #[error("`{variable}={value}` in the environment acts as `--hint`")]
    InheritedHint { variable: String, value: String },
    #[error("`{option}` is given again, and only the last, `{last}`, counts")]
    GivenTwice { option: Opt, last: String },
    #[error("`--hint` is ignored beside `{0}`")]
    HintIgnored(Opt),
    #[error("the job gets only as many nodes as it has tasks: {tasks}, not {nodes}")]
    FewerTasksThanNodes { tasks: u32, nodes: u32 },
    #[error("`{option}={mib}` has no unit, so it asks for only {mib}M")]
    MemoryWithoutUnit { option: Opt, mib: u32 },
    #[error("`{0}` comes after the script's name, so it goes to the script and not to sbatch")]
    OptionAfterScript(String),
    #[error("`{0}` is taken for the name of the script, so the options after it are not read")]
    CommandInArgs(&'static str),
    #[error("`{0}` is minutes and seconds, not hours and minutes")]
    MinutesAndSeconds(String),
    #[error("sbatch does not expand `~` in directives, so `{0}` looks for a folder of that name")]
    Tilde(Opt),
    #[error("slurmrestd ignores the key `{key}`")]
    UnknownField { key: String, suggestion: Option<&'static str> },
    #[error("slurmrestd does not read the script's directives")]
    DirectivesInBody,
    #[error("the job has no `{0}`, without which it will be refused")]
    BodyLacks(&'static str),
}

fn near_miss(mark: &str) -> String {
    match mark.trim_start() {
        "#SBATCH" => "it is indented".to_owned(),
        _ => format!("`{mark}` is not exactly `#SBATCH`"),
    }
}

fn directives(count: usize) -> String {
    if count == 1 { "a directive".to_owned() } else { format!("{count} directives") }
}

impl Slip {
    pub fn code(&self) -> &'static str {
        match self {
            Self::DirectivesAfterCommand { .. } => "directive-after-command",
            Self::NearMiss(_) | Self::CarriageReturns => "misspelled-directive",
            Self::IdleDirective(_) | Self::DirectivesInBody => "idle-directive",
            Self::ShellVariable { .. } | Self::Tilde(_) => "shell-variable-in-directive",
            Self::OddCharacter { .. } => "typographic-character",
            Self::Misread { .. } | Self::MinutesAndSeconds(_) => "misread-option",
            Self::OverriddenByVariable { .. } => "environment-overrides-script",
            Self::InheritedHint { .. } => "hint-from-environment",
            Self::GivenTwice { .. } => "option-given-twice",
            Self::HintIgnored(_) => "hint-ignored",
            Self::FewerTasksThanNodes { .. } => "fewer-tasks-than-nodes",
            Self::MemoryWithoutUnit { .. } => "memory-without-unit",
            Self::OptionAfterScript(_) | Self::CommandInArgs(_) => "option-after-script",
            Self::UnknownField { .. } => "unknown-field",
            Self::BodyLacks(_) => "missing-field",
        }
    }

    pub fn advice(&self) -> Option<String> {
        let advice = match self {
            Self::DirectivesAfterCommand { .. } => "put every `#SBATCH` line before the first command",
            Self::NearMiss(_) => "to turn a directive off on purpose, write `##SBATCH`",
            Self::IdleDirective(_) => "give it on the command line",
            Self::ShellVariable { option: Opt::Output | Opt::Error | Opt::Input, .. } => {
                "in file names, `%j` is the job's id, `%x` its name and `%u` the user"
            }
            Self::ShellVariable { .. } => "give the option on the command line, where the shell expands it",
            Self::OverriddenByVariable { .. } => "unset the variable, or give the option on the command line",
            Self::GivenTwice { option: Opt::Gres | Opt::Licenses | Opt::Exclude, .. } => {
                "to have both, give one list with commas"
            }
            Self::OptionAfterScript(_) => "sbatch's options go before the script's name",
            Self::UnknownField { suggestion, .. } => {
                return suggestion.map(|key| format!("did you mean `{key}`?"));
            }
            Self::CommandInArgs(_) => "give only the words after the command's name",
            Self::Tilde(_) => "write the whole path",
            Self::MinutesAndSeconds(time) => return Some(format!("for hours, write `{time}:00`")),
            Self::DirectivesInBody => "say it in the keys of `job`",
            _ => return None,
        };
        Some(advice.to_owned())
    }
}
