//! Slips in the keys that bear on admission. Slurm does not start with one, and to pass over it would drop a limit.

use crate::site::Problem;
use crate::site::read::pair::Pair;

pub const CLUSTER: &[&str] = &[
    "AccountingStorageEnforce",
    "AccountingStorageTRES",
    "AccountingStorageType",
    "CliFilterPlugins",
    "DefCpuPerGPU",
    "DefMemPerCPU",
    "DefMemPerGPU",
    "DefMemPerNode",
    "DownNodes",
    "EnforcePartLimits",
    "GresTypes",
    "JobSubmitPlugins",
    "Licenses",
    "MaxArraySize",
    "MaxMemPerCPU",
    "MaxMemPerNode",
    "MaxTasksPerNode",
    "NodeName",
    "NodeSet",
    "PartitionName",
    "SchedulerParameters",
    "SchedulerType",
    "SelectType",
    "SelectTypeParameters",
];

pub const NODE: &[&str] = &[
    "Boards",
    "CoreSpecCount",
    "CoresPerSocket",
    "CPUs",
    "CpuSpecList",
    "Feature",
    "Features",
    "Gres",
    "MemSpecLimit",
    "RealMemory",
    "Sockets",
    "SocketsPerBoard",
    "ThreadsPerCore",
    "TmpDisk",
    "Weight",
];

pub const PARTITION: &[&str] = &[
    "AllowAccounts",
    "AllowGroups",
    "AllowQos",
    "Default",
    "DefaultTime",
    "DefCpuPerGPU",
    "DefMemPerCPU",
    "DefMemPerGPU",
    "DefMemPerNode",
    "DenyAccounts",
    "DenyQos",
    "MaxCPUsPerNode",
    "MaxCPUsPerSocket",
    "MaxMemPerCPU",
    "MaxMemPerNode",
    "MaxNodes",
    "MaxTime",
    "MinNodes",
    "Nodes",
    "OverSubscribe",
    "PriorityTier",
    "SelectTypeParameters",
    "TRESBillingWeights",
];

/// Refuses a key that is one letter away from one of `keys`. Any other may be a key of a later release.
pub fn check(pair: Pair, keys: &[&'static str]) -> Result<(), Problem> {
    let initial = |key: &str| key.bytes().next().map(|letter| letter.to_ascii_lowercase());
    let alike = || {
        keys.iter().filter(|key| key.len().abs_diff(pair.key.len()) <= 1 && initial(key) == initial(pair.key))
    };
    if alike().any(|key| pair.is(key)) {
        return Ok(());
    }
    let slips = |key: &str| strsim::osa_distance(&key.to_ascii_lowercase(), &pair.key.to_ascii_lowercase());
    match alike().find(|key| slips(key) == 1) {
        Some(meant) => Err(Problem::MisspeltKey { key: pair.key.into(), meant }),
        None => Ok(()),
    }
}
