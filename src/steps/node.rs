//! One node of the allocation: what the job has there, what its steps hold, and what a step can get.

use super::StepResource;
use super::ask::Ask;
use crate::job::Memory;
use crate::model::GresAsk;
use crate::model::Share;
use crate::site::NodeClass;
use crate::slurm::NodeId;

#[derive(Debug, Clone)]
pub(super) struct Node<'a> {
    pub id: NodeId,
    pub share: &'a Share,
    pub class: &'a NodeClass,
    pub used: Used,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Used {
    pub steps: u32,
    pub cpus: u32,
    /// Those of them that only fill up a core.
    pub spare_threads: u32,
    pub memory_mib: u64,
    /// For each of the share's GRES; empty until a step holds some.
    pub gres: Vec<u64>,
}

/// The CPUs that a step can use on a node, and what keeps that below the CPUs that are free.
#[derive(Debug, Clone)]
pub(super) struct Offer {
    pub cpus: u32,
    pub bound: StepResource,
}

/// Whether what other steps hold is counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Others {
    Counted,
    Ignored,
}

impl Ask {
    pub fn others(&self) -> Others {
        if self.overlap { Others::Ignored } else { Others::Counted }
    }
}

impl Node<'_> {
    pub fn threads(&self) -> u32 {
        self.class.cpus_per_core()
    }

    /// Some of its CPUs, less the threads that the step may not use.
    pub fn usable(&self, cpus: u32, ask: &Ask) -> u32 {
        cpus.div_ceil(self.threads()) * self.threads_for(ask)
    }

    pub fn threads_for(&self, ask: &Ask) -> u32 {
        ask.threads_per_core.map_or(self.threads(), |threads| threads.clamp(1, self.threads()))
    }

    pub fn free_cpus(&self, others: Others) -> u32 {
        self.share.cpus.saturating_sub(if others == Others::Counted { self.used.cpus } else { 0 })
    }

    pub fn free_memory(&self, others: Others) -> u64 {
        self.share.memory_mib.saturating_sub(if others == Others::Counted { self.used.memory_mib } else { 0 })
    }

    /// The positions in the share of the GRES that will do.
    fn matching(&self, ask: &GresAsk<String>) -> impl Iterator<Item = usize> {
        (0..self.share.gres.len()).filter(move |&at| {
            let held = &self.share.gres[at];
            held.name == ask.name && (ask.kind.is_none() || ask.kind == held.kind)
        })
    }

    fn free_at(&self, at: usize, others: Others) -> u64 {
        let used = self.used.gres.get(at).filter(|_| others == Others::Counted);
        self.share.gres[at].count.saturating_sub(used.copied().unwrap_or(0))
    }

    pub fn free_gres(&self, ask: &GresAsk<String>, others: Others) -> u64 {
        if self.class.gres(&ask.name).is_some_and(|gres| gres.no_consume) {
            return u64::MAX;
        }
        self.matching(ask).fold(0, |sum: u64, at| sum.saturating_add(self.free_at(at, others)))
    }

    pub fn take_gres(&mut self, ask: &GresAsk<String>, mut count: u64) {
        self.used.gres.resize(self.share.gres.len(), 0);
        for at in self.matching(ask).collect::<Vec<_>>() {
            let taken = self.free_at(at, Others::Counted).min(count);
            self.used.gres[at] += taken;
            count -= taken;
        }
    }

    /// How many of `cpus` the step's memory and GRES let it use.
    pub fn offer(&self, ask: &Ask, cpus: u32, others: Others) -> Offer {
        let mut offer = Offer { cpus, bound: StepResource::Cpus };
        let mut limit = |most: u64, bound: &dyn Fn() -> StepResource| {
            if most < offer.cpus.into() {
                offer = Offer { cpus: most as u32, bound: bound() };
            }
        };
        let memory = self.free_memory(others);
        match ask.memory {
            Some(Memory::PerCpu(mib)) => limit(memory / mib.max(1), &|| StepResource::Memory),
            Some(Memory::PerNode(mib)) if mib > memory => limit(0, &|| StepResource::Memory),
            _ => {}
        }
        for gres in &ask.gres {
            let (free, bound) = (self.free_gres(gres, others), || StepResource::Gres(gres.name.clone()));
            let least = gres
                .per_node
                .max(gres.per_task)
                .max(if ask.most_nodes == 1 { gres.per_job } else { 0 })
                .max(1);
            let for_gpu = |each: Option<u64>| each.filter(|_| gres.name == "gpu");
            if free < least {
                limit(0, &bound);
            } else if for_gpu(ask.memory_per_gpu).is_some_and(|mib| least.saturating_mul(mib) > memory) {
                limit(0, &|| StepResource::Memory);
            } else if let Some(cpus) = for_gpu(ask.cpus_per_gpu.map(u64::from)) {
                limit(free.saturating_mul(cpus), &bound);
            } else if gres.per_task > 0 {
                limit(
                    free.div_ceil(gres.per_task).saturating_mul(ask.cpus_per_task.unwrap_or(1).into()),
                    &bound,
                );
            }
        }
        offer
    }
}
