//! Changes to the text of a submission, which leave all else as it was typed.

use std::ops::Range;

use crate::request::read::{Corrected, OptionSource, Typed, directive};
use crate::request::{Given, Opt, Request, Submission, TypedAt};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Splice {
    Arguments(Range<usize>, Vec<String>),
    Script(Range<usize>, Vec<u8>),
    UnixLineBreaks,
    /// `None` unsets it.
    Variable(String, Option<String>),
}

/// A cure for a fault or a finding, which [`Request::corrected`] applies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Correction {
    /// What to do, as in "write `--mem=1536M`".
    pub summary: String,
    pub(in crate::request) splices: Vec<Splice>,
}

impl Correction {
    pub(in crate::request) fn new(summary: impl Into<String>, splice: Splice) -> Self {
        Self { summary: summary.into(), splices: vec![splice] }
    }

    /// Puts an option at the start of the command line.
    pub fn adding(option: Opt, value: &str) -> Self {
        let word = option.with(Some(value));
        Self::new(format!("add `{word}`"), Splice::Arguments(0..0, vec![word]))
    }

    /// Adds text at the end of the script.
    pub fn appending(summary: &str, script: &[u8], text: &str) -> Self {
        Self::new(summary, Splice::Script(script.len()..script.len(), text.into()))
    }
}

/// Of replacements that overlap, only the first is made.
fn replaced<T: Clone>(original: &[T], mut replacements: Vec<(Range<usize>, Vec<T>)>) -> Vec<T> {
    replacements.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut done) = (Vec::with_capacity(original.len() + 2), 0);
    for (range, new) in replacements {
        if let Some(kept) = original.get(done..range.start).filter(|_| range.end <= original.len()) {
            result.extend_from_slice(kept);
            result.extend(new);
            done = range.end;
        }
    }
    result.extend_from_slice(&original[done..]);
    result
}

impl Typed {
    /// Reads the submission again, changed.
    pub fn spliced(&self, splices: &[Splice]) -> Self {
        let (script, env) = (self.script_with(splices), self.env_with(splices));
        let corrected = Corrected { script: script.is_some(), env: env.is_some() };
        let original = &self.submission;
        let submission = Submission {
            command: original.command,
            args: self.args_with(splices.to_vec()),
            script: script.or_else(|| original.script.clone()),
            env: env.unwrap_or_else(|| original.env.clone()),
            work_dir: original.work_dir.clone(),
        };
        Self { corrected, ..Self::read(submission, self.dialect.clone()) }
    }

    pub fn args_with(&self, splices: Vec<Splice>) -> Vec<String> {
        let ours = splices.into_iter().filter_map(|splice| match splice {
            Splice::Arguments(range, words) => Some((range, words)),
            _ => None,
        });
        replaced(&self.submission.args, ours.collect())
    }

    /// `None` if it is still the user's own.
    pub fn script_with(&self, splices: &[Splice]) -> Option<Vec<u8>> {
        let ours = splices.iter().filter_map(|splice| match splice {
            Splice::Script(range, text) => Some((range.clone(), text.clone())),
            _ => None,
        });
        let (ours, unix): (Vec<_>, _) = (ours.collect(), splices.contains(&Splice::UnixLineBreaks));
        let script =
            self.submission.script.as_ref().filter(|_| unix || self.corrected.script || !ours.is_empty())?;
        let script = replaced(script, ours);
        if !unix {
            return Some(script);
        }
        let mut converted = Vec::with_capacity(script.len());
        for byte in script {
            while byte == b'\n' && converted.pop_if(|last| *last == b'\r').is_some() {}
            converted.push(byte);
        }
        Some(converted)
    }

    /// `None` if it is still the user's own.
    pub fn env_with(&self, splices: &[Splice]) -> Option<Vec<(String, String)>> {
        let mut env = self.corrected.env.then(|| self.submission.env.clone());
        for splice in splices {
            if let Splice::Variable(name, value) = splice {
                let env = env.get_or_insert_with(|| self.submission.env.clone());
                env.retain(|(known, _)| known != name);
                env.extend(value.clone().map(|value| (name.clone(), value)));
            }
        }
        env
    }

    /// Puts other words in place of some of the command line or of the directives.
    pub fn reword(&self, source: OptionSource, range: Range<usize>, words: Vec<String>) -> Splice {
        if source == OptionSource::Argument {
            return Splice::Arguments(range, words);
        }
        let all = &self.options.directive_words;
        let (first, last) = (&all[range.start], &all[range.end - 1]);
        let quoted: Vec<_> = words.iter().map(|word| directive::quote(word)).collect();
        let before =
            range.start.checked_sub(1).map(|before| &all[before]).filter(|word| word.line == first.line);
        let after = all.get(range.end).filter(|word| word.line == last.line);
        let opens_component =
            range.start.checked_sub(1).map_or(0, |before| all[before].component) != first.component;
        let span = match (before, after) {
            _ if !words.is_empty() => first.span.start..last.span.end,
            (Some(before), _) => before.span.end..last.span.end,
            (None, Some(after)) => first.span.start..after.span.start,
            // The line may be the one that says `hetjob`.
            (None, None) if opens_component => first.span.start..last.span.end,
            (None, None) => first.line_span.start.saturating_sub(1)..last.line_span.end,
        };
        Splice::Script(span, quoted.join(" ").into_bytes())
    }

    /// Gives an option another value, and keeps the way that its name was written.
    pub fn revalue(&self, given: &Given, value: Option<&str>) -> Option<Splice> {
        let Given { source, position, .. } = given;
        let word = match (&given.place, value, &given.value) {
            (TypedAt::Variable(name), ..) => {
                return Some(Splice::Variable(name.clone(), Some(value.unwrap_or_default().to_owned())));
            }
            _ if *source == OptionSource::Foreign => return None,
            (_, Some(value), Some(_)) if position.letter == 0 || !value.is_empty() => {
                let last = position.range.end - 1;
                let word = [&self.word(*source, last)[..position.value], value].concat();
                return Some(self.reword(*source, last..last + 1, vec![word]));
            }
            _ => given.option.with(value),
        };
        Some(self.reword(
            *source,
            position.range.clone(),
            self.cluster_before(given).into_iter().chain([word]).collect(),
        ))
    }

    /// Takes out an option that has a value or is written in full.
    pub fn without(&self, given: &Given) -> Option<Splice> {
        let Given { source, position, .. } = given;
        match &given.place {
            TypedAt::Variable(name) => Some(Splice::Variable(name.clone(), None)),
            _ if *source == OptionSource::Foreign => None,
            _ if position.letter > 0 && given.value.is_none() => {
                let mut cluster = self.word(*source, position.range.start).to_owned();
                cluster.remove(position.letter);
                Some(self.reword(
                    *source,
                    position.range.clone(),
                    Some(cluster).filter(|rest| rest != "-").into_iter().collect(),
                ))
            }
            _ => Some(self.reword(
                *source,
                position.range.clone(),
                self.cluster_before(given).into_iter().collect(),
            )),
        }
    }

    /// The `-H` of `-Hn4`.
    fn cluster_before(&self, given: &Given) -> Option<String> {
        let position = &given.position;
        (position.letter > 1)
            .then(|| self.word(given.source, position.range.start)[..position.letter].to_owned())
    }
}

impl Request {
    /// Reads the request again with these cures. Edits are kept.
    pub(crate) fn corrected<'a>(&self, corrections: impl IntoIterator<Item = &'a Correction>) -> Self {
        if self.is_body() {
            return self.clone();
        }
        let mut splices: Vec<_> = corrections.into_iter().flat_map(|cure| &cure.splices).cloned().collect();
        splices.dedup();
        Self { typed: self.typed.spliced(&splices).into(), ..self.clone() }
    }
}
