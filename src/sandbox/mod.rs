//! A Lua state that can touch nothing.
//!
//! A script in it runs no command, writes nothing, loads no native module and reads only one folder.
//! Stubs stand in for the rest. Only [`Sandbox::emulate`] and [`Coverage`] need Lua 5.4.

/// A file of `lua/` as build.rs has compiled it, for [`Sandbox::load_own`].
macro_rules! own_lua {
    ($file:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/lua/", $file))
    };
}
pub(crate) use own_lua;

mod bit32;
mod bridge;
mod compiler;
mod coverage;
mod dialect;
mod failure;
mod files;
pub mod json;
mod rewrite;
mod stubs;
#[cfg(test)]
mod tests;
mod ticker;
pub(crate) mod tokens;
mod watch;
mod watchdog;

use std::cell::Cell;
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use mlua::{FromLuaMulti, Function, IntoLuaMulti, Lua, LuaOptions, MultiValue, StdLib, Table, Value};

use compiler::Compiler;
pub use coverage::{Coverage, CoveredLines, missed, spans};
pub use dialect::{LuaDialect, LuaVersion};
pub use failure::{LuaError, LuaFault, LuaPlace};
pub use files::{LuaFile, within};
pub use stubs::{StubNeed, quoted};
pub use watch::Notes;
use watch::Watch;
pub use watchdog::OwnWork;
use watchdog::Watchdog;

const MEMORY_MIB: usize = 64;
/// What Lua calls sfit's own code in a message.
const OWN_CHUNK: &str = "sfit";
const PRELUDE: [&[u8]; 5] = [
    own_lua!("sandbox/guards.lua"),
    own_lua!("sandbox/library.lua"),
    own_lua!("sandbox/state.lua"),
    own_lua!("sandbox/steady.lua"),
    own_lua!("sandbox/order.lua"),
];
/// How far the heap may grow before a collection, in per cent. Most states end before the first.
const FIRST_PAUSE: i32 = 1000;

/// Makes the value that `require` returns for a module written in Rust.
#[derive(Clone)]
pub struct Module(pub Arc<OpenModule>);
pub type OpenModule = dyn Fn(&Lua) -> mlua::Result<Value> + Send + Sync;

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Module")
    }
}

#[derive(Debug, Clone)]
pub struct SandboxSettings {
    /// The folder that a script may read, and that stands for /etc/slurm.
    pub folder: Option<PathBuf>,
    /// Stubs files. A later one overrides an earlier one, entry by entry.
    pub stubs: Vec<LuaFile>,
    /// Lets the script do for real what no stub covers.
    pub trusted: bool,
    pub modules: Vec<(&'static str, Module)>,
    /// Where to tally the lines that run.
    pub coverage: Option<Coverage>,
    /// The CPU time that one call may take.
    pub seconds: u64,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            folder: None,
            stubs: Vec::new(),
            trusted: false,
            modules: Vec::new(),
            coverage: None,
            seconds: 1,
        }
    }
}

/// It belongs to the thread that made it.
#[derive(Debug)]
pub struct Sandbox {
    compiler: Rc<Compiler>,
    watchdog: Watchdog,
    /// The message handler of each call.
    caught: Function,
    restore: Function,
    is_spent: Cell<bool>,
    /// How many calls are under way, one inside another.
    depth: Cell<u32>,
    lua: Lua,
}

impl Sandbox {
    pub fn new(settings: &SandboxSettings) -> Result<Self, LuaError> {
        // SAFETY: the prelude keeps `debug` and native modules to itself before any script runs, and gives
        // native modules only to a script that the user trusts.
        #[allow(unsafe_code)]
        let first = unsafe { Lua::unsafe_new_with(StdLib::ALL, LuaOptions::new()) };
        // Dropping the first handle collects garbage, which must not happen to a state that has been abandoned.
        let (lua, usual_pause) = (first.clone(), first.gc_set_pause(FIRST_PAUSE));
        drop(first);
        lua.gc_set_pause(usual_pause);
        let watchdog = Watchdog::new(&lua, settings.seconds)?;
        let compiler = Rc::new(Compiler {
            watch: Rc::new(Watch::default()),
            host: lua.create_table()?,
            coverage: settings.coverage.clone(),
            dialect: Cell::new(None),
        });
        bridge::install(&lua, &compiler, settings)?;
        for part in PRELUDE {
            own_code(&lua, part)?.call::<()>(&compiler.host)?;
        }
        lua.set_memory_limit(MEMORY_MIB << 20)?;
        settings.coverage.iter().try_for_each(|coverage| compiler.watch.tally(&lua, coverage.clone()))?;

        let (caught, restore) = (compiler.host.raw_get("caught")?, compiler.host.raw_get("restore_state")?);
        let sandbox = Self {
            compiler,
            watchdog,
            caught,
            restore,
            is_spent: Cell::new(false),
            depth: Cell::new(0),
            lua,
        };
        settings.stubs.iter().try_for_each(|source| sandbox.add_stubs(source)).map_err(LuaError::of_stubs)?;
        Ok(sandbox)
    }

    fn add_stubs(&self, source: &LuaFile) -> Result<(), LuaError> {
        let chunk = self.located(self.compiler.file(&self.lua, source, None))?;
        let merged = stubs::merge(&self.stubs()?, &self.call(&chunk, ())?);
        merged.map_err(|error| LuaError::in_file(&source.path, LuaError::from(error)))
    }

    /// For making values. Run functions with [`Self::call`], or they get no time of their own.
    pub fn lua(&self) -> &Lua {
        &self.lua
    }

    /// Compiles a user's file. It runs when the function is called.
    pub fn load(&self, source: &LuaFile) -> Result<Function, LuaError> {
        self.located(self.compiler.measured(&self.lua, source, None))
    }

    /// Compiles Lua that ships with sfit. An error in it is placed at the user's line that called it.
    pub fn load_own(&self, code: &[u8]) -> Result<Function, LuaError> {
        Ok(own_code(&self.lua, code)?)
    }

    /// Calls a function within the limits, for its first value. If the script was stopped, that is the result,
    /// whatever it caught.
    pub fn call<R: FromLuaMulti>(
        &self,
        function: &Function,
        arguments: impl IntoLuaMulti,
    ) -> Result<R, LuaError> {
        let watch = &self.compiler.watch;
        let outermost = self.depth.replace(self.depth.get() + 1) == 0;
        let result = self.watchdog.call((&self.lua, watch), &self.caught, function, arguments);
        self.depth.set(self.depth.get() - 1);
        let stop = if outermost { watch.stop.take() } else { watch.stop.borrow().clone() };
        let result = match (stop, result) {
            (Some(stop), _) => Err(stop),
            (None, Ok((true, value))) => {
                self.located(R::from_lua_multi(MultiValue::from(vec![value]), &self.lua))
            }
            (None, Ok((false, problem))) => self.located(Err(raised(problem))),
            (None, Err(error)) => self.located(Err(error)),
        };
        if let Err(failure) = &result {
            watch.raised_at.take();
            if matches!(failure.fault, LuaFault::Time { .. } | LuaFault::Memory { .. }) {
                self.is_spent.set(true);
            }
        }
        result
    }

    fn located<R>(&self, result: mlua::Result<R>) -> Result<R, LuaError> {
        result.map_err(|error| self.compiler.watch.locate(error.into()))
    }

    /// Makes `print` show what a table holds, and returns the function that words a value so.
    pub fn show_tables(&self) -> Result<Function, LuaError> {
        let show: Function = self.call(&self.load_own(own_lua!("sandbox/show.lua"))?, ())?;
        self.compiler.host.raw_set("show", &show)?;
        Ok(show)
    }

    /// Remembers the globals, and all that they and `roots` lead to, for [`Self::restore_state`].
    pub fn keep_state(&self, roots: impl IntoLuaMulti) -> Result<(), LuaError> {
        self.call(&self.compiler.host.raw_get("keep_state")?, roots)
    }

    /// Undoes what calls since [`Self::keep_state`] did to the script's variables, or else leaves the state spent.
    pub fn restore_state(&self) {
        // This runs many more lines than most scripts do, and none of them is tallied.
        let restore = || self.is_spent.set(self.is_spent() || self.call(&self.restore, ()) != Ok(true));
        if self.compiler.coverage.is_some() { self.watchdog.without_tally(restore) } else { restore() }
    }

    /// Whether the state is not fit for another request: it ran into a limit, or could not be put back.
    pub fn is_spent(&self) -> bool {
        self.is_spent.get() || self.watchdog.has_abandoned()
    }

    /// As `setmetatable`, for a table of the host's that lasts from call to call and is not put back.
    pub fn seal(&self) -> mlua::Result<Function> {
        self.compiler.host.raw_get("seal")
    }

    /// What the script has logged and been told since this was last asked.
    pub fn take_notes(&self) -> Notes {
        self.compiler.watch.notes.take()
    }

    /// For a Rust function that Lua has called: the script's line that did so.
    pub fn here(&self) -> Option<LuaPlace> {
        self.compiler.watch.here(&self.lua)
    }

    /// For a Rust function that Lua has called: stops the script, once the function returns this error.
    pub fn halt(&self, fault: LuaFault) -> mlua::Error {
        self.compiler.watch.halt(&self.lua, fault)
    }

    /// The last error's text with the position that Lua gives it, which names the file as the script does.
    pub fn as_lua_words_it(&self, failure: &LuaError) -> String {
        self.compiler.watch.as_lua_words_it(failure)
    }

    /// Whether the call under way has been stopped.
    pub fn is_halted(&self) -> bool {
        self.compiler.watch.stop.borrow().is_some()
    }

    /// Adds to [`Notes::assumed`].
    pub fn assume(&self, phrase: &str) {
        self.compiler.watch.assume(phrase);
    }

    /// Sets [`Notes::stubbed`].
    pub fn note_stub(&self) {
        self.compiler.watch.notes.borrow_mut().stubbed = true;
    }

    /// The stubs files, merged.
    pub fn stubs(&self) -> mlua::Result<Table> {
        self.compiler.host.raw_get("stubs")
    }

    /// Seconds since 1970, by the stubs' clock if they have one.
    pub fn now(&self) -> Result<u64, LuaError> {
        self.call(&self.compiler.host.raw_get("now")?, ())
    }

    /// Runs what is loaded from now on as a controller with that Lua would.
    pub fn emulate(&self, dialect: LuaDialect) -> Result<(), LuaError> {
        let host = &self.compiler.host;
        host.raw_set("bit32", bit32::library(&self.lua)?)?;
        self.call::<()>(&self.load_own(own_lua!("sandbox/dialect.lua"))?, host)?;
        self.compiler.dialect.set(Some(dialect));
        let certain = matches!(dialect, LuaDialect::Certain(_));
        self.call(&host.raw_get("become")?, (dialect.version().to_string(), certain))
    }

    /// Whether, since this was last asked, the script did something that hangs on the guess.
    pub fn take_mattered(&self, guess: Guess) -> mlua::Result<bool> {
        let (flag, _) = guess.flags();
        let mattered = self.compiler.host.raw_get(flag)?;
        if mattered {
            self.compiler.host.raw_set(flag, false)?;
        }
        Ok(mattered)
    }

    /// Guesses the other way, until it is called again. The library stays as it is.
    pub fn flip(&self, guess: Guess) -> mlua::Result<()> {
        let (_, flag) = guess.flags();
        self.compiler.host.raw_set(flag, !self.compiler.host.raw_get::<bool>(flag)?)
    }
}

/// What the sandbox settles in one way, and a controller may settle in another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guess {
    /// Whether numbers become text as in Lua 5.1, and the like.
    Version,
    /// The order in which `pairs` and `next` give names.
    Order,
}

impl Guess {
    /// In the Lua half's `host`: what says that it mattered, and what settles it.
    fn flags(self) -> (&'static str, &'static str) {
        match self {
            Self::Version => ("differed", "old"),
            Self::Order => ("walked", "reversed"),
        }
    }
}

fn own_code(lua: &Lua, code: &[u8]) -> mlua::Result<Function> {
    lua.load(code).set_name(format!("={OWN_CHUNK}")).into_function()
}

/// The error for a value that a script raised.
fn raised(problem: Value) -> mlua::Error {
    match problem {
        Value::Error(error) => *error,
        Value::String(text) if is_out_of_memory(&text.as_bytes()) => mlua::Error::MemoryError(String::new()),
        Value::String(text) => mlua::Error::runtime(text.to_string_lossy()),
        Value::Integer(number) => mlua::Error::runtime(number),
        other => mlua::Error::runtime(format!("the error is a {} value", other.type_name())),
    }
}

/// The second form is Lua 5.3's.
fn is_out_of_memory(message: &[u8]) -> bool {
    message == b"not enough memory" || message.ends_with(b"not enough memory for buffer allocation")
}
