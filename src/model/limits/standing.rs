//! Which association and QOS a job runs under.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::{Limits, Terms};
use crate::job::{JobDesc, User};
use crate::model::{Cause, Doubt, FieldFault};
use crate::site::Partition;
use crate::site::accounting::{Association, Qos};
use crate::slurm::{SlurmError, list};

/// A refusal of the job's account or QOS.
#[derive(Debug, Clone, PartialEq)]
pub struct Denial {
    pub error: SlurmError,
    pub cause: Cause,
}

/// What the saved data say of something that the controller would look up.
#[derive(Debug, Clone, Copy)]
pub(super) enum Lookup<T> {
    Found(T),
    Absent,
    Unknown,
}

impl<T> Lookup<T> {
    pub fn found(self) -> Option<T> {
        match self {
            Self::Found(found) => Some(found),
            Self::Absent | Self::Unknown => None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Standing<'a> {
    first: Terms<'a>,
    /// The job's other QOS, by descending priority.
    others: Vec<&'a Qos>,
    /// What could change the answer and was not available.
    pub unchecked: Vec<Doubt>,
}

impl<'a> Standing<'a> {
    /// The terms in a partition under each of the job's QOS, in the order in which they are tried.
    pub fn each(&self, partition: &'a Partition) -> impl Iterator<Item = Terms<'a>> + use<'a, '_> {
        let first = self.first(partition);
        std::iter::once(first)
            .chain(self.others.iter().map(move |qos| Terms { qos: Lookup::Found(qos), ..first }))
    }

    /// The first of [`Self::each`], which alone is held against the limits at submission.
    pub fn first(&self, partition: &'a Partition) -> Terms<'a> {
        Terms { partition, ..self.first }
    }
}

impl<'a> Limits<'a> {
    /// `first` is the partition that names the association, and `all` those that the job lists.
    pub fn standing<'j>(
        &self,
        job: &'j JobDesc,
        user: &'j User,
        first: &'j Partition,
        all: &[&'j Partition],
    ) -> Result<Standing<'j>, Denial>
    where
        'a: 'j,
    {
        let user = user.name.as_deref();
        let association = self.association(user, job.account.as_deref(), first)?;
        let own = association.found();
        if let Some((user, own)) =
            user.zip(own).filter(|_| !matches!(all, [only] if std::ptr::eq(*only, first)))
        {
            self.one_association(user, own, all)?;
        }
        let account = own.map(|own| own.account.as_str()).or(job.account.as_deref());
        let (site, release) = (self.site, self.release);
        let (qos, others) = match job.qos.as_deref().or_else(|| self.default_qos(association)) {
            Some(list) if list.contains(',') && release.several_qos => {
                match self.listed_qos(list, job, own).map(Vec::into_iter) {
                    Ok(mut listed) => {
                        (listed.next().map_or(Lookup::Unknown, Lookup::Found), listed.collect())
                    }
                    Err(denial) if site.config.enforce.qos => return Err(denial),
                    // A bad list is taken for one name that no QOS has.
                    Err(_) => (Lookup::Absent, Vec::new()),
                }
            }
            Some(name) => (self.job_qos(name, job, own)?, Vec::new()),
            None => (Lookup::Unknown, Vec::new()),
        };
        let terms = Terms { site, release, partition: first, user, account, association, qos };
        let mut standing = Standing { first: terms, others, unchecked: Vec::new() };
        if self.has_database() {
            standing.unchecked = self.unchecked(&standing, first, all);
        }
        Ok(standing)
    }

    /// A user's accounts by name, the default one first.
    pub fn accounts(&self, user: &User) -> Vec<&'a str> {
        let default = user.name.as_deref().and_then(|user| self.site.accounting.default_account(user));
        let mut accounts: Vec<_> = self.memberships(user).map(|own| own.account.as_str()).collect();
        accounts.sort_unstable_by_key(|&account| (Some(account) != default, account));
        accounts.dedup();
        accounts
    }

    /// The QOS that a user may use with an account, or with any.
    pub fn granted(&self, user: &User, account: Option<&str>) -> BTreeSet<&'a str> {
        let own = self.memberships(user).filter(|own| account.is_none_or(|account| own.account == account));
        let mut granted = BTreeSet::new();
        // Most accounts have the list of the one before.
        let mut last = None;
        for list in own.filter_map(|own| own.qos.as_ref()).filter(|&list| last.replace(list) != Some(list)) {
            granted.extend(list.iter().map(String::as_str));
        }
        granted
    }

    fn memberships<'u>(&self, user: &'u User) -> impl Iterator<Item = &'a Association> + use<'a, 'u> {
        user.name.as_deref().zip(self.associations()).into_iter().flat_map(|(user, all)| all.of_user(user))
    }

    fn association(
        &self,
        user: Option<&str>,
        account: Option<&str>,
        partition: &Partition,
    ) -> Result<Lookup<&'a Association>, Denial> {
        if !self.has_database() {
            return Ok(Lookup::Absent);
        }
        let Some((user, associations)) = user.zip(self.associations()) else { return Ok(Lookup::Unknown) };
        let listed = associations.of_user(user).next().is_some();
        let default = || self.site.accounting.default_account(user);
        let account = account.or_else(default);
        if if listed { account.is_none() } else { !associations.lists_everyone() } {
            return Ok(Lookup::Unknown);
        }
        let find = |account: Option<&str>| associations.find(user, account?, &partition.name);
        match find(account) {
            Some(own) => Ok(Lookup::Found(own)),
            // Where associations are not enforced, a wrong account quietly becomes the default one.
            None if !self.site.config.enforce.associations => {
                Ok(find(default()).map_or(Lookup::Absent, Lookup::Found))
            }
            None => Err(Denial {
                error: SlurmError::InvalidAccount,
                cause: Cause::NoAssociation {
                    user: user.to_owned(),
                    account: account.map(str::to_owned),
                    partition: partition.name.clone(),
                },
            }),
        }
    }

    /// Every listed partition must lead to the same association.
    fn one_association(&self, user: &str, own: &Association, all: &[&Partition]) -> Result<(), Denial> {
        let id_in =
            |partition: &Partition| Some(self.associations()?.find(user, &own.account, &partition.name)?.id);
        match all.iter().find(|partition| id_in(partition) != Some(own.id)) {
            None => Ok(()),
            Some(other) => Err(Denial {
                error: SlurmError::PartitionAssociation,
                cause: Cause::PartitionAssociation {
                    account: own.account.clone(),
                    partition: own.partition.as_ref().unwrap_or(&other.name).clone(),
                },
            }),
        }
    }

    /// `None` where the saved data do not tell.
    fn default_qos(&self, association: Lookup<&'a Association>) -> Option<&'a str> {
        let root = || self.associations()?.root()?.default_qos.as_deref();
        let fallback = || root().unwrap_or("normal");
        let own = match association {
            Lookup::Found(own) => own,
            Lookup::Absent => return Some(fallback()),
            Lookup::Unknown => return None,
        };
        match (own.qos.as_deref(), &own.default_qos) {
            (Some([only]), _) => Some(only),
            (granted, Some(default)) if granted.is_none_or(|granted| granted.contains(default)) => {
                Some(default)
            }
            (None, _) => None,
            (Some(_), _) => self.associations()?.has_default_qos.then(fallback),
        }
    }

    fn job_qos(
        &self,
        name: &str,
        job: &JobDesc,
        own: Option<&Association>,
    ) -> Result<Lookup<&'a Qos>, Denial> {
        let deny = |cause| Err(Denial { error: SlurmError::InvalidQos, cause });
        let enforced = self.site.config.enforce.qos;
        let granted = own.and_then(|own| own.qos.as_ref());
        let is_granted =
            granted.is_some_and(|granted| granted.iter().any(|granted| granted.eq_ignore_ascii_case(name)));
        let qos = match (&self.site.accounting.qos, self.qos(name)) {
            (_, Some(qos)) => Lookup::Found(qos),
            (None, _) if self.has_database() => Lookup::Unknown,
            // It must exist, so qos.txt is only a part of the list.
            _ if is_granted => Lookup::Unknown,
            _ if enforced => return deny(Cause::UnknownQos { name: name.to_owned() }),
            _ => Lookup::Absent,
        };
        if let Some(Association { account, qos: Some(granted), .. }) = own
            && enforced
            && !is_granted
        {
            let (qos, account, granted) = (name.to_owned(), account.clone(), granted.clone());
            return deny(Cause::QosNotGranted { qos, account, granted });
        }
        let flags = qos.found().map(|qos| qos.flags).unwrap_or_default();
        let is_own =
            |partition: &Partition| partition.qos.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name));
        if flags.relative && self.site.partitions.iter().any(is_own) {
            return deny(Cause::Field(FieldFault::RelativeQos(name.to_owned())));
        }
        if flags.requires_reservation && job.reservation.is_none() {
            return deny(Cause::QosNeedsReservation { qos: name.to_owned() });
        }
        Ok(qos)
    }

    /// A list must name two or more, and each must exist.
    /// Empty where the QOS were not saved.
    fn listed_qos(
        &self,
        list: &str,
        job: &JobDesc,
        own: Option<&Association>,
    ) -> Result<Vec<&'a Qos>, Denial> {
        let unknown = |name: &str| Denial {
            error: SlurmError::InvalidQos,
            cause: Cause::UnknownQos { name: name.to_owned() },
        };
        let mut listed: Vec<&Qos> = Vec::new();
        for name in list::items(list) {
            match self.job_qos(name, job, own)? {
                Lookup::Found(qos) if listed.contains(&qos) => {}
                Lookup::Found(qos) => listed.push(qos),
                Lookup::Absent => return Err(unknown(name)),
                Lookup::Unknown => return Ok(Vec::new()),
            }
        }
        if listed.len() < 2 {
            return Err(unknown(list));
        }
        listed.sort_by_key(|qos| Reverse(qos.priority));
        Ok(listed)
    }
}
