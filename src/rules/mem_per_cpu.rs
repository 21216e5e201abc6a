//! `--mem-per-cpu` above MaxMemPerCPU.

use super::{Draft, Rule, RuleError};
use crate::job::Memory;
use crate::site::Partition;

pub(super) struct MemPerCpu;

impl Rule for MemPerCpu {
    fn summary(&self) -> &str {
        "turns `--mem-per-cpu` above MaxMemPerCPU into more CPUs with less each"
    }

    fn documentation(&self) -> &str {
        "\
Slurm multiplies the CPUs of such a job by a whole number, so one MiB too many doubles them, and on
several nodes it may then hand out fewer than it worked out. From 24.05.2 to 24.11.0 it leaves `-c` as
it is, so that the job is refused, or one task gets two nodes and can use only one.

This rule gives each task the fewest CPUs that hold the same memory. At MaxMemPerCPU=4315:

| As written | Slurm 24.11 | Becomes |
|---|---|---|
| `-n 2 --mem-per-cpu=8G` | gives 4 CPUs | `--cpus-per-task=2 --mem-per-cpu=4G` |
| `-c 4 --mem-per-cpu=5G` | gives 8 CPUs | `--cpus-per-task=5 --mem-per-cpu=4G`, as a fix, since the job runs as it is |
"
    }

    fn apply(&self, draft: &mut Draft<'_, '_>, partition: &Partition) -> Result<(), RuleError> {
        let Some((sizing, _)) = draft.size_trouble(partition) else { return Ok(()) };
        if matches!(sizing.memory, Memory::PerCpu(_)) && sizing.is_memory_bound() && !sizing.follows_gpus() {
            let why = |_: &[_]| format!("{}, so each task gets the same memory on more CPUs", sizing.need());
            draft.propose(partition, sizing.covers(sizing.shape.least_nodes()), why);
        }
        Ok(())
    }
}
