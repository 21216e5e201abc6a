//! Things outside the model that can delay or refuse a job, but never start one that is blocked.

pub(super) const PREEMPTION: &str = "preemption";
pub(super) const RESERVATIONS: &str = "reservations that have yet to begin";
pub(super) const SHARING: &str = "exactly which jobs share CPUs under OverSubscribe";
pub(super) const GROUPS: &str = "AllowGroups: the user's groups are not known";
pub(super) const HOST: &str = "AllocNodes: the submitting host is not known";
/// It can, where the trouble is the layout on the nodes that Slurm picks.
pub(super) const TOPOLOGY: &str = "the topology plugin's choice of nodes";

/// Whether something that is unchecked might start a job that is predicted blocked.
pub fn may_unblock(unchecked: &str, hangs_on_layout: bool) -> bool {
    match unchecked {
        PREEMPTION | RESERVATIONS | SHARING | GROUPS | HOST => false,
        TOPOLOGY => hangs_on_layout,
        _ => true,
    }
}
