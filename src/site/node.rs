//! Nodes. Identical ones form a class, so that cost follows the number of classes.

use crate::slurm::{NodeId, NodeSet};

/// An index into [`Nodes::classes`].
pub type ClassId = usize;

#[derive(Debug, Clone, Default)]
pub struct Nodes {
    /// In the order in which the configuration first defines each.
    pub classes: Vec<NodeClass>,
    /// Nodes that are down, drained or failing: a job waits for them.
    pub unavailable: NodeSet,
}

impl Nodes {
    pub fn class_of(&self, node: NodeId) -> Option<&NodeClass> {
        self.classes.iter().find(|class| class.nodes.contains(node))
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
        (self.cpus / self.cores().max(1)).max(1)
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
    /// In device order. A shared GRES (shard, mps) has one entry for each GPU that it divides.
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
        matches!(self.name.as_str(), "shard" | "mps")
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
