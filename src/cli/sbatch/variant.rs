//! One form in which a request can be submitted, and all that may have to be said about it.

use super::call::SbatchCall;
use super::line;
use super::log::LogEntry;
use super::stop::never_starts;
use crate::cli::check::output_file;
use crate::engine::{Engine, EngineError};
use crate::job::User;
use crate::report::text::Text;
use crate::report::{self, Adjustment, Code, Diagnostic, Report, Severity, Verdict};
use crate::request::{Opt, Request};

pub struct Variant {
    /// `None` if only another script could make its adjustments.
    pub call: Option<SbatchCall>,
    /// As typed.
    pub request: Request,
    pub report: Report,
    /// Slurm is predicted to queue it for ever.
    pub is_stranded: bool,
    /// The partitions that the prediction is for.
    pub partitions: Vec<String>,
    /// Adjustments that were left out for want of a call.
    pub left_out: Vec<Adjustment>,
}

impl Variant {
    pub fn new(
        engine: &Engine<'_>,
        request: &Request,
        user: &User,
        typed: &SbatchCall,
    ) -> Result<Self, EngineError> {
        let settled = engine.settle(request.clone(), user)?;
        let (mut report, (job, prediction)) = (engine.report_on(&settled, user)?, settled.now());
        report.diagnostics.extend(output_file::warning(request, true));
        let site = engine.predictor.site();
        Ok(Self {
            call: match job.request().filter(|_| !report.adjustments.is_empty()) {
                Some(edited) => typed.edited(edited),
                None => Some(typed.clone()),
            },
            request: request.clone(),
            report,
            is_stranded: never_starts(prediction, site),
            partitions: prediction.partition_names(site),
            left_out: Vec::new(),
        })
    }

    pub fn has(&self, option: Opt) -> bool {
        self.request.value(0, option).is_some()
    }

    pub fn is_changed(&self) -> bool {
        !self.report.adjustments.is_empty()
    }

    pub fn is_against_policy(&self) -> bool {
        self.report.has(Code::PolicyRefused)
    }

    /// Whether Slurm's answer may lead to anything more.
    pub fn is_predicted_to_fail(&self) -> bool {
        self.is_stranded || self.report.verdict() == Verdict::Refused
    }

    pub fn log(&self, outcome: &str, job: Option<&str>) {
        if !self.has(Opt::TestOnly) {
            LogEntry::new(&self.request, &self.report).write(outcome, job);
        }
    }

    /// The cause and the fixes.
    pub fn explanation(&self) -> String {
        let name = self.request.operand().and_then(|index| self.request.submission().args.get(index));
        let text = Text { script: name.map(String::as_str), ..Text::default() };
        text.explanation(&self.report) + &self.needs()
    }

    /// What to say of it once it is on its way.
    pub fn notes(&self) -> String {
        let report = &self.report;
        if report.verdict() == Verdict::Unknown {
            return super::unchecked(report.cause().map_or("", |cause| &cause.message));
        }
        let adjusted = described(&report.adjustments).map(|what| line(&format!("adjusted {what}")));
        let others = report.diagnostics.iter().skip(report.cause().iter().count());
        let warnings = others.filter(|found| report.verdict().starts() && is_for_the_user(found));
        let warnings = warnings.map(|found| line(&format!("warning: {}", found.message)));
        let mut notes: String = adjusted.chain(warnings).filter(|_| !self.has(Opt::Quiet)).collect();
        if self.is_against_policy() {
            notes += &(line("warning: this job breaks a policy") + &self.explanation());
        } else if report.verdict().starts() {
            notes += &self.needs();
            // A shorter time would start it now, and nothing else tells its user so.
            let is_curable = |cause: &&Diagnostic| cause.code == Code::Reserved && cause.help.is_some();
            if let Some(cause) = report.cause().filter(is_curable).filter(|_| !self.has(Opt::Quiet)) {
                notes += &line(&format!(
                    "warning: {}; {}",
                    cause.message,
                    cause.help.as_deref().unwrap_or_default()
                ));
            }
        } else if let Some(cause) =
            report.cause().filter(|_| !self.is_predicted_to_fail() && !self.has(Opt::Hold))
        {
            notes += &line(&format!("warning: this job cannot start for now: {}", cause.message));
        }
        notes
    }

    fn needs(&self) -> String {
        described(&self.left_out)
            .map(|what| line(&format!("the script is left as it is, but needs {what}")))
            .collect()
    }
}

/// Faults of the site's own script are the admin's to hear about.
fn is_for_the_user(found: &Diagnostic) -> bool {
    let in_site_file =
        found.place.as_ref().is_some_and(|place| matches!(place.source, report::Source::File { .. }));
    found.severity != Severity::Note && !found.as_written && (found.rule.is_some() || !in_site_file)
}

fn described(adjustments: &[Adjustment]) -> impl Iterator<Item = String> {
    adjustments
        .chunk_by(|a, b| a.why == b.why)
        .map(|group| format!("{}: {}", report::words::changes(group), group[0].why))
}
