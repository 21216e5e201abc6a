//! What running jobs keep from a new one, besides their CPUs, memory and GRES.

use std::collections::HashMap;
use std::ops::Range;

use crate::job::{JobDesc, Sharing, User};
use crate::model::Cause;
use crate::model::names::held_licenses;
use crate::site::{JobState, License, Load, Partition, Site};
use crate::slurm::{NodeId, NodeSet};

#[derive(Debug, Default)]
pub(super) struct Holdings<'a> {
    licenses: HashMap<String, u64>,
    /// Nodes with any job on them.
    pub occupied: NodeSet,
    /// Nodes that one user has to themselves.
    owned: NodeSet,
    by_user: HashMap<Option<&'a str>, NodeSet>,
}

/// `--exclusive=user`, or a partition's ExclusiveUser.
fn shuns_other_users(desc: &JobDesc, partition: &Partition) -> bool {
    desc.shared == Some(Sharing::User) || partition.exclusive_user
}

impl<'a> Holdings<'a> {
    pub fn of(site: &'a Site, load: &'a Load) -> Self {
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
            if site.partitions_of(&job.desc).any(|partition| shuns_other_users(&job.desc, partition)) {
                owned.extend(nodes());
            }
        }
        Self {
            licenses,
            occupied: by_user.values().flatten().cloned().collect(),
            owned: owned.into_iter().collect(),
            by_user: by_user.into_iter().map(|(user, nodes)| (user, nodes.into_iter().collect())).collect(),
        }
    }

    /// The nodes that a job may not share because of whose jobs are on them.
    pub fn foreign_nodes(&self, desc: &JobDesc, user: &User, partition: &Partition) -> NodeSet {
        let taken = if shuns_other_users(desc, partition) { &self.occupied } else { &self.owned };
        self.by_user.get(&user.name.as_deref()).map_or_else(|| taken.clone(), |own| taken.difference(own))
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
