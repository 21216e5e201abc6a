//! The keys of a job in slurmrestd's body, and where each goes in a `JobDesc`.

use crate::job::{JobDesc, TimeLimit};
use crate::request::Opt;
use crate::slurm::TresList;

type At<T> = fn(&mut JobDesc) -> &mut T;

pub(super) enum Slot {
    Text(At<Option<String>>),
    Tres(At<Option<TresList>>),
    /// A list of names, or one text with commas.
    Hosts(At<Option<String>>),
    Count(At<Option<u32>>),
    Minutes(At<Option<TimeLimit>>),
    Switch(At<bool>),
    /// Text that only a site's script looks at, under its name there.
    Carried(&'static str),
    /// It has rules of its own.
    Other,
}

pub(super) struct Field {
    pub key: &'static str,
    /// The option of sbatch that says the same.
    pub option: Option<Opt>,
    pub slot: Slot,
}

const fn field(key: &'static str, option: Opt, slot: Slot) -> Field {
    Field { key, option: Some(option), slot }
}

const fn alone(key: &'static str, slot: Slot) -> Field {
    Field { key, option: None, slot }
}

/// In the order read: where two keys set one field, the later prevails.
pub(super) static FIELDS: &[Field] = &[
    field("partition", Opt::Partition, Slot::Text(|job| &mut job.partition)),
    field("account", Opt::Account, Slot::Text(|job| &mut job.account)),
    field("qos", Opt::Qos, Slot::Text(|job| &mut job.qos)),
    field("reservation", Opt::Reservation, Slot::Text(|job| &mut job.reservation)),
    field("constraints", Opt::Constraint, Slot::Text(|job| &mut job.features)),
    field("prefer", Opt::Prefer, Slot::Text(|job| &mut job.prefer)),
    field("licenses", Opt::Licenses, Slot::Text(|job| &mut job.licenses)),
    field("array", Opt::Array, Slot::Text(|job| &mut job.array_inx)),
    field("dependency", Opt::Dependency, Slot::Text(|job| &mut job.dependency)),
    field("tres_per_job", Opt::Gpus, Slot::Tres(|job| &mut job.tres_per_job)),
    field("tres_per_node", Opt::Gres, Slot::Tres(|job| &mut job.tres_per_node)),
    field("tres_per_socket", Opt::GpusPerSocket, Slot::Tres(|job| &mut job.tres_per_socket)),
    field("tres_per_task", Opt::TresPerTask, Slot::Tres(|job| &mut job.tres_per_task)),
    field("cpus_per_tres", Opt::CpusPerGpu, Slot::Tres(|job| &mut job.cpus_per_tres)),
    field("memory_per_tres", Opt::MemPerGpu, Slot::Tres(|job| &mut job.mem_per_tres)),
    field("required_nodes", Opt::Nodelist, Slot::Hosts(|job| &mut job.req_nodes)),
    field("excluded_nodes", Opt::Exclude, Slot::Hosts(|job| &mut job.exc_nodes)),
    field("time_limit", Opt::Time, Slot::Minutes(|job| &mut job.time_limit)),
    field("time_minimum", Opt::TimeMin, Slot::Minutes(|job| &mut job.time_min)),
    field("nodes", Opt::Nodes, Slot::Other),
    field("minimum_nodes", Opt::Nodes, Slot::Count(|job| &mut job.min_nodes)),
    field("maximum_nodes", Opt::Nodes, Slot::Count(|job| &mut job.max_nodes)),
    field("tasks", Opt::Ntasks, Slot::Other),
    field("cpus_per_task", Opt::CpusPerTask, Slot::Other),
    alone("minimum_cpus", Slot::Count(|job| &mut job.min_cpus)),
    alone("maximum_cpus", Slot::Count(|job| &mut job.max_cpus)),
    field("minimum_cpus_per_node", Opt::Mincpus, Slot::Count(|job| &mut job.pn_min_cpus)),
    field("tasks_per_node", Opt::NtasksPerNode, Slot::Count(|job| &mut job.ntasks_per_node)),
    field("tasks_per_socket", Opt::NtasksPerSocket, Slot::Count(|job| &mut job.ntasks_per_socket)),
    field("tasks_per_core", Opt::NtasksPerCore, Slot::Count(|job| &mut job.ntasks_per_core)),
    field("ntasks_per_tres", Opt::NtasksPerGpu, Slot::Count(|job| &mut job.ntasks_per_tres)),
    field("sockets_per_node", Opt::SocketsPerNode, Slot::Count(|job| &mut job.sockets_per_node)),
    field("cores_per_socket", Opt::CoresPerSocket, Slot::Count(|job| &mut job.cores_per_socket)),
    field("threads_per_core", Opt::ThreadsPerCore, Slot::Count(|job| &mut job.threads_per_core)),
    field("memory_per_cpu", Opt::MemPerCpu, Slot::Other),
    field("memory_per_node", Opt::Mem, Slot::Other),
    field("temporary_disk_per_node", Opt::Tmp, Slot::Other),
    field("core_specification", Opt::CoreSpec, Slot::Other),
    field("thread_specification", Opt::ThreadSpec, Slot::Other),
    field("distribution", Opt::Distribution, Slot::Other),
    field("shared", Opt::Exclusive, Slot::Other),
    field("exclusive", Opt::Exclusive, Slot::Other),
    field("oversubscribe", Opt::Oversubscribe, Slot::Other),
    field("contiguous", Opt::Contiguous, Slot::Switch(|job| &mut job.flags.contiguous)),
    field("overcommit", Opt::Overcommit, Slot::Switch(|job| &mut job.flags.overcommit)),
    field("hold", Opt::Hold, Slot::Switch(|job| &mut job.flags.hold)),
    field("begin_time", Opt::Begin, Slot::Other),
    field("deadline", Opt::Deadline, Slot::Other),
    field("clusters", Opt::Clusters, Slot::Carried("clusters")),
    alone("environment", Slot::Other),
    alone("flags", Slot::Other),
    alone("priority", Slot::Other),
    alone("nice", Slot::Other),
    alone("requeue", Slot::Other),
    alone("mail_type", Slot::Other),
    alone("name", Slot::Carried("name")),
    alone("comment", Slot::Carried("comment")),
    alone("extra", Slot::Carried("extra")),
    alone("mail_user", Slot::Carried("mail_user")),
    alone("wckey", Slot::Carried("wckey")),
    alone("network", Slot::Carried("network")),
    alone("mcs_label", Slot::Carried("mcs_label")),
    alone("container", Slot::Carried("container")),
    alone("burst_buffer", Slot::Carried("burst_buffer")),
    alone("batch_features", Slot::Carried("batch_features")),
    alone("tres_bind", Slot::Carried("tres_bind")),
    alone("tres_freq", Slot::Carried("tres_freq")),
    alone("account_gather_frequency", Slot::Carried("acctg_freq")),
    alone("standard_input", Slot::Carried("std_in")),
    alone("standard_output", Slot::Carried("std_out")),
    alone("standard_error", Slot::Carried("std_err")),
    alone("current_working_directory", Slot::Carried("work_dir")),
];

/// Keys that slurmrestd knows and that bear on nothing here.
#[rustfmt::skip]
pub const PASSED_OVER: &[&str] = &[
    "admin_comment", "allocation_node_list", "allocation_node_port", "argv", "cluster_constraint",
    "container_id", "container_type", "cpu_binding", "cpu_binding_flags", "cpu_frequency", "crontab",
    "delay_boot", "distribution_plane_size", "end_time", "group_id", "hetjob_group", "immediate", "job_id",
    "kill_on_node_fail", "kill_warning_delay", "kill_warning_flags", "kill_warning_signal", "memory_binding",
    "memory_binding_type", "memory_update_delay", "memory_update_margin", "minimum_boards_per_node",
    "minimum_sockets_per_board", "oom_kill_step", "open_mode", "power_flags", "profile", "reboot",
    "required_switches", "reserve_ports", "resv_mpi_ports", "rlimits", "script", "segment_size",
    "selinux_context", "site_factor", "spank_environment", "step_id", "tasks_per_board", "user_id",
    "wait_all_nodes", "wait_for_switch", "x11", "x11_magic_cookie", "x11_target_host", "x11_target_port",
];
