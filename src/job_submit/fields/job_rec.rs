//! The fields of a job that is already queued: `job_rec`, and the entries of `slurm.jobs`.

use super::{FieldType, LuaField, TEXT, U16, U32, U64, field};
use crate::job::NICE_OFFSET;
use crate::job_submit::value::Value;
use crate::site::{Held, JobState, QueuedJob};
use Recorded::{As, OrElse, Own, Unknown};

#[derive(Debug, Clone, Copy)]
pub enum Recorded {
    /// The same as this field of `job_desc`.
    As(&'static str),
    /// The same, with a number in place of NO_VAL.
    OrElse(&'static str, u64),
    Own(fn(&QueuedJob) -> Value),
    /// The controller has it and sfit does not.
    Unknown,
}

#[rustfmt::skip]
pub static JOB_REC: &[LuaField<Recorded>] = &[
    field("account", TEXT, As("account"), ""),
    field("admin_comment", TEXT, As("admin_comment"), ""),
    field("alloc_node", TEXT, As("alloc_node"), ""),
    field("argv", FieldType::Table, Unknown, ""),
    field("array_job_id", U32, Unknown, ""),
    field("array_task_cnt", U32, Unknown, ""),
    field("array_task_id", U32, Unknown, ""),
    field("batch_features", TEXT, As("batch_features"), ""),
    field("batch_host", TEXT, Unknown, ""),
    field("best_switch", U32, Unknown, ""),
    field("burst_buffer", TEXT, As("burst_buffer"), ""),
    field("comment", TEXT, As("comment"), ""),
    field("container", TEXT, As("container"), ""),
    field("core_spec", U16, As("core_spec"), "").since("26.05"),
    field("cpus_per_tres", TEXT, As("cpus_per_tres"), ""),
    field("curr_dependency", TEXT, As("dependency"), "").since("24.05.2"),
    field("delay_boot", U32, OrElse("delay_boot", 0), ""),
    field("derived_ec", U32, Unknown, ""),
    field("direct_set_prio", U32, Unknown, ""),
    field("end_time", U32, Unknown, ""),
    field("exit_code", U32, Unknown, ""),
    field("extra", TEXT, As("extra"), "").since("23.02"),
    field("features", TEXT, As("features"), ""),
    field("gres", TEXT, As("gres"), ""),
    field("gres_req", TEXT, Unknown, ""),
    field("gres_used", TEXT, Unknown, ""),
    field("group_id", U32, As("group_id"), ""),
    field("het_job_id", U32, Unknown, ""),
    field("het_job_id_set", TEXT, Unknown, ""),
    field("het_job_offset", U32, Unknown, ""),
    field("job_id", U32, Own(|job| Value::number(job.number)), ""),
    field("job_state", U32, Own(|job| Value::number(state(job))), "0 pending, 1 running, 2 suspended, 3 ended"),
    field("licenses", TEXT, As("licenses"), ""),
    field("max_cpus", U32, As("max_cpus"), ""),
    field("max_nodes", U32, OrElse("max_nodes", 0), ""),
    field("mcs_label", TEXT, As("mcs_label"), "").since("23.11"),
    field("mem_per_tres", TEXT, As("mem_per_tres"), ""),
    field("min_cpus", U32, As("min_cpus"), ""),
    field("min_mem_per_cpu", U64, As("min_mem_per_cpu"), ""),
    field("min_mem_per_node", U64, As("min_mem_per_node"), ""),
    field("min_nodes", U32, As("min_nodes"), ""),
    field("name", TEXT, As("name"), ""),
    field("nice", U32, OrElse("nice", NICE_OFFSET), ""),
    field("nodes", TEXT, Unknown, ""),
    field("orig_dependency", TEXT, As("dependency"), "").since("24.05.2"),
    field("origin_cluster", TEXT, Unknown, ""),
    field("original_sluid", TEXT, Unknown, "").since("26.05"),
    field("pack_job_id", U32, Unknown, ""),
    field("pack_job_id_set", TEXT, Unknown, ""),
    field("pack_job_offset", U32, Unknown, ""),
    field("partition", TEXT, As("partition"), ""),
    field("pn_min_cpus", U16, As("pn_min_cpus"), ""),
    field("pn_min_memory", U64, As("pn_min_memory"), ""),
    field("priority", U32, Own(|job| Value::number(job.priority)), ""),
    field("qos", TEXT, As("qos"), ""),
    field("reboot", U32, OrElse("reboot", 0), ""),
    field("req_switch", U32, OrElse("req_switch", 0), ""),
    field("resizing", U32, Unknown, ""),
    field("restart_cnt", U32, Unknown, ""),
    field("resv_name", TEXT, As("reservation"), ""),
    field("script", TEXT, As("script"), ""),
    field("segment_size", U16, As("segment_size"), "").since("25.11"),
    field("selinux_context", TEXT, As("selinux_context"), ""),
    field("site_factor", U32, OrElse("site_factor", 0), ""),
    field("sluid", TEXT, Unknown, "").since("26.05"),
    field("spank_job_env", FieldType::Table, As("spank_job_env"), ""),
    field("spank_job_env_size", U32, As("spank_job_env_size"), ""),
    field("start_time", U32, Unknown, ""),
    field("std_err", TEXT, As("std_err"), ""),
    field("std_in", TEXT, As("std_in"), ""),
    field("std_out", TEXT, As("std_out"), ""),
    field("submit_time", U32, Unknown, ""),
    field("thread_spec", U16, As("thread_spec"), "").since("26.05"),
    field("time_limit", U32, As("time_limit"), ""),
    field("time_min", U32, OrElse("time_min", 0), ""),
    field("total_cpus", U32, Own(|job| total(job, |held| held.cpus.into())), ""),
    field("total_nodes", U32, Own(|job| total(job, |_| 1)), ""),
    field("tres_alloc_str", TEXT, Unknown, ""),
    field("tres_bind", TEXT, As("tres_bind"), ""),
    field("tres_fmt_alloc_str", TEXT, Unknown, ""),
    field("tres_fmt_req_str", TEXT, Unknown, ""),
    field("tres_freq", TEXT, As("tres_freq"), ""),
    field("tres_per_job", TEXT, As("tres_per_job"), ""),
    field("tres_per_node", TEXT, As("tres_per_node"), ""),
    field("tres_per_socket", TEXT, As("tres_per_socket"), ""),
    field("tres_per_task", TEXT, As("tres_per_task"), ""),
    field("tres_req_str", TEXT, Unknown, ""),
    field("user_id", U32, As("user_id"), ""),
    field("user_name", TEXT, Own(|job| Value::text(job.user.name.as_ref())), ""),
    field("wait4switch", U32, OrElse("wait4switch", 0), ""),
    field("wait4switch_start", U32, Unknown, ""),
    field("wckey", TEXT, As("wckey"), ""),
    field("work_dir", TEXT, As("work_dir"), ""),
];

fn state(job: &QueuedJob) -> u32 {
    match job.state {
        JobState::Pending => 0,
        JobState::Running => 1,
        JobState::Suspended => 2,
        JobState::Ended(_) => 3,
    }
}

fn total(job: &QueuedJob, on_each_node: fn(&Held) -> u64) -> Value {
    let each = job.held.iter().map(|held| u64::from(held.nodes.len()).saturating_mul(on_each_node(held)));
    Value::number(each.fold(0, u64::saturating_add))
}
