//! Makes sfit and the sbatch under it look like one process to whoever sends signals or waits.

#![expect(unsafe_code, reason = "the standard library has no signal handlers")]

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Child, Command, ExitStatus};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

use libc::{
    SIG_DFL, SIG_IGN, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, sighandler_t,
};

const PASSED_ON: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// 0 while there is none.
static CHILD: AtomicI32 = AtomicI32::new(0);
static SIGNALLED: AtomicBool = AtomicBool::new(false);

extern "C" fn pass_on(signal: c_int) {
    SIGNALLED.store(true, SeqCst);
    match CHILD.load(SeqCst) {
        0 => die_of(signal),
        // SAFETY: `kill` may be called in a handler.
        child => _ = unsafe { libc::kill(child, signal) },
    }
}

fn die_of(signal: c_int) {
    // SAFETY: both may be called in a handler.
    unsafe {
        libc::signal(signal, SIG_DFL);
        libc::raise(signal);
    }
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // SIGKILL cannot be passed on, and an sbatch left behind might still queue the job.
    #[cfg(target_os = "linux")]
    // SAFETY: it is one system call, which allocates nothing.
    unsafe {
        use rustix::process::{Signal, set_parent_process_death_signal};
        command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    let child = command.spawn()?;
    CHILD.store(child.id().cast_signed(), SeqCst);
    for signal in PASSED_ON {
        // SAFETY: the handler uses only atomics and calls that are safe there.
        unsafe {
            // What was ignored, as under nohup, stays so for a second sbatch.
            if libc::signal(signal, pass_on as *const () as sighandler_t) == SIG_IGN {
                libc::signal(signal, SIG_IGN);
            }
        }
    }
    Ok(child)
}

pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    let status = child.wait();
    CHILD.store(0, SeqCst);
    status
}

/// 0 in a container, if the session began outside it. rustix panics on that.
pub fn session() -> c_int {
    // SAFETY: it only returns a number.
    unsafe { libc::getsid(0) }
}

pub fn any_came() -> bool {
    SIGNALLED.load(SeqCst)
}

/// Ends this process as that one ended.
pub fn end_as(status: ExitStatus) -> ! {
    status.signal().into_iter().for_each(die_of);
    process::exit(status.code().unwrap_or(1))
}
