//! Which jobs are kept out of the queue.

use crate::model::Stake;
use crate::predict::Cluster;
use crate::report::{Code, Outcome, Report, Verdict};
use crate::request::{Opt, Request};
use crate::site::PartitionState;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Stop {
    /// Submit everything
    Never,
    /// Those that a policy refuses, and those that are sure never to start
    #[default]
    Sure,
    /// Also those that only something unchecked, such as the site's filter, could save
    Likely,
}

impl Stop {
    /// Whether to stop a job with this report, were its data fresh.
    pub fn applies(self, request: &Request, report: &Report, cluster: &Cluster<'_>) -> bool {
        if self == Self::Never || request.value(0, Opt::TestOnly).is_some() {
            return false;
        }
        let hangs_on_layout = report.has(Code::NoLayout);
        let is_sure = !report.unchecked.iter().any(|doubt| match doubt.stake() {
            Stake::Verdict => true,
            Stake::Nodes => hangs_on_layout,
            Stake::Steps | Stake::Start | Stake::Admission => false,
        });
        report.has(Code::PolicyRefused)
            || (never_starts(&report.outcome)
                && !may_be_waiting(request, cluster)
                && (is_sure || self == Self::Likely))
    }
}

/// Blocked, and not just until someone releases the job or opens the partition.
pub fn never_starts(outcome: &Outcome) -> bool {
    outcome.verdict == Verdict::Blocked
        && !matches!(outcome.reason.as_deref(), Some("JobHeldUser" | "PartitionDown"))
}

/// A job that is meant for later may be changed before then, and so may the cluster.
fn may_be_waiting(request: &Request, cluster: &Cluster<'_>) -> bool {
    let site = cluster.model.site;
    (0..request.components()).any(|component| {
        let names = request.value(component, Opt::Partition);
        let listed =
            names.into_iter().flat_map(|names| names.split(',')).filter_map(|name| site.partition(name));
        let mut partitions = listed.chain(site.default_partition().filter(|_| names.is_none()));
        let delays = [Opt::Hold, Opt::Dependency, Opt::Begin, Opt::Reservation];
        delays.into_iter().any(|option| request.value(component, option).is_some())
            || partitions.any(|partition| partition.state != PartitionState::Up)
    })
}
