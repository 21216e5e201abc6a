//! Remedies for accounting limits.

use super::counts::{self, fewer_licenses, shorter};
use super::remedy::{CHOICES, DROP, OTHER_TERMS, RESPELL, Remedy, scale};
use super::removals::without;
use super::{arrays, gaps, gres};
use crate::engine::case::Case;
use crate::job::{Edit, Memory, TimeLimit};
use crate::model::limits::Breach;
use crate::request::Opt;
use crate::site::accounting::{Limit, Tres};
use crate::slurm::number::narrow;
use crate::slurm::spelling::nearest;

pub(super) fn is_budget(breach: &Breach) -> bool {
    matches!(breach.limit, Limit::GrpTresMins | Limit::GrpWall)
}

/// The job cut down, or made up, to an accounting limit.
pub(super) fn within(case: &Case<'_, '_>, breach: &Breach) -> Vec<Remedy> {
    let (free, asked) = (breach.left(), breach.asked.unwrap_or(u64::MAX).max(1));
    let nodes = case.shape.least_nodes();
    let per_node = breach.limit == Limit::MaxTresPerNode;
    if breach.limit.counts_minutes() {
        let desc = &case.prediction.desc;
        let time = desc.time_limit.unwrap_or(TimeLimit::Unlimited);
        // A job that is over a budget even on an idle cluster must leave running jobs their share too.
        let budget = breach.tres.as_ref().zip(case.partition()).filter(|_| is_budget(breach));
        let left =
            budget.and_then(|(tres, it)| case.model.limits.minutes_left(desc, case.user, &it.name, tres));
        let free = free.min(left.unwrap_or(free));
        let minutes = match (&breach.tres, time.minutes()) {
            (None, _) => free,
            (Some(_), Some(minutes)) => free.saturating_mul(minutes.into()) / asked,
            (Some(_), None) => free / case.shape.cpus_on(nodes).max(1),
        };
        // Slurm adds up what running jobs have spent only every few minutes.
        let is_shrinking = is_budget(breach) && free < breach.allowed.saturating_sub(breach.spent);
        return shorter(
            time,
            if is_shrinking { gaps::with_margin(narrow(minutes)) } else { narrow(minutes) },
        );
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
    let share = |whole: u64| scale(whole, asked, free);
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
            return arrays::at_most(array, narrow(free));
        }
    };
    if !per_node && nodes > 1 {
        remedies.extend(counts::fewer_nodes(case, narrow(share(nodes.into()))));
    }
    remedies.extend(without(case, &[Opt::Exclusive]));
    remedies
}

/// The user's other accounts and QOS.
pub(super) fn other_terms(case: &Case<'_, '_>) -> Vec<Remedy> {
    let (desc, limits) = (&case.prediction.desc, &case.model.limits);
    let default = case.user.name.as_deref().and_then(|user| case.site().accounting.default_account(user));
    let (account, qos) = (desc.account.as_deref().or(default), desc.qos.as_deref());
    let cost = |typed: Option<&str>, name| {
        let is_slip = typed.is_some_and(|typed| nearest(typed, [name]).is_some());
        if is_slip { RESPELL } else { OTHER_TERMS }
    };
    let set_account = |name: &str| Edit::Account(Some(name.to_owned()));
    let set_qos = |name: &str| Edit::Qos(Some(name.to_owned()));
    let mut remedies = Vec::new();
    let accounts = limits.accounts(case.user).into_iter().enumerate();
    for (_, name) in accounts.filter(|&(at, name)| at < CHOICES || Some(name) == account) {
        if Some(name) == account {
            let others = limits.granted(case.user, account).into_iter().filter(|&other| Some(other) != qos);
            remedies
                .extend(others.take(CHOICES).map(|other| Remedy::new(cost(qos, other), [set_qos(other)])));
        } else {
            remedies.push(Remedy::new(cost(account, name), [set_account(name)]));
        }
    }
    remedies.extend(qos.map(|_| Remedy::new(OTHER_TERMS - 1, [Edit::Qos(None)])));
    remedies
}
