//! The cluster-wide settings that bear on admission.

use super::Scheduling;
use super::Site;
use crate::job::Memory;
use crate::slurm::feature::Constraint;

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
    /// Sorted by name.
    pub licenses: Vec<License>,
    /// `None` is Slurm's default, 1001.
    pub max_array_size: Option<u32>,
    /// SchedulerParameters=max_array_tasks.
    pub max_array_tasks: Option<u32>,
    /// `None` is Slurm's default, 10000.
    pub max_job_count: Option<u32>,
    /// MaxNodeCount, or 0. scontrol shows the number of nodes where it is not set.
    pub max_node_count: u32,
    /// `None` is Slurm's default, 512.
    pub max_tasks_per_node: Option<u32>,
    pub validation: Validation,
    /// SchedulerParameters=max_script_size, in bytes.
    pub max_script_size: Option<usize>,
    /// SchedulerParameters=max_submit_line_size, in bytes.
    pub max_submit_line_size: Option<usize>,
    /// CpuFreqGovernors, unless it is the default.
    pub(super) cpu_governors: Option<String>,
    /// The interval for tasks in JobAcctGatherFrequency, unless it is the default.
    pub(super) task_sampling: Option<u32>,
    /// SlurmctldParameters=enable_stepmgr.
    pub step_manager: bool,
    /// SlurmctldParameters=enable_expedited_requeue.
    pub expedited_requeue: bool,
    /// How many ports MpiParams sets aside.
    pub mpi_ports: u32,
    /// The default for partitions.
    pub disable_root_jobs: bool,
    /// NodeFeaturesPlugins names node_features/helpers.
    pub feature_helpers: bool,
    pub changeable_features: ChangeableFeatures,
    pub allow_spec_resources_usage: bool,
    /// SchedulerParameters=spec_cores_first.
    pub spec_cores_first: bool,
    /// SchedulerParameters=pack_serial_at_end.
    pub pack_serial_at_end: bool,
    /// SchedulerParameters=time_min_as_soft_limit.
    pub time_min_is_soft: bool,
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
    pub cli_filter_lua_path: Option<String>,
    /// A topology plugin that changes which nodes are picked.
    pub topology: Option<String>,
    /// TopologyParam=TopoOptional.
    pub topology_optional: bool,
    /// TopologyParam=TopoMaxSizeUnroll.
    pub unrolls_node_ranges: bool,
    /// TopologyParam=Dragonfly.
    pub dragonfly: bool,
    /// SchedulerParameters=max_switch_wait, in seconds.
    pub max_switch_wait: Option<u32>,
    pub scheduling: Scheduling,
    pub federation: bool,
    /// PlugStackConfig, where it is not left to its default.
    pub plug_stack: Option<String>,
    /// The words of PrivateData, in lower case.
    pub private_data: Vec<String>,
}

pub(super) const DEFAULT_GOVERNORS: &str = "OnDemand,Performance,UserSpace";
pub(super) const DEFAULT_TASK_SAMPLING: u32 = 30;

impl Config {
    pub fn backfills(&self) -> bool {
        self.scheduler == Scheduler::Backfill && !self.backfill_off
    }

    pub fn license(&self, name: &str) -> Option<&License> {
        let at = self.licenses.partition_point(|license| license.name.as_str() < name);
        self.licenses.get(at).filter(|license| license.name == name)
    }

    /// With commas between them.
    pub fn cpu_governors(&self) -> &str {
        self.cpu_governors.as_deref().unwrap_or(DEFAULT_GOVERNORS)
    }

    /// 0 is never.
    pub fn task_sampling_seconds(&self) -> u32 {
        self.task_sampling.unwrap_or(DEFAULT_TASK_SAMPLING)
    }
}

/// The SchedulerParameters that change what is checked at submission.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Validation {
    pub ignore_constraint: bool,
    pub ignore_prefer: bool,
    pub allow_zero_lic: bool,
    pub extra_constraints: bool,
}

/// The features of helpers.conf, which a node can be rebooted into.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChangeableFeatures {
    pub names: Vec<String>,
    /// Each MutuallyExclusive list.
    pub exclusive: Vec<Vec<String>>,
}

impl ChangeableFeatures {
    /// Why the plugin refuses a constraint.
    pub fn fault(&self, constraint: &Constraint) -> Option<String> {
        let name = constraint.names().find(|name| self.names.iter().any(|own| own == name))?;
        if !constraint.quotas.is_empty() || !constraint.alternatives.is_empty() {
            return Some(format!(
                "`{name}` is set by a reboot, so it cannot stand with counts or square brackets"
            ));
        }
        let is_needed = |needed: &&String| {
            let others: Vec<_> =
                constraint.names().filter(|name| name != needed).map(str::to_owned).collect();
            !constraint.admits(&others)
        };
        self.exclusive.iter().find_map(|list| {
            let mut needed = list.iter().filter(is_needed);
            Some(format!("no node can have both `{}` and `{}`", needed.next()?, needed.next()?))
        })
    }
}

impl Site {
    /// Whether MaxNodeCount leaves room for nodes that join by themselves.
    pub(crate) fn takes_dynamic_nodes(&self) -> bool {
        self.config.max_node_count > self.nodes.names.len()
    }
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
