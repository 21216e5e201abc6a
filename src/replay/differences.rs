//! Each way in which a job can differ between two sides, in words.

use super::summary::Effect;
use crate::job::JobDesc;
use crate::job_submit::fields::{self, JOB_DESC};
use crate::job_submit::{End, Run, Value};
use crate::report::{Allocation, Code, Diagnostic, Source as At};
use crate::sandbox::LuaError;
use std::collections::BTreeMap;

/// How a job fares differently.
pub(super) struct JobDifference {
    pub effect: Effect,
    /// A few words that it shares with other jobs that differ for the same cause.
    pub cause: String,
    /// What becomes of this one.
    pub outcome: String,
}

pub(super) fn crash(run: &Run) -> Option<&LuaError> {
    match &run.end {
        End::Crashed { failure, .. } | End::NotLoaded(failure) => Some(failure),
        _ => None,
    }
}

pub(super) fn new_crash<'r>(
    old: impl IntoIterator<Item = &'r Run>,
    new: impl IntoIterator<Item = &'r Run>,
) -> Option<JobDifference> {
    let failure =
        new.into_iter().find_map(crash).filter(|_| old.into_iter().all(|run| crash(run).is_none()))?;
    let cause = failure.place.as_ref().map(|place| format!("at {place}")).unwrap_or_default();
    Some(JobDifference { effect: Effect::Crashes, cause, outcome: failure.fault.to_string() })
}

pub(super) fn reallocated(
    was: &Allocation,
    held: &Allocation,
    seconds: Option<u64>,
) -> Option<(Effect, String)> {
    let outlasts = seconds.zip(held.time_limit_minutes).is_some_and(|(ran, most)| ran > u64::from(most) * 60);
    let size = |it: &Allocation| (it.nodes, it.cpus, it.memory_mib, it.gres.clone());
    let effect = match () {
        () if outlasts && held.time_limit_minutes != was.time_limit_minutes => Effect::CutShort,
        () if was.partition != held.partition => {
            return Some((Effect::Moved, format!("from `{}` to `{}`", was.partition, held.partition)));
        }
        () if size(was) != size(held) => Effect::Resized,
        () if was.billing != held.billing => Effect::Rebilled,
        () => return None,
    };
    Some((effect, format!("in `{}`", held.partition)))
}

/// The variables that scripts have set and, `with_own`, the job's own fields. Those that are not set are left out.
pub(super) fn fields_of<'r>(
    desc: &JobDesc,
    runs: impl IntoIterator<Item = &'r Run>,
    with_own: bool,
) -> BTreeMap<String, Value> {
    let own = JOB_DESC.iter().filter(|field| with_own && !field.is_alias());
    let own = own.map(|field| (field.name, field.shown(desc)));
    let variables =
        runs.into_iter().flat_map(|run| &run.edits).filter(|edit| edit.field.starts_with("environment."));
    let all = own.chain(variables.map(|edit| (&*edit.field, edit.to.clone())));
    all.filter(|(_, value)| *value != Value::Nil).map(|(name, value)| (name.to_owned(), value)).collect()
}

pub(super) fn is_assigned<'r>(field: &str, runs: impl IntoIterator<Item = &'r Run>) -> bool {
    runs.into_iter().flat_map(|run| &run.edits).any(|edit| edit.field == field)
}

/// Two fields change as a script is called, whatever it does.
pub(super) fn is_telling<'r>(field: &str, runs: impl IntoIterator<Item = &'r Run>) -> bool {
    !matches!(field, "bitflags" | "priority") || is_assigned(field, runs)
}

pub(super) fn other_fields(
    old: &BTreeMap<String, Value>,
    new: &BTreeMap<String, Value>,
) -> Option<JobDifference> {
    let value = |values: &BTreeMap<String, Value>, name: &str| values.get(name).cloned().unwrap_or_default();
    let mut names: Vec<_> =
        old.keys().chain(new.keys()).filter(|name| value(old, name) != value(new, name)).collect();
    names.sort();
    names.dedup();
    let shown = |name: &str, value| fields::in_words(name, &value);
    let change = |name: &&String| {
        format!("{name} is {}, and was {}", shown(name, value(new, name)), shown(name, value(old, name)))
    };
    (!names.is_empty()).then(|| JobDifference {
        effect: Effect::Edited,
        cause: crate::report::words::names(names.iter().map(|name| name.as_str())),
        outcome: names.iter().map(change).collect::<Vec<_>>().join("; "),
    })
}

/// Given the messages and the error of each side.
pub(super) fn retold(
    old: (Vec<String>, Option<String>),
    new: (Vec<String>, Option<String>),
) -> Option<JobDifference> {
    let said =
        |lines: &[String]| if lines.is_empty() { "nothing".into() } else { format!("`{}`", lines.join(" ")) };
    let (cause, was, is) = match old.0 == new.0 {
        false => ("other messages", said(&old.0), said(&new.0)),
        true if old.1 != new.1 => ("another error", said(old.1.as_slice()), said(new.1.as_slice())),
        true => return None,
    };
    Some(JobDifference {
        effect: Effect::Told,
        cause: cause.into(),
        outcome: format!("the user is told {is}, and was told {was}"),
    })
}

pub(super) fn short(cause: &Diagnostic) -> String {
    match (&cause.rule, cause.place.as_ref().map(|place| &place.source)) {
        (Some(rule), _) if cause.code == Code::PolicyRefused => format!("rule `{rule}`"),
        (_, Some(At::File { file, line })) => format!("{} at {file}:{line}", cause.code.name()),
        _ => cause.code.name().to_owned(),
    }
}
