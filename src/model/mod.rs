//! What Slurm does with a job, faults included: a pure function of site, release and job.
//!
//! | Stage | Where |
//! |---|---|
//! | the request is checked | `admission`, with `access`, `part_limits`, `fields`, `names`, `gres` and `limits` |
//! | each partition's limits are applied, and memory may resize the job | `route`, with `memory` |
//! | some partition must be able to hold it; later, one must start it | `trial`; `schedule`, with `queue` |
//! | jobs that are ahead in the queue have their turn | `queue` |
//! | nodes are found and tasks laid out | `select`, with `inventory` |
//! | the allocation is billed and put to the accounting limits | `billing`, `limits` |

mod access;
mod admission;
mod bearing;
mod billing;
mod cause;
mod doubt;
mod extra;
mod fields;
mod gres;
mod inventory;
pub mod limits;
mod memory;
mod names;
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
mod time_min;
mod trial;
mod unseen;
mod vacancy;

use std::sync::OnceLock;

use admission::Job;
pub use cause::{Cause, ClassFit, FieldFault, GresFault, Resource, Shortfall, Shortfalls};
pub use doubt::{Doubt, Stake, StepDoubt};
pub use gres::{GresAmount, GresEntry, Per, gres_entries};
pub use inventory::Extent;
use inventory::Inventory;
use limits::Limits;
use outcome::Rejection;
pub use outcome::{Allocation, Outcome, Refusal, Share, Verdict};
pub use outlook::Outlook;
pub use patch_levels::PATCH_FAULTS;
use queue::Queue;
pub use reason::Reason;
use route::Pending;
use schedule::Conditions;
use vacancy::Vacancy;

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
    inventories: Vec<OnceLock<Inventory<'a>>>,
    vacancy: OnceLock<Vacancy>,
    queue: OnceLock<Queue<'a>>,
    no_nodes: NodeSet,
}

impl<'a> Model<'a> {
    pub fn new(site: &'a Site, release: &'static Release) -> Self {
        Self {
            site,
            release,
            limits: Limits::new(site, release),
            inventories: site.partitions.iter().map(|_| OnceLock::new()).collect(),
            vacancy: OnceLock::new(),
            queue: OnceLock::new(),
            no_nodes: NodeSet::default(),
        }
    }

    /// What the controller does with a job that has come through any `job_submit` plugin.
    pub fn judge(&self, desc: &JobDesc, user: &User, occupancy: Occupancy) -> Outcome {
        let now = self.conditions(desc, occupancy);
        let mut unchecked = Vec::new();
        let mut outcome = match self.admit(desc, user, now.loaded, &mut unchecked) {
            Ok(ref mut job) => {
                let mut outcome = self.follow_with_time_min(job, now, unchecked);
                self.hold_for_what_is_lacking(job, now.loaded, &mut outcome);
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
    fn follow(&self, job: &Job, now: Conditions, mut unchecked: Vec<Doubt>) -> Outcome {
        let mut started = None;
        if let Err(rejection) = self.try_at_submission(job, now, &mut started) {
            return rejection.into_outcome(unchecked);
        }
        self.note_unmodelled(job, now, &mut unchecked);
        self.note_queue(job, now, &mut unchecked);
        let (verdict, cause) = match started {
            Some(allocation) => (Verdict::Runs(allocation), None),
            None => self.run(job, now),
        };
        Outcome { verdict, cause, unchecked }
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
        let conditions = self.conditions(desc, occupancy);
        select::Demand::new(self, &shape, partition, size, constraint.as_ref())
            .survey(self.vacancy(conditions.loaded), conditions.unavailable)
    }

    fn conditions(&self, desc: &JobDesc, occupancy: Occupancy) -> Conditions<'_> {
        let loaded = occupancy == Occupancy::Loaded && self.site.load.is_some();
        // Node states in a snapshot are part of its load; those in slurm.conf are not.
        let states_count = loaded || self.site.load.is_none();
        let unavailable = match self.queue(loaded) {
            Some(queue) if desc.reservation.is_none() => &queue.closed,
            _ if states_count => &self.site.nodes.unavailable,
            _ => &self.no_nodes,
        };
        Conditions { loaded, unavailable, vacancy: None }
    }

    fn vacancy(&self, loaded: bool) -> Option<&Vacancy> {
        let load = self.site.load.as_ref().filter(|_| loaded)?;
        Some(self.vacancy.get_or_init(|| Vacancy::of(self.site, load)))
    }

    /// What becomes of an accepted job.
    fn run(&self, job: &Job, now: Conditions) -> (Verdict, Option<Cause>) {
        let idle = Conditions { loaded: false, unavailable: &self.no_nodes, vacancy: None };
        let (held_up, allocation) = match self.start(job, now) {
            Ok(allocation) => (self.own_delay(job, now), allocation),
            Err(Pending { reason, cause }) if !now.loaded && now.unavailable.is_empty() => {
                return (Verdict::Blocked(reason), Some(cause));
            }
            Err(pending) => match self.start(job, idle) {
                Ok(allocation) => (
                    self.own_delay(job, now).or_else(|| Some(self.wait(job, now, pending, &allocation))),
                    allocation,
                ),
                Err(Pending { reason, cause }) => return (Verdict::Blocked(reason), Some(cause)),
            },
        };
        match held_up {
            None => (Verdict::Runs(allocation), None),
            Some(Pending { reason, cause: Cause::Held }) => (Verdict::Blocked(reason), Some(Cause::Held)),
            Some(Pending { reason, cause }) => (Verdict::Waits(reason, allocation), Some(cause)),
        }
    }

    /// A delay that the job asks for itself.
    fn own_delay(&self, job: &Job, now: Conditions) -> Option<Pending> {
        let desc = job.shape.desc;
        if desc.flags.hold {
            return Some(Pending { reason: Reason::HELD_BY_USER, cause: Cause::Held });
        }
        let text = desc.begin.clone().filter(|text| now.loaded && !text.eq_ignore_ascii_case("now"))?;
        Some(Pending { reason: Reason::BEGIN_TIME, cause: Cause::BeginTime { text } })
    }
}
