//! When a rule may fire, and what its edit must live up to.

use super::Shape;
use crate::job::Memory;
use crate::model::{Allocation, Model};
use crate::predict::Prediction;
use crate::report::Verdict;
use crate::site::Partition;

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

pub(super) fn is_charged(model: &Model<'_>, partition: &Partition, held: &Allocation) -> bool {
    let Some(Memory::PerCpu(limit)) = model.max_memory(partition) else { return true };
    // The limit applies to the request even where memory is not counted.
    let asked = match held.memory {
        Some(Memory::PerNode(mib)) => mib.saturating_mul(held.nodes.into()),
        _ => 0,
    };
    held.memory_mib.max(asked) <= limit.saturating_mul(held.cpus.into())
}

/// Whether Slurm adds CPUs for the memory. It also resizes jobs that have CPUs enough in all, to no effect that anyone sees.
pub fn is_raised(model: &Model<'_>, partition: &Partition, shape: &Shape, held: &Allocation) -> bool {
    if !held.resized_for_memory {
        return false;
    }
    let per_task = shape.cpus_per_task.is_some_and(|cpus| cpus != held.cpus_per_task);
    let per_cpu = matches!(shape.memory_in(model, partition), Memory::PerCpu(_));
    let by_tasks = u64::from(held.tasks) * u64::from(held.cpus_per_task);
    let by_nodes = u64::from(held.nodes) * u64::from(held.pn_min_cpus);
    per_task || per_cpu || (!held.whole_nodes && by_tasks.max(by_nodes) > shape.cpus_on(held.nodes))
}

/// Whether going from one prediction to the other harms the job, and whether it raises a bill that is protected.
pub(super) fn compare(shape: &Shape, before: &Prediction, after: &Prediction) -> (bool, bool) {
    match (before.allocation(), after.allocation()) {
        (None, _) => (false, false),
        (Some(_), None) => (true, false),
        (Some(then), Some(now)) => {
            let delayed = after.verdict() > before.verdict();
            let fewer =
                now.tasks < then.tasks.min(shape.tasks_on(then.nodes)) || now.time_limit < then.time_limit;
            (delayed || fewer, shape.tasks_are_served_by(then) && now.billing > then.billing)
        }
    }
}
