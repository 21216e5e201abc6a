//! The functions that the Lua half of the sandbox, in `lua/sandbox`, calls. Scripts never see them.

use std::path::Path;
use std::rc::Rc;

use mlua::{FromLuaMulti, Function, IntoLuaMulti, Lua, String as Text, Table, Value, Variadic};

use super::compiler::Compiler;
use super::files::{self, Mapped};
use super::watch::Watch;
use super::watchdog::Watchdog;
use super::{
    LuaError, LuaFault, LuaFile, MEMORY_MIB, OWN_CHUNK, OwnWork, SandboxSettings, StubNeed, own_code,
};

/// A function, or else the error's text, as Lua's `load` returns them.
type LoadedModule = (Option<Function>, Option<String>);

struct Bridge {
    compiler: Rc<Compiler>,
    watch: Rc<Watch>,
    settings: SandboxSettings,
    stubs: Table,
}

/// Fills the table that the Lua half calls `host`.
pub(super) fn install(lua: &Lua, compiler: &Rc<Compiler>, settings: &SandboxSettings) -> mlua::Result<()> {
    let (host, stubs, modules) = (&compiler.host, super::stubs::empty(lua)?, lua.create_table()?);
    for (name, open) in &settings.modules {
        let open = open.clone();
        modules.raw_set(*name, lua.create_function(move |lua, ()| OwnWork::run(|| (open.0)(lua)))?)?;
    }
    host.raw_set("modules", modules)?;
    host.raw_set("stubs", &stubs)?;
    host.raw_set("switch", Watchdog::switch(lua)?)?;
    host.raw_set("trusted", settings.trusted)?;

    let watch = compiler.watch.clone();
    let bridge = Rc::new(Bridge { compiler: compiler.clone(), watch, settings: settings.clone(), stubs });
    bridge.offer(lua, "assume", Bridge::assume)?;
    bridge.offer(lua, "caught", Bridge::caught)?;
    bridge.offer(lua, "check", Bridge::check)?;
    bridge.offer(lua, "compile", Bridge::compile)?;
    bridge.offer(lua, "compile_file", Bridge::compile_file)?;
    bridge.offer(lua, "exit", |bridge, lua, ()| bridge.halt(lua, LuaFault::Exit))?;
    bridge.offer(lua, "is_scripts", Bridge::is_scripts)?;
    bridge.offer(lua, "load_outside", Bridge::load_outside)?;
    bridge.offer(lua, "log", Bridge::log)?;
    bridge.offer(lua, "reach", Bridge::reach)?;
    bridge.offer(lua, "read", Bridge::read)?;
    bridge.offer(lua, "stubbed", Bridge::stubbed)
}

impl Bridge {
    fn offer<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static>(
        self: &Rc<Self>,
        lua: &Lua,
        name: &str,
        function: fn(&Self, &Lua, A) -> mlua::Result<R>,
    ) -> mlua::Result<()> {
        let bridge = Rc::clone(self);
        let function =
            lua.create_function(move |lua, arguments| OwnWork::run(|| function(&bridge, lua, arguments)))?;
        self.compiler.host.raw_set(name, function)
    }

    fn halt(&self, lua: &Lua, fault: LuaFault) -> mlua::Result<()> {
        Err(self.watch.halt(lua, fault))
    }

    fn log(&self, _: &Lua, text: Text) -> mlua::Result<()> {
        self.watch.log(&text.as_bytes());
        Ok(())
    }

    fn assume(&self, _: &Lua, phrase: Text) -> mlua::Result<()> {
        self.watch.assume(&phrase.to_string_lossy());
        Ok(())
    }

    fn stubbed(&self, _: &Lua, (): ()) -> mlua::Result<()> {
        self.watch.notes.borrow_mut().stubbed = true;
        Ok(())
    }

    /// Stops a script that reaches outside. `stub` has the parts of a [`StubNeed`], if one would help.
    fn reach(&self, lua: &Lua, (call, stub): (Text, Variadic<Text>)) -> mlua::Result<()> {
        let mut parts = stub.iter().map(Text::to_string_lossy);
        let mut need = || {
            let (section, key, example) = (parts.next()?, parts.next()?, parts.next()?);
            Some(Box::new(StubNeed { section, key, example, member: parts.next() }))
        };
        let stub = need();
        self.halt(lua, LuaFault::Outside { call: call.to_string_lossy(), stub })
    }

    /// Raises a stop again after the script has caught it. An earlier stop keeps its own fault.
    fn check(&self, lua: &Lua, out_of_memory: bool) -> mlua::Result<()> {
        if out_of_memory || self.watch.stop.borrow().is_some() {
            return self.halt(lua, LuaFault::Memory { mib: MEMORY_MIB });
        }
        Ok(())
    }

    /// The message handler, which runs while the stack still shows where the error was raised.
    fn caught(&self, lua: &Lua, problem: Value) -> mlua::Result<Value> {
        self.watch.raised_at.replace(self.watch.here(lua));
        Ok(problem)
    }

    /// Whether a function is neither sfit's nor written in C.
    fn is_scripts(&self, _: &Lua, function: Function) -> mlua::Result<bool> {
        let info = function.info();
        Ok(info.what != "C" && info.source.is_some_and(|source| source.strip_prefix('=') != Some(OWN_CHUNK)))
    }

    fn load_outside(&self, lua: &Lua, (real, package): (Table, Table)) -> mlua::Result<Table> {
        let host = &self.compiler.host;
        own_code(lua, own_lua!("sandbox/handle.lua"))?.call::<()>((host, &real))?;
        own_code(lua, own_lua!("sandbox/outside.lua"))?.call((host, real, package))
    }

    /// The content of a file of the site's folder, or else whether the folder should have had it.
    fn read(&self, lua: &Lua, path: Text) -> mlua::Result<(Option<Text>, bool)> {
        match self.map(&path.to_string_lossy())? {
            Mapped::File(file) => {
                let content = LuaFile::read(file).ok().map(|file| lua.create_string(file.text));
                Ok((content.transpose()?, false))
            }
            other => Ok((None, other == Mapped::Absent)),
        }
    }

    fn compile(
        &self,
        lua: &Lua,
        (text, name, environment): (Text, Text, Option<Table>),
    ) -> mlua::Result<LoadedModule> {
        Ok(loaded(self.compiler.text(lua, &text.as_bytes(), &name.to_string_lossy(), environment)))
    }

    /// Gives neither a function nor an error if there is no such file to be had.
    fn compile_file(
        &self,
        lua: &Lua,
        (path, environment): (Text, Option<Table>),
    ) -> mlua::Result<LoadedModule> {
        let name = path.to_string_lossy();
        let source = match self.map(&name)? {
            Mapped::File(file) => LuaFile::read(file).ok(),
            _ => self.settings.trusted.then(|| LuaFile::read(&name).ok()).flatten(),
        };
        let compile = |source| loaded(self.compiler.measured(lua, &LuaFile { name, ..source }, environment));
        Ok(source.map(compile).unwrap_or_default())
    }

    fn map(&self, path: &str) -> mlua::Result<Mapped> {
        let aliases = self.stubs.raw_get::<Option<Vec<String>>>("folders")?.unwrap_or_default();
        let folder = self.settings.folder.as_deref();
        Ok(folder.map_or(Mapped::Outside, |folder| files::map(folder, &aliases, Path::new(path))))
    }
}

fn loaded(compiled: mlua::Result<Function>) -> LoadedModule {
    match compiled {
        Ok(function) => (Some(function), None),
        Err(error) => (None, Some(LuaError::from(error).to_string())),
    }
}
