//! Jobs whose CPUs, tasks or memory follow from their GPUs.

use super::{Draft, Rule, RuleError, Sizing, Trouble};
use crate::job::Edit;
use crate::report::words::count;
use crate::site::Partition;

pub(super) struct CpusPerGpu;

impl Rule for CpusPerGpu {
    fn summary(&self) -> &str {
        "covers the memory and tasks of jobs sized by `--cpus-per-gpu`, `--ntasks-per-gpu` or `--mem-per-gpu`"
    }

    fn documentation(&self) -> &str {
        "\
Slurm does not scale `--cpus-per-gpu` for memory, never compares `--mem-per-gpu` with MaxMemPerCPU,
and lets CPUs per GPU, the partition's default included, cap the tasks on a node.

This rule raises CPUs per GPU until they cover the job's memory and its tasks. It never adds
`--cpus-per-task` beside `--ntasks-per-gpu`, because `srun` dies of that pair. At MaxMemPerCPU=7744:

| As written | Slurm 24.11 | Becomes |
|---|---|---|
| `--gpus-per-node=1 --cpus-per-gpu=4 --mem=32G` | gives 5 CPUs | `--cpus-per-gpu=5` |
| `--gpus=1 --mem-per-gpu=300G` | charges one CPU | `--cpus-per-task=40`, under `charge-for-memory` only |
"
    }

    fn apply(&self, draft: &mut Draft<'_, '_>, partition: &Partition) -> Result<(), RuleError> {
        let Some((sizing, trouble)) = draft.size_trouble(partition) else { return Ok(()) };
        if !sizing.follows_gpus() {
            return Ok(());
        }
        let counts = sizing.likely_nodes(draft, partition);
        if sizing.is_memory_bound() {
            let mut candidates: Vec<_> = counts.iter().flat_map(|&nodes| sizing.covers(nodes)).collect();
            candidates.extend(for_every_gpu(draft, partition, &sizing));
            if draft.propose(partition, candidates, |edits| why(&sizing, edits)) {
                return Ok(());
            }
        }
        if let (Trouble::Fails | Trouble::Loses, Some(has)) = (trouble, sizing.cpus_per_gpu) {
            let shape = &sizing.shape;
            let needed = counts
                .iter()
                .map(|&nodes| u64::from(shape.tasks_on(nodes)).div_ceil(shape.gpus_on(nodes).max(1)));
            let raised = needed.filter_map(|cpus| u32::try_from(cpus).ok()).filter(|&cpus| cpus > has);
            let why = |_: &[_]| format!("{} a GPU cannot hold every task", count(has, "CPU"));
            draft.propose(partition, raised.map(|cpus| vec![Edit::CpusPerGpu(Some(cpus))]), why);
        }
        Ok(())
    }
}

fn why(sizing: &Sizing, edits: &[Edit]) -> String {
    let raises_floor = edits.iter().any(|edit| matches!(edit, Edit::MinCpusPerNode(_)));
    match (sizing.memory_per_gpu.is_some() && raises_floor, edits.len()) {
        (false, _) => sizing.need(),
        (true, 1) => sizing.need_as_slurm_sees_it(),
        (true, _) => format!("{}; {}", sizing.need(), sizing.need_as_slurm_sees_it()),
    }
}

/// A job may be given more GPUs than it asked for, and memory for each. This covers what it really holds.
fn for_every_gpu(draft: &Draft<'_, '_>, partition: &Partition, sizing: &Sizing) -> Option<Vec<Edit>> {
    let held = draft.prediction_in(partition).allocation()?;
    let each = sizing.cpus_for(held.memory_mib).div_ceil(held.tasks.max(1));
    let may_widen = sizing.cpus_per_gpu.is_none() && sizing.shape.tasks_per_gpu.is_none();
    (may_widen && each > sizing.shape.cpus_per_task()).then(|| vec![Edit::CpusPerTask(Some(each))])
}
