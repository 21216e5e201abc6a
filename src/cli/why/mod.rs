//! `sfit why`: what holds a job that is in the queue, or how one fared that has left it.

mod asker;

use self::asker::{Asker, HIDDEN_JOBS};
use super::cluster::Depth;
use super::output::{self, Failure, Format, Status};
use super::shared::{Shared, lasting};
use crate::engine::why::{self, Backlog};
use crate::report::text::Text;
use crate::report::words::count;
use crate::site::{QueuedJob, Site};

#[derive(Debug, clap::Args)]
pub struct WhyArgs {
    /// The jobs, as squeue shows them: 123, 123_4 or 123+0 [default: your pending jobs]
    #[arg(value_name = "JOBID")]
    jobs: Vec<String>,
    /// How to print the answers; JSON is one line a job
    #[arg(long, env = "SFIT_FORMAT", value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &WhyArgs, shared: &Shared) -> Result<Status, Failure> {
    let site = lasting(match &shared.site {
        Some(path) => Site::open(path)?,
        None => shared.ask_cluster(Depth::Load)?,
    });
    let Some(load) = &site.load else {
        return Err(Failure::new("this site is only a configuration, so it has no jobs").help(
            "run it on a login node without `--site`, or name a snapshot that `sfit snapshot` saved there",
        ));
    };
    let mut asker = Asker::new(site, &load.jobs, shared);
    let named = args.jobs.iter().flat_map(|list| list.split(','));
    let mut questions: Vec<(&str, Vec<&QueuedJob>)> = named.map(|id| (id, Vec::new())).collect();
    let mut last_word = String::new();
    if questions.is_empty() {
        let user =
            shared.user(site).name.ok_or_else(|| Failure::new("give a job's id, or a user with `--user`"))?;
        let Backlog { kinds, left_out } = Backlog::of(&load.jobs, &user);
        if kinds.is_empty()
            && !load.all_jobs
            && site.origin.user.as_ref().and_then(|it| it.name.as_ref()) != Some(&user)
        {
            return Err(Failure::new(format!("sfit cannot see the jobs of {user}")).help(HIDDEN_JOBS));
        } else if kinds.is_empty() {
            last_word = format!("{user} has no pending jobs\n");
        } else if left_out > 0 {
            let more = count(left_out as u64, "more pending job");
            last_word = format!("\n{user} has {more}; `sfit why JOBID` explains any of them\n");
        }
        questions.extend(kinds.into_iter().map(|(first, rest)| (first.id.trim_end_matches("+0"), rest)));
    }
    let (mut worst, mut gap) = (Status::Good, "");
    for (id, alike) in questions {
        let answers = asker.answers(id).unwrap_or_else(|failure| {
            worst = failure.report();
            Vec::new()
        });
        for answer in answers {
            worst = worst.max(answer.verdict.map(Status::from).unwrap_or_default());
            if matches!(args.format, Format::Text) {
                let (text, ids) = (Text::default(), Vec::from_iter(alike.iter().map(|job| job.id.as_str())));
                output::print(&format!("{gap}{}{}", text.why(&answer), text.alike(&answer, &ids)))?;
            } else {
                output::print_json(&answer)?;
                for job in &alike {
                    output::print_json(&why::alike(site, &answer, job))?;
                }
            }
            gap = "\n";
        }
    }
    match args.format {
        Format::Text => _ = output::print(&last_word)?,
        Format::Json => output::eprint(last_word.trim_start()),
    }
    Ok(worst)
}
