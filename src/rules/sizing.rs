//! The arithmetic that the rules share: which CPUs cover a job's memory under MaxMemPerCPU.

use super::{Draft, Shape};
use crate::job::{Edit, Memory};
use crate::model::{Extent, Model};
use crate::report::words::count;
use crate::site::Partition;
use crate::slurm::memory::Mib;
use crate::slurm::number::narrow;

/// One job in one partition.
#[derive(Debug, Clone)]
pub struct Sizing {
    pub shape: Shape,
    /// The job's own request, or the default.
    pub memory: Memory,
    /// MaxMemPerCPU.
    pub limit: Option<u64>,
    /// The job's own figures, or the defaults that apply to it.
    pub memory_per_gpu: Option<u64>,
    pub cpus_per_gpu: Option<u32>,
    pub nodes: Extent,
    /// The CPUs that it may be charged for each that it asks for, by leaving threads idle.
    charged_per_cpu: u32,
}

impl Sizing {
    pub fn new(model: &Model<'_>, partition: &Partition, shape: &Shape) -> Self {
        let nodes = model.extent(partition);
        let has_gpus = shape.gpus_on(1) > 0;
        let default_memory = model.default_memory_per_gpu(partition);
        let default_cpus = model.default_cpus_per_gpu(partition);
        Self {
            memory: model.memory_request(shape.memory, partition),
            limit: match model.max_memory(partition) {
                Some(Memory::PerCpu(mib)) if mib > 0 => Some(mib),
                _ => None,
            },
            memory_per_gpu: shape
                .memory_per_gpu
                .or(default_memory.filter(|_| has_gpus && shape.memory.is_none())),
            cpus_per_gpu: shape
                .cpus_per_gpu
                .or(default_cpus.filter(|_| has_gpus && shape.cpus_per_task.is_none())),
            nodes,
            charged_per_cpu: shape
                .threads_per_core
                .map_or(1, |threads| (nodes.most_threads / threads).max(1)),
            shape: shape.clone(),
        }
    }

    pub(super) fn exceeds_every_node(&self) -> bool {
        matches!(self.memory, Memory::PerNode(mib) if mib > self.nodes.most_memory)
    }

    /// Whether its CPUs, tasks or memory follow from its GPUs.
    pub fn follows_gpus(&self) -> bool {
        self.cpus_per_gpu.is_some() || self.memory_per_gpu.is_some() || self.shape.tasks_per_gpu.is_some()
    }

    /// The per-node memory that Slurm tests against the limit.
    pub fn tested_memory(&self) -> Option<u64> {
        match self.memory {
            Memory::PerNode(0) => Some(self.nodes.first_memory),
            Memory::PerNode(mib) => Some(mib),
            Memory::PerCpu(_) => None,
        }
    }

    /// The CPUs on each node below which Slurm resizes the job.
    pub fn floor(&self) -> u32 {
        self.cpus_for(self.tested_memory().unwrap_or(0))
    }

    /// The CPUs that this much memory is charged as.
    pub fn cpus_for(&self, mib: u64) -> u32 {
        self.limit.map_or(0, |limit| narrow(mib.div_ceil(limit)))
    }

    /// The node counts that the job may well end up with.
    pub(super) fn likely_nodes(&self, draft: &Draft<'_, '_>, partition: &Partition) -> Vec<u32> {
        let held = draft.prediction_in(partition).allocation().map(|held| held.nodes);
        let mut counts = match self.shape.max_nodes {
            Some(most) => vec![self.shape.least_nodes(), most.min(partition.nodes.len())],
            None => self.nodes_needed(partition).to_vec(),
        };
        counts.extend(held);
        counts.sort_unstable();
        counts.dedup();
        counts
    }

    /// The fewest of the widest nodes, and of the narrowest, that hold its CPUs.
    pub fn nodes_needed(&self, partition: &Partition) -> [u32; 2] {
        let least = self.shape.least_nodes().max(partition.min_nodes);
        let width = self.per_cpu_edits().first().map_or(self.shape.cpus_per_task(), |(width, _)| *width);
        let tasks = self.shape.tasks_on(least);
        [self.nodes.most_cpus, self.nodes.fewest_cpus]
            .map(|cpus| tasks.div_ceil((cpus / width.max(1)).max(1)).max(least))
    }

    /// Ways to give the job the CPUs that its memory calls for on this many nodes. An empty one is among
    /// them if it may have enough already.
    pub fn covers(&self, nodes: u32) -> Vec<Vec<Edit>> {
        let split = self.per_cpu_edits();
        if !split.is_empty() {
            return split.into_iter().map(|(_, edits)| edits).collect();
        }
        let (shape, floor) = (&self.shape, self.floor());
        let needs = match (self.memory_per_gpu, self.memory) {
            (Some(mib), _) => [self.cpus_for(mib.saturating_mul(shape.gpus_on(nodes))).into(); 2],
            (None, Memory::PerNode(0)) => [self.nodes.first_memory, self.nodes.most_memory]
                .map(|mib| u64::from(self.cpus_for(mib)) * u64::from(nodes)),
            (None, _) => [u64::from(floor) * u64::from(nodes); 2],
        };
        let with_idle_threads = needs[0].div_ceil(self.charged_per_cpu.into());
        let mut widened =
            Vec::from([with_idle_threads, needs[0], needs[1]].map(|cpus| self.widen(cpus, nodes)));
        widened.dedup();
        let mut ways = Vec::new();
        if floor > shape.least_cpus_per_node && floor > self.nodes.most_cpus {
            return ways;
        }
        for edit in widened {
            let width =
                if let Some(Edit::CpusPerTask(Some(cpus))) = edit { cpus } else { shape.cpus_per_task() };
            let implied =
                width.saturating_mul(shape.tasks_per_node.unwrap_or(1)).max(shape.least_cpus_per_node);
            ways.push(edit.iter().cloned().collect());
            if implied < floor {
                ways.push(edit.into_iter().chain([Edit::MinCpusPerNode(Some(floor))]).collect());
            }
        }
        // Whole cores, sockets or nodes may cover the memory with no wider tasks.
        if floor
            > shape
                .least_cpus_per_node
                .max(shape.cpus_per_task().saturating_mul(shape.tasks_per_node.unwrap_or(1)))
        {
            ways.push(vec![Edit::MinCpusPerNode(Some(floor))]);
        }
        ways
    }

    /// The edit that brings the job to this many CPUs in all, unless it has them.
    fn widen(&self, cpus: u64, nodes: u32) -> Option<Edit> {
        let (shape, gpus) = (&self.shape, self.shape.gpus_on(nodes).max(1));
        if self.counts_cpus_by_gpu() {
            let each = narrow(cpus.div_ceil(gpus));
            let enough =
                self.cpus_per_gpu.is_some_and(|has| has >= each) || cpus <= shape.tasks_on(nodes).into();
            return (!enough).then_some(Edit::CpusPerGpu(Some(each)));
        }
        let each = narrow(cpus.div_ceil(shape.tasks_on(nodes).max(1).into()));
        (each > shape.cpus_per_task()).then_some(Edit::CpusPerTask(Some(each)))
    }

    /// `-c` would displace CPUs per GPU, and srun dies of it beside `--ntasks-per-gpu`.
    fn counts_cpus_by_gpu(&self) -> bool {
        self.shape.cpus_per_task.is_none()
            && (self.cpus_per_gpu.is_some() || self.shape.tasks_per_gpu.is_some())
    }

    /// For per-CPU memory above the limit: the fewest CPUs that hold it, and Slurm's own whole multiple.
    /// Each comes with the CPUs that it gives a task.
    fn per_cpu_edits(&self) -> Vec<(u32, Vec<Edit>)> {
        let (Memory::PerCpu(mib), Some(limit), None) = (self.memory, self.limit, self.memory_per_gpu) else {
            return Vec::new();
        };
        if mib <= limit {
            return Vec::new();
        }
        let by_gpu = self.counts_cpus_by_gpu();
        let unit = if by_gpu {
            self.cpus_per_gpu.max(self.shape.tasks_per_gpu).unwrap_or(1)
        } else {
            self.shape.cpus_per_task()
        };
        let total = mib.saturating_mul(unit.into());
        let counts = [self.cpus_for(total), unit.saturating_mul(self.cpus_for(mib))];
        let ways = counts.map(|cpus| {
            let memory = Edit::Memory(Some(Memory::PerCpu(total.div_ceil(cpus.max(1).into()))));
            match by_gpu {
                true => (1, vec![Edit::CpusPerGpu(Some(cpus)), memory]),
                false => (cpus, vec![Edit::CpusPerTask(Some(cpus)), memory]),
            }
        });
        ways.into()
    }

    /// Whether Slurm would resize the job for its memory, or let it hold more than its CPUs are worth.
    pub fn is_memory_bound(&self) -> bool {
        match (self.limit, self.memory) {
            (None, _) => false,
            _ if self.memory_per_gpu.is_some() => true,
            (Some(limit), Memory::PerCpu(mib)) => mib > limit,
            (Some(_), Memory::PerNode(_)) => self.floor() > 1,
        }
    }

    /// `32G needs 5 CPUs at MaxMemPerCPU=7744`.
    pub fn need(&self) -> String {
        match self.memory_per_gpu {
            Some(mib) => self.needs(format!("{} a GPU", Mib(mib)), mib),
            None => self.need_as_slurm_sees_it(),
        }
    }

    /// The same for the memory that Slurm resizes the job for, which is never per-GPU memory.
    pub fn need_as_slurm_sees_it(&self) -> String {
        let mib = self.tested_memory().unwrap_or(self.memory.mib());
        let what = match self.memory {
            Memory::PerCpu(_) => format!("{} a CPU", Mib(mib)),
            Memory::PerNode(0) => format!("all of a node's {}", Mib(mib)),
            Memory::PerNode(_) => Mib(mib).to_string(),
        };
        let instead = if self.memory_per_gpu.is_some() {
            ", which Slurm tests in place of per-GPU memory,"
        } else {
            ""
        };
        self.needs(what + instead, mib)
    }

    fn needs(&self, what: String, mib: u64) -> String {
        format!(
            "{what} needs {} at MaxMemPerCPU={}",
            count(self.cpus_for(mib), "CPU"),
            self.limit.unwrap_or(0)
        )
    }
}
