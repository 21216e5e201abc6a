//! The settings that decide which job goes first, which gives way, and which may share a node.

use super::Billed;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scheduling {
    pub backfill: Backfill,
    pub priority: PriorityWeights,
    /// PreemptType, unless it is none.
    pub preempt_by: Option<PreemptBy>,
    /// The cluster's, for a partition or a QOS that has none.
    pub preempt_mode: Option<PreemptMode>,
    /// PreemptParameters=youngest_first.
    pub preempt_youngest_first: bool,
    pub mcs: Mcs,
}

/// From SchedulerParameters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backfill {
    /// Seconds, like the next.
    pub interval: u32,
    pub resolution: u32,
    /// Minutes.
    pub window: u32,
    pub max_job_test: u32,
}

impl Default for Backfill {
    fn default() -> Self {
        Self { interval: 30, resolution: 60, window: 1440, max_job_test: 500 }
    }
}

/// For priority/multifactor. A new job has no age, so that weight is left out.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PriorityWeights {
    pub association: u32,
    pub fair_share: u32,
    pub job_size: u32,
    pub partition: u32,
    pub qos: u32,
    pub tres: Vec<(Billed, f64)>,
    pub favor_small: bool,
    pub small_relative_to_time: bool,
    /// The NO_NORMAL flags: the factor is not divided by the highest of its kind.
    pub raw_partition: bool,
    pub raw_qos: bool,
    pub raw_tres: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PreemptBy {
    Partition,
    Qos,
    /// A plugin of the site's own.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PreemptMode {
    Off,
    Cancel,
    Requeue,
    Suspend,
}

impl PreemptMode {
    /// From a list such as `SUSPEND,GANG`. `None` leaves it to the cluster.
    pub fn among<'w>(mut words: impl Iterator<Item = &'w str>) -> Option<Self> {
        let modes = [
            ("off", Self::Off),
            ("cancel", Self::Cancel),
            ("requeue", Self::Requeue),
            ("suspend", Self::Suspend),
        ];
        words.find_map(|word| Some(modes.iter().find(|(name, _)| name.eq_ignore_ascii_case(word))?.1))
    }
}

/// Multi-category security: jobs get labels, and a node serves one label at a time.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Mcs {
    /// What a label names. `None` without an MCSPlugin.
    pub labels: Option<McsLabels>,
    /// Every job gets a label, asked for or not.
    pub enforced: bool,
    /// `select` or `noselect`. With neither, nodes are kept apart only for `--exclusive=mcs`.
    pub select: Option<bool>,
    /// The labels that MCSParameters lists, in order.
    pub listed: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum McsLabels {
    Account,
    Group,
    User,
    /// Whatever `--mcs-label` says.
    Free,
}
