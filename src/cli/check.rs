//! `sfit check`: one request, typed as for sbatch.

pub mod json;
pub mod output_file;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::mem::ManuallyDrop;
use std::path::Path;

use clap::CommandFactory;

use super::cluster::test_only;
use super::output::{self, Failure, Status};
use super::shared::Shared;
use super::words::{command_named, with_original_bytes};
use crate::engine::{Engine, EngineError};
use crate::job::User;
use crate::report::Report;
use crate::report::escape::quote_bytes;
use crate::report::text::Text;
use crate::request::{
    Command, Fault, MAX_SCRIPT_BYTES, Opt, Request, RequestError, Submission, TypedAt, operand,
};
use crate::slurm::spelling;

#[derive(Debug, clap::Args)]
#[command(override_usage = "sfit check [OPTIONS] [SBATCH OPTIONS] [SCRIPT]\n       \
    sfit check [OPTIONS] sbatch|salloc|srun ...")]
#[group(skip)]
pub struct CheckArgs {
    /// How to print the report
    #[arg(long, env = "SFIT_FORMAT", value_enum, default_value_t)]
    format: CheckFormat,
    /// The uid of the user who submits [default: looked up, on the cluster itself]
    #[arg(long, value_name = "UID")]
    user_id: Option<u32>,
    /// That user's groups, with commas between [default: looked up, on the cluster itself]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    groups: Option<Vec<String>>,
    /// sbatch's options, and a script if there is one (`-` reads it from standard input)
    #[arg(value_name = "SBATCH WORDS", allow_hyphen_values = true)]
    words: Vec<OsString>,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum CheckFormat {
    /// For a person
    #[default]
    Text,
    /// One line of JSON
    Json,
    /// The words to give sbatch, quoted for a shell
    Args,
}

pub fn run(mut args: CheckArgs, shared: &Shared) -> Result<Status, Failure> {
    let named = args.words.first().and_then(|word| command_named(word));
    args.words.drain(..usize::from(named.is_some()));
    let command = named.unwrap_or_default();
    let mut submission = Submission { command, ..submission(&args.words) };
    // With no site, `--sit demo` is a likelier cause than a missing cluster.
    let cluster = shared.cluster().map_err(|failure| {
        shared.site.is_none().then(|| misspelt(&submission.args)).flatten().unwrap_or(failure)
    })?;
    let path = operand(command, &submission.args, &cluster.dialect)
        .filter(|_| command == Command::Sbatch)
        .map(|index| Path::new(&args.words[index]));
    let unread = path.map(read_script).transpose().map(|script| submission.script = script).err();
    let request = Request::read(submission, cluster.dialect.clone());
    let errors = request.errors();
    let is_unknown =
        |error: &RequestError| matches!(error.what, Fault::UnknownOption { suggestion: None, .. });
    if let Some(failure) =
        errors.iter().any(is_unknown).then(|| misspelt(&request.submission().args)).flatten()
    {
        return Err(failure);
    }
    ensure_job(&request, unread)?;

    // The process is about to end, and closing a policy's Lua takes time.
    let engine = ManuallyDrop::new(shared.engine(cluster)?);
    let name = path.map(Path::to_string_lossy);
    let text = Text { script: name.as_deref(), ..Text::default() };
    let mut user = shared.user(cluster.model().site);
    if shared.user.is_none() && args.user_id.is_some_and(|uid| Some(uid) != user.uid) {
        // The name and the groups are someone else's.
        user = User::default();
    }
    (user.uid, user.groups) = (args.user_id.or(user.uid), args.groups.or(user.groups));
    test_only::consult(&engine.predictor, &request, &user, shared);
    let mut report = judge(&engine, request, &user, shared, text.script)?;
    match args.format {
        CheckFormat::Text => output::print(&text.report(&report))?,
        CheckFormat::Json => {
            report.note_replaced_bytes();
            output::print_json(&report)?
        }
        CheckFormat::Args => {
            let words = words_to_submit(&report, &args.words)?;
            output::eprint(&text.faults(&report));
            output::print(&(words + "\n"))?
        }
    };
    Ok(report.verdict().into())
}

/// Fails if the request asks for no job, or if its script is `unread`.
fn ensure_job(request: &Request, unread: Option<Failure>) -> Result<(), Failure> {
    let (command, errors) = (request.submission().command, request.errors());
    if request.only_prints() && errors.is_empty() {
        let name = command.name();
        return Err(Failure::new(format!(
            "with these options {name} only prints a text, so there is no job to check"
        )));
    }
    if let Some(job) = request.value(0, Opt::Jobid) {
        let failure = Failure::new(format!("srun would start a step in job {job}, and ask for no new job"));
        return Err(failure.help("check it from a shell outside that job"));
    }
    // After a bad option, the word that looks like a script may be its value; sbatch never gets that far.
    unread.filter(|_| errors.is_empty()).map_or(Ok(()), Err)
}

fn judge(
    engine: &Engine<'_>,
    request: Request,
    user: &User,
    shared: &Shared,
    script: Option<&str>,
) -> Result<Report, Failure> {
    let output_file = output_file::warning(&request, shared.site.is_none());
    let mut report = match engine.report(request, user) {
        Err(EngineError::TooLarge(error)) => return Err(too_large(&error, script)),
        report => report?,
    };
    report.diagnostics.extend(output_file);
    hide_other_variables(&mut report);
    Ok(report)
}

fn too_large(error: &RequestError, script: Option<&str>) -> Failure {
    match (&error.place, script) {
        (Some(TypedAt::Script { line, .. }), Some(script)) => {
            Failure::new(format!("{script}:{line}: {error}"))
        }
        _ => Failure::new(error),
    }
}

/// Quoted for a shell.
fn words_to_submit(report: &Report, typed: &[OsString]) -> Result<String, Failure> {
    if let Some(what) = report.submit.beyond_args() {
        let message = format!("the adjustments change {what}, so no words alone give the job");
        return Err(Failure::new(message).help("`--format json` has all that must change"));
    }
    let words = with_original_bytes(report.submit.args.clone(), typed)
        .ok_or_else(|| Failure::new("the adjustments change a word that is not UTF-8"))?;
    Ok(words.iter().map(|word| quote_bytes(word.as_encoded_bytes())).collect::<Vec<_>>().join(" "))
}

/// A word that was meant for sfit and not for sbatch, which says nothing about the job.
fn misspelt(words: &[String]) -> Option<Failure> {
    let cli = super::Cli::command();
    let options = || {
        cli.get_arguments()
            .chain(cli.find_subcommand("check").into_iter().flat_map(|check| check.get_arguments()))
    };
    let names = words.iter().filter_map(|word| word.strip_prefix("--")?.split('=').next());
    names.filter(|name| Opt::named(name).is_none()).find_map(|name| {
        let meant = spelling::nearest(name, options().filter_map(clap::Arg::get_long))?;
        Some(
            Failure::new(format!("there is no option `--{name}`")).help(format!("did you mean `--{meant}`?")),
        )
    })
}

/// These words, as sbatch would get them here and now, but for the script.
pub fn submission(words: &[OsString]) -> Submission {
    let text = |word: OsString| word.into_string().unwrap_or_else(|word| word.to_string_lossy().into_owned());
    Submission {
        command: Command::Sbatch,
        args: words.iter().cloned().map(text).collect(),
        script: None,
        env: std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
        work_dir: std::env::current_dir().ok().map(|folder| text(folder.into())),
    }
}

/// Stops a byte past the limit, which is enough for the request to be refused.
pub fn read_script(path: &Path) -> Result<Vec<u8>, Failure> {
    let read = || {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut script = Vec::new();
        source.take(MAX_SCRIPT_BYTES as u64 + 1).read_to_end(&mut script).map(|_| script)
    };
    read().map_err(|error| Failure::unreadable(path, &error))
}

/// A report is shown and passed on, and a real environment holds secrets. Only Slurm's variables ever change.
fn hide_other_variables(report: &mut Report) {
    let submits = report.fixes.iter_mut().map(|fix| &mut fix.submit).chain([&mut report.submit]);
    for env in submits.filter_map(|submit| submit.env.as_mut()) {
        env.retain(|name, _| {
            ["SBATCH_", "SALLOC_"].iter().any(|start| name.starts_with(start))
                || matches!(&**name, "SLURM_HINT" | "SLURM_CLUSTERS")
        });
    }
}
