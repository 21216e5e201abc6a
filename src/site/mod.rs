//! A cluster: its nodes, partitions, accounts and load, and a reader for each source of them.

pub mod accounting;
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
pub mod shown;
mod topology;

pub use config::{
    BillingMode, Config, EnforcePartLimits, Enforcement, License, Scheduler, Select, Selector, Unit,
};
pub use error::{Excerpt, Problem, SiteError};
pub use filters::JobSubmitPlugin;
pub use load::{FairShare, Held, HeldGres, JobState, JobTimes, Load, NodeTotals, Plan, QueuedJob};
pub use node::{BadNodes, ClassId, GresDevices, NodeClass, NodeGres, Nodes};
pub use origin::{Gap, Origin, PluginOption, PluginOptions, Source, UnknownKey};
pub use partition::{Access, Billed, Member, OverSubscribe, Partition, PartitionState};
pub use read::{Controller, GresLine, PlacedLine, STUBS, Seal, Snapshot, WrittenKey};
pub use reservation::{Reservation, ReservationFlags};
pub use scheduling::{Backfill, Mcs, McsLabels, PreemptBy, PreemptMode, PriorityWeights, Scheduling};
pub use topology::{BlockLevel, Blocks, Network, Switch, SwitchTree, Topology};

use crate::job::JobDesc;
use crate::slurm::clock::{Clock, Moment};
use crate::slurm::release::Version;

#[derive(Debug, Clone, Default)]
pub struct Site {
    /// The release that a snapshot or the cluster reported.
    pub version: Option<Version>,
    pub config: Config,
    pub nodes: Nodes,
    /// In the order of the configuration.
    pub partitions: Vec<Partition>,
    pub accounting: accounting::Accounting,
    /// What is running and queued, if that is known.
    pub load: Option<Load>,
    /// `None` if they are not known, as from a slurm.conf. PrivateData may hide some.
    pub reservations: Option<Vec<Reservation>>,
    /// The time of a snapshot, or the present for the cluster at hand.
    pub clock: Option<Clock>,
    pub origin: Origin,
}

impl Site {
    /// 0 without a clock, where only differences mean anything.
    pub fn now(&self) -> Moment {
        self.clock.map_or(0, |clock| clock.now)
    }

    pub fn partition(&self, name: &str) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.name == name)
    }

    /// Those of a job's listed partitions that exist.
    pub fn partitions_of<'s>(&'s self, desc: &JobDesc) -> impl Iterator<Item = &'s Partition> {
        desc.partition.iter().flat_map(|list| list.split(',')).filter_map(|name| self.partition(name))
    }

    pub fn total_cpus(&self, partition: &Partition) -> u64 {
        let cpus = |class: ClassId| self.nodes.classes.get(class).map_or(0, |class| u64::from(class.cpus));
        let each = partition.members.iter().map(|member| u64::from(member.nodes.len()) * cpus(member.class));
        each.fold(0, u64::saturating_add)
    }

    pub fn default_partition(&self) -> Option<&Partition> {
        self.partitions.iter().rfind(|partition| partition.default)
    }
}
