//! Fitting a job onto the nodes of one partition.
//!
//! | Step | File |
//! |---|---|
//! | what the job demands here | `demand` |
//! | which nodes are candidates, as groups of identical ones | `pool` |
//! | what one such node could give | `capacity`, `supply` |
//! | what it offers, given where its GRES are | `offer` |
//! | which nodes are taken, and how much of each | `choose`, `tally`, `retry`, `linear` |
//! | how many tasks each gets | `layout` |
//! | the cores, memory and GRES that those are charged | `cores`, `charge` |
//!
//! No step visits nodes or cores one by one: they work on ranges of nodes and on counts per socket.

mod capacity;
mod charge;
mod choose;
mod cores;
mod demand;
mod layout;
mod linear;
mod offer;
mod pool;
mod retry;
mod supply;
mod survey;
mod tally;

use smallvec::SmallVec;

pub(super) use charge::Placement;
pub(super) use choose::Choice;
pub(super) use cores::spread;
pub(super) use demand::Demand;
use pool::Pool;

use super::gres::GresAsk;
use super::vacancy::Vacancy;
use crate::site::NodeClass;
use crate::slurm::NodeSet;
use crate::slurm::feature::Group;

pub(super) type PerSocket<T> = SmallVec<[T; 4]>;

/// One value for each GRES and type that the job asks for.
type PerGres<T> = SmallVec<[T; 1]>;

/// How many nodes the job may have. The selector aims at `wanted`.
#[derive(Debug, Clone, Copy)]
pub(super) struct NodeRange {
    pub min: u32,
    pub wanted: u32,
    pub max: u32,
}

/// Submission tests an empty cluster, and more loosely than the start does.
#[derive(Debug, Clone, Copy)]
pub(super) enum Stage<'s> {
    Submission,
    Start { vacancy: Option<&'s Vacancy>, unavailable: &'s NodeSet },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Miss {
    /// No node definition is big enough; with the line that sbatch prints about the last one.
    Definitions(Option<&'static str>),
    /// No choice of nodes will do.
    Never,
    /// The test at submission finds nodes, but the start does not.
    AtStart,
    /// Nodes are found, but the job cannot be laid out on them.
    Layout,
    /// Its tasks do not go onto the cores set aside for them, and Slurm holds the job.
    Cores,
}

impl Miss {
    pub fn detail(self) -> Option<&'static str> {
        match self {
            Self::Definitions(detail) => detail,
            _ => None,
        }
    }
}

impl<'d> Demand<'d> {
    /// The test made at submission.
    pub fn fits(&self, range: NodeRange) -> Result<Choice<'d>, Miss> {
        let mut choices =
            self.feature_choices().filter_map(|features| self.select(range, Stage::Submission, features));
        choices.next().ok_or(Miss::Never)
    }

    /// The placement on an idle cluster, if the start would make the same choice as submission did.
    pub fn place_as_tried(&self, choice: &Choice) -> Option<Placement> {
        let stricter_start = self.linear
            || self.memory_follows_gpus()
            || self.shape.gres.iter().any(GresAsk::is_shared)
            || self.constraint.is_some_and(|constraint| !constraint.quotas.is_empty())
            || self.consumes_memory
                && choice.kinds.iter().any(|kind| kind.class.usable_memory() < self.least_memory());
        if stricter_start { None } else { self.charge(&self.lay_out(choice)?).ok() }
    }

    pub fn place(&self, range: NodeRange, stage: Stage<'d>) -> Result<Placement, Miss> {
        let mut miss = Miss::AtStart;
        for choice in self.feature_choices().filter_map(|features| self.select(range, stage, features)) {
            match self.lay_out(&choice).ok_or(Miss::Layout).and_then(|layout| self.charge(&layout)) {
                Ok(placement) => return Ok(placement),
                Err(why) => miss = why,
            }
        }
        self.fits(range)?;
        Err(miss)
    }

    /// Each of `[a|b]` in turn, or the one case of no such choice.
    fn feature_choices(&self) -> impl Iterator<Item = Option<&'d Group<'d>>> {
        let alternatives = self.constraint.map_or(&[][..], |constraint| &constraint.alternatives);
        alternatives.iter().map(Some).chain(alternatives.is_empty().then_some(None))
    }

    fn select(&self, range: NodeRange, stage: Stage<'d>, features: Option<&Group>) -> Option<Choice<'d>> {
        let has = |features: Option<&Group>, class: &NodeClass| {
            features.is_none_or(|group| group.admits(&class.features))
        };
        // Nodes picked for each `feature*count` then count as required.
        let mut required = self.shape.required.clone();
        let mut for_quotas = NodeSet::default();
        for (group, count) in self.constraint.iter().flat_map(|constraint| &constraint.quotas) {
            let pool = self.pool(stage, &NodeSet::default(), &for_quotas, |class| has(Some(group), class))?;
            let choice = self
                .for_quota(*count)
                .search(pool, NodeRange { min: *count, wanted: *count, max: range.max })?;
            // Slurm lays all the job's tasks out on these nodes alone, which are offered a CPU each.
            if matches!(stage, Stage::Start { .. }) {
                self.for_quota(*count).lay_out(&choice)?;
            }
            for_quotas = for_quotas.union(&choice.picks.iter().map(|pick| pick.nodes.clone()).collect());
            required = required.union(&for_quotas);
        }
        let min = range.min.max(if for_quotas.is_empty() { 0 } else { required.len() });
        let range = NodeRange { min, wanted: range.wanted.max(min), max: range.max };
        if range.wanted > range.max {
            return None;
        }
        let pool = self.pool(stage, &required, &NodeSet::default(), |class| has(features, class))?;
        let sizes = &self.shape.desc.node_counts;
        if sizes.is_empty() {
            return self.search(pool, range);
        }
        let allowed = sizes.iter().rev().filter(|&size| (range.min..=range.max).contains(size));
        allowed
            .into_iter()
            .find_map(|&size| self.search(pool.clone(), NodeRange { min: size, wanted: size, max: size }))
    }

    fn search(&self, pool: Pool<'d>, range: NodeRange) -> Option<Choice<'d>> {
        if self.linear { self.choose_whole_nodes(pool, range) } else { self.choose(pool, range) }
    }
}
