//! Batch scripts: Slurm's directives, and those of other schedulers.

#![no_main]

use sfit::request::Submission;
use sfit_fuzz::{choice, cluster, submit};

sfit_fuzz::target!(|input| {
    let (choice, script) = choice(input);
    let args = vec!["job.sh".into()];
    submit(cluster(choice), Submission { args, script: Some(script.into()), ..Submission::default() });
});
