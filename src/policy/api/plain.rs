//! Values in plain units, on their way to and from Lua.

use mlua::{IntoLua, Lua, Table, Value};

use super::PolicyField;
use super::site::{ALLOCATION, NODE_TYPE, PREDICTION};
use crate::job::TimeLimit;

/// More than any count, time or size that Slurm takes, and exact in every Lua.
const LARGEST: f64 = (1_u64 << 53) as f64;

#[derive(Debug, Clone, PartialEq)]
pub(in crate::policy) enum Plain {
    Nil,
    Flag(bool),
    Number(u64),
    /// It can be read, and never assigned.
    Negative(i64),
    /// `math.huge`, so that a limit can be compared without asking whether there is one.
    Unlimited,
    Text(String),
    List(Vec<Plain>),
    Counts(Vec<(String, u64)>),
    /// The name of its class, and the values of that class's fields.
    Record(&'static str, Vec<Plain>),
}

impl Plain {
    pub fn limit(limit: Option<impl Into<u64>>) -> Self {
        limit.map_or(Self::Unlimited, |limit| Self::Number(limit.into()))
    }

    pub fn texts(texts: &[String]) -> Self {
        Self::List(texts.iter().cloned().map(Self::Text).collect())
    }

    /// `None` for what no field can be set to, such as a fraction.
    pub fn from_lua(value: &Value) -> Option<Self> {
        match *value {
            Value::Nil => Some(Self::Nil),
            Value::Boolean(flag) => Some(Self::Flag(flag)),
            Value::Integer(number) => Self::from_lua(&Value::Number(number as f64)),
            Value::Number(f64::INFINITY) => Some(Self::Unlimited),
            Value::Number(number) => ((0.0..LARGEST).contains(&number) && number.fract() == 0.0)
                .then_some(Self::Number(number as u64)),
            Value::String(ref text) => Some(Self::Text(text.to_string_lossy())),
            _ => None,
        }
    }
}

macro_rules! from {
    ($($kind:ty => $make:expr),* $(,)?) => {$(
        impl From<$kind> for Plain {
            fn from(value: $kind) -> Self {
                ($make)(value)
            }
        }
    )*};
}

from! {
    bool => Plain::Flag,
    u64 => Plain::Number,
    i64 => |number| u64::try_from(number).map_or(Plain::Negative(number), Plain::Number),
    u32 => |number| Plain::Number(u64::from(number)),
    String => Plain::Text,
    &str => |text| Plain::Text(String::from(text)),
    TimeLimit => |time| Plain::limit(TimeLimit::minutes(time)),
}

impl<T: Into<Plain>> From<Option<T>> for Plain {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Nil, Into::into)
    }
}

/// A kind of table that is filled in when it is made.
pub(in crate::policy) struct Class<T: 'static> {
    pub name: &'static str,
    pub fields: &'static [PolicyField<PlainGetter<T>>],
}

pub(in crate::policy) type PlainGetter<T> = fn(&T) -> Plain;

impl<T> Class<T> {
    pub fn record(&self, of: &T) -> Plain {
        Plain::Record(self.name, self.fields.iter().map(|field| (field.access)(of)).collect())
    }

    fn in_lua(&'static self, lua: &Lua) -> mlua::Result<LuaClass> {
        let index =
            |_: &Lua, (_, name): (Value, Value)| super::field(self.name, self.fields, &name).map(drop);
        let metatable = lua.create_table_from([("__index", lua.create_function(index)?)])?;
        metatable.raw_set("__metatable", false)?;
        let keys = self.fields.iter().map(|field| lua.create_string(field.name)).collect::<Result<_, _>>()?;
        Ok(LuaClass { name: self.name, metatable, keys })
    }
}

struct LuaClass {
    name: &'static str,
    /// It tells a field that is nil from one that is misspelt.
    metatable: Table,
    /// The names of its fields.
    keys: Vec<mlua::String>,
}

/// The classes, in one Lua state.
pub(in crate::policy) struct Records([LuaClass; 3]);

impl Records {
    pub fn new(lua: &Lua) -> mlua::Result<Self> {
        Ok(Self([PREDICTION.in_lua(lua)?, ALLOCATION.in_lua(lua)?, NODE_TYPE.in_lua(lua)?]))
    }

    pub fn to_lua(&self, lua: &Lua, value: Plain) -> mlua::Result<Value> {
        match value {
            Plain::Nil => Ok(Value::Nil),
            Plain::Flag(flag) => flag.into_lua(lua),
            Plain::Number(number) => number.into_lua(lua),
            Plain::Negative(number) => number.into_lua(lua),
            Plain::Unlimited => f64::INFINITY.into_lua(lua),
            Plain::Text(text) => text.into_lua(lua),
            Plain::Counts(counts) => lua.create_table_from(counts)?.into_lua(lua),
            Plain::List(items) => {
                let items = items.into_iter().map(|item| self.to_lua(lua, item));
                items.collect::<Result<Vec<_>, _>>()?.into_lua(lua)
            }
            Plain::Record(name, values) => {
                let class = self.0.iter().find(|class| class.name == name);
                let class = class.ok_or_else(|| mlua::Error::runtime("no such class"))?;
                let table = self.table(lua, class.keys.iter().zip(values))?;
                table.set_metatable(Some(class.metatable.clone()))?;
                table.into_lua(lua)
            }
        }
    }

    pub fn table(
        &self,
        lua: &Lua,
        entries: impl ExactSizeIterator<Item = (impl IntoLua, Plain)>,
    ) -> mlua::Result<Table> {
        let table = lua.create_table_with_capacity(0, entries.len())?;
        for (key, value) in entries.filter(|(_, value)| !matches!(value, Plain::Nil)) {
            table.raw_set(key, self.to_lua(lua, value)?)?;
        }
        Ok(table)
    }
}
