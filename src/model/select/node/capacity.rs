//! The most that a job could use of a node, worked out once for all the nodes that are the same to it.

use super::gres::{GresSupply, reaches_every_core};
use super::memory::free_memory;
use crate::model::inventory::Definition;
use crate::model::select::{Demand, PerSocket, Stage};
use crate::model::vacancy::InUse;
use crate::site::{ClassId, NodeClass};

#[derive(Debug, Clone, Default)]
pub struct Capacity {
    pub cpus: u32,
    /// The cores that those CPUs may come from.
    pub cores: PerSocket<u32>,
    /// For each GRES and type that the job asks for.
    pub gres: Vec<GresSupply>,
    pub gpus: u64,
    /// Lower is picked first: by Weight, then by how many of the job's GPUs are near its cores.
    pub rank: u64,
}

/// Nodes that are all the same to a job.
#[derive(Debug, Clone)]
pub struct NodeKind<'d> {
    /// That of the first such node. The others have its hardware, but may have other memory.
    pub class: &'d NodeClass,
    pub class_id: ClassId,
    pub used: Option<&'d InUse>,
    pub capacity: Capacity,
}

/// The kinds among the nodes that have been looked at.
#[derive(Debug)]
pub struct Kinds<'d> {
    pub all: Vec<NodeKind<'d>>,
    /// The usable memory of the smallest of those nodes.
    pub least_memory: u64,
    /// By [`Definition::hardware`]; empty where nodes that differ in memory have nothing in common.
    by_hardware: Vec<Option<Hardware>>,
}

/// What is known of the idle nodes that have the same hardware.
#[derive(Debug, Clone)]
struct Hardware {
    capacity_before_memory: Option<Capacity>,
    /// The CPUs that the last one had memory for, and its kind.
    last: Option<(u32, usize)>,
}

impl<'d> Kinds<'d> {
    pub fn new(demand: &Demand) -> Self {
        let shares = !demand.linear && demand.shape.gres.iter().all(|ask| demand.memory_per_unit(ask) == 0);
        let mut by_hardware = Vec::new();
        by_hardware.resize_with(if shares { demand.inventory.shared_hardware } else { 0 }, || None);
        Self { all: Vec::with_capacity(4), least_memory: u64::MAX, by_hardware }
    }

    /// The kind of a node, as an index into `all`; `None` if it cannot take any part of the job.
    #[inline]
    pub fn find(
        &mut self,
        demand: &Demand,
        stage: Stage,
        &Definition { id, class, hardware, .. }: &Definition<'d>,
        used: Option<&'d InUse>,
    ) -> Option<usize> {
        if stage.is_start() && !demand.has_least_memory(class, used) {
            return None;
        }
        let before_memory = || demand.capacity_before_memory(class, used, stage);
        let within_memory =
            |capacity: &Capacity| demand.cpus_within_memory(class, used, stage, capacity.cpus);
        let mut add = |cpus, capacity| {
            self.all.push(NodeKind { class, class_id: id, used, capacity: Capacity { cpus, ..capacity } });
            self.all.len() - 1
        };
        let kind = match hardware.filter(|_| used.is_none()).and_then(|at| self.by_hardware.get_mut(at)) {
            None => {
                let capacity = before_memory()?;
                add(within_memory(&capacity)?, capacity)
            }
            Some(known) => {
                let known = known
                    .get_or_insert_with(|| Hardware { capacity_before_memory: before_memory(), last: None });
                let capacity = known.capacity_before_memory.as_ref()?;
                let cpus = within_memory(capacity)?;
                match known.last {
                    Some((last, kind)) if last == cpus => kind,
                    _ => known.last.insert((cpus, add(cpus, capacity.clone()))).1,
                }
            }
        };
        self.least_memory = self.least_memory.min(class.usable_memory());
        Some(kind)
    }
}

impl Demand<'_> {
    /// Of the job's memory, only that per GPU plays a part here.
    #[inline(never)]
    fn capacity_before_memory(
        &self,
        class: &NodeClass,
        used: Option<&InUse>,
        stage: Stage,
    ) -> Option<Capacity> {
        if self.whole_nodes && used.is_some() {
            return None;
        }
        if self.linear {
            return self.linear_capacity(class);
        }
        let mut gres = Vec::with_capacity(self.shape.gres.len());
        for ask in &self.shape.gres {
            gres.push(self.gres_supply(ask, class, used, stage)?);
        }
        let (cpus, cores) = self.cpus_for_tasks(class, used, &gres)?;
        if u64::from(cpus) < u64::from(self.least_tasks()) * u64::from(self.cpus_per_task()) {
            return None;
        }
        let memory = self.consumes_memory.then(|| free_memory(class, used));
        let (mut gpus, mut near_gpus) = (0_u64, 0_u64);
        for (ask, supply) in self.shape.gres.iter().zip(&mut gres) {
            let near = self.limit_supply(ask, supply, class, cpus, &cores, memory)?;
            if ask.is_gpu() {
                (gpus, near_gpus) = (gpus.saturating_add(supply.total), near_gpus.saturating_add(near));
            }
        }
        let rank = (u64::from(class.weight) << 8) + (0xff - near_gpus.min(0xff));
        Some(Capacity { cpus, cores, gres, gpus, rank })
    }

    /// select/linear counts only a node's CPUs.
    fn linear_capacity(&self, class: &NodeClass) -> Option<Capacity> {
        let tasks = self.shape.counts.tasks_per_node.unwrap_or(u32::MAX);
        let cpus = self.nominal_cpus(class).min(tasks.saturating_mul(self.cpus_per_task()));
        let has_gres = self.shape.gres.iter().all(|ask| reaches_every_core(ask, class));
        has_gres.then(|| Capacity { cpus, ..Capacity::default() })
    }
}
