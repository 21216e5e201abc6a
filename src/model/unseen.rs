//! What could change an answer, but is outside the model.

use super::admission::Job;
use super::schedule::Conditions;
use super::{Doubt, Model, queue};
use crate::site::Partition;

impl Model<'_> {
    pub(super) fn note_unmodelled(&self, job: &Job, now: Conditions, unchecked: &mut Vec<Doubt>) {
        let (config, desc) = (&self.site.config, job.shape.desc);
        let any = |test: fn(&Partition) -> bool| job.partitions.iter().any(|partition| test(partition));
        let shared = job.partitions.iter().any(|partition| queue::sharers(desc, partition) > Some(1));
        let reserved = self.site.reservations.as_ref().is_some_and(|names| !names.is_empty());
        let notes = [
            (config.topology.is_some(), Doubt::Topology),
            (config.preemption.is_some(), Doubt::Preemption),
            (now.loaded && reserved && desc.reservation.is_none(), Doubt::LaterReservations),
            (now.loaded && shared, Doubt::SharedCpus),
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
            (desc.dependency.is_some(), Doubt::Dependency),
            (desc.deadline.is_some(), Doubt::Deadline),
            (desc.begin.is_some() && !now.loaded, Doubt::Begin),
        ];
        unchecked.extend(notes.into_iter().filter_map(|(applies, doubt)| applies.then_some(doubt)));
    }
}
