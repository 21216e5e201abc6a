//! What is wrong with the text of a request when its release is not known.

use super::waste::findings;
use crate::report::{Diagnostic, Severity};
use crate::request::Request;
use crate::slurm::release::RELEASES;

/// A request is at fault only if it is on every release. What only some would find is a note that says which.
pub fn findings_on_any_release(request: &Request) -> Vec<Diagnostic> {
    let mut merged: Vec<(Diagnostic, [bool; RELEASES.len()])> = Vec::new();
    let mut none_accepts = true;
    for (index, release) in RELEASES.iter().enumerate().rev() {
        let found = findings(&request.for_release(release));
        none_accepts &= found.iter().any(is_error);
        for finding in found {
            let known = merged.iter().position(|(other, on)| !on[index] && is_same(other, &finding));
            let at = known.unwrap_or_else(|| {
                merged.push((finding, Default::default()));
                merged.len() - 1
            });
            merged[at].1[index] = true;
        }
    }
    // `--power=level --segment=2` fails everywhere, though some release has each of them.
    let errors_add_up =
        none_accepts && !merged.iter().any(|(finding, on)| is_error(finding) && !on.contains(&false));
    let told = merged.into_iter().map(|(mut finding, on)| {
        if on.contains(&false) {
            finding.message = format!("on Slurm {}: {}", name_releases(&on), finding.message);
            if !(errors_add_up && is_error(&finding)) {
                finding.severity = Severity::Note;
            }
        }
        finding
    });
    told.collect()
}

fn is_error(finding: &Diagnostic) -> bool {
    finding.severity == Severity::Error
}

/// Releases may word one fault differently, as when they list what a prefix could stand for.
fn is_same(one: &Diagnostic, other: &Diagnostic) -> bool {
    one.code == other.code
        && one.place == other.place
        && (one.place.is_some() || one.message == other.message)
}

/// Such as "22.05 to 23.11 and 26.05".
fn name_releases(on: &[bool; RELEASES.len()]) -> String {
    let marked: Vec<_> = RELEASES.iter().zip(on).collect();
    let runs = marked.split(|&(_, on)| !on).filter_map(|run| match run {
        [] => None,
        [(only, _)] => Some(only.version.to_string()),
        [(first, _), .., (last, _)] => Some(format!("{} to {}", first.version, last.version)),
    });
    runs.collect::<Vec<_>>().join(" and ")
}
