//! A job while the rules work on it.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::Shape;
use super::promises::{self, Trouble};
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
    pub refusal: Option<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// Edits that would give the job all it asked for, but at a higher bill.
    pub dearer: Option<Vec<Edit>>,
}

/// `'s` is the site's lifetime.
pub struct Draft<'a, 's> {
    predictor: &'a Predictor<'s>,
    user: &'a User,
    charge_for_memory: bool,
    rule: Cow<'static, str>,
    state: State<'a>,
    /// Where to go back to if the edits since, which each helped in one partition, do not start the job.
    unproven: Option<(State<'a>, usize, usize)>,
    done: Adjusted,
}

/// One version of the job.
struct State<'a> {
    job: Cow<'a, Job>,
    whole: Cow<'a, Prediction>,
    listed: Vec<&'a Partition>,
    shape: OnceCell<Shape>,
    /// With each of `listed` alone.
    alone: OnceCell<Vec<Prediction>>,
}

impl<'a> State<'a> {
    fn new(predictor: &'a Predictor<'_>, job: Cow<'a, Job>, whole: Cow<'a, Prediction>) -> Self {
        let listed = whole.partitions(predictor.site());
        Self { job, whole, listed, shape: OnceCell::new(), alone: OnceCell::new() }
    }

    fn shape(&self) -> &Shape {
        self.shape.get_or_init(|| Shape::of(&self.whole.desc))
    }
}

impl<'a, 's> Draft<'a, 's> {
    pub(super) fn new(
        predictor: &'a Predictor<'s>,
        user: &'a User,
        job: &'a Job,
        prediction: &'a Prediction,
        charge_for_memory: bool,
    ) -> Self {
        let state = State::new(predictor, Cow::Borrowed(job), Cow::Borrowed(prediction));
        Self {
            predictor,
            user,
            charge_for_memory,
            rule: "".into(),
            state,
            unproven: None,
            done: Adjusted::default(),
        }
    }

    pub fn job(&self) -> &Job {
        &self.state.job
    }

    pub fn user(&self) -> &'a User {
        self.user
    }

    pub fn model(&self) -> &'a Model<'s> {
        self.predictor.model()
    }

    /// What the job asks for as it stands, after the site's own filter.
    pub fn shape(&self) -> &Shape {
        self.state.shape()
    }

    /// What becomes of the job as it stands.
    pub fn prediction(&self) -> &Prediction {
        &self.state.whole
    }

    /// What would become of it with only this one of its partitions.
    pub fn prediction_in(&self, partition: &Partition) -> &Prediction {
        self.alone(&self.state, partition).unwrap_or(&self.state.whole)
    }

    /// The partitions that it lists, or else the default one.
    pub fn partitions(&self) -> Vec<&'a Partition> {
        self.state.listed.clone()
    }

    /// What would become of the job with these edits.
    pub fn what_if(&self, edits: &[Edit]) -> Prediction {
        self.predictor.predict(&self.state.job.with(edits), self.user)
    }

    /// What there is to cure in this partition.
    pub fn trouble(&self, partition: &Partition) -> Option<Trouble> {
        let must_charge = self.charge_for_memory || !self.state.whole.starts();
        promises::trouble(self.model(), partition, self.shape(), self.prediction_in(partition), must_charge)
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
        let mut tried: Vec<Vec<Edit>> = vec![Vec::new()];
        let mut confirmed = Vec::new();
        for edits in candidates {
            if !tried.contains(&edits) {
                let after = self.edited(&edits);
                if let Some(cost) = self.confirm(&after, partition, trouble) {
                    confirmed.push(((cost, edits.len()), tried.len(), after));
                }
                tried.push(edits);
            }
        }
        let Some((((dearer, ..), _), index, after)) = confirmed.into_iter().min_by_key(|(cost, ..)| *cost)
        else {
            return false;
        };
        let edits = tried.swap_remove(index);
        if dearer {
            if trouble == Some(Trouble::Loses) {
                self.done.dearer.get_or_insert(edits);
            }
            return false;
        }
        let counts = (self.done.edits.len(), self.done.adjustments.len());
        let why = why(&edits);
        let before = self.commit(after, edits, why);
        if self.state.whole.starts() {
            self.unproven = None;
        } else {
            self.unproven.get_or_insert((before, counts.0, counts.1));
        }
        true
    }

    /// Makes these edits whatever comes of them, as a policy may.
    pub fn impose(&mut self, edits: Vec<Edit>, why: String) {
        if !edits.is_empty() {
            self.commit(self.edited(&edits), edits, why);
            self.unproven = None;
        }
    }

    /// Stops the job. No further rule runs.
    pub fn refuse(&mut self, message: String) {
        self.done.refusal.get_or_insert(Diagnostic::new(Code::PolicyRefused, message).by(self.rule.clone()));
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
        self.state.listed.iter().any(|partition| self.trouble(partition).is_some())
    }

    pub(super) fn is_refused(&self) -> bool {
        self.done.refusal.is_some()
    }

    pub(super) fn lists(&self, partition: &Partition) -> bool {
        self.state.listed.iter().any(|listed| listed.name == partition.name)
    }

    pub(super) fn finish(mut self) -> Adjusted {
        if let Some((state, edits, adjustments)) = self.unproven {
            self.state = state;
            self.done.edits.truncate(edits);
            self.done.adjustments.truncate(adjustments);
        }
        self.done.adjustments = merged(self.done.adjustments);
        if !self.done.adjustments.is_empty() {
            self.done.changed = Some((self.state.job.into_owned(), self.state.whole.into_owned()));
        }
        self.done
    }

    fn edited(&self, edits: &[Edit]) -> State<'a> {
        let job = self.state.job.with(edits);
        let whole = self.predictor.predict(&job, self.user);
        State::new(self.predictor, Cow::Owned(job), Cow::Owned(whole))
    }

    fn alone<'p>(&self, state: &'p State<'a>, partition: &Partition) -> Option<&'p Prediction> {
        let index = state.listed.iter().position(|listed| listed.name == partition.name)?;
        if !state.whole.lists_several() {
            return Some(&state.whole);
        }
        let each =
            state.alone.get_or_init(|| self.predictor.predict_each(&state.job, self.user, &state.listed));
        each.get(index)
    }

    /// If `after` is right, what it costs: whether it is dearer, whether Slurm still resizes it, and its size.
    fn confirm(
        &self,
        after: &State<'a>,
        partition: &Partition,
        trouble: Option<Trouble>,
    ) -> Option<(bool, bool, u64, u32, u64)> {
        let (model, shape, before) = (self.model(), self.shape(), &self.state);
        let held = self.alone(after, partition)?.allocation()?;
        let own = after.shape();
        let raised = promises::is_raised(model, partition, own, held);
        if raised && trouble == Some(Trouble::Raised) {
            return None;
        }
        let (mut harms, mut dearer) = promises::compare(shape, &before.whole, &after.whole);
        for listed in &after.listed {
            let now = self.alone(after, listed)?;
            let is_right = |held| {
                shape.is_met_by(held) && own.is_met_by(held) && promises::is_charged(model, listed, held)
            };
            harms |= !now.allocation().is_none_or(is_right);
            if let Some(then) = self.alone(before, listed).filter(|_| before.whole.starts()) {
                let here = promises::compare(shape, then, now);
                (harms, dearer) = (harms | here.0, dearer | here.1);
            }
        }
        let owes = || self.charge_for_memory && self.is_undercharged();
        (!harms).then(|| (dearer && !owes(), raised, held.billing, held.cpus, held.memory_mib))
    }

    fn is_undercharged(&self) -> bool {
        self.state.listed.iter().any(|partition| {
            let held = self.prediction_in(partition).allocation();
            held.is_some_and(|held| !promises::is_charged(self.model(), partition, held))
        })
    }

    /// Returns the state that it replaces.
    fn commit(&mut self, after: State<'a>, edits: Vec<Edit>, why: String) -> State<'a> {
        let changes = self.state.job.changes(&after.job, &edits).into_iter();
        let rule = &self.rule;
        self.done.adjustments.extend(changes.map(|change| Adjustment {
            rule: rule.clone(),
            change,
            why: why.clone(),
        }));
        self.done.edits.extend(edits);
        self.done.dearer = None;
        std::mem::replace(&mut self.state, after)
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
