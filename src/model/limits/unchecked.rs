//! What accounting could do to a job that the saved data do not tell.

use std::borrow::Cow;

use super::standing::Lookup;
use super::{Limits, Standing, Terms};
use crate::site::accounting::Limit;
use crate::site::{Access, Partition};

impl Limits<'_> {
    pub(super) fn unchecked(
        &self,
        standing: &Standing<'_>,
        first: &Partition,
        all: &[&Partition],
    ) -> Vec<Cow<'static, str>> {
        let mut phrases = Vec::new();
        for terms in std::iter::once(&first).chain(all).flat_map(|partition| standing.each(partition)) {
            terms.unchecked(&mut |phrase| {
                if !phrases.contains(&phrase) {
                    phrases.push(phrase);
                }
            });
        }
        if self.site.config.enforce.limits {
            phrases.extend(self.gaps.get_or_init(|| self.missing_columns()).iter().cloned().map(Cow::from));
        }
        phrases
    }

    fn missing_columns(&self) -> Vec<String> {
        let exists = |limit: &&Limit| {
            self.release.run_minutes_per_user
                || !matches!(limit, Limit::MaxTresRunMinsPerUser | Limit::MaxTresRunMinsPerAccount)
        };
        let phrase = |file: &str, limits: &[Limit], other: Option<&str>| {
            let names: Vec<_> =
                limits.iter().filter(exists).map(Limit::to_string).chain(other.map(String::from)).collect();
            (!names.is_empty()).then(|| format!("limits that {file} has no column for: {}", names.join(", ")))
        };
        let qos = self.site.accounting.qos.as_ref();
        let qos = qos.and_then(|qos| phrase("qos.txt", &qos.missing, (!qos.has_flags).then_some("Flags")));
        qos.into_iter()
            .chain(self.associations().and_then(|all| phrase("assoc.txt", &all.missing, None)))
            .collect()
    }
}

impl Terms<'_> {
    fn unchecked(&self, note: &mut dyn FnMut(Cow<'static, str>)) {
        let enforce = self.site.config.enforce;
        let has_lists = self.partition.accounts != Access::All || self.partition.qos_access != Access::All;
        if !enforce.associations && !has_lists {
            return;
        }
        let table = self.site.accounting.qos.as_ref();
        match (self.association, self.associations(), self.user) {
            (Lookup::Unknown, None, _) => {
                note("accounts and their limits: no assoc.txt for this cluster".into())
            }
            (Lookup::Unknown, _, None) => note("accounts and their limits: the user is not known".into()),
            (Lookup::Unknown, Some(all), Some(user)) if all.of_user(user).next().is_none() => {
                note(format!("accounts and their limits: assoc.txt does not cover `{user}`").into());
            }
            (Lookup::Unknown, ..) => {
                note("accounts and their limits: users.txt gives no default account".into())
            }
            (Lookup::Found(own), Some(all), _) => {
                let matters = all.has_group_limits || all.root().is_none() || has_lists;
                if matters && !all.is_rooted(own) {
                    note(
                        format!("the accounts above `{}`: assoc.txt does not name them", own.account).into(),
                    );
                }
                if table.is_some() && (own.qos.is_none() || matches!(self.qos, Lookup::Unknown)) {
                    note("the job's QOS: qos.txt lacks it, or assoc.txt its QOS or Def QOS column".into());
                }
            }
            _ => {}
        }
        match table {
            None if enforce.limits || enforce.qos || has_lists => {
                note("QOS and their limits: no qos.txt".into())
            }
            Some(table) if enforce.limits => {
                if let Some(name) = self.partition.qos.as_ref().filter(|name| table.get(name).is_none()) {
                    note(format!("the partition's QOS `{name}`: qos.txt does not list it").into());
                }
                self.unchecked_limits(note);
            }
            _ => {}
        }
    }

    fn unchecked_limits(&self, note: &mut dyn FnMut(Cow<'static, str>)) {
        for qos in self.both_qos().filter(|qos| qos.flags.relative) {
            note(format!("the limits of QOS `{}`, which are percentages", qos.name).into());
        }
        if self.waived().enforce_usage_threshold {
            note("the usage threshold of the job's QOS".into());
        }
        let limits = self.setters().flat_map(|setter| setter.bounds().iter()).map(|bound| bound.limit);
        for budget in limits.filter(|limit| matches!(limit, Limit::GrpTresMins | Limit::GrpWall)) {
            note(format!("how much of {budget} earlier jobs have spent").into());
        }
    }
}
