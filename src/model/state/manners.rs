//! Which jobs may be on one node together, however much is free there.

use crate::job::{JobDesc, Sharing, User};
use crate::site::{OverSubscribe, Partition, Site};

#[derive(Debug, Clone, Copy)]
pub struct Manners<'a> {
    user: Option<&'a str>,
    /// `--exclusive=user`, or a partition's ExclusiveUser.
    shuns_other_users: bool,
    label: Option<&'a str>,
    /// Whether its nodes take its MCS label.
    shuns_other_labels: bool,
    /// `--exclusive=topo`, or a partition's ExclusiveTopo.
    pub(super) keeps_block: bool,
    pub(super) partition: &'a Partition,
    /// How many jobs may be given the same CPUs; `None` unless it shares them.
    pub sharers: Option<u32>,
}

pub fn sharers(desc: &JobDesc, partition: &Partition) -> Option<u32> {
    match partition.over_subscribe {
        OverSubscribe::Force(jobs) => Some(jobs),
        OverSubscribe::Yes(jobs @ 2..) if desc.shared == Some(Sharing::Oversubscribe) => Some(jobs),
        _ => None,
    }
}

impl<'a> Manners<'a> {
    pub fn of(
        site: &Site,
        desc: &JobDesc,
        user: &'a User,
        label: Option<&'a str>,
        partition: &'a Partition,
    ) -> Self {
        let mcs = &site.config.scheduling.mcs;
        let selects = mcs.labels.is_some() && mcs.select.unwrap_or(desc.shared == Some(Sharing::Mcs));
        Self {
            user: user.name.as_deref(),
            shuns_other_users: desc.shared == Some(Sharing::User) || partition.exclusive_user,
            label,
            shuns_other_labels: selects && label.is_some(),
            keeps_block: desc.shared == Some(Sharing::Topology) || partition.exclusive_topology,
            partition,
            sharers: sharers(desc, partition),
        }
    }

    pub fn is_choosy(&self) -> bool {
        self.shuns_other_users || self.shuns_other_labels || self.keeps_block || self.sharers.is_some()
    }

    /// Such jobs do not preempt each other either.
    pub fn is_stranger_to(&self, other: &Self) -> bool {
        (self.shuns_other_users || other.shuns_other_users) && self.user != other.user
            || (self.shuns_other_labels || other.shuns_other_labels) && self.label != other.label
    }

    /// Whether a job that is on a node keeps this one off it.
    pub fn is_barred_by(&self, tenant: &Self) -> bool {
        // Jobs that share CPUs and jobs that do not are kept on different nodes.
        let mixes = match self.sharers {
            Some(_) => tenant.sharers.is_none(),
            None => tenant.sharers > Some(1) && tenant.partition.name != self.partition.name,
        };
        mixes || self.is_stranger_to(tenant)
    }
}
