//! Where something was typed.

use std::ops::Range;

use super::Correction;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TypedAt {
    /// Whole words of `args`: one, or an option and its value.
    Arguments(Range<usize>),
    Variable(String),
    /// `line` and `column` count from 1, the column in bytes. `span` counts from the script's start.
    Script {
        line: usize,
        column: usize,
        span: Range<usize>,
    },
    /// A key of the job in slurmrestd's body.
    Field(&'static str),
}

/// A fault or a finding, with where it is and what would cure it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{what}")]
pub struct Located<T> {
    pub what: T,
    pub place: Option<TypedAt>,
    /// The other party: the option that it conflicts with, or that overrides it.
    pub related: Option<TypedAt>,
    pub correction: Option<Correction>,
}

impl<T> Located<T> {
    pub(super) fn new(what: T) -> Self {
        Self { what, place: None, related: None, correction: None }
    }

    pub fn at(what: T, place: TypedAt) -> Self {
        Self { place: Some(place), ..Self::new(what) }
    }

    pub(super) fn cured_by(self, correction: impl Into<Option<Correction>>) -> Self {
        Self { correction: correction.into(), ..self }
    }

    pub(super) fn beside(self, related: TypedAt) -> Self {
        Self { related: Some(related), ..self }
    }
}

impl TypedAt {
    /// Sorts places as people read them: the script from its top, then the rest.
    pub(super) fn order(&self) -> (u8, usize) {
        match self {
            Self::Script { span, .. } => (0, span.start),
            Self::Variable(_) | Self::Field(_) => (1, 0),
            Self::Arguments(words) => (2, words.start),
        }
    }
}
