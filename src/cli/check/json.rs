//! `sfit check` for a request that comes as JSON, which is how the Python package asks.

use std::path::Path;

use super::{ensure_job, judge, read_script, submission};
use crate::cli::cluster::test_only;
use crate::cli::output::Failure;
use crate::cli::shared::Shared;
use crate::cli::words::command_named;
use crate::engine::Engine;
use crate::job::User;
use crate::report::Report;
use crate::report::text::Text;
use crate::request::{Command, JsonRequest, Request, Submission, operand};

/// `lossy` is whether bytes of the JSON that were not UTF-8 have been replaced.
pub fn report(
    engine: &Engine<'_>,
    shared: &Shared,
    anyone: &User,
    json: JsonRequest,
    lossy: bool,
) -> Result<Report, Failure> {
    let dialect = engine.predictor.cluster().dialect.clone();
    let named = json.user();
    let (mut name, mut unread) = (None, None);
    let request = if json.job.is_some() || json.jobs.is_some() {
        json.into_request(dialect)
    } else {
        let mut submission = completed(json);
        let index = operand(submission.command, &submission.args, &dialect);
        name = index.filter(|_| submission.command == Command::Sbatch).map(|at| submission.args[at].clone());
        if let Some(name) = name.as_ref().filter(|_| submission.script.is_none()) {
            let path = Path::new(submission.work_dir.as_deref().unwrap_or(".")).join(name);
            unread = read_plain_file(&path).map(|script| submission.script = Some(script)).err();
        }
        Request::read(submission, dialect)
    };
    ensure_job(&request, unread)?;
    let user = if named == User::default() { anyone } else { &named };
    // Unasked, a stream of requests must not become as many for the controller.
    if shared.now {
        test_only::consult(&engine.predictor, &request, user, shared);
    }
    let mut report = judge(engine, request, user, shared, name.as_deref())?;
    let text = Text { script: name.as_deref(), ..Text::default() }.report(&report);
    report.text = anstream::adapter::strip_str(&text).to_string();
    if lossy {
        report.note_replaced_bytes();
    }
    Ok(report)
}

/// With this process's environment and folder, unless the request has its own.
fn completed(json: JsonRequest) -> Submission {
    let here = submission(&[]);
    let mut args = json.args.unwrap_or_default();
    let named = args.first().and_then(|word| command_named(word.as_ref())).filter(|_| json.command.is_none());
    args.drain(..usize::from(named.is_some()));
    let command = json.command.or(named).unwrap_or_default();
    Submission {
        command,
        args,
        script: json.script.map(String::into_bytes),
        env: json.env.map_or(here.env, |env| env.into_iter().collect()),
        work_dir: json.work_dir.or(here.work_dir),
    }
}

/// A pipe might never end, and `/dev/stdin` holds the next requests.
fn read_plain_file(path: &Path) -> Result<Vec<u8>, Failure> {
    match path.metadata() {
        Ok(found) if found.is_file() => read_script(path),
        Ok(_) => Err(Failure::new(format!("`{}` is not a plain file", path.display()))
            .help("give the script's text as `script`")),
        Err(error) => Err(Failure::unreadable(path, &error)),
    }
}
