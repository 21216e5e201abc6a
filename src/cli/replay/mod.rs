//! `sfit replay`: what a new policy or configuration would change for past jobs.

mod history;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use self::history::History;
use super::change::{self, Sides};
use super::output::{Failure, Format, Status};
use super::shared::Shared;
use super::stream::{pool, split};
use crate::replay::sacct::{self, Heading, Rows};
use crate::replay::{Replay, Scripts, Summary};
use crate::report::words::count;

#[derive(Debug, clap::Args)]
#[command(after_help = change::HELP)]
pub struct ReplayArgs {
    /// The output of `sacct -P`, or requests as for `filter`; `-` is standard input
    history: PathBuf,
    /// The jobs' scripts: the output of `sacct -B`, or a folder with a file for each job id
    #[arg(long, value_name = "PATH")]
    scripts: Option<PathBuf>,
    #[command(flatten)]
    change: change::ChangeArgs,
    /// How to print the summary
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// What every thread starts from.
struct ReplaySetup {
    sides: Sides,
    scripts: Option<Scripts>,
}

pub fn run(args: &ReplayArgs, shared: &Shared) -> Result<Status, Failure> {
    let (input, progress) =
        open(&args.history).map_err(|error| Failure::unreadable(&args.history, &error))?;
    let setup = &*Box::leak(Box::new(ReplaySetup::new(args, shared)?));
    let summary = summarise(setup, input, &args.history);
    progress.finish_and_clear();
    let summary = summary?;
    if summary.jobs > 0 {
        setup.sides.print(&summary, args.format)?;
    }
    let (name, bad) = (args.history.display(), &summary.unreadable);
    if bad.count > 0 {
        let lines: String =
            bad.examples.iter().map(|it| format!("\n{name}:{}: {}", it.line, it.invalid)).collect();
        return Err(Failure::new(format!("{} could not be replayed{lines}", count(bad.count, "job"))));
    } else if summary.jobs == 0 {
        let help = "without `-a` and `-S DATE`, sacct shows only your own jobs since midnight";
        return Err(Failure::new(format!("there are no jobs in `{name}`")).help(help));
    }
    Ok(match (summary.has_harm() || !setup.sides.start_failures.is_empty(), summary.has_doubt()) {
        (true, _) => Status::Bad,
        (false, true) => Status::Unknown,
        (false, false) => Status::Good,
    })
}

impl ReplaySetup {
    fn new(args: &ReplayArgs, shared: &Shared) -> Result<Self, Failure> {
        let open = |path: &PathBuf| Scripts::open(path).map_err(|error| Failure::unreadable(path, &error));
        Ok(Self { sides: args.change.sides(shared)?, scripts: args.scripts.as_ref().map(open).transpose()? })
    }

    fn replay(&'static self) -> Result<Replay<'static>, Failure> {
        let (today, shared) = &self.sides.today;
        Ok(Replay {
            comparison: self.sides.comparison()?,
            scripts: self.scripts.as_ref(),
            anyone: shared.named_user(today.model().site).unwrap_or_default(),
        })
    }
}

/// The bar shows only if standard error is a terminal.
fn open(path: &Path) -> io::Result<(impl BufRead + Send + use<>, ProgressBar)> {
    let (input, length): (Box<dyn Read + Send>, _) = if path.as_os_str() == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        (Box::new(file), length)
    };
    let layout = if length > 0 { "{wide_bar} {percent}%, {eta} left" } else { "{spinner} {bytes} read" };
    let progress =
        ProgressBar::new(length).with_style(ProgressStyle::with_template(layout).map_err(io::Error::other)?);
    Ok((BufReader::with_capacity(64 << 10, progress.wrap_read(input)), progress))
}

fn summarise(
    plan: &'static ReplaySetup,
    mut input: impl BufRead + Send + 'static,
    path: &Path,
) -> Result<Summary, Failure> {
    let unreadable = |error| Failure::unreadable(path, &error);
    let history = &*Box::leak(Box::new(History::of(&mut input, path)?));
    let parts: Box<dyn Iterator<Item = _>> = match history {
        History::Requests(start) => Box::new(of_requests(plan, start.chain(input))?),
        History::Sacct(heading, lines) => Box::new(of_rows(plan, input, heading, *lines)?),
    };
    let mut all = Summary::default();
    for part in parts {
        all.append(part.map_err(unreadable)??);
    }
    if let History::Sacct(heading, _) = history {
        all.note_missing_column(heading, plan.sides.today.0.site(), plan.sides.changed.0.site());
    }
    Ok(all)
}

/// The summary of a batch of jobs.
type Part = io::Result<Result<Summary, Failure>>;

fn of_requests(
    plan: &'static ReplaySetup,
    input: impl Read + Send + 'static,
) -> io::Result<impl Iterator<Item = Part>> {
    let worker = move || {
        let replay = plan.replay();
        move |batch: &split::Batch| {
            tally(&replay, batch.requests(), |replay, summary, line, json| {
                let json = json.map_err(|fault| fault.to_string())?;
                replay.add_request(summary, line, &String::from_utf8_lossy(json))
            })
        }
    };
    pool::answers(input, worker)
}

/// `input` is what follows the heading, which ends `lines` lines.
fn of_rows(
    plan: &'static ReplaySetup,
    input: impl BufRead + Send + 'static,
    heading: &'static Heading,
    lines: u64,
) -> io::Result<impl Iterator<Item = Part>> {
    let worker = move || {
        let replay = plan.replay();
        move |batch: &sacct::RowBatch| {
            let rows = batch.iter().map(|(line, row)| (*line, row));
            tally(&replay, rows, |replay, summary, _, row| replay.add_row(summary, heading, row))
        }
    };
    pool::spread(Rows::new(input, heading.clone(), lines), Vec::len, worker)
}

fn tally<T>(
    replay: &Result<Replay, Failure>,
    jobs: impl Iterator<Item = (u64, T)>,
    add: impl Fn(&Replay, &mut Summary, u64, T) -> Result<(), String>,
) -> Result<Summary, Failure> {
    let (replay, mut summary) = (replay.as_ref().map_err(Failure::clone)?, Summary::default());
    for (line, job) in jobs {
        if let Err(invalid) = add(replay, &mut summary, line, job) {
            summary.add_unreadable(line, invalid);
        }
    }
    Ok(summary)
}
