//! What is wrong with the text of a request, whatever the cluster.

use std::fmt::Display;

use crate::model::Doubt;
use crate::predict::locate;
use crate::report::words::shortened;
use crate::report::{Code, Diagnostic, Severity, Source};
use crate::request::{Correction, Located, Request, Unseen};

pub(super) fn errors(request: &Request) -> Vec<Diagnostic> {
    let errors = request.errors();
    errors.iter().map(|error| diagnostic(request, error, error.what.code(), error.advice())).collect()
}

/// With the corrections that cure them.
pub(super) fn slips(request: &Request) -> (Vec<Diagnostic>, Vec<Correction>) {
    let slips = request.findings();
    let found = slips.iter().map(|slip| diagnostic(request, slip, slip.what.code(), slip.what.advice()));
    let found = found.map(|slip| Diagnostic { severity: Severity::Warning, ..slip }).collect();
    (found, slips.into_iter().filter_map(|slip| slip.correction).collect())
}

pub(super) fn unseen(request: &Request) -> impl Iterator<Item = Doubt> {
    request.unseen().into_iter().filter_map(|unseen| match unseen.what {
        Unseen::Clusters(_) => None,
        what => Some(Doubt::Request(what)),
    })
}

fn diagnostic<T: Display>(
    request: &Request,
    found: &Located<T>,
    code: &str,
    advice: Option<impl Into<String>>,
) -> Diagnostic {
    let place = |place: &Option<_>| locate(request, place.as_ref()?);
    let label = place(&found.related).map(|other| match other.source {
        Source::Script { line, .. } => format!("see also line {line}"),
        _ => format!("see also `{}`", other.text),
    });
    let label = label.or_else(|| found.correction.as_ref().map(|correction| correction.summary.clone()));
    let code = Code::named(code).unwrap_or(Code::InvalidValue);
    Diagnostic {
        label: label.map(shortened),
        help: advice.map(|advice| shortened(advice.into())),
        ..Diagnostic::new(code, found.what.to_string()).at(place(&found.place))
    }
}
