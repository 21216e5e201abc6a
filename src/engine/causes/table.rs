//! The table of node classes and shortfalls, as data.

use std::borrow::Cow;

use crate::engine::case::Case;
use crate::engine::survey::{Survey, gres_held};
use crate::model::{Per, Resource, Shortfall};
use crate::report::{Measure, NodeRow};

/// The nearest classes are enough to see what to change.
const ROWS: usize = 12;

pub(super) fn rows(case: &Case<'_, '_>, Survey { fits, held, room, .. }: &Survey<'_>) -> Vec<NodeRow> {
    let (nodes, shape) = (&case.site().nodes, &case.shape);
    // A node that could take a part of the job is still short, if what it has in use keeps the parts from adding up.
    let tasks = shape.tasks_on(shape.least_nodes());
    let lacking_cpus = (room.tasks < tasks.into()).then(|| shape.cpus_on(shape.least_nodes()));
    let lacking_gpus = shape.gpus_per(Per::Job).filter(|&gpus| gpus > room.gpus);
    let rows = fits.iter().take(ROWS).enumerate().filter_map(|(at, fit)| {
        let (class, held) = (nodes.classes.get(fit.class)?, held.get(at));
        let amount = |resource, capacity: u64, used: u64, lacking: Option<u64>| {
            let asked = lacking.filter(|&asked| used > 0 && capacity.saturating_sub(used) < asked);
            Measure {
                resource,
                capacity: Some(capacity),
                used: used.min(capacity),
                asked,
                short: asked.is_some(),
            }
        };
        let lacking_cpus = lacking_cpus.filter(|_| fit.shortfalls.is_empty());
        let mut resources = vec![
            amount(
                "cpus".into(),
                class.usable_cpus().into(),
                held.map_or(0, |held| held.cpus.into()),
                lacking_cpus,
            ),
            amount("memory".into(), class.usable_memory(), held.map_or(0, |held| held.memory), None),
        ];
        for ask in &shape.gres {
            let (name, kind) = (ask.name.as_str(), ask.kind.as_deref());
            let capacity = class.gres(name).map_or(0, |gres| gres.count(kind));
            let lacking = lacking_gpus.filter(|_| name == "gpu");
            let measure = amount(gres_name(name, kind), capacity, gres_held(held, name, kind), lacking);
            if !resources.contains(&measure) {
                resources.push(measure);
            }
        }
        for short in fit.shortfalls.iter().map(measure) {
            match resources.iter_mut().find(|each| each.resource == short.resource) {
                Some(each) => *each = short,
                None => resources.push(short),
            }
        }
        Some(NodeRow { names: nodes.host_list(&fit.nodes).to_string(), count: fit.nodes.len(), resources })
    });
    rows.collect()
}

fn measure(short: &Shortfall) -> Measure {
    let is_amount =
        !matches!(short.resource, Resource::Features | Resource::Excluded | Resource::Unavailable);
    Measure {
        resource: column(&short.resource),
        capacity: is_amount.then_some(short.capacity),
        used: short.used,
        asked: is_amount.then_some(short.asked),
        short: true,
    }
}

pub(super) fn column(resource: &Resource) -> Cow<'static, str> {
    Cow::Borrowed(match resource {
        Resource::Cpus
        | Resource::CpusForMemory { .. }
        | Resource::CpusNearGres
        | Resource::CpusAllowed
        | Resource::CpusAsSpread => "cpus",
        Resource::Memory => "memory",
        Resource::Gres { name, kind } => return gres_name(name, kind.as_deref()),
        Resource::TmpDisk => "tmp",
        Resource::Sockets => "sockets",
        Resource::CoresPerSocket => "cores",
        Resource::ThreadsPerCore => "threads",
        Resource::Features => "features",
        Resource::Excluded => "allowed",
        Resource::Unavailable => "up",
    })
}

pub(super) fn gres_name(name: &str, kind: Option<&str>) -> Cow<'static, str> {
    Cow::Owned(kind.map_or_else(|| name.to_owned(), |kind| format!("{name}:{kind}")))
}
