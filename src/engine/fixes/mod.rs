//! Finds other requests that would start.
//!
//! Each cause suggests remedies, worked out from its numbers. The mildest is tried first, and where it only
//! uncovers the next fault, that one's remedies are added to it. So every fix is one that the model confirmed.

mod counts;
mod gres;
mod nodes;
mod remedies;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Engine;
use super::case::Case;
use crate::job::{Edit, User};
use crate::predict::{Fate, Job, Prediction};
use crate::report::{Change, Fix, Verdict};
use crate::request::Correction;
use crate::rules::{RuleError, Shape};

const MOST_FIXES: usize = 3;
/// How many remedies are tried before the search gives up, and how many more once it has a fix.
const TRIES: usize = 600;
const FURTHER_TRIES: usize = 8;
/// A fix that changes more options than this comes after all that change fewer.
const FEW_CHANGES: usize = 3;

/// How far a remedy strays from what was meant: about the percentage of the job that it gives up.
type Cost = u32;

/// What changing any option costs.
const STEP: Cost = 20;
/// A fix that costs this much more than a simple one is not worth showing beside it.
const FAR: Cost = 80;

#[derive(Debug, Clone, Default)]
pub(super) struct Remedy {
    cost: Cost,
    corrections: Vec<Correction>,
    edits: Vec<Edit>,
}

impl Remedy {
    pub fn new(loss: Cost, edits: impl Into<Vec<Edit>>) -> Self {
        let edits = edits.into();
        Self { cost: loss + STEP * edits.len() as Cost, corrections: Vec::new(), edits }
    }

    /// Cures slips in the text, which takes nothing away.
    pub fn correcting(corrections: Vec<Correction>) -> Option<Self> {
        (!corrections.is_empty()).then_some(Self { cost: 0, corrections, edits: Vec::new() })
    }
}

/// The cost of going from one amount to another.
fn loss(from: impl Into<u64>, to: impl Into<u64>) -> Cost {
    let (from, to) = (from.into(), to.into());
    (u128::from(from.abs_diff(to)) * 100 / u128::from(from.max(to).max(1))) as Cost
}

/// A job on the way to a fix.
struct Attempt {
    job: Job,
    prediction: Prediction,
    parent: Option<usize>,
    cost: Cost,
    /// What was corrected in the text, in words, and the options changed since.
    corrected: Vec<String>,
    changes: Vec<Change>,
    /// Those of every remedy so far, without the rules'.
    edits: Vec<Edit>,
}

impl Attempt {
    fn is_fix(&self, must_run_now: bool) -> bool {
        if must_run_now { self.prediction.verdict() == Verdict::Runs } else { self.prediction.starts() }
    }
}

#[derive(Default)]
pub(super) struct Found {
    pub fixes: Vec<Fix>,
    /// The job at each further fault that the search met.
    pub further: Vec<(Job, Prediction)>,
}

struct Search<'e, 's> {
    engine: &'e Engine<'s>,
    user: &'e User,
    /// How many of the first remedies are offers.
    offers: usize,
    attempts: Vec<Attempt>,
    remedies: Vec<(usize, Remedy)>,
    queue: BinaryHeap<Reverse<(Cost, usize)>>,
    fixed: Vec<(usize, Fix)>,
}

/// `offers` are remedies for what goes wrong in silence, which no cause suggests.
pub(super) fn search(
    engine: &Engine<'_>,
    user: &User,
    job: &Job,
    prediction: &Prediction,
    offers: Vec<Remedy>,
) -> Result<Found, RuleError> {
    let fails = !matches!(prediction.verdict(), Verdict::Runs | Verdict::Unknown);
    if !fails && offers.is_empty() {
        return Ok(Found::default());
    }
    let mut search = Search {
        engine,
        user,
        offers: offers.len(),
        attempts: vec![Attempt {
            job: job.clone(),
            prediction: prediction.clone(),
            parent: None,
            cost: 0,
            corrected: Vec::new(),
            changes: Vec::new(),
            edits: Vec::new(),
        }],
        remedies: Vec::new(),
        queue: BinaryHeap::new(),
        fixed: Vec::new(),
    };
    search.enqueue(0, offers);
    if fails && !engine.adjust {
        let adjusted = engine.rules.apply(&engine.predictor, user, job, prediction)?;
        search.enqueue(0, vec![Remedy { edits: adjusted.edits, ..Remedy::default() }]);
    }
    if fails {
        search.expand(0);
    }
    search.run()?;
    Ok(search.finish())
}

impl Search<'_, '_> {
    fn run(&mut self) -> Result<(), RuleError> {
        // Each try predicts every component.
        let mut left = (TRIES / self.attempts[0].job.components()).max(FURTHER_TRIES);
        let mut last_resort = None;
        while left > 0 && self.fixed.len() < MOST_FIXES {
            let Some(Reverse((cost, index))) = self.queue.pop() else { break };
            let is_beaten = |(best, fix): &(usize, Fix)| {
                fix.changes.len() <= FEW_CHANGES && cost >= self.attempts[*best].cost + FAR
            };
            if self.fixed.iter().any(is_beaten) {
                break;
            }
            let (parent, remedy) = (self.remedies[index].0, std::mem::take(&mut self.remedies[index].1));
            let Some(attempt) = self.attempt(parent, cost, remedy)? else { continue };
            left -= 1;
            // Where the job already starts after a wait, giving something up must buy more than that.
            let must_run_now = self.attempts[0].prediction.starts() && index >= self.offers;
            // Slurm's own figures count the nodes that are down, so a job cut down to them may still wait.
            let is_last_resort =
                attempt.prediction.needs_closed_nodes() && !must_run_now && index >= self.offers;
            if is_last_resort || !attempt.is_fix(must_run_now) {
                last_resort = last_resort.or(is_last_resort.then_some(self.attempts.len()));
                self.attempts.push(attempt);
                self.expand(self.attempts.len() - 1);
                continue;
            }
            let attempt = self.trimmed(attempt, must_run_now)?;
            let is_near = attempt.changes.len() <= FEW_CHANGES;
            self.attempts.push(attempt);
            let index = self.attempts.len() - 1;
            if let Some(fix) = self.fix(index) {
                self.fixed.push((index, fix));
                left = left.min(match is_near {
                    // A slip of the finger needs no alternatives.
                    _ if cost <= STEP => 0,
                    true => FURTHER_TRIES,
                    false => 4 * FURTHER_TRIES,
                });
            }
        }
        if self.fixed.is_empty() {
            self.fixed.extend(last_resort.and_then(|index| Some((index, self.fix(index)?))));
        }
        Ok(())
    }

    /// Without the early edits that a later remedy made needless.
    fn trimmed(&self, mut best: Attempt, must_run_now: bool) -> Result<Attempt, RuleError> {
        let is_plain = best.corrected.is_empty() && best.job.index().is_none();
        let early = best.parent.filter(|_| is_plain).map_or(0, |parent| self.attempts[parent].edits.len());
        for index in (0..early).rev() {
            let mut edits = best.edits.clone();
            edits.remove(index);
            let shorter = self.attempt(0, best.cost, Remedy { edits, ..Remedy::default() })?;
            if let Some(shorter) = shorter.filter(|it| {
                it.is_fix(must_run_now)
                    && !it.prediction.needs_closed_nodes()
                    && it.changes.len() < best.changes.len()
            }) {
                best = shorter;
            }
        }
        Ok(best)
    }

    fn enqueue(&mut self, parent: usize, remedies: Vec<Remedy>) {
        for remedy in remedies {
            self.queue.push(Reverse((self.attempts[parent].cost + remedy.cost, self.remedies.len())));
            self.remedies.push((parent, remedy));
        }
    }

    fn expand(&mut self, index: usize) {
        let Attempt { job, prediction, changes, .. } = &self.attempts[index];
        // Once there is a fix, only a simpler one is worth a deeper search.
        let simplest = self.fixed.iter().map(|(_, fix)| fix.changes.len()).min();
        if simplest.is_some_and(|simplest| changes.len() >= simplest.min(FEW_CHANGES)) {
            return;
        }
        let case = Case::new(self.engine.predictor.model(), self.user, job, prediction);
        let has_changed = |option: &str| changes.iter().any(|change| change.option == option);
        let mut remedies = match &prediction.fate {
            Fate::Unsent(error) => remedies::for_error(&case, error),
            Fate::Unknown(_) => Vec::new(),
            _ => remedies::for_case(&case, !has_changed("--partition")),
        };
        // Where the job goes, and under whose name, is decided once.
        remedies.retain(|remedy| {
            !remedy.edits.iter().any(|edit| match edit {
                Edit::Qos(_) => has_changed("--qos"),
                Edit::Account(_) => has_changed("--account"),
                _ => false,
            })
        });
        self.enqueue(index, remedies);
    }

    /// The parent's job with the remedy, and with the rules' adjustments if it needs them. `None` if that
    /// is nothing new.
    fn attempt(&self, parent: usize, cost: Cost, remedy: Remedy) -> Result<Option<Attempt>, RuleError> {
        let before = &self.attempts[parent];
        let (mut corrected, mut changes) = (before.corrected.clone(), before.changes.clone());
        let mut job = before.job.with(&remedy.edits);
        merge(&mut changes, before.job.changes(&job, &remedy.edits));
        if let (Job::Typed { request, .. }, false) = (&mut job, remedy.corrections.is_empty()) {
            *request = request.corrected(&remedy.corrections);
            corrected.extend(remedy.corrections.iter().map(|correction| correction.summary.clone()));
        }
        if self.is_known(&corrected, &changes) {
            return Ok(None);
        }
        let (mut job, mut prediction) = self.engine.predict_whole(job, self.user);
        let is_whole =
            prediction.allocation().is_some_and(|held| Shape::of(&prediction.desc).is_met_by(held));
        if !is_whole || self.engine.rules.has_policy() {
            let adjusted = self.engine.rules.apply(&self.engine.predictor, self.user, &job, &prediction)?;
            if adjusted.refusal.is_some() {
                return Ok(None);
            }
            if let Some((after, _)) = adjusted.changed {
                merge(&mut changes, job.changes(&after, &adjusted.edits));
                if self.is_known(&corrected, &changes) {
                    return Ok(None);
                }
                (job, prediction) = self.engine.predict_whole(after, self.user);
            }
        }
        let edits = [&before.edits[..], &remedy.edits].concat();
        Ok(Some(Attempt { job, prediction, parent: Some(parent), cost, corrected, changes, edits }))
    }

    /// Whether it has been tried, or only adds to a fix that there is, or differs from one in degree.
    fn is_known(&self, corrected: &[String], changes: &[Change]) -> bool {
        let is_within = |all: &[Change]| all.iter().all(|change| changes.contains(change));
        let tried = |other: &Attempt| {
            other.corrected == corrected && other.changes.len() == changes.len() && is_within(&other.changes)
        };
        let is_choice = |change: &Change| matches!(&*change.option, "--partition" | "--account" | "--qos");
        let is_redone = |old: &Change| {
            changes.iter().any(|new| new.option == old.option && (new == old || !is_choice(old)))
        };
        let covers = |(index, fix): &(usize, Fix)| {
            self.attempts[*index].corrected == corrected && fix.changes.iter().all(is_redone)
        };
        self.attempts.iter().any(tried) || self.fixed.iter().any(covers)
    }

    fn fix(&self, index: usize) -> Option<Fix> {
        let Attempt { job, prediction, corrected, changes, .. } = &self.attempts[index];
        let outcome = self.engine.outcome_of_whole(job, prediction, self.user).0;
        let (set, removed): (Vec<&Change>, _) = changes.iter().partition(|change| change.to.is_some());
        let words = |changes: Vec<&Change>| changes.iter().map(ToString::to_string).collect::<Vec<_>>();
        let parts = corrected.iter().cloned().chain([words(set).join(" ")]).chain(words(removed));
        Some(Fix {
            summary: parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", "),
            submit: job.submit(),
            changes: changes.clone(),
            verdict: outcome.verdict,
            allocation: outcome.allocation?,
            sent: if let Job::Sent { desc, .. } = job { Some(desc.clone()) } else { None },
        })
    }

    fn finish(mut self) -> Found {
        self.fixed.sort_by_key(|(_, fix)| fix.changes.len() > FEW_CHANGES);
        // After other changes, a fault may be the remedy's and not the request's.
        let shows_a_fault = |attempt: &Attempt| {
            !attempt.prediction.starts() && attempt.changes.iter().all(|change| is_apart(&change.option))
        };
        let further = self.attempts.into_iter().skip(1).filter(shows_a_fault);
        let further = further.map(|attempt| (attempt.job, attempt.prediction)).collect();
        Found { fixes: self.fixed.into_iter().map(|(_, fix)| fix).collect(), further }
    }
}

/// Whether changing this option leaves the job's size and place as they were.
fn is_apart(option: &str) -> bool {
    ["--time", "--time-min", "--licenses", "--array", "--constraint", "--prefer", "--tmp", "--exclude"]
        .contains(&option)
}

/// Adds later changes to earlier ones, so that each option appears once.
fn merge(changes: &mut Vec<Change>, later: Vec<Change>) {
    for change in later {
        match changes.iter_mut().find(|old| old.option == change.option && old.component == change.component)
        {
            Some(old) => old.to = change.to,
            None => changes.push(change),
        }
    }
    changes.retain(|change| change.from != change.to);
}
