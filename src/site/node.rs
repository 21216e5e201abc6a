//! Nodes. Identical ones form a class, so that cost follows the number of classes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smallvec::SmallVec;
use thiserror::Error;

use super::names::Names;
use super::{Member, PlacedLine, Topology};
use crate::slurm::hostlist::{self, BadHostList, HostList};
use crate::slurm::{NodeId, NodeSet, tres};

/// An index into [`Nodes::classes`].
pub type ClassId = usize;

#[derive(Debug, Clone, Default)]
pub struct Nodes {
    /// In the order in which the configuration first defines each.
    pub classes: Vec<NodeClass>,
    /// Nodes that are down, drained or failing: a job waits for them.
    pub unavailable: NodeSet,
    /// Of those, the ones that are down, and the ones that are up. FUTURE nodes are neither.
    pub down: NodeSet,
    pub drained: NodeSet,
    /// Each `NodeSet` of slurm.conf, by name.
    pub sets: BTreeMap<String, NodeSet>,
    /// The lines of gres.conf, if that file is here.
    pub gres_conf: Option<Vec<PlacedLine>>,
    /// Whether GPUs that AutoDetect will find were spread over the sockets for want of knowing better.
    pub has_guessed_gpu_sockets: bool,
    /// Whether a snapshot shows a node with `Extra` data.
    pub has_extra_data: bool,
    /// How they are wired, where a file or the cluster says.
    pub topologies: Vec<Topology>,
    pub(super) names: Names,
    /// Every node's class, in node order.
    pub(super) spans: Vec<(Range<NodeId>, ClassId)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum BadNodes {
    #[error(transparent)]
    Syntax(#[from] BadHostList),
    #[error("there is no node `{0}`")]
    Unknown(String),
}

impl Nodes {
    pub fn all(&self) -> NodeSet {
        (0..self.names.len()).into()
    }

    pub fn class_id(&self, node: NodeId) -> Option<ClassId> {
        let at = self.spans.partition_point(|(range, _)| range.end <= node);
        self.spans.get(at).map(|&(_, class)| class)
    }

    pub fn class_of(&self, node: NodeId) -> Option<&NodeClass> {
        self.classes.get(self.class_id(node)?)
    }

    /// The names of the GRES that any node has.
    pub fn gres_names(&self) -> BTreeSet<&str> {
        self.classes.iter().flat_map(|class| &class.gres).map(|gres| gres.name.as_str()).collect()
    }

    /// The nodes of the classes that pass a test.
    pub fn those(&self, test: impl Fn(&NodeClass) -> bool) -> NodeSet {
        self.classes
            .iter()
            .filter(|class| test(class))
            .flat_map(|class| class.nodes.ranges())
            .cloned()
            .collect()
    }

    /// The nodes that a plain host list names.
    pub fn find(&self, list: &str) -> Result<NodeSet, BadNodes> {
        self.find_each(&HostList::parse(list)?)
    }

    fn find_each(&self, hosts: &HostList) -> Result<NodeSet, BadNodes> {
        match self.names.find(hosts.runs()) {
            (nodes, None) => Ok(nodes),
            (_, Some(name)) => Err(BadNodes::Unknown(name)),
        }
    }

    /// Those of these hosts that are nodes.
    pub fn among(&self, hosts: &HostList) -> NodeSet {
        self.names.find(hosts.runs()).0
    }

    /// As [`Self::find`], where `feature{gpu}` stands for the nodes with that feature, and `switch{s1}` for those beneath it.
    pub fn find_with_functions(&self, list: &str) -> Result<NodeSet, BadNodes> {
        self.find_with(list, |_| None)
    }

    /// The same, where `ALL` and node sets are allowed too: in slurm.conf, but not in `-w` or `-x`.
    pub fn find_with_sets(&self, list: &str) -> Result<NodeSet, BadNodes> {
        let all = |term: &str| term.eq_ignore_ascii_case("all").then(|| self.all());
        self.find_with(list, |term| self.sets.get(term).cloned().or_else(|| all(term)))
    }

    fn find_with(&self, list: &str, set: impl Fn(&str) -> Option<NodeSet>) -> Result<NodeSet, BadNodes> {
        let mut sets = Vec::new();
        let plain = hostlist::terms(list).filter(|term| {
            let set = match hostlist::function(term) {
                Some(("feature", name)) => {
                    Some(self.those(|class| class.features.iter().any(|own| own == name)))
                }
                Some((function, argument)) => self.wired(function, argument),
                None => set(term),
            };
            set.map(|set| sets.push(set)).is_none()
        });
        let named = self.find_each(&HostList::of_terms(plain)?)?;
        Ok(if sets.is_empty() {
            named
        } else {
            sets.iter().chain([&named]).flat_map(NodeSet::ranges).cloned().collect()
        })
    }

    /// The names of some nodes. It displays as Slurm writes them: `p[0225-0228,0301]`.
    pub fn host_list(&self, nodes: &NodeSet) -> HostList {
        self.names.list(nodes)
    }

    /// Some nodes by class, in class order.
    pub fn by_class(&self, nodes: &NodeSet) -> Vec<Member> {
        if nodes.len() == self.names.len() {
            let whole = |(class, own): (ClassId, &NodeClass)| Member { class, nodes: own.nodes.clone() };
            return self.classes.iter().enumerate().map(whole).collect();
        }
        let mut parts = SmallVec::<[_; 8]>::new();
        for range in nodes.ranges() {
            let from = self.spans.partition_point(|(span, _)| span.end <= range.start);
            let spans = self.spans[from..].iter().take_while(|(span, _)| span.start < range.end);
            parts.extend(
                spans.map(|(span, class)| (*class, span.start.max(range.start)..span.end.min(range.end))),
            );
        }
        parts.sort_unstable_by_key(|&(class, _)| class);
        let member = |parts: &[(ClassId, Range<NodeId>)]| Member {
            class: parts[0].0,
            nodes: parts.iter().map(|(_, range)| range.clone()).collect(),
        };
        parts.chunk_by(|a, b| a.0 == b.0).map(member).collect()
    }
}

/// Memory and disk are in MiB.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeClass {
    pub nodes: NodeSet,
    /// What the controller counts as CPUs: every thread, or every core where `CPUs=` says so.
    pub cpus: u32,
    /// Over all boards.
    pub sockets: u32,
    pub cores_per_socket: u32,
    /// As configured, even where `cpus` counts only cores.
    pub threads_per_core: u32,
    pub real_memory: u64,
    pub mem_spec_limit: u64,
    /// CoreSpecCount.
    pub core_spec_count: u32,
    /// The cores that CpuSpecList names, ascending. Core `c` of socket `s` is `s * cores_per_socket + c`.
    pub spec_cores: Vec<u32>,
    pub restricted_cores_per_gpu: u32,
    pub tmp_disk: u64,
    pub weight: u32,
    pub features: Vec<String>,
    /// One entry per name.
    pub gres: Vec<NodeGres>,
}

impl NodeClass {
    pub fn cores(&self) -> u32 {
        self.sockets.saturating_mul(self.cores_per_socket)
    }

    /// The CPUs that one core counts for.
    pub fn cpus_per_core(&self) -> u32 {
        // It is asked for so often that the division shows.
        if self.threads_per_core <= 1 { 1 } else { (self.cpus / self.cores().max(1)).max(1) }
    }

    /// The CPUs that jobs can have.
    pub fn usable_cpus(&self) -> u32 {
        let special = self.core_spec_count.max(self.spec_cores.len() as u32);
        self.cpus.saturating_sub(special.saturating_mul(self.cpus_per_core()))
    }

    /// The memory that jobs can have.
    pub fn usable_memory(&self) -> u64 {
        self.real_memory.saturating_sub(self.mem_spec_limit)
    }

    pub fn gres(&self, name: &str) -> Option<&NodeGres> {
        self.gres.iter().find(|gres| gres.name == name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeGres {
    pub name: String,
    pub no_consume: bool,
    /// Flags=explicit: an exclusive job gets it only by asking.
    pub explicit: bool,
    /// In device order. A shared GRES (shard, mps) has one entry for each GPU, empty where that is not divided.
    pub devices: Vec<GresDevices>,
}

impl NodeGres {
    /// How many there are of a type, or of any.
    pub fn count(&self, kind: Option<&str>) -> u64 {
        let matching = self.devices.iter().filter(|devices| devices.is(kind));
        matching.fold(0, |sum, devices| sum.saturating_add(devices.count))
    }

    /// Whether it is a share of a GPU.
    pub fn is_shared(&self) -> bool {
        tres::is_shared(&self.name)
    }
}

/// Units of one GRES that have the same type and affinity.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct GresDevices {
    pub kind: Option<String>,
    pub count: u64,
    /// The sockets that `Cores=` touches, ascending; empty with no affinity.
    pub sockets: Vec<u32>,
}

impl GresDevices {
    /// Whether a request for this type, or for any, can use them.
    pub fn is(&self, kind: Option<&str>) -> bool {
        kind.is_none() || self.kind.as_deref() == kind
    }
}
