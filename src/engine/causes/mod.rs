//! Why a job does not start, in words, at the place where it was typed.

mod accounts;
mod fit;
pub(super) mod queue;
mod table;

use super::case::{Case, GRES, MEMORY, NODES, TASKS};
use crate::job::{Memory, TimeLimit};
use crate::model::{Cause, FieldFault, GresFault, TopologyFault};
use crate::report::words::{count, names};
use crate::report::{Code, Diagnostic};
use crate::request::Opt;
use crate::site::{PartitionState, Site};
use crate::slurm::memory::Mib;
use crate::slurm::spelling::nearest;

pub(super) fn explain(case: &Case<'_, '_>, cause: &Cause) -> Diagnostic {
    let site = case.site();
    let at = |code, message: String, options: &[Opt]| Diagnostic::new(code, message).at(case.place(options));
    let closed = |message| at(Code::PartitionClosed, message, &[Opt::Partition]);
    let constraint = |preferred: bool| [if preferred { Opt::Prefer } else { Opt::Constraint }];
    match cause {
        Cause::UnknownPartition { name } => {
            let found = at(
                Code::UnknownPartition,
                format!("there is no partition named `{name}`"),
                &[Opt::Partition],
            );
            one_of(found, name, "the partitions are", partition_names(site))
        }
        Cause::NoDefaultPartition => Diagnostic::new(
            Code::NoPartition,
            "the job names no partition, and the cluster has no default one",
        )
        .help(format!("add `--partition`, with one of {}", names(partition_names(site)))),
        Cause::PartitionState { partition, state } => closed(match state {
            PartitionState::Down => format!("`{partition}` is down: it takes jobs but starts none"),
            PartitionState::Drain => format!("`{partition}` is draining, and takes no new jobs"),
            PartitionState::Inactive | PartitionState::Up => format!("`{partition}` is inactive"),
        }),
        Cause::RootOnly { partition } => closed(format!("only root may submit to `{partition}`")),
        Cause::RootDenied { partition } => closed(format!("root may not run jobs in `{partition}`"))
            .help("submit as another user, or give `--uid`"),
        Cause::HostDenied { partition, host, allowed } => {
            closed(format!("`{partition}` takes jobs only from {allowed}, and this is {host}"))
        }
        Cause::NeedsReservation { partition } => {
            closed(format!("`{partition}` takes only jobs with a reservation"))
        }
        Cause::GroupDenied { partition, allowed, .. } => closed(format!(
            "`{partition}` is only for members of {}",
            names(allowed.iter().map(String::as_str))
        )),

        Cause::UnknownNode { list, excluded } => {
            let option = if *excluded { Opt::Exclude } else { Opt::Nodelist };
            at(Code::BadNodeList, format!("`{list}` names a node that this cluster does not have"), &[option])
        }
        Cause::RequiredAndExcluded { nodes } => {
            let message = format!("the job both requires and excludes {}", site.nodes.host_list(nodes));
            at(Code::BadNodeList, message, &[Opt::Exclude])
        }
        Cause::NodesOutsidePartition { partition, nodes } => {
            let homes = site.partitions.iter().filter(|each| !each.hidden && nodes.is_subset(&each.nodes));
            let message = format!("`{partition}` does not include {}", site.nodes.host_list(nodes));
            at(Code::BadNodeList, message, &[Opt::Nodelist])
                .label(format!("partitions that do: {}", names(homes.map(|each| each.name.as_str()))))
        }
        Cause::UnknownFeature { name, preferred } => {
            let found =
                at(Code::BadConstraint, format!("no node has the feature `{name}`"), &constraint(*preferred));
            one_of(found, name, "the features are", feature_names(site))
        }
        Cause::BadFeatures { text, why, preferred } => at(
            Code::BadConstraint,
            format!("`{text}` is not a valid constraint: {why}"),
            &constraint(*preferred),
        ),
        Cause::UnknownLicense { name } => {
            let found = at(Code::BadLicense, format!("there is no licence named `{name}`"), &[Opt::Licenses]);
            one_of(found, name, "the licences are", license_names(site))
        }
        Cause::TooManyLicenses { name, asked, total } => {
            let message = format!("the job asks for {asked} `{name}` licences, and the cluster has {total}");
            at(Code::BadLicense, message, &[Opt::Licenses]).against(*asked, *total)
        }
        Cause::UnknownReservation { name } => at(
            Code::UnknownReservation,
            format!("there is no reservation named `{name}`"),
            &[Opt::Reservation],
        ),
        Cause::BadArray { text, max_array_size } => {
            at(Code::BadArray, format!("this cluster does not take the array `{text}`"), &[Opt::Array])
                .label(format!("indices go from 0 to {}", max_array_size.saturating_sub(1)))
                .number("limit", *max_array_size)
        }
        Cause::Gres(fault) => gres(case, fault),
        Cause::Field(fault) => {
            let options: &[Opt] = match fault {
                FieldFault::NegativeNice => &[Opt::Nice],
                FieldFault::Reboot => &[Opt::Reboot],
                FieldFault::BatchFeature { .. } => &[Opt::Batch],
                FieldFault::Dependency(_) => &[Opt::Dependency],
                FieldFault::EmptyGres => &[Opt::Gres],
                FieldFault::Uid => &[Opt::Uid],
                FieldFault::Gid => &[Opt::Gid],
                FieldFault::Governor { .. } => &[Opt::CpuFreq],
                FieldFault::NoStepManager | FieldFault::Ports { .. } => &[Opt::ResvPorts],
                FieldFault::NoExpeditedRequeue => &[Opt::Requeue],
                FieldFault::SignalWithoutPreemption => &[Opt::Signal],
                FieldFault::Sampling { .. } => &[Opt::AcctgFreq],
                FieldFault::BadExtra | FieldFault::NoNodeData => &[Opt::Extra],
                _ => &[],
            };
            at(Code::InvalidValue, fault.to_string(), options)
        }

        Cause::PartitionCpus { partition, asked, total } => {
            let message = format!(
                "the job asks for {}, and `{partition}` has only {total} in all",
                count(*asked, "CPU")
            );
            at(Code::PartitionTooSmall, message, TASKS).against(*asked, *total)
        }
        Cause::PartitionNodes { partition, asked, total } => {
            let message =
                format!("the job needs {}, and `{partition}` has only {total}", count(*asked, "node"));
            at(Code::PartitionTooSmall, message, NODES).against(*asked, *total)
        }
        Cause::MaxNodes { partition, asked, limit, from_tasks } => {
            let message = format!("`{partition}` allows a job at most {}", count(*limit, "node"));
            let label = match (from_tasks, case.shape.least_nodes() < *asked) {
                (true, _) => format!("with no `--nodes`, Slurm counts this as up to {asked} nodes"),
                (false, true) => format!("Slurm counts the upper end, {asked}, and MaxNodes is {limit}"),
                (false, false) => format!("this needs {asked}"),
            };
            at(Code::NodeLimit, message, NODES).label(label).against(*asked, *limit)
        }
        Cause::MinNodes { partition, asked, limit } => {
            let assumed =
                if case.has(Opt::Nodes) { "this is" } else { "with no `--nodes`, Slurm counts this as" };
            at(Code::NodeLimit, format!("`{partition}` takes only jobs of {limit} nodes or more"), NODES)
                .label(format!("{assumed} {}", count(*asked, "node")))
                .against(*asked, *limit)
        }
        Cause::MaxTime { partition, asked, limit } => {
            let message = format!(
                "`{partition}` allows at most {}, and the job asks for {asked}",
                TimeLimit::Minutes(*limit)
            );
            let found = at(Code::TimeLimit, message, &[Opt::Time])
                .label(format!("over MaxTime={}", TimeLimit::Minutes(*limit)));
            let found = if case.has(Opt::Time) {
                found
            } else {
                found.help("the job has no `--time`, so it gets that by default")
            };
            match asked.minutes() {
                Some(asked) => found.against(asked, *limit),
                None => found.number("limit", *limit),
            }
        }
        Cause::TimeMin { asked, limit } => at(
            Code::TimeLimit,
            format!("`--time-min` is {asked}, and the job may run for at most {limit}"),
            &[Opt::TimeMin],
        ),
        Cause::MaxMemPerNode { partition, asked, limit, request } => {
            let message = format!(
                "`{partition}` allows a job {} of memory on a node, and this one counts as {}",
                Mib(*limit),
                Mib(*asked)
            );
            let found = at(Code::MemoryLimit, message, MEMORY).against(*asked, *limit);
            let found = match request {
                Memory::PerNode(0) if case.shape.memory_per_gpu.is_some() => {
                    found.label("for this limit, Slurm counts the job as taking all of a node's memory")
                }
                Memory::PerNode(_) => found.label(format!("over MaxMemPerNode={limit}")),
                Memory::PerCpu(each) => found
                    .label(format!("this is for each of {} on a node", count(asked / each.max(&1), "CPU"))),
            };
            match site.partition(partition) {
                Some(partition) => fit::with_default(case, partition, found),
                None => found,
            }
        }
        Cause::FewerTasksThanNodes { tasks, nodes } => {
            let message = format!(
                "the job has {} for {}, and each node needs a task",
                count(*tasks, "task"),
                count(*nodes, "node")
            );
            at(Code::BadCount, message, TASKS).number("tasks", *tasks).number("nodes", *nodes)
        }
        Cause::BadNodeCount { min, max } => {
            at(Code::BadCount, format!("no job can have from {min} to {max} nodes"), NODES)
        }

        Cause::NoFit { partition } | Cause::NoLayout { partition } | Cause::Busy { partition, .. } => {
            fit::explain(case, partition, cause)
        }
        Cause::Queued { partition, first, first_partition, waiting, gap } => {
            let others = match waiting {
                0 | 1 => " is".to_owned(),
                _ => format!(" and {} more are", waiting - 1),
            };
            let place =
                if first_partition == partition { String::new() } else { format!(" in `{first_partition}`") };
            let message = format!(
                "there is room for the job, but job {first}{place}{others} ahead of it in the queue for those nodes"
            );
            let found = Diagnostic::new(Code::Busy, message).number("waiting", *waiting);
            match gap {
                Some(0) => found.number("gap_minutes", 0u32),
                Some(minutes) => found.number("gap_minutes", *minutes).help(format!(
                    "it can go first only with a time limit of {} or less",
                    TimeLimit::Minutes(*minutes)
                )),
                None => found.help("this cluster has no backfill, so jobs start strictly in turn"),
            }
        }
        Cause::LicensesInUse { name, asked, used, total } => {
            let message = format!(
                "the job asks for {}, and {used} of the {total} are in use",
                count(*asked, &format!("`{name}` licence"))
            );
            at(Code::Busy, message, &[Opt::Licenses]).against(*asked, *total).number("used", *used)
        }
        Cause::Held => {
            at(Code::Deferred, "the job is held until someone releases it".to_owned(), &[Opt::Hold])
        }
        Cause::Dependency(awaited) => queue::dependency(case, awaited),
        Cause::UnknownJob { id } => queue::unknown_job(case, *id),
        Cause::Reservation(fault) => queue::reservation(case, fault),
        Cause::Deadline { asked, minutes_left } => queue::deadline(case, *asked, *minutes_left),
        Cause::McsLabel { label, allowed } => queue::mcs_label(case, label.as_deref(), allowed),
        Cause::ComponentsClash { partition } => queue::components_clash(case, partition),
        Cause::ComponentsNeedBackfill => Diagnostic::new(
            Code::ComponentsClash,
            "only backfill starts heterogeneous jobs, and this cluster has it turned off",
        ),
        Cause::Preempting { seconds } => Diagnostic::new(
            Code::Preempts,
            format!("the job preempts others, and starts about {} later", count(*seconds, "second")),
        ),
        Cause::Topology(fault @ TopologyFault::Switches { .. }) => {
            at(Code::Deferred, fault.to_string(), &[Opt::Switches])
        }
        Cause::Topology(fault) => {
            at(Code::Topology, fault.to_string(), &[Opt::Segment, Opt::Nodes, Opt::Ntasks])
        }
        Cause::BeginTime { text } => {
            at(Code::Deferred, format!("the job waits until `{text}`"), &[Opt::Begin])
        }

        Cause::NoAssociation { user, account, partition } => {
            accounts::no_association(case, user, account.as_deref(), partition)
        }
        Cause::PartitionAssociation { account, partition } => {
            let message = format!(
                "`{partition}` cannot be listed with other partitions, because account `{account}` has its own limits there"
            );
            at(Code::AccountDenied, message, &[Opt::Partition])
        }
        Cause::AccountDenied { partition, account, list } => {
            let whose =
                account.as_ref().map_or("with no account".to_owned(), |name| format!("of account `{name}`"));
            at(
                Code::AccountDenied,
                format!("`{partition}` does not take jobs {whose}"),
                &[Opt::Account, Opt::Partition],
            )
            .help(accounts::admitted(list))
        }
        Cause::UnknownQos { name } => {
            let found = at(Code::QosDenied, format!("there is no QOS named `{name}`"), &[Opt::Qos]);
            one_of(found, name, "you may use", accounts::qos_names(case))
        }
        Cause::QosNotGranted { qos, account, granted } => at(
            Code::QosDenied,
            format!("you may not use QOS `{qos}` with account `{account}`"),
            &[Opt::Qos, Opt::Account],
        )
        .help(format!("with that account you may use {}", names(granted.iter().map(String::as_str)))),
        Cause::QosNeedsReservation { qos } => {
            at(Code::QosDenied, format!("QOS `{qos}` is only for jobs with a reservation"), &[Opt::Qos])
        }
        Cause::QosDenied { partition, qos, list } => {
            let which = qos.as_ref().map_or("no QOS".to_owned(), |name| format!("QOS `{name}`"));
            at(
                Code::QosDenied,
                format!("`{partition}` does not take jobs with {which}"),
                &[Opt::Qos, Opt::Partition],
            )
            .help(accounts::admitted(list))
        }
        Cause::Limit(breach) => accounts::limit(case, breach),
    }
}

fn gres(case: &Case<'_, '_>, fault: &GresFault) -> Diagnostic {
    let found = Diagnostic::new(Code::BadGres, fault.to_string());
    let named =
        |option: &str| Opt::named(option.trim_start_matches('-')).and_then(|option| case.job.place(option));
    match fault {
        GresFault::UnknownName { name } => {
            let known = case.site().config.gres_types.iter().map(String::as_str).collect();
            one_of(found.at(case.place(GRES)), name, "the names are", known)
        }
        GresFault::Needs { option, .. } => found.at(named(option)),
        GresFault::Disagrees { option: "--gpus", count: gpus, other: "--nodes", other_count: nodes }
            if gpus < nodes =>
        {
            let message =
                format!("the job has {} for {nodes} nodes, and each node needs one", count(*gpus, "GPU"));
            Diagnostic { message, ..found }.at(named("--gpus")).against(*gpus, *nodes)
        }
        GresFault::Disagrees { option, count, other, other_count } => {
            found.at(named(option).or_else(|| named(other))).against(*count, *other_count)
        }
        GresFault::UnsupportedByLinear => {
            let place = case.place(&[
                Opt::Gpus,
                Opt::GpusPerTask,
                Opt::GpusPerSocket,
                Opt::CpusPerGpu,
                Opt::MemPerGpu,
            ]);
            found.at(place.or_else(|| case.place(GRES)))
        }
        _ => found.at(case.place(GRES)),
    }
}

/// Adds a did-you-mean, or else the names that there are.
fn one_of(found: Diagnostic, typed: &str, lead: &str, known: Vec<&str>) -> Diagnostic {
    match nearest(typed, known.iter().copied()) {
        None if !known.is_empty() => found.help(format!("{lead} {}", names(known))),
        near => found.suggest(near),
    }
}

pub(super) fn partition_names(site: &Site) -> Vec<&str> {
    site.partitions
        .iter()
        .filter(|partition| !partition.hidden)
        .map(|partition| partition.name.as_str())
        .collect()
}

pub(super) fn feature_names(site: &Site) -> Vec<&str> {
    let mut names: Vec<&str> =
        site.nodes.classes.iter().flat_map(|class| &class.features).map(String::as_str).collect();
    names.sort_unstable();
    names.dedup();
    names
}

pub(super) fn license_names(site: &Site) -> Vec<&str> {
    site.config.licenses.iter().map(|license| license.name.as_str()).collect()
}
