//! Whether a node has the memory for a job, and how many CPUs its memory serves.

use super::{Least, NodeKind, compare};
use crate::job::Memory;
use crate::model::gres::GresAsk;
use crate::model::node_usage::InUse;
use crate::model::select::{Demand, SelectMode};
use crate::model::{Resource, Shortfalls};
use crate::site::{NodeClass, Unit};

pub fn free_memory(class: &NodeClass, used: Option<&InUse>) -> u64 {
    class.usable_memory().saturating_sub(used.map_or(0, |used| used.memory))
}

/// What `--mem=0` takes.
pub fn memory_of_whole_node(class: &NodeClass, linear: bool) -> u64 {
    if linear { class.real_memory } else { class.usable_memory() }
}

impl Demand<'_> {
    pub(super) fn fit_memory(
        &self,
        kind: &mut NodeKind,
        least: Least,
        stage: SelectMode,
        found: &mut Shortfalls,
    ) {
        let (class, bare) = (kind.class, self.size.memory.mib());
        // Even where memory is not reserved, RealMemory must reach the figure that the job gives.
        if !self.consumes_memory || self.linear && !stage.is_start() {
            return compare(found, bare, class.real_memory, 0, || Resource::Memory);
        }
        let capacity = memory_of_whole_node(class, self.linear);
        let used = kind.used.map_or(0, |used| used.memory).min(capacity);
        let free = capacity - used;
        let own = match self.size.memory {
            _ if self.memory_follows_gpus && stage.is_start() => 0,
            Memory::PerNode(0) => capacity,
            Memory::PerNode(mib) => mib,
            // A node that is short of CPUs can be short of their memory too.
            Memory::PerCpu(each)
                if kind.cpus < least.for_tasks || self.whole_nodes && kind.busy_cpus() > 0 =>
            {
                let cpus = if self.whole_nodes { class.usable_cpus() } else { least.cpus.min(class.cpus) };
                each.saturating_mul(self.cpus_charged(class, cpus))
            }
            Memory::PerCpu(each) if self.whole_nodes => {
                // With GRES, CPUs that make no whole task count too.
                let cpus = if self.shape.gres.is_empty() || self.linear {
                    kind.cpus
                } else {
                    self.spread_cpus(kind)
                };
                let all = each.saturating_mul(cpus.into());
                kind.cpus = if self.linear { kind.cpus } else { self.cpus_served(kind, u64::MAX) };
                all
            }
            Memory::PerCpu(each) => {
                let on_socket = self.socket_of_tasks().unwrap_or(0).saturating_mul(self.cpus_per_task());
                // With `--overcommit`, the memory of one task will do.
                let one_task = self.cpus_per_task().max(self.gres_cpus_per_node);
                let cpus =
                    if self.overcommit() { one_task } else { least.for_tasks.max(on_socket) }.min(class.cpus);
                let served = self.cpus_served(kind, free / each.max(1));
                let is_short = served < cpus.min(kind.cpus);
                kind.cpus = served;
                if is_short {
                    each.saturating_mul(self.cpus_charged(class, cpus)).max(free.saturating_add(1))
                } else if stage.is_start() && found.is_empty() {
                    self.memory_of_floor()
                } else {
                    0
                }
            }
        };
        let for_gpus = |ask: &GresAsk<&str>| {
            let all = class.gres(ask.name).filter(|_| self.whole_nodes).map(|gres| gres.count(ask.kind));
            all.unwrap_or_else(|| self.least_units(ask, kind, least.nodes).max(self.on_each_node(ask)))
                .saturating_mul(self.memory_per_unit(ask))
        };
        let asked = self.shape.gres.iter().map(for_gpus).fold(own, u64::max);
        compare(found, asked, free, used, || Resource::Memory);
    }

    /// Only the start holds a node's memory against `--mincpus`, so a job with too little waits for ever.
    pub fn memory_of_floor(&self) -> u64 {
        self.size.memory.per_cpu().unwrap_or(0).saturating_mul(self.size.pn_min_cpus.into())
    }

    /// CPUs come off a core or a socket at a time until the memory serves the rest, and then down to whole tasks.
    /// A job that says how it uses threads loses one core's at a time.
    fn cpus_served(&self, kind: &NodeKind, most: u64) -> u32 {
        let (class, by_cpu) = (kind.class, self.unit == Unit::Cpu);
        // With `--ntasks-per-core=1`, a task of one CPU is counted with all the threads of its core.
        let pays_for_core = !by_cpu && self.tasks_per_core == Some(1) && self.cpus_per_task() == 1;
        let most = if pays_for_core { most / u64::from(class.cpus_per_core()) } else { most };
        let step = self.threads_asked(class).filter(|_| !by_cpu).unwrap_or_else(|| self.unit_cpus(class));
        // With GRES, CPUs that make no whole task need memory too: `-c3 --gpus=1` is no way to take 18 of a socket of 20.
        let spare = self.spread_cpus(kind).saturating_sub(kind.cpus);
        let all =
            kind.cpus + if !self.shape.gres.is_empty() && spare < self.cpus_per_task() { spare } else { 0 };
        let excess = u64::from(all).saturating_sub(most) as u32;
        let cpus =
            all.saturating_sub(excess.checked_next_multiple_of(step).unwrap_or(u32::MAX)).min(kind.cpus);
        cpus - cpus % self.cpus_per_task()
    }

    /// The CPUs that a job is given at a time.
    pub fn unit_cpus(&self, class: &NodeClass) -> u32 {
        match self.unit {
            Unit::Cpu => 1,
            Unit::Core => class.cpus_per_core(),
            Unit::Socket => class.cpus_per_core().saturating_mul(class.cores_per_socket.max(1)),
        }
    }

    /// The CPUs that per-CPU memory goes by, for a job that uses so many.
    fn cpus_charged(&self, class: &NodeClass, cpus: u32) -> u64 {
        let touched = self.packing(class).cores_for(cpus);
        let cores = match self.unit {
            Unit::Cpu => return cpus.into(),
            Unit::Core => touched,
            Unit::Socket => touched.checked_next_multiple_of(class.cores_per_socket).unwrap_or(u32::MAX),
        };
        u64::from(cores.min(class.cores())) * u64::from(self.counted_threads(class))
    }
}
