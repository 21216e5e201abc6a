//! Collects the options of a submission from its script, its variables and its command line.

pub mod command_line;
pub mod directive;
pub mod getopt;
mod pbs_bsub;
pub mod script;
mod typed;

use std::collections::HashSet;

pub use typed::{Corrected, OptionSource, Typed, TypedOptions};

use super::mistakes::bad_script;
use super::mistakes::pasted::FALSE_DASHES;
use super::{
    Command, Dialect, Fault, Given, InputLimit, Located, MAX_SCRIPT_BYTES, Opt, Submission, TypedAt, Unseen,
};
use directive::Word;
use getopt::{Getopt, Item, Position};

/// Slurm's own limit.
pub const MAX_COMPONENTS: usize = 128;

/// Of options on the command line, and of words in directives.
pub const MAX_WORDS: usize = 20_000;

/// Of faults, and of findings: after this many the point is made.
pub const MOST_REPORTED: usize = 100;

impl Typed {
    pub fn read(submission: Submission, dialect: Dialect) -> Self {
        let mut options = TypedOptions::default();
        options.read_command_line(&submission, &dialect);
        options.read_variables(&submission, &dialect);
        if let Some(script) = options.script_of(&submission) {
            options.read_script(script, &dialect);
        }
        options.given.sort_by_key(Given::order);
        if options.components > MAX_COMPONENTS {
            options.components = 1;
            options.given.retain(|given| given.component == 0);
            options.refuse(Located::new(Fault::TooLarge(InputLimit::Components)));
        }
        options.index();
        Self { submission, dialect, corrected: Corrected::default(), options, posted: None }
    }
}

impl TypedOptions {
    /// Fills in what follows from `given`, once that is in order.
    pub fn index(&mut self) {
        for given in &self.given {
            self.repeats |= self.present.contains(given.option);
            self.present.insert(given.option);
        }
        if self.components == 1 {
            return;
        }
        let mut seen = HashSet::new();
        let is_last = |given: &&Given| seen.insert((given.order(), given.option));
        let shared = self.given.iter().filter(|given| given.option.is_shared_by_components());
        self.shared = shared.rev().filter(is_last).cloned().collect();
        self.shared.reverse();
    }

    fn find(&self, option: Opt) -> Option<&Given> {
        self.given.iter().find(|given| given.option == option)
    }

    /// The script, if the command looks for directives in it.
    fn script_of<'a>(&self, submission: &'a Submission) -> Option<&'a [u8]> {
        let read = submission.command == Command::Sbatch && self.find(Opt::Wrap).is_none();
        submission.script.as_deref().filter(|_| read)
    }

    pub fn refuse(&mut self, fault: Located<Fault>) {
        self.faults.push((fault, None));
    }

    fn add(
        &mut self,
        item: Item<'_>,
        position: Position,
        place: TypedAt,
        source: OptionSource,
        component: usize,
    ) {
        match item {
            Item::Option(option, value) => {
                let idle = source == OptionSource::Directive && option.is_for_command_line_only();
                let list = if idle { &mut self.idle } else { &mut self.given };
                list.push(Given { option, value: value.map(Into::into), place, source, component, position });
            }
            Item::Plugin { name, known } => {
                self.of_plugins
                    .push(Located::at(Unseen::PluginOption { name: name.to_owned(), known }, place));
            }
            Item::Fault(fault) => {
                self.faults.push((Located::at(fault, place), Some((source, position.range))))
            }
            Item::Operand => {}
        }
    }

    fn read_command_line(&mut self, submission: &Submission, dialect: &Dialect) {
        let Submission { command, args, .. } = submission;
        self.given.reserve(args.len().min(16));
        let mut seen = 0;
        self.shape = command_line::scan(*command, args, dialect, |component, item, position| {
            let place = TypedAt::Arguments(position.range.clone());
            seen += 1;
            if seen <= MAX_WORDS {
                self.add(item, position, place, OptionSource::Argument, component);
            } else if seen == MAX_WORDS + 1 {
                self.refuse(Located::at(Fault::TooLarge(InputLimit::Words), place));
            }
        });
        self.components = self.shape.segments.len();
        let Some(operand) = self.shape.operand else { return };
        let words = operand..operand + 1;
        let place = TypedAt::Arguments(words.clone());
        if args[operand].starts_with(FALSE_DASHES) {
            let fault = Located::at(Fault::FalseDash(args[operand].clone()), place);
            self.faults.push((fault, Some((OptionSource::Argument, operand..args.len().min(operand + 2)))));
        } else if let Some(wrap) = self.find(Opt::Wrap) {
            self.refuse(Located::at(Fault::ScriptWithWrap, place).beside(wrap.place.clone()));
        }
    }

    fn read_variables(&mut self, submission: &Submission, dialect: &Dialect) {
        let (command, release) = (submission.command, dialect.release);
        let set = submission.env.iter().filter_map(|(name, value)| {
            let (option, rank) = Opt::of_variable(name, command, release)?;
            option.is_offered(command, release).then_some((option, rank, name, value))
        });
        let mut found: Vec<_> = set.collect();
        found.sort_by_key(|&(option, rank, ..)| (option, rank));
        for (option, _, name, value) in found {
            let place = TypedAt::Variable(name.clone());
            self.add(
                Item::Option(option, Some(value)),
                Position::default(),
                place,
                OptionSource::Variable,
                0,
            );
        }
    }

    fn read_script(&mut self, script: &[u8], dialect: &Dialect) {
        if script.len() > MAX_SCRIPT_BYTES {
            return self.refuse(Located::new(Fault::TooLarge(InputLimit::Script)));
        }
        bad_script::faults(script).into_iter().for_each(|fault| self.refuse(fault));
        let (mut words, mut component) = (Vec::new(), 0);
        for line in script::lines(script).take_while(|line| !line.is_command()) {
            let Some(at) = line.directive() else { continue };
            component += usize::from(line.separator(at).is_some());
            if let Err(fault) = line.split(at, component, dialect.release, &mut words) {
                self.refuse(*fault);
                if self.faults.len() >= MOST_REPORTED || words.len() == MAX_WORDS {
                    break;
                }
            }
        }
        self.components = self.components.max(component + 1);
        let mut offset = 0;
        for words in words.chunk_by(|a, b| a.component == b.component) {
            self.read_directives(words, offset, dialect);
            offset += words.len();
        }
        self.directive_words = words;
        if !self.given.iter().any(|given| given.option == Opt::IgnorePbs && given.is_on()) {
            pbs_bsub::read(script, dialect.release, self);
        }
    }

    /// The directives of one component are one list of words: a value may be on the next line.
    fn read_directives(&mut self, words: &[Word], offset: usize, dialect: &Dialect) {
        for (item, at) in Getopt::directives(words, dialect) {
            if self.faults.len() >= MOST_REPORTED {
                break;
            }
            let first = &words[at.range.start];
            let place = first.place_through(&words[at.range.end - 1]);
            let item = match item {
                Item::Operand => Item::Fault(Fault::StrayWord(first.text.to_string())),
                item => item,
            };
            let at = Position { range: at.range.start + offset..at.range.end + offset, ..at };
            self.add(item, at, place, OptionSource::Directive, first.component);
        }
    }
}
