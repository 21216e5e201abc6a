//! How many tasks and how many GRES a node offers together. Tasks need GRES and GRES need CPUs, so each limits the other.

use super::{NodeKind, NodeOffer, free_units, units_on_socket};
use crate::model::gres::GresAsk;
use crate::model::select::Demand;
use crate::model::select::search::StillNeeded;
use crate::site::NodeClass;
use crate::slurm::number::narrow;

impl Demand<'_> {
    /// The CPUs that go with each unit, or 0. `-n8 --gpus=2` is taken to mean four and `-n2 -c4 --gpus=4` two,
    /// but `-n7 --gpus=2` nothing. Such counts hold only in the `first` pass.
    pub(super) fn cpus_tied_to(&self, ask: &GresAsk<&str>, first: bool) -> u64 {
        let (cpus, each) = (self.cpus_with_unit(ask), u64::from(self.cpus_per_task()));
        let tasks = u64::from(self.tasks.filter(|_| self.release.gpus_cap_tasks).unwrap_or(0));
        let divides = tasks.is_multiple_of(ask.per_job)
            || ask.per_job.is_multiple_of(tasks) && (tasks * each).is_multiple_of(ask.per_job);
        if first && cpus == 0 && ask.per_job > 0 && divides { tasks * each / ask.per_job } else { cpus }
    }

    /// The fewest and the most tasks that a job with GRES puts on a node. Only the first option that bears on that
    /// counts: with `--ntasks-per-core`, `-N1 -n3` no longer means three.
    pub(super) fn tasks_on_node(&self, class: &NodeClass) -> (u32, u32) {
        let (counts, all) = (&self.shape.counts, self.tasks.unwrap_or(u32::MAX));
        let (nodes, release) = (self.shape.min_nodes().max(1), self.release);
        let (is_fixed, even) =
            (counts.max_nodes == Some(nodes) && self.tasks.is_some(), (all / nodes).max(1));
        let (least, most) = if let Some(tasks) = counts.tasks_per_node {
            (tasks, tasks)
        } else if let Some(tasks) = counts.tasks_per_socket {
            (tasks, tasks.saturating_mul(class.sockets))
        } else if let Some(tasks) = self.tasks_per_core {
            (tasks, tasks.saturating_mul(class.usable_cpus() / class.cpus_per_core()))
        } else if all == 1 || is_fixed && (all == nodes || nodes == 1) {
            (even, even)
        } else {
            match self.shape.desc.ntasks_per_tres {
                None => (1, u32::MAX),
                Some(tasks) if !release.gpus_cap_tasks => (tasks, even),
                // `--gpus=5 --ntasks-per-gpu=1 -N2` is refused: each node takes two.
                Some(_) if is_fixed => (even, even),
                Some(tasks) => (tasks, all),
            }
        };
        // `-n1 --ntasks-per-socket=2` is then refused with a GPU or a share of one, but not with other GRES.
        let is_capped = release.offers_capped_by_job_tasks
            && (counts.tasks_per_socket.is_none()
                || self.shape.gres.iter().any(|ask| ask.is_gpu() || ask.is_shared()));
        (least, if is_capped { most.min(all) } else { most })
    }

    pub(super) fn match_gres_and_tasks(
        &self,
        offer: &mut NodeOffer,
        kind: &NodeKind,
        needs: &StillNeeded,
        first: bool,
    ) -> Option<()> {
        let (each, release) = (self.cpus_per_task(), self.release);
        let (mut least_tasks, most_tasks) = self.tasks_on_node(kind.class);
        offer.tasks = offer.tasks.min(most_tasks);
        let mut tied_cpus = 0;
        // Of two types of GPU, the one with fewer CPUs counts: `--gres=gpu:a:1,gpu:b:1 --cpus-per-gpu=4` waits for ever.
        let lesser = |so_far: u32, cpus: u64| {
            [so_far, narrow(cpus)].into_iter().filter(|&cpus| cpus > 0).min().unwrap_or(0)
        };
        for ((ask, units), left) in self.shape.gres.iter().zip(&mut offer.gres).zip(&needs.gres) {
            if first || self.binding {
                *units = self.units_near(ask, kind, first).min(*units);
            }
            *units =
                u64::from(offer.cpus).checked_div(self.cpus_with_unit(ask)).unwrap_or(*units).min(*units);
            // One is left for each node yet to come, unless that is all: `-N2 -n3 --ntasks-per-node=1 --gpus=2`.
            let has_none_over = *left > 0 && *left == needs.nodes_to_come();
            if ask.per_job > 0 && release.job_gpus_reach_every_node && !has_none_over {
                *units = left.saturating_sub(needs.nodes_to_come()).max(1).min(*units);
            }
            if ask.per_task > 0 {
                let served = self.tasks_with_own_units(ask, *units, least_tasks)?;
                offer.tasks = served.min(offer.tasks);
                // Older releases count the GPUs of tasks that have no room: `-N1 -n5 --ntasks-per-node=4` starts with four.
                let counts_all = !release.job_gpus_reach_every_node && self.cpus_per_unit(ask) == 0;
                *units = u64::from(if counts_all { served } else { offer.tasks }) * ask.per_task;
            }
            if ask.per_node | ask.per_socket > 0 {
                *units = self.fixed_units(ask, kind, *units)?;
            } else if release.gpus_cap_tasks {
                *units = u64::from(offer.tasks).checked_div(ask.tasks_each).unwrap_or(*units).min(*units);
            }
            if *units == 0 {
                return None;
            }
            let units = if ask.per_job > 0 { ask.per_job.min(*units) } else { *units };
            // In 23.11, `-n12 --gres=gpu:1 --cpus-per-gpu=4 --exclusive` fits a node with four GPUs.
            let has_all = self.whole_nodes
                && (ask.tasks_each > 0 && ask.cpus_each > 0
                    || ask.per_job == 0 && !release.exclusive_tasks_follow_gres);
            let is_done = ask.per_task > 0 && self.cpus_per_unit(ask) > 0;
            let tied = if has_all {
                free_units(ask, kind)
            } else if is_done {
                0
            } else {
                units
            };
            let with_unit = self.cpus_tied_to(ask, first && !self.overcommit());
            tied_cpus = lesser(tied_cpus, tied.saturating_mul(with_unit));
            // Of the GPUs that `--gpus-per-socket` may add for more tasks, the newest releases count no CPUs.
            let is_capped = ask.per_socket > 0 && release.offers_capped_by_job_tasks && self.tasks.is_some();
            let units = if is_capped {
                units.min(ask.per_socket.saturating_mul(kind.cores.len() as u64))
            } else {
                units
            };
            offer.gres_cpus = lesser(offer.gres_cpus, units.saturating_mul(self.cpus_beside_tasks(ask)));
        }
        self.fill_sockets_evenly(offer, tied_cpus);
        let per_gpu = self.shape.desc.ntasks_per_tres;
        // `-n4 --gres=gpu:1 --cpus-per-gpu=2` takes two nodes, unless `-N1` or `--ntasks-per-node` forces more on one.
        if tied_cpus > 0 && release.gpus_cap_tasks && (offer.gres_cpus > 0 || !self.whole_nodes) {
            // Nothing forces tasks of one CPU that a count ties: `--ntasks-per-node=6 --gpus=6` has four with four GPUs.
            let is_plain =
                offer.gres_cpus == 0 && each == 1 && per_gpu.is_none() && self.tasks_per_core.is_none();
            if is_plain
                && release.job_gpus_reach_every_node
                && !self.binding
                && self.shape.counts.tasks_per_node.is_some()
                && self.shape.gres.iter().all(|ask| ask.per_task == 0)
            {
                least_tasks = least_tasks.min(tied_cpus).max(1);
            }
            let most = (tied_cpus / each).max(least_tasks);
            offer.is_tied = release.job_gpus_reach_every_node && offer.gres_cpus == 0 && most < offer.tasks;
            offer.tasks = offer.tasks.min(most);
        }
        if let Some(tasks) = per_gpu.filter(|_| release.tasks_per_gpu_span_nodes) {
            offer.tasks = offer.tasks.min(narrow(offer.gres.iter().sum()).saturating_mul(tasks));
            least_tasks = least_tasks.max(tasks);
        }
        // With `--overcommit` one task short goes unnoticed: `-N1 -n17` fits 16 CPUs, and `-n18` does not.
        (offer.tasks.saturating_add(self.overcommit().into()) >= least_tasks).then_some(())
    }

    /// The most tasks that so many units serve, with `--gpus-per-task`.
    fn tasks_with_own_units(&self, ask: &GresAsk<&str>, units: u64, least_tasks: u32) -> Option<u32> {
        let (counts, all, cpus) =
            (&self.shape.counts, self.tasks.unwrap_or(u32::MAX), self.cpus_per_unit(ask));
        let mut tasks = narrow(units / ask.per_task);
        // Older releases give CPUs per GPU no more tasks than the job has, whatever memory calls for.
        if cpus > 0 && !self.release.job_gpus_reach_every_node {
            tasks = tasks.min(all);
        }
        // `-n3 --gpus-per-task=1 --cpus-per-gpu=2 --ntasks-per-socket=2` has two GPUs of a node, and takes two nodes.
        if let Some(even) = counts.tasks_per_socket.filter(|_| cpus > 0 && counts.tasks_per_node.is_none()) {
            tasks = tasks.min(all) / even * even;
        }
        // Where a memory limit has widened the tasks, the CPUs of the GPUs hold fewer.
        if cpus > 0 && self.release.gpus_cap_tasks {
            tasks = tasks.min((narrow(units.saturating_mul(cpus)) / self.cpus_per_task()).max(least_tasks));
        }
        // `-n1 --ntasks-per-node=2 --gpus-per-task=1` is refused: the job has too few GPUs for one node.
        // `--ntasks-per-socket` does the same in newer releases, unless the job is exclusive.
        let is_exempt =
            counts.tasks_per_node.is_none() && (!self.release.job_gpus_reach_every_node || self.whole_nodes);
        (ask.per_job == 0 || all >= least_tasks || is_exempt).then_some(tasks)
    }

    /// What a count for each node or socket takes of the `free` units. In newer releases `--gpus-per-socket` sets
    /// CPUs aside for every socket, and for every GPU that is on no socket if the tasks of a node are open.
    fn fixed_units(&self, ask: &GresAsk<&str>, kind: &NodeKind, free: u64) -> Option<u64> {
        let fixed = Some(self.least_units(ask, kind, u32::MAX)).filter(|&fixed| fixed <= free)?;
        let on_all = ask.per_socket.saturating_mul(kind.cores.len() as u64);
        let (cpus, nodes) = (self.cpus_per_unit(ask), self.shape.min_nodes());
        let counts = &self.shape.counts;
        let is_open = |tasks| {
            cpus > 0 && tasks > nodes && counts.max_nodes != Some(1) && counts.tasks_per_node.is_none()
        };
        Some(match units_on_socket(ask, kind, None) {
            _ if ask.per_socket == 0 => fixed,
            _ if !self.release.gpus_cap_tasks => self.on_each_node(ask).clamp(fixed, free),
            0 => on_all.clamp(fixed, free),
            _ if self.tasks.is_none_or(is_open) => on_all.max(free),
            _ => on_all,
        })
    }

    /// `-N1 -n3 --gpus-per-task=1 --ntasks-per-socket=2` is refused.
    fn fill_sockets_evenly(&self, offer: &mut NodeOffer, tied_cpus: u32) {
        let Some(even) = self.socket_of_tasks() else { return };
        let each = self.cpus_per_task();
        // Where `-n3 --gpus=1` ties tasks to GPUs, it is those that are rounded, but never to none.
        let is_tied = tied_cpus > 0
            && offer.gres_cpus == 0
            && self.shape.desc.ntasks_per_tres.is_none()
            && self.shape.gres.iter().all(|ask| ask.per_job > 0 && ask.per_task == 0);
        let most = if self.whole_nodes { offer.tasks } else { offer.tasks.max(even) };
        let tasks = if is_tied { most.min((tied_cpus / each).max(even)) } else { offer.tasks };
        // An exclusive job with fewer tasks than that in all is let through, though not with GPUs in newer releases.
        let is_capped =
            self.release.offers_capped_by_job_tasks && self.shape.gres.iter().any(GresAsk::is_gpu);
        offer.tasks = if self.whole_nodes && !is_capped && self.tasks.is_some_and(|all| all < even) {
            even
        } else {
            tasks - tasks % even
        };
        // The spare thread of a core takes no task either: `-n4 --gres=gpu:1 --ntasks-per-socket=3` has two nodes.
        if offer.tasks < tasks && offer.gres_cpus == 0 {
            offer.cpus = offer.cpus.min(offer.tasks.saturating_mul(each));
        }
    }
}
