//! What the sandbox keeps track of while a script runs: its clock, its log, and why it was stopped.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use mlua::{HookTriggers, Lua, VmState};
use rustix::time::{ClockId, clock_gettime};

use super::failure::split_position;
use super::{Coverage, Failure, Fault, Place};

const INSTRUCTIONS_PER_TICK: u32 = 1000;
/// Most states end before they hold this much, and so never pay for a collection.
const UNCOLLECTED_BYTES: usize = 256 << 10;
const MOST_NOTES: usize = 1000;
const LONGEST_NOTE: usize = 4096;

/// What a script left behind.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Notes {
    /// What it printed, or wrote to a stubbed file.
    pub log: Vec<String>,
    /// What it was told without the sandbox knowing it for sure, each as a phrase.
    pub assumed: Vec<String>,
}

#[derive(Debug, Default)]
pub(super) struct Watch {
    pub notes: RefCell<Notes>,
    /// Once set, it is the result of the call, whatever the script catches.
    pub stop: RefCell<Option<Failure>>,
    /// Where the error that is on its way out was raised.
    pub raised_at: RefCell<Option<Place>>,
    /// The last error, if Lua gave it no position.
    pub unplaced: RefCell<Option<Fault>>,
    /// The thread's CPU time, in milliseconds, at the first tick of this call.
    pub started: Cell<Option<i64>>,
    /// The name and the path of each file compiled.
    pub files: RefCell<Vec<(String, Arc<Path>)>>,
}

impl Watch {
    /// Sets the hook that keeps time and tallies lines.
    pub fn start(self: &Rc<Self>, lua: &Lua, seconds: u64, coverage: Option<Coverage>) -> mlua::Result<()> {
        let mut triggers = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_TICK);
        triggers.every_line = coverage.is_some();
        let (watch, collects) = (Rc::clone(self), Cell::new(false));
        lua.set_global_hook(triggers, move |lua, frame| {
            if let (Some(coverage), mlua::DebugEvent::Line) = (&coverage, frame.event()) {
                watch.place_of(frame).inspect(|place| coverage.hit(&place.file, place.line));
                return Ok(VmState::Continue);
            }
            if !collects.get() && lua.used_memory() > UNCOLLECTED_BYTES {
                collects.set(true);
                lua.gc_restart();
            }
            if watch.has_run_for(seconds) {
                return Err(watch.halt(lua, Fault::Time { seconds }));
            }
            Ok(VmState::Continue)
        })
    }

    pub fn has_run_for(&self, seconds: u64) -> bool {
        let time = clock_gettime(ClockId::ThreadCPUTime);
        let now = time.tv_sec * 1000 + time.tv_nsec / 1_000_000;
        let started = self.started.get().unwrap_or(now);
        self.started.set(Some(started));
        now.abs_diff(started) / 1000 >= seconds
    }

    /// Stops the script. The error is for the caller to raise.
    pub fn halt(&self, lua: &Lua, fault: Fault) -> mlua::Error {
        let mut stop = self.stop.borrow_mut();
        mlua::Error::runtime(stop.get_or_insert_with(|| Failure { fault, place: self.here(lua) }))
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
    pub fn here(&self, lua: &Lua) -> Option<Place> {
        (0..32).map_while(|level| lua.inspect_stack(level, |frame| self.place_of(frame))).flatten().next()
    }

    fn place_of(&self, frame: &mlua::Debug) -> Option<Place> {
        let source = frame.source().source?;
        let name = source.strip_prefix('@')?;
        let file = self.files.borrow().iter().find(|(known, _)| known == name)?.1.clone();
        Some(Place { file, line: frame.current_line()? })
    }

    /// The reverse of [`Self::locate`], for the last error.
    pub fn as_lua_words_it(&self, failure: &Failure) -> String {
        let had_position = self.unplaced.borrow().as_ref() != Some(&failure.fault);
        let files = self.files.borrow();
        let position = failure.place.as_ref().filter(|_| had_position).and_then(|place| {
            let (name, _) = files.iter().find(|(_, path)| *path == place.file)?;
            Some(format!("{name}:{}: ", place.line))
        });
        format!("{}{}", position.unwrap_or_default(), failure.fault)
    }

    /// Moves the position that Lua put before an error's text into its place.
    pub fn locate(&self, mut failure: Failure) -> Failure {
        failure.place = self.raised_at.take();
        self.unplaced.replace(Some(failure.fault.clone()));
        if let Fault::Error(message) = &failure.fault
            && let Some((chunk, line, rest)) = split_position(message)
        {
            // Lua shortens a long name from the left.
            let files = self.files.borrow();
            let named =
                |name: &str| chunk.strip_prefix("...").map_or(name == chunk, |end| name.ends_with(end));
            let file = files.iter().find(|(name, _)| named(name)).map(|(_, path)| path.clone());
            if file.is_some() || chunk == super::OWN_CHUNK {
                failure.place = file.map(|file| Place { file, line }).or(failure.place);
                failure.fault = Fault::Error(rest.to_owned());
            }
        }
        failure
    }
}
