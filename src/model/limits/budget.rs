//! What is left of the budgets that a job draws on.

use super::Limits;
use super::in_force::LimitStage;
use crate::job::{JobDesc, User};
use crate::site::accounting::{Limit, Tres};

const BUDGETS: LimitStage = LimitStage { qos: &[Limit::GrpTresMins], association: &[Limit::GrpTresMins] };

impl Limits<'_> {
    /// Of the tightest budget on a resource whose use is known, once running jobs have used all their time.
    pub fn minutes_left(&self, job: &JobDesc, user: &User, partition: &str, tres: &Tres) -> Option<u64> {
        if !self.site.config.enforce.limits {
            return None;
        }
        let partition = self.site.partition(partition)?;
        let terms = self.standing(job, user, partition, &[partition]).ok()?.first(partition);
        let budgets = terms.rules(&BUDGETS).into_iter().filter(|rule| rule.tres == Some(tres));
        let left = budgets.filter_map(|rule| {
            let running = self.usage().map_or(0, |usage| usage.used(&terms, &rule));
            Some(rule.allowed.saturating_sub(terms.spent(rule.setter, rule.tres)?).saturating_sub(running))
        });
        left.min()
    }
}
