//! `sfit sbatch`: checks and adjusts a request, then runs the real sbatch.
//!
//! All thinking is done first and ends in a [`Plan`]. If any of it fails, the job goes in as typed.

mod call;
mod log;
mod plan;
mod script;
mod signals;
mod stop;
mod watch;

use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};

use anstyle::AnsiColor;

use self::call::Call;
use self::plan::{Attempt, Plan};
use self::stop::Stop;
use super::output::{self, Failure, Status};
use super::shared::Shared;
use crate::report::escape::visible;

#[derive(Debug, clap::Args)]
#[command(override_usage = "sfit sbatch [OPTIONS] [SBATCH OPTIONS] [SCRIPT [ARGUMENTS]]")]
pub struct Args {
    /// Which jobs to keep out of the queue
    #[arg(long, env = "SFIT_STOP", value_name = "WHICH", value_enum, default_value_t)]
    stop: Stop,
    /// What sbatch takes
    #[arg(value_name = "SBATCH WORDS", allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// Where none of sfit's options was typed, the fault is in an `SFIT_*` variable, which must not cost a job.
pub fn despite(error: &clap::Error, words: &[OsString]) -> Option<Result<Status, Failure>> {
    let theirs = words.get(1..)?.strip_prefix(&["sbatch".into(), "--".into()])?;
    let text = error.to_string();
    // The first paragraph, which has the possible values.
    let why: Vec<_> = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
    let why = why.join(" ");
    let why = why.trim_start_matches("error: ");
    let plan = Plan::unchecked(&format!("an SFIT_* variable has an {why}"));
    Some(Call::new(theirs.to_vec()).and_then(|typed| carry_out(plan, &typed)))
}

pub fn run(args: Args, shared: &Shared) -> Result<Status, Failure> {
    let mut typed = Call::new(args.words)?;
    let plan = without_panic(|| plan::make(&mut typed, shared, args.stop))?;
    carry_out(plan, &typed)
}

fn without_panic(make: impl FnOnce() -> Result<Plan, Failure>) -> Result<Plan, Failure> {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let made = panic::catch_unwind(AssertUnwindSafe(make));
    panic::set_hook(usual);
    made.unwrap_or_else(|_| Ok(Plan::unchecked("a bug in sfit, which `sfit check` will show")))
}

fn carry_out(plan: Plan, typed: &Call) -> Result<Status, Failure> {
    let (first, second) = match plan {
        Plan::Stop { text, entry } => {
            say(&text);
            entry.write("stopped", None);
            return Ok(Status::Bad);
        }
        Plan::Submit { first, second } => (first, second),
    };
    say(&first.preface);
    if first.call.is_none() && first.entry.is_none() && first.explanation.is_empty() {
        return Err(typed.replace_this_process());
    }
    let mut ended = attempt(&first, typed, second.is_some())?;
    if let Some(second) = second.filter(|_| ended.was_withheld) {
        say(&second.preface);
        ended = attempt(&second, typed, false)?;
    }
    signals::end_as(ended.status)
}

fn attempt(attempt: &Attempt, typed: &Call, may_try_again: bool) -> Result<watch::Ended, Failure> {
    let call = attempt.call.as_ref().unwrap_or(typed);
    let log = |outcome, job: Option<&str>| attempt.entry.iter().for_each(|entry| entry.write(outcome, job));
    // A user who may start no more processes can still have this one become sbatch.
    let child = call.spawn().map_err(|_| call.replace_this_process())?;
    let ended = watch::to_its_end(child, may_try_again, |job| log("submitted", Some(job)))?;
    match (&ended.job, ended.was_refused) {
        (Some(_), _) => {}
        (None, true) => log("refused", None),
        (None, false) => log(if ended.status.success() { "submitted" } else { "unknown" }, None),
    }
    if ended.was_refused && !ended.was_withheld {
        say(&attempt.explanation);
    }
    Ok(ended)
}

/// One line under sfit's name.
fn line(text: &str) -> String {
    let style = AnsiColor::Cyan.on_default().bold();
    format!("{style}sfit:{style:#} {}\n", visible(text))
}

fn say(text: &str) {
    if !text.is_empty() {
        output::eprint(&harmless(text));
    }
}

/// Pipelines take these phrases for sbatch's own, and a quoted script or a policy's message may hold them.
fn harmless(text: &str) -> String {
    text.replace("submission failed", "submission-failed")
        .replace("Submitted batch job", "Submitted-batch-job")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_panic_the_job_goes_in_as_typed_with_one_line() {
        let Ok(Plan::Submit { first, second: None }) = without_panic(|| panic!("a bug")) else {
            panic!("the job is not submitted once");
        };
        assert!(first.call.is_none());
        assert_eq!(first.preface.lines().count(), 1);
    }
}
