//! Whether what blocks a job is there to stay.

use super::limits::Breach;
use super::{Cause, FieldFault};
use crate::site::accounting::{Limit, Tres};
use crate::site::{PartitionState, Site};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// Only another request or another configuration ends it.
    Lasting,
    /// It is meant to end: a hold, a partition that is down, a limit of no jobs at all, or a spent budget.
    Paused,
    /// The cluster may gain the nodes or licences that the job lacks.
    MayGrow,
}

impl Cause {
    pub fn outlook(&self, site: &Site) -> Outlook {
        match self {
            Self::Held | Self::PartitionState { state: PartitionState::Down, .. } => Outlook::Paused,
            Self::Limit(breach) if breach.is_pause() || breach.fits_a_fresh_budget() => Outlook::Paused,
            Self::Reservation(_) | Self::Dependency(_) => Outlook::Paused,
            Self::Field(FieldFault::NoNodeData) => Outlook::MayGrow,
            Self::TooManyLicenses { .. } if site.config.validation.allow_zero_lic => Outlook::MayGrow,
            Self::NoFit { .. } if site.config.validation.ignore_constraint => Outlook::MayGrow,
            _ if self.lacks_nodes() && site.takes_dynamic_nodes() => Outlook::MayGrow,
            _ => Outlook::Lasting,
        }
    }

    /// Whether other nodes would cure it.
    pub(super) fn lacks_nodes(&self) -> bool {
        matches!(
            self,
            Self::PartitionCpus { .. }
                | Self::PartitionNodes { .. }
                | Self::NoFit { .. }
                | Self::UnknownFeature { .. }
                | Self::UnknownNode { .. }
        )
    }
}

impl Breach {
    /// Usage decays or is reset, and budgets are topped up.
    fn fits_a_fresh_budget(&self) -> bool {
        self.spent > 0 && self.asked.is_some_and(|asked| asked <= self.allowed)
    }

    /// A limit that lets no job at all run, which is how an admin stops a user or an account for a while.
    pub fn is_pause(&self) -> bool {
        let binds_every_job = match self.tres {
            None => !self.limit.counts_minutes(),
            Some(Tres::Cpu | Tres::Node) => self.limit == Limit::GrpTres,
            Some(_) => false,
        };
        self.allowed == 0 && binds_every_job
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::limits::SetBy;

    fn limit(limit: Limit, tres: Option<Tres>, [asked, spent, allowed]: [u64; 3]) -> Outlook {
        let set_by = SetBy::Account("lab".into());
        let breach = Breach { limit, tres, set_by, asked: Some(asked), used: 0, spent, allowed };
        Cause::Limit(Box::new(breach)).outlook(&Site::default())
    }

    #[test]
    fn no_jobs_at_all_and_a_spent_budget_are_pauses() {
        assert_eq!(limit(Limit::MaxJobs, None, [1, 0, 0]), Outlook::Paused);
        assert_eq!(limit(Limit::GrpTres, Some(Tres::Cpu), [1, 0, 0]), Outlook::Paused);
        assert_eq!(limit(Limit::GrpTres, Some(Tres::Cpu), [9, 0, 8]), Outlook::Lasting);
        assert_eq!(limit(Limit::GrpTresMins, Some(Tres::Cpu), [50, 60, 100]), Outlook::Paused);
        assert_eq!(limit(Limit::GrpTresMins, Some(Tres::Cpu), [500, 60, 100]), Outlook::Lasting);
    }

    #[test]
    fn too_few_nodes_may_grow_only_with_room_for_dynamic_ones() {
        let outlook = |most| {
            let conf = format!("MaxNodeCount={most}\nNodeName=n[1-2]\nPartitionName=all Nodes=ALL\n");
            let cause = Cause::PartitionNodes { partition: "all".into(), asked: 3, total: 2 };
            cause.outlook(&Site::from_conf(&conf, "").unwrap())
        };
        assert_eq!([outlook(2), outlook(20)], [Outlook::Lasting, Outlook::MayGrow]);
    }
}
