//! When a rule may fire, and what its edit must live up to.

use super::Shape;
use super::revision::Revision;
use crate::job::Memory;
use crate::model::{Cause, JobResources, Model};
use crate::predict::Prediction;
use crate::report::Verdict;
use crate::site::Partition;
use crate::site::accounting::Tres;
use crate::steps;

/// What there is to cure, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trouble {
    /// It is refused, or never starts.
    Fails,
    /// It starts with fewer CPUs or less memory than it asked for.
    Loses,
    /// It holds more memory than its CPUs times MaxMemPerCPU.
    Undercharged,
    /// Slurm raises its CPUs in silence.
    Raised,
}

pub(super) fn trouble(
    model: &Model<'_>,
    partition: &Partition,
    shape: &Shape,
    prediction: &Prediction,
    must_charge: bool,
) -> Option<Trouble> {
    let Some(held) = prediction.allocation() else {
        return (prediction.verdict() != Verdict::Unknown).then_some(Trouble::Fails);
    };
    if !shape.is_met_by(held) {
        Some(Trouble::Loses)
    } else if must_charge && !is_charged(model, partition, held) {
        Some(Trouble::Undercharged)
    } else {
        is_raised(model, partition, shape, held).then_some(Trouble::Raised)
    }
}

pub(super) fn is_charged(model: &Model<'_>, partition: &Partition, held: &JobResources) -> bool {
    let Some(Memory::PerCpu(limit)) = model.max_memory(partition) else { return true };
    // The limit applies to the request even where memory is not counted.
    let asked = match held.memory {
        Some(Memory::PerNode(mib)) => mib.saturating_mul(held.nodes.into()),
        _ => 0,
    };
    held.memory_mib.max(asked) <= limit.saturating_mul(held.cpus.into())
}

/// Whether Slurm adds CPUs for the memory. It also resizes jobs that have CPUs enough in all, to no effect that anyone sees.
pub fn is_raised(model: &Model<'_>, partition: &Partition, shape: &Shape, held: &JobResources) -> bool {
    if !held.resized_for_memory {
        return false;
    }
    let per_task = shape.cpus_per_task.is_some_and(|cpus| cpus != held.cpus_per_task);
    let per_cpu = matches!(model.memory_request(shape.memory, partition), Memory::PerCpu(_));
    let by_tasks = u64::from(held.tasks) * u64::from(held.cpus_per_task);
    let by_nodes = u64::from(held.nodes) * u64::from(held.pn_min_cpus);
    per_task || per_cpu || (!held.whole_nodes && by_tasks.max(by_nodes) > shape.cpus_on(held.nodes))
}

/// What a candidate costs. The fields are in the order in which they count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Price {
    /// It raises the bill of a job that already had all it asked for.
    pub is_dearer: bool,
    /// Slurm still adds CPUs to it.
    is_raised: bool,
    billing: u64,
    cpus: u32,
    memory_mib: u64,
}

/// `None` unless `after` cures the trouble in this partition, and keeps every promise in all that it lists.
pub(super) fn price(
    before: &Revision<'_, '_>,
    after: &Revision<'_, '_>,
    partition: &Partition,
    trouble: Option<Trouble>,
    charge_for_memory: bool,
) -> Option<Price> {
    let (model, asked) = (before.model(), before.shape());
    let held = after.alone(partition)?.allocation()?;
    let is_raised = is_raised(model, partition, after.shape(), held);
    if (is_raised && trouble == Some(Trouble::Raised)) || harms(asked, &before.whole, &after.whole) {
        return None;
    }
    // A script may count on the CPUs that Slurm would have added.
    if before.whole.starts() && steps::lost(before.steps(), after.steps()).is_some() {
        return None;
    }
    let mut is_dearer = raises_bill(asked, &before.whole, &after.whole);
    for listed in after.partitions() {
        let now = after.alone(listed)?;
        let is_right =
            |held| asked.is_met_by(held) && after.shape().is_met_by(held) && is_charged(model, listed, held);
        let then = before.alone(listed).filter(|_| before.whole.starts());
        if !now.allocation().is_none_or(is_right) || then.is_some_and(|then| harms(asked, then, now)) {
            return None;
        }
        is_dearer |= then.is_some_and(|then| raises_bill(asked, then, now));
    }
    let is_dearer = is_dearer && !(charge_for_memory && is_undercharged(before));
    Some(Price { is_dearer, is_raised, billing: held.billing, cpus: held.cpus, memory_mib: held.memory_mib })
}

/// Whether the program of a job that starts as it is might notice the edits, other than by getting what it
/// asked for. With `--mem=16G`, adding `-c 5` changes no allocation, yet `srun -n $N` inherits it and fails.
pub(super) fn may_be_noticed(
    before: &Revision<'_, '_>,
    after: &Revision<'_, '_>,
    charge_for_memory: bool,
) -> bool {
    let Some((then, now)) = before.whole.allocation().zip(after.whole.allocation()) else { return false };
    // A script must be no way round a site's charging.
    if charge_for_memory && is_undercharged(before) {
        return false;
    }
    if before.is_served() {
        return !is_same(then, now) || !is_followed(before, after);
    }
    // A job that is short-changed needs another allocation, but its tasks need be no wider than it asked.
    now.cpus_per_task > then.cpus_per_task.max(before.shape().cpus_per_task()) && !is_followed(before, after)
}

fn is_same(then: &JobResources, now: &JobResources) -> bool {
    let size = |held: &JobResources| (held.nodes, held.cpus, held.tasks, held.memory_mib, held.billing);
    size(then) == size(now) && (&then.partition, &then.gres) == (&now.partition, &now.gres)
}

/// Whether sfit has judged every step that the script can start, and the edits change the words of none.
fn is_followed(before: &Revision<'_, '_>, after: &Revision<'_, '_>) -> bool {
    let script = before.job.request().and_then(|request| request.script());
    !script.is_some_and(|script| steps::calls_other_scripts(&script))
        && steps::are_alike(before.steps(), after.steps())
}

/// Whether a job that would have started is stopped, delayed, or left with fewer tasks or less time.
fn harms(asked: &Shape, before: &Prediction, after: &Prediction) -> bool {
    let Some(then) = before.allocation() else { return false };
    after.allocation().is_none_or(|now| {
        after.verdict() > before.verdict()
            || now.tasks < then.tasks.min(asked.tasks_on(then.nodes))
            || now.time_limit < then.time_limit
    })
}

fn raises_bill(asked: &Shape, before: &Prediction, after: &Prediction) -> bool {
    let both = before.allocation().zip(after.allocation());
    both.is_some_and(|(then, now)| now.billing > then.billing && asked.tasks_are_served_by(then))
}

pub(super) fn is_undercharged(revision: &Revision<'_, '_>) -> bool {
    revision.partitions().any(|partition| {
        let held = revision.alone(partition).and_then(Prediction::allocation);
        held.is_some_and(|held| !is_charged(revision.model(), partition, held))
    })
}

/// Whether the same job with other CPUs or another layout might escape it.
pub(super) fn is_about_size(cause: &Cause) -> bool {
    match cause {
        Cause::NoFit { .. } | Cause::NoLayout { .. } => true,
        Cause::MaxNodes { .. } | Cause::MinNodes { .. } | Cause::MaxMemPerNode { .. } => true,
        Cause::Limit(breach) => matches!(breach.tres, Some(Tres::Cpu | Tres::Billing | Tres::Node)),
        _ => false,
    }
}
