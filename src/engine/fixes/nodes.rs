//! Remedies for a job that does not fit a partition's nodes, from what each class is short of.

use super::limits::other_terms;
use super::remedy::{DROP, Loss, Remedy, STEP, loss};
use super::removals::without;
use super::{counts, gres};
use crate::engine::case::{Case, SPREAD};
use crate::engine::survey::Survey;
use crate::job::{Edit, Memory};
use crate::model::{ClassFit, Occupancy, Per, Resource, Shortfall};
use crate::request::Opt;
use crate::site::Partition;
use crate::slurm::number::narrow;

/// The nearest classes are the ones that a mild remedy can reach. Past them, only a new kind of shortfall counts.
const CLASSES: usize = 3;
const WHOLE_NODE: Loss = 10;

/// The options that bear on a layout in ways that no shortfall shows.
const LAYOUT: &[Opt] = &[
    Opt::SpreadJob,
    Opt::Overcommit,
    Opt::Nodelist,
    Opt::Exclude,
    Opt::Mincpus,
    Opt::CpusPerGpu,
    Opt::NtasksPerGpu,
    Opt::NtasksPerNode,
    Opt::NtasksPerSocket,
    Opt::NtasksPerCore,
    Opt::Hint,
    Opt::ThreadsPerCore,
    Opt::GresFlags,
    Opt::Exclusive,
    Opt::Contiguous,
    Opt::Constraint,
    Opt::CoreSpec,
];

pub(super) fn for_survey(case: &Case<'_, '_>, survey: &Survey<'_>) -> Vec<Remedy> {
    let mut remedies = if survey.has_usable() { for_too_few(case, survey) } else { Vec::new() };
    // A class's other shortfalls come up in turn.
    let firsts = survey.fits.iter().filter_map(|fit| Some((fit, fit.shortfalls.first()?)));
    let mut met: Vec<&Resource> = Vec::new();
    for (fit, short) in firsts {
        if met.len() < CLASSES || !met.contains(&&short.resource) {
            met.push(&short.resource);
            remedies.extend(for_shortfall(case, survey.partition, fit, short));
        }
    }
    remedies.extend(without(case, &[Opt::Nodelist]));
    if let Some(cap) = &survey.cap {
        let widest = case.classes(survey.partition).map(|class| class.usable_cpus()).max().unwrap_or(0);
        remedies.extend(counts::fewer_cpus(case, u64::from(cap.nodes) * u64::from(widest)));
        remedies.extend(cap.limit.iter().flat_map(|_| other_terms(case)));
    }
    remedies
}

/// The same tasks, on as few nodes as hold them. A job may span blocks only if it says how many nodes it wants.
pub(super) fn with_node_count(case: &Case<'_, '_>) -> Vec<Remedy> {
    let Some(partition) = case.partition() else { return Vec::new() };
    let tasks = case.shape.tasks_on(case.shape.least_nodes());
    let fits = case.model.survey(&case.prediction.desc, partition, Occupancy::Idle);
    let mut counts: Vec<_> =
        fits.iter().filter(|fit| fit.tasks > 0).map(|fit| tasks.div_ceil(fit.tasks)).collect();
    counts.sort_unstable();
    counts.dedup();
    let exactly = |nodes| Remedy::new(WHOLE_NODE, [Edit::Nodes(Some((nodes, nodes)))]);
    counts.into_iter().take(CLASSES).map(exactly).collect()
}

fn for_shortfall(
    case: &Case<'_, '_>,
    partition: &Partition,
    fit: &ClassFit,
    short: &Shortfall,
) -> Vec<Remedy> {
    let free = short.capacity.saturating_sub(short.used);
    let narrower = || counts::narrower(case, narrow(free));
    match &short.resource {
        Resource::Cpus => narrower(),
        Resource::CpusForMemory { .. } => {
            let floor = case.sizing(partition).floor();
            let whole = (1..=narrow(free)).contains(&floor) && short.used == 0;
            // The floor only keeps Slurm from resizing the job, so it costs nothing more.
            let edits = vec![Edit::Exclusive(true), Edit::MinCpusPerNode(Some(floor))];
            let whole = whole.then_some(Remedy { cost: STEP + WHOLE_NODE, ..Remedy::free(edits) });
            narrower().into_iter().chain(whole).collect()
        }
        Resource::CpusNearGres => [narrower(), without(case, &[Opt::GresFlags])].concat(),
        Resource::CpusAllowed => [narrower(), without(case, &[Opt::Exclusive])].concat(),
        Resource::CpusAsSpread => [narrower(), without(case, SPREAD)].concat(),
        // RealMemory is not set, and no program lives in 1M.
        Resource::Memory if short.capacity == 1 && !case.memory_is_default() => {
            vec![Remedy::new(0, [Edit::Memory(None)])]
        }
        Resource::Memory => {
            let per_node = matches!(case.shape.memory, Some(Memory::PerNode(_)));
            let shared = if per_node { Vec::new() } else { without(case, &[Opt::Exclusive]) };
            [counts::less_memory(case, short.asked, free), shared].concat()
        }
        Resource::Gres { name, kind } => {
            let class = case.site().nodes.classes.get(fit.class);
            gres::for_shortfall(
                case,
                class.and_then(|class| class.gres(name)),
                name,
                kind.as_deref(),
                short.asked,
                free,
            )
        }
        Resource::TmpDisk => without(case, &[Opt::Tmp]),
        Resource::Sockets => without(case, &[Opt::SocketsPerNode]),
        Resource::CoresPerSocket => without(case, &[Opt::CoresPerSocket]),
        Resource::ThreadsPerCore => without(case, &[Opt::ThreadsPerCore]),
        Resource::Features => without(case, &[Opt::Constraint]),
        Resource::Excluded => without(case, &[Opt::Exclude]),
        Resource::Unavailable => Vec::new(),
    }
}

/// Some nodes can take a part of the job.
fn for_too_few(case: &Case<'_, '_>, Survey { partition, room, .. }: &Survey<'_>) -> Vec<Remedy> {
    let shape = &case.shape;
    let nodes = shape.least_nodes();
    let tasks = shape.tasks_on(nodes);
    if room.usable < nodes {
        return [counts::fewer_nodes(case, room.usable), without(case, &[Opt::Exclude])].concat();
    }
    if let Some(gpus) = shape.gpus_per(Per::Job).filter(|&gpus| gpus > room.gpus) {
        let wider = narrow(gpus.div_ceil((room.gpus / u64::from(room.nodes.max(1))).max(1)));
        let spread = if wider <= room.usable { counts::more_nodes(case, wider) } else { Vec::new() };
        return [gres::scaled(case, "gpu", gpus, room.gpus), spread].concat();
    }
    let mut remedies = Vec::new();
    if room.tasks < tasks.into() {
        remedies.extend(counts::fewer_cpus(case, room.tasks.saturating_mul(shape.cpus_per_task().into())));
        remedies.extend(counts::fewer_per_node(case, room.tasks_per_node));
        if matches!(case.sizing(partition).memory, Memory::PerCpu(_)) {
            remedies.extend(counts::less_memory(case, tasks.into(), room.tasks));
        }
    }
    remedies.extend(without(case, LAYOUT));
    remedies.extend(blindly(case, partition));
    remedies
}

/// Where the numbers do not show the fault, a plainer or a smaller job usually escapes it.
fn blindly(case: &Case<'_, '_>, partition: &Partition) -> Vec<Remedy> {
    let (shape, sizing) = (&case.shape, case.sizing(partition));
    let nodes = shape.least_nodes();
    let (tasks, gpus) = (shape.tasks_on(nodes), shape.gpus_on(nodes));
    let mut remedies = counts::fewer_cpus(case, shape.cpus_on(nodes) / 2);
    remedies.extend(gres::per_node(case));
    if shape.max_nodes.is_some_and(|most| most > nodes) || (shape.max_nodes.is_none() && tasks > 1) {
        remedies.push(Remedy::new(WHOLE_NODE, [Edit::Nodes(Some((nodes, nodes)))]));
    }
    if nodes > 1 {
        remedies.extend(counts::fewer_nodes(case, nodes / 2));
    }
    if gpus > 1 {
        remedies.extend(gres::scaled(case, "gpu", gpus, gpus / 2));
    }
    if let (Some(limit), true) = (sizing.limit, sizing.is_memory_bound()) {
        let unresized = match sizing.memory {
            Memory::PerCpu(_) => Memory::PerCpu(limit),
            Memory::PerNode(_) => {
                Memory::PerNode(limit.saturating_mul(shape.cpus_on(nodes) / u64::from(nodes)))
            }
        };
        let cost = loss(sizing.tested_memory().unwrap_or(sizing.memory.mib()), unresized.mib());
        remedies.push(Remedy::new(cost.max(DROP), [Edit::Memory(Some(unresized))]));
    }
    remedies
}
