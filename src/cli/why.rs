//! `sfit why`: what holds a job that is in the queue, or how one fared that has left it.

use std::cell::RefCell;
use std::collections::HashMap;

use super::cluster::{Depth, Live, identity};
use super::output::{self, Failure, Format, Status};
use super::shared::Shared;
use crate::engine::Engine;
use crate::engine::why::{self, Chains};
use crate::predict::Cluster;
use crate::replay::{self, USE_FORMAT, sacct};
use crate::report::Verdict;
use crate::report::text::Text;
use crate::report::why::Why;
use crate::site::{JobState, QueuedJob, Site};

/// Each answer takes the queue apart anew, so a user's whole backlog is not gone through unasked.
const MOST_UNASKED: usize = 20;
/// The same for the jobs that one job waits for.
const MOST_AWAITED: usize = 20;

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
    let site = match &shared.site {
        Some(path) => Site::open(path)?,
        None => shared.ask_cluster(Depth::Load)?,
    };
    let Some(load) = &site.load else {
        return Err(Failure::new("this site has no jobs: it is a configuration, and not a snapshot")
            .help("leave out `--site` to ask the cluster at hand, or save one with `sfit snapshot`"));
    };
    let asker = Asker { site: &site, jobs: &load.jobs, shared, answered: RefCell::default() };
    let mut ids: Vec<&str> = args.jobs.iter().flat_map(|list| list.split(',')).collect();
    let mut last_word = String::new();
    if ids.is_empty() {
        let user = shared
            .user(&site)
            .name
            .ok_or_else(|| Failure::new("give a job's id, or a user with `--user`"))?;
        ids = why::pending_of(&load.jobs, &user);
        if ids.is_empty()
            && !load.all_jobs
            && site.origin.user.as_ref().and_then(|it| it.name.as_ref()) != Some(&user)
        {
            return Err(Failure::new(format!("the jobs of {user} cannot be seen")));
        } else if ids.is_empty() {
            last_word = format!("{user} has no pending jobs\n");
        } else if ids.len() > MOST_UNASKED {
            last_word = format!(
                "\nthese are the first {MOST_UNASKED} of {} pending jobs; name any other\n",
                ids.len()
            );
        }
        ids.truncate(MOST_UNASKED);
    }
    let (mut worst, mut gap) = (Status::Good, "");
    for id in ids {
        let answers = asker.answers(id).unwrap_or_else(|failure| {
            worst = failure.report();
            Vec::new()
        });
        for answer in answers {
            worst = worst.max(answer.verdict.map(Status::from).unwrap_or_default());
            match args.format {
                Format::Text => output::print(&format!("{gap}{}", Text::default().why(&answer)))?,
                Format::Json => output::print_json(&answer)?,
            };
            gap = "\n";
        }
    }
    match args.format {
        Format::Text => _ = output::print(&last_word)?,
        Format::Json => output::eprint(last_word.trim_start()),
    }
    Ok(worst)
}

struct Asker<'s> {
    site: &'s Site,
    jobs: &'s [QueuedJob],
    shared: &'s Shared,
    /// Of each job alone, by its number: many jobs may wait for the same one.
    answered: RefCell<HashMap<u32, Why>>,
}

impl Asker<'_> {
    /// One for each component of a heterogeneous job.
    fn answers(&self, id: &str) -> Result<Vec<Why>, Failure> {
        let found = why::find(self.site, id);
        if found.is_none_or(|job| matches!(job.state, JobState::Ended(_))) {
            match self.ended(id) {
                Ok(answers) if !answers.is_empty() => return Ok(answers),
                Err(failure) if found.is_none() => return Err(failure),
                _ => {}
            }
        }
        let job = found.ok_or_else(|| self.missing(id))?;
        let mut answers = Vec::new();
        for component in why::components(self.jobs, job) {
            let mut answer = self.alone(component)?;
            self.follow_dependency(component, &mut answer);
            answers.push(answer);
        }
        why::join_components(&mut answers);
        answers.retain(|answer| !id.contains('+') || answer.job == job.id);
        Ok(answers)
    }

    fn follow_dependency(&self, job: &QueuedJob, answer: &mut Why) {
        if job.state != JobState::Pending || job.desc.dependency.is_none() {
            return;
        }
        let mut met: HashMap<u32, Option<Why>> = HashMap::new();
        let is_stuck = |other: &QueuedJob| {
            // In a long chain, the start is where the trouble is likeliest.
            let is_asked = met.len() < MOST_AWAITED || why::is_deferred_for_ever(other);
            let ask = || is_asked.then(|| self.alone(other).ok()).flatten();
            met.entry(other.number)
                .or_insert_with(ask)
                .as_ref()
                .is_some_and(|it| it.verdict == Some(Verdict::Blocked))
        };
        let chain = Chains::new(self.jobs, is_stuck).dead_end(job);
        if let Some(root) = chain.last().and_then(|root| met.remove(&root.number)?) {
            why::add_dead_end(answer, &chain, root);
        }
    }

    /// The cluster at hand is asked for the accounts of the job's owner, who may not be the caller.
    fn alone(&self, job: &QueuedJob) -> Result<Why, Failure> {
        if let Some(answer) = self.answered.borrow().get(&job.number) {
            return Ok(answer.clone());
        }
        let (shared, mut site, mut job) = (self.shared, self.site.clone(), job.clone());
        let owner = job.user.name.clone();
        if shared.site.is_none()
            && owner.is_some()
            && owner != shared.user(&site).name
            && site.config.accounting_storage
        {
            site.accounting =
                Shared { user: owner, ..shared.clone() }.ask_cluster(Depth::Configuration)?.accounting;
        }
        let known = site.origin.user.clone().filter(|caller| caller.name == job.user.name);
        job.user = identity::complete(known.unwrap_or(job.user), &site, shared.patience());
        why::rewind(&mut site, &job);
        let rewound = Cluster::unfiltered(site.into(), shared.slurm);
        let mut answer = why::explain(&mut shared.engine(&rewound)?, &job)?;
        if answer.fixes.iter().any(why::loses_place) {
            let mut site = Site { accounting: rewound.site().accounting.clone(), ..self.site.clone() };
            site.load.iter_mut().for_each(|load| load.jobs.retain(|other| other.number != job.number));
            let cluster = Cluster::unfiltered(site.into(), shared.slurm);
            why::queue_anew(
                &Engine { adjust: false, suggest: false, ..Engine::new(&cluster) },
                &job,
                &mut answer,
            )?;
        }
        self.answered.borrow_mut().insert(job.number, answer.clone());
        Ok(answer)
    }

    /// From the accounts, where there are some to ask.
    fn ended(&self, id: &str) -> Result<Vec<Why>, Failure> {
        let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit() || b"_+".contains(&byte));
        if self.shared.site.is_some() || !self.site.config.accounting_storage || !is_id {
            return Ok(Vec::new());
        }
        let live = Live::new(None, self.shared.patience(), false).map_err(Failure::new)?;
        let jobs = live.past_job(id, &["--allocations", "--format", sacct::FORMAT]).map_err(Failure::new)?;
        let usage = live.past_job(id, &["--noheader", "--format", USE_FORMAT]).map_err(Failure::new)?;
        let idle = Site { load: None, ..self.site.clone() };
        let cluster = Cluster::unfiltered(idle.into(), self.shared.slurm);
        let mut answers = replay::review(&self.shared.engine(&cluster)?, &jobs, &usage);
        answers.retain(|answer| answer.state != "pending");
        Ok(answers)
    }

    fn missing(&self, id: &str) -> Failure {
        match self.site.load.as_ref().is_some_and(|load| load.all_jobs) {
            true if self.shared.site.is_none() && self.site.config.accounting_storage => Failure::new(
                format!("there is no job `{id}` in the queue, nor in the accounts that you may see"),
            ),
            true => Failure::new(format!("there is no job `{id}` in the queue"))
                .help("Slurm forgets a job soon after it ends; `sacct` may still know it"),
            false => Failure::new(format!("there is no job `{id}` among those that can be seen"))
                .help("the snapshot has no jobs.txt, or PrivateData hides other users' jobs"),
        }
    }
}
