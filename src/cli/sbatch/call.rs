//! One run of the real sbatch: which program, with what words, input and environment.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;

use super::signals;
use crate::cli::check::submission;
use crate::cli::cluster::command::{is_sfit, on_path};
use crate::cli::output::Failure;
use crate::cli::words::with_original_bytes;
use crate::request::{Dialect, Opt, Request, TypedAt, Written};

/// The wrappers that sfit has handed this submission to. One that calls sfit back is not run again.
const PASSED: &str = "SFIT_PASSED";

#[derive(Debug, Clone)]
pub struct SbatchCall {
    program: PathBuf,
    pub words: Vec<OsString>,
    /// A copy of standard input, once sfit has read that.
    pub input: Option<Rc<File>>,
    /// `None` unsets a variable.
    variables: Vec<(OsString, Option<OsString>)>,
}

impl SbatchCall {
    pub fn new(words: Vec<OsString>) -> Result<Self, Failure> {
        // A job inherits the variable, and may submit others, but is in a session of its own.
        let session = PathBuf::from(signals::session().to_string());
        let mut passed: Vec<PathBuf> = env::split_paths(&env::var_os(PASSED).unwrap_or_default()).collect();
        if passed.first() != Some(&session) {
            passed = vec![session];
        }
        let program =
            on_path("sbatch").find(|found| !passed.contains(found) && !is_sfit(found)).ok_or_else(|| {
                Failure::new("the real `sbatch` is not on PATH")
                    .help("`sfit check` takes the same words, and submits nothing")
            })?;
        passed.push(program.clone());
        let passed = env::join_paths(passed).ok().filter(|_| !is_beside_scontrol(&program));
        // Any change to the environment has it copied, which takes time.
        let changed = (passed != env::var_os(PASSED)).then(|| (PASSED.into(), passed));
        Ok(Self { program, words, input: None, variables: changed.into_iter().collect() })
    }

    /// This call with a request's edits. `None` if they need another script, or words that sfit cannot spell.
    pub fn edited(&self, request: &Request) -> Option<Self> {
        let Written { args, script: None, env } = request.written() else { return None };
        let mut edited = Self { words: with_original_bytes(args, &self.words)?, ..self.clone() };
        if let Some(after) = env {
            let before = &request.submission().env;
            let unset = before.iter().filter(|old| !after.contains(old)).map(|(name, _)| (name.into(), None));
            let set = after.iter().filter(|new| !before.contains(new));
            edited.variables.extend(unset.chain(set.map(|(name, value)| (name.into(), Some(value.into())))));
        }
        Some(edited)
    }

    /// The same under `--test-only`, which queues nothing.
    pub fn as_test(&self) -> Self {
        Self { words: [&["--test-only".into()], &self.words[..]].concat(), ..self.clone() }
    }

    /// `None` unless `--quiet`, which hides a job's id, is a word of its own on the command line.
    pub fn without_quiet(&self, dialect: &Dialect) -> Option<Self> {
        let request = Request::read(submission(&self.words), dialect.clone());
        let TypedAt::Arguments(words) = &request.given(0, Opt::Quiet)?.place else { return None };
        let mut audible = self.clone();
        let word = audible.words.drain(words.clone()).next()?;
        (word == "-Q" || word.as_encoded_bytes().starts_with(b"--")).then_some(audible)
    }

    /// Slurm's own sbatch is a binary, beside the rest of its commands.
    pub fn may_be_wrapper(&self) -> bool {
        let mut start = [0; 4];
        let read = File::open(&self.program).and_then(|mut file| file.read_exact(&mut start));
        read.is_err() || start != *b"\x7fELF" || !is_beside_scontrol(&self.program)
    }

    /// Whether `--test-only` would reach Slurm. A wrapper that dropped it would really submit the job.
    pub fn forwards_options(&self) -> bool {
        let passes_all = |script: String| ["$@", "${@}", "$*"].iter().any(|all| script.contains(all));
        !self.may_be_wrapper() || fs::read_to_string(&self.program).is_ok_and(passes_all)
    }

    /// With its output piped, and with this process's signals passed on to it.
    pub fn spawn(&self) -> io::Result<Child> {
        signals::spawn(self.command()?.stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    /// Returns only if that fails.
    pub fn replace_this_process(&self) -> Failure {
        let error = self.command().map_or_else(|error| error, |mut command| command.exec());
        Failure::new(format!("cannot run `{}`: {error}", self.program.display()))
    }

    fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(&self.program);
        command.args(&self.words);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(input) = &self.input {
            let mut input = input.try_clone()?;
            input.rewind()?;
            command.stdin(input);
        }
        Ok(command)
    }
}

fn is_beside_scontrol(program: &Path) -> bool {
    program.with_file_name("scontrol").exists()
}
