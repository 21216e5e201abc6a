//! What a job still needs as nodes are picked for it, and how much it takes of the next.

use super::super::fit::{NodeKind, NodeOffer};
use crate::model::select::{Demand, GresCounts, NodeRange, filled};
use crate::site::Unit;
use crate::slurm::number::narrow;

/// Every count falls as nodes are picked, and may fall below zero.
#[derive(Debug, Clone)]
pub struct StillNeeded {
    /// Nodes, up to the job's minimum, up to what it aims at, and up to its maximum.
    pub least_nodes: i64,
    pub nodes: i64,
    pub most_nodes: i64,
    pub cpus: i64,
    /// The CPUs that it is willing to take: more than it needs, where its GPUs bring their own.
    pub budget: i64,
    /// As many as those CPUs hold.
    pub tasks: i64,
    /// Of each job-wide count. These stop at zero.
    pub gres: GresCounts,
}

/// What a job takes of one node's offer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Portion {
    pub cpus: u32,
    /// Those of them that count towards what the job needs.
    pub counted: u32,
    /// The node offered more CPUs than the job wanted, or was cut to the tasks of its GPUs.
    pub is_cut: bool,
    /// The most tasks that go on it while other nodes have room.
    pub tasks: Option<u32>,
    pub gres: GresCounts,
}

impl StillNeeded {
    pub fn new(demand: &Demand, range: NodeRange) -> Self {
        let mut gres: GresCounts = filled(0, demand.shape.gres.len());
        gres.iter_mut().zip(&demand.shape.gres).for_each(|(left, ask)| *left = ask.per_job);
        // `-N2-8 --gpus=4` stops at two nodes if they have the GPUs.
        let nodes = if demand.counts_gres_per_job() {
            range.min.min(range.wanted)
        } else {
            range.wanted.max(range.min)
        };
        let for_gres = demand.gres_cpus_in_job(nodes, demand.tasks.unwrap_or(1));
        let budget = demand.size.min_cpus.max(for_gres);
        Self {
            least_nodes: range.min.into(),
            nodes: nodes.into(),
            most_nodes: range.max.into(),
            cpus: demand.size.min_cpus.into(),
            budget: budget.into(),
            tasks: (budget / demand.cpus_per_task()).max(demand.tasks.unwrap_or(0)).into(),
            gres,
        }
    }

    /// The nodes that the job must still have after the next.
    pub fn nodes_to_come(&self) -> u64 {
        (self.least_nodes - 1).max(0) as u64
    }

    pub fn gres_are_in(&self, supply: &[u64]) -> bool {
        self.gres.iter().enumerate().all(|(at, left)| supply.get(at).unwrap_or(&0) >= left)
    }

    pub fn lacks_gres(&self) -> bool {
        self.gres.iter().any(|&left| left > 0)
    }

    /// Whether the job can run on what it has.
    pub fn are_met(&self) -> bool {
        self.least_nodes.min(self.nodes) <= 0 && self.cpus <= 0 && !self.lacks_gres()
    }

    pub fn wants_more(&self) -> bool {
        self.most_nodes > 0 && (self.nodes > 0 || !self.are_met())
    }

    /// Early nodes fill up: each gives all that the job still needs, less a core for each node to come.
    /// So `-N2 -n8` is 7 CPUs and 1. `None` if the node would be of no use.
    pub fn portion(&self, demand: &Demand, kind: &NodeKind, offer: &NodeOffer) -> Option<Portion> {
        if offer.is_below_floor {
            return None;
        }
        let unit = if demand.unit == Unit::Socket { kind.class.cores_per_socket } else { 1 };
        let kept_back =
            (self.nodes_to_come() * u64::from(unit)).saturating_mul(demand.threads(kind.class).into());
        let wanted = narrow((self.budget.max(0) as u64).saturating_sub(kept_back));
        let floor = demand.size.pn_min_cpus.max(demand.gres_cpus_per_node).max(offer.gres_cpus);
        // With `--ntasks-per-gpu` each node keeps a task's CPUs, even those that a memory limit added.
        let keeps_task =
            demand.shape.desc.ntasks_per_tres.is_some() && demand.release.tasks_per_gpu_span_nodes;
        let floor = if keeps_task { floor.max(demand.cpus_per_task().min(offer.cpus)) } else { floor };
        // The floor can exceed the offer: `--mincpus=16` gets 16 under MaxCPUsPerNode=11.
        let is_cut = offer.cpus > wanted && !demand.whole_nodes;
        let mut cpus = if is_cut { wanted.max(floor) } else { offer.cpus };
        let (mut counted, is_cut) = (cpus, is_cut || offer.is_tied && !demand.whole_nodes);
        let mut gres = GresCounts::from_slice(&offer.gres);
        // Of a job-wide count, a node gives no more than these CPUs can serve, and in older releases no other CPUs count.
        let asks = demand.shape.gres.iter().zip(&kind.gres).zip(&mut gres);
        for ((ask, free), units) in asks.filter(|((ask, _), _)| ask.per_job > 0) {
            // In 23.02, the CPUs that `-n2 --ntasks-per-node=1 --gpus=2` holds for a second GPU stand for no task.
            if let Some(tasks) = demand.shape.counts.tasks_per_node.filter(|_| demand.task_share(ask) > 0) {
                counted = counted.min(tasks.saturating_mul(demand.cpus_per_task()));
            }
            if demand.release.job_gpus_reach_every_node {
                let tasks = self.tasks_with_gres(demand, cpus, wanted);
                let for_tasks = match ask.per_task {
                    _ if cpus < demand.cpus_per_task() => Some(0),
                    0 => u64::from(tasks).checked_div(ask.tasks_each),
                    each => Some(each.saturating_mul(tasks.into())),
                };
                *units = for_tasks.unwrap_or(*units).min(*units);
            }
            let each =
                if demand.release.gpus_cap_tasks { demand.cpus_beside_tasks(ask) } else { ask.cpus_each };
            if let Some(served) = u64::from(cpus).checked_div(each) {
                *units = served.min(*units);
                if demand.release.only_job_gpu_cpus_count && ask.cpus_each > 0 {
                    let has_spare = ask.per_task > 0 && !demand.release.job_gpus_reach_every_node;
                    counted = narrow(if has_spare { served.min(*free) } else { *units } * each);
                    // `--gpus=1 --cpus-per-gpu=2 --mem-per-cpu=16G` gets 2 CPUs, where the memory limit made it 5.
                    if demand.release.job_gpu_cpus_are_exact && !demand.whole_nodes {
                        cpus = counted;
                    }
                }
            }
            if *units == 0 {
                return None;
            }
        }
        // The node that completes a count gives only the rest of it, and later ones all that they offer.
        for (units, &left) in gres.iter_mut().zip(&self.gres) {
            if left > 0 && demand.release.job_gpus_reach_every_node {
                *units = left.min(*units);
            }
        }
        let tasks = self.first_tasks(demand, offer, cpus);
        Some(Portion { cpus, counted, is_cut, tasks, gres })
    }

    /// In 23.11 and 24.05, a node with GRES first gets only the tasks that it offered, and the rest are dealt out after.
    fn first_tasks(&self, demand: &Demand, offer: &NodeOffer, cpus: u32) -> Option<u32> {
        let release = demand.release;
        if offer.gres.is_empty() || !release.offered_tasks_come_first || demand.whole_nodes {
            return None;
        }
        // In 24.05, `-n13 --gpus=8 --mincpus=10` lays out 13 tasks and 1, and then 3 more on each for the floor.
        let is_counted = release.job_gpus_reach_every_node && demand.counts_gres_per_job();
        let left = narrow((self.tasks.max(0) as u64).saturating_sub(self.nodes_to_come()));
        let most = match offer.gres_cpus {
            _ if !is_counted => u32::MAX,
            0 => left.min(cpus / demand.cpus_per_task()),
            _ => left.max(demand.shape.counts.tasks_per_node.unwrap_or(0)),
        };
        Some(offer.tasks.min(most).max(1))
    }

    /// The tasks that a node gives GRES for, if it gives so many CPUs.
    fn tasks_with_gres(&self, demand: &Demand, cpus: u32, wanted: u32) -> u32 {
        let (each, per_node, release) =
            (demand.cpus_per_task(), demand.shape.counts.tasks_per_node, demand.release);
        // `-N2 --ntasks-per-node=2 --gpus-per-task=1 --overcommit` wants one CPU a node, and is refused.
        if demand.overcommit() && demand.counts_gres_per_task() {
            return cpus.min(wanted).div_ceil(each).max(1);
        }
        let is_by_socket = demand.unit == Unit::Socket;
        if per_node.is_some() && !release.tasks_per_node_keep_their_gpus && !is_by_socket {
            return cpus / each;
        }
        // Where memory has cut the job's CPU count to that of one node, a task of those is kept for each node to come,
        // unless they are too few for that. So with `--gpus-per-task=1`, `-N3 -n6` is refused and `-N4 -n8` runs.
        let is_spread = demand.shape.desc.flags.spread_job && release.spread_job_has_own_search;
        let most = if demand.tasks <= Some(demand.size.min_cpus / each) || is_by_socket || is_spread {
            u32::MAX
        } else if self.least_nodes > 0 && demand.shape.gres.iter().all(|ask| demand.cpus_per_unit(ask) == 0) {
            u32::try_from(self.budget.div_euclid(each.into()) - (self.least_nodes - 1)).unwrap_or(u32::MAX)
        } else {
            wanted / each
        };
        (cpus / each).min(most).max(per_node.unwrap_or(1))
    }

    /// Counts so many nodes that each give this.
    pub fn take(&mut self, portion: &Portion, nodes: u32) {
        let (count, cpus) = (i64::from(nodes), i64::from(nodes).saturating_mul(portion.counted.into()));
        (self.least_nodes, self.nodes) = (self.least_nodes - count, self.nodes - count);
        self.most_nodes -= count;
        (self.cpus, self.budget) = (self.cpus.saturating_sub(cpus), self.budget.saturating_sub(cpus));
        self.tasks = self.tasks.saturating_sub(count.saturating_mul(portion.tasks.unwrap_or(0).into()));
        self.take_gres(portion, nodes);
    }

    pub fn take_gres(&mut self, portion: &Portion, nodes: u32) {
        for (left, units) in self.gres.iter_mut().zip(&portion.gres) {
            *left = left.saturating_sub(units.saturating_mul(nodes.into()));
        }
    }

    pub fn after(&self, portion: &Portion, nodes: u32) -> Self {
        let mut after = Self { gres: GresCounts::from_slice(&self.gres), ..*self };
        after.take(portion, nodes);
        after
    }

    /// How many of the next `most` like nodes the job takes, and takes the same of, as it does of the first.
    pub fn nodes_alike(&self, most: u32, first: &Portion, portion: impl Fn(&Self) -> Option<Portion>) -> u32 {
        // Until the job has its minimum, and again after that, portions change in one direction only.
        let most = if self.least_nodes > 0 { most.min(narrow(self.least_nodes as u64)) } else { most };
        // The same goes for each of its counts of GRES.
        let lacking = self.gres.iter().zip(&first.gres).filter(|(left, _)| **left > 0);
        let most =
            lacking.filter_map(|(left, &units)| left.checked_div(units)).map(narrow).fold(most, u32::min);
        let is_alike = |count: u32| {
            let before = self.after(first, count - 1);
            before.wants_more() && portion(&before).as_ref() == Some(first)
        };
        if most <= 1 || !is_alike(2) {
            return 1;
        }
        let (mut alike, mut unlike) = (2, most.saturating_add(1));
        while unlike - alike > 1 {
            let count = alike + (unlike - alike) / 2;
            *(if is_alike(count) { &mut alike } else { &mut unlike }) = count;
        }
        alike
    }
}
