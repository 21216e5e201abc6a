//! What a job still needs as nodes are added, and how much of the next node it therefore takes.

use smallvec::smallvec;

use crate::model::select::node::{NodeKind, Offer, Progress};
use crate::model::select::{Demand, GresCounts, NodeRange};
use crate::site::Unit;
use crate::slurm::number::narrow;

/// Counts go below zero when the job has more than it needs.
#[derive(Debug)]
pub struct Remaining {
    pub cpus: i64,
    /// Towards the number aimed at.
    pub nodes: i64,
    /// Towards the minimum.
    pub least_nodes: i64,
    /// How many more are allowed.
    pub most_nodes: i64,
    /// The CPUs not yet promised, out of the most that the job should get.
    budget: i64,
    tasks: i64,
    /// Job-wide GRES found so far.
    found: GresCounts,
}

/// What the job takes of one node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Portion {
    /// What the search counts towards the job's need.
    counted: u32,
    /// What the layout may use, which is more where the node's offer was taken as it stood.
    pub cpus: u32,
    /// The same, before job-wide GRES had a say.
    pub cpus_before_gres: u32,
    pub tasks: u32,
    spent_tasks: i64,
    pub gres: GresCounts,
}

impl Remaining {
    pub fn new(demand: &Demand, range: NodeRange) -> Self {
        let by_gres = demand.counts_gres_per_job();
        let nodes = if by_gres { range.min.min(range.wanted) } else { range.min.max(range.wanted) };
        let (counts, least) = (&demand.shape.counts, demand.shape.min_nodes());
        let max_cpus = demand.shape.desc.max_cpus.filter(|_| !demand.resized_for_memory);
        let least_tasks = counts.tasks_per_node.unwrap_or(1).saturating_mul(least);
        let for_gres =
            demand.gres_cpus_per_node.saturating_mul(nodes).max(demand.gres_cpus_in_job(least, least_tasks));
        let budget = max_cpus.unwrap_or(demand.size.min_cpus).max(for_gres);
        let tasks = match counts.tasks_per_node {
            _ if demand.overcommit() || demand.cpus_per_task() == 1 => budget,
            Some(each) => each.saturating_mul(range.max),
            None => budget / demand.cpus_per_task(),
        };
        Self {
            cpus: demand.size.min_cpus.into(),
            nodes: nodes.into(),
            least_nodes: range.min.into(),
            most_nodes: range.max.into(),
            budget: budget.into(),
            tasks: tasks.into(),
            found: smallvec![0; demand.shape.gres.len()],
        }
    }

    pub fn progress(&self, first_pass: bool) -> Progress<'_> {
        Progress { first_pass, nodes_left: self.least_nodes.try_into().unwrap_or(0), gres_found: &self.found }
    }

    /// Whether the job-wide GRES are complete with `more` of each added.
    pub fn has_gres_with(&self, demand: &Demand, more: &[u64]) -> bool {
        let count = |at: usize| self.found[at].saturating_add(more.get(at).copied().unwrap_or(0));
        demand.shape.gres.iter().enumerate().all(|(at, ask)| count(at) >= ask.per_job)
    }

    pub fn has_resources(&self, demand: &Demand) -> bool {
        self.cpus <= 0 && self.has_gres_with(demand, &[])
    }

    pub fn is_complete(&self, demand: &Demand) -> bool {
        self.nodes <= 0 && self.has_resources(demand)
    }

    pub fn wants_more(&self, demand: &Demand) -> bool {
        self.most_nodes > 0 && !self.is_complete(demand)
    }

    pub fn add(&mut self, portion: &Portion, nodes: u32) {
        let (count, cpus) = (i64::from(nodes), i64::from(nodes).saturating_mul(portion.counted.into()));
        (self.cpus, self.budget) = (self.cpus.saturating_sub(cpus), self.budget.saturating_sub(cpus));
        (self.nodes, self.least_nodes, self.most_nodes) =
            (self.nodes - count, self.least_nodes - count, self.most_nodes - count);
        self.tasks = self.tasks.saturating_sub(portion.spent_tasks.saturating_mul(count));
        self.add_gres(portion, nodes);
    }

    /// As it would be with so many more such nodes.
    pub fn after(&self, portion: &Portion, nodes: u32) -> Self {
        let mut later = Self { found: GresCounts::from_slice(&self.found), ..*self };
        later.add(portion, nodes);
        later
    }

    pub fn add_gres(&mut self, portion: &Portion, nodes: u32) {
        for (found, each) in self.found.iter_mut().zip(&portion.gres) {
            *found = found.saturating_add(each.saturating_mul(nodes.into()));
        }
    }

    /// For how many of `available` like nodes `portion` stays the answer, the first included.
    pub fn nodes_alike(
        &self,
        demand: &Demand,
        kind: &NodeKind,
        offer: &Offer,
        portion: &Portion,
        available: u32,
    ) -> u32 {
        // Only `--spread-job` goes on when the job has all it needs, and then nothing changes any more.
        let tasks_settled = self.tasks < 0 || portion.spent_tasks == 0;
        if tasks_settled && self.budget <= 0 && self.least_nodes <= 0 && self.is_complete(demand) {
            return available;
        }
        // Up to the minimum node count every quantity moves one way, so the last node speaks for those before it.
        let bound =
            if self.least_nodes > 0 { self.least_nodes.min(self.most_nodes) } else { self.most_nodes };
        let same_at = |count: u32| {
            let later = self.after(portion, count - 1);
            later.wants_more(demand)
                && later.can_end_with(offer)
                && later.portion_of(demand, kind, offer).as_ref() == Some(portion)
        };
        let (mut low, mut high) = (1, available.min(bound.try_into().unwrap_or(u32::MAX)));
        // Most often the nodes that the job still needs are all the same, or all but the last.
        let for_cpus = (self.cpus.max(0) as u64).div_ceil(portion.counted.max(1).into());
        if portion.counted > 0 && !demand.counts_gres_per_job() {
            high = high.min(narrow(for_cpus.max(self.nodes.max(0) as u64)));
        }
        let mut guesses = [high, high.saturating_sub(1), 2].into_iter();
        while low < high {
            let probe = guesses.next().unwrap_or(low + (high - low).div_ceil(2)).clamp(low + 1, high);
            if same_at(probe) { low = probe } else { high = probe - 1 }
        }
        low
    }

    /// False if this is the last node allowed, and it does not bring all the CPUs that are missing.
    pub fn can_end_with(&self, offer: &Offer) -> bool {
        self.most_nodes > 1 || i64::from(offer.cpus) >= self.cpus
    }

    /// `None` if the node turns out to be of no use.
    pub fn portion_of(&self, demand: &Demand, kind: &NodeKind, offer: &Offer) -> Option<Portion> {
        let share = self.cpus_if_fewer(demand, kind, offer);
        let cpus = share.unwrap_or(kind.capacity.cpus);
        let mut portion = Portion {
            counted: share.unwrap_or(offer.cpus),
            cpus,
            cpus_before_gres: cpus,
            tasks: offer.tasks,
            spent_tasks: 0,
            gres: GresCounts::from_slice(&offer.gres),
        };
        if !demand.counts_gres_per_job() {
            return Some(portion);
        }
        if demand.release.gpus_cap_tasks {
            let least_cpus = self.take_tasks(demand, &mut portion)?;
            let gres_cpus = self.take_gres(demand, &mut portion);
            if gres_cpus > least_cpus {
                portion.counted = portion.counted.min(gres_cpus);
            }
            portion.cpus = portion.counted;
        } else if let gres_cpus @ 1.. = self.take_gres(demand, &mut portion) {
            portion.counted = gres_cpus;
        }
        Some(portion)
    }

    /// The CPUs that the job takes of a node, if that is not all on offer. Early nodes fill up: each later
    /// one is left only a core, or a socket.
    pub fn cpus_if_fewer(&self, demand: &Demand, kind: &NodeKind, offer: &Offer) -> Option<u32> {
        let cores = if demand.unit == Unit::Socket { kind.class.cores_per_socket } else { 1 };
        let each = i64::from(cores) * i64::from(demand.threads(kind.class));
        let left = self.budget.saturating_sub(self.later_nodes().saturating_mul(each));
        let has_own_floor = offer.gres_cpus > 0 && demand.release.gpu_cpus_always_allocated;
        let for_gres = if has_own_floor { offer.gres_cpus } else { demand.gres_cpus_per_node };
        let cpus = demand.size.pn_min_cpus.max(for_gres).max(left.try_into().unwrap_or(0));
        (!demand.whole_nodes && i64::from(offer.cpus) > left).then_some(cpus)
    }

    /// The nodes that the job must have after the next.
    fn later_nodes(&self) -> i64 {
        (self.least_nodes - 1).max(0)
    }

    /// Gives the node its share of the tasks that are left. Returns the CPUs that those need.
    fn take_tasks(&self, demand: &Demand, portion: &mut Portion) -> Option<u32> {
        let room = if demand.overcommit() { u32::MAX } else { portion.counted / demand.cpus_per_task() };
        let share = u32::try_from(self.tasks - self.later_nodes()).unwrap_or(u32::MAX).min(room);
        if share.max(1) < portion.tasks {
            portion.tasks = share.max(1);
            let gres = demand.shape.gres.iter().zip(&mut portion.gres);
            for (ask, units) in gres.filter(|(ask, _)| ask.per_node == 0 && demand.unit != Unit::Socket) {
                *units = (*units).min(ask.units_for_tasks(portion.tasks).unwrap_or(u64::MAX));
                if ask.per_task == 0 && ask.tasks_each > 0 {
                    portion.tasks -= narrow(u64::from(portion.tasks) % ask.tasks_each);
                }
            }
        }
        portion.spent_tasks = i64::from(portion.tasks) - i64::from(share == 0);
        let tasks = if demand.overcommit() { 1 } else { portion.tasks };
        let least_cpus = tasks.saturating_mul(demand.cpus_per_task()).max(demand.size.pn_min_cpus);
        (portion.tasks > 0 && portion.counted >= least_cpus).then_some(least_cpus)
    }

    /// Gives the node its share of the job-wide GRES. Returns the CPUs that `--cpus-per-gpu` ties to them.
    fn take_gres(&self, demand: &Demand, portion: &mut Portion) -> u32 {
        let mut cpus = 0;
        let gres = demand.shape.gres.iter().zip(&mut portion.gres).zip(&self.found);
        for ((ask, units), found) in gres.filter(|((ask, _), _)| ask.per_job > 0) {
            *units = (*units).min(u64::from(portion.counted).checked_div(ask.cpus_each).unwrap_or(u64::MAX));
            cpus = cpus.max(narrow(units.saturating_mul(ask.cpus_each)));
            if demand.release.gpus_cap_tasks && ask.per_task == 0 && ask.tasks_each == 0 {
                let missing = Some(ask.per_job.saturating_sub(*found)).filter(|&missing| missing > 0);
                *units = (*units).min(missing.unwrap_or(u64::MAX)).max(ask.per_node.max(1));
            }
        }
        cpus
    }
}
