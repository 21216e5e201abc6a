//! A private record of what sfit did to jobs, since pipelines hide what it says.
//!
//! Whatever goes wrong here costs a line of the record and nothing else.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use chrono::{SecondsFormat, Utc};
use rustix::fs::{FlockOperation, flock};
use serde::Serialize;

use crate::cli::shared::user_folder;
use crate::report::{Adjustment, Report, Verdict, json};
use crate::request::{Opt, Request};

/// A log of this size becomes the one older log.
const MOST_BYTES: u64 = 1 << 20;

/// It leaves out the command line and the script, which may hold secrets.
#[derive(Debug, Clone, Serialize)]
pub struct LogEntry {
    folder: Option<String>,
    /// The job's name, or else the script's.
    name: Option<String>,
    verdict: Verdict,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    adjustments: Vec<Adjustment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fixes: Vec<String>,
}

#[derive(Serialize)]
struct LogLine<'a> {
    time: String,
    job: Option<&'a str>,
    outcome: &'a str,
    #[serde(flatten)]
    entry: &'a LogEntry,
}

impl LogEntry {
    pub fn new(request: &Request, report: &Report) -> Self {
        let submission = request.submission();
        let script = request.operand().and_then(|index| submission.args.get(index)).map(String::as_str);
        Self {
            folder: submission.work_dir.clone(),
            name: request.value(0, Opt::JobName).or(script).map(String::from),
            verdict: report.verdict(),
            adjustments: report.adjustments.clone(),
            cause: report.cause().map(|cause| cause.message.clone()),
            fixes: report.fixes.iter().map(|fix| fix.summary.clone()).collect(),
        }
    }

    pub fn write(&self, outcome: &str, job: Option<&str>) {
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
        let mut text = Vec::new();
        if json::write_line(&mut text, &LogLine { time, job, outcome, entry: self }).is_ok()
            && let Some(state) = user_folder("XDG_STATE_HOME", ".local/state")
        {
            let _ = append(&state.join("sfit/sbatch.log"), &text);
        }
    }
}

fn append(path: &Path, line: &[u8]) -> io::Result<()> {
    let open = |_| {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
        File::options().append(true).create(true).mode(0o600).open(path)
    };
    let mut log = File::options().append(true).open(path).or_else(open)?;
    log.write_all(line)?;
    if log.metadata()?.len() >= MOST_BYTES {
        // Of many processes only one may move it, or a new log would replace the full one.
        let is_taken =
            flock(&log, FlockOperation::NonBlockingLockExclusive) == Err(rustix::io::Errno::WOULDBLOCK);
        if !is_taken && fs::metadata(path)?.len() >= MOST_BYTES {
            fs::rename(path, path.with_extension("log.1"))?;
        }
    }
    Ok(())
}
