//! One simple command: a step, a function, another shell, or some program.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::builtins::assignment;
use super::flow::Ending;
use super::syntax::{Simple, Syntax};
use super::variables::{Content, ShellText, Variable, WORDS, is_known};
use super::{Block, Event, Invocation, Program, Shell, SrunCall, is_shell_name, is_srun};

/// What a step's own tasks see changed.
const SET_BY_SRUN: [&str; 12] = [
    "SLURM_NTASKS",
    "SLURM_NPROCS",
    "SLURM_NNODES",
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "SLURM_GPUS_ON_NODE",
    "SLURM_GPUS_PER_NODE",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_TASKS_PER_NODE",
    "SLURM_PROCID",
    "SLURM_LOCALID",
    "SLURM_NODEID",
];

/// A command for which `srun` is only a word.
fn only_talks(name: &str) -> bool {
    matches!(
        name,
        "echo" | "printf" | "which" | "type" | "man" | "grep" | "pgrep" | "pkill" | "command" | "alias"
    )
}

/// How many words come before the command itself: assignments, and commands that run the rest as it stands.
fn preamble(words: &[ShellText]) -> usize {
    let mut at = 0;
    while let Some(word) = words.get(at) {
        let next = words.get(at + 1).map_or("", ShellText::as_str);
        at += match &word[word.bytes().rposition(|byte| byte == b'/').map_or(0, |slash| slash + 1)..] {
            _ if assignment(word).is_some() => 1,
            "time" if matches!(next, "-v" | "-p") => 2,
            "timeout" if !next.starts_with('-') => 2,
            "time" | "exec" | "command" | "env" | "nohup" | "nice" if !next.starts_with('-') => 1,
            _ => break,
        };
    }
    at.min(words.len())
}

/// The script in `bash -c SCRIPT`.
fn inline_script(words: &[ShellText]) -> Option<&ShellText> {
    let (shell, rest) = words.split_first()?;
    let options = rest.iter().take_while(|word| word.starts_with('-')).count();
    let has_c = rest[..options].iter().any(|word| !word.starts_with("--") && word.contains('c'));
    rest.get(options).filter(|_| has_c && is_shell_name(shell.as_bytes()))
}

/// The words that every way has, with a mark for the rest.
fn in_common(ways: impl Iterator<Item = Vec<ShellText>>) -> Vec<ShellText> {
    let common = ways.reduce(|mut one, other| {
        if one != other {
            one.truncate(one.iter().zip(&other).take_while(|(a, b)| a == b).count());
            one.push(WORDS.into());
        }
        one
    });
    common.unwrap_or_default()
}

impl Shell<'_> {
    pub fn may_start_steps(&self, text: &str) -> bool {
        text.contains("srun") || text.contains('$') || !self.functions.is_empty()
    }

    /// Runs commands that are not the script's own text, so have the place of the command that holds them.
    pub fn run_text(&mut self, syntax: &Syntax) -> Ending {
        let (was_inside, span) = (std::mem::replace(&mut self.is_in_text, true), self.span.clone());
        let ending = self.run(syntax);
        (self.is_in_text, self.span) = (was_inside, span);
        ending
    }

    pub fn simple(&mut self, simple: &Simple) -> Ending {
        if !self.is_in_text {
            self.span = simple.span.clone();
        }
        let outer = self.site;
        self.site = FxBuildHasher.hash_one((outer, simple.span.start));
        let ending = self.map_lines(simple).map_or_else(|| self.command(&simple.words), |()| Ending::UNKNOWN);
        self.site = outer;
        ending
    }

    fn command(&mut self, written: &[ShellText]) -> Ending {
        let (settings, written) =
            written.split_at(written.iter().take_while(|it| assignment(it).is_some()).count());
        match written.first().map(ShellText::as_str) {
            None => {
                for (name, how, value) in settings.iter().filter_map(|word| assignment(word)) {
                    let content = self.assignment_of(name, how, value);
                    self.set(name, content);
                }
                // It succeeds unless a command in it fails.
                return Ending::Done(settings.iter().all(|word| !word.contains(['(', '`'])).then_some(true));
            }
            Some(name @ ("export" | "local" | "declare" | "typeset" | "readonly")) => {
                self.declare(name, &written[1..]);
                return Ending::Routine;
            }
            Some("echo" | "mkdir") if !written.iter().any(|word| word.contains(['(', '`'])) => {
                return Ending::Routine;
            }
            Some(_) => {}
        }
        let (span, mut steps, mut others) = (self.span.clone(), Vec::new(), Vec::new());
        self.unset_read = None;
        let ways = self.each_way(|shell| {
            let mut words = shell.words(written);
            words.splice(..0, settings.iter().map(|word| shell.text(word)));
            let is_step = words.get(preamble(&words)).is_some_and(|name| is_srun(name.as_bytes()));
            if is_step && !shell.functions.contains_key("srun") {
                Ok(shell.invocation(words))
            } else {
                Err(words)
            }
        });
        self.span = span;
        for way in ways {
            way.map_or_else(|words| others.push(words), |step| steps.push(step));
        }
        match (steps.is_empty(), others.is_empty()) {
            (true, _) => self.other(in_common(others.into_iter())),
            (false, true) => self.step(steps),
            (false, false) => self.in_block(Block::Branch, |shell| shell.step(steps)),
        }
    }

    fn invocation(&mut self, mut words: Vec<ShellText>) -> Invocation {
        let is_slurms = |name: &str| name.starts_with("SLURM_") || name.starts_with("SRUN_");
        self.spend(self.variables.len() / 16);
        let is_hidden = |name, it: &Variable| self.hidden.contains(name) && it.content == Content::UNKNOWN;
        let touched = self.variables.iter().filter(|(name, it)| is_slurms(name) && !is_hidden(*name, it));
        let mut touched: Vec<_> =
            touched.map(|(name, variable)| (name.clone(), variable.is_exported)).collect();
        touched.sort();
        let mut env = Vec::new();
        for (name, is_exported) in touched {
            let value = if let Content::Text(text) = self.get(&name) { Some(text) } else { None };
            env.push((name, value.filter(|_| is_exported)));
        }
        let before = preamble(&words);
        let settings =
            words[..before].iter().filter_map(|word| assignment(word)).filter(|it| is_slurms(it.0));
        env.extend(settings.map(|(name, _, value)| (name.into(), Some(value.into()))));
        words.drain(..=before);
        Invocation { args: words, env }
    }

    fn step(&mut self, mut ways: Vec<Invocation>) -> Ending {
        // The rest of the line, from where it starts another srun or a shell.
        let inner = |args: &[ShellText]| {
            // `srun env RUN=/usr/bin/srun a` starts none.
            let is_inner = |word: &ShellText| is_srun(word.as_bytes()) && !word.contains("=");
            let starts = |at: &usize| is_inner(&args[*at]) || inline_script(&args[*at..]).is_some();
            let has =
                |word: &ShellText, part: &[u8]| word.as_bytes().windows(part.len()).any(|it| it == part);
            let is_telling = args.iter().any(|word| has(word, b"srun") || has(word, b"nproc"));
            (0..args.len().min(100)).filter(|_| is_telling).find(starts).map(|at| (at, args[at..].to_vec()))
        };
        let inner = ways.first().and_then(|way| inner(&way.args));
        if self.has_lost_track {
            ways.clear();
        }
        self.push_run(ways);
        let Some((at, words)) = inner else { return Ending::UNKNOWN };
        self.in_block(Block::Step { program: at }, |shell| {
            shell.subshell(|shell| {
                let outer = shell.hidden.len();
                for name in SET_BY_SRUN {
                    shell.hidden.extend((!shell.variables.contains_key(name)).then(|| name.into()));
                    shell.put(name, Some(Variable { content: Content::UNKNOWN, is_exported: true }));
                }
                shell.site = shell.site.wrapping_add(1);
                if !is_srun(words[0].as_bytes()) {
                    shell.other(words);
                } else if shell.descend() {
                    let inner = shell.invocation(words);
                    shell.step(vec![inner]);
                    shell.depth -= 1;
                }
                shell.hidden.truncate(outer);
                Ending::UNKNOWN
            })
        })
    }

    fn push_run(&mut self, ways: Vec<Invocation>) {
        let (span, site, unset) = (self.span.clone(), self.site, self.unset_read.take());
        self.spend(8);
        self.events.push(Event::Run(SrunCall {
            span,
            site,
            ways,
            unset,
            is_background: false,
            takes_turns: false,
        }));
    }

    fn other(&mut self, mut words: Vec<ShellText>) -> Ending {
        let before: Vec<_> = words.drain(..preamble(&words)).collect();
        let settings = || before.iter().filter_map(|word| assignment(word));
        let Some((name, args)) = words.split_first() else { return Ending::UNKNOWN };
        if let Some(body) = self.functions.get(name).cloned() {
            let locals = self.locals.len();
            for (name, _, value) in settings() {
                self.make_local(name);
                self.put(name, Some(Variable { content: Content::Text(value.into()), is_exported: true }));
            }
            // A function that stands in for a command calls the command itself.
            let shadow = (name == "srun").then(|| self.functions.remove_entry(name)).flatten();
            let ending = self.call(&body, Content::List(args.into()));
            self.functions.extend(shadow);
            self.locals.split_off(locals).into_iter().for_each(|(name, old)| self.put(&name, old));
            return ending;
        } else if let Some(ending) = self.builtin(name, args) {
            return ending;
        } else if let Some(script) = inline_script(&words) {
            return self.subshell(|shell| {
                let own: Vec<_> =
                    shell.variables.iter().filter(|(_, it)| !it.is_exported).map(|it| it.0.clone()).collect();
                shell.spend(own.len() / 8);
                own.iter().for_each(|name| shell.set(name, Content::UNKNOWN));
                shell.set("@", Content::UNKNOWN);
                for (name, _, value) in settings() {
                    shell.put(
                        name,
                        Some(Variable { content: Content::Text(value.into()), is_exported: true }),
                    );
                }
                shell.eval(script)
            });
        } else if !only_talks(name) {
            self.hand_over(&words);
            self.events.push(Event::Program(Program {
                span: self.span.clone(),
                words,
                is_background: false,
            }));
        }
        Ending::UNKNOWN
    }

    /// `parallel`, `xargs` or `trap` may run the srun or the function that it is given, at any time.
    fn hand_over(&mut self, words: &[ShellText]) {
        let parts = || words.iter().flat_map(|word| word.split([' ', '=', ';', '\n']));
        if parts().any(|part| is_srun(part.as_bytes())) {
            return self.push_run(Vec::new());
        }
        let named = parts().filter(|part| is_known(part)).find_map(|part| self.functions.get(part).cloned());
        if let Some(body) = named {
            let span = self.span.clone();
            self.in_block(Block::Anytime, |shell| {
                shell.subshell(|shell| shell.call(&body, Content::UNKNOWN))
            });
            self.span = span;
        }
    }
}
