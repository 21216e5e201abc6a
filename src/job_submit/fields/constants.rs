//! The contents of the `slurm` table.

use std::borrow::Cow;

use super::{FieldType, LuaField, TEXT, U64, field};
use crate::job::NICE_OFFSET;
use crate::job_submit::value::{INFINITE, MEM_PER_CPU, NO_VAL, SHARED_FORCE};
use crate::slurm::Release;
use crate::slurm::release::Span;

pub(super) const JOB_FLAG: &str = "A bit of `bitflags`";
pub(super) const MAIL_FLAG: &str = "A bit of `mail_type`";

#[rustfmt::skip]
pub static CONSTANTS: &[LuaField<u64>] = &[
    field("ALLOC_SID_ADMIN_HOLD", U64, 1, "A kind of hold"),
    field("ALLOC_SID_USER_HOLD", U64, 2, "A kind of hold"),
    field("CONSOLIDATE_SEGMENTS", U64, 1 << 44, JOB_FLAG).since("25.11"),
    field("EXPEDITED_REQUEUE", U64, 1 << 45, JOB_FLAG).since("25.11"),
    field("GRES_ALLOW_TASK_SHARING", U64, 1 << 40, JOB_FLAG).since("23.11"),
    field("GRES_DISABLE_BIND", U64, 1 << 19, JOB_FLAG),
    field("GRES_ENFORCE_BIND", U64, 1 << 4, JOB_FLAG),
    field("GRES_MULT_TASKS_PER_SHARING", U64, 1 << 39, JOB_FLAG).since("23.11"),
    field("GRES_ONE_TASK_PER_SHARING", U64, 1 << 38, JOB_FLAG).since("23.11"),
    field("INFINITE", U64, INFINITE, "No limit, in a 32-bit field"),
    field("INFINITE64", U64, u64::MAX, "No limit, in a 64-bit field"),
    field("JOB_SHARED_MCS", U64, 3, "A value of `shared`"),
    field("JOB_SHARED_NONE", U64, 0, "A value of `shared`"),
    field("JOB_SHARED_OK", U64, 1, "A value of `shared`"),
    field("JOB_SHARED_USER", U64, 2, "A value of `shared`"),
    field("KILL_INV_DEP", U64, 1, JOB_FLAG),
    field("MAIL_INVALID_DEPEND", U64, 1 << 10, MAIL_FLAG),
    field("MAIL_JOB_BEGIN", U64, 1, MAIL_FLAG),
    field("MAIL_JOB_END", U64, 2, MAIL_FLAG),
    field("MAIL_JOB_FAIL", U64, 1 << 2, MAIL_FLAG),
    field("MAIL_JOB_REQUEUE", U64, 1 << 3, MAIL_FLAG),
    field("MAIL_JOB_STAGE_OUT", U64, 1 << 8, MAIL_FLAG),
    field("MAIL_JOB_TIME100", U64, 1 << 4, MAIL_FLAG),
    field("MAIL_JOB_TIME50", U64, 1 << 7, MAIL_FLAG),
    field("MAIL_JOB_TIME80", U64, 1 << 6, MAIL_FLAG),
    field("MAIL_JOB_TIME890", U64, 1 << 5, MAIL_FLAG),
    field("MEM_PER_CPU", U64, MEM_PER_CPU, "The bit of `pn_min_memory` that makes it per CPU"),
    field("NICE_OFFSET", U64, NICE_OFFSET, "Added to `nice`"),
    field("NO_KILL_INV_DEP", U64, 2, JOB_FLAG),
    field("NO_VAL", U64, NO_VAL, "Not set, in a 32-bit field"),
    field("NO_VAL16", U64, 65534, "Not set, in a 16-bit field"),
    field("NO_VAL64", U64, u64::MAX - 1, "Not set, in a 64-bit field"),
    field("NO_VAL8", U64, 254, "Not set, in an 8-bit field"),
    field("SHARED_FORCE", U64, SHARED_FORCE, "The bit of `max_share` for OverSubscribe=FORCE"),
    field("SPREAD_JOB", U64, 1 << 8, JOB_FLAG),
    field("SPREAD_SEGMENTS", U64, 1 << 43, JOB_FLAG).since("25.11"),
    field("STEPMGR_ENABLED", U64, 1 << 41, JOB_FLAG).since("24.05"),
    field("SUCCESS", U64, 0, "The return code that admits a job"),
    field("USE_MIN_NODES", U64, 1 << 9, JOB_FLAG),
];

const FUNCTION: FieldType = FieldType::Function;

/// Everything else, each with its type in an editor's notation. `lua/job_submit/host.lua` supplies them.
#[rustfmt::skip]
pub static FUNCTIONS: &[LuaField<&str>] = &[
    field("CLUSTER_NAME", TEXT, "string", "ClusterName"),
    field("error", FUNCTION, "fun(message: string)", "Logs an error"),
    field("from_json", FUNCTION, "fun(text: string): any", "Reads JSON").since("26.05"),
    field("from_yaml", FUNCTION, "fun(text: string): any", "Reads YAML. In sfit the verdict is `unknown`").since("26.05"),
    field("get_qos_priority", FUNCTION, "fun(name: string): number?", "The priority of a QOS").since("24.11"),
    field("jobs", FieldType::Table, "table<string, JobRec>", "The queue, by job id"),
    field("log", FUNCTION, "fun(level: number, message: string)", "Logs a message"),
    field("log_debug", FUNCTION, "fun(format: string, ...)", "Logs at level 2"),
    field("log_debug2", FUNCTION, "fun(format: string, ...)", "Logs at level 3"),
    field("log_debug3", FUNCTION, "fun(format: string, ...)", "Logs at level 4"),
    field("log_debug4", FUNCTION, "fun(format: string, ...)", "Logs at level 5"),
    field("log_error", FUNCTION, "fun(format: string, ...)", "Logs an error"),
    field("log_info", FUNCTION, "fun(format: string, ...)", "Logs at level 0"),
    field("log_user", FUNCTION, "fun(format: string, ...)", "Tells the user"),
    field("log_verbose", FUNCTION, "fun(format: string, ...)", "Logs at level 1"),
    field("reservations", FieldType::Table, "table<string, table>", "The reservations, by name. sfit knows their fields only from the stubs file"),
    field("time_str2mins", FUNCTION, "fun(time: string): number", "Reads a time as `--time` does"),
    field("to_json", FUNCTION, "fun(value: any): string", "Writes JSON").since("26.05"),
    field("to_yaml", FUNCTION, "fun(value: any): string", "Writes YAML. In sfit the verdict is `unknown`").since("26.05"),
    field("user_msg", FUNCTION, "fun(message: string)", "Tells the user"),
];

/// A code that a script can return to refuse a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ErrorCode {
    pub number: i32,
    pub name: &'static str,
    /// What sbatch prints for it, or else its name.
    pub text: &'static str,
    pub(super) span: Span,
}

/// Those that a release has a name for.
pub fn error_codes_of(release: &Release) -> impl Iterator<Item = &'static ErrorCode> {
    error_codes().iter().filter(move |code| code.span.contains(release.version))
}

pub(super) fn error_codes() -> &'static [ErrorCode] {
    static CODES: std::sync::LazyLock<Vec<ErrorCode>> = std::sync::LazyLock::new(|| {
        let read = |line: &'static str| {
            let mut words = line.splitn(4, ' ');
            let (number, name, span) = (words.next()?.parse().ok()?, words.next()?, words.next()?);
            Some(ErrorCode { number, name, span: Span::new(span), text: words.next().unwrap_or(name) })
        };
        include_str!("error_codes.txt").lines().filter_map(read).collect()
    });
    &CODES
}

/// What follows "Batch job submission failed: " when a script returns this number, or else the number's name.
pub fn error_text(number: i32, release: &Release) -> Cow<'static, str> {
    // A release that has no name for a number in Lua still has its text.
    let codes = error_codes().iter().filter(|code| code.number == number);
    match codes.min_by_key(|code| !code.span.contains(release.version)) {
        Some(code) => code.text.into(),
        None if number < 0 => "Unknown negative error number".into(),
        None => {
            let system = std::io::Error::from_raw_os_error(number).to_string();
            system.split(" (os error").next().unwrap_or_default().to_owned().into()
        }
    }
}
