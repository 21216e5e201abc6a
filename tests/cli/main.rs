//! Tests of the binary, one module for each area. Snapshots hold what users see.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "helpers of tests fail as tests do"
)]

mod body;
mod check;
mod cluster;
mod diff;
mod doctor;
mod files;
mod filter;
mod filters;
mod fixes;
mod job_submit;
mod limits;
mod lint;
mod manual;
mod packaging;
mod policy;
mod recorded;
mod replay;
mod robustness;
mod sbatch;
mod service;
mod site;
mod steps;
mod testing;
mod topology;
mod why;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use files::{assert_generated, root};
use serde_json::Value;

/// sfit with these words, split as a shell would, in an empty environment, from the project's root.
pub fn sfit(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sfit"));
    command.args(shlex::split(line).unwrap()).env_clear().current_dir(root());
    command
}

/// A recorded site.
pub fn site(name: &str) -> PathBuf {
    root().join("tests/conformance/sites").join(name)
}

/// A temporary folder with these files in it.
pub fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// Runs it to its end with this on standard input.
pub fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    std::thread::scope(|scope| {
        // It may well exit without reading.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    })
}

/// What a user sees: stdout, then stderr, then the exit status.
pub fn seen(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stderr = if stderr.is_empty() {
        String::new()
    } else {
        format!("[stderr]\n{}", String::from_utf8_lossy(&stderr))
    };
    format!("{}{stderr}[exit {}]\n", String::from_utf8_lossy(&stdout), status.code().unwrap())
}

pub fn json_lines(output: &Output) -> Vec<Value> {
    std::str::from_utf8(&output.stdout)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}
