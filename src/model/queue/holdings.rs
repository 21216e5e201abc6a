//! What running jobs keep from a new one, besides their CPUs, memory and GRES.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use crate::job::{JobDesc, Sharing, User};
use crate::model::Cause;
use crate::model::names::held_licenses;
use crate::site::{JobState, License, Load, OverSubscribe, Partition, Site};
use crate::slurm::{NodeId, NodeSet};

#[derive(Debug, Default)]
pub(super) struct Holdings<'a> {
    licenses: HashMap<String, u64>,
    /// Nodes with any job on them.
    occupied: NodeSet,
    /// Nodes that one job has to itself.
    whole: NodeSet,
    /// Nodes that one user has to themselves.
    owned: NodeSet,
    by_user: HashMap<Option<&'a str>, NodeSet>,
    /// Nodes with a job that shares no CPUs.
    unshared: NodeSet,
    /// By partition that oversubscribes: the nodes with a job of its own that shares.
    shared: HashMap<&'a str, NodeSet>,
}

/// How many jobs may be given the same CPUs; `None` unless this job shares them.
pub(in crate::model) fn sharers(desc: &JobDesc, partition: &Partition) -> Option<u32> {
    match partition.over_subscribe {
        OverSubscribe::Force(jobs) => Some(jobs),
        OverSubscribe::Yes(jobs @ 2..) if desc.shared == Some(Sharing::Oversubscribe) => Some(jobs),
        _ => None,
    }
}

fn sets<K: Eq + Hash>(ranges: HashMap<K, Vec<Range<NodeId>>>) -> HashMap<K, NodeSet> {
    ranges.into_iter().map(|(key, nodes)| (key, nodes.into_iter().collect())).collect()
}

/// `--exclusive=user`, or a partition's ExclusiveUser.
fn shuns_other_users(desc: &JobDesc, partition: &Partition) -> bool {
    desc.shared == Some(Sharing::User) || partition.exclusive_user
}

impl<'a> Holdings<'a> {
    pub fn of(site: &'a Site, load: &'a Load) -> Self {
        let (mut shared, mut unshared) = (HashMap::<_, Vec<Range<NodeId>>>::new(), Vec::new());
        let mut whole = Vec::new();
        let mut licenses = HashMap::<_, u64>::new();
        let (mut by_user, mut owned) = (HashMap::<_, Vec<Range<NodeId>>>::new(), Vec::new());
        for job in load.jobs.iter().filter(|job| matches!(job.state, JobState::Running | JobState::Suspended))
        {
            for license in held_licenses(job) {
                let used = licenses.entry(license.name).or_default();
                *used = used.saturating_add(license.count);
            }
            let nodes = || job.held.iter().flat_map(|held| held.nodes.ranges()).cloned();
            by_user.entry(job.user.name.as_deref()).or_default().extend(nodes());
            let Some(partition) = site.partitions_of(&job.desc).next() else { continue };
            if shuns_other_users(&job.desc, partition) {
                owned.extend(nodes());
            }
            if job.desc.shared == Some(Sharing::Exclusive) {
                whole.extend(nodes());
            }
            match sharers(&job.desc, partition) {
                None => unshared.extend(nodes()),
                Some(2..) => shared.entry(partition.name.as_str()).or_default().extend(nodes()),
                Some(_) => {}
            }
        }
        Self {
            licenses,
            occupied: by_user.values().flatten().cloned().collect(),
            whole: whole.into_iter().collect(),
            owned: owned.into_iter().collect(),
            by_user: sets(by_user),
            unshared: unshared.into_iter().collect(),
            shared: sets(shared),
        }
    }

    /// The nodes that a job may not share because of the kind of jobs on them.
    pub fn foreign_nodes(&self, desc: &JobDesc, user: &User, partition: &Partition) -> NodeSet {
        let taken = if shuns_other_users(desc, partition) { &self.occupied } else { &self.owned };
        let taken = self
            .by_user
            .get(&user.name.as_deref())
            .map_or_else(|| taken.clone(), |own| taken.difference(own));
        // Jobs that share CPUs and jobs that do not are kept on different nodes.
        if sharers(desc, partition).is_some() {
            return taken.union(&self.unshared);
        }
        let elsewhere = self.shared.iter().filter(|(name, _)| **name != partition.name);
        elsewhere.fold(taken, |taken, (_, nodes)| taken.union(nodes))
    }

    /// The nodes that the scheduler rules out as busy without counting what is free on them.
    pub fn busy(&self, wants_whole_nodes: bool) -> &NodeSet {
        if wants_whole_nodes { &self.occupied } else { &self.whole }
    }

    pub fn check_licenses(&self, asked: &[License], known: &[License]) -> Result<(), Cause> {
        for License { name, count } in asked {
            let total = known.iter().find(|known| known.name == *name).map(|known| known.count);
            if let (Some(total), Some(&used)) = (total, self.licenses.get(name))
                && count.saturating_add(used) > total
            {
                return Err(Cause::LicensesInUse { name: name.clone(), asked: *count, used, total });
            }
        }
        Ok(())
    }
}
