//! Values in plain units, on their way to and from Lua.

use mlua::{IntoLua, Lua, Table, Value};

use super::Field;
use super::site::{ALLOCATION, NODE_TYPE, PREDICTION};
use crate::job::TimeLimit;

/// More than any count, time or size that Slurm takes, and exact in every Lua.
const LARGEST: f64 = (1_u64 << 53) as f64;

#[derive(Debug, Clone, PartialEq)]
pub(in crate::policy) enum Plain {
    Nil,
    Flag(bool),
    Number(u64),
    /// `math.huge`, so that a limit can be compared without asking whether there is one.
    Unlimited,
    Text(String),
    List(Vec<Plain>),
    Counts(Vec<(String, u64)>),
    /// The name of its class, and its fields.
    Record(&'static str, Vec<(&'static str, Plain)>),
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
    pub fields: &'static [Field<Read<T>>],
}

pub(in crate::policy) type Read<T> = fn(&T) -> Plain;

impl<T> Class<T> {
    pub fn record(&self, of: &T) -> Plain {
        Plain::Record(self.name, self.fields.iter().map(|field| (field.name, (field.access)(of))).collect())
    }

    /// It tells a field that is nil from one that is misspelt.
    fn metatable(&'static self, lua: &Lua) -> mlua::Result<(&'static str, Table)> {
        let index =
            |_: &Lua, (_, name): (Value, Value)| super::field(self.name, self.fields, &name).map(|_| ());
        Ok((self.name, lua.create_table_from([("__index", lua.create_function(index)?)])?))
    }
}

/// The metatable of each class, in one Lua state.
pub(in crate::policy) struct Records([(&'static str, Table); 3]);

impl Records {
    pub fn new(lua: &Lua) -> mlua::Result<Self> {
        Ok(Self([PREDICTION.metatable(lua)?, ALLOCATION.metatable(lua)?, NODE_TYPE.metatable(lua)?]))
    }

    pub fn to_lua(&self, lua: &Lua, value: Plain) -> mlua::Result<Value> {
        match value {
            Plain::Nil => Ok(Value::Nil),
            Plain::Flag(flag) => flag.into_lua(lua),
            Plain::Number(number) => number.into_lua(lua),
            Plain::Unlimited => f64::INFINITY.into_lua(lua),
            Plain::Text(text) => text.into_lua(lua),
            Plain::Counts(counts) => lua.create_table_from(counts)?.into_lua(lua),
            Plain::List(items) => items
                .into_iter()
                .map(|item| self.to_lua(lua, item))
                .collect::<Result<Vec<_>, _>>()?
                .into_lua(lua),
            Plain::Record(class, fields) => {
                let table = lua.create_table_with_capacity(0, fields.len())?;
                fields
                    .into_iter()
                    .try_for_each(|(name, value)| table.raw_set(name, self.to_lua(lua, value)?))?;
                table.set_metatable(
                    self.0.iter().find(|(name, _)| *name == class).map(|(_, meta)| meta.clone()),
                )?;
                table.into_lua(lua)
            }
        }
    }
}
