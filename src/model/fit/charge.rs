//! The CPUs, memory and GRES that a laid-out job holds.

use super::capacity::free_memory;
use super::cores::Seating;
use super::layout::Seats;
use super::supply::free_devices;
use super::{Demand, Miss, PerGres, PerSocket};
use crate::job::{CoreSpec, Memory};
use crate::model::Share;
use crate::model::gres::GresAsk;
use crate::model::vacancy::add_gres;
use crate::site::{HeldGres, NodeClass, Unit};
use crate::slurm::number::narrow;

#[derive(Debug, Default)]
pub(in crate::model) struct Placement {
    pub shares: Vec<Share>,
    pub nodes: u32,
    pub cpus: u32,
    pub tasks: u32,
    pub memory_mib: u64,
    pub gres: Vec<HeldGres>,
}

/// Like nodes, with the cores and GRES that each has been given.
#[derive(Debug, Clone)]
struct Holding<'c> {
    seats: Seats<'c>,
    cores: PerSocket<u32>,
    cpus: u32,
    /// The CPUs that per-CPU memory goes by, before idle threads come off.
    cpus_with_memory: u32,
    /// The tasks that Slurm finds a place for when it hands out per-task GRES.
    located: u32,
    units: PerGres<u64>,
}

impl Demand<'_> {
    /// Fails if something that the search did not count turns out not to be there.
    pub(super) fn charge(&self, layout: &[Seats]) -> Result<Placement, Miss> {
        let mut holdings =
            layout.iter().map(|seats| self.hold(seats)).collect::<Option<Vec<_>>>().ok_or(Miss::Cores)?;
        if self.release.layout_can_fail
            && !self.overcommit()
            && self.shape.gres.iter().any(|ask| ask.per_task > 0)
        {
            let located =
                holdings.iter().map(|holding| u64::from(holding.located) * u64::from(holding.seats.len()));
            if located.fold(0, u64::saturating_add) < self.tasks.unwrap_or(0).into() {
                return Err(Miss::Layout);
            }
        }
        // A node that MinNodes added and that got no task has no core to give its GRES to.
        let coreless = holdings.iter().any(|holding| holding.cpus == 0) && !self.seats_in_blocks();
        if coreless && self.release.layout_can_fail && !self.shape.gres.is_empty() {
            return Err(Miss::Layout);
        }
        for (index, ask) in
            self.shape.gres.iter().enumerate().filter(|(_, ask)| is_job_wide(ask) && !self.linear)
        {
            self.divide(ask, index, &mut holdings).ok_or(Miss::Layout)?;
        }
        let mut placement = Placement::default();
        for holding in &holdings {
            let (seats, count) = (&holding.seats, holding.seats.len());
            let gres = self.devices(holding);
            let memory_mib = self.memory(holding, &gres).ok_or(Miss::Layout)?;
            placement.nodes += count;
            placement.cpus = placement.cpus.saturating_add(holding.cpus.saturating_mul(count));
            placement.tasks = placement.tasks.saturating_add(seats.tasks.saturating_mul(count));
            placement.memory_mib =
                placement.memory_mib.saturating_add(memory_mib.saturating_mul(count.into()));
            gres.iter().for_each(|held| add_gres(&mut placement.gres, held, count.into()));
            let share = Share {
                nodes: seats.nodes.clone().into(),
                class: seats.kind.class_id,
                cpus: holding.cpus,
                tasks: seats.tasks,
                memory_mib,
                gres,
            };
            match placement.shares.last_mut() {
                Some(last)
                    if (last.class, last.cpus, last.tasks, last.memory_mib, &last.gres)
                        == (share.class, share.cpus, share.tasks, share.memory_mib, &share.gres) =>
                {
                    last.nodes = last.nodes.union(&share.nodes);
                }
                _ => placement.shares.push(share),
            }
        }
        // Without a task option, what was laid out only stood for CPUs.
        placement.tasks = match (self.shape.counts.tasks_per_node, self.tasks) {
            (Some(_), _) if !self.overcommit() => placement.tasks,
            (_, tasks) => tasks.unwrap_or(placement.nodes),
        };
        Ok(placement)
    }

    fn hold<'c>(&self, seats: &Seats<'c>) -> Option<Holding<'c>> {
        let (class, offer) = (seats.kind.class, &seats.pick.offer);
        let (cores, cpus, unrecorded) = if self.whole_nodes {
            (self.schedulable_cores(class), if self.linear { class.cpus } else { class.usable_cpus() }, 0)
        } else {
            let wanted =
                seats.tasks.saturating_mul(self.cpus_per_task()).max(offer.gres_cpus).min(seats.room);
            let Seating { cores, unrecorded } = self.seat(class, wanted, &offer.cores)?;
            let touched = cores.iter().map(|&cores| {
                if self.unit == Unit::Socket && cores > 0 { class.cores_per_socket } else { cores }
            });
            let cpus = if self.unit == Unit::Cpu {
                wanted
            } else {
                touched.sum::<u32>().saturating_mul(class.cpus_per_core())
            };
            (cores, cpus, unrecorded)
        };
        let sockets = cores.iter().filter(|&&cores| cores > 0).count() as u64;
        let cpus_with_memory = cpus.saturating_sub(unrecorded.saturating_mul(class.cpus_per_core()));
        let located = self.located_tasks(seats, &cores, cpus_with_memory);
        let present = |ask: &GresAsk| class.gres(ask.name).map_or(0, |gres| gres.count(ask.kind));
        let units = |ask: &GresAsk| match ask {
            GresAsk { per_node: count @ 1.., .. } => *count,
            GresAsk { per_socket: count @ 1.., .. } => {
                let asked =
                    self.shape.counts.sockets_per_node.filter(|_| !is_unbound(ask, class)).unwrap_or(0);
                count.saturating_mul(sockets.max(asked.into())).min(present(ask))
            }
            _ => ask.per_task.saturating_mul(located.into()).min(present(ask)),
        };
        Some(Holding {
            seats: seats.clone(),
            cores,
            cpus,
            cpus_with_memory,
            located,
            units: self.shape.gres.iter().map(units).collect(),
        })
    }

    /// Per-task GRES go by the tasks that the node's cores seem to hold, which can be fewer than were laid out.
    fn located_tasks(&self, seats: &Seats, cores: &[u32], cpus: u32) -> u32 {
        let class = seats.kind.class;
        let threads =
            if self.release.layout_can_fail { self.counted_threads(class) } else { class.cpus_per_core() };
        let stride = if self.release.gpu_tasks_need_a_thread_each { threads } else { class.cpus_per_core() };
        let width = (cpus / seats.tasks.max(1)).max(1);
        let on_socket = |&cores: &u32| {
            let cores = if self.unit == Unit::Socket && cores > 0 { class.cores_per_socket } else { cores };
            let tasks = match self.tasks_per_core.unwrap_or(threads / width) {
                0 => cores.div_ceil((width / stride).max(1)),
                each => cores.saturating_mul(each),
            };
            tasks.min(self.shape.counts.tasks_per_socket.unwrap_or(u32::MAX))
        };
        let limit = self.shape.counts.tasks_per_node.unwrap_or(seats.tasks);
        if self.overcommit() {
            seats.tasks
        } else {
            cores.iter().map(on_socket).fold(0, u32::saturating_add).min(limit)
        }
    }

    /// Divides a job-wide count: first what each node's cores are near to, then the rest wherever it is.
    fn divide(&self, ask: &GresAsk, index: usize, holdings: &mut Vec<Holding>) -> Option<()> {
        let nodes: u64 = holdings.iter().map(|holding| u64::from(holding.seats.len())).sum();
        let near = |holding: &Holding| {
            let Seats { kind, pick, .. } = &holding.seats;
            let supply = kind.capacity.gres.get(index)?;
            let on_sockets = holding
                .cores
                .iter()
                .enumerate()
                .filter(|(_, cores)| **cores > 0)
                .map(|(socket, _)| supply.near(socket));
            let each = if ask.cpus_each > 0 || ask.tasks_each > 0 { self.cpus_with_unit(ask) } else { 0 };
            let served = (u64::from(holding.cores.iter().sum::<u32>())
                * u64::from(self.counted_threads(kind.class)))
            .checked_div(each);
            Some(
                on_sockets
                    .fold(supply.anywhere, u64::saturating_add)
                    .min(*pick.take.gres.get(index)?)
                    .min(served.unwrap_or(u64::MAX)),
            )
        };
        let all = |holding: &Holding| {
            let class = holding.seats.kind.class;
            let devices = free_devices(class, class.gres(ask.name)?, holding.seats.kind.used)
                .filter(|(devices, _)| devices.is(ask.kind));
            Some(devices.fold(0, |sum: u64, (_, free)| sum.saturating_add(free)))
        };
        let mut left = ask.per_job;
        for holding in holdings.iter_mut() {
            let supply = holding.seats.kind.capacity.gres.get(index)?;
            let least = if self.release.gpus_cap_tasks {
                // With far more nodes than units Slurm loses count, and each node keeps all that it offered.
                if ask.per_job.saturating_add(1) < nodes { near(holding)?.max(1) } else { 1 }
            } else if self.release.plain_gpus_ignore_node_count
                && ask.per_job.saturating_add(1) < nodes
                && is_plain(ask, holding.seats.kind.class)
            {
                all(holding)?
            } else {
                let unused_socket = holding
                    .cores
                    .iter()
                    .enumerate()
                    .any(|(socket, &cores)| cores == 0 && supply.near(socket) > 0);
                u64::from(ask.per_job >= nodes || unused_socket)
            };
            *holding.units.get_mut(index)? = least;
            left = left.saturating_sub(least.saturating_mul(holding.seats.len().into()));
        }
        fill(holdings, index, &mut left, near)?;
        fill(holdings, index, &mut left, all)?;
        (left == 0).then_some(())
    }

    /// The consumed GRES on one node, with their types. An exclusive job has all but those flagged explicit.
    fn devices(&self, holding: &Holding) -> Vec<HeldGres> {
        let (class, used) = (holding.seats.kind.class, holding.seats.kind.used);
        let mut held = Vec::new();
        for gres in class.gres.iter().filter(|gres| !gres.no_consume && !self.linear && holding.cpus > 0) {
            let mut add = |kind: &Option<String>, count| {
                if count > 0 {
                    add_gres(&mut held, &HeldGres { name: gres.name.clone(), kind: kind.clone(), count }, 1);
                }
            };
            if self.whole_nodes && !gres.explicit {
                let wants_shares = self.shape.gres.iter().any(GresAsk::is_shared);
                if if gres.is_shared() { wants_shares } else { gres.name != "gpu" || !wants_shares } {
                    gres.devices.iter().for_each(|devices| add(&devices.kind, devices.count));
                }
                continue;
            }
            for (ask, &units) in
                self.shape.gres.iter().zip(&holding.units).filter(|(ask, _)| ask.name == gres.name)
            {
                let mut left = units;
                for near in [true, false] {
                    for (devices, free) in
                        free_devices(class, gres, used).filter(|(devices, _)| devices.is(ask.kind))
                    {
                        let has_cores = |&socket: &u32| {
                            holding.cores.get(socket as usize).is_some_and(|&cores| cores > 0)
                        };
                        if near == (devices.sockets.is_empty() || devices.sockets.iter().any(has_cores)) {
                            add(&devices.kind, free.min(left));
                            left -= free.min(left);
                        }
                    }
                }
            }
        }
        held
    }

    fn memory(&self, holding: &Holding, gres: &[HeldGres]) -> Option<u64> {
        let (class, used) = (holding.seats.kind.class, holding.seats.kind.used);
        if !self.consumes_memory {
            return Some(0);
        }
        if self.memory_follows_gpus() {
            let count = |ask: &GresAsk, units: u64| match self.whole_nodes {
                true => gres
                    .iter()
                    .filter(|held| held.name == ask.name)
                    .fold(0, |sum: u64, held| sum.saturating_add(held.count)),
                false => units,
            };
            let each = self
                .shape
                .gres
                .iter()
                .zip(&holding.units)
                .map(|(ask, &units)| count(ask, units).saturating_mul(self.memory_per_unit(ask)));
            return Some(each.fold(0, u64::saturating_add));
        }
        let needed = match self.size.memory {
            Memory::PerNode(0) if self.linear => class.real_memory,
            Memory::PerNode(0) => class.usable_memory(),
            Memory::PerNode(mib) => mib,
            Memory::PerCpu(each) => each.saturating_mul(self.cpus_with_own_memory(class, holding).into()),
        };
        (self.linear || needed <= free_memory(class, used)).then_some(needed)
    }

    /// Per-CPU memory goes by the CPUs charged, less the threads that `--threads-per-core` leaves idle.
    fn cpus_with_own_memory(&self, class: &NodeClass, holding: &Holding) -> u32 {
        if self.whole_nodes && !self.linear {
            holding.seats.room.saturating_sub(if let Some(CoreSpec::Threads(count)) = self.shape.core_spec {
                count
            } else {
                0
            })
        } else if self.unit == Unit::Cpu {
            holding.cpus
        } else {
            holding.cpus_with_memory / class.cpus_per_core() * self.counted_threads(class)
        }
    }
}

fn is_unbound(ask: &GresAsk, class: &NodeClass) -> bool {
    class.gres(ask.name).into_iter().flat_map(|gres| &gres.devices).all(|devices| devices.sockets.is_empty())
}

/// Neither typed nor bound: Slurm keeps only a count of such devices.
fn is_plain(ask: &GresAsk, class: &NodeClass) -> bool {
    is_unbound(ask, class)
        && class
            .gres(ask.name)
            .into_iter()
            .flat_map(|gres| &gres.devices)
            .all(|devices| devices.kind.is_none())
}

fn is_job_wide(ask: &GresAsk) -> bool {
    ask.per_job > 0 && ask.per_node | ask.per_socket | ask.per_task == 0
}

/// Raises each node's units to its `cap`, in node order, until none are left.
fn fill(
    holdings: &mut Vec<Holding>,
    index: usize,
    left: &mut u64,
    cap: impl Fn(&Holding) -> Option<u64>,
) -> Option<()> {
    let mut at = 0;
    while let Some(holding) = holdings.get_mut(at).filter(|_| *left > 0) {
        let more = cap(holding)?.saturating_sub(*holding.units.get(index)?).min(*left);
        let served = left.checked_div(more).map_or(u32::MAX, narrow).min(holding.seats.len());
        let mut rest = holding.clone();
        rest.seats.nodes.start += served;
        holding.seats.nodes.end = rest.seats.nodes.start;
        *holding.units.get_mut(index)? += more;
        *left -= more * u64::from(served);
        at += 1;
        if !rest.seats.nodes.is_empty() {
            holdings.insert(at, rest);
        }
    }
    Some(())
}
