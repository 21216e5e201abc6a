//! Deals a step's tasks over the nodes picked for it, and takes what they need there.

use super::ask::Ask;
use super::node::{Node, Others};
use super::pick::StepPool;
use super::{StepObstacle, StepRefusal, StepResource};
use crate::job::Memory;
use crate::model::GresAsk;
use crate::slurm::number::narrow;

/// Slurm's default for MaxTasksPerNode.
const MAX_TASKS_PER_NODE: u32 = 512;

/// A step that can start.
pub(super) struct Started<'a> {
    pub tasks: u32,
    /// Its nodes by position, as they are while it runs.
    pub nodes: Vec<(usize, Node<'a>)>,
}

impl<'a> StepPool<'a> {
    pub fn try_start(&self, ask: &Ask) -> Result<Started<'a>, StepObstacle> {
        let (positions, tasks) = self.pick(ask)?;
        let each = self.job.site.config.max_tasks_per_node.unwrap_or(MAX_TASKS_PER_NODE);
        if u64::from(tasks) > u64::from(each) * positions.len() as u64 {
            return Err(StepRefusal::TasksPerNode { tasks, each }.into());
        }
        let mut nodes: Vec<_> = positions.into_iter().map(|at| (at, self.nodes[at].clone())).collect();
        let room = nodes.iter().map(|(_, node)| room_for_tasks(node, ask)).collect::<Result<Vec<_>, _>>()?;
        let mut owed: Vec<_> = ask.gres.iter().map(|gres| gres.per_job).collect();
        let mut later = nodes.len() as u64;
        for ((_, node), tasks) in nodes.iter_mut().zip(deal(tasks, &room, ask.pack)) {
            later -= 1;
            let mut gpus = 0;
            for (gres, owed) in ask.gres.iter().zip(&mut owed) {
                let count = take_gres(node, ask, gres, tasks, *owed, later)?;
                *owed = owed.saturating_sub(count);
                gpus += if gres.name == "gpu" { count } else { 0 };
            }
            take_cpus_and_memory(node, ask, tasks, gpus)?;
        }
        Ok(Started { tasks, nodes })
    }

    /// A step in the background keeps what it took; any step moves the search on.
    pub fn record(&mut self, started: Started<'a>, keeps: bool) {
        self.next = started.nodes.last().map_or(0, |(at, _)| at + 1);
        for (at, node) in started.nodes.into_iter().filter(|_| keeps) {
            self.nodes[at] = node;
        }
    }
}

fn room_for_tasks(node: &Node<'_>, ask: &Ask) -> Result<u32, StepRefusal> {
    let mut cpus = node.free_cpus(ask.others());
    if ask.threads_per_core == Some(1) {
        cpus /= node.threads();
    }
    if let Some(Memory::PerCpu(mib)) = ask.memory {
        // Here `--overlap` does not help: memory per CPU that other steps hold is always counted.
        match node.free_memory(Others::Counted) / mib.max(1) {
            0 if ask.overlap => return Err(StepRefusal::OverlapWithoutMemory),
            most => cpus = cpus.min(narrow(most)),
        }
    }
    let task = match (ask.cpus_per_task.unwrap_or(1), ask.tasks_per_core) {
        (cpus, Some(1)) => cpus.max(node.threads_for(ask)),
        (cpus, _) => cpus.max(1),
    };
    let tasks = node.offer(ask, cpus, ask.others()).cpus / task;
    Ok(tasks.min(ask.tasks_per_node.map_or(u32::MAX, |tasks| tasks.saturating_mul(task))).max(1))
}

/// As evenly as the room allows, or with `pack` filling the first nodes; what is left over, evenly.
fn deal(tasks: u32, room: &[u32], pack: bool) -> Vec<u32> {
    let dealt_at = |level: u32| room.iter().map(|&room| u64::from(room.min(level))).sum::<u64>();
    let (mut level, mut above) =
        (1, if pack { 2 } else { room.iter().max().map_or(2, |most| most.saturating_add(1)) });
    while level + 1 < above {
        let middle = level + (above - level) / 2;
        *(if dealt_at(middle) <= tasks.into() { &mut level } else { &mut above }) = middle;
    }
    let mut left = u64::from(tasks).saturating_sub(dealt_at(level)) as u32;
    let mut dealt: Vec<_> = room.iter().map(|&room| room.min(level)).collect();
    for (dealt, room) in dealt.iter_mut().zip(room) {
        let more = (room - *dealt).min(if pack { left } else { left.min(1) });
        *dealt += more;
        left -= more;
    }
    let count = room.len().max(1) as u32;
    (0..).zip(dealt).map(|(at, dealt)| dealt + left / count + u32::from(at < left % count)).collect()
}

/// Of a count for the whole step, each node takes what it can and leaves one for each node after it.
fn take_gres(
    node: &mut Node<'_>,
    ask: &Ask,
    gres: &GresAsk<String>,
    tasks: u32,
    owed: u64,
    later: u64,
) -> Result<u64, StepObstacle> {
    let free = node.free_gres(gres, ask.others());
    let resource = || StepResource::Gres(gres.name.clone());
    if later == 0 && owed > free {
        return Err(StepRefusal::TooLittle(resource()).into());
    }
    let count = match (gres.per_node, gres.per_task) {
        (0, 0) if later == 0 => owed,
        (0, 0) => owed.saturating_sub(later).max(1).min(owed).min(free),
        (0, each) => each.saturating_mul(tasks.into()),
        (each, _) => each,
    };
    if count > node.free_gres(gres, Others::Ignored) {
        return Err(StepRefusal::TooLittle(resource()).into());
    } else if count > free {
        return Err(StepObstacle::Waits(resource()));
    } else if !ask.overlap {
        node.take_gres(gres, count);
    }
    Ok(count)
}

fn take_cpus_and_memory(node: &mut Node<'_>, ask: &Ask, tasks: u32, gpus: u64) -> Result<(), StepObstacle> {
    let threads = u64::from(node.threads_for(ask));
    let least_per_task = ask.tasks_per_core.map_or(1, |tasks| (threads / u64::from(tasks.max(1))).max(1));
    let cpus = match ask.cpus_per_gpu.filter(|_| gpus > 0) {
        Some(each) => gpus.saturating_mul(each.into()).max(tasks.into()),
        None => u64::from(tasks) * u64::from(ask.cpus_per_task.unwrap_or(1)).next_multiple_of(least_per_task),
    };
    // Steps never share a core.
    let cores = cpus.div_ceil(threads);
    let fills_node =
        ask.whole && u64::from(tasks) <= u64::from(node.class.cores()) * threads / least_per_task;
    if !fills_node && !ask.overcommit && tasks != node.class.cores() {
        if cores > u64::from(node.share.cpus).div_ceil(threads) {
            return Err(StepRefusal::Cpus { asked: cpus, held: node.share.cpus.into() }.into());
        } else if cores > node.free_cpus(ask.others()).div_ceil(node.threads()).into() {
            return Err(StepObstacle::Waits(StepResource::Cpus));
        }
    }
    node.used.steps += 1;
    if ask.overlap {
        return Ok(());
    }
    let all =
        if threads < node.threads().into() { node.usable(node.share.cpus, ask) } else { node.share.cpus };
    let memory = match ask.memory {
        Some(Memory::PerNode(mib)) => mib,
        Some(Memory::PerCpu(mib)) => mib.saturating_mul(if ask.whole { all.into() } else { cpus }),
        None => ask.memory_per_gpu.unwrap_or(0).saturating_mul(gpus),
    };
    let taken = narrow(cores).saturating_mul(node.threads());
    let spare =
        if ask.whole || threads < node.threads().into() { 0 } else { taken.saturating_sub(narrow(cpus)) };
    node.used.spare_threads = node.used.spare_threads.saturating_add(spare);
    node.used.cpus = if ask.whole { node.share.cpus } else { node.used.cpus.saturating_add(taken) };
    node.used.memory_mib = node.used.memory_mib.saturating_add(memory);
    Ok(())
}
