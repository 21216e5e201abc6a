//! `sfit why`: what holds a job that is in the queue, or how one fared that has left it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use super::cluster::{Depth, Live, identity};
use super::output::{self, Failure, Format, Status};
use super::shared::Shared;
use crate::engine::Engine;
use crate::engine::why::{self, Backlog, Chains};
use crate::predict::Cluster;
use crate::replay::{self, USE_FORMAT, sacct};
use crate::report::Verdict;
use crate::report::text::Text;
use crate::report::why::{Update, Why};
use crate::report::words::count;
use crate::site::{JobState, QueuedJob, Site};

/// Each answer looks at the whole queue, so only so many of the jobs that one job waits for get one.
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
    let asker =
        Asker { site: &site, jobs: &load.jobs, shared, spare: Cell::default(), answered: RefCell::default() };
    let named = args.jobs.iter().flat_map(|list| list.split(','));
    let mut questions: Vec<(&str, Vec<&QueuedJob>)> = named.map(|id| (id, Vec::new())).collect();
    let mut last_word = String::new();
    if questions.is_empty() {
        let user = shared
            .user(&site)
            .name
            .ok_or_else(|| Failure::new("give a job's id, or a user with `--user`"))?;
        let Backlog { kinds, left_out } = Backlog::of(&load.jobs, &user);
        if kinds.is_empty()
            && !load.all_jobs
            && site.origin.user.as_ref().and_then(|it| it.name.as_ref()) != Some(&user)
        {
            return Err(Failure::new(format!("the jobs of {user} cannot be seen")));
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
                    output::print_json(&why::alike(&site, &answer, job))?;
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

struct Asker<'s> {
    site: &'s Site,
    jobs: &'s [QueuedJob],
    shared: &'s Shared,
    /// A copy of the site, which each answer takes apart and puts together again.
    spare: Cell<Option<Site>>,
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
        let components = why::components(self.jobs, job);
        for &component in &components {
            let mut answer = self.alone(component)?;
            self.follow_dependency(component, &mut answer);
            answers.push(answer);
        }
        if components.len() > 1 && job.state == JobState::Pending {
            let mut site = self.site.clone();
            components.iter().for_each(|component| drop(why::rewind(&mut site, component)));
            let together = |cluster: &Cluster| {
                let engine = Engine { adjust: false, ..self.shared.engine(cluster)? };
                why::hold_together(&engine, &components, &mut answers)?;
                why::confirm_together(cluster.model(), &components, &mut answers);
                Ok::<_, Failure>(())
            };
            self.on(site, together).0?;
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
        let (shared, mut job) = (self.shared, job.clone());
        let mut site = self.spare.take().unwrap_or_else(|| self.site.clone());
        let (owner, mut own_accounts) = (job.user.name.clone(), None);
        if shared.site.is_none()
            && owner.is_some()
            && owner != shared.user(&site).name
            && site.config.accounting_storage
        {
            let theirs = Shared { user: owner, ..shared.clone() }.ask_cluster(Depth::Configuration)?;
            own_accounts = Some(mem::replace(&mut site.accounting, theirs.accounting));
        }
        let known = site.origin.user.clone().filter(|caller| caller.name == job.user.name);
        job.user = identity::complete(known.unwrap_or(job.user), &site, shared.patience());
        let mut behind = why::rewind(&mut site, &job);
        let (answer, mut site) =
            self.on(site, |rewound| why::explain(&mut shared.engine(rewound)?, &job).map_err(Failure::from));
        let mut answer = answer?;
        let itself: Vec<_> = behind.extract_if(.., |other| other.number == job.number).collect();
        self.put_back(&mut site, behind);
        if !answer.fixes.is_empty() {
            site = self.find_new_places(site, &job, &mut answer)?;
        }
        site.load.iter_mut().for_each(|load| load.jobs.extend_from_slice(&itself));
        site.accounting = own_accounts.unwrap_or(site.accounting);
        self.spare.set(Some(site));
        self.answered.borrow_mut().insert(job.number, answer.clone());
        Ok(answer)
    }

    /// Predicts again each update that costs the job its place. The site has every job but this one.
    fn find_new_places(&self, site: Site, job: &QueuedJob, answer: &mut Why) -> Result<Site, Failure> {
        let anew = |cluster: &Cluster, fix: &mut Update| {
            why::queue_anew(&Engine { adjust: false, suggest: false, ..Engine::new(cluster) }, job, fix)
        };
        let had_wait = answer.fixes.iter().any(|fix| fix.verdict == Verdict::Waits);
        let (sinking, mut site) = self.on(site, |cluster| {
            let mut requeued = answer.fixes.iter_mut().filter(|fix| why::loses_place(fix));
            requeued
                .try_for_each(|fix| anew(cluster, fix))
                .map(|()| why::sinking(cluster.model(), job, answer))
        });
        for (index, sunk) in sinking?.into_iter().rev() {
            if answer.verdict == Some(Verdict::Waits)
                && why::is_passed(&site, job, &sunk, &answer.fixes[index])
            {
                answer.fixes.remove(index);
                continue;
            }
            let queued;
            let behind = why::rewind(&mut site, &sunk);
            (queued, site) = self.on(site, |cluster| anew(cluster, &mut answer.fixes[index]));
            self.put_back(&mut site, behind);
            queued?;
        }
        // A job that only waits gains nothing by a change after which it waits too.
        if answer.verdict == Some(Verdict::Waits) && !had_wait {
            answer.fixes.retain(|fix| fix.verdict == Verdict::Runs);
        }
        Ok(site)
    }

    /// Undoes [`why::rewind`].
    fn put_back(&self, site: &mut Site, mut behind: Vec<QueuedJob>) {
        site.load.iter_mut().for_each(|load| load.jobs.append(&mut behind));
        site.config.priority_multifactor = self.site.config.priority_multifactor;
    }

    /// Lends the site to a cluster for one question.
    fn on<T>(&self, site: Site, ask: impl FnOnce(&Cluster) -> T) -> (T, Site) {
        let site = Arc::new(site);
        let answer = ask(&Cluster::unfiltered(site.clone(), self.shared.slurm));
        (answer, Arc::unwrap_or_clone(site))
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
