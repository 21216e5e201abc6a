//! One revision of a job, with what the rules have worked out about it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;

use smallvec::SmallVec;

use super::promises::{self, Trouble};
use super::{Shape, Sizing};
use crate::job::{Edit, User};
use crate::model::Model;
use crate::predict::{Job, Prediction, Predictor};
use crate::site::Partition;
use crate::steps::JudgedStep;

/// `'s` is the site's lifetime.
pub(super) struct Revision<'a, 's> {
    pub predictor: &'a Predictor<'s>,
    pub user: &'a User,
    pub job: Cow<'a, Job>,
    /// With all the partitions that it lists.
    pub whole: Cow<'a, Prediction>,
    shape: OnceCell<Shape>,
    listed: SmallVec<[ListedPartition<'a>; 2]>,
}

/// Every rule asks the same of a partition, and each answer costs a pass over its nodes.
struct ListedPartition<'a> {
    partition: &'a Partition,
    alone: OnceCell<Box<Prediction>>,
    sizing: OnceCell<Rc<Sizing>>,
    trouble: OnceCell<Option<Trouble>>,
}

impl<'a, 's> Revision<'a, 's> {
    pub fn new(
        predictor: &'a Predictor<'s>,
        user: &'a User,
        job: Cow<'a, Job>,
        whole: Cow<'a, Prediction>,
    ) -> Self {
        let listed = whole.partitions(predictor.site()).into_iter();
        let listed = listed.map(|partition| ListedPartition {
            partition,
            alone: OnceCell::new(),
            sizing: OnceCell::new(),
            trouble: OnceCell::new(),
        });
        Self { predictor, user, job, listed: listed.collect(), whole, shape: OnceCell::new() }
    }

    pub fn edited(&self, edits: &[Edit]) -> Self {
        let job = self.job.with(edits);
        let whole = self.predictor.predict(&job, self.user);
        Self::new(self.predictor, self.user, Cow::Owned(job), Cow::Owned(whole))
    }

    pub fn model(&self) -> &'a Model<'s> {
        self.predictor.model()
    }

    pub fn shape(&self) -> &Shape {
        self.shape.get_or_init(|| Shape::of(&self.whole.desc))
    }

    pub fn steps(&self) -> &[JudgedStep] {
        self.whole.steps(self.model(), &self.job)
    }

    /// Whether it starts with all that it asks for.
    pub fn is_served(&self) -> bool {
        self.whole.allocation().is_some_and(|held| self.shape().is_met_by(held))
    }

    pub fn partitions(&self) -> impl Iterator<Item = &'a Partition> {
        self.listed.iter().map(|listed| listed.partition)
    }

    /// What would become of it with only this partition. `None` if it does not list that.
    pub fn alone(&self, partition: &Partition) -> Option<&Prediction> {
        let listed = self.find(partition)?;
        if !self.whole.lists_several() {
            return Some(&self.whole);
        }
        Some(
            listed.alone.get_or_init(|| Box::new(self.predictor.predict_in(partition, &self.job, self.user))),
        )
    }

    pub fn sizing(&self, partition: &Partition) -> Option<Rc<Sizing>> {
        let size = || Rc::new(Sizing::new(self.model(), partition, self.shape()));
        Some(Rc::clone(self.find(partition)?.sizing.get_or_init(size)))
    }

    /// `charge_for_memory` must be the same each time.
    pub fn trouble(&self, partition: &Partition, charge_for_memory: bool) -> Option<Trouble> {
        let find = || {
            let alone = self.alone(partition).unwrap_or(&self.whole);
            promises::trouble(
                self.model(),
                partition,
                self.shape(),
                alone,
                charge_for_memory || !self.whole.starts(),
            )
        };
        self.find(partition).map_or_else(find, |listed| *listed.trouble.get_or_init(find))
    }

    /// For each listed partition, what has been predicted for it alone.
    pub fn take_alone(&mut self) -> Vec<Option<Box<Prediction>>> {
        if !self.whole.lists_several() {
            return Vec::new();
        }
        self.listed.iter_mut().map(|listed| listed.alone.take()).collect()
    }

    pub fn lists(&self, partition: &Partition) -> bool {
        self.find(partition).is_some()
    }

    fn find(&self, partition: &Partition) -> Option<&ListedPartition<'a>> {
        self.listed.iter().find(|listed| listed.partition.id == partition.id)
    }
}
