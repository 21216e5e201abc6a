//! The keys of a job in slurmrestd's body, and where each goes in a `JobDesc`.

use crate::job::{JobDesc, TimeLimit};
use crate::request::Opt;
use crate::slurm::TresList;

type At<T> = fn(&mut JobDesc) -> &mut T;

pub(super) enum BodySlot {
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

pub(super) struct BodyField {
    pub key: &'static str,
    /// The option of sbatch that says the same.
    pub option: Option<Opt>,
    pub slot: BodySlot,
}

const fn field(key: &'static str, option: Opt, slot: BodySlot) -> BodyField {
    BodyField { key, option: Some(option), slot }
}

const fn alone(key: &'static str, slot: BodySlot) -> BodyField {
    BodyField { key, option: None, slot }
}

/// In the order read: where two keys set one field, the later prevails.
pub(super) static FIELDS: &[BodyField] = &[
    field("partition", Opt::Partition, BodySlot::Text(|job| &mut job.partition)),
    field("account", Opt::Account, BodySlot::Text(|job| &mut job.account)),
    field("qos", Opt::Qos, BodySlot::Text(|job| &mut job.qos)),
    field("reservation", Opt::Reservation, BodySlot::Text(|job| &mut job.reservation)),
    field("constraints", Opt::Constraint, BodySlot::Text(|job| &mut job.features)),
    field("prefer", Opt::Prefer, BodySlot::Text(|job| &mut job.prefer)),
    field("licenses", Opt::Licenses, BodySlot::Text(|job| &mut job.licenses)),
    field("array", Opt::Array, BodySlot::Text(|job| &mut job.array_inx)),
    field("dependency", Opt::Dependency, BodySlot::Text(|job| &mut job.dependency)),
    field("tres_per_job", Opt::Gpus, BodySlot::Tres(|job| &mut job.tres_per_job)),
    field("tres_per_node", Opt::Gres, BodySlot::Tres(|job| &mut job.tres_per_node)),
    field("tres_per_socket", Opt::GpusPerSocket, BodySlot::Tres(|job| &mut job.tres_per_socket)),
    field("tres_per_task", Opt::TresPerTask, BodySlot::Tres(|job| &mut job.tres_per_task)),
    field("cpus_per_tres", Opt::CpusPerGpu, BodySlot::Tres(|job| &mut job.cpus_per_tres)),
    field("memory_per_tres", Opt::MemPerGpu, BodySlot::Tres(|job| &mut job.mem_per_tres)),
    field("required_nodes", Opt::Nodelist, BodySlot::Hosts(|job| &mut job.req_nodes)),
    field("excluded_nodes", Opt::Exclude, BodySlot::Hosts(|job| &mut job.exc_nodes)),
    field("time_limit", Opt::Time, BodySlot::Minutes(|job| &mut job.time_limit)),
    field("time_minimum", Opt::TimeMin, BodySlot::Minutes(|job| &mut job.time_min)),
    field("nodes", Opt::Nodes, BodySlot::Other),
    field("minimum_nodes", Opt::Nodes, BodySlot::Count(|job| &mut job.min_nodes)),
    field("maximum_nodes", Opt::Nodes, BodySlot::Count(|job| &mut job.max_nodes)),
    field("tasks", Opt::Ntasks, BodySlot::Other),
    field("cpus_per_task", Opt::CpusPerTask, BodySlot::Other),
    alone("minimum_cpus", BodySlot::Count(|job| &mut job.min_cpus)),
    alone("maximum_cpus", BodySlot::Count(|job| &mut job.max_cpus)),
    field("minimum_cpus_per_node", Opt::Mincpus, BodySlot::Count(|job| &mut job.pn_min_cpus)),
    field("tasks_per_node", Opt::NtasksPerNode, BodySlot::Count(|job| &mut job.ntasks_per_node)),
    field("tasks_per_socket", Opt::NtasksPerSocket, BodySlot::Count(|job| &mut job.ntasks_per_socket)),
    field("tasks_per_core", Opt::NtasksPerCore, BodySlot::Count(|job| &mut job.ntasks_per_core)),
    field("ntasks_per_tres", Opt::NtasksPerGpu, BodySlot::Count(|job| &mut job.ntasks_per_tres)),
    field("sockets_per_node", Opt::SocketsPerNode, BodySlot::Count(|job| &mut job.sockets_per_node)),
    field("cores_per_socket", Opt::CoresPerSocket, BodySlot::Count(|job| &mut job.cores_per_socket)),
    field("threads_per_core", Opt::ThreadsPerCore, BodySlot::Count(|job| &mut job.threads_per_core)),
    field("memory_per_cpu", Opt::MemPerCpu, BodySlot::Other),
    field("memory_per_node", Opt::Mem, BodySlot::Other),
    field("temporary_disk_per_node", Opt::Tmp, BodySlot::Other),
    field("core_specification", Opt::CoreSpec, BodySlot::Other),
    field("thread_specification", Opt::ThreadSpec, BodySlot::Other),
    field("distribution", Opt::Distribution, BodySlot::Other),
    field("shared", Opt::Exclusive, BodySlot::Other),
    field("exclusive", Opt::Exclusive, BodySlot::Other),
    field("oversubscribe", Opt::Oversubscribe, BodySlot::Other),
    field("contiguous", Opt::Contiguous, BodySlot::Switch(|job| &mut job.flags.contiguous)),
    field("overcommit", Opt::Overcommit, BodySlot::Switch(|job| &mut job.flags.overcommit)),
    field("hold", Opt::Hold, BodySlot::Switch(|job| &mut job.flags.hold)),
    field("begin_time", Opt::Begin, BodySlot::Other),
    field("deadline", Opt::Deadline, BodySlot::Other),
    field("clusters", Opt::Clusters, BodySlot::Carried("clusters")),
    alone("environment", BodySlot::Other),
    alone("flags", BodySlot::Other),
    alone("priority", BodySlot::Other),
    alone("nice", BodySlot::Other),
    alone("requeue", BodySlot::Other),
    alone("mail_type", BodySlot::Other),
    alone("name", BodySlot::Carried("name")),
    alone("comment", BodySlot::Carried("comment")),
    alone("extra", BodySlot::Carried("extra")),
    alone("mail_user", BodySlot::Carried("mail_user")),
    alone("wckey", BodySlot::Carried("wckey")),
    alone("network", BodySlot::Carried("network")),
    alone("mcs_label", BodySlot::Carried("mcs_label")),
    alone("container", BodySlot::Carried("container")),
    alone("burst_buffer", BodySlot::Carried("burst_buffer")),
    alone("batch_features", BodySlot::Carried("batch_features")),
    alone("tres_bind", BodySlot::Carried("tres_bind")),
    alone("tres_freq", BodySlot::Carried("tres_freq")),
    alone("account_gather_frequency", BodySlot::Carried("acctg_freq")),
    alone("standard_input", BodySlot::Carried("std_in")),
    alone("standard_output", BodySlot::Carried("std_out")),
    alone("standard_error", BodySlot::Carried("std_err")),
    alone("current_working_directory", BodySlot::Carried("work_dir")),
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
