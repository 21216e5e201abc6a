//! The shell that is read to find the `srun` steps of a job that starts.

use super::{choice, cluster, submit};
use crate::request::Submission;

const JOBS: [&str; 5] =
    ["-n4", "-N2 --ntasks-per-node=2 -c2", "-n2 --mem=4G", "-n2 --gres=gpu:2", "-N1 --exclusive"];

pub fn check(input: &[u8]) {
    let (choice, body) = choice(input);
    let script =
        [format!("#!/bin/bash\n#SBATCH {}\n:\n", JOBS[choice % JOBS.len()]).as_bytes(), body].concat();
    submit(cluster(choice), Submission { script: Some(script), ..Submission::default() });
}
