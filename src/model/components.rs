//! The components of a heterogeneous job start all at once, by backfill, and no two on one node.

use super::admission::AdmittedJob;
use super::limits::{Amounts, SetBy, Usage};
use super::route::{Pending, Route};
use super::schedule::Conditions;
use super::{Cause, JobFate, JobResources, Model, Occupancy, Reason, Rejection, Share};
use crate::job::{JobDesc, User};
use crate::site::{Held, JobState, QueuedJob};

/// A component that preempts does not get its nodes at the first try. Those before it have started by then,
/// and are queued again for so many seconds.
pub(super) const SECOND_TRY: u32 = 120;

#[derive(Debug)]
pub enum Together {
    /// What each gets beside the others.
    Start(Vec<JobResources>),
    /// The first component that those before it leave no room for.
    Stopped { index: usize, verdict: Box<JobFate>, cause: Cause },
}

impl Model<'_> {
    /// For components that would each start if it were alone. `None` if one is refused.
    pub fn judge_together(&self, descs: &[&JobDesc], user: &User, occupancy: Occupancy) -> Option<Together> {
        let now = Conditions { by_backfill: true, ..self.conditions(occupancy) };
        let admit = |desc| self.admit(desc, user, now.loaded, &mut Vec::new()).ok();
        let jobs: Vec<AdmittedJob> = descs.iter().copied().map(admit).collect::<Option<_>>()?;
        let stopped =
            |index, verdict, cause| Some(Together::Stopped { index, verdict: Box::new(verdict), cause });
        if self.site.config.enforce.limits
            && !self.release.components_share_qos_limits
            && let Err(Rejection { refusal, cause }) = self.check_sum(&jobs, now.loaded)
        {
            return stopped(0, JobFate::Refused(refusal), *cause);
        }
        if !self.site.config.backfills() {
            return stopped(0, JobFate::Blocked(Reason::RESOURCES), Cause::ComponentsNeedBackfill);
        }
        let (index, pending) = match self.start_each(&jobs, now) {
            Ok(mut all) => match all.iter().rposition(|held| held.preempts).filter(|&index| index > 0) {
                None => return Some(Together::Start(all)),
                Some(index) => {
                    let held = JobResources { preempts: false, ..all.swap_remove(index) };
                    return stopped(
                        index,
                        JobFate::Waits(Reason::BEGIN_TIME, held.into()),
                        Cause::Preempting { seconds: SECOND_TRY },
                    );
                }
            },
            Err(first) => first,
        };
        match self.start_each(&jobs, self.idle()) {
            Ok(allocations) => {
                let held = allocations.into_iter().nth(index)?;
                let Pending { reason, cause } = self.wait(jobs.get(index)?, now, pending, &held);
                stopped(index, JobFate::Waits(reason, held.into()), cause)
            }
            Err((
                index,
                Pending { cause: Cause::NoFit { partition } | Cause::NoLayout { partition }, .. },
            )) => stopped(index, JobFate::Blocked(Reason::RESOURCES), Cause::ComponentsClash { partition }),
            Err((index, Pending { cause, .. })) => stopped(
                index,
                self.refusal_of_component(&cause).unwrap_or(JobFate::Blocked(Reason::RESOURCES)),
                cause,
            ),
        }
    }

    /// `--qos=high -t 1-0 : -n 1` under MaxWall=12:00:00 is refused on 26.05, where a plain job pends.
    pub fn refusal_of_component(&self, blocked_by: &Cause) -> Option<JobFate> {
        let Cause::Limit(breach) = blocked_by else { return None };
        let is_of_qos = matches!(breach.set_by, SetBy::Qos(_) | SetBy::PartitionQos { .. });
        (is_of_qos && self.release.components_share_qos_limits)
            .then(|| JobFate::Refused(Rejection::from(breach.clone()).refusal))
    }

    /// Submission puts their sum to the limits as if it were one job, but counts each as a submission.
    fn check_sum(&self, jobs: &[AdmittedJob], loaded: bool) -> Result<(), Rejection> {
        let (mut sum, mut gres, mut licenses) = (Amounts::default(), Vec::new(), Vec::new());
        for (job, first) in jobs.iter().filter_map(|job| Some((job, job.partitions.first()?))) {
            let own_gres = job.shape.gres_totals(job.shape.min_nodes());
            let own = self.requested(&job.shape, first, &own_gres, &job.licenses);
            sum.cpus = sum.cpus.saturating_add(own.cpus);
            sum.memory_mib = sum.memory_mib.saturating_add(own.memory_mib);
            sum.nodes = sum.nodes.saturating_add(own.nodes);
            sum.billing = sum.billing.saturating_add(own.billing);
            gres.extend(own_gres);
            licenses.extend_from_slice(&job.licenses);
        }
        let (sum, usage) =
            (Amounts { gres: &gres, licenses: &licenses, ..sum }, self.limits.usage().filter(|_| loaded));
        for Route { job, terms, .. } in jobs.iter().filter_map(|job| job.routes().next()) {
            terms.check_submission(&sum, jobs.len() as u32, &mut { job.time }, usage)?;
        }
        Ok(())
    }

    pub(super) fn start_each(
        &self,
        jobs: &[AdmittedJob],
        conditions: Conditions,
    ) -> Result<Vec<JobResources>, (usize, Pending)> {
        let (mut taken, mut all, mut running) = (conditions.unavailable.clone(), Vec::new(), Vec::new());
        for (index, job) in jobs.iter().enumerate() {
            let usage =
                Usage::of(&self.limits, &running).beside(self.limits.usage().filter(|_| conditions.loaded));
            let conditions = Conditions { usage: Some(&usage), ..conditions };
            let held = self.start(job, Conditions { unavailable: &taken, ..conditions });
            let held = held.map_err(|pending| (index, pending))?;
            taken = taken.union(&held.node_set());
            // Backfill keeps nodes for a component in each of its partitions, so `-p a,b : -p b -N2` never
            // starts if `b` has two.
            for route in job.routes().skip_while(|route| route.partition.name != held.partition) {
                let Some(size) = self.recheck(route).ok().filter(|_| route.partition.name != held.partition)
                else {
                    continue;
                };
                let attempt = |now: Conditions| self.start_in(route, size, job.constraint.as_ref(), now);
                let now = Conditions { unavailable: &taken, ..conditions };
                if let Ok(kept) = self.take_turn(route, size, now, attempt) {
                    taken = taken.union(&kept.node_set());
                }
            }
            running.push(as_running(job, &held));
            all.push(held);
        }
        Ok(all)
    }
}

/// A component as limits see it once it has started.
fn as_running(job: &AdmittedJob, held: &JobResources) -> QueuedJob {
    let share = |share: &Share| Held {
        nodes: share.nodes.clone(),
        cpus: share.cpus,
        memory: share.memory_mib,
        gres: share.gres.clone(),
        ..Held::default()
    };
    let (partition, account, qos) = (Some(held.partition.clone()), held.account.clone(), held.qos.clone());
    QueuedJob {
        user: job.user.clone(),
        state: JobState::Running,
        desc: JobDesc { partition, account, qos, ..job.shape.desc.clone() },
        held: held.shares.iter().map(share).collect(),
        billing: held.billing,
        minutes_left: held.time_limit.minutes(),
        ..QueuedJob::default()
    }
}
