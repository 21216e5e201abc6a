//! What accounting could do to a job that the saved data do not tell.

use super::standing::Lookup;
use super::{Limits, Standing, Terms};
use crate::model::Doubt;
use crate::site::accounting::{Limit, Qos, Tres};
use crate::site::{Access, Partition};

impl Limits<'_> {
    pub(super) fn unchecked(
        &self,
        standing: &Standing<'_>,
        first: &Partition,
        all: &[&Partition],
    ) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        let others = all.iter().filter(|other| !std::ptr::eq(**other, first));
        for terms in std::iter::once(&first).chain(others).flat_map(|partition| standing.each(partition)) {
            terms.unchecked(&mut |doubt| {
                if !doubts.contains(&doubt) {
                    doubts.push(doubt);
                }
            });
        }
        if self.site.config.enforce.limits {
            doubts.extend(self.gaps.get_or_init(|| self.missing_columns()).iter().cloned());
        }
        doubts
    }

    fn missing_columns(&self) -> Vec<Doubt> {
        let exists = |limit: &&Limit| {
            self.release.run_minutes_per_user
                || !matches!(limit, Limit::MaxTresRunMinsPerUser | Limit::MaxTresRunMinsPerAccount)
        };
        let doubt = |file: &'static str, limits: &[Limit], other: Option<&str>| {
            let names: Vec<_> =
                limits.iter().filter(exists).map(Limit::to_string).chain(other.map(String::from)).collect();
            (!names.is_empty()).then_some(Doubt::MissingColumns { file, columns: names })
        };
        let qos = self.site.accounting.qos.as_ref();
        let qos = qos.and_then(|qos| doubt("qos.txt", &qos.missing, (!qos.has_flags).then_some("Flags")));
        qos.into_iter()
            .chain(self.associations().and_then(|all| doubt("assoc.txt", &all.missing, None)))
            .collect()
    }
}

impl Terms<'_> {
    fn unchecked(&self, note: &mut dyn FnMut(Doubt)) {
        let enforce = self.site.config.enforce;
        let has_lists = self.partition.accounts != Access::All || self.partition.qos_access != Access::All;
        if !enforce.associations && !has_lists {
            return;
        }
        let table = self.site.accounting.qos.as_ref();
        match (self.association, self.associations(), self.user) {
            (Lookup::Unknown, None, _) => note(Doubt::NoAssociations),
            (Lookup::Unknown, _, None) => note(Doubt::NoUser),
            (Lookup::Unknown, Some(all), Some(user)) if all.of_user(user).next().is_none() => {
                note(Doubt::UserNotCovered(user.to_owned()));
            }
            (Lookup::Unknown, ..) => note(Doubt::NoDefaultAccount),
            (Lookup::Found(own), Some(all), _) => {
                let matters = all.has_group_limits || all.root().is_none() || has_lists;
                if matters && !all.is_rooted(own) {
                    note(Doubt::ParentAccounts(own.account.to_string()));
                }
                if table.is_some() && (own.qos.is_none() || matches!(self.qos, Lookup::Unknown)) {
                    note(Doubt::JobQos);
                }
            }
            _ => {}
        }
        match table {
            None if enforce.limits || enforce.qos || has_lists => note(Doubt::NoQosTable),
            Some(table) if enforce.limits => {
                if let Some(name) = self.partition.qos.as_ref().filter(|name| table.get(name).is_none()) {
                    note(Doubt::PartitionQos(name.clone()));
                }
                self.unchecked_limits(note);
            }
            _ => {}
        }
    }

    fn unchecked_limits(&self, note: &mut dyn FnMut(Doubt)) {
        let limits_billing = |qos: &Qos| qos.bounds.iter().any(|bound| bound.tres == Some(Tres::Billing));
        for qos in self.both_qos().filter(|qos| qos.flags.relative && limits_billing(qos)) {
            note(Doubt::RelativeBilling(qos.name.clone()));
        }
        if self.waived().enforce_usage_threshold {
            note(Doubt::UsageThreshold);
        }
        let hidden = self.site.config.private_data.iter().any(|word| word == "usage");
        for setter in self.setters() {
            let budgets = setter.bounds().iter().filter(|bound| bound.limit.is_budget());
            for budget in budgets.filter(|budget| self.spent(setter, budget.tres.as_ref()).is_none()) {
                note(Doubt::Budget { limit: budget.limit, hidden });
            }
        }
    }
}
