//! Finds the spelling that works for options that sbatch refuses or misreads.

use std::ops::Range;

use super::loose_values::{loose_memory, loose_time, with_patterns};
use super::pasted::{FALSE_BLANKS, FALSE_DASHES, FALSE_QUOTES, INVISIBLE, OPENING_QUOTES};
use crate::request::options::values;
use crate::request::read::getopt::{Getopt, Item};
use crate::request::read::{OptionSource, Typed, directive, getopt};
use crate::request::send::choices::Choice;
use crate::request::send::draft::DescDraft;
use crate::request::{Correction, Given, Opt};
use crate::slurm::memory::Mib;
use crate::slurm::spelling;

/// More words than any real directive has. Respelling is tried for each fault, so it has to be short.
const MOST_WORDS: usize = 64;

impl Typed {
    pub fn accepts(&self, given: &Given) -> bool {
        self.takes(given.option, given.value.as_deref())
    }

    fn takes(&self, option: Opt, value: Option<&str>) -> bool {
        let mut draft = DescDraft::new(&self.submission, self.dialect.release);
        draft.set(&Choice::typed(option, value)).is_ok() && draft.apply_hint().is_ok()
    }

    pub fn respell(&self, given: &Given) -> Option<Correction> {
        match given.source {
            OptionSource::Argument | OptionSource::Directive => {
                self.respell_words(given.source, given.position.range.clone())
            }
            OptionSource::Variable | OptionSource::Foreign => {
                let value = self.better_value(given.option, given.value.as_deref()?)?;
                Some(Correction::new(format!("set it to `{value}`"), self.revalue(given, Some(&value))?))
            }
        }
    }

    /// A mistake in a directive often spills over its neighbours, so the whole line is respelled.
    pub fn respell_words(&self, source: OptionSource, mut range: Range<usize>) -> Option<Correction> {
        if source == OptionSource::Directive {
            let all = &self.options.directive_words;
            let line = all[range.start].line;
            range =
                all.partition_point(|word| word.line < line)..all.partition_point(|word| word.line <= line);
        }
        if range.len() > MOST_WORDS {
            return None;
        }
        let typed: Vec<_> = range.clone().map(|index| self.word(source, index)).collect();
        let words = self.with_better_values(self.with_better_names(&typed), source)?;
        let shown: Vec<_> = words.iter().map(|word| directive::quote(word)).collect();
        let summary = format!("write `{}`", shown.join(" "));
        (words != typed).then(|| Correction::new(summary, self.reword(source, range, words)))
    }

    fn with_better_names(&self, typed: &[&str]) -> Vec<String> {
        let mut words: Vec<String> = Vec::new();
        let mut quoted = false;
        for word in typed.iter().flat_map(|word| word.split(FALSE_BLANKS)).filter(|word| !word.is_empty()) {
            let within_quotes = quoted;
            quoted = (quoted || word.contains(OPENING_QUOTES)) && !word.ends_with(FALSE_QUOTES);
            let word = word.replace(FALSE_DASHES, "-").replace(FALSE_QUOTES, "").replace(INVISIBLE, "");
            match words.last_mut() {
                Some(last) if within_quotes => last.extend([" ", &word]),
                Some(last) if continues(last, &word) => last.push_str(&word),
                Some(_) if !word.starts_with('-') => words.push(word),
                _ => words.push(self.better_name(word)),
            }
        }
        words
    }

    fn better_name(&self, word: String) -> String {
        let (command, release) = (self.submission.command, self.dialect.release);
        let bare = word.trim_start_matches('-');
        let (name, value) = bare.split_at(bare.find('=').unwrap_or(bare.len()));
        let long = match (word.len() - bare.len(), getopt::by_name(name, command, release)) {
            (2, Ok(_)) if name.len() > 1 => return word,
            (1 | 2, _) if name.len() == 1 => return format!("-{name}{}", value.trim_start_matches('=')),
            (_, Ok(option)) if option.name() == name => Some(option.name()),
            (2, Err(_)) => getopt::suggestion(name, command, release),
            _ => None,
        };
        long.map(|long| format!("--{long}{value}")).unwrap_or(word)
    }

    /// `None` unless sbatch takes the result.
    fn with_better_values(&self, words: Vec<String>, source: OptionSource) -> Option<Vec<String>> {
        let mut better = words.clone();
        for (item, at) in Getopt::command_line(&words, self.submission.command, &self.dialect) {
            match item {
                Item::Option(option, Some(value))
                    if value.contains('$') || !self.takes(option, Some(value)) =>
                {
                    let last = &mut better[at.range.end - 1];
                    match self.better_value(option, value) {
                        Some(value) => last.replace_range(at.value.., &value),
                        None if self.takes(option, Some(value)) => {}
                        None => return None,
                    }
                }
                Item::Option(..) | Item::Plugin { .. } => {}
                Item::Operand if source == OptionSource::Argument && at.range.start > 0 => {}
                Item::Operand | Item::Fault(_) => return None,
            }
        }
        Some(better)
    }

    fn better_value(&self, option: Opt, value: &str) -> Option<String> {
        let better = match option {
            Opt::Output | Opt::Error | Opt::Input if value.contains('$') => with_patterns(value)?,
            _ if value.contains('$') => {
                self.variable(value.strip_prefix('$')?.trim_matches(['{', '}']))?.to_owned()
            }
            Opt::Mem | Opt::MemPerCpu | Opt::MemPerGpu | Opt::Tmp => Mib(loose_memory(value)?).to_string(),
            Opt::Time | Opt::TimeMin => loose_time(value)?.to_string(),
            Opt::Exclusive if values::is_on(value) || value.eq_ignore_ascii_case("true") => {
                "exclusive".to_owned()
            }
            _ => match values::words_of(option) {
                Some(words) => spelling::nearest(value, words)?.to_owned(),
                None => value.trim().trim_end_matches(".0").trim_end_matches([',', ';']).to_owned(),
            },
        };
        self.takes(option, Some(&better)).then_some(better)
    }
}

/// Whether a blank has cut one word in two: `--ntasks = 4`, `cpu, gpu` or `4 G`.
fn continues(last: &str, word: &str) -> bool {
    let unit = last.ends_with(|c: char| c.is_ascii_digit()) && word.starts_with(char::is_alphabetic);
    let unit =
        unit && (loose_memory(&format!("1{word}")).is_some() || loose_time(&format!("1{word}")).is_some());
    !word.starts_with('-') && (unit || word.starts_with(['=', ',']) || last.ends_with(['=', ',']))
}
