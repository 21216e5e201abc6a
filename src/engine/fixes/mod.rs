//! Finds other requests that would start.
//!
//! Each cause suggests remedies, worked out from its numbers. The mildest is tried first, and where it only
//! uncovers the next fault, that one's remedies are added to it. So every fix is one that the model confirmed.

mod arrays;
mod attempt;
mod by_cause;
mod counts;
mod gaps;
mod gres;
mod limits;
mod nodes;
mod partitions;
mod remedy;
mod removals;
mod worth;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use attempt::{Attempt, FEW_CHANGES, FixPath};
pub(super) use remedy::Remedy;
use remedy::{FAR, Loss, STEP};
use worth::{Merit, Worth};

use super::Engine;
use super::case::Case;
use crate::job::Edit;
use crate::predict::{Fate, Job, Prediction};
use crate::report::{Change, Fix, Sacrifice, Verdict};
use crate::request::Opt;
use crate::rules::{RuleError, Shape};

const MOST_FIXES: usize = 3;
/// How many remedies are tried before the search gives up, and how many more once it has a fix.
const TRIES: usize = 600;
const FURTHER_TRIES: usize = 8;
/// After a fix that keeps all the work, no other can be better.
const TRIES_FOR_VARIETY: usize = 3;
/// A job that only waits is not helped by a fix with less than this part of its CPUs, memory or GPUs.
const LEAST_SIZE: f64 = 0.15;
/// In a partition with more classes of node than this, a try counts as several.
const CLASSES_A_TRY: usize = 200;

#[derive(Default)]
pub(super) struct FoundFixes {
    pub fixes: Vec<Fix>,
    /// The job at each further fault that the search met.
    pub further: Vec<(Job, Prediction)>,
}

struct FixSearch<'e, 's> {
    engine: &'e Engine<'s>,
    start: &'e Case<'e, 's>,
    /// How many of the first remedies are offers.
    offers: usize,
    /// Each with the attempt that it follows, unless it is for the request itself.
    remedies: Vec<(Option<usize>, Remedy)>,
    /// The remedies yet to try, cheapest first.
    queue: BinaryHeap<Reverse<(Loss, usize)>>,
    failed: Vec<Attempt>,
    fixed: Vec<(FixPath, Fix, Merit)>,
}

/// `offers` are remedies for what goes wrong in silence, which no cause suggests.
pub(super) fn search<'s>(
    engine: &Engine<'s>,
    start: &Case<'_, 's>,
    offers: Vec<Remedy>,
) -> Result<FoundFixes, RuleError> {
    let fails = !matches!(start.prediction.verdict(), Verdict::Runs | Verdict::Unknown);
    if !fails && offers.is_empty() {
        return Ok(FoundFixes::default());
    }
    let mut search = FixSearch {
        engine,
        start,
        offers: offers.len(),
        remedies: Vec::new(),
        queue: BinaryHeap::new(),
        failed: Vec::new(),
        fixed: Vec::new(),
    };
    search.enqueue(None, offers);
    if fails && !engine.adjust {
        let adjusted = engine.rules.apply(&engine.predictor, start.user, start.job, start.prediction)?;
        search.enqueue(None, vec![Remedy::free(adjusted.edits)]);
    }
    if fails {
        search.enqueue(None, remedies(start, &FixPath::default()));
    }
    search.run()?;
    Ok(search.finish())
}

fn remedies(case: &Case<'_, '_>, route: &FixPath) -> Vec<Remedy> {
    // Where the job goes, and under whose name, is decided once.
    let mut remedies = match &case.prediction.fate {
        Fate::Unsent(error) => by_cause::for_error(case, error),
        Fate::Unknown(_) => Vec::new(),
        _ => by_cause::for_case(case, !route.has_changed(Opt::Partition)),
    };
    let is_decided = |edit: &Edit| match edit {
        Edit::Qos(_) => route.has_changed(Opt::Qos),
        Edit::Account(_) => route.has_changed(Opt::Account),
        _ => false,
    };
    remedies.retain(|remedy| !remedy.edits.iter().any(is_decided));
    remedies
}

impl FixSearch<'_, '_> {
    fn run(&mut self) -> Result<(), RuleError> {
        // Each try predicts every component, and looks at every class.
        let classes = self.start.partition().map_or(1, |partition| partition.members.len());
        let weight = self.start.job.components() * classes.div_ceil(CLASSES_A_TRY).clamp(1, 10);
        let mut left = (TRIES / weight).max(FURTHER_TRIES);
        let mut last_resort = None;
        while left > 0 && self.fixed.len() < MOST_FIXES {
            let Some(Reverse((cost, index))) = self.queue.pop() else { break };
            if self.fixed.iter().any(|(fix, ..)| fix.is_simple() && cost >= fix.cost + FAR) {
                break;
            }
            let (parent, remedy) = std::mem::take(&mut self.remedies[index]);
            let Some(attempt) = self.attempt(parent, remedy)? else { continue };
            left -= 1;
            let is_offer = index < self.offers;
            // Where the job already starts after a wait, giving something up must buy more than that.
            let must_run_now = self.start.prediction.starts() && !is_offer;
            // Slurm's own figures count the nodes that are down, so a job cut down to them may still wait.
            let is_last_resort = attempt.prediction.needs_closed_nodes() && !must_run_now && !is_offer;
            if is_last_resort || !attempt.is_fix(must_run_now) {
                last_resort = last_resort.or(is_last_resort.then_some(self.failed.len()));
                self.go_on_from(attempt);
                continue;
            }
            let attempt = self.trimmed(attempt, must_run_now)?;
            let worth = Worth::of(self.start, &attempt);
            if must_run_now && worth.size < LEAST_SIZE {
                left = left.min(FURTHER_TRIES);
                self.failed.push(attempt);
                continue;
            }
            left = left.min(match attempt.route.is_simple() {
                // A slip of the finger needs no alternatives.
                _ if cost <= STEP => 0,
                // Each QOS has its own price and priority, which only the user can weigh.
                true if worth.gives_up.is_empty() && !attempt.route.has_changed(Opt::Qos) => {
                    TRIES_FOR_VARIETY
                }
                true => FURTHER_TRIES,
                false => 4 * FURTHER_TRIES,
            });
            self.fixed.extend(
                self.fix(&attempt, worth).map(|(fix, merit)| (FixPath { cost, ..attempt.route }, fix, merit)),
            );
        }
        if let Some(index) = last_resort.filter(|_| self.fixed.is_empty()) {
            let attempt = &self.failed[index];
            let found = self.fix(attempt, Worth::of(self.start, attempt));
            self.fixed.extend(found.map(|(fix, merit)| (attempt.route.clone(), fix, merit)));
        }
        Ok(())
    }

    fn enqueue(&mut self, parent: Option<usize>, remedies: Vec<Remedy>) {
        let so_far = parent.map_or(0, |parent| self.failed[parent].route.cost);
        let first = self.remedies.len();
        self.queue.extend(remedies.iter().zip(first..).map(|(it, index)| Reverse((so_far + it.cost, index))));
        self.remedies.extend(remedies.into_iter().map(|remedy| (parent, remedy)));
    }

    /// Queues the remedies for the fault that an attempt has uncovered.
    fn go_on_from(&mut self, attempt: Attempt) {
        let Attempt { job, prediction, route } = &attempt;
        // Once there is a fix, only a simpler one is worth a deeper search.
        let may_beat =
            |(fix, ..): &(FixPath, Fix, Merit)| route.changes.len() < fix.changes.len().min(FEW_CHANGES);
        let next = match self.fixed.iter().all(may_beat) {
            true => remedies(&Case::new(self.start.model, self.start.user, job, prediction), route),
            false => Vec::new(),
        };
        self.failed.push(attempt);
        self.enqueue(Some(self.failed.len() - 1), next);
    }

    /// The parent's job with the remedy, and with the rules' adjustments if it needs them. `None` if that
    /// is nothing new, or a policy refuses it.
    fn attempt(&self, parent: Option<usize>, remedy: Remedy) -> Result<Option<Attempt>, RuleError> {
        let (engine, user) = (self.engine, self.start.user);
        let (job, mut route) = match parent.map(|parent| &self.failed[parent]) {
            Some(parent) => parent.route.then(&parent.job, remedy),
            None => FixPath::default().then(self.start.job, remedy),
        };
        if self.is_known(&route) {
            return Ok(None);
        }
        let (mut job, mut prediction) = engine.predict_whole(job, user);
        let is_whole =
            prediction.allocation().is_some_and(|held| Shape::of(&prediction.desc).is_met_by(held));
        // Beside a fix that keeps the work, one that needs the rules as well is not worth their cost.
        let is_spare = !prediction.starts()
            && self.fixed.iter().any(|(fix, _, merit)| fix.is_simple() && merit.lost == 0);
        if !(is_whole || is_spare) || engine.rules.has_policy() {
            let adjusted = engine.rules.apply(&engine.predictor, user, &job, &prediction)?;
            if adjusted.refusal.is_some() {
                return Ok(None);
            }
            if let Some((after, predicted)) = adjusted.changed {
                route.merge(job.changes(&after, &adjusted.edits));
                if self.is_known(&route) {
                    return Ok(None);
                }
                (job, prediction) = engine.worst_component(after, predicted, user);
            }
        }
        Ok(Some(Attempt { job, prediction, route }))
    }

    fn is_known(&self, route: &FixPath) -> bool {
        route.ends_like(&FixPath::default())
            || self.fixed.iter().any(|(fix, ..)| route.repeats(fix))
            || self.failed.iter().any(|tried| route.ends_like(&tried.route))
    }

    /// Without the early edits that a later remedy made needless.
    fn trimmed(&self, mut best: Attempt, must_run_now: bool) -> Result<Attempt, RuleError> {
        let is_plain = best.route.corrected.is_empty() && best.job.index().is_none();
        for index in (0..if is_plain { best.route.early } else { 0 }).rev() {
            let mut edits = best.route.edits.clone();
            edits.remove(index);
            if let Some(shorter) = self.attempt(None, Remedy::free(edits))?
                && shorter.is_fix(must_run_now)
                && !shorter.prediction.needs_closed_nodes()
                && shorter.route.changes.len() < best.route.changes.len()
            {
                best = shorter;
            }
        }
        Ok(best)
    }

    fn fix(&self, Attempt { job, prediction, route }: &Attempt, mut worth: Worth) -> Option<(Fix, Merit)> {
        let outcome = self.engine.outcome_of_whole(job, prediction, self.start.user).0;
        let (mut arrays, mut split) = (Vec::new(), None);
        if let Some(Change { from: Some(whole), to: Some(first), .. }) =
            route.changes.iter().find(|change| change.option == Opt::Array)
        {
            // Where the size that the site allows is not known, offsets are always right.
            match arrays::parts(whole, first, self.start.site().config.max_array_size.unwrap_or(0)) {
                Some(parts) => {
                    // A program that submits only `args` would lose the other arrays.
                    let message =
                        format!("the tasks of `{whole}` beyond `{first}`, unless you submit all `arrays`");
                    worth.gives_up.push(Sacrifice { what: "array-tasks", message, is_evident: true });
                    (arrays, split) = (parts, Some(whole.as_str()));
                }
                None => worth.give_up("array-tasks", 0.0, format!("the tasks of `{whole}` beyond `{first}`")),
            }
        }
        let merit = worth.merit(&outcome);
        let fix = Fix {
            cost: super::assemble::cost(self.start.model, self.start.user, prediction, &outcome, split),
            gpu_types: worth::gpu_types(prediction.allocation()?).into_iter().map(String::from).collect(),
            gives_up: worth.gives_up,
            arrays,
            summary: route.summary(),
            submit: job.submit(),
            changes: route.changes.clone(),
            verdict: outcome.verdict,
            allocation: outcome.allocation?,
            start: outcome.start,
            sent: if let Job::Sent { desc, .. } = job { Some(desc.clone()) } else { None },
        };
        Some((fix, merit))
    }

    fn finish(mut self) -> FoundFixes {
        // Of those alike in all this, the milder change was found first.
        self.fixed.sort_by_key(|(route, _, merit)| (!route.is_simple(), *merit));
        let further = self.failed.into_iter().filter(Attempt::shows_a_fault);
        FoundFixes {
            fixes: self.fixed.into_iter().map(|(_, fix, _)| fix).collect(),
            further: further.map(|attempt| (attempt.job, attempt.prediction)).collect(),
        }
    }
}
