//! Which partitions a job names, and whether each of them lets it in.

use super::limits::Terms;
use super::shape::Counts;
use super::{Cause, Model, Rejection};
use crate::job::{JobDesc, TimeLimit, User};
use crate::site::{EnforcePartLimits, Partition, PartitionState};
use crate::slurm::hostlist::HostList;
use crate::slurm::{NodeSet, SlurmError, list};

pub(super) type Partitions<'a> = Vec<&'a Partition>;

/// What a partition looks at.
#[derive(Debug, Clone, Copy)]
pub(super) struct Applicant<'j> {
    pub desc: &'j JobDesc,
    pub user: &'j User,
    pub counts: &'j Counts,
    pub max_nodes_implied: bool,
    pub required: &'j NodeSet,
    pub time: Option<TimeLimit>,
}

impl<'a> Model<'a> {
    /// The partitions that take submissions, as listed, each closed one replaced by its Alternate.
    pub(super) fn listed_partitions(&self, desc: &JobDesc) -> Result<Partitions<'a>, Rejection> {
        let (mut open, mut first_closed) = (Partitions::with_capacity(2), None);
        let mut add = |named: &'a Partition| match self.open_alternative(named) {
            Some(partition) if open.iter().any(|listed| std::ptr::eq(*listed, partition)) => {}
            Some(partition) => open.push(partition),
            None => first_closed = first_closed.or(Some(named)),
        };
        match desc
            .partition
            .as_deref()
            .filter(|list| !(list.is_empty() && self.release.empty_partition_is_default))
        {
            None => add(self.site.default_partition().ok_or_else(no_default_partition)?),
            Some(list) if !list.contains(',') || list.bytes().all(|byte| byte == b',') => {
                add(self.named_partition(list)?)
            }
            Some(list) => {
                for name in list::items(list) {
                    add(self.named_partition(name)?);
                }
            }
        }
        match first_closed.filter(|_| open.is_empty()) {
            Some(closed) => Err(Rejection::new(
                SlurmError::PartitionNotAvailable,
                Cause::PartitionState { partition: closed.name.clone(), state: closed.state },
            )),
            None => Ok(open),
        }
    }

    fn named_partition(&self, name: &str) -> Result<&'a Partition, Rejection> {
        let unknown = || {
            Rejection::new(SlurmError::InvalidPartition, Cause::UnknownPartition { name: name.to_owned() })
        };
        self.site.partition(name).ok_or_else(unknown)
    }

    fn open_alternative(&self, partition: &'a Partition) -> Option<&'a Partition> {
        std::iter::successors(Some(partition), |closed| self.site.partition(closed.alternate.as_ref()?))
            .take(self.site.partitions.len())
            .find(|partition| matches!(partition.state, PartitionState::Up | PartitionState::Down))
    }

    /// The first of the partition's rules that the job breaks.
    pub(super) fn check_access(
        &self,
        job: Applicant,
        partition: &Partition,
        terms: &Terms,
    ) -> Result<(), Rejection> {
        let name = || partition.name.clone();
        if partition.requires_reservation && job.desc.reservation.as_deref().is_none_or(str::is_empty) {
            return Err(Rejection::new(
                SlurmError::AccessDenied,
                Cause::NeedsReservation { partition: name() },
            ));
        }
        if partition.root_only && !job.user.is_root() {
            return Err(Rejection::new(SlurmError::AccessDenied, Cause::RootOnly { partition: name() }));
        }
        if partition.disable_root_jobs && job.user.is_root() {
            return Err(Rejection::new(SlurmError::InvalidUser, Cause::RootDenied { partition: name() }));
        }
        if let Some((allowed, host)) = partition.alloc_nodes.as_ref().zip(self.site.origin.host.as_ref())
            && HostList::parse(allowed)
                .is_ok_and(|hosts| hosts.names().all(|name| !is_same_host(&name, host)))
        {
            let cause = Cause::HostDenied { partition: name(), host: host.clone(), allowed: allowed.clone() };
            return Err(Rejection::new(SlurmError::AccessDenied, cause));
        }
        let group = || {
            check_group(job.user, partition).map_err(|cause| Rejection::new(SlurmError::GroupDenied, cause))
        };
        if self.release.groups_always_enforced {
            group()?;
        }
        let up = partition.state == PartitionState::Up;
        if up {
            self.check_total_size(job.counts, partition)?;
        }
        if !job.required.is_subset(&partition.nodes) {
            let cause = Cause::NodesOutsidePartition {
                partition: name(),
                nodes: job.required.difference(&partition.nodes),
            };
            return Err(Rejection::new(SlurmError::NodesNotInPartition, cause));
        }
        if up {
            check_limits(job, partition, terms)?;
        }
        if self.site.config.enforce_part_limits != EnforcePartLimits::No {
            let qos = || terms.admit_qos().map_err(|cause| Rejection::new(SlurmError::InvalidQos, cause));
            if self.release.qos_list_checked_first {
                qos()?;
            }
            group()?;
            terms.admit_account().map_err(|cause| Rejection::new(SlurmError::InvalidAccount, cause))?;
            qos()?;
        }
        Ok(())
    }

    fn check_total_size(&self, counts: &Counts, partition: &Partition) -> Result<(), Rejection> {
        let nodes = partition.nodes.len();
        let all = self.inventory(partition).total_cpus;
        let total =
            partition.max_cpus_per_node.map_or(all, |each| all.min(u64::from(each) * u64::from(nodes)));
        if let Some(asked) = counts.min_cpus.map(u64::from).filter(|&asked| asked > total) {
            let cause = Cause::PartitionCpus { partition: partition.name.clone(), asked, total };
            return Err(Rejection::new(SlurmError::TooManyCpus, cause));
        }
        if let Some(asked) = counts.min_nodes.filter(|&asked| asked > nodes) {
            let cause = Cause::PartitionNodes { partition: partition.name.clone(), asked, total: nodes };
            return Err(Rejection::new(SlurmError::InvalidNodeCount, cause));
        }
        Ok(())
    }
}

/// With or without their domains.
fn is_same_host(one: &str, other: &str) -> bool {
    one.split('.').next() == other.split('.').next()
}

pub(super) fn no_default_partition() -> Rejection {
    Rejection::new(SlurmError::NoDefaultPartition, Cause::NoDefaultPartition)
}

/// A user whose groups are not known is let in; the outcome says that this was not checked.
pub(super) fn check_group(user: &User, partition: &Partition) -> Result<(), Cause> {
    match (&partition.allow_groups, &user.groups) {
        (Some(allowed), Some(groups))
            if !user.is_root() && !groups.iter().any(|own| allowed.contains(own)) =>
        {
            Err(Cause::GroupDenied {
                partition: partition.name.clone(),
                uid: user.uid,
                allowed: allowed.clone(),
            })
        }
        _ => Ok(()),
    }
}

/// MinNodes, MaxNodes and MaxTime, each unless the job's QOS waives it.
fn check_limits(job: Applicant, partition: &Partition, terms: &Terms) -> Result<(), Rejection> {
    let (name, waived) = (|| partition.name.clone(), terms.waived());
    if let Some(asked) =
        job.counts.min_nodes.filter(|&asked| asked < partition.min_nodes && !waived.partition_min_nodes)
    {
        let cause = Cause::MinNodes { partition: name(), asked, limit: partition.min_nodes };
        return Err(Rejection::new(SlurmError::InvalidNodeCount, cause));
    }
    if let (Some(asked), Some(limit), false) =
        (job.counts.max_nodes, partition.max_nodes, waived.partition_max_nodes)
        && asked > limit
    {
        let cause = Cause::MaxNodes { partition: name(), asked, limit, from_tasks: job.max_nodes_implied };
        return Err(Rejection::new(SlurmError::InvalidNodeCount, cause));
    }
    if let (Some(asked), Some(limit), false) = (job.time, partition.max_time, waived.partition_time_limit)
        && asked > TimeLimit::Minutes(limit)
    {
        return Err(Rejection::new(
            SlurmError::InvalidTimeLimit,
            Cause::MaxTime { partition: name(), asked, limit },
        ));
    }
    Ok(())
}
