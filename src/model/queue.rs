//! Who is ahead of a new job, and what running jobs have taken that is not on a node.
//!
//! The main scheduler goes through the queue by PriorityTier, then priority. A job that finds no room
//! closes its partition's nodes to all behind it. Only backfill lets a later job pass.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::admission::Job;
use super::names::held_licenses;
use super::schedule::{Conditions, Pending};
use super::{Allocation, Cause, Model, Reason, Unchecked};
use crate::job::TimeLimit;
use crate::site::{JobState, Load, Partition, Plan, QueuedJob, Scheduler, Site};
use crate::slurm::NodeSet;

impl Reason {
    pub const LICENSES: Self = Self("Licenses");
    pub const PRIORITY: Self = Self("Priority");
    /// Too few of the partition's nodes are on offer at all.
    pub const TOO_FEW_NODES: Self =
        Self("Nodes_required_for_job_are_DOWN,_DRAINED_or_reserved_for_jobs_in_higher_priority_partitions");
    pub const NODES_DOWN: Self = Self("ReqNodeNotAvail");
    pub const NODES_CLAIMED: Self = Self("ReqNodeNotAvail,_May_be_reserved_for_other_job");
}

/// Nodes that the main scheduler keeps for a waiting job.
#[derive(Debug)]
struct Claim<'a> {
    job: &'a QueuedJob,
    partition: &'a Partition,
    nodes: NodeSet,
    /// It has the whole partition, and not just the nodes that it names.
    closes: bool,
    /// The nodes of this claim and all before it.
    so_far: NodeSet,
}

#[derive(Debug, Default)]
pub(super) struct Queue<'a> {
    /// In the scheduler's order.
    claims: Vec<Claim<'a>>,
    /// By partition: how many jobs wait there for nothing but their turn.
    waiting: HashMap<&'a str, u32>,
    /// The jobs that backfill has made a plan for, soonest first.
    plans: Vec<(&'a QueuedJob, &'a Partition, &'a Plan)>,
    licenses: HashMap<String, u64>,
    /// Down, drained, or in a reservation.
    pub closed: NodeSet,
}

/// Whether a job lacks only nodes, going by the reason that it shows.
fn wants_nodes(job: &QueuedJob) -> bool {
    let is = |reason: &str| matches!(reason, "Resources" | "Priority") || reason.starts_with("Nodes");
    job.reason.as_deref().is_some_and(is)
}

/// The nodes that a job names, if they are all that it needs.
fn named_nodes(site: &Site, job: &QueuedJob) -> Option<NodeSet> {
    let nodes = site.nodes.find(job.desc.req_nodes.as_deref()?).ok()?;
    (nodes.len() >= job.desc.min_nodes.unwrap_or(1)).then_some(nodes)
}

impl<'a> Queue<'a> {
    pub fn of(site: &'a Site, load: &'a Load) -> Self {
        let mut queue = Self { closed: site.nodes.unavailable.union(&load.reserved), ..Self::default() };
        let mut entries = Vec::new();
        for job in &load.jobs {
            match job.state {
                JobState::Pending if job.eligible && job.priority > 0 && job.desc.reservation.is_none() => {
                    let names = job.desc.partition.iter().flat_map(|list| list.split(','));
                    entries.extend(
                        names.filter_map(|name| site.partition(name)).map(|partition| (partition, job)),
                    );
                }
                JobState::Running | JobState::Suspended => {
                    for license in held_licenses(job) {
                        let used = queue.licenses.entry(license.name).or_default();
                        *used = used.saturating_add(license.count);
                    }
                }
                _ => {}
            }
        }
        entries
            .sort_by_key(|(partition, job)| (Reverse((partition.priority_tier, job.priority)), job.number));
        queue.plans = entries
            .iter()
            .filter_map(|&(partition, job)| Some((job, partition, job.plan.as_ref()?)))
            .collect();
        queue.plans.sort_by_key(|(.., plan)| plan.minutes);
        let mut closed = HashSet::new();
        for (partition, job) in entries {
            let by_limit = || job.reason.as_deref().is_some_and(Reason::is_limit_at_start);
            let blocks = wants_nodes(job) || site.config.assoc_limit_stop && by_limit();
            *queue.waiting.entry(&partition.name).or_default() += u32::from(wants_nodes(job));
            if closed.contains(&partition.name) {
                continue;
            }
            match named_nodes(site, job) {
                Some(nodes) if blocks || by_limit() || job.reason.as_deref() == Some(Reason::LICENSES.0) => {
                    queue.claim(job, partition, nodes, false);
                }
                None if blocks => {
                    closed.insert(&partition.name);
                    queue.claim(job, partition, partition.nodes.clone(), true);
                }
                _ => {}
            }
        }
        queue
    }

    fn claim(&mut self, job: &'a QueuedJob, partition: &'a Partition, nodes: NodeSet, closes: bool) {
        let before = self.claims.last().map(|claim| &claim.so_far);
        if closes || before.is_none_or(|before| !nodes.is_subset(before)) {
            let so_far = before.map_or_else(|| nodes.clone(), |before| before.union(&nodes));
            self.claims.push(Claim { job, partition, nodes, closes, so_far });
        }
    }

    /// The claims that come before a new job, which is last in its tier.
    fn ahead(&self, partition: &Partition) -> &[Claim<'a>] {
        &self.claims
            [..self.claims.partition_point(|claim| claim.partition.priority_tier >= partition.priority_tier)]
    }

    /// Backfill starts a job on nodes that no job ahead is to have before this one's time is up.
    fn backfill(
        &self,
        partition: &Partition,
        allocation: Allocation,
        now: Conditions,
        attempt: impl Fn(Conditions) -> Result<Allocation, Pending>,
    ) -> Result<Allocation, Cause> {
        let due = self
            .plans
            .iter()
            .take_while(|(.., plan)| TimeLimit::Minutes(plan.minutes) < allocation.time_limit);
        let mut due = due.filter(|(_, its, _)| its.priority_tier >= partition.priority_tier);
        let planned: NodeSet =
            due.clone().flat_map(|(.., plan)| plan.nodes.ranges().iter().cloned()).collect();
        let is_wanted = |plan: &Plan| {
            allocation.shares.iter().any(|share| !share.nodes.intersection(&plan.nodes).is_empty())
        };
        let Some((first, its, plan)) = due.find(|(.., plan)| is_wanted(plan)) else { return Ok(allocation) };
        // The moment of the snapshot is known only to the minute.
        let gap = plan.minutes.saturating_sub(1);
        attempt(Conditions { unavailable: &planned.union(now.unavailable), ..now })
            .map_err(|_| self.behind(first, its, partition, Some(gap)))
    }

    fn behind(&self, first: &QueuedJob, its: &Partition, partition: &Partition, gap: Option<u32>) -> Cause {
        Cause::Queued {
            partition: partition.name.clone(),
            first: first.id.clone(),
            first_partition: its.name.clone(),
            waiting: self.waiting.get(its.name.as_str()).copied().unwrap_or(0).max(1),
            gap,
        }
    }
}

impl Reason {
    /// Whether it is that of an accounting limit which is tested once nodes have been looked for.
    fn is_limit_at_start(reason: &str) -> bool {
        ["QOS", "Assoc", "Max"].iter().any(|family| reason.starts_with(family))
            && !["Jobs", "Wall", "NotAllowed", "MemPerLimit"].iter().any(|earlier| reason.contains(earlier))
    }
}

impl<'a> Model<'a> {
    pub(super) fn queue(&self, loaded: bool) -> Option<&Queue<'a>> {
        let load = self.site.load.as_ref().filter(|_| loaded)?;
        Some(self.queue.get_or_init(|| Queue::of(self.site, load)))
    }

    fn backfills(&self) -> bool {
        self.site.config.scheduler == Scheduler::Backfill && !self.site.config.backfill_off
    }

    /// What `attempt` gives in one partition, once the jobs ahead have had their turn.
    pub(super) fn take_turn(
        &self,
        job: &Job,
        partition: &Partition,
        now: Conditions,
        attempt: impl Fn(Conditions) -> Result<Allocation, Pending>,
    ) -> Result<Allocation, Pending> {
        let Some(queue) = self.queue(now.loaded) else { return attempt(now) };
        let unhindered = attempt(now).or_else(|pending| match pending.cause {
            Cause::Limit(_) => Err(pending),
            _ => self.check_licenses(job, queue).and(Err(pending)),
        });
        let unhindered =
            unhindered.and_then(|allocation| self.check_licenses(job, queue).map(|()| allocation));
        let ahead = if job.shape.desc.reservation.is_some() { &[] } else { queue.ahead(partition) };
        let overlaps = |claim: &&Claim| !claim.nodes.intersection(&partition.nodes).is_empty();
        let closing = ahead.iter().find(|claim| claim.closes && claim.partition.name == partition.name);
        let (Some(first), Some(last)) = (closing.or_else(|| ahead.iter().find(overlaps)), ahead.last())
        else {
            return unhindered;
        };
        let withheld = last.so_far.union(now.unavailable);
        let left = Conditions { unavailable: &withheld, ..now };
        let reason = if closing.is_some() {
            Reason::PRIORITY
        } else if partition.nodes.difference(&withheld).len() < job.shape.min_nodes() {
            Reason::TOO_FEW_NODES
        } else {
            match attempt(left) {
                Ok(allocation) => return self.check_licenses(job, queue).map(|()| allocation),
                Err(Pending { reason, cause: Cause::Limit(_) }) => reason,
                Err(_) if self.check_licenses(job, queue).is_err() => Reason::LICENSES,
                Err(_) if attempt(Conditions { loaded: false, ..left }).is_err() => Reason::NODES_CLAIMED,
                Err(_) => Reason::RESOURCES,
            }
        };
        match unhindered {
            Ok(allocation) if self.backfills() => {
                queue.backfill(partition, allocation, now, attempt).map_err(|cause| Pending { reason, cause })
            }
            Ok(_) => {
                Err(Pending { reason, cause: queue.behind(first.job, first.partition, partition, None) })
            }
            Err(Pending { cause: Cause::Limit(breach), .. }) if breach.tres.is_none() => {
                Err(Pending { reason: breach.reason(), cause: breach.into() })
            }
            Err(Pending { cause, .. }) => Err(Pending { reason, cause }),
        }
    }

    fn check_licenses(&self, job: &Job, queue: &Queue) -> Result<(), Pending> {
        for asked in &job.licenses {
            let known = self.site.config.licenses.iter().find(|known| known.name == asked.name);
            if let (Some(known), Some(&used)) = (known, queue.licenses.get(&asked.name))
                && asked.count.saturating_add(used) > known.count
            {
                let cause = Cause::LicensesInUse {
                    name: asked.name.clone(),
                    asked: asked.count,
                    used,
                    total: known.count,
                };
                return Err(Pending { reason: Reason::LICENSES, cause });
            }
        }
        Ok(())
    }

    /// Why a job that an idle cluster would start does not start now.
    pub(super) fn wait(
        &self,
        job: &Job,
        now: Conditions,
        pending: Pending,
        allocation: &Allocation,
    ) -> Pending {
        if matches!(pending.cause, Cause::Limit(_) | Cause::Queued { .. } | Cause::LicensesInUse { .. }) {
            return pending;
        }
        let needs_down_nodes =
            || !now.unavailable.is_empty() && self.start(job, Conditions { loaded: false, ..now }).is_err();
        let too_few = |partition: &&Partition| {
            partition.nodes.difference(now.unavailable).len() < job.shape.min_nodes()
        };
        let reason = match pending.reason {
            Reason::PRIORITY | Reason::TOO_FEW_NODES => pending.reason,
            _ if job.partitions.last().is_some_and(too_few) => Reason::TOO_FEW_NODES,
            _ if needs_down_nodes() => Reason::NODES_DOWN,
            Reason::NODES_CLAIMED => pending.reason,
            _ => Reason::RESOURCES,
        };
        Pending { reason, cause: Cause::Busy { partition: allocation.partition.clone() } }
    }

    /// What could put the job elsewhere in the queue.
    pub(super) fn note_queue(&self, job: &Job, now: Conditions, unchecked: &mut Unchecked) {
        let Some((load, queue)) = self.site.load.as_ref().zip(self.queue(now.loaded)) else { return };
        let has_rivals =
            job.partitions.iter().any(|partition| queue.waiting.get(partition.name.as_str()) > Some(&0));
        if has_rivals && self.site.config.priority_multifactor {
            unchecked.push("the job's priority: it is taken to be behind all that wait".into());
        }
        if has_rivals && self.backfills() {
            unchecked.push("how backfill will revise its plan".into());
        }
        if !load.all_jobs {
            unchecked
                .push("other users' waiting jobs, and what they use of shared limits and licences".into());
        }
    }
}
