//! Faults of a site's `job_submit.lua`, as the probes show them.

use std::collections::BTreeSet;

use super::probe::{self, GPU_SPELLINGS, Probe, Prober, is_hopeless};
use super::{Doctor, as_severe};
use crate::job::User;
use crate::job_submit::{End, Host, Run, Script};
use crate::predict::script_line;
use crate::report::words::{count, names};
use crate::report::{Code, Diagnostic, Severity};
use crate::sandbox::{self, Failure, Fault};
use crate::slurm::release::RELEASES;

const REFUSES: &str = "refuses the job";

impl Doctor<'_> {
    pub(super) fn script(&mut self, script: Option<&Script>, user: &User) {
        let Some(script) = script else {
            if self.site.origin.job_submit_file.is_some() {
                let message = "job_submit.lua is never run, since JobSubmitPlugins does not list `lua`";
                self.report_of_site(
                    Diagnostic::new(Code::ScriptUnused, message).help("set JobSubmitPlugins=lua"),
                );
            }
            return;
        };
        let site = self.site;
        let prober = |release| Prober {
            host: Host::new(site, release, script.source.clone(), script.options.clone()),
            release,
            user,
        };
        let own = prober(self.model.release);
        let contexts = probe::contexts(site, user);
        let runs = own.run_all(contexts.iter().flat_map(|context| probe::spread(site, context)));
        self.faults(&runs, &own.host);
        if runs.last().is_some_and(|(_, run)| is_hopeless(run)) {
            return;
        }
        self.gpu_spellings(&own, &contexts);
        // The nearest release on each side that differs is the one to know of.
        let (older, newer) =
            RELEASES.split_at(RELEASES.partition_point(|each| each.version < own.release.version.series()));
        older.iter().rev().any(|release| self.other_release(&prober(release), &runs));
        newer.iter().skip(1).any(|release| self.other_release(&prober(release), &runs));
    }

    /// Each distinct fault, with the first request that shows it.
    fn faults(&mut self, runs: &[(Probe, Run)], host: &Host) {
        let (mut seen, mut unchecked) = (BTreeSet::new(), BTreeSet::new());
        for (probe, run) in runs {
            let slips = run.slips.iter().map(|slip| {
                let advice = slip.advice(self.model.release);
                let advice = advice.unwrap_or_else(|| "remove it, or name a field that exists".into());
                let finding = Diagnostic::new(Code::ScriptUnknownName, slip.to_string()).help(advice);
                (as_severe(Severity::Warning, finding), slip.place.as_ref())
            });
            for (finding, place) in slips.chain(ending(run, probe)) {
                let line = place.map(|place| (place.file.clone(), place.line));
                // One line can have several unknown names.
                let name = (finding.code == Code::ScriptUnknownName).then(|| finding.message.clone());
                if seen.insert((finding.code, line, name)) {
                    self.report_of_site(finding.at(script_line(host, place)));
                }
            }
            if let End::Stopped(failure @ Failure { fault: Fault::Outside { .. }, .. }) = &run.end {
                unchecked.insert(format!(
                    "what follows {failure}; {}",
                    failure.fault.advice().unwrap_or_default()
                ));
            }
            unchecked.extend(run.unchecked.iter().map(ToString::to_string));
        }
        self.found.unchecked.extend(unchecked);
    }

    /// Spellings that the script treats as no GPU at all, where it acts on another.
    fn gpu_spellings(&mut self, prober: &Prober, contexts: &[String]) {
        let mut missed: Vec<&str> = Vec::new();
        let mut example = None;
        for place in contexts.iter().flat_map(|context| probe::gpu_places(self.site, context)) {
            let effect = |spelling: &str| {
                let run = prober.run(&Probe::for_gpu(&place, spelling))?;
                (!run.end.is_unknown()).then(|| (effect(&run), run.messages))
            };
            let Some(without) = effect("") else { continue };
            let effects: Vec<_> = GPU_SPELLINGS
                .into_iter()
                .filter_map(|spelling| Some((spelling, effect(spelling)?)))
                .collect();
            // Refusing a newer spelling, to send users to the first, is a policy and not an oversight.
            let acts = |(spelling, with): &&(&str, (String, _))| {
                *with != without && (*spelling == GPU_SPELLINGS[0] || !with.0.starts_with(REFUSES))
            };
            let Some((seen, with)) = effects.iter().find(acts) else { continue };
            for (spelling, _) in effects.iter().filter(|(_, effect)| *effect == without) {
                missed.extend(Some(spelling).filter(|spelling| !missed.contains(spelling)));
                example.get_or_insert((*seen, with.0.clone(), without.0.clone()));
            }
        }
        let Some((seen, with, without)) = example else { return };
        let spellings = names(missed.iter().copied());
        let message = format!("job_submit.lua acts on `{seen}`, but sees no GPU in {spellings}");
        let mut help =
            "look in tres_per_job, tres_per_node, tres_per_socket and tres_per_task, and allow for no count"
                .to_owned();
        if with != without {
            help = format!("it {with} with the one, and {without} with the others; {help}");
        }
        let finding = Diagnostic::new(Code::GpuSpellingMissed, message).number("missed", missed.len() as u64);
        self.report_of_site(finding.help(help));
    }

    /// Whether the script does something else there.
    fn other_release(&mut self, other: &Prober, runs: &[(Probe, Run)]) -> bool {
        let theirs = other.run_all(runs.iter().map(|(probe, _)| probe.clone()));
        let differs = |(probe, run): &(Probe, Run)| {
            let (_, own) = runs.iter().find(|(own, _)| own == probe)?;
            let outside =
                |run: &Run| matches!(run.end, End::Stopped(Failure { fault: Fault::Outside { .. }, .. }));
            let both = (probe.to_string(), effect(own), effect(run));
            (both.1 != both.2 && !outside(own) && !outside(run)).then_some(both)
        };
        let differences: Vec<_> = theirs.iter().filter_map(differs).collect();
        let Some((request, own, there)) = differences.first() else { return false };
        let (version, other) = (self.model.release.version, other.release.version);
        let message =
            format!("for {request}, job_submit.lua {own} on Slurm {version}, but {there} on {other}");
        let finding = Diagnostic::new(Code::ScriptDependsOnRelease, message)
            .number("differing", differences.len() as u64)
            .number("requests", runs.len() as u64)
            .help(format!(
                "{} of {} differ; `sfit check --slurm {other}` shows each",
                differences.len(),
                count(runs.len() as u64, "request")
            ));
        self.report_of_site(finding);
        true
    }
}

/// What the script did, as a verb phrase. Lists of TRES are spelled by release, so their values are left out.
fn effect(run: &Run) -> String {
    let edits = run.edits.iter().map(|edit| match edit.field.contains("tres") || edit.field == "gres" {
        true => format!("`{}`", edit.field),
        false => format!("`{}` to `{}`", edit.field, edit.to),
    });
    match &run.end {
        End::Refused { error, .. } => format!("{REFUSES} ({error})"),
        End::Crashed { .. } => "crashes".into(),
        End::Stopped(_) => "does not finish".into(),
        End::NotLoaded(_) => "does not load".into(),
        End::Admitted | End::NoCode if run.edits.is_empty() => "admits the job unchanged".into(),
        End::Admitted | End::NoCode => format!("sets {}", edits.collect::<Vec<_>>().join(", ")),
    }
}

/// The fault in how a run ended, if there is one.
fn ending<'r>(run: &'r Run, probe: &Probe) -> Option<(Diagnostic, Option<&'r sandbox::Place>)> {
    let (code, message, help, failure) = match &run.end {
        End::Admitted | End::Refused { .. } | End::Stopped(Failure { fault: Fault::Outside { .. }, .. }) => {
            return None;
        }
        End::NoCode => {
            let message = format!("job_submit.lua returns no code for {probe}");
            let help = "end every path with `return slurm.SUCCESS` or an error";
            return Some((Diagnostic::new(Code::ScriptReturnsNothing, message).help(help), None));
        }
        End::Crashed { failure, error } => {
            let then = if error.is_some() { REFUSES } else { "admits the job with the edits made so far" };
            let help = format!("the controller then {then}; a field that the user left out is nil");
            (
                Code::ScriptFailed,
                format!("job_submit.lua crashes on {probe}: {}", failure.fault),
                help,
                failure,
            )
        }
        End::Stopped(failure) => {
            let help = failure.fault.advice().unwrap_or_else(|| "return an error instead".into());
            (Code::ScriptStopped, format!("on {probe}, {}", failure.fault), help, failure)
        }
        End::NotLoaded(failure) => {
            let help = "correct it before the next restart: slurmctld does not start with it".to_owned();
            (Code::ScriptNotLoaded, format!("job_submit.lua does not load: {}", failure.fault), help, failure)
        }
    };
    // It may have crashed only on something that sfit could not tell it.
    let is_doubtful = code == Code::ScriptFailed && !run.unchecked.is_empty();
    let severity = if is_doubtful { Severity::Warning } else { Severity::Error };
    Some((as_severe(severity, Diagnostic::new(code, message).help(help)), failure.place.as_ref()))
}
