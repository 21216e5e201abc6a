//! Branches, loops and functions: followed where they are decided, and otherwise taken every way.

use super::conditions::{any, matches};
use super::syntax::{ShellWord, Syntax};
use super::variables::{Content, ShellText, WORDS};
use super::{Block, Event, Shell};

/// A loop of more rounds is taken to have any number.
const MOST_ROUNDS: usize = 64;

/// How a command ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// With success or failure, if that is known.
    Done(Option<bool>),
    /// It could fail, but what follows its `&&` is meant to run: `cd work && srun a`.
    Routine,
    Continue,
    Break,
    Return,
    Exit,
}

impl Ending {
    pub const UNKNOWN: Self = Self::Done(None);

    fn goes_on(self) -> bool {
        matches!(self, Self::Done(_) | Self::Routine)
    }

    fn success(self) -> Option<bool> {
        if let Self::Done(success) = self { success } else { None }
    }
}

impl Shell<'_> {
    pub fn run(&mut self, syntax: &Syntax) -> Ending {
        if !self.descend() {
            return Ending::Exit;
        }
        let ending = self.run_here(syntax);
        self.depth -= 1;
        ending
    }

    fn run_here(&mut self, syntax: &Syntax) -> Ending {
        match syntax {
            Syntax::Simple(simple) => self.simple(simple),
            Syntax::Test(words) => Ending::Done(self.every_way(|shell| shell.extended_test(words))),
            Syntax::Arithmetic(sum) => Ending::Done(self.every_way(|shell| Some(shell.calculate(sum)? != 0))),
            Syntax::List(all) => {
                let next = |last: Ending, each| if last.goes_on() { self.run(each) } else { last };
                all.iter().fold(Ending::Done(Some(true)), next)
            }
            Syntax::Subshell(inner) => self.subshell(|shell| shell.run(inner)),
            Syntax::Background(inner) => self.in_background(inner),
            Syntax::Not(inner) => match self.run(inner) {
                ending if ending.goes_on() => Ending::Done(ending.success().map(|success| !success)),
                ending => ending,
            },
            Syntax::Pipeline(all) => {
                all.iter().for_each(|each| _ = self.subshell(|shell| shell.run(each)));
                Ending::UNKNOWN
            }
            Syntax::Chain(first, rest) => self.chain(first, rest),
            Syntax::If(parts) => match self.run(&parts[0]) {
                Ending::Done(Some(holds)) => self.run(&parts[if holds { 1 } else { 2 }]),
                ending if ending.goes_on() => self.one_of(&[&parts[1], &parts[2]]),
                ending => ending,
            },
            Syntax::Case(subject, arms) => self.case(subject, arms),
            Syntax::For(name, words, body) => self.for_each(name, words, body),
            Syntax::While(parts) => self.repeat(&parts[1], |shell, round| {
                if round != Some(0) {
                    shell.run(&parts[2]);
                }
                let holds = shell.run(&parts[0]).success();
                // After `test -e x && break`, every round would be like this one.
                holds.filter(|_| shell.escapes.last().is_none_or(|(ending, _)| *ending != Ending::Break))
            }),
            Syntax::Function(name, body) => {
                self.functions.insert(name.clone(), body.clone());
                Ending::Done(Some(true))
            }
            Syntax::Unread => {
                self.fuel = 0;
                Ending::Exit
            }
        }
    }

    /// Nothing that it does to variables lasts, and `exit` ends only it.
    pub fn subshell(&mut self, run: impl FnOnce(&mut Self) -> Ending) -> Ending {
        let (variables, escapes, exports_all) =
            (self.variables.clone(), self.escapes.len(), self.exports_all);
        let picks = self.picks.take();
        run(self);
        self.escapes.truncate(escapes);
        (self.variables, self.picks, self.exports_all) = (variables, picks, exports_all);
        Ending::UNKNOWN
    }

    /// Of several steps in one list that goes to the background, only the first starts at a known moment.
    fn in_background(&mut self, list: &Syntax) -> Ending {
        let first = self.events.len();
        self.subshell(|shell| shell.run(list));
        self.spend(self.events.len() - first);
        let mut has_begun = false;
        for event in &mut self.events[first..] {
            match event {
                Event::Run(run) => {
                    (run.is_background, run.takes_turns) = (true, run.takes_turns || has_begun);
                    has_begun = true;
                }
                Event::Program(program) => program.is_background = true,
                Event::Wait { all } => *all = false,
                _ => {}
            }
        }
        Ending::Done(Some(true))
    }

    fn chain(&mut self, first: &Syntax, rest: &[(bool, Syntax)]) -> Ending {
        let mut last = self.run(first);
        for (needs, next) in rest {
            last = match last {
                Ending::Done(Some(success)) if success != *needs => last,
                Ending::Done(Some(_)) => self.run(next),
                Ending::Routine if *needs => match self.run(next) {
                    Ending::Done(_) => Ending::UNKNOWN,
                    ending => ending,
                },
                Ending::Done(None) | Ending::Routine => self.one_of(&[next, &Syntax::List(Vec::new())]),
                _ => break,
            };
        }
        last
    }

    /// Exactly one of them runs, and it is not known which.
    fn one_of(&mut self, branches: &[&Syntax]) -> Ending {
        let (before, mut after, mut ending) = (self.variables.clone(), Vec::new(), Ending::Exit);
        let events = self.events.len();
        for branch in branches {
            self.variables = before.clone();
            let block = if self.events.len() > events { Block::Otherwise } else { Block::Branch };
            match self.in_block(block, |shell| shell.run(branch)) {
                Ending::Exit => {}
                Ending::Done(_) | Ending::Routine => after.push(self.variables.clone()),
                escape => {
                    self.escapes.push((escape, self.variables.clone()));
                    ending = if ending == Ending::Exit { escape } else { ending };
                }
            }
        }
        let Some(first) = after.pop() else { return ending };
        self.variables = first;
        after.iter().for_each(|other| _ = self.merge(other, false));
        Ending::UNKNOWN
    }

    pub fn in_block(&mut self, block: Block, run: impl FnOnce(&mut Self) -> Ending) -> Ending {
        self.events.push(Event::Enter(block));
        let ending = run(self);
        if self.events.pop_if(|last| *last == Event::Enter(block)).is_none() {
            self.events.push(Event::Leave);
        }
        ending
    }

    fn case(&mut self, subject: &str, arms: &[(Vec<ShellWord>, Syntax)]) -> Ending {
        let (mut possible, nothing) = (Vec::new(), Syntax::List(Vec::new()));
        for (patterns, body) in arms {
            let fits = self.every_way(|shell| {
                let subject = shell.text(subject);
                any(patterns.iter().map(|pattern| matches(&subject, &shell.pattern(pattern))))
            });
            possible.extend((fits != Some(false)).then_some(body));
            if fits == Some(true) {
                return if possible.len() == 1 { self.run(body) } else { self.one_of(&possible) };
            }
        }
        possible.push(&nothing);
        self.one_of(&possible)
    }

    fn for_each(&mut self, name: &str, words: &[ShellWord], body: &Syntax) -> Ending {
        let items = self.every_way(|shell| Some(shell.words(words)));
        let is_followed =
            |items: &Vec<ShellText>| items.len() < MOST_ROUNDS && !items.iter().any(|it| it.contains(WORDS));
        let items = items.filter(is_followed);
        self.repeat(body, |shell, round| {
            let Some((items, round)) = items.as_ref().zip(round) else {
                shell.set(name, Content::UNKNOWN);
                return None;
            };
            Some(items.get(round).map(|item| shell.set(name, Content::Text(item.clone()))).is_some())
        })
    }

    /// `begin` prepares a round, whose number may not be known, and says whether there is one.
    fn repeat(&mut self, body: &Syntax, begin: impl Fn(&mut Self, Option<usize>) -> Option<bool>) -> Ending {
        let escapes = self.escapes.len();
        let mut ending = Ending::UNKNOWN;
        for round in 0.. {
            match begin(self, Some(round)) {
                Some(false) => break,
                Some(true) if round < MOST_ROUNDS => ending = self.round(body),
                _ => {
                    self.any_rounds(body, &begin);
                    break;
                }
            }
            if !ending.goes_on() {
                break;
            }
        }
        self.rejoin(Ending::Break, escapes, ending)
    }

    fn round(&mut self, body: &Syntax) -> Ending {
        let escapes = self.escapes.len();
        let ending = self.run(body);
        self.rejoin(Ending::Continue, escapes, ending)
    }

    /// Whatever a round changes is not known at the start of the next, so the body is followed until that settles.
    fn any_rounds(&mut self, body: &Syntax, begin: &impl Fn(&mut Self, Option<usize>) -> Option<bool>) {
        let events = self.events.len();
        loop {
            let before = self.variables.clone();
            self.in_block(Block::Loop, |shell| {
                shell.round(body);
                Ending::Done(begin(shell, None))
            });
            let after = std::mem::replace(&mut self.variables, before);
            if !self.merge(&after, true) || self.fuel == 0 {
                return;
            }
            self.events.truncate(events);
        }
    }

    /// Where `break`, `continue` or `return` leads: takes in the branches that may have left by it.
    fn rejoin(&mut self, escape: Ending, since: usize, ending: Ending) -> Ending {
        let since = since.min(self.escapes.len());
        self.spend(self.escapes.len() - since);
        let escaped: Vec<_> = self.escapes.extract_if(since.., |(how, _)| *how == escape).collect();
        if escaped.is_empty() {
            return if ending == escape { Ending::UNKNOWN } else { ending };
        }
        if !(ending.goes_on() || ending == escape || ending == Ending::Exit) {
            self.escapes.push((ending, self.variables.clone()));
        }
        escaped.iter().for_each(|(_, variables)| _ = self.merge(variables, false));
        // A step that was sent to the background since may never have started.
        self.events.push(Event::Wait { all: false });
        Ending::UNKNOWN
    }

    pub fn call(&mut self, body: &Syntax, arguments: Content) -> Ending {
        let (locals, escapes) = (self.locals.len(), self.escapes.len());
        self.make_local("@");
        self.set("@", arguments);
        let ending = self.run(body);
        let ending = self.rejoin(Ending::Return, escapes, ending);
        for (name, variable) in self.locals.split_off(locals).into_iter().rev() {
            self.put(&name, variable);
        }
        ending
    }

    pub fn make_local(&mut self, name: &str) {
        self.locals.push((name.into(), self.variables.get(name).cloned()));
    }
}
