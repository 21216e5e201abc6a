//! The cores that a node sets aside for a job with GRES, those beside the GRES first, and the CPUs that they offer.

use std::cmp::Reverse;

use super::{NodeKind, NodeOffer, units_on_socket};
use crate::model::gres::GresAsk;
use crate::model::select::deal::deal_cores;
use crate::model::select::{Demand, PerSocket, filled};
use crate::site::Unit;
use crate::slurm::number::narrow;

impl Demand<'_> {
    /// The units of a socket that its own cores can serve.
    fn units_served(&self, ask: &GresAsk<&str>, kind: &NodeKind, socket: usize) -> u64 {
        let cpus = u64::from(kind.cores[socket]) * u64::from(self.counted_threads(kind.class));
        let each = match ask.per_job {
            _ if self.release.gpu_cpus_always_allocated || self.binding => self.cpus_tied_to(ask, true),
            0 => 0,
            // Older releases heed only `--gpus` with `--cpus-per-gpu`.
            _ => ask.cpus_each,
        };
        let served = cpus.checked_div(each).unwrap_or(if cpus > 0 { u64::MAX } else { 0 });
        units_on_socket(ask, kind, Some(socket)).min(served)
    }

    /// The units that a job can have if it keeps to the cores beside them.
    pub(super) fn units_near(&self, ask: &GresAsk<&str>, kind: &NodeKind, first: bool) -> u64 {
        let is_small = self.size.min_cpus <= self.shape.min_nodes() && ask.per_job > 0 && self.binding;
        let is_small = is_small && (ask.cpus_each == 0 || !self.release.gpu_cpus_always_allocated);
        // Where a memory limit has widened `--ntasks-per-node=1`, the job counts as having more than a CPU a node.
        let is_small = is_small && (self.cpus_per_task() == 1 || self.shape.counts.tasks_per_node.is_none());
        let one_socket = is_small && self.release.small_bound_jobs_keep_to_one_socket;
        let served = (0..kind.cores.len()).map(|socket| self.units_served(ask, kind, socket));
        let bound = served.fold(0, if one_socket { u64::max } else { u64::saturating_add });
        let with_cpus = u64::from(kind.cpus).checked_div(self.cpus_tied_to(ask, first)).unwrap_or(u64::MAX);
        bound.saturating_add(units_on_socket(ask, kind, None)).min(with_cpus)
    }

    /// The fewest sockets that have the GRES on offer, the freest first.
    fn sockets_beside(&self, offer: &NodeOffer, kind: &NodeKind, first: bool) -> PerSocket<bool> {
        let mut beside: PerSocket<bool> = filled(false, kind.cores.len());
        for (ask, &units) in self.shape.gres.iter().zip(&offer.gres) {
            let anywhere = units_on_socket(ask, kind, None);
            // In older releases `-n9 --gpus=1 --mem-per-gpu=1G --exclusive` counts on one socket of each node.
            let brings_more = self.cpus_per_unit(ask) > 0 || self.memory_per_unit(ask) > 0;
            let keeps_count = brings_more && !self.binding && !self.release.gpus_cap_tasks;
            let mut left = match ask.per_job {
                _ if ask.per_socket > 0 => u64::MAX,
                0 => units,
                _ if self.whole_nodes && !keeps_count => u64::MAX,
                // Under CR_Socket, `-N3 --ntasks-per-node=4 --gpus-per-task=1` looks for all twelve on each node.
                count
                    if self.unit == Unit::Socket
                        && ask.per_task > 0
                        && self.shape.counts.tasks_per_node.is_some() =>
                {
                    count
                }
                count => units.min(count),
            };
            left = left.saturating_sub(anywhere);
            if left == 0 || anywhere > 0 && ask.per_socket > 0 {
                continue;
            }
            let mut order: PerSocket<usize> = (0..beside.len()).collect();
            order.sort_by_key(|&socket| Reverse(kind.cores[socket]));
            for socket in order {
                let shares = if first { self.shares_on_socket(ask, kind, socket) } else { u64::MAX };
                let here = self.units_served(ask, kind, socket).min(shares);
                beside[socket] |= left > 0 && here > 0;
                left = left.saturating_sub(here);
            }
        }
        beside
    }

    pub(super) fn set_cores_aside(&self, offer: &mut NodeOffer, kind: &NodeKind, first: bool) -> Option<()> {
        let (release, class, each) = (self.release, kind.class, self.cpus_per_task());
        let (packing, beside) = (self.packing(class), self.sockets_beside(offer, kind, first));
        let is_bound = beside.contains(&true);
        if is_bound && (first || self.binding) {
            offer
                .cores
                .iter_mut()
                .zip(&beside)
                .filter(|(_, beside)| !**beside)
                .for_each(|(cores, _)| *cores = 0);
            // Older releases go by the cores alone: `-n4 --gpus-per-task=1 --mincpus=8` gets both sockets' GPUs.
            for ask in self.shape.gres.iter().filter(|ask| ask.per_task > 0 && release.gpus_cap_tasks) {
                let sockets = (0..beside.len()).filter(|&socket| beside[socket]).map(Some).chain([None]);
                let units =
                    sockets.map(|socket| units_on_socket(ask, kind, socket)).fold(0, u64::saturating_add);
                offer.tasks = offer.tasks.min(narrow(units / ask.per_task).max(1));
            }
        }
        let (free, needed) = (offer.cores.iter().sum::<u32>(), offer.gres_cpus);
        let (least_tasks, most_tasks) = self.tasks_on_node(class);
        let threads = if release.gpu_cpus_count_usable_threads {
            self.counted_threads(class)
        } else {
            class.cpus_per_core()
        };
        let per_core = self.tasks_per_core.unwrap_or(u32::MAX);
        let held = (packing.cpus_on(free) / each).min(free.saturating_mul(per_core));
        // Without threads, one task short goes unnoticed: `--gres=gpu:1 --ntasks-per-node=9` on sockets of 8 waits
        // for ever, and 10 runs. It is noticed in `--gpus=4 --ntasks-per-node=3 -c4`.
        let is_noticed = each > 1 && self.counts_gres_per_job() && self.shape.counts.tasks_per_node.is_some();
        let is_short = !self.overcommit()
            && held < least_tasks.saturating_sub((threads == 1 && !is_noticed).into()).max(1);
        if is_short || needed.div_ceil(threads) > free {
            return None;
        }
        offer.tasks = offer.tasks.min(held.max(1));
        let placed = if release.layout_can_fail { packing } else { self.packing_when_placed(class) };
        let for_tasks =
            placed.cores_for(offer.tasks.saturating_mul(each)).max(offer.tasks.div_ceil(per_core));
        let asks = self.shape.gres.iter().zip(&offer.gres);
        let tied = asks.map(|(ask, &units)| {
            let units = if ask.per_job > 0 { units.min(ask.per_job) } else { units };
            units.saturating_mul(self.cpus_tied_to(ask, first))
        });
        let tied = narrow(tied.fold(0, u64::saturating_add));
        // In older releases `-N2 --gpus=4 --ntasks-per-gpu=1` offers two CPUs a node, on the cores of four.
        let is_per_gpu = self.shape.desc.ntasks_per_tres.is_some();
        let for_gres = if self.binding || is_per_gpu && !release.job_gpus_reach_every_node {
            tied.max(needed)
        } else {
            needed
        };
        let for_gres = if first { for_gres.max(narrow(self.cpus_of_task_shares(offer))) } else { for_gres };
        // Enforced binding takes a core on each socket with GRES, and GRES without `Cores=` are on them all.
        // Older releases spare a job that gives its tasks both for each core and for each node.
        let is_counted = self.tasks_per_core.is_some() && self.shape.counts.tasks_per_node.is_some();
        // So do all releases one with `--gpus`, `--cpus-per-gpu` and tasks for each node or GPU.
        let has_job_cpus =
            self.shape.gres.iter().any(|ask| ask.per_job > 0 && ask.per_task == 0 && ask.cpus_each > 0);
        let has_sockets = self.binding
            && !(has_job_cpus && (is_per_gpu || self.shape.counts.tasks_per_node.is_some()))
            && (needed == 0 && !is_counted || release.gpu_cpus_always_allocated);
        let sockets = offer.cores.iter().filter(|&&cores| has_sockets && cores > 0).count() as u32;
        let wanted = for_tasks.max(for_gres.div_ceil(threads)).max(sockets).min(free);
        // It counts every thread of them. `-c9` is refused on 16 cores of two, if memory goes by the 27 CPUs of tasks.
        let is_trimmed =
            self.tasks_per_core.is_some() || self.consumes_memory && self.size.memory.per_cpu().is_some();
        if self.binding && is_trimmed && wanted.saturating_mul(self.counted_threads(class)) > kind.cpus {
            return None;
        }
        // With that or with CPUs per GPU, a job has every core that was set aside: a whole socket, if it gave no
        // task count. An overcommitted job has no such bound.
        let is_open = self.overcommit() && most_tasks == u32::MAX && tied == 0;
        let has_all = release.gpu_cpus_always_allocated && (self.binding || needed > 0) && !is_open;
        // Tasks too few for `--gpus` and `--cpus-per-gpu` round nothing up: under CR_CPU, `-n1 --gpus=1` can have three.
        // Nor do overcommitted ones.
        let are_few = offer.tasks.saturating_mul(each) < needed && self.shape.desc.ntasks_per_core.is_none();
        let is_exact = (are_few || self.overcommit() && self.size.pn_min_cpus <= needed)
            && !self.binding
            && has_job_cpus;
        offer.gres_cpus = match has_all {
            true if is_exact => needed,
            true if self.counts_gres_per_job() => {
                wanted.saturating_mul(packing.threads.min(self.counted_threads(class)))
            }
            true => wanted.saturating_mul(packing.threads),
            false => 0,
        };

        // Under CR_Socket all the cores stay on offer: `-n16 --gpus=1 --cpus-per-gpu=2` fits one socket.
        let keeps_cores = self.unit == Unit::Socket && release.whole_sockets_stay_on_offer;
        let (per_task, of_tasks) = (self.counts_gres_per_task(), offer.tasks.saturating_mul(each));
        let all_threads = wanted.saturating_mul(self.counted_threads(class));
        let cpus = if keeps_cores && !per_task {
            if needed > 0 { packing.cpus_on(free) / each * each } else { of_tasks }
        } else if needed > 0 && (release.gpu_cpus_always_allocated || each == 1) {
            // Beside CPUs per GPU every thread counts: `-n5 --cpus-per-gpu=4 --ntasks-per-core=1` gets too few cores.
            all_threads
        } else if self.select.one_task_per_core
            && self.shape.desc.ntasks_per_core.or(self.shape.desc.ntasks_per_tres).is_none()
            && (each == 1 || !self.counts_gres_per_job())
            && (release.gpu_cpus_always_allocated || !self.binding && needed == 0 && each == 1)
        {
            // So it does under CR_ONE_TASK_PER_CORE: `-n9 --gres=gpu:1` takes a socket of 8 cores, and is held.
            // Not so for `-n6 -c3 --gpus-per-task=1`, whose tasks keep the spare thread of their cores.
            all_threads / each * each
        } else if !release.gpu_cpus_always_allocated {
            if is_per_gpu && needed == 0 { of_tasks } else { of_tasks.max(for_gres) }
        } else if is_per_gpu {
            of_tasks.max(self.size.pn_min_cpus).max(self.gres_cpus_per_node).min(packing.cpus_on(wanted))
        } else if per_task || offer.is_tied {
            // `-N2 -n6 --gpus=2` has three tasks on each node, and leaves a thread of each idle.
            of_tasks
        } else {
            // A spare thread counts if it makes a whole task that the job may put there.
            (packing.cpus_on(wanted) / each * each)
                .min(most_tasks.saturating_mul(each).max(self.size.pn_min_cpus))
        };
        // CPUs go a core at a time, so an odd count stays odd: 63 become 15, and not the 16 that a GPU may need.
        let is_odd = release.cpus_cut_by_whole_cores
            && (self.unit == Unit::Cpu || packing.threads > 1 && self.tasks_per_core.is_none());
        let short = if is_odd { offer.cpus.next_multiple_of(threads) - offer.cpus } else { 0 };
        let on_cores = wanted.saturating_mul(threads).saturating_sub(short);
        offer.cpus = offer.cpus.min(cpus.max(offer.gres_cpus).max(needed)).min(if short > 0 {
            on_cores
        } else {
            u32::MAX
        });
        if !keeps_cores {
            keep_cores_beside(&mut offer.cores, wanted, if is_bound { &beside } else { &[] });
        }
        let can_make_up = self.counts_gres_per_job() && self.shape.counts.max_nodes != Some(1);
        (short == 0 || offer.cpus >= needed || can_make_up).then_some(())
    }
}

/// Cuts the cores to `count`, taking those of the other sockets first.
fn keep_cores_beside(cores: &mut PerSocket<u32>, count: u32, beside: &[bool]) {
    let mut spare = cores.iter().sum::<u32>() - count;
    for (cores, _) in cores.iter_mut().zip(beside).rev().filter(|(_, beside)| !**beside) {
        let dropped = spare.min(*cores);
        (*cores, spare) = (*cores - dropped, spare - dropped);
    }
    // Odd cores are left on the last sockets, which shows in the memory of `-c9 --gpus=1` under CR_Socket.
    cores.reverse();
    *cores = deal_cores(count, cores);
    cores.reverse();
}
