//! The controller's checks of a request, in their order: the earliest failure is the one reported.

use std::cmp::Reverse;

use super::access::{Applicant, Partitions, no_default_partition};
use super::calendar::Calendar;
use super::fields::check_batch_features;
use super::gres::Checker;
use super::limits::{Standing, WallTime};
use super::shape::JobDetails;
use super::{Cause, Doubt, FieldFault, GresFault, Model, Rejection};
use crate::job::{JobDesc, User};
use crate::site::License;
use crate::slurm::feature::Constraint;
use crate::slurm::{NodeSet, SlurmError, dependency};

/// A job that has passed every check made before nodes are looked at.
#[derive(Debug)]
pub(super) struct AdmittedJob<'j> {
    pub shape: JobDetails<'j>,
    pub user: &'j User,
    /// In the order in which they are tried.
    pub partitions: Partitions<'j>,
    pub standing: Standing<'j>,
    pub constraint: Option<Constraint<'j>>,
    pub prefer: Option<Constraint<'j>>,
    pub licenses: Vec<License>,
    pub time: WallTime,
    pub calendar: Calendar<'j>,
}

impl Model<'_> {
    pub(super) fn admit<'j>(
        &'j self,
        desc: &'j JobDesc,
        user: &'j User,
        loaded: bool,
        unchecked: &mut Vec<Doubt>,
    ) -> Result<AdmittedJob<'j>, Rejection> {
        // What is wrong with the features or the exclusions is found now, but reported in its turn.
        let constraint = self.find_features(desc.features.as_deref(), false);
        let prefer = self.find_features(desc.prefer.as_deref(), true);
        if let (true, Err(rejection), _) | (true, _, Err(rejection)) =
            (self.release.features_checked_first, &constraint, &prefer)
        {
            return Err(rejection.clone());
        }
        self.check_lengths(desc)?;
        self.find_topology_functions(desc, unchecked);
        let array_tasks = self.array_tasks(desc)?;
        let required = self.find_nodes(desc.req_nodes.as_deref(), false)?;
        let mut counts = self.counts_on_arrival(desc, &required);
        let (required, unlisted) = self.required_nodes(required, &counts);

        let mut partitions = self
            .reserved_partition(desc)
            .map_or_else(|| self.listed_partitions(desc), |own| Ok([own].into()))?;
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
        self.settle_node_range(&mut counts, &partitions, waived)?;
        let mut time = WallTime::asked(desc.time_limit.or(first.default_time));
        if !waived.partition_time_limit {
            self.check_times(desc, time.limit, &partitions)?;
        }
        let mut calendar = self.calendar(desc, time.limit, unchecked)?;
        self.check_fields(desc)?;
        self.check_sampling(desc, first)?;
        let per_task_lost = self.try_memory_limit(desc, &counts, &partitions)?;

        let licenses = self.find_licenses(desc, counts.tasks.unwrap_or(1), unchecked)?;
        if desc.flags.gres_one_task_per_sharing && !self.site.config.select.multiple_sharing_gres {
            let option = "--gres-flags=one-task-per-sharing";
            return Err(GresFault::Needs { option, needs: "MULTIPLE_SHARING_GRES_PJ on the cluster" }.into());
        }
        let gres = self.gres_asks(desc, &mut counts, Checker::Controller { per_task_lost })?;
        let excluded = self.find_nodes(desc.exc_nodes.as_deref(), true);
        let withheld = excluded.as_ref().map_or(NodeSet::default(), |excluded| excluded.union(&unlisted));
        let shape = self.shape(desc, counts, gres, required, withheld, first);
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
        if let Some(list) = &desc.dependency {
            dependency::check_in(list, self.release).map_err(FieldFault::Dependency)?;
        }
        calendar.awaited = self.awaited(desc, user, loaded, unchecked)?;
        let (constraint, prefer) = (constraint?, prefer?);
        check_batch_features(desc, prefer.as_ref().or(constraint.as_ref()), self.release)?;
        self.check_mcs_label(desc, user, standing.first(first).account())?;
        sort_by_tier(&mut partitions);
        let mut job =
            AdmittedJob { shape, user, partitions, standing, constraint, prefer, licenses, time, calendar };
        self.book(&mut job, first, unchecked)?;
        Ok(job)
    }

    fn check_node_counts(&self, shape: &JobDetails) -> Result<(), Rejection> {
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
}

fn sort_by_tier(partitions: &mut Partitions) {
    partitions.sort_by_key(|partition| Reverse(partition.priority_tier));
}
