//! What waiting jobs have first call on.
//!
//! The main scheduler goes through the queue by PriorityTier, then priority. A job that finds no room
//! closes its partition's nodes to all behind it. Only backfill lets a later job pass.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::job::TimeLimit;
use crate::model::{Cause, Reason};
use crate::site::{JobState, Load, Partition, Plan, QueuedJob, Site};
use crate::slurm::NodeSet;

/// A waiting job in one of its partitions.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry<'a> {
    job: &'a QueuedJob,
    partition: &'a Partition,
}

/// Nodes that the main scheduler keeps for a waiting job.
#[derive(Debug)]
struct Claim<'a> {
    entry: Entry<'a>,
    nodes: NodeSet,
    /// It has the whole partition, and not just the nodes that it names.
    closes: bool,
    /// The nodes of this claim and all before it.
    so_far: NodeSet,
}

/// What stands ahead of a new job in one partition.
pub(super) struct Ahead<'c> {
    pub first: Entry<'c>,
    /// The scheduler gives up on the partition before it comes to the new job.
    pub closed: bool,
    pub nodes: &'c NodeSet,
}

#[derive(Debug, Default)]
pub(super) struct Claims<'a> {
    /// In the scheduler's order.
    claims: Vec<Claim<'a>>,
    /// Backfill's, soonest first.
    plans: Vec<(Entry<'a>, &'a Plan)>,
    /// By partition: how many jobs wait there for nothing but nodes.
    waiting: HashMap<&'a str, u32>,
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

/// In the scheduler's order.
fn entries<'a>(site: &'a Site, load: &'a Load) -> Vec<Entry<'a>> {
    let competes = |job: &&QueuedJob| {
        job.state == JobState::Pending && job.eligible && job.priority > 0 && job.desc.reservation.is_none()
    };
    let in_each =
        |job: &'a QueuedJob| site.partitions_of(&job.desc).map(move |partition| Entry { job, partition });
    let mut entries: Vec<_> = load.jobs.iter().filter(competes).flat_map(in_each).collect();
    entries.sort_by_key(|Entry { job, partition }| {
        (Reverse((partition.priority_tier, job.priority)), job.number)
    });
    entries
}

impl<'a> Claims<'a> {
    pub fn of(site: &'a Site, load: &'a Load) -> Self {
        let (mut all, mut closed) = (Self::default(), HashSet::new());
        for entry @ Entry { job, partition } in entries(site, load) {
            let progress = Progress::of(job);
            *all.waiting.entry(&partition.name).or_default() += u32::from(progress == Progress::LacksNodes);
            all.plans.extend(job.plan.as_ref().map(|plan| (entry, plan)));
            if progress == Progress::Skipped || closed.contains(&partition.name) {
                continue;
            }
            if let Some(nodes) = named_nodes(site, job) {
                all.claim(entry, nodes, false);
            } else if progress == Progress::LacksNodes
                || progress == Progress::OverLimit && site.config.assoc_limit_stop
            {
                closed.insert(&partition.name);
                all.claim(entry, partition.nodes.clone(), true);
            }
        }
        all.plans.sort_by_key(|(_, plan)| plan.minutes);
        all
    }

    fn claim(&mut self, entry: Entry<'a>, nodes: NodeSet, closes: bool) {
        let before = self.claims.last().map(|claim| &claim.so_far);
        if closes || before.is_none_or(|before| !nodes.is_subset(before)) {
            let so_far = before.map_or_else(|| nodes.clone(), |before| before.union(&nodes));
            self.claims.push(Claim { entry, nodes, closes, so_far });
        }
    }

    /// A new job is last in its tier. `None` if no job ahead has a call on the partition's nodes.
    pub fn ahead(&self, partition: &Partition) -> Option<Ahead<'_>> {
        let count = self
            .claims
            .partition_point(|claim| claim.entry.partition.priority_tier >= partition.priority_tier);
        let claims = self.claims.get(..count)?;
        let closing =
            claims.iter().find(|claim| claim.closes && claim.entry.partition.name == partition.name);
        let overlapping =
            || claims.iter().find(|claim| !claim.nodes.intersection(&partition.nodes).is_empty());
        Some(Ahead {
            first: closing.or_else(overlapping)?.entry,
            closed: closing.is_some(),
            nodes: &claims.last()?.so_far,
        })
    }

    /// Backfill's plans for the jobs ahead that fall due before this time is up, soonest first.
    pub fn due(
        &self,
        partition: &Partition,
        time: TimeLimit,
    ) -> impl Iterator<Item = &(Entry<'a>, &'a Plan)> {
        let due = self.plans.iter().take_while(move |(_, plan)| TimeLimit::Minutes(plan.minutes) < time);
        due.filter(|(entry, _)| entry.partition.priority_tier >= partition.priority_tier)
    }

    pub fn waiting(&self, partition: &Partition) -> u32 {
        self.waiting.get(partition.name.as_str()).copied().unwrap_or(0)
    }

    pub fn behind(&self, first: Entry<'_>, partition: &Partition, gap: Option<u32>) -> Cause {
        Cause::Queued {
            partition: partition.name.clone(),
            first: first.job.id.clone(),
            first_partition: first.partition.name.clone(),
            waiting: self.waiting(first.partition).max(1),
            gap,
        }
    }
}
