//! What could change an answer, but is outside the model.

use super::admission::AdmittedJob;
use super::{Doubt, Model};
use crate::site::Partition;

impl Model<'_> {
    pub(super) fn note_unmodelled(&self, job: &AdmittedJob, unchecked: &mut Vec<Doubt>) {
        let config = &self.site.config;
        let any = |test: fn(&Partition) -> bool| job.partitions.iter().any(|partition| test(partition));
        let notes = [
            (self.doubts_topology(job), Doubt::Topology),
            (
                job.user.groups.is_none()
                    && !job.user.is_root()
                    && any(|partition| partition.allow_groups.is_some()),
                Doubt::Groups,
            ),
            (
                self.site.origin.host.is_none() && any(|partition| partition.alloc_nodes.is_some()),
                Doubt::SubmitHost,
            ),
            (config.enforce.wckeys, Doubt::WcKey),
        ];
        unchecked.extend(notes.into_iter().filter_map(|(applies, doubt)| applies.then_some(doubt)));
    }
}
