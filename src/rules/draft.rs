//! A job while the rules work on it.

use std::borrow::Cow;
use std::rc::Rc;

use smallvec::SmallVec;

use super::promises::{self, Price, Trouble, is_about_size};
use super::revision::Revision;
use super::{Reach, Rules, Sizing};
use crate::job::{Edit, User};
use crate::model::Model;
use crate::predict::{Job, Prediction, Predictor};
use crate::report::{Adjustment, Code, Diagnostic};
use crate::site::Partition;

/// What the rules made of a job.
#[derive(Debug, Default)]
pub struct Adjusted {
    /// The job and its prediction, if it changed.
    pub changed: Option<(Job, Prediction)>,
    /// Every edit that was made, in order.
    pub edits: Vec<Edit>,
    pub adjustments: Vec<Adjustment>,
    /// A rule's reason for stopping the job.
    pub refusal: Option<Box<Diagnostic>>,
    pub warnings: Vec<Diagnostic>,
    /// Edits that would help, but that break a promise, and so are only offered.
    pub withheld: Option<Vec<Edit>>,
    /// For each partition that the job now lists, its prediction there alone, as far as the rules needed those.
    pub alone: Vec<Option<Box<Prediction>>>,
}

impl Adjusted {
    /// Goes back to the job as written, and returns the edits that were made.
    pub fn undo(&mut self) -> Vec<Edit> {
        self.changed = None;
        self.adjustments.clear();
        self.alone.clear();
        std::mem::take(&mut self.edits)
    }
}

/// `'s` is the site's lifetime.
pub struct Draft<'a, 's> {
    /// In `scontrol update`, the job before the change.
    pub before: Option<&'a Job>,
    charge_for_memory: bool,
    reach: Reach,
    /// The rule at work.
    rule: Cow<'static, str>,
    now: Revision<'a, 's>,
    /// Where to go back to if the edits since, which each helped in one partition, do not start the job.
    unproven: Option<Box<Checkpoint<'a, 's>>>,
    done: Adjusted,
}

struct Checkpoint<'a, 's> {
    revision: Revision<'a, 's>,
    edits: usize,
    adjustments: usize,
}

impl<'a, 's> Draft<'a, 's> {
    pub(super) fn new(
        predictor: &'a Predictor<'s>,
        user: &'a User,
        job: &'a Job,
        prediction: &'a Prediction,
        &Rules { charge_for_memory, reach, .. }: &Rules,
    ) -> Self {
        let now = Revision::new(predictor, user, Cow::Borrowed(job), Cow::Borrowed(prediction));
        Self {
            before: None,
            charge_for_memory,
            reach,
            rule: "".into(),
            now,
            unproven: None,
            done: Adjusted::default(),
        }
    }

    pub fn job(&self) -> &Job {
        &self.now.job
    }

    pub fn user(&self) -> &'a User {
        self.now.user
    }

    pub fn model(&self) -> &'a Model<'s> {
        self.now.model()
    }

    /// What becomes of the job as it stands.
    pub fn prediction(&self) -> &Prediction {
        &self.now.whole
    }

    /// What would become of it with only this one of its partitions.
    pub fn prediction_in(&self, partition: &Partition) -> &Prediction {
        self.now.alone(partition).unwrap_or(&self.now.whole)
    }

    /// The partitions that it lists, or else the default one.
    pub fn partitions(&self) -> SmallVec<[&'a Partition; 4]> {
        self.now.partitions().collect()
    }

    /// What would become of the job with these edits.
    pub fn what_if(&self, edits: &[Edit]) -> Prediction {
        self.now.edited(edits).whole.into_owned()
    }

    /// What would become of another job of the same user.
    pub fn predict(&self, job: &Job) -> Prediction {
        self.now.predictor.predict(job, self.user())
    }

    /// What there is to cure in this partition.
    pub fn trouble(&self, partition: &Partition) -> Option<Trouble> {
        self.is_in_reach().then(|| self.now.trouble(partition, self.charge_for_memory))?
    }

    pub(super) fn is_in_reach(&self) -> bool {
        match self.reach {
            Reach::Normalise => true,
            Reach::Rescue if !self.now.is_served() => true,
            _ => self.charge_for_memory && promises::is_undercharged(&self.now),
        }
    }

    /// The job's sizing and its trouble here, if that is one that CPUs or a layout could cure.
    pub(super) fn size_trouble(&self, partition: &Partition) -> Option<(Rc<Sizing>, Trouble)> {
        let trouble = self.trouble(partition)?;
        if trouble == Trouble::Fails && !self.prediction_in(partition).cause().is_some_and(is_about_size) {
            return None;
        }
        let sizing = self.now.sizing(partition)?;
        (!sizing.exceeds_every_node()).then_some((sizing, trouble))
    }

    /// Makes the cheapest of the candidates that cures this partition's trouble and keeps every promise.
    /// `why` is given that candidate.
    pub fn propose(
        &mut self,
        partition: &Partition,
        candidates: impl IntoIterator<Item = Vec<Edit>>,
        why: impl FnOnce(&[Edit]) -> String,
    ) -> bool {
        let trouble = self.trouble(partition);
        let mut tried: Vec<Vec<Edit>> = Vec::new();
        let mut best: Option<((Price, usize), usize, Revision<'a, 's>)> = None;
        for edits in candidates {
            if edits.is_empty() || tried.contains(&edits) {
                continue;
            }
            let after = self.now.edited(&edits);
            if let Some(price) =
                promises::price(&self.now, &after, partition, trouble, self.charge_for_memory)
                && best.as_ref().is_none_or(|(least, ..)| (price, edits.len()) < *least)
            {
                best = Some(((price, edits.len()), tried.len(), after));
            }
            tried.push(edits);
        }
        let Some(((price, _), index, after)) = best else { return false };
        let edits = tried.swap_remove(index);
        if price.is_dearer || promises::may_be_noticed(&self.now, &after, self.charge_for_memory) {
            if !price.is_dearer || trouble == Some(Trouble::Loses) {
                self.done.withheld.get_or_insert(edits);
            }
            return false;
        }
        let why = why(&edits);
        let before = self.commit(after, edits, why);
        if self.now.whole.starts() {
            self.unproven = None;
        } else {
            self.unproven.get_or_insert_with(|| Box::new(before));
        }
        true
    }

    /// Makes these edits whatever comes of them, as a policy may.
    pub fn impose(&mut self, edits: Vec<Edit>, why: String) {
        if !edits.is_empty() {
            self.commit(self.now.edited(&edits), edits, why);
            self.unproven = None;
        }
    }

    /// Stops the job. No further rule runs.
    pub fn refuse(&mut self, message: String) {
        let refusal = Diagnostic::new(Code::PolicyRefused, message).by(self.rule.clone());
        self.done.refusal.get_or_insert(Box::new(refusal));
    }

    /// Says it once, however many partitions the rule is run for.
    pub fn warn(&mut self, message: String) {
        let warning = Diagnostic::new(Code::PolicyWarning, message).by(self.rule.clone());
        if !self.done.warnings.contains(&warning) {
            self.done.warnings.push(warning);
        }
    }

    /// The changes made so far. A rule may reword the `why` of its own.
    pub fn adjustments_mut(&mut self) -> &mut [Adjustment] {
        &mut self.done.adjustments
    }

    pub(super) fn begin(&mut self, rule: Cow<'static, str>) {
        self.rule = rule;
    }

    pub(super) fn edit_count(&self) -> usize {
        self.done.edits.len()
    }

    pub(super) fn has_trouble(&self) -> bool {
        self.now.partitions().any(|partition| self.trouble(partition).is_some())
    }

    pub(super) fn is_refused(&self) -> bool {
        self.done.refusal.is_some()
    }

    /// The first few names in its list that the site lacks.
    pub(super) fn unknown_partitions(&self) -> Vec<String> {
        let listed = self.prediction().desc.partition.iter().flat_map(|list| list.split(','));
        let unknown = listed.filter(|name| !name.is_empty() && self.model().site.partition(name).is_none());
        unknown.take(16).map(str::to_owned).collect()
    }

    pub(super) fn lists(&self, partition: &Partition) -> bool {
        self.now.lists(partition)
    }

    pub(super) fn finish(mut self) -> Adjusted {
        if let Some(back) = self.unproven {
            self.now = back.revision;
            self.done.edits.truncate(back.edits);
            self.done.adjustments.truncate(back.adjustments);
        }
        self.done.adjustments = merged(self.done.adjustments);
        if self.done.edits.is_empty() || !self.done.adjustments.is_empty() {
            self.done.alone = self.now.take_alone();
        }
        if !self.done.adjustments.is_empty() {
            self.done.changed = Some((self.now.job.into_owned(), self.now.whole.into_owned()));
        }
        self.done
    }

    /// Returns the way back.
    fn commit(&mut self, after: Revision<'a, 's>, edits: Vec<Edit>, why: String) -> Checkpoint<'a, 's> {
        let changes = self.now.job.changes(&after.job, &edits);
        let back = Checkpoint {
            revision: std::mem::replace(&mut self.now, after),
            edits: self.done.edits.len(),
            adjustments: self.done.adjustments.len(),
        };
        let adjustment = |change| Adjustment { rule: self.rule.clone(), change, why: why.clone() };
        self.done.adjustments.extend(changes.into_iter().map(adjustment));
        self.done.edits.extend(edits);
        self.done.withheld = None;
        back
    }
}

/// Each option once, from what was typed to what is submitted, with the last rule's reason.
fn merged(steps: Vec<Adjustment>) -> Vec<Adjustment> {
    let mut net: Vec<Adjustment> = Vec::with_capacity(steps.len());
    for mut step in steps {
        if let Some(index) = net.iter().position(|earlier| earlier.change.option == step.change.option) {
            step.change.from = net.remove(index).change.from;
        }
        if step.change.from != step.change.to {
            net.push(step);
        }
    }
    net
}
