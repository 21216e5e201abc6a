//! EnforcePartLimits: when the limits of the partitions that a job lists refuse it, and do not just leave it pending.

use super::access::Applicant;
use super::limits::Standing;
use super::settings::max_time;
use super::shape::Counts;
use super::{Cause, Model, Rejection};
use crate::job::{JobDesc, Sharing, TimeLimit};
use crate::site::accounting::QosFlags;
use crate::site::{EnforcePartLimits, Partition};
use crate::slurm::SlurmError;

impl Model<'_> {
    /// Applies EnforcePartLimits to the listed partitions' answers: ALL reports the first failure, ANY the last.
    fn enforce(&self, answers: impl Iterator<Item = Result<(), Rejection>>) -> Result<(), Rejection> {
        let mode = self.site.config.enforce_part_limits;
        let mut failure = None;
        for answer in answers {
            match answer {
                Ok(()) if mode == EnforcePartLimits::Any => return Ok(()),
                Ok(()) => {}
                Err(rejection) if mode == EnforcePartLimits::All => return Err(rejection),
                Err(rejection) => failure = Some(rejection),
            }
        }
        failure.filter(|_| mode == EnforcePartLimits::Any).map_or(Ok(()), Err)
    }

    pub(super) fn check_partitions(
        &self,
        job: Applicant,
        partitions: &[&Partition],
        standing: &Standing,
    ) -> Result<(), Rejection> {
        let check = |partition| {
            standing.each(partition).try_for_each(|terms| self.check_access(job, partition, &terms))
        };
        let barred = |rejection: &Rejection| match rejection.refusal.error {
            SlurmError::AccessDenied | SlurmError::InvalidUser => true,
            SlurmError::GroupDenied => self.release.groups_always_enforced,
            _ => false,
        };
        match partitions {
            // Whoever may not use the one partition is refused in every mode.
            [only] => check(only).or_else(|rejection| {
                if barred(&rejection) { Err(rejection) } else { self.enforce([Err(rejection)].into_iter()) }
            }),
            _ => self.enforce(partitions.iter().map(|partition| check(partition))),
        }
    }

    /// Raises the node minimum to the least that any listed partition allows, if the job's maximum permits.
    pub(super) fn settle_node_range(
        &self,
        counts: &mut Counts,
        partitions: &[&Partition],
        waived: QosFlags,
    ) -> Result<(), Rejection> {
        let (min_waived, max_waived) = (waived.partition_min_nodes, waived.partition_max_nodes);
        let enforced = self.site.config.enforce_part_limits != EnforcePartLimits::No;
        let laxest = partitions.iter().min_by_key(|partition| partition.min_nodes);
        let widest = partitions.iter().max_by_key(|partition| partition.max_nodes.unwrap_or(u32::MAX));
        let (Some(laxest), Some(widest)) = (laxest, widest) else { return Ok(()) };
        let reject = |cause| Err(Rejection::new(SlurmError::InvalidNodeCount, cause));
        let least = laxest.min_nodes;
        let asked = counts.min_nodes.unwrap_or(least.max(1));
        if let Some(limit) = widest.max_nodes.filter(|&limit| asked > limit && enforced && !max_waived) {
            return reject(Cause::MaxNodes {
                partition: widest.name.clone(),
                asked,
                limit,
                from_tasks: false,
            });
        }
        let too_few = counts.max_nodes.filter(|&most| most < least);
        if let Some(asked) = too_few.filter(|_| enforced && !min_waived) {
            return reject(Cause::MinNodes { partition: laxest.name.clone(), asked, limit: least });
        }
        let kept = too_few.is_some() || min_waived && self.release.tasks_must_cover_nodes;
        counts.min_nodes = Some(if kept { asked } else { asked.max(least) });
        Ok(())
    }

    pub(super) fn check_times(
        &self,
        desc: &JobDesc,
        limit: Option<TimeLimit>,
        partitions: &[&Partition],
    ) -> Result<(), Rejection> {
        let Some(longest) = partitions.iter().max_by_key(|partition| max_time(partition)) else {
            return Ok(());
        };
        if let Some(asked) = desc.time_min {
            let limit = max_time(longest).min(limit.unwrap_or(TimeLimit::Unlimited));
            if asked > limit {
                return Err(Rejection::new(SlurmError::InvalidTimeMin, Cause::TimeMin { asked, limit }));
            }
        } else if let (Some(asked), Some(most)) = (limit, longest.max_time)
            && asked > TimeLimit::Minutes(most)
            && self.site.config.enforce_part_limits != EnforcePartLimits::No
        {
            let cause = Cause::MaxTime { partition: longest.name.clone(), asked, limit: most };
            return Err(Rejection::new(SlurmError::InvalidTimeLimit, cause));
        }
        Ok(())
    }

    /// A trial of the job's own memory request, whose changes are thrown away.
    /// Returns whether it has spoilt the job's per-task resources on the way.
    pub(super) fn try_memory_limit(
        &self,
        desc: &JobDesc,
        counts: &Counts,
        partitions: &[&Partition],
    ) -> Result<bool, Rejection> {
        if desc.pn_min_memory.is_none() || self.site.config.enforce_part_limits == EnforcePartLimits::No {
            return Ok(false);
        }
        let exclusive = desc.shared == Some(Sharing::Exclusive);
        let mut split = false;
        self.enforce(partitions.iter().map(|partition| {
            let size = self.size_as_sent(desc, counts, partition);
            let trial = self.size_under_limit(partition, size, counts, exclusive);
            split |= trial.as_ref().is_ok_and(|trial| trial.memory != size.memory);
            trial.map(drop).map_err(|cause| Rejection::new(SlurmError::InvalidMemory, cause))
        }))?;
        Ok(split && desc.cpus_per_task.given().is_some() && self.release.memory_trial_loses_per_task_tres)
    }
}
