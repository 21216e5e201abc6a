//! What a changed site, policy or release would have done with past jobs.
//!
//! Each job is predicted under today's site and under the changed one, both idle, and only the differences
//! are kept, in a [`Summary`] that does not grow with the number of jobs.

mod blindness;
mod compare;
mod diff;
mod differences;
mod rebuild;
mod review;
pub mod sacct;
mod scripts;
mod submit_line;
mod summary;
mod text;
mod totals;

use std::borrow::Cow;

use serde_json::{Map, Value};

pub use compare::Comparison;
pub use review::{USE_FORMAT, review};
pub use scripts::Scripts;
pub use summary::Summary;
use summary::{Past, RequestSource};

use crate::job::User;
use crate::predict::Job;
use crate::report::Verdict;
use crate::request::{JsonRequest, Request};

/// The one key that a history's requests may have besides those of `filter`.
const ELAPSED: &str = "elapsed_seconds";

/// Replays jobs on one thread.
pub struct Replay<'a> {
    pub comparison: Comparison<'a>,
    pub scripts: Option<&'a Scripts>,
    /// Who submitted, where a job does not say.
    pub anyone: User,
}

impl Replay<'_> {
    /// Adds a row of sacct's output, unless it is a step.
    pub fn add_row(&self, summary: &mut Summary, heading: &sacct::Heading, row: &str) -> Result<(), String> {
        let Some(record) = heading.record(row).map_err(|error| error.to_string())? else { return Ok(()) };
        let script = self.scripts.map(|scripts| scripts.of(record.id)).transpose();
        let script = script.map_err(|error| format!("cannot read the job's script: {error}"))?.flatten();
        let user = match record.user {
            Some(name) => User { name: Some(name.to_owned()), uid: record.uid, groups: None },
            None => self.anyone.clone(),
        };
        let found = rebuild::find(&self.comparison.today.predictor, &record, script, &user);
        let past = Past {
            id: record.id,
            user: &user,
            account: record.account,
            seconds: record.elapsed,
            source: found.source,
            reproduced: Some(found.reproduced),
        };
        summary.count(&past, found.request.submission());
        // It ran, yet today's site is predicted not to start it, so a difference would say nothing.
        if record.held.is_some() && !found.today.starts() && found.today.verdict() != Verdict::Unknown {
            summary.left_out += 1;
            return Ok(());
        }
        self.compare(summary, &past, found.request)
    }

    /// Adds a request as `filter` takes them.
    pub fn add_request(&self, summary: &mut Summary, line: u64, json: &str) -> Result<(), String> {
        let (json, seconds) = without_elapsed(json)?;
        let parsed = JsonRequest::parse(&json);
        let mut parsed = parsed.map_err(|error| error.to_string())?;
        let id = parsed
            .id
            .take()
            .map_or_else(|| format!("line {line}"), |id| id.get().trim_matches('"').to_owned());
        let user = Some(parsed.user())
            .filter(|user| *user != User::default())
            .unwrap_or_else(|| self.anyone.clone());
        let predictor = &self.comparison.today.predictor;
        let request = parsed.into_request(predictor.cluster().dialect.clone());
        let today = predictor.predict(&Job::from(request.clone()), &user);
        let account =
            today.allocation().and_then(|held| held.account.as_deref()).or(today.desc.account.as_deref());
        let past =
            Past { id: &id, user: &user, account, seconds, source: RequestSource::Json, reproduced: None };
        summary.count(&past, request.submission());
        if request.components() > 1 {
            summary.left_out += 1;
            return Ok(());
        }
        self.compare(summary, &past, request)
    }

    fn compare(&self, summary: &mut Summary, past: &Past, request: Request) -> Result<(), String> {
        let fates = self.comparison.fates(request.clone(), past.user).map_err(|error| error.to_string())?;
        summary.blindness.note(&self.comparison, &fates, true);
        summary.blindness.note_unjudged(self.comparison.unjudged(&fates));
        if fates.before.verdict != Verdict::Unknown && fates.after.verdict != Verdict::Unknown {
            summary.bill(past, fates.before.allocation.as_ref(), fates.after.allocation.as_ref());
        }
        if let Some(found) = self.comparison.difference(&fates, past.user, past.seconds) {
            summary.note(found, past, request.submission());
        }
        Ok(())
    }
}

/// A request as `filter` takes it, and the time that it ran if it says.
fn without_elapsed(json: &str) -> Result<(Cow<'_, str>, Option<u64>), String> {
    if json.contains(ELAPSED)
        && let Ok(mut object) = serde_json::from_str::<Map<String, Value>>(json)
        && let Some(elapsed) = object.remove(ELAPSED)
    {
        let seconds = elapsed.as_u64().ok_or_else(|| format!("`{ELAPSED}` must be a whole number"))?;
        return Ok((Value::Object(object).to_string().into(), Some(seconds)));
    }
    Ok((json.into(), None))
}
