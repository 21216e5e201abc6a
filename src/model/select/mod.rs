//! The SelectType plugin: which nodes of one partition a job gets, and how much of each.
//!
//! | Question | Where |
//! |---|---|
//! | What does the job ask for, with this partition's defaults? | `demand` |
//! | What can one node give it, or what is it short of? | `fit` |
//! | Which nodes are taken? | `search`, with `topology` |
//! | Which tasks, cores, GRES and memory does it hold on them? | `place` |
//! | If it does not fit, how does each class of nodes measure up? | `survey` |
//!
//! No step visits nodes or cores one by one: they work on ranges of nodes and on counts per socket.

mod deal;
mod demand;
mod fit;
mod place;
mod search;
mod survey;
mod topology;

use smallvec::SmallVec;

pub(super) use deal::deal_cores;
pub(super) use demand::Demand;
pub(super) use place::Placement;
use search::Selection;
pub use topology::TopologyFault;

use super::gres::GresAsk;
use super::node_usage::NodeUsage;
use crate::slurm::NodeSet;

pub(super) type PerSocket<T> = SmallVec<[T; 4]>;

/// As `smallvec![value; count]`, which writes them one by one and so makes the first copy of the list wait.
#[inline]
fn filled<T: Copy, const N: usize>(value: T, count: usize) -> SmallVec<[T; N]>
where
    [T; N]: smallvec::Array<Item = T>,
{
    if count <= N { SmallVec::from_buf_and_len([value; N], count) } else { vec![value; count].into() }
}

/// A count for each GRES and type that the job asks for.
type GresCounts = SmallVec<[u64; 2]>;

/// How many nodes the job may have. The selector aims at `wanted`.
#[derive(Debug, Clone, Copy)]
pub(super) struct NodeRange {
    pub min: u32,
    pub wanted: u32,
    pub max: u32,
}

impl NodeRange {
    fn exactly(nodes: u32) -> Self {
        Self { min: nodes, wanted: nodes, max: nodes }
    }
}

/// Submission tests an empty cluster, and more loosely than the start does.
#[derive(Debug, Clone, Copy)]
pub(super) enum SelectMode<'s> {
    Submission,
    Start { node_usage: Option<&'s NodeUsage>, unavailable: &'s NodeSet },
}

impl SelectMode<'_> {
    fn is_start(self) -> bool {
        matches!(self, Self::Start { .. })
    }
}

/// Why the selector gives a job no nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Misfit {
    /// No node definition is big enough; with the line that sbatch prints about the last one.
    Definitions(Option<&'static str>),
    /// No choice of nodes will do.
    Never,
    /// The test at submission finds nodes, but the start does not.
    AtStart,
    /// Nodes are found, but the job cannot be laid out on them.
    Layout,
    /// More nodes are found than it may have.
    Overspread,
    /// Its tasks do not go onto the cores set aside for them, and Slurm holds the job.
    Cores,
}

impl Misfit {
    pub fn detail(self) -> Option<&'static str> {
        match self {
            Self::Definitions(detail) => detail,
            _ => None,
        }
    }
}

impl<'d> Demand<'d> {
    /// Submission asks only whether there are nodes for the job, and lays nothing out.
    pub fn test_at_submission(&self, range: NodeRange) -> Result<Selection<'d>, Misfit> {
        let mut alternatives = self.feature_alternatives();
        alternatives
            .find_map(|features| self.select(range, SelectMode::Submission, features))
            .ok_or(Misfit::Never)
    }

    /// The placement on an idle cluster, if the start would select the same nodes as submission did.
    pub fn start_as_tested(&self, selection: &Selection) -> Option<Placement> {
        let start_is_stricter = self.linear
            || self.switches.is_some()
            || self.memory_follows_gpus
            || self.shape.gres.iter().any(GresAsk::is_shared)
            || self.constraint.is_some_and(|constraint| !constraint.quotas.is_empty())
            || selection
                .kinds
                .iter()
                .any(|kind| self.consumes_memory && kind.class.usable_memory() < self.memory_of_floor());
        if start_is_stricter { None } else { self.place(selection).ok() }
    }

    pub fn start(&self, range: NodeRange, stage: SelectMode<'d>) -> Result<Placement, Misfit> {
        // A job that cannot have its `--switches` has any others once it has waited.
        if let Some(most_leaves) = self.switches.filter(|_| self.tree.is_some())
            && let Ok(placement) =
                (Self { most_leaves: Some(most_leaves), switches: None, ..self.clone() }).start(range, stage)
        {
            return Ok(placement);
        }
        let mut misfit = Misfit::AtStart;
        for features in self.feature_alternatives() {
            match self.select(range, stage, features).map(|selection| self.place(&selection)) {
                Some(Ok(placement)) => return Ok(placement),
                Some(Err(why)) => misfit = why,
                None => {}
            }
        }
        self.test_at_submission(range)?;
        Err(misfit)
    }
}
