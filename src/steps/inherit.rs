//! The variables that a batch script starts with, which it may read, and which srun takes for options.

use std::collections::BTreeMap;

use compact_str::ToCompactString;

use super::RunningJob;
use super::shell::variables::{Content, JOB_ID, ShellText, THIS_HOST};
use super::torchrun::fixed_nodes;
use crate::job::{JobDesc, Memory};
use crate::request::{Command, Opt, PerTask, Request};
use crate::site::HeldGres;
use crate::slurm::TresList;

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

/// The shell or the node sets these anew, whatever the submitting shell had.
const OF_THE_NODE: [&str; 5] = ["PWD", "RANDOM", "SECONDS", "TMPDIR", "CUDA_VISIBLE_DEVICES"];

/// What a script finds when it starts. With no job, only those of Slurm's variables are known that follow from the
/// request on every cluster.
pub(super) struct StartingShell<'a> {
    request: &'a Request,
    job: Option<&'a RunningJob<'a>>,
    /// The variables that srun reads.
    pub inherited: Environment,
}

impl<'a> StartingShell<'a> {
    pub fn new(request: &'a Request, job: Option<&'a RunningJob<'a>>) -> Self {
        Self { request, job, inherited: job.map_or_else(|| on_any_cluster(request), environment) }
    }

    pub fn variable(&self, name: &str) -> Content {
        let submission = self.request.submission();
        if name == "@" {
            let args =
                self.request.operand().and_then(|at| submission.args.get(at + 1..)).unwrap_or_default();
            return if args.is_empty() {
                Content::Absent
            } else {
                Content::List(args.iter().map(ShellText::from).collect())
            };
        } else if name.starts_with("SLURM") || name.starts_with("SRUN_") {
            return self.of_slurm(name).unwrap_or(Content::UNKNOWN);
        } else if name == "HOSTNAME" {
            return Content::Text(THIS_HOST.into());
        } else if OF_THE_NODE.contains(&name) || self.request.value(0, Opt::ExportFile).is_some() {
            return Content::UNKNOWN;
        }
        let exported = || self.request.value(0, Opt::Export).unwrap_or("ALL").split(',');
        let is_passed = exported().any(|entry| entry == name || entry.eq_ignore_ascii_case("ALL"));
        let given = exported().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
        let submitted = submission.env.iter().rfind(|(known, _)| is_passed && known == name);
        given
            .or(submitted.map(|(_, value)| &**value))
            .map_or(Content::Absent, |value| Content::Text(value.into()))
    }

    fn of_slurm(&self, name: &str) -> Option<Content> {
        if matches!(name, "SLURM_JOB_ID" | "SLURM_JOBID") {
            return Some(Content::Text(JOB_ID.into()));
        }
        let inherited =
            |name: &str| self.inherited.get(name).map_or(Content::Unset, |it| Content::Text(it.into()));
        let short =
            Some(name.strip_prefix("SLURM_").unwrap_or(name)).filter(|_| self.request.components() == 1)?;
        // A site's job_submit.lua can give a job a count of tasks, but not sbatch's own variables.
        let counted =
            |name: &str| Some(inherited(name)).filter(|it| self.job.is_some() || *it != Content::Unset);
        match short {
            "NNODES" | "JOB_NUM_NODES" => return counted("SLURM_JOB_NUM_NODES"),
            "NTASKS" | "NPROCS" => return counted("SLURM_NTASKS"),
            "CPUS_PER_TASK" | "NTASKS_PER_NODE" | "NTASKS_PER_CORE" | "THREADS_PER_CORE" | "GPUS"
            | "GPUS_PER_NODE" | "CPUS_PER_GPU" | "NTASKS_PER_GPU" | "SRUN_CPUS_PER_TASK" => {
                // Of a request with a mistake in it, nothing is known.
                return (self.job.is_some() || self.request.errors().is_empty()).then(|| inherited(name));
            }
            _ => {}
        }
        let RunningJob { allocation, site, desc, .. } = self.job?;
        let first = allocation.shares.iter().min_by_key(|share| share.nodes.iter().next())?;
        let number = |number: u64| Content::Text(number.to_compact_string());
        Some(match short {
            "MEM_PER_NODE" | "MEM_PER_CPU" if allocation.memory.is_some_and(|it| it.mib() > 0) => {
                inherited(name)
            }
            "CPUS_ON_NODE" => number(first.cpus.into()),
            "JOB_CPUS_PER_NODE" if allocation.nodes == 1 => number(first.cpus.into()),
            "GPUS_ON_NODE" => match HeldGres::gpus(&first.gres) {
                0 => Content::Unset,
                gpus => number(gpus),
            },
            "NODELIST" | "JOB_NODELIST" => {
                let nodes = allocation.shares.iter().flat_map(|share| share.nodes.iter()).collect();
                Content::Text(site.nodes.host_list(&nodes).to_compact_string())
            }
            "SLURMD_NODENAME" => Content::Text(THIS_HOST.into()),
            "JOB_PARTITION" => Content::Text(allocation.partition.as_str().into()),
            "PROCID" | "NODEID" | "LOCALID" => number(0),
            "ARRAY_TASK_ID" if desc.array_inx.is_none() => Content::Absent,
            _ => Content::Text(self.inherited.get(name)?.into()),
        })
    }
}

fn number(number: Option<u32>) -> Option<String> {
    number.map(|number| number.to_string())
}

/// What sbatch passes on, which knows nothing of what the site's filter does to the job that it has `sent`. Nothing
/// clears what the submitting shell had, so a job submitted from a job inherits from both.
fn from_sbatch(request: &Request, sent: &JobDesc) -> Environment {
    let is_read = |(name, _): &&(String, String)| Opt::is_variable(name, Command::Srun, request.release());
    let mut env: Environment = request.submission().env.iter().filter(is_read).cloned().collect();
    let mut set = |name: &str, value: Option<String>| env.extend(value.map(|value| (name.to_owned(), value)));
    for (option, name) in PASSED_ON.into_iter().filter(|_| !request.is_body()) {
        set(name, request.value(0, option).map(str::to_owned));
    }
    let count = |list: &Option<TresList>| Some(list.as_ref()?.first_count()?.to_string());
    set("SLURM_CPUS_PER_GPU", count(&sent.cpus_per_tres));
    set("SLURM_MEM_PER_GPU", count(&sent.mem_per_tres));
    set("SLURM_NTASKS_PER_CORE", number(sent.ntasks_per_core));
    set("SLURM_THREADS_PER_CORE", number(sent.threads_per_core));
    set("SLURM_CPUS_PER_TASK", number(sent.cpus_per_task.given()));
    env
}

fn on_any_cluster(request: &Request) -> Environment {
    let sent = request.job(0).unwrap_or_default();
    let counts = [("SLURM_NTASKS", sent.num_tasks.get()), ("SLURM_JOB_NUM_NODES", fixed_nodes(&sent))];
    let mut env = from_sbatch(request, &sent);
    env.extend(counts.into_iter().filter_map(|(name, count)| Some((name.to_owned(), number(count)?))));
    env
}

/// With what the node adds that starts the script.
fn environment(job: &RunningJob<'_>) -> Environment {
    let RunningJob { request, desc, allocation, release, .. } = *job;
    let sent = request.job(0).ok().filter(|_| !request.is_body()).unwrap_or_default();
    let mut env = from_sbatch(request, &sent);
    let has_cpus = env.contains_key("SLURM_CPUS_PER_TASK");
    let per_node = sent.ntasks_per_node.or_else(|| env.get("SLURM_NTASKS_PER_NODE")?.parse().ok());
    let mut set = |name: &str, value: Option<String>| env.extend(value.map(|value| (name.to_owned(), value)));
    let tasks = desc.num_tasks.get().or(per_node.map(|tasks| tasks.saturating_mul(allocation.nodes)));
    set("SLURM_NTASKS", number(tasks));
    set("SLURM_JOB_NUM_NODES", number(Some(allocation.nodes)));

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
