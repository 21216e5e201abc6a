//! The functions that the Lua half of the sandbox, in `lua/sandbox`, calls. Scripts never see them.

use std::path::Path;
use std::rc::Rc;

use mlua::{FromLuaMulti, Function, IntoLuaMulti, Lua, Table, Value};

use super::compiler::Compiler;
use super::files::{self, Mapped};
use super::{Failure, Fault, MEMORY_MIB, Settings, Source, own_code, pattern};

struct Bridge {
    compiler: Rc<Compiler>,
    settings: Settings,
    stubs: Table,
}

pub(super) fn install(lua: &Lua, compiler: &Rc<Compiler>, settings: &Settings) -> mlua::Result<()> {
    let (host, stubs, modules) = (&compiler.host, super::stubs::empty(lua)?, lua.create_table()?);
    for (name, open) in &settings.modules {
        let open = open.clone();
        modules.raw_set(*name, lua.create_function(move |lua, ()| (open.0)(lua))?)?;
    }
    host.raw_set("modules", modules)?;
    host.raw_set("stubs", &stubs)?;
    host.raw_set("trusted", settings.trusted)?;

    let bridge = Rc::new(Bridge { compiler: compiler.clone(), settings: settings.clone(), stubs });
    bridge.offer(lua, "log", |bridge, _, text: mlua::String| {
        bridge.compiler.watch.log(&text.as_bytes());
        Ok(())
    })?;
    bridge.offer(lua, "assume", |bridge, _, phrase: mlua::String| {
        bridge.compiler.watch.assume(&phrase.to_string_lossy());
        Ok(())
    })?;
    bridge.offer(lua, "reach", |bridge, lua, (call, stub): (mlua::String, Option<mlua::String>)| {
        let stub = stub.map(|stub| stub.to_string_lossy());
        bridge.halt(lua, Fault::Outside { call: call.to_string_lossy(), stub })
    })?;
    bridge.offer(lua, "exit", |bridge, lua, ()| bridge.halt(lua, Fault::Exit))?;
    bridge.offer(lua, "check", |bridge, lua, out_of_memory: bool| {
        // An earlier stop keeps its own fault.
        let stopped = out_of_memory || bridge.compiler.watch.stop.borrow().is_some();
        if stopped { bridge.halt(lua, Fault::Memory { mib: MEMORY_MIB }) } else { Ok(()) }
    })?;
    bridge.offer(lua, "load_outside", |bridge, lua, (real, package): (Table, Table)| {
        let host = &bridge.compiler.host;
        own_code(lua, own_lua!("sandbox/handle.lua"))?.call::<()>((host, &real))?;
        own_code(lua, own_lua!("sandbox/outside.lua"))?.call::<Table>((host, real, package))
    })?;
    bridge.offer(lua, "rehearse", Bridge::rehearse)?;
    bridge.offer(lua, "caught", |bridge, lua, problem: Value| {
        bridge.compiler.watch.raised_at.replace(bridge.compiler.watch.here(lua));
        Ok(problem)
    })?;
    bridge.offer(lua, "read", |bridge, lua, path: mlua::String| {
        match bridge.map(&path.to_string_lossy())? {
            Mapped::File(file) => {
                Ok((Source::read(file).ok().map(|file| lua.create_string(file.text)).transpose()?, false))
            }
            other => Ok((None, other == Mapped::Absent)),
        }
    })?;
    bridge.offer(
        lua,
        "compile",
        |bridge, lua, (text, name, environment): (mlua::String, mlua::String, _)| {
            Ok(loaded(bridge.compiler.text(lua, &text.as_bytes(), &name.to_string_lossy(), environment)))
        },
    )?;
    bridge.offer(lua, "compile_file", |bridge, lua, (path, environment): (mlua::String, _)| {
        let name = path.to_string_lossy();
        let source = match bridge.map(&name)? {
            Mapped::File(file) => Source::read(file).ok(),
            _ => bridge.settings.trusted.then(|| Source::read(&name).ok()).flatten(),
        };
        let compile = |source| loaded(bridge.compiler.measured(lua, &Source { name, ..source }, environment));
        Ok(source.map(compile).unwrap_or_default())
    })
}

impl Bridge {
    fn offer<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        self: &Rc<Self>,
        lua: &Lua,
        name: &str,
        function: fn(&Self, &Lua, A) -> mlua::Result<R>,
    ) -> mlua::Result<()> {
        let bridge = Rc::clone(self);
        let function = lua.create_function(move |lua, arguments| function(&bridge, lua, arguments))?;
        self.compiler.host.raw_set(name, function)
    }

    fn halt(&self, lua: &Lua, fault: Fault) -> mlua::Result<()> {
        Err(self.compiler.watch.halt(lua, fault))
    }

    /// Stops the script if this match would outlast its time. Bad arguments are for the real function to word.
    fn rehearse(
        &self,
        lua: &Lua,
        (subject, wanted, from, every): (Value, Value, Value, bool),
    ) -> mlua::Result<()> {
        let (Some(subject), Some(wanted)) = (lua.coerce_string(subject)?, lua.coerce_string(wanted)?) else {
            return Ok(());
        };
        let (subject, seconds) = (subject.as_bytes(), self.settings.seconds);
        let from = lua.coerce_number(from)?.unwrap_or(1.0);
        let start = if from < 0.0 { subject.len() as f64 + from } else { from - 1.0 };
        let is_late = || self.compiler.watch.has_run_for(seconds);
        if pattern::ends(&subject, &wanted.as_bytes(), start as usize, every, &is_late) {
            return Ok(());
        }
        self.halt(lua, Fault::Time { seconds })
    }

    fn map(&self, path: &str) -> mlua::Result<Mapped> {
        let aliases = self.stubs.raw_get::<Option<Vec<String>>>("folders")?.unwrap_or_default();
        let folder = self.settings.folder.as_deref();
        Ok(folder.map_or(Mapped::Outside, |folder| files::map(folder, &aliases, Path::new(path))))
    }
}

/// As Lua's `load` returns it.
fn loaded(compiled: mlua::Result<Function>) -> (Option<Function>, Option<String>) {
    match compiled {
        Ok(function) => (Some(function), None),
        Err(error) => (None, Some(Failure::from(error).to_string())),
    }
}
