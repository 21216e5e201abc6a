//! Relays what a running sbatch prints, and tells from it what became of the job.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, ExitStatus};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::signals;
use crate::slurm::SlurmError;

/// What comes before the controller's error, in a submission and under `--test-only`.
const FAILURES: [&str; 2] = ["Batch job submission failed: ", "allocation failure: "];

/// The refusals that an adjustment can cause. After each, it is certain that nothing was queued.
const RESOURCE_ERRORS: [SlurmError; 9] = [
    SlurmError::AccountingPolicy,
    SlurmError::BadTaskCount,
    SlurmError::InvalidCpuCount,
    SlurmError::InvalidGres,
    SlurmError::InvalidMemory,
    SlurmError::InvalidNodeCount,
    SlurmError::NodeConfigUnavailable,
    SlurmError::PartitionConfigUnavailable,
    SlurmError::TooManyCpus,
];

/// Parts of the errors that are no answer from the controller, and say nothing about the request.
const NO_ANSWER: [&str; 6] =
    ["timed out", "Unable to contact", "Zero Bytes", "Communication", "Connection", "temporarily"];

/// Messages are held back no longer than this, unless they end in a refusal.
const PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// Enough of each stream to find a job's id or an error in.
const MOST_KEPT: usize = 1 << 20;

pub struct Ended {
    pub status: ExitStatus,
    pub job: Option<String>,
    /// sbatch or the controller turned the request down.
    pub was_refused: bool,
    /// It did so with a resource error, which the user has not seen.
    pub was_withheld: bool,
}

struct Stream {
    pipe: Option<File>,
    kept: Vec<u8>,
    unsent: Vec<u8>,
}

impl Stream {
    fn new(pipe: Option<impl Into<OwnedFd>>) -> Self {
        Self { pipe: pipe.map(|pipe| pipe.into().into()), kept: Vec::new(), unsent: Vec::new() }
    }

    fn read(&mut self) {
        let mut chunk = [0; 4096];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut chunk)) {
            Some(Ok(length @ 1..)) => {
                self.unsent.extend(&chunk[..length]);
                self.kept.extend(chunk[..length].iter().take(MOST_KEPT - self.kept.len()));
            }
            _ => self.pipe = None,
        }
    }

    /// A reader that has gone is no reason to disturb the submission.
    fn send(&mut self, mut to: impl Write) {
        let _ = to.write_all(&std::mem::take(&mut self.unsent)).and_then(|()| to.flush());
    }

    fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.kept)
    }
}

/// With `withhold`, a resource error is not shown: pipelines would take it for the fate of the next attempt.
pub fn to_its_end(mut child: Child, withhold: bool, on_job: impl Fn(&str)) -> io::Result<Ended> {
    let (mut out, mut err) = (Stream::new(child.stdout.take()), Stream::new(child.stderr.take()));
    let mut job = None;
    while out.pipe.is_some() || err.pipe.is_some() {
        let [has_out, has_err] = readable([&out, &err])?;
        if has_err {
            err.read();
        } else if has_out {
            out.read();
        }
        let is_slow = !has_out && !has_err && !is_resource_error(&err.text());
        if !withhold || is_slow || !out.kept.is_empty() || err.kept.len() == MOST_KEPT {
            err.send(io::stderr());
        }
        out.send(io::stdout());
        if job.is_none() {
            job = job_id(&out.text()).inspect(|job| on_job(job));
        }
    }
    let (status, errors) = (signals::wait(&mut child)?, err.text());
    let failed = matches!(status.code(), Some(1..)) && out.kept.is_empty() && !signals::any_came();
    let last = errors.lines().next_back();
    let was_refused = failed && last.is_some_and(|last| !NO_ANSWER.iter().any(|part| last.contains(part)));
    let was_withheld = withhold && was_refused && is_resource_error(&errors);
    if !was_withheld {
        err.send(io::stderr());
    }
    Ok(Ended { status, job, was_refused, was_withheld })
}

fn readable(streams: [&Stream; 2]) -> io::Result<[bool; 2]> {
    let open = streams.iter().filter_map(|stream| stream.pipe.as_ref());
    let mut polled: Vec<PollFd> = open.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    match poll(&mut polled, Some(&PATIENCE)) {
        Ok(_) | Err(Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let mut ready = polled.iter().map(|each| !each.revents().is_empty());
    Ok(streams.map(|stream| stream.pipe.is_some() && ready.next() == Some(true)))
}

/// Only the last failure counts: a site's filter can put any text before it.
fn is_resource_error(errors: &str) -> bool {
    let error = errors.lines().rev().find_map(|line| FAILURES.iter().find_map(|lead| line.split_once(lead)));
    error.is_some_and(|(_, text)| RESOURCE_ERRORS.iter().any(|known| known.to_string() == text))
}

/// From `Submitted batch job 7 on cluster a`, or `7;a` under `--parsable`.
fn job_id(output: &str) -> Option<String> {
    let mut whole_lines = output.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    whole_lines.find_map(|line| {
        let id = match line.strip_prefix("Submitted batch job ") {
            Some(rest) => rest.split(' ').next()?,
            None => line.split(';').next()?,
        };
        id.parse::<u64>().is_ok().then(|| id.to_owned())
    })
}
