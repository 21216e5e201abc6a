//! The limits that keep an accepted job pending.

use super::in_force::{LimitInForce, LimitStage, Setter};
use super::{Amounts, Breach, Limits, Terms, Usage, WallTime};
use crate::job::{JobDesc, User};
use crate::site::Partition;
use crate::site::accounting::Limit::*;
use crate::site::accounting::Tres;
use crate::slurm::NodeSet;
use crate::slurm::number::narrow;

const QUEUED: LimitStage = LimitStage {
    qos: &[GrpJobs, GrpWall, MaxJobsPerAccount, MaxJobsPerUser, MaxWall],
    association: &[GrpJobs, GrpWall, MaxJobs, MaxWall],
};

const NODE_COUNT: LimitStage = LimitStage {
    qos: &[MaxTresPerAccount, MaxTresPerJob, MaxTresPerUser, GrpTres],
    association: &[GrpTres, MaxTresPerJob],
};

const START: LimitStage = LimitStage {
    qos: &[
        GrpTresMins,
        GrpTres,
        GrpTresRunMins,
        MaxTresMinsPerJob,
        MaxTresPerJob,
        MaxTresPerNode,
        MinTresPerJob,
        MaxTresPerAccount,
        MaxTresPerUser,
        MaxTresRunMinsPerAccount,
        MaxTresRunMinsPerUser,
    ],
    association: &[GrpTresMins, GrpTres, GrpTresRunMins, MaxTresMinsPerJob, MaxTresPerJob, MaxTresPerNode],
};

/// The most nodes that accounting lets a job be given.
#[derive(Debug, Clone, Copy)]
pub struct NodeCap<'a> {
    terms: Terms<'a>,
    rule: LimitInForce<'a>,
}

impl NodeCap<'_> {
    pub fn nodes(&self) -> u32 {
        narrow(self.rule.allowed)
    }

    /// The breach of a job that needs more.
    pub fn breach(&self, asked: u32) -> Box<Breach> {
        self.terms.breach(&self.rule, Some(asked.into()), 0)
    }
}

impl Limits<'_> {
    /// The limit on a job's nodes in a partition, as the breach of a job that has one node more.
    pub fn node_limit(&self, job: &JobDesc, user: &User, partition: &Partition) -> Option<Box<Breach>> {
        let cap = self.standing(job, user, partition, &[partition]).ok()?.first(partition).node_cap()?;
        Some(cap.breach(cap.nodes().saturating_add(1)))
    }
}

impl<'a> Terms<'a> {
    /// Job counts and wall time. A job that fails here is not compared with the nodes at all.
    pub fn check_queued(&self, time: WallTime, usage: Option<&Usage>) -> Result<(), Box<Breach>> {
        if !self.site.config.enforce.limits {
            return Ok(());
        }
        let time = WallTime { limit: time.whole.unwrap_or(time.limit), ..time };
        for rule in &self.rules(&QUEUED) {
            match rule.limit {
                GrpWall | MaxWall => {
                    let lowered = time.supplied.then(|| time.minutes().unwrap_or(u64::MAX).min(rule.allowed));
                    // Only the first QOS of a list supplies a time. Without one, `-q a,b` is free of b's MaxWall.
                    let asked = time.limit.map_or(Some(0), |_| self.charged(lowered.or(time.minutes())));
                    match rule.limit {
                        GrpWall => self.afford(rule, asked, 0)?,
                        _ => self.keep(rule, asked, 0)?,
                    }
                }
                _ => self.keep(rule, Some(1), usage.map_or(0, |usage| usage.used(self, rule)))?,
            }
        }
        Ok(())
    }

    /// It narrows the job's node range. What other jobs use plays no part in it.
    pub fn node_cap(&self) -> Option<NodeCap<'a>> {
        if !self.site.config.enforce.limits {
            return None;
        }
        let mut rules = self.rules(&NODE_COUNT);
        rules.retain(|rule| rule.tres == Some(&Tres::Node));
        let of_qos = |rule: &LimitInForce<'_>| matches!(rule.setter, Setter::Qos(_));
        let qos_has_maximum = rules.iter().any(|rule| of_qos(rule) && rule.limit != GrpTres);
        let mut cap: Option<LimitInForce<'a>> = None;
        for rule in rules {
            // The climb through the accounts ends at the first whose group limit lowers the cap.
            let settled = cap.is_some_and(|cap| !of_qos(&cap) && cap.limit == GrpTres);
            let ignored = !of_qos(&rule) && if rule.limit == GrpTres { settled } else { qos_has_maximum };
            if !ignored && cap.is_none_or(|cap| rule.allowed < cap.allowed) {
                cap = Some(rule);
            }
        }
        cap.map(|rule| NodeCap { terms: *self, rule })
    }

    /// `nodes` are those picked. If none could be, pass none, with the request's own amounts: Slurm
    /// shows a limit in preference to a lack of resources.
    pub fn check_start(
        &self,
        amounts: &Amounts<'_>,
        nodes: &NodeSet,
        time: WallTime,
        usage: Option<&Usage>,
    ) -> Result<(), Box<Breach>> {
        let time = WallTime::asked(time.limit.or(self.partition.default_time));
        for rule in &self.rules(&START) {
            let amount = self.amount(rule, amounts);
            let asked = match rule.limit.counts_minutes() && amount > 0 {
                true => self.charged(time.minutes()).map(|minutes| minutes.saturating_mul(amount)),
                false => Some(amount),
            };
            // A node that the group already holds is not counted twice.
            let shared = usage.map_or(0, |usage| usage.shared_nodes(self, rule, nodes));
            let used = usage.map_or(0, |usage| usage.used(self, rule));
            match rule.limit {
                GrpTresMins if amount > 0 => self.afford(rule, asked, used)?,
                _ => self.keep(rule, asked.map(|asked| asked.saturating_sub(shared)), used)?,
            }
        }
        Ok(())
    }

    /// A job starts while anything is left of a budget. With AccountingStorageEnforce=safe, what is left
    /// must pay for all of its time, and for the rest of the running jobs' (`used`).
    fn afford(&self, budget: &LimitInForce<'_>, asked: Option<u64>, used: u64) -> Result<(), Box<Breach>> {
        let spent = self.spent(budget.setter, budget.tres).unwrap_or(0);
        let kept = match spent >= budget.allowed {
            true => Err(self.breach(budget, asked, 0)),
            false if self.site.config.enforce.safe => self.keep(budget, asked, used.saturating_add(spent)),
            false => Ok(()),
        };
        kept.map_err(|breach| Box::new(Breach { spent, used: breach.used.saturating_sub(spent), ..*breach }))
    }

    /// The minutes that count for a time limit, which UsageFactorSafe scales.
    fn charged(&self, minutes: Option<u64>) -> Option<u64> {
        match self.qos.found().filter(|qos| qos.flags.usage_factor_safe).and_then(|qos| qos.usage_factor) {
            Some(0.0) => Some(0),
            Some(factor) => minutes.map(|minutes| (minutes as f64 * factor) as u64),
            None => minutes,
        }
    }
}
