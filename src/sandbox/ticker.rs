//! A timer for each thread, which interrupts it as it uses CPU time.

#![allow(unsafe_code, reason = "no library sends a timer's signal to one thread, or lets a handler jump out")]

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, mem, ptr};

pub(super) const TICKS_A_SECOND: u64 = 20;
/// Neither a controller nor a shell uses it, and a process that has no handler for it ignores it.
const SIGNAL: c_int = libc::SIGURG;

/// Runs in the signal handler, and may jump out of it. Returns whether more ticks are wanted.
type OnTick = fn() -> bool;

static ON_TICK: OnceLock<OnTick> = OnceLock::new();

thread_local! {
    static TICKS: AtomicU64 = const { AtomicU64::new(0) };
    /// The thread's timer, while it is running. The handler can read this, which has no destructor.
    static RUNNING: Cell<Option<libc::timer_t>> = const { Cell::new(None) };
    static TIMER: Timer = const { Timer(Cell::new(None)) };
}

struct Timer(Cell<Option<libc::timer_t>>);

impl Drop for Timer {
    fn drop(&mut self) {
        RUNNING.set(None);
        // SAFETY: this thread made it, and it is deleted once.
        self.0.take().map(|timer| unsafe { libc::timer_delete(timer) });
    }
}

/// How many ticks this thread has had.
pub(super) fn now() -> u64 {
    TICKS.with(|ticks| ticks.load(Relaxed))
}

/// Makes no system call if the timer is running still. Every caller must give the same function.
pub(super) fn start(on_tick: OnTick) -> io::Result<()> {
    if RUNNING.get().is_some() {
        return Ok(());
    }
    ON_TICK.get_or_init(|| {
        install_handler();
        on_tick
    });
    let timer = TIMER.with(|own| {
        let timer = own.0.get().map_or_else(create, Ok)?;
        own.0.set(Some(timer));
        io::Result::Ok(timer)
    })?;
    RUNNING.set(Some(timer));
    set_period(timer, 1_000_000_000 / TICKS_A_SECOND);
    Ok(())
}

pub(super) fn stop() {
    RUNNING.take().into_iter().for_each(|timer| set_period(timer, 0));
}

fn set_period(timer: libc::timer_t, nanoseconds: u64) {
    // SAFETY: zeros are a valid setting, the timer exists, and the call is allowed in a signal handler.
    unsafe {
        let mut setting: libc::itimerspec = mem::zeroed();
        setting.it_value.tv_nsec = nanoseconds as _;
        setting.it_interval = setting.it_value;
        libc::timer_settime(timer, 0, &setting, ptr::null_mut());
    }
}

fn create() -> io::Result<libc::timer_t> {
    // SAFETY: zeros are valid for these C structures, and each call gets pointers to live ones.
    unsafe {
        // A process inherits the signals that its parent blocked.
        let mut signals = mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, ptr::null_mut());

        let mut event: libc::sigevent = mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
        event.sigev_notify_thread_id = libc::syscall(libc::SYS_gettid) as c_int;
        let mut timer = ptr::null_mut();
        match libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) {
            0 => Ok(timer),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

fn install_handler() {
    extern "C-unwind" fn handler(_: c_int) {
        if RUNNING.get().is_some() {
            TICKS.with(|ticks| ticks.fetch_add(1, Relaxed));
            if !ON_TICK.get().is_some_and(|on_tick| on_tick()) {
                stop();
            }
        }
    }
    // SAFETY: zeros are a valid action, and the handler takes no lock and allocates nothing.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as *const () as usize;
        // A jump out of the handler would otherwise leave the signal blocked.
        action.sa_flags = libc::SA_RESTART | libc::SA_NODEFER;
        libc::sigaction(SIGNAL, &action, ptr::null_mut());
    }
}
