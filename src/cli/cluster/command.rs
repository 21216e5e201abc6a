//! Finds and runs Slurm's commands.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::ClusterError;

/// Variables that change what the commands print, or which cluster they ask.
const OUTPUT_VARIABLES: [&str; 8] = [
    "SCONTROL_",
    "SACCTMGR_",
    "SBATCH_",
    "SLURM_CLUSTERS",
    "SLURM_TIME_FORMAT",
    "SLURM_DEBUG",
    "SLURM_JSON",
    "SLURM_YAML",
];

/// The first command of this name on PATH that is not sfit itself under another name.
pub fn find_command(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let folders = env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
    folders.map(|folder| folder.join(name)).find(|candidate| is_real(candidate))
}

pub fn is_real(candidate: &Path) -> bool {
    let Ok(file) = fs::metadata(candidate) else { return false };
    let is_this_program = || {
        let own = env::current_exe().and_then(fs::metadata);
        own.is_ok_and(|own| (own.dev(), own.ino()) == (file.dev(), file.ino()))
    };
    let is_another_sfit = || fs::canonicalize(candidate).is_ok_and(|target| target.ends_with("sfit"));
    file.is_file() && file.mode() & 0o111 != 0 && !is_this_program() && !is_another_sfit()
}

/// What a command prints, whatever the caller's environment asks of it.
pub fn output(program: &Path, args: &[impl AsRef<str>], patience: Duration) -> Result<String, ClusterError> {
    let args: Vec<&str> = args.iter().map(AsRef::as_ref).collect();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let shown = [&[&*name], &args[..]].concat().join(" ");
    let failed = |why: String| ClusterError::Failed { command: shown.clone(), why };

    let mut command = Command::new(program);
    let changes_output = |name: &OsStr| {
        OUTPUT_VARIABLES.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    for (name, _) in env::vars_os().filter(|(name, _)| changes_output(name)) {
        command.env_remove(name);
    }
    // Without SLURM_BITSTR_LEN=0, long lists of array tasks end in `...`.
    command.args(&args).env("LC_ALL", "C").env("SLURM_BITSTR_LEN", "0");
    let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let child = child.map_err(|error| failed(error.to_string()))?;

    let (pid, (sender, receiver)) = (Pid::from_child(&child), mpsc::channel());
    let waiter = thread::Builder::new().spawn(move || sender.send(child.wait_with_output()));
    waiter.map_err(|error| failed(error.to_string()))?;
    let Ok(ended) = receiver.recv_timeout(patience) else {
        // It may have ended by itself just now.
        let _ = kill_process(pid, Signal::KILL);
        return Err(ClusterError::TimedOut { command: shown, patience });
    };
    let ended = ended.map_err(|error| failed(error.to_string()))?;
    let text = String::from_utf8_lossy(&ended.stdout).into_owned();
    if ended.status.success() {
        return Ok(text);
    }
    let complaint = String::from_utf8_lossy(&ended.stderr);
    let last = |text: &str| {
        text.lines().rfind(|line| !line.trim().is_empty()).map(|line| line.trim().chars().take(300).collect())
    };
    Err(failed(last(&complaint).or_else(|| last(&text)).unwrap_or_else(|| ended.status.to_string())))
}
