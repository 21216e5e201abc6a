//! The limits that keep an accepted job pending.

use super::in_force::{Rule, Setter, Stage};
use super::{Amounts, Breach, Terms, Usage, WallTime};
use crate::site::accounting::Limit::*;
use crate::site::accounting::Tres;
use crate::slurm::NodeSet;
use crate::slurm::number::narrow;

const QUEUED: Stage = Stage {
    qos: &[GrpJobs, GrpWall, MaxJobsPerAccount, MaxJobsPerUser, MaxWall],
    association: &[GrpJobs, GrpWall, MaxJobs, MaxWall],
};

const NODE_COUNT: Stage = Stage {
    qos: &[MaxTresPerAccount, MaxTresPerJob, MaxTresPerUser, GrpTres],
    association: &[GrpTres, MaxTresPerJob],
};

const START: Stage = Stage {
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
    rule: Rule<'a>,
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

impl<'a> Terms<'a> {
    /// Job counts and wall time. A job that fails here is not compared with the nodes at all.
    pub fn check_queued(&self, time: WallTime, usage: Option<&Usage<'_>>) -> Result<(), Box<Breach>> {
        if !self.site.config.enforce.limits {
            return Ok(());
        }
        for rule in &self.rules(&QUEUED) {
            match rule.limit {
                GrpWall if self.may_overspend(rule) => {}
                GrpWall | MaxWall => {
                    let minutes = time.minutes();
                    let lowered = time.supplied.then(|| minutes.unwrap_or(u64::MAX).min(rule.allowed));
                    let asked = self.charged(lowered.or(minutes));
                    if rule.limit == GrpWall && rule.allowed == 0 {
                        return Err(self.breach(rule, minutes, 0));
                    }
                    self.keep(rule, asked, 0)?;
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
        let of_qos = |rule: &Rule<'_>| matches!(rule.setter, Setter::Qos(_));
        let qos_has_maximum = rules.iter().any(|rule| of_qos(rule) && rule.limit != GrpTres);
        let mut cap: Option<Rule<'a>> = None;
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
        usage: Option<&Usage<'_>>,
    ) -> Result<(), Box<Breach>> {
        let time = WallTime::asked(time.limit.or(self.partition.default_time));
        for rule in
            self.rules(&START).iter().filter(|rule| rule.limit != GrpTresMins || !self.may_overspend(rule))
        {
            let amount = self.amount(rule, amounts);
            let asked = match rule.limit.counts_minutes() && amount > 0 {
                true => self.charged(time.minutes()).map(|minutes| minutes.saturating_mul(amount)),
                false => Some(amount),
            };
            // A node that the group already holds is not counted twice.
            let shared = usage.map_or(0, |usage| usage.shared_nodes(self, rule, nodes));
            let used = usage.map_or(0, |usage| usage.used(self, rule));
            self.keep(rule, asked.map(|asked| asked.saturating_sub(shared)), used)?;
        }
        Ok(())
    }

    /// Without AccountingStorageEnforce=safe, a job starts while anything is left of a budget.
    fn may_overspend(&self, budget: &Rule<'_>) -> bool {
        !self.site.config.enforce.safe && budget.allowed > 0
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
