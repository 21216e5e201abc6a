//! Puts a report together.

use super::case::Case;
use super::fixes::{self, Remedy};
use super::{Engine, EngineError, Settled, causes, steps, surprises, typed, waste};
use crate::job::{Edit, Extra, User};
use crate::model::{Doubt, Model};
use crate::predict::{Fate, Prediction};
use crate::report::{Code, Cost, Diagnostic, Outcome, PartitionOutcome, Report, Severity, Verdict};
use crate::rules::Reach;
use crate::site::Partition;
use crate::site::accounting::Tres;
use crate::slurm::array;

pub(super) fn report(engine: &Engine<'_>, settled: &Settled, user: &User) -> Result<Report, EngineError> {
    let Settled { written, as_written, adjusted, withheld } = settled;
    let case = |job, prediction| Case::new(engine.predictor.model(), user, job, prediction);
    let before = case(written, as_written);
    let after = adjusted.changed.as_ref().map(|(job, prediction)| case(job, prediction));
    let now = after.as_ref().unwrap_or(&before);

    let mut report = outline(engine, now, &adjusted.alone);
    report.adjustments = adjusted.adjustments.clone();
    if after.is_some() {
        report.as_written = Some(engine.outcome_of_whole(written, as_written, user).0);
        report.diagnostics.extend(cured(&before, now));
    }
    report.diagnostics.extend_from_slice(&adjusted.warnings);
    report.diagnostics.extend(engine.predictor.script_findings(now.prediction));
    let (slips, mut corrections) = written.request().map(typed::slips).unwrap_or_default();
    report.diagnostics.extend(slips);
    surprises::add(&mut report.diagnostics, now);
    report.diagnostics.extend(report.cost.and_then(|cost| surprises::array_over_budget(now, cost)));
    let forecast = report.outcome.start.as_ref().map(|start| &start.forecast);
    report.diagnostics.extend(causes::queue::notes(now, forecast));
    report.unchecked.extend(forecast.and_then(|forecast| forecast.doubt.clone()));
    steps::add(&mut report, now);
    let fewer_tasks = waste::add(&mut report, now, &mut corrections);
    let (just_over, less_memory) = surprises::just_over(&before).unzip();
    if let Some(warning) = just_over {
        report.diagnostics.retain(|found| found.code != Code::MoreCpus || found.place != warning.place);
        report.diagnostics.push(warning);
    }

    // Whoever submits the job lets Slurm decide, and needs the model's own verdict for that.
    let only_predicts = engine.rules.reach == Reach::Normalise && adjusted.refusal.is_none();
    let rescue =
        only_predicts.then(|| engine.predictor.likely_rescue(now.job, now.prediction, user)).flatten();
    if let Some(refusal) = adjusted.refusal.as_deref() {
        report.outcome = Outcome { verdict: Verdict::Refused, ..Outcome::default() };
        report.diagnostics.insert(0, refusal.clone());
    } else if engine.suggest && !now.prediction.hangs() {
        let withheld = withheld.iter().map(|edits| Remedy::new(0, edits.clone()));
        let unspread =
            now.prediction.spreads_too_far().then(|| Remedy::new(0, [Edit::Remove(Extra::SpreadJob)]));
        let offers = withheld.chain(Remedy::correcting(corrections)).chain(unspread).chain(fewer_tasks);
        let found = fixes::search(engine, now, offers.collect())?;
        report.fixes = found.fixes;
        // This one takes the place of the adjustments, so it starts from the request as written.
        if let Some(remedy) = less_memory.filter(|_| as_written.verdict() == Verdict::Runs) {
            report.fixes.extend(fixes::search(engine, &before, vec![remedy])?.fixes);
        }
        for (job, prediction) in &found.further {
            add_further_faults(&mut report, why_not(&case(job, prediction)));
        }
    }
    if let Some(rescue) = rescue {
        report.outcome = Outcome { verdict: Verdict::Unknown, ..Outcome::default() };
        report.diagnostics.insert(0, rescue);
    }
    Ok(report)
}

/// What becomes of the job that is to be submitted, and why.
fn outline(engine: &Engine<'_>, now: &Case<'_, '_>, alone: &[Option<Box<Prediction>>]) -> Report {
    let (outcome, components) = engine.outcome_of_whole(now.job, now.prediction, now.user);
    Report {
        cost: cost(now.model, now.user, now.prediction, &outcome, None),
        outcome,
        components,
        submit: now.job.submit(),
        partitions: partitions(engine, now, alone),
        diagnostics: why_not(now),
        messages: now.prediction.messages(),
        job_submit: now.prediction.activity(),
        unchecked: unchecked(engine, now),
        slurm: engine.predictor.cluster().series.clone(),
        ..Report::default()
    }
}

/// Of the whole job, whose outcome this prediction decides. `array` is the one that it is a part of.
pub(super) fn cost(
    model: &Model<'_>,
    user: &User,
    prediction: &Prediction,
    whole: &Outcome,
    array: Option<&str>,
) -> Option<Cost> {
    let (desc, held) = (&prediction.desc, prediction.allocation()?);
    let tasks = array.or(desc.array_inx.as_deref()).and_then(array::parse).map(|array| array.tasks);
    Cost::of(
        whole.allocation.as_ref()?,
        tasks,
        model.limits.minutes_left(desc, user, &held.partition, &Tres::Billing),
    )
}

/// Why the job does not start now.
pub(super) fn why_not(case: &Case<'_, '_>) -> Vec<Diagnostic> {
    match (&case.prediction.fate, case.job.request()) {
        (Fate::Unsent(_), Some(request)) => typed::errors(request),
        (Fate::Unknown(cause) | Fate::Filtered(_, cause), _) => vec![(**cause).clone()],
        (Fate::Judged(_, Some(cause)), _) => {
            let mut found = Diagnostic { component: case.job.index(), ..causes::explain(case, cause) };
            if case.prediction.starts() {
                found.severity = Severity::Note;
            }
            vec![found]
        }
        _ => Vec::new(),
    }
}

/// What the adjustments put right, if that was more than Slurm's silence.
fn cured(before: &Case<'_, '_>, now: &Case<'_, '_>) -> Option<Diagnostic> {
    now.prediction.allocation()?;
    let found = match before.prediction.allocation() {
        Some(held) => surprises::less(before, held)
            .or_else(|| Some(Diagnostic { help: None, ..steps::lost(now, before)? }))?,
        None => why_not(before).into_iter().next()?,
    };
    Some(Diagnostic { as_written: true, severity: Severity::Warning, nodes: Vec::new(), ..found })
}

/// Slurm names one fault at a time. The search for fixes has met the rest, so they can follow the first.
fn add_further_faults(report: &mut Report, faults: Vec<Diagnostic>) {
    let starts = report.verdict().starts();
    // A job that starts has no fault. Any that was met came from a remedy.
    for fault in faults.into_iter().filter(|_| !starts) {
        if !report.has(fault.code) && !matches!(fault.code, Code::Busy | Code::Reserved) {
            let errors =
                report.diagnostics.iter().take_while(|known| known.severity == Severity::Error).count();
            report.diagnostics.insert(errors.max(1).min(report.diagnostics.len()), fault);
        }
    }
}

/// `known` has the predictions that need not be made again.
fn partitions(
    engine: &Engine<'_>,
    case: &Case<'_, '_>,
    known: &[Option<Box<Prediction>>],
) -> Vec<PartitionOutcome> {
    if !case.prediction.lists_several() || case.prediction.hangs() || case.job.index().is_some() {
        return Vec::new();
    }
    let alone = |(at, partition): (usize, &Partition)| {
        let prediction = match known.get(at) {
            Some(Some(prediction)) => prediction,
            _ => &engine.predictor.predict_in(partition, case.job, case.user),
        };
        let outcome = engine.with_start(prediction.outcome(), &[&prediction.desc], case.user);
        PartitionOutcome { partition: partition.name.clone(), outcome }
    };
    case.prediction.partitions(case.site()).into_iter().enumerate().map(alone).collect()
}

fn unchecked(engine: &Engine<'_>, case: &Case<'_, '_>) -> Vec<Doubt> {
    let mut all = engine.predictor.cluster().unchecked.clone();
    all.extend(case.prediction.unchecked.iter().cloned());
    all.extend(case.job.request().into_iter().flat_map(typed::unseen));
    all
}
