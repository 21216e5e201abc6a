//! The scheduler's attempt to start an accepted job, partition by partition.

use super::admission::{Job, max_time};
use super::fit::{Demand, Miss, Placement, Stage};
use super::limits::{Amounts, Usage};
use super::memory::Size;
use super::route::{Obstacle, Pending, Route};
use super::vacancy::Vacancy;
use super::vacancy::add_gres;
use super::{Allocation, Cause, Model, Reason, Share};
use crate::site::HeldGres;
use crate::slurm::NodeSet;
use crate::slurm::feature::Constraint;

/// What the scheduler has to work with.
#[derive(Debug, Clone, Copy)]
pub(super) struct Conditions<'c> {
    /// Whether other jobs hold what the site's load says.
    pub loaded: bool,
    pub unavailable: &'c NodeSet,
    /// What is in use, for a job that does not see it as others do.
    pub vacancy: Option<&'c Vacancy>,
}

impl Model<'_> {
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
    pub(super) fn grant(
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
}
