//! Reads a job from the controller's `job_desc`, and works out what to assign to that.

use mlua::{Lua, Table};

use super::Fallible;
use super::extras::{Extras, name_of};
use super::reader::TableReader;
use crate::job::{JobDesc, User};
use crate::job_submit::fields::{DescAccess, FieldType, JOB_DESC, LuaField};
use crate::job_submit::{Value, Width, recorded};
use crate::slurm::Release;

pub(super) type Assignments = Vec<(&'static str, Value)>;

/// The fields that bear on a prediction. The controller finds each by comparing it with every name before it,
/// so no others are read.
pub(super) struct JobFields {
    release: &'static Release,
    writable: Vec<&'static LuaField<DescAccess>>,
    reader: TableReader,
}

impl JobFields {
    pub fn new(lua: &Lua, release: &'static Release, has_policy: bool) -> mlua::Result<Self> {
        let matters = |field: &&LuaField<DescAccess>| match field.name {
            _ if field.is_alias() => false,
            // What matters is the job once it is free to start.
            "begin_time" | "dependency" | "priority" => false,
            "batch_features" => true,
            "comment" | "name" | "nice" => has_policy,
            _ => matches!(field.access, DescAccess::Text(..) | DescAccess::Number(..) | DescAccess::Part(..)),
        };
        let writable: Vec<_> =
            JOB_DESC.iter().filter(|field| field.exists(release)).filter(matters).collect();
        // The controller may have to look up the user's name.
        let read_only = ["ntasks_per_core", "user_id"].into_iter().chain(has_policy.then_some("user_name"));
        let reader = TableReader::new(lua, writable.iter().map(|field| field.name).chain(read_only))?;
        Ok(Self { release, writable, reader })
    }

    pub fn read(&self, job_desc: &Table) -> mlua::Result<(JobDesc, User)> {
        let mut values = self.reader.read(job_desc)?.into_iter();
        let mut job = JobDesc::default();
        let mut bitflags = None;
        for (field, value) in self.writable.iter().zip(&mut values) {
            if field.name == "bitflags" {
                bitflags = Some((field, value));
            } else if !field.is_unset(&value) {
                field.set(&mut job, &value, self.release);
            }
        }
        // Last, because it says which of the counts the user gave.
        if let Some((field, value)) = bitflags {
            field.set(&mut job, &value, self.release);
        }
        let mut whole = |width: Width| Some(width.read(values.next()?.as_number()?)? as u32);
        job.ntasks_per_core = whole(Width::U16);
        job.flags.overcommit = seems_overcommitted(&job);
        let uid = whole(Width::U32);
        Ok((job, User { uid, name: values.next().and_then(Value::into_text), groups: None }))
    }

    /// Reads a `job_rec`, and makes `user` its owner.
    pub fn read_queued(&self, job_rec: &Table, extras: &Extras, user: &mut User) -> mlua::Result<JobDesc> {
        let mut job = JobDesc::default();
        let matters =
            |name: &str| extras.includes(name) || self.writable.iter().any(|field| field.name == name);
        for (field, name, unset) in recorded(self.release).filter(|(field, ..)| matters(field.name)) {
            let value = job_rec.get(name)?;
            if value != unset && !field.is_unset(&value) {
                field.set(&mut job, &value, self.release);
            }
        }
        let (uid, name): (_, Option<String>) = (job_rec.get("user_id")?, job_rec.get("user_name")?);
        // The controller gives no name for a job that is pending.
        *user = User { uid, name: name.or_else(|| name_of(uid?)), groups: None };
        Ok(job)
    }

    /// All of a change or none: a script cannot unset memory, and a count that is too large would wrap round.
    pub fn assignments(&self, before: &JobDesc, after: &JobDesc) -> Fallible<Assignments> {
        let (mut result, mut assignments) = (before.clone(), Vec::new());
        let changed: Vec<_> =
            self.writable.iter().filter(|field| field.get(before) != field.get(after)).collect();
        for field in &changed {
            let value = match (field.get(after), field.shape) {
                (Value::Nil, FieldType::Text) => Value::Text(String::new()),
                // Its other reading replaces it.
                (Value::Nil, _) => continue,
                (value, _) => value,
            };
            field.set(&mut result, &value, self.release);
            assignments.push((field.name, value));
        }
        let lost = match result.pn_min_memory == after.pn_min_memory {
            true => {
                changed.iter().find(|field| field.get(&result) != field.get(after)).map(|field| field.name)
            }
            false => Some("pn_min_memory"),
        };
        match lost {
            Some(name) => {
                Err(format!("a script cannot give `job_desc.{name}` the value that the rules want").into())
            }
            None => Ok(assignments),
        }
    }
}

/// A script is not shown `--overcommit`, but with it sbatch asks for one CPU a node and not for the tasks'.
fn seems_overcommitted(job: &JobDesc) -> bool {
    let nodes = job.min_nodes.unwrap_or(1);
    let each = job.ntasks_per_node.filter(|_| job.max_nodes == job.min_nodes).unwrap_or(1);
    let tasks = job.num_tasks.get().unwrap_or(nodes.saturating_mul(each));
    let cpus = tasks.saturating_mul(job.cpus_per_task.get().unwrap_or(1));
    job.min_cpus.is_some_and(|least| least <= nodes && least < cpus)
}
