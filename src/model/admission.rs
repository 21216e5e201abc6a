//! The controller's checks of a request, in their order: the earliest failure is the one reported.

use std::cmp::Reverse;

use super::access::{Applicant, Partitions, no_default_partition};
use super::fields::check_batch_features;
use super::gres::{Checker, Counts};
use super::limits::{Amounts, Standing, WallTime};
use super::shape::Shape;
use super::{Cause, FieldFault, GresFault, Model, Rejection, Unchecked};
use crate::job::{JobDesc, Memory, Sharing, TimeLimit, User};
use crate::site::{EnforcePartLimits, HeldGres, License, Partition};
use crate::slurm::feature::Constraint;
use crate::slurm::{NodeSet, SlurmError, array, dependency};

const DEFAULT_MAX_ARRAY_SIZE: u32 = 1001;

/// A job that has passed every check made before nodes are looked at.
#[derive(Debug)]
pub(super) struct Job<'j> {
    pub shape: Shape<'j>,
    pub user: &'j User,
    /// In the order in which they are tried.
    pub partitions: Partitions<'j>,
    pub standing: Standing<'j>,
    pub constraint: Option<Constraint<'j>>,
    pub prefer: Option<Constraint<'j>>,
    pub licenses: Vec<License>,
    pub time: WallTime,
}

impl<'a> Model<'a> {
    pub(super) fn admit<'j>(
        &'j self,
        desc: &'j JobDesc,
        user: &'j User,
        loaded: bool,
        unchecked: &mut Unchecked,
    ) -> Result<Job<'j>, Rejection> {
        let constraint = self.find_features(desc.features.as_deref(), false);
        let prefer = self.find_features(desc.prefer.as_deref(), true);
        if let (true, Err(rejection), _) | (true, _, Err(rejection)) =
            (self.release.features_checked_first, &constraint, &prefer)
        {
            return Err(rejection.clone());
        }
        let array_tasks = self.array_tasks(desc)?;
        let required = self.find_nodes(desc.req_nodes.as_deref(), false)?;
        let mut counts = self.counts_on_arrival(desc, &required);
        let (required, unlisted) = self.required_nodes(required, &counts);

        let mut partitions = self.listed_partitions(desc)?;
        let first = *partitions.first().ok_or_else(no_default_partition)?;
        let mut standing = (self.limits.standing(desc, user, first, &partitions))
            .map_err(|denial| Rejection::new(denial.error, denial.cause))?;
        unchecked.append(&mut standing.unchecked);
        if self.release.partitions_sorted_on_arrival {
            sort_by_tier(&mut partitions);
        }
        let applicant = Applicant {
            desc,
            user,
            counts: &counts,
            max_nodes_implied: false,
            required: &required,
            time: desc.time_limit,
        };
        self.check_partitions(applicant, &partitions, &standing)?;
        let waived = standing.first(first).waived();
        self.settle_node_range(
            &mut counts,
            &partitions,
            waived.partition_min_nodes,
            waived.partition_max_nodes,
        )?;
        let mut time = WallTime::asked(desc.time_limit.or(first.default_time));
        if !waived.partition_time_limit {
            self.check_times(desc, time.limit, &partitions)?;
        }
        self.check_fields(desc)?;
        let per_task_lost = self.try_memory_limit(desc, &counts, &partitions)?;

        let licenses = self.find_licenses(desc, counts.tasks.unwrap_or(1), unchecked)?;
        if desc.flags.gres_one_task_per_sharing && !self.site.config.select.multiple_sharing_gres {
            let option = "--gres-flags=one-task-per-sharing";
            return Err(GresFault::Needs { option, needs: "MULTIPLE_SHARING_GRES_PJ on the cluster" }.into());
        }
        let gres = self
            .gres_asks(desc, &mut counts, Checker::Controller { per_task_lost })
            .map_err(Rejection::from)?;
        let excluded = self.find_nodes(desc.exc_nodes.as_deref(), true);
        let shape = self.shape(
            desc,
            counts,
            gres,
            required,
            excluded.as_ref().map_or(NodeSet::default(), |excluded| excluded.union(&unlisted)),
            first,
        );
        if self.site.config.enforce.limits {
            let gres = shape.gres_totals(shape.min_nodes());
            let amounts = self.requested(&shape, first, &gres, &licenses);
            let usage = self.limits.usage().filter(|_| loaded);
            for partition in &partitions {
                standing.first(partition).check_submission(&amounts, array_tasks, &mut time, usage)?;
            }
        }
        excluded?;
        self.check_node_counts(&shape)?;
        dependency::check(desc.dependency.as_deref().unwrap_or_default()).map_err(FieldFault::Dependency)?;
        let (constraint, prefer) = (constraint?, prefer?);
        check_batch_features(desc, prefer.as_ref().or(constraint.as_ref()), self.release)?;
        self.find_reservation(desc, unchecked)?;
        sort_by_tier(&mut partitions);
        Ok(Job { shape, user, partitions, standing, constraint, prefer, licenses, time })
    }

    fn array_tasks(&self, desc: &JobDesc) -> Result<u32, Rejection> {
        let Some(text) = desc.array_inx.as_deref().filter(|text| !text.is_empty()) else { return Ok(1) };
        let size = self.site.config.max_array_size.unwrap_or(DEFAULT_MAX_ARRAY_SIZE);
        let most = self.site.config.max_array_tasks.unwrap_or(size);
        let allowed = array::parse(text)
            .filter(|array| array.highest.max(array.widest_step) < size && array.tasks <= most);
        allowed.map(|array| array.tasks).ok_or_else(|| {
            Rejection::new(
                SlurmError::InvalidArray,
                Cause::BadArray { text: text.to_owned(), max_array_size: size },
            )
        })
    }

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

    fn check_partitions(
        &self,
        job: Applicant,
        partitions: &[&Partition],
        standing: &Standing,
    ) -> Result<(), Rejection> {
        let check = |partition| {
            standing.each(partition).try_for_each(|terms| self.check_access(job, partition, &terms))
        };
        let barred = |rejection: &Rejection| match rejection.refusal.error {
            SlurmError::AccessDenied => true,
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
    fn settle_node_range(
        &self,
        counts: &mut Counts,
        partitions: &[&Partition],
        min_waived: bool,
        max_waived: bool,
    ) -> Result<(), Rejection> {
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

    fn check_times(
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
    fn try_memory_limit(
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

    fn check_node_counts(&self, shape: &Shape) -> Result<(), Rejection> {
        let both: NodeSet = shape.required.intersection(&shape.excluded);
        if !both.is_empty() {
            return Err(Rejection::new(
                SlurmError::InvalidNodeName,
                Cause::RequiredAndExcluded { nodes: both },
            ));
        }
        let min = shape.min_nodes();
        let max = shape.counts.max_nodes.filter(|_| !shape.max_nodes_implied).unwrap_or(min);
        if max < min || max == 0 {
            return Err(Rejection::new(SlurmError::InvalidNodeCount, Cause::BadNodeCount { min, max }));
        }
        match shape.counts.tasks {
            Some(tasks) if tasks < min && self.release.tasks_must_cover_nodes => Err(Rejection::new(
                SlurmError::BadTaskCount,
                Cause::FewerTasksThanNodes { tasks, nodes: min },
            )),
            _ => Ok(()),
        }
    }

    /// The job's totals as accounting sees them before there is an allocation.
    pub(super) fn requested<'r>(
        &self,
        shape: &Shape,
        partition: &Partition,
        gres: &'r [HeldGres],
        licenses: &'r [License],
    ) -> Amounts<'r> {
        let (cpus, nodes) = (u64::from(shape.size.min_cpus), u64::from(shape.min_nodes()));
        let default_each = self
            .default_memory_per_gpu(partition)
            .filter(|_| self.release.gpu_memory_default_counts_at_submission);
        let per_gpu = shape.gres.iter().zip(gres).filter(|(ask, _)| ask.is_gpu()).map(|(ask, total)| {
            total.count.saturating_mul(if ask.memory_each > 0 {
                ask.memory_each
            } else {
                default_each.unwrap_or(0)
            })
        });
        let memory_mib = match (per_gpu.fold(0, u64::saturating_add), shape.size.memory) {
            (per_gpu @ 1.., _) if shape.desc.pn_min_memory.is_none() => per_gpu,
            (_, Memory::PerCpu(each)) => each.saturating_mul(cpus),
            (_, Memory::PerNode(0)) => self.memory_of_first_node(partition).saturating_mul(nodes),
            (_, Memory::PerNode(each)) => each.saturating_mul(nodes),
        };
        let amounts = Amounts { cpus, memory_mib, nodes, billing: 0, gres, licenses };
        Amounts { billing: self.bill(partition, &amounts), ..amounts }
    }
}

impl Shape<'_> {
    /// The GRES asked for in all, on so many nodes.
    pub(super) fn gres_totals(&self, nodes: u32) -> Vec<HeldGres> {
        let total = |ask: &super::gres::GresAsk| HeldGres {
            name: ask.name.to_owned(),
            kind: ask.kind.map(str::to_owned),
            count: ask.total(nodes, self.counts.sockets_per_node, self.counts.tasks),
        };
        self.gres.iter().map(total).collect()
    }
}

impl From<GresFault> for Rejection {
    fn from(fault: GresFault) -> Self {
        let error = match fault {
            GresFault::TypedAndUntyped { .. } => SlurmError::InvalidGresType,
            GresFault::UnsupportedByLinear => SlurmError::UnsupportedGres,
            _ => SlurmError::InvalidGres,
        };
        Self::new(error, Cause::Gres(fault))
    }
}

pub(super) fn max_time(partition: &Partition) -> TimeLimit {
    partition.max_time.map_or(TimeLimit::Unlimited, TimeLimit::Minutes)
}

fn sort_by_tier(partitions: &mut Partitions) {
    partitions.sort_by_key(|partition| Reverse(partition.priority_tier));
}
