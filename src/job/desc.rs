//! The message that sbatch sends. Fields have the names that `job_submit.lua` knows them by.

use super::CarriedFields;
use crate::slurm::TresList;
use crate::slurm::time::TimeLimit;

/// What `--hint=multithread` sends for tasks per core: no limit.
pub const ANY_TASKS_PER_CORE: u32 = 0xffff;

/// A count that the user gave, or that sbatch worked out from other options. Slurm tells them apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Setting<T> {
    #[default]
    Unset,
    /// The number is sent together with the flag that says the user set it.
    Given(T),
    /// The number is sent without that flag.
    Derived(T),
}

impl<T: Copy> Setting<T> {
    pub fn get(self) -> Option<T> {
        match self {
            Self::Unset => None,
            Self::Given(value) | Self::Derived(value) => Some(value),
        }
    }

    pub fn given(self) -> Option<T> {
        match self {
            Self::Given(value) => Some(value),
            Self::Unset | Self::Derived(_) => None,
        }
    }

    /// Changes the number and leaves the flag, as an assignment in the controller does.
    pub fn overwrite(&mut self, value: T) {
        *self = if self.given().is_some() { Self::Given(value) } else { Self::Derived(value) };
    }
}

/// An amount in MiB. Zero means all of the node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    PerNode(u64),
    PerCpu(u64),
}

impl Memory {
    pub fn mib(self) -> u64 {
        match self {
            Self::PerNode(mib) | Self::PerCpu(mib) => mib,
        }
    }

    pub fn per_node(self) -> Option<u64> {
        if let Self::PerNode(mib) = self { Some(mib) } else { None }
    }

    pub fn per_cpu(self) -> Option<u64> {
        if let Self::PerCpu(mib) = self { Some(mib) } else { None }
    }
}

/// `--exclusive` in its forms, or `--oversubscribe`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Exclusive,
    Oversubscribe,
    User,
    Mcs,
    Topology,
}

/// `--core-spec` or `--thread-spec`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoreSpec {
    Cores(u32),
    Threads(u32),
}

/// The levels of `--distribution` that bear on an allocation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Distribution {
    pub nodes: Option<NodeSpread>,
    pub sockets: Option<SocketSpread>,
    /// `Pack` or `NoPack`.
    pub pack: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NodeSpread {
    Block,
    Cyclic,
    Arbitrary,
    Plane(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SocketSpread {
    Block,
    Cyclic,
    FullCyclic,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Flags {
    pub contiguous: bool,
    pub overcommit: bool,
    pub spread_job: bool,
    /// `--spread-segments` or `--consolidate-segments`.
    pub arranges_segments: bool,
    pub use_min_nodes: bool,
    /// `--hold`, which sends a priority of 0.
    pub hold: bool,
    pub gres_enforce_binding: bool,
    pub gres_disable_binding: bool,
    pub gres_one_task_per_sharing: bool,
    pub gres_multiple_tasks_per_sharing: bool,
    /// The memory request is the user's own.
    pub memory_set: bool,
}

/// Who submits. What is not known is `None`, and a check that needs it is reported as unchecked.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct User {
    pub name: Option<String>,
    pub uid: Option<u32>,
    /// The primary group first.
    pub groups: Option<Vec<String>>,
}

impl User {
    pub(crate) fn is_root(&self) -> bool {
        self.uid.map_or(self.name.as_deref() == Some("root"), |uid| uid == 0)
    }
}

/// Memory and disk are in MiB. Lists of names are text, as the controller gets them: a site's script
/// may read and rewrite that text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JobDesc {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub reservation: Option<String>,
    pub time_limit: Option<TimeLimit>,
    pub time_min: Option<TimeLimit>,

    pub min_nodes: Option<u32>,
    pub max_nodes: Option<u32>,
    /// The only node counts allowed, ascending (`-N 2,4,8`); empty for a plain range.
    pub node_counts: Vec<u32>,
    pub req_nodes: Option<String>,
    pub exc_nodes: Option<String>,
    pub features: Option<String>,
    pub prefer: Option<String>,

    pub num_tasks: Setting<u32>,
    pub cpus_per_task: Setting<u32>,
    pub min_cpus: Option<u32>,
    pub max_cpus: Option<u32>,
    pub pn_min_cpus: Option<u32>,
    pub ntasks_per_node: Option<u32>,
    pub ntasks_per_socket: Option<u32>,
    pub ntasks_per_core: Option<u32>,
    pub ntasks_per_tres: Option<u32>,
    pub sockets_per_node: Option<u32>,
    pub cores_per_socket: Option<u32>,
    pub threads_per_core: Option<u32>,
    pub core_spec: Option<CoreSpec>,
    pub distribution: Distribution,
    pub shared: Option<Sharing>,

    pub pn_min_memory: Option<Memory>,
    pub pn_min_tmp_disk: Option<u64>,

    pub tres_per_job: Option<TresList>,
    pub tres_per_node: Option<TresList>,
    pub tres_per_socket: Option<TresList>,
    pub tres_per_task: Option<TresList>,
    pub cpus_per_tres: Option<TresList>,
    pub mem_per_tres: Option<TresList>,
    pub licenses: Option<String>,

    pub array_inx: Option<String>,
    pub dependency: Option<String>,
    /// `--begin`, as typed.
    pub begin: Option<String>,
    /// `--deadline`, as typed.
    pub deadline: Option<String>,
    pub flags: Flags,
    /// Every other field that is set, by its `job_desc` name: `name`, `comment`, `mail_user`, `nice`.
    pub carried: CarriedFields,
}
