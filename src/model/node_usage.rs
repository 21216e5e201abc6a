//! What running jobs hold on each node, summed from the jobs, with nodes in the same state as one group.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::select::{PerSocket, deal_cores};
use crate::site::{ClassId, Held, HeldGres, NodeClass, Partition, Site};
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

#[derive(Debug, Clone, Default)]
pub(super) struct NodeUsage {
    busy: NodeSet,
    /// For each class, its busy nodes by state, in node order.
    by_class: Vec<Vec<(InUse, NodeSet)>>,
}

impl super::Model<'_> {
    /// What other jobs hold now on each node of each of these.
    pub fn held_on(&self, partition: &Partition, fits: &[super::ClassFit]) -> Vec<Held> {
        let state = self.state(true);
        let node_usage = state.usage(&partition.nodes, None);
        let held = |fit: &super::ClassFit| {
            let (used, _) =
                node_usage.states(fit.class, fit.nodes.clone()).find(|(_, nodes)| !nodes.is_empty())?;
            let cpus =
                used?.busy_cores().saturating_mul(self.site.nodes.classes.get(fit.class)?.cpus_per_core());
            Some(Held { cpus, memory: used?.memory, gres: used?.gres.clone(), ..Held::default() })
        };
        // Nodes that are down or excluded are not grouped by what they hold.
        let is_open = |fit: &super::ClassFit| {
            !fit.shortfalls.iter().any(|short| {
                matches!(short.resource, super::Resource::Excluded | super::Resource::Unavailable)
            })
        };
        fits.iter()
            .map(|fit| Some(fit).filter(|fit| is_open(fit)).and_then(held).unwrap_or_default())
            .collect()
    }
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

    pub fn add(&mut self, class: &NodeClass, held: &Held, has_cpus: bool, through: Option<&Partition>) {
        let capped = through.filter(|partition| partition.max_cpus_per_node.is_some());
        self.capped.extend(capped.map(|partition| (partition.name.clone(), held.cpus)));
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
    let cores_of = |ids: &Range<u32>| ids.start / per_core..ids.end.div_ceil(per_core);
    let cores: NodeSet =
        if let [only] = ids { cores_of(only).into() } else { ids.iter().map(cores_of).collect() };
    let on_socket = |index: u32| {
        let [first, end] = [index, index + 1].map(|index| index.saturating_mul(class.cores_per_socket));
        cores.ranges().iter().map(|own| own.end.min(end).saturating_sub(own.start.max(first))).sum()
    };
    (0..class.sockets).map(on_socket).collect()
}

impl NodeUsage {
    /// From the busy nodes, in order.
    pub fn of(site: &Site, busy: Vec<(NodeId, InUse)>) -> Self {
        let mut states: Vec<FxHashMap<InUse, Vec<NodeId>>> =
            vec![FxHashMap::default(); site.nodes.classes.len()];
        let all = busy.iter().map(|&(node, _)| node).collect();
        for (node, used) in busy {
            if let Some(states) = site.nodes.class_id(node).and_then(|id| states.get_mut(id)) {
                states.entry(used).or_default().push(node);
            }
        }
        let in_order = |states: FxHashMap<InUse, Vec<NodeId>>| {
            let mut states: Vec<(InUse, NodeSet)> =
                states.into_iter().map(|(used, nodes)| (used, nodes.into_iter().collect())).collect();
            states.sort_by_key(|(_, nodes)| nodes.first());
            states
        };
        Self { busy: all, by_class: states.into_iter().map(in_order).collect() }
    }

    /// Some nodes of a class, divided by what is in use on them, the idle ones first. A part may be empty.
    pub fn states(&self, class: ClassId, nodes: NodeSet) -> impl Iterator<Item = (Option<&InUse>, NodeSet)> {
        let idle = nodes.difference(&self.busy);
        let busy = self.by_class.get(class).into_iter().flatten();
        std::iter::once((None, idle))
            .chain(busy.map(move |(used, those)| (Some(used), those.intersection(&nodes))))
    }
}
