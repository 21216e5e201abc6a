//! What a job asks for, in plain numbers.

use crate::job::{JobDesc, Memory, Sharing};
use crate::model::{GresAmount, GresEntry, JobResources, Per, gres_entries};
use crate::slurm::number::narrow;

/// `None` is what the job leaves open.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shape {
    pub min_nodes: Option<u32>,
    /// Set only by a node count of the job's own.
    pub max_nodes: Option<u32>,
    /// `-N 2,4,8`.
    pub lists_node_counts: bool,
    pub tasks: Option<u32>,
    pub tasks_per_node: Option<u32>,
    pub tasks_per_gpu: Option<u32>,
    pub cpus_per_task: Option<u32>,
    pub cpus_per_gpu: Option<u32>,
    pub threads_per_core: Option<u32>,
    /// `--mincpus`, or else what one task needs.
    pub least_cpus_per_node: u32,
    pub memory: Option<Memory>,
    pub memory_per_gpu: Option<u64>,
    pub gres: Vec<GresOption>,
    pub overcommit: bool,
    pub exclusive: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GresOption {
    pub name: String,
    pub kind: Option<String>,
    pub count: u64,
    pub per: Per,
}

impl Shape {
    pub fn of(desc: &JobDesc) -> Self {
        let (mut gres, mut cpus_per_gpu, mut memory_per_gpu) = (Vec::new(), None, None);
        for GresEntry { name, kind, amount, value } in gres_entries(desc).flatten() {
            match (amount, name) {
                (GresAmount::Count(per), _) => {
                    gres.push(GresOption {
                        name: name.into(),
                        kind: kind.map(Into::into),
                        count: value,
                        per,
                    });
                }
                (GresAmount::CpusEach, "gpu") => cpus_per_gpu = cpus_per_gpu.or(Some(value)),
                (GresAmount::MemoryEach, "gpu") => memory_per_gpu = memory_per_gpu.or(Some(value)),
                _ => {}
            }
        }
        let some = |number: Option<u32>| number.filter(|&number| number > 0);
        Self {
            min_nodes: some(desc.min_nodes),
            max_nodes: some(desc.max_nodes),
            lists_node_counts: !desc.node_counts.is_empty(),
            tasks: some(desc.num_tasks.given()),
            tasks_per_node: some(desc.ntasks_per_node),
            tasks_per_gpu: some(desc.ntasks_per_tres),
            cpus_per_task: some(desc.cpus_per_task.given()),
            cpus_per_gpu: cpus_per_gpu.and_then(|cpus| u32::try_from(cpus).ok()),
            threads_per_core: some(desc.threads_per_core),
            least_cpus_per_node: desc.pn_min_cpus.unwrap_or(1),
            memory: desc.pn_min_memory,
            memory_per_gpu,
            gres,
            overcommit: desc.flags.overcommit,
            exclusive: desc.shared == Some(Sharing::Exclusive),
        }
    }

    pub fn least_nodes(&self) -> u32 {
        self.min_nodes.unwrap_or(1)
    }

    /// The CPUs of one task.
    pub fn cpus_per_task(&self) -> u32 {
        self.cpus_per_task.unwrap_or(1)
    }

    /// The tasks that it has on this many nodes.
    pub fn tasks_on(&self, nodes: u32) -> u32 {
        let by_gpus = self.tasks_per_gpu.map(|each| {
            let gpus = self
                .gpus_per(Per::Job)
                .unwrap_or(self.gpus_per(Per::Node).unwrap_or(0).saturating_mul(nodes.into()));
            narrow(gpus).saturating_mul(each).max(1)
        });
        self.tasks.or(by_gpus).unwrap_or(nodes.saturating_mul(self.tasks_per_node.unwrap_or(1)))
    }

    /// The GPUs that it asks for on this many nodes.
    pub fn gpus_on(&self, nodes: u32) -> u64 {
        let on = |per| {
            let each = self.gpus_per(per)?;
            let times = match per {
                Per::Job => 1,
                Per::Node | Per::Socket => nodes,
                Per::Task => self.tasks_on(nodes),
            };
            Some(each.saturating_mul(times.into()))
        };
        [Per::Job, Per::Node, Per::Socket, Per::Task].into_iter().filter_map(on).max().unwrap_or(0)
    }

    /// Of every type together.
    pub fn gpus_per(&self, per: Per) -> Option<u64> {
        let asks = self.gres.iter().filter(|ask| ask.name == "gpu" && ask.per == per);
        asks.map(|ask| ask.count).reduce(u64::saturating_add)
    }

    /// The CPUs that it asks for on this many nodes.
    pub fn cpus_on(&self, nodes: u32) -> u64 {
        let tasks = if self.overcommit { nodes } else { self.tasks_on(nodes) };
        let by_gpus = self.gpus_on(nodes).saturating_mul(self.cpus_per_gpu.unwrap_or(0).into());
        (u64::from(tasks) * u64::from(self.cpus_per_task())).max(by_gpus)
    }

    /// Whether an allocation has every CPU, and all the memory for each, that the job asked for.
    pub fn is_met_by(&self, held: &JobResources) -> bool {
        self.overcommit
            || (held.cpus_per_task >= self.cpus_per_task() && self.holds(held, self.cpus_on(held.nodes)))
    }

    /// Whether it has them for the tasks that were spelt out, whatever follows from GPUs or a node range.
    /// Such a job works as it is, so its bill may not rise.
    pub fn tasks_are_served_by(&self, held: &JobResources) -> bool {
        let places = self.least_nodes().saturating_mul(self.tasks_per_node.unwrap_or(1));
        let from_gpus =
            self.tasks_per_gpu.is_some() || self.gpus_per(Per::Task).and(self.gpus_per(Per::Job)).is_some();
        let tasks = match self.tasks {
            Some(tasks) if self.tasks_per_node.and(self.max_nodes).is_some() => tasks.min(places),
            Some(tasks) if !from_gpus => tasks,
            _ => self.max_nodes.map_or(self.tasks_per_node.unwrap_or(1), |_| places),
        };
        self.overcommit || self.holds(held, u64::from(tasks) * u64::from(self.cpus_per_task()))
    }

    fn holds(&self, held: &JobResources, cpus: u64) -> bool {
        let memory = if let Some(Memory::PerCpu(each)) = self.memory { each.saturating_mul(cpus) } else { 0 };
        // On 24.05, `-n1 -c2 --mem-per-cpu=8000 --gres=gpu:1` has half of its memory on a node with no task.
        let is_stranded = memory > 0 && held.resized_for_memory && held.nodes > held.tasks;
        u64::from(held.cpus) >= cpus && (held.memory_mib >= memory || held.memory_mib == 0) && !is_stranded
    }
}
