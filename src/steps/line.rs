//! One `srun` line, read as srun reads it.

use super::inherit::Environment;
use super::shell::Invocation;
use super::shell::variables::{JOB_ID, is_known};
use crate::model::StepDoubt;
use crate::request::{Command, Dialect, Opt, Request, Submission, TypedAt, Unseen};

/// These make srun do something else than start a step by the usual rules.
const NOT_MODELLED: [Opt; 8] = [
    Opt::HetGroup,
    Opt::Nodefile,
    Opt::NoAllocate,
    Opt::Interactive,
    Opt::ExternalLauncher,
    Opt::TestOnly,
    Opt::Async,
    Opt::Constraint,
];

/// Whatever value it has, the step gets the same.
pub(super) fn is_beside_the_point(option: Opt) -> bool {
    use Opt::*;
    let files = [Output, Error, Input, Chdir, Container, Prolog, Epilog, TaskProlog, TaskEpilog];
    let running =
        [Export, Mpi, CpuBind, MemBind, CpuFreq, KillOnBadExit, WaitAfterExit, Label, Unbuffered, Pty];
    let of_the_job = [JobName, Comment, Time, Partition, Account, Qos];
    files.contains(&option) || running.contains(&option) || of_the_job.contains(&option)
}

/// With the variables of the job, and those that the script has set over them.
pub(super) fn read(line: &Invocation, job: &Environment, dialect: &Dialect) -> Request {
    let own =
        |name: &str| line.env.iter().rfind(|(known, _)| known == name).map(|(_, value)| value.as_deref());
    // These describe the job that the script was submitted from, if any.
    let is_stale = |name: &str| matches!(name, "SLURM_JOB_ID" | "SLURM_CONSTRAINT");
    let inherited =
        job.iter().filter(|(name, _)| !is_stale(name)).filter_map(|(name, value)| match own(name) {
            None => Some((name.clone(), value.clone())),
            // The job has its task count under a second name too.
            Some(None) if name == "SLURM_NTASKS" && own("SLURM_NPROCS").is_none() => {
                Some(("SLURM_NPROCS".to_owned(), value.clone()))
            }
            Some(_) => None,
        });
    let set = line.env.iter().filter_map(|(name, _)| Some((name.to_string(), own(name)??.to_owned())));
    let args = line.args.iter().map(|word| word.to_string()).collect();
    let env = inherited.chain(set).collect();
    Request::read(Submission { command: Command::Srun, args, env, ..Submission::default() }, dialect.clone())
}

/// Without the options whose values are not known and do not matter.
pub(super) fn settled(srun: Request) -> Result<Request, StepDoubt> {
    let args = &srun.submission().args;
    let operand = srun.operand().unwrap_or(args.len());
    let could_be_options =
        args.get(operand).is_some_and(|word| word.starts_with(['\0', '\u{1}']) && !word.contains('/'));
    let mut open: Vec<_> = (0..operand).filter(|&at| !is_known(&args[at])).collect();
    let mut close = |place: Option<&TypedAt>| {
        if let Some(TypedAt::Arguments(words)) = place {
            open.retain(|at| !words.contains(at));
        }
    };
    let mut settled = srun.clone();
    for given in srun.options() {
        let value = given.value.as_deref().unwrap_or_default();
        match given.option {
            Opt::Jobid if value != JOB_ID => return Err(StepDoubt::Options),
            Opt::Distribution if value.starts_with("arbitrary") => return Err(StepDoubt::Options),
            option if NOT_MODELLED.contains(&option) => return Err(StepDoubt::Options),
            _ if is_known(value) => continue,
            option if option == Opt::Jobid || is_beside_the_point(option) => settled.remove(0, option),
            _ => return Err(StepDoubt::Shell),
        }
        close(Some(&given.place));
    }
    for unseen in srun.unseen() {
        match unseen.what {
            Unseen::HostFile(_) => return Err(StepDoubt::Options),
            _ => close(unseen.place.as_ref()),
        }
    }
    if could_be_options || !open.is_empty() {
        Err(StepDoubt::Shell)
    } else if srun.only_prints() || srun.components() > 1 {
        Err(StepDoubt::Options)
    } else {
        Ok(settled)
    }
}

/// Finds the lines of places in a script, quickest if they come in order.
pub(super) struct Lines<'a> {
    script: &'a [u8],
    line: usize,
    counted: usize,
}

impl<'a> Lines<'a> {
    pub fn new(script: &'a [u8]) -> Self {
        Self { script, line: 1, counted: 0 }
    }

    pub fn find(&mut self, span: std::ops::Range<usize>) -> (usize, TypedAt) {
        let between = self.script.get(self.counted.min(span.start)..self.counted.max(span.start));
        let feeds = memchr::memchr_iter(b'\n', between.unwrap_or_default()).count();
        self.line =
            if span.start < self.counted { self.line.saturating_sub(feeds) } else { self.line + feeds };
        self.counted = span.start;
        let start =
            memchr::memrchr(b'\n', self.script.get(..span.start).unwrap_or_default()).map_or(0, |at| at + 1);
        (self.line, TypedAt::Script { line: self.line, column: span.start - start + 1, span })
    }
}
