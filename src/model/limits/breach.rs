//! A limit that a job does not keep, and the reason that Slurm shows for it.

use std::fmt;

use crate::model::{Cause, Reason};
use crate::site::accounting::{Limit, Tres};

/// Memory is in MiB and time in minutes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Breach {
    pub limit: Limit,
    /// `None` for a count of jobs or a wall time.
    pub tres: Option<Tres>,
    pub set_by: SetBy,
    /// `None` for a job with no time limit, against a limit on time.
    pub asked: Option<u64>,
    /// By other jobs that count against the same limit.
    pub used: u64,
    /// Of a budget, by jobs that ran before.
    pub spent: u64,
    /// The least, for [`Limit::MinTresPerJob`]; otherwise the most.
    pub allowed: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SetBy {
    Qos(String),
    PartitionQos { qos: String, partition: String },
    Account(String),
    User { user: String, account: String, partition: Option<String> },
}

impl fmt::Display for SetBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Qos(qos) => write!(f, "QOS `{qos}`"),
            Self::PartitionQos { qos, partition } => write!(f, "QOS `{qos}` of partition `{partition}`"),
            Self::Account(account) => write!(f, "account `{account}`"),
            Self::User { user, account, partition } => {
                write!(f, "the association of `{user}` with account `{account}`")?;
                partition.iter().try_for_each(|partition| write!(f, " in `{partition}`"))
            }
        }
    }
}

impl From<Box<Breach>> for Cause {
    fn from(breach: Box<Breach>) -> Self {
        Self::Limit(breach)
    }
}

/// The reasons for one limit. Slurm spells CPUs, memory and nodes irregularly, and the rest by a pattern.
macro_rules! reasons {
    ($tres:expr, $before:literal _ $after:literal, $cpu:literal, $memory:literal, $node:literal) => {
        match $tres {
            Some(Tres::Cpu) | None => concat!($before, $cpu),
            Some(Tres::Memory) => concat!($before, $memory),
            Some(Tres::Node) => concat!($before, $node),
            Some(Tres::Billing) => concat!($before, "Billing", $after),
            Some(Tres::Gres { .. }) => concat!($before, "GRES", $after),
            Some(Tres::License(_)) => concat!($before, "License", $after),
        }
    };
}

impl Breach {
    /// What there is for this job.
    pub fn left(&self) -> u64 {
        self.allowed.saturating_sub(self.spent).saturating_sub(self.used)
    }

    /// What squeue shows; sbatch prints the same word above a refusal.
    pub fn reason(&self) -> Reason {
        Reason(match self.set_by {
            SetBy::Qos(_) | SetBy::PartitionQos { .. } => qos_reason(self.limit, self.tres.as_ref()),
            SetBy::Account(_) | SetBy::User { .. } => association_reason(self.limit, self.tres.as_ref()),
        })
    }
}

#[rustfmt::skip]
fn qos_reason(limit: Limit, tres: Option<&Tres>) -> &'static str {
    use Limit::*;
    match limit {
        GrpTres => reasons!(tres, "QOSGrp" _ "", "CpuLimit", "MemLimit", "NodeLimit"),
        GrpTresMins => reasons!(tres, "QOSGrp" _ "Minutes", "CPUMinutesLimit", "MemoryMinutes", "NodeMinutes"),
        GrpTresRunMins => reasons!(tres, "QOSGrp" _ "RunMinutes", "CPURunMinutesLimit", "MemoryRunMinutes", "NodeRunMinutes"),
        MaxTresPerJob => reasons!(tres, "QOSMax" _ "PerJob", "CpuPerJobLimit", "MemoryPerJob", "NodePerJobLimit"),
        MaxTresPerNode => reasons!(tres, "QOSMax" _ "PerNode", "CpuPerNode", "MemoryPerNode", "UnknownPerNode"),
        MaxTresMinsPerJob => reasons!(tres, "QOSMax" _ "MinutesPerJob", "CpuMinutesPerJobLimit", "MemoryMinutesPerJob", "NodeMinutesPerJob"),
        MaxTresPerUser => reasons!(tres, "QOSMax" _ "PerUser", "CpuPerUserLimit", "MemoryPerUser", "NodePerUserLimit"),
        MaxTresPerAccount => reasons!(tres, "Max" _ "PerAccount", "CpuPerAccount", "MemoryPerAccount", "NodePerAccount"),
        MaxTresRunMinsPerUser => reasons!(tres, "Max" _ "RunMinsPerUser", "CpuRunMinsPerUser", "MemoryRunMinsPerUser", "NodeRunMinsPerUser"),
        MaxTresRunMinsPerAccount => reasons!(tres, "Max" _ "RunMinsPerAccount", "CpuRunMinsPerAccount", "MemoryRunMinsPerAccount", "NodeRunMinsPerAccount"),
        MinTresPerJob => reasons!(tres, "QOSMin" _ "", "CpuNotSatisfied", "Memory", "Node"),
        GrpJobs => "QOSGrpJobsLimit",
        GrpSubmitJobs => "QOSGrpSubmitJobsLimit",
        GrpWall => "QOSGrpWallLimit",
        MaxWall => "QOSMaxWallDurationPerJobLimit",
        MaxJobs | MaxJobsPerUser => "QOSMaxJobsPerUserLimit",
        MaxSubmitJobs | MaxSubmitJobsPerUser => "QOSMaxSubmitJobPerUserLimit",
        MaxJobsPerAccount => "MaxJobsPerAccount",
        MaxSubmitJobsPerAccount => "MaxSubmitJobsPerAccount",
    }
}

#[rustfmt::skip]
fn association_reason(limit: Limit, tres: Option<&Tres>) -> &'static str {
    use Limit::*;
    match limit {
        GrpTres => reasons!(tres, "AssocGrp" _ "", "CpuLimit", "MemLimit", "NodeLimit"),
        GrpTresMins => reasons!(tres, "AssocGrp" _ "Minutes", "CPUMinutesLimit", "MemMinutes", "NodeMinutes"),
        GrpTresRunMins => reasons!(tres, "AssocGrp" _ "RunMinutes", "CPURunMinutesLimit", "MemRunMinutes", "NodeRunMinutes"),
        MaxTresPerJob => reasons!(tres, "AssocMax" _ "PerJob", "CpuPerJobLimit", "MemPerJob", "NodePerJobLimit"),
        MaxTresPerNode => reasons!(tres, "AssocMax" _ "PerNode", "CpuPerNode", "MemPerNode", "UnknownPerNode"),
        MaxTresMinsPerJob => reasons!(tres, "AssocMax" _ "MinutesPerJob", "CpuMinutesPerJobLimit", "MemMinutesPerJob", "NodeMinutesPerJob"),
        GrpJobs => "AssocGrpJobsLimit",
        GrpSubmitJobs => "AssocGrpSubmitJobsLimit",
        GrpWall => "AssocGrpWallLimit",
        MaxWall => "AssocMaxWallDurationPerJobLimit",
        MaxJobs => "AssocMaxJobsLimit",
        MaxSubmitJobs => "AssocMaxSubmitJobLimit",
        _ => qos_reason(limit, tres),
    }
}
