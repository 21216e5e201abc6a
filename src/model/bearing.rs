//! Which doubts bear on an answer. One that could not change it is not shown.

use super::{Cause, Doubt, JobFate, Judgement, Model};
use crate::job::JobDesc;
use crate::site::{Gap, Partition, Site, SiteSource};

impl Model<'_> {
    /// Drops the doubts that the verdict makes idle, and adds those that its cause raises.
    pub(super) fn weigh_doubts(&self, desc: &JobDesc, outcome: &mut Judgement) {
        let Judgement { verdict, cause, unchecked } = outcome;
        let site = self.site;
        if site.config.federation && !matches!(verdict, JobFate::Runs(_)) && desc.array_inx.is_none() {
            unchecked.push(Doubt::Federation);
        }
        if site.nodes.has_guessed_gpu_sockets && self.hangs_on_gpu_sockets(desc, verdict) {
            unchecked.push(Doubt::GpuSockets);
        }
        let stop = cause.as_ref().filter(|cause| verdict.allocation().is_none() && **cause != Cause::Held);
        let Some(cause) = stop else { return };
        unchecked.retain(|doubt| could_lift(doubt, cause));
        if matches!(cause, Cause::HostDenied { .. }) {
            unchecked.push(Doubt::SubmitHost);
        }
        if site.takes_dynamic_nodes() && cause.lacks_nodes() {
            let named = site.partitions_of(desc);
            let mut listed = named.chain(site.default_partition().filter(|_| desc.partition.is_none()));
            // A slurm.conf does not show the nodes that have joined already.
            let is_unseen = |it: &Partition| it.nodes.is_empty() && site.origin.source == SiteSource::Files;
            unchecked.push(if listed.any(is_unseen) { Doubt::OnlyDynamicNodes } else { Doubt::DynamicNodes });
        }
    }

    /// Whether the job ties its CPUs or its GPUs to the sockets that the GPUs hang on.
    fn hangs_on_gpu_sockets(&self, desc: &JobDesc, verdict: &JobFate) -> bool {
        let has_gpus = super::gres::tres_lists(desc).any(|(_, list)| list.contains("gpu"));
        let is_bound = desc.flags.gres_enforce_binding || self.site.config.select.enforce_binding_gres;
        let wants_many_cpus = desc.cpus_per_tres.is_some() && verdict.allocation().is_none();
        has_gpus && (is_bound || desc.tres_per_socket.is_some() || wants_many_cpus)
    }
}

impl Cause {
    /// Whether it follows from a partition's own settings, and the site has those.
    pub fn is_shown_in(&self, site: &Site) -> bool {
        let is_of_partition = matches!(
            self,
            Self::UnknownPartition { .. }
                | Self::NoDefaultPartition
                | Self::PartitionState { .. }
                | Self::RootOnly { .. }
                | Self::NeedsReservation { .. }
                | Self::GroupDenied { .. }
                | Self::MaxTime { .. }
                | Self::MaxNodes { from_tasks: false, .. }
                | Self::MinNodes { .. }
        );
        is_of_partition && !site.origin.missing.contains(&Gap::Partitions)
    }
}

/// Whether a job that does not start for this cause might start after all.
fn could_lift(doubt: &Doubt, cause: &Cause) -> bool {
    match doubt {
        Doubt::Groups | Doubt::SubmitHost | Doubt::WcKey | Doubt::UsageThreshold | Doubt::Budget { .. } => {
            false
        }
        // A QOS can waive a partition's limits, and set another limit aside.
        Doubt::NoAssociations
        | Doubt::NoUser
        | Doubt::UserNotCovered(_)
        | Doubt::NoDefaultAccount
        | Doubt::ParentAccounts(_)
        | Doubt::NoQosTable
        | Doubt::JobQos
        | Doubt::PartitionQos(_)
        | Doubt::MissingColumns { .. }
        | Doubt::RelativeBilling(_) => matches!(
            cause,
            Cause::MaxTime { .. }
                | Cause::TimeMin { .. }
                | Cause::MaxNodes { .. }
                | Cause::MinNodes { .. }
                | Cause::Limit(_)
                | Cause::QosDenied { .. }
                | Cause::AccountDenied { .. }
        ),
        _ => true,
    }
}
