//! What is left of the budgets that a job draws on.

use super::Limits;
use super::in_force::LimitStage;
use crate::job::{JobDesc, User};
use crate::site::accounting::{Limit, Tres};

const BUDGETS: LimitStage = LimitStage { qos: &[Limit::GrpTresMins], association: &[Limit::GrpTresMins] };

impl Limits<'_> {
    /// Of the tightest budget on billing whose use is known.
    pub fn billing_minutes_left(&self, job: &JobDesc, user: &User, partition: &str) -> Option<u64> {
        if !self.site.config.enforce.limits {
            return None;
        }
        let partition = self.site.partition(partition)?;
        let terms = self.standing(job, user, partition, &[partition]).ok()?.first(partition);
        let budgets = terms.rules(&BUDGETS).into_iter().filter(|rule| rule.tres == Some(&Tres::Billing));
        budgets
            .filter_map(|rule| Some(rule.allowed.saturating_sub(terms.spent(rule.setter, rule.tres)?)))
            .min()
    }
}
