//! `--mem` above what the job's CPUs are worth.

use super::{Draft, Rule, RuleError, Sizing};
use crate::job::{Edit, Memory};
use crate::site::Partition;

pub(super) struct CpusForMemory;

impl Rule for CpusForMemory {
    fn summary(&self) -> &str {
        "raises `--mincpus` and CPUs per task until they cover `--mem` at MaxMemPerCPU"
    }

    fn documentation(&self) -> &str {
        "\
Where `--mem` is more than a job's CPUs are worth at MaxMemPerCPU, Slurm rewrites the job's CPUs
and says nothing. It may put every task on one node, where they do not fit; leave a task with no
place, so that the job never starts; or give fewer CPUs than were asked for.

This rule asks for the CPUs outright, so that Slurm has nothing to rewrite. At MaxMemPerCPU=4315:

| As written | Slurm 24.11 | Added |
|---|---|---|
| `-n 64 --mem=8G` | refuses it | `--mincpus=2` |
| `-N 2 -n 7 --mem=20G` | never starts it | `--cpus-per-task=2 --mincpus=5` |
| `-N 1 -n 4 -c 2 --mem=12G` | gives 4 CPUs, not 8 | `--mincpus=3` |
"
    }

    fn apply(&self, draft: &mut Draft<'_, '_>, partition: &Partition) -> Result<(), RuleError> {
        let Some((sizing, _)) = draft.size_trouble(partition) else { return Ok(()) };
        if matches!(sizing.memory, Memory::PerNode(_)) && sizing.is_memory_bound() && !sizing.follows_gpus() {
            let counts = sizing.likely_nodes(draft, partition);
            let candidates = counts.iter().flat_map(|&nodes| sizing.covers(nodes));
            draft.propose(partition, candidates, |edits| why(&sizing, edits));
        }
        Ok(())
    }
}

fn why(sizing: &Sizing, edits: &[Edit]) -> String {
    let widens = edits.iter().any(|edit| matches!(edit, Edit::CpusPerTask(_)));
    let need = sizing.need();
    match (widens, sizing.shape.tasks_per_node, sizing.shape.tasks) {
        (false, ..) => format!("{need}, and Slurm resizes a job that does not ask for them on each node"),
        (true, Some(tasks @ 2..), _) => format!("{need}, and {tasks} tasks share them evenly"),
        (true, None, Some(2..)) => format!("{need}, and the tasks on each node share them evenly"),
        (true, ..) => need,
    }
}
