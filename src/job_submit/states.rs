//! Each thread's own copy of each host's script, since a Lua state cannot move between threads.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use super::loaded::LoadedScript;
use crate::sandbox::LuaError;

type ThreadState = Rc<Result<LoadedScript, LuaError>>;

struct States {
    by_host: Vec<(Weak<()>, ThreadState)>,
    on_main_thread: bool,
}

thread_local! {
    static STATES: RefCell<States> = RefCell::new(States {
        by_host: Vec::new(),
        on_main_thread: std::thread::current().name() == Some("main"),
    });
}

/// The process is ending with its main thread, and closing a state would add a tenth to a check.
impl Drop for States {
    fn drop(&mut self) {
        if self.on_main_thread {
            std::mem::forget(std::mem::take(&mut self.by_host));
        }
    }
}

pub(super) fn of(host: &Arc<()>, load: impl FnOnce() -> Result<LoadedScript, LuaError>) -> ThreadState {
    let known = STATES.with_borrow(|states| {
        states.by_host.iter().find(|(owner, _)| is(owner, host)).map(|(_, state)| state.clone())
    });
    known.unwrap_or_else(|| {
        let state = Rc::new(load());
        STATES.with_borrow_mut(|states| {
            states.by_host.retain(|(owner, _)| owner.strong_count() > 0);
            states.by_host.push((Arc::downgrade(host), state.clone()));
        });
        state
    })
}

pub(super) fn discard(host: &Arc<()>) {
    STATES.with_borrow_mut(|states| states.by_host.retain(|(owner, _)| !is(owner, host)));
}

fn is(owner: &Weak<()>, host: &Arc<()>) -> bool {
    owner.as_ptr() == Arc::as_ptr(host)
}
