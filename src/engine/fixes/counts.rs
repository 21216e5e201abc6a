//! Ways to bring a job's nodes, CPUs, memory, time, licences or array down to a figure.

use super::remedy::{DROP, Loss, Remedy, loss, scale};
use crate::engine::case::Case;
use crate::job::{Edit, Extra, Memory, TimeLimit};
use crate::model::Per;
use crate::request::Opt;
use crate::rules::Shape;
use crate::slurm::number::narrow;

/// The same tasks on other nodes take nothing away, but may not be what the program can use.
const RESPREAD: Loss = 15;

/// A remedy that lowers a count, if that is lower and still something.
fn lower(from: u32, to: u32, edit: fn(Option<u32>) -> Edit) -> Option<Remedy> {
    (1..from).contains(&to).then(|| Remedy::new(loss(from, to), [edit(Some(to))]))
}

fn exactly(nodes: u32) -> Edit {
    Edit::Nodes(Some((nodes, nodes)))
}

/// The most tasks that must share a node.
fn crowd(shape: &Shape) -> u32 {
    let spread = shape.max_nodes.map(|nodes| shape.tasks_on(nodes).div_ceil(nodes));
    shape.tasks_per_node.or(spread).unwrap_or(1).max(1)
}

pub(super) fn fewer_nodes(case: &Case<'_, '_>, most: u32) -> Vec<Remedy> {
    let shape = &case.shape;
    if most == 0 {
        return Vec::new();
    }
    let least = shape.least_nodes();
    let cost = loss(least, most.min(least));
    let mut remedies = Vec::new();
    if case.has(Opt::Nodelist) {
        remedies.push(Remedy::new(DROP, [Edit::Remove(Extra::NodeList)]));
    }
    let Some(tasks) = shape.tasks.filter(|_| case.has(Opt::Ntasks)) else {
        remedies.push(Remedy::new(cost, [exactly(most.min(least))]));
        return remedies;
    };
    let kept = tasks.div_ceil(least).max(shape.tasks_per_node.unwrap_or(1)).saturating_mul(most);
    let (nodes, fewer_tasks) = (exactly(most.min(tasks)), Edit::Tasks(Some(kept)));
    remedies.push(match shape.tasks_per_node {
        Some(_) if kept < tasks => {
            Remedy::new(cost / 2, [nodes.clone(), Edit::TasksPerNode(Some(tasks.div_ceil(most)))])
        }
        _ => Remedy::new(cost / 2, [nodes.clone()]),
    });
    if kept < tasks {
        remedies.push(Remedy::new(
            cost,
            if case.has(Opt::Nodes) { vec![nodes, fewer_tasks] } else { vec![fewer_tasks] },
        ));
    }
    remedies
}

pub(super) fn more_nodes(case: &Case<'_, '_>, least: u32) -> Vec<Remedy> {
    let shape = &case.shape;
    let mut edits = vec![exactly(least)];
    match shape.tasks.filter(|_| case.has(Opt::Ntasks)) {
        Some(tasks) if tasks < least => edits.push(Edit::Tasks(Some(least))),
        Some(tasks) if shape.tasks_per_node.is_some() => {
            edits.push(Edit::TasksPerNode(Some(tasks.div_ceil(least))))
        }
        _ => {}
    }
    vec![Remedy::new(loss(shape.least_nodes(), least), edits)]
}

/// At most this many tasks in all.
pub(super) fn fewer_tasks(case: &Case<'_, '_>, most: u32) -> Vec<Remedy> {
    let shape = &case.shape;
    let nodes = shape.least_nodes();
    let whole_nodes = most / shape.tasks_per_node.unwrap_or(1);
    let mut remedies = Vec::new();
    if let Some(tasks) = shape.tasks.filter(|_| case.has(Opt::Ntasks)) {
        // An even share is kinder to the other options, and to most programs.
        let even =
            shape.tasks_per_node.map_or(most, |each| if whole_nodes > 0 { whole_nodes * each } else { most });
        remedies.extend(
            lower(tasks, even, Edit::Tasks).filter(|_| shape.tasks_per_node.and(shape.max_nodes).is_none()),
        );
        if let (Some(each), Some(_), 1..) = (shape.tasks_per_node, shape.max_nodes, most / nodes) {
            let each = each.min(most / nodes);
            remedies.push(Remedy::new(
                loss(tasks, each * nodes),
                [Edit::Tasks(Some(each * nodes)), Edit::TasksPerNode(Some(each))],
            ));
        }
    } else {
        remedies.extend(shape.tasks_per_node.and_then(|each| lower(each, most / nodes, Edit::TasksPerNode)));
        let gpus = narrow(shape.gpus_on(nodes)).max(1);
        remedies.extend(shape.tasks_per_gpu.and_then(|each| lower(each, most / gpus, Edit::TasksPerGpu)));
    }
    if whole_nodes < nodes {
        remedies.extend(fewer_nodes(case, whole_nodes));
    }
    remedies
}

/// At most this many CPUs in all.
pub(super) fn fewer_cpus(case: &Case<'_, '_>, most: u64) -> Vec<Remedy> {
    let (shape, most) = (&case.shape, narrow(most));
    let nodes = shape.least_nodes();
    let mut remedies = fewer_tasks(case, most / shape.cpus_per_task());
    remedies.extend(lower(shape.cpus_per_task(), most / shape.tasks_on(nodes).max(1), Edit::CpusPerTask));
    let gpus = narrow(shape.gpus_on(nodes)).max(1);
    remedies.extend(shape.cpus_per_gpu.and_then(|each| lower(each, most / gpus, Edit::CpusPerGpu)));
    remedies.extend(less_memory_for_cpus(case, most / nodes));
    remedies
}

/// At most this many CPUs on a node.
pub(super) fn narrower(case: &Case<'_, '_>, most: u32) -> Vec<Remedy> {
    let shape = &case.shape;
    let mut remedies = fewer_per_node(case, most / shape.cpus_per_task());
    remedies.extend(lower(shape.cpus_per_task(), (most / crowd(shape)).max(1), Edit::CpusPerTask));
    let nodes = shape.max_nodes.unwrap_or(1);
    let gpus = narrow(shape.gpus_on(nodes).div_ceil(nodes.into())).max(1);
    let per_gpu = case.partition().and_then(|partition| case.sizing(partition).cpus_per_gpu);
    remedies.extend(per_gpu.and_then(|each| lower(each, most / gpus, Edit::CpusPerGpu)));
    if case.has(Opt::Mincpus) {
        remedies.extend(lower(shape.least_cpus_per_node, most, Edit::MinCpusPerNode));
    }
    remedies.extend(less_memory_for_cpus(case, most));
    remedies
}

/// At most this many tasks on a node: fewer of them, or the same on more nodes.
pub(super) fn fewer_per_node(case: &Case<'_, '_>, most: u32) -> Vec<Remedy> {
    let shape = &case.shape;
    let nodes = shape.max_nodes.unwrap_or(shape.least_nodes());
    let tasks = shape.tasks_on(nodes);
    let open = shape.max_nodes.is_none() && case.has(Opt::Ntasks);
    if most == 0 || most >= if open { shape.tasks_per_node.unwrap_or(tasks) } else { crowd(shape) } {
        return Vec::new();
    }
    if open {
        return vec![Remedy::new(RESPREAD, [Edit::TasksPerNode(Some(tasks.div_ceil(tasks.div_ceil(most))))])];
    }
    let wider = tasks.div_ceil(most);
    let mut respread = vec![exactly(wider)];
    respread.extend(shape.tasks_per_node.map(|_| Edit::TasksPerNode(Some(tasks.div_ceil(wider)))));
    let mut remedies = fewer_tasks(case, most.saturating_mul(nodes));
    remedies.push(Remedy::new(RESPREAD + loss(nodes, wider) / 2, respread));
    remedies
}

/// Memory for which MaxMemPerCPU calls for at most this many CPUs on a node.
fn less_memory_for_cpus(case: &Case<'_, '_>, most: u32) -> Vec<Remedy> {
    let Some(sizing) = case.partition().map(|partition| case.sizing(partition)) else { return Vec::new() };
    let Some(limit) = sizing.limit.filter(|_| sizing.is_memory_bound()) else { return Vec::new() };
    let (shape, crowd) = (&case.shape, crowd(&case.shape));
    let set = |from: u64, to: Memory| {
        (1..from).contains(&to.mib()).then(|| Remedy::new(loss(from, to.mib()), [Edit::Memory(Some(to))]))
    };
    match (sizing.memory, sizing.tested_memory()) {
        (Memory::PerCpu(each), _) => {
            let ratio = (most / crowd.saturating_mul(shape.cpus_per_task())).max(1);
            let width = narrow(each.saturating_mul(shape.cpus_per_task().into()).div_ceil(limit));
            let less = set(each, Memory::PerCpu(limit.saturating_mul(ratio.into())));
            less.into_iter().chain(fewer_per_node(case, most / width.max(1))).collect()
        }
        (_, mib) => {
            // Tasks share the CPUs evenly, so they come in whole multiples.
            let cpus = if crowd <= most { most / crowd * crowd } else { most };
            let mib = mib.unwrap_or(0);
            let fits = limit.saturating_mul(cpus.into());
            set(mib, Memory::PerNode(fits)).into_iter().collect()
        }
    }
}

/// The job's memory, in whichever form it has, scaled so that `asked` becomes `most`.
pub(super) fn less_memory(case: &Case<'_, '_>, asked: u64, most: u64) -> Vec<Remedy> {
    let Some(sizing) = case.partition().map(|partition| case.sizing(partition)) else { return Vec::new() };
    let share = |amount| scale(amount, asked, most);
    // A default is not something that the user chose.
    let cost = if case.memory_is_default() { RESPREAD } else { loss(asked, most) };
    let (mib, edit): (u64, fn(u64) -> Edit) = match (sizing.memory_per_gpu, sizing.memory) {
        (Some(each), _) => (share(each), Edit::MemoryPerGpu),
        (None, Memory::PerCpu(each)) => (share(each), |mib| Edit::Memory(Some(Memory::PerCpu(mib)))),
        (None, _) => (share(sizing.tested_memory().unwrap_or(asked)).min(most), |mib| {
            Edit::Memory(Some(Memory::PerNode(mib)))
        }),
    };
    let mut remedies: Vec<Remedy> = (mib > 0).then(|| Remedy::new(cost, [edit(mib)])).into_iter().collect();
    let nodes = case.shape.least_nodes();
    match (sizing.memory_per_gpu, sizing.memory) {
        // Slurm tests the ordinary default in place of per-GPU memory, so only a plain figure escapes that.
        (Some(each), _) => {
            let gpus =
                case.shape.gpus_per(Per::Node).unwrap_or(case.shape.gpus_on(nodes).div_ceil(nodes.into()));
            let whole = each.saturating_mul(gpus.max(1));
            let plain = Edit::Memory(Some(Memory::PerNode(whole.min(most).max(1))));
            remedies.push(Remedy::new(loss(whole, whole.min(most)), [plain]));
        }
        (None, Memory::PerCpu(_)) => {
            remedies.extend(fewer_per_node(case, narrow(share(crowd(&case.shape).into()))))
        }
        (None, Memory::PerNode(_)) => {}
    }
    remedies
}

pub(super) fn shorter(asked: TimeLimit, minutes: u32) -> Vec<Remedy> {
    let cost = asked.minutes().map_or(DROP, |asked| loss(asked, minutes));
    (minutes > 0)
        .then(|| Remedy::new(cost, [Edit::Time(Some(TimeLimit::Minutes(minutes)))]))
        .into_iter()
        .collect()
}

pub(super) fn fewer_licenses(case: &Case<'_, '_>, name: &str, asked: u64, most: u64) -> Vec<Remedy> {
    let entries = case.prediction.desc.licenses.iter().flat_map(|list| list.split(','));
    let entries = entries.map(|entry| match entry.split([':', '=']).next() == Some(name) {
        true => format!("{name}:{most}"),
        false => entry.to_owned(),
    });
    let list = (most > 0).then(|| entries.collect::<Vec<_>>().join(","));
    vec![Remedy::new(loss(asked, most), [Edit::Licenses(list)])]
}
