//! What a changed site, policy or release would have done with past jobs.
//!
//! Each job is predicted under today's site and under the changed one, both idle, and only the differences
//! are kept, in a [`Summary`] that does not grow with the number of jobs.

mod rebuild;
pub mod sacct;
mod scripts;
mod submit_line;
mod summary;
mod text;
mod totals;

use std::borrow::Cow;

use serde_json::{Map, Value};

pub use scripts::Scripts;
pub use summary::Summary;
use summary::{Effect, Past, Source};

use crate::engine::Engine;
use crate::job::User;
use crate::predict::{Job, Prediction, Predictor};
use crate::report::{Code, Report, Source as At, Verdict};
use crate::request::{JsonRequest, Request};

/// The one key that a history's requests may have besides those of `filter`.
const ELAPSED: &str = "elapsed_seconds";

/// Replays jobs on one thread.
pub struct Replay<'a> {
    pub today: Predictor<'a>,
    pub changed: Engine<'a>,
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
        let found = rebuild::find(&self.today, &record, script, &user);
        let past = Past {
            id: record.id,
            user: &user,
            account: record.account,
            seconds: record.elapsed,
            source: found.source,
            reproduced: Some(found.reproduced),
        };
        summary.count(&past, found.request.submission());
        // With a job that ran and is predicted not to, a difference would say nothing.
        if record.held.is_some() && !found.today.starts() {
            summary.left_out += 1;
            return Ok(());
        }
        self.compare(summary, &past, found.request, &found.today)
    }

    /// Adds a request as `filter` takes them.
    pub fn add_request(&self, summary: &mut Summary, line: u64, json: &str) -> Result<(), String> {
        let (json, seconds) = without_elapsed(json)?;
        let parsed = JsonRequest::parse(json.as_bytes());
        let mut parsed = parsed.map_err(|error| error.to_string())?;
        let id = parsed
            .id
            .take()
            .map_or_else(|| format!("line {line}"), |id| id.get().trim_matches('"').to_owned());
        let user = Some(parsed.user())
            .filter(|user| *user != User::default())
            .unwrap_or_else(|| self.anyone.clone());
        let request = parsed.into_request(self.today.cluster().dialect.clone());
        let today = self.today.predict(&Job::from(request.clone()), &user);
        let account =
            today.allocation().and_then(|held| held.account.as_deref()).or(today.desc.account.as_deref());
        let past = Past { id: &id, user: &user, account, seconds, source: Source::Json, reproduced: None };
        summary.count(&past, request.submission());
        if request.components() > 1 {
            summary.left_out += 1;
            return Ok(());
        }
        self.compare(summary, &past, request, &today)
    }

    fn compare(
        &self,
        summary: &mut Summary,
        past: &Past,
        request: Request,
        today: &Prediction,
    ) -> Result<(), String> {
        let release = self.changed.predictor.model().release;
        let again = if request.release() == release { request.clone() } else { request.for_release(release) };
        let report = self.changed.report(again, past.user).map_err(|error| error.to_string())?;
        let before = today.outcome().allocation;
        if today.verdict() != Verdict::Unknown && report.verdict() != Verdict::Unknown {
            summary.bill(past, before.as_ref(), report.outcome.allocation.as_ref());
        }
        if let Some((effect, cause)) = effect(today, &report, past.seconds) {
            let what = || match (&before, &report.outcome.allocation, report.cause()) {
                (_, None, Some(cause)) => cause.message.clone(),
                (Some(before), Some(after), _) => format!("{before} becomes {after}"),
                (None, Some(after), _) => format!("it gets {after}"),
                _ => report.outcome.error.clone().unwrap_or_default(),
            };
            summary.note(effect, cause, past, request.submission(), what);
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

/// How a job's fate differs, and a few words that it shares with others whose fate differs for the same cause.
fn effect(today: &Prediction, changed: &Report, seconds: Option<u64>) -> Option<(Effect, String)> {
    let by_rule =
        || changed.adjustments.first().map(|first| format!(", by rule `{}`", first.rule)).unwrap_or_default();
    let Some(after) = &changed.outcome.allocation else {
        let effect = match changed.verdict() {
            verdict if verdict == today.verdict() || today.verdict() == Verdict::Unknown => return None,
            Verdict::Refused => Effect::Refused,
            Verdict::Blocked => Effect::Blocked,
            _ => Effect::Unknown,
        };
        return Some((effect, cause(changed)));
    };
    let partition = &after.partition;
    let Some(before) = today.outcome().allocation else {
        let starts = format!("in `{partition}`{}", by_rule());
        return (today.verdict() != Verdict::Unknown).then_some((Effect::Starts, starts));
    };
    let outlasts =
        |minutes: Option<u32>| seconds.zip(minutes).is_some_and(|(ran, most)| ran > u64::from(most) * 60);
    let resized =
        (before.cpus, before.memory_mib, &before.gres) != (after.cpus, after.memory_mib, &after.gres);
    let effect = if outlasts(after.time_limit_minutes)
        && after.time_limit_minutes != before.time_limit_minutes
    {
        Effect::CutShort
    } else if before.partition != *partition {
        return Some((Effect::Moved, format!("from `{}` to `{partition}`{}", before.partition, by_rule())));
    } else if resized {
        Effect::Resized
    } else {
        return None;
    };
    Some((effect, format!("in `{partition}`{}", by_rule())))
}

fn cause(report: &Report) -> String {
    let Some(cause) = report.cause() else { return String::new() };
    match (&cause.rule, cause.place.as_ref().map(|place| &place.source)) {
        (Some(rule), _) if cause.code == Code::PolicyRefused => format!("rule `{rule}`"),
        (_, Some(At::File { file, line })) => format!("{} at {file}:{line}", cause.code.name()),
        _ => cause.code.name().to_owned(),
    }
}
