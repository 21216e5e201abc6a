//! The fields of `job_desc`.

use super::convert::*;
use super::{FieldType, LuaField, TEXT, U16, U32, U64, field};
use crate::job::{JobDesc, Setting, TimeLimit};
use crate::job_submit::value::{INFINITE, Value, Width};
use crate::job_submit::view::View;
use DescAccess::{Environment, Gres, Known, Number, Part, Preset};

type DescGetter = fn(&JobDesc) -> Option<u64>;

/// Where a field's value is kept.
#[derive(Debug, Clone, Copy)]
pub enum DescAccess {
    Text(fn(&JobDesc) -> Option<&str>, fn(&mut JobDesc, Option<&str>)),
    /// `None` is the field's NO_VAL, in both directions.
    Number(DescGetter, fn(&mut JobDesc, Option<u64>)),
    /// One reading of a number that has two. It is nil where the other applies.
    Part(DescGetter, fn(&mut JobDesc, Option<u64>)),
    /// `tres_per_node`, written without its prefixes.
    Gres,
    /// In [`JobDesc::carried`]. Unset, a number is NO_VAL or 0.
    Carried {
        writable: bool,
        zero: bool,
    },
    /// Carried once it is set, and until then known from the submission.
    Preset(fn(&View) -> Value),
    /// Read-only, and known from the user, the submission or the site.
    Known(fn(&View) -> Value),
    Environment,
}

const CARRIED: DescAccess = DescAccess::Carried { writable: true, zero: false };
const CARRIED_ZERO: DescAccess = DescAccess::Carried { writable: true, zero: true };
const FIXED: DescAccess = DescAccess::Carried { writable: false, zero: false };
const FIXED_ZERO: DescAccess = DescAccess::Carried { writable: false, zero: true };

macro_rules! text {
    ($name:ident) => {
        DescAccess::Text(|job| job.$name.as_deref(), |job, text| job.$name = text.map(Into::into))
    };
}

macro_rules! count {
    ($name:ident) => {
        Number(|job| job.$name.map(u64::from), |job, count| job.$name = count.map(|count| count as u32))
    };
}

macro_rules! setting {
    ($name:ident) => {
        Number(
            |job| job.$name.get().map(u64::from),
            |job, count| match count {
                Some(count) => job.$name.overwrite(count as u32),
                None => job.$name = Setting::Unset,
            },
        )
    };
}

macro_rules! time {
    ($name:ident) => {
        Number(
            |job| job.$name.map(|limit| limit.minutes().map_or(INFINITE, u64::from)),
            |job, minutes| {
                job.$name = minutes.map(|minutes| match minutes {
                    INFINITE => TimeLimit::Unlimited,
                    _ => TimeLimit::Minutes(minutes as u32),
                })
            },
        )
    };
}

#[rustfmt::skip]
pub static JOB_DESC: &[LuaField<DescAccess>] = &[
    field("account", TEXT, text!(account), "`--account`"),
    field("acctg_freq", TEXT, CARRIED, "`--acctg-freq`"),
    field("admin_comment", TEXT, CARRIED, "A comment that only administrators and this script can set"),
    field("alloc_node", TEXT, Known(|view| view.guess("alloc_node", Value::text(Some("localhost")))), "The host that the job was submitted from"),
    field("argc", U32, Known(|view| Value::number(view.argv().len() as u64)), "The number of words in `argv`"),
    field("argv", FieldType::Table, Known(|view| view.words()), "The script or command and its arguments, from index 0"),
    field("array_inx", TEXT, text!(array_inx), "`--array`"),
    field("assoc_comment", TEXT, Known(|view| view.assoc_comment()), "The comment of the job's association").since("23.02"),
    field("assoc_qos", TEXT, Known(|view| view.assoc_qos()), "The QOS that the job's association may use").since("24.11"),
    field("batch_features", TEXT, CARRIED, "`--batch`"),
    field("begin_time", U64, Number(begin_time, set_begin_time), "`--begin`, in seconds since 1970; 0 for now"),
    field("bitflags", U64, Number(bitflags, set_bitflags), "Flags such as `slurm.SPREAD_JOB`"),
    field("boards_per_node", U16, FIXED_ZERO, "Always 0"),
    field("burst_buffer", TEXT, CARRIED, "`--bb`"),
    field("clusters", TEXT, CARRIED, "`--clusters`"),
    field("comment", TEXT, CARRIED, "`--comment`"),
    field("container", TEXT, CARRIED, "`--container`"),
    field("contiguous", U16, Number(contiguous, set_contiguous), "1 with `--contiguous`"),
    field("core_spec", U16, Part(cores_kept, set_core_spec), "`--core-spec`, or nil").since("26.05"),
    field("cores_per_socket", U16, count!(cores_per_socket), "`--cores-per-socket`"),
    field("cpu_freq_gov", U32, CARRIED, "Part of `--cpu-freq`"),
    field("cpu_freq_max", U32, CARRIED, "Part of `--cpu-freq`"),
    field("cpu_freq_min", U32, CARRIED, "Part of `--cpu-freq`"),
    field("cpus_per_task", U16, setting!(cpus_per_task), "`--cpus-per-task`. Raise `min_cpus` with it"),
    field("cpus_per_tres", TEXT, text!(cpus_per_tres), "`--cpus-per-gpu`"),
    field("cron_job", FieldType::Flag, Known(|_| Value::Flag(false)), "Whether scrontab submitted it"),
    field("default_account", TEXT, Known(|view| view.default_account()), "The user's default account"),
    field("default_qos", TEXT, Known(|view| view.default_qos()), "The default QOS of the job's association"),
    field("delay_boot", U32, CARRIED, "`--delay-boot`, in seconds"),
    field("dependency", TEXT, text!(dependency), "`--dependency`"),
    field("end_time", U64, CARRIED_ZERO, "0 at submission"),
    field("environment", FieldType::Table, Environment, "The job's variables, to read and set by name; batch jobs only"),
    field("exc_nodes", TEXT, text!(exc_nodes), "`--exclude`"),
    field("extra", TEXT, CARRIED, "`--extra`"),
    field("features", TEXT, text!(features), "`--constraint`"),
    field("gres", TEXT, Gres, "`tres_per_node`; assigning to it adds the `gres` prefix"),
    field("group_id", U32, Known(|view| view.guess("group_id", Value::number(view.uid()))), "The user's primary group"),
    field("het_job_offset", U32, Known(|view| view.het_job_offset()), "Which component of a heterogeneous job this is"),
    field("immediate", U16, CARRIED_ZERO, "1 with `--immediate`"),
    field("licenses", TEXT, text!(licenses), "`--licenses`"),
    field("mail_type", U16, CARRIED_ZERO, "`--mail-type`, as bits such as `slurm.MAIL_JOB_END`"),
    field("mail_user", TEXT, CARRIED, "`--mail-user`"),
    field("max_cpus", U32, count!(max_cpus), "The most CPUs"),
    field("max_nodes", U32, count!(max_nodes), "The upper bound of `--nodes`"),
    field("mcs_label", TEXT, CARRIED, "`--mcs-label`").since("23.11"),
    field("mem_per_tres", TEXT, text!(mem_per_tres), "`--mem-per-gpu`, in MiB"),
    field("min_cpus", U32, count!(min_cpus), "The least CPUs for the whole job"),
    field("min_mem_per_cpu", U64, Part(memory_per_cpu, set_memory_per_cpu), "`--mem-per-cpu` in MiB, or nil"),
    field("min_mem_per_node", U64, Part(memory_per_node, set_memory), "`--mem` in MiB, or nil"),
    field("min_nodes", U32, count!(min_nodes), "The lower bound of `--nodes`"),
    field("name", TEXT, CARRIED, "`--job-name`"),
    field("network", TEXT, FIXED, "`--network`"),
    field("nice", U32, CARRIED, "`--nice`, plus `slurm.NICE_OFFSET`"),
    field("ntasks_per_board", U16, FIXED_ZERO, "Always 0"),
    field("ntasks_per_core", U16, Known(|view| Value::number(view.job.ntasks_per_core.map_or(Width::U16.no_val(), u64::from))), "`--ntasks-per-core`"),
    field("ntasks_per_gpu", U16, count!(ntasks_per_tres), "Another name for `ntasks_per_tres`"),
    field("ntasks_per_node", U16, count!(ntasks_per_node), "`--ntasks-per-node`"),
    field("ntasks_per_socket", U16, count!(ntasks_per_socket), "`--ntasks-per-socket`"),
    field("ntasks_per_tres", U16, count!(ntasks_per_tres), "`--ntasks-per-gpu`"),
    field("num_tasks", U32, setting!(num_tasks), "`--ntasks`"),
    field("oversubscribe", U16, Number(sharing, set_sharing), "Another name for `shared`"),
    field("pack_job_offset", U32, Known(|view| view.het_job_offset()), "The old name of `het_job_offset`"),
    field("partition", TEXT, text!(partition), "`--partition`, which may be a list"),
    field("pn_min_cpus", U16, count!(pn_min_cpus), "The least CPUs on each node: `--mincpus` or `--cpus-per-task`"),
    field("pn_min_memory", U64, Number(memory, set_memory), "Memory with `slurm.MEM_PER_CPU` added if it is per CPU, which rounds it. Use `min_mem_per_cpu` and `min_mem_per_node`"),
    field("pn_min_tmp_disk", U32, Number(|job| job.pn_min_tmp_disk, |job, mib| job.pn_min_tmp_disk = mib), "`--tmp`, in MiB"),
    field("power_flags", U16, CARRIED_ZERO, "`--power`").until("24.05"),
    field("prefer", TEXT, text!(prefer), "`--prefer`"),
    field("priority", U32, Number(priority, set_priority), "0 holds the job"),
    field("qos", TEXT, text!(qos), "`--qos`"),
    field("reboot", U16, CARRIED, "1 with `--reboot`"),
    field("req_context", TEXT, FIXED, "`--context`"),
    field("req_nodes", TEXT, text!(req_nodes), "`--nodelist`"),
    field("req_switch", U32, CARRIED, "The count of `--switches`"),
    field("requeue", U16, CARRIED, "1 with `--requeue`, 0 with `--no-requeue`"),
    field("reservation", TEXT, text!(reservation), "`--reservation`"),
    field("script", TEXT, Preset(|view| view.script()), "The batch script; nil for salloc and srun"),
    field("segment_size", U16, CARRIED_ZERO, "`--segment`").since("25.11.2"),
    field("selinux_context", TEXT, CARRIED, "The SELinux context to run in").since("23.02.6"),
    field("shared", U16, Number(sharing, set_sharing), "0 with `--exclusive`, 1 with `--oversubscribe`, 2 for `user`, 3 for `mcs`, 4 for `topo`"),
    field("site_factor", U32, CARRIED, "The site's own part of the priority"),
    field("sockets_per_board", U16, FIXED_ZERO, "Always 0"),
    field("sockets_per_node", U16, count!(sockets_per_node), "`--sockets-per-node`"),
    field("spank_job_env", FieldType::Table, Known(|_| Value::Nil), "What SPANK plugins set. sfit runs none"),
    field("spank_job_env_size", U32, FIXED_ZERO, "The size of `spank_job_env`"),
    field("std_err", TEXT, CARRIED, "`--error`"),
    field("std_in", TEXT, CARRIED, "`--input`"),
    field("std_out", TEXT, CARRIED, "`--output`"),
    field("thread_spec", U16, Part(threads_kept, set_thread_spec), "`--thread-spec`, or nil").since("26.05"),
    field("threads_per_core", U16, count!(threads_per_core), "`--threads-per-core`"),
    field("time_limit", U32, time!(time_limit), "`--time`, in minutes, or `slurm.INFINITE`"),
    field("time_min", U32, time!(time_min), "`--time-min`, in minutes"),
    field("tres_bind", TEXT, CARRIED, "`--gpu-bind` or `--tres-bind`"),
    field("tres_freq", TEXT, CARRIED, "`--gpu-freq`"),
    field("tres_per_job", TEXT, text!(tres_per_job), "`--gpus`"),
    field("tres_per_node", TEXT, text!(tres_per_node), "`--gres` or `--gpus-per-node`"),
    field("tres_per_socket", TEXT, text!(tres_per_socket), "`--gpus-per-socket`"),
    field("tres_per_task", TEXT, text!(tres_per_task), "`--gpus-per-task` or `--tres-per-task`"),
    field("user_id", U32, Known(|view| Value::number(view.uid())), "The user's number"),
    field("user_name", TEXT, Known(|view| view.user_name()), "The user's name"),
    field("wait4switch", U32, CARRIED, "The time of `--switches`, in seconds"),
    field("wckey", TEXT, CARRIED, "`--wckey`"),
    field("work_dir", TEXT, Preset(|view| view.work_dir()), "`--chdir`, or the folder that the job was submitted from"),
];
