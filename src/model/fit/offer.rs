//! What a node offers a job in one pass of the search: its capacity, cut to the tasks and GRES it would hold.

use std::cmp::Reverse;

use super::pool::Kind;
use super::supply::Supply;
use super::{Demand, PerGres, PerSocket};
use crate::model::gres::GresAsk;
use crate::site::{NodeClass, Unit};
use crate::slurm::number::narrow;

/// No limit on tasks, which only `--overcommit` allows.
const ANY: u32 = u32::MAX;

#[derive(Debug, Clone)]
pub(super) struct Offer {
    pub cpus: u32,
    pub tasks: u32,
    pub cores: PerSocket<u32>,
    pub gres: PerGres<u64>,
    /// The CPUs that the node's GRES need, however few tasks it gets.
    pub gres_cpus: u32,
}

/// Where the search stands when it asks for an offer.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pass<'p> {
    /// The first pass keeps to the sockets that the job's GRES are on, even where nothing binds it to them.
    pub first: bool,
    pub nodes_left: u32,
    /// Job-wide GRES found so far.
    pub found: &'p [u64],
}

/// An offer while the job's GRES are applied to it, one after another.
struct Draft<'a> {
    demand: &'a Demand<'a>,
    pass: Pass<'a>,
    offer: Offer,
    threads: u32,
    least_tasks: u32,
    /// Sockets whose GRES the job will use.
    needed: PerSocket<bool>,
    gres_cores: Option<u32>,
}

impl Demand<'_> {
    pub(super) fn offer(&self, kind: &Kind, pass: Pass) -> Option<Offer> {
        let capacity = &kind.capacity;
        let mut offer = Offer {
            cpus: capacity.cpus,
            tasks: ANY,
            cores: capacity.cores.clone(),
            gres: PerGres::new(),
            gres_cpus: 0,
        };
        if self.linear {
            return Some(offer);
        }
        let (least_tasks, most_tasks) = self.task_range(kind.class);
        offer.tasks =
            if self.overcommit() { most_tasks } else { most_tasks.min(capacity.cpus / self.cpus_per_task()) };
        if offer.tasks == 0
            || capacity.cpus == 0
            || !self.overcommit() && capacity.cpus / self.cpus_per_task() < least_tasks
        {
            return None;
        }
        if self.shape.gres.is_empty() {
            return Some(offer);
        }

        let threads = if self.release.gpu_cpus_count_usable_threads {
            self.counted_threads(kind.class)
        } else {
            kind.class.cpus_per_core()
        };
        let needed = offer.cores.iter().map(|_| false).collect();
        offer.gres = capacity.gres.iter().map(|supply| supply.total).collect();
        let mut draft = Draft {
            demand: self,
            pass,
            offer,
            threads,
            least_tasks: least_tasks.max(1),
            needed,
            gres_cores: None,
        };
        // Devices go first: they decide which sockets are used.
        for devices in [true, false] {
            for (index, (ask, supply)) in self.shape.gres.iter().zip(&capacity.gres).enumerate() {
                let is_device = ask.is_gpu() || ask.is_shared() || !supply.near.is_empty();
                if is_device == devices && (is_device || self.release.counted_gres_shape_offers) {
                    let count =
                        draft.apply(ask, supply, kind.class, pass.found.get(index).copied().unwrap_or(0))?;
                    *draft.offer.gres.get_mut(index)? = count;
                }
            }
        }
        Some(draft.finish(kind.class)).filter(|offer| offer.cpus > 0)
    }

    /// The fewest and the most tasks that the job's options allow on one node.
    fn task_range(&self, class: &NodeClass) -> (u32, u32) {
        let counts = &self.shape.counts;
        let nodes = self.shape.min_nodes().max(1);
        let fixed_nodes = counts.max_nodes == Some(nodes);
        let (least, most) = if let Some(tasks) = counts.tasks_per_node {
            (tasks, tasks)
        } else if let Some(tasks) = counts.tasks_per_socket {
            (tasks, tasks.saturating_mul(class.sockets))
        } else if let Some(tasks) = self.tasks_per_core {
            (tasks, tasks.saturating_mul(class.cores().saturating_sub(class.core_spec_count)))
        } else if let (Some(per_gpu), Some(tasks)) = (self.shape.desc.ntasks_per_tres, self.tasks) {
            if fixed_nodes || !self.release.tasks_per_gpu_span_nodes {
                (tasks / nodes, tasks / nodes)
            } else {
                (per_gpu, tasks)
            }
        } else {
            match self.tasks {
                Some(tasks) if counts.max_nodes == Some(1) => (tasks, tasks),
                Some(tasks) if tasks == 1 || tasks == nodes && fixed_nodes => (1, 1),
                _ => (1, ANY),
            }
        };
        (
            least,
            self.tasks
                .filter(|_| self.release.offers_capped_by_job_tasks)
                .map_or(most, |tasks| most.min(tasks)),
        )
    }
}

impl Draft<'_> {
    fn total_cores(&self) -> u32 {
        self.offer.cores.iter().sum()
    }

    fn keeps_to_gres_sockets(&self) -> bool {
        self.demand.binding || self.pass.first
    }

    fn cap_cpus_to_cores(&mut self) {
        let excess = self.offer.cpus.saturating_sub(self.total_cores().saturating_mul(self.threads));
        let step = if self.demand.release.cpus_cut_by_whole_cores { self.threads } else { 1 };
        self.offer.cpus = self.offer.cpus.saturating_sub(excess.div_ceil(step).saturating_mul(step));
    }

    /// Cuts the offer to one GRES, and returns how many units of it the node would give.
    fn apply(&mut self, ask: &GresAsk, supply: &Supply, class: &NodeClass, found: u64) -> Option<u64> {
        let demand = self.demand;
        let most = self.most_units(ask, supply, found)?;
        let each = self.cpus_each(ask, self.pass.first);
        let (reachable, sockets) = self.mark_sockets(ask, supply, most, each);
        let served = u64::from(self.offer.cpus).checked_div(each);
        let per_node = Some(ask.per_node).filter(|&count| count > 0);
        let caps = match served {
            _ if demand.release.gpus_cap_tasks => [most, served, per_node],
            Some(_) => [most, served, None],
            None => [None; 3],
        };
        let mut units = caps.into_iter().flatten().fold(reachable, u64::min);
        if units < ask.per_node.max(ask.per_task).max(1) {
            return None;
        }
        self.limit_tasks(ask, supply, &mut units, each)?;
        if self.keeps_to_gres_sockets() {
            self.offer
                .cores
                .iter_mut()
                .zip(&self.needed)
                .filter(|(_, needed)| !**needed)
                .for_each(|(cores, _)| *cores = 0);
            self.cap_cpus_to_cores();
        }
        if self.offer.tasks != ANY {
            let cores = self.cores_needed(ask, class, &mut units, each, sockets)?;
            self.release_spare_cores(cores);
            if demand.binding || demand.release.gpu_cpus_always_allocated && self.is_sized_by_gres() {
                self.gres_cores = Some(self.gres_cores.map_or(cores, |known| known.min(cores)));
            }
        }
        let total = supply.total.min(u64::from(self.offer.cpus).checked_div(each).unwrap_or(u64::MAX));
        let trimmed = self.offer.tasks != ANY && demand.release.gpus_cap_tasks;
        (total >= ask.per_node.max(ask.per_task)).then_some(if trimmed { total.min(units) } else { total })
    }

    /// Whether `--cpus-per-gpu` or DefCpuPerGPU decides the job's CPUs.
    fn is_sized_by_gres(&self) -> bool {
        self.demand
            .shape
            .gres
            .iter()
            .any(|ask| ask.cpus_each > 0 || ask.tasks_each == 0 && self.demand.cpus_per_unit(ask) > 0)
    }

    /// The most units worth taking here, leaving one for each node still to come; `None` if that is too few.
    fn most_units(&mut self, ask: &GresAsk, supply: &Supply, found: u64) -> Option<Option<u64>> {
        let release = self.demand.release;
        let sockets = u64::from(self.demand.shape.counts.sockets_per_node.unwrap_or(1).max(1));
        let on_sockets = ask.per_socket.saturating_mul(sockets);
        let mut left = match ask.per_job.saturating_sub(found) {
            left if !release.gpus_cap_tasks => Some(left),
            0 if ask.per_job == 0 => None,
            0 => Some(if ask.per_node > 0 { ask.per_node } else { on_sockets.max(ask.per_task).max(1) }),
            left => left.checked_sub(u64::from(self.pass.nodes_left.max(1)) - 1),
        };
        if release.offers_capped_by_job_tasks && ask.per_task > 0 && self.offer.tasks != ANY {
            let for_tasks = |tasks: u32| ask.per_task.saturating_mul(tasks.into());
            let known = left.unwrap_or(u64::MAX);
            if for_tasks(self.least_tasks) > known {
                return None;
            }
            left = Some(known.min(for_tasks(self.offer.tasks)));
        }
        let most = supply.most.map(|most| left.filter(|&left| left > 0).map_or(most, |left| left.min(most)));
        most.is_none_or(|most| most >= ask.per_node.max(on_sockets)).then_some(most)
    }

    /// The CPUs that go with each unit. The first pass guesses an even share where the job does not say.
    fn cpus_each(&self, ask: &GresAsk, first: bool) -> u64 {
        let (stated, per_task) = (self.demand.cpus_with_unit(ask), u64::from(self.demand.cpus_per_task()));
        let guesses = stated == 0 && first && self.demand.release.gpus_cap_tasks && !ask.is_shared();
        match (self.demand.tasks.map(u64::from), ask.per_job) {
            (Some(tasks @ 1..), units @ 1..) if guesses && tasks % units == 0 => {
                (tasks / units).saturating_mul(per_task)
            }
            (Some(tasks @ 1..), units @ 1..)
                if guesses && units % tasks == 0 && per_task % (units / tasks) == 0 =>
            {
                per_task / (units / tasks)
            }
            _ => stated,
        }
    }

    /// Marks the sockets whose units the job would use, those with most cores first.
    /// Returns the units within reach and the number of sockets marked.
    fn mark_sockets(&mut self, ask: &GresAsk, supply: &Supply, most: Option<u64>, each: u64) -> (u64, u32) {
        let least_cores = self.least_tasks.saturating_mul(self.demand.cpus_per_task()).div_ceil(self.threads);
        let enough = [most, Some(ask.per_node).filter(|&count| count > 0)].into_iter().flatten().min();
        let mut order: PerSocket<(usize, u32)> = self.offer.cores.iter().copied().enumerate().collect();
        order.sort_by_key(|&(_, cores)| Reverse(cores));
        let (mut reachable, mut marked, mut satisfied) = (supply.anywhere, 0, false);
        for (socket, mut cores) in order {
            let served = (u64::from(cores) * u64::from(self.threads))
                .checked_div(each)
                .filter(|_| self.keeps_to_gres_sockets());
            // With binding, a socket that the first pass found too small for one unit stays written off.
            let written_off = self.demand.binding
                && supply.anywhere == 0
                && u64::from(cores) * u64::from(self.threads) < self.cpus_each(ask, true);
            let here = if written_off { 0 } else { supply.near(socket).min(served.unwrap_or(u64::MAX)) };
            if self.pass.first && supply.anywhere.saturating_add(here) < ask.per_socket.max(1) {
                cores -= cores.min(self.total_cores().saturating_sub(least_cores));
                self.offer.cores.get_mut(socket).into_iter().for_each(|kept| *kept = cores);
                self.cap_cpus_to_cores();
            }
            if cores == 0 && self.keeps_to_gres_sockets() {
                continue;
            }
            reachable = reachable.saturating_add(here);
            let useful = here > 0 || !self.demand.release.gpus_cap_tasks;
            if supply.anywhere > 0 || useful && !satisfied {
                self.needed.get_mut(socket).into_iter().for_each(|needed| *needed = true);
                marked += 1;
            }
            satisfied |= enough.is_some_and(|enough| reachable >= enough);
        }
        (reachable, marked)
    }

    /// No more tasks than the units can serve, and no more units than the tasks can use.
    fn limit_tasks(&mut self, ask: &GresAsk, supply: &Supply, units: &mut u64, each: u64) -> Option<()> {
        let (demand, tasks) = (self.demand, &mut self.offer.tasks);
        let per_task = u64::from(demand.cpus_per_task());
        let coupled = demand.release.gpus_cap_tasks;
        if coupled && each > 0 {
            let cpus = each.saturating_mul(*units);
            let too_few = cpus < (u64::from(self.least_tasks) * per_task).max(demand.size.pn_min_cpus.into());
            *tasks = if too_few { self.least_tasks } else { (*tasks).min(narrow(cpus / per_task)) };
        }
        if let Some(served) =
            (if ask.is_shared() { supply.most.unwrap_or(*units) } else { *units }).checked_div(ask.per_task)
        {
            *tasks = (*tasks).min(narrow(served));
            if coupled && ask.per_node == 0 {
                *units = (*units).min(ask.per_task.saturating_mul((*tasks).into()));
            }
        }
        if coupled && ask.tasks_each > 0 {
            let used = (*units).min(u64::from(*tasks) / ask.tasks_each);
            *tasks = narrow(used * ask.tasks_each);
            if ask.per_node == 0 {
                *units = used;
            }
        }
        if *tasks != ANY {
            *tasks -= *tasks % self.least_tasks;
        }
        (*tasks > 0).then_some(())
    }

    /// The cores that the tasks and the units need between them; `None` if the node has fewer.
    fn cores_needed(
        &mut self,
        ask: &GresAsk,
        class: &NodeClass,
        units: &mut u64,
        each: u64,
        sockets: u32,
    ) -> Option<u32> {
        let demand = self.demand;
        let (threads, available) = (demand.counted_threads(class), self.total_cores());
        let width = match demand.tasks_per_core {
            Some(1) => demand.cpus_per_task().div_ceil(threads).saturating_mul(threads),
            _ => demand.cpus_per_task(),
        };
        let room = available.saturating_mul(threads) / width;
        let mut cores = if room >= self.least_tasks {
            self.offer.tasks.min(room).saturating_mul(width).div_ceil(threads)
        } else {
            // Slurm then settles for one task fewer than the job needs here, if that many CPUs are there as cores.
            (self.least_tasks - 1).saturating_mul(width)
        };
        if self.offer.tasks > room {
            self.offer.tasks = room.max(self.least_tasks - 1);
            if demand.release.gpus_cap_tasks && ask.per_node == 0 {
                *units = (*units).min(units_for_tasks(ask, self.offer.tasks).unwrap_or(u64::MAX));
            }
        }
        if each > 0 {
            let count = [
                ask.per_node,
                ask.per_socket.saturating_mul(sockets.into()),
                ask.per_task.saturating_mul(self.offer.tasks.into()),
                *units,
            ];
            let cpus = narrow(count.into_iter().find(|&count| count > 0).unwrap_or(1).saturating_mul(each));
            if demand.release.gpus_cap_tasks {
                self.offer.tasks = self.offer.tasks.min(cpus);
            }
            cores = cores.max(cpus.div_ceil(self.threads));
        }
        if demand.binding {
            cores = cores.max(sockets);
        }
        let over_cpus = demand.binding && cores.saturating_mul(threads) > self.offer.cpus;
        (self.offer.tasks > 0 && cores <= available && !over_cpus).then_some(cores)
    }

    /// Gives back the cores beyond `keep`: from sockets without the job's GRES, then evenly from the rest.
    fn release_spare_cores(&mut self, keep: u32) {
        if self.demand.unit == Unit::Socket && self.demand.release.gpus_cap_tasks {
            return;
        }
        let mut spare = self.total_cores().saturating_sub(keep);
        for (cores, _) in self.offer.cores.iter_mut().zip(&self.needed).filter(|(_, needed)| !**needed) {
            let given = spare.min(*cores);
            (*cores, spare) = (*cores - given, spare - given);
        }
        if spare > 0 {
            // The last sockets keep the odd cores.
            self.offer.cores.reverse();
            self.offer.cores = super::spread(keep, &self.offer.cores);
            self.offer.cores.reverse();
        }
        self.cap_cpus_to_cores();
    }

    fn finish(mut self, class: &NodeClass) -> Offer {
        let (demand, gres_cores) = (self.demand, self.gres_cores.unwrap_or(0));
        if !self.is_sized_by_gres() && (demand.cpus_per_task() > 1 || !demand.select.one_task_per_core) {
            let for_gres = if demand.release.gpu_cpus_always_allocated {
                gres_cores.saturating_mul(self.threads)
            } else {
                0
            };
            self.offer.cpus =
                self.offer.cpus.min(self.offer.tasks.saturating_mul(demand.cpus_per_task()).max(for_gres));
        }
        Offer { gres_cpus: gres_cores.saturating_mul(demand.threads(class)), ..self.offer }
    }
}

/// The units that so many tasks use, where the job ties the two together.
pub(super) fn units_for_tasks(ask: &GresAsk, tasks: u32) -> Option<u64> {
    match ask.per_task {
        0 => u64::from(tasks).checked_div(ask.tasks_each),
        each => Some(each.saturating_mul(tasks.into())),
    }
}
