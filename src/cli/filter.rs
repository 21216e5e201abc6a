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

use super::cluster::test_only;
use super::output::{self, Failure, Status};
use super::shared::Shared;
use super::stream::pool;
use super::stream::split::Batch;
use crate::engine::{Engine, EngineError};
use crate::job::User;
use crate::report::{Invalid, json};
use crate::request::{JsonError, JsonRequest, Request};

/// So many requests go through each stage together, since the code of all stages does not fit the CPU's caches.
const TOGETHER: usize = 32;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// JSON Lines, or JSON objects or an array of them [default: standard input]
    file: Option<PathBuf>,
    /// Search for fixes even with --no-adjust
    #[arg(long)]
    fixes: bool,
}

pub fn run(args: Args, shared: Shared) -> Result<Status, Failure> {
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
        let engine =
            shared.engine(cluster).map(|engine| Engine { suggest: engine.adjust || args.fixes, ..engine });
        let user = shared.named_user(cluster.model().site).unwrap_or_default();
        move |batch: &Batch| answer_all(engine.as_ref().map_err(Failure::clone)?, shared, &user, batch)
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

fn answer_all(
    engine: &Engine<'_>,
    shared: &Shared,
    anyone: &User,
    batch: &Batch,
) -> Result<(Vec<u8>, Status), Failure> {
    let (mut lines, mut worst) = (Vec::with_capacity(512 * batch.len()), Status::Good);
    let mut requests = batch.requests().peekable();
    // What the controller said of one request is forgotten at the next.
    let together =
        if shared.now { 1 } else { std::env::var("TOGETHER").map_or(TOGETHER, |n| n.parse().unwrap_or(1)) };
    while requests.peek().is_some() {
        let read = requests.by_ref().take(together).map(|(line, json)| {
            let json = json.map_err(|fault| Invalid { id: None, line, invalid: fault.to_string() })?;
            guarded(line, || read(engine, line, json))
        });
        let read: Vec<_> = read.collect();
        let settled = advance(read, |request, sender| {
            let user = sender.as_ref().unwrap_or(anyone);
            if shared.now {
                test_only::consult(&engine.predictor, &request, user, shared);
            }
            engine.settle(request, user)
        });
        let reports =
            advance(settled, |settled, sender| engine.report_on(&settled, sender.as_ref().unwrap_or(anyone)));
        for answered in reports {
            worst = worst.max(match answered {
                Ok(Underway { id, has_bad_bytes, work: mut report, .. }) => {
                    report.id = id;
                    if has_bad_bytes {
                        report.note_replaced_bytes();
                    }
                    json::write_line(&mut lines, &report).map(|()| report.verdict().into())?
                }
                Err(invalid) => json::write_line(&mut lines, &invalid).map(|()| Status::Failed)?,
            });
        }
    }
    Ok((lines, worst))
}

/// A request on its way to an answer.
struct Underway<T> {
    id: Option<Box<RawValue>>,
    line: u64,
    /// `None` unless the request names one.
    sender: Option<User>,
    has_bad_bytes: bool,
    work: T,
}

fn read(engine: &Engine<'_>, line: u64, json: &[u8]) -> Result<Underway<Request>, Invalid> {
    let json = json.to_str_lossy();
    let mut request = JsonRequest::parse(json.as_bytes()).map_err(|error| unreadable(&json, line, &error))?;
    Ok(Underway {
        id: request.id.take(),
        line,
        sender: Some(request.user()).filter(|named| *named != User::default()),
        has_bad_bytes: matches!(json, Cow::Owned(_)),
        work: request.into_request(engine.predictor.cluster().dialect.clone()),
    })
}

/// Takes each request through one stage.
fn advance<A, B>(
    requests: Vec<Result<Underway<A>, Invalid>>,
    stage: impl Fn(A, &Option<User>) -> Result<B, EngineError>,
) -> Vec<Result<Underway<B>, Invalid>> {
    let one = |request: Result<Underway<A>, Invalid>| {
        let Underway { id, line, sender, has_bad_bytes, work } = request?;
        guarded(line, || match stage(work, &sender) {
            Ok(work) => Ok(Underway { id, line, sender, has_bad_bytes, work }),
            Err(error) => Err(Invalid { id, line, invalid: error.to_string() }),
        })
    };
    requests.into_iter().map(one).collect()
}

fn guarded<T>(line: u64, work: impl FnOnce() -> Result<T, Invalid>) -> Result<T, Invalid> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Invalid { id: None, line, invalid: "this request met a fault in sfit".into() })
    })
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
