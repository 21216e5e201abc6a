//! Batch scripts: Slurm's directives, and those of other schedulers.

use super::{choice, cluster, submit};
use crate::request::Submission;

pub fn check(input: &[u8]) {
    let (choice, script) = choice(input);
    let args = vec!["job.sh".into()];
    submit(cluster(choice), Submission { args, script: Some(script.into()), ..Submission::default() });
}
