//! One partition and QOS that a job could run under, and what they allow it.

use super::access::{Applicant, check_group};
use super::admission::AdmittedJob;
use super::limits::{Breach, Terms, Usage};
use super::memory::Size;
use super::select::{Demand, Misfit, NodeRange};
use super::{Cause, Model, Reason};
use crate::job::Memory;
use crate::site::{Partition, PartitionState};
use crate::slurm::{NodeSet, SlurmError};

/// Why an accepted job does not start.
#[derive(Debug, Clone)]
pub(super) struct Pending {
    pub reason: Reason,
    pub cause: Cause,
}

impl From<Box<Breach>> for Pending {
    fn from(breach: Box<Breach>) -> Self {
        Self { reason: breach.reason(), cause: breach.into() }
    }
}

/// What stands between a job and the nodes of one partition.
#[derive(Debug)]
pub(super) enum Obstacle {
    /// An accounting limit. The job is accepted.
    Limit(Pending),
    /// The partition will not have it, which refuses the job where limits are enforced.
    Barred(Pending),
    /// The partition's nodes cannot hold it.
    Nodes(Misfit),
}

/// One partition and QOS under which the job could run.
#[derive(Clone, Copy)]
pub(super) struct Route<'r> {
    pub job: &'r AdmittedJob<'r>,
    pub partition: &'r Partition,
    pub terms: Terms<'r>,
}

impl<'j> AdmittedJob<'j> {
    pub(super) fn routes(&'j self) -> impl Iterator<Item = Route<'j>> {
        let each =
            |&partition: &&'j Partition| self.standing.each(partition).map(move |terms| (partition, terms));
        self.partitions.iter().flat_map(each).map(|(partition, terms)| Route { job: self, partition, terms })
    }
}

impl Model<'_> {
    /// What a trial in one partition changes in the job, for every trial after it.
    pub(super) fn leave_marks(&self, route: Route, demand: &Demand) {
        if demand.memory_follows_gpus {
            route.job.shape.default_memory_lost.set(true);
        }
        if demand.whole_nodes && self.release.exclusive_trial_sticks {
            route.job.shape.exclusive.set(true);
        }
    }

    /// The partition's limits once more, now on the job as recorded, and the size that it has there.
    pub(super) fn recheck(&self, route: Route) -> Result<Size, Pending> {
        let Route { job, partition, terms } = route;
        let shape = &job.shape;
        let applicant = Applicant {
            desc: shape.desc,
            user: job.user,
            counts: &shape.counts,
            max_nodes_implied: shape.max_nodes_implied,
            required: &NodeSet::default(),
            time: job.time.limit,
        };
        self.check_access(applicant, partition, &terms).map_err(|rejection| {
            let reason = match rejection.refusal.error {
                SlurmError::InvalidTimeLimit => Reason::TIME_LIMIT,
                SlurmError::InvalidNodeCount => Reason::NODE_LIMIT,
                _ => Reason::PARTITION_CONFIG,
            };
            Pending { reason, cause: *rejection.cause }
        })?;
        if partition.state == PartitionState::Down {
            let cause = Cause::PartitionState { partition: partition.name.clone(), state: partition.state };
            return Err(Pending { reason: Reason::PARTITION_DOWN, cause });
        }

        let size = Size { memory: self.memory_request(shape.desc.pn_min_memory, partition), ..shape.size };
        let size = (self.size_under_limit(partition, size, &shape.counts, shape.is_exclusive()))
            .map_err(|cause| Pending { reason: Reason::MEMORY_LIMIT, cause })?;
        // `-p small,large --gres=gpu:4` takes all of a node's memory in `large`, if only `small` has DefMemPerGPU.
        let takes_all = shape.default_memory_lost.get() && self.default_memory_per_gpu(partition).is_none();
        Ok(if takes_all { Size { memory: Memory::PerNode(0), ..size } } else { size })
    }

    /// Whether the job's account, QOS and user may use the partition now.
    pub(super) fn check_standing(&self, route: Route, usage: Option<&Usage>) -> Result<(), Obstacle> {
        let Route { job, partition, terms } = route;
        let barred = |reason| move |cause| Obstacle::Barred(Pending { reason, cause });
        (terms.check_queued(job.time, usage)).map_err(|breach| Obstacle::Limit(breach.into()))?;
        terms.admit_qos().map_err(barred(Reason::QOS_DENIED))?;
        let silent = self.release.barred_account_has_no_reason;
        terms.admit_account().map_err(barred(if silent {
            Reason::PARTITION_CONFIG
        } else {
            Reason::ACCOUNT_DENIED
        }))?;
        check_group(job.user, partition).map_err(barred(Reason::ACCOUNT_DENIED))
    }

    /// The job's node range, narrowed by the partition and by accounting.
    pub(super) fn node_range(&self, route: Route) -> Result<NodeRange, Obstacle> {
        let Route { job, partition, terms } = route;
        let (shape, waived) = (&job.shape, terms.waived());
        let min = shape.min_nodes().max(if waived.partition_min_nodes { 0 } else { partition.min_nodes });
        let limit =
            partition.max_nodes.filter(|_| !waived.partition_max_nodes || shape.counts.max_nodes.is_none());
        let mut max = shape.counts.max_nodes.unwrap_or(u32::MAX).min(limit.unwrap_or(u32::MAX));
        if shape.counts.max_nodes.is_some_and(|most| shape.required.len() > most)
            || !shape.required.is_subset(&partition.nodes)
        {
            return Err(Obstacle::Nodes(Misfit::Never));
        }
        if let Some(cap) = terms.node_cap() {
            if cap.nodes() < min {
                let breach = cap.breach(min);
                return Err(Obstacle::Limit(breach.into()));
            }
            max = max.min(cap.nodes());
        }
        let needed = min.max(shape.required.len());
        if max < needed {
            let partition = partition.name.clone();
            let cause = match limit.filter(|&limit| limit < needed) {
                Some(limit) => Cause::MaxNodes { partition, asked: needed, limit, from_tasks: false },
                None => Cause::MinNodes { partition, asked: max, limit: needed },
            };
            return Err(Obstacle::Barred(Pending { reason: Reason::NODE_LIMIT, cause }));
        }
        let aims_high =
            shape.counts.max_nodes.is_some() && !shape.max_nodes_implied && !shape.desc.flags.use_min_nodes;
        Ok(NodeRange { min, wanted: if aims_high { max } else { min }, max })
    }
}
