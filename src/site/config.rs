//! The cluster-wide settings that bear on admission.

use crate::job::Memory;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    pub cluster_name: Option<String>,
    /// `None` leaves it to the release's default.
    pub selector: Option<Selector>,
    pub select: Select,
    pub enforce_part_limits: EnforcePartLimits,
    /// DefMemPerCPU or DefMemPerNode; `None` for unset, 0 and UNLIMITED.
    pub default_memory: Option<Memory>,
    /// MaxMemPerCPU or MaxMemPerNode; `None` for unset, 0 and UNLIMITED.
    pub max_memory: Option<Memory>,
    pub def_cpu_per_gpu: Option<u32>,
    pub def_mem_per_gpu: Option<u64>,
    pub gres_types: Vec<String>,
    pub licenses: Vec<License>,
    /// `None` is Slurm's default, 1001.
    pub max_array_size: Option<u32>,
    /// SchedulerParameters=max_array_tasks.
    pub max_array_tasks: Option<u32>,
    /// `None` is Slurm's default, 10000.
    pub max_job_count: Option<u32>,
    /// `None` is Slurm's default, 512.
    pub max_tasks_per_node: Option<u32>,
    pub allow_spec_resources_usage: bool,
    /// SchedulerParameters=spec_cores_first.
    pub spec_cores_first: bool,
    /// SchedulerParameters=pack_serial_at_end.
    pub pack_serial_at_end: bool,
    pub scheduler: Scheduler,
    /// SchedulerParameters=bf_interval=-1.
    pub backfill_off: bool,
    /// SchedulerParameters=assoc_limit_stop.
    pub assoc_limit_stop: bool,
    /// PriorityType names priority/multifactor. A snapshot always names one.
    pub priority_multifactor: bool,
    pub billing: BillingMode,
    pub enforce: Enforcement,
    /// Whether AccountingStorageType names a database.
    pub accounting_storage: bool,
    /// AccountingStorageTRES, such as `gres/gpu`, without those that are always tracked.
    pub tracked_tres: Vec<String>,
    /// Plugin names without their prefix, such as `lua`.
    pub job_submit_plugins: Vec<String>,
    pub cli_filter_plugins: Vec<String>,
    /// A topology plugin that changes which nodes are picked.
    pub topology: Option<String>,
    /// PreemptType, unless it is none.
    pub preemption: Option<String>,
    pub federation: bool,
    /// PlugStackConfig, where it is not left to its default.
    pub plug_stack: Option<String>,
    /// The words of PrivateData, in lower case.
    pub private_data: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Selector {
    /// select/cons_tres, and select/cons_res before it.
    Consumable,
    Linear,
}

/// What a job is given whole ones of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Cpu,
    Core,
    Socket,
}

/// SelectTypeParameters as written. With neither a unit nor `memory`, the release's default applies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Select {
    pub unit: Option<Unit>,
    /// Memory is a consumable resource.
    pub memory: bool,
    pub one_task_per_core: bool,
    pub default_dist_block: bool,
    pub least_loaded_nodes: bool,
    pub pack_nodes: bool,
    pub enforce_binding_gres: bool,
    pub multiple_sharing_gres: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum EnforcePartLimits {
    #[default]
    No,
    Any,
    All,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Scheduler {
    #[default]
    Backfill,
    Builtin,
}

/// How PriorityFlags combines the weighted resources of a job.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum BillingMode {
    #[default]
    Sum,
    MaxTres,
    MaxTresGres,
}

/// AccountingStorageEnforce, with what each word implies filled in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Enforcement {
    pub associations: bool,
    pub limits: bool,
    pub qos: bool,
    pub safe: bool,
    pub wckeys: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct License {
    pub name: String,
    pub count: u64,
}
