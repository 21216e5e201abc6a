//! The trial of a job's partitions at submission, which can still refuse it.

use super::admission::Job;
use super::fit::Choice;
use super::fit::Demand;
use super::memory::Size;
use super::route::{Obstacle, Pending, Route};
use super::schedule::Conditions;
use super::{Allocation, Cause, Model, Reason, Refusal, Rejection};
use crate::site::EnforcePartLimits;
use crate::slurm::SlurmError;

/// The nodes that a trial found.
pub(super) struct Trial<'j> {
    route: Route<'j>,
    demand: Demand<'j>,
    choice: Choice<'j>,
}

impl Model<'_> {
    /// Submission asks only whether some partition could ever hold the job, and stops short of laying it out.
    /// Returns what it found in the job's first partition, where the start looks first too.
    pub(super) fn try_at_submission<'j>(&'j self, job: &'j Job<'j>) -> Result<Option<Trial<'j>>, Rejection> {
        let mode = self.site.config.enforce_part_limits;
        let barred = |pending: Pending| Rejection::new(SlurmError::PartitionConfigUnavailable, pending.cause);
        let (mut rejection, mut accepted, mut last_is_down) = (None, false, false);
        // A partition whose limits the job breaks is tried with the size from the one before.
        let mut size = job.shape.size;
        let down_excuses = job.partitions.len() > 1 || self.release.down_partition_accepts_anything;
        let mut first = None;
        for (index, route) in job.routes().enumerate() {
            let limits = self.recheck(route);
            let leads = index == 0 && limits.is_ok();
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
            let tried = self.try_nodes(route, size).map(|trial| {
                if leads {
                    first = trial;
                }
            });
            match tried {
                Ok(()) | Err(Obstacle::Limit(_)) if mode == EnforcePartLimits::All => accepted = true,
                Ok(()) | Err(Obstacle::Limit(_)) => return Ok(first),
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
        rejection.filter(|_| !(accepted || last_is_down && down_excuses)).map_or(Ok(first), Err)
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

    fn try_nodes<'j>(&'j self, route: Route<'j>, size: Size) -> Result<Option<Trial<'j>>, Obstacle> {
        self.check_standing(route, None)?;
        if route.job.shape.desc.flags.hold {
            return Ok(None);
        }
        let constraint = route.job.prefer.as_ref().or(route.job.constraint.as_ref());
        let demand = Demand::new(self, &route.job.shape, route.partition, size, constraint);
        demand.check_definitions().map_err(Obstacle::Nodes)?;
        let range = self.node_range(route)?;
        self.leave_exclusive(route, &demand);
        let choice = demand.fits(range).map_err(Obstacle::Nodes)?;
        Ok(Some(Trial { route, demand, choice }))
    }

    /// Spares the start its own search where that would find the same nodes.
    pub(super) fn start_as_tried(&self, trial: &Trial, now: Conditions) -> Option<Allocation> {
        if now.loaded || !now.unavailable.is_empty() || self.release.exclusive_trial_sticks {
            return None;
        }
        self.grant(trial.route, &trial.demand, trial.demand.place_as_tried(&trial.choice)?, None).ok()
    }
}
