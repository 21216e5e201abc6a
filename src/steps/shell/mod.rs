//! Follows a shell script as far as that can be done without running anything, and lists what bears on its steps.
//!
//! What is not known has a mark in its place ([`variables`]). Where a branch cannot be decided, each way is
//! followed, and a variable then holds either value.

mod arithmetic;
mod builtins;
mod command;
mod conditions;
mod expand;
mod flow;
mod output;
mod syntax;
#[cfg(test)]
mod tests;
pub mod tokens;
pub mod variables;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use flow::Ending;
use syntax::Syntax;
use variables::{Content, Pick, ShellText, Variable, Variables};

/// About the number of commands and expansions that are followed.
const FUEL: usize = 100_000;
const MOST_DEPTH: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    Run(SrunCall),
    Program(Program),
    /// `wait`, for all background commands or only for some.
    Wait {
        all: bool,
    },
    Enter(Block),
    Leave,
    /// The rest of the script is beyond what is followed.
    GaveUp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Block {
    /// It may not run.
    Branch,
    /// It may run in place of the branch that has just been left.
    Otherwise,
    /// It may run any number of times.
    Loop,
    /// Another command decides when it runs.
    Anytime,
    /// The step just before runs it, from the word at this position among its arguments.
    Step { program: usize },
}

/// An `srun`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SrunCall {
    pub span: Range<usize>,
    /// The same in each round of a loop, but not in each call of a function.
    pub site: u64,
    /// It is one of these. There are none where another command starts it.
    pub ways: Vec<Invocation>,
    /// A variable of Slurm's that its line uses, and that the job does not have.
    pub unset: Option<ShellText>,
    pub is_background: bool,
    /// In the background, it follows another step, so at a moment that is not known.
    pub takes_turns: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Invocation {
    /// The words after `srun`.
    pub args: Vec<ShellText>,
    /// Slurm's variables that the script has set or, with `None`, unset. The later prevails.
    pub env: Vec<(ShellText, Option<ShellText>)>,
}

/// Any other command that is not the shell's own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    pub span: Range<usize>,
    pub words: Vec<ShellText>,
    pub is_background: bool,
}

struct Shell<'a> {
    at_start: &'a dyn Fn(&str) -> Content,
    /// It does not split variables into words, and counts arrays from 1.
    is_zsh: bool,
    events: Vec<Event>,
    fuel: usize,
    depth: usize,

    variables: Variables,
    functions: FxHashMap<ShellText, Rc<Syntax>>,
    /// What the functions now running have put aside.
    locals: Vec<(ShellText, Option<Variable>)>,
    /// The branches that may have left by `break`, `continue` or `return`, with their variables.
    escapes: Vec<(Ending, Variables)>,
    /// `None` where a variable that may have several values counts as unknown.
    picks: Option<Vec<Pick>>,
    /// Variables that only the step round this shell has changed.
    hidden: Vec<ShellText>,
    /// `set -a`.
    exports_all: bool,
    /// Commands that were not seen may have set variables.
    has_sourced: bool,
    /// The script has unset variables that it does not name.
    has_lost_track: bool,

    /// Of the command that is running.
    span: Range<usize>,
    site: u64,
    is_in_text: bool,
    unset_read: Option<ShellText>,
}

/// In the order in which they happen. `at_start` gives the variables, and under `@` the script's arguments.
pub fn events(script: &[u8], at_start: &dyn Fn(&str) -> Content) -> Vec<Event> {
    let mut shell = Shell {
        at_start,
        is_zsh: interpreter(script).any(|name| name == b"zsh"),
        events: Vec::new(),
        fuel: FUEL,
        depth: 0,
        variables: Variables::default(),
        functions: FxHashMap::default(),
        locals: Vec::new(),
        escapes: Vec::new(),
        picks: None,
        hidden: Vec::new(),
        exports_all: false,
        has_sourced: false,
        has_lost_track: false,
        span: 0..0,
        site: 0,
        is_in_text: false,
        unset_read: None,
    };
    shell.run(&syntax::parse(script));
    shell.events.extend((shell.fuel == 0).then_some(Event::GaveUp));
    shell.events
}

impl Shell<'_> {
    fn spend(&mut self, fuel: usize) {
        self.fuel = self.fuel.saturating_sub(fuel);
    }

    /// Goes one level deeper, unless that is too deep or too much. The caller comes back up.
    fn descend(&mut self) -> bool {
        self.spend(if self.depth == MOST_DEPTH { FUEL } else { 1 });
        self.depth += usize::from(self.fuel > 0);
        self.fuel > 0
    }
}

fn interpreter(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    let first = script.split(|&byte| byte == b'\n').next().unwrap_or_default();
    first.split(|&byte| byte == b'/' || byte.is_ascii_whitespace())
}

pub fn is_shell(script: &[u8]) -> bool {
    interpreter(script).any(is_shell_name)
}

pub fn is_shell_name(path: &[u8]) -> bool {
    matches!(path.rsplit(|&byte| byte == b'/').next(), Some(b"sh" | b"bash" | b"dash" | b"ksh" | b"zsh"))
}

pub fn is_srun(word: &[u8]) -> bool {
    word == b"srun" || word.ends_with(b"/srun")
}
