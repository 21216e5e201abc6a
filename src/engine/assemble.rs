//! Puts a report together.

use std::borrow::Cow;

use super::case::Case;
use super::fixes::{self, Remedy};
use super::{Engine, EngineError, causes, steps, surprises, typed};
use crate::job::User;
use crate::predict::{Fate, Job, Prediction};
use crate::report::{Code, Diagnostic, Outcome, PartitionOutcome, Report, Severity, Verdict};
use crate::rules::{Adjusted, RuleError};

pub(super) fn report(engine: &Engine<'_>, job: Job, user: &User) -> Result<(Report, Job), EngineError> {
    let (written, as_written) = engine.predict_whole(job, user);
    if let Fate::Unsent(error) = &as_written.fate
        && error.what.is_own_limit()
    {
        return Err(EngineError::TooLarge(error.clone()));
    }
    let mut adjusted = if engine.adjust && !as_written.hangs() {
        adjust(engine, &written, &as_written, user)?
    } else {
        Adjusted::default()
    };
    let mut offers: Vec<Remedy> =
        adjusted.dearer.take().map(|edits| Remedy::new(0, edits)).into_iter().collect();

    // The limits that the rules went by may not be those of the partition where the job ends up.
    let cluster = engine.predictor.cluster();
    if cluster.has_hidden_filter && as_written.desc.partition.is_none() && adjusted.changed.take().is_some() {
        adjusted.adjustments.clear();
        offers.push(Remedy::new(0, std::mem::take(&mut adjusted.edits)));
    }

    let model = engine.predictor.model();
    let before = Case::new(model, user, &written, &as_written);
    // A script may count on the CPUs that Slurm would have added. What a policy does is the site's affair.
    let breaks_a_step = |(job, prediction): &mut (Job, Prediction)| {
        steps::lost(&before, &Case::new(model, user, job, prediction)).is_some()
    };
    if !engine.rules.has_policy() && adjusted.changed.take_if(breaks_a_step).is_some() {
        adjusted.adjustments.clear();
    }
    let after = adjusted.changed.as_ref().map(|(job, prediction)| Case::new(model, user, job, prediction));
    let now = after.as_ref().unwrap_or(&before);
    let (outcome, components) = engine.outcome_of_whole(now.job, now.prediction, user);
    let mut report = Report {
        outcome,
        components,
        submit: now.job.submit(),
        adjustments: adjusted.adjustments,
        as_written: after.as_ref().map(|_| engine.outcome_of_whole(&written, &as_written, user).0),
        partitions: partitions(engine, now),
        diagnostics: why_not(now),
        messages: now.prediction.script.as_ref().map(|run| run.messages.clone()).unwrap_or_default(),
        job_submit: now.prediction.script.as_ref().map(Into::into).unwrap_or_default(),
        unchecked: unchecked(engine, now),
        slurm: cluster.version.to_string(),
        ..Report::default()
    };
    if after.is_some() && now.prediction.starts() {
        report.diagnostics.extend(cured(&before, now));
    }
    report.diagnostics.extend(adjusted.warnings);
    report.diagnostics.extend(engine.predictor.script_findings(now.prediction));
    if let Some(request) = written.request() {
        let (findings, corrections) = typed::slips(request);
        report.diagnostics.extend(findings);
        offers.extend(Remedy::correcting(corrections));
    }
    report.diagnostics.extend(surprises::find(now));
    steps::add(&mut report, now);
    let (just_over, less_memory) = surprises::just_over(&before).unzip();
    if let Some(warning) = just_over {
        report.diagnostics.retain(|found| found.code != Code::MoreCpus || found.place != warning.place);
        report.diagnostics.push(warning);
    }

    if let Some(refusal) = adjusted.refusal {
        report.outcome = Outcome { verdict: Verdict::Refused, ..Outcome::default() };
        report.diagnostics.insert(0, refusal);
    } else if engine.suggest && !now.prediction.hangs() {
        let found = fixes::search(engine, user, now.job, now.prediction, offers)?;
        report.fixes = found.fixes;
        // This one takes the place of the adjustments, so it starts from the request as written.
        if let Some(remedy) = less_memory.filter(|_| as_written.verdict() == Verdict::Runs) {
            report.fixes.extend(fixes::search(engine, user, &written, &as_written, vec![remedy])?.fixes);
        }
        add_further_faults(
            &mut report,
            found.further.iter().map(|(job, prediction)| Case::new(model, user, job, prediction)),
        );
    }
    Ok((report, adjusted.changed.map_or(written, |(job, _)| job)))
}

/// Runs the rules over each component.
fn adjust(
    engine: &Engine<'_>,
    job: &Job,
    prediction: &Prediction,
    user: &User,
) -> Result<Adjusted, RuleError> {
    if job.index().is_none() {
        return engine.rules.apply(&engine.predictor, user, job, prediction);
    }
    let (mut all, mut job) = (Adjusted::default(), job.clone());
    for index in 0..job.components() {
        job = job.component(index);
        let part =
            engine.rules.apply(&engine.predictor, user, &job, &engine.predictor.predict(&job, user))?;
        job = part.changed.map_or(job, |(changed, _)| changed);
        all.adjustments.extend(part.adjustments);
        all.warnings.extend(part.warnings);
        all.refusal = all.refusal.or(part.refusal);
    }
    all.changed = (!all.adjustments.is_empty()).then(|| engine.predict_whole(job.component(0), user));
    Ok(all)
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
    let found = match before.prediction.allocation() {
        Some(held) => surprises::less(before, held)
            .or_else(|| Some(Diagnostic { help: None, ..steps::lost(now, before)? }))?,
        None => why_not(before).into_iter().next()?,
    };
    Some(Diagnostic { as_written: true, severity: Severity::Warning, nodes: Vec::new(), ..found })
}

/// Slurm names one fault at a time. The search for fixes has met the rest, so they can follow the first.
fn add_further_faults<'c, 'a: 'c>(report: &mut Report, further: impl Iterator<Item = Case<'c, 'a>>) {
    for fault in further.flat_map(|case| why_not(&case)) {
        if !report.has(fault.code) && fault.code != Code::Busy {
            let errors =
                report.diagnostics.iter().take_while(|known| known.severity == Severity::Error).count();
            report.diagnostics.insert(errors.max(1).min(report.diagnostics.len()), fault);
        }
    }
}

fn partitions(engine: &Engine<'_>, case: &Case<'_, '_>) -> Vec<PartitionOutcome> {
    if !case.prediction.lists_several() || case.prediction.hangs() || case.job.index().is_some() {
        return Vec::new();
    }
    let listed = case.prediction.partitions(case.site());
    let each = listed.iter().zip(engine.predictor.predict_each(case.job, case.user, &listed));
    each.map(|(partition, alone)| PartitionOutcome {
        partition: partition.name.clone(),
        outcome: alone.outcome(),
    })
    .collect()
}

fn unchecked(engine: &Engine<'_>, case: &Case<'_, '_>) -> Vec<Cow<'static, str>> {
    let mut all = engine.predictor.cluster().unchecked.clone();
    all.extend(case.prediction.unchecked.iter().cloned());
    all.extend(case.job.request().into_iter().flat_map(typed::unseen));
    if case.job.index().is_some() {
        all.push("whether the components of the job fit the cluster all at once".into());
    }
    all
}
