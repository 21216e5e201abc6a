//! Jobs that give way to others.

use std::cmp::Reverse;

use super::rank::Rank;
use super::turn::Turn;
use crate::model::route::Pending;
use crate::model::state::{Listed, OtherJob, State};
use crate::model::{Allocation, Cause, Model, Reason};
use crate::site::accounting::Qos;
use crate::site::{PreemptBy, PreemptMode};
use crate::slurm::NodeSet;

/// A running job that the new one may preempt.
#[derive(Debug, Clone, Copy)]
pub(super) struct Victim {
    tenant: usize,
    mode: PreemptMode,
}

/// What may happen to a job once it runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preemptible<'a> {
    pub mode: PreemptMode,
    pub kind: PreemptBy,
    /// The partitions or the QOS whose jobs go first.
    pub by: Vec<&'a str>,
}

impl<'t> Turn<'t, '_> {
    /// In the order in which they are given up: the lowest first, and of those the smallest or the youngest.
    pub fn victims(&self) -> &[Victim] {
        let (site, tenants) = (self.model.site, &self.queue.tenants.all);
        let settings = &site.config.scheduling;
        self.victims.get_or_init(|| {
            let victim = |(index, listed): (usize, &Listed)| {
                let tenant = listed.get(site);
                let mode = self.rank.preempts(&tenant.into(), site)?;
                let is_exempt =
                    tenant.job.times.preemptible > Some(site.now()) && mode != PreemptMode::Suspend;
                let is_safe = is_exempt || self.least.manners.is_stranger_to(&tenant.manners(site));
                (!is_safe).then_some(Victim { tenant: index, mode })
            };
            let all = tenants.iter().enumerate().take_while(|_| settings.preempt_by.is_some());
            let mut victims: Vec<_> = all.filter_map(victim).collect();
            victims.sort_by_cached_key(|victim| {
                let OtherJob { job, partition, qos } = tenants[victim.tenant].get(site);
                let level = match settings.preempt_by {
                    Some(PreemptBy::Qos) => qos.map_or(0, |qos| qos.priority),
                    _ => partition.priority_tier,
                };
                let start = job.times.start.filter(|_| settings.preempt_youngest_first);
                (Reverse(start), level, job.held.iter().map(|held| held.nodes.len()).sum::<u32>())
            });
            victims
        })
    }

    pub fn after_preempting(&self, state: &State<'t>, victims: &[Victim]) -> State<'t> {
        let mut state = state.clone();
        for Victim { tenant, mode } in victims {
            if *mode == PreemptMode::Suspend { state.suspend(*tenant) } else { state.release(*tenant) }
        }
        state
    }

    /// A start on these nodes in place of as few jobs as will do. `None` if all of them would not.
    pub fn preempt(&self, state: &State<'t>, nodes: &NodeSet) -> Option<Result<Allocation, Pending>> {
        let victims = Some(self.victims()).filter(|victims| !victims.is_empty())?;
        let room = |count: usize| {
            let state = self.after_preempting(state, &victims[..count]);
            let (nodes, is_enough) = state.with_room(nodes, &self.least);
            is_enough.then_some((state, nodes))
        };
        let attempt = |count| room(count).and_then(|(state, nodes)| self.offer(&state, &nodes).ok());
        room(victims.len())?;
        // The quick look nearly always finds the number that the selector needs.
        let counts: Vec<usize> = (1..=victims.len()).collect();
        let counts = &counts[counts.partition_point(|&count| room(count).is_none())..];
        let (count, allocation) =
            counts.first().and_then(|&count| Some((count, attempt(count)?))).or_else(|| {
                attempt(victims.len())?;
                let count = *counts.get(counts.partition_point(|&count| attempt(count).is_none()))?;
                Some((count, attempt(count)?))
            })?;
        Some(match self.grace_time(&victims[..count], &allocation.node_set()) {
            0 => Ok(Allocation { preempts: true, ..allocation }),
            seconds => Err(Pending { reason: Reason::RESOURCES, cause: Cause::Preempting { seconds } }),
        })
    }

    /// The seconds until the last of these jobs has left these nodes.
    pub fn grace_time(&self, victims: &[Victim], nodes: &NodeSet) -> u32 {
        let grace = |victim: &Victim| {
            let OtherJob { job, partition, qos } = self.queue.tenants.all[victim.tenant].get(self.model.site);
            let seconds = match self.model.site.config.scheduling.preempt_by {
                Some(PreemptBy::Qos) => qos.map_or(0, |qos| qos.grace_time),
                _ => partition.grace_time,
            };
            let is_there = || job.held.iter().any(|held| !held.nodes.intersection(nodes).is_empty());
            (seconds > 0 && victim.mode != PreemptMode::Suspend && is_there()).then_some(seconds)
        };
        victims.iter().filter_map(grace).max().unwrap_or(0)
    }
}

impl<'a> Model<'a> {
    /// `None` if no job could preempt one that has this allocation.
    pub fn preemptible(&self, held: &Allocation) -> Option<Preemptible<'a>> {
        let site = self.site;
        let kind = site.config.scheduling.preempt_by?;
        let table = site.accounting.qos.as_ref();
        let qos = held.qos.as_deref().and_then(|name| table?.get(name));
        let own = Rank { partition: site.partition(&held.partition)?, qos, reservation: None, priority: 0 };
        let others: Vec<(&str, Rank)> = match kind {
            PreemptBy::Qos => {
                let with = |qos: &'a Qos| (qos.name.as_str(), Rank { qos: Some(qos), ..own });
                table?.all.iter().map(with).collect()
            }
            _ => (site.partitions.iter())
                .filter(|other| !other.nodes.intersection(&own.partition.nodes).is_empty())
                .map(|partition| (partition.name.as_str(), Rank { partition, ..own }))
                .collect(),
        };
        let (by, modes): (Vec<_>, Vec<_>) =
            others.into_iter().filter_map(|(name, other)| Some((name, other.preempts(&own, site)?))).unzip();
        Some(Preemptible { mode: *modes.first()?, kind, by })
    }
}
