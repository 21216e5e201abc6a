//! A field's value as a script sees it. Slurm's sentinels and flag bits exist only at this boundary.

use std::fmt;

use mlua::{FromLua, IntoLua, Lua};

pub const NO_VAL: u64 = 0xffff_fffe;
pub const INFINITE: u64 = 0xffff_ffff;
pub const MEM_PER_CPU: u64 = 1 << 63;
pub const SHARED_FORCE: u64 = 1 << 15;

/// Every number is a float, as the controller pushes it.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Nil,
    Flag(bool),
    Number(f64),
    Text(String),
    /// A table of strings whose first index is 0.
    Words(Vec<String>),
}

impl Value {
    pub fn text(text: Option<impl Into<String>>) -> Self {
        text.map_or(Self::Nil, |text| Self::Text(text.into()))
    }

    pub fn number(number: impl Into<u64>) -> Self {
        Self::Number(number.into() as f64)
    }

    pub fn number_or_nil(number: Option<impl Into<u64>>) -> Self {
        number.map_or(Self::Nil, Self::number)
    }

    /// A whole number is written as one.
    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Nil => serde_json::Value::Null,
            Self::Flag(flag) => (*flag).into(),
            Self::Number(number) if *number == (*number as i64) as f64 => (*number as i64).into(),
            Self::Number(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
            Self::Words(words) => words.as_slice().into(),
        }
    }

    pub fn into_text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("nil"),
            Self::Flag(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::Words(words) => f.write_str(&words.join(" ")),
        }
    }
}

impl IntoLua for Value {
    fn into_lua(self, lua: &Lua) -> mlua::Result<mlua::Value> {
        match self {
            Self::Nil => Ok(mlua::Value::Nil),
            Self::Flag(flag) => Ok(mlua::Value::Boolean(flag)),
            Self::Number(number) => Ok(mlua::Value::Number(number)),
            Self::Text(text) => text.into_lua(lua),
            Self::Words(words) => lua.create_table_from(words.into_iter().enumerate())?.into_lua(lua),
        }
    }
}

/// What no field can be set to, such as a table, is nil.
impl FromLua for Value {
    fn from_lua(value: mlua::Value, _: &Lua) -> mlua::Result<Self> {
        Ok(match value {
            mlua::Value::Boolean(flag) => Self::Flag(flag),
            mlua::Value::Integer(number) => Self::Number(number as f64),
            mlua::Value::Number(number) => Self::Number(number),
            mlua::Value::String(text) => Self::Text(text.to_string_lossy()),
            _ => Self::Nil,
        })
    }
}

/// The size of the unsigned integer that the controller keeps a number in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Width {
    U16,
    U32,
    U64,
}

impl Width {
    /// The number that means "not set".
    pub fn no_val(self) -> u64 {
        match self {
            Self::U16 => 0xfffe,
            Self::U32 => NO_VAL,
            Self::U64 => u64::MAX - 1,
        }
    }

    /// What a field holds once `number` is assigned to it. `None` is not set.
    pub fn read(self, number: f64) -> Option<u64> {
        Some(self.store(number)).filter(|stored| *stored != self.no_val())
    }

    /// What is stored when a script assigns `number`. A fraction is dropped and a small excess wraps round.
    /// C leaves the rest open, and a controller on x86-64 stores 0.
    fn store(self, number: f64) -> u64 {
        let within = |bits: u32| number.abs() < (1_u128 << bits) as f64;
        match self {
            Self::U16 if within(31) => u64::from(number as i64 as u16),
            Self::U32 if within(63) => u64::from(number as i64 as u32),
            Self::U64 if within(63) => number as i64 as u64,
            Self::U64 if within(64) => number as u64,
            _ => 0,
        }
    }
}
