//! Options that exclude each other: which gives way, and when the command refuses both.

use super::choices::Weight;
use super::draft::DescDraft;
use crate::job::{ANY_TASKS_PER_CORE, NodeSpread};
use crate::request::options::values;
use crate::request::{Fault, Opt};

const MEMORY: [Opt; 3] = [Opt::Mem, Opt::MemPerCpu, Opt::MemPerGpu];

pub(super) fn has_gpu(gres: &str) -> bool {
    gres.split(',').any(|entry| entry.strip_prefix("gres/").unwrap_or(entry).starts_with("gpu"))
}

impl DescDraft<'_> {
    fn forbid(&self, first: Opt, second: Opt, applies: bool) -> Result<(), Fault> {
        if applies && self.has(first) && self.has(second) {
            Err(Fault::Conflict(first, second))
        } else {
            Ok(())
        }
    }

    fn weigh_the_same(&self, first: Opt, second: Opt) -> bool {
        self.weight(first) == self.weight(second)
    }

    pub(super) fn check_conflicts(&mut self) -> Result<(), Fault> {
        let release = self.release;
        let gpu_in_gres = self.gres.is_some_and(has_gpu);
        self.forbid(Opt::Gres, Opt::GpusPerNode, gpu_in_gres && release.gres_excludes_gpus_per_node)?;
        self.settle_tasks_per_gpu()?;
        self.forbid(Opt::CoreSpec, Opt::ThreadSpec, self.weigh_the_same(Opt::CoreSpec, Opt::ThreadSpec))?;
        self.settle_memory()?;
        let typed = self.weight(Opt::Exclusive) == Weight::Typed;
        self.forbid(Opt::Exclusive, Opt::Oversubscribe, typed && release.exclusive_excludes_oversubscribe)?;
        self.forbid(
            Opt::Exclusive,
            Opt::Overlap,
            typed && self.weigh_the_same(Opt::Exclusive, Opt::Overlap),
        )?;
        let arbitrary = self.job.distribution.nodes == Some(NodeSpread::Arbitrary);
        let counted = self.weight(Opt::Nodes) == Weight::Typed;
        self.forbid(Opt::Nodes, Opt::Distribution, arbitrary && counted && release.arbitrary_excludes_nodes)?;
        for (first, second) in [
            (Opt::Verbose, Opt::Quiet),
            (Opt::Bb, Opt::Bbf),
            (Opt::Exact, Opt::Whole),
            (Opt::Relative, Opt::Nodelist),
            (Opt::Relative, Opt::Exclude),
        ] {
            self.forbid(first, second, true)?;
        }
        Ok(())
    }

    fn settle_tasks_per_gpu(&mut self) -> Result<(), Fault> {
        let (gpu, tres) = (Opt::NtasksPerGpu, Opt::NtasksPerTres);
        self.forbid(
            gpu,
            tres,
            self.weigh_the_same(gpu, tres) && self.tasks_per_gpu != self.job.ntasks_per_tres,
        )?;
        let chosen = if self.weight(tres) > self.weight(gpu) { tres } else { gpu };
        if chosen == gpu {
            self.job.ntasks_per_tres = self.tasks_per_gpu;
        }
        let harmless = self.release.inherited_cpus_allow_tasks_per_gpu
            && self.weight(Opt::TresPerTask) == Weight::Inherited
            && !self.job.tres_per_task.as_ref().is_some_and(|tres| tres.contains("gres/gpu"));
        self.forbid(Opt::TresPerTask, chosen, !harmless)?;
        [Opt::GpusPerTask, Opt::GpusPerSocket, Opt::NtasksPerNode]
            .into_iter()
            .try_for_each(|other| self.forbid(other, chosen, true))
    }

    fn settle_memory(&mut self) -> Result<(), Fault> {
        let weights = MEMORY.map(|option| self.weight(option));
        let heaviest = weights.into_iter().fold(Weight::Inherited, Weight::max);
        let mut rivals = MEMORY.into_iter().filter(|&option| self.weight(option) == heaviest);
        if let (Some(first), Some(second)) = (rivals.next(), rivals.next()) {
            return Err(Fault::Conflict(first, second));
        }
        for (amount, weight) in
            [&mut self.mem, &mut self.mem_per_cpu, &mut self.mem_per_gpu].into_iter().zip(weights)
        {
            amount.take_if(|_| weight < heaviest);
        }
        Ok(())
    }

    /// The option that makes the command drop a hint without a word.
    pub fn rival_of_hint(&self) -> Option<Opt> {
        let rivals = [Opt::NtasksPerCore, Opt::ThreadsPerCore, Opt::ExtraNodeInfo, Opt::CpuBind];
        let newer = [Opt::CoresPerSocket, Opt::SocketsPerNode].into_iter().filter(|&option| {
            self.release.hint_excludes_sockets_and_cores && self.weight(option) == Weight::Typed
        });
        let hint = self.weight(Opt::Hint);
        rivals.into_iter().chain(newer).find(|&rival| hint != Weight::Unset && self.weight(rival) >= hint)
    }

    pub fn apply_hint(&mut self) -> Result<(), Fault> {
        if !self.has(Opt::Hint) || self.rival_of_hint().is_some() {
            return Ok(());
        }
        let clears_layout = self.weight(Opt::Hint) == Weight::Typed;
        let job = &mut self.job;
        (job.ntasks_per_core, job.threads_per_core) = (None, None);
        if clears_layout {
            // A typed hint drops `-B`, and with it whatever else set the same two counts.
            (job.sockets_per_node, job.cores_per_socket) = (None, None);
        }
        for word in self.hint.split([',', ';']) {
            job.threads_per_core = Some(1);
            match values::HINTS.into_iter().find(|hint| word.eq_ignore_ascii_case(hint)) {
                Some("compute_bound") => (job.sockets_per_node, job.cores_per_socket) = (None, None),
                Some("memory_bound") => job.cores_per_socket = Some(1),
                Some("multithread") => {
                    (job.threads_per_core, job.ntasks_per_core) = (None, Some(ANY_TASKS_PER_CORE))
                }
                Some(_) => {}
                None => return Err(Fault::BadValue { option: Opt::Hint, value: self.hint.to_owned() }),
            }
        }
        Ok(())
    }

    pub(super) fn check_tasks_per_core(&self) -> Result<(), Fault> {
        match (self.job.ntasks_per_core, self.job.threads_per_core) {
            (Some(tasks), Some(threads)) if tasks > threads && self.release.tasks_per_core_within_threads => {
                Err(Fault::TasksAboveThreads { tasks, threads })
            }
            _ => Ok(()),
        }
    }
}
