//! Checks a stubs file, and lays it over those before it.

use std::fmt;

use mlua::{Lua, Table, Value};

use super::LuaVersion;
use super::json::entries;

/// Each table of a stubs file, with the types that its values may have.
const SECTIONS: [(&str, &[&str]); 6] = [
    ("commands", &["string", "table", "function"]),
    ("files", &["string", "false", "function"]),
    ("modules", &["table", "false", "function"]),
    ("env", &["string", "false", "function"]),
    ("job_desc", &["string", "number", "boolean", "false", "function"]),
    ("reservations", &["table"]),
];
const SETTINGS: [&str; 3] = ["clock", "folders", "lua"];

/// An entry that a stubs file lacks.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct StubNeed {
    pub section: String,
    pub key: String,
    /// What is used of a module.
    pub member: Option<String>,
    /// Of its value, in Lua.
    pub example: String,
}

/// As it would stand in the file.
impl fmt::Display for StubNeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { section, key, member, example } = self;
        match member {
            Some(member) => write!(f, "{section} = {{ [{}] = {{ {member} = {example} }} }}", quoted(key)),
            None if section == "job_desc" => write!(f, "{section} = {{ {key} = {example} }}"),
            None => write!(f, "{section} = {{ [{}] = {example} }}", quoted(key)),
        }
    }
}

/// As a string that every Lua reads.
pub fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\n' => "\\n".into(),
        _ if letter.is_ascii_control() => format!("\\{:03}", letter as u8),
        _ => letter.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub(super) fn empty(lua: &Lua) -> mlua::Result<Table> {
    let stubs = lua.create_table()?;
    for (section, _) in SECTIONS {
        stubs.raw_set(section, lua.create_table()?)?;
    }
    Ok(stubs)
}

/// `given` is what the file returned.
pub(super) fn merge(stubs: &Table, given: &Value) -> mlua::Result<()> {
    let Value::Table(given) = given else {
        return wrong("a stubs file must end with `return { ... }`");
    };
    entries(given)?.into_iter().try_for_each(|(key, _, value)| {
        let section = SECTIONS.iter().find(|(section, _)| *section == key);
        match (key.as_str(), &value, section) {
            (_, Value::Table(given), Some((_, types))) => entries(given)?.into_iter().try_for_each(|entry| {
                check_entry(&key, types, &entry)?;
                stubs.raw_get::<Table>(key.as_str())?.raw_set(entry.1, entry.2)
            }),
            ("lua", Value::String(_) | Value::Number(_), _) => {
                let version = value.to_string()?.parse::<LuaVersion>().map_err(mlua::Error::runtime)?;
                stubs.raw_set(key, version.to_string())
            }
            ("folders", Value::Table(_), _) | ("clock", Value::Integer(_), _) => stubs.raw_set(key, value),
            ("clock", Value::String(text), _) if is_date(&text.to_string_lossy()) => {
                stubs.raw_set(key, value)
            }
            ("lua", ..) => wrong("`lua` must be a version, such as \"5.4\""),
            ("clock", ..) => wrong("`clock` must be seconds since 1970, or like `2026-01-31 14:00`"),
            ("folders", ..) | (_, _, Some(_)) => wrong(format!("`{key}` must be a table")),
            _ => {
                let known: Vec<_> = SECTIONS.iter().map(|(section, _)| *section).chain(SETTINGS).collect();
                wrong(format!("`{key}` is not a kind of stub; there are {}", known.join(", ")))
            }
        }
    })
}

fn check_entry(
    section: &str,
    types: &[&str],
    (name, key, value): &(String, Value, Value),
) -> mlua::Result<()> {
    if !key.is_string() || !types.contains(&type_name(value)) {
        let types = types.join(" or ");
        return wrong(format!("`{section}` maps names to a {types}, and its entry `{name}` does not"));
    }
    if section == "commands" && !value.as_table().is_none_or(is_result) {
        return wrong(format!("the command `{name}` can have text as `output` and a number as `status`"));
    }
    Ok(())
}

fn wrong(message: impl std::fmt::Display) -> mlua::Result<()> {
    Err(mlua::Error::runtime(message))
}

fn is_result(result: &Table) -> bool {
    result.pairs::<String, Value>().all(|entry| {
        entry.is_ok_and(|(key, value)| {
            matches!((key.as_str(), type_name(&value)), ("output", "string") | ("status", "number"))
        })
    })
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Boolean(false) => "false",
        Value::Integer(_) => "number",
        other => other.type_name(),
    }
}

fn is_date(text: &str) -> bool {
    let shape = text.replace(|letter: char| letter.is_ascii_digit(), "0").replace('T', " ");
    matches!(shape.as_str(), "0000-00-00" | "0000-00-00 00:00")
}
