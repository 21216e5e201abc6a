//! A running sbatch: what it prints, when that is passed on, and what it says became of the job.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, ExitStatus};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::signals::Signals;
use crate::cli::cluster::command::is_no_answer;
use crate::slurm::SlurmError;

/// What comes before the controller's error, in a submission and under `--test-only`.
const FAILURES: [&str; 2] = ["Batch job submission failed: ", "allocation failure: "];

/// The refusals that an adjustment can cause or cure. After each, it is certain that nothing was queued.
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

/// Messages are held back no longer than this, unless they end in a failure.
const PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

/// Enough of each stream to find a job's id or an error in.
const MOST_KEPT: usize = 1 << 20;

/// Its output is held back until [`Self::release`], since a pipeline would act on a job's id or an error.
pub struct Running {
    child: Child,
    status: Option<ExitStatus>,
    out: Stream,
    err: Stream,
    /// The user asked for silence, and sfit left that out to learn the job's id.
    is_muted: bool,
    is_released: bool,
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

    fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.kept)
    }
}

/// A job's id, and its cluster if sbatch names one.
pub struct Queued {
    pub id: String,
    pub cluster: Option<String>,
    /// The line had no words, so it is an id only if sbatch was asked for that form.
    pub is_bare: bool,
}

impl Running {
    pub fn new(mut child: Child, is_muted: bool) -> Self {
        let (out, err) = (Stream::new(child.stdout.take()), Stream::new(child.stderr.take()));
        Self { child, status: None, out, err, is_muted, is_released: false }
    }

    /// Waits until sbatch has printed a job's id, or has ended.
    pub fn queued(&mut self, signals: &mut Signals) -> io::Result<Option<Queued>> {
        loop {
            let job = job(&self.out.text());
            if job.is_some() || !self.go_on(signals)? {
                return Ok(job);
            }
        }
    }

    pub fn end(&mut self, signals: &mut Signals) -> io::Result<ExitStatus> {
        while self.go_on(signals)? {}
        self.child.wait()
    }

    /// Passes on what was held back, and from now on all that comes.
    pub fn release(&mut self) {
        self.is_released = true;
        if !self.is_muted || self.has_failed() {
            self.err.send(io::stderr());
        }
        if !self.is_muted {
            self.out.send(io::stdout());
        }
    }

    /// For a job that is no longer queued, and that sbatch may still wait for.
    pub fn abandon(mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    pub fn errors(&self) -> Cow<'_, str> {
        self.err.text()
    }

    /// Whether sbatch or the controller turned the request down.
    pub fn was_refused(&self) -> bool {
        self.has_failed() && self.errors().lines().next_back().is_some_and(|last| !is_no_answer(last))
    }

    /// Whether the controller refused it for its resources, or with the error that was predicted.
    pub fn may_be_cured(&self, predicted: Option<&str>) -> bool {
        let is_curable =
            |text| predicted == Some(text) || RESOURCE_ERRORS.iter().any(|known| known.to_string() == text);
        self.was_refused() && !self.may_have_queued() && failure(&self.errors()).is_some_and(is_curable)
    }

    /// Whether it failed with no word from sbatch, as a wrapper does that expects other words.
    pub fn was_refused_by_wrapper(&self) -> bool {
        self.was_refused() && !self.may_have_queued() && !self.errors().contains("sbatch: ")
    }

    /// A wrapper may give a job's id in words of its own.
    fn may_have_queued(&self) -> bool {
        self.out.kept.iter().any(u8::is_ascii_digit)
    }

    fn has_failed(&self) -> bool {
        matches!(self.status.and_then(|status| status.code()), Some(1..))
    }

    /// Takes in whatever happens next. Returns false once sbatch has ended and all is read.
    fn go_on(&mut self, signals: &mut Signals) -> io::Result<bool> {
        if self.status.is_none() {
            signals.pass_on(&self.child);
            self.status = self.child.try_wait()?;
        } else {
            signals.any_came();
        }
        let is_over = self.status.is_some() && self.out.pipe.is_none() && self.err.pipe.is_none();
        if !is_over {
            match self.readable(signals)? {
                [_, true, _] => self.err.read(),
                [true, ..] => self.out.read(),
                // It is slow, and may be saying why.
                [_, _, false] if !self.is_muted && failure(&self.errors()).is_none() => {
                    self.err.send(io::stderr());
                }
                _ => {}
            }
        }
        if self.is_released || self.out.kept.len().max(self.err.kept.len()) == MOST_KEPT {
            self.release();
        }
        Ok(!is_over)
    }

    /// Standard output, standard error and the signals.
    fn readable(&self, signals: &Signals) -> io::Result<[bool; 3]> {
        let [out, err] = [&self.out, &self.err].map(|stream| stream.pipe.as_ref().map(File::as_fd));
        let files = [out, err, Some(signals.as_fd())];
        let mut polled: Vec<_> =
            files.iter().flatten().map(|file| PollFd::new(file, PollFlags::IN)).collect();
        match poll(&mut polled, Some(&PATIENCE)) {
            Ok(_) => {}
            Err(Errno::INTR) => return Ok([false, false, true]),
            Err(error) => return Err(error.into()),
        }
        let mut ready = polled.iter().map(|each| !each.revents().is_empty());
        Ok(files.map(|file| file.is_some() && ready.next() == Some(true)))
    }
}

/// Only the last failure counts: a site's filter can put any text before it.
fn failure(errors: &str) -> Option<&str> {
    let mut lines = errors.lines().rev();
    lines.find_map(|line| FAILURES.iter().find_map(|lead| Some(line.split_once(lead)?.1)))
}

/// From `Submitted batch job 7 on cluster a`, or `7;a` under `--parsable`.
fn job(output: &str) -> Option<Queued> {
    let mut whole_lines = output.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    whole_lines.find_map(|line| {
        let worded = line.strip_prefix("Submitted batch job ");
        let mut words = worded.unwrap_or(line).split(if worded.is_some() { ' ' } else { ';' });
        let id = words.next().filter(|id| id.parse::<u64>().is_ok())?.to_owned();
        Some(Queued { id, cluster: words.next_back().map(String::from), is_bare: worded.is_none() })
    })
}
