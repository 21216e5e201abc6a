//! A new job among those that run and wait: who is ahead of it, and what they keep from it.

mod claims;
mod holdings;

use std::collections::HashMap;
use std::sync::OnceLock;

use claims::{Ahead, Claims};
use holdings::Holdings;
pub(super) use holdings::sharers;

use super::admission::Job;
use super::route::Pending;
use super::schedule::Conditions;
use super::vacancy::Vacancy;
use super::{Allocation, Cause, Doubt, Model, Reason};
use crate::job::TimeLimit;
use crate::site::{OverSubscribe, Partition, Scheduler, Site};
use crate::slurm::NodeSet;

/// What backfill gives a job that has no time limit.
const YEAR: TimeLimit = TimeLimit::Minutes(365 * 24 * 60);

#[derive(Debug)]
pub(super) struct Queue<'a> {
    claims: Claims<'a>,
    holdings: Holdings<'a>,
    /// By partition: what is in use, as a job sees it that may have the same CPUs as others there.
    shared: HashMap<&'a str, OnceLock<Vacancy>>,
    /// Down, drained, or in a reservation.
    pub closed: NodeSet,
}

type Attempt<'t> = &'t dyn Fn(Conditions) -> Result<Allocation, Pending>;

/// A job's turn in one partition.
struct Turn<'t> {
    site: &'t Site,
    job: &'t Job<'t>,
    partition: &'t Partition,
    queue: &'t Queue<'t>,
    now: Conditions<'t>,
    attempt: Attempt<'t>,
    /// Nodes whose jobs it may not run beside.
    foreign: NodeSet,
    licenses: Result<(), Cause>,
}

impl Turn<'_> {
    /// The attempt with these nodes withheld. A limit is shown before licences, and they before nodes.
    fn without(&self, withheld: &NodeSet) -> Result<Allocation, Pending> {
        let unavailable = &withheld.union(self.now.unavailable).union(&self.foreign);
        let conditions = Conditions { unavailable, ..self.now };
        let result = (self.attempt)(conditions).or_else(|pending| match self.shared_vacancy() {
            None => Err(pending),
            vacancy => (self.attempt)(Conditions { vacancy, ..conditions }),
        });
        match (result, &self.licenses) {
            (Err(pending), _) if !pending.is_for_nodes() => Err(pending),
            (_, Err(cause)) => Err(Pending { reason: Reason::LICENSES, cause: cause.clone() }),
            (result, Ok(())) => result,
        }
    }

    fn shared_vacancy(&self) -> Option<&Vacancy> {
        let jobs = sharers(self.job.shape.desc, self.partition)?;
        let (load, cell) =
            self.site.load.as_ref().zip(self.queue.shared.get(self.partition.name.as_str()))?;
        Some(cell.get_or_init(|| Vacancy::sharing(self.site, load, self.partition, jobs)))
    }

    /// The main scheduler's attempt, on the nodes that the jobs ahead leave it.
    fn after(&self, ahead: &Ahead) -> Result<Allocation, Reason> {
        let unavailable = &ahead.nodes.union(self.now.unavailable);
        let offered = self.partition.nodes.difference(unavailable);
        if ahead.closed {
            return Err(Reason::PRIORITY);
        } else if offered.len() < self.job.shape.min_nodes() {
            return Err(Reason::TOO_FEW_NODES);
        }
        // Slurm blames the claims only if it cannot blame a busy node.
        let exclusive =
            self.job.shape.is_exclusive() || self.partition.over_subscribe == OverSubscribe::Exclusive;
        let needs_claimed = || {
            !self.job.shape.required.is_subset(&offered)
                || offered.intersection(self.queue.holdings.busy(exclusive)).is_empty()
                    && (self.attempt)(Conditions { loaded: false, unavailable, vacancy: None }).is_err()
        };
        let blame = |pending: Pending| {
            if pending.is_for_nodes() && needs_claimed() { Reason::NODES_CLAIMED } else { pending.reason }
        };
        self.without(ahead.nodes).map_err(blame)
    }

    /// Backfill starts a job on nodes that no job ahead is to have before this one's time is up.
    fn backfill(&self, mut allocation: Allocation) -> Result<Allocation, Cause> {
        let least = self.job.shape.desc.time_min.unwrap_or(allocation.time_limit);
        let due = || self.queue.claims.due(self.partition, least);
        let picked: NodeSet =
            allocation.shares.iter().flat_map(|share| share.nodes.ranges()).cloned().collect();
        if let Some((first, plan)) = due().find(|(_, plan)| !plan.nodes.intersection(&picked).is_empty()) {
            let planned = due().flat_map(|(_, plan)| plan.nodes.ranges()).cloned().collect();
            // The moment of the snapshot is known only to the minute.
            let gap = Some(plan.minutes.saturating_sub(1));
            allocation =
                self.without(&planned).map_err(|_| self.queue.claims.behind(*first, self.partition, gap))?;
        }
        Ok(Allocation { time_limit: allocation.time_limit.min(YEAR), ..allocation })
    }
}

impl Pending {
    fn is_for_nodes(&self) -> bool {
        matches!(self.cause, Cause::NoFit { .. } | Cause::NoLayout { .. })
    }

    /// Whether the reason was set at submission, and so stays though the scheduler never reaches the job.
    fn is_set_early(&self) -> bool {
        match &self.cause {
            Cause::Limit(breach) => breach.tres.is_none(),
            cause => !self.is_for_nodes() && !matches!(cause, Cause::LicensesInUse { .. }),
        }
    }
}

impl<'a> Model<'a> {
    pub(super) fn queue(&self, loaded: bool) -> Option<&Queue<'a>> {
        let (site, load) = (self.site, self.site.load.as_ref().filter(|_| loaded)?);
        Some(self.queue.get_or_init(|| Queue {
            claims: Claims::of(site, load),
            holdings: Holdings::of(site, load),
            shared:
                site.partitions.iter().map(|partition| (partition.name.as_str(), OnceLock::new())).collect(),
            closed: site.nodes.unavailable.union(&load.reserved),
        }))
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
        let foreign = queue.holdings.foreign_nodes(job.shape.desc, job.user, partition);
        let licenses = queue.holdings.check_licenses(&job.licenses, &self.site.config.licenses);
        let turn = Turn { site: self.site, job, partition, queue, now, attempt: &attempt, foreign, licenses };
        let unhindered = || turn.without(&NodeSet::default());
        let Some(ahead) = queue.claims.ahead(partition).filter(|_| job.shape.desc.reservation.is_none())
        else {
            return unhindered();
        };
        turn.after(&ahead).or_else(|reason| match unhindered() {
            Ok(allocation) if self.backfills() => {
                turn.backfill(allocation).map_err(|cause| Pending { reason, cause })
            }
            Ok(_) => Err(Pending { reason, cause: queue.claims.behind(ahead.first, partition, None) }),
            Err(pending) if pending.is_set_early() => Err(pending),
            Err(pending) => Err(Pending { reason, ..pending }),
        })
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
            Reason::PARTITION_CONFIG | Reason::NODE_LIMIT | Reason::TIME_LIMIT | Reason::MEMORY_LIMIT => {
                pending.reason
            }
            _ if job.partitions.last().is_some_and(too_few) => Reason::TOO_FEW_NODES,
            _ if needs_down_nodes() => Reason::NODES_DOWN,
            Reason::NODES_CLAIMED => pending.reason,
            _ => Reason::RESOURCES,
        };
        let partition = allocation.partition.clone();
        let unavailable =
            (reason == Reason::NODES_DOWN).then(|| self.nodes_to_blame(job, &partition)).flatten();
        Pending { reason, cause: Cause::Busy { partition, unavailable } }
    }

    /// Those of the job's nodes that are out of service; if it names none, those of the whole partition.
    fn nodes_to_blame(&self, job: &Job, partition: &str) -> Option<String> {
        let (nodes, required) = (&self.site.nodes, &job.shape.required);
        let among = if required.is_empty() { &self.site.partition(partition)?.nodes } else { required };
        let drained = if self.release.names_drained_nodes { &nodes.drained } else { &self.no_nodes };
        let blamed = nodes.down.union(drained).intersection(among);
        (!blamed.is_empty()).then(|| nodes.host_list(&blamed).to_string())
    }

    /// What could put the job elsewhere in the queue.
    pub(super) fn note_queue(&self, job: &Job, now: Conditions, unchecked: &mut Vec<Doubt>) {
        let Some((load, queue)) = self.site.load.as_ref().zip(self.queue(now.loaded)) else { return };
        let has_rivals = job.partitions.iter().any(|partition| queue.claims.waiting(partition) > 0);
        if has_rivals && self.site.config.priority_multifactor {
            unchecked.push(Doubt::Priority);
        }
        if has_rivals && self.backfills() {
            unchecked.push(Doubt::BackfillPlan);
        }
        if !load.all_jobs {
            unchecked.push(Doubt::OthersJobs);
        }
    }
}
