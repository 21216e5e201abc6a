//! Finds and runs Slurm's commands.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use bstr::ByteVec;
use rustix::process::{Pid, Signal, kill_process};

use super::ClusterError;

/// Variables that change what the commands print, or which cluster they ask.
const OUTPUT_VARIABLES: [&str; 10] = [
    "SCANCEL_",
    "SCONTROL_",
    "SACCTMGR_",
    "SBATCH_",
    "SINFO_",
    "SLURM_CLUSTERS",
    "SLURM_TIME_FORMAT",
    "SLURM_DEBUG",
    "SLURM_JSON",
    "SLURM_YAML",
];

/// Every program of this name on PATH, in order.
pub fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let folders = folders.into_iter().filter(|folder| !folder.as_os_str().is_empty());
    folders.map(move |folder| folder.join(name)).filter(|path| is_program(path))
}

pub fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// Whether it is this sfit or another, under the name of one of Slurm's commands.
pub fn is_sfit(program: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    let is_this_one = env::current_exe().is_ok_and(|own| identity(&own) == identity(program));
    is_this_one
        || program.is_symlink() && fs::canonicalize(program).is_ok_and(|target| target.ends_with("sfit"))
}

/// What a command prints, whatever the caller's environment asks of it.
pub fn output(program: &Path, args: &[impl AsRef<str>], patience: Duration) -> Result<String, ClusterError> {
    output_of(plain(program), args, patience)
}

/// The same, with this word before each time, and its offset from UTC after it.
pub fn timed_output(
    program: &Path,
    args: &[&str],
    word: &str,
    patience: Duration,
) -> Result<String, ClusterError> {
    let mut command = plain(program);
    command.env("SLURM_TIME_FORMAT", format!("{word}%FT%T%z"));
    output_of(command, args, patience)
}

/// How a command ends, and all that it prints.
pub(super) fn run(command: &mut Command, patience: Duration) -> Result<Output, ClusterError> {
    let shown = shown(command);
    let failed = |error: io::Error| ClusterError::Failed { command: shown.clone(), why: error.to_string() };
    let child = command.spawn().map_err(failed)?;
    let (pid, (sender, receiver)) = (Pid::from_child(&child), mpsc::channel());
    thread::Builder::new().spawn(move || sender.send(child.wait_with_output())).map_err(failed)?;
    let Ok(ended) = receiver.recv_timeout(patience) else {
        // It may have ended by itself just now.
        let _ = kill_process(pid, Signal::KILL);
        return Err(ClusterError::TimedOut { command: shown, patience });
    };
    ended.map_err(failed)
}

fn shown(command: &Command) -> String {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default();
    [name].into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}

fn output_of(
    mut command: Command,
    args: &[impl AsRef<str>],
    patience: Duration,
) -> Result<String, ClusterError> {
    let ended = run(command.args(args.iter().map(AsRef::as_ref)), patience)?;
    let failed = |why: String| ClusterError::Failed { command: shown(&command), why };
    let text = ended.stdout.into_string_lossy();
    if ended.status.success() {
        return Ok(text);
    }
    let complaint = String::from_utf8_lossy(&ended.stderr);
    let last = |text: &str| {
        text.lines().rfind(|line| !line.trim().is_empty()).map(|line| line.trim().chars().take(300).collect())
    };
    Err(failed(last(&complaint).or_else(|| last(&text)).unwrap_or_else(|| ended.status.to_string())))
}

/// The program with its output piped, and without the variables that would change that.
pub(super) fn plain(program: &Path) -> Command {
    let mut command = Command::new(program);
    let changes_output = |name: &OsStr| {
        OUTPUT_VARIABLES.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    for (name, _) in env::vars_os().filter(|(name, _)| changes_output(name)) {
        command.env_remove(name);
    }
    // Without SLURM_BITSTR_LEN=0, long lists of array tasks end in `...`.
    command.env("LC_ALL", "C").env("SLURM_BITSTR_LEN", "0");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Whether a line of errors means that the controller was not reached, and so says nothing about a job.
pub fn is_no_answer(error: &str) -> bool {
    const PARTS: [&str; 8] = [
        "timed out",
        "Unable to contact",
        "Zero Bytes",
        "Communication",
        "Connection",
        "temporarily",
        "Rate limit",
        "Protocol auth",
    ];
    PARTS.iter().any(|part| error.contains(part))
}
