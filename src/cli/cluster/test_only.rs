//! Asks `sbatch --test-only`. It queues nothing, yet the job passes every wrapper and filter.

use std::fs::{self, File};
use std::path::Path;

use super::Live;
use super::command::{is_no_answer, plain, run};
use crate::cli::shared::Shared;
use crate::job::User;
use crate::predict::{DryResult, DryRun, Predictor};
use crate::request::{Command, Opt, Request};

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
    let ask = || DryRun::read(&shared.live().ok()?.test_only(request)?, cluster.cli_filter().is_some());
    let is_answer = |said: &DryRun| !matches!(&said.result, DryResult::Refused(error) if is_no_answer(error));
    predictor.hear(request, user, can_ask.then(ask).flatten().filter(is_answer));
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
