//! How many of its GRES a job has on each node, and of which types.

use super::layout::Chosen;
use super::{Holding, NodeHoldings};
use crate::model::gres::GresAsk;
use crate::model::node_usage::add_gres;
use crate::model::select::Demand;
use crate::model::select::fit::{free_devices, free_units, units_on_socket};
use crate::site::{GresDevices, HeldGres, NodeClass};
use crate::slurm::number::narrow;

impl Demand<'_> {
    /// `None` if the GRES and the cores do not come out on the same nodes.
    pub(super) fn give_gres(&self, holdings: &mut NodeHoldings) -> Option<()> {
        let mut located = 0_u64;
        for holding in holdings.iter_mut() {
            let tasks = self.located_tasks(holding);
            located = located.saturating_add(u64::from(tasks) * u64::from(holding.len()));
            for ask in &self.shape.gres {
                let units = self.units_on_node(ask, holding, tasks)?;
                holding.gres.push(units.min(self.units_within_reach(ask, holding, tasks)));
            }
        }
        let per_task = !self.overcommit() && self.counts_gres_per_task();
        // `-n5 --ntasks-per-node=2 --gpus-per-task=1` waits for ever where six tasks are laid out,
        // but only with one CPU a task.
        let all = u64::from(self.tasks.unwrap_or(0));
        let is_uneven = !self.whole_nodes
            && self.cpus_per_task() == 1
            && self.gres_cpus_per_node == 0
            && self.shape.counts.tasks_per_node.is_some_and(|each| !all.is_multiple_of(each.into()));
        let tasks_lost = per_task
            && (located < all || located > all && is_uneven && self.release.tasks_per_node_fills_nodes);
        // A node that MinNodes added and that got no task has no core to give its GRES to.
        let coreless = holdings.iter().any(|holding| holding.cpus == 0) && !self.fills_sockets_in_blocks();
        if self.release.layout_can_fail && (tasks_lost || coreless) {
            return None;
        }
        for (index, ask) in self.shape.gres.iter().enumerate() {
            if ask.per_job > 0
                && ask.per_node | ask.per_socket == 0
                && (ask.per_task == 0 || self.overcommit() && self.release.layout_can_fail)
                && !self.linear
            {
                self.divide_job_count(ask, index, holdings)?;
            }
        }
        Some(())
    }

    /// What a count per node, socket or task comes to.
    fn units_on_node(&self, ask: &GresAsk<&str>, holding: &Holding, tasks: u32) -> Option<u64> {
        let present = || free_units(ask, holding.host.kind);
        if ask.per_node > 0 {
            return Some(ask.per_node);
        }
        if ask.per_socket == 0 {
            return Some(ask.per_task.saturating_mul(tasks.into()).min(present()));
        }
        let wanted = ask.per_socket.saturating_mul(self.sockets_with_gres(ask, holding).into());
        match wanted > present() {
            true if is_plain(ask, holding.host.class) => Some(wanted),
            true if self.release.missing_socket_gpus_block => None,
            _ => Some(wanted.min(present())),
        }
    }

    /// In 24.05, `--gres=gpu:4 --gres-flags=enforce-binding` gets one core and the two GPUs of its socket.
    /// For `--gpus-per-task`, each core of the first sockets is taken for a task.
    fn units_within_reach(&self, ask: &GresAsk<&str>, holding: &Holding, mut tasks: u32) -> u64 {
        if !self.binding || !self.release.binding_withholds_far_gpus || self.whole_nodes {
            return u64::MAX;
        }
        let mut units = units_on_socket(ask, holding.host.kind, None);
        for (socket, &cores) in holding.cores.iter().enumerate() {
            if cores > 0 && (tasks > 0 || ask.per_task == 0) {
                units = units.saturating_add(units_on_socket(ask, holding.host.kind, Some(socket)));
            }
            tasks = tasks.saturating_sub(cores);
        }
        units
    }

    /// The sockets that the job has cores on, and others with GRES of their own up to `--sockets-per-node`.
    fn sockets_with_gres(&self, ask: &GresAsk<&str>, holding: &Holding) -> u32 {
        let Chosen { class, kind, .. } = holding.host;
        let near = |socket: u32| {
            let bound = free_devices(ask, class, kind.used)
                .filter(|(devices, _)| devices.sockets.first() == Some(&socket));
            bound.map(|(_, free)| free).fold(0, u64::saturating_add)
        };
        let used = holding.cores.iter().filter(|&&cores| cores > 0).count();
        let others = (0..)
            .zip(&holding.cores)
            .filter(|&(socket, &cores)| cores == 0 && near(socket) >= ask.per_socket);
        let asked = self.shape.counts.sockets_per_node.unwrap_or(0) as usize;
        narrow((used + others.take(asked.saturating_sub(used)).count()) as u64)
    }

    /// Per-task GRES go by the tasks that the node's cores seem to hold, which can be fewer than were laid out.
    fn located_tasks(&self, holding: &Holding) -> u32 {
        if self.overcommit() {
            return holding.tasks;
        }
        let (class, counts) = (holding.host.class, &self.shape.counts);
        let threads =
            if self.release.layout_can_fail { self.counted_threads(class) } else { class.cpus_per_core() };
        let stride = if self.release.gpu_tasks_need_a_thread_each { threads } else { class.cpus_per_core() };
        let width = (holding.cpus_with_memory / holding.tasks.max(1)).max(1);
        let on_socket = |&cores: &u32| {
            let cores = self.cores_charged(class, cores);
            let tasks = match self.tasks_per_core.unwrap_or(threads / width) {
                0 => cores.div_ceil((width / stride).max(1)),
                each => cores.saturating_mul(each),
            };
            tasks.min(counts.tasks_per_socket.unwrap_or(u32::MAX))
        };
        let found = holding.cores.iter().map(on_socket).fold(0, u32::saturating_add);
        found.min(counts.tasks_per_node.unwrap_or(holding.tasks))
    }

    /// Divides `--gpus`: a first share for each node, then what its cores are near to, then the rest wherever it is.
    fn divide_job_count(&self, ask: &GresAsk<&str>, index: usize, holdings: &mut NodeHoldings) -> Option<()> {
        let nodes: u64 = holdings.iter().map(|holding| u64::from(holding.len())).sum();
        let mut left = ask.per_job;
        for holding in holdings.iter_mut() {
            holding.gres[index] = self.first_share(ask, index, holding, nodes)?;
            left = left.saturating_sub(holding.gres[index].saturating_mul(holding.len().into()));
        }
        top_up(holdings, index, &mut left, |holding| self.units_near_cores(ask, index, holding))?;
        top_up(holdings, index, &mut left, |holding| Some(free_units(ask, holding.host.kind)))?;
        // Of plain devices a job is given what there is, even if that is too few.
        (left == 0 || holdings.iter().all(|holding| is_plain(ask, holding.host.class))).then_some(())
    }

    fn first_share(&self, ask: &GresAsk<&str>, index: usize, holding: &Holding, nodes: u64) -> Option<u64> {
        // With far more nodes than units Slurm loses count, and each node keeps all that it offered.
        let loses_count = ask.per_job.saturating_add(1) < nodes;
        if is_plain(ask, holding.host.class) {
            return Some(if loses_count {
                free_units(ask, holding.host.kind)
            } else {
                (ask.per_job >= nodes).into()
            });
        }
        if self.release.job_gpus_reach_every_node {
            return Some(if loses_count { self.units_near_cores(ask, index, holding)?.max(1) } else { 1 });
        }

        let mut sockets = holding.cores.iter().enumerate();
        let on_unused_socket = sockets
            .any(|(socket, &cores)| cores == 0 && units_on_socket(ask, holding.host.kind, Some(socket)) > 0);
        Some(u64::from(ask.per_job >= nodes || on_unused_socket))
    }

    /// The units on the sockets that the job has cores of, as far as those cores can serve them.
    fn units_near_cores(&self, ask: &GresAsk<&str>, index: usize, holding: &Holding) -> Option<u64> {
        let Chosen { class, kind, picked, .. } = holding.host;
        let on = |socket| units_on_socket(ask, kind, socket);
        let sockets = holding.cores.iter().enumerate().filter(|(_, cores)| **cores > 0);
        let near = sockets.map(|(socket, _)| on(Some(socket))).fold(on(None), u64::saturating_add);
        let each = if ask.cpus_each > 0 || ask.tasks_each > 0 { self.cpus_with_unit(ask) } else { 0 };
        let cpus = u64::from(holding.cores.iter().sum::<u32>()) * u64::from(self.counted_threads(class));
        Some(near.min(*picked.portion.gres.get(index)?).min(cpus.checked_div(each).unwrap_or(u64::MAX)))
    }

    /// The consumed GRES on one node, with their types. An exclusive job has all but those flagged explicit.
    pub(super) fn devices_held(&self, holding: &Holding) -> Vec<HeldGres> {
        let Chosen { class, kind, .. } = holding.host;
        let mut held = Vec::new();
        for gres in class.gres.iter().filter(|gres| !gres.no_consume && !self.linear && holding.cpus > 0) {
            let mut add = |devices: &GresDevices, count| {
                if count > 0 {
                    add_gres(&mut held, &gres.name, devices.kind.as_deref(), count);
                }
            };
            if self.whole_nodes && !gres.explicit {
                // GPUs come whole or in shares, not both.
                let is_a_form_of_gpu = gres.is_shared() || gres.name == "gpu";
                if !is_a_form_of_gpu || gres.is_shared() == self.shape.gres.iter().any(GresAsk::is_shared) {
                    gres.devices.iter().for_each(|devices| add(devices, devices.count));
                }
                continue;
            }
            let has_cores =
                |&socket: &u32| holding.cores.get(socket as usize).is_some_and(|&cores| cores > 0);
            let is_near =
                |devices: &GresDevices| devices.sockets.is_empty() || devices.sockets.iter().any(has_cores);
            for (ask, &units) in
                self.shape.gres.iter().zip(&holding.gres).filter(|(ask, _)| ask.name == gres.name)
            {
                let mut left = units;
                for near in [true, false] {
                    for (devices, free) in
                        free_devices(ask, class, kind.used).filter(|(each, _)| is_near(each) == near)
                    {
                        add(devices, free.min(left));
                        left -= free.min(left);
                    }
                }
            }
        }
        held
    }
}

/// Of devices that have neither a Type nor Cores, Slurm keeps only a count.
fn is_plain(ask: &GresAsk<&str>, class: &NodeClass) -> bool {
    let mut all = class.gres(ask.name).into_iter().flat_map(|gres| &gres.devices);
    all.all(|devices| devices.sockets.is_empty() && devices.kind.is_none())
}

/// Raises each node's units to its `cap`, in node order, until none are left.
fn top_up(
    holdings: &mut NodeHoldings,
    index: usize,
    left: &mut u64,
    cap: impl Fn(&Holding) -> Option<u64>,
) -> Option<()> {
    let mut at = 0;
    while let Some(holding) = holdings.get_mut(at).filter(|_| *left > 0) {
        let more = cap(holding)?.saturating_sub(holding.gres[index]).min(*left);
        let served = left.checked_div(more).map_or(u32::MAX, narrow).min(holding.len());
        let split = holding.nodes.start + served;
        let rest = (split < holding.nodes.end)
            .then(|| Holding { nodes: split..holding.nodes.end, ..holding.clone() });
        holding.nodes.end = split;
        holding.gres[index] += more;
        *left -= more * u64::from(served);
        at += 1;
        if let Some(rest) = rest {
            holdings.insert(at, rest);
        }
    }
    Some(())
}
