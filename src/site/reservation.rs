//! Nodes, cores and licences that are set aside for a time.

use super::{Held, License};
use crate::slurm::NodeSet;
use crate::slurm::clock::Moment;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reservation {
    pub name: String,
    /// Of one that repeats, the occurrence that is on or comes next.
    pub start: Moment,
    pub end: Moment,
    pub nodes: NodeSet,
    /// What it has of each node, if that is only some cores.
    pub cores: Vec<Held>,
    pub licenses: Vec<License>,
    /// For a job in it that names no partition.
    pub partition: Option<String>,
    /// These two lists have either those who may use it, or each after a `-` those who may not.
    pub users: Vec<String>,
    pub accounts: Vec<String>,
    pub groups: Vec<String>,
    /// From 25.05: the QOS that may use it, written like `users`.
    pub qos: Vec<String>,
    pub flags: ReservationFlags,
    /// The seconds from one occurrence to the next, or the fewest that there can be.
    pub period: Option<i64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReservationFlags {
    pub maint: bool,
    pub overlap: bool,
    /// ALL_NODES or PART_NODES.
    pub all_nodes: bool,
    /// Its jobs may use any node.
    pub any_nodes: bool,
    /// Its jobs may use any node, at any time.
    pub flex: bool,
    /// It takes jobs that do not name it.
    pub magnetic: bool,
    /// Its start stays so far ahead of the clock.
    pub time_float: bool,
}

impl Reservation {
    pub fn overlaps(&self, start: Moment, end: Moment) -> bool {
        self.start < end && start < self.end
    }

    /// What it has of these nodes. `None` if it has whole nodes.
    pub fn cpus_on(&self, nodes: &NodeSet) -> Option<u64> {
        let each = |held: &Held| u64::from(held.cpus) * u64::from(held.nodes.intersection(nodes).len());
        (!self.cores.is_empty()).then(|| self.cores.iter().map(each).fold(0, u64::saturating_add))
    }

    /// The start and end of the first occurrence that is not over at this moment, if there is one.
    pub fn occurrence(&self, moment: Moment) -> Option<(Moment, Moment)> {
        if moment < self.end {
            return Some((self.start, self.end));
        }
        let shift = self.period.map(|period| ((moment - self.end) / period + 1) * period)?;
        Some((self.start + shift, self.end + shift))
    }
}
