//! Words what a site's script did for a report.

use crate::job_submit::{End, Host, Owner, Run};
use crate::report::{self, Code, Diagnostic, ScriptActivity, ScriptEdit};
use crate::sandbox::{Failure, Fault, Place};

/// Why the script refuses the job, or leaves its fate unknown.
pub(super) fn cause(host: &Host, run: &Run) -> Option<Diagnostic> {
    match &run.end {
        End::Refused { place, .. } => {
            let mut said =
                run.messages.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty());
            // Of several lines, any one may be only a greeting. The report has them all.
            let why = match (said.next(), said.next()) {
                (None, _) => ", and does not say why".to_owned(),
                (Some(words), None) => format!(": `{}`", words.trim()),
                _ => String::new(),
            };
            let message = format!("the site's job_submit.lua refuses the job{why}");
            Some(Diagnostic::new(Code::ScriptRefused, message).at(locate(host, place.as_ref())))
        }
        End::Crashed { failure, error: Some(_) } => {
            let message = format!("the site's job_submit.lua fails: {}", failure.fault);
            Some(failed(host, Code::ScriptFailed, message, failure))
        }
        End::NotLoaded(failure) => {
            let message = format!("the site's job_submit.lua does not load: {}", failure.fault);
            let help = "a controller would keep the script that it had before, or fail to start";
            Some(failed(host, Code::ScriptNotLoaded, message, failure).help(help))
        }
        End::Stopped(failure) => {
            let code = match failure.fault {
                Fault::Outside { .. } => Code::ScriptNeedsStub,
                Fault::Stubs(_) => Code::ScriptNotLoaded,
                _ => Code::ScriptStopped,
            };
            Some(failed(host, code, failure.fault.to_string(), failure))
        }
        End::Admitted | End::NoCode | End::Crashed { .. } => None,
    }
}

/// Faults of the script that the controller passes over in silence.
pub(super) fn findings(host: &Host, run: &Run) -> Vec<Diagnostic> {
    let mut found = match &run.end {
        End::Crashed { failure, error: None } => {
            let message = format!("the site's job_submit.lua fails: {}", failure.fault);
            let help = "this release admits the job without the rest of the script, and tells only its log";
            vec![failed(host, Code::ScriptFailedSilently, message, failure).help(help)]
        }
        End::NoCode => {
            vec![Diagnostic::new(
                Code::ScriptReturnsNothing,
                "the site's job_submit.lua returns no code, which admits the job",
            )]
        }
        _ => Vec::new(),
    };
    // Scripts read fields that may be missing on purpose, to serve several releases.
    let idle = |slip: &&crate::job_submit::Slip| {
        slip.assigned || (slip.owner == Owner::Slurm && run.end == End::NoCode)
    };
    found.extend(run.slips.iter().filter(idle).map(|slip| Diagnostic {
        help: slip.advice(host.release()),
        ..Diagnostic::new(Code::ScriptUnknownName, slip.to_string()).at(locate(host, slip.place.as_ref()))
    }));
    found
}

fn failed(host: &Host, code: Code, message: String, failure: &Failure) -> Diagnostic {
    Diagnostic {
        help: failure.fault.advice(),
        ..Diagnostic::new(code, message).at(locate(host, failure.place.as_ref()))
    }
}

/// A line of the script is quoted. One of its neighbours is only named.
pub fn locate(host: &Host, place: Option<&Place>) -> Option<report::Place> {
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

impl From<&Run> for ScriptActivity {
    fn from(run: &Run) -> Self {
        let edits = run.edits.iter().map(|edit| ScriptEdit {
            field: edit.field.clone(),
            from: edit.from.to_json(),
            to: edit.to.to_json(),
            file: edit.place.as_ref().map(|place| place.file.to_string_lossy().into_owned()),
            line: edit.place.as_ref().map(|place| place.line),
        });
        Self { edits: edits.collect(), log: run.log.clone() }
    }
}
