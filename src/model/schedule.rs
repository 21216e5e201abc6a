//! The scheduler's attempt to start an accepted job, partition by partition.

use super::admission::AdmittedJob;
use super::calendar::YEAR;
use super::limits::{Amounts, Usage, stands_for_untyped};
use super::memory::Size;
use super::node_usage::{NodeUsage, add_gres};
use super::route::{Obstacle, Pending, Route};
use super::select::{Demand, Misfit, Placement, SelectMode};
use super::settings::max_time;
use super::{Cause, JobResources, Model, Reason, Share};
use crate::job::TimeLimit;
use crate::site::HeldGres;
use crate::slurm::NodeSet;
use crate::slurm::feature::Constraint;

/// What the scheduler has to work with.
#[derive(Debug, Clone, Copy)]
pub(super) struct Conditions<'c> {
    /// Whether other jobs hold what the site's load says.
    pub loaded: bool,
    /// Whether the site has reservations, and their times count.
    pub reserved: bool,
    pub unavailable: &'c NodeSet,
    /// What is in use, once the job's turn has worked that out.
    pub node_usage: Option<&'c NodeUsage>,
    /// What counts against limits, if that is more than the site's load.
    pub usage: Option<&'c Usage>,
    /// Whether the main scheduler passes the job over.
    pub by_backfill: bool,
}

impl Conditions<'_> {
    pub fn is_idle(&self) -> bool {
        !self.loaded && !self.reserved && self.unavailable.is_empty()
    }
}

impl AdmittedJob<'_> {
    /// Only backfill starts `-p a,b -w b1`. The main scheduler does once the job wants a node that it has not named.
    fn names_nodes_outside_first_partition(&self) -> bool {
        let required = &self.shape.required;
        required.len() == self.shape.min_nodes()
            && self.partitions.first().is_some_and(|first| !required.is_subset(&first.nodes))
    }
}

impl Route<'_> {
    /// What squeue shows for an obstacle that the scheduler meets.
    fn pending(self, obstacle: Obstacle) -> Pending {
        let misfit = match obstacle {
            Obstacle::Limit(pending) | Obstacle::Barred(pending) => return pending,
            Obstacle::Nodes(misfit) => misfit,
        };
        let partition = self.partition.name.clone();
        let (reason, cause) = match misfit {
            Misfit::Layout => (Reason::RESOURCES, Cause::NoLayout { partition }),
            Misfit::Overspread => (Reason::NODES_CLAIMED, Cause::NoLayout { partition }),
            Misfit::Cores => (Reason::HELD_BY_ADMIN, Cause::NoLayout { partition }),
            Misfit::AtStart => (Reason::RESOURCES, Cause::NoFit { partition }),
            // With other partitions to try, the scheduler does not give up on the job.
            Misfit::Never if self.job.partitions.len() > 1 => (Reason::RESOURCES, Cause::NoFit { partition }),
            Misfit::Never | Misfit::Definitions(_) => (Reason::BAD_CONSTRAINTS, Cause::NoFit { partition }),
        };
        Pending { reason, cause }
    }
}

impl Model<'_> {
    /// The allocation from the first partition that can start the job, else the reason that squeue settles on.
    pub(super) fn start(&self, job: &AdmittedJob, conditions: Conditions) -> Result<JobResources, Pending> {
        if job.partitions.len() > 1
            && !self.site.config.backfills()
            && job.names_nodes_outside_first_partition()
            && let Some(Route { partition, .. }) =
                job.routes().next().filter(|&first| self.recheck(first).is_ok())
        {
            let nodes = job.shape.required.difference(&partition.nodes);
            let cause = Cause::NodesOutsidePartition { partition: partition.name.clone(), nodes };
            return Err(Pending { reason: Reason::NODES_CLAIMED, cause });
        }
        let (mut barred, mut over_limits, mut attempted) = (None, None, None::<Pending>);
        // A partition in which the job waits for resources keeps its nodes from the partitions after it.
        let mut claimed = NodeSet::default();
        job.shape.cpus_picked.set(None);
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
                match self.take_turn(route, size, conditions, attempt) {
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

    pub(super) fn start_in(
        &self,
        route: Route,
        size: Size,
        constraint: Option<&Constraint>,
        conditions: Conditions,
    ) -> Result<JobResources, Pending> {
        let Route { job, partition, terms } = route;
        let usage = conditions.usage.or_else(|| self.limits.usage().filter(|_| conditions.loaded));
        let demand = Demand::new(self, &job.shape, partition, size, constraint);
        let pending = |obstacle| route.pending(obstacle);
        self.check_standing(route, usage).map_err(pending)?;
        demand.check_definitions().map_err(|misfit| pending(Obstacle::Nodes(misfit)))?;
        let range = self.node_range(route).map_err(pending)?;
        self.leave_marks(route, &demand);
        let stage =
            SelectMode::Start { node_usage: conditions.node_usage, unavailable: conditions.unavailable };
        let placement = demand.start(range, stage).map_err(|misfit| {
            // Limits are tested even when no nodes were found, and their reason is the one shown.
            let gres = job.shape.gres_totals(range.wanted);
            let mut shape = job.shape.clone();
            let min_cpus = shape.cpus_picked.get().unwrap_or(size.min_cpus);
            (shape.size, shape.counts.min_nodes) = (Size { min_cpus, ..size }, Some(range.wanted));
            let amounts = self.requested(&shape, partition, &gres, &job.licenses);
            match terms.check_start(&amounts, &NodeSet::default(), job.time, usage) {
                Ok(()) => pending(Obstacle::Nodes(misfit)),
                Err(breach) => breach.into(),
            }
        })?;
        let cpus = Some(placement.cpus).filter(|_| job.partitions.len() > 1);
        self.grant(route, &demand, placement, usage).inspect_err(|_| job.shape.cpus_picked.set(cpus))
    }

    /// Bills a placement and puts it to the accounting limits.
    pub(super) fn grant(
        &self,
        route: Route,
        demand: &Demand,
        placement: Placement,
        usage: Option<&Usage>,
    ) -> Result<JobResources, Pending> {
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
            let mut asked: Vec<HeldGres> =
                if demand.whole_nodes { self.all_gres(&shares) } else { job.shape.gres_totals(nodes) };
            if self.is_linear() {
                asked.extend(self.gres_of_first_type(job, &asked, nodes));
            }
            let asked = Amounts { gres: &asked, ..held };
            let picked = shares.iter().flat_map(|share| share.nodes.ranges().iter().cloned()).collect();
            (terms.check_start(
                &Amounts { billing: self.bill(partition, &asked), ..asked },
                &picked,
                job.time,
                usage,
            ))?;
        }
        Ok(JobResources {
            partition: partition.name.clone(),
            account: terms.account().map(str::to_owned),
            qos: terms.qos().map(str::to_owned),
            nodes,
            cpus,
            memory_mib,
            billing: self.bill(partition, &held),
            gres,
            time_limit: match self.time_limit(route) {
                TimeLimit::Unlimited if job.names_nodes_outside_first_partition() => YEAR,
                limit => limit,
            },
            tasks,
            cpus_per_task: demand.size.cpus_per_task,
            pn_min_cpus: demand.size.pn_min_cpus,
            memory: Some(demand.size.memory).filter(|_| !demand.memory_follows_gpus),
            resized_for_memory: demand.resized_for_memory,
            whole_nodes: demand.whole_nodes,
            preempts: false,
            shares,
        })
    }

    /// What the job gets when it starts, unless backfill cuts it down.
    pub(super) fn time_limit(&self, route: Route) -> TimeLimit {
        let start = route.job.calendar.begin.unwrap_or(self.site.now());
        route.job.within_deadline(self.whole_time_limit(route), start)
    }

    /// Before a deadline cuts it down.
    pub(super) fn whole_time_limit(&self, Route { job, partition, terms }: Route) -> TimeLimit {
        let allowed = |&limit: &_| limit <= max_time(partition) || terms.waived().partition_time_limit;
        job.time.limit.filter(allowed).or(partition.default_time).unwrap_or(max_time(partition))
    }

    /// With select/linear and only types tracked, a node of v100s counts against limits on `gres/gpu:a100` too.
    fn gres_of_first_type(&self, job: &AdmittedJob, held: &[HeldGres], nodes: u32) -> Vec<HeldGres> {
        let config = &self.site.config;
        let is_first = |gres: &HeldGres, kind: &str| stands_for_untyped(&gres.name, kind, config);
        let is_other_type = |gres: &&HeldGres| {
            config.tracked_tres.iter().filter_map(|tres| tres.split_once(':')).any(|it| is_first(gres, it.1))
                && held.iter().all(|own| own.kind.as_deref().is_some_and(|kind| !is_first(gres, kind)))
        };
        let mut others: Vec<_> =
            held.iter().filter(is_other_type).map(|gres| HeldGres { kind: None, ..gres.clone() }).collect();
        if !self.release.linear_counts_other_types && !others.is_empty() {
            others = job.shape.gres_totals(nodes);
            others.retain(|asked| asked.kind.is_none() && is_other_type(&asked));
        }
        others
    }

    /// Every consumable GRES of a job's nodes: limits count them even where select/linear allocates none.
    fn all_gres(&self, shares: &[Share]) -> Vec<HeldGres> {
        let mut all = Vec::new();
        let only_last = self.release.limits_count_last_exclusive_node;
        for share in shares.iter().skip(if only_last { shares.len().saturating_sub(1) } else { 0 }) {
            let nodes = if only_last { 1 } else { share.nodes.len() };
            let mut add = |name, kind, count: u64| {
                add_gres(&mut all, name, kind, count.saturating_mul(nodes.into()));
            };
            let present = self.site.nodes.classes.get(share.class).into_iter().flat_map(|class| &class.gres);
            for gres in present.filter(|gres| self.is_linear() && !gres.no_consume) {
                gres.devices
                    .iter()
                    .for_each(|devices| add(&gres.name, devices.kind.as_deref(), devices.count));
            }
            share.gres.iter().for_each(|held| add(&held.name, held.kind.as_deref(), held.count));
        }
        all
    }
}
