//! The `job_desc` that `scontrol update` and `scontrol release` send to `slurm_job_modify`, and the job that comes of it.

use thiserror::Error;

use super::fields::{self, DescAccess, FieldType, JOB_DESC, JOB_REC, LuaField, Recorded};
use super::value::{INFINITE, Value, Width};
use super::view;
use crate::job::{JobDesc, NICE_OFFSET};
use crate::request::Request;
use crate::slurm::{Release, memory, spelling, time};

/// scontrol's names, where they are not those of the fields.
const NAMES: [(&str, &str); 19] = [
    ("AdminComment", "admin_comment"),
    ("CPUsPerTask", "cpus_per_task"),
    ("ExcNodeList", "exc_nodes"),
    ("JobName", "name"),
    ("MailUser", "mail_user"),
    ("MinCPUsNode", "pn_min_cpus"),
    ("MinMemoryCPU", "min_mem_per_cpu"),
    ("MinMemoryNode", "min_mem_per_node"),
    ("MinTmpDiskNode", "pn_min_tmp_disk"),
    ("NodeList", "req_nodes"),
    ("NumCPUs", "min_cpus"),
    ("NumNodes", "min_nodes"),
    ("NumTasks", "num_tasks"),
    ("ReqNodeList", "req_nodes"),
    ("ReservationName", "reservation"),
    ("StartTime", "begin_time"),
    ("TasksPerNode", "ntasks_per_node"),
    ("TimeLimit", "time_limit"),
    ("TimeMin", "time_min"),
];

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum UpdateError {
    #[error("`{0}` is not of the form `TimeLimit=10`")]
    NotAssignment(String),
    #[error("`{name}` is not something that an update can set{}", spelling::did_you_mean(*near))]
    UnknownName { name: String, near: Option<&'static str> },
    #[error("`{value}` is not a value for `{name}`")]
    BadValue { name: String, value: String },
}

/// Each word is `Name=value`, by scontrol's name or by that of a field of `job_desc`; or `hold` or `release`.
pub fn update(words: &[String], release: &Release) -> Result<JobDesc, UpdateError> {
    let mut job = JobDesc::default();
    // Unlike sbatch, scontrol leaves these two at NO_VAL.
    job.carried.set("mail_type", Width::U16.no_val());
    job.carried.set("contiguous", Width::U16.no_val());
    for word in words {
        let (name, text) = match word.as_str() {
            "hold" => ("priority", "0"),
            "release" => ("priority", "4294967295"),
            _ => word.split_once('=').ok_or_else(|| UpdateError::NotAssignment(word.clone()))?,
        };
        let mut set = |field: &LuaField<DescAccess>, part: &str| {
            let bad = || UpdateError::BadValue { name: name.to_owned(), value: text.to_owned() };
            value(field, part).map(|value| field.set(&mut job, &value, release)).ok_or_else(bad)
        };
        if name.eq_ignore_ascii_case("NumNodes") {
            let (least, most) = text.split_once('-').unwrap_or((text, text));
            set(field("min_nodes", release)?, least)?;
            set(field("max_nodes", release)?, most)?;
        } else {
            set(field(name, release)?, text)?;
        }
    }
    Ok(job)
}

/// The fields of `job_desc` that `job_rec` has too, each with its name there and with what that reads if it is not set.
pub fn recorded(
    release: &Release,
) -> impl Iterator<Item = (&'static LuaField<DescAccess>, &'static str, Value)> {
    JOB_REC.iter().filter(|own| own.exists(release)).filter_map(|own| {
        let (name, unset) = match own.access {
            Recorded::As(name) => (name, Value::Nil),
            Recorded::OrElse(name, unset) => (name, Value::number(unset)),
            Recorded::Own(_) | Recorded::Unknown => return None,
        };
        let field = fields::find_writable(name.as_bytes(), release)?;
        is_of_the_job(field).then_some((field, own.name, unset))
    })
}

/// The controller keeps the script of a batch job, and knows such a job by it.
pub fn keep_script(job: &mut JobDesc, request: &Request) {
    if let Some(script) = view::batch_script(request).filter(|_| job.carried.get("script").is_none()) {
        job.carried.set("script", script);
    }
}

/// As much of a queued job as the controller shows a script.
pub fn as_recorded(job: &JobDesc, release: &Release) -> JobDesc {
    with_fields(JobDesc::default(), job, recorded(release).map(|(field, ..)| field), release)
}

/// The job as it would be after the change.
pub fn updated(job: &JobDesc, change: &JobDesc, release: &Release) -> JobDesc {
    let fields = JOB_DESC.iter().filter(|field| field.is_writable() && is_of_the_job(field));
    with_fields(job.clone(), change, fields, release)
}

/// Not another name for a field, nor one that says only when a job may start.
fn is_of_the_job(field: &LuaField<DescAccess>) -> bool {
    !field.is_alias() && !matches!(field.name, "begin_time" | "bitflags" | "dependency" | "priority")
}

fn with_fields<'f>(
    mut job: JobDesc,
    other: &JobDesc,
    fields: impl Iterator<Item = &'f LuaField<DescAccess>>,
    release: &Release,
) -> JobDesc {
    let values = fields.map(|field| (field, field.shown(other))).filter(|(_, value)| *value != Value::Nil);
    values.for_each(|(field, value)| field.set(&mut job, &value, release));
    job
}

fn field(name: &str, release: &Release) -> Result<&'static LuaField<DescAccess>, UpdateError> {
    let renamed = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    let own = renamed.map_or_else(|| name.to_ascii_lowercase(), |(_, field)| (*field).to_owned());
    fields::find_writable(own.as_bytes(), release).ok_or_else(|| {
        let known = NAMES.iter().map(|(known, _)| *known).chain(JOB_DESC.iter().map(|field| field.name));
        UpdateError::UnknownName { name: name.to_owned(), near: spelling::nearest(name, known) }
    })
}

fn value(field: &LuaField<DescAccess>, text: &str) -> Option<Value> {
    Some(match field.name {
        _ if field.shape == FieldType::Text => Value::text(Some(text)),
        "time_limit" | "time_min" => Value::number(time::parse(text)?.minutes().map_or(INFINITE, u64::from)),
        "min_mem_per_cpu" | "min_mem_per_node" | "pn_min_tmp_disk" => Value::number(memory::parse(text)?),
        "nice" => Value::Number(text.parse::<f64>().ok()? + NICE_OFFSET as f64),
        _ => Value::Number(text.parse().ok()?),
    })
}
