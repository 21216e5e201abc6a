//! Whether torchrun's counts agree with the job's.

use std::ops::Range;

use super::line::{self, is_beside_the_point};
use super::shell::variables::ShellText;
use super::shell::{Block, Event, SrunCall};
use super::waste::Waste;
use super::{JudgedStep, RunningJob, StepFate};
use crate::job::{JobDesc, Sharing};
use crate::request::{Opt, Request};
use crate::site::HeldGres;
use crate::slurm::TresList;

/// What torchrun is started on.
struct Hardware {
    nodes: u32,
    /// On each node, if that is known and the same on all.
    gpus: Option<u64>,
    /// It may have more GPUs than it asked for.
    whole_nodes: bool,
}

/// In a job whose allocation and steps have been predicted.
pub(super) fn of_job(
    events: &[Event],
    job: &RunningJob<'_>,
    steps: &[JudgedStep],
) -> Option<(Waste, Range<usize>)> {
    let held = job.allocation;
    let mut each = held.shares.iter().map(|share| HeldGres::gpus(&share.gres));
    let gpus = each.next().filter(|&first| each.all(|gpus| gpus == first));
    let tasks = |run: &SrunCall| match &steps.iter().find(|step| step.site == run.site)?.verdict {
        StepFate::Runs(launch) if launch.nodes == held.nodes => Some(launch.tasks),
        _ => None,
    };
    mismatch(events, &Hardware { nodes: held.nodes, gpus, whole_nodes: held.whole_nodes }, tasks)
}

/// With no site, only where the request fixes its nodes and srun takes all its counts from the job.
pub(super) fn of_request(events: &[Event], request: &Request) -> Option<(Waste, Range<usize>)> {
    let job = request.job(0).ok().filter(|job| request.components() == 1 && job.ntasks_per_tres.is_none())?;
    let nodes = fixed_nodes(&job)?;
    let tasks = job.num_tasks.get().unwrap_or(nodes.saturating_mul(job.ntasks_per_node.unwrap_or(1)));
    let gpus_in = |list: &Option<TresList>| {
        let gpus = list.as_ref()?.entries().flatten().filter(|entry| entry.name == "gpu");
        gpus.map(|entry| entry.count).reduce(u64::saturating_add)
    };
    let is_even = nodes == 1 || job.ntasks_per_node.unwrap_or(1).checked_mul(nodes) == Some(tasks);
    let of_tasks = || gpus_in(&job.tres_per_task).filter(|_| is_even)?.checked_mul((tasks / nodes).into());
    let gpus =
        gpus_in(&job.tres_per_node).or(gpus_in(&job.tres_per_job).filter(|_| nodes == 1)).or_else(of_tasks);
    let whole_nodes = job.shared == Some(Sharing::Exclusive);
    let inherits = |run: &SrunCall| {
        let [way] = &run.ways[..] else { return None };
        let srun = line::settled(line::read(way, &Default::default(), request.dialect())).ok()?;
        let counts_nothing = |option| is_beside_the_point(option) || option == Opt::CpusPerTask;
        let is_plain = srun.options().all(|given| counts_nothing(given.option));
        (is_plain && tasks >= nodes).then_some(tasks)
    };
    mismatch(events, &Hardware { nodes, gpus: gpus.filter(|_| !whole_nodes), whole_nodes }, inherits)
}

/// `None` if Slurm chooses how many the job gets.
pub(super) fn fixed_nodes(job: &JobDesc) -> Option<u32> {
    let is_small = job.num_tasks.given().is_none_or(|tasks| tasks == 1) && job.tres_per_job.is_none();
    match (job.min_nodes.unwrap_or(1), job.max_nodes) {
        (least @ 1.., Some(most)) if least == most => Some(least),
        (1, None) if is_small && job.req_nodes.is_none() => Some(1),
        _ => None,
    }
}

/// The values of `--nproc-per-node` and `--nnodes`, if the words start torchrun.
fn counts_in(words: &[ShellText]) -> Option<(u32, Option<u32>)> {
    let is_torchrun = |word: &&ShellText| {
        matches!(
            word.rsplit('/').next(),
            Some("torchrun" | "torch.distributed.run" | "torch.distributed.launch")
        )
    };
    let rest = words.iter().skip_while(|word| !is_torchrun(word)).take_while(|word| !word.ends_with(".py"));
    let parts: Vec<_> = rest.flat_map(|word| word.splitn(2, '=')).collect();
    let value = |name: &str| parts.windows(2).find(|pair| pair[0].replace('_', "-") == name)?[1].parse().ok();
    Some((value("--nproc-per-node")?, value("--nnodes")))
}

/// Only for a script with one torchrun: several may share the GPUs, or try different counts on purpose.
/// `tasks` gives those of a step that runs on all the nodes.
fn mismatch(
    events: &[Event],
    held: &Hardware,
    tasks: impl Fn(&SrunCall) -> Option<u32>,
) -> Option<(Waste, Range<usize>)> {
    let (mut found, mut blocks, mut last) = (Vec::new(), Vec::new(), None);
    for event in events {
        match event {
            Event::Enter(block) => blocks.push(last.filter(|_| matches!(block, Block::Step { .. }))),
            Event::Leave => drop(blocks.pop()),
            Event::Run(run) => {
                last = Some(run);
                let counts = run.ways.first().and_then(|way| counts_in(&way.args));
                found.extend(counts.map(|counts| (counts, last, &run.span)));
            }
            Event::Program(it) => {
                let step = blocks.iter().rev().find_map(|step| *step);
                found.extend(counts_in(&it.words).map(|counts| (counts, step, &it.span)));
            }
            _ => {}
        }
    }
    let [((processes, expected), run, span)] = found[..] else { return None };
    let (copies, nodes) = match run {
        // Without srun, ssh or mpirun may have started the others.
        None if held.nodes > 1 && events.iter().any(starts_elsewhere) => return None,
        None => (1, 1),
        Some(run) => (tasks(run)?, held.nodes),
    };
    let gpus = held.gpus.and_then(|gpus| u32::try_from(gpus).ok()).filter(|&gpus| gpus > 0);
    let each_node = copies.div_ceil(nodes.max(1));
    let waste = match (expected, gpus) {
        (Some(expected), _) if expected > copies => Waste::MissingNodes { expected, started: copies },
        (_, Some(gpus)) if each_node > 1 && each_node.saturating_mul(processes) > gpus => {
            let is_count =
                |word: &ShellText| ["-n", "--ntasks", "--tasks"].iter().any(|it| word.starts_with(it));
            let mut words = run.iter().flat_map(|run| &run.ways).flat_map(|way| &way.args);
            Waste::Torchruns { each_node, processes, is_inherited: !words.any(is_count) }
        }
        (_, Some(gpus))
            if each_node == 1 && (processes > gpus || (processes < gpus && !held.whole_nodes)) =>
        {
            Waste::ProcessesPerGpu { processes, gpus }
        }
        _ => return None,
    };
    Some((waste, span.clone()))
}

fn starts_elsewhere(event: &Event) -> bool {
    let is_launcher = |name: &str| ["ssh", "pdsh", "mpirun", "mpiexec"].iter().any(|it| name.ends_with(it));
    matches!(event, Event::Program(program) if is_launcher(&program.words[0]))
}
