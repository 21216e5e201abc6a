//! How many tasks go on each of the nodes that were picked.

use crate::job::NodeSpread;
use crate::model::select::Demand;
use crate::model::select::deal::{Deal, Dealt, deal_tasks};
use crate::model::select::fit::NodeKind;
use crate::model::select::search::{Picked, Selection};
use crate::site::NodeClass;
use crate::slurm::number::narrow;

/// A node that was picked.
#[derive(Debug, Clone, Copy)]
pub struct Chosen<'s> {
    pub class: &'s NodeClass,
    pub kind: &'s NodeKind<'s>,
    pub picked: &'s Picked,
    /// The CPUs that its tasks can have.
    pub room: u32,
}

impl Demand<'_> {
    /// Every node gets one task, and the rest are dealt round the nodes within what each gave. `None` if some are left.
    pub fn lay_out_tasks<'s>(&self, selection: &'s Selection, layout: &mut Deal<Chosen<'s>>) -> Option<()> {
        for picked in &selection.picks {
            let kind = &selection.kinds[picked.kind];
            let room = match self.whole_nodes {
                true if self.linear && self.release.specialised_cores_withheld => {
                    kind.cpus.min(kind.class.usable_cpus())
                }
                true => kind.cpus,
                false => picked.portion.cpus,
            };
            let on = Chosen { class: kind.class, kind, picked, room };
            layout.push(Dealt { nodes: picked.nodes.clone(), tasks: 0, on });
        }
        let (each, per_node) = (self.cpus_per_task(), self.shape.counts.tasks_per_node);
        let mut left = self.tasks_to_lay_out(layout.iter().map(Dealt::len).sum());

        let distribution = self.shape.desc.distribution;
        let plane =
            if let Some(NodeSpread::Plane(size)) = distribution.nodes { Some(size.max(1)) } else { None };
        let per_node = per_node.filter(|_| plane.is_none() || self.release.layout_can_fail);
        let holds = |node: Chosen| {
            // A plane also puts a task on CPUs that are too few for one: `-n4 -c10 -m plane=2` can get 20 and 12.
            let in_room = if plane.is_some() { node.room.div_ceil(each) } else { node.room / each };
            [per_node, node.picked.portion.tasks.filter(|_| plane.is_none())]
                .into_iter()
                .flatten()
                .fold(in_room, u32::min)
        };
        let packed = distribution.pack.unwrap_or(self.select.pack_nodes);
        let core_worth = |node: Chosen| (node.class.cpus_per_core() / each).max(1);
        let hand = |node: Chosen| plane.unwrap_or(core_worth(node));
        // `-N2 -n2 -m plane=2` puts both tasks on a core of two threads, and none on the second node.
        if plane.is_none() {
            deal_tasks(layout, &mut left, |_| 1, |_| 1);
        }
        if packed && plane.is_none() {
            deal_tasks(layout, &mut left, holds, |_| u32::MAX);
        }
        deal_tasks(layout, &mut left, |node| holds(node).min(hand(node)), |_| u32::MAX);
        // `-n8 --overcommit` stops at a core's worth on each node, but with any `-c` it waits for ever.
        let must_fit = self.release.layout_can_fail && !self.linear;
        // In 23.11, `-c4 --mincpus=9 --overcommit` has all nine.
        if self.overcommit()
            && self.release.overcommit_fills_offer
            && self.shape.counts.cpus_per_task.is_some()
        {
            let placed: u64 =
                layout.iter().map(|dealt| u64::from(dealt.tasks) * u64::from(dealt.len())).sum();
            left = self.tasks.map_or(u64::MAX, |tasks| u64::from(tasks).saturating_sub(placed));
            deal_tasks(layout, &mut left, |node| node.room.div_ceil(each), hand);
        }
        // Tasks with GRES of their own are laid out in full.
        let stops_early = !(must_fit && (self.shape.counts.cpus_per_task.is_some() || self.whole_nodes));
        if self.overcommit() && stops_early && !self.counts_gres_per_task() {
            return Some(());
        }
        deal_tasks(layout, &mut left, holds, hand);
        // An exclusive job starts if it has the CPUs: `-N1 -n2 --ntasks-per-node=1 --gpus=1 --cpus-per-gpu=3 --exclusive`.
        let spare = |dealt: &Dealt<Chosen>| {
            u64::from((dealt.on.room / each).saturating_sub(dealt.tasks)) * u64::from(dealt.len())
        };
        if left > 0
            && must_fit
            && (!self.whole_nodes || self.overcommit() || left > layout.iter().map(spare).sum())
        {
            return None;
        }
        if !self.release.layout_can_fail {
            deal_tasks(layout, &mut left, |_| u32::MAX, hand);
        }
        Some(())
    }

    /// Without a task count, tasks stand for the CPUs that the job must have: `-N2 --mincpus=5` lays out 10.
    fn tasks_to_lay_out(&self, nodes: u32) -> u64 {
        let (nodes, size) = (u64::from(nodes), self.size);
        let floor = u64::from(size.min_cpus).max(nodes * u64::from(size.pn_min_cpus));
        let for_gres = self.gres_cpus_in_job(narrow(nodes), self.tasks.unwrap_or(1));
        let floor = floor.max(for_gres.into());
        let for_cpus = floor / u64::from(self.cpus_per_task());
        let on_each = self.shape.counts.tasks_per_node.map(|tasks| nodes * u64::from(tasks));
        let stated = self
            .tasks
            .filter(|_| self.shape.desc.num_tasks.get().is_some() || on_each.is_none())
            .map(u64::from);
        let is_plane = matches!(self.shape.desc.distribution.nodes, Some(NodeSpread::Plane(_)));
        let on_each = on_each.filter(|_| self.release.layout_counts_tasks || !is_plane);
        match on_each {
            Some(tasks) if !self.release.layout_counts_tasks && self.cpus_per_task() > 1 => tasks,
            _ if !self.release.layout_counts_tasks && self.overcommit() => {
                on_each.or(stated).unwrap_or(for_cpus)
            }
            // Older releases go by CPUs alone: `-N2 -c2 --gres=gpu:1 --ntasks-per-gpu=2` lays out two tasks, not four.
            // A node that MinNodes adds to `-n1` gets none.
            None if !self.release.layout_counts_tasks => for_cpus.max(nodes.min(stated.unwrap_or(nodes))),
            Some(tasks) if !self.release.layout_counts_tasks => for_cpus.max(tasks),
            Some(tasks) if self.release.tasks_per_node_fills_nodes => tasks,
            _ => stated.or(on_each).unwrap_or(for_cpus),
        }
    }
}
