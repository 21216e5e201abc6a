//! The variables that a batch script starts with, which srun takes for options.

use std::collections::BTreeMap;

use super::Job;
use crate::job::Memory;
use crate::request::{Command, Opt, PerTask};

pub(super) type Environment = BTreeMap<String, String>;

/// Options that sbatch passes on just as they were given.
const PASSED_ON: [(Opt, &str); 7] = [
    (Opt::Gpus, "SLURM_GPUS"),
    (Opt::GpusPerNode, "SLURM_GPUS_PER_NODE"),
    (Opt::GpusPerSocket, "SLURM_GPUS_PER_SOCKET"),
    (Opt::NtasksPerGpu, "SLURM_NTASKS_PER_GPU"),
    (Opt::NtasksPerTres, "SLURM_NTASKS_PER_TRES"),
    (Opt::NtasksPerNode, "SLURM_NTASKS_PER_NODE"),
    (Opt::Distribution, "SLURM_DISTRIBUTION"),
];

/// Nothing clears what the submitting shell had, so a job submitted from a job inherits from both.
pub(super) fn environment(job: &Job<'_>) -> Environment {
    let Job { request, desc, allocation, release, .. } = *job;
    let submitted = request.submission().env.iter();
    let mut env: Environment =
        submitted.filter(|(name, _)| Opt::is_variable(name, Command::Srun, release)).cloned().collect();
    let has_cpus = env.contains_key("SLURM_CPUS_PER_TASK");
    let inherited_per_node = env.get("SLURM_NTASKS_PER_NODE").and_then(|count| count.parse().ok());
    let mut set = |name: &str, value: Option<String>| env.extend(value.map(|value| (name.to_owned(), value)));
    let number = |number: Option<u32>| number.map(|number| number.to_string());

    // From sbatch, which knows nothing of what the site's filter did afterwards.
    let sent = request.job(0).ok().filter(|_| !request.is_body()).unwrap_or_default();
    for (option, name) in PASSED_ON.into_iter().filter(|_| !request.is_body()) {
        set(name, request.value(0, option).map(str::to_owned));
    }
    let count = |tres: &Option<String>| Some(tres.as_ref()?.rsplit(':').next()?.to_owned());
    set("SLURM_CPUS_PER_GPU", count(&sent.cpus_per_tres));
    set("SLURM_MEM_PER_GPU", count(&sent.mem_per_tres));
    set("SLURM_NTASKS_PER_CORE", number(sent.ntasks_per_core));
    set("SLURM_THREADS_PER_CORE", number(sent.threads_per_core));

    // From the node that starts the script.
    let per_node = sent.ntasks_per_node.or(inherited_per_node);
    let tasks = desc.num_tasks.get().or(per_node.map(|tasks| tasks.saturating_mul(allocation.nodes)));
    set("SLURM_NTASKS", number(tasks));
    set("SLURM_JOB_NUM_NODES", number(Some(allocation.nodes)));
    let has_cpus = has_cpus || sent.cpus_per_task.given().is_some();
    set("SLURM_CPUS_PER_TASK", number(has_cpus.then_some(allocation.cpus_per_task)));
    let kept_in_step = release.cpu_variables_kept_in_step;
    let listed = if kept_in_step { &sent.tres_per_task } else { &desc.tres_per_task };
    if let Some(mut list) = listed.as_deref().filter(|_| release.cpus_per_task_is_tres).map(PerTask::parse) {
        let rescaled = allocation.resized_for_memory && matches!(allocation.memory, Some(Memory::PerCpu(_)));
        if list.has("cpu") && (kept_in_step || rescaled && release.split_cpus_kept_in_step) {
            list.set("cpu", allocation.cpus_per_task.into(), release);
        }
        set("SLURM_TRES_PER_TASK", list.into_text());
    }
    match allocation.memory {
        Some(Memory::PerCpu(mib @ 1..)) => set("SLURM_MEM_PER_CPU", Some(mib.to_string())),
        Some(Memory::PerNode(mib @ 1..)) => set("SLURM_MEM_PER_NODE", Some(mib.to_string())),
        // select/linear turns all of a node's memory into a figure, which each step then claims.
        Some(Memory::PerNode(0)) if job.is_linear => {
            let least = allocation.shares.iter().map(|share| share.memory_mib).min().filter(|&mib| mib > 0);
            set("SLURM_MEM_PER_NODE", least.map(|mib| mib.to_string()));
        }
        _ => {}
    }
    env
}
