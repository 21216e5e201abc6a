//! What `sbatch --test-only` says. It queues nothing, yet the job passes every wrapper and filter.

use std::fs::{self, File};
use std::path::Path;

use super::Live;
use super::command::{is_no_answer, plain, run};
use crate::cli::shared::Shared;
use crate::job::User;
use crate::job_submit::CLIENT_ERROR;
use crate::predict::{DryResult, DryRun, Predictor};
use crate::request::{Command, Opt, Request};
use crate::slurm::SlurmError;

const REFUSED: &str = "allocation failure: ";
/// How the errors begin for a job that only cannot start now, besides [`NEVER_OR_LATER`].
const NOT_NOW: [&str; 6] = [
    "Requested nodes are busy",
    "Required node not available",
    "Requested reservation not usable now",
    "Licenses currently unavailable",
    "Partition is in DOWN state",
    "Requested topology configuration",
];
const NEVER_OR_LATER: [SlurmError; 3] =
    [SlurmError::NodeConfigUnavailable, SlurmError::PartitionConfigUnavailable, SlurmError::AccountingPolicy];

/// Where the cluster at hand has a filter that sfit cannot run, tells the predictor what Slurm says of the request.
pub fn consult(predictor: &Predictor, request: &Request, user: &User, shared: &Shared) {
    let (cluster, origin) = (predictor.cluster(), &predictor.site().origin);
    if !cluster.has_hidden_filter() || !origin.source.is_at_hand() {
        return;
    }
    // sbatch answers only for whoever runs it, and for this cluster.
    let is_caller = origin.user.as_ref().is_some_and(|caller| {
        (user.name.is_none() || user.name == caller.name) && (user.uid.is_none() || user.uid == caller.uid)
    });
    let can_ask = is_caller
        && request.submission().command == Command::Sbatch
        && !request.is_body()
        && !request.only_prints()
        && request.value(0, Opt::Clusters).is_none()
        && request.errors().is_empty();
    let said =
        can_ask.then(|| read(&shared.live().ok()?.test_only(request)?, cluster.cli_filter().is_some()));
    predictor.hear(request, user, said.flatten());
}

impl Live<'_> {
    /// What it prints to standard error.
    fn test_only(&self, request: &Request) -> Option<String> {
        let mut audible = request.clone();
        audible.remove(0, Opt::Quiet);
        audible.remove(0, Opt::Verbose);
        let (mut args, submission) = (audible.written().args, request.submission());
        // The script may have come from a pipe or from JSON. Its name is the job's, so the copy keeps that.
        let folder = tempfile::tempdir().ok()?;
        let operand = request.operand().and_then(|at| args.len().checked_sub(submission.args.len() - at));
        let name = operand.and_then(|at| Path::new(&args[at]).file_name()).unwrap_or("sbatch".as_ref());
        let copy = folder.path().join(name);
        fs::write(&copy, submission.script.as_deref().unwrap_or(b"#!/bin/sh\n")).ok()?;
        if let Some(at) = operand {
            args[at] = copy.to_str()?.to_owned();
        }
        let is_option =
            |(name, _): &&(String, String)| Opt::is_variable(name, Command::Sbatch, request.release());
        let mut sbatch = plain(&self.beside("sbatch").ok()?);
        sbatch.arg("--test-only").args(args).stdin(File::open(copy).ok()?);
        sbatch.envs(submission.env.iter().filter(is_option).map(|(name, value)| (name, value)));
        let ended = self.unless_silent(|| run(&mut sbatch, self.patience)).ok()?;
        Some(String::from_utf8_lossy(&ended.stderr).into_owned())
    }
}

/// `None` if it is no answer about the job. What a cli_filter.lua says is left out if sfit has that already.
fn read(errors: &str, has_cli_filter: bool) -> Option<DryRun> {
    let mut lines: Vec<&str> =
        errors.lines().map(|line| line.strip_prefix("sbatch: ").unwrap_or(line)).collect();
    lines.iter_mut().for_each(|line| *line = line.strip_prefix("error: ").unwrap_or(line));
    let last = lines.pop()?;
    // The controller names the limit that a job breaks in one word, such as `QOSMaxWallDurationPerJobLimit`.
    let is_detail =
        |line: &str| ["QOS", "Assoc", "Max"].iter().any(|it| line.starts_with(it)) && !line.contains(' ');
    let names_limit = lines.iter().any(|line| is_detail(line));
    lines.retain(|line| !(line.is_empty() || is_detail(line) || has_cli_filter && line.starts_with("lua: ")));
    let result = match last.strip_prefix(REFUSED) {
        Some(error) if is_no_answer(error) => return None,
        // A filter that refuses with this error gives its reason in words.
        Some(error)
            if error == SlurmError::AccountingPolicy.to_string() && !lines.is_empty() && !names_limit =>
        {
            DryResult::Refused(error.into())
        }
        Some(error)
            if NOT_NOW.iter().any(|start| error.starts_with(start))
                || NEVER_OR_LATER.iter().any(|known| known.to_string() == error) =>
        {
            DryResult::CannotStart(error.into())
        }
        Some(error) => DryResult::Refused(error.into()),
        None if last == CLIENT_ERROR => DryResult::Refused(last.into()),
        None if last.contains(" to start at ") => {
            let cpus = last.split_once(" using ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
            let partition = partition(last).map(str::to_owned);
            DryResult::Accepted { cpus: cpus.filter(|_| partition.is_some()), partition }
        }
        None => return None,
    };
    Some(DryRun { result, messages: lines.into_iter().map(str::to_owned).collect() })
}

/// The partition in `Job 7 to start at … using 2 processors on nodes n1 in partition batch`.
/// A heterogeneous job has none, and `--quiet` hides the line.
pub fn partition(errors: &str) -> Option<&str> {
    let line = errors.lines().rfind(|line| line.contains(" to start at "))?;
    Some(line.rsplit_once(" in partition ")?.1.trim())
}
