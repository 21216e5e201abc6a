//! The CPUs of a node that a job may use, after specialised cores, other jobs, MaxCPUsPerNode and its own options.

use smallvec::smallvec;

use super::gres::GresSupply;
use crate::job::CoreSpec;
use crate::model::select::deal::keep_first_cores;
use crate::model::select::{Demand, PerSocket};
use crate::model::vacancy::InUse;
use crate::site::{NodeClass, Unit};

/// How a job's CPUs fill cores.
#[derive(Debug, Clone, Copy)]
pub struct Packing {
    pub threads: u32,
    pub cpus_per_task: u32,
    /// With one task a core, a task wider than a core shares none of its cores.
    whole_cores: bool,
}

impl Packing {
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
        tasks.saturating_mul(self.cpus_per_task).saturating_add(rest.saturating_mul(self.threads))
    }

    fn cores_per_task(self) -> u32 {
        self.cpus_per_task.div_ceil(self.threads)
    }
}

impl Demand<'_> {
    pub fn packing(&self, class: &NodeClass) -> Packing {
        let (threads, cpus_per_task) = (self.threads(class), self.cpus_per_task());
        let whole_cores = self.tasks_per_core == Some(1) && cpus_per_task > threads;
        Packing { threads, cpus_per_task, whole_cores }
    }

    /// The cores of each socket that CoreSpecCount, CpuSpecList or `--core-spec` do not set aside.
    pub fn schedulable_cores(&self, class: &NodeClass) -> PerSocket<u32> {
        let sockets = class.sockets.max(1);
        let (count, listed) = match self.shape.core_spec {
            Some(CoreSpec::Cores(count)) => (count, &[][..]),
            _ if !self.release.specialised_cores_withheld => (0, &[][..]),
            _ => (class.core_spec_count, &class.spec_cores[..]),
        };
        let aside = |socket: u32| {
            // Counted ones come off the sockets in turn, from the last.
            let turn = if self.site.config.spec_cores_first { socket } else { sockets - 1 - socket };
            let named = listed.iter().filter(|&&core| core / class.cores_per_socket.max(1) == socket).count();
            (count / sockets + u32::from(turn < count % sockets)).max(named as u32)
        };
        let mut cores: PerSocket<u32> = smallvec![class.cores_per_socket; sockets as usize];
        if count > 0 || !listed.is_empty() {
            (0..).zip(&mut cores).for_each(|(socket, cores)| *cores = cores.saturating_sub(aside(socket)));
        }
        cores
    }

    /// The CPUs that the node has for the job's tasks, and the cores that they are on.
    pub fn cpus_for_tasks(
        &self,
        class: &NodeClass,
        used: Option<&InUse>,
        gres: &[GresSupply],
    ) -> Option<(u32, PerSocket<u32>)> {
        let (counts, per_core) = (&self.shape.counts, class.cpus_per_core());
        if self.threads_asked(class) > Some(per_core)
            || counts.tasks_per_socket > Some(class.cores_per_socket.saturating_mul(per_core))
        {
            return None;
        }
        let mut all_cores = self.schedulable_cores(class);
        let cores = all_cores.as_mut_slice();
        let cap = self.keep_allowed_cores(class, used, cores)?;
        self.keep_suitable_sockets(cores, gres)?;

        let mut packing = self.packing(class);
        let cpus = self.cpus_in_whole_tasks(cores, packing)?;
        if let Some(tasks) = counts.tasks_per_socket {
            let most = tasks.saturating_mul(packing.cpus_per_task).div_ceil(packing.threads);
            cores.iter_mut().for_each(|cores| *cores = most.min(*cores));
        }
        packing.whole_cores &= !self.gpus_override_one_task_per_core();
        keep_first_cores(packing.cores_for(cpus), cores);
        let mut cpus = cpus.min(packing.cpus_on(cores.iter().sum())).min(cap);
        if let Some(CoreSpec::Threads(count)) = self.shape.core_spec {
            cpus = cpus.min(class.cpus.saturating_sub(count));
        }
        (cpus > 0).then_some((cpus, all_cores))
    }

    /// Takes off busy cores and those beyond MaxCPUsPerSocket. Returns the CPUs that MaxCPUsPerNode leaves.
    fn keep_allowed_cores(&self, class: &NodeClass, used: Option<&InUse>, cores: &mut [u32]) -> Option<u32> {
        let per_core = class.cpus_per_core();
        let total = |cores: &[u32]| cores.iter().sum::<u32>().saturating_mul(per_core);
        let cap = self.partition.max_cpus_per_node.map_or(u32::MAX, |cap| {
            cap.saturating_sub(match used {
                Some(used) => used.cpus_through(self.partition),
                None if self.release.specialised_cores_count_against_cap => {
                    class.cores().saturating_mul(per_core).saturating_sub(total(cores))
                }
                None => 0,
            })
        });
        for (free, busy) in cores.iter_mut().zip(used.map_or(&[][..], |used| &used.cores)) {
            *free = free.saturating_sub(*busy);
        }
        if self.unit == Unit::Socket && self.shape.core_spec.is_none() {
            cores.iter_mut().filter(|free| **free < class.cores_per_socket).for_each(|free| *free = 0);
        }
        if let Some(cap) = self.partition.max_cpus_per_socket {
            cores.iter_mut().for_each(|free| *free = (cap / per_core).min(*free));
        }
        (!self.whole_nodes || total(cores) <= cap).then_some(cap)
    }

    /// `--cores-per-socket` and enforced binding rule sockets out. `None` if fewer than `--sockets-per-node` remain.
    fn keep_suitable_sockets(&self, cores: &mut [u32], gres: &[GresSupply]) -> Option<()> {
        let (least_cores, mut kept) = (self.shape.desc.cores_per_socket.unwrap_or(1).max(1), 0);
        for (socket, cores) in cores.iter_mut().enumerate() {
            if *cores < least_cores || self.binding && gres.iter().any(|supply| supply.rules_out(socket)) {
                *cores = 0;
            } else {
                kept += 1;
            }
        }
        (kept >= self.shape.counts.sockets_per_node.unwrap_or(1).max(1)).then_some(())
    }

    /// `None` if these cores cannot meet `--ntasks-per-node` or `--mincpus`.
    fn cpus_in_whole_tasks(&self, cores: &[u32], packing: Packing) -> Option<u32> {
        let (counts, Packing { threads, cpus_per_task, .. }) = (&self.shape.counts, packing);
        let all = cores.iter().sum::<u32>().saturating_mul(threads);
        let mut tasks = counts
            .tasks_per_socket
            .map_or(all, |most| cores.iter().map(|cores| cores.saturating_mul(threads).min(most)).sum());
        let sized_by_gpus = self.shape.gres.iter().any(|ask| self.cpus_per_unit(ask) > 0);
        if !self.whole_nodes && !sized_by_gpus {
            tasks = tasks.min(counts.tasks_per_node.unwrap_or(u32::MAX));
        }
        let mut cpus = if !self.shape.gres.is_empty() || !self.release.capacity_is_whole_tasks {
            all
        } else if packing.whole_cores {
            all / threads / packing.cores_per_task() * cpus_per_task
        } else {
            tasks = tasks.min(all / cpus_per_task);
            tasks * cpus_per_task
        };
        // A floor that MaxMemPerCPU raised is met even beyond whole tasks.
        if self.size.pn_min_cpus > self.shape.size.pn_min_cpus {
            cpus = cpus.max(self.size.pn_min_cpus);
        }
        let least_tasks = counts.tasks_per_node.filter(|_| !self.overcommit()).unwrap_or(1).max(1);
        (tasks >= least_tasks && all.min(cpus) >= self.size.pn_min_cpus).then_some(cpus)
    }
}
