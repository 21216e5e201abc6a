//! All that a policy can see and call, as tables of data. They drive the binding, its manual page and the
//! editor annotations.

mod functions;
mod job;
mod plain;
#[cfg(test)]
mod reference;
mod site;

use mlua::{FromLua, Lua, Table, Value};

pub(super) use functions::{Arguments, Call, FUNCTIONS, Function};
pub(super) use job::{JOB, JobField, JobView};
pub(super) use plain::Records;
pub(super) use site::{PARTITION, PREDICTION};

use crate::slurm::spelling;

/// In one call of a rule.
pub(super) const MOST_EDITS: usize = 1000;

#[cfg_attr(not(test), expect(dead_code, reason = "the manual is written by a test"))]
pub(super) struct Field<A> {
    pub name: &'static str,
    /// Its Lua type, as annotations write it.
    pub kind: &'static str,
    pub about: &'static str,
    pub access: A,
}

/// What `lua/policy/binding.lua` asks. A positive number is a function's position in [`FUNCTIONS`].
pub(super) enum Question {
    Get,
    Set,
    Partition,
    Builtin,
    Function(&'static Function),
}

impl Question {
    /// The numbers of the first four.
    pub const OWN: [i32; 4] = [-1, -2, -3, -4];
}

impl FromLua for Question {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        Ok(match i32::from_lua(value, lua)? {
            -1 => Self::Get,
            -2 => Self::Set,
            -3 => Self::Partition,
            -4 => Self::Builtin,
            position => Self::Function(
                FUNCTIONS
                    .get((position as usize).wrapping_sub(1))
                    .ok_or(mlua::Error::runtime("no such function"))?,
            ),
        })
    }
}

pub(super) fn field<A>(
    owner: &str,
    table: &'static [Field<A>],
    name: &Value,
) -> mlua::Result<&'static Field<A>> {
    let found = table.iter().find(|field| is(name, field.name));
    found.ok_or_else(|| unknown(owner, name, table.iter().map(|field| field.name)))
}

/// Fails if the table has a key that is not known.
pub(super) fn check_keys<'a>(
    owner: &str,
    table: &Table,
    known: impl Iterator<Item = &'a str> + Clone,
) -> mlua::Result<()> {
    table.for_each(|key: Value, _: Value| match known.clone().any(|name| is(&key, name)) {
        true => Ok(()),
        false => Err(unknown(owner, &key, known.clone())),
    })
}

fn is(key: &Value, name: &str) -> bool {
    key.as_string().is_some_and(|key| *key == name)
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
    let advice = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
    mlua::Error::runtime(format!("`{owner}` has no `{name}`{advice}"))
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
