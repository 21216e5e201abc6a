//! A quick look at a node, which rules out most of a busy cluster before the selector is asked.

use super::{Manners, State};
use crate::site::NodeClass;
use crate::slurm::clock::{Moment, NEVER};
use crate::slurm::{NodeId, NodeSet};

/// What a job needs whichever way it is laid out. It may need more.
#[derive(Debug, Clone, Copy)]
pub struct LeastRoom<'a> {
    pub nodes: u32,
    pub total_cpus: u64,
    /// On each node, like the next two. 0 if CPUs in use do not stand in its way.
    pub cpus: u32,
    pub memory: u64,
    pub gpus: u64,
    pub whole_nodes: bool,
    pub manners: Manners<'a>,
}

#[derive(Debug, Clone, Copy)]
pub struct Room {
    /// The most that the node could give the job; 0 if it has no room for it.
    pub cpus: u32,
    /// When it next has more.
    pub until: Moment,
}

impl LeastRoom<'_> {
    pub fn is_met_by(&self, nodes: u32, cpus: u64) -> bool {
        nodes >= self.nodes && cpus >= self.total_cpus
    }
}

impl State<'_> {
    #[inline]
    pub fn room(&self, node: NodeId, class: &NodeClass, least: &LeastRoom, moment: Moment) -> Room {
        let has_gpus = if least.gpus > 0 { class.gres("gpu").map_or(0, |gpus| gpus.count(None)) } else { 0 };
        let (mut cpus, mut memory, mut gpus, mut until) =
            (class.cpus.max(1), class.real_memory, has_gpus, NEVER);
        if gpus < least.gpus || memory < least.memory || cpus < least.cpus {
            return Room { cpus: 0, until };
        }
        if let Some(until) = self.block_held_until(node, &least.manners, moment) {
            return Room { cpus: 0, until };
        }
        let is_choosy = least.manners.is_choosy();
        for (lot, has_cpus) in self.lots(node, moment) {
            let taken = if has_cpus && least.cpus > 0 { lot.cpus } else { 0 };
            (cpus, until) = (cpus.saturating_sub(taken), lot.end);
            (memory, gpus) = (memory.saturating_sub(lot.memory), gpus.saturating_sub(lot.gpus.into()));
            let is_barred = || {
                self.tenant(lot).is_some_and(|tenant| least.manners.is_barred_by(&tenant.manners(self.site)))
            };
            let is_short = cpus < least.cpus || memory < least.memory || gpus < least.gpus;
            if is_short || least.whole_nodes && taken > 0 || (is_choosy || lot.choosy) && is_barred() {
                return Room { cpus: 0, until };
            }
        }
        Room { cpus, until }
    }

    /// Those of these nodes that have room now, and whether they might be enough.
    pub fn with_room(&self, nodes: &NodeSet, least: &LeastRoom) -> (NodeSet, bool) {
        let is_unchanged = self.now == self.site.now() && self.tenures.is_empty();
        let (totals, mut total) = (if is_unchanged { &self.tenants.totals[..] } else { &[] }, 0);
        let has_room = |&(node, class): &(NodeId, &NodeClass)| {
            let is_full = totals.get(node as usize).is_some_and(|&(cpus, memory)| {
                class.cpus.max(1).saturating_sub(cpus) < least.cpus
                    || class.real_memory.saturating_sub(memory) < least.memory
            });
            let cpus = if is_full { 0 } else { self.room(node, class, least, self.now).cpus };
            total += u64::from(cpus);
            cpus > 0
        };
        let nodes: NodeSet =
            self.site.nodes.with_classes(nodes).filter(has_room).map(|(node, _)| node).collect();
        let is_enough = least.is_met_by(nodes.len(), total);
        (nodes, is_enough)
    }
}
