//! Follows a script from its top, keeping track of its variables and of the steps in the background.

use std::ops::Range;

use super::ask::{Ask, is_typed};
use super::inherit::{self, Environment};
use super::pick::Pool;
use super::shell::{self, Block, Event, Run};
use super::words::EXPANSION;
use super::{Job, Launch, Obstacle, Refusal, Resource, Step, Verdict};
use crate::model::StepDoubt;
use crate::request::{Command, Located, Opt, Place, Request, Submission, Unseen};
use crate::slurm::NodeSet;

const MOST_EVENTS: usize = 20_000;
/// Each step looks at each node of the job.
const MOST_VISITS: usize = 2_000_000;
/// Copies of a step in a loop are tried for the first steps only, and only so many.
const MOST_LOOPED_STEPS: usize = 64;
const MOST_COPIES: u32 = 16;

/// These make srun do something else than start a step by the usual rules.
const NOT_MODELLED: [Opt; 9] = [
    Opt::Jobid,
    Opt::HetGroup,
    Opt::Nodefile,
    Opt::NoAllocate,
    Opt::Interactive,
    Opt::ExternalLauncher,
    Opt::TestOnly,
    Opt::Async,
    Opt::Constraint,
];

struct Walk<'a> {
    job: &'a Job<'a>,
    pool: Pool<'a>,
    held: NodeSet,
    env: Environment,
    /// The script unsets variables that it does not name.
    env_unknown: bool,
    steps: Vec<Step>,
    /// The steps in the background, by their position in `steps`.
    running: Vec<(usize, Ask)>,
    /// There may be others, or some of those may have ended.
    unsure: bool,
    blocks: Vec<Entered>,
}

/// A block, and how things stood before it.
struct Entered {
    block: Block,
    steps: usize,
    running: usize,
    unsure: bool,
}

pub(super) fn steps(job: &Job<'_>, script: &[u8]) -> Vec<Step> {
    let mut lines = Lines { script, line: 1, start: 0, counted: 0 };
    if !shell::is_shell(script) {
        let at = memchr::memmem::find(script, b"srun").unwrap_or(0);
        return vec![lines.step(at..at + "srun".len(), Verdict::Unchecked(StepDoubt::Language))];
    }
    let pool = Pool::new(job);
    let most_steps = (MOST_VISITS / pool.nodes.len().max(1)).clamp(1, MOST_EVENTS / 4);
    let mut walk = Walk {
        job,
        held: pool.nodes.iter().map(|node| node.id).collect(),
        pool,
        env: inherit::environment(job),
        env_unknown: false,
        steps: Vec::new(),
        running: Vec::new(),
        unsure: false,
        blocks: Vec::new(),
    };
    let events = shell::events(script, MOST_EVENTS);
    // Where the steps that are not followed begin.
    let mut rest = (events.len() >= MOST_EVENTS).then_some(script.len() - 1..script.len());
    for event in events {
        match event {
            Event::Run(run) if walk.steps.len() == most_steps => {
                rest = Some(run.span);
                break;
            }
            Event::Run(run) => {
                let verdict = walk.run(&run).unwrap_or_else(|doubt| {
                    walk.unsure |= run.background;
                    Verdict::Unchecked(doubt)
                });
                walk.steps.push(lines.step(run.span, verdict));
            }
            Event::Set(name, value) => walk.set(name, value),
            Event::Wait { all: true } => walk.end_background(),
            Event::Wait { all: false } => walk.unsure |= !walk.running.is_empty(),
            Event::Enter(block) => walk.enter(block),
            Event::Leave => walk.leave(),
        }
    }
    walk.steps.extend(rest.map(|span| lines.step(span, Verdict::Unchecked(StepDoubt::TooMany))));
    walk.steps
}

impl Walk<'_> {
    fn set(&mut self, name: String, value: Option<String>) {
        self.env_unknown |= name.contains(EXPANSION);
        if !Opt::is_variable(&name, Command::Srun, self.job.release) {
            return;
        }
        match value {
            _ if !self.blocks.is_empty() => self.env.insert(name, EXPANSION.into()),
            Some(value) => self.env.insert(name, value),
            None => self.env.remove(&name),
        };
    }

    fn end_background(&mut self) {
        self.pool.release_all();
        self.running.clear();
        self.unsure = false;
    }

    fn enter(&mut self, block: Block) {
        self.blocks.push(Entered {
            block,
            steps: self.steps.len(),
            running: self.running.len(),
            unsure: self.unsure,
        });
        self.unsure |= block == Block::Function;
    }

    fn leave(&mut self) {
        let Some(before) = self.blocks.pop() else { return };
        if let [(at, ask)] = self.running.as_slice()
            && (before.block == Block::Loop && *at >= before.steps && !self.unsure)
            && *at < MOST_LOOPED_STEPS
            && let Verdict::Runs(launch) = &mut self.steps[*at].verdict
        {
            launch.copies_at_a_time =
                copies(self.pool.clone(), ask, self.job.allocation.tasks / launch.tasks.max(1));
        }
        let started = self.running.last().is_some_and(|(at, _)| *at >= before.steps);
        let stays_unsure =
            self.unsure && (before.block != Block::Function || self.steps.len() > before.steps);
        self.unsure = before.unsure || stays_unsure || started || self.running.len() != before.running;
    }

    fn read(&self, run: &Run) -> Result<Request, StepDoubt> {
        let request = self.job.request;
        if request.components() > 1 {
            return Err(StepDoubt::Heterogeneous);
        }
        let args = run.args.clone().filter(|_| !self.env_unknown).ok_or(StepDoubt::Shell)?;
        // These describe the job that the script was submitted from, if any.
        let stale = ["SLURM_JOB_ID", "SLURM_CONSTRAINT"];
        let own: Environment = run.env.iter().cloned().collect();
        let inherited =
            self.env.iter().filter(|(name, _)| !stale.contains(&name.as_str()) && !own.contains_key(*name));
        let mut env: Vec<_> = inherited.map(|(name, value)| (name.clone(), value.clone())).collect();
        env.extend(own);
        let submission = Submission { command: Command::Srun, args, env, ..Submission::default() };
        let srun = Request::read(submission, request.dialect().clone());
        if depends_on_shell(&srun) {
            return Err(StepDoubt::Shell);
        }
        let arbitrary =
            srun.value(0, Opt::Distribution).is_some_and(|spread| spread.starts_with("arbitrary"));
        let odd = srun.options().any(|given| NOT_MODELLED.contains(&given.option));
        if odd
            || arbitrary
            || srun.only_prints()
            || srun.components() > 1
            || !srun.unseen().iter().all(is_harmless)
        {
            return Err(StepDoubt::Options);
        }
        Ok(srun)
    }

    fn run(&mut self, run: &Run) -> Result<Verdict, StepDoubt> {
        let srun = self.read(run)?;
        let ask = match Ask::of(&srun, self.job, &self.held) {
            Ok(ask) => ask,
            Err(Obstacle::Refused(Refusal::Options(error))) if error.what.is_own_limit() => {
                return Err(StepDoubt::Options);
            }
            Err(obstacle) => return Ok(obstacle.into()),
        };
        let alone = |pool: &Pool<'_>| {
            let mut pool = pool.clone();
            pool.release_all();
            pool.try_start(&ask).err()
        };
        if self.unsure {
            return alone(&self.pool).map(Verdict::from).ok_or(StepDoubt::Neighbours);
        }
        match (self.pool.try_start(&ask), self.running.first()) {
            (Ok(started), _) => {
                let (tasks, nodes) = (started.tasks, started.nodes.len() as u32);
                let meant = self.tasks_meant(&srun, nodes).filter(|&meant| meant < tasks);
                self.pool.record(started, run.background);
                if run.background {
                    self.running.push((self.steps.len(), ask));
                }
                Ok(Verdict::Runs(Launch { tasks, nodes, meant, copies_at_a_time: None }))
            }
            (Err(Obstacle::Waits(resource)), Some(&(first, _))) => {
                let verdict = match alone(&self.pool) {
                    Some(Obstacle::Waits(resource)) => Verdict::Hangs(resource),
                    _ => Verdict::Waits { resource, behind: self.steps[first].line },
                };
                // By the time that it has run, it has outlasted the others, or some of them.
                match (run.background, self.running.len()) {
                    (true, _) => {}
                    (false, 1) => self.end_background(),
                    (false, _) => self.unsure = true,
                }
                Ok(verdict)
            }
            (Err(obstacle), _) => Ok(obstacle.into()),
        }
    }

    /// How many tasks the user would say that the line starts. `None` where GPUs decide.
    fn tasks_meant(&self, srun: &Request, nodes: u32) -> Option<u32> {
        let typed = |option| srun.value(0, option).filter(|_| is_typed(srun, option))?.parse::<u32>().ok();
        let per_node = |each: u32| each.saturating_mul(nodes);
        let desc = self.job.desc;
        let by_gpus = desc.ntasks_per_tres.is_some() || is_typed(srun, Opt::NtasksPerGpu);
        let by_job = desc.num_tasks.get().or(desc.ntasks_per_node.map(per_node)).unwrap_or(nodes);
        typed(Opt::Ntasks).or(typed(Opt::NtasksPerNode).map(per_node)).or((!by_gpus).then_some(by_job))
    }
}

/// How many copies of a running step fit, if that is fewer than `wanted` and not for want of CPUs.
fn copies(mut pool: Pool<'_>, ask: &Ask, wanted: u32) -> Option<(u32, Resource)> {
    for running in 1..wanted.min(MOST_COPIES) {
        match pool.try_start(ask) {
            Ok(started) => pool.record(started, true),
            Err(Obstacle::Waits(resource)) if resource != Resource::Cpus => return Some((running, resource)),
            Err(_) => break,
        }
    }
    None
}

impl From<Obstacle> for Verdict {
    /// With no other step running, a wait has no end.
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Waits(resource) => Self::Hangs(resource),
            Obstacle::Refused(refusal) => Self::Refused(refusal),
        }
    }
}

fn is_harmless(unseen: &Located<Unseen>) -> bool {
    !matches!(unseen.what, Unseen::HostFile(_))
}

/// What the shell fills in is harmless only in the program's arguments, in the middle of its path, and
/// in the values of options that name files or jobs.
fn depends_on_shell(srun: &Request) -> bool {
    let args = &srun.submission().args;
    let operand = srun.operand().unwrap_or(args.len());
    let could_be_options =
        args.get(operand).is_some_and(|word| word.starts_with(EXPANSION) && !word.contains('/'));
    let mut open = args[..operand].iter().filter(|word| word.contains(EXPANSION)).count();
    for given in
        srun.options().filter(|given| given.value.as_ref().is_some_and(|value| value.contains(EXPANSION)))
    {
        match given.option {
            Opt::Output
            | Opt::Error
            | Opt::Input
            | Opt::JobName
            | Opt::Chdir
            | Opt::Export
            | Opt::Comment => {
                open = open.saturating_sub(matches!(given.place, Place::Arguments(_)).into());
            }
            _ => return true,
        }
    }
    could_be_options || open > 0
}

/// Finds the lines of places that come in order.
struct Lines<'a> {
    script: &'a [u8],
    line: usize,
    start: usize,
    counted: usize,
}

impl Lines<'_> {
    fn step(&mut self, span: Range<usize>, verdict: Verdict) -> Step {
        for feed in memchr::memchr_iter(b'\n', self.script.get(self.counted..span.start).unwrap_or_default())
        {
            (self.line, self.start) = (self.line + 1, self.counted + feed + 1);
        }
        self.counted = span.start;
        let place =
            Place::Script { line: self.line, column: span.start.saturating_sub(self.start) + 1, span };
        Step { line: self.line, place, verdict }
    }
}
