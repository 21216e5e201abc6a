//! An admitted job's way through its partitions: the trial at submission, then the scheduler's attempt.

use super::access::{Applicant, check_group};
use super::admission::{Job, max_time};
use super::fit::{Demand, Miss, NodeRange, Placement, Stage};
use super::limits::{Amounts, Terms, Usage};
use super::memory::Size;
use super::vacancy::Vacancy;
use super::vacancy::add_gres;
use super::{Allocation, Cause, Model, Reason, Refusal, Rejection, Share};
use crate::site::{EnforcePartLimits, HeldGres, Partition, PartitionState};
use crate::slurm::feature::Constraint;
use crate::slurm::{NodeSet, SlurmError};

/// Why an accepted job does not start.
#[derive(Debug, Clone)]
pub(super) struct Pending {
    pub reason: Reason,
    pub cause: Cause,
}

impl Reason {
    pub const BAD_CONSTRAINTS: Self = Self("BadConstraints");
    pub const MEMORY_LIMIT: Self = Self("MaxMemPerLimit");

    pub const NODE_LIMIT: Self = Self("PartitionNodeLimit");
    pub const PARTITION_CONFIG: Self = Self("PartitionConfig");
    pub const PARTITION_DOWN: Self = Self("PartitionDown");
    pub const RESOURCES: Self = Self("Resources");
    pub const TIME_LIMIT: Self = Self("PartitionTimeLimit");
}

/// What stands between a job and the nodes of one partition.
#[derive(Debug)]
enum Obstacle {
    /// An accounting limit. The job is accepted.
    Limit(Pending),
    /// The partition will not have it, which refuses the job where limits are enforced.
    Barred(Pending),
    /// The partition's nodes cannot hold it.
    Nodes(Miss),
}

/// One partition and QOS under which the job could run.
#[derive(Clone, Copy)]
struct Route<'r> {
    job: &'r Job<'r>,
    partition: &'r Partition,
    terms: Terms<'r>,
}

/// What the scheduler has to work with.
#[derive(Debug, Clone, Copy)]
pub(super) struct Conditions<'c> {
    /// Whether other jobs hold what the site's load says.
    pub loaded: bool,
    pub unavailable: &'c NodeSet,
    /// What is in use, for a job that does not see it as others do.
    pub vacancy: Option<&'c Vacancy>,
}

impl<'j> Job<'j> {
    fn routes(&'j self) -> impl Iterator<Item = Route<'j>> {
        let each =
            |&partition: &&'j Partition| self.standing.each(partition).map(move |terms| (partition, terms));
        self.partitions.iter().flat_map(each).map(|(partition, terms)| Route { job: self, partition, terms })
    }
}

impl Model<'_> {
    /// Submission asks only whether some partition could ever hold the job, and stops short of laying it out.
    pub(super) fn try_at_submission(&self, job: &Job) -> Result<(), Rejection> {
        let mode = self.site.config.enforce_part_limits;
        let barred = |pending: Pending| Rejection::new(SlurmError::PartitionConfigUnavailable, pending.cause);
        let (mut rejection, mut accepted, mut last_is_down) = (None, false, false);
        // A partition whose limits the job breaks is tried with the size from the one before.
        let mut size = job.shape.size;
        let down_excuses = job.partitions.len() > 1 || self.release.down_partition_accepts_anything;
        for route in job.routes() {
            let limits = self.recheck(route);
            last_is_down = limits.as_ref().is_err_and(|pending| pending.reason == Reason::PARTITION_DOWN);
            match limits {
                Ok(adjusted) => size = adjusted,
                Err(_) if last_is_down && mode == EnforcePartLimits::All => accepted |= down_excuses,
                Err(pending) if mode == EnforcePartLimits::All => return Err(barred(pending)),
                Err(pending) if !self.tries_nodes_despite(job, pending.reason) => {
                    rejection =
                        rejection.or(Some(barred(pending)).filter(|_| mode == EnforcePartLimits::Any));
                    continue;
                }
                Err(_) => {}
            }
            match self.try_nodes(route, size) {
                Ok(()) | Err(Obstacle::Limit(_)) if mode == EnforcePartLimits::All => accepted = true,
                Ok(()) | Err(Obstacle::Limit(_)) => return Ok(()),
                Err(Obstacle::Barred(pending)) if mode == EnforcePartLimits::All => {
                    return Err(barred(pending));
                }
                Err(Obstacle::Barred(pending)) => {
                    rejection = Some(barred(pending)).filter(|_| mode == EnforcePartLimits::Any)
                }
                Err(Obstacle::Nodes(miss)) => {
                    let refusal = Refusal { error: SlurmError::NodeConfigUnavailable, detail: miss.detail() };
                    rejection = Some(Rejection {
                        refusal,
                        cause: Box::new(Cause::NoFit { partition: route.partition.name.clone() }),
                    });
                }
            }
        }
        rejection.filter(|_| !(accepted || last_is_down && down_excuses)).map_or(Ok(()), Err)
    }

    /// Whether submission goes on to test the nodes of a partition whose limits the job breaks.
    fn tries_nodes_despite(&self, job: &Job, reason: Reason) -> bool {
        let lone = job.partitions.len() == 1;
        if lone && !self.release.lone_partition_tested_despite_limits {
            return reason == Reason::PARTITION_DOWN;
        }
        let oversized = reason == Reason::PARTITION_CONFIG || reason == Reason::NODE_LIMIT;
        self.site.config.enforce_part_limits == EnforcePartLimits::No
            && !(oversized && self.release.oversized_jobs_skip_node_test)
    }

    fn try_nodes(&self, route: Route, size: Size) -> Result<(), Obstacle> {
        self.check_standing(route, None)?;
        if route.job.shape.desc.flags.hold {
            return Ok(());
        }
        let constraint = route.job.prefer.as_ref().or(route.job.constraint.as_ref());
        let demand = Demand::new(self, &route.job.shape, route.partition, size, constraint);
        demand.check_definitions().map_err(Obstacle::Nodes)?;
        let range = self.node_range(route)?;
        self.leave_exclusive(route, &demand);
        demand.fits(range).map_err(Obstacle::Nodes)
    }

    fn leave_exclusive(&self, route: Route, demand: &Demand) {
        if demand.whole_nodes && self.release.exclusive_trial_sticks {
            route.job.shape.exclusive.set(true);
        }
    }

    /// The allocation from the first partition that can start the job, else the reason that squeue settles on.
    pub(super) fn start(&self, job: &Job, conditions: Conditions) -> Result<Allocation, Pending> {
        let (mut barred, mut over_limits, mut attempted) = (None, None, None::<Pending>);
        // A partition in which the job waits for resources keeps its nodes from the partitions after it.
        let mut claimed = NodeSet::default();
        for route in job.routes() {
            let size = match self.recheck(route) {
                Ok(size) => size,
                Err(pending) => {
                    over_limits = Some(pending);
                    continue;
                }
            };
            let preferred = job.prefer.as_ref().map(Some);
            for constraint in preferred.into_iter().chain([job.constraint.as_ref()]) {
                let attempt = |conditions: Conditions| self.start_in(route, size, constraint, conditions);
                match self.take_turn(job, route.partition, conditions, attempt) {
                    Ok(allocation) => return Ok(allocation),
                    // Slurm holds such a job, and tries nothing more.
                    Err(pending)
                        if pending.reason == Reason::BAD_CONSTRAINTS
                            && job.partitions.len() == 1
                            && job.prefer.is_none() =>
                    {
                        return Err(pending);
                    }
                    // Being barred by an Allow or Deny list leaves the reason as another partition set it.
                    Err(pending) if pending.reason == Reason::PARTITION_CONFIG => barred = Some(pending),
                    Err(pending) => attempted = Some(pending),
                }
            }
            if let Some(pending) = attempted.as_mut().filter(|_| job.partitions.len() > 1) {
                if !claimed.is_empty() && route.partition.nodes.is_subset(&claimed) {
                    pending.reason = Reason::TOO_FEW_NODES;
                } else if matches!(pending.cause, Cause::NoLayout { .. }) {
                    claimed = claimed.union(&route.partition.nodes);
                }
            }
        }
        let nowhere = || Pending { reason: Reason::PARTITION_CONFIG, cause: Cause::NoDefaultPartition };
        // `Priority` replaces no other reason.
        if let (Some(pending), Some(other)) = (&mut attempted, over_limits.as_ref().or(barred.as_ref()))
            && pending.reason == Reason::PRIORITY
        {
            pending.reason = other.reason;
        }
        Err(attempted.or(over_limits).or(barred).unwrap_or_else(nowhere))
    }

    fn start_in(
        &self,
        route: Route,
        size: Size,
        constraint: Option<&Constraint>,
        conditions: Conditions,
    ) -> Result<Allocation, Pending> {
        let Route { job, partition, terms } = route;
        let usage = self.limits.usage().filter(|_| conditions.loaded);
        let demand = Demand::new(self, &job.shape, partition, size, constraint);
        let pending = |obstacle| match obstacle {
            Obstacle::Limit(pending) | Obstacle::Barred(pending) => pending,
            Obstacle::Nodes(miss) => {
                let partition = partition.name.clone();
                match miss {
                    Miss::Layout => {
                        Pending { reason: Reason::RESOURCES, cause: Cause::NoLayout { partition } }
                    }
                    Miss::Cores => {
                        Pending { reason: Reason("JobHeldAdmin"), cause: Cause::NoLayout { partition } }
                    }
                    Miss::AtStart => Pending { reason: Reason::RESOURCES, cause: Cause::NoFit { partition } },
                    // With other partitions to try, the scheduler does not give up on the job.
                    Miss::Never if job.partitions.len() > 1 => {
                        Pending { reason: Reason::RESOURCES, cause: Cause::NoFit { partition } }
                    }
                    Miss::Never | Miss::Definitions(_) => {
                        Pending { reason: Reason::BAD_CONSTRAINTS, cause: Cause::NoFit { partition } }
                    }
                }
            }
        };
        self.check_standing(route, usage).map_err(pending)?;
        demand.check_definitions().map_err(|miss| pending(Obstacle::Nodes(miss)))?;
        let range = self.node_range(route).map_err(pending)?;
        self.leave_exclusive(route, &demand);
        let stage = Stage::Start {
            vacancy: conditions.vacancy.or_else(|| self.vacancy(conditions.loaded)),
            unavailable: conditions.unavailable,
        };
        let placement = demand.place(range, stage).map_err(|miss| {
            // Limits are tested even when no nodes were found, and their reason is the one shown.
            let gres = job.shape.gres_totals(range.wanted);
            let mut shape = job.shape.clone();
            (shape.size, shape.counts.min_nodes) = (size, Some(range.wanted));
            let amounts = self.requested(&shape, partition, &gres, &job.licenses);
            match terms.check_start(&amounts, &NodeSet::default(), job.time, usage) {
                Ok(()) => pending(Obstacle::Nodes(miss)),
                Err(breach) => Pending { reason: breach.reason(), cause: breach.into() },
            }
        })?;
        self.grant(route, &demand, placement, usage)
    }

    /// Bills a placement and puts it to the accounting limits.
    fn grant(
        &self,
        route: Route,
        demand: &Demand,
        placement: Placement,
        usage: Option<&Usage>,
    ) -> Result<Allocation, Pending> {
        let Route { job, partition, terms } = route;
        let Placement { shares, nodes, cpus, memory_mib, tasks, gres } = placement;
        let held = Amounts {
            cpus: cpus.into(),
            memory_mib,
            nodes: nodes.into(),
            billing: 0,
            gres: &gres,
            licenses: &job.licenses,
        };
        if self.site.config.enforce.limits {
            let asked: Vec<HeldGres> =
                if demand.whole_nodes { self.all_gres(&shares) } else { job.shape.gres_totals(nodes) };
            let asked = Amounts { gres: &asked, ..held };
            let picked = shares.iter().flat_map(|share| share.nodes.ranges().iter().cloned()).collect();
            (terms.check_start(
                &Amounts { billing: self.bill(partition, &asked), ..asked },
                &picked,
                job.time,
                usage,
            ))
            .map_err(|breach| Pending { reason: breach.reason(), cause: breach.into() })?;
        }
        let allowed = |&limit: &_| limit <= max_time(partition) || terms.waived().partition_time_limit;
        Ok(Allocation {
            partition: partition.name.clone(),
            account: terms.account().map(str::to_owned),
            qos: terms.qos().map(str::to_owned),
            nodes,
            cpus,
            memory_mib,
            billing: self.bill(partition, &held),
            gres,
            time_limit: job
                .time
                .limit
                .filter(allowed)
                .or(partition.default_time)
                .unwrap_or(max_time(partition)),
            tasks,
            cpus_per_task: demand.size.cpus_per_task,
            pn_min_cpus: demand.size.pn_min_cpus,
            memory: Some(demand.size.memory).filter(|_| !demand.memory_follows_gpus()),
            resized_for_memory: demand.resized_for_memory,
            whole_nodes: demand.whole_nodes,
            shares,
        })
    }

    /// Every consumable GRES of a job's nodes: limits count them even where select/linear allocates none.
    fn all_gres(&self, shares: &[Share]) -> Vec<HeldGres> {
        let mut all = Vec::new();
        for (share, class) in shares.iter().filter_map(|share| Some((share, self.class(share.class)?))) {
            let unallocated = class.gres.iter().filter(|gres| self.is_linear() && !gres.no_consume);
            let devices = unallocated.flat_map(|gres| {
                gres.devices.iter().map(|devices| HeldGres {
                    name: gres.name.clone(),
                    kind: devices.kind.clone(),
                    count: devices.count,
                })
            });
            devices
                .chain(share.gres.iter().cloned())
                .for_each(|held| add_gres(&mut all, &held, share.nodes.len().into()));
        }
        all
    }

    /// The partition's limits once more, now on the job as recorded, and the size that it has there.
    fn recheck(&self, route: Route) -> Result<Size, Pending> {
        let Route { job, partition, terms } = route;
        let shape = &job.shape;
        let applicant = Applicant {
            desc: shape.desc,
            user: job.user,
            counts: &shape.counts,
            max_nodes_implied: shape.max_nodes_implied,
            required: &NodeSet::default(),
            time: job.time.limit,
        };
        self.check_access(applicant, partition, &terms).map_err(|rejection| {
            let reason = match rejection.refusal.error {
                SlurmError::InvalidTimeLimit => Reason::TIME_LIMIT,
                SlurmError::InvalidNodeCount => Reason::NODE_LIMIT,
                _ => Reason::PARTITION_CONFIG,
            };
            Pending { reason, cause: *rejection.cause }
        })?;
        if partition.state == PartitionState::Down {
            let cause = Cause::PartitionState { partition: partition.name.clone(), state: partition.state };
            return Err(Pending { reason: Reason::PARTITION_DOWN, cause });
        }

        let size = Size { memory: self.memory_request(shape.desc, partition), ..shape.size };
        self.size_under_limit(partition, size, &shape.counts, shape.is_exclusive())
            .map_err(|cause| Pending { reason: Reason::MEMORY_LIMIT, cause })
    }

    /// Whether the job's account, QOS and user may use the partition now.
    fn check_standing(&self, route: Route, usage: Option<&Usage>) -> Result<(), Obstacle> {
        let Route { job, partition, terms } = route;
        let barred = |reason| move |cause| Obstacle::Barred(Pending { reason, cause });
        (terms.check_queued(job.time, usage))
            .map_err(|breach| Obstacle::Limit(Pending { reason: breach.reason(), cause: breach.into() }))?;
        terms.admit_qos().map_err(barred(Reason::QOS_DENIED))?;
        let silent = self.release.barred_account_has_no_reason;
        terms.admit_account().map_err(barred(if silent {
            Reason::PARTITION_CONFIG
        } else {
            Reason::ACCOUNT_DENIED
        }))?;
        check_group(job.user, partition).map_err(barred(Reason::ACCOUNT_DENIED))
    }

    /// The job's node range, narrowed by the partition and by accounting.
    fn node_range(&self, route: Route) -> Result<NodeRange, Obstacle> {
        let Route { job, partition, terms } = route;
        let (shape, waived) = (&job.shape, terms.waived());
        let min = shape.min_nodes().max(if waived.partition_min_nodes { 0 } else { partition.min_nodes });
        let limit =
            partition.max_nodes.filter(|_| !waived.partition_max_nodes || shape.counts.max_nodes.is_none());
        let mut max = [shape.counts.max_nodes, limit].into_iter().flatten().min().unwrap_or(u32::MAX);
        if shape.counts.max_nodes.is_some_and(|most| shape.required.len() > most) {
            return Err(Obstacle::Nodes(Miss::Never));
        }
        if let Some(cap) = terms.node_cap() {
            if cap.nodes() < min {
                let breach = cap.breach(min);
                return Err(Obstacle::Limit(Pending { reason: breach.reason(), cause: breach.into() }));
            }
            max = max.min(cap.nodes());
        }
        let needed = min.max(shape.required.len());
        if max < needed {
            let partition = partition.name.clone();
            let cause = match limit.filter(|&limit| limit < needed) {
                Some(limit) => Cause::MaxNodes { partition, asked: needed, limit, from_tasks: false },
                None => Cause::MinNodes { partition, asked: max, limit: needed },
            };
            return Err(Obstacle::Barred(Pending { reason: Reason::NODE_LIMIT, cause }));
        }
        let aims_high =
            shape.counts.max_nodes.is_some() && !shape.max_nodes_implied && !shape.desc.flags.use_min_nodes;
        Ok(NodeRange { min, wanted: if aims_high { max } else { min }, max })
    }
}
