//! What might cure each cause.

use super::{Cost, FAR, Remedy, counts, gres, loss, nodes};
use crate::engine::case::Case;
use crate::engine::causes::{feature_names, license_names, partition_names};
use crate::job::{Edit, Extra, Memory, TimeLimit};
use crate::model::Cause;
use crate::model::limits::{Breach, SetBy};
use crate::request::{Opt, RequestError};
use crate::rules::{GresAsk, Per};
use crate::site::accounting::{Limit, Tres};
use crate::site::{NodeClass, Partition, PartitionState};
use crate::slurm::memory;
use crate::slurm::number::narrow;
use crate::slurm::spelling::nearest;

const RESPELL: Cost = 0;
const OTHER_TERMS: Cost = 25;
const OTHER_PARTITION: Cost = 30;
/// Giving up an option whose worth to the user cannot be measured.
pub(super) const DROP: Cost = 45;

/// How many other partitions, and other pairs of account and QOS, are worth trying.
const CHOICES: usize = 12;

pub(super) fn drop(extra: Extra) -> Remedy {
    Remedy::new(DROP, [Edit::Remove(extra)])
}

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

/// The edit that removes an option, if it is one that a job can do without.
pub(super) fn removal(option: Opt) -> Option<Edit> {
    Some(match option {
        Opt::CpusPerTask => Edit::CpusPerTask(None),
        Opt::CpusPerGpu => Edit::CpusPerGpu(None),
        Opt::NtasksPerGpu => Edit::TasksPerGpu(None),
        Opt::NtasksPerNode => Edit::TasksPerNode(None),
        Opt::Mincpus => Edit::MinCpusPerNode(None),
        Opt::GpusPerTask => Edit::GpusPerTask(None),
        Opt::GpusPerNode => Edit::GpusPerNode(None),
        Opt::Exclusive => Edit::Exclusive(false),
        Opt::Constraint => Edit::Constraint(None),
        Opt::Contiguous => Edit::Remove(Extra::Contiguous),
        Opt::CoreSpec => Edit::Remove(Extra::CoreSpec),
        Opt::CoresPerSocket => Edit::Remove(Extra::CoresPerSocket),
        Opt::Exclude => Edit::Remove(Extra::Exclude),
        Opt::GpusPerSocket => Edit::Remove(Extra::GpusPerSocket),
        Opt::GresFlags => Edit::Remove(Extra::GresFlags),
        Opt::Hint => Edit::Remove(Extra::Hint),
        Opt::Nodelist => Edit::Remove(Extra::NodeList),
        Opt::Overcommit => Edit::Remove(Extra::Overcommit),
        Opt::SocketsPerNode => Edit::Remove(Extra::SocketsPerNode),
        Opt::NtasksPerCore => Edit::Remove(Extra::TasksPerCore),
        Opt::NtasksPerSocket => Edit::Remove(Extra::TasksPerSocket),
        Opt::ThreadsPerCore => Edit::Remove(Extra::ThreadsPerCore),
        Opt::Tmp => Edit::Remove(Extra::TmpDisk),
        _ => return None,
    })
}

/// Removes each of these options that the job has, one to a remedy.
pub(super) fn without(case: &Case<'_, '_>, options: &[Opt]) -> Vec<Remedy> {
    let edits = options.iter().filter(|&&option| case.has(option)).filter_map(|&option| removal(option));
    edits.map(|edit| Remedy::new(DROP, [edit])).collect()
}

/// `may_move`: whether other partitions are among them.
pub(super) fn for_case(case: &Case<'_, '_>, may_move: bool) -> Vec<Remedy> {
    let Some(cause) = case.prediction.cause() else {
        return if may_move { elsewhere(case) } else { Vec::new() };
    };
    let (site, desc) = (case.site(), &case.prediction.desc);
    let one = |cost, edit| vec![Remedy::new(cost, [edit])];
    let mut remedies = match cause {
        Cause::Held | Cause::Dependency { .. } | Cause::BeginTime { .. } => return Vec::new(),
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
            return fewer_licenses(case, name, *asked, total.saturating_sub(*used));
        }
        Cause::UnknownReservation { .. } => return vec![drop(Extra::Reservation)],
        Cause::BadArray { text, max_array_size } => {
            return shorter_array(text, max_array_size.saturating_sub(1));
        }
        Cause::Field(_) => return Vec::new(),
        Cause::TimeMin { .. } => return one(0, Edit::TimeMin(None)),
        Cause::Gres(fault) => return gres::for_fault(case, fault),
        Cause::FewerTasksThanNodes { tasks, nodes } => {
            return [counts::fewer_nodes(case, *tasks), one(loss(*tasks, *nodes), Edit::Tasks(Some(*nodes)))]
                .concat();
        }
        Cause::BadNodeCount { min, .. } => return counts::fewer_nodes(case, (*min).max(1)),
        Cause::UnknownQos { .. } | Cause::QosNotGranted { .. } | Cause::QosNeedsReservation { .. } => {
            return other_terms(case);
        }

        Cause::UnknownPartition { name } => {
            let spelt = respell(desc.partition.as_deref(), name, partition_names(site));
            spelt.map(|list| Remedy::new(RESPELL, [Edit::Partition(Some(list))])).into_iter().collect()
        }
        Cause::NoAssociation { .. } | Cause::AccountDenied { .. } | Cause::QosDenied { .. } => {
            other_terms(case)
        }
        Cause::NodesOutsidePartition { .. } => vec![drop(Extra::NodeList)],
        Cause::MaxTime { asked, limit, .. } => [shorter(*asked, *limit), other_terms(case)].concat(),
        Cause::Queued { gap, .. } => {
            shorter(desc.time_limit.unwrap_or(TimeLimit::Unlimited), gap.unwrap_or(0))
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
        Cause::NoFit { partition } | Cause::NoLayout { partition } | Cause::Busy { partition } => site
            .partition(partition)
            .map(|partition| nodes::for_partition(case, partition))
            .unwrap_or_default(),
        Cause::Limit(breach) => [within(case, breach), other_terms(case)].concat(),
        Cause::NoDefaultPartition
        | Cause::PartitionState { .. }
        | Cause::RootOnly { .. }
        | Cause::NeedsReservation { .. }
        | Cause::GroupDenied { .. }
        | Cause::PartitionAssociation { .. } => Vec::new(),
    };
    let binds_everywhere = matches!(cause, Cause::Limit(breach) if !matches!(breach.set_by, SetBy::PartitionQos { .. }) && breach.tres.is_none());
    if may_move && !binds_everywhere {
        remedies.extend(elsewhere(case));
    }
    remedies
}

/// The list with a misspelt name put right.
fn respell(list: Option<&str>, typed: &str, known: Vec<&str>) -> Option<String> {
    let right = nearest(typed, known)?;
    let is_mark = |c| ",&|[]()*:".contains(c);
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

fn shorter(asked: TimeLimit, minutes: u32) -> Vec<Remedy> {
    let cost = asked.minutes().map_or(DROP, |asked| loss(asked, minutes));
    (minutes > 0)
        .then(|| Remedy::new(cost, [Edit::Time(Some(TimeLimit::Minutes(minutes)))]))
        .into_iter()
        .collect()
}

fn fewer_licenses(case: &Case<'_, '_>, name: &str, asked: u64, most: u64) -> Vec<Remedy> {
    let entries = case.prediction.desc.licenses.iter().flat_map(|list| list.split(','));
    let entries = entries.map(|entry| match entry.split([':', '=']).next() == Some(name) {
        true => format!("{name}:{most}"),
        false => entry.to_owned(),
    });
    let list = (most > 0).then(|| entries.collect::<Vec<_>>().join(","));
    vec![Remedy::new(loss(asked, most), [Edit::Licenses(list)])]
}

/// For a plain range, one that ends at this index.
fn shorter_array(text: &str, last: u32) -> Vec<Remedy> {
    let cut = || {
        let (first, rest) = text.split_once('-')?;
        let (end, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
        let (first, end) = (first.parse::<u32>().ok()?, end.parse::<u64>().ok()?);
        let array = format!("{first}-{last}{tail}");
        (first <= last && end > last.into()).then(|| Remedy::new(loss(end, last), [Edit::Array(Some(array))]))
    };
    cut().into_iter().collect()
}

/// The job cut down, or made up, to an accounting limit.
fn within(case: &Case<'_, '_>, breach: &Breach) -> Vec<Remedy> {
    let (free, asked) = (breach.allowed.saturating_sub(breach.used), breach.asked.unwrap_or(u64::MAX).max(1));
    let nodes = case.shape.least_nodes();
    let per_node = breach.limit == Limit::MaxTresPerNode;
    if breach.limit.counts_minutes() {
        let time = case.prediction.desc.time_limit.unwrap_or(TimeLimit::Unlimited);
        let minutes = match (&breach.tres, time.minutes()) {
            (None, _) => free,
            (Some(_), Some(minutes)) => free.saturating_mul(minutes.into()) / asked,
            (Some(_), None) => free / case.shape.cpus_on(nodes).max(1),
        };
        return shorter(time, narrow(minutes));
    }
    if breach.limit == Limit::MinTresPerJob {
        let edit = match &breach.tres {
            Some(Tres::Cpu) => {
                Edit::CpusPerTask(Some(narrow(free).div_ceil(case.shape.tasks_on(nodes).max(1))))
            }
            Some(Tres::Memory) => Edit::Memory(Some(Memory::PerNode(free.div_ceil(nodes.into())))),
            Some(Tres::Node) => return counts::more_nodes(case, narrow(free)),
            Some(Tres::Gres { name, kind }) => {
                return gres::at_least(case, name, kind.as_deref(), free.div_ceil(nodes.into()));
            }
            _ => return Vec::new(),
        };
        return vec![Remedy::new(DROP, [edit])];
    }
    let share = |whole: u64| (u128::from(whole) * u128::from(free) / u128::from(asked)) as u64;
    let mut remedies = match &breach.tres {
        Some(Tres::Cpu) if per_node => counts::narrower(case, narrow(free)),
        Some(Tres::Cpu) => counts::fewer_cpus(case, free),
        Some(Tres::Billing) => [
            counts::fewer_cpus(case, share(case.shape.cpus_on(nodes))),
            counts::less_memory(case, asked, free),
        ]
        .concat(),
        Some(Tres::Memory) => counts::less_memory(case, asked, free),
        Some(Tres::Node) => counts::fewer_nodes(case, narrow(free)),
        Some(Tres::Gres { name, .. }) => gres::scaled(case, name, asked, free),
        Some(Tres::License(name)) => fewer_licenses(case, name, asked, free),
        None => {
            let array = case.prediction.desc.array_inx.as_deref().unwrap_or_default();
            let first = array.split('-').next().and_then(|first| first.parse::<u32>().ok());
            let last = first.and_then(|first| first.saturating_add(narrow(free)).checked_sub(1));
            return last.map(|last| shorter_array(array, last)).unwrap_or_default();
        }
    };
    if !per_node && nodes > 1 {
        remedies.extend(counts::fewer_nodes(case, narrow(share(nodes.into()))));
    }
    remedies.extend(without(case, &[Opt::Exclusive]));
    remedies
}

/// The user's other accounts and QOS.
fn other_terms(case: &Case<'_, '_>) -> Vec<Remedy> {
    let (desc, pairs) = (&case.prediction.desc, case.model.limits.pairs(case.user));
    let default = case.user.name.as_deref().and_then(|user| case.site().accounting.default_account(user));
    let (account, qos) = (desc.account.as_deref().or(default), desc.qos.as_deref());
    let cost = |typed: Option<&str>, name| {
        let is_slip = typed.is_some_and(|typed| nearest(typed, [name]).is_some());
        if is_slip { RESPELL } else { OTHER_TERMS }
    };
    let set_account = |name: &str| Edit::Account(Some(name.to_owned()));
    let set_qos = |name: &str| Edit::Qos(Some(name.to_owned()));
    let mut remedies = Vec::new();
    for own in pairs.chunk_by(|a, b| a.account == b.account).take(CHOICES) {
        let name = own[0].account;
        let others = own.iter().filter(|pair| Some(pair.qos) != qos).take(CHOICES);
        if Some(name) == account {
            remedies.extend(others.map(|pair| Remedy::new(cost(qos, pair.qos), [set_qos(pair.qos)])));
        } else {
            remedies.push(Remedy::new(cost(account, name), [set_account(name)]));
        }
    }
    remedies.extend(qos.map(|_| Remedy::new(OTHER_TERMS - 1, [Edit::Qos(None)])));
    remedies
}

/// Each other partition that is open, the likeliest first; and each listed one alone.
fn elsewhere(case: &Case<'_, '_>) -> Vec<Remedy> {
    let listed = case.prediction.partitions(case.site());
    let is_listed = |partition: &Partition| listed.iter().any(|each| std::ptr::eq(*each, partition));
    let (several, required) = (case.prediction.lists_several(), case.required());
    let open = case.site().partitions.iter().filter(|partition| match is_listed(partition) {
        true => several,
        false => !partition.hidden && !partition.root_only && partition.state == PartitionState::Up,
    });
    let costed = open.filter_map(|partition| match is_listed(partition) {
        true => Some((0, partition)),
        false if required.as_ref().is_some_and(|nodes| nodes.is_subset(&partition.nodes)) => {
            Some((OTHER_TERMS, partition))
        }
        false => Some((OTHER_PARTITION + unfitness(case, partition)?, partition)),
    });
    let mut costed: Vec<(Cost, &Partition)> = costed.collect();
    costed.sort_by_key(|(cost, _)| *cost);
    let moves = costed.into_iter().take(CHOICES);
    moves
        .map(|(cost, partition)| Remedy::new(cost, [Edit::Partition(Some(partition.name.clone()))]))
        .collect()
}

/// A rough guess at how badly a partition suits the job. `None` if it lacks the job's GRES altogether.
fn unfitness(case: &Case<'_, '_>, partition: &Partition) -> Option<Cost> {
    let shape = &case.shape;
    let has_gres = |class: &&NodeClass| shape.gres.iter().all(|ask| class.gres(&ask.name).is_some());
    let per_node = u64::from(shape.width()) * u64::from(shape.tasks_per_node.unwrap_or(1));
    let costs = case.classes(partition).filter(has_gres).map(|class| {
        let lacks_gpus = |ask: &GresAsk| {
            let count = class.gres(&ask.name).map_or(0, |gres| gres.count(ask.kind.as_deref()));
            count < if ask.per == Per::Node { ask.count } else { 1 }
        };
        let faults = [
            matches!(shape.memory, Some(Memory::PerNode(mib)) if mib > class.usable_memory()),
            per_node > class.usable_cpus().into(),
            shape.gres.iter().any(lacks_gpus),
        ];
        // GPU nodes are the last place for a job that uses none.
        let wastes_gpus = class.gres("gpu").is_some() && shape.gpus_on(1) == 0;
        faults.into_iter().map(|fault| Cost::from(fault) * DROP).sum::<Cost>() + Cost::from(wastes_gpus) * FAR
    });
    let too_long = case
        .prediction
        .desc
        .time_limit
        .zip(partition.max_time)
        .is_some_and(|(time, most)| time > TimeLimit::Minutes(most));
    Some(costs.min()? + Cost::from(too_long) * OTHER_TERMS)
}
