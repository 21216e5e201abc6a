//! All that a policy can see and call, as tables of data. They drive the binding, its manual page and the
//! editor annotations.

mod functions;
mod job;
mod plain;
#[cfg(test)]
mod reference;
mod site;

use mlua::{FromLua, Lua, Table, Value};

pub(super) use functions::{ApiCall, Arguments, FUNCTIONS, Function};
pub(super) use job::{JOB, JobField, JobView};
pub(super) use plain::{Plain, Records};
pub(super) use site::{PARTITION, PREDICTION, PartitionField};

use crate::sandbox::json;
use crate::slurm::spelling;

#[cfg_attr(not(test), expect(dead_code, reason = "the manual is written by a test"))]
pub(super) struct PolicyField<A> {
    pub name: &'static str,
    /// Its Lua type, as annotations write it.
    pub kind: &'static str,
    pub about: &'static str,
    pub access: A,
}

/// What `lua/policy/binding.lua` asks: by name, or by a function's position in [`FUNCTIONS`].
pub(super) enum Question {
    Get,
    Set,
    WholeJob,
    Partition,
    WholePartition,
    Builtin,
    Function(&'static Function),
}

impl FromLua for Question {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        let question = match &value {
            Value::String(name) => match &*name.as_bytes() {
                b"get" => Some(Self::Get),
                b"set" => Some(Self::Set),
                b"whole job" => Some(Self::WholeJob),
                b"partition" => Some(Self::Partition),
                b"whole partition" => Some(Self::WholePartition),
                b"builtin" => Some(Self::Builtin),
                _ => None,
            },
            number => number.as_usize().and_then(|at| FUNCTIONS.get(at.checked_sub(1)?)).map(Self::Function),
        };
        question.ok_or_else(|| mlua::Error::runtime("no such question"))
    }
}

pub(super) fn field<A>(
    owner: &str,
    table: &'static [PolicyField<A>],
    name: &Value,
) -> mlua::Result<&'static PolicyField<A>> {
    Ok(&table[position(owner, name, table.iter().map(|field| field.name))?])
}

/// Where a key is among the known names.
pub(super) fn position<'a>(
    owner: &str,
    key: &Value,
    known: impl Iterator<Item = &'a str> + Clone,
) -> mlua::Result<usize> {
    let typed = key.as_string().map(mlua::String::as_bytes);
    let found = typed.and_then(|typed| known.clone().position(|name| *typed == *name.as_bytes()));
    found.ok_or_else(|| unknown(owner, key, known))
}

/// Fails if the table has a key that is not known.
pub(super) fn check_keys<'a>(
    owner: &str,
    table: &Table,
    known: impl Iterator<Item = &'a str> + Clone,
) -> mlua::Result<()> {
    json::entries(table)?.iter().try_for_each(|(_, key, _)| position(owner, key, known.clone()).map(drop))
}

pub(super) fn unknown<'a>(
    owner: &str,
    name: &Value,
    known: impl Iterator<Item = &'a str> + Clone,
) -> mlua::Error {
    let name = name.as_string().map_or_else(|| describe(name), mlua::String::to_string_lossy);
    // The controller's names for things are not slips of the finger.
    let usual = match name.as_str() {
        "time_limit" => "time",
        "num_tasks" => "ntasks",
        "min_mem_per_node" | "pn_min_memory" => "mem",
        "pn_min_cpus" => "mincpus",
        "features" => "constraint",
        "name" => "job_name",
        other => other,
    };
    let near = spelling::nearest(usual, known.clone()).or_else(|| spelling::nearest(&name, known));
    mlua::Error::runtime(format!("`{owner}` has no `{name}`{}", spelling::did_you_mean(near)))
}

/// A value in a message.
pub(super) fn describe(value: &Value) -> String {
    match value {
        Value::Nil => "nil".to_owned(),
        Value::Boolean(flag) => flag.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => format!("the text `{}`", text.to_string_lossy()),
        other => format!("a {}", other.type_name()),
    }
}
