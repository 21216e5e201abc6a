//! `sfit filter`: JSON requests in, one report a line out, in order.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use bstr::ByteSlice;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::check;
use super::cluster::test_only;
use super::output::{self, Failure, Status};
use super::shared::Shared;
use super::stream::pool;
use super::stream::split::Batch;
use crate::engine::{Engine, EngineError};
use crate::job::User;
use crate::report::{Invalid, Report, json};
use crate::request::{JsonError, JsonRequest};

#[derive(Debug, clap::Args)]
pub struct FilterArgs {
    /// JSON Lines, or JSON objects or an array of them [default: standard input]
    file: Option<PathBuf>,
    /// Search for fixes even with --no-adjust
    #[arg(long)]
    fixes: bool,
    /// Answer as `sfit check` would here: read the script that `args` names, use this user, folder and
    /// environment where a request gives none, and add the report's `text`
    #[arg(long)]
    like_check: bool,
}

pub fn run(args: FilterArgs, shared: Shared) -> Result<Status, Failure> {
    let path = args.file.unwrap_or_else(|| "-".into());
    let unreadable = |error| Failure::unreadable(&path, &error);
    let input: Box<dyn Read + Send> = match path.as_os_str() == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(&path).map_err(unreadable)?),
    };
    let cluster = shared.cluster()?;
    // A policy that does not load is one error, and not one for each request.
    shared.rules()?;

    let shared: &Shared = Box::leak(Box::new(shared));
    let start = move || {
        let worker = shared.engine(cluster).map(|engine| Worker {
            engine: Engine { suggest: engine.adjust || args.fixes, ..engine },
            shared,
            anyone: match args.like_check {
                true => shared.user(cluster.site()),
                false => shared.named_user(cluster.site()).unwrap_or_default(),
            },
            like_check: args.like_check,
        });
        move |batch: &Batch| worker.as_ref().map_err(Failure::clone)?.answer_all(batch)
    };
    let (mut out, mut worst) = (io::stdout().lock(), Status::Good);
    for answers in pool::answers(input, start)? {
        let (lines, status) = answers.map_err(unreadable)??;
        worst = worst.max(status);
        if !output::is_open(out.write_all(&lines))? {
            break;
        }
    }
    Ok(worst)
}

/// What one thread answers with.
struct Worker<'a> {
    engine: Engine<'a>,
    shared: &'a Shared,
    /// Who submits a request that names no user.
    anyone: User,
    like_check: bool,
}

impl Worker<'_> {
    fn answer_all(&self, batch: &Batch) -> Result<(Vec<u8>, Status), Failure> {
        let (mut lines, mut worst) = (Vec::with_capacity(1024 * batch.len()), Status::Good);
        for (line, request) in batch.requests() {
            let start = lines.len();
            let invalid = |invalid| Invalid { id: None, line, invalid };
            let answered = match request {
                Ok(json) => catch_unwind(AssertUnwindSafe(|| self.answer(&mut lines, line, json)))
                    .unwrap_or_else(|_| Err(invalid("this request met a fault in sfit".to_owned()))),
                Err(fault) => Err(invalid(fault.to_string())),
            };
            worst = worst.max(match answered {
                Ok(status) => status,
                Err(invalid) => {
                    lines.truncate(start);
                    json::write_line(&mut lines, &invalid).map(|()| Status::Failed)?
                }
            });
        }
        Ok((lines, worst))
    }

    /// Adds the report to `lines`.
    fn answer(&self, lines: &mut Vec<u8>, line: u64, json: &[u8]) -> Result<Status, Invalid> {
        let json = json.to_str_lossy();
        let mut request = JsonRequest::parse(&json).map_err(|error| unreadable(&json, line, &error))?;
        let (mut id, has_bad_bytes) = (request.id.take(), matches!(json, Cow::Owned(_)));
        // A report is large, so it stays where it was made.
        let mut write = |report: &mut Report| {
            report.id = id.take();
            json::write_line(lines, report)
                .map(|()| report.verdict().into())
                .map_err(|error| error.to_string())
        };
        let written = match self.like_check {
            true => {
                match check::json::report(&self.engine, self.shared, &self.anyone, request, has_bad_bytes) {
                    Ok(ref mut report) => write(report),
                    Err(Failure { message, help }) => {
                        Err(message + &help.map(|help| format!("; {help}")).unwrap_or_default())
                    }
                }
            }
            false => match self.report(request) {
                Ok(ref mut report) => {
                    if has_bad_bytes {
                        report.note_replaced_bytes();
                    }
                    write(report)
                }
                Err(error) => Err(error.to_string()),
            },
        };
        written.map_err(|invalid| Invalid { id, line, invalid })
    }

    fn report(&self, request: JsonRequest) -> Result<Report, EngineError> {
        let named = request.user();
        let user = if named == User::default() { &self.anyone } else { &named };
        let request = request.into_request(self.engine.predictor.cluster().dialect.clone());
        if self.shared.now {
            test_only::consult(&self.engine.predictor, &request, user, self.shared);
        }
        self.engine.report(request, user)
    }
}

/// The answer to what begins on this line and is no request.
fn unreadable(json: &str, line: u64, error: &JsonError) -> Invalid {
    let mut id = None;
    let _ = serde_json::Deserializer::from_str(json).deserialize_map(FindId(&mut id));
    let mut invalid = error.to_string();
    // The parser counts lines from the start of the request.
    if let JsonError::Syntax(error) = error {
        let at = |line| format!(" at line {line} column");
        invalid = invalid.replace(&at(error.line() as u64), &at(line + error.line() as u64 - 1));
    }
    Invalid { id, line, invalid }
}

/// Keeps an `id` that comes before the fault.
struct FindId<'a>(&'a mut Option<Box<RawValue>>);

impl<'de> Visitor<'de> for FindId<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut keys: A) -> Result<(), A::Error> {
        while keys.next_key::<String>()?.is_some_and(|key| key != "id") {
            keys.next_value::<IgnoredAny>()?;
        }
        *self.0 = keys.next_value()?;
        Ok(())
    }
}
