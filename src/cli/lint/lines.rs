//! A finding on one line, for editors and for GitHub.

use crate::report::escape::visible;
use crate::report::{Diagnostic, Severity, Source};

/// A finding about the whole script is put at its start.
fn position(found: &Diagnostic) -> (usize, usize) {
    match found.place.as_ref().map(|place| &place.source) {
        Some(&Source::Script { line, column }) => (line, column),
        _ => (1, 1),
    }
}

pub fn concise(file: &str, found: &Diagnostic) -> String {
    let ((line, column), severity, code) = (position(found), found.severity.name(), found.code.name());
    let advice = found.help.as_ref().or(found.label.as_ref());
    let advice = advice.map(|advice| format!("; {}", visible(advice))).unwrap_or_default();
    format!("{}:{line}:{column}: {severity}[{code}]: {}{advice}", visible(file), visible(&found.message))
}

pub fn annotation(file: &str, found: &Diagnostic) -> String {
    let escaped = |text: &str| visible(text).replace('%', "%25");
    let level = if found.severity == Severity::Note { "notice" } else { found.severity.name() };
    let (file, (line, column)) = (escaped(file).replace(':', "%3A").replace(',', "%2C"), position(found));
    let text: Vec<_> =
        [&found.message].into_iter().chain(&found.label).chain(&found.help).map(|it| escaped(it)).collect();
    format!(
        "::{level} file={file},line={line},col={column},title={}::{}",
        found.code.name(),
        text.join("%0A")
    )
}
