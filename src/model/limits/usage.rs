//! What running and queued jobs already count against the limits that they share with a new one.

use std::collections::HashMap;
use std::ops::Range;

use compact_str::CompactString;

use super::in_force::{LimitInForce, Setter};
use super::standing::Lookup;
use super::{Amounts, Limits, Terms};
use crate::model::names::held_licenses;
use crate::site::accounting::{AssociationId, Limit, Tres};
use crate::site::{Held, HeldGres, JobState, QueuedJob};
use crate::slurm::{NodeId, NodeSet, array};

/// The jobs that share a limit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum LimitPool {
    /// A QOS, and the user or account where its limit is for each.
    Qos(CompactString, Option<CompactString>),
    Association(AssociationId),
}

type Key = (LimitPool, Limit, Option<Tres>);

/// `None` for a limit that judges each job alone.
fn key<'a>(terms: &Terms<'a>, setter: Setter<'a>, limit: Limit, tres: Option<&'a Tres>) -> Option<Key> {
    use Limit::*;
    let holder = match limit {
        GrpTres | GrpTresMins | GrpTresRunMins | GrpJobs | GrpSubmitJobs | MaxJobs | MaxSubmitJobs => None,
        MaxTresPerUser | MaxTresRunMinsPerUser | MaxJobsPerUser | MaxSubmitJobsPerUser => Some(terms.user?),
        MaxTresPerAccount | MaxTresRunMinsPerAccount | MaxJobsPerAccount | MaxSubmitJobsPerAccount => {
            Some(terms.account?)
        }
        GrpWall | MaxWall | MaxTresPerJob | MaxTresPerNode | MaxTresMinsPerJob | MinTresPerJob => {
            return None;
        }
    };
    let pool = match setter {
        Setter::Qos(qos) => LimitPool::Qos(qos.name.as_str().into(), holder.map(Into::into)),
        Setter::Association(association) => LimitPool::Association(association.id),
    };
    Some((pool, limit, tres.cloned()))
}

#[derive(Debug, Default)]
pub struct Usage {
    totals: HashMap<Key, u64>,
    /// Limits on nodes count each node once, however many jobs are on it.
    nodes: HashMap<Key, NodeSet>,
}

impl Usage {
    pub fn of<'a, 's: 'a>(limits: &Limits<'s>, jobs: impl IntoIterator<Item = &'a QueuedJob>) -> Self {
        let mut totals = HashMap::<_, u64>::new();
        let mut nodes = HashMap::<_, Vec<Range<NodeId>>>::new();
        for job in jobs.into_iter().filter(|job| !job.completing && !matches!(job.state, JobState::Ended(_)))
        {
            let (gres, licenses) = (held_gres(job), held_licenses(job));
            let amounts = Amounts { gres: &gres, licenses: &licenses, ..held(job) };
            for (key, terms) in keys(limits, job) {
                let (limit, tres) = (key.1, key.2.clone());
                let tres = tres.as_ref();
                if tres == Some(&Tres::Node) && !limit.counts_minutes() {
                    nodes
                        .entry(key)
                        .or_default()
                        .extend(job.held.iter().flat_map(|held| held.nodes.ranges()).cloned());
                } else {
                    let total = totals.entry(key).or_default();
                    *total = total.saturating_add(share(job, &terms, &amounts, limit, tres));
                }
            }
        }
        let nodes: HashMap<_, NodeSet> =
            nodes.into_iter().map(|(key, held)| (key, held.into_iter().collect())).collect();
        totals.extend(nodes.iter().map(|(key, nodes)| (key.clone(), nodes.len().into())));
        Self { totals, nodes }
    }

    /// With what other jobs use too.
    pub fn beside(mut self, others: Option<&Self>) -> Self {
        for (key, &used) in others.iter().flat_map(|others| &others.totals) {
            let total = self.totals.entry(key.clone()).or_default();
            *total = total.saturating_add(used);
        }
        self.nodes.extend(others.iter().flat_map(|others| others.nodes.clone()));
        self
    }

    pub(super) fn used(&self, terms: &Terms<'_>, rule: &LimitInForce<'_>) -> u64 {
        key(terms, rule.setter, rule.limit, rule.tres)
            .and_then(|key| self.totals.get(&key).copied())
            .unwrap_or(0)
    }

    /// How many of these nodes a limit on nodes has counted already.
    pub(super) fn shared_nodes(&self, terms: &Terms<'_>, rule: &LimitInForce<'_>, nodes: &NodeSet) -> u64 {
        let shared = |key| Some(self.nodes.get(&key)?.intersection(nodes).len().into());
        key(terms, rule.setter, rule.limit, rule.tres).and_then(shared).unwrap_or(0)
    }
}

/// Every shared limit that a job counts against, each once.
fn keys<'a, 's: 'a>(limits: &Limits<'s>, job: &'a QueuedJob) -> Vec<(Key, Terms<'a>)> {
    let (site, release) = (limits.site, limits.release);
    let (user, account) = (job.user.name.as_deref(), job.desc.account.as_deref());
    let mut names = job.desc.qos.iter().flat_map(|list| list.split(','));
    let qos = names.find_map(|name| limits.qos(name)).map_or(Lookup::Absent, Lookup::Found);
    let mut keys: Vec<(Key, Terms<'a>)> = Vec::new();
    for partition in site.partitions_of(&job.desc) {
        // Other users' associations are often not saved, but their accounts are.
        let association = limits.associations().zip(account).and_then(|(all, account)| {
            user.and_then(|user| all.find(user, account, &partition.name)).or_else(|| all.account(account))
        });
        let association = association.map_or(Lookup::Absent, Lookup::Found);
        let terms = Terms { site, release, partition, user, account, association, qos };
        for setter in terms.setters() {
            for key in setter
                .bounds()
                .iter()
                .filter_map(|bound| key(&terms, setter, bound.limit, bound.tres.as_ref()))
            {
                if keys.iter().all(|(seen, _)| *seen != key) {
                    keys.push((key, terms));
                }
            }
        }
    }
    keys
}

fn share(job: &QueuedJob, terms: &Terms<'_>, held: &Amounts<'_>, limit: Limit, tres: Option<&Tres>) -> u64 {
    if job.state == JobState::Pending {
        let tasks =
            || job.desc.array_inx.as_deref().and_then(array::parse).map_or(1, |array| array.tasks.into());
        return if limit.counts_submissions() { tasks() } else { 0 };
    }
    let amount = tres.map_or(1, |tres| held.of(tres, &terms.site.config));
    if !limit.counts_minutes() {
        return amount;
    }
    let minutes = job.minutes_left.unwrap_or(u32::MAX);
    let factor = terms.qos.found().and_then(|qos| qos.usage_factor).unwrap_or(1.0);
    amount.saturating_mul((f64::from(minutes) * factor) as u64)
}

fn held(job: &QueuedJob) -> Amounts<'static> {
    let sum = |each: fn(&Held) -> u64| {
        job.held
            .iter()
            .fold(0, |sum: u64, held| sum.saturating_add(each(held).saturating_mul(held.nodes.len().into())))
    };
    let cpus = sum(|held| held.cpus.into());
    Amounts {
        cpus,
        memory_mib: sum(|held| held.memory),
        nodes: sum(|_| 1),
        billing: job.billing,
        gres: &[],
        licenses: &[],
    }
}

fn held_gres(job: &QueuedJob) -> Vec<HeldGres> {
    let each =
        job.held.iter().flat_map(|held| held.gres.iter().map(|gres| (gres, u64::from(held.nodes.len()))));
    each.map(|(gres, nodes)| HeldGres { count: gres.count.saturating_mul(nodes), ..gres.clone() }).collect()
}
