//! The cores of a node that a job may use, and the CPUs that they come to for its tasks.

use super::{Least, NodeKind, compare};
use crate::job::{CoreSpec, Memory};
use crate::model::node_usage::InUse;
use crate::model::select::deal::{deal_cores, keep_first_cores};
use crate::model::select::{Demand, PerSocket, filled};
use crate::model::{Resource, Shortfalls};
use crate::site::{NodeClass, Unit};
use crate::slurm::number::narrow;

/// How a job's tasks go onto cores.
#[derive(Debug, Clone, Copy)]
pub struct Packing {
    /// The CPUs of a core that the job can use.
    pub threads: u32,
    pub cpus_per_task: u32,
    /// With `--ntasks-per-core=1` no two tasks share a core: `-n2 -c3` takes four cores of two threads.
    whole_cores: bool,
}

impl Packing {
    fn cores_per_task(self) -> u32 {
        self.cpus_per_task.div_ceil(self.threads)
    }

    pub fn cores_for(self, cpus: u32) -> u32 {
        if !self.whole_cores {
            return cpus.div_ceil(self.threads);
        }
        let (tasks, rest) = (cpus / self.cpus_per_task, cpus % self.cpus_per_task);
        tasks * self.cores_per_task() + rest.div_ceil(self.threads)
    }

    pub fn cpus_on(self, cores: u32) -> u32 {
        if !self.whole_cores {
            return cores.saturating_mul(self.threads);
        }
        let (tasks, rest) = (cores / self.cores_per_task(), cores % self.cores_per_task());
        tasks.saturating_mul(self.cpus_per_task).saturating_add(rest * self.threads)
    }
}

impl Demand<'_> {
    pub fn packing(&self, class: &NodeClass) -> Packing {
        let whole_cores = self.tasks_per_core == Some(1) && !self.gpus_override_one_task_per_core();
        Packing { threads: self.threads(class), cpus_per_task: self.cpus_per_task(), whole_cores }
    }

    /// Tasks of several CPUs keep their cores to themselves even where the search counted every thread. So under
    /// CR_ONE_TASK_PER_CORE, `--gres=gpu:1 --cpus-per-gpu=6` is held if a memory limit widens its tasks to three.
    pub fn packing_when_placed(&self, class: &NodeClass) -> Packing {
        let packing = self.packing(class);
        let is_wide = self.tasks_per_core == Some(1) && packing.cpus_per_task > 1;
        Packing { whole_cores: packing.whole_cores || is_wide, ..packing }
    }

    /// The cores of each socket that are not set aside for the system.
    pub fn schedulable_cores(&self, class: &NodeClass) -> PerSocket<u32> {
        let mut cores: PerSocket<u32> = filled(class.cores_per_socket, class.sockets as usize);
        let count = match self.shape.core_spec {
            Some(CoreSpec::Cores(count)) => count,
            Some(CoreSpec::Threads(_)) => 0,
            None if self.linear => 0,
            None if class.spec_cores.is_empty() && !self.release.specialised_cores_withheld => 0,
            None if class.spec_cores.is_empty() => class.core_spec_count,
            None => {
                for core in &class.spec_cores {
                    let socket = cores.get_mut((core / class.cores_per_socket.max(1)) as usize);
                    socket.into_iter().for_each(|cores| *cores = cores.saturating_sub(1));
                }
                0
            }
        };
        if count > 0 {
            // A count is taken from each socket in turn, starting with the last.
            let mut special = deal_cores(count, &cores);
            if !self.site.config.spec_cores_first {
                special.reverse();
            }
            cores.iter_mut().zip(special).for_each(|(cores, special)| *cores -= special);
        }
        cores
    }

    /// Under CR_Socket a job has only sockets that are wholly free.
    pub(super) fn free_cores(&self, class: &NodeClass, used: Option<&InUse>) -> PerSocket<u32> {
        let mut cores = self.schedulable_cores(class);
        for (free, &busy) in cores.iter_mut().zip(used.into_iter().flat_map(|used| &used.cores)) {
            *free = if busy > 0 && self.unit == Unit::Socket { 0 } else { free.saturating_sub(busy) };
        }
        cores
    }

    /// Narrows the free cores step by step. A shortfall is named after the first step that leaves too few.
    pub(super) fn fit_cpus(&self, kind: &mut NodeKind, least: Least, found: &mut Shortfalls) {
        let (class, busy) = (kind.class, kind.busy_cpus());
        let free = kind.core_count().saturating_mul(class.cpus_per_core());
        if self.linear {
            return self.fit_cpus_of_whole_node(kind, free, found);
        }
        let allowed = self.apply_partition_caps(kind).min(free);
        let spread = self.spread_cpus(kind);
        kind.cpus = self.cpus_for_tasks(class, &mut kind.cores);
        // The floor that `--mincpus` sets is not held against the partition's caps.
        self.keep_whole_tasks(kind);
        // With GRES, CPUs that make no whole task count towards it: `-c3 --mincpus=16 --gpus=1` fits 16 CPUs.
        let is_below_floor = self.release.capacity_is_whole_tasks
            && self.shape.gres.is_empty()
            && kind.cpus < self.shape.size.pn_min_cpus.min(self.size.pn_min_cpus);
        let for_floor = if is_below_floor { kind.cpus } else { spread };
        kind.cpus = kind.cpus.min(allowed);
        let all = if self.whole_nodes { u64::from(free) + busy } else { 0 };
        let for_gres = self.cpus_of_all_gres(class);
        let all = all.max(for_gres);
        let own = all.max(least.own_cpus.into());

        let (asked, has) = if least.for_tasks > kind.cpus {
            (least.for_tasks, kind.cpus)
        } else if self.shape.counts.tasks_per_socket.is_some() && for_gres > kind.cpus.into() {
            // `--exclusive --ntasks-per-socket=3` leaves two sockets too few CPUs for four GPUs of two each.
            (narrow(for_gres), kind.cpus)
        } else {
            (least.cpus, for_floor.max(kind.cpus))
        };
        let (asked, has, resource) = match self.max_memory {
            _ if all > free.into() || own > free.into() && asked > has => (own, free, Resource::Cpus),
            _ if all.max(least.for_tasks.min(least.own_cpus).into()) > allowed.into() => {
                (own, allowed, Resource::CpusAllowed)
            }
            Some(Memory::PerCpu(max_mem_per_cpu))
                if asked > has && least.cpus > least.own_cpus && least.own_cpus <= spread =>
            {
                let resource = Resource::CpusForMemory { memory: self.asked_memory, max_mem_per_cpu };
                (
                    least.cpus.into(),
                    if least.cpus > spread.min(allowed) { spread.min(allowed) } else { has },
                    resource,
                )
            }
            _ => (asked.into(), has, Resource::CpusAsSpread),
        };
        compare(found, asked, has.into(), busy, || resource);
    }

    /// select/linear counts CPUs and not tasks: `-n16 -c3` fits three nodes of 16. It takes `--ntasks-per-core`
    /// for a promise that a core holds so many tasks, however wide.
    fn fit_cpus_of_whole_node(&self, kind: &mut NodeKind, free: u32, found: &mut Shortfalls) {
        let (each, busy) = (self.cpus_per_task(), kind.busy_cpus());
        let promised =
            kind.core_count().saturating_mul(self.tasks_per_core.unwrap_or(0)).saturating_mul(each);
        let (cpus, floor) = (if busy > 0 { 0 } else { free.max(promised) }, self.size.pn_min_cpus);
        kind.cpus =
            cpus.min(self.shape.counts.tasks_per_node.map_or(cpus, |tasks| tasks.saturating_mul(each)));
        let resource = match self.max_memory {
            Some(Memory::PerCpu(max_mem_per_cpu)) if self.shape.size.pn_min_cpus <= cpus => {
                Resource::CpusForMemory { memory: self.asked_memory, max_mem_per_cpu }
            }
            _ => Resource::Cpus,
        };
        let asked = if busy > 0 { u64::from(free) + busy } else { floor.into() };
        compare(found, asked, free.max(cpus).into(), busy, || resource);
    }

    /// An exclusive job has every GPU, and must have the CPUs of each, unless it gives `--ntasks-per-gpu`.
    fn cpus_of_all_gres(&self, class: &NodeClass) -> u64 {
        let asks = self.shape.gres.iter().filter(|ask| self.whole_nodes && ask.tasks_each == 0);
        asks.filter_map(|ask| {
            Some(class.gres(ask.name)?.count(ask.kind).saturating_mul(self.cpus_per_unit(ask)))
        })
        .fold(0, u64::max)
    }

    pub(super) fn spread_cpus(&self, kind: &NodeKind) -> u32 {
        kind.core_count().saturating_mul(self.threads(kind.class))
    }

    /// MaxCPUsPerSocket and MaxCPUsPerNode. Returns the CPUs that they leave.
    fn apply_partition_caps(&self, kind: &mut NodeKind) -> u32 {
        let (class, per_core) = (kind.class, kind.class.cpus_per_core());
        if let Some(cap) = self.partition.max_cpus_per_socket {
            kind.cores.iter_mut().for_each(|cores| *cores = (cap / per_core).min(*cores));
        }
        let special = if self.release.specialised_cores_count_against_cap {
            class.cpus - class.usable_cpus()
        } else {
            0
        };
        let left = self.partition.max_cpus_per_node.map_or(u32::MAX, |cap| {
            cap.saturating_sub(kind.used.map_or(0, |used| used.cpus_through(self.partition)))
                .saturating_sub(special)
        });
        kind.core_count().saturating_mul(per_core).min(left)
    }

    /// The CPUs of these cores, as thinly as the job spreads over threads and sockets.
    pub(super) fn cpus_for_tasks(&self, class: &NodeClass, cores: &mut [u32]) -> u32 {
        let (counts, packing) = (&self.shape.counts, self.packing(class));
        if let Some(least) = self.shape.desc.cores_per_socket {
            cores.iter_mut().filter(|cores| **cores < least).for_each(|cores| *cores = 0);
        }
        if counts.sockets_per_node > Some(cores.iter().filter(|&&cores| cores > 0).count() as u32) {
            return 0;
        }
        if let Some(tasks) = counts.tasks_per_socket {
            let most = tasks.saturating_mul(packing.cpus_per_task);
            if self.socket_of_tasks().is_some() && most > packing.cpus_on(cores.iter().sum()) {
                return 0;
            }
            // Idle threads are overlooked here: with `--ntasks-per-core=1 -c3`, a socket has three cores for two tasks.
            cores.iter_mut().for_each(|cores| *cores = most.div_ceil(packing.threads).min(*cores));
            let idles = packing.whole_cores && !packing.cpus_per_task.is_multiple_of(packing.threads);
            if self.release.capacity_is_whole_tasks && !idles {
                return cores
                    .iter()
                    .map(|&cores| packing.cpus_on(cores).min(most))
                    .fold(0, u32::saturating_add);
            }
        }
        packing.cpus_on(cores.iter().sum())
    }

    /// A node offers only CPUs that make whole tasks, and no more tasks than `--ntasks-per-node`.
    fn keep_whole_tasks(&self, kind: &mut NodeKind) {
        if !self.release.capacity_is_whole_tasks {
            return;
        }
        let (each, packing, per_node) =
            (self.cpus_per_task(), self.packing(kind.class), self.shape.counts.tasks_per_node);
        let for_gres =
            self.gres_cpus_per_node > 0 || self.shape.gres.iter().any(|ask| self.cpus_beside_tasks(ask) > 0);
        kind.cpus -= if for_gres { 0 } else { kind.cpus % each };
        let spans_cores = packing.whole_cores && packing.cores_per_task() > 1;
        let is_plain = self.shape.gres.is_empty() && !self.whole_nodes;
        if let Some(tasks) = per_node.filter(|_| is_plain && !spans_cores) {
            kind.cpus = kind.cpus.min(tasks.saturating_mul(each));
        }
        if is_plain && (per_node.is_some() || each > 1) {
            keep_first_cores(packing.cores_for(kind.cpus), &mut kind.cores);
        }
    }
}
