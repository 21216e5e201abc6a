//! `--time-min`: backfill starts a job on its least time where its whole time would keep it pending.

use super::admission::AdmittedJob;
use super::schedule::Conditions;
use super::settings::max_time;
use super::{Doubt, JobFate, Judgement, Model, Reason};
use crate::job::TimeLimit;

impl Model<'_> {
    /// As [`Self::follow`], with a second try on the job's least time if a limit stops it.
    pub(super) fn follow_with_time_min(
        &self,
        job: &mut AdmittedJob,
        now: Conditions,
        doubts: Vec<Doubt>,
    ) -> Judgement {
        let Some(least) = job.shape.desc.time_min else { return self.follow(job, now, doubts) };
        // With MaxWall=120, `--time-min=180` and no `--time` runs for 180 minutes.
        if job.time.supplied {
            job.time.limit = job.time.limit.max(Some(least));
        }
        let whole = self.follow(job, now, doubts.clone());
        let is_over_a_limit = match whole.verdict {
            JobFate::Blocked(_) => true,
            JobFate::Waits(..) => matches!(whole.cause, Some(super::Cause::Limit(_))),
            JobFate::Runs(_) | JobFate::Refused(_) => false,
        };
        if !self.site.config.backfills() || !is_over_a_limit {
            return whole;
        }
        let asked = job.time.limit.unwrap_or(TimeLimit::Unlimited);
        // With a deadline, `-t 3-0 --time-min=30` is cut only to MaxTime, and then to the deadline.
        let most = job.partitions.iter().map(|partition| max_time(partition)).max();
        if let Some(most) =
            most.filter(|&most| job.calendar.deadline.is_some() && least <= most && most < asked)
        {
            job.time = job.time.shortened(most);
            return self.follow(job, now, doubts);
        }
        job.time = job.time.shortened(least);
        let mut short = self.follow(job, now, doubts);
        match &mut short.verdict {
            JobFate::Runs(held) | JobFate::Waits(_, held) => {
                let most = || self.site.partition(&held.partition).map(max_time);
                held.time_limit = self.time_after_backfill(asked, least, most);
            }
            // squeue goes on showing what the main scheduler says of the whole time, unless accounting stops it.
            JobFate::Blocked(reason) => {
                let is_limited = matches!(short.cause, Some(super::Cause::Limit(_)));
                if matches!(whole.verdict, JobFate::Blocked(Reason::TIME_LIMIT)) && !is_limited {
                    *reason = Reason::TIME_LIMIT;
                }
            }
            JobFate::Refused(_) => return whole,
        }
        short
    }

    /// `-t 2-0 --time-min=60` under MaxTime=1-0 gets an hour or a day, by the release.
    pub(super) fn time_after_backfill(
        &self,
        asked: TimeLimit,
        least: TimeLimit,
        most: impl Fn() -> Option<TimeLimit>,
    ) -> TimeLimit {
        if self.site.config.time_min_is_soft && self.release.has_soft_time_min {
            return asked;
        }
        let most = self.release.backfill_lengthens_time_min.then(most).flatten();
        most.map_or(least, |most| asked.min(most).max(least))
    }
}
