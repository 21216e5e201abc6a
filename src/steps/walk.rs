//! Takes a script's steps in the order in which they start, keeping track of those in the background.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ask::{Ask, is_typed};
use super::calls::may_start_steps;
use super::inherit::{Environment, StartingShell};
use super::line::{self, Lines};
use super::pick::StepPool;
use super::shell::variables::{ShellText, THIS_HOST};
use super::shell::{self, Block, Event, Invocation, SrunCall};
use super::{JudgedStep, Launch, RunningJob, StepFate, StepObstacle, StepRefusal, StepResource};
use crate::model::StepDoubt;
use crate::request::{Opt, PerTask, Request, TypedAt};
use crate::slurm::NodeSet;

const MOST_STEPS: usize = 5000;
/// Each step looks at each node of the job.
const MOST_VISITS: usize = 2_000_000;
/// Copies of a step in a loop are tried for the first steps only, and only so many.
const MOST_LOOPED_STEPS: usize = 64;
const MOST_COPIES: u32 = 16;

struct Walk<'a> {
    job: &'a RunningJob<'a>,
    pool: StepPool<'a>,
    held: NodeSet,
    env: Environment,
    steps: Vec<JudgedStep>,
    /// The position in `steps` of each site.
    sites: FxHashMap<u64, usize>,
    /// The steps in the background, by their position in `steps`.
    running: Vec<(usize, Ask)>,
    /// There may be others, or some of those may have ended.
    unsure: bool,
    blocks: Vec<Entered<'a>>,
    /// No step was running before the block that was left last.
    was_clear: bool,
    /// The step whose tasks run the present commands.
    within: Option<Outer>,
    /// The line that was read last under `env`. The next often differs only in its program's arguments.
    last: Option<(Invocation, Asked)>,
}

/// A block, and how things stood before it.
struct Entered<'a> {
    block: Block,
    steps: usize,
    running: usize,
    unsure: bool,
    /// Another branch may have run in its place, and left steps running.
    has_rival: bool,
    /// What is put back after the commands of a step.
    outside: Option<(StepPool<'a>, Environment, Option<Outer>)>,
}

#[derive(Clone, Copy)]
struct Outer {
    line: usize,
    /// It starts, and its tasks run the commands themselves.
    is_known: bool,
    /// It has one task, and it is known what that inherits.
    is_plain: bool,
}

/// What one way of a line asks for, or why it gets nothing.
#[derive(Clone)]
struct Asked {
    srun: Request,
    ask: Result<Ask, StepObstacle>,
}

pub(super) fn steps(job: &RunningJob<'_>, script: &[u8]) -> Vec<JudgedStep> {
    let mut lines = Lines::new(script);
    let mut unchecked = |span, doubt| JudgedStep::new(lines.find(span), StepFate::Unchecked(doubt));
    if !shell::is_shell(script) {
        let at = memchr::memmem::find(script, b"srun").unwrap_or(0);
        return vec![unchecked(at..at + "srun".len(), StepDoubt::Language)];
    }
    let start = StartingShell::new(job.request, Some(job));
    let events = shell::events(script, &|name| start.variable(name));
    let pool = StepPool::new(job);
    let mut left = (MOST_VISITS / pool.nodes.len().max(1)).clamp(1, MOST_STEPS);
    let mut walk = Walk {
        job,
        held: pool.nodes.iter().map(|node| node.id).collect(),
        pool,
        env: start.inherited,
        steps: Vec::new(),
        sites: FxHashMap::default(),
        running: Vec::new(),
        unsure: false,
        blocks: Vec::new(),
        was_clear: false,
        within: None,
        last: None,
    };
    let mut lines = Lines::new(script);
    for (at, event) in events.iter().enumerate() {
        match event {
            Event::Run(run) if left == 0 => {
                walk.steps.push(unchecked(run.span.clone(), StepDoubt::TooMany));
                break;
            }
            Event::Run(run) => {
                left -= 1;
                let inner = if let Some(Event::Enter(Block::Step { program })) = events.get(at + 1) {
                    Some(*program)
                } else {
                    None
                };
                walk.run(run, lines.find(run.span.clone()), inner);
            }
            Event::GaveUp => walk.steps.push(unchecked(script.len() - 1..script.len(), StepDoubt::TooMany)),
            Event::Wait { all: true } if walk.within.is_none() => walk.end_background(),
            Event::Wait { .. } => walk.unsure |= !walk.running.is_empty(),
            // The step before has entered it.
            Event::Enter(Block::Step { .. }) | Event::Program(_) => {}
            Event::Enter(block) => walk.enter(*block),
            Event::Leave => walk.leave(),
        }
    }
    walk.steps
}

impl<'a> Walk<'a> {
    fn end_background(&mut self) {
        self.pool.release_all();
        self.running.clear();
        self.unsure = false;
    }

    fn enter(&mut self, block: Block) {
        let has_rival = block == Block::Otherwise && self.was_clear && self.unsure;
        if has_rival {
            self.end_background();
        }
        let (steps, running) = (self.steps.len(), self.running.len());
        self.blocks.push(Entered { block, steps, running, unsure: self.unsure, has_rival, outside: None });
        self.unsure |= block == Block::Anytime;
    }

    fn leave(&mut self) {
        let Some(before) = self.blocks.pop() else { return };
        if let Some(outside) = before.outside {
            (self.pool, self.env, self.within) = outside;
            self.last = None;
            // Inside a step in the background, they may go on.
            self.unsure = before.unsure || (self.steps.len() > before.steps && before.running > 0);
            return self.running.truncate(before.running);
        }
        if let [(at, ask)] = self.running.as_slice()
            && (before.block == Block::Loop && *at >= before.steps && !self.unsure)
            && *at < MOST_LOOPED_STEPS
            && let StepFate::Runs(launch) = &mut self.steps[*at].verdict
        {
            launch.copies_at_a_time =
                copies(self.pool.clone(), ask, self.job.allocation.tasks / launch.tasks.max(1));
        }
        let started = self.running.last().is_some_and(|(at, _)| *at >= before.steps);
        let stays_unsure = self.unsure && before.block != Block::Anytime;
        self.was_clear = before.running == 0 && !before.unsure;
        self.unsure = before.unsure
            || before.has_rival
            || stays_unsure
            || started
            || self.running.len() != before.running;
    }

    fn ask(&mut self, way: &Invocation) -> Result<Asked, StepDoubt> {
        let is_host = |word: &ShellText| word.ends_with(THIS_HOST);
        if way.args.iter().any(is_host) && self.within.is_none() {
            let first = self.job.site.nodes.host_list(&self.held.iter().take(1).collect()).to_string();
            let args = way.args.iter().map(|word| word.replace(THIS_HOST, &first).into()).collect();
            return self.ask(&Invocation { args, env: way.env.clone() });
        }
        // After a `:` come the options of another component.
        let is_alike = |(last, _): &&(Invocation, Asked)| {
            way.env == last.env && way.args.starts_with(&last.args) && way.args.iter().all(|word| word != ":")
        };
        if let Some((_, asked)) = self.last.as_ref().filter(is_alike) {
            return Ok(asked.clone());
        }
        let srun = line::settled(line::read(way, &self.env, self.job.request.dialect()))?;
        match Ask::of(&srun, self.job, &self.held) {
            Err(StepObstacle::Refused(StepRefusal::Options(error))) if error.what.is_own_limit() => {
                Err(StepDoubt::Options)
            }
            ask => {
                let asked = Asked { srun, ask };
                let program = asked.srun.operand().filter(|_| asked.ask.is_ok());
                let words = program.and_then(|program| way.args.get(..=program));
                self.last = words
                    .map(|words| (Invocation { args: words.to_vec(), env: way.env.clone() }, asked.clone()));
                Ok(asked)
            }
        }
    }

    /// A line that may have several sets of words is judged if they all ask for the same.
    fn ask_every_way(&mut self, run: &SrunCall) -> Result<Asked, StepDoubt> {
        if self.job.request.components() > 1 {
            return Err(StepDoubt::Heterogeneous);
        }
        let (first, others) = run.ways.split_first().ok_or(StepDoubt::Shell)?;
        let asked = self.ask(first)?;
        for other in others {
            if self.ask(other)?.ask != asked.ask {
                return Err(StepDoubt::Shell);
            }
        }
        Ok(asked)
    }

    /// `inner` is where among its words the commands begin that follow it as a block.
    fn run(&mut self, run: &SrunCall, (line, place): (usize, TypedAt), inner: Option<usize>) {
        let at = *self.sites.entry(run.site).or_insert(self.steps.len());
        self.unsure |= run.takes_turns;
        let asked = self.ask_every_way(run);
        let before = inner.map(|_| self.pool.clone());
        let verdict = match &asked {
            Ok(Asked { srun, ask: Ok(ask) }) => self.start(srun, ask, at, run.is_background, inner.is_some()),
            Ok(Asked { ask: Err(obstacle), .. }) => obstacle.clone().into(),
            Err(doubt) => StepFate::Unchecked(*doubt),
        };
        let verdict = match (self.within, verdict) {
            (Some(Outer { is_known: true, .. }), inside @ StepFate::Inside { .. }) => inside,
            (Some(Outer { is_plain: false, .. }), _) => StepFate::Unchecked(StepDoubt::Neighbours),
            (_, verdict) => verdict,
        };
        self.unsure |= run.is_background && matches!(verdict, StepFate::Unchecked(_));
        let srun = asked.ok().map(|asked| asked.srun);
        // `srun rm -rf x &` is likely to have ended when the next step starts.
        let program = srun.as_ref().and_then(|srun| srun.submission().args.get(srun.operand()?));
        self.unsure |=
            run.is_background && program.is_some_and(|name| matches!(&**name, "rm" | "mkdir" | "hostname"));
        if let Some((program, before)) = inner.zip(before) {
            let after = if run.is_background { self.pool.clone() } else { before };
            self.enter_step(srun.as_ref(), &verdict, line, program, after);
        }
        let starts_more =
            run.ways.iter().flat_map(|way| &way.args).any(|word| may_start_steps(word.as_bytes()));
        let step = JudgedStep {
            site: run.site,
            words: (!starts_more).then(|| FxBuildHasher.hash_one(&run.ways)),
            unset: run.unset.as_deref().map(str::to_owned),
            inherited: srun.filter(|_| verdict.fails()).as_ref().map(inherited).unwrap_or_default(),
            ..JudgedStep::new((line, place), verdict)
        };
        match self.steps.get_mut(at) {
            Some(first) => add_round(first, step, self.running.len() as u32, self.job.allocation.tasks),
            None => self.steps.push(step),
        }
    }

    /// A step's tasks have its counts in their variables, and an srun among them inherits those.
    fn enter_step(
        &mut self,
        srun: Option<&Request>,
        verdict: &StepFate,
        line: usize,
        program: usize,
        after: StepPool<'a>,
    ) {
        let (steps, running, block) = (self.steps.len() + 1, self.running.len(), Block::Step { program });
        let outside = Some((after, self.env.clone(), self.within));
        self.blocks.push(Entered { block, steps, running, unsure: self.unsure, has_rival: false, outside });
        let mut outer = Outer { line, is_known: false, is_plain: false };
        if let (Some(srun), StepFate::Runs(launch)) = (srun, verdict) {
            let is_plain = |option| {
                use Opt::*;
                line::is_beside_the_point(option)
                    || [Ntasks, Nodes, CpusPerTask, Exact, Overlap, Mem].contains(&option)
            };
            outer.is_known = srun.operand() == Some(program);
            outer.is_plain = outer.is_known
                && launch.tasks == 1
                && srun.options().all(|given| is_plain(given.option) || !is_typed(srun, given.option));
            self.env.insert("SLURM_NTASKS".into(), launch.tasks.to_string());
            if let Some(cpus) = srun.value(0, Opt::CpusPerTask).and_then(|cpus| cpus.parse::<u32>().ok()) {
                self.env.insert("SLURM_CPUS_PER_TASK".into(), cpus.to_string());
                if let Some(list) = self.env.get_mut("SLURM_TRES_PER_TASK") {
                    let mut each = PerTask::parse(list);
                    each.set("cpu", cpus.into(), self.job.release);
                    *list = each.into_text().unwrap_or_default();
                }
            }
        }
        (self.within, self.last) = (Some(outer), None);
    }

    fn start(
        &mut self,
        srun: &Request,
        ask: &Ask,
        at: usize,
        in_background: bool,
        has_inner: bool,
    ) -> StepFate {
        let alone = |pool: &StepPool<'_>| {
            let mut pool = pool.clone();
            pool.release_all();
            pool.try_start(ask).err()
        };
        if self.unsure {
            return alone(&self.pool).map_or(StepFate::Unchecked(StepDoubt::Neighbours), StepFate::from);
        }
        match (self.pool.try_start(ask), self.running.first(), self.within) {
            (Ok(started), ..) => {
                let (tasks, nodes) = (started.tasks, started.nodes.len() as u32);
                let meant = self.tasks_meant(srun, nodes).filter(|&meant| meant < tasks);
                self.pool.record(started, in_background || has_inner);
                if in_background {
                    self.running.push((at, ask.clone()));
                }
                StepFate::Runs(Launch { tasks, nodes, meant, copies_at_a_time: None })
            }
            (Err(StepObstacle::Waits(resource)), None, Some(outer)) => {
                StepFate::Inside { resource, outer: outer.line }
            }
            (Err(StepObstacle::Waits(_)), Some(_), Some(_)) => StepFate::Unchecked(StepDoubt::Neighbours),
            (Err(StepObstacle::Waits(resource)), Some(&(first, _)), None) => {
                let verdict = match (alone(&self.pool), self.steps.get(first)) {
                    (Some(StepObstacle::Waits(resource)), _) => StepFate::Hangs(resource),
                    (_, first) => StepFate::Waits { resource, behind: first.map_or(0, |first| first.line) },
                };
                // By the time that it has run, it has outlasted the others, or some of them.
                match (in_background, self.running.len()) {
                    (true, _) => {}
                    (false, 1) => self.end_background(),
                    (false, _) => self.unsure = true,
                }
                verdict
            }
            (Err(obstacle), ..) => obstacle.into(),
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
fn copies(mut pool: StepPool<'_>, ask: &Ask, wanted: u32) -> Option<(u32, StepResource)> {
    for running in 1..wanted.min(MOST_COPIES) {
        match pool.try_start(ask) {
            Ok(started) => pool.record(started, true),
            Err(StepObstacle::Waits(resource)) if resource != StepResource::Cpus => {
                return Some((running, resource));
            }
            Err(_) => break,
        }
    }
    None
}

impl From<StepObstacle> for StepFate {
    /// With no other step running, a wait has no end.
    fn from(obstacle: StepObstacle) -> Self {
        match obstacle {
            StepObstacle::Waits(resource) => Self::Hangs(resource),
            StepObstacle::Refused(refusal) => Self::Refused(refusal),
        }
    }
}

/// The variables that act as options, as `NAME=value`.
fn inherited(srun: &Request) -> Vec<(Opt, String)> {
    let prevailing = srun.options().filter(|given| srun.given(0, given.option) == Some(given));
    let named = prevailing.filter_map(|given| match (&given.place, &given.value) {
        (TypedAt::Variable(name), Some(value)) => Some((given.option, format!("{name}={value}"))),
        _ => None,
    });
    named.collect()
}

/// A line in a loop has one entry: that of its first round, unless a later one fares worse. That more copies
/// than the job has tasks for take turns is what such a loop is for.
fn add_round(first: &mut JudgedStep, round: JudgedStep, running: u32, job_tasks: u32) {
    first.words = first.words.zip(round.words).map(|both| FxBuildHasher.hash_one(both));
    match (&mut first.verdict, &round.verdict) {
        (StepFate::Runs(launch), StepFate::Waits { resource, .. }) => {
            if *resource != StepResource::Cpus && running < job_tasks / launch.tasks.max(1) {
                launch.copies_at_a_time.get_or_insert((running, resource.clone()));
            }
        }
        (_, StepFate::Runs(_) | StepFate::Unchecked(StepDoubt::Neighbours)) => {}
        (verdict, _) if verdict.fails() => {}
        _ => *first = JudgedStep { words: first.words, ..round },
    }
}
