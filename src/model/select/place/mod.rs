//! What a job holds on the nodes that were selected for it.
//!
//! The `layout` of its tasks comes first. That decides its `cores`, those its `gres`, and all three its `memory`.

mod cores;
mod gres;
mod layout;
mod memory;

use std::ops::Range;

use layout::Chosen;
use smallvec::SmallVec;

use super::{Demand, GresCounts, Misfit, PerSocket, Selection};
use crate::model::Share;
use crate::model::node_usage::add_gres;
use crate::site::HeldGres;
use crate::slurm::NodeId;

#[derive(Debug, Default)]
pub struct Placement {
    pub shares: Vec<Share>,
    pub nodes: u32,
    pub cpus: u32,
    pub tasks: u32,
    pub memory_mib: u64,
    pub gres: Vec<HeldGres>,
}

/// Consecutive nodes of one class, with what the job has been given on each.
#[derive(Debug, Clone)]
struct Holding<'s> {
    nodes: Range<NodeId>,
    host: Chosen<'s>,
    tasks: u32,
    cores: PerSocket<u32>,
    cpus: u32,
    /// The CPUs that per-CPU memory goes by, before idle threads come off.
    cpus_with_memory: u32,
    gres: GresCounts,
}

type NodeHoldings<'s> = SmallVec<[Holding<'s>; 3]>;

impl Holding<'_> {
    fn len(&self) -> u32 {
        self.nodes.end - self.nodes.start
    }
}

impl Demand<'_> {
    /// Fails if something that the search did not count turns out not to be there.
    pub fn place(&self, selection: &Selection) -> Result<Placement, Misfit> {
        let (mut layout, mut holdings) = (SmallVec::new(), NodeHoldings::new());
        self.lay_out_tasks(selection, &mut layout).ok_or(Misfit::Layout)?;
        for dealt in &layout {
            holdings.push(self.give_cores(dealt).ok_or(Misfit::Cores)?);
        }
        if !self.shape.gres.is_empty() {
            self.give_gres(&mut holdings).ok_or(Misfit::Layout)?;
        }
        let mut placement = Placement { shares: Vec::with_capacity(holdings.len()), ..Placement::default() };
        for holding in &holdings {
            let gres = self.devices_held(holding);
            let memory_mib = self.memory_held(holding, &gres).ok_or(Misfit::Layout)?;
            let Holding { cpus, tasks, host, .. } = *holding;
            placement.add(Share {
                nodes: holding.nodes.clone().into(),
                class: host.kind.class_id,
                cpus,
                tasks,
                memory_mib,
                gres,
            });
        }
        let overspread = self.shape.counts.max_nodes.is_some_and(|most| placement.nodes > most);
        if overspread && self.release.spread_past_maximum_blocks {
            return Err(Misfit::Overspread);
        }
        // Without tasks per node, what was laid out may only have stood for CPUs.
        if self.shape.counts.tasks_per_node.is_none() || self.overcommit() {
            placement.tasks = self.tasks.unwrap_or(placement.nodes);
        }
        Ok(placement)
    }
}

impl Placement {
    fn add(&mut self, share: Share) {
        let count = share.nodes.len();
        self.nodes += count;
        self.cpus = self.cpus.saturating_add(share.cpus.saturating_mul(count));
        self.tasks = self.tasks.saturating_add(share.tasks.saturating_mul(count));
        self.memory_mib = self.memory_mib.saturating_add(share.memory_mib.saturating_mul(count.into()));
        for held in &share.gres {
            add_gres(
                &mut self.gres,
                &held.name,
                held.kind.as_deref(),
                held.count.saturating_mul(count.into()),
            );
        }
        let amounts = |share: &Share| (share.class, share.cpus, share.tasks, share.memory_mib);
        match self.shares.last_mut() {
            Some(last) if amounts(last) == amounts(&share) && last.gres == share.gres => {
                last.nodes = last.nodes.union(&share.nodes);
            }
            _ => self.shares.push(share),
        }
    }
}
