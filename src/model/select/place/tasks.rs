//! How many tasks each selected node gets: one each, then a core's worth at a time, in turn.

use crate::job::NodeSpread;
use crate::model::select::deal::{Deal, Dealt, deal_tasks};
use crate::model::select::node::NodeKind;
use crate::model::select::search::Picked;
use crate::model::select::{Demand, Selection};
use crate::site::{ClassId, NodeClass};
use crate::slurm::number::narrow;

/// A selected node.
#[derive(Debug, Clone, Copy)]
pub struct Host<'s> {
    pub class_id: ClassId,
    pub class: &'s NodeClass,
    pub kind: &'s NodeKind<'s>,
    pub picked: &'s Picked,
    /// The CPUs that it has for the job.
    pub room: u32,
}

type Layout<'s> = Deal<Host<'s>>;

impl Demand<'_> {
    /// Fills an empty `layout`. `None` if the tasks do not go into what the nodes offered.
    pub fn lay_out_tasks<'s>(&'s self, selection: &'s Selection, layout: &mut Layout<'s>) -> Option<()> {
        for picked in &selection.picks {
            self.add_hosts(layout, picked, &selection.kinds.all[picked.kind])?;
        }
        let left = self.tasks_to_lay_out(layout);
        let fits = match self.shape.desc.distribution.nodes {
            _ if self.whole_nodes => self.deal_to_whole_nodes(layout, left),
            Some(NodeSpread::Plane(size)) if !self.holds_one_task_a_node() => {
                self.deal_in_planes(layout, left, size.max(1))
            }
            _ => self.deal_by_cores(layout, left),
        };
        fits.then_some(())
    }

    /// Nodes that were the same to the search can be of several classes.
    fn add_hosts<'s>(
        &'s self,
        layout: &mut Layout<'s>,
        picked: &'s Picked,
        kind: &'s NodeKind,
    ) -> Option<()> {
        let room = if self.whole_nodes {
            let cores: u32 = self.schedulable_cores(kind.class).iter().sum();
            cores.saturating_mul(self.counted_threads(kind.class))
        } else {
            picked.portion.cpus
        };
        let mut start = picked.nodes.start;
        while start < picked.nodes.end {
            let class_id = self.site.nodes.class_id(start)?;
            let class = self.site.nodes.classes.get(class_id)?;
            let end = class.nodes.range_with(start)?.end.min(picked.nodes.end);
            layout.push(Dealt {
                nodes: start..end,
                tasks: 0,
                on: Host { class_id, class, kind, picked, room },
            });
            start = end;
        }
        Some(())
    }

    /// With `--overcommit` a node's other tasks take no CPUs, unless they have resources of their own.
    fn holds_one_task_a_node(&self) -> bool {
        self.overcommit() && self.shape.desc.tres_per_task.is_none()
    }

    /// The tasks that a node has per-task GRES for.
    fn tasks_with_gres(&self, host: Host) -> Option<u32> {
        let gres = self.shape.gres.iter().zip(&host.picked.portion.gres);
        gres.filter_map(|(ask, units)| units.checked_div(ask.per_task)).min().map(narrow)
    }

    /// The tasks that the search meant a node to have.
    fn tasks_planned(&self, host: Host) -> u32 {
        let planned = if self.release.gpus_cap_tasks { host.picked.portion.tasks } else { u32::MAX };
        self.tasks_with_gres(host).unwrap_or(planned)
    }

    fn deal_to_whole_nodes(&self, layout: &mut Layout, mut left: u64) -> bool {
        layout.iter_mut().for_each(|dealt| dealt.tasks = 1);
        left = left.saturating_sub(layout.iter().map(Dealt::len).sum::<u32>().into());
        deal_tasks(layout, &mut left, |host| host.room / self.cpus_per_task(), |_| 1);
        left == 0 || self.linear || !self.release.layout_can_fail
    }

    /// A plane's last task may have fewer CPUs than it asked for, and `--ntasks-per-node` plays no part.
    fn deal_in_planes(&self, layout: &mut Layout, mut left: u64, size: u32) -> bool {
        let started = |host: Host| host.room.div_ceil(self.cpus_per_task());
        deal_tasks(layout, &mut left, |host| started(host).min(self.tasks_planned(host)), |_| size);
        deal_tasks(layout, &mut left, started, |_| size);
        left == 0 || !self.release.layout_can_fail
    }

    fn deal_by_cores(&self, layout: &mut Layout, mut left: u64) -> bool {
        let (per_task, per_node) =
            (self.cpus_per_task(), self.shape.counts.tasks_per_node.unwrap_or(u32::MAX));
        let in_room = |host: Host| (host.room / per_task).min(per_node);
        let planned = |host: Host| in_room(host).min(self.tasks_planned(host));
        let possible = |host: Host| in_room(host).min(self.tasks_with_gres(host).unwrap_or(u32::MAX));
        let on_a_core = |host: Host| (host.class.cpus_per_core() / per_task).max(1);

        deal_tasks(layout, &mut left, |host| host.room.min(1), |_| 1);
        // A second task goes on the first one's core, if that has a thread to spare.
        if layout.iter().any(|dealt| dealt.on.class.cpus_per_core() > per_task) {
            let cap = |host: Host| planned(host).min(1 + per_task % host.class.cpus_per_core() / per_task);
            deal_tasks(layout, &mut left, cap, |_| 1);
        }
        if self.holds_one_task_a_node() {
            return true;
        }
        deal_tasks(layout, &mut left, planned, on_a_core);
        deal_tasks(layout, &mut left, possible, on_a_core);
        if !self.release.layout_can_fail {
            deal_tasks(layout, &mut left, |_| u32::MAX, on_a_core);
        }
        left == 0
    }

    /// The job's own count, or else as many as its CPUs make.
    fn tasks_to_lay_out(&self, layout: &Layout) -> u64 {
        let per_task = u64::from(self.cpus_per_task());
        let nodes: u32 = layout.iter().map(Dealt::len).sum();
        let filled = self.shape.counts.tasks_per_node.map(|each| u64::from(each) * u64::from(nodes));
        let sent = self.tasks.filter(|_| self.shape.desc.num_tasks.get().is_some()).map(u64::from);
        let stated = if !self.release.layout_can_fail {
            filled.filter(|_| !self.overcommit() && per_task > 1)
        } else if self.release.tasks_per_node_fills_nodes {
            filled.or(sent)
        } else {
            sent.or(filled)
        };
        let from_cpus = || {
            let cpus = self.cpus_to_lay_out(layout, nodes, filled);
            if self.overcommit() && !self.release.layout_can_fail { cpus } else { cpus / per_task }
        };
        stated.unwrap_or_else(from_cpus).max(1)
    }

    fn cpus_to_lay_out(&self, layout: &Layout, nodes: u32, filled: Option<u64>) -> u64 {
        if let Some(tasks) = self.tasks.filter(|_| self.overcommit()) {
            let rooms = layout.iter().map(|dealt| u64::from(dealt.on.room) * u64::from(dealt.len()));
            return rooms.fold(0, u64::saturating_add).min(tasks.into());
        }
        let for_gpus = self.shape.gres.iter().filter(|ask| ask.is_gpu()).map(|ask| match ask.per_job {
            0 => ask.tasks_each.saturating_mul(ask.total(nodes, self.shape.counts.sockets_per_node, None)),
            count => ask.tasks_each.saturating_mul(count),
        });
        let floor = (self.size.min_cpus.max(self.size.pn_min_cpus.saturating_mul(nodes)))
            .max(self.gres_cpus_in_job(nodes, self.tasks.unwrap_or(0)));
        for_gpus.fold(filled.unwrap_or(0).max(floor.into()), u64::max)
    }
}
