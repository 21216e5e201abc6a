//! Puts the script's `srun` lines into a report.

use super::case::{Case, GRES, MEMORY};
use crate::job::Memory;
use crate::model::{Doubt, JobResources};
use crate::predict::locate;
use crate::report::{self, Code, Diagnostic, Report, StepVerdict};
use crate::request::{Fault, Opt, Request, RequestError, TypedAt};
use crate::slurm::memory::Mib;
use crate::steps::{self, JudgedStep, Launch, StepFate, StepRefusal, StepResource};

/// A long list of like steps would otherwise bury the rest of the report.
const MOST_WARNINGS: usize = 10;

/// The first step that fails in the one job and runs in the other.
pub(super) fn lost(working: &Case<'_, '_>, failing: &Case<'_, '_>) -> Option<Diagnostic> {
    let step = steps::lost(working.steps(), failing.steps())?;
    let request = failing.job.request()?;
    Some(warning(step, failing, request)?.at(locate(request, &step.place)))
}

pub(super) fn add(report: &mut Report, case: &Case<'_, '_>) {
    let Some(request) = case.job.request() else { return };
    let mut warnings: Vec<Diagnostic> = Vec::new();
    let mut doubts = Vec::new();
    for step in case.steps() {
        report.steps.push(summary(step));
        if let StepFate::Unchecked(doubt) = step.verdict {
            if !doubts.contains(&doubt) {
                report.unchecked.push(Doubt::Step { line: step.line, why: doubt });
                doubts.push(doubt);
            }
        } else if let Some(warning) = warning(step, case, request)
            && warnings.len() < MOST_WARNINGS
            && !warnings.iter().any(|known| known.message == warning.message)
        {
            warnings.push(warning.at(locate(request, &step.place)));
        }
    }
    report.diagnostics.extend(warnings);
}

fn summary(step: &JudgedStep) -> report::Step {
    let (verdict, launch, error) = match &step.verdict {
        StepFate::Runs(launch) => (StepVerdict::Runs, Some(launch), None),
        StepFate::Waits { .. } | StepFate::Hangs(_) | StepFate::Inside { .. } => {
            (StepVerdict::Waits, None, None)
        }
        StepFate::Refused(refusal) => (StepVerdict::Refused, None, refusal.slurm_says()),
        StepFate::Unchecked(_) => (StepVerdict::Unchecked, None, None),
    };
    let (tasks, nodes) = launch.map(|launch| (launch.tasks, launch.nodes)).unzip();
    report::Step { line: step.line, verdict, tasks, nodes, error }
}

/// With the variables that bear on its failure, which the user does not see on the line.
fn with_variables(found: Diagnostic, step: &JudgedStep, options: &[Opt]) -> Diagnostic {
    // `SLURM_TRES_PER_TASK=cpu=8` has no bearing on GPUs.
    let is_idle = |option, variable: &str| option == Opt::TresPerTask && !variable.contains("gres");
    let bearing =
        step.inherited.iter().filter(|(option, text)| options.contains(option) && !is_idle(*option, text));
    let inherited: Vec<_> = bearing.map(|(_, variable)| format!("`{variable}`")).collect();
    match &step.unset {
        Some(name) if matches!(step.verdict, StepFate::Refused(StepRefusal::Options(_))) => {
            for_want_of(name, found)
        }
        _ if inherited.is_empty() => found,
        _ => found.label(format!("srun inherits {}", inherited.join(" and "))),
    }
}

/// `srun -c $SLURM_CPUS_PER_TASK ./a` is refused for `./a`, which says nothing of the cause.
pub(super) fn for_want_of(variable: &str, found: Diagnostic) -> Diagnostic {
    found
        .label(format!("`{variable}` is not set in this job"))
        .help(format!("give sbatch the option that sets it, or write a default: `${{{variable}:-1}}`"))
}

fn options_behind(resource: &StepResource) -> &'static [Opt] {
    match resource {
        StepResource::Cpus | StepResource::WholeNodes => &[Opt::Ntasks, Opt::CpusPerTask, Opt::CpusPerGpu],
        StepResource::Memory => MEMORY,
        StepResource::Gres(_) => GRES,
    }
}

fn warning(step: &JudgedStep, case: &Case<'_, '_>, request: &Request) -> Option<Diagnostic> {
    let options: &[Opt] = match &step.verdict {
        StepFate::Hangs(resource) | StepFate::Refused(StepRefusal::TooLittle(resource)) => {
            options_behind(resource)
        }
        StepFate::Refused(StepRefusal::Cpus { .. }) => options_behind(&StepResource::Cpus),
        StepFate::Refused(StepRefusal::Nodes { .. }) => &[Opt::Nodes],
        StepFate::Refused(StepRefusal::Memory { .. } | StepRefusal::OverlapWithoutMemory) => MEMORY,
        StepFate::Refused(StepRefusal::TasksPerGpu { .. }) => &[Opt::Ntasks, Opt::NtasksPerGpu],
        _ => &[],
    };
    Some(with_variables(trouble(&step.verdict, case, request)?, step, options))
}

fn trouble(verdict: &StepFate, case: &Case<'_, '_>, request: &Request) -> Option<Diagnostic> {
    Some(match verdict {
        StepFate::Refused(refusal) => refused(refusal, request),
        StepFate::Inside { resource, outer } => Diagnostic::new(
            Code::StepHangs,
            format!(
                "an srun inside this srun never starts: it waits for {resource} that the outer one holds"
            ),
        )
        .help("give the inner srun `--overlap`, or leave out the outer one")
        .number("behind_line", *outer as u64),
        StepFate::Waits { resource, behind } => {
            let message = format!("this step waits for {resource} that the step on line {behind} holds");
            Diagnostic::new(Code::StepWaits, message)
                .help(to_share(case, resource))
                .number("behind_line", *behind as u64)
        }
        StepFate::Hangs(resource) => Diagnostic::new(
            Code::StepHangs,
            format!("this step never starts: it waits for more {resource} than the job has"),
        )
        .help("ask for less in the step, or for more in the job"),
        StepFate::Runs(Launch { tasks, meant: Some(meant), .. }) => Diagnostic::new(
            Code::StepMoreTasks,
            format!("this step runs its program {tasks} times, not {meant}"),
        )
        .help(format!("`srun --ntasks={meant}` says how many"))
        .number("tasks", *tasks)
        .number("asked", *meant),
        StepFate::Runs(Launch { copies_at_a_time: Some((copies, resource)), .. }) => {
            let message = format!(
                "the copies of this step run only {copies} at a time, and the rest wait for {resource}"
            );
            Diagnostic::new(Code::StepWaits, message).help(to_share(case, resource))
        }
        StepFate::Runs(_) | StepFate::Unchecked(_) => return None,
    })
}

fn to_share(case: &Case<'_, '_>, resource: &StepResource) -> &'static str {
    let holds_by_node =
        |held: &JobResources| held.memory_mib > 0 && matches!(held.memory, Some(Memory::PerNode(_)));
    match resource {
        // With `--exact` alone it would go on to wait for memory.
        StepResource::WholeNodes if case.prediction.allocation().is_some_and(holds_by_node) => {
            "a step takes all the job's CPUs and memory on its nodes unless it has `--exact` and a `--mem` of its own"
        }
        StepResource::WholeNodes => "a step takes all the job's CPUs on its nodes unless it has `--exact`",
        StepResource::Cpus => "to run them side by side, give the job more CPUs, or the step `--overlap`",
        StepResource::Memory => "a step takes all of the job's `--mem` unless it has a `--mem` of its own",
        StepResource::Gres(_) => {
            "a step takes all the job's GRES unless it names its share, or has `--gres=none`"
        }
    }
}

fn refused(refusal: &StepRefusal, request: &Request) -> Diagnostic {
    let found = |why: String| Diagnostic::new(Code::StepRefused, format!("this step is refused: {why}"));
    match *refusal {
        StepRefusal::Options(ref error) => {
            let found = found(options(error));
            // What came from the submitting shell is the stranger; failing that, the copy that Slurm added.
            let submitted = |name: &str| request.submission().env.iter().any(|(known, _)| known == name);
            let names = [&error.place, &error.related].into_iter().filter_map(variable);
            let inherited = names.min_by_key(|&name| (!submitted(name), name != "SLURM_TRES_PER_TASK"));
            match inherited.map(|name| format!("`unset {name}` before srun stops it from inheriting that")) {
                Some(help) => found.help(help),
                None => Diagnostic { help: error.what.advice(), ..found },
            }
        }
        StepRefusal::Nodes { asked, held } => {
            found(format!("it needs {asked} nodes, and can use {held}")).against(asked, held)
        }
        StepRefusal::NodesNotHeld => found("it names a node that the job does not get".into()),
        StepRefusal::MoreNamedThanAsked { named, asked } => {
            found(format!("it names {named} nodes, and its tasks use only {asked}")).against(named, asked)
        }
        StepRefusal::Cpus { asked, held } => {
            found(format!("it needs {asked} CPUs, and the job has only {held} on its nodes"))
                .against(asked, held)
        }
        StepRefusal::Threads { asked, held } => {
            found(format!("it asks for {asked} threads per core, and the job has {held}"))
                .against(asked, held)
        }
        StepRefusal::Memory { asked, held } => {
            found(format!("it asks for {} on each node, and the job has {}", Mib(asked), Mib(held)))
                .against(asked, held)
        }
        StepRefusal::TooLittle(ref resource) => {
            found(format!("it needs more {resource} than the job has on its nodes"))
        }
        StepRefusal::OverlapWithoutMemory => {
            found("another step holds the memory of its CPUs, which `--overlap` does not share".into())
                .help("give this step `--mem=0` too")
        }
        StepRefusal::TasksPerGpu { tasks, each } => {
            found(format!("{tasks} tasks do not divide into {each} per GPU"))
        }
        StepRefusal::TasksPerNode { tasks, each } => {
            found(format!("{tasks} tasks are more than its nodes take at MaxTasksPerNode={each}"))
        }
    }
}

fn variable(place: &Option<TypedAt>) -> Option<&str> {
    if let Some(TypedAt::Variable(name)) = place { Some(name) } else { None }
}

/// The user did not type what srun inherits, so that goes by its variable's name.
fn options(error: &RequestError) -> String {
    match (&error.what, variable(&error.place), variable(&error.related)) {
        (Fault::Conflict(..), Some(first), Some(second)) => {
            format!("srun inherits `{first}` and `{second}`, which conflict")
        }
        (Fault::Conflict(_, typed), Some(name), None) | (Fault::Conflict(typed, _), None, Some(name)) => {
            format!("`{typed}` conflicts with `{name}`, which srun inherits")
        }
        (fault, Some(name), _) => format!("{fault}, and srun inherits it from `{name}`"),
        (fault, ..) => fault.to_string(),
    }
}
