//! What a command leaves behind: text, and an exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anstream::AutoStream;
use anstyle::AnsiColor;
use serde::Serialize;

use crate::report::escape::visible;
use crate::report::{Verdict, json};

/// From best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Good,
    Unknown,
    /// Blocked or refused, or a check that did not pass.
    Bad,
    /// sfit could not do its job.
    Failed,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Runs | Verdict::Waits => Self::Good,
            Verdict::Unknown => Self::Unknown,
            Verdict::Blocked | Verdict::Refused => Self::Bad,
        }
    }
}

impl From<Status> for u8 {
    fn from(status: Status) -> Self {
        match status {
            Status::Good => 0,
            Status::Bad => 1,
            Status::Failed => 2,
            Status::Unknown => 3,
        }
    }
}

/// Why sfit could not do its job. Any error converts to it with `?`.
#[derive(Debug, Clone)]
pub struct Failure {
    pub message: String,
    pub help: Option<String>,
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), help: None }
    }

    pub fn unreadable(path: &Path, error: &io::Error) -> Self {
        Self::new(format!("cannot read `{}`: {error}", path.display()))
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Prints it on stderr.
    pub fn report(&self) -> Status {
        let red = AnsiColor::Red.on_default().bold();
        let message = self.message.split('\n').map(visible).collect::<Vec<_>>().join("\n  ");
        let help =
            self.help.as_deref().map(|help| format!("  help: {}\n", visible(help))).unwrap_or_default();
        eprint(&format!("{red}sfit:{red:#} {message}\n{help}"));
        Status::Failed
    }
}

/// Whether the reader is still there. One that has gone is no failure: the command just ends.
pub fn is_open(written: io::Result<()>) -> Result<bool, Failure> {
    match written {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::new(format!("cannot write the output: {error}"))),
    }
}

/// Writes to stdout, with its styles only where they are wanted. Returns whether the reader is still there.
pub fn print(text: &str) -> Result<bool, Failure> {
    let mut out = io::stdout().lock();
    // Styles that are taken out on the way to stdout would make a write of each line.
    let mut whole = AutoStream::new(Vec::with_capacity(text.len()), AutoStream::choice(&out));
    is_open(
        whole
            .write_all(text.as_bytes())
            .and_then(|()| out.write_all(&whole.into_inner()))
            .and_then(|()| out.flush()),
    )
}

/// Writes one line of JSON to stdout. Returns whether the reader is still there.
pub fn print_json(value: &impl Serialize) -> Result<bool, Failure> {
    let mut line = Vec::new();
    is_open(json::write_line(&mut line, value).and_then(|()| io::stdout().write_all(&line)))
}

/// Writes to stderr. If that fails there is nowhere to say so.
pub fn eprint(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}
