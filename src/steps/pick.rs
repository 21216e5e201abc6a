//! Which of the job's nodes a step gets.

use super::ask::Ask;
use super::node::{Node, Others};
use super::{RunningJob, StepObstacle, StepRefusal, StepResource};
use crate::job::Memory;
use crate::model::Share;
use crate::site::Unit;

/// The job's nodes in order, with what the steps in the background hold.
#[derive(Clone)]
pub(super) struct StepPool<'a> {
    pub job: &'a RunningJob<'a>,
    pub nodes: Vec<Node<'a>>,
    /// Steps are dealt round the nodes: the next search starts here.
    pub next: usize,
}

/// A node that can take part of the step.
#[derive(Debug, Clone, Copy)]
struct Candidate {
    at: usize,
    cpus: u32,
}

/// What the nodes can offer the step.
#[derive(Default)]
struct StepSurvey {
    candidates: Vec<Candidate>,
    /// What other steps hold that this one could use.
    held_back: Option<StepResource>,
    /// What left a node out, whether or not another step has it.
    lacking: Option<StepResource>,
}

impl<'a> StepPool<'a> {
    pub fn new(job: &'a RunningJob<'a>) -> Self {
        let nodes_of = |share: &'a Share| {
            let class = job.site.nodes.classes.get(share.class);
            share
                .nodes
                .iter()
                .filter_map(move |id| Some(Node { id, share, class: class?, used: Default::default() }))
        };
        let mut nodes: Vec<_> = job.allocation.shares.iter().flat_map(nodes_of).collect();
        nodes.sort_by_key(|node| node.id);
        Self { job, nodes, next: 0 }
    }

    pub fn release_all(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.used = Default::default());
    }

    /// The positions of the step's nodes, in order, and its task count.
    pub fn pick(&self, ask: &Ask) -> Result<(Vec<usize>, u32), StepObstacle> {
        if let (Some(Memory::PerNode(asked)), Some(Memory::PerNode(held @ 1..))) =
            (ask.memory, self.job.allocation.memory)
            && asked > held
        {
            return Err(StepRefusal::Memory { asked, held }.into());
        }
        let StepSurvey { candidates, held_back, lacking } = self.survey(ask)?;
        let waits =
            || StepObstacle::Waits(lacking.clone().or(held_back.clone()).unwrap_or(StepResource::Cpus));
        let (named, rest) = self.in_order(ask, candidates);
        if named.len() < ask.named.as_ref().map_or(0, |named| named.len() as usize) {
            return Err(waits());
        }
        let idle: Vec<_> =
            rest.iter().copied().filter(|candidate| self.nodes[candidate.at].used.steps == 0).collect();

        let tasks = match ask.tasks {
            Some(tasks) => tasks,
            None => self
                .tasks_that_fit(ask, named.iter().chain(if ask.overlap { &rest } else { &idle }))
                .ok_or_else(waits)?,
        };
        let cpus = ask.cpus(tasks.max(1));
        let (least, most) = self.node_range(ask, cpus)?;
        if tasks == 0 {
            return Err(self.too_many(cpus, most));
        } else if named.len() + rest.len() < least {
            return Err(waits());
        }
        let short = cpus.saturating_sub(total(&named));
        let (fewest, wanted) = (least.saturating_sub(named.len()), most.saturating_sub(named.len()));
        let chosen = [idle, rest]
            .into_iter()
            .filter(|nodes| nodes.len() >= fewest)
            .find_map(|nodes| enough(nodes, wanted, short));
        match chosen {
            Some(chosen) => {
                let mut positions: Vec<_> =
                    named.iter().chain(&chosen).map(|candidate| candidate.at).collect();
                positions.sort_unstable();
                Ok((positions, tasks))
            }
            None if held_back.is_some() => Err(waits()),
            None => Err(lacking
                .map_or_else(|| self.too_many(cpus, most), |lacking| StepRefusal::TooLittle(lacking).into())),
        }
    }

    /// The candidates that the step names, and the rest from where the search starts.
    fn in_order(&self, ask: &Ask, mut rest: Vec<Candidate>) -> (Vec<Candidate>, Vec<Candidate>) {
        let is_named = |candidate: &mut Candidate| {
            ask.named.as_ref().is_some_and(|named| named.contains(self.nodes[candidate.at].id))
        };
        let skipped = ask.skipped.unwrap_or(0) as usize;
        rest.retain(|candidate| candidate.at >= skipped);
        let named = rest.extract_if(.., is_named).collect();
        let start = rest.iter().position(|candidate| candidate.at >= self.next).filter(|_| skipped == 0);
        rest.rotate_left(start.unwrap_or(0));
        (named, rest)
    }

    fn survey(&self, ask: &Ask) -> Result<StepSurvey, StepObstacle> {
        let release = self.job.release;
        let mut survey =
            StepSurvey { candidates: Vec::with_capacity(self.nodes.len()), ..StepSurvey::default() };
        let mut without_gres = 0;
        let is_oversized = ask.cpus(ask.tasks.unwrap_or(1)) > self.job.allocation.cpus.into();
        let needs_all = ask.least_nodes as usize == self.nodes.len();
        for (at, node) in self.nodes.iter().enumerate() {
            let mut free = node.free_cpus(ask.others());
            // Beside a step of one CPU in a job of one core, `srun -n2 -c2` then waits, and is not refused.
            if release.spare_threads_seem_free && !ask.overlap {
                free = free.saturating_add(node.used.spare_threads).min(node.share.cpus);
            }
            if free < node.share.cpus {
                survey.held_back.get_or_insert(if ask.whole {
                    StepResource::WholeNodes
                } else {
                    StepResource::Cpus
                });
                free = if ask.whole { 0 } else { free };
            }
            if release.step_counts_usable_threads && !ask.overlap && node.threads_for(ask) < node.threads() {
                free = free / node.threads() * node.threads_for(ask);
            }
            if free == 0 {
                continue;
            }
            let now = node.offer(ask, free, ask.others());
            let alone =
                if node.used.steps == 0 { now.cpus } else { node.offer(ask, free, Others::Ignored).cpus };
            if now.cpus < alone {
                survey.held_back = Some(now.bound.clone());
            }
            if now.bound != StepResource::Cpus {
                survey.lacking = Some(now.bound.clone());
            }
            let task = ask.cpus_per_task.unwrap_or(1);
            if now.cpus >= task || (ask.memory.is_none() && ask.gres.is_empty()) {
                survey.candidates.push(Candidate { at, cpus: now.cpus });
                continue;
            }
            // A step that needs every node is refused for one that will never do, though not for its CPUs.
            let never = alone < task;
            match now.bound {
                StepResource::Gres(_) if never && (needs_all || alone == 0) => without_gres += 1,
                StepResource::Memory if never && needs_all && release.impossible_step_memory_is_refused => {
                    return Err(StepRefusal::TooLittle(StepResource::Memory).into());
                }
                StepResource::Cpus
                    if (node.share.cpus < task || is_oversized)
                        && needs_all
                        && release.wide_step_task_is_refused =>
                {
                    return Err(self.too_many(task.into(), 1));
                }
                _ => {}
            }
            if without_gres + ask.least_nodes as usize > self.nodes.len() {
                return Err(StepRefusal::TooLittle(now.bound).into());
            } else if needs_all {
                return Err(StepObstacle::Waits(now.bound));
            }
        }
        Ok(survey)
    }

    /// `None` if too few nodes are free of other steps.
    fn tasks_that_fit<'c>(&self, ask: &Ask, free: impl Iterator<Item = &'c Candidate>) -> Option<u32> {
        let fit = |node: &Node<'_>| match ask.threads_per_core {
            Some(_) => node.usable(node.share.cpus, ask),
            None => node.share.cpus,
        };
        let mut tasks: Vec<_> = free
            .map(|candidate| fit(&self.nodes[candidate.at]) / ask.cpus_per_task.unwrap_or(1).max(1))
            .collect();
        tasks.sort_unstable();
        let most = tasks
            .iter()
            .rev()
            .take(ask.most_nodes as usize)
            .fold(0, |sum: u32, &tasks| sum.saturating_add(tasks));
        (tasks.len() >= ask.least_nodes as usize).then_some(most)
    }

    /// Where the job has as many CPUs on each node, a step that cannot fit is told so at once.
    fn node_range(&self, ask: &Ask, cpus: u64) -> Result<(usize, usize), StepObstacle> {
        let (mut least, mut most) = (ask.least_nodes as usize, ask.most_nodes as usize);
        let Some(first) = self.nodes.first().filter(|_| cpus > 0) else { return Ok((least, most)) };
        if self.nodes.iter().all(|node| node.share.cpus == first.share.cpus) {
            if let Some(asked) = ask
                .threads_per_core
                .filter(|&threads| threads > first.threads() && self.job.desc.threads_per_core.is_none())
            {
                return Err(StepRefusal::Threads { asked, held: first.threads() }.into());
            }
            // A job that is given single CPUs has no idle threads among them.
            let as_given =
                self.job.unit == Unit::Cpu && ask.threads_per_core == self.job.desc.threads_per_core;
            let each = if !as_given && first.threads_for(ask) < first.threads() {
                first.usable(first.share.cpus, ask)
            } else {
                first.share.cpus
            };
            least = least.max(usize::try_from(cpus.div_ceil(each.max(1).into())).unwrap_or(usize::MAX));
            if least > most {
                return Err(StepRefusal::Cpus { asked: cpus, held: u64::from(each) * most as u64 }.into());
            }
            most = if ask.pack { least } else { most };
        }
        Ok((least, most))
    }

    fn too_many(&self, asked: u64, nodes: usize) -> StepObstacle {
        let mut cpus: Vec<_> = self.nodes.iter().map(|node| u64::from(node.share.cpus)).collect();
        cpus.sort_unstable();
        StepRefusal::Cpus { asked, held: cpus.iter().rev().take(nodes).sum() }.into()
    }
}

fn total(candidates: &[Candidate]) -> u64 {
    candidates.iter().map(|candidate| u64::from(candidate.cpus)).sum()
}

/// Up to `count` nodes with `cpus` between them: the first that have an even share, then the largest.
fn enough(mut candidates: Vec<Candidate>, count: usize, cpus: u64) -> Option<Vec<Candidate>> {
    let even = cpus.div_ceil(count.min(candidates.len()).max(1) as u64);
    candidates.sort_by_key(|candidate| even.saturating_sub(candidate.cpus.into()));
    candidates.truncate(count);
    (total(&candidates) >= cpus).then_some(candidates)
}
