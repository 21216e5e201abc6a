//! What waiting jobs have first call on.
//!
//! The main scheduler goes through the queue in order. A job that finds no room closes its partition's nodes
//! to all behind it. Backfill lets a later job pass, on nodes that it has not planned for one ahead.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::rank::Rank;
use crate::job::TimeLimit;
use crate::model::Reason;
use crate::model::calendar::seconds;
use crate::model::state::{ByNode, Listed, OtherJob};
use crate::site::{JobState, Load, QueuedJob, Site};
use crate::slurm::clock::{Moment, NEVER};
use crate::slurm::{NodeId, NodeSet};

/// Nodes that the main scheduler keeps for a waiting job.
#[derive(Debug)]
struct Claim {
    rival: Listed,
    /// Those that it names. If it names none, it has the whole partition.
    named: Option<NodeSet>,
}

/// The time for which backfill keeps a node for a waiting job.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slot {
    pub start: Moment,
    pub end: Moment,
    pub rival: Listed,
}

/// What stands ahead of a new job in one partition.
pub(super) struct Ahead<'c> {
    pub first: OtherJob<'c>,
    /// The scheduler gives up on the partition before it comes to the new job.
    pub closed: bool,
    pub nodes: NodeSet,
}

#[derive(Debug, Default)]
pub(super) struct Claims {
    /// The jobs that wait for nothing but nodes, in the scheduler's order like the next.
    waiting: Vec<Listed>,
    claims: Vec<Claim>,
    /// Soonest first.
    slots: ByNode<Slot>,
}

/// How far the scheduler gets with a job, going by the reason that the job shows.
#[derive(PartialEq)]
enum Progress {
    LacksNodes,
    /// It looks for nodes, and then finds the job over an accounting limit.
    OverLimit,
    LacksLicenses,
    Skipped,
}

impl Progress {
    fn of(job: &QueuedJob) -> Self {
        let reason = job.reason.as_deref().unwrap_or_default();
        let is_limit = ["QOS", "Assoc", "Max"].iter().any(|family| reason.starts_with(family));
        let is_earlier =
            ["Jobs", "Wall", "NotAllowed", "MemPerLimit"].iter().any(|word| reason.contains(word));
        if reason == Reason::RESOURCES.0 || reason == Reason::PRIORITY.0 || reason.starts_with("Nodes") {
            Self::LacksNodes
        } else if reason == Reason::LICENSES.0 {
            Self::LacksLicenses
        } else if is_limit && !is_earlier {
            Self::OverLimit
        } else {
            Self::Skipped
        }
    }
}

/// The nodes that a job names, if they are all that it needs.
fn named_nodes(site: &Site, job: &QueuedJob) -> Option<NodeSet> {
    let nodes = site.nodes.find(job.desc.req_nodes.as_deref()?).ok()?;
    (nodes.len() >= job.desc.min_nodes.unwrap_or(1)).then_some(nodes)
}

/// Each waiting job in each of its partitions, in the scheduler's order.
fn rivals(site: &Site, load: &Load) -> Vec<Listed> {
    let competes =
        |(_, job): &(u32, &QueuedJob)| job.state == JobState::Pending && job.eligible && job.priority > 0;
    let jobs = (0..).zip(load.jobs()).filter(competes);
    let mut rivals: Vec<_> = jobs.flat_map(|(index, job)| Listed::each(site, index, job)).collect();
    rivals
        .sort_by_cached_key(|rival| (Reverse(Rank::from(rival.get(site)).key()), rival.get(site).job.number));
    rivals
}

impl Claims {
    pub fn of(site: &Site, load: &Load) -> Self {
        let (mut all, mut slots) = (Self::default(), Vec::new());
        let (mut closed, mut planned) = (HashSet::new(), HashSet::new());
        let resolution = i64::from(site.config.scheduling.backfill.resolution);
        for rival in rivals(site, load) {
            let OtherJob { job, partition, .. } = rival.get(site);
            let plan = job
                .plan
                .as_ref()
                .filter(|plan| plan.nodes.is_subset(&partition.nodes) && planned.insert(job.number));
            if let Some(plan) = plan {
                let least = job.desc.time_min.filter(|_| job.desc.deadline.is_none());
                let end = plan.start + seconds(least.or(job.desc.time_limit).unwrap_or(TimeLimit::Unlimited));
                let (start, end) =
                    (plan.start - plan.start % resolution, end + (-end).rem_euclid(resolution));
                slots.push((&plan.nodes, Slot { start, end: end.max(start + resolution), rival }));
            }
            let progress = Progress::of(job);
            all.waiting.extend((progress == Progress::LacksNodes).then_some(rival));
            // A new job that may preempt the first to close a partition can still be behind one of another QOS.
            let kind = (&partition.name, &job.desc.qos, &job.desc.reservation);
            if progress == Progress::Skipped || closed.contains(&kind) {
                continue;
            }
            let named = named_nodes(site, job);
            let closes = progress == Progress::LacksNodes
                || progress == Progress::OverLimit && site.config.assoc_limit_stop;
            if named.is_some() || closes && closed.insert(kind) {
                all.claims.push(Claim { rival, named });
            }
        }
        slots.sort_by_key(|(_, slot)| slot.start);
        Self { slots: ByNode::of(slots.into_iter()), ..all }
    }

    /// `None` if no job ahead has a call on the partition's nodes.
    pub fn ahead<'s>(&self, new: &Rank, site: &'s Site) -> Option<Ahead<'s>> {
        let counts = |claim: &&Claim| {
            let rank = Rank::from(claim.rival.get(site));
            rank.reservation == new.reservation && rank.is_ahead_of(new, site)
        };
        let claims = || self.claims.iter().filter(counts);
        let closing = claims().find(|claim| {
            claim.named.is_none() && claim.rival.get(site).partition.name == new.partition.name
        });
        let overlapping =
            || claims().find(|claim| !claim.nodes(site).intersection(&new.partition.nodes).is_empty());
        Some(Ahead {
            first: closing.or_else(overlapping)?.rival.get(site),
            closed: closing.is_some(),
            nodes: claims().flat_map(|claim| claim.nodes(site).ranges()).cloned().collect(),
        })
    }

    /// A node's slots for the jobs ahead that are not over at this moment, soonest first.
    #[inline]
    pub fn slots(
        &self,
        node: NodeId,
        moment: Moment,
        new: &Rank,
        site: &Site,
    ) -> impl Iterator<Item = &Slot> {
        let is_ahead = move |slot: &Slot| Rank::from(slot.rival.get(site)).is_ahead_of(new, site);
        self.slots.on(node).iter().filter(move |slot| slot.end > moment && is_ahead(slot))
    }

    /// The first moment after this one at which a slot of a job ahead ends on one of these nodes.
    pub fn next_end(&self, nodes: &NodeSet, moment: Moment, new: &Rank, site: &Site) -> Moment {
        let ends = nodes.iter().filter_map(|node| self.slots(node, moment, new, site).next());
        ends.map(|slot| slot.end).min().unwrap_or(NEVER)
    }

    /// The jobs that wait for nothing but nodes.
    pub fn waiting<'s>(&self, site: &'s Site) -> impl Iterator<Item = OtherJob<'s>> {
        self.waiting.iter().map(|rival| rival.get(site))
    }

    /// Those of them that are ahead, in partitions that have some of this one's nodes.
    pub fn waiting_ahead<'s>(&self, new: &Rank, site: &'s Site) -> impl Iterator<Item = OtherJob<'s>> {
        let near =
            site.partitions.iter().filter(|own| !own.nodes.intersection(&new.partition.nodes).is_empty());
        let near: Vec<_> = near.collect();
        let is_near = move |rival: &OtherJob| near.iter().any(|own| std::ptr::eq(*own, rival.partition));
        self.waiting(site).filter(move |rival| is_near(rival) && Rank::from(*rival).is_ahead_of(new, site))
    }
}

impl Claim {
    fn nodes<'s>(&'s self, site: &'s Site) -> &'s NodeSet {
        self.named.as_ref().unwrap_or(&self.rival.get(site).partition.nodes)
    }
}
