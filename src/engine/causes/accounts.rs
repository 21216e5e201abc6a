//! Causes that come from accounts and QOS.

use super::table::gres_name;
use crate::engine::case::{CPUS, Case, GRES, MEMORY, NODES, TASKS};
use crate::job::TimeLimit;
use crate::model::limits::Breach;
use crate::report::words::{self, count};
use crate::report::{Code, Diagnostic};
use crate::request::Opt;
use crate::site::Access;
use crate::site::accounting::{Limit, Tres};
use crate::slurm::memory::Mib;
use crate::slurm::number::narrow;

pub(super) fn no_association(
    case: &Case<'_, '_>,
    user: &str,
    account: Option<&str>,
    partition: &str,
) -> Diagnostic {
    let mut own = case.model.limits.accounts(case.user);
    let message = match account {
        Some(account) if own.contains(&account) => {
            format!("`{user}` may not use account `{account}` in `{partition}`")
        }
        Some(account) => format!("`{user}` has no account named `{account}`"),
        None if own.is_empty() => format!("`{user}` has no account on this cluster"),
        None => format!("`{user}` has no default account for `{partition}`"),
    };
    own.retain(|&name| Some(name) != account);
    let found = Diagnostic::new(Code::AccountDenied, message).at(case.place(&[Opt::Account]));
    super::one_of(found, account.unwrap_or_default(), "you may use", own)
}

pub(super) fn qos_names<'a>(case: &Case<'_, 'a>) -> Vec<&'a str> {
    case.model.limits.granted(case.user, None).into_iter().collect()
}

/// What a partition's list of accounts or QOS lets in.
pub(super) fn admitted(list: &Access) -> String {
    match list {
        Access::All => "it takes any".to_owned(),
        Access::Allow(list) => format!("it takes only {}", words::names(list.iter().map(String::as_str))),
        Access::Deny(list) => format!("it takes any but {}", words::names(list.iter().map(String::as_str))),
    }
}

pub(super) fn limit(case: &Case<'_, '_>, breach: &Breach) -> Diagnostic {
    let Breach { limit, tres, set_by, asked, used, spent, allowed } = breach;
    let amount = |number| amount(breach, number);
    let needs = match *asked {
        None => "has no time limit".to_owned(),
        Some(0) => "asks for none".to_owned(),
        Some(asked) if *limit == Limit::MinTresPerJob => format!("asks for {}", amount(asked)),
        Some(asked) => format!("needs {}", amount(asked)),
    };
    let allows = format!("{set_by} allows {}", amount(*allowed));
    let scope = scope(*limit);
    let message = if *spent > 0 {
        let running = match used {
            0 => String::new(),
            _ => format!("; running jobs may still use another {used}"),
        };
        let left = if tres.is_some() { breach.left().to_string() } else { amount(breach.left()) };
        format!("{set_by} has {left} of its {} left, and the job {needs}{running}", amount(*allowed))
    } else if *limit == Limit::MinTresPerJob {
        format!("{set_by} requires at least {}{scope}, and the job {needs}", amount(*allowed))
    } else if tres.is_none() && !limit.counts_minutes() {
        let state = if limit.counts_submissions() { "in the queue" } else { "running" };
        let present = match used {
            0 => String::new(),
            _ => format!(", and {used} {} already {state}", if *used == 1 { "is" } else { "are" }),
        };
        let added = asked.filter(|&tasks| tasks > 1).map(|tasks| format!("; this adds {tasks}"));
        format!("{allows} {state}{scope}{present}{}", added.unwrap_or_default())
    } else if *used > 0 {
        format!("{allows}{scope}; other jobs already use {}, and this one {needs}", amount(*used))
    } else {
        format!("{allows}{scope}, and the job {needs}")
    };
    let options = match tres {
        _ if limit.counts_minutes() => &[Opt::Time],
        Some(Tres::Cpu) if *limit == Limit::MaxTresPerNode => CPUS,
        Some(Tres::Cpu | Tres::Billing) => TASKS,
        Some(Tres::Memory) => MEMORY,
        Some(Tres::Node) => NODES,
        Some(Tres::Gres { .. }) => GRES,
        Some(Tres::License(_)) => &[Opt::Licenses],
        None => &[Opt::Array],
    };
    let setting = tres.as_ref().map_or(limit.to_string(), |tres| format!("{limit} for {tres}"));
    let mut found = Diagnostic::new(Code::AccountingLimit, message)
        .at(case.place(options).or_else(|| case.place(&[Opt::Qos, Opt::Account])))
        .number("limit", *allowed)
        .number("used", *used);
    found.message += &format!(" ({setting})");
    found.numbers.extend((*spent > 0).then_some(("spent", *spent)));
    found.numbers.extend(asked.map(|asked| ("asked", asked)));
    if breach.is_pause() {
        found = found.help(
            "a limit of 0 usually means that an admin has paused jobs; queued ones start when it is raised",
        );
    }
    let grown = *tres == Some(Tres::Cpu) && !limit.counts_minutes() && *limit != Limit::MinTresPerJob;
    if grown && !breach.is_pause() && *asked > Some(case.shape.cpus_on(case.shape.least_nodes())) {
        found = found.help(
            "the job gets more CPUs than it asks for, as whole cores or nodes or to cover its memory, and all count",
        );
    }
    found
}

fn amount(breach: &Breach, number: u64) -> String {
    let minutes = breach.limit.counts_minutes();
    match &breach.tres {
        None if minutes => TimeLimit::Minutes(narrow(number)).to_string(),
        None => count(number, "job"),
        Some(tres) if minutes => format!("{number} {tres}-minutes"),
        Some(Tres::Cpu) => count(number, "CPU"),
        Some(Tres::Memory) => Mib(number).to_string(),
        Some(Tres::Node) => count(number, "node"),
        Some(Tres::Billing) => format!("a billing of {number}"),
        Some(Tres::Gres { name, kind }) => words::gres(number, &gres_name(name, kind.as_deref())),
        Some(Tres::License(name)) => count(number, &format!("`{name}` licence")),
    }
}

fn scope(limit: Limit) -> &'static str {
    use Limit::*;
    match limit {
        _ if limit.is_group() => " in all",
        MaxTresPerNode => " on a node",
        MaxTresPerUser | MaxTresRunMinsPerUser | MaxJobsPerUser | MaxSubmitJobsPerUser => " for each user",
        MaxTresPerAccount | MaxTresRunMinsPerAccount | MaxJobsPerAccount | MaxSubmitJobsPerAccount => {
            " for each account"
        }
        MaxJobs | MaxSubmitJobs => " at a time",
        _ => " for each job",
    }
}
