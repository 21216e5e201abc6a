//! Makes sfit and the sbatch under it look like one process to whoever sends signals or waits.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Child, Command, ExitStatus};

use libc::c_int;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{
    SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ,
};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;
use signal_hook::low_level::emulate_default_handler;

const PASSED_ON: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// Makes a write to a closed pipe or past `ulimit -f` only an error, keeps a child's status where the caller ignores
/// SIGCHLD, and lets no file of sfit's take the place of a standard stream that the caller has closed.
#[expect(unsafe_code, reason = "signal-hook would take longer to set up than all the rest of this")]
pub fn survive_callers_settings() {
    // Unlike an ignored signal, a caught one is not passed down to sbatch.
    extern "C" fn pass_over(_: c_int) {}
    // SAFETY: the handler does nothing, and the path ends in NUL.
    unsafe {
        libc::signal(SIGPIPE, libc::SIG_IGN);
        libc::signal(SIGCHLD, libc::SIG_DFL);
        if !is_ignored(SIGXFSZ) {
            libc::signal(SIGXFSZ, pass_over as *const () as libc::sighandler_t);
        }
        for _ in (0..3).filter(|&stream| libc::fcntl(stream, libc::F_GETFD) < 0) {
            libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
        }
    }
}

/// The signals that are caught while sfit stays beside sbatch. Its file is readable when one has come.
pub struct Signals {
    delivery: SignalDelivery<UnixStream, SignalOnly>,
    unsent: Vec<c_int>,
    last: Option<c_int>,
}

impl Signals {
    /// What the caller ignores, as under nohup, stays ignored.
    pub fn catch() -> io::Result<Self> {
        let (read, write) = UnixStream::pair()?;
        let caught = PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]);
        let delivery = SignalDelivery::with_pipe(read, write, SignalOnly, caught)?;
        Ok(Self { delivery, unsent: Vec::new(), last: None })
    }

    pub fn any_came(&mut self) -> bool {
        self.unsent.extend(self.delivery.pending().filter(|&signal| signal != SIGCHLD));
        self.last = self.unsent.last().copied().or(self.last);
        self.last.is_some()
    }

    /// The child must not have been waited for, or its id could be another's by now.
    pub fn pass_on(&mut self, child: &Child) {
        self.any_came();
        for signal in self.unsent.drain(..).filter_map(Signal::from_named_raw) {
            let _ = kill_process(Pid::from_child(child), signal);
        }
    }

    /// Between two runs of sbatch, a signal ends sfit as it would have ended sbatch.
    pub fn obey(&mut self) {
        self.any_came();
        self.last.into_iter().for_each(|signal| _ = emulate_default_handler(signal));
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.delivery.get_read().as_fd()
    }
}

#[expect(unsafe_code, reason = "no library asks what is done with a signal")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: with no new action, the call only fills in the old one, which may be all zeros.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// SIGKILL cannot be passed on, and an sbatch left behind might still queue the job.
#[expect(unsafe_code, reason = "it runs between fork and exec")]
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    #[cfg(target_os = "linux")]
    // SAFETY: it is one system call, which allocates nothing.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    command.spawn()
}

/// 0 in a container, if the session began outside it.
#[expect(unsafe_code, reason = "rustix panics on a session of 0")]
pub fn session() -> c_int {
    // SAFETY: it only returns a number.
    unsafe { libc::getsid(0) }
}

/// Ends this process as that one ended.
pub fn end_as(status: ExitStatus) -> ! {
    status.signal().into_iter().for_each(|signal| _ = emulate_default_handler(signal));
    process::exit(status.code().unwrap_or(1))
}
