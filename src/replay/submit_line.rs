//! The requests that a job's SubmitLine may stand for, given that it has lost its quotes.

use super::sacct::Record;
use crate::request::{self, Command, Dialect, Opt, Request, Submission};

/// A longer line is read in only one way.
const MOST_WORDS: usize = 256;

/// The likeliest first. There are none unless the line and the script are the whole request.
pub(super) fn readings(
    record: &Record,
    script: Option<Vec<u8>>,
    dialect: &Dialect,
) -> impl Iterator<Item = Request> {
    let mut words = record.submit_line.unwrap_or_default().split(' ');
    let name = words.next().and_then(|path| path.rsplit('/').next());
    let command =
        [Command::Sbatch, Command::Salloc, Command::Srun].into_iter().find(|it| Some(it.name()) == name);
    let is_wrap = |word: &str| word == "--wrap" || word.starts_with("--wrap=");
    let wrap = words.clone().position(is_wrap).filter(|_| command == Some(Command::Sbatch));
    // Without its script, a line lacks the directives.
    let command = command.filter(|command| *command != Command::Sbatch || wrap.is_some() || script.is_some());
    let script = script.filter(|_| command == Some(Command::Sbatch) && wrap.is_none());

    let readings = command.into_iter().flat_map(move |command| {
        let words: Vec<String> = words.clone().map(String::from).collect();
        // All that follows `--wrap` is its value.
        let value = wrap.map(|at| at + usize::from(words[at] == "--wrap"));
        let plain = match value.and_then(|at| words.split_at_checked(at)) {
            Some((options, rest)) => options.iter().cloned().chain([rest.join(" ")]).collect(),
            None => words.clone(),
        };
        let other = std::iter::once_with(move || requoted(command, words, wrap.is_some(), dialect)).flatten();
        std::iter::once(plain).chain(other).map(move |args| (command, args))
    });
    let requests = readings.map(move |(command, args)| {
        let submission = Submission { command, args, script: script.clone(), ..Submission::default() };
        let mut request = Request::read(submission, dialect.clone());
        // What the job once waited for is long past.
        for option in [Opt::Hold, Opt::Dependency, Opt::Begin, Opt::Deadline, Opt::Reservation] {
            request.remove(0, option);
        }
        request
    });
    // Each component of a heterogeneous job has a row of its own, with the whole job's line.
    requests.filter(|request| request.components() == 1)
}

/// Takes it that a stray word before more options belongs to the value before it.
fn requoted(command: Command, mut words: Vec<String>, wraps: bool, dialect: &Dialect) -> Option<Vec<String>> {
    let count = Some(words.len()).filter(|count| *count <= MOST_WORDS)?;
    while let Some(stray @ 1..) = request::operand(command, &words, dialect)
        && (wraps || words[stray..].iter().any(|word| word.starts_with('-')))
    {
        let word = words.remove(stray);
        words[stray - 1] = format!("{} {word}", words[stray - 1]);
    }
    (words.len() < count).then_some(words)
}
