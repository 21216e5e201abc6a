//! Finds the spelling that works for options that sbatch refuses or misreads.

use std::ops::Range;

use super::draft::{Choice, Draft};
use super::getopt::{self, Getopt, Item};
use super::read::{Source, Typed};
use super::{Correction, Given, Opt, script, values};
use crate::job::TimeLimit;
use crate::slurm::memory::Mib;
use crate::slurm::spelling;

pub(super) const FALSE_DASHES: [char; 6] =
    ['\u{2010}', '\u{2011}', '\u{2012}', '\u{2013}', '\u{2014}', '\u{2212}'];
const FALSE_BLANKS: [char; 5] = ['\u{a0}', '\u{2002}', '\u{2003}', '\u{2009}', '\u{202f}'];
const FALSE_QUOTES: [char; 4] = ['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}'];
const OPENING_QUOTES: [char; 2] = ['\u{2018}', '\u{201c}'];
const INVISIBLE: [char; 3] = ['\u{ad}', '\u{200b}', '\u{feff}'];

/// More words than any real directive has. Respelling is tried for each fault, so it has to be short.
const MOST_WORDS: usize = 64;

/// What word processors and web pages put in place of plain characters.
pub(super) fn odd_character(text: &str) -> Option<&'static str> {
    if text.is_ascii() {
        return None;
    }
    let kinds: [(&[char], _); 4] = [
        (&FALSE_DASHES, "a typographic dash"),
        (&FALSE_BLANKS, "a no-break or typographic space"),
        (&FALSE_QUOTES, "a typographic quote"),
        (&INVISIBLE, "an invisible character"),
    ];
    kinds.into_iter().find(|(characters, _)| text.contains(*characters)).map(|(_, name)| name)
}

impl Typed {
    pub fn accepts(&self, given: &Given) -> bool {
        self.takes(given.option, given.value.as_deref())
    }

    fn takes(&self, option: Opt, value: Option<&str>) -> bool {
        let mut draft = Draft::new(&self.submission, self.dialect.release);
        draft.set(&Choice::typed(option, value)).is_ok() && draft.apply_hint().is_ok()
    }

    pub fn respell(&self, given: &Given) -> Option<Correction> {
        match given.source {
            Source::Argument | Source::Directive => {
                self.respell_words(given.source, given.words.range.clone())
            }
            Source::Variable | Source::Foreign => {
                let value = self.better_value(given.option, given.value.as_deref()?)?;
                Some(Correction::new(format!("set it to `{value}`"), self.revalue(given, Some(&value))?))
            }
        }
    }

    /// A mistake in a directive often spills over its neighbours, so the whole line is respelled.
    pub fn respell_words(&self, source: Source, mut range: Range<usize>) -> Option<Correction> {
        if source == Source::Directive {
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
        let shown: Vec<_> = words.iter().map(|word| script::quote(word)).collect();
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
    fn with_better_values(&self, words: Vec<String>, source: Source) -> Option<Vec<String>> {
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
                Item::Operand if source == Source::Argument && at.range.start > 0 => {}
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

/// A number that may have a fraction, and what follows it.
fn quantity(text: &str) -> Option<(f64, &str)> {
    let (number, rest) =
        text.split_at(text.bytes().take_while(|&byte| byte.is_ascii_digit() || byte == b'.').count());
    Some((number.parse().ok().filter(|&number| number < 1e12)?, rest.trim_start()))
}

/// `1.5G`, `4GiB` or `4 gb`, in MiB.
fn loose_memory(text: &str) -> Option<u64> {
    let (number, unit) = quantity(text.trim())?;
    let unit = unit.trim_end_matches(['b', 'B', 'o']).trim_end_matches(['i', 'I']);
    let scale =
        values::one_of(unit, &[("k", 1.0 / 1024.0), ("m", 1.0), ("g", 1024.0), ("t", 1024.0 * 1024.0)]);
    let scale =
        scale.or(text.ends_with(|c: char| c.is_ascii_digit()).then_some(1.0).filter(|_| unit.is_empty()))?;
    Some((number * scale).ceil() as u64)
}

/// `1h`, `1.5 hours`, `2d12h` or `1:02:00:00`.
fn loose_time(text: &str) -> Option<TimeLimit> {
    if text.matches(':').count() == 3 {
        return values::time_limit(&text.replacen(':', "-", 1));
    }
    let units = [("seconds secs", 1.0 / 60.0), ("minutes mins", 1.0), ("hours hrs", 60.0), ("days", 1440.0)];
    let text = text.trim().to_ascii_lowercase();
    let (mut rest, mut minutes) = (text.as_str(), 0.0);
    while !rest.is_empty() {
        let (number, after) = quantity(rest)?;
        let (unit, after) = after.split_at(after.bytes().take_while(u8::is_ascii_alphabetic).count());
        let named = |names: &str| !unit.is_empty() && names.split(' ').any(|name| name.starts_with(unit));
        minutes += number * units.iter().find(|(names, _)| named(names))?.1;
        rest = after.trim_start();
    }
    (minutes > 0.0).then(|| TimeLimit::Minutes(minutes.ceil() as u32))
}

/// A file name with Slurm's own patterns in place of the variables that have one.
fn with_patterns(name: &str) -> Option<String> {
    let patterns = [
        ("SLURM_ARRAY_JOB_ID", "%A"),
        ("SLURM_ARRAY_TASK_ID", "%a"),
        ("SLURM_JOB_NAME", "%x"),
        ("SLURM_JOB_ID", "%j"),
        ("SLURM_JOBID", "%j"),
        ("USER", "%u"),
    ];
    let name = patterns.iter().fold(name.to_owned(), |name, (variable, pattern)| {
        name.replace(&format!("${{{variable}}}"), pattern).replace(&format!("${variable}"), pattern)
    });
    (!name.contains('$')).then_some(name)
}
