//! Decides what to do with a submission, and words all that may have to be said about it.

use super::call::Call;
use super::line;
use super::log::Entry;
use super::script::{self, Found};
use super::stop::{Stop, never_starts};
use crate::cli::check::submission;
use crate::cli::cluster::Depth;
use crate::cli::output::Failure;
use crate::cli::shared::Shared;
use crate::engine::Engine;
use crate::job_submit::Script;
use crate::predict::Cluster;
use crate::report::text::Text;
use crate::report::{self, Code, Diagnostic, Report, Severity, Verdict};
use crate::request::{Opt, Request, Submission};
use crate::site::Source;
use crate::slurm::Release;

#[expect(clippy::large_enum_variant, reason = "a process has one")]
pub enum Plan {
    Stop {
        text: String,
        entry: Entry,
    },
    /// The second is made only if Slurm refuses the first with a resource error.
    Submit {
        first: Attempt,
        second: Option<Attempt>,
    },
}

#[derive(Default)]
pub struct Attempt {
    /// Said before sbatch runs.
    pub preface: String,
    /// `None` for the request as typed.
    pub call: Option<Call>,
    pub entry: Option<Entry>,
    /// Said under Slurm's error, if it refuses.
    pub explanation: String,
}

impl Plan {
    fn untouched(preface: String) -> Self {
        Self::Submit { first: Attempt { preface, ..Attempt::default() }, second: None }
    }

    pub fn unchecked(why: &str) -> Self {
        Self::untouched(line(&format!("not checked: {}", why.lines().next().unwrap_or_default())))
    }
}

/// A request with its report.
struct Checked {
    request: Request,
    report: Report,
    /// The call with the report's adjustments, if it has any.
    adjusted: Option<Call>,
    /// Adjustments that were left out, because only another script could make them.
    left_out: Vec<report::Adjustment>,
}

/// It fails only where submitting would be wrong: for a policy that does not load, or a script that is cut short.
pub fn make(typed: &mut Call, shared: &Shared, stop: Stop) -> Result<Plan, Failure> {
    let words = submission(&typed.words);
    let alone = |dialect| Request::read(words.clone(), dialect);
    if alone(Release::newest().into()).only_prints() {
        return Ok(Plan::untouched(String::new()));
    }
    // A policy is loaded even where the site is not, so that a broken one is never passed over.
    let cluster = match shared.cluster() {
        Ok(cluster) => cluster,
        Err(failure) => return shared.rules().map(|_| Plan::unchecked(&failure.message)),
    };
    let engine = shared.engine(cluster)?;
    let script = match script::find(&alone(cluster.dialect.clone()), typed)? {
        Found::Script(script) => script,
        Found::Unreadable => return Ok(Plan::untouched(String::new())),
        Found::Stream => return Ok(Plan::unchecked("the script can be read only once")),
    };
    let submission = Submission { script, ..words };
    let check = |engine| Checked::new(engine, &submission, typed, shared);
    let stops = |checked: &Checked, cluster| stop.applies(&checked.request, &checked.report, cluster);

    let checked = match check(engine) {
        Ok(checked) => checked,
        Err(failure) => return Ok(Plan::unchecked(&failure.message)),
    };
    if !stops(&checked, cluster) {
        return Ok(checked.submit());
    }
    if checked.report.has(Code::PolicyRefused) || is_current(cluster, shared) {
        return Ok(checked.stop());
    }
    let again = afresh(cluster, shared).and_then(|fresh| Ok((check(shared.engine(fresh)?)?, fresh)));
    Ok(match again {
        Ok((checked, fresh)) if stops(&checked, fresh) => checked.stop(),
        Ok((checked, _)) => checked.submit(),
        Err(_) => checked.submit(),
    })
}

/// A slurm.conf is taken at its word only where there is no controller to ask.
fn is_current(cluster: &Cluster<'_>, shared: &Shared) -> bool {
    match cluster.model.site.origin.source {
        Source::Live => true,
        Source::Files => shared.live().is_err(),
        Source::Cached | Source::Snapshot | Source::Demo => false,
    }
}

/// The cluster as it answers now, with the job_submit.lua that was known before.
fn afresh(known: &Cluster<'_>, shared: &Shared) -> Result<&'static Cluster<'static>, Failure> {
    let site = shared.ask_cluster(Depth::Configuration)?;
    let script = Script::find(known.model.site, shared.script_options()?)?;
    Ok(Box::leak(Box::new(Cluster::with_script(Box::leak(Box::new(site)), shared.slurm, script))))
}

impl Checked {
    fn new(
        mut engine: Engine<'static>,
        submission: &Submission,
        typed: &Call,
        shared: &Shared,
    ) -> Result<Self, Failure> {
        let cluster = engine.predictor.cluster();
        let request = Request::read(submission.clone(), cluster.dialect.clone());
        let user = shared.user(cluster.model.site);
        let (mut report, job) = engine.answer(request.clone(), &user)?;
        let edited = job.request().filter(|_| !report.adjustments.is_empty());
        let (adjusted, mut left_out) = (edited.and_then(|edited| typed.edited(edited)), Vec::new());
        if edited.is_some() && adjusted.is_none() && !report.has(Code::PolicyRefused) {
            engine.adjust = false;
            left_out = report.adjustments;
            report = engine.report(request.clone(), &user)?;
        }
        Ok(Self { request, report, adjusted, left_out })
    }

    fn text(&self) -> Text<'_> {
        let name = self.request.operand().and_then(|index| self.request.submission().args.get(index));
        Text { script: name.map(String::as_str), ..Text::default() }
    }

    fn has(&self, option: Opt) -> bool {
        self.request.value(0, option).is_some()
    }

    fn stop(&self) -> Plan {
        let why =
            if self.report.has(Code::PolicyRefused) { "a policy refuses it" } else { "it would never start" };
        let text = [
            line(&format!("the job was not submitted, because {why}")),
            self.text().explanation(&self.report),
            needed(&self.left_out),
            line("to submit it anyway, set SFIT_STOP=never"),
        ];
        Plan::Stop { text: text.concat(), entry: Entry::new(&self.request, &self.report) }
    }

    fn submit(self) -> Plan {
        let report = &self.report;
        if report.verdict() == Verdict::Unknown {
            return Plan::unchecked(report.cause().map_or("", |cause| &cause.message));
        }
        let is_doomed = never_starts(&report.outcome) || report.has(Code::PolicyRefused);
        let explanation = || self.text().explanation(report) + &needed(&self.left_out);
        let mut first = Attempt { preface: self.notes(), ..Attempt::default() };
        if is_doomed {
            let why =
                if report.verdict() == Verdict::Blocked { "may never start" } else { "breaks a policy" };
            first.preface += &(line(&format!("warning: this job {why}")) + &explanation());
        } else if report.verdict() == Verdict::Refused {
            first.explanation = explanation();
        } else {
            first.preface += &needed(&self.left_out);
        }
        if (is_doomed || self.adjusted.is_some()) && !self.has(Opt::TestOnly) {
            first.entry = Some(Entry::new(&self.request, report));
        }
        let second = self.fall_back(&mut first);
        Plan::Submit { first: Attempt { call: self.adjusted, ..first }, second }
    }

    /// The attempt as typed, for when Slurm refuses the adjusted one. If there is none, `first` says why.
    fn fall_back(&self, first: &mut Attempt) -> Option<Attempt> {
        let before = self.report.as_written.as_ref().filter(|_| self.adjusted.is_some())?;
        let cured = self.report.diagnostics.iter().find(|diagnostic| diagnostic.as_written);
        let cause = cured.map(|cause| self.text().diagnostic(cause));
        if never_starts(before) {
            first.explanation += &line("it was not submitted as typed either, because it would never start");
            first.explanation += &cause.unwrap_or_default();
            first.explanation += &line("to submit it anyway, set SFIT_NO_ADJUST=1 and SFIT_STOP=never");
            return None;
        }
        let as_written =
            |entry: &Entry| entry.as_written(before.verdict, cured.map(|cause| cause.message.clone()));
        Some(Attempt {
            preface: line("Slurm refused the adjusted request, so it goes in as typed"),
            call: None,
            entry: first.entry.as_ref().map(as_written),
            explanation: cause.unwrap_or_else(|| first.explanation.clone()),
        })
    }

    /// A line for each adjustment, and for each thing that may surprise the user.
    fn notes(&self) -> String {
        if self.has(Opt::Quiet) {
            return String::new();
        }
        let report = &self.report;
        let adjusted = described(&report.adjustments).map(|what| line(&format!("adjusted {what}")));
        let others = report.diagnostics.iter().skip(report.cause().iter().count());
        let warnings = others.filter(|found| report.verdict().starts() && is_for_the_user(found));
        adjusted.chain(warnings.map(|found| line(&format!("warning: {}", found.message)))).collect()
    }
}

/// Faults of the site's own script are the admin's to hear about.
fn is_for_the_user(found: &Diagnostic) -> bool {
    let in_site_file =
        found.place.as_ref().is_some_and(|place| matches!(place.source, report::Source::File { .. }));
    found.severity != Severity::Note && !found.as_written && (found.rule.is_some() || !in_site_file)
}

fn described(adjustments: &[report::Adjustment]) -> impl Iterator<Item = String> {
    adjustments
        .chunk_by(|a, b| a.why == b.why)
        .map(|group| format!("{}: {}", report::words::changes(group), group[0].why))
}

fn needed(left_out: &[report::Adjustment]) -> String {
    described(left_out).map(|what| line(&format!("the script is left as it is, but needs {what}"))).collect()
}
