//! What could change an answer, but is outside the model.

use super::admission::Job;
use super::schedule::Conditions;
use super::{Model, Unchecked, queue};
use crate::site::Partition;

// These can delay or refuse a job, but never start one that is blocked.
const PREEMPTION: &str = "preemption";
const RESERVATIONS: &str = "reservations that have yet to begin";
const SHARING: &str = "exactly which jobs share CPUs under OverSubscribe";
const GROUPS: &str = "AllowGroups: the user's groups are not known";
const HOST: &str = "AllocNodes: the submitting host is not known";
const WCKEYS: &str = "whether the user may use the job's WCKey";
/// It can, where the trouble is the layout on the nodes that Slurm picks.
const TOPOLOGY: &str = "the topology plugin's choice of nodes";

pub(super) const LONG_SEARCH: &str = "where Slurm's long search for nodes ends: this is an estimate";

/// Whether something that is unchecked might start a job that is predicted blocked.
pub fn may_unblock(unchecked: &str, hangs_on_layout: bool) -> bool {
    match unchecked {
        PREEMPTION | RESERVATIONS | SHARING | GROUPS | HOST | WCKEYS => false,
        TOPOLOGY => hangs_on_layout,
        _ => true,
    }
}

impl Model<'_> {
    pub(super) fn note_unmodelled(&self, job: &Job, now: Conditions, unchecked: &mut Unchecked) {
        let (config, desc) = (&self.site.config, job.shape.desc);
        let any = |test: fn(&Partition) -> bool| job.partitions.iter().any(|partition| test(partition));
        let shared = job.partitions.iter().any(|partition| queue::sharers(desc, partition) > Some(1));
        let reserved = self.site.reservations.as_ref().is_some_and(|names| !names.is_empty());
        let notes = [
            (config.topology.is_some(), TOPOLOGY),
            (config.preemption.is_some(), PREEMPTION),
            (config.federation, "the other clusters of the federation"),
            (now.loaded && reserved && desc.reservation.is_none(), RESERVATIONS),
            (now.loaded && shared, SHARING),
            (job.user.groups.is_none() && any(|partition| partition.allow_groups.is_some()), GROUPS),
            (any(|partition| partition.alloc_nodes.is_some()), HOST),
            (config.enforce.wckeys, WCKEYS),
            (desc.dependency.is_some(), "the jobs that `--dependency` names"),
            (desc.deadline.is_some(), "`--deadline`"),
            (desc.begin.is_some() && !now.loaded, "`--begin`"),
        ];
        notes.iter().filter(|(applies, _)| *applies).for_each(|&(_, phrase)| unchecked.push(phrase.into()));
    }
}
