//! What a node holds out to a job at some point of the search. With GRES that depends on what the job still needs.

use std::cmp::Reverse;

use smallvec::smallvec;

use super::{NodeKind, free_units, units_on_socket};
use crate::model::gres::GresAsk;
use crate::model::select::deal::deal_cores;
use crate::model::select::search::StillNeeded;
use crate::model::select::{Demand, GresCounts, PerSocket};
use crate::site::Unit;
use crate::slurm::number::narrow;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeOffer {
    pub cores: PerSocket<u32>,
    pub cpus: u32,
    pub tasks: u32,
    pub gres: GresCounts,
    /// The CPUs that come with those GRES, whatever the tasks need.
    pub gres_cpus: u32,
}

impl Demand<'_> {
    /// With `near`, the job keeps to the cores beside its GRES, as it tries to at first.
    pub fn offer(&self, kind: &NodeKind, needs: &StillNeeded, near: bool) -> Option<NodeOffer> {
        let tasks = self.shape.counts.tasks_per_node.unwrap_or((kind.cpus / self.cpus_per_task()).max(1));
        // With LLN, `-N2 --ntasks-per-socket=2` is refused, since the second node has been cut to one CPU.
        if self.release.cut_nodes_need_a_socket_of_tasks
            && !self.linear
            && self.shape.counts.tasks_per_socket > Some(tasks)
            && self.shape.counts.tasks_per_node.is_none()
        {
            return None;
        }
        let (cores, gres) = (PerSocket::from_slice(&kind.cores), GresCounts::from_slice(&kind.gres));
        let mut offer = NodeOffer { cores, cpus: kind.cpus, tasks, gres, gres_cpus: 0 };
        if !self.shape.gres.is_empty() && !self.linear {
            let near =
                near && !(self.release.job_gpus_ignore_sockets && self.counts_gres_per_job()) || self.binding;
            self.match_gres_and_tasks(&mut offer, kind, needs, near)?;
            self.set_cores_aside(&mut offer, kind, near)?;
        }
        (offer.cpus > 0).then_some(offer)
    }

    /// The CPUs that go with each unit, or 0. `-n8 --gpus=2` is taken to mean four, but `-n7 --gpus=2` nothing.
    /// Without `-n` that holds only for tasks of one CPU: `--ntasks-per-node=5 -c2 --gpus=5` runs on nodes with four.
    pub fn cpus_tied_to(&self, ask: &GresAsk<&str>) -> u64 {
        let is_known = self.shape.desc.num_tasks.get().is_some() || self.cpus_per_task() == 1;
        let tasks = u64::from(self.tasks.filter(|_| is_known && self.release.gpus_cap_tasks).unwrap_or(0));
        match self.cpus_with_unit(ask) {
            0 if ask.per_job > 0 && tasks.is_multiple_of(ask.per_job) => {
                tasks / ask.per_job * u64::from(self.cpus_per_task())
            }
            cpus => cpus,
        }
    }

    /// The units of a socket that its own cores can serve.
    fn units_served(&self, ask: &GresAsk<&str>, kind: &NodeKind, socket: usize) -> u64 {
        let cpus = u64::from(kind.cores[socket]) * u64::from(self.counted_threads(kind.class));
        let each =
            if self.release.gpu_cpus_always_allocated || self.binding { self.cpus_tied_to(ask) } else { 0 };
        units_on_socket(ask, kind, Some(socket)).min(cpus.checked_div(each).unwrap_or(if cpus > 0 {
            u64::MAX
        } else {
            0
        }))
    }

    /// The most tasks that the job's own counts would put on one node.
    fn most_tasks(&self) -> Option<u32> {
        let (tasks, counts) = (self.tasks?, &self.shape.counts);
        if counts.tasks_per_node.is_some() {
            return None;
        } else if self.shape.desc.ntasks_per_tres.is_some() {
            // `--gpus=5 --ntasks-per-gpu=1 -N2` is refused: each node takes two.
            return Some(tasks / self.shape.min_nodes().max(1));
        }
        let is_plain = counts.tasks_per_socket.or(self.tasks_per_core).is_none();
        let all = (is_plain && counts.max_nodes == Some(1) || self.release.offers_capped_by_job_tasks)
            .then_some(tasks);
        if is_plain && tasks == self.shape.min_nodes() { Some(1) } else { all }
    }

    /// Tasks need GRES and GRES need CPUs, so each can limit the other.
    fn match_gres_and_tasks(
        &self,
        offer: &mut NodeOffer,
        kind: &NodeKind,
        needs: &StillNeeded,
        near: bool,
    ) -> Option<()> {
        let (each, least_tasks, release) = (self.cpus_per_task(), self.least_tasks(), self.release);
        offer.tasks = offer.tasks.min(self.most_tasks().unwrap_or(u32::MAX));
        let mut tied_cpus = 0;
        // Of two types of GPU, the one with fewer CPUs counts: `--gres=gpu:a:1,gpu:b:1 --cpus-per-gpu=4` waits for ever.
        let lesser = |so_far: u32, cpus: u64| {
            [so_far, narrow(cpus)].into_iter().filter(|&cpus| cpus > 0).min().unwrap_or(0)
        };
        for ((ask, units), left) in self.shape.gres.iter().zip(&mut offer.gres).zip(&needs.gres) {
            if near {
                let served = (0..kind.cores.len()).map(|socket| self.units_served(ask, kind, socket));
                let is_small =
                    self.size.min_cpus <= self.shape.min_nodes() && ask.per_job > 0 && self.binding;
                let one_socket = is_small && release.small_bound_jobs_keep_to_one_socket;
                let bound = served.fold(0, if one_socket { u64::max } else { u64::saturating_add });
                let served = u64::from(offer.cpus).checked_div(self.cpus_tied_to(ask)).unwrap_or(u64::MAX);
                *units = bound.saturating_add(units_on_socket(ask, kind, None)).min(served).min(*units);
            }
            *units =
                u64::from(offer.cpus).checked_div(self.cpus_with_unit(ask)).unwrap_or(*units).min(*units);
            if ask.per_job > 0 && release.job_gpus_reach_every_node {
                // One is left for each node yet to come.
                *units = left.saturating_sub(needs.nodes_to_come()).max(1).min(*units);
            }
            if let Some(tasks) = units.checked_div(ask.per_task) {
                offer.tasks = offer.tasks.min(narrow(tasks));
                let all = self.tasks.unwrap_or(u32::MAX);
                // `-n1 --ntasks-per-node=2 --gpus-per-task=1` is refused: the job has too few GPUs for one node.
                if ask.per_job > 0 && all < least_tasks {
                    return None;
                }
                // `-n3 --gpus-per-task=1 --cpus-per-gpu=2 --ntasks-per-socket=2` has two GPUs of a node, and takes two nodes.
                if let Some(even) = self.shape.counts.tasks_per_socket.filter(|_| self.cpus_per_unit(ask) > 0)
                {
                    offer.tasks = offer.tasks.min(all) / even * even;
                }
                *units = u64::from(offer.tasks) * ask.per_task;
            }
            if ask.per_node | ask.per_socket > 0 {
                // A count for each socket can come to be for all of them.
                let sockets = if self.release.gpus_cap_tasks { kind.cores.len() as u64 } else { 0 };
                let fixed = Some(self.least_units(ask, kind, u32::MAX)).filter(|fixed| fixed <= units)?;
                *units = fixed.max(ask.per_socket.saturating_mul(sockets).min(*units));
            } else if let Some(most) =
                u64::from(offer.tasks).checked_div(ask.tasks_each).filter(|_| release.gpus_cap_tasks)
            {
                *units = most.min(*units);
            }
            if *units == 0 {
                return None;
            }
            let units = if ask.per_job > 0 { ask.per_job.min(*units) } else { *units };
            // In 23.11, `-n12 --gres=gpu:1 --cpus-per-gpu=4 --exclusive` fits a node with four GPUs.
            let has_all = self.whole_nodes
                && (ask.tasks_each > 0 && ask.cpus_each > 0
                    || ask.per_job == 0 && !release.exclusive_tasks_follow_gres);
            let tied = if has_all { free_units(ask, kind) } else { units };
            tied_cpus = lesser(tied_cpus, tied.saturating_mul(self.cpus_tied_to(ask)));
            offer.gres_cpus = lesser(offer.gres_cpus, units.saturating_mul(self.cpus_beside_tasks(ask)));
        }
        // Sockets are filled evenly: `-N1 -n3 --gpus-per-task=1 --ntasks-per-socket=2` is refused.
        if let Some(even) = self.shape.counts.tasks_per_socket
            && self.shape.counts.tasks_per_node.is_none()
        {
            // Where `-n3 --gpus=1` ties tasks to GPUs, it is those that are rounded, but never to none.
            let is_tied = tied_cpus > 0
                && offer.gres_cpus == 0
                && self.shape.desc.ntasks_per_tres.is_none()
                && self.shape.gres.iter().all(|ask| ask.per_job > 0 && ask.per_task == 0);
            let most = if self.whole_nodes { offer.tasks } else { offer.tasks.max(even) };
            let tasks = if is_tied { most.min((tied_cpus / each).max(even)) } else { offer.tasks };
            offer.tasks = tasks - tasks % even;
            // The spare thread of a core takes no task either: `-n4 --gres=gpu:1 --ntasks-per-socket=3` has two nodes.
            if offer.tasks < tasks && offer.gres_cpus == 0 {
                offer.cpus = offer.cpus.min(offer.tasks.saturating_mul(each));
            }
        }
        // `-n4 --gres=gpu:1 --cpus-per-gpu=2` takes two nodes, unless `-N1` or `--ntasks-per-node` forces more on one.
        if tied_cpus > 0 && release.gpus_cap_tasks && (offer.gres_cpus > 0 || !self.whole_nodes) {
            // Under CR_ONE_TASK_PER_CORE, `-N1 -n2 --gpus=1 --cpus-per-gpu=1` is refused.
            let forced =
                if self.gpus_override_one_task_per_core() && self.shape.counts.tasks_per_node.is_none() {
                    1
                } else if offer.gres_cpus > 0 || self.shape.counts.tasks_per_node.is_none() {
                    least_tasks
                } else {
                    1
                };
            // The tasks of one GPU stay together: `--gres=gpu:1 --cpus-per-gpu=1 --ntasks-per-gpu=4` takes one node.
            let forced = forced.max(self.shape.desc.ntasks_per_tres.unwrap_or(0));
            offer.tasks = offer.tasks.min((tied_cpus / each).max(forced));
        }
        // `-n4 --gpus=2 --mincpus=6` is refused, since neither tasks nor GPUs have a use for six CPUs.
        let of_use = offer.tasks.saturating_mul(each).max(offer.gres_cpus);
        let is_idle = release.idle_cpus_refuse_gpu_jobs
            && self.counts_gres_per_job()
            && self.unit != Unit::Socket
            && !self.overcommit()
            && of_use < self.size.pn_min_cpus;
        (offer.tasks >= least_tasks && !is_idle).then_some(())
    }

    /// The fewest sockets that have the GRES on offer, the freest first.
    fn sockets_beside(&self, offer: &NodeOffer, kind: &NodeKind) -> PerSocket<bool> {
        let mut beside: PerSocket<bool> = smallvec![false; kind.cores.len()];
        for (ask, &units) in self.shape.gres.iter().zip(&offer.gres) {
            let anywhere = units_on_socket(ask, kind, None);
            let mut left = match ask.per_job {
                _ if ask.per_socket > 0 => u64::MAX,
                0 => units,
                _ if self.whole_nodes => u64::MAX,
                count => units.min(count),
            };
            left = left.saturating_sub(anywhere);
            if left == 0 || anywhere > 0 && ask.per_socket > 0 {
                continue;
            }
            let mut order: PerSocket<usize> = (0..beside.len()).collect();
            order.sort_by_key(|&socket| Reverse(kind.cores[socket]));
            for socket in order {
                let here = self.units_served(ask, kind, socket);
                beside[socket] |= left > 0 && here > 0;
                left = left.saturating_sub(here);
            }
        }
        beside
    }

    /// Keeps the cores that the tasks and GRES call for, and those beside the GRES first.
    fn set_cores_aside(&self, offer: &mut NodeOffer, kind: &NodeKind, near: bool) -> Option<()> {
        let (packing, each) = (self.packing(kind.class), self.cpus_per_task());
        let beside = self.sockets_beside(offer, kind);
        let is_bound = beside.contains(&true);
        if near && is_bound {
            offer
                .cores
                .iter_mut()
                .zip(&beside)
                .filter(|(_, beside)| !**beside)
                .for_each(|(cores, _)| *cores = 0);
        }
        let free: u32 = offer.cores.iter().sum();
        let (release, class) = (self.release, kind.class);
        let threads = if release.gpu_cpus_count_usable_threads {
            self.counted_threads(class)
        } else {
            class.cpus_per_core()
        };
        let (held, for_gres) = (
            (packing.cpus_on(free) / each).min(free.saturating_mul(self.tasks_per_core.unwrap_or(u32::MAX))),
            offer.gres_cpus.div_ceil(threads),
        );
        // One task short goes unnoticed: `--gres=gpu:1 --ntasks-per-node=9` on sockets of 8 waits for ever, and 10 runs.
        if for_gres > free || !self.overcommit() && held < self.least_tasks().saturating_sub(1).max(1) {
            return None;
        }
        offer.tasks = offer.tasks.min(held.max(1));
        for ask in self.shape.gres.iter().filter(|ask| ask.per_task > 0 && near && is_bound) {
            let sockets = (0..beside.len()).filter(|&socket| beside[socket]).map(Some).chain([None]);
            let units = sockets.map(|socket| units_on_socket(ask, kind, socket)).fold(0, u64::saturating_add);
            offer.tasks = offer.tasks.min(narrow(units / ask.per_task).max(1));
        }
        let one_each = offer.tasks.div_ceil(self.tasks_per_core.unwrap_or(u32::MAX));
        let for_tasks = packing.cores_for(offer.tasks.saturating_mul(each)).max(one_each);
        // Enforced binding takes a core on each socket with GRES, and GRES without `Cores=` are on them all.
        let sockets =
            if self.binding { offer.cores.iter().filter(|&&cores| cores > 0).count() as u32 } else { 0 };
        let sockets = if offer.gres_cpus > 0 && !release.gpu_cpus_always_allocated { 0 } else { sockets };
        let tied = self
            .shape
            .gres
            .iter()
            .zip(&offer.gres)
            .map(|(ask, units)| narrow(units.saturating_mul(self.cpus_tied_to(ask))));
        let for_tied = tied.filter(|_| self.binding).fold(0, u32::saturating_add).div_ceil(threads);
        let wanted = for_tasks.max(for_gres).max(for_tied).max(sockets).min(free);
        // It counts every thread of them, which one task per core can make too many.
        if self.binding
            && self.tasks_per_core.is_some()
            && wanted.saturating_mul(self.counted_threads(class)) > kind.cpus
        {
            return None;
        }
        let needed = offer.gres_cpus;
        // With that or with CPUs per GPU, a job has every core that was set aside: a whole socket, if it gave no task count.
        let has_all = match release.gpu_cpus_always_allocated {
            true => self.binding || offer.gres_cpus > 0,
            false => self.binding && (offer.gres_cpus > 0 || wanted > for_tasks),
        };
        let cores = if release.gpu_cpus_always_allocated { wanted } else { for_gres.max(sockets) };
        offer.gres_cpus =
            if has_all { cores.saturating_mul(packing.threads).max(offer.gres_cpus) } else { 0 };
        // Under CR_Socket, newer releases keep all the cores. With `--gpus` that takes bound GPUs and CPUs for each:
        // `-n16 --gpus=1 --cpus-per-gpu=2` then fits one socket.
        let keeps_all = self.unit == Unit::Socket
            && release.whole_sockets_stay_on_offer
            && (!self.counts_gres_per_job()
                || near && is_bound && needed > 0 && self.shape.gres.iter().all(|ask| ask.per_task == 0));
        let kept = if keeps_all { free } else { wanted };
        // CPUs go a core at a time, so an odd count stays odd: 63 become 15, and not the 16 that a GPU may need.
        let short = if release.cpus_cut_by_whole_cores && self.unit == Unit::Cpu {
            offer.cpus.next_multiple_of(threads) - offer.cpus
        } else {
            0
        };
        offer.cpus =
            offer.cpus.min(packing.cpus_on(kept).max(offer.gres_cpus).max(needed).saturating_sub(short));
        if self.unit != Unit::Socket || !release.whole_sockets_stay_on_offer {
            let mut spare = free - wanted;
            for (cores, _) in
                offer.cores.iter_mut().zip(&beside).rev().filter(|(_, beside)| is_bound && !**beside)
            {
                let dropped = spare.min(*cores);
                (*cores, spare) = (*cores - dropped, spare - dropped);
            }
            // Odd cores are left on the last sockets, which shows in the memory of `-c9 --gpus=1` under CR_Socket.
            offer.cores.reverse();
            offer.cores = deal_cores(wanted, &offer.cores);
            offer.cores.reverse();
        }
        (short == 0 || offer.cpus >= needed).then_some(())
    }
}
