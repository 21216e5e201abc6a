//! Command lines, a word to a line. Lines that start with `S` and have a `=` are variables.

use super::{choice, cluster, submit};
use crate::request::{Command, Submission};

pub fn check(input: &[u8]) {
    let (choice, text) = choice(input);
    let command = match choice {
        ..192 => Command::Sbatch,
        192..224 => Command::Salloc,
        _ => Command::Srun,
    };
    let mut submission = Submission { command, ..Submission::default() };
    for line in String::from_utf8_lossy(text).split('\n') {
        match line.split_once('=').filter(|_| line.starts_with('S')) {
            Some((name, value)) => submission.env.push((name.into(), value.into())),
            None => submission.args.push(line.into()),
        }
    }
    submit(cluster(choice), submission);
}
