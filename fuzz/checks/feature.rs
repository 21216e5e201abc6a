//! Feature expressions, as a constraint and as a preference.

use super::{choice, cluster, submit};
use crate::request::Submission;
use crate::slurm::feature::Constraint;

pub fn check(input: &[u8]) {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    let Ok(constraint) = Constraint::parse(&text) else { return };
    // There is no `not`, so a node with every feature will do.
    assert!(constraint.admits(&constraint.names().map(String::from).collect::<Vec<_>>()));
    let option = if choice < 192 { "constraint" } else { "prefer" };
    let args = vec![format!("--{option}={text}"), format!("--ntasks={}", choice % 7 * 20 + 1)];
    submit(cluster(choice), Submission { args, ..Submission::default() });
}
