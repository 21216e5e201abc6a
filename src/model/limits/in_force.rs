//! Which limits bind a job. For each limit and resource the first definition wins, even if it is looser:
//! the partition's QOS, the job's QOS, then its association.

use smallvec::SmallVec;

use super::standing::Lookup;
use super::{Amounts, Breach, SetBy, Terms};
use crate::site::accounting::{Association, Bound, Bounds, Limit, Qos, Tres};

#[derive(Debug, Clone, Copy)]
pub(super) enum Setter<'a> {
    Qos(&'a Qos),
    Association(&'a Association),
}

impl<'a> Setter<'a> {
    pub fn bounds(self) -> &'a Bounds {
        match self {
            Self::Qos(qos) => &qos.bounds,
            Self::Association(association) => &association.bounds,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct LimitInForce<'a> {
    pub setter: Setter<'a>,
    pub limit: Limit,
    pub tres: Option<&'a Tres>,
    pub allowed: u64,
}

/// The limits that one stage tests, in its order. That order decides which reason a job shows.
pub(super) struct LimitStage {
    pub qos: &'static [Limit],
    pub association: &'static [Limit],
}

pub(super) type LimitsInForce<'a> = SmallVec<[LimitInForce<'a>; 8]>;

impl<'a> Terms<'a> {
    /// The partition's QOS and the job's, the one that prevails first.
    pub(super) fn both_qos(&self) -> impl Iterator<Item = &'a Qos> + Clone + use<'a> {
        let table = self.site.accounting.qos.as_ref();
        let own = self.qos.found();
        let partition = table.zip(self.partition.qos.as_deref()).and_then(|(table, name)| table.get(name));
        let partition = partition.filter(|qos| own.is_none_or(|own| own.name != qos.name));
        let order = if self.waived().over_part_qos { [own, partition] } else { [partition, own] };
        order.into_iter().flatten()
    }

    /// Everything whose limits this job counts against, whether or not they bind it.
    pub(super) fn setters(&self) -> impl Iterator<Item = Setter<'a>> + use<'a> {
        self.both_qos().map(Setter::Qos).chain(self.lineage().map(Setter::Association))
    }

    pub(super) fn rules(&self, stage: &LimitStage) -> LimitsInForce<'a> {
        self.rules_unless(stage, Self::overrides)
    }

    /// `overridden` says whether a QOS sets aside a limit that comes after it.
    pub(super) fn rules_unless(
        &self,
        stage: &LimitStage,
        overridden: impl Fn(&Qos, &LimitInForce<'a>) -> bool,
    ) -> LimitsInForce<'a> {
        let mut rules = LimitsInForce::new();
        if !self.site.config.enforce.limits {
            return rules;
        }
        let both = self.both_qos();
        let factor = both.clone().find_map(|qos| qos.limit_factor).filter(|factor| *factor > 0.0);
        let own = self.association.found().map(|own| own.id);
        for (position, setter) in self.setters().enumerate() {
            let (order, is_above) = match setter {
                Setter::Qos(_) => (stage.qos, false),
                Setter::Association(association) => (stage.association, Some(association.id) != own),
            };
            let start = rules.len();
            for bound in setter.bounds().iter().filter(|bound| order.contains(&bound.limit)) {
                let allowed = self.allowed(setter, bound, factor);
                let rule = LimitInForce { setter, limit: bound.limit, tres: bound.tres.as_ref(), allowed };
                if (bound.limit.is_group() || !is_above)
                    && self.is_certain(&rule)
                    && !both.clone().take(position).any(|qos| overridden(qos, &rule))
                {
                    rules.push(rule);
                }
            }
            rules[start..].sort_by_key(|rule| order.iter().position(|&limit| limit == rule.limit));
        }
        rules
    }

    pub(super) fn overrides(qos: &Qos, rule: &LimitInForce<'_>) -> bool {
        let sets = |limit| qos.bounds.get(limit, rule.tres).is_some();
        match rule.limit {
            Limit::MaxJobs => sets(Limit::MaxJobsPerUser) || sets(Limit::MaxJobsPerAccount),
            Limit::MaxSubmitJobs => sets(Limit::MaxSubmitJobsPerUser) || sets(Limit::MaxSubmitJobsPerAccount),
            limit => sets(limit),
        }
    }

    fn allowed(&self, setter: Setter<'_>, bound: &Bound, limit_factor: Option<f64>) -> u64 {
        match (setter, bound.limit, limit_factor) {
            (Setter::Association(_), Limit::GrpTres | Limit::MaxTresPerJob, Some(factor)) => {
                (bound.value as f64 * factor) as u64
            }
            (Setter::Qos(qos), ..) if qos.flags.relative => {
                bound.tres.as_ref().map_or(bound.value, |tres| self.share(qos, tres, bound.value))
            }
            _ => bound.value,
        }
    }

    /// False for a limit that a QOS which is not known could set aside.
    fn is_certain(&self, rule: &LimitInForce<'_>) -> bool {
        let per_holder = matches!(rule.limit, Limit::MaxTresRunMinsPerUser | Limit::MaxTresRunMinsPerAccount);
        if per_holder && !self.release.run_minutes_per_user {
            return false;
        }
        match (rule.setter, self.qos, &self.site.accounting.qos) {
            (Setter::Qos(qos), ..) if qos.flags.relative && rule.tres == Some(&Tres::Billing) => false,
            (_, Lookup::Unknown, None) | (Setter::Association(_), Lookup::Unknown, _) => false,
            (_, Lookup::Unknown, Some(table)) => {
                !table.all.iter().any(|qos| qos.flags.over_part_qos && Self::overrides(qos, rule))
            }
            _ => true,
        }
    }

    /// What earlier jobs have spent of a budget, if that is known.
    pub(super) fn spent(&self, setter: Setter<'_>, tres: Option<&Tres>) -> Option<u64> {
        let spending = &self.site.accounting.spending;
        match setter {
            Setter::Qos(qos) => spending.of_qos(&qos.name, tres),
            Setter::Association(association) => spending.of_association(association, tres),
        }
    }

    /// How much of a rule's resource the job has: on each node for a per-node limit, otherwise in all.
    pub(super) fn amount(&self, rule: &LimitInForce<'_>, amounts: &Amounts<'_>) -> u64 {
        let total = rule.tres.map_or(1, |tres| amounts.of(tres, &self.site.config));
        if rule.limit == Limit::MaxTresPerNode { total / amounts.nodes.max(1) } else { total }
    }

    /// `asked` is `None` for a time without end. A job that asks for none of a resource keeps any maximum.
    pub(super) fn keep(
        &self,
        rule: &LimitInForce<'_>,
        asked: Option<u64>,
        used: u64,
    ) -> Result<(), Box<Breach>> {
        let kept = match asked {
            None => false,
            Some(asked) if rule.limit == Limit::MinTresPerJob => asked >= rule.allowed,
            Some(asked) => asked == 0 || asked.saturating_add(used) <= rule.allowed,
        };
        if kept { Ok(()) } else { Err(self.breach(rule, asked, used)) }
    }

    pub(super) fn breach(&self, rule: &LimitInForce<'_>, asked: Option<u64>, used: u64) -> Box<Breach> {
        let set_by = match rule.setter {
            Setter::Qos(qos) if self.qos() == Some(&qos.name) => SetBy::Qos(qos.name.clone()),
            Setter::Qos(qos) => {
                SetBy::PartitionQos { qos: qos.name.clone(), partition: self.partition.name.clone() }
            }
            Setter::Association(association) => {
                let Association { account, user, partition, .. } = self.origin(association, rule);
                let (account, partition) = (account.clone(), partition.clone());
                match user.clone() {
                    Some(user) => SetBy::User { user, account, partition },
                    None => SetBy::Account(account),
                }
            }
        };
        Box::new(Breach {
            limit: rule.limit,
            tres: rule.tres.cloned(),
            set_by,
            asked,
            used,
            spent: 0,
            allowed: rule.allowed,
        })
    }

    /// The highest association that an inherited limit comes down from unchanged.
    fn origin<'s>(&self, association: &'s Association, rule: &LimitInForce<'_>) -> &'s Association
    where
        'a: 's,
    {
        let value = |association: &Association| association.bounds.get(rule.limit, rule.tres);
        let same =
            self.lineage().take_while(|above| !rule.limit.is_group() && value(above) == value(association));
        same.last().unwrap_or(association)
    }
}
