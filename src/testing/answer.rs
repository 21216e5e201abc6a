//! What a test gets back from a submission.

use serde_json::{Map, Value as Json, json};

use super::BenchResult;
use crate::job::JobDesc;
use crate::job_submit::{End, Run, fields};
use crate::report::ScriptActivity;
use crate::slurm::Release;

/// A report leaves these out when they are empty, and a test would rather find an empty list.
const LISTS: [&str; 6] = ["adjustments", "diagnostics", "fixes", "messages", "steps", "unchecked"];

pub(super) struct TestAnswer {
    pub result: Json,
    /// A few lines on the request, for whoever reads a failure.
    pub story: String,
}

impl TestAnswer {
    /// Adds the job as the script left it to the result, and what the script did to the story.
    pub fn new(
        mut result: Json,
        mut story: String,
        desc: &JobDesc,
        runs: &[&Run],
        release: &Release,
    ) -> Self {
        if let Json::Object(entries) = &mut result {
            let known = fields::JOB_DESC.iter().filter(|field| field.exists(release));
            let values = known.map(|field| (field.name, field.shown(desc).to_json()));
            let set =
                values.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.to_owned(), value));
            entries.insert("job_desc".into(), set.collect::<Map<_, _>>().into());
            entries.entry("job_submit").or_insert_with(|| json!(ScriptActivity::default()));
            for list in LISTS {
                entries.entry(list).or_insert_with(|| json!([]));
            }
        }
        for run in runs {
            story.extend(ScriptActivity::from_iter([*run]).edits.iter().map(|edit| format!("\n{edit}")));
            story.extend(run.slips.iter().map(|slip| format!("\nnote: {slip}")));
            story.extend(run.messages.iter().map(|message| format!("\ntold the user: {message}")));
            story.extend(run.log.iter().map(|line| format!("\nlogged: {line}")));
        }
        Self { result, story }
    }
}

/// Most controllers admit a job when the script fails, so a test that looked only at the verdict would pass.
pub(super) fn check_script(run: &Run, story: &str) -> BenchResult<()> {
    match &run.end {
        End::Crashed { failure, .. } | End::Stopped(failure) | End::NotLoaded(failure) => {
            let advice = failure.fault.advice().map(|advice| format!("\nhelp: {advice}")).unwrap_or_default();
            Err(format!("{failure}{advice}\n\nthe request: {}", story.lines().next().unwrap_or_default())
                .into())
        }
        _ => run.module_failures.first().map_or(Ok(()), |failure| Err(failure.as_str().into())),
    }
}
