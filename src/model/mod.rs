//! What Slurm does with a job, faults included: a pure function of site, release and job.
//!
//! | Stage | Where |
//! |---|---|
//! | the request is checked | `admission`, with `access`, `part_limits`, `fields`, `names`, `gres` and `limits` |
//! | each partition's limits are applied, and memory may resize the job | `route`, with `memory` |
//! | some partition must be able to hold it; later, one must start it | `trial`; `schedule`, with `queue` |
//! | its reservation, its dependencies and its times are looked up | `calendar` |
//! | jobs that are ahead in the queue have their turn, and a start is forecast | `queue`, with `state` |
//! | the components of a heterogeneous job must start together | `components` |
//! | nodes are found and tasks laid out | `select`, with `inventory` |
//! | the allocation is billed and put to the accounting limits | `billing`, `limits` |

mod access;
mod admission;
mod bearing;
mod billing;
mod calendar;
mod cause;
mod components;
mod doubt;
pub mod extra;
mod fields;
mod gres;
mod inventory;
pub mod limits;
mod mcs;
mod memory;
mod names;
mod node_usage;
mod outcome;
mod outlook;
mod part_limits;
mod patch_levels;
mod queue;
mod reason;
mod route;
mod schedule;
mod select;
mod settings;
mod shape;
mod state;
mod time_min;
mod trial;
mod unseen;

use std::sync::OnceLock;

use admission::AdmittedJob;
pub use calendar::{Awaited, ReservationFault};
pub use cause::{Cause, ClassFit, FieldFault, GresFault, Resource, Shortfall, Shortfalls};
pub use components::Together;
pub use doubt::{Doubt, Stake, StepDoubt};
pub use gres::{GresAmount, GresAsk, GresEntry, Per, gres_entries};
pub use inventory::Extent;
use inventory::Inventory;
use limits::Limits;
use outcome::Rejection;
pub use outcome::{JobFate, JobResources, Judgement, Refusal, Share};
pub use outlook::Outlook;
#[cfg(test)]
pub use patch_levels::PATCH_FAULTS;
use queue::Queue;
pub use queue::{Preemptible, StartForecast};
pub use reason::Reason;
use route::Pending;
use schedule::Conditions;
pub use select::TopologyFault;

use crate::job::{JobDesc, User};
use crate::site::{Partition, Site};
use crate::slurm::{NodeSet, Release};

/// Whether the site's load, if it has one, counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occupancy {
    Idle,
    Loaded,
}

/// One site under one release. Build it once and ask it about many jobs, from any thread.
#[derive(Debug)]
pub struct Model<'a> {
    pub site: &'a Site,
    pub release: &'static Release,
    pub limits: Limits<'a>,
    /// For each of the site's partitions.
    inventories: Vec<OnceLock<Inventory>>,
    /// Without the site's load, and with it.
    queues: [OnceLock<Box<Queue>>; 2],
    no_nodes: NodeSet,
}

impl<'a> Model<'a> {
    pub fn new(site: &'a Site, release: &'static Release) -> Self {
        Self {
            site,
            release,
            limits: Limits::new(site, release),
            inventories: site.partitions.iter().map(|_| OnceLock::new()).collect(),
            queues: Default::default(),
            no_nodes: NodeSet::default(),
        }
    }

    /// What the controller does with a job that has come through any `job_submit` plugin.
    pub fn judge(&self, desc: &JobDesc, user: &User, occupancy: Occupancy) -> Judgement {
        let now = self.conditions(occupancy);
        let mut unchecked = Vec::new();
        let mut outcome = match self.admit(desc, user, now.loaded, &mut unchecked) {
            Ok(ref mut job) => {
                let mut outcome = self.follow_with_time_min(job, now, unchecked);
                self.wait_for_switches(desc, &mut outcome);
                self.hold_for_what_is_lacking(job, now.loaded, &mut outcome);
                self.blame_reservation(job, &mut outcome);
                if job.shape.search_estimated.get() {
                    outcome.unchecked.push(Doubt::LongSearch);
                }
                outcome
            }
            Err(rejection) => rejection.into_outcome(unchecked),
        };
        self.weigh_doubts(desc, &mut outcome);
        outcome
    }

    /// From the trial at submission to the start, or to whatever stops the job.
    fn follow(&self, job: &AdmittedJob, now: Conditions, mut unchecked: Vec<Doubt>) -> Judgement {
        let mut started = None;
        if let Err(rejection) = self.try_at_submission(job, now, &mut started) {
            return rejection.into_outcome(unchecked);
        }
        self.note_unmodelled(job, &mut unchecked);
        let (verdict, cause) = self.run(job, now, started);
        if verdict.allocation().is_some() && self.has_unseen_reservations() {
            unchecked.push(Doubt::LaterReservations);
        }
        self.note_queue(job, now, &verdict, &mut unchecked);
        Judgement { verdict, cause, unchecked }
    }

    /// How each class of a partition's nodes measures up to a job, whether or not the job gets that far.
    pub fn survey(&self, desc: &JobDesc, partition: &Partition, occupancy: Occupancy) -> Vec<ClassFit> {
        let required = self.find_nodes(desc.req_nodes.as_deref(), false).unwrap_or_default();
        let excluded = self.find_nodes(desc.exc_nodes.as_deref(), true).unwrap_or_default();
        let constraint = self
            .find_features(desc.prefer.as_deref().or(desc.features.as_deref()), false)
            .unwrap_or_default();
        let mut counts = self.counts_on_arrival(desc, &required);
        let gres = self
            .gres_asks(desc, &mut counts, gres::Checker::Controller { per_task_lost: false })
            .unwrap_or_default();
        let (required, unlisted) = self.required_nodes(required, &counts);
        let shape = self.shape(desc, counts, gres, required, excluded.union(&unlisted), partition);
        let size = self
            .size_under_limit(partition, shape.size, &shape.counts, shape.is_exclusive())
            .unwrap_or(shape.size);
        let now = self.conditions(occupancy);
        let own = desc.reservation.as_deref().and_then(|name| self.reservation(name));
        let closed = self.closed_now(calendar::Booking(own), now);
        let node_usage = now.loaded.then(|| self.state(true).usage(&partition.nodes, None));
        select::Demand::new(self, &shape, partition, size, constraint.as_ref())
            .survey(node_usage.as_deref(), &closed)
    }

    fn conditions(&self, occupancy: Occupancy) -> Conditions<'_> {
        let loaded = occupancy == Occupancy::Loaded && self.site.load.is_some();
        // Node states and reservations in a snapshot are part of its load; those of a configuration are not.
        if !loaded && self.site.load.is_some() {
            return self.idle();
        }
        let unavailable = if loaded { &self.queue(true).closed } else { &self.site.nodes.unavailable };
        let reserved = self.site.reservations.as_ref().is_some_and(|all| !all.is_empty());
        Conditions { loaded, reserved, unavailable, ..self.idle() }
    }

    fn idle(&self) -> Conditions<'_> {
        Conditions {
            loaded: false,
            reserved: false,
            unavailable: &self.no_nodes,
            node_usage: None,
            usage: None,
            by_backfill: false,
        }
    }

    /// What becomes of an accepted job. `started` is its allocation, if submission has worked that out.
    fn run(
        &self,
        job: &AdmittedJob,
        now: Conditions,
        started: Option<JobResources>,
    ) -> (JobFate, Option<Cause>) {
        let delay = self.own_delay(job);
        let (held_up, allocation) = match started.map_or_else(|| self.start(job, now), Ok) {
            Ok(allocation) => (delay, allocation),
            Err(pending) => {
                match if now.is_idle() { Err(pending.clone()) } else { self.start(job, self.idle()) } {
                    Ok(allocation) => (
                        delay.or_else(|| Some((self.wait(job, now, pending, &allocation), false))),
                        allocation,
                    ),
                    // squeue shows a dependency before anything that the scheduler would find.
                    Err(Pending { reason, cause }) => {
                        let reason = if job.calendar.awaited.is_some() { Reason::DEPENDENCY } else { reason };
                        return (JobFate::Blocked(reason), Some(cause));
                    }
                }
            }
        };
        match held_up {
            None => (JobFate::Runs(allocation.into()), None),
            Some((Pending { reason, cause }, true)) => (JobFate::Blocked(reason), Some(cause)),
            Some((Pending { reason, cause }, false)) => {
                (JobFate::Waits(reason, allocation.into()), Some(cause))
            }
        }
    }
}
