//! Warns of what a script does to waste its allocation, and lists what can be found with no site.

use super::case::Case;
use super::fixes::Remedy;
use super::{steps, typed};
use crate::job::Edit;
use crate::predict::locate;
use crate::report::words::count;
use crate::report::{Code, Diagnostic, Report, Severity};
use crate::request::{Correction, Located, Opt, Plugins, Request, Unseen};
use crate::steps::waste::{self, Waste};

/// Every fault that sbatch would refuse it for, then all that it would pass over in silence.
pub fn findings(request: &Request) -> Vec<Diagnostic> {
    let mut found = [typed::errors(request), typed::slips(request).0].concat();
    let at =
        |found: Diagnostic, place: &Option<_>| found.at(place.as_ref().and_then(|it| locate(request, it)));
    for Located { what: (error, unset), place, .. } in waste::misworded(request) {
        let refused = Diagnostic::new(Code::StepRefused, format!("this step is refused: {}", error.what));
        let explained = match unset {
            Some(variable) => steps::for_want_of(&variable, refused),
            None => Diagnostic { help: error.what.advice(), ..refused },
        };
        found.push(at(explained, &place));
    }
    if let Ok(job) = request.job(0) {
        let nodes = job.min_nodes.unwrap_or(1);
        let tasks = job.num_tasks.get().unwrap_or(nodes.saturating_mul(job.ntasks_per_node.unwrap_or(1)));
        let all = waste::find(request, nodes, tasks, None);
        found.extend(all.iter().map(|waste| at(warning(&waste.what, job.max_nodes), &waste.place)));
    }
    let mut plugins = Vec::new();
    for Located { what, place, .. } in request.unseen() {
        if let Unseen::PluginOption { name, .. } = what
            && let Some(plugin) = Plugins::owner(&name).filter(|plugin| !plugins.contains(plugin))
        {
            plugins.push(plugin);
            let message = format!("`--{name}` works only on a cluster that has the plugin {plugin}");
            found.push(at(Diagnostic::new(Code::PluginOption, message), &place));
        }
    }
    found
}

/// Gives the request that would waste nothing, where options alone make one.
pub(super) fn add(
    report: &mut Report,
    case: &Case<'_, '_>,
    corrections: &mut Vec<Correction>,
) -> Option<Remedy> {
    let job = case.prediction.started(case.model, case.job)?;
    let (held, mut remedy) = (job.allocation, None);
    // With `--exclusive` alone, Slurm counts a task for each CPU.
    let tasks =
        job.desc.num_tasks.get().unwrap_or(held.nodes.saturating_mul(job.desc.ntasks_per_node.unwrap_or(1)));
    for found in waste::find(job.request, held.nodes, tasks, Some((&job, case.steps()))) {
        let warning = warning(&found.what, job.desc.max_nodes);
        if matches!(found.what, Waste::NoLauncher { .. }) && warning.severity == Severity::Warning {
            let cpus = tasks.div_ceil(held.nodes.max(1)).saturating_mul(case.shape.cpus_per_task());
            let edits = [
                (case.has(Opt::Nodes), Edit::Nodes(Some((1, 1)))),
                (case.has(Opt::Ntasks), Edit::Tasks(Some(1))),
                (case.has(Opt::NtasksPerNode), Edit::TasksPerNode(Some(1))),
                (cpus > case.shape.cpus_per_task(), Edit::CpusPerTask(Some(cpus))),
            ];
            remedy =
                Some(Remedy::new(0, edits.into_iter().filter(|it| it.0).map(|it| it.1).collect::<Vec<_>>()));
        }
        if let Waste::Torchruns { each_node, is_inherited: true, .. } = found.what {
            remedy = one_task_a_node(case, held.nodes, each_node);
        }
        report.diagnostics.push(warning.at(found.place.and_then(|place| locate(job.request, &place))));
        corrections.extend(found.correction);
    }
    remedy
}

/// A line of the script that asks for more than the job gets, in words.
pub(super) fn outgrown(case: &Case<'_, '_>) -> Option<String> {
    let job = case.prediction.started(case.model, case.job)?;
    let step = case.steps().iter().find(|step| step.verdict.fails());
    step.map(|step| format!("the srun on line {}", step.line)).or_else(|| {
        let found = waste::find(job.request, job.allocation.nodes, 1, Some((&job, case.steps())));
        found.into_iter().find_map(|found| match found.what {
            Waste::ProcessesPerGpu { processes, gpus } if processes > gpus => {
                Some(format!("torchrun with {processes} processes on a node"))
            }
            Waste::MissingNodes { expected, .. } => Some(format!("torchrun on {expected} nodes")),
            _ => None,
        })
    })
}

/// With the CPUs of all the tasks that it replaces. `None` if the count of GPUs follows that of tasks.
fn one_task_a_node(case: &Case<'_, '_>, nodes: u32, each_node: u32) -> Option<Remedy> {
    let follows_tasks =
        [Opt::GpusPerTask, Opt::TresPerTask, Opt::NtasksPerGpu].into_iter().any(|it| case.has(it));
    let cpus = each_node.saturating_mul(case.shape.cpus_per_task());
    let edits = [
        (!case.has(Opt::Nodes), Edit::Nodes(Some((nodes, nodes)))),
        (case.has(Opt::Ntasks), Edit::Tasks(Some(nodes))),
        (case.has(Opt::NtasksPerNode) || !case.has(Opt::Ntasks), Edit::TasksPerNode(Some(1))),
        (!case.has(Opt::CpusPerGpu), Edit::CpusPerTask(Some(cpus))),
    ];
    let edits: Vec<_> = edits.into_iter().filter(|it| it.0).map(|it| it.1).collect();
    (!follows_tasks).then(|| Remedy::new(0, edits))
}

fn warning(waste: &Waste, most_nodes: Option<u32>) -> Diagnostic {
    let torchrun = |message: String| Diagnostic::new(Code::TorchrunCounts, message);
    match *waste {
        Waste::NoLauncher { nodes: nodes @ 2.., .. } => Diagnostic::new(
            Code::NoLauncher,
            format!("the job has {nodes} nodes, and without srun or mpirun this starts on only the first"),
        )
        .help("put `srun` before a program that uses MPI; for any other, ask for one node")
        .number("nodes", nodes),
        Waste::NoLauncher { tasks, .. } => {
            let is_on_one = most_nodes == Some(1);
            let spread = if is_on_one { "" } else { ", which Slurm may put on several nodes" };
            let message = format!("the job has {tasks} tasks{spread}, and without srun or mpirun this starts once");
            let found = Diagnostic::new(Code::NoLauncher, message)
                .help("put `srun` before a program that uses MPI; for threads, ask for one task and `--cpus-per-task`")
                .number("tasks", tasks);
            Diagnostic { severity: if is_on_one { Severity::Note } else { found.severity }, ..found }
        }
        Waste::NoWait => {
            Diagnostic::new(Code::NoWait, "the script ends without waiting for this step, and Slurm then kills it")
                .help("put `wait` after the last step")
        }
        Waste::Torchruns { each_node, processes, .. } => torchrun(format!(
            "srun starts torchrun {each_node} times on a node, and each starts {processes} of its own"
        ))
        .help("torchrun needs one task for each node: `--ntasks-per-node=1`, with all the CPUs in `--cpus-per-task`"),
        Waste::ProcessesPerGpu { processes, gpus } => {
            let some = if processes == 1 { "1 process".to_owned() } else { format!("{processes} processes") };
            torchrun(format!("torchrun starts {some} on a node, and the job has {} there", count(gpus, "GPU")))
                .help(format!("write `--nproc-per-node={gpus}`, or ask for `--gpus-per-node={processes}`"))
                .against(processes, gpus)
        }
        Waste::MissingNodes { expected, started } => {
            torchrun(format!("torchrun waits for {expected} nodes, and is started on {started}"))
                .help(format!("start it with `srun --ntasks-per-node=1` in a job of {expected} nodes"))
                .against(expected, started)
        }
    }
}
