//! What is in use on a cluster, as a value: it can take a job, release one, and move its clock on.
//!
//! A state is only its differences from the site's load, so it is cheap to make one and to throw it away.

mod blocks;
mod listed;
mod manners;
mod room;
mod tenants;

use std::borrow::Cow;

pub(super) use listed::{Listed, OtherJob};
pub(super) use manners::{Manners, sharers};
pub(super) use room::{LeastRoom, Room};
use tenants::Lot;
pub(super) use tenants::{ByNode, Tenants};

use super::node_usage::{InUse, NodeUsage};
use crate::job::Sharing;
use crate::site::{Held, JobState, Partition, Site};
use crate::slurm::clock::Moment;
use crate::slurm::{NodeId, NodeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Tenure {
    Holds,
    /// It keeps its memory and GRES.
    Suspended,
    Gone,
}

#[derive(Debug, Clone)]
pub(super) struct State<'s> {
    site: &'s Site,
    tenants: &'s Tenants,
    pub now: Moment,
    /// For each tenant, once any has been stopped.
    tenures: Vec<Tenure>,
    taken: Vec<Held>,
}

impl<'s> State<'s> {
    pub fn new(site: &'s Site, tenants: &'s Tenants) -> Self {
        Self { site, tenants, now: site.now(), tenures: Vec::new(), taken: Vec::new() }
    }

    /// It is held from now on.
    pub fn take(&mut self, held: impl IntoIterator<Item = Held>) {
        self.taken.extend(held);
    }

    pub fn release(&mut self, tenant: usize) {
        self.stop(tenant, Tenure::Gone);
    }

    pub fn suspend(&mut self, tenant: usize) {
        self.stop(tenant, Tenure::Suspended);
    }

    /// Every job whose time is up by then has ended.
    pub fn advance(&mut self, to: Moment) {
        self.now = self.now.max(to);
    }

    fn stop(&mut self, tenant: usize, tenure: Tenure) {
        self.tenures.resize(self.tenants.all.len(), Tenure::Holds);
        if let Some(own) = self.tenures.get_mut(tenant).filter(|own| **own != Tenure::Gone) {
            *own = tenure;
        }
    }

    fn tenant(&self, lot: &Lot) -> Option<OtherJob<'s>> {
        self.tenants.all.get(lot.tenant as usize).map(|listed| listed.get(self.site))
    }

    /// What is held on a node at a moment, the last to end first, and whether each has its CPUs.
    #[inline]
    fn lots(&self, node: NodeId, moment: Moment) -> impl Iterator<Item = (&'s Lot, bool)> {
        let lots = self.tenants.lots.on(node).iter().take_while(move |lot| lot.end > moment);
        lots.filter_map(|lot| match self.tenures.get(lot.tenant as usize) {
            Some(Tenure::Gone) => None,
            tenure => Some((lot, tenure != Some(&Tenure::Suspended))),
        })
    }

    /// The last job to end by this moment on these nodes, if any does.
    pub fn last_end(&self, nodes: &NodeSet, moment: Moment) -> Option<Moment> {
        let lots = nodes.iter().flat_map(|node| self.lots(node, self.site.now()));
        lots.map(|(lot, _)| lot.end).filter(|&end| end <= moment).max()
    }

    /// Whether a job holds any of these nodes.
    pub fn is_on(&self, tenant: u32, nodes: &NodeSet) -> bool {
        let held =
            self.tenants.all.get(tenant as usize).into_iter().flat_map(|own| &own.get(self.site).job.held);
        self.tenures.get(tenant as usize) != Some(&Tenure::Gone)
            && held.flat_map(|held| held.nodes.iter()).any(|node| nodes.contains(node))
    }

    /// Whether the scheduler rules out one of these nodes as busy without counting what is free on it.
    pub fn has_busy(&self, nodes: &NodeSet, wants_whole_nodes: bool) -> bool {
        let is_whole = |tenant: OtherJob| tenant.job.desc.shared == Some(Sharing::Exclusive);
        let mut lots = nodes.iter().flat_map(|node| self.lots(node, self.now));
        lots.any(|(lot, _)| wants_whole_nodes || self.tenant(lot).is_some_and(is_whole))
    }

    /// What is in use on these nodes at least. `shared` is a partition that gives so many jobs the same CPUs.
    pub fn usage(&self, nodes: &NodeSet, shared: Option<(&Partition, u32)>) -> Cow<'s, NodeUsage> {
        let is_unchanged = self.now == self.site.now() && self.tenures.is_empty() && self.taken.is_empty();
        let kept = match shared {
            None => Some(&self.tenants.usage),
            Some((partition, _)) => self.tenants.shared_usage.get(partition.name.as_str()),
        };
        match kept.filter(|_| is_unchanged) {
            Some(kept) => Cow::Borrowed(kept.get_or_init(|| self.sum(&self.site.nodes.all(), shared))),
            None => Cow::Owned(self.sum(nodes, shared)),
        }
    }

    fn sum(&self, nodes: &NodeSet, shared: Option<(&Partition, u32)>) -> NodeUsage {
        let mut busy: Vec<(NodeId, InUse)> = Vec::new();
        let taken = ByNode::of(self.taken.iter().map(|held| (&held.nodes, held)));
        for (node, class) in self.site.nodes.with_classes(nodes) {
            let lots = || self.lots(node, self.now);
            // Only the partition's own jobs count, and only on a node where they leave no layer empty.
            let counts = shared.map(|(partition, layers)| {
                let is_own =
                    move |lot: &Lot| self.tenant(lot).is_none_or(|own| own.partition.name == partition.name);
                let cpus: u64 =
                    lots().filter(|(lot, _)| is_own(lot)).map(|(lot, _)| u64::from(lot.cpus)).sum();
                let is_full = cpus > u64::from(class.usable_cpus()) * u64::from(layers.saturating_sub(1));
                move |lot: &Lot| self.tenant(lot).is_none() || is_full && is_own(lot)
            });
            let mut used = None::<InUse>;
            for (lot, has_cpus) in lots() {
                let tenant = self.tenant(lot);
                let list =
                    tenant.map(|own| &own.job.held).or(self.site.load.as_ref().map(|load| &load.totals));
                let Some(held) = lot.held.and_then(|index| list?.get(index as usize)) else { continue };
                let runs = has_cpus && tenant.is_none_or(|own| own.job.state == JobState::Running);
                let has_cpus = runs && counts.as_ref().is_none_or(|counts| counts(lot));
                used.get_or_insert_default().add(class, held, has_cpus, tenant.map(|own| own.partition));
            }
            taken.on(node).iter().for_each(|held| used.get_or_insert_default().add(class, held, true, None));
            busy.extend(used.map(|used| (node, used)));
        }
        NodeUsage::of(self.site, busy)
    }
}
