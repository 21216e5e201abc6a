//! What could change an answer, but is outside the model.

use super::admission::AdmittedJob;
use super::{Doubt, Model};
use crate::site::Partition;

impl Model<'_> {
    pub(super) fn note_unmodelled(&self, job: &AdmittedJob, unchecked: &mut Vec<Doubt>) {
        let any = |test: fn(&Partition) -> bool| job.partitions.iter().any(|partition| test(partition));
        if self.doubts_topology(job) {
            unchecked.push(Doubt::Topology);
        }
        if job.user.groups.is_none()
            && any(|partition| partition.allow_groups.is_some())
            && !job.user.is_root()
        {
            unchecked.push(Doubt::Groups);
        }
        if self.site.origin.host.is_none() && any(|partition| partition.alloc_nodes.is_some()) {
            unchecked.push(Doubt::SubmitHost);
        }
        if self.site.config.enforce.wckeys {
            unchecked.push(Doubt::WcKey);
        }
    }
}
