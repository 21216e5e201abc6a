//! A job as one partition's selector sees it, with that partition's defaults applied.

use crate::job::{ANY_TASKS_PER_CORE, Memory};
use crate::model::Model;
use crate::model::gres::GresAsk;
use crate::model::inventory::{Inventory, NodeDefinition};
use crate::model::memory::Size;
use crate::model::shape::JobDetails;
use crate::site::{Network, NodeClass, OverSubscribe, Partition, Select, Site, SwitchTree, Unit};
use crate::slurm::Release;
use crate::slurm::feature::Constraint;
use crate::slurm::number::narrow;

#[derive(Debug, Clone)]
pub struct Demand<'d> {
    pub site: &'d Site,
    pub max_memory: Option<Memory>,
    /// The memory request before any limit changed it.
    pub asked_memory: Memory,
    pub release: &'static Release,
    pub select: Select,
    pub partition: &'d Partition,
    pub inventory: &'d Inventory,
    pub network: &'d Network,
    /// The network, if it is a tree that holds for this job.
    pub tree: Option<&'d SwitchTree>,
    /// The count of `--switches`, if the job would wait for it.
    pub switches: Option<u32>,
    /// The same, in a search that holds out for it.
    pub most_leaves: Option<u32>,
    pub shape: &'d JobDetails<'d>,
    pub constraint: Option<&'d Constraint<'d>>,
    pub size: Size,
    pub resized_for_memory: bool,
    pub whole_nodes: bool,
    /// Whether it names disk, sockets, cores or threads that a node must have.
    pub asks_for_hardware: bool,
    pub linear: bool,
    pub unit: Unit,
    pub consumes_memory: bool,
    /// Whether per-GPU memory takes the place of the default.
    pub memory_follows_gpus: bool,
    pub tasks: Option<u32>,
    pub tasks_per_core: Option<u32>,
    /// Whether a GRES may only be used with cores on its own socket.
    pub binding: bool,
    /// The fewest CPUs that CPUs per GPU call for on any node.
    pub gres_cpus_per_node: u32,
    pub(super) default_cpus_per_gpu: u64,
    pub(super) default_memory_per_gpu: u64,
}

impl<'d> Demand<'d> {
    #[inline]
    pub fn new<'a: 'd>(
        model: &'d Model<'a>,
        shape: &'d JobDetails<'d>,
        partition: &'d Partition,
        size: Size,
        constraint: Option<&'d Constraint<'d>>,
    ) -> Self {
        let (desc, select, linear) = (shape.desc, model.site.config.select, model.is_linear());
        let exclusive = shape.is_exclusive()
            || shape.core_spec.is_some()
            || partition.over_subscribe == OverSubscribe::Exclusive;
        let mut demand = Self {
            site: model.site,
            max_memory: model.max_memory(partition),
            asked_memory: model.memory_request(desc.pn_min_memory, partition),
            release: model.release,
            select,
            partition,
            inventory: model.inventory(partition),
            network: model.network(partition),
            tree: model.tree(desc, partition),
            switches: model.switches_asked(desc).map(|(count, _)| count),
            most_leaves: None,
            shape,
            constraint,
            size,
            resized_for_memory: Size { memory: shape.size.memory, ..size } != shape.size,
            whole_nodes: exclusive || linear,
            asks_for_hardware: desc.pn_min_tmp_disk.is_some()
                || shape
                    .counts
                    .sockets_per_node
                    .or(desc.cores_per_socket)
                    .or(desc.threads_per_core)
                    .is_some(),
            linear,
            unit: model.unit(partition),
            consumes_memory: model.consumes_memory(partition),
            memory_follows_gpus: false,
            tasks: shape.counts.tasks,
            tasks_per_core: desc
                .ntasks_per_core
                .or(select.one_task_per_core.then_some(1))
                .filter(|count| (1..ANY_TASKS_PER_CORE).contains(count)),
            binding: desc.flags.gres_enforce_binding
                || select.enforce_binding_gres && !desc.flags.gres_disable_binding,
            gres_cpus_per_node: 0,
            default_cpus_per_gpu: 0,
            default_memory_per_gpu: 0,
        };
        if desc.flags.overcommit && size.min_cpus == shape.min_nodes() {
            let factors =
                [desc.threads_per_core, desc.cores_per_socket, desc.sockets_per_node].into_iter().flatten();
            demand.size.min_cpus =
                factors.fold(size.min_cpus, |cpus, factor| cpus.saturating_mul(factor.max(1)));
        }
        if !shape.gres.is_empty() {
            demand.apply_gpu_defaults(model);
        }
        demand
    }

    /// DefCpuPerGPU and DefMemPerGPU, and what follows from those or the job's own.
    fn apply_gpu_defaults(&mut self, model: &Model) {
        let JobDetails { desc, counts, gres, .. } = self.shape;
        if !self.linear {
            let cpus = model.default_cpus_per_gpu(self.partition).filter(|_| counts.cpus_per_task.is_none());
            self.default_cpus_per_gpu = cpus.unwrap_or(0).into();
            self.default_memory_per_gpu = model.default_memory_per_gpu(self.partition).unwrap_or(0);
        }
        for ask in gres.iter().filter(|ask| ask.is_gpu()) {
            let for_its_gpus = narrow(ask.per_task.saturating_mul(self.default_cpus_per_gpu));
            self.size.cpus_per_task = self.size.cpus_per_task.max(for_its_gpus);
        }
        self.gres_cpus_per_node = self.gres_cpus(|ask| match ask {
            GresAsk { per_node: 0, per_socket: 0, per_task: 0, .. } => None,
            _ => Some(self.on_each_node(ask)),
        });
        // `--ntasks-per-gpu` sets the default aside on each node, though not in the job's total.
        let keeps_default = self.select.one_task_per_core && !self.release.gpu_cpus_held_on_each_node;
        if !keeps_default && gres.iter().all(|ask| self.cpus_beside_tasks(ask) == 0) {
            self.gres_cpus_per_node = 0;
        }
        self.memory_follows_gpus =
            desc.pn_min_memory.is_none() && gres.iter().any(|ask| self.memory_per_unit(ask) > 0);
    }

    /// The same job, wanting only `nodes` nodes with some feature.
    pub fn for_feature_count(&self, nodes: u32) -> Self {
        let tasks = self.shape.counts.tasks_per_node.map(|each| each.saturating_mul(nodes)).or(self.tasks);
        Self { size: Size { min_cpus: nodes, ..self.size }, tasks, ..self.clone() }
    }

    /// The partition's nodes, in the order of the configuration.
    pub fn definitions(&self) -> impl Iterator<Item = NodeDefinition<'d>> + use<'d> {
        let site = self.site;
        self.partition.members.iter().filter_map(move |member| NodeDefinition::of(site, member))
    }

    pub fn cpus_per_task(&self) -> u32 {
        self.size.cpus_per_task.max(1)
    }

    pub fn overcommit(&self) -> bool {
        self.shape.desc.flags.overcommit
    }

    /// CR_ONE_TASK_PER_CORE does not hold for a job with CPUs per GPU.
    pub fn gpus_override_one_task_per_core(&self) -> bool {
        let beside_tasks = || self.default_cpus_per_gpu > 0 && self.shape.desc.ntasks_per_tres.is_some();
        self.select.one_task_per_core && (self.gres_cpus_per_node > 0 || beside_tasks())
    }

    /// How many CPUs of each core the job can use.
    pub fn threads(&self, class: &NodeClass) -> u32 {
        if self.gpus_override_one_task_per_core() {
            return class.cpus_per_core();
        }
        self.threads_asked(class).unwrap_or(u32::MAX).clamp(1, class.cpus_per_core())
    }

    /// The threads of a core that `--threads-per-core` and `--ntasks-per-core` allow, if either is given.
    pub fn threads_asked(&self, class: &NodeClass) -> Option<u32> {
        let stated = self.shape.desc.threads_per_core;
        let Some(tasks) = self.tasks_per_core else { return stated };
        let for_tasks = tasks.saturating_mul(self.cpus_per_task()).min(class.cpus_per_core());
        Some(for_tasks.min(stated.unwrap_or(u32::MAX)))
    }

    /// A core's CPUs as GRES placement and per-CPU memory count them: only `--threads-per-core` lowers it.
    pub fn counted_threads(&self, class: &NodeClass) -> u32 {
        self.shape.desc.threads_per_core.unwrap_or(u32::MAX).clamp(1, class.cpus_per_core())
    }

    /// The count that `--gpus-per-node`, `-socket` or `-task` fixes for every node.
    pub fn on_each_node(&self, ask: &GresAsk<&str>) -> u64 {
        ask.on_a_node(self.shape.counts.sockets_per_node, self.shape.counts.tasks_per_node)
    }

    /// `--cpus-per-gpu`, else DefCpuPerGPU; 0 with neither.
    pub fn cpus_per_unit(&self, ask: &GresAsk<&str>) -> u64 {
        if ask.cpus_each == 0 && ask.is_gpu() { self.default_cpus_per_gpu } else { ask.cpus_each }
    }

    /// As [`Self::cpus_per_unit`], but `--ntasks-per-gpu` sets the default aside.
    pub fn cpus_beside_tasks(&self, ask: &GresAsk<&str>) -> u64 {
        if ask.tasks_each > 0 { ask.cpus_each } else { self.cpus_per_unit(ask) }
    }

    /// As [`Self::cpus_per_unit`], but the CPUs of `--ntasks-per-gpu` come before the default.
    pub fn cpus_with_unit(&self, ask: &GresAsk<&str>) -> u64 {
        match ask {
            GresAsk { cpus_each: 0, tasks_each: tasks @ 1.., .. } => {
                tasks.saturating_mul(self.cpus_per_task().into())
            }
            _ => self.cpus_per_unit(ask),
        }
    }

    /// `--mem-per-gpu`, else DefMemPerGPU; 0 with neither.
    pub fn memory_per_unit(&self, ask: &GresAsk<&str>) -> u64 {
        if ask.memory_each == 0 && ask.is_gpu() { self.default_memory_per_gpu } else { ask.memory_each }
    }

    /// The CPUs that CPUs per GPU call for, with `count` GPUs of each type; one GPU if no type has a count.
    fn gres_cpus(&self, count: impl Fn(&GresAsk<&str>) -> Option<u64>) -> u32 {
        let with_cpus = || self.shape.gres.iter().filter(|ask| self.cpus_per_unit(ask) > 0);
        let Some(first) = with_cpus().next() else { return 0 };
        let units = with_cpus().filter_map(count).reduce(u64::saturating_add).unwrap_or(1);
        narrow(self.cpus_per_unit(first).saturating_mul(units))
    }

    /// The CPUs that CPUs per GPU call for in the whole job.
    pub fn gres_cpus_in_job(&self, nodes: u32, tasks: u32) -> u32 {
        self.gres_cpus(|ask| match ask.per_job {
            0 => Some(ask.total(nodes, self.shape.counts.sockets_per_node, Some(tasks))),
            count => Some(count),
        })
    }

    /// The tasks that a node must be able to take.
    pub fn least_tasks(&self) -> u32 {
        let all_on_one = self.tasks.filter(|_| self.shape.counts.max_nodes == Some(1) && !self.overcommit());
        self.shape.counts.tasks_per_node.or(all_on_one).unwrap_or(1)
    }

    pub fn counts_gres_per_task(&self) -> bool {
        self.shape.gres.iter().any(|ask| ask.per_task > 0)
    }

    /// The tasks of one socket, which every node must hold unless `--ntasks-per-node` or `--overcommit` excuses it.
    pub fn socket_of_tasks(&self) -> Option<u32> {
        let counts = &self.shape.counts;
        counts.tasks_per_socket.filter(|_| counts.tasks_per_node.is_none() && !self.overcommit())
    }

    /// Whether some GRES is counted for the whole job, so that it can drive the choice of nodes.
    pub fn counts_gres_per_job(&self) -> bool {
        self.shape.gres.iter().any(|ask| ask.per_job > 0)
    }
}
