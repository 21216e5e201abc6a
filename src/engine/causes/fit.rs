//! Why a job does not fit the nodes. Slurm's own text for all of this is one line that names no cause.

use super::table::{self, column};
use crate::engine::case::{CPUS, Case, GRES, MEMORY, NODES, SPREAD, TASKS};
use crate::engine::survey::Survey;
use crate::job::Memory;
use crate::model::{Cause, ClassFit, Per, Resource, Shortfall};
use crate::report::words::{self, count, names};
use crate::report::{Code, Diagnostic};
use crate::request::Opt;
use crate::site::Partition;
use crate::slurm::memory::Mib;

pub(super) fn explain(case: &Case<'_, '_>, name: &str, cause: &Cause) -> Diagnostic {
    let Some(survey) = case.survey() else {
        return Diagnostic::new(Code::NoLayout, format!("the job does not fit `{name}`"));
    };
    let found = match cause {
        Cause::Busy { .. } => busy(case, survey),
        // Slurm finds out only at the start that there are too few GPUs for a job-wide count.
        Cause::NoLayout { .. }
            if survey.cap.is_none() && case.shape.gpus_per(Per::Job) <= Some(survey.room.gpus) =>
        {
            return no_layout(case, survey.partition);
        }
        _ if survey.fits.is_empty() => Diagnostic::new(Code::TooFewNodes, format!("`{name}` has no nodes")),
        _ if survey.has_usable() => too_few(case, survey),
        _ => none_fits(case, survey),
    };
    let cap = survey.cap.as_ref().map(|cap| {
        let most = count(cap.nodes, "node");
        match &cap.limit {
            Some(limit) => {
                format!("it needs more nodes, and {} allows {most} ({} for node)", limit.set_by, limit.limit)
            }
            None => format!("it needs more nodes, and `{name}` allows a job {most} (MaxNodes)"),
        }
    });
    Diagnostic { nodes: table::rows(case, survey), help: cap.or(found.help), ..found }
}

/// Every class is short of something.
fn none_fits(case: &Case<'_, '_>, survey: &Survey<'_>) -> Diagnostic {
    let (scope, wants) = lacking(case, survey);
    let explained = |short| shortfall(case, survey.partition, &scope, short);
    match wants[..] {
        [short] => explained(short),
        _ => Diagnostic::new(Code::NoNodeFits, format!("no node {scope} has {}", together(case, &wants)))
            .at(wants.first().and_then(|short| explained(short).place)),
    }
}

/// Words for the nodes that the job may have, and the things that rule them all out. If one thing does that
/// alone, it is the shortfall of the node that has most of it free.
fn lacking<'s>(case: &Case<'_, '_>, survey: &'s Survey<'_>) -> (String, Vec<&'s Shortfall>) {
    let (mut scope, mut open) = (survey.scope(case), Vec::from_iter(&survey.fits));
    let mut joint = "that is";
    for (resource, words) in
        [(Resource::Excluded, "not excluded"), (Resource::Unavailable, "open to the job")]
    {
        let is_open = |fit: &&ClassFit| fit.shortfalls.iter().all(|short| short.resource != resource);
        if open.iter().any(is_open) && !open.iter().all(is_open) {
            open.retain(is_open);
            scope += &format!(" {} {words}", std::mem::replace(&mut joint, "and"));
        }
    }
    let all = || open.iter().flat_map(|fit| &fit.shortfalls);
    let is_like = |one: &Shortfall, other: &Shortfall| column(&one.resource) == column(&other.resource);
    let has_like = |fit: &ClassFit, short| fit.shortfalls.iter().any(|other| is_like(short, other));
    let nearest = open.first().into_iter().flat_map(|fit| &fit.shortfalls);
    let common = nearest.filter(|short| open.iter().all(|fit| has_like(fit, short)));
    // Nodes that are down, and then GPUs that are in use, say more than the CPUs that go with them.
    let telling = common.min_by_key(|short| match short.resource {
        Resource::Unavailable => 0,
        Resource::Gres { .. } if short.used > 0 => 1,
        _ => 2,
    });
    if let Some(short) = telling {
        let alike = all().filter(|other| other.resource == short.resource);
        return (scope, Vec::from_iter(alike.max_by_key(|other| other.capacity.saturating_sub(other.used))));
    }
    let mut wants: Vec<&Shortfall> = Vec::new();
    for fit in &open {
        if !wants.iter().any(|known| has_like(fit, known)) {
            wants.extend(fit.shortfalls.first());
        }
    }
    (scope, wants)
}

/// `both 8 CPUs and 1 GPU`.
fn together(case: &Case<'_, '_>, wants: &[&Shortfall]) -> String {
    let each: Vec<String> = wants.iter().map(|short| want(case, short)).collect();
    format!("{}{}", if each.len() == 2 { "both " } else { "" }, each.join(" and "))
}

/// What a shortfall is of, to follow "has".
fn want(case: &Case<'_, '_>, short: &Shortfall) -> String {
    match &short.resource {
        Resource::Memory => format!("{} of memory", Mib(short.asked)),
        Resource::TmpDisk => format!("{} of temporary disk", Mib(short.asked)),
        Resource::Gres { .. } => words::gres(short.asked, &column(&short.resource)),
        Resource::Sockets => count(short.asked, "socket"),
        Resource::CoresPerSocket => format!("{} a socket", count(short.asked, "core")),
        Resource::ThreadsPerCore => format!("{} a core", count(short.asked, "thread")),
        Resource::Features => {
            format!("the features `{}`", case.prediction.desc.features.as_deref().unwrap_or_default())
        }
        Resource::Excluded => "a name that is not excluded".to_owned(),
        Resource::Unavailable => "a working state".to_owned(),
        Resource::CpusNearGres => {
            format!("{} beside the GPUs that the job would get", count(short.asked, "CPU"))
        }
        Resource::CpusForMemory { .. } => {
            format!("the {} needed for the job's memory", count(short.asked, "CPU"))
        }
        _ => count(short.asked, "CPU"),
    }
}

/// No node has enough of one thing; `short` is the one that has most.
fn shortfall(case: &Case<'_, '_>, partition: &Partition, scope: &str, short: &Shortfall) -> Diagnostic {
    let (name, most) = (&partition.name, short.capacity);
    let lacks = format!("no node {scope} has {}", want(case, short));
    let found = |code, message: String, options: &[Opt]| {
        Diagnostic::new(code, message).at(case.place(options)).against(short.asked, most)
    };
    let plain = |code, options: &[Opt]| {
        found(code, lacks.clone(), options).label(format!("the most on one node is {most}"))
    };
    match &short.resource {
        Resource::Memory => memory(case, partition, short, found(Code::TooMuchMemory, lacks, MEMORY)),
        Resource::Cpus => {
            let (option, sum) = source_of_cpus(case, short.asked);
            found(Code::TooManyCpus, lacks, &[&[option], CPUS].concat())
                .label(format!("{sum}the most on one node is {most}"))
        }
        Resource::CpusForMemory { max_mem_per_cpu, .. } => {
            let sizing = case.sizing(partition);
            let need = sizing.need_as_slurm_sees_it();
            let message = match sizing.memory {
                Memory::PerNode(_) if u64::from(sizing.floor()) >= short.asked => {
                    format!("{need}, and no node {scope} has that many")
                }
                _ => format!(
                    "{need}, so Slurm resizes the job and wants {} CPUs on one node; none {scope} has that many",
                    short.asked
                ),
            };
            let found =
                found(Code::CpusForMemory, message, MEMORY).number("max_mem_per_cpu", *max_mem_per_cpu);
            with_default(
                case,
                partition,
                found.label(format!("the most on one node is {}", count(most, "CPU"))),
            )
        }
        Resource::CpusNearGres => found(Code::TooManyCpus, lacks, &[Opt::GresFlags, Opt::Gres])
            .label(format!("this keeps the job to the sockets of its GPUs, which have {most}")),
        Resource::CpusAllowed => {
            let message = format!(
                "`{name}` lets jobs use only {} of a node, and this one needs {}",
                count(most, "CPU"),
                short.asked
            );
            let key =
                if partition.max_cpus_per_node.is_some() { "MaxCPUsPerNode" } else { "MaxCPUsPerSocket" };
            found(Code::TooManyCpus, message, &[&[Opt::Exclusive], CPUS].concat())
                .label(format!("over {key}"))
        }
        Resource::CpusAsSpread => {
            found(Code::TooManyCpus, format!("{lacks} that the job may use"), &[SPREAD, CPUS].concat())
                .label(format!("with this, the job can use only {most} on a node"))
        }
        Resource::Gres { name: gres, kind } if most == 0 => {
            let devices =
                case.classes(partition).filter_map(|class| class.gres(gres)).flat_map(|gres| &gres.devices);
            let mut kinds: Vec<&str> = devices.filter_map(|devices| devices.kind.as_deref()).collect();
            kinds.sort_unstable();
            kinds.dedup();
            let found = found(
                Code::NotEnoughGres,
                format!("no node {scope} has any `{}`", column(&short.resource)),
                GRES,
            );
            if kind.is_some() && !kinds.is_empty() {
                found.label(format!("the types there are {}", names(kinds)))
            } else {
                found
            }
        }
        Resource::Gres { .. } => plain(Code::NotEnoughGres, GRES),
        Resource::TmpDisk => {
            plain(Code::NoNodeFits, &[Opt::Tmp]).label(format!("the most on one node is {}", Mib(most)))
        }
        Resource::Sockets => plain(Code::NoNodeFits, &[Opt::SocketsPerNode, Opt::ExtraNodeInfo]),
        Resource::CoresPerSocket => plain(Code::NoNodeFits, &[Opt::CoresPerSocket, Opt::ExtraNodeInfo]),
        Resource::ThreadsPerCore => plain(Code::NoNodeFits, &[Opt::ThreadsPerCore, Opt::ExtraNodeInfo]),
        Resource::Features => Diagnostic::new(Code::NoNodeFits, lacks).at(case.place(&[Opt::Constraint])),
        Resource::Excluded => {
            Diagnostic::new(Code::NoNodeFits, format!("the job excludes every node of `{name}`"))
                .at(case.place(&[Opt::Exclude]))
        }
        Resource::Unavailable => {
            Diagnostic::new(Code::NoNodeFits, format!("every node of `{name}` is down or drained"))
        }
    }
}

/// The option that makes a job need this many CPUs on a node, and the sum that leads from it to them.
fn source_of_cpus(case: &Case<'_, '_>, cpus: u64) -> (Opt, String) {
    let shape = &case.shape;
    let (width, nodes) = (u64::from(shape.cpus_per_task()), shape.least_nodes());
    let gpus = shape.gpus_on(nodes).div_ceil(nodes.into());
    let tasks = count(cpus / width, "task");
    match shape.cpus_per_gpu.map(u64::from) {
        Some(each) if each == cpus => (Opt::CpusPerGpu, String::new()),
        Some(each) if each.saturating_mul(gpus) >= cpus && cpus.is_multiple_of(each) => {
            (Opt::CpusPerGpu, format!("this is for each of {}; ", count(cpus / each, "GPU")))
        }
        _ if cpus == width => (Opt::CpusPerTask, String::new()),
        _ if cpus == u64::from(shape.least_cpus_per_node) => (Opt::Mincpus, String::new()),
        _ if width > 1 => (Opt::CpusPerTask, format!("this is for each of {tasks} on a node; ")),
        _ if shape.tasks_per_node.map(u64::from) == Some(cpus) => (Opt::NtasksPerNode, String::new()),
        _ if shape.max_nodes == Some(1) => (Opt::Ntasks, String::new()),
        _ => (Opt::Ntasks, format!("that is {tasks} on each node; ")),
    }
}

fn memory(case: &Case<'_, '_>, partition: &Partition, short: &Shortfall, found: Diagnostic) -> Diagnostic {
    let sizing = case.sizing(partition);
    let times = match (sizing.memory_per_gpu, sizing.memory) {
        (Some(each), _) if short.asked > each => {
            format!("this is for each of {}; ", count(short.asked / each.max(1), "GPU"))
        }
        (None, Memory::PerCpu(each)) if short.asked > each => {
            format!("this is for each of {}; ", count(short.asked / each.max(1), "CPU"))
        }
        _ => String::new(),
    };
    let found = found.label(format!("{times}the most on one node is {}", Mib(short.capacity)));
    if short.capacity == 1 && !case.memory_is_default() {
        return found.help("RealMemory is not set for these nodes, so Slurm counts 1M whatever they have");
    }
    with_default(case, partition, found)
}

pub(super) fn with_default(case: &Case<'_, '_>, partition: &Partition, found: Diagnostic) -> Diagnostic {
    let sizing = case.sizing(partition);
    match sizing.memory {
        _ if !case.memory_is_default() => found,
        Memory::PerNode(0) if sizing.memory_per_gpu.is_none() => {
            found.help("the job does not say how much memory it needs, so here it takes all of a node's")
        }
        memory => {
            let mib = sizing.memory_per_gpu.unwrap_or(memory.mib());
            found.help(format!(
                "the job does not say how much memory it needs, so it gets the default, {}={mib}",
                case.default_memory_key(&sizing)
            ))
        }
    }
}

/// Some nodes can take a part of the job, but not all of it between them.
fn too_few(case: &Case<'_, '_>, Survey { partition, room, .. }: &Survey<'_>) -> Diagnostic {
    let (shape, name) = (&case.shape, &partition.name);
    let needed = shape.least_nodes().max(partition.min_nodes);
    let tasks = shape.tasks_on(needed);
    let on = || format!("the {} that it may have in `{name}`", count(room.nodes, "node"));
    let (message, options, asked, limit) = if room.usable < needed {
        let only = match room.usable {
            all if all == partition.nodes.len() => format!("`{name}` has only {all}"),
            some => format!("only {some} in `{name}` would do"),
        };
        let message = format!("the job needs {}, and {only}", count(needed, "node"));
        (message, NODES, needed.into(), room.usable.into())
    } else if let Some(gpus) = shape.gpus_per(Per::Job).filter(|&gpus| gpus > room.gpus) {
        (
            format!("the job asks for {}, and {} can give only {}", count(gpus, "GPU"), on(), room.gpus),
            GRES,
            gpus,
            room.gpus,
        )
    } else if room.tasks < tasks.into() {
        (
            format!("the job has {}, and {} can hold only {}", count(tasks, "task"), on(), room.tasks),
            TASKS,
            tasks.into(),
            room.tasks,
        )
    } else if let Some(list) = &case.prediction.desc.req_nodes {
        let message = format!("the job does not fit on `{list}`");
        return Diagnostic::new(Code::NoNodeFits, message).at(case.place(&[Opt::Nodelist]));
    } else {
        return no_layout(case, partition);
    };
    Diagnostic::new(Code::TooFewNodes, message).at(case.place(options)).against(asked, limit)
}

fn no_layout(case: &Case<'_, '_>, partition: &Partition) -> Diagnostic {
    let (shape, sizing) = (&case.shape, case.sizing(partition));
    let tasks = count(shape.tasks_on(shape.least_nodes()), "task");
    let fails =
        format!("the nodes of `{}` are large enough, but Slurm cannot place {tasks} on them", partition.name);
    let found = |options| Diagnostic::new(Code::NoLayout, fails.clone()).at(case.place(options));
    if shape.overcommit {
        found(&[Opt::Overcommit]).label("with this, Slurm takes too few CPUs for the tasks")
    } else if case.has(Opt::SpreadJob) && case.model.release.spread_job_has_own_search {
        found(&[Opt::SpreadJob])
            .label("with this, Slurm spreads the CPUs without keeping each task's together")
    } else if sizing.is_memory_bound() && sizing.memory_per_gpu.is_none() {
        found(MEMORY).label(format!("{}, and Slurm resizes the job wrongly", sizing.need()))
    } else if let Some(each) = sizing.cpus_per_gpu {
        let default = if shape.cpus_per_gpu.is_none() { ", the default here," } else { "" };
        found(&[&[Opt::CpusPerGpu], GRES].concat()).label(format!(
            "{} for each GPU{default} leaves room for too few tasks on a node",
            count(each, "CPU")
        ))
    } else if shape.gpus_on(1) > 0 {
        found(GRES).label("Slurm puts the GPUs and the tasks on different nodes")
    } else {
        found(&[SPREAD, TASKS].concat())
    }
}

fn busy(case: &Case<'_, '_>, survey: &Survey<'_>) -> Diagnostic {
    let name = &survey.partition.name;
    let (scope, mut wants) = lacking(case, survey);
    // CPUs come free when a job is suspended, and memory does not.
    let kept = memory_of_suspended(case, survey);
    if let Some(short) = kept {
        wants = vec![short];
    }
    let Some(short) = wants.first().filter(|_| !survey.has_usable()) else {
        return Diagnostic::new(Code::Busy, format!("too few nodes of `{name}` have room for the job now"))
            .at(case.place(NODES));
    };
    let free = short.capacity.saturating_sub(short.used);
    let (options, shown) = match short.resource {
        Resource::Unavailable => {
            return Diagnostic::new(
                Code::Busy,
                format!("the nodes of `{name}` that fit the job are down, drained or reserved"),
            );
        }
        Resource::Memory => (MEMORY, Mib(free).to_string()),
        Resource::CpusForMemory { .. } => (MEMORY, count(free, "CPU")),
        Resource::Gres { .. } => (GRES, free.to_string()),
        _ => (CPUS, free.to_string()),
    };
    let found =
        Diagnostic::new(Code::Busy, format!("no node {scope} has {} free now", together(case, &wants)))
            .at(case.place(options))
            .against(short.asked, short.capacity)
            .number("used", short.used);
    let found = Diagnostic {
        help: kept.map(|_| "a suspended job gives up its CPUs, but keeps its memory".into()),
        ..found
    };
    match (wants.len(), free) {
        (1, 0) => found.label("none is free on any node"),
        (1, _) => found.label(format!("the most that is free on one node is {shown}")),
        _ => found,
    }
}

/// The memory of the node that has most free, if every node is short of it and jobs there are suspended, or would be.
fn memory_of_suspended<'s>(case: &Case<'_, '_>, survey: &'s Survey<'_>) -> Option<&'s Shortfall> {
    let is_open = |short: &Shortfall| !matches!(short.resource, Resource::Excluded | Resource::Unavailable);
    let open = survey.fits.iter().filter(|fit| fit.shortfalls.iter().all(is_open));
    let each = open.map(|fit| fit.shortfalls.iter().find(|short| short.resource == Resource::Memory));
    let all = each.collect::<Option<Vec<_>>>()?;
    let nearest = all.into_iter().max_by_key(|short| short.capacity.saturating_sub(short.used))?;
    case.model.meets_suspended(case.prediction.allocation()?).then_some(nearest)
}
