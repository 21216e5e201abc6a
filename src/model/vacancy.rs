//! What running jobs hold on each node, summed from the jobs, with nodes in the same state as one group.

use std::collections::HashMap;
use std::ops::Range;

use super::select::{PerSocket, deal_cores};
use crate::site::{ClassId, Held, HeldGres, JobState, Load, NodeClass, Partition, QueuedJob, Site};
use crate::slurm::{NodeId, NodeSet};

/// What is in use on one node.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct InUse {
    /// Busy cores on each socket.
    pub cores: PerSocket<u32>,
    pub memory: u64,
    pub gres: Vec<HeldGres>,
    /// CPUs held through each partition that has a MaxCPUsPerNode.
    capped: Vec<(String, u32)>,
}

#[derive(Debug, Default)]
pub(super) struct Vacancy {
    busy: NodeSet,
    /// For each class, its busy nodes by state, in node order.
    by_class: Vec<Vec<(InUse, NodeSet)>>,
}

impl InUse {
    pub fn busy_cores(&self) -> u32 {
        self.cores.iter().sum()
    }

    pub fn gres(&self, name: &str) -> impl Iterator<Item = &HeldGres> {
        self.gres.iter().filter(move |held| held.name == name)
    }

    /// The CPUs that count against this partition's MaxCPUsPerNode.
    pub fn cpus_through(&self, partition: &Partition) -> u32 {
        let own = self.capped.iter().filter(|(name, _)| *name == partition.name);
        own.map(|&(_, cpus)| cpus).fold(0, u32::saturating_add)
    }

    fn add(&mut self, class: &NodeClass, held: &Held, has_cpus: bool) {
        self.cores.resize(class.sockets as usize, 0);
        if has_cpus {
            let room: PerSocket<u32> =
                self.cores.iter().map(|busy| class.cores_per_socket.saturating_sub(*busy)).collect();
            let taken = match held.cpu_ids.as_slice() {
                [] => deal_cores(held.cpus.div_ceil(class.cpus_per_core()), &room),
                ids => cores_by_socket(class, ids, held.cpus),
            };
            for ((busy, taken), room) in self.cores.iter_mut().zip(taken).zip(room) {
                *busy += taken.min(room);
            }
        }
        self.memory = self.memory.saturating_add(held.memory);
        held.gres
            .iter()
            .for_each(|gres| add_gres(&mut self.gres, &gres.name, gres.kind.as_deref(), gres.count));
    }
}

/// Adds to a list that has one entry for each name and type.
pub(super) fn add_gres(list: &mut Vec<HeldGres>, name: &str, kind: Option<&str>, count: u64) {
    match list.iter_mut().find(|held| held.name == name && held.kind.as_deref() == kind) {
        Some(held) => held.count = held.count.saturating_add(count),
        None => list.push(HeldGres { name: name.into(), kind: kind.map(Into::into), count }),
    }
}

fn cores_by_socket(class: &NodeClass, ids: &[Range<u32>], cpus: u32) -> PerSocket<u32> {
    // The numbers can count threads even on nodes whose CPUs are cores.
    let listed: u64 = ids.iter().map(|range| range.len() as u64).sum();
    let per_core = if listed > cpus.into() { class.threads_per_core.max(1) } else { class.cpus_per_core() };
    let cores: NodeSet =
        ids.iter().map(|range| range.start / per_core..range.end.div_ceil(per_core)).collect();
    let socket = |index: u32| {
        index.saturating_mul(class.cores_per_socket)..(index + 1).saturating_mul(class.cores_per_socket)
    };
    (0..class.sockets).map(|index| cores.intersection(&socket(index).into()).len()).collect()
}

impl Vacancy {
    pub fn of(site: &Site, load: &Load) -> Self {
        Self::counting(site, load, |_, _| true)
    }

    /// Some nodes of a class, divided by what is in use on them, the idle ones first. A part may be empty.
    pub fn states(&self, class: ClassId, nodes: NodeSet) -> impl Iterator<Item = (Option<&InUse>, NodeSet)> {
        let idle = nodes.difference(&self.busy);
        let busy = self.by_class.get(class).into_iter().flatten();
        std::iter::once((None, idle))
            .chain(busy.map(move |(used, those)| (Some(used), those.intersection(&nodes))))
    }

    /// For a partition that gives so many jobs the same CPUs. Only its own jobs count, and only on a
    /// node where they leave no layer empty.
    pub fn sharing(site: &Site, load: &Load, partition: &Partition, layers: u32) -> Self {
        let is_own = |job: &QueuedJob| job.desc.partition.as_ref() == Some(&partition.name);
        let mut cpus = HashMap::<NodeId, u64>::new();
        for held in load.jobs.iter().filter(|job| is_own(job)).flat_map(|job| &job.held) {
            held.nodes.iter().for_each(|node| *cpus.entry(node).or_default() += u64::from(held.cpus));
        }
        let room = |node| {
            site.nodes
                .class_of(node)
                .map(|class| u64::from(class.usable_cpus()) * u64::from(layers.saturating_sub(1)))
        };
        Self::counting(site, load, |job, node| is_own(job) && cpus.get(&node).copied() > room(node))
    }

    fn counting(site: &Site, load: &Load, cpus_count: impl Fn(&QueuedJob, NodeId) -> bool) -> Self {
        let mut nodes: Vec<Option<InUse>> = vec![None; site.nodes.all().len() as usize];
        let mut hold = |held: &Held, job: Option<&QueuedJob>, capped_by: Option<&str>| {
            for node in held.nodes.iter() {
                if let (Some(class), Some(slot)) = (site.nodes.class_of(node), nodes.get_mut(node as usize)) {
                    let used = slot.get_or_insert_default();
                    let has_cpus =
                        job.is_none_or(|job| job.state == JobState::Running && cpus_count(job, node));
                    used.add(class, held, has_cpus);
                    used.capped.extend(capped_by.map(|partition| (partition.to_owned(), held.cpus)));
                }
            }
        };
        let holders =
            || load.jobs.iter().filter(|job| matches!(job.state, JobState::Running | JobState::Suspended));
        if load.is_itemised() || load.totals.is_empty() {
            for job in holders() {
                let is_capped = |name: &&str| {
                    site.partition(name).is_some_and(|partition| partition.max_cpus_per_node.is_some())
                };
                let capped_by = job.desc.partition.as_deref().filter(is_capped);
                job.held.iter().for_each(|held| hold(held, Some(job), capped_by));
            }
        } else {
            let in_use = |held: &&Held| {
                held.cpus > 0 || held.memory > 0 || held.gres.iter().any(|gres| gres.count > 0)
            };
            load.totals.iter().filter(in_use).for_each(|held| hold(held, None, None));
        }

        let mut states: Vec<HashMap<InUse, Vec<NodeId>>> = vec![HashMap::new(); site.nodes.classes.len()];
        for (node, used) in (0..).zip(nodes) {
            if let (Some(used), Some(states)) =
                (used, site.nodes.class_id(node).and_then(|id| states.get_mut(id)))
            {
                states.entry(used).or_default().push(node);
            }
        }
        let in_order = |states: HashMap<InUse, Vec<NodeId>>| {
            let mut states: Vec<(InUse, NodeSet)> =
                states.into_iter().map(|(used, nodes)| (used, nodes.into_iter().collect())).collect();
            states.sort_by_key(|(_, nodes)| nodes.first());
            states
        };
        let by_class: Vec<_> = states.into_iter().map(in_order).collect();
        let busy = by_class.iter().flatten().flat_map(|(_, nodes)| nodes.ranges().iter().cloned()).collect();
        Self { busy, by_class }
    }
}
