//! One job in one partition under one QOS, and whether the partition lets it in.

use super::standing::Lookup;
use crate::model::Cause;
use crate::site::accounting::{Association, Associations, Qos, QosFlags};
use crate::site::{Access, EnforcePartLimits, Partition, Site};
use crate::slurm::Release;

#[derive(Debug, Clone, Copy)]
pub struct Terms<'a> {
    pub(super) site: &'a Site,
    pub(super) release: &'static Release,
    pub(super) partition: &'a Partition,
    pub(super) user: Option<&'a str>,
    pub(super) account: Option<&'a str>,
    pub(super) association: Lookup<&'a Association>,
    pub(super) qos: Lookup<&'a Qos>,
}

impl<'a> Terms<'a> {
    pub fn account(&self) -> Option<&'a str> {
        self.account
    }

    pub fn qos(&self) -> Option<&'a str> {
        self.qos.found().map(|qos| qos.name.as_str())
    }

    /// The flags of the job's QOS, whose `partition_*` each waive a limit of the partition.
    pub fn waived(&self) -> QosFlags {
        self.qos.found().map(|qos| qos.flags).unwrap_or_default()
    }

    /// AllowQos and DenyQos.
    #[inline]
    pub fn admit_qos(&self) -> Result<(), Cause> {
        if matches!(self.partition.qos_access, Access::All) { Ok(()) } else { self.check_qos_list() }
    }

    fn check_qos_list(&self) -> Result<(), Cause> {
        let names = |list: &[String]| {
            list.iter().any(|name| self.qos().is_some_and(|qos| qos.eq_ignore_ascii_case(name)))
        };
        let admitted = match &self.partition.qos_access {
            // With no QOS to name, a list of them is ignored.
            _ if matches!(self.qos, Lookup::Unknown) || self.site.accounting.qos.is_none() => true,
            Access::All => true,
            Access::Allow(list) => names(list),
            Access::Deny(list) => !names(list),
        };
        let denied = || Cause::QosDenied {
            partition: self.partition.name.clone(),
            qos: self.qos().map(str::to_owned),
            list: self.partition.qos_access.clone(),
        };
        admitted.then_some(()).ok_or_else(denied)
    }

    /// AllowAccounts and DenyAccounts.
    #[inline]
    pub fn admit_account(&self) -> Result<(), Cause> {
        if matches!(self.partition.accounts, Access::All) { Ok(()) } else { self.check_account_list() }
    }

    fn check_account_list(&self) -> Result<(), Cause> {
        let is_unproven =
            matches!(self.association, Lookup::Absent) && !self.release.account_lists_follow_tree;
        let admitted = match &self.partition.accounts {
            Access::All => None,
            // An account that no association stands behind is not taken on trust.
            Access::Allow(_) if is_unproven => Some(false),
            Access::Deny(_)
                if is_unproven && self.site.config.enforce_part_limits == EnforcePartLimits::No =>
            {
                None
            }
            Access::Allow(list) => self.is_listed(list),
            Access::Deny(list) => self.is_listed(list).map(|listed| !listed),
        };
        let account = || self.account.filter(|_| !is_unproven).map(str::to_owned);
        let denied = || Cause::AccountDenied {
            partition: self.partition.name.clone(),
            account: account(),
            list: self.partition.accounts.clone(),
        };
        admitted.unwrap_or(true).then_some(()).ok_or_else(denied)
    }

    /// Whether a list covers the job's account; `None` if the list has no effect, or none that is known.
    fn is_listed(&self, list: &[String]) -> Option<bool> {
        if !self.release.account_lists_follow_tree {
            let known = self.account.is_some() || !matches!(self.association, Lookup::Unknown);
            return known.then(|| list.iter().any(|name| Some(name.as_str()) == self.account));
        }
        if !self.site.config.enforce.associations {
            return None;
        }
        let names = |account: &str| list.iter().any(|name| name.eq_ignore_ascii_case(account));
        if names(self.account?) || self.lineage().any(|above| names(&above.account)) {
            return Some(true);
        }
        // Slurm drops the names that are no account, and a list with none left.
        let associations = self.associations()?;
        let exists = list.iter().any(|name| associations.account(name).is_some());
        (exists && associations.is_rooted(self.association.found()?)).then_some(false)
    }

    pub(super) fn associations(&self) -> Option<&'a Associations> {
        self.site.accounting.associations.as_ref()
    }

    /// The job's association and every account above it.
    pub(super) fn lineage(&self) -> impl Iterator<Item = &'a Association> + use<'a> {
        self.associations().zip(self.association.found()).into_iter().flat_map(|(all, own)| all.lineage(own))
    }
}
