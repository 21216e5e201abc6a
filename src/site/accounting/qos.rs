//! Qualities of service, from `sacctmgr -P show qos`.

use super::limit::{Bounds, Limit, LimitColumns};
use super::table::{AccountingError, Table};
use crate::site::PreemptMode;
use crate::slurm::time;

pub(super) const FORMAT: &str = "format=Name,Priority,Flags,UsageFactor,LimitFactor,GrpTRES,GrpTRESMins,\
    GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,\
    MaxTRESRunMinsPU,MaxJobsPU,MaxSubmitPU,MaxTRESPA,MaxTRESRunMinsPA,MaxJobsPA,MaxSubmitPA,MinTRES,\
    Preempt,PreemptMode,GraceTime";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Qos {
    pub name: String,
    pub priority: u32,
    pub flags: QosFlags,
    pub usage_factor: Option<f64>,
    /// Scales the GrpTRES and MaxTRESPerJob of associations.
    pub limit_factor: Option<f64>,
    pub bounds: Bounds,
    /// The QOS whose jobs give way to its own, itself among them with PreemptMode=within.
    pub preempts: Vec<String>,
    pub preempt_mode: Option<PreemptMode>,
    /// The seconds that its jobs have left once they are preempted.
    pub grace_time: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct QosFlags {
    pub deny_on_limit: bool,
    pub over_part_qos: bool,
    pub partition_min_nodes: bool,
    pub partition_max_nodes: bool,
    pub partition_time_limit: bool,
    pub requires_reservation: bool,
    pub enforce_usage_threshold: bool,
    pub usage_factor_safe: bool,
    /// Limits on resources are percentages of the partition or the cluster.
    pub relative: bool,
}

#[derive(Debug, Clone, Default)]
pub struct QosTable {
    pub all: Vec<Qos>,
    /// The limits that the file has no column for.
    pub missing: Vec<Limit>,
    pub has_flags: bool,
    pub has_preempt: bool,
}

impl QosTable {
    pub fn get(&self, name: &str) -> Option<&Qos> {
        self.all.iter().find(|qos| qos.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn read(table: &Table) -> Result<Self, AccountingError> {
        let limits =
            LimitColumns::new(table, |limit| !matches!(limit, Limit::MaxJobs | Limit::MaxSubmitJobs));
        let [name, priority, flags, usage_factor, limit_factor] =
            ["Name", "Priority", "Flags", "UsageFactor", "LimitFactor"].map(|name| table.column(&[name]));
        let [preempt, mode, grace_time] =
            ["Preempt", "PreemptMode", "GraceTime"].map(|name| table.column(&[name]));
        let mut all = Vec::new();
        table.each_row(|row| {
            let has = |flag: &str| row.list(flags).any(|word| word.eq_ignore_ascii_case(flag));
            let within = row.list(mode).any(|word| word.eq_ignore_ascii_case("within"));
            let own = within.then(|| row.required(name)).transpose()?;
            all.push(Qos {
                name: row.required(name)?.to_owned(),
                priority: row.parsed(priority, |text| text.parse().ok())?.unwrap_or(0),
                flags: QosFlags {
                    deny_on_limit: has("DenyOnLimit"),
                    over_part_qos: has("OverPartQOS"),
                    partition_min_nodes: has("PartitionMinNodes"),
                    partition_max_nodes: has("PartitionMaxNodes"),
                    partition_time_limit: has("PartitionTimeLimit"),
                    requires_reservation: has("RequiresReservation"),
                    enforce_usage_threshold: has("EnforceUsageThreshold"),
                    usage_factor_safe: has("UsageFactorSafe"),
                    relative: has("Relative"),
                },
                usage_factor: row.parsed(usage_factor, factor)?,
                limit_factor: row.parsed(limit_factor, factor)?,
                bounds: limits.read(row)?,
                preempts: row.list(preempt).chain(own).map(str::to_owned).collect(),
                preempt_mode: PreemptMode::among(row.list(mode)),
                grace_time: row.parsed(grace_time, time::seconds)?.unwrap_or(0),
            });
            Ok(())
        })?;
        Ok(Self { all, missing: limits.missing, has_flags: flags.is_some(), has_preempt: preempt.is_some() })
    }
}

fn factor(text: &str) -> Option<f64> {
    text.parse().ok().filter(|factor: &f64| factor.is_finite())
}
