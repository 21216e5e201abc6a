//! The reasons that squeue shows for a pending job. Those of accounting limits are in `limits`.

use std::borrow::Cow;

use super::Cause;
use crate::site::Access;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reason(pub &'static str);

impl Reason {
    pub const ACCOUNT_DENIED: Self = Self("AccountNotAllowed");
    pub const BAD_CONSTRAINTS: Self = Self("BadConstraints");
    pub const BEGIN_TIME: Self = Self("BeginTime");
    pub const CONSTRAINTS: Self = Self("Constraints");
    pub const DEADLINE: Self = Self("DeadLine");
    pub const DEPENDENCY: Self = Self("Dependency");
    pub const DEPENDENCY_FAILED: Self = Self("DependencyNeverSatisfied");
    pub const HELD_BY_ADMIN: Self = Self("JobHeldAdmin");
    pub const HELD_BY_USER: Self = Self("JobHeldUser");
    pub const LICENSES: Self = Self("Licenses");
    pub const MAINTENANCE: Self = Self("ReqNodeNotAvail,_Reserved_for_maintenance");
    pub const MEMORY_LIMIT: Self = Self("MaxMemPerLimit");
    pub const NODE_LIMIT: Self = Self("PartitionNodeLimit");
    pub const NODES_CLAIMED: Self = Self("ReqNodeNotAvail,_May_be_reserved_for_other_job");
    pub const NODES_DOWN: Self = Self("ReqNodeNotAvail");
    pub const PARTITION_CONFIG: Self = Self("PartitionConfig");
    pub const PARTITION_DOWN: Self = Self("PartitionDown");
    pub const PRIORITY: Self = Self("Priority");
    pub const QOS_DENIED: Self = Self("QOSNotAllowed");
    pub const RESERVATION: Self = Self("Reservation");
    pub const RESOURCES: Self = Self("Resources");
    pub const TIME_LIMIT: Self = Self("PartitionTimeLimit");
    /// Too few of the partition's nodes are on offer at all.
    pub const TOO_FEW_NODES: Self =
        Self("Nodes_required_for_job_are_DOWN,_DRAINED_or_reserved_for_jobs_in_higher_priority_partitions");

    /// As `scontrol show job` has it, which is a sentence where nodes or a partition's list keep the job out.
    pub fn shown(self, cause: Option<&Cause>) -> Cow<'static, str> {
        let (what, partition, name, list) = match (self, cause) {
            (Self::QOS_DENIED, Some(Cause::QosDenied { partition, qos, list })) => {
                ("QOS", partition, qos, list)
            }
            (Self::ACCOUNT_DENIED, Some(Cause::AccountDenied { partition, account, list })) => {
                ("account", partition, account, list)
            }
            (Self::ACCOUNT_DENIED, Some(Cause::GroupDenied { partition, uid: Some(uid), allowed })) => {
                let allowed = allowed.join(",");
                let text = format!(
                    "uid {uid} not in group permitted to use this partition ({partition}). groups allowed: {allowed}"
                );
                return text.replace(' ', "_").into();
            }
            (Self::NODES_DOWN, Some(Cause::Busy { unavailable: Some(nodes), .. })) => {
                return format!("ReqNodeNotAvail,_UnavailableNodes:{nodes}").into();
            }
            (Self::NODES_DOWN, _) => return Self::NODES_CLAIMED.0.into(),
            _ => return self.0.into(),
        };
        let barred = "not permitted to use";
        let (fault, rule) = match (list, name) {
            (Access::Allow(list), Some(name)) => (barred, format!("allows {} not {name}", list.join(","))),
            (Access::Deny(list), Some(name)) => {
                (barred, format!("denies {} including {name}", list.join(",")))
            }
            (Access::Allow(list), None) => {
                ("not known, so it can't use", format!("allows {}", list.join(",")))
            }
            _ => return self.0.into(),
        };
        format!("Job's {what} {fault} this partition ({partition} {rule})").replace(' ', "_").into()
    }
}
