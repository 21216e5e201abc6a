//! The job_submit plugins that come with Slurm.

use crate::job::{JobDesc, Memory, TimeLimit, User};
use crate::model::Doubt;
use crate::site::{JobSubmitPlugin, Partition, PartitionState, Site};

const INVALID_TIME_LIMIT: i32 = 2051;
const MISSING_TIME_LIMIT: i32 = 8000;

/// Changes the job as the plugin would, and adds what that rests on to `doubts`, or gives its error code.
/// Lua's is for [`super::Host`].
pub fn apply(
    plugin: JobSubmitPlugin,
    job: &mut JobDesc,
    (site, user): (&Site, &User),
    doubts: &mut Vec<Doubt>,
) -> Result<(), i32> {
    let takes_jobs =
        |partition: &&Partition| matches!(partition.state, PartitionState::Up | PartitionState::Down);
    let open = site.partitions.iter().filter(takes_jobs);
    match (plugin, job.time_limit) {
        (JobSubmitPlugin::RequireTimeLimit, None) => return Err(MISSING_TIME_LIMIT),
        (JobSubmitPlugin::RequireTimeLimit, Some(TimeLimit::Unlimited)) => return Err(INVALID_TIME_LIMIT),
        _ if job.partition.is_some() => {}
        // It lists those that the user may not use, too.
        (JobSubmitPlugin::AllPartitions, _) => {
            let names: Vec<_> = open.map(|partition| partition.name.as_str()).collect();
            job.partition = Some(names.join(",")).filter(|list| !list.is_empty());
        }
        // The first of the highest PriorityTier. Neither time, size nor account counts.
        (JobSubmitPlugin::Partition, _) => {
            let lets_in = |it: &Partition| it.lets_in(user.uid, user.groups.as_deref());
            let suited = open.filter(|it| allows_memory(it, job) && lets_in(it).unwrap_or(true));
            let chosen = suited.rev().max_by_key(|partition| partition.priority_tier);
            doubts.extend(chosen.filter(|it| lets_in(it).is_none()).map(|_| Doubt::Groups));
            job.partition = chosen.map(|partition| partition.name.clone());
        }
        _ => {}
    }
    Ok(())
}

/// Only like is compared with like: `--mem=9000` goes to a partition with MaxMemPerCPU=2000.
fn allows_memory(partition: &Partition, job: &JobDesc) -> bool {
    match (job.pn_min_memory, partition.max_memory) {
        (Some(Memory::PerCpu(asked)), Some(Memory::PerCpu(most)))
        | (Some(Memory::PerNode(asked)), Some(Memory::PerNode(most))) => asked <= most,
        _ => true,
    }
}
