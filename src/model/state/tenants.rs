//! The jobs that hold nodes, indexed by node. It is built once for a site, and every state starts from it.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::listed::Listed;
use crate::model::names::held_licenses;
use crate::model::node_usage::NodeUsage;
use crate::site::{Held, JobState, Load, QueuedJob, Site};
use crate::slurm::clock::{Moment, NEVER};
use crate::slurm::{NodeId, NodeSet};

/// A list for each node, kept in one piece.
#[derive(Debug)]
pub struct ByNode<T> {
    firsts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for ByNode<T> {
    fn default() -> Self {
        Self { firsts: Vec::new(), items: Vec::new() }
    }
}

impl<T: Copy> ByNode<T> {
    /// Each node's list keeps the order of `all`.
    pub fn of<'n>(all: impl Iterator<Item = (&'n NodeSet, T)>) -> Self {
        let mut pairs: Vec<_> =
            all.flat_map(|(nodes, item)| nodes.iter().map(move |node| (node, item))).collect();
        pairs.sort_by_key(|&(node, _)| node);
        let nodes = pairs.last().map_or(0, |&(node, _)| node + 1);
        let firsts = (0..=nodes).map(|node| pairs.partition_point(|&(own, _)| own < node) as u32).collect();
        Self { firsts, items: pairs.into_iter().map(|(_, item)| item).collect() }
    }

    #[inline]
    pub fn on(&self, node: NodeId) -> &[T] {
        match self.firsts.get(node as usize..node as usize + 2) {
            Some(&[first, next]) => &self.items[first as usize..next as usize],
            _ => &[],
        }
    }
}

/// What one job, or all that cannot be seen, hold on one node.
#[derive(Debug, Clone, Copy)]
pub struct Lot {
    /// Past the end of the tenants, if its job is not known.
    pub tenant: u32,
    pub end: Moment,
    /// Its place in the job's list, or else among the totals. `None` where the totals count it already.
    pub held: Option<u32>,
    pub cpus: u32,
    pub gpus: u32,
    pub memory: u64,
    /// Whether its job minds who else is on the node.
    pub choosy: bool,
}

#[derive(Debug, Default)]
pub struct Tenants {
    /// The jobs that run or are suspended.
    pub all: Vec<Listed>,
    /// The last to end comes first.
    pub(super) lots: ByNode<Lot>,
    /// By node: the CPUs and the memory that are in use now.
    pub(super) totals: Vec<(u32, u64)>,
    /// When each job ends, soonest first.
    pub ends: Vec<(Moment, u32)>,
    pub licenses: HashMap<String, u64>,
    /// As it is now: for most jobs, and by partition for those that may have the same CPUs as others there.
    pub(super) usage: OnceLock<NodeUsage>,
    pub(super) shared_usage: HashMap<String, OnceLock<NodeUsage>>,
}

impl Lot {
    fn new(tenant: u32, end: Moment, held: Option<(u32, &Held)>, choosy: bool) -> Self {
        let gpus = held.iter().flat_map(|(_, held)| &held.gres).filter(|gres| gres.name == "gpu");
        let gpus =
            gpus.fold(0, |sum: u32, gres| sum.saturating_add(gres.count.try_into().unwrap_or(u32::MAX)));
        let (cpus, memory) = held.map_or((0, 0), |(_, held)| (held.cpus, held.memory));
        Self { tenant, end, held: held.map(|(index, _)| index), cpus, gpus, memory, choosy }
    }
}

impl Tenants {
    pub fn of(site: &Site, load: &Load) -> Self {
        let shared_usage = site.partitions.iter().map(|own| (own.name.clone(), OnceLock::new())).collect();
        let (mut tenants, mut lots) = (Self { shared_usage, ..Self::default() }, Vec::new());
        let itemised = load.is_itemised() || load.totals.is_empty();
        let holds =
            |(_, job): &(u32, &QueuedJob)| matches!(job.state, JobState::Running | JobState::Suspended);
        for (index, job) in (0..).zip(load.jobs()).filter(holds) {
            for license in held_licenses(job) {
                let used = tenants.licenses.entry(license.name).or_default();
                *used = used.saturating_add(license.count);
            }
            let listed = Listed::each(site, index, job).next().unwrap_or(Listed::nowhere(index));
            let (tenant, choosy) = (tenants.all.len() as u32, listed.get(site).manners(site).is_choosy());
            // One that is overdue holds its nodes all the same.
            let end = job.times.end.map_or(NEVER, |end| end.max(site.now() + 1));
            let lot = |held| Lot::new(tenant, end, itemised.then_some(held), choosy);
            lots.extend((0..).zip(&job.held).map(|held| (&held.1.nodes, lot(held))));
            tenants.ends.push((end, tenant));
            tenants.all.push(listed);
        }
        let in_use =
            |held: &Held| held.cpus > 0 || held.memory > 0 || held.gres.iter().any(|gres| gres.count > 0);
        let totals = (0..).zip(&load.totals).filter(|(_, held)| !itemised && in_use(held));
        lots.extend(totals.map(|held| (&held.1.nodes, Lot::new(u32::MAX, NEVER, Some(held), false))));
        lots.sort_by_key(|(_, lot)| std::cmp::Reverse(lot.end));
        tenants.ends.sort_unstable();
        let lots = ByNode::of(lots.into_iter());
        let add = |(cpus, memory): (u32, u64), lot: &Lot| {
            (cpus.saturating_add(lot.cpus), memory.saturating_add(lot.memory))
        };
        let totals = site.nodes.all().iter().map(|node| lots.on(node).iter().fold((0, 0), add)).collect();
        Self { lots, totals, ..tenants }
    }
}
