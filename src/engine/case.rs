//! One job with its prediction: what explanations and fixes start from.

use crate::job::{Memory, User};
use crate::model::{Cause, ClassFit, Model, Occupancy, Resource};
use crate::predict::{Job, Prediction};
use crate::report::Place;
use crate::request::Opt;
use crate::rules::{Shape, Sizing};
use crate::site::{NodeClass, Partition, Site};
use crate::slurm::NodeSet;

/// The options that may be behind a want of each thing, likeliest first.
pub(super) const MEMORY: &[Opt] = &[Opt::Mem, Opt::MemPerCpu, Opt::MemPerGpu];
pub(super) const CPUS: &[Opt] = &[
    Opt::CpusPerGpu,
    Opt::CpusPerTask,
    Opt::NtasksPerNode,
    Opt::Ntasks,
    Opt::NtasksPerGpu,
    Opt::Mincpus,
    Opt::Nodes,
];
pub(super) const TASKS: &[Opt] =
    &[Opt::Ntasks, Opt::NtasksPerNode, Opt::CpusPerTask, Opt::CpusPerGpu, Opt::Nodes];
pub(super) const NODES: &[Opt] = &[Opt::Nodes, Opt::Nodelist, Opt::Ntasks, Opt::NtasksPerNode, Opt::Gpus];
pub(super) const GRES: &[Opt] =
    &[Opt::Gres, Opt::GpusPerNode, Opt::Gpus, Opt::GpusPerTask, Opt::GpusPerSocket, Opt::TresPerTask];
pub(super) const SPREAD: &[Opt] =
    &[Opt::Hint, Opt::ThreadsPerCore, Opt::NtasksPerSocket, Opt::NtasksPerCore, Opt::ExtraNodeInfo];

pub(super) struct Case<'c, 'a> {
    pub model: &'c Model<'a>,
    pub user: &'c User,
    pub job: &'c Job,
    pub prediction: &'c Prediction,
    pub shape: Shape,
}

#[derive(Debug, Default)]
pub(super) struct Room {
    /// The nodes that can take a part of the job.
    pub usable: u32,
    /// As many of those as it may have, and what they hold.
    pub nodes: u32,
    pub tasks: u64,
    pub gpus: u64,
    pub tasks_per_node: u32,
}

impl<'c, 'a> Case<'c, 'a> {
    pub fn new(model: &'c Model<'a>, user: &'c User, job: &'c Job, prediction: &'c Prediction) -> Self {
        Self { model, user, job, prediction, shape: Shape::of(&prediction.desc) }
    }

    pub fn site(&self) -> &'a Site {
        self.model.site
    }

    /// Where the first of these options that was typed is.
    pub fn place(&self, options: &[Opt]) -> Option<Place> {
        options.iter().find_map(|&option| self.job.place(option))
    }

    pub fn has(&self, option: Opt) -> bool {
        self.job.value(option).is_some()
    }

    pub fn sizing(&self, partition: &Partition) -> Sizing {
        Sizing::new(self.model, partition, &self.shape)
    }

    /// The partition that the job runs in, or else the first that it lists.
    pub fn partition(&self) -> Option<&'a Partition> {
        let held = self.prediction.allocation().and_then(|held| self.site().partition(&held.partition));
        held.or_else(|| self.prediction.partitions(self.site()).first().copied())
    }

    pub fn classes(&self, partition: &Partition) -> impl Iterator<Item = &'a NodeClass> {
        let classes = &self.site().nodes.classes;
        partition.members.iter().filter_map(|member| classes.get(member.class))
    }

    /// How the partition's nodes measure up, nearest first: as they are now, if the job only waits for them.
    pub fn survey(&self, partition: &Partition) -> Vec<ClassFit> {
        let busy = matches!(self.prediction.cause(), Some(Cause::Busy { .. }));
        let occupancy = if busy { Occupancy::Loaded } else { Occupancy::Idle };
        let mut fits = self.model.survey(&self.prediction.desc, partition, occupancy);
        for ClassFit { shortfalls, .. } in &mut fits {
            // Memory that a node lacks also makes Slurm ask for CPUs that it lacks, which is no second fault.
            if shortfalls
                .iter()
                .any(|short| short.resource == Resource::Memory && short.asked > short.capacity)
            {
                shortfalls.retain(|short| !matches!(short.resource, Resource::CpusForMemory { .. }));
            }
        }
        // A node that the job requires cannot be made up for by others.
        let required = self.required();
        let is_at_fault = |fit: &ClassFit| !fit.shortfalls.is_empty() && !fit.nodes.is_empty();
        let named = required.iter().flat_map(|required| {
            fits.iter().map(|fit| ClassFit { nodes: fit.nodes.intersection(required), ..fit.clone() })
        });
        let named: Vec<ClassFit> = named.filter(is_at_fault).collect();
        if !named.is_empty() {
            fits = named;
        }
        fits.sort_by_cached_key(|fit| {
            let lacking = fit.shortfalls.iter().map(|short| {
                let free = short.capacity.saturating_sub(short.used).min(short.asked);
                1000 - free.saturating_mul(1000) / short.asked.max(1).max(free)
            });
            (fit.shortfalls.len(), lacking.sum::<u64>())
        });
        fits
    }

    /// What the nodes that fit can hold between them, within the node counts allowed.
    pub fn room(&self, partition: &Partition, fits: &[ClassFit]) -> Room {
        let mut fitting: Vec<&ClassFit> = fits.iter().filter(|fit| fit.shortfalls.is_empty()).collect();
        fitting.sort_by_key(|fit| std::cmp::Reverse(fit.tasks));
        let allowed =
            [self.shape.max_nodes, partition.max_nodes, self.shape.tasks].into_iter().flatten().min();
        let kind = self.shape.gres.iter().find(|ask| ask.name == "gpu").and_then(|ask| ask.kind.as_deref());
        let mut room = Room::default();
        for fit in fitting {
            let taken = fit.nodes.len().min(allowed.unwrap_or(u32::MAX) - room.nodes);
            let gpus = self.site().nodes.classes.get(fit.class).and_then(|class| class.gres("gpu"));
            room.usable += fit.nodes.len();
            room.nodes += taken;
            room.tasks += u64::from(taken) * u64::from(fit.tasks);
            room.gpus = room
                .gpus
                .saturating_add(gpus.map_or(0, |gpus| gpus.count(kind)).saturating_mul(taken.into()));
            room.tasks_per_node = room.tasks_per_node.max(fit.tasks);
        }
        room
    }

    /// The nodes that `--nodelist` names.
    pub fn required(&self) -> Option<NodeSet> {
        self.site().nodes.find(self.prediction.desc.req_nodes.as_deref()?).ok()
    }

    /// The nodes that a survey of this partition was of, to follow "no node".
    pub fn scope(&self, partition: &str, fits: &[ClassFit]) -> String {
        let required = self.required();
        match required {
            Some(required) if fits.iter().all(|fit| fit.nodes.is_subset(&required)) => {
                let nodes = fits.iter().fold(NodeSet::default(), |all, fit| all.union(&fit.nodes));
                format!("of `{}`", self.site().nodes.host_list(&nodes))
            }
            _ => format!("in `{partition}`"),
        }
    }

    /// Whether the memory in force is a default and not the user's.
    pub fn memory_is_default(&self) -> bool {
        self.shape.memory.is_none() && self.shape.memory_per_gpu.is_none()
    }

    /// The name of the setting that a default comes from.
    pub fn default_memory_key(&self, sizing: &Sizing) -> &'static str {
        match (sizing.memory_per_gpu, sizing.memory) {
            (Some(_), _) => "DefMemPerGPU",
            (None, Memory::PerCpu(_)) => "DefMemPerCPU",
            (None, Memory::PerNode(_)) => "DefMemPerNode",
        }
    }
}
