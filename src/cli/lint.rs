//! `sfit lint`: many scripts, each as written, for CI.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::check::read_script;
use super::output::{self, Failure, Format, Status};
use super::shared::Shared;
use crate::engine::{self, Engine};
use crate::job::User;
use crate::report::text::Text;
use crate::report::words::count;
use crate::report::{Diagnostic, Report, Severity};
use crate::request::{Request, Submission};
use crate::slurm::Release;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Batch scripts
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to print the findings; JSON is one line a file
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit with 0 if there are only warnings
    #[arg(long)]
    allow_warnings: bool,
}

/// With no site there is no verdict, only findings.
#[derive(Serialize)]
#[serde(untagged)]
enum Findings {
    Predicted(Box<Report>),
    Read { diagnostics: Vec<Diagnostic> },
}

#[derive(Serialize)]
struct Linted<'a> {
    file: &'a str,
    #[serde(flatten)]
    findings: &'a Findings,
}

enum Linter {
    /// The second engine runs the policies, for what they refuse or warn of.
    Site(Box<Engine<'static>>, Option<Box<Engine<'static>>>, User),
    Directives(Option<&'static Release>),
}

pub fn run(args: &Args, shared: &Shared) -> Result<Status, Failure> {
    // CI must give the same answer everywhere, so the cluster at hand counts only if it is asked for.
    let linter = if shared.site.is_some() || shared.now {
        let cluster = shared.cluster()?;
        let policed = Engine { adjust: true, suggest: false, ..shared.engine(cluster)? };
        let policed = policed.rules.has_policy().then(|| Box::new(policed));
        let as_written = Box::new(Engine { adjust: false, ..shared.engine(cluster)? });
        Linter::Site(as_written, policed, shared.user(cluster.model.site))
    } else if shared.rules()?.has_policy() {
        return Err(Failure::new("a policy needs a site to run against").help("give `--site`, or `--now`"));
    } else {
        Linter::Directives(shared.slurm.map(|version| version.release()))
    };
    let (mut worst, mut errors, mut warnings) = (Status::Good, 0, 0);
    for path in &args.files {
        let findings = match linter.lint(path) {
            Ok(findings) => findings,
            Err(failure) => {
                worst = failure.report();
                continue;
            }
        };
        errors += findings.count(Severity::Error);
        warnings += findings.count(Severity::Warning);
        if let Findings::Predicted(report) = &findings {
            worst = worst.max(report.verdict().into());
        }
        let file = path.to_string_lossy();
        let is_open = match args.format {
            Format::Text => output::print(&findings.text(&file))?,
            Format::Json => output::print_json(&Linted { file: &file, findings: &findings })?,
        };
        if !is_open {
            break;
        }
    }
    if args.format == Format::Text {
        let files = count(args.files.len() as u64, "script");
        output::print(&format!("{files}: {}, {}\n", count(errors, "error"), count(warnings, "warning")))?;
    }
    let fails = errors > 0 || (warnings > 0 && !args.allow_warnings);
    Ok(worst.max(if fails { Status::Bad } else { Status::Good }))
}

impl Linter {
    fn lint(&self, path: &Path) -> Result<Findings, Failure> {
        let name = path.to_string_lossy();
        let operand = if name.starts_with('-') { format!("./{name}") } else { name.into_owned() };
        let submission =
            Submission { args: vec![operand], script: Some(read_script(path)?), ..Submission::default() };
        Ok(match self {
            Self::Directives(release) => {
                let request = Request::read(submission, release.unwrap_or(Release::newest()));
                let find = if release.is_some() { engine::findings } else { engine::findings_on_any_release };
                Findings::Read { diagnostics: find(&request) }
            }
            Self::Site(engine, policed, user) => {
                let request = Request::read(submission, engine.predictor.cluster().dialect.clone());
                let ask = |engine: &Engine<'_>| {
                    let report = engine.report(request.clone(), user);
                    report.map_err(|error| Failure::new(format!("{}: {error}", path.display())))
                };
                let mut report = ask(engine)?;
                let said = policed.as_deref().map(ask).transpose()?.into_iter().flat_map(|it| it.diagnostics);
                report.diagnostics.extend(said.filter(|found| found.rule.is_some()));
                Findings::Predicted(Box::new(report))
            }
        })
    }
}

impl Findings {
    fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Predicted(report) => &report.diagnostics,
            Self::Read { diagnostics } => diagnostics,
        }
    }

    fn count(&self, severity: Severity) -> u64 {
        self.diagnostics().iter().filter(|diagnostic| diagnostic.severity == severity).count() as u64
    }

    /// Empty for a clean script.
    fn text(&self, file: &str) -> String {
        let text = Text { script: Some(file), names_script: true };
        match self {
            Self::Predicted(_) if self.diagnostics().iter().all(|each| each.severity == Severity::Note) => {
                String::new()
            }
            Self::Predicted(report) => text.faults(report) + "\n",
            Self::Read { diagnostics } => {
                diagnostics.iter().map(|each| text.diagnostic(each) + "\n").collect()
            }
        }
    }
}
