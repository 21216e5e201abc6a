//! A cluster: its nodes, partitions, accounts and load, and a reader for each source of them.

pub(crate) mod accounting;
mod config;
mod error;
mod filters;
mod load;
mod names;
mod node;
mod origin;
mod partition;
mod read;
mod reservation;
mod scheduling;
pub(crate) mod shown;
mod topology;

pub(crate) use config::{
    BillingMode, Config, EnforcePartLimits, Enforcement, License, Scheduler, Select, Selector, Unit,
};
pub use error::SiteError;
pub(crate) use error::{Excerpt, Problem};
pub(crate) use filters::JobSubmitPlugin;
pub(crate) use load::{FairShare, Held, HeldGres, JobState, Load, NodeTotals, Plan, QueuedJob};
pub(crate) use node::{BadNodes, ClassId, GresDevices, NodeClass, NodeGres, Nodes};
pub(crate) use origin::{Gap, Origin, PluginOption, PluginOptions, SiteSource, UnknownKey};
pub(crate) use partition::{Access, Billed, Member, OverSubscribe, Partition, PartitionState};
pub(crate) use read::{GresLine, PlacedLine, STUBS, Seal, ShownConfig, Snapshot, WrittenKey};
pub(crate) use reservation::{Reservation, ReservationFlags};
pub(crate) use scheduling::{McsLabels, PreemptBy, PreemptMode, Scheduling};
pub(crate) use topology::{BlockLevel, Blocks, Network, Switch, SwitchTree, Topology};

use crate::job::JobDesc;
use crate::slurm::Release;
use crate::slurm::clock::{Clock, Moment};
use crate::slurm::release::Version;

#[derive(Debug, Clone, Default)]
pub struct Site {
    /// The release that a snapshot or the cluster reported.
    pub(crate) version: Option<Version>,
    pub(crate) config: Config,
    pub(crate) nodes: Nodes,
    /// In the order of the configuration.
    pub(crate) partitions: Vec<Partition>,
    pub(crate) accounting: accounting::Accounting,
    /// What is running and queued, if that is known.
    pub(crate) load: Option<Load>,
    /// `None` if they are not known, as from a slurm.conf. PrivateData may hide some.
    pub(crate) reservations: Option<Vec<Reservation>>,
    /// The time of a snapshot, or the present for the cluster at hand.
    pub(crate) clock: Option<Clock>,
    pub(crate) origin: Origin,
}

impl Site {
    /// 0 without a clock, where only differences mean anything.
    pub(crate) fn now(&self) -> Moment {
        self.clock.map_or(0, |clock| clock.now)
    }

    /// The one that is `given`, or else its own, or else the newest that is modelled.
    pub(crate) fn version_unless(&self, given: Option<Version>) -> Version {
        given.or(self.version).unwrap_or(Release::newest().version)
    }

    pub(crate) fn partition(&self, name: &str) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.name == name)
    }

    /// Those of a job's listed partitions that exist.
    pub(crate) fn partitions_of<'s>(&'s self, desc: &JobDesc) -> impl Iterator<Item = &'s Partition> {
        desc.partition.iter().flat_map(|list| list.split(',')).filter_map(|name| self.partition(name))
    }

    pub(crate) fn total_cpus(&self, partition: &Partition) -> u64 {
        let cpus = |class: ClassId| self.nodes.classes.get(class).map_or(0, |class| u64::from(class.cpus));
        let each = partition.members.iter().map(|member| u64::from(member.nodes.len()) * cpus(member.class));
        each.fold(0, u64::saturating_add)
    }

    pub(crate) fn default_partition(&self) -> Option<&Partition> {
        self.partitions.iter().rfind(|partition| partition.default)
    }
}
