//! The table of node classes and shortfalls, as data.

use std::borrow::Cow;

use crate::engine::case::Case;
use crate::model::{ClassFit, Resource, Shortfall};
use crate::report::{Measure, NodeRow};

/// The nearest classes are enough to see what to change.
const ROWS: usize = 12;

pub(super) fn rows(case: &Case<'_, '_>, fits: &[ClassFit]) -> Vec<NodeRow> {
    let nodes = &case.site().nodes;
    let rows = fits.iter().take(ROWS).filter_map(|fit| {
        let class = nodes.classes.get(fit.class)?;
        let enough = |resource, capacity| Measure {
            resource,
            capacity: Some(capacity),
            used: 0,
            asked: None,
            short: false,
        };
        let mut resources = vec![
            enough("cpus".into(), class.usable_cpus().into()),
            enough("memory".into(), class.usable_memory()),
        ];
        for ask in &case.shape.gres {
            let capacity = class.gres(&ask.name).map_or(0, |gres| gres.count(ask.kind.as_deref()));
            let measure = enough(gres_name(&ask.name, ask.kind.as_deref()), capacity);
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
