//! A test's `modify`: puts a change to a submitted job before `slurm_job_modify`.

use serde_json::json;

use super::BenchResult;
use super::answer::{TestAnswer, check_script};
use super::setup::Setup;
use crate::engine::Engine;
use crate::job::User;
use crate::job_submit;
use crate::model::Share;
use crate::predict::Prediction;
use crate::report::escape::command_line;
use crate::report::{Report, ScriptActivity};
use crate::request::Request;
use crate::site::{Held, JobState, QueuedJob};

/// The job as the controller keeps it, with its defaults filled in.
pub(super) fn queued(
    request: &Request,
    report: &Report,
    prediction: &Prediction,
    user: User,
    setup: &Setup,
) -> QueuedJob {
    let mut desc = *prediction.desc.clone();
    job_submit::keep_script(&mut desc, request);
    desc.min_nodes = desc.min_nodes.or(Some(1));
    desc.pn_min_cpus = desc.pn_min_cpus.or(Some(1));
    let mut job = QueuedJob {
        id: "1".into(),
        number: 1,
        user,
        priority: u64::from(!desc.flags.hold),
        ..QueuedJob::default()
    };
    if let Some(held) = prediction.allocation() {
        desc.partition.get_or_insert_with(|| held.partition.clone());
        (desc.time_limit, desc.pn_min_memory) = (Some(held.time_limit), held.memory);
        (desc.account, desc.qos) = (held.account.clone().or(desc.account), held.qos.clone().or(desc.qos));
    }
    if setup.running && report.verdict().starts() {
        job.state = JobState::Running;
        let shares = prediction.allocation().into_iter().flat_map(|held| &held.shares);
        let held =
            |share: &Share| Held { nodes: share.nodes.clone(), cpus: share.cpus, ..Default::default() };
        job.held = shares.map(held).collect();
    }
    QueuedJob { desc, ..job }
}

pub(super) fn modify(
    engine: &Engine,
    words: &[String],
    user: &User,
    job: &QueuedJob,
    setup: &Setup,
) -> BenchResult<TestAnswer> {
    let cluster = engine.predictor.cluster();
    if cluster.script().is_none() && !engine.rules.judges_updates() {
        return Err(
            "`modify` needs a job_submit.lua, or a policy with a rule that has `updates = true`".into()
        );
    }
    let mut change = job_submit::update(words, cluster.model().release)?;
    let run = engine.modify(&mut change, user, job);
    let story = format!("scontrol update {}", command_line(words));
    if !setup.allow_errors {
        check_script(&run, &story)?;
    }
    let verdict = match &run.end {
        end if end.is_unknown() => "unknown",
        end if end.admits() => "allowed",
        _ => "refused",
    };
    let result = json!({
        "verdict": verdict,
        "error": run.end.error(),
        "messages": run.messages,
        "unchecked": run.unchecked,
        "job_submit": ScriptActivity::from_iter([&run]),
    });
    Ok(TestAnswer::new(result, story, &change, &[&run], cluster.model().release))
}
