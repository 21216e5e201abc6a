//! The trial of a job's partitions at submission, which can still refuse it.

use super::admission::AdmittedJob;
use super::memory::Size;
use super::route::{Obstacle, Pending, Route};
use super::schedule::Conditions;
use super::select::{Demand, Misfit, TopologyFault};
use super::{Cause, JobResources, Model, Reason, Refusal, Rejection};
use crate::site::{EnforcePartLimits, Network};
use crate::slurm::SlurmError;

impl Model<'_> {
    /// Submission asks only whether some partition could ever hold the job, and stops short of laying it out.
    /// Where that has all but worked out the job's allocation it fills in `started`, which spares the start a search.
    pub(super) fn try_at_submission<'j>(
        &self,
        job: &'j AdmittedJob<'j>,
        now: Conditions,
        started: &mut Option<JobResources>,
    ) -> Result<(), Rejection> {
        let mode = self.site.config.enforce_part_limits;
        let barred = |pending: Pending| Rejection::new(SlurmError::PartitionConfigUnavailable, pending.cause);
        // EnforcePartLimits: with ALL one partition that bars the job refuses it, and with NO none does.
        let (all, any) = (mode == EnforcePartLimits::All, mode == EnforcePartLimits::Any);
        let (mut rejection, mut accepted, mut last_is_down) = (None, false, false);
        // A partition whose limits the job breaks is tried with the size from the one before.
        let mut size = job.shape.size;
        let down_excuses = job.partitions.len() > 1 || self.release.down_partition_accepts_anything;
        let starts_as_tried =
            now.is_idle() && job.calendar.named.is_empty() && !self.release.exclusive_trial_sticks;
        for (index, route) in job.routes().enumerate() {
            let limits = self.recheck(route);
            // The start looks first in the first partition too.
            let leads = starts_as_tried && index == 0 && limits.is_ok();
            last_is_down = limits.as_ref().is_err_and(|pending| pending.reason == Reason::PARTITION_DOWN);
            match limits {
                Ok(adjusted) => size = adjusted,
                Err(_) if last_is_down && all => accepted |= down_excuses,
                Err(pending) if all => return Err(barred(pending)),
                Err(pending) if !self.tries_nodes_despite(job, pending.reason) => {
                    rejection = rejection.or(any.then(|| barred(pending)));
                    continue;
                }
                Err(_) => {}
            }
            match self.try_nodes(route, size, leads.then_some(&mut *started)) {
                Ok(()) | Err(Obstacle::Limit(_)) if all => accepted = true,
                Ok(()) | Err(Obstacle::Limit(_)) => return Ok(()),
                Err(Obstacle::Barred(pending)) if all => return Err(barred(pending)),
                Err(Obstacle::Barred(pending)) => rejection = any.then(|| barred(pending)),
                Err(Obstacle::Nodes(misfit)) => {
                    let (error, fault) = self
                        .topology_refusal(route, size, misfit)
                        .unwrap_or((SlurmError::NodeConfigUnavailable, None));
                    let refusal = Refusal { error, detail: misfit.detail() };
                    let cause = Box::new(fault.map_or_else(
                        || Cause::NoFit { partition: route.partition.name.clone() },
                        Cause::Topology,
                    ));
                    rejection = Some(Rejection { refusal, cause });
                }
            }
        }
        if job.partitions.len() > 1 && job.shape.default_memory_lost.get() {
            *started = None;
        }
        rejection.filter(|_| !(accepted || last_is_down && down_excuses)).map_or(Ok(()), Err)
    }

    fn topology_refusal(
        &self,
        route: Route,
        size: Size,
        misfit: Misfit,
    ) -> Option<(SlurmError, Option<TopologyFault>)> {
        if misfit != Misfit::Never || *self.network(route.partition) == Network::Flat {
            return None;
        }
        let constraint = route.job.prefer.as_ref().or(route.job.constraint.as_ref());
        let demand = Demand::new(self, &route.job.shape, route.partition, size, constraint);
        Some(demand.blame_topology(self.node_range(route).ok()?))
    }

    /// Whether submission goes on to test the nodes of a partition whose limits the job breaks.
    fn tries_nodes_despite(&self, job: &AdmittedJob, reason: Reason) -> bool {
        let lone = job.partitions.len() == 1;
        if lone && !self.release.lone_partition_tested_despite_limits {
            return reason == Reason::PARTITION_DOWN;
        }
        let untested = reason == Reason::PARTITION_CONFIG && self.release.too_many_cpus_pend_untested
            || reason == Reason::NODE_LIMIT && self.release.too_many_nodes_pend_untested;
        self.site.config.enforce_part_limits == EnforcePartLimits::No && !untested
    }

    /// Fills in `started`, if there is one and the start would select the same nodes.
    fn try_nodes(
        &self,
        route: Route,
        size: Size,
        started: Option<&mut Option<JobResources>>,
    ) -> Result<(), Obstacle> {
        self.check_standing(route, None)?;
        if route.job.shape.desc.flags.hold || route.job.calendar.untested.is_some() {
            return Ok(());
        }
        let (constraint, is_first_tried) = self.validated_features(route.job);
        let started = started.filter(|_| is_first_tried);
        let demand = Demand::new(self, &route.job.shape, route.partition, size, constraint);
        demand.check_definitions().map_err(Obstacle::Nodes)?;
        let range = self.node_range(route)?;
        self.leave_marks(route, &demand);
        let selection = demand.test_at_submission(range).map_err(Obstacle::Nodes)?;
        if let Some(started) = started
            && let Some(placement) = demand.start_as_tested(&selection)
        {
            *started = self.grant(route, &demand, placement, None).ok();
        }
        Ok(())
    }
}
