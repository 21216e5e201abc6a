//! A submission with the options that were found in it.

use std::ops::Range;

use super::command_line::Segments;
use super::directive::Word;
use crate::request::body::Posted;
use crate::request::options::OptSet;
use crate::request::{Dialect, Fault, Given, Located, MAX_SCRIPT_BYTES, Submission, Unseen};

/// Each overrides those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OptionSource {
    Directive,
    /// `#PBS` or `#BSUB`.
    Foreign,
    Variable,
    Argument,
}

/// What differs from the submission that the user made.
#[derive(Debug, Clone, Copy, Default)]
pub struct Corrected {
    pub script: bool,
    pub env: bool,
}

/// The part of a request that edits leave alone.
#[derive(Debug)]
pub struct Typed {
    pub submission: Submission,
    pub dialect: Dialect,
    pub corrected: Corrected,
    pub options: TypedOptions,
    /// For a request that came as slurmrestd's body.
    pub posted: Option<Box<Posted>>,
}

/// Some words of the command line or of the directives.
type Stretch = (OptionSource, Range<usize>);

/// All that was found in a submission.
#[derive(Debug, Default)]
pub struct TypedOptions {
    /// In the order of precedence.
    pub given: Vec<Given>,
    /// In a heterogeneous job, those that pass to other components: of each, the last from each source.
    pub shared: Vec<Given>,
    /// Which options are among them, and whether one is there twice.
    pub present: OptSet,
    pub repeats: bool,
    pub shape: Segments,
    pub directive_words: Vec<Word>,
    /// Directives that sbatch reads and does nothing with.
    pub idle: Vec<Given>,
    pub components: usize,
    pub of_plugins: Vec<Located<Unseen>>,
    /// Each with the words at fault, where respelling them might help.
    pub faults: Vec<(Located<Fault>, Option<Stretch>)>,
}

impl Given {
    pub(super) fn order(&self) -> (OptionSource, usize) {
        (self.source, self.component)
    }
}

impl Typed {
    /// The options that sbatch goes through for a component, each overriding those before it.
    pub fn of(&self, component: usize) -> impl DoubleEndedIterator<Item = &Given> {
        self.select(&self.options.given, component)
    }

    /// Those of them that it passes on to other components.
    pub fn shared_by(&self, component: usize) -> impl Iterator<Item = &Given> {
        self.select(&self.options.shared, component)
    }

    fn select<'a>(&self, given: &'a [Given], component: usize) -> impl DoubleEndedIterator<Item = &'a Given> {
        let [first, second, third] = match self.options.components {
            1 => [given, &[], &[]],
            _ => self.parts_of(given, component),
        };
        first.iter().chain(second).chain(third)
    }

    /// A component's directives, what holds for all components, and its stretch of the command line.
    fn parts_of<'a>(&self, given: &'a [Given], component: usize) -> [&'a [Given]; 3] {
        let between = |first, last| {
            &given[given.partition_point(|it| it.order() < first)
                ..given.partition_point(|it| it.order() <= last)]
        };
        let (directives, arguments) =
            ((OptionSource::Directive, component), (OptionSource::Argument, self.segment(component)));
        [
            between(directives, directives),
            between((OptionSource::Foreign, 0), (OptionSource::Variable, 0)),
            between(arguments, arguments),
        ]
    }

    /// Where the script has more components than the command line, the last stretch serves the rest.
    fn segment(&self, component: usize) -> usize {
        component.min(self.options.shape.segments.len().saturating_sub(1))
    }

    /// The words of the command line that are a component's options.
    pub fn stretch(&self, component: usize) -> &Range<usize> {
        &self.options.shape.segments[self.segment(component)]
    }

    pub fn script_read(&self) -> Option<&[u8]> {
        self.options.script_of(&self.submission).filter(|script| script.len() <= MAX_SCRIPT_BYTES)
    }

    pub fn word(&self, source: OptionSource, index: usize) -> &str {
        match source {
            OptionSource::Argument => &self.submission.args[index],
            _ => &self.options.directive_words[index].text,
        }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.submission.env.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }
}
