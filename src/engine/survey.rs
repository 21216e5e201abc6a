//! How the nodes of a partition measure up to a job that does not fit them.

use std::cmp::Reverse;

use super::case::Case;
use crate::model::limits::Breach;
use crate::model::{Cause, ClassFit, Occupancy, Per, Resource, Shortfall, Shortfalls};
use crate::site::{Held, Partition};
use crate::slurm::NodeSet;
use crate::slurm::number::narrow;

pub(super) struct Survey<'a> {
    pub partition: &'a Partition,
    /// Nearest first. The nodes are as they are now, if the job only waits for them.
    pub fits: Vec<ClassFit>,
    /// What other jobs hold on a node of each. Empty unless the job only waits.
    pub held: Vec<Held>,
    pub room: SurveyTotals,
    /// Where the job would fit if it were allowed more nodes.
    pub cap: Option<BindingCap>,
}

/// The most nodes that a job may have, where that is not its own choice.
pub(super) struct BindingCap {
    pub nodes: u32,
    /// `None` for the partition's MaxNodes.
    pub limit: Option<Box<Breach>>,
}

/// What the nodes that fit can hold between them, within the node counts allowed.
#[derive(Debug, Default)]
pub(super) struct SurveyTotals {
    /// The nodes that can take a part of the job.
    pub usable: u32,
    /// As many of those as it may have, and what they hold.
    pub nodes: u32,
    pub tasks: u64,
    pub gpus: u64,
    pub tasks_per_node: u32,
}

impl<'a> Survey<'a> {
    /// `None` unless the job's cause is a partition's nodes.
    pub fn of(case: &Case<'_, 'a>) -> Option<Self> {
        let (name, occupancy) = match case.prediction.cause()? {
            Cause::NoFit { partition } | Cause::NoLayout { partition } => (partition, Occupancy::Idle),
            Cause::Busy { partition, .. } => (partition, Occupancy::Loaded),
            _ => return None,
        };
        let partition = case.site().partition(name)?;
        let mut fits = case.model.survey(&case.prediction.desc, partition, occupancy);
        fits.iter_mut().for_each(|fit| drop_knock_on(&mut fit.shortfalls));
        // A node that the job requires cannot be made up for by others.
        let named = case.required().map(|required| at_fault(&fits, &required));
        let fits = nearest_first(named.filter(|named| !named.is_empty()).unwrap_or(fits));
        let held =
            if occupancy == Occupancy::Loaded { case.model.held_on(partition, &fits) } else { Vec::new() };
        let cap = if occupancy == Occupancy::Idle { binding_cap(case, partition) } else { None };
        let most = cap.as_ref().map(|cap| cap.nodes).or(partition.max_nodes);
        Some(Self { partition, room: room(case, most, &fits, &held), fits, held, cap })
    }

    /// Whether some node can take a part of the job.
    pub fn has_usable(&self) -> bool {
        self.fits.first().is_some_and(|fit| fit.shortfalls.is_empty())
    }

    /// The nodes that it is of, to follow "no node".
    pub fn scope(&self, case: &Case<'_, '_>) -> String {
        match case.required() {
            Some(required) if self.fits.iter().all(|fit| fit.nodes.is_subset(&required)) => {
                let nodes = self.fits.iter().fold(NodeSet::default(), |all, fit| all.union(&fit.nodes));
                format!("of `{}`", case.site().nodes.host_list(&nodes))
            }
            _ => format!("in `{}`", self.partition.name),
        }
    }
}

/// Memory that a node lacks also makes Slurm ask for CPUs that it lacks, which is no second fault.
fn drop_knock_on(shortfalls: &mut Shortfalls) {
    if shortfalls.iter().any(|short| short.resource == Resource::Memory && short.asked > short.capacity) {
        shortfalls.retain(|short| !matches!(short.resource, Resource::CpusForMemory { .. }));
    }
}

/// Those of these nodes that are short of something.
fn at_fault(fits: &[ClassFit], nodes: &NodeSet) -> Vec<ClassFit> {
    let short = fits.iter().filter(|fit| !fit.shortfalls.is_empty());
    let among = short.map(|fit| ClassFit { nodes: fit.nodes.intersection(nodes), ..fit.clone() });
    among.filter(|fit| !fit.nodes.is_empty()).collect()
}

/// Many classes lack the same, which a stable sort gains from and `sort_by_cached_key` does not.
fn nearest_first(mut fits: Vec<ClassFit>) -> Vec<ClassFit> {
    let distance =
        |fit: &ClassFit| (fit.shortfalls.len() as u64) << 32 | fit.shortfalls.iter().map(lack).sum::<u64>();
    let mut order: Vec<(u64, usize)> = fits.iter().map(distance).zip(0..).collect();
    order.sort_by_key(|&(distance, _)| distance);
    order.into_iter().map(|(_, at)| std::mem::take(&mut fits[at])).collect()
}

/// In thousandths of what is asked for.
fn lack(short: &Shortfall) -> u64 {
    let free = short.capacity.saturating_sub(short.used).min(short.asked);
    1000 - free.saturating_mul(1000) / short.asked.max(1)
}

pub(super) fn gres_held(held: Option<&Held>, name: &str, kind: Option<&str>) -> u64 {
    let all = held.iter().flat_map(|held| &held.gres);
    let alike = all.filter(|it| it.name == name && kind.is_none_or(|kind| it.kind.as_deref() == Some(kind)));
    alike.fold(0, |sum, it| sum.saturating_add(it.count))
}

/// The lower of MaxNodes and the accounts' limit, if the job's tasks or GPUs need more nodes than that and would
/// have them otherwise.
fn binding_cap(case: &Case<'_, '_>, partition: &Partition) -> Option<BindingCap> {
    let (shape, desc) = (&case.shape, &case.prediction.desc);
    let of_accounts = case.model.limits.node_limit(desc, case.user, partition);
    let of_accounts =
        of_accounts.map(|limit| BindingCap { nodes: narrow(limit.allowed), limit: Some(limit) });
    let of_partition = partition.max_nodes.map(|nodes| BindingCap { nodes, limit: None });
    let cap = of_partition.into_iter().chain(of_accounts).min_by_key(|cap| cap.nodes)?;
    if cap.nodes >= shape.max_nodes.unwrap_or(u32::MAX).min(partition.nodes.len()) {
        return None;
    }
    let fits = case.model.survey(desc, &Partition { max_nodes: None, ..partition.clone() }, Occupancy::Idle);
    let is_enough = |room: SurveyTotals| {
        room.tasks >= shape.tasks_on(shape.least_nodes()).into()
            && shape.gpus_per(Per::Job) <= Some(room.gpus)
    };
    (is_enough(room(case, None, &fits, &[])) && !is_enough(room(case, Some(cap.nodes), &fits, &[])))
        .then_some(cap)
}

fn room(case: &Case<'_, '_>, most: Option<u32>, fits: &[ClassFit], held: &[Held]) -> SurveyTotals {
    let shape = &case.shape;
    let mut fitting: Vec<_> = fits.iter().enumerate().filter(|(_, fit)| fit.shortfalls.is_empty()).collect();
    fitting.sort_by_key(|(_, fit)| Reverse(fit.tasks));
    let allowed = [shape.max_nodes, most, shape.tasks].into_iter().flatten().min();
    let kind = shape.gres.iter().find(|ask| ask.name == "gpu").and_then(|ask| ask.kind.as_deref());
    let mut room = SurveyTotals::default();
    for (at, fit) in fitting {
        let taken = fit.nodes.len().min(allowed.unwrap_or(u32::MAX) - room.nodes);
        let gpus = case.site().nodes.classes.get(fit.class).and_then(|class| class.gres("gpu"));
        let gpus =
            gpus.map_or(0, |gpus| gpus.count(kind)).saturating_sub(gres_held(held.get(at), "gpu", kind));
        room.usable += fit.nodes.len();
        room.nodes += taken;
        room.tasks += u64::from(taken) * u64::from(fit.tasks);
        room.gpus = room.gpus.saturating_add(gpus.saturating_mul(taken.into()));
        room.tasks_per_node = room.tasks_per_node.max(fit.tasks);
    }
    room
}
