//! Words what a site's script did for a report.

use crate::job_submit::{End, Host, Owner, Run, ScriptKind};
use crate::report::{self, Code, Diagnostic, ScriptActivity, ScriptEdit};
use crate::sandbox::{LuaError, LuaFault, LuaPlace};

/// Why the script refuses the job, or leaves its fate unknown.
pub(super) fn cause(host: &Host, run: &Run) -> Option<Diagnostic> {
    let name = host.kind().file_name();
    match &run.end {
        End::Refused { place, .. } => {
            let why = why(&run.messages).unwrap_or_else(|| ", and does not say why".to_owned());
            let message = format!("the site's {name} refuses the job{why}");
            let code = if host.kind() == ScriptKind::CliFilter {
                Code::CliFilterRefused
            } else {
                Code::ScriptRefused
            };
            Some(Diagnostic::new(code, message).at(locate(host, place.as_ref())))
        }
        End::Crashed { failure, error: Some(_) } => {
            let message = format!("the site's {name} fails: {}", failure.fault);
            Some(failed(host, Code::ScriptFailed, message, failure))
        }
        End::NotLoaded(failure) => {
            let message = format!("the site's {name} does not load: {}", failure.fault);
            let help = match host.kind() {
                ScriptKind::JobSubmit => {
                    "a controller would keep the script that it had before, or fail to start"
                }
                ScriptKind::CliFilter => "sbatch, salloc and srun would fail for everyone",
            };
            Some(failed(host, Code::ScriptNotLoaded, message, failure).help(help))
        }
        End::Stopped(failure) => {
            let code = match failure.fault {
                LuaFault::Outside { .. } => Code::ScriptNeedsStub,
                LuaFault::Stubs(_) => Code::ScriptNotLoaded,
                _ => Code::ScriptStopped,
            };
            Some(failed(host, code, failure.fault.to_string(), failure))
        }
        End::Admitted | End::NoCode | End::Crashed { .. } => None,
    }
}

/// What follows "refuses the job", if the filter said anything.
pub(super) fn why(messages: &[String]) -> Option<String> {
    let mut said = messages.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty());
    // Of several lines, any one may be only a greeting. The report has them all.
    said.next()
        .map(|words| if said.next().is_none() { format!(": `{}`", words.trim()) } else { String::new() })
}

/// Faults of the script that Slurm passes over in silence.
pub(super) fn findings(host: &Host, run: &Run) -> Vec<Diagnostic> {
    let name = host.kind().file_name();
    let mut found = match &run.end {
        End::Crashed { failure, .. } if host.kind() == ScriptKind::CliFilter => {
            let message = format!("the site's {name} fails: {}", failure.fault);
            let help = "the command prints the error, and goes on without the rest of the script";
            vec![failed(host, Code::ScriptFailedSilently, message, failure).help(help)]
        }
        End::Stopped(_) if host.kind() == ScriptKind::CliFilter => Vec::from_iter(cause(host, run)),
        End::Crashed { failure, error: None } => {
            let message = format!("the site's {name} fails: {}", failure.fault);
            let help = "this release admits the job without the rest of the script, and tells only its log";
            vec![failed(host, Code::ScriptFailedSilently, message, failure).help(help)]
        }
        End::NoCode => {
            vec![Diagnostic::new(
                Code::ScriptReturnsNothing,
                format!("the site's {name} returns no code, which admits the job"),
            )]
        }
        _ => Vec::new(),
    };
    found.extend(run.module_failures.iter().map(|failure| {
        Diagnostic::new(Code::ScriptFailedSilently, format!("sfit's module fails: {failure}"))
            .help("the controller logs that, and the job goes through with no rule or policy applied")
    }));
    // Scripts read fields that may be missing on purpose, to serve several releases.
    let idle = |slip: &&crate::job_submit::ScriptSlip| {
        slip.assigned || (slip.owner == Owner::Slurm && run.end == End::NoCode)
    };
    found.extend(run.slips.iter().filter(idle).map(|slip| Diagnostic {
        help: slip.advice(host.release()),
        ..Diagnostic::new(Code::ScriptUnknownName, slip.to_string()).at(locate(host, slip.place.as_ref()))
    }));
    found
}

fn failed(host: &Host, code: Code, message: String, failure: &LuaError) -> Diagnostic {
    Diagnostic {
        help: failure.fault.advice(),
        ..Diagnostic::new(code, message).at(locate(host, failure.place.as_ref()))
    }
}

/// A line of the script is quoted. One of its neighbours is only named.
pub fn locate(host: &Host, place: Option<&LuaPlace>) -> Option<report::Place> {
    let (place, script) = (place?, host.script());
    let line = script.text.split(|byte| *byte == b'\n').nth(place.line.wrapping_sub(1));
    let line = line.filter(|_| place.file == script.path).unwrap_or_default();
    let text = String::from_utf8_lossy(line).trim_end().to_owned();
    Some(report::Place {
        source: report::Source::File { file: place.file.display().to_string(), line: place.line },
        span: text.len() - text.trim_start().len()..text.len(),
        text,
    })
}

impl<'a> FromIterator<&'a Run> for ScriptActivity {
    fn from_iter<I: IntoIterator<Item = &'a Run>>(runs: I) -> Self {
        let mut activity = Self::default();
        for run in runs {
            activity.log.extend_from_slice(&run.log);
            activity.edits.extend(run.edits.iter().map(|edit| ScriptEdit {
                field: edit.field.clone(),
                from: edit.from.to_json(),
                to: edit.to.to_json(),
                file: edit.place.as_ref().map(|place| place.file.to_string_lossy().into_owned()),
                line: edit.place.as_ref().map(|place| place.line),
            }));
        }
        activity
    }
}
