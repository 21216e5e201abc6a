//! A job on the way to a fix.

use std::hash::BuildHasher;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::limits::is_budget;
use super::remedy::{Loss, Remedy};
use crate::job::Edit;
use crate::model::{Cause, ReservationFault};
use crate::predict::{Job, Prediction};
use crate::report::{Change, Verdict};
use crate::request::Opt;

/// A fix that changes more options than this comes after all that change fewer.
pub(super) const FEW_CHANGES: usize = 3;

pub(super) struct Attempt {
    pub job: Job,
    pub prediction: Prediction,
    pub route: FixPath,
}

/// How an attempt differs from the request that the search began with.
#[derive(Debug, Clone, Default)]
pub(super) struct FixPath {
    pub cost: Loss,
    /// What was corrected in the text, in words, and the options changed since.
    pub corrected: Vec<String>,
    pub changes: Vec<Change>,
    /// A hash of those, in whatever order. Each attempt is compared with hundreds of others.
    pub digest: u64,
    /// Those of every remedy so far, without the rules'.
    pub edits: Vec<Edit>,
    /// How many of them came before the last remedy.
    pub early: usize,
}

impl Attempt {
    pub fn is_fix(&self, must_run_now: bool) -> bool {
        let prediction = &self.prediction;
        let waits_in_vain = match prediction.cause() {
            // What running jobs use of a budget does not come back when they end.
            Some(Cause::Limit(breach)) => is_budget(breach),
            // The job's own reservation is over before the other one is.
            Some(Cause::Reservation(ReservationFault::InTheWay { outlasts, .. })) => outlasts.is_some(),
            _ => false,
        };
        prediction.starts()
            && !waits_in_vain
            && !prediction.spreads_too_far()
            && (!must_run_now || prediction.verdict() == Verdict::Runs)
    }

    /// Whether it fails for a fault of the request's. After other changes, a fault may be the remedy's.
    pub fn shows_a_fault(&self) -> bool {
        use Opt::*;
        let leaves_size_and_place = |change: &Change| {
            matches!(change.option, Time | TimeMin | Licenses | Array | Constraint | Prefer | Tmp | Exclude)
        };
        // No change of size makes a job too long for its partition.
        let is_too_long = matches!(self.prediction.cause(), Some(Cause::MaxTime { .. }))
            && ![Partition, Qos, Account, Time].into_iter().any(|option| self.route.has_changed(option));
        !self.prediction.starts() && (is_too_long || self.route.changes.iter().all(leaves_size_and_place))
    }
}

impl FixPath {
    /// The job with one more remedy, and the route to that.
    pub fn then(&self, job: &Job, remedy: Remedy) -> (Job, Self) {
        let mut route = Self { cost: self.cost + remedy.cost, early: self.edits.len(), ..self.clone() };
        let mut edited = job.with(&remedy.edits);
        route.merge(job.changes(&edited, &remedy.edits));
        if let Job::Typed { request, .. } = &mut edited
            && !remedy.corrections.is_empty()
        {
            *request = request.corrected(&remedy.corrections);
            route.corrected.extend(remedy.corrections.into_iter().map(|correction| correction.summary));
        }
        route.edits.extend(remedy.edits);
        (edited, route)
    }

    /// Adds later changes, so that each option appears once.
    pub fn merge(&mut self, later: Vec<Change>) {
        for change in later {
            let is_same =
                |old: &&mut Change| (old.option, old.component) == (change.option, change.component);
            match self.changes.iter_mut().find(is_same) {
                Some(old) => old.to = change.to,
                None => self.changes.push(change),
            }
        }
        self.changes.retain(|change| change.from != change.to);
        let hashes = self.changes.iter().map(|change| FxBuildHasher.hash_one((change.option, &change.to)));
        self.digest = hashes.fold(0, u64::wrapping_add);
    }

    pub fn has_changed(&self, option: Opt) -> bool {
        self.changes.iter().any(|change| change.option == option)
    }

    pub fn is_simple(&self) -> bool {
        self.changes.len() <= FEW_CHANGES
    }

    pub fn ends_like(&self, other: &Self) -> bool {
        (self.digest, self.changes.len()) == (other.digest, other.changes.len())
            && self.changes.iter().all(|change| other.changes.contains(change))
            && self.corrects_like(other)
    }

    /// Whether it only adds to a fix, or differs from that in degree.
    pub fn repeats(&self, fix: &Self) -> bool {
        let is_redone = |old: &Change| match old.option {
            Opt::Partition | Opt::Account | Opt::Qos => self.changes.contains(old),
            option => self.has_changed(option),
        };
        fix.changes.iter().all(is_redone) && self.corrects_like(fix)
    }

    /// In whatever order.
    fn corrects_like(&self, other: &Self) -> bool {
        self.corrected.len() == other.corrected.len()
            && self.corrected.iter().all(|it| other.corrected.contains(it))
    }

    /// The corrections, then the options set, as on a command line, then those removed.
    pub fn summary(&self) -> String {
        let words = |set| self.changes.iter().filter(move |it| it.to.is_some() == set).map(Change::to_string);
        let set = words(true).reduce(|line, word| line + " " + &word);
        let corrected: IndexSet<&String> = self.corrected.iter().collect();
        let parts = corrected.into_iter().cloned().chain(set).chain(words(false));
        parts.filter(|part| !part.is_empty()).reduce(|all, part| all + ", " + &part).unwrap_or_default()
    }
}
