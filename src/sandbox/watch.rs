//! What the sandbox keeps track of while a script runs: its log, its files, and why it was stopped.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use mlua::{HookTriggers, Lua, VmState};

use super::failure::split_position;
use super::{Coverage, LuaError, LuaFault, LuaPlace};

const MOST_NOTES: usize = 1000;
const LONGEST_NOTE: usize = 4096;

/// What a script left behind.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Notes {
    /// What it printed, or wrote to a stubbed file.
    pub log: Vec<String>,
    /// What it was told without the sandbox knowing it for sure, each as a phrase.
    pub assumed: Vec<String>,
    /// Whether a stub answered it.
    pub stubbed: bool,
}

#[derive(Debug, Default)]
pub(super) struct Watch {
    pub notes: RefCell<Notes>,
    /// Once set, it is the result of the call, whatever the script catches.
    pub stop: RefCell<Option<LuaError>>,
    /// Where the error that is on its way out was raised.
    pub raised_at: RefCell<Option<LuaPlace>>,
    /// The last error, if Lua gave it no position.
    pub unplaced: RefCell<Option<LuaFault>>,
    /// The name and the path of each file compiled.
    pub files: RefCell<Vec<(String, Arc<Path>)>>,
}

impl Watch {
    /// Sets the hook that tallies lines.
    pub fn tally(self: &Rc<Self>, lua: &Lua, coverage: Coverage) -> mlua::Result<()> {
        let watch = Rc::clone(self);
        lua.set_global_hook(HookTriggers::EVERY_LINE, move |_, frame| {
            watch.place_of(frame).inspect(|place| coverage.hit(&place.file, place.line));
            Ok(VmState::Continue)
        })
    }

    /// Stops the script at the line that is running. The error is for the caller to raise.
    pub fn halt(&self, lua: &Lua, fault: LuaFault) -> mlua::Error {
        self.halt_at(fault, || self.here(lua))
    }

    pub fn halt_at(&self, fault: LuaFault, place: impl FnOnce() -> Option<LuaPlace>) -> mlua::Error {
        let mut stop = self.stop.borrow_mut();
        mlua::Error::runtime(stop.get_or_insert_with(|| LuaError { fault, place: place() }))
    }

    pub fn log(&self, text: &[u8]) {
        let log = &mut self.notes.borrow_mut().log;
        if log.len() < MOST_NOTES {
            log.push(String::from_utf8_lossy(&text[..text.len().min(LONGEST_NOTE)]).trim_end().to_owned());
        }
    }

    pub fn assume(&self, phrase: &str) {
        let assumed = &mut self.notes.borrow_mut().assumed;
        if assumed.len() < MOST_NOTES
            && phrase.len() <= LONGEST_NOTE
            && !assumed.iter().any(|old| old == phrase)
        {
            assumed.push(phrase.to_owned());
        }
    }

    /// The innermost line of a script that is running.
    pub fn here(&self, lua: &Lua) -> Option<LuaPlace> {
        (0..32).map_while(|level| lua.inspect_stack(level, |frame| self.place_of(frame))).flatten().next()
    }

    fn place_of(&self, frame: &mlua::Debug) -> Option<LuaPlace> {
        self.place(&frame.source().source?, frame.current_line()?)
    }

    /// A line of the chunk that Lua calls `source`, if that is a file.
    pub fn place(&self, source: &str, line: usize) -> Option<LuaPlace> {
        let name = source.strip_prefix('@')?;
        let file = self.files.borrow().iter().find(|(known, _)| known == name)?.1.clone();
        Some(LuaPlace { file, line })
    }

    /// The reverse of [`Self::locate`], for the last error.
    pub fn as_lua_words_it(&self, failure: &LuaError) -> String {
        let had_position = self.unplaced.borrow().as_ref() != Some(&failure.fault);
        let files = self.files.borrow();
        let position = failure.place.as_ref().filter(|_| had_position).and_then(|place| {
            let (name, _) = files.iter().find(|(_, path)| *path == place.file)?;
            Some(format!("{name}:{}: ", place.line))
        });
        format!("{}{}", position.unwrap_or_default(), failure.fault)
    }

    /// Moves the position that Lua put before an error's text into its place.
    pub fn locate(&self, mut failure: LuaError) -> LuaError {
        failure.place = self.raised_at.take();
        self.unplaced.replace(Some(failure.fault.clone()));
        if let LuaFault::Error(message) = &failure.fault
            && let Some((chunk, line, rest)) = split_position(message)
        {
            // Lua shortens a long name from the left.
            let files = self.files.borrow();
            let named =
                |name: &str| chunk.strip_prefix("...").map_or(name == chunk, |end| name.ends_with(end));
            let file = files.iter().find(|(name, _)| named(name)).map(|(_, path)| path.clone());
            if file.is_some() || chunk == super::OWN_CHUNK {
                failure.place = file.map(|file| LuaPlace { file, line }).or(failure.place);
                failure.fault = LuaFault::Error(rest.to_owned());
            }
        }
        failure
    }
}
