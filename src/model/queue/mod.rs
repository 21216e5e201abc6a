//! A new job among those that run and wait: who is ahead of it, what they keep from it, and when it starts.
//!
//! | Question | Where |
//! |---|---|
//! | Which job goes first, and which gives way? | `rank` |
//! | What do the jobs ahead have first call on? | `claims` |
//! | What is the job offered in one partition? | `turn`, with `preempt` |
//! | Does the main scheduler or backfill start it now? | `start` |
//! | If not, when? | `forecast` |

mod claims;
mod forecast;
mod preempt;
mod rank;
mod start;
mod turn;

use std::sync::Mutex;

use claims::Claims;
pub use forecast::StartForecast;
pub use preempt::Preemptible;

use super::admission::AdmittedJob;
use super::memory::Size;
use super::route::{Pending, Route};
use super::schedule::Conditions;
use super::state::{State, Tenants, sharers};
use super::{Cause, Doubt, JobFate, JobResources, Model, Reason};
use crate::site::{Partition, PreemptBy};
use crate::slurm::NodeSet;

/// The site's load, indexed.
#[derive(Debug, Default)]
pub(super) struct Queue {
    claims: Claims,
    tenants: Tenants,
    victims: Mutex<preempt::KnownVictims>,
    /// Down, drained, or in a reservation that cannot be seen.
    pub closed: NodeSet,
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

impl Model<'_> {
    /// An empty one unless the load counts.
    pub(super) fn queue(&self, loaded: bool) -> &Queue {
        let site = self.site;
        self.queues[usize::from(loaded)].get_or_init(|| match site.load.as_ref().filter(|_| loaded) {
            Some(load) => Box::new(Queue {
                claims: Claims::of(site, load),
                tenants: Tenants::of(site, load),
                victims: Mutex::default(),
                closed: site.nodes.unavailable.union(&load.reserved),
            }),
            None => Box::default(),
        })
    }

    pub(super) fn state(&self, loaded: bool) -> State<'_> {
        State::new(self.site, &self.queue(loaded).tenants)
    }

    /// Why a job that an idle cluster would start does not start now.
    pub(super) fn wait(
        &self,
        job: &AdmittedJob,
        now: Conditions,
        pending: Pending,
        allocation: &JobResources,
    ) -> Pending {
        if matches!(
            pending.cause,
            Cause::Limit(_)
                | Cause::Queued { .. }
                | Cause::LicensesInUse { .. }
                | Cause::Reservation(_)
                | Cause::Preempting { .. }
        ) {
            return pending;
        }
        let needs_down_nodes = || {
            !now.unavailable.is_empty()
                && self.start(job, Conditions { unavailable: now.unavailable, ..self.idle() }).is_err()
        };
        // The reason is that of the last partition that is tried, even one that could never hold the job.
        let last = job.routes().filter_map(|route| Some((route, self.recheck(route).ok()?)));
        let required = &job.shape.required;
        let last = last.filter(|(route, _)| required.is_subset(&route.partition.nodes)).last();
        let too_few = |(route, _): (Route, Size)| {
            route.partition.nodes.difference(now.unavailable).len() < job.shape.min_nodes()
        };
        let is_hopeless = |(route, size)| {
            job.partitions.len() > 1
                && (self.start_in(route, size, job.constraint.as_ref(), self.idle()))
                    .is_err_and(|pending| matches!(pending.cause, Cause::NoFit { .. }))
        };
        let reason = match pending.reason {
            Reason::PRIORITY | Reason::TOO_FEW_NODES => pending.reason,
            Reason::PARTITION_CONFIG | Reason::NODE_LIMIT | Reason::TIME_LIMIT | Reason::MEMORY_LIMIT => {
                pending.reason
            }
            _ if !required.intersection(now.unavailable).is_empty() => Reason::NODES_DOWN,
            _ if last.is_some_and(too_few) => Reason::TOO_FEW_NODES,
            Reason::BAD_CONSTRAINTS | Reason::RESOURCES if last.is_some_and(is_hopeless) => pending.reason,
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
    fn nodes_to_blame(&self, job: &AdmittedJob, partition: &str) -> Option<String> {
        let (nodes, required) = (&self.site.nodes, &job.shape.required);
        let among = if required.is_empty() { &self.site.partition(partition)?.nodes } else { required };
        let drained = if self.release.names_drained_nodes { &nodes.drained } else { &self.no_nodes };
        let blamed = nodes.down.union(drained).intersection(among);
        (!blamed.is_empty()).then(|| nodes.host_list(&blamed).to_string())
    }

    /// What could change the answer for a job that is to start on a cluster in service.
    pub(super) fn note_queue(
        &self,
        job: &AdmittedJob,
        now: Conditions,
        verdict: &JobFate,
        doubts: &mut Vec<Doubt>,
    ) {
        let (site, waits) = (self.site, matches!(verdict, JobFate::Waits(..)));
        let Some(load) = site.load.as_ref().filter(|_| now.loaded && verdict.allocation().is_some()) else {
            return;
        };
        let queue = self.queue(true);
        let may_pass = |route| {
            let (least, most) = self.priority(route, self.time_limit(route));
            let tier = route.partition.priority_tier;
            let mut rivals = queue.claims.waiting(site).filter(|rival| rival.partition.priority_tier == tier);
            least < most && rivals.any(|rival| (least..most).contains(&rival.job.priority))
        };
        let victims_unknown = || match site.config.scheduling.preempt_by {
            None => false,
            Some(PreemptBy::Partition) => !load.is_itemised(),
            Some(PreemptBy::Qos) => {
                !load.is_itemised() || !site.accounting.qos.as_ref().is_some_and(|all| all.has_preempt)
            }
            Some(PreemptBy::Other) => true,
        };
        let shares = |partition: &&Partition| sharers(job.shape.desc, partition) > Some(1);
        let notes = [
            (waits && victims_unknown(), Doubt::Preemption),
            (job.partitions.iter().any(shares) && !queue.tenants.all.is_empty(), Doubt::SharedCpus),
            (waits && job.routes().any(may_pass), Doubt::Priority),
            (!load.all_jobs, Doubt::OthersJobs),
        ];
        doubts.extend(notes.into_iter().filter_map(|(applies, doubt)| applies.then_some(doubt)));
    }
}
