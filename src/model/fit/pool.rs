//! The nodes that a job could have, as ranges of nodes that are all the same to it.

use std::ops::Range;

use smallvec::SmallVec;

use super::capacity::Capacity;
use super::{Demand, Miss, Stage};
use crate::model::vacancy::InUse;
use crate::site::{ClassId, Member, NodeClass};
use crate::slurm::{NodeId, NodeSet};

/// Nodes of one class in one state.
#[derive(Debug, Clone)]
pub(super) struct Kind<'d> {
    pub class_id: ClassId,
    pub class: &'d NodeClass,
    pub used: Option<&'d InUse>,
    pub capacity: Capacity,
}

/// Consecutive nodes of one kind.
#[derive(Debug, Clone)]
pub(super) struct Span {
    pub nodes: Range<NodeId>,
    /// An index into [`Pool::kinds`].
    pub kind: usize,
    pub required: bool,
}

impl Span {
    pub fn len(&self) -> u32 {
        self.nodes.end - self.nodes.start
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Pool<'d> {
    pub kinds: Vec<Kind<'d>>,
    /// In node order.
    pub spans: SmallVec<[Span; 8]>,
}

impl Pool<'_> {
    pub fn len(&self) -> u32 {
        self.spans.iter().map(Span::len).sum()
    }
}

impl<'d> Demand<'d> {
    /// Whether any node is big enough on paper, and the required ones are among those.
    pub fn check_definitions(&self) -> Result<(), Miss> {
        let (mut detail, mut any, mut required) = (None, false, 0);
        for (member, class) in
            self.eligible_members().filter(|(member, _)| !member.nodes.is_subset(&self.shape.excluded))
        {
            match self.too_small(class) {
                Some(line) => detail = Some(line),
                None => {
                    any = true;
                    required += member.nodes.intersection(&self.shape.required).len();
                }
            }
        }
        match any {
            false => Err(Miss::Definitions(detail)),
            true if required < self.shape.required.len() => Err(Miss::Never),
            true => Ok(()),
        }
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&'d Member, &'d NodeClass)> {
        self.partition
            .members
            .iter()
            .filter_map(|member| Some((member, self.site.nodes.classes.get(member.class)?)))
    }

    fn eligible_members(&self) -> impl Iterator<Item = (&'d Member, &'d NodeClass)> {
        self.members()
            .filter(|(_, class)| self.constraint.is_none_or(|constraint| constraint.admits(&class.features)))
    }

    /// The line that sbatch prints if the node's definition is too small. Per-CPU memory is not multiplied here.
    fn too_small(&self, class: &NodeClass) -> Option<&'static str> {
        let desc = self.shape.desc;
        if self.size.pn_min_cpus > self.nominal_cpus(class) {
            Some("CPU count per node can not be satisfied")
        } else if self.size.memory.mib() > class.real_memory {
            Some("Memory specification can not be satisfied")
        } else if desc.pn_min_tmp_disk > Some(class.tmp_disk) {
            Some("Temporary disk specification can not be satisfied")
        } else if self.shape.counts.sockets_per_node > Some(class.sockets)
            || desc.cores_per_socket > Some(class.cores_per_socket)
            || desc.threads_per_core > Some(class.threads_per_core)
        {
            Some("Socket, core and/or thread specification can not be satisfied")
        } else {
            None
        }
    }

    /// Some nodes of a class, divided by what other jobs hold on them.
    pub(super) fn states(
        &self,
        class: ClassId,
        nodes: NodeSet,
        stage: Stage<'d>,
    ) -> impl Iterator<Item = (Option<&'d InUse>, NodeSet)> + use<'d> {
        let vacancy = if let Stage::Start { vacancy, .. } = stage { vacancy } else { None };
        let idle = vacancy.map_or_else(|| nodes.clone(), |vacancy| nodes.difference(&vacancy.busy));
        let busy = vacancy.and_then(|vacancy| vacancy.by_class.get(class)).into_iter().flatten();
        let busy = busy.map(move |(used, its_nodes)| (Some(used), its_nodes.intersection(&nodes)));
        [(None, idle)].into_iter().chain(busy).filter(|(_, nodes)| !nodes.is_empty())
    }

    /// The nodes that could take a part of the job; `None` if a required one could not.
    pub(super) fn pool(
        &self,
        stage: Stage<'d>,
        required: &NodeSet,
        taken: &NodeSet,
        wanted: impl Fn(&NodeClass) -> bool,
    ) -> Option<Pool<'d>> {
        let mut out = self.shape.excluded.union(taken);
        if let Stage::Start { unavailable, .. } = stage {
            out = out.union(unavailable);
        }
        let mut pool =
            Pool { kinds: Vec::with_capacity(self.partition.members.len()), spans: SmallVec::new() };
        for (member, class) in
            self.eligible_members().filter(|(_, class)| wanted(class) && self.too_small(class).is_none())
        {
            for (used, nodes) in self.states(member.class, member.nodes.difference(&out), stage) {
                let Some(capacity) = self.capacity(class, used, stage) else { continue };
                let kind = pool.kinds.len();
                pool.kinds.push(Kind { class_id: member.class, class, used, capacity });
                let mut add = |nodes: &NodeSet, required| {
                    pool.spans.extend(nodes.ranges().iter().map(|nodes| Span {
                        nodes: nodes.clone(),
                        kind,
                        required,
                    }));
                };
                if required.is_empty() {
                    add(&nodes, false);
                } else {
                    add(&nodes.intersection(required), true);
                    add(&nodes.difference(required), false);
                }
            }
        }
        pool.spans.sort_unstable_by_key(|span| span.nodes.start);
        let present: u32 = pool.spans.iter().filter(|span| span.required).map(Span::len).sum();
        (present == required.len()).then_some(pool)
    }
}
