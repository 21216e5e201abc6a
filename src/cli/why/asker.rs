//! Answers for one job after another, on a copy of the site whose queue is wound back to each.

use std::collections::HashMap;
use std::sync::Arc;

use crate::cli::cluster::{Depth, Live, identity};
use crate::cli::output::Failure;
use crate::cli::shared::Shared;
use crate::engine::Engine;
use crate::engine::why::{self, Chains};
use crate::job::User;
use crate::predict::Cluster;
use crate::replay::{self, USE_FORMAT, sacct};
use crate::report::Verdict;
use crate::report::why::{Update, Why};
use crate::site::{JobState, QueuedJob, Site};

pub const HIDDEN_JOBS: &str = "the snapshot has no jobs.txt, or PrivateData hides other users' jobs";
/// Each answer looks at the whole queue, so only so many of the jobs that one job waits for get one.
const MOST_AWAITED: usize = 20;

pub struct Asker<'s> {
    site: &'s Site,
    jobs: &'s [Arc<QueuedJob>],
    shared: &'s Shared,
    /// The copy, which is made when it is first changed. Each answer puts back the jobs that it took out.
    scratch: Arc<Site>,
    /// Whose accounts the copy has, if not the caller's.
    accounts_of: Option<String>,
    /// Of each job alone, by its number: many jobs may wait for the same one.
    answered: HashMap<u32, Why>,
}

impl<'s> Asker<'s> {
    pub fn new(site: &'s Arc<Site>, jobs: &'s [Arc<QueuedJob>], shared: &'s Shared) -> Self {
        Self { site, jobs, shared, scratch: site.clone(), accounts_of: None, answered: HashMap::new() }
    }

    /// One for each component of a heterogeneous job.
    pub fn answers(&mut self, id: &str) -> Result<Vec<Why>, Failure> {
        let (found, shared) = (why::find(self.site, id), self.shared);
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
            let owner = self.become_owner(job)?;
            self.rewound(&components, |cluster| {
                let engine = Engine { adjust: false, ..shared.engine(cluster)? };
                why::judge_together(&engine, &components, &owner, &mut answers).map_err(Failure::from)
            })?;
        }
        why::share_worst_fate(&mut answers);
        answers.retain(|answer| !id.contains('+') || answer.job == job.id);
        Ok(answers)
    }

    fn follow_dependency(&mut self, job: &'s QueuedJob, answer: &mut Why) {
        if job.state != JobState::Pending || job.desc.dependency.is_none() {
            return;
        }
        let (jobs, mut met) = (self.jobs, HashMap::<u32, Option<Why>>::new());
        let is_stuck = |other: &QueuedJob| {
            // In a long chain, the start is where the trouble is likeliest.
            let is_asked = met.len() < MOST_AWAITED || why::is_deferred_for_ever(other);
            let ask = || is_asked.then(|| self.alone(other).ok()).flatten();
            met.entry(other.number)
                .or_insert_with(ask)
                .as_ref()
                .is_some_and(|it| it.verdict == Some(Verdict::Blocked))
        };
        let chain = Chains::new(jobs, is_stuck).dead_end(job);
        if let Some(root) = chain.last().and_then(|root| met.remove(&root.number)?) {
            why::add_dead_end(answer, &chain, root);
        }
    }

    /// The job's owner, who may not be the caller. The cluster at hand is then asked for their accounts.
    fn become_owner(&mut self, job: &QueuedJob) -> Result<User, Failure> {
        let (site, shared) = (self.site, self.shared);
        let can_ask = shared.site.is_none() && site.config.accounting_storage;
        let other = job.user.name.clone().filter(|_| can_ask && job.user.name != shared.user(site).name);
        if other != self.accounts_of {
            Arc::make_mut(&mut self.scratch).accounting = match other.clone() {
                None => site.accounting.clone(),
                user => Shared { user, ..shared.clone() }.ask_cluster(Depth::Configuration)?.accounting,
            };
            self.accounts_of = other;
        }
        let known = site.origin.user.as_ref().filter(|caller| caller.name == job.user.name);
        Ok(identity::complete(known.unwrap_or(&job.user).clone(), site, shared.patience()))
    }

    fn alone(&mut self, job: &QueuedJob) -> Result<Why, Failure> {
        if let Some(answer) = self.answered.get(&job.number) {
            return Ok(answer.clone());
        }
        let (shared, job) = (self.shared, QueuedJob { user: self.become_owner(job)?, ..job.clone() });
        let explain =
            |cluster: &Cluster| why::explain(&mut shared.engine(cluster)?, &job).map_err(Failure::from);
        let mut answer = self.rewound(&[&job], explain)?;
        if !answer.fixes.is_empty() {
            let load = Arc::make_mut(&mut self.scratch).load.iter_mut();
            let itself =
                load.flat_map(|load| load.jobs.extract_if(.., |it| it.number == job.number)).collect();
            let placed = self.find_new_places(&job, &mut answer);
            self.put_back(itself);
            placed?;
        }
        self.answered.insert(job.number, answer.clone());
        Ok(answer)
    }

    /// Predicts again each update that costs the job its place. The copy has every job but this one.
    fn find_new_places(&mut self, job: &QueuedJob, answer: &mut Why) -> Result<(), Failure> {
        let anew = |cluster: &Cluster, fix: &mut Update| {
            why::queue_anew(&Engine { adjust: false, suggest: false, ..Engine::new(cluster) }, job, fix)
        };
        let waits = answer.verdict == Some(Verdict::Waits);
        let had_wait = answer.fixes.iter().any(|fix| fix.verdict == Verdict::Waits);
        let sinking = self.rewound(&[], |cluster| {
            let mut requeued = answer.fixes.iter_mut().filter(|fix| why::loses_place(fix));
            requeued
                .try_for_each(|fix| anew(cluster, fix))
                .map(|()| why::sinking(cluster.model(), job, answer))
        });
        for (index, sunk) in sinking?.into_iter().rev() {
            if waits && why::is_passed(&self.scratch, job, &sunk, &answer.fixes[index]) {
                answer.fixes.remove(index);
            } else {
                self.rewound(&[&sunk], |cluster| anew(cluster, &mut answer.fixes[index]))?;
            }
        }
        // A job that only waits gains nothing by a change after which it waits too.
        if waits && !had_wait {
            answer.fixes.retain(|fix| fix.verdict == Verdict::Runs);
        }
        Ok(())
    }

    /// Asks a cluster whose queue has neither these jobs nor any that wait behind one of them.
    fn rewound<T>(&mut self, jobs: &[&QueuedJob], ask: impl FnOnce(&Cluster) -> T) -> T {
        let site = Arc::make_mut(&mut self.scratch);
        let behind = jobs.iter().flat_map(|job| why::rewind(site, job)).collect();
        let answer = ask(&Cluster::unfiltered(self.scratch.clone(), self.shared.slurm));
        self.put_back(behind);
        answer
    }

    /// Undoes [`why::rewind`].
    fn put_back(&mut self, mut jobs: Vec<Arc<QueuedJob>>) {
        let site = Arc::make_mut(&mut self.scratch);
        site.load.iter_mut().for_each(|load| load.jobs.append(&mut jobs));
        site.config.priority_multifactor = self.site.config.priority_multifactor;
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
            false => {
                Failure::new(format!("there is no job `{id}` among those that can be seen")).help(HIDDEN_JOBS)
            }
        }
    }
}
