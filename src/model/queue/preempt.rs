//! Jobs that give way to others.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use super::rank::Rank;
use super::turn::Turn;
use crate::model::route::Pending;
use crate::model::state::{Listed, OtherJob, State};
use crate::model::{Cause, JobResources, Model, Reason};
use crate::site::accounting::Qos;
use crate::site::{JobState, PreemptBy, PreemptMode, Site};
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

/// By the tier, the QOS and the user of the job that would preempt them.
pub(super) type KnownVictims = HashMap<(u32, Option<String>, Option<String>), Arc<Vec<Victim>>>;

/// The lowest first, and of those the smallest or the youngest.
fn in_order(site: &Site, tenants: &[Listed]) -> Vec<u32> {
    let (settings, mut order) = (&site.config.scheduling, Vec::from_iter(0..tenants.len() as u32));
    order.sort_by_cached_key(|&index| {
        let OtherJob { job, partition, qos } = tenants[index as usize].get(site);
        let level = match settings.preempt_by {
            Some(PreemptBy::Qos) => qos.map_or(0, |qos| qos.priority),
            _ => partition.priority_tier,
        };
        let start = job.times.start.filter(|_| settings.preempt_youngest_first);
        (Reverse(start), level, job.held.iter().map(|held| held.nodes.len()).sum::<u32>())
    });
    order
}

impl Victim {
    fn leave(self, state: &mut State) {
        if self.mode == PreemptMode::Suspend {
            state.suspend(self.tenant)
        } else {
            state.release(self.tenant)
        }
    }
}

impl<'t> Turn<'t, '_> {
    /// In the order in which they are given up.
    pub fn victims(&self) -> &[Victim] {
        let (site, tenants) = (self.model.site, &self.queue.tenants.all);
        let settings = &site.config.scheduling;
        self.victims.get_or_init(|| {
            let victim = |&index: &u32| {
                let tenant = tenants[index as usize].get(site);
                let mode = self.rank.preempts(&tenant.into(), site)?;
                let is_exempt =
                    tenant.job.times.preemptible > Some(site.now()) && mode != PreemptMode::Suspend;
                let is_safe = is_exempt || self.least.manners.is_stranger_to(&tenant.manners(site));
                (!is_safe).then_some(Victim { tenant: index as usize, mode })
            };
            let find = || in_order(site, tenants).iter().filter_map(victim).collect();
            match settings.preempt_by.map(|_| self.queue.victims.lock()) {
                None => Arc::default(),
                Some(Ok(mut known)) if !self.least.manners.is_choosy() && settings.mcs.labels.is_none() => {
                    let key = (
                        self.rank.partition.priority_tier,
                        self.rank.qos.map(|qos| qos.name.clone()),
                        self.route.job.user.name.clone(),
                    );
                    // Few kinds of job are asked about at a time.
                    if known.len() > 64 {
                        known.clear();
                    }
                    Arc::clone(known.entry(key).or_insert_with(|| Arc::new(find())))
                }
                _ => Arc::new(find()),
            }
        })
    }

    pub fn after_preempting(&self, state: &State<'t>, victims: &[Victim]) -> State<'t> {
        let mut state = state.clone();
        victims.iter().for_each(|victim| victim.leave(&mut state));
        state
    }

    /// A start on these nodes in place of as few jobs as will do. `None` if all of them would not.
    pub fn preempt(&self, state: &State<'t>, nodes: &NodeSet) -> Option<Result<JobResources, Pending>> {
        let victims = Some(self.victims()).filter(|victims| !victims.is_empty())?;
        let attempt = |count: usize| {
            let state = self.after_preempting(state, &victims[..count]);
            let offered = self.offer(&state, &state.with_room(nodes, &self.least).0);
            offered.ok().filter(|allocation| self.has_its_switches(allocation))
        };
        // The quick look nearly always finds the number that the selector needs.
        let fewest = self.fewest(state.clone(), victims, nodes)?;
        let (count, allocation) = attempt(fewest).map(|allocation| (fewest, allocation)).or_else(|| {
            attempt(victims.len())?;
            let counts: Vec<usize> = (fewest + 1..=victims.len()).collect();
            let count = *counts.get(counts.partition_point(|&count| attempt(count).is_none()))?;
            Some((count, attempt(count)?))
        })?;
        Some(match self.grace_time(&victims[..count], &allocation.node_set()) {
            0 => Ok(JobResources { preempts: true, ..allocation }),
            seconds => Err(Pending { reason: Reason::RESOURCES, cause: Cause::Preempting { seconds } }),
        })
    }

    /// How many of these must go before the nodes might have room.
    fn fewest(&self, mut state: State, victims: &[Victim], nodes: &NodeSet) -> Option<usize> {
        let site = self.model.site;
        let room = |state: &State, among: &NodeSet| {
            let each = site
                .nodes
                .with_classes(among)
                .map(|(node, class)| state.room(node, class, &self.least, state.now).cpus);
            each.fold((0, 0), |(nodes, total), cpus| (nodes + u32::from(cpus > 0), total + u64::from(cpus)))
        };
        let (mut open, mut total) = room(&state, &state.with_room(nodes, &self.least).0);
        let last = victims.iter().position(|victim| {
            let held = &self.queue.tenants.all[victim.tenant].get(site).job.held;
            let own = held
                .iter()
                .flat_map(|held| held.nodes.ranges())
                .cloned()
                .collect::<NodeSet>()
                .intersection(nodes);
            let before = room(&state, &own);
            victim.leave(&mut state);
            let after = room(&state, &own);
            (open, total) = (open + after.0 - before.0, total + after.1 - before.1);
            self.least.is_met_by(open, total)
        });
        last.map(|last| last + 1)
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
    /// Only the partition and the QOS decide who preempts whom.
    fn rank_for_preemption(&self, held: &JobResources) -> Option<Rank<'a>> {
        let qos = held.qos.as_deref().and_then(|name| self.site.accounting.qos.as_ref()?.get(name));
        Some(Rank { partition: self.site.partition(&held.partition)?, qos, reservation: None, priority: 0 })
    }

    /// Whether the partition of this allocation has jobs that are suspended, or that its job would suspend.
    pub fn meets_suspended(&self, held: &JobResources) -> bool {
        let site = self.site;
        let Some(own) = self.rank_for_preemption(held) else { return false };
        self.queue(true).tenants.all.iter().map(|tenant| tenant.get(site)).any(|other| {
            (other.job.state == JobState::Suspended
                || own.preempts(&other.into(), site) == Some(PreemptMode::Suspend))
                && other.job.held.iter().any(|held| !held.nodes.intersection(&own.partition.nodes).is_empty())
        })
    }

    /// `None` if no job could preempt one that has this allocation.
    pub fn preemptible(&self, held: &JobResources) -> Option<Preemptible<'a>> {
        let site = self.site;
        let kind = site.config.scheduling.preempt_by?;
        let table = site.accounting.qos.as_ref();
        let own = self.rank_for_preemption(held)?;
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
