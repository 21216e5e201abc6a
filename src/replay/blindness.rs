//! What a comparison could not see. Finding no difference there is not the same as there being none.

use std::collections::BTreeMap;
use std::fmt::{self, Formatter};

use serde::Serialize;

use super::compare::{Comparison, Fates};
use super::text::BOLD;
use crate::model::{Doubt, Stake};
use crate::predict::Fate;
use crate::report::Verdict;
use crate::report::escape::visible;
use crate::report::words::count;

/// Some doubts name a user, so there can be any number of them.
const MOST_DOUBTS: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Blindness {
    /// The jobs whose fate today is known. For no other can a difference show.
    pub(super) compared: u64,
    /// The others.
    unknown: u64,
    /// Compared without their accounts, which the site enforces.
    without_accounts: u64,
    /// Subject to a new or changed check that sfit cannot make.
    #[serde(skip_serializing_if = "is_zero")]
    unjudged: u64,
    /// Whether a script hung or a policy failed so often that the rest was not tried.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) gave_up: bool,
    /// Whether lines of Lua have changed, and none of them ran.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) change_unreached: bool,
    /// A column of sacct's that the change bears on, and that the history lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) missing_column: Option<&'static str>,
    /// What could change a fate, and for how many jobs.
    unchecked: BTreeMap<String, u64>,
}

fn is_zero(jobs: &u64) -> bool {
    *jobs == 0
}

impl Blindness {
    pub(super) fn note_unjudged<'d>(&mut self, doubts: impl Iterator<Item = &'d Doubt>) {
        let mut doubts = doubts.peekable();
        self.unjudged += u64::from(doubts.peek().is_some());
        doubts.for_each(|doubt| self.add(doubt.to_string(), 1));
    }

    pub(super) fn note(&mut self, comparison: &Comparison, fates: &Fates, with_doubts: bool) {
        let is_unknown = fates.before.verdict == Verdict::Unknown;
        *if is_unknown { &mut self.unknown } else { &mut self.compared } += 1;
        let predictions = fates.predictions();
        if let (true, Fate::Unknown(cause)) = (is_unknown, &predictions[0].fate) {
            self.add(cause.message.clone(), 1);
        }
        let of_sites =
            [&comparison.today, &comparison.changed].map(|side| &side.predictor.cluster().unchecked);
        let all = of_sites.into_iter().flatten().chain(predictions.into_iter().flat_map(|it| &it.unchecked));
        let mut doubts: Vec<&Doubt> = Vec::new();
        for doubt in all.filter(|doubt| with_doubts && doubt.stake() == Stake::Verdict) {
            doubts.extend((!doubts.contains(&doubt)).then_some(doubt));
        }
        let lacks_accounts = |doubt: &&Doubt| {
            matches!(
                doubt,
                Doubt::NoAssociations | Doubt::NoUser | Doubt::UserNotCovered(_) | Doubt::NoQosTable
            )
        };
        self.without_accounts += u64::from(doubts.iter().any(lacks_accounts));
        doubts.into_iter().for_each(|doubt| self.add(doubt.to_string(), 1));
    }

    /// The first in the alphabet are kept, so that the result does not hang on how the work was shared out.
    fn add(&mut self, doubt: String, jobs: u64) {
        *self.unchecked.entry(doubt).or_default() += jobs;
        if self.unchecked.len() > MOST_DOUBTS {
            self.unchecked.pop_last();
        }
    }

    pub(super) fn append(&mut self, later: Self) {
        self.compared += later.compared;
        self.unknown += later.unknown;
        self.without_accounts += later.without_accounts;
        self.unjudged += later.unjudged;
        later.unchecked.into_iter().for_each(|(doubt, jobs)| self.add(doubt, jobs));
    }

    /// Whether the comparison as a whole cannot be relied on.
    pub fn is_grave(&self) -> bool {
        self.compared <= self.unknown
            || self.without_accounts > 0
            || self.unjudged > 0
            || self.gave_up
            || self.change_unreached
            || self.missing_column.is_some()
    }

    /// `noun` is what was compared.
    pub(super) fn write_first(&self, f: &mut Formatter<'_>, noun: &str) -> fmt::Result {
        let mut say = |text: String| writeln!(f, "{BOLD}unchecked: {text}{BOLD:#}");
        match (self.compared, self.unknown) {
            (0, _) => say(format!("no {noun} could be compared"))?,
            (_, 0) => {}
            (_, unknown) => {
                say(format!("{} for which sfit cannot tell what Slurm does today", count(unknown, noun)))?
            }
        }
        if self.without_accounts > 0 {
            say(format!(
                "the accounts and limits of {}, which are not in the site's files; use a snapshot taken by root",
                count(self.without_accounts, noun)
            ))?;
        }
        if self.unjudged > 0 {
            let jobs = count(self.unjudged, noun);
            say(format!(
                "whether Slurm would still accept {jobs}; the `unchecked` lines at the end say why"
            ))?;
        }
        if let Some(column) = self.missing_column {
            say(format!(
                "which jobs the change hits, since the history has no {column}; add it to sacct's `-o`"
            ))?;
        }
        if self.change_unreached {
            say("the changed lines, since no request reached any of them; try another `--user`".into())?;
        }
        if self.gave_up {
            say("most requests; sfit stopped early, because a script hangs or a policy fails".into())?;
        }
        Ok(())
    }

    pub(super) fn write_last(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.unchecked.keys().try_for_each(|doubt| writeln!(f, "unchecked: {}", visible(doubt)))
    }
}
