//! Between JSON and Lua values. Null is nil.

use mlua::{IntoLua, Lua, Table, Value};
use serde_json::Value as Json;

const DEEPEST: usize = 16;
const MOST_BYTES: usize = 16 << 20;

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
    JsonReading { above: Vec::new(), bytes: 0 }.value(value)
}

/// A table's entries, in the order of their keys' text. It runs no code of the script's.
pub fn entries(table: &Table) -> mlua::Result<Vec<(String, Value, Value)>> {
    let entry = |(key, value): (Value, Value)| {
        let name = match &key {
            Value::String(text) => text.to_string_lossy(),
            Value::Integer(_) | Value::Number(_) | Value::Boolean(_) => key.to_string()?,
            other => other.type_name().to_owned(),
        };
        Ok((name, key, value))
    };
    let mut entries = table.pairs().map(|pair| entry(pair?)).collect::<mlua::Result<Vec<_>>>()?;
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

struct JsonReading {
    above: Vec<Table>,
    /// A table that is reached by many paths is copied for each, so a small one can make any amount.
    bytes: usize,
}

impl JsonReading {
    fn value(&mut self, value: &Value) -> mlua::Result<Json> {
        self.bytes += size_of::<Json>() + value.as_string().map_or(0, |text| text.as_bytes().len());
        Ok(match value {
            _ if self.bytes > MOST_BYTES => return Err(mlua::Error::runtime("a table is too large")),
            Value::Nil => Json::Null,
            Value::Boolean(flag) => (*flag).into(),
            Value::Integer(number) => (*number).into(),
            Value::Number(number) => (*number).into(),
            Value::String(text) => text.to_string_lossy().into(),
            Value::Table(table) if self.above.len() < DEEPEST && !self.above.contains(table) => {
                self.above.push(table.clone());
                let json = self.contents(table);
                self.above.pop();
                json?
            }
            Value::Table(_) => {
                return Err(mlua::Error::runtime("a table holds itself, or is nested too deeply"));
            }
            other => return Err(mlua::Error::runtime(format!("a {} is not plain data", other.type_name()))),
        })
    }

    fn contents(&mut self, table: &Table) -> mlua::Result<Json> {
        if table.raw_len() > 0 {
            return table.sequence_values().map(|item| self.value(&item?)).collect();
        }
        let entry = |(name, _, value): (String, Value, Value)| {
            self.bytes += name.len();
            Ok((name, self.value(&value)?))
        };
        entries(table)?.into_iter().map(entry).collect()
    }
}
