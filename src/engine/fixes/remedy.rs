//! A change that might cure a fault, and how far it strays from what was meant.

use crate::job::Edit;
use crate::request::Correction;

/// About the percentage of the job that a remedy gives up.
pub(super) type Loss = u32;

/// What changing any option costs.
pub(super) const STEP: Loss = 20;
/// Putting a misspelt name right.
pub(super) const RESPELL: Loss = 0;
/// Another account or QOS, or the partition of the nodes that the job names.
pub(super) const OTHER_TERMS: Loss = 25;
/// Giving up an option whose worth to the user cannot be measured.
pub(super) const DROP: Loss = 45;
/// A fix that costs this much more than a simple one is not worth showing beside it.
pub(super) const FAR: Loss = 80;

/// How many other partitions, and other pairs of account and QOS, are worth trying.
pub(super) const CHOICES: usize = 12;

#[derive(Debug, Clone, Default)]
pub(in crate::engine) struct Remedy {
    pub(super) cost: Loss,
    pub(super) corrections: Vec<Correction>,
    pub(super) edits: Vec<Edit>,
}

impl Remedy {
    pub fn new(loss: Loss, edits: impl Into<Vec<Edit>>) -> Self {
        let edits = edits.into();
        Self { cost: loss + STEP * edits.len() as Loss, corrections: Vec::new(), edits }
    }

    /// Edits that take nothing away, however many they are.
    pub(super) fn free(edits: Vec<Edit>) -> Self {
        Self { edits, ..Self::default() }
    }

    /// Cures slips in the text, which takes nothing away.
    pub fn correcting(corrections: Vec<Correction>) -> Option<Self> {
        (!corrections.is_empty()).then_some(Self { corrections, ..Self::default() })
    }
}

/// The cost of going from one amount to another.
pub(super) fn loss(from: impl Into<u64>, to: impl Into<u64>) -> Loss {
    let (from, to) = (from.into(), to.into());
    scale(100, from.max(to), from.abs_diff(to)) as Loss
}

/// What is left of an amount when `asked` is cut down to `most`.
pub(super) fn scale(amount: u64, asked: u64, most: u64) -> u64 {
    (u128::from(amount) * u128::from(most.min(asked)) / u128::from(asked.max(1))) as u64
}
