//! One job with its prediction: what explanations and fixes start from.

use std::cell::OnceCell;

use super::survey::Survey;
use crate::job::{Memory, User};
use crate::model::Model;
use crate::predict::{Job, Prediction};
use crate::report::Place;
use crate::request::Opt;
use crate::rules::{Shape, Sizing};
use crate::site::{NodeClass, Partition, Site};
use crate::slurm::NodeSet;
use crate::steps::JudgedStep;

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
    survey: OnceCell<Option<Survey<'a>>>,
}

impl<'c, 'a> Case<'c, 'a> {
    pub fn new(model: &'c Model<'a>, user: &'c User, job: &'c Job, prediction: &'c Prediction) -> Self {
        Self { model, user, job, prediction, shape: Shape::of(&prediction.desc), survey: OnceCell::new() }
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

    /// `None` unless the job's cause is a partition's nodes.
    pub fn survey(&self) -> Option<&Survey<'a>> {
        self.survey.get_or_init(|| Survey::of(self)).as_ref()
    }

    pub fn steps(&self) -> &[JudgedStep] {
        self.prediction.steps(self.model, self.job)
    }

    /// The nodes that `--nodelist` names.
    pub fn required(&self) -> Option<NodeSet> {
        self.site().nodes.find(self.prediction.desc.req_nodes.as_deref()?).ok()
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
