//! What might cure each cause.

use super::counts::{fewer_licenses, shorter};
use super::limits::{self, other_terms};
use super::partitions::elsewhere;
use super::remedy::{CHOICES, DROP, RESPELL, Remedy, loss};
use super::removals::{drop, removal, without};
use super::{arrays, counts, gaps, gres, nodes};
use crate::engine::case::Case;
use crate::engine::causes::{feature_names, license_names, partition_names};
use crate::job::{Edit, Extra, Memory, TimeLimit};
use crate::model::limits::SetBy;
use crate::model::{Cause, ReservationFault, TopologyFault};
use crate::request::{Correction, Opt, RequestError};
use crate::slurm::memory;
use crate::slurm::spelling::nearest;

/// For a request that sbatch itself refuses.
pub(super) fn for_error(case: &Case<'_, '_>, error: &RequestError) -> Vec<Remedy> {
    let all = case.job.request().map(|request| request.errors()).unwrap_or_default();
    let corrected = Remedy::correcting(all.into_iter().filter_map(|error| error.correction).collect());
    // Either memory option alone displaces the other.
    let alone = |option| {
        let mib = memory::parse(&case.job.value(option)?)?;
        match option {
            Opt::Mem => Some(Edit::Memory(Some(Memory::PerNode(mib)))),
            Opt::MemPerCpu => Some(Edit::Memory(Some(Memory::PerCpu(mib)))),
            Opt::MemPerGpu => Some(Edit::MemoryPerGpu(mib)),
            _ => None,
        }
    };
    let removals = error
        .what
        .options()
        .into_iter()
        .flatten()
        .filter_map(|option| removal(option).or_else(|| alone(option)));
    corrected.into_iter().chain(removals.map(|edit| Remedy::new(DROP, [edit]))).collect()
}

/// `may_move`: whether other partitions are among them.
pub(super) fn for_case(case: &Case<'_, '_>, may_move: bool) -> Vec<Remedy> {
    if case.prediction.spreads_too_far() {
        return vec![drop(Extra::SpreadJob)];
    }
    let Some(cause) = case.prediction.cause() else {
        return if may_move { elsewhere(case) } else { Vec::new() };
    };
    let (site, desc) = (case.site(), &case.prediction.desc);
    let one = |cost, edit| vec![Remedy::new(cost, [edit])];
    let mut remedies = match cause {
        Cause::Held | Cause::Dependency(_) | Cause::BeginTime { .. } | Cause::UnknownJob { .. } => {
            return Vec::new();
        }
        Cause::Preempting { .. } | Cause::McsLabel { .. } | Cause::ComponentsNeedBackfill => {
            return Vec::new();
        }
        Cause::Topology(TopologyFault::Switches { .. }) => return vec![drop(Extra::Switches)],
        Cause::Topology(_) if case.has(Opt::Segment) => return vec![drop(Extra::Segment)],
        Cause::Topology(TopologyFault::OneBlock) => nodes::with_node_count(case),
        Cause::Topology(_) => Vec::new(),
        Cause::Deadline { asked, minutes_left } => {
            return shorter(asked.unwrap_or(TimeLimit::Unlimited), gaps::with_margin(*minutes_left));
        }
        Cause::Reservation(ReservationFault::Denied { .. }) => {
            return [vec![drop(Extra::Reservation)], other_terms(case)].concat();
        }
        Cause::Reservation(ReservationFault::NotBegun { .. } | ReservationFault::Over { .. }) => {
            return vec![drop(Extra::Reservation)];
        }
        Cause::UnknownNode { excluded: true, .. } => return vec![drop(Extra::Exclude)],
        Cause::UnknownNode { .. } => return vec![drop(Extra::NodeList)],
        Cause::RequiredAndExcluded { .. } => return vec![drop(Extra::Exclude), drop(Extra::NodeList)],
        Cause::UnknownFeature { preferred: true, .. } | Cause::BadFeatures { preferred: true, .. } => {
            return vec![drop(Extra::Prefer)];
        }
        Cause::BadFeatures { .. } => return one(DROP, Edit::Constraint(None)),
        Cause::UnknownFeature { name, .. } => {
            return respelt(desc.features.as_deref(), name, feature_names(site), Edit::Constraint);
        }
        Cause::UnknownLicense { name } => {
            return respelt(desc.licenses.as_deref(), name, license_names(site), Edit::Licenses);
        }
        Cause::TooManyLicenses { name, asked, total } => return fewer_licenses(case, name, *asked, *total),
        Cause::LicensesInUse { name, asked, used, total } => {
            // Without any, the program would start only to fail.
            let free = total.saturating_sub(*used);
            return if free > 0 { fewer_licenses(case, name, *asked, free) } else { Vec::new() };
        }
        Cause::UnknownReservation { .. } => return vec![drop(Extra::Reservation)],
        Cause::BadArray { text, max_array_size } => {
            return arrays::below(text, *max_array_size);
        }
        Cause::Field(_) => return Vec::new(),
        Cause::TimeMin { .. } => return one(0, Edit::TimeMin(None)),
        Cause::Gres(fault) => return gres::for_fault(case, fault),
        Cause::FewerTasksThanNodes { tasks, nodes } => {
            return [counts::fewer_nodes(case, *tasks), one(loss(*tasks, *nodes), Edit::Tasks(Some(*nodes)))]
                .concat();
        }
        Cause::BadNodeCount { min, .. } => return counts::fewer_nodes(case, (*min).max(1)),
        Cause::UnknownQos { .. } | Cause::QosNotGranted { .. } => return other_terms(case),
        Cause::QosNeedsReservation { .. } => return [reservations(case), other_terms(case)].concat(),

        Cause::UnknownPartition { name } => {
            let spelt = respell(desc.partition.as_deref(), name, partition_names(site));
            spelt.map(|list| Remedy::new(RESPELL, [Edit::Partition(Some(list))])).into_iter().collect()
        }
        Cause::NoAssociation { .. } | Cause::AccountDenied { .. } | Cause::QosDenied { .. } => {
            other_terms(case)
        }
        Cause::NodesOutsidePartition { .. } => vec![drop(Extra::NodeList)],
        Cause::MaxTime { asked, limit, .. } => [shorter(*asked, *limit), other_terms(case)].concat(),
        Cause::Queued { gap, .. } | Cause::Reservation(ReservationFault::InTheWay { gap, .. }) => {
            gaps::through(case, *gap)
        }
        Cause::Reservation(ReservationFault::TooSmall { name, .. }) => {
            let own = case.model.reservation(name);
            let smaller = match own.and_then(|own| own.cpus_on(&own.nodes)) {
                Some(cpus) => counts::fewer_cpus(case, cpus),
                None => Vec::new(),
            };
            let nodes = own.map_or(0, |own| own.nodes.len());
            [vec![drop(Extra::Reservation)], counts::fewer_nodes(case, nodes.max(1)), smaller].concat()
        }
        Cause::ComponentsClash { .. } => {
            let less = |nodes: u32| counts::fewer_nodes(case, nodes);
            Some(case.shape.least_nodes() - 1).filter(|&nodes| nodes > 0).map(less).unwrap_or_default()
        }
        Cause::PartitionCpus { total, .. } => counts::fewer_cpus(case, *total),
        Cause::PartitionNodes { total: most, .. } | Cause::MaxNodes { limit: most, .. } => {
            counts::fewer_nodes(case, *most)
        }
        Cause::MinNodes { limit, .. } => counts::more_nodes(case, *limit),
        Cause::MaxMemPerNode { asked, limit, request, .. } => {
            let shared: &[Opt] = if matches!(request, Memory::PerCpu(_)) { &[Opt::Exclusive] } else { &[] };
            [counts::less_memory(case, *asked, *limit), without(case, shared)].concat()
        }
        Cause::NoFit { .. } | Cause::NoLayout { .. } | Cause::Busy { .. } => {
            case.survey().map(|survey| nodes::for_survey(case, survey)).unwrap_or_default()
        }
        Cause::Limit(breach) => [limits::within(case, breach), other_terms(case)].concat(),
        Cause::NeedsReservation { .. } => reservations(case),
        Cause::NoDefaultPartition
        | Cause::PartitionState { .. }
        | Cause::RootOnly { .. }
        | Cause::RootDenied { .. }
        | Cause::HostDenied { .. }
        | Cause::GroupDenied { .. }
        | Cause::PartitionAssociation { .. } => Vec::new(),
    };
    let binds_everywhere = match cause {
        Cause::Limit(breach) => breach.tres.is_none() && !matches!(breach.set_by, SetBy::PartitionQos { .. }),
        _ => false,
    };
    if may_move && !binds_everywhere {
        remedies.extend(elsewhere(case));
    }
    remedies
}

/// The model then says which of them the job may use.
fn reservations(case: &Case<'_, '_>) -> Vec<Remedy> {
    let open = case
        .site()
        .reservations
        .iter()
        .flatten()
        .filter(|it| !it.flags.maint && case.job.request().is_some());
    open.take(CHOICES)
        .filter_map(|it| Remedy::correcting(vec![Correction::adding(Opt::Reservation, &it.name)]))
        .collect()
}

/// The list with a misspelt name put right.
fn respell(list: Option<&str>, typed: &str, known: Vec<&str>) -> Option<String> {
    let is_mark = |c| ",&|[]()*:".contains(c);
    // A name with a mark in it would read as several, each to be put right in turn.
    let right = nearest(typed, known.into_iter().filter(|name| !name.contains(is_mark)))?;
    let terms = list?.split_inclusive(is_mark).map(|term| match term.strip_prefix(typed) {
        Some(mark) if mark.chars().all(is_mark) => [right, mark].concat(),
        _ => term.to_owned(),
    });
    Some(terms.collect())
}

/// With the name put right, or else without the option.
fn respelt(
    list: Option<&str>,
    typed: &str,
    known: Vec<&str>,
    edit: fn(Option<String>) -> Edit,
) -> Vec<Remedy> {
    let spelt = respell(list, typed, known).map(|list| Remedy::new(RESPELL, [edit(Some(list))]));
    spelt.into_iter().chain([Remedy::new(DROP, [edit(None)])]).collect()
}
