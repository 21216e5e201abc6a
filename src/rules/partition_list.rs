//! A list of partitions that one of them spoils.

use super::{Draft, Rule, RuleError};
use crate::job::Edit;
use crate::report::{Verdict, words};
use crate::site::Partition;

pub(super) struct PartitionList;

impl Rule for PartitionList {
    fn summary(&self) -> &str {
        "drops listed partitions that only cause a refusal"
    }

    fn documentation(&self) -> &str {
        "\
A job that lists several partitions needs only one of them. Yet under EnforcePartLimits=ALL, under
accounting limits, or with a name that does not exist, one partition that cannot take the job
makes Slurm refuse it altogether.

This rule keeps those that would start the job, in their order. It leaves a list alone if the job
starts with it.

| As written | Slurm | Becomes |
|---|---|---|
| `-p short,long --time=3-0`, where `short` allows a day | refuses it under ALL | `--partition=long` |
"
    }

    fn apply(&self, draft: &mut Draft<'_, '_>, partition: &Partition) -> Result<(), RuleError> {
        let whole = draft.prediction();
        let fails = draft.is_in_reach() && !whole.starts() && whole.verdict() != Verdict::Unknown;
        if !(fails && whole.lists_several() && draft.prediction_in(partition).starts()) {
            return Ok(());
        }
        let listed = whole.desc.partition.clone().unwrap_or_default();
        let partitions = draft.partitions();
        let usable = partitions.iter().filter(|each| draft.prediction_in(each).starts());
        let usable: Vec<&str> = usable.map(|each| each.name.as_str()).collect();
        let dropped = listed.split(',').filter(|name| !name.is_empty() && !usable.contains(name));
        let why = |_: &[_]| {
            format!(
                "{} cannot take this job, and Slurm holds that against the whole list",
                words::names(dropped)
            )
        };
        draft.propose(partition, [vec![Edit::Partition(Some(usable.join(",")))]], why);
        Ok(())
    }
}
