//! The part of Lua 5.3's `bit32` that scripts use on flag fields.

use mlua::{Lua, Table, Variadic};

pub(super) fn library(lua: &Lua) -> mlua::Result<Table> {
    type Operation = (&'static str, fn(u32, u32) -> u32);
    let operations: [Operation; 5] = [
        ("band", |a, b| a & b),
        ("bor", |a, b| a | b),
        ("bxor", |a, b| a ^ b),
        ("lshift", |a, b| a.checked_shl(b).unwrap_or(0)),
        ("rshift", |a, b| a.checked_shr(b).unwrap_or(0)),
    ];
    let bits = |number: f64| number as i64 as u32;
    let library = lua.create_table()?;
    for (name, operation) in operations {
        let apply =
            move |_: &Lua, numbers: Variadic<f64>| Ok(numbers.into_iter().map(bits).reduce(operation));
        library.set(name, lua.create_function(apply)?)?;
    }
    library.set("bnot", lua.create_function(move |_, number| Ok(!bits(number)))?)?;
    library.set("btest", lua.create_function(move |_, (a, b)| Ok(bits(a) & bits(b) != 0))?)?;
    Ok(library)
}
