//! The command line. Only this folder prints, exits or runs Slurm's commands.
//!
//! A command is one file with its `Args` and a `run`, and one line each in [`SfitCommand`] and [`dispatch`].

mod change;
mod check;
mod cluster;
mod diff;
mod doctor;
mod filter;
mod limits;
mod lint;
mod manual;
mod output;
mod recycler;
mod replay;
mod rules;
mod sbatch;
mod shared;
mod snapshot;
mod stream;
mod stubs;
mod test;
mod why;
mod words;

use std::ffi::OsStr;
use std::mem::ManuallyDrop;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::report::escape::visible;
use output::{Failure, Status};
pub use recycler::Recycler;
use shared::Shared;
use words::Words;

/// Tells you what Slurm will do with a job before you submit it, and repairs the requests that Slurm mishandles.
#[derive(Debug, Parser)]
#[command(name = "sfit", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    command: SfitCommand,
    #[command(flatten)]
    shared: Shared,
}

const AFTER_HELP: &str = "\
Try:  sfit check --site demo -n 64 --mem=8G

Exit status: 0 runs or waits, 1 blocked or refused, 2 sfit could not do its job, 3 unknown.";

#[derive(Debug, Subcommand)]
enum SfitCommand {
    /// Check one request, typed as for sbatch
    Check(check::CheckArgs),
    /// Check many scripts, each as written; with no site, their directives alone
    Lint(lint::LintArgs),
    /// Read JSON requests and write one report a line, in order
    Filter(filter::FilterArgs),
    /// Check and adjust a request, then run the real sbatch; also as a link named `sbatch`
    Sbatch(sbatch::SbatchArgs),
    /// List the rules in force, or explain one
    Rules(rules::RulesArgs),
    /// Run the tests of a policy or of a job_submit.lua
    Test(test::TestArgs),
    /// Show what a new policy, configuration or release would change for past jobs
    Replay(replay::ReplayArgs),
    /// Show what a change to a script, a policy, the configuration or the release does, with no history
    Diff(diff::DiffArgs),
    /// Save the cluster at hand, for use anywhere
    Snapshot(snapshot::SnapshotArgs),
    /// Find faults in a site's configuration, state and job_submit.lua
    Doctor(doctor::DoctorArgs),
    /// List the commands, files and modules that job_submit.lua needs, as a stubs file to fill in
    Stubs(stubs::StubsArgs),
    /// Say why a job is pending, and what would free it
    Why(why::WhyArgs),
    /// Show the most that you may ask for in each partition
    Limits(limits::LimitsArgs),
    /// Write the man pages
    Man(manual::Man),
    /// Print the script that completes sfit's words in a shell
    Completions(manual::Completions),
}

fn dispatch(Cli { command, shared }: Cli) -> Result<Status, Failure> {
    match command {
        SfitCommand::Check(args) => check::run(args, &shared),
        SfitCommand::Lint(args) => lint::run(&args, &shared),
        SfitCommand::Filter(args) => filter::run(args, shared),
        SfitCommand::Doctor(args) => doctor::run(&args, &shared),
        SfitCommand::Stubs(args) => stubs::run(&args, &shared),
        SfitCommand::Sbatch(args) => sbatch::run(args, shared),
        SfitCommand::Man(args) => manual::man(&args),
        SfitCommand::Completions(args) => manual::completions(&args),
        SfitCommand::Snapshot(args) => snapshot::run(&args, &shared),
        SfitCommand::Why(args) => why::run(&args, &shared),
        SfitCommand::Limits(args) => limits::run(&args, &shared),
        SfitCommand::Test(args) => test::run(&args, &shared),
        SfitCommand::Replay(args) => replay::run(&args, &shared),
        SfitCommand::Diff(args) => diff::run(&args, &shared),
        SfitCommand::Rules(args) => rules::run(&args, &shared),
    }
}

/// As in a shell, a variable that is empty is one that is not set. Help shows no values, as it would print them raw.
fn unless_empty(option: clap::Arg) -> clap::Arg {
    let is_empty = |name: &OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
    if option.get_env().is_some_and(is_empty) { option.env(None) } else { option.hide_env_values(true) }
}

fn without_empty_variables(command: clap::Command) -> clap::Command {
    command.mut_args(unless_empty).mut_subcommands(without_empty_variables)
}

/// Parses a command that runs once for each job. Describing the others too would be a third of its work.
fn parse_alone<A: Args>(words: &Words, command: fn(A) -> SfitCommand) -> Option<Cli> {
    let alone = A::augment_args(Shared::augment_args(clap::Command::new("sfit")));
    let mut alone = ManuallyDrop::new(alone.mut_args(|option| unless_empty(option).global(false)));
    let words = words.for_clap(&alone);
    let mut found = alone.try_get_matches_from_mut(words.into_iter().skip(1)).ok()?;
    let shared = Shared::from_arg_matches_mut(&mut found).ok()?;
    Some(Cli { shared, command: command(A::from_arg_matches_mut(&mut found).ok()?) })
}

fn run(words: &Words) -> Result<Status, Failure> {
    let per_job = match words.first() {
        Some("check") => parse_alone(words, SfitCommand::Check),
        Some("sbatch") => parse_alone(words, SfitCommand::Sbatch),
        _ => None,
    };
    if let Some(cli) = per_job {
        return dispatch(cli);
    }
    let all = without_empty_variables(Cli::command());
    let words = words.for_clap(&all);
    match all.try_get_matches_from(&words).and_then(|mut found| Cli::from_arg_matches_mut(&mut found)) {
        Ok(cli) => dispatch(cli),
        Err(error) => sbatch::despite(&error, &words).unwrap_or_else(|| Ok(usage(&error))),
    }
}

/// Prints the help, or what is wrong with the words. clap would quote a control character raw.
fn usage(error: &clap::Error) -> Status {
    if !error.use_stderr() {
        error.exit();
    }
    error.to_string().lines().for_each(|line| output::eprint(&format!("{}\n", visible(line))));
    Status::Failed
}

/// Returns the exit status.
pub fn main() -> u8 {
    recycler::keep_spares();
    sbatch::survive_callers_settings();
    run(&Words::of_process()).unwrap_or_else(|failure| failure.report()).into()
}
