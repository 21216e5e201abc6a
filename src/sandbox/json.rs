//! Between JSON and Lua values. Null is nil.

use mlua::{IntoLua, Lua, Table, Value};
use serde_json::Value as Json;

const DEEPEST: usize = 16;

pub fn to_lua(lua: &Lua, json: &Json) -> mlua::Result<Value> {
    match json {
        Json::Null => Ok(Value::Nil),
        Json::Bool(flag) => flag.into_lua(lua),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().into_lua(lua), |whole| whole.into_lua(lua))
        }
        Json::String(text) => text.as_str().into_lua(lua),
        Json::Array(items) => {
            items.iter().map(|item| to_lua(lua, item)).collect::<Result<Vec<_>, _>>()?.into_lua(lua)
        }
        Json::Object(entries) => {
            let set = || entries.iter().filter(|(_, value)| !value.is_null());
            let table = lua.create_table_with_capacity(0, set().count())?;
            set().try_for_each(|(key, value)| table.raw_set(key.as_str(), to_lua(lua, value)?))?;
            Ok(Value::Table(table))
        }
    }
}

/// A table is an array if it has a first item, and otherwise an object.
pub fn from_lua(value: &Value) -> mlua::Result<Json> {
    nested(value, &mut Vec::new())
}

fn nested(value: &Value, above: &mut Vec<Table>) -> mlua::Result<Json> {
    Ok(match value {
        Value::Nil => Json::Null,
        Value::Boolean(flag) => (*flag).into(),
        Value::Integer(number) => (*number).into(),
        Value::Number(number) => (*number).into(),
        Value::String(text) => text.to_string_lossy().into(),
        Value::Table(table) if above.len() < DEEPEST && !above.contains(table) => {
            above.push(table.clone());
            let json = contents(table, above);
            above.pop();
            json?
        }
        Value::Table(_) => return Err(mlua::Error::runtime("a table holds itself, or is nested too deeply")),
        other => return Err(mlua::Error::runtime(format!("a {} is not plain data", other.type_name()))),
    })
}

fn contents(table: &Table, above: &mut Vec<Table>) -> mlua::Result<Json> {
    if table.raw_len() > 0 {
        return table.sequence_values().map(|item| nested(&item?, above)).collect();
    }
    let entry = |(key, value): (Value, Value)| Ok((key.to_string()?, nested(&value, above)?));
    // A key's `__tostring` could change the table during the walk.
    let entries = table.pairs().collect::<mlua::Result<Vec<_>>>()?;
    entries.into_iter().map(entry).collect()
}
