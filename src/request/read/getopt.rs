//! Words into options, by GNU getopt's rules: abbreviations, clustered letters and `--`.

use std::ops::Range;

use crate::request::options::{Takes, plugins};
use crate::request::{Command, Dialect, Fault, Opt, Plugins};
use crate::slurm::list::cut;
use crate::slurm::{Release, spelling};

/// What people type from habit with other schedulers, or older releases.
const HABITS: [(&str, &str); 9] = [
    ("walltime", "time"),
    ("queue", "partition"),
    ("project", "account"),
    ("name", "job-name"),
    ("workdir", "chdir"),
    ("ncpus", "cpus-per-task"),
    ("cpus", "cpus-per-task"),
    ("cores", "cpus-per-task"),
    ("ppn", "ntasks-per-node"),
];

/// Where an option stands in a list of words.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Position {
    pub range: Range<usize>,
    /// Where a short option's letter is in the first word; 0 for a long option.
    pub letter: usize,
    /// Where the value starts in the last word.
    pub value: usize,
}

pub enum Item<'a> {
    Option(Opt, Option<&'a str>),
    Plugin {
        name: &'a str,
        known: bool,
    },
    Fault(Fault),
    /// A word that is no option.
    Operand,
}

/// Goes on after a fault or an operand, so that one pass finds every mistake.
pub struct Getopt<'a, W> {
    words: &'a [W],
    command: Command,
    dialect: &'a Dialect,
    /// Whether a script's name may follow the options.
    operand_expected: bool,
    index: usize,
    /// Inside a cluster of short options, the next letter.
    letter: usize,
}

impl<'a, W: AsRef<str>> Getopt<'a, W> {
    pub fn command_line(words: &'a [W], command: Command, dialect: &'a Dialect) -> Self {
        Self { words, command, dialect, operand_expected: true, index: 0, letter: 0 }
    }

    pub fn directives(words: &'a [W], dialect: &'a Dialect) -> Self {
        Self { operand_expected: false, ..Self::command_line(words, Command::Sbatch, dialect) }
    }

    pub fn skip_to(&mut self, index: usize) {
        (self.index, self.letter) = (index, 0);
    }

    fn word(&self, index: usize) -> Option<&'a str> {
        self.words.get(index).map(AsRef::as_ref)
    }

    /// Ends the word, with the value that is in it or that follows it.
    fn with_value(&mut self, option: Opt, attached: Option<&'a str>) -> Item<'a> {
        self.skip_to(self.index + 1);
        match (option.takes(self.dialect.release), attached) {
            (Takes::Nothing, Some(_)) => Item::Fault(Fault::UnwantedValue(option)),
            (Takes::Value, None) => match self.word(self.index) {
                Some(value) => {
                    self.index += 1;
                    Item::Option(option, Some(value))
                }
                None => Item::Fault(Fault::MissingValue(option)),
            },
            _ => Item::Option(option, attached),
        }
    }

    fn short(&mut self, word: &'a str, at: usize) -> Item<'a> {
        let mut letters = word[at..].chars();
        let letter = letters.next().unwrap_or('-');
        let rest = letters.as_str();
        let release = self.dialect.release;
        let Some(option) = by_letter(letter, self.command, release) else {
            self.skip_to(self.index + 1);
            return Item::Fault(Fault::UnknownLetter(letter));
        };
        if option.takes(release) == Takes::Nothing && !rest.is_empty() {
            self.letter = word.len() - rest.len();
            return Item::Option(option, None);
        }
        self.with_value(option, Some(rest).filter(|rest| !rest.is_empty()))
    }

    fn long(&mut self, typed: &'a str) -> Item<'a> {
        let (name, attached) =
            cut(typed, |byte| byte == b'=').map_or((typed, None), |(name, value)| (name, Some(value)));
        let found = by_name(name, self.command, self.dialect.release);
        let is_it = |added: &&str| added.trim_end_matches('=') == name;
        let added = match &self.dialect.plugins {
            Plugins::Known(added) if !found.as_ref().is_ok_and(|option| option.name() == name) => {
                // The list is sbatch's, and a plugin may have more options for srun.
                let of_srun = plugins::well_known().filter(|_| self.command == Command::Srun);
                added.iter().map(String::as_str).chain(of_srun.map(|(_, option)| option)).find(is_it)
            }
            // Its entry says whether it takes a value, which spares a guess.
            Plugins::Unknown if found.is_err() => plugins::well_known().map(|(_, option)| option).find(is_it),
            _ => None,
        };
        let item = match (added, found) {
            (None, Ok(option)) => return self.with_value(option, attached),
            (Some(_), _) => Item::Plugin { name, known: !matches!(self.dialect.plugins, Plugins::Unknown) },
            (None, Err(candidates)) if !candidates.is_empty() => {
                Item::Fault(Fault::AmbiguousOption { typed: name.to_owned(), candidates })
            }
            _ if matches!(self.dialect.plugins, Plugins::Unknown) && is_a_name(name) => {
                Item::Plugin { name, known: false }
            }
            _ => {
                let suggestion = suggestion(name, self.command, self.dialect.release);
                Item::Fault(Fault::UnknownOption { typed: name.to_owned(), suggestion })
            }
        };
        self.index += 1;
        let has_value = added.map_or_else(|| self.next_looks_like_a_value(), |added| added.ends_with('='));
        self.index += usize::from(attached.is_none() && has_value && self.index < self.words.len());
        item
    }

    /// Nothing says whether an unknown option takes a value.
    fn next_looks_like_a_value(&self) -> bool {
        self.word(self.index).is_some_and(|next| {
            let last = self.index + 1 == self.words.len() && !next.starts_with(|c: char| c.is_ascii_digit());
            let script = last || [".sh", ".sbatch", ".slurm"].iter().any(|ending| next.ends_with(ending));
            !(next.starts_with('-') || next == ":" || (self.operand_expected && script))
        })
    }
}

impl<'a, W: AsRef<str>> Iterator for Getopt<'a, W> {
    type Item = (Item<'a>, Position);

    fn next(&mut self) -> Option<Self::Item> {
        let first = self.index;
        let word = self.word(first)?;
        let mut letter = 0;
        let item = if word == "--" {
            self.index += 2;
            self.word(first + 1)?;
            return Some((Item::Operand, Position { range: first + 1..first + 2, ..Position::default() }));
        } else if let Some(typed) = word.strip_prefix("--") {
            self.long(typed)
        } else if word.len() > 1 && word.starts_with('-') {
            letter = self.letter.max(1);
            self.short(word, letter)
        } else {
            self.index += 1;
            Item::Operand
        };
        let range = first..self.index.max(first + 1);
        let value = match item {
            Item::Option(_, Some(value)) if range.len() == 1 => word.len() - value.len(),
            _ => 0,
        };
        Some((item, Position { range, letter, value }))
    }
}

pub fn by_letter(letter: char, command: Command, release: &Release) -> Option<Opt> {
    Opt::all().find(|option| option.short() == Some(letter) && option.is_offered(command, release))
}

/// The option of that name or the only one that begins so; failing that, all that begin so.
pub fn by_name(name: &str, command: Command, release: &Release) -> Result<Opt, Vec<&'static str>> {
    let offered = |option: &Opt| option.is_offered(command, release);
    if let Some(option) = Opt::named(name).filter(offered) {
        return Ok(option);
    }
    let mut begun: Vec<_> =
        Opt::names().filter(|(long, option)| long.starts_with(name) && offered(option)).collect();
    begun.sort_unstable();
    match begun.as_slice() {
        [(long, option), ..] if *long == name => Ok(*option),
        [(_, option), others @ ..] if others.iter().all(|(_, other)| other == option) => Ok(*option),
        _ => Err(begun.into_iter().map(|(long, _)| long).collect()),
    }
}

pub fn suggestion(name: &str, command: Command, release: &Release) -> Option<&'static str> {
    if Opt::named(name).is_some() || plugins::owner(name).is_some() {
        // Spelled right, but of another command or release, or of a plugin.
        return None;
    }
    let offered = Opt::all().filter(|option| option.is_offered(command, release)).map(Opt::name);
    let habit = HABITS.iter().find(|(habit, _)| *habit == name).map(|&(_, long)| long);
    habit.or_else(|| spelling::nearest(name, offered))
}

fn is_a_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}
