//! After a failed pass Slurm drops the poorest nodes and tries again, until too few are left.
//!
//! On a large partition that is thousands of passes, most of which only do what the one before did
//! with the next few nodes. Those are skipped, once it is shown that they all fail alike. If too
//! many remain, their end is estimated, and the answer says so.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::candidates::{Candidates, Kinds, NodeStretch, count_nodes};
use super::ceiling::NodeCeiling;
use super::pass::{Pass, PassOutcome, Picked, Picks, Strategy};
use crate::model::gres::GresAsk;
use crate::model::select::fit::NodeKind;
use crate::model::select::{Demand, NodeRange};
use crate::slurm::NodeId;

/// With no more nodes than this, every pass is made.
const FEW_NODES: u32 = 128;

/// With no more stretches than this, skipping usually leads to the end, and is given so much work to get there.
const FEW_STRETCHES: usize = 64;
const WORK_FOR_FEW_STRETCHES: usize = 60_000;

/// With more, the work allowed is that of a few passes, so that it grows no faster than the partition.
const WORK_FOR_EACH_STRETCH: usize = 12;

struct Retries<'r, 'd> {
    demand: &'r Demand<'d>,
    range: NodeRange,
    strategy: &'r dyn Strategy,
    kinds: &'r mut Kinds<'d>,
    /// For each kind: the poorest nodes are those of least worth.
    worths: Vec<u64>,
    /// For each kind, the one that it was before any pass cut it down.
    origins: Vec<usize>,
    /// The kinds that passes have made, by origin, CPUs and worth.
    cut_kinds: FxHashMap<(usize, u32, u64), usize>,
    ceiling: NodeCeiling,
    /// The highest worth after the first pass.
    richest: u64,
    /// A pass spends one on each stretch, kind and run that it looks at.
    work_left: usize,
}

/// What a pass starts from.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Remnant {
    stretches: Vec<NodeStretch>,
    /// The worth up to which nodes are being dropped. It never falls.
    threshold: u64,
}

pub fn search_again<'d>(
    demand: &Demand<'d>,
    Candidates { kinds, stretches, .. }: &mut Candidates<'_, 'd>,
    first: &PassOutcome,
    range: NodeRange,
    strategy: &dyn Strategy,
) -> Option<Picks> {
    if count_nodes(stretches) < range.min || first.hopeless {
        return None;
    }
    let worth = |kind: &NodeKind| match demand.release.drops_nodes_by_product {
        true => kind.gpus.max(1).saturating_mul(kind.cpus.into()),
        false => kind.gpus.saturating_add(kind.cpus.into()),
    };
    let (worths, origins) = (kinds.iter().map(worth).collect(), (0..kinds.len()).collect());

    let ceiling = NodeCeiling::new(if strategy.can_exceed_maximum() { u32::MAX } else { range.max });
    let work_left = match stretches.len() {
        _ if count_nodes(stretches) <= FEW_NODES => usize::MAX,
        ..=FEW_STRETCHES => WORK_FOR_FEW_STRETCHES,
        many => many * WORK_FOR_EACH_STRETCH,
    };
    let mut retries = Retries {
        demand,
        range,
        strategy,
        kinds,
        worths,
        origins,
        cut_kinds: FxHashMap::default(),
        ceiling,
        richest: 0,
        work_left,
    };
    let mut state = Remnant { stretches: stretches.to_vec(), threshold: 1 };
    retries.cut_down(&mut state.stretches, first);
    retries.richest = state.stretches.iter().map(|stretch| retries.worths[stretch.kind]).max()?;
    if !demand.release.drops_nodes_by_product && retries.richest > 1 {
        retries.drop_nodes(&mut state.stretches, 1);
    }
    retries.run(state, stretches)
}

impl Retries<'_, '_> {
    fn run(&mut self, mut state: Remnant, at_first: &[NodeStretch]) -> Option<Picks> {
        let mut previous = None;
        for passes in 1_u64.. {
            // Slurm goes on to the end, but in vain.
            if passes.is_power_of_two()
                && !self.ceiling.could_suffice(self.demand, self.kinds, &state.stretches)
            {
                break;
            }
            if self.work_left == 0 {
                return self.estimate(at_first);
            }
            let outcome = self.pass(&state.stretches);
            if outcome.found {
                return Some(outcome.picks);
            }
            if outcome.hopeless {
                break;
            }
            let next = self.after(&state, &outcome)?;
            let repeats = previous.is_some_and(|previous| went_alike(&previous, &outcome));
            let later = if repeats { self.skip_ahead(&state, &next, &outcome) } else { None };
            (state, previous) = (later.unwrap_or(next), Some(outcome));
        }
        None
    }

    /// The poorest nodes go first. Where a pass makes the nodes that it picks the poorest, the lightest do.
    fn estimate(&mut self, stretches: &[NodeStretch]) -> Option<Picks> {
        self.demand.shape.search_estimated.set(true);
        let mut queue: Vec<usize> = (0..stretches.len()).filter(|&at| !stretches[at].required).collect();
        queue.sort_by_key(|&at| self.worths[stretches[at].kind]);
        let found = self.drop_fewest(stretches, &queue);
        if found.is_some() || self.demand.release.drops_nodes_by_product {
            return found;
        }
        queue.sort_by_key(|&at| (self.kinds[stretches[at].kind].rank, at));
        self.drop_fewest(stretches, &queue)
    }

    /// Finds by halving how few nodes must go for a pass to succeed, if stretches go in the order of `queue`.
    fn drop_fewest(&mut self, stretches: &[NodeStretch], queue: &[usize]) -> Option<Picks> {
        let without = |mut count: u32| {
            let mut left = stretches.to_vec();
            for &at in queue {
                let dropped = left[at].len().min(count);
                left[at].nodes.start += dropped;
                count -= dropped;
            }
            left.retain(|stretch| stretch.len() > 0);
            left
        };
        let (mut low, mut high, mut best) =
            (0, count_nodes(stretches).saturating_sub(self.range.min) + 1, None);
        while low < high {
            let count = low + (high - low) / 2;
            let left = without(count);
            let outcome = self.pass(&left);
            if outcome.found {
                (best, high) = (Some(outcome.picks), count);
            } else if best.is_some() || self.ceiling.could_suffice(self.demand, self.kinds, &left) {
                low = count + 1;
            } else {
                high = count;
            }
        }
        best
    }

    fn pass(&mut self, stretches: &[NodeStretch]) -> PassOutcome {
        let outcome = Pass::run(self.demand, self.kinds, stretches, self.range, self.strategy, false);
        let work = self.strategy.work() + stretches.len() + self.kinds.len() + outcome.picks.len();
        self.work_left = self.work_left.saturating_sub(work);
        outcome
    }

    /// What the next pass starts from; `None` if Slurm makes no more.
    fn after(&mut self, state: &Remnant, failed: &PassOutcome) -> Option<Remnant> {
        let Remnant { mut stretches, mut threshold } = state.clone();
        self.cut_down(&mut stretches, failed);
        let poorest = stretches
            .iter()
            .filter(|stretch| !stretch.required)
            .map(|stretch| self.worths[stretch.kind])
            .min()?;
        let release = self.demand.release;
        threshold = poorest.max(threshold + u64::from(release.drops_like_nodes_together));
        let in_reach = release.drops_nodes_by_product || threshold < self.richest;
        (in_reach && self.drop_nodes(&mut stretches, threshold) > 0)
            .then_some(Remnant { stretches, threshold })
    }

    /// Drops the first node of this worth or less and all poorer ones after it, or else all such together.
    /// The job is left its minimum. Returns how many went.
    fn drop_nodes(&self, stretches: &mut Vec<NodeStretch>, worth: u64) -> u32 {
        let spare = count_nodes(stretches).saturating_sub(self.range.min);
        let mut dropped = 0;
        for stretch in
            stretches.iter_mut().filter(|stretch| !stretch.required && self.worths[stretch.kind] <= worth)
        {
            let all = self.demand.release.drops_like_nodes_together || self.worths[stretch.kind] < worth;
            let count = if all { stretch.len() } else { u32::from(dropped == 0) }.min(spare - dropped);
            stretch.nodes.start += count;
            dropped += count;
        }
        stretches.retain(|stretch| !stretch.nodes.is_empty());
        dropped
    }

    /// Slurm does not restore a node that a failed pass cut down: it stays that small.
    fn cut_down(&mut self, stretches: &mut Vec<NodeStretch>, failed: &PassOutcome) {
        for (stretch, cpus) in &failed.cut {
            self.resize(stretches, &stretch.nodes, *cpus, Some(*cpus).filter(|&cpus| cpus > 0));
        }
        // With a job-wide count, a node also keeps to the CPUs beside its GPUs. So `-n33 --gpus=2` is refused on
        // four nodes with two sockets of eight.
        let release = self.demand.release;
        let keeps_to_gres = |ask: &GresAsk<&str>| {
            ask.per_job > 0
                && (release.tried_nodes_stay_small
                    || release.nodes_tried_for_gpu_cpus_stay_small && ask.cpus_each > 0)
        };
        let stays_small = !self.demand.whole_nodes && self.demand.shape.gres.iter().any(keeps_to_gres);
        for Picked { nodes, portion, kind, gres_cpus, .. } in &failed.picks {
            // With RestrictedCoresPerGPU a later try gets more cores, with more GPUs.
            let stays_small = stays_small && self.kinds[*kind].class.restricted_cores_per_gpu == 0;
            let cpus = if portion.is_cut || stays_small { portion.cpus } else { self.kinds[*kind].cpus };
            // In older releases a lone node that offered just the job's tasks keeps its worth. So `-N1 -n2 --gpus=3`
            // is refused if lighter nodes have two GPUs and more CPUs: those with enough GPUs are dropped first.
            let is_exact = self.demand.release.drops_like_nodes_together
                && self.range.max == 1
                && !portion.is_cut
                && *gres_cpus == 0
                && !self.demand.binding;
            self.resize(
                stretches,
                nodes,
                cpus,
                Some(portion.cpus).filter(|_| !self.demand.whole_nodes && !is_exact),
            );
        }
        stretches.dedup_by(|next, kept| kept.absorb(next));
    }

    /// Gives some nodes of one stretch so many CPUs, and in older releases the worth of `counted` CPUs.
    fn resize(
        &mut self,
        stretches: &mut Vec<NodeStretch>,
        nodes: &Range<NodeId>,
        cpus: u32,
        counted: Option<u32>,
    ) {
        let at = stretches.partition_point(|stretch| stretch.nodes.end <= nodes.start);
        let Some(stretch) = stretches.get(at) else { return };
        let (kind, before) = (&self.kinds[stretch.kind], self.worths[stretch.kind]);
        let counted = counted.filter(|_| !self.demand.release.drops_nodes_by_product);
        let worth = counted.map_or(before, |cpus| kind.gpus.saturating_add(cpus.into()));
        if (cpus, worth) == (kind.cpus, before) {
            return;
        }
        let parts = [
            NodeStretch { nodes: stretch.nodes.start..nodes.start, ..*stretch },
            NodeStretch { nodes: nodes.clone(), kind: self.kind_with(stretch.kind, cpus, worth), ..*stretch },
            NodeStretch { nodes: nodes.end..stretch.nodes.end, ..*stretch },
        ];
        stretches.splice(at..=at, parts.into_iter().filter(|part| !part.nodes.is_empty()));
    }

    fn kind_with(&mut self, kind: usize, cpus: u32, worth: u64) -> usize {
        let origin = self.origins[kind];
        *self.cut_kinds.entry((origin, cpus, worth)).or_insert_with(|| {
            let mut cut = self.kinds[origin].clone();
            cut.cpus = cpus;
            self.kinds.push(cut);
            self.worths.push(worth);
            self.origins.push(origin);
            self.kinds.len() - 1
        })
    }

    /// A state many passes on, if every pass until then fails as this one did, which led from `state` to `next`.
    ///
    /// While passes go alike, all that they compare changes by the same amount each time. So where the first
    /// and the last of a series go alike, all between them do.
    fn skip_ahead(&mut self, state: &Remnant, next: &Remnant, failed: &PassOutcome) -> Option<Remnant> {
        if state.extrapolate(next, 1).as_ref() != Some(next) {
            return None;
        }
        // The series ends when a stretch has too few nodes left for a pass to pick.
        let picked: u32 = failed.picks.iter().map(|picked| picked.nodes.end - picked.nodes.start).sum();
        let lasts = |(stretch, next): (&NodeStretch, &NodeStretch)| {
            stretch.len().saturating_sub(picked + 1).checked_div(stretch.len().checked_sub(next.len())?)
        };
        let longest = state.stretches.iter().zip(&next.stretches).filter_map(lasts).min()?;
        let lengths = std::iter::successors(Some(longest), |passes| Some(passes / 2));
        lengths.take_while(|&passes| passes > 2).find_map(|passes| {
            if self.work_left == 0 {
                return None;
            }
            let (last, end) = (state.extrapolate(next, passes - 1)?, state.extrapolate(next, passes)?);
            let outcome = self.pass(&last.stretches);
            (went_alike(failed, &outcome) && self.after(&last, &outcome)? == end).then_some(end)
        })
    }
}

impl Remnant {
    /// The state after so many passes, if each moves the ends of the stretches as far as the one that led to `next`.
    /// `None` if a stretch would vanish, or part from its neighbour, or meet it.
    fn extrapolate(&self, next: &Self, passes: u32) -> Option<Self> {
        let moved = |from: NodeId, to: NodeId| {
            NodeId::try_from(i64::from(from) + (i64::from(to) - i64::from(from)).checked_mul(passes.into())?)
                .ok()
        };
        let later = |(stretch, next): (&NodeStretch, &NodeStretch)| {
            let nodes =
                moved(stretch.nodes.start, next.nodes.start)?..moved(stretch.nodes.end, next.nodes.end)?;
            (!nodes.is_empty()).then_some(NodeStretch { nodes, ..*stretch })
        };
        let stretches: Vec<NodeStretch> =
            self.stretches.iter().zip(&next.stretches).map(later).collect::<Option<_>>()?;
        let gap = |pair: &[NodeStretch]| pair[0].nodes.end.cmp(&pair[1].nodes.start);
        let same_gaps = stretches.windows(2).map(gap).eq(self.stretches.windows(2).map(gap));
        same_gaps.then_some(Self { stretches, threshold: self.threshold })
    }
}

/// Whether two passes did the same, though perhaps with other nodes.
fn went_alike(one: &PassOutcome, other: &PassOutcome) -> bool {
    let cut = |(stretch, cpus): &(NodeStretch, u32)| (stretch.kind, *cpus);
    let same_pick = |(a, b): (&Picked, &Picked)| {
        (a.kind, a.nodes.len(), &a.portion) == (b.kind, b.nodes.len(), &b.portion)
    };
    (one.found, one.picks.len()) == (other.found, other.picks.len())
        && one.picks.iter().zip(&other.picks).all(same_pick)
        && one.cut.iter().map(cut).eq(other.cut.iter().map(cut))
}
