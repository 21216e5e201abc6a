//! Looks a request over for slips.

use memchr::memmem;

use super::ignored_lines;
use super::pasted::odd_character;
use crate::request::edit::means_the_same;
use crate::request::edit::splice::Splice;
use crate::request::options::values;
use crate::request::read::getopt::{Getopt, Item};
use crate::request::read::{MOST_REPORTED, OptionSource, Typed, script};
use crate::request::send::draft::DescDraft;
use crate::request::{Correction, Finding, Given, Located, Opt, Request, Slip, TypedAt};

/// No job is meant to live in this many MiB, so whoever leaves out the unit means GiB.
const TINY_MEMORY: u32 = 64;

const PATHS: [Opt; 4] = [Opt::Output, Opt::Error, Opt::Input, Opt::Chdir];

impl Request {
    /// Of the request as it was typed, in the order of the script and then of the command line.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let typed = &*self.typed;
        if let Some(posted) = &typed.posted {
            return posted.findings.clone();
        }
        let options = &typed.options;
        let mut found = Vec::new();
        if let Some(script) = typed.script_read() {
            ignored_lines::find(script, &mut found);
        }
        found.extend(
            options.idle.iter().map(|idle| Located::at(Slip::IdleDirective(idle.option), idle.place.clone())),
        );
        found.extend(options.given.iter().filter_map(|given| typed.misread_value(given)).take(MOST_REPORTED));
        found.extend(typed.option_after_script());
        for component in 0..self.components() {
            if options.repeats {
                typed.overridden(component, &mut found);
            }
            found.extend(self.dropped_hint(component));
            found.extend(self.idle_nodes(component));
        }
        found.sort_by_key(|finding| finding.place.as_ref().map(TypedAt::order));
        found.dedup();
        found.truncate(MOST_REPORTED);
        found
    }

    fn dropped_hint(&self, component: usize) -> Option<Finding> {
        let hint = self.given(component, Opt::Hint)?;
        let mut draft = DescDraft::new(self.submission(), self.release());
        self.typed.of(component).try_for_each(|given| draft.set(&given.choice())).ok()?;
        let slip = match (draft.rival_of_hint(), &hint.place) {
            (None, TypedAt::Variable(name)) => {
                Slip::InheritedHint { variable: name.clone(), value: hint.value.as_ref()?.to_string() }
            }
            (Some(rival), _) if hint.source != OptionSource::Variable => Slip::HintIgnored(rival),
            _ => return None,
        };
        Some(Located::at(slip, hint.place.clone()))
    }

    fn idle_nodes(&self, component: usize) -> Option<Finding> {
        let (given, count) = (self.given(component, Opt::Nodes)?, self.given(component, Opt::Ntasks)?);
        let nodes = values::nodes(given.value.as_deref()?, self.release())?.ok()?.least;
        let tasks = values::count(count.value.as_deref()?).filter(|&tasks| tasks < nodes)?;
        Some(
            Located::at(Slip::FewerTasksThanNodes { tasks, nodes }, given.place.clone())
                .beside(count.place.clone()),
        )
    }
}

impl Typed {
    /// A value that sbatch takes, but not as it was meant. One that it refuses is a fault instead.
    fn misread_value(&self, given: &Given) -> Option<Finding> {
        let (option, value) = (given.option, given.value.as_deref()?);
        let prose = matches!(option, Opt::Comment | Opt::Wrap | Opt::Extra);
        let mut correction = None;
        let slip = if given.source <= OptionSource::Foreign && has_variable(value) && option != Opt::Comment {
            Slip::ShellVariable { option, value: value.to_owned() }
        } else if given.source <= OptionSource::Foreign && value.starts_with('~') && PATHS.contains(&option) {
            Slip::Tilde(option)
        } else if option == Opt::Time && looks_like_hours(value) {
            Slip::MinutesAndSeconds(value.to_owned())
        } else if let Some(character) = odd_character(value).filter(|_| !prose) {
            Slip::OddCharacter { option, character }
        } else if let Some(word) = self.misread_word(given) {
            Slip::Misread { word: word.to_owned(), option, value: value.to_owned() }
        } else if matches!(option, Opt::Mem | Opt::MemPerCpu | Opt::MemPerGpu)
            && let Ok(mib @ 1..=TINY_MEMORY) = value.parse()
        {
            let summary = format!("write `{option}={mib}G`");
            correction =
                self.revalue(given, Some(&format!("{mib}G"))).map(|splice| Correction::new(summary, splice));
            Slip::MemoryWithoutUnit { option, mib }
        } else {
            return None;
        };
        let correction = correction.or_else(|| self.respell(given));
        self.accepts(given).then(|| Located::at(slip, given.place.clone()).cured_by(correction))
    }

    /// `-partition=gpu` and `-p=gpu`.
    fn misread_word(&self, given: &Given) -> Option<&str> {
        let word =
            (given.position.letter == 1).then(|| self.word(given.source, given.position.range.start))?;
        let name = word[1..].split('=').next()?;
        let is_long = name.len() > 2 && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        ((name.len() == 1 && word.len() > 2) || (is_long && Opt::named(name).is_some())).then_some(word)
    }

    /// The command line is meant to override the rest, so only its own repeats are reported.
    fn overridden(&self, component: usize, found: &mut Vec<Finding>) {
        let mut last = [None; Opt::COUNT];
        self.of(component).for_each(|given| last[given.option as usize] = Some(given));
        for loser in self.of(component) {
            if found.len() >= MOST_REPORTED {
                break;
            }
            let Some(winner) = last[loser.option as usize].filter(|&last| !std::ptr::eq(last, loser)) else {
                continue;
            };
            let (option, value) = (loser.option, || winner.value.as_deref().unwrap_or_default().to_owned());
            let same = means_the_same(option, loser.value.as_deref(), winner.value.as_deref());
            // Of all options, only the events of `--mail-type` add up.
            if same || option == Opt::MailType || (loser.value.is_none() && winner.is_on()) {
                continue;
            }
            let (slip, correction) = match (loser.source, &winner.place) {
                (OptionSource::Directive | OptionSource::Foreign, TypedAt::Variable(name)) => (
                    Slip::OverriddenByVariable { option, variable: name.clone(), value: value() },
                    Some(Correction::new(format!("unset `{name}`"), Splice::Variable(name.clone(), None))),
                ),
                // `#PBS` lists are added to, not replaced.
                _ if winner.source == OptionSource::Foreign && matches!(option, Opt::Gres | Opt::Export) => {
                    continue;
                }
                (OptionSource::Directive | OptionSource::Foreign, TypedAt::Script { .. })
                | (OptionSource::Argument, _) => (Slip::GivenTwice { option, last: value() }, None),
                _ => continue,
            };
            found.push(
                Located::at(slip, loser.place.clone()).beside(winner.place.clone()).cured_by(correction),
            );
        }
    }

    /// `sbatch job.sh --mem=8G`, where the script takes no arguments of its own.
    fn option_after_script(&self) -> Option<Finding> {
        let args = &self.submission.args;
        let operand = self.options.shape.operand.filter(|operand| operand + 1 < args.len())?;
        let command = self.submission.command.name();
        if args[operand] == command {
            let correction = Correction::new(
                format!("leave out `{command}`"),
                Splice::Arguments(operand..operand + 1, Vec::new()),
            );
            return Some(
                Located::at(Slip::CommandInArgs(command), TypedAt::Arguments(operand..operand + 1))
                    .cured_by(correction),
            );
        }
        self.script_read().filter(|script| takes_no_arguments(script))?;
        let rest = &args[operand + 1..];
        let all_options =
            Getopt::directives(rest, &self.dialect).all(|(item, _)| matches!(item, Item::Option(..)));
        let moved = rest.iter().chain([&args[operand]]).cloned().collect();
        let correction =
            Correction::new("put the options first", Splice::Arguments(operand..args.len(), moved));
        let place = TypedAt::Arguments(operand + 1..args.len());
        all_options.then(|| Located::at(Slip::OptionAfterScript(rest[0].clone()), place).cured_by(correction))
    }
}

/// `24:00` and `1:30`, but not `10:00`, which people do write for ten minutes.
fn looks_like_hours(time: &str) -> bool {
    match time.split_once(':').map(|(first, second)| (first.parse::<u32>(), second)) {
        Some((Ok(hours @ 1..), "00")) => hours % 12 == 0 && hours % 60 != 0,
        Some((Ok(1..=9), "30")) => true,
        _ => false,
    }
}

fn has_variable(value: &str) -> bool {
    value
        .split('$')
        .skip(1)
        .any(|after| after.starts_with(|c: char| c.is_ascii_alphanumeric() || "_{(".contains(c)))
}

/// A shell script that never looks at `$1` or `$@`.
fn takes_no_arguments(script: &[u8]) -> bool {
    let is_shell = script::lines(script).next().is_some_and(|line| memmem::find(line.text, b"sh").is_some());
    let looks = memchr::memchr_iter(b'$', script).any(|at| {
        let after = &script[at + 1..];
        after.strip_prefix(b"{").unwrap_or(after).first().is_some_and(|byte| b"123456789@*#".contains(byte))
    });
    is_shell && !looks && memmem::find(script, b"getopts").is_none()
}
