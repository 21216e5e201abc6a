//! The limits that refuse a job. They judge the request, not what the job will be given.

use super::in_force::{LimitInForce, LimitStage, Setter};
use super::{Amounts, Breach, Terms, Usage, WallTime};
use crate::job::TimeLimit;
use crate::site::accounting::Limit::{self, *};
use crate::site::accounting::Qos;

const SUBMISSION: LimitStage = LimitStage {
    qos: &[
        MaxTresPerAccount,
        MaxTresPerUser,
        GrpTres,
        GrpSubmitJobs,
        MaxTresMinsPerJob,
        GrpTresMins,
        GrpTresRunMins,
        MaxTresRunMinsPerAccount,
        MaxTresRunMinsPerUser,
        MaxWall,
        GrpWall,
        MaxTresPerJob,
        MaxTresPerNode,
        MaxSubmitJobsPerAccount,
        MaxSubmitJobsPerUser,
        MinTresPerJob,
    ],
    association: &[
        GrpTres,
        GrpSubmitJobs,
        GrpTresMins,
        GrpTresRunMins,
        GrpWall,
        MaxTresPerJob,
        MaxTresPerNode,
        MaxSubmitJobs,
        MaxTresMinsPerJob,
        MaxWall,
    ],
};

impl Terms<'_> {
    /// `jobs` is the size of the array, or 1. A time that is unset may be supplied; where a job lists
    /// several partitions, pass the same one to each in turn.
    pub fn check_submission(
        &self,
        amounts: &Amounts<'_>,
        jobs: u32,
        time: &mut WallTime,
        usage: Option<&Usage>,
    ) -> Result<(), Box<Breach>> {
        let rules = self.rules_unless(&SUBMISSION, |qos, rule| self.overrides_at_submission(qos, rule));
        let strict = !rules.is_empty() && self.is_strict();
        for (position, rule) in rules.iter().enumerate() {
            let same = |earlier: &LimitInForce<'_>| (earlier.limit, earlier.tres) == (rule.limit, rule.tres);
            match rule.limit {
                limit if limit.counts_submissions() => {
                    self.keep(rule, Some(jobs.into()), usage.map_or(0, |usage| usage.used(self, rule)))?;
                }
                // Of the accounts above a job, only the nearest with a limit on time is asked.
                limit if limit.counts_minutes() && rules[..position].iter().any(same) => {}
                limit if limit.counts_minutes() => self.check_time(rule, amounts, time, strict)?,
                _ if strict => self.keep(rule, Some(self.amount(rule, amounts)), 0)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether a job that breaks a limit by itself is refused, and not left pending.
    fn is_strict(&self) -> bool {
        self.both_qos().next().is_none() || self.both_qos().any(|qos| qos.flags.deny_on_limit)
    }

    fn overrides_at_submission(&self, qos: &Qos, rule: &LimitInForce<'_>) -> bool {
        let sets = |qos: &Qos, limits: [Limit; 2]| {
            limits.iter().any(|&limit| qos.bounds.get(limit, rule.tres).is_some())
        };
        let pair = [GrpTres, MaxTresPerUser];
        if !self.release.group_and_user_tres_override_together || !pair.contains(&rule.limit) {
            return Self::overrides(qos, rule);
        }
        match rule.setter {
            Setter::Qos(_) => sets(qos, pair),
            // A GrpTRES that was itself set aside leaves the association's in force.
            Setter::Association(_) => {
                Self::overrides(qos, rule) && self.both_qos().find(|qos| sets(qos, pair)) == Some(qos)
            }
        }
    }

    /// Gives a job with no time the longest that the limit allows.
    fn check_time(
        &self,
        rule: &LimitInForce<'_>,
        amounts: &Amounts<'_>,
        time: &mut WallTime,
        strict: bool,
    ) -> Result<(), Box<Breach>> {
        let applies = strict
            || match (rule.tres, rule.setter) {
                (Some(_), _) => false,
                (None, Setter::Qos(_)) => true,
                (None, Setter::Association(_)) => time.limit.is_none(),
            };
        let amount = self.amount(rule, amounts);
        let Some(longest) = rule.allowed.checked_div(amount).filter(|_| applies) else { return Ok(()) };
        let longest = u32::try_from(longest).map_or(TimeLimit::Unlimited, TimeLimit::Minutes);
        let limit = match time.limit {
            None if longest == TimeLimit::Minutes(0) => {
                self.partition.max_time.map_or(TimeLimit::Unlimited, TimeLimit::Minutes)
            }
            None => longest,
            Some(limit) if time.supplied => limit.min(longest),
            Some(limit) => limit,
        };
        time.supplied |= time.limit.replace(limit).is_none();
        if strict && limit > longest {
            return Err(self.breach(rule, time.minutes().map(|minutes| minutes.saturating_mul(amount)), 0));
        }
        Ok(())
    }
}
