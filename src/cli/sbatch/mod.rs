//! `sfit sbatch`: checks and adjusts a request, then runs the real sbatch.
//!
//! Wherever sfit's own thinking fails, the job goes in as typed.

mod call;
mod course;
mod forecast;
mod log;
mod queued;
mod running;
mod script;
mod signals;
mod stop;
mod variant;

use std::cell::OnceCell;
use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};

use anstyle::AnsiColor;

use self::call::SbatchCall;
use self::course::Course;
use self::forecast::Forecast;
use self::script::FoundScript;
pub use self::signals::survive_callers_settings;
use self::stop::Stop;
use super::check::submission;
use super::output::{self, Failure, Status};
use super::shared::Shared;
use crate::report::escape::visible;
use crate::request::{Request, Submission};
use crate::site::Site;
use crate::slurm::Release;

#[derive(Debug, clap::Args)]
#[command(override_usage = "sfit sbatch [OPTIONS] [SBATCH OPTIONS] [SCRIPT [ARGUMENTS]]")]
#[group(skip)]
pub struct SbatchArgs {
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
    say(&unchecked(&format!("an SFIT_* variable has an {why}")));
    Some(SbatchCall::new(theirs.to_vec()).and_then(|typed| Err(typed.replace_this_process())))
}

pub fn run(args: SbatchArgs, shared: Shared) -> Result<Status, Failure> {
    let shared = &Shared { spares_silent_cluster: true, ..shared };
    let mut typed = SbatchCall::new(args.words)?;
    let bug = || Ok(FirstLook::Untouched(unchecked("a bug in sfit, which `sfit check` will show")));
    match guarded(|| first_look(&mut typed, shared)).unwrap_or_else(bug)? {
        FirstLook::Untouched(note) => {
            say(&note);
            Err(typed.replace_this_process())
        }
        FirstLook::Checked(site, submission, forecast) => {
            let configuration = OnceCell::new();
            Course { shared, stop: args.stop, typed: &typed, submission, site, configuration }
                .follow(forecast)
        }
    }
}

#[expect(clippy::large_enum_variant, reason = "a process has one")]
enum FirstLook {
    /// With what to say of that.
    Untouched(String),
    Checked(&'static Site, Submission, Forecast),
}

/// It fails only where submitting would be wrong: for a policy that does not load, or a script that is cut short.
fn first_look(typed: &mut SbatchCall, shared: &Shared) -> Result<FirstLook, Failure> {
    let words = submission(&typed.words);
    let alone = |dialect| Request::read(words.clone(), dialect);
    if alone(Release::newest().into()).only_prints() {
        return Ok(FirstLook::Untouched(String::new()));
    }
    // A policy is loaded even where the site is not, so that a broken one is never passed over.
    let cluster = match shared.cluster() {
        Ok(cluster) => cluster,
        Err(failure) => return shared.rules().map(|_| FirstLook::Untouched(unchecked(&failure.message))),
    };
    let engine = shared.engine(cluster)?;
    let script = match script::find(&alone(cluster.dialect.clone()), typed)? {
        FoundScript::Script(script) => script,
        FoundScript::Unreadable => return Ok(FirstLook::Untouched(String::new())),
        FoundScript::Unsafe(why) => return Ok(FirstLook::Untouched(unchecked(&why))),
    };
    let submission = Submission { script, ..words };
    Ok(match Forecast::new(engine, &submission, typed, shared) {
        Ok(forecast) => FirstLook::Checked(cluster.model().site, submission, forecast),
        Err(failure) => FirstLook::Untouched(unchecked(&failure.message)),
    })
}

/// `None` after a panic, of which nothing is printed.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let done = panic::catch_unwind(AssertUnwindSafe(work));
    panic::set_hook(usual);
    done.ok()
}

fn unchecked(why: &str) -> String {
    line(&format!("not checked: {}", why.lines().next().unwrap_or_default()))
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
    fn a_panic_does_not_end_the_submission() {
        assert_eq!(guarded(|| -> u8 { panic!("a bug") }), None);
        assert_eq!(guarded(|| 1), Some(1));
    }
}
