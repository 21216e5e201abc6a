//! Matching a node's cores and tasks to the GRES that a job would have there, and to the sockets that those are on.

use std::cmp::Reverse;

use smallvec::smallvec;

use super::capacity::NodeKind;
use super::gres::GresSupply;
use super::offer::{ANY, Offer, Progress};
use crate::model::gres::GresAsk;
use crate::model::select::{Demand, PerSocket, deal_cores};
use crate::site::{NodeClass, Unit};
use crate::slurm::number::narrow;

/// An offer while the job's GRES are applied to it, one after another.
struct GresOffer<'a> {
    demand: &'a Demand<'a>,
    class: &'a NodeClass,
    progress: Progress<'a>,
    offer: Offer,
    threads: u32,
    least_tasks: u32,
    /// Sockets whose GRES the job will use.
    needed: PerSocket<bool>,
    gres_cores: Option<u32>,
}

impl Demand<'_> {
    pub(super) fn cut_to_gres(
        &self,
        mut offer: Offer,
        &NodeKind { class, ref capacity, .. }: &NodeKind,
        least_tasks: u32,
        progress: Progress,
    ) -> Option<Offer> {
        let threads = if self.release.gpu_cpus_count_usable_threads {
            self.counted_threads(class)
        } else {
            class.cpus_per_core()
        };
        let needed = smallvec![false; offer.cores.len()];
        capacity.gres.iter().for_each(|supply| offer.gres.push(supply.total));
        let mut cut = GresOffer {
            demand: self,
            class,
            progress,
            offer,
            threads,
            least_tasks,
            needed,
            gres_cores: None,
        };
        // Devices go first: they decide which sockets are used.
        for devices in [true, false] {
            for (index, (ask, supply)) in self.shape.gres.iter().zip(&capacity.gres).enumerate() {
                let is_device = ask.is_gpu() || ask.is_shared() || !supply.near.is_empty();
                if is_device == devices && (is_device || self.release.counted_gres_shape_offers) {
                    let found = progress.gres_found.get(index).copied().unwrap_or(0);
                    cut.offer.gres[index] = cut.apply(ask, supply, found)?;
                }
            }
        }
        Some(cut.finish()).filter(|offer| offer.cpus > 0)
    }
}

impl GresOffer<'_> {
    fn total_cores(&self) -> u32 {
        self.offer.cores.iter().sum()
    }

    fn cores_off_gres_sockets(&mut self) -> impl Iterator<Item = &mut u32> {
        self.offer.cores.iter_mut().zip(&self.needed).filter(|(_, needed)| !**needed).map(|(cores, _)| cores)
    }

    fn keeps_to_gres_sockets(&self) -> bool {
        self.demand.binding || self.progress.first_pass
    }

    fn cap_cpus_to_cores(&mut self) {
        let excess = self.offer.cpus.saturating_sub(self.total_cores().saturating_mul(self.threads));
        let step = if self.demand.release.cpus_cut_by_whole_cores { self.threads } else { 1 };
        self.offer.cpus = self.offer.cpus.saturating_sub(excess.div_ceil(step).saturating_mul(step));
    }

    /// Cuts the offer to one GRES, and returns how many units of it the node would give.
    fn apply(&mut self, ask: &GresAsk, supply: &GresSupply, found: u64) -> Option<u64> {
        let demand = self.demand;
        let most = self.most_units(ask, supply, found)?;
        let each = self.cpus_each(ask, self.progress.first_pass);
        let (reachable, sockets) = self.mark_sockets(ask, supply, most, each);
        let served = u64::from(self.offer.cpus).checked_div(each);
        let mut units = reachable;
        if demand.release.gpus_cap_tasks || served.is_some() {
            units = units.min(most.unwrap_or(u64::MAX)).min(served.unwrap_or(u64::MAX));
        }
        if demand.release.gpus_cap_tasks && ask.per_node > 0 {
            units = units.min(ask.per_node);
        }
        if units < ask.per_node.max(ask.per_task).max(1) {
            return None;
        }
        self.limit_tasks(ask, supply, &mut units, each)?;
        if self.keeps_to_gres_sockets() {
            self.cores_off_gres_sockets().for_each(|cores| *cores = 0);
            self.cap_cpus_to_cores();
        }
        if self.offer.tasks != ANY {
            let cores = self.cores_needed(ask, &mut units, each, sockets)?;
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
        let by_default = |ask: &GresAsk| ask.tasks_each == 0 && self.demand.cpus_per_unit(ask) > 0;
        self.demand.shape.gres.iter().any(|ask| ask.cpus_each > 0 || by_default(ask))
    }

    /// The most units worth taking here, leaving one for each node still to come; `None` if that is too few.
    fn most_units(&mut self, ask: &GresAsk, supply: &GresSupply, found: u64) -> Option<Option<u64>> {
        let release = self.demand.release;
        let sockets = u64::from(self.demand.shape.counts.sockets_per_node.unwrap_or(1).max(1));
        let on_sockets = ask.per_socket.saturating_mul(sockets);
        let mut left = match ask.per_job.saturating_sub(found) {
            left if !release.gpus_cap_tasks => Some(left),
            0 if ask.per_job == 0 => None,
            0 => Some(if ask.per_node > 0 { ask.per_node } else { on_sockets.max(ask.per_task).max(1) }),
            left => left.checked_sub(u64::from(self.progress.nodes_left.max(1)) - 1),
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
    fn cpus_each(&self, ask: &GresAsk, first_pass: bool) -> u64 {
        let (stated, per_task) = (self.demand.cpus_with_unit(ask), u64::from(self.demand.cpus_per_task()));
        let guesses = stated == 0 && first_pass && self.demand.release.gpus_cap_tasks && !ask.is_shared();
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
    fn mark_sockets(
        &mut self,
        ask: &GresAsk,
        supply: &GresSupply,
        most: Option<u64>,
        each: u64,
    ) -> (u64, u32) {
        let least_cores = self.least_tasks.saturating_mul(self.demand.cpus_per_task()).div_ceil(self.threads);
        let enough = [most, Some(ask.per_node).filter(|&count| count > 0)].into_iter().flatten().min();
        let mut order: PerSocket<(usize, u32)> = self.offer.cores.iter().copied().enumerate().collect();
        order.sort_by_key(|&(_, cores)| Reverse(cores));
        let (mut reachable, mut marked, mut satisfied) = (supply.anywhere, 0, false);
        for (socket, mut cores) in order {
            let served = (u64::from(cores) * u64::from(self.threads))
                .checked_div(each)
                .filter(|_| self.keeps_to_gres_sockets());
            // With binding or a count per socket, a socket that the first pass found too small stays written off.
            let written_off = (self.demand.binding || ask.per_socket > 0)
                && supply.anywhere == 0
                && u64::from(cores) * u64::from(self.threads)
                    < self.cpus_each(ask, true).saturating_mul(ask.per_socket.max(1));
            let here = if written_off { 0 } else { supply.near(socket).min(served.unwrap_or(u64::MAX)) };
            if self.progress.first_pass && supply.anywhere.saturating_add(here) < ask.per_socket.max(1) {
                cores -= cores.min(self.total_cores().saturating_sub(least_cores));
                self.offer.cores[socket] = cores;
                self.cap_cpus_to_cores();
            }
            if cores == 0 && self.keeps_to_gres_sockets() {
                continue;
            }
            reachable = reachable.saturating_add(here);
            let useful = here > 0 || !self.demand.release.gpus_cap_tasks;
            if supply.anywhere > 0 || useful && !satisfied {
                self.needed[socket] = true;
                marked += 1;
            }
            satisfied |= enough.is_some_and(|enough| reachable >= enough);
        }
        (reachable, marked)
    }

    /// No more tasks than the units can serve, and no more units than the tasks can use.
    fn limit_tasks(&mut self, ask: &GresAsk, supply: &GresSupply, units: &mut u64, each: u64) -> Option<()> {
        let (demand, tasks) = (self.demand, &mut self.offer.tasks);
        let per_task = u64::from(demand.cpus_per_task());
        let coupled = demand.release.gpus_cap_tasks;
        if coupled && each > 0 {
            let cpus = each.saturating_mul(*units);
            let too_few = cpus < (u64::from(self.least_tasks) * per_task).max(demand.size.pn_min_cpus.into());
            *tasks = if too_few { self.least_tasks } else { (*tasks).min(narrow(cpus / per_task)) };
        }
        let for_tasks = supply.most.filter(|_| ask.is_shared()).unwrap_or(*units);
        if let Some(served) = for_tasks.checked_div(ask.per_task) {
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
    fn cores_needed(&mut self, ask: &GresAsk, units: &mut u64, each: u64, sockets: u32) -> Option<u32> {
        let demand = self.demand;
        let (threads, available) = (demand.counted_threads(self.class), self.total_cores());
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
                *units = (*units).min(ask.units_for_tasks(self.offer.tasks).unwrap_or(u64::MAX));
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
        for cores in self.cores_off_gres_sockets() {
            let given = spare.min(*cores);
            (*cores, spare) = (*cores - given, spare - given);
        }
        if spare > 0 {
            // The last sockets keep the odd cores.
            self.offer.cores.reverse();
            self.offer.cores = deal_cores(keep, &self.offer.cores);
            self.offer.cores.reverse();
        }
        self.cap_cpus_to_cores();
    }

    fn finish(mut self) -> Offer {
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
        Offer { gres_cpus: gres_cores.saturating_mul(demand.threads(self.class)), ..self.offer }
    }
}
