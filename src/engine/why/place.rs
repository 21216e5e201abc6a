//! An update can cost a job the place in the queue that [`rewind`](super::rewind) kept for it.

use crate::engine::{Engine, EngineError};
use crate::model::Model;
use crate::predict::Job;
use crate::report::Verdict;
use crate::report::why::{Update, Why};
use crate::request::Opt;
use crate::site::{JobState, QueuedJob, Site};

/// Under other terms, it is taken to queue like a new job.
pub fn loses_place(fix: &Update) -> bool {
    fix.changes.iter().any(|change| matches!(change.option, Opt::Qos | Opt::Account))
}

/// The updates that move the job back in the queue, each with the job at its new place. It may leave a reservation
/// or a higher tier, or lose priority, as with fewer nodes under PriorityWeightJobSize. `model` is for a site that
/// has not been rewound.
pub fn sinking(model: &Model<'_>, job: &QueuedJob, why: &Why) -> Vec<(usize, QueuedJob)> {
    let priority = |desc| model.least_priority(desc, &job.user);
    let request = super::request_of(model, &super::as_submitted(model, job));
    let before = priority(&request);
    let sunk =
        why.fixes.iter().enumerate().filter(|(_, fix)| !loses_place(fix)).filter_map(|(index, fix)| {
            let desc = fix.sent.as_deref()?;
            let lost = before.zip(priority(desc)).map_or(0, |(before, after)| before.saturating_sub(after));
            let sunk =
                QueuedJob { priority: job.priority.saturating_sub(lost), desc: desc.clone(), ..job.clone() };
            (super::place_of(model.site, &sunk) < super::place_of(model.site, job)).then_some((index, sunk))
        });
    sunk.collect()
}

/// Whether a job for the same nodes would pass it. Backfill has planned that one behind it, and would plan it anew.
pub fn is_passed(site: &Site, job: &QueuedJob, sunk: &QueuedJob, fix: &Update) -> bool {
    let Some(own) = site.partition(&fix.allocation.partition) else { return false };
    let places = super::place_of(site, sunk)..=super::place_of(site, job);
    site.load.iter().flat_map(|load| &load.jobs).any(|other| {
        other.state == JobState::Pending
            && other.eligible
            && places.contains(&super::place_of(site, other))
            && site.partitions_of(&other.desc).any(|theirs| !theirs.nodes.intersection(&own.nodes).is_empty())
    })
}

/// Predicts an update again, behind the jobs of the engine's site.
pub fn queue_anew(engine: &Engine<'_>, job: &QueuedJob, fix: &mut Update) -> Result<(), EngineError> {
    let Some(desc) = fix.sent.as_deref().cloned() else { return Ok(()) };
    let outcome = engine.report_for(Job::sent(desc, engine.predictor.model().release), &job.user)?.outcome;
    if outcome.verdict == Verdict::Waits {
        (fix.verdict, fix.start) = (Verdict::Waits, outcome.start);
    }
    Ok(())
}
