//! What one node can give a job, or every way in which it falls short.
//!
//! [`Demand::fit`] looks at a node alone: its `cpus`, its `memory` and its `gres`. What it then
//! holds out to a job that has some nodes already is its `offer`.

mod cpus;
mod gres;
mod memory;
mod offer;
mod pairing;
mod sockets;
mod task_share;

pub use cpus::Packing;
pub use gres::{free_devices, free_units, units_on_socket};
pub use memory::{free_memory, memory_of_whole_node};
pub use offer::NodeOffer;

use super::{Demand, GresCounts, Misfit, PerSocket, SelectMode};
use crate::model::inventory::NodeDefinition;
use crate::model::node_usage::InUse;
use crate::model::{Resource, Shortfall, Shortfalls};
use crate::site::{ClassId, NodeClass};

/// Nodes that are all the same to a job, and the most that each can give it.
#[derive(Debug, Clone)]
pub struct NodeKind<'d> {
    pub class_id: ClassId,
    pub class: &'d NodeClass,
    pub used: Option<&'d InUse>,
    pub cores: PerSocket<u32>,
    pub cpus: u32,
    pub gres: GresCounts,
    /// The GPUs that the job would have of it.
    pub gpus: u64,
    /// Lower is taken first.
    pub rank: u64,
}

/// What a node must give to be of any use.
#[derive(Debug, Clone, Copy)]
pub struct Least {
    /// For the job as it was asked for.
    own_cpus: u32,
    /// After Slurm's adjustment for memory.
    cpus: u32,
    /// Those of them that are for tasks and GRES, and not only a floor.
    for_tasks: u32,
    /// The most nodes that the job is spread over.
    nodes: u32,
}

/// What no other job can take from a node.
static HARDWARE: [Resource; 4] =
    [Resource::TmpDisk, Resource::Sockets, Resource::CoresPerSocket, Resource::ThreadsPerCore];

/// Notes a shortfall, if there is one.
#[inline]
fn compare(found: &mut Shortfalls, asked: u64, free: u64, used: u64, resource: impl FnOnce() -> Resource) {
    if asked > free {
        found.push(Shortfall { resource: resource(), asked, used, capacity: free.saturating_add(used) });
    }
}

impl<'d> Demand<'d> {
    /// An even share of the job on so many nodes. The search allows any number, so that a small node can help.
    pub fn least_on(&self, nodes: u32) -> Least {
        let spread = self.tasks.filter(|_| !self.overcommit()).map_or(1, |tasks| tasks.div_ceil(nodes));
        let tasks = self.least_tasks().max(spread);
        let is_spread = self.tasks_per_core.is_some() || self.shape.counts.tasks_per_socket.is_some();
        let tasks = match self.shape.desc.ntasks_per_tres.and(self.tasks) {
            Some(all) if !self.release.tasks_per_gpu_span_nodes && !is_spread => {
                tasks.max(all / self.shape.min_nodes().max(1))
            }
            _ => tasks,
        };
        let for_gres = match nodes {
            u32::MAX => 0,
            _ => self.gres_cpus_in_job(nodes, self.tasks.unwrap_or(1)).div_ceil(nodes),
        };
        let floor = for_gres.max(self.gres_cpus_per_node);
        let cpus = |size: crate::model::memory::Size| {
            tasks.saturating_mul(size.cpus_per_task).max(size.pn_min_cpus).max(floor)
        };
        let own = if self.resized_for_memory { self.shape.size } else { self.size };
        Least {
            own_cpus: cpus(own),
            cpus: cpus(self.size),
            for_tasks: tasks.saturating_mul(self.cpus_per_task()).max(floor),
            nodes,
        }
    }

    /// The node is of use unless this adds to `found`, which starts empty.
    #[inline]
    pub fn fit(
        &self,
        &NodeDefinition { id: class_id, class, .. }: &NodeDefinition<'d>,
        used: Option<&'d InUse>,
        least: Least,
        stage: SelectMode,
        found: &mut Shortfalls,
    ) -> NodeKind<'d> {
        let (cores, gres, rank) = (
            self.free_cores(class, used),
            GresCounts::new(),
            if self.linear { 0 } else { u64::from(class.weight) << 8 },
        );
        let mut kind = NodeKind { class_id, class, used, cores, cpus: 0, gres, gpus: 0, rank };
        compare(found, (!self.has_features(class)).into(), 0, 0, || Resource::Features);
        self.restrict_cores(&mut kind);
        self.fit_cpus(&mut kind, least, found);
        self.fit_memory(&mut kind, least, stage, found);
        if !self.shape.gres.is_empty() {
            self.fit_gres(&mut kind, least, stage, found);
        }
        if self.asks_for_hardware {
            for (at, (asked, has)) in self.hardware(class).into_iter().enumerate() {
                compare(found, asked, has, 0, || HARDWARE[at].clone());
            }
        }
        kind
    }

    /// Whether [`Self::fit`] must fail, which is much quicker to tell. A partition can have thousands of such classes.
    pub(super) fn has_too_few_cores(&self, class: &NodeClass, least: Least) -> bool {
        !self.linear && least.for_tasks > class.cores().saturating_mul(class.cpus_per_core())
    }

    fn has_features(&self, class: &NodeClass) -> bool {
        self.constraint.is_none_or(|constraint| constraint.admits(&class.features))
    }

    /// How much is asked of each of [`HARDWARE`], and how much there is.
    #[inline]
    fn hardware(&self, class: &NodeClass) -> [(u64, u64); 4] {
        let (desc, count) = (self.shape.desc, |asked: Option<u32>| u64::from(asked.unwrap_or(0)));
        [
            (desc.pn_min_tmp_disk.unwrap_or(0), class.tmp_disk),
            (count(self.shape.counts.sockets_per_node), class.sockets.into()),
            (count(desc.cores_per_socket), class.cores_per_socket.into()),
            desc.threads_per_core.map_or((0, 0), |threads| (threads.into(), class.cpus_per_core().into())),
        ]
    }

    /// What sbatch says of a NodeName line that is too small for the job's bare figures.
    #[inline]
    pub(super) fn too_small(&self, class: &NodeClass) -> Option<&'static str> {
        // With `--ntasks-per-core`, each task counts as if its core held all its CPUs.
        let by_tasks = |tasks| class.cores().saturating_mul(tasks).saturating_mul(self.cpus_per_task());
        if self.size.pn_min_cpus > self.tasks_per_core.map_or(0, by_tasks).max(class.cpus) {
            return Some("CPU count per node can not be satisfied");
        } else if self.size.memory.mib() > class.real_memory {
            return Some("Memory specification can not be satisfied");
        } else if !self.asks_for_hardware {
            return None;
        }
        Some(match HARDWARE[self.hardware(class).iter().position(|(asked, has)| asked > has)?] {
            Resource::TmpDisk => "Temporary disk specification can not be satisfied",
            _ => "Socket, core and/or thread specification can not be satisfied",
        })
    }

    /// Before any search, the job's bare figures are held against the NodeName lines. If none will do,
    /// sbatch says what is wrong with the last.
    pub fn check_definitions(&self) -> Result<(), Misfit> {
        let mut detail = None;
        for NodeDefinition { class, nodes, .. } in self.definitions() {
            match self.too_small(class) {
                None if self.has_features(class) && !nodes.is_subset(&self.shape.excluded) => return Ok(()),
                line => detail = line.or(detail),
            }
        }
        Err(Misfit::Definitions(detail))
    }
}

impl NodeKind<'_> {
    pub fn core_count(&self) -> u32 {
        self.cores.iter().copied().fold(0, u32::saturating_add)
    }

    fn busy_cpus(&self) -> u64 {
        self.used.map_or(0, |used| u64::from(used.busy_cores()) * u64::from(self.class.cpus_per_core()))
    }
}
