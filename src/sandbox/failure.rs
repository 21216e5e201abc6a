//! The ways in which a call into Lua ends early, and where in the script that happened.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use thiserror::Error;

use super::StubNeed;

/// A line of a Lua file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LuaPlace {
    pub file: Arc<Path>,
    pub line: usize,
}

impl fmt::Display for LuaPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub struct LuaError {
    pub fault: LuaFault,
    pub place: Option<LuaPlace>,
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum LuaFault {
    /// A syntax or run-time error, in Lua's words and without the place that Lua puts first.
    #[error("{0}")]
    Error(String),
    /// The script reached outside the sandbox. `stub` is the entry of a stubs file that would answer it.
    #[error("the script needs `{call}`, which is outside the sandbox")]
    Outside { call: String, stub: Option<Box<StubNeed>> },
    #[error("the stubs are at fault: {0}")]
    Stubs(String),
    #[error("the script was stopped after {seconds} s of CPU time")]
    Time { seconds: u64 },
    #[error("the script was not run, because the system gives no timer to limit it: {0}")]
    NoTimer(String),
    #[error("the script was stopped at {mib} MiB of memory")]
    Memory { mib: usize },
    #[error("the script calls `os.exit`, which would end the controller")]
    Exit,
}

impl LuaFault {
    /// What to do about it.
    pub fn advice(&self) -> Option<String> {
        match self {
            Self::Outside { stub: Some(stub), .. } => {
                Some(format!("add to the stubs file: {stub}; `sfit stubs` lists all that it needs"))
            }
            Self::Outside { stub: None, .. } => Some("no stub can stand in for it; see `--trust-lua`".into()),
            Self::Time { .. } => Some("look for a loop that never ends".into()),
            Self::Memory { .. } => Some("look for a table or string that never stops growing".into()),
            Self::Exit => Some("to refuse a job, return an error code".into()),
            Self::Error(_) | Self::Stubs(_) | Self::NoTimer(_) => None,
        }
    }
}

impl fmt::Display for LuaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.fault),
            None => self.fault.fmt(f),
        }
    }
}

impl LuaError {
    /// An error that has no line.
    pub fn new(message: impl Into<String>) -> Self {
        Self { fault: LuaFault::Error(message.into()), place: None }
    }

    /// An error that concerns a whole file.
    pub fn in_file(file: &Path, message: impl fmt::Display) -> Self {
        Self::new(format!("{}: {message}", file.display()))
    }

    /// Names the file, unless it has a line.
    pub fn or_in_file(self, file: &Path) -> Self {
        if self.place.is_some() { self } else { Self::in_file(file, self.fault) }
    }

    /// The same, laid to the stubs and not to the script.
    pub fn of_stubs(self) -> Self {
        Self { fault: LuaFault::Stubs(self.fault.to_string()), ..self }
    }
}

impl From<mlua::Error> for LuaError {
    fn from(error: mlua::Error) -> Self {
        let fault = match error {
            mlua::Error::CallbackError { cause, .. } => return Self::from((*cause).clone()),
            mlua::Error::MemoryError(_) => LuaFault::Memory { mib: super::MEMORY_MIB },
            mlua::Error::RuntimeError(message) | mlua::Error::SyntaxError { message, .. } => {
                LuaFault::Error(message.split("\nstack traceback:").next().unwrap_or_default().to_owned())
            }
            other => LuaFault::Error(other.to_string()),
        };
        Self { fault, place: None }
    }
}

/// Splits the `chunk:line: ` that Lua puts before a message from the rest.
pub(super) fn split_position(message: &str) -> Option<(&str, usize, &str)> {
    let (position, rest) = message.split_once(": ")?;
    let (chunk, line) = position.rsplit_once(':')?;
    Some((chunk, line.parse().ok()?, rest))
}
