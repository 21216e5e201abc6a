//! The requests that a job's ReqTRES may stand for.

use super::sacct::{Record, SacctTres};

/// The options of the likeliest, and of the others in order.
pub(super) fn readings<'a>(record: &'a Record) -> (Vec<String>, impl Iterator<Item = Vec<String>> + 'a) {
    let whole_nodes = record.held.as_ref().is_some_and(|held| held.cpus > record.asked.cpus);
    let shared = LAYOUTS.into_iter().skip(1).map(|layout| (layout, false));
    let exclusive = LAYOUTS.into_iter().filter(move |_| whole_nodes).map(|layout| (layout, true));
    let others = shared.chain(exclusive).filter(|(layout, _)| layout.suits(&record.asked));
    (options(record, LAYOUTS[0], false), others.map(|(layout, exclusive)| options(record, layout, exclusive)))
}

/// ReqTRES has totals, and not how they were asked for. Slurm's own adjustments depend on that.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// One task on each node, with `--mem`.
    TaskPerNode,
    /// One task for each CPU, on as many nodes as they need, with `--mem-per-cpu`.
    FreeTasks,
    /// One task for each CPU, on the nodes recorded, with `--mem`.
    Tasks,
    /// The same, spread evenly.
    EvenTasks,
    /// One task on each node, with `--mem-per-gpu`.
    PerGpu,
    /// One task on each node, with no memory. ReqTRES leaves DefMemPerGPU out.
    DefaultMemory,
}

const LAYOUTS: [Layout; 6] = [
    Layout::TaskPerNode,
    Layout::FreeTasks,
    Layout::Tasks,
    Layout::EvenTasks,
    Layout::PerGpu,
    Layout::DefaultMemory,
];

impl Layout {
    fn suits(self, asked: &SacctTres) -> bool {
        match self {
            Self::TaskPerNode | Self::Tasks => true,
            Self::FreeTasks => asked.memory_mib.is_multiple_of(asked.cpus),
            Self::EvenTasks => asked.cpus.is_multiple_of(asked.nodes),
            Self::DefaultMemory => asked.gpus() > 0,
            Self::PerGpu => asked.gpus() > 0 && asked.memory_mib.is_multiple_of(asked.gpus()),
        }
    }
}

fn options(record: &Record, layout: Layout, exclusive: bool) -> Vec<String> {
    let asked = &record.asked;
    let (nodes, cpus, mib) = (asked.nodes, asked.cpus, asked.memory_mib);
    let named = [("partition", record.partition), ("account", record.account), ("qos", record.qos)];
    let named = named.into_iter().chain([("constraint", record.constraints)]);
    let mut args: Vec<String> =
        named.filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect();
    args.extend(record.time_limit.map(|time| format!("--time={time}")));
    args.extend((layout != Layout::FreeTasks || nodes > 1).then(|| format!("--nodes={nodes}")));
    args.push(match layout {
        Layout::TaskPerNode | Layout::PerGpu | Layout::DefaultMemory if cpus % nodes == 0 => {
            format!("--cpus-per-task={}", cpus / nodes)
        }
        Layout::EvenTasks => format!("--ntasks-per-node={}", cpus / nodes),
        _ => format!("--ntasks={cpus}"),
    });
    args.extend((mib > 0 && layout != Layout::DefaultMemory).then(|| match layout {
        Layout::FreeTasks => format!("--mem-per-cpu={}", mib / cpus),
        Layout::PerGpu => format!("--mem-per-gpu={}", mib / asked.gpus().max(1)),
        _ => format!("--mem={}", mib.div_ceil(nodes)),
    }));
    args.extend(counted(asked));
    args.extend(exclusive.then(|| "--exclusive".to_owned()));
    args
}

/// The options for GRES and licenses. GPUs that do not divide among the nodes are asked for in all.
fn counted(asked: &SacctTres) -> impl Iterator<Item = String> {
    let (mut each_node, mut in_all) = (Vec::new(), Vec::new());
    for &(name, count) in asked.specific_gres() {
        let is_uneven = count % asked.nodes != 0;
        match name.split_once(':') {
            None if name == "gpu" && is_uneven => in_all.push(count.to_string()),
            Some(("gpu", kind)) if is_uneven => in_all.push(format!("{kind}:{count}")),
            _ => each_node.push(format!("{name}:{}", count.div_ceil(asked.nodes))),
        }
    }
    let licenses = asked.licenses.iter().map(|(name, count)| format!("{name}:{count}")).collect();
    let lists = [("gres", each_node), ("gpus", in_all), ("licenses", licenses)].into_iter();
    lists.filter(|(_, list)| !list.is_empty()).map(|(name, list)| format!("--{name}={}", list.join(",")))
}
