//! The components of a heterogeneous job start all at once, by backfill, and no two on one node.

use super::admission::Job;
use super::route::Pending;
use super::schedule::Conditions;
use super::{Allocation, Cause, Model, Occupancy, Reason, Verdict};
use crate::job::{JobDesc, User};

#[derive(Debug)]
pub enum Together {
    /// What each gets beside the others.
    Start(Vec<Allocation>),
    /// The first component that those before it leave no room for.
    Stopped { index: usize, verdict: Box<Verdict>, cause: Cause },
}

impl Model<'_> {
    /// For components that would each start if it were alone. `None` if one is refused.
    pub fn judge_together(&self, descs: &[&JobDesc], user: &User, occupancy: Occupancy) -> Option<Together> {
        let now = Conditions { by_backfill: true, ..self.conditions(occupancy) };
        let admit = |desc| self.admit(desc, user, now.loaded, &mut Vec::new()).ok();
        let jobs: Vec<Job> = descs.iter().copied().map(admit).collect::<Option<_>>()?;
        let stopped =
            |index, verdict, cause| Some(Together::Stopped { index, verdict: Box::new(verdict), cause });
        if !self.site.config.backfills() {
            return stopped(0, Verdict::Blocked(Reason::RESOURCES), Cause::ComponentsNeedBackfill);
        }
        let (index, pending) = match self.start_each(&jobs, now) {
            Ok(allocations) => return Some(Together::Start(allocations)),
            Err(first) => first,
        };
        match self.start_each(&jobs, self.idle()) {
            Ok(allocations) => {
                let held = allocations.into_iter().nth(index)?;
                let Pending { reason, cause } = self.wait(jobs.get(index)?, now, pending, &held);
                stopped(index, Verdict::Waits(reason, held), cause)
            }
            Err((
                index,
                Pending { cause: Cause::NoFit { partition } | Cause::NoLayout { partition }, .. },
            )) => stopped(index, Verdict::Blocked(Reason::RESOURCES), Cause::ComponentsClash { partition }),
            Err((index, Pending { reason, cause })) => stopped(index, Verdict::Blocked(reason), cause),
        }
    }

    fn start_each(&self, jobs: &[Job], conditions: Conditions) -> Result<Vec<Allocation>, (usize, Pending)> {
        let (mut taken, mut all) = (conditions.unavailable.clone(), Vec::new());
        for (index, job) in jobs.iter().enumerate() {
            let held = self.start(job, Conditions { unavailable: &taken, ..conditions });
            let held = held.map_err(|pending| (index, pending))?;
            taken = taken.union(&held.node_set());
            all.push(held);
        }
        Ok(all)
    }
}
