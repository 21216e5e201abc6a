//! Ends a script that has used up its time, whatever it is doing. It costs a script that is in time nothing.
//!
//! A script runs on a Lua thread of its own, the worker, while the thread that called it waits in `pcall`. A timer
//! counts CPU time in ticks, and from the first tick past the limit the signal handler does this:
//!
//! 1. It sets a hook that raises an error at every instruction and every call, as `lua` does on Ctrl-C. That ends
//!    all but the one C function that is running, such as a pattern match that backtracks.
//! 2. If that function is still running a tick later, it is refused any more memory.
//! 3. If it runs for two more ticks and asks for none, it holds no lock and is halfway through no change to the heap.
//!    The handler then raises an error in the waiting thread, which jumps over the function's C frames. Nothing more
//!    is run in that state: it is only closed.
//!
//! So no thread is left behind and no memory is lost, which lets this serve inside a controller too.

#![allow(unsafe_code, reason = "it works on Lua's C interface, from a signal handler")]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use mlua::{Function, IntoLuaMulti, Lua, Thread, Value, ffi, lua_State};

use super::LuaFault;
use super::ticker::{self, TICKS_A_SECOND};
use super::watch::Watch;

/// Ticks past the limit, in which one C function has run throughout.
const UNTIL_STARVED: u32 = 2;
const UNTIL_ABANDONED: u32 = 4;

thread_local! {
    /// The innermost call that is under way, or null.
    static INNERMOST: Cell<*const Guarded> = const { Cell::new(ptr::null()) };
}

/// What runs a function on a worker. One serves a whole state.
#[derive(Debug)]
pub(super) struct Watchdog {
    pcall: Function,
    enter: Function,
    /// One for each depth of calls that has been reached.
    idle_workers: RefCell<Vec<Thread>>,
    /// More of them, without the hook that tallies lines.
    quiet_workers: RefCell<Vec<Thread>>,
    seconds: u64,
    abandoned: Cell<bool>,
}

/// One call under way. The handler runs on the same thread, between any two instructions.
struct Guarded {
    outer: *const Guarded,
    watch: *const Watch,
    seconds: u64,
    deadline: u64,
    worker: *mut lua_State,
    /// The thread that waits. Null unless the script is running.
    caller: Cell<*mut lua_State>,
    /// The worker, or a coroutine of the script's.
    running: Cell<*mut lua_State>,
    /// How many [`OwnWork`] there are.
    own_work: Cell<u32>,
    /// Ticks past the limit since the script was last seen to move on.
    stuck: Cell<u32>,
    /// The state's own allocator, while [`starve`] stands in for it.
    allocator: Cell<Option<ffi::lua_Alloc>>,
    abandoned: Cell<bool>,
}

impl Watchdog {
    /// Call it before any script can replace `pcall`.
    pub fn new(lua: &Lua, seconds: u64) -> mlua::Result<Self> {
        // SAFETY: only `call` has the function, and it sets up what that needs.
        let enter = unsafe { lua.create_c_function(enter)? };
        let pcall = lua.globals().raw_get("pcall")?;
        Ok(Self {
            pcall,
            enter,
            idle_workers: Default::default(),
            quiet_workers: Default::default(),
            seconds,
            abandoned: Cell::new(false),
        })
    }

    /// The function by which the sandbox says which coroutine runs from now on: the one given, or else its caller.
    pub fn switch(lua: &Lua) -> mlua::Result<Function> {
        // SAFETY: it checks its argument, and does nothing outside a call.
        unsafe { lua.create_c_function(switch) }
    }

    /// Whether a function was cut off halfway, after which nothing can be run in the state.
    pub fn has_abandoned(&self) -> bool {
        self.abandoned.get()
    }

    /// The lines that `work` runs are not tallied, except the first time.
    pub fn without_tally(&self, work: impl FnOnce()) {
        self.idle_workers.swap(&self.quiet_workers);
        work();
        self.idle_workers.borrow().iter().for_each(Thread::remove_hook);
        self.idle_workers.swap(&self.quiet_workers);
    }

    /// As `xpcall`, for the first value. A script that is late is stopped in `watch`.
    pub fn call(
        &self,
        (lua, watch): (&Lua, &Watch),
        handler: &Function,
        function: &Function,
        arguments: impl IntoLuaMulti,
    ) -> mlua::Result<(bool, Value)> {
        let out_of_time = LuaFault::Time { seconds: self.seconds };
        if self.abandoned.get() {
            return Err(watch.halt_at(out_of_time, || None));
        }
        let idle = self.idle_workers.borrow_mut().pop();
        let worker = idle.map_or_else(|| lua.create_thread(self.enter.clone()), Ok)?;
        let call = Guarded {
            outer: INNERMOST.get(),
            watch,
            seconds: self.seconds,
            deadline: ticker::now().saturating_add(self.seconds.saturating_mul(TICKS_A_SECOND)),
            worker: worker.state(),
            caller: Cell::new(ptr::null_mut()),
            running: Cell::new(worker.state()),
            own_work: Cell::new(0),
            stuck: Cell::new(0),
            allocator: Cell::new(None),
            abandoned: Cell::new(false),
        };
        let (_, succeeded, value) = {
            let _innermost = Innermost::new(&call);
            ticker::start(tick)
                .map_err(|error| watch.halt_at(LuaFault::NoTimer(error.to_string()), || None))?;
            self.pcall.call::<(bool, bool, Value)>((&self.enter, handler, function, arguments))?
        };
        if call.abandoned.get() {
            self.abandoned.set(true);
            // At the limit Lua would collect garbage.
            lua.set_memory_limit(0)?;
            // SAFETY: the worker is alive, and the frames of a thread are whole while a C function runs on it.
            return Err(unsafe { call.stop(call.running.get()) });
        }
        // One that was late may have the hook.
        if !call.is_late() {
            self.idle_workers.borrow_mut().push(worker);
        }
        Ok((succeeded, value))
    }
}

/// Shows a call to the handler for as long as it lasts, also if a panic ends it.
struct Innermost<'a>(&'a Guarded);

impl<'a> Innermost<'a> {
    fn new(call: &'a Guarded) -> Self {
        compiler_fence(SeqCst);
        INNERMOST.set(call);
        compiler_fence(SeqCst);
        Self(call)
    }
}

impl Drop for Innermost<'_> {
    fn drop(&mut self) {
        INNERMOST.set(self.0.outer);
        compiler_fence(SeqCst);
        // A controller's thread goes on to other work, which must not meet a signal.
        if cfg!(feature = "module") && self.0.outer.is_null() {
            ticker::stop();
        }
    }
}

/// Work in Rust that a script has asked for.
pub struct OwnWork(());

impl OwnWork {
    /// Meanwhile the script is not abandoned, since that would jump over Rust's frames. A function that Lua calls
    /// needs this if it may take long or calls Lua itself. It must run a script's code only by `Sandbox::call`.
    pub fn run<T>(work: impl FnOnce() -> T) -> T {
        with_innermost(|call| call.own_work.set(call.own_work.get() + 1));
        compiler_fence(SeqCst);
        let _until_done = Self(());
        work()
    }
}

impl Drop for OwnWork {
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        with_innermost(|call| call.own_work.set(call.own_work.get().saturating_sub(1)));
    }
}

fn with_innermost<T>(work: impl FnOnce(&Guarded) -> T) -> Option<T> {
    // SAFETY: `Innermost` takes the pointer away before the call's record goes.
    unsafe { INNERMOST.get().as_ref() }.map(work)
}

impl Guarded {
    fn is_late(&self) -> bool {
        ticker::now() > self.deadline
    }

    /// Sets the hook, if the time has come.
    unsafe fn hook_if_late(&self) {
        if self.is_late() && !self.caller.get().is_null() {
            for thread in [self.worker, self.running.get()] {
                // SAFETY: both are alive, and Lua allows this in a signal handler.
                unsafe { ffi::lua_sethook(thread, Some(hook), ffi::LUA_MASKCOUNT | ffi::LUA_MASKCALL, 1) };
            }
        }
    }

    /// Swaps the allocator and keeps its data, so that it takes one store.
    unsafe fn set_starved(&self, starved: bool) {
        let mut data = ptr::null_mut();
        // SAFETY: the worker is alive, and `starve` passes on to the allocator that it replaces.
        unsafe {
            let current = ffi::lua_getallocf(self.worker, &mut data);
            match (starved, self.allocator.get()) {
                (true, None) => {
                    self.allocator.set(Some(current));
                    ffi::lua_setallocf(self.worker, starve, data);
                }
                (false, Some(own)) => {
                    ffi::lua_setallocf(self.worker, own, data);
                    self.allocator.set(None);
                }
                _ => {}
            }
        }
    }

    /// Records the stop, at the innermost line of a script on this thread.
    unsafe fn stop(&self, thread: *mut lua_State) -> mlua::Error {
        // SAFETY: the watch outlives the call. `lua_getinfo` only reads, with these letters.
        unsafe {
            let watch = &*self.watch;
            let frame = |level| {
                let mut frame = std::mem::zeroed();
                let found = ffi::lua_getstack(thread, level, &mut frame) != 0
                    && ffi::lua_getinfo(thread, c"Sl".as_ptr(), &mut frame) != 0;
                found.then_some(frame)
            };
            let place = |frame: ffi::lua_Debug| {
                watch.place(CStr::from_ptr(frame.source).to_str().ok()?, frame.currentline.try_into().ok()?)
            };
            watch.halt_at(LuaFault::Time { seconds: self.seconds }, || {
                (0..32).map_while(frame).find_map(place)
            })
        }
    }
}

/// Runs in the signal handler. Returns whether more ticks are wanted.
fn tick() -> bool {
    let work = |innermost: &Guarded| {
        // SAFETY: an outer call outlasts those inside it, and the module's header says why each step is sound.
        unsafe {
            std::iter::successors(Some(innermost), |call| call.outer.as_ref())
                .for_each(|call| call.hook_if_late());
            let caller = innermost.caller.get();
            let is_stuck = innermost.is_late() && innermost.own_work.get() == 0 && !caller.is_null();
            innermost.stuck.set(if is_stuck { innermost.stuck.get() + 1 } else { 0 });
            innermost.set_starved((UNTIL_STARVED..UNTIL_ABANDONED).contains(&innermost.stuck.get()));
            if innermost.stuck.get() >= UNTIL_ABANDONED {
                innermost.caller.set(ptr::null_mut());
                innermost.abandoned.set(true);
                ffi::lua_gc(caller, ffi::LUA_GCSTOP, 0);
                ffi::lua_error(caller);
            }
        }
    };
    with_innermost(work).is_some()
}

/// Takes a message handler, a function and its arguments. Returns whether it succeeded, and its value or its error.
unsafe extern "C-unwind" fn enter(caller: *mut lua_State) -> c_int {
    // SAFETY: `Watchdog::call` has just set the record, with an idle worker of this state. No value here has a
    // destructor for an error to jump over.
    unsafe {
        let call = &*INNERMOST.get();
        let count = ffi::lua_gettop(caller);
        ffi::lua_settop(call.worker, 0);
        if ffi::lua_checkstack(call.worker, count) == 0 {
            return 0;
        }
        ffi::lua_xmove(caller, call.worker, count);
        // The error that abandons the worker.
        ffi::lua_pushboolean(caller, 0);
        call.caller.set(caller);
        let status = ffi::lua_pcall(call.worker, count - 2, 1, 1);
        call.caller.set(ptr::null_mut());
        compiler_fence(SeqCst);
        call.set_starved(false);
        ffi::lua_pushboolean(caller, (status == ffi::LUA_OK).into());
        ffi::lua_xmove(call.worker, caller, 1);
        2
    }
}

unsafe extern "C-unwind" fn switch(state: *mut lua_State) -> c_int {
    // SAFETY: the registry keeps the thread alive until another takes its place.
    unsafe {
        let Some(call) = INNERMOST.get().as_ref() else { return 0 };
        ffi::lua_settop(state, 1);
        if ffi::lua_type(state, 1) != ffi::LUA_TTHREAD {
            ffi::lua_pushthread(state);
        }
        let thread = ffi::lua_tothread(state, -1);
        ffi::lua_rawsetp(state, ffi::LUA_REGISTRYINDEX, call.worker.cast());
        call.running.set(thread);
        call.hook_if_late();
        0
    }
}

unsafe extern "C-unwind" fn hook(state: *mut lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: a hook may raise an error, and no value with a destructor is left when it does.
    unsafe {
        let Some(call) = INNERMOST.get().as_ref().filter(|call| call.is_late()) else { return };
        call.stuck.set(0);
        compiler_fence(SeqCst);
        call.set_starved(false);
        drop(call.stop(state));
        ffi::lua_pushboolean(state, 0);
        ffi::lua_error(state);
    }
}

/// An allocator that only frees and shrinks.
unsafe extern "C" fn starve(data: *mut c_void, block: *mut c_void, old: usize, new: usize) -> *mut c_void {
    let pass_on = |call: &Guarded| {
        call.stuck.set(UNTIL_STARVED);
        let own = call.allocator.get().filter(|_| new == 0 || (!block.is_null() && new <= old))?;
        // SAFETY: it is the state's own allocator, with its own data.
        Some(unsafe { own(data, block, old, new) })
    };
    with_innermost(pass_on).flatten().unwrap_or(ptr::null_mut())
}
