//! Remedies that move a job to another partition.

use super::remedy::{CHOICES, DROP, FAR, Loss, OTHER_TERMS, Remedy};
use super::worth::{gpu_types_meant, slice_of};
use crate::engine::case::Case;
use crate::job::{Edit, Memory, TimeLimit};
use crate::model::Per;
use crate::rules::GresOption;
use crate::site::{NodeClass, NodeGres, Partition, PartitionState};

const OTHER_PARTITION: Loss = 30;

/// Each other partition that is open, the likeliest first; and each listed one alone.
pub(super) fn elsewhere(case: &Case<'_, '_>) -> Vec<Remedy> {
    let listed = case.prediction.partitions(case.site());
    let is_listed = |partition: &Partition| listed.iter().any(|each| std::ptr::eq(*each, partition));
    let (several, required) = (case.prediction.lists_several(), case.required());
    let open = case.site().partitions.iter().filter(|partition| match is_listed(partition) {
        true => several,
        false => !partition.hidden && !partition.root_only && partition.state == PartitionState::Up,
    });
    let wants_whole_gpus =
        case.shape.gpus_on(1) > 0 && !gpu_types_meant(case).into_iter().any(|it| slice_of(it).is_some());
    let costed = open.filter_map(|partition| match is_listed(partition) {
        true => Some((0, partition)),
        false if required.as_ref().is_some_and(|nodes| nodes.is_subset(&partition.nodes)) => {
            Some((OTHER_TERMS, partition))
        }
        false => Some((OTHER_PARTITION + unfitness(case, partition, wants_whole_gpus)?, partition)),
    });
    let mut costed: Vec<(Loss, &Partition)> = costed.collect();
    costed.sort_by_key(|(cost, _)| *cost);
    let moves = costed.into_iter().take(CHOICES);
    moves
        .map(|(cost, partition)| Remedy::new(cost, [Edit::Partition(Some(partition.name.clone()))]))
        .collect()
}

/// A rough guess at how badly a partition suits the job. `None` if it lacks the job's GRES altogether.
fn unfitness(case: &Case<'_, '_>, partition: &Partition, wants_whole_gpus: bool) -> Option<Loss> {
    let shape = &case.shape;
    let has_gres = |class: &&NodeClass| shape.gres.iter().all(|ask| class.gres(&ask.name).is_some());
    let per_node = u64::from(shape.cpus_per_task()) * u64::from(shape.tasks_per_node.unwrap_or(1));
    let uses_gpus = shape.gpus_on(1) > 0;
    let costs = case.classes(partition).filter(has_gres).map(|class| {
        let lacks_gpus = |ask: &GresOption| {
            let count = class.gres(&ask.name).map_or(0, |gres| gres.count(ask.kind.as_deref()));
            count < if ask.per == Per::Node { ask.count } else { 1 }
        };
        let faults = [
            matches!(shape.memory, Some(Memory::PerNode(mib)) if mib > class.usable_memory()),
            per_node > class.usable_cpus().into(),
            shape.gres.iter().any(lacks_gpus),
        ];
        // GPU nodes are the last place for a job that uses none.
        let wastes_gpus = !uses_gpus && class.gres("gpu").is_some();
        let is_sliced =
            |gpus: &NodeGres| gpus.devices.iter().all(|it| it.kind.as_deref().and_then(slice_of).is_some());
        let only_slices = wants_whole_gpus && class.gres("gpu").is_some_and(is_sliced);
        faults.into_iter().map(|fault| Loss::from(fault) * DROP).sum::<Loss>()
            + Loss::from(wastes_gpus || only_slices) * FAR
    });
    let too_long = case
        .prediction
        .desc
        .time_limit
        .zip(partition.max_time)
        .is_some_and(|(time, most)| time > TimeLimit::Minutes(most));
    Some(costs.min()? + Loss::from(too_long) * OTHER_TERMS)
}
