//! What a job asks of the clock: a reservation, a time to begin, a deadline, and other jobs to wait for.

mod dependency;
mod reservation;

pub use dependency::Awaited;
pub(super) use reservation::Booking;
pub use reservation::ReservationFault;

use super::admission::AdmittedJob;
use super::route::Pending;
use super::{Cause, Doubt, Model, Reason, Rejection};
use crate::job::{JobDesc, TimeLimit};
use crate::site::Reservation;
use crate::slurm::SlurmError;
use crate::slurm::clock::{MINUTE, Moment};
use crate::slurm::when::When;

/// What Slurm counts for a job that has no time limit.
pub(super) const YEAR: TimeLimit = TimeLimit::Minutes(365 * 24 * 60);

pub(super) fn seconds(limit: TimeLimit) -> i64 {
    i64::from(limit.minutes().or(YEAR.minutes()).unwrap_or(0)) * MINUTE
}

#[derive(Debug, Default)]
pub(super) struct Calendar<'j> {
    /// Those that it names, as far as they are known.
    pub named: Vec<&'j Reservation>,
    /// If that is still to come.
    pub begin: Option<Moment>,
    pub deadline: Option<Moment>,
    pub awaited: Option<Box<Awaited>>,
    /// Why the nodes of its reservation are not tested when it is submitted.
    pub untested: Option<Reason>,
}

impl Calendar<'_> {
    /// When it joins the queue; `None` if that is not known.
    pub fn eligible(&self) -> Option<Moment> {
        let released = self.awaited.as_ref().map_or(Some(0), |awaited| awaited.until)?;
        Some(released.max(self.begin.unwrap_or(0)))
    }
}

impl AdmittedJob<'_> {
    /// A deadline cuts down a job that has a least time, or no limit of its own, when it starts.
    pub(super) fn within_deadline(&self, limit: TimeLimit, start: Moment) -> TimeLimit {
        let is_loose = self.shape.desc.time_min.is_some()
            || self.time.limit.is_none_or(|own| own == TimeLimit::Unlimited);
        let left = self.calendar.deadline.filter(|_| is_loose).map(|end| end - start);
        left.map_or(limit, |left| limit.min(TimeLimit::Minutes(minutes(left - 1).max(1))))
    }
}

impl Model<'_> {
    /// Reads `--begin` and `--deadline`, and refuses a job that cannot end in time.
    pub(super) fn calendar<'j>(
        &self,
        desc: &JobDesc,
        time_limit: Option<TimeLimit>,
        doubts: &mut Vec<Doubt>,
    ) -> Result<Calendar<'j>, Rejection> {
        if desc.begin.is_none() && desc.deadline.is_none() {
            return Ok(Calendar::default());
        }
        let (clock, now) = (self.site.clock, self.site.now());
        let mut moment = |text: &Option<String>, doubt| {
            let when = When::parse(text.as_deref()?)?;
            let moment = clock.map(|clock| when.at(clock)).or(when.from_now);
            doubts.extend(moment.is_none().then_some(doubt));
            moment
        };
        let begin = moment(&desc.begin, Doubt::Begin).filter(|&begin| begin > now);
        let deadline = moment(&desc.deadline, Doubt::Deadline);
        if let Some(left) = deadline.map(|deadline| deadline - begin.unwrap_or(now)) {
            let too_long = |limit: Option<TimeLimit>| {
                limit.filter(|limit| limit.minutes().is_some() && seconds(*limit) > left)
            };
            let error = match (too_long(desc.time_min), too_long(time_limit)) {
                _ if left <= 0 => Some(SlurmError::InvalidTimeLimit),
                (Some(_), _) => Some(SlurmError::InvalidTimeMin),
                (None, Some(_)) if desc.time_min.is_none() && self.release.deadline_checked_at_submission => {
                    Some(SlurmError::InvalidTimeLimit)
                }
                _ => None,
            };
            if let Some(error) = error {
                return Err(Rejection::new(error, missed(desc.time_min.or(time_limit), left)));
            }
        }
        Ok(Calendar { begin, deadline, ..Calendar::default() })
    }

    /// What keeps a job from the scheduler by its own wish, and whether that is for good.
    pub(super) fn own_delay(&self, job: &AdmittedJob) -> Option<(Pending, bool)> {
        let (desc, calendar) = (job.shape.desc, &job.calendar);
        let pending = |reason, cause, is_for_good| Some((Pending { reason, cause }, is_for_good));
        if desc.flags.hold {
            return pending(Reason::HELD_BY_USER, Cause::Held, true);
        }
        let asked = desc.time_min.or(job.time.limit).filter(|limit| limit.minutes().is_some());
        let left = calendar.deadline.map(|end| end - calendar.begin.unwrap_or(self.site.now()));
        if let Some(left) = left.filter(|&left| asked.is_some_and(|asked| seconds(asked) >= left)) {
            return pending(Reason::DEADLINE, missed(asked, left), true);
        }
        if let Some(awaited) = &calendar.awaited {
            let reason = if awaited.has_failed { Reason::DEPENDENCY_FAILED } else { Reason::DEPENDENCY };
            return pending(reason, Cause::Dependency(awaited.clone()), awaited.has_failed);
        }
        let (text, begin) = desc.begin.clone().zip(calendar.begin)?;
        let is_over = |own: &&Reservation| !own.flags.flex && own.occurrence(begin).is_none();
        if let Some(own) = calendar.named.first().filter(|_| calendar.named.iter().all(is_over)) {
            let fault = ReservationFault::Over { name: own.name.clone() };
            return pending(Reason::BEGIN_TIME, Cause::Reservation(fault), true);
        }
        pending(Reason::BEGIN_TIME, Cause::BeginTime { text }, false)
    }
}

fn minutes(seconds: i64) -> u32 {
    u32::try_from(seconds.max(0) / MINUTE).unwrap_or(u32::MAX)
}

fn missed(asked: Option<TimeLimit>, seconds_left: i64) -> Cause {
    Cause::Deadline { asked, minutes_left: minutes(seconds_left) }
}
