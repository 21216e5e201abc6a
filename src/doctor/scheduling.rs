//! Settings that keep jobs in the queue.

use super::{Doctor, listed};
use crate::job::TimeLimit;
use crate::report::{Code, Diagnostic};
use crate::site::{EnforcePartLimits, Partition, Scheduler};
use crate::slurm::NodeSet;

impl Doctor<'_> {
    pub(super) fn scheduling(&mut self) {
        let config = &self.site.config;
        let without_backfill = match config.scheduler {
            Scheduler::Builtin => Some(("sched/builtin", "set SchedulerType=sched/backfill")),
            Scheduler::Backfill => config
                .backfill_off
                .then_some(("bf_interval=-1", "take bf_interval=-1 out of SchedulerParameters")),
        };
        if let Some((setting, remedy)) = without_backfill {
            let message =
                format!("{setting} lets no job pass one that waits, so small jobs pend beside idle CPUs");
            self.report_of_site(Diagnostic::new(Code::NoBackfill, message).help(remedy));
        }
        self.time_limits();
        if config.enforce_part_limits == EnforcePartLimits::No {
            let message = "with EnforcePartLimits=NO, a job beyond its partition's limits is accepted and pends for ever";
            self.report_of_site(
                Diagnostic::new(Code::LimitsNotEnforced, message).help("set EnforcePartLimits=ALL"),
            );
        }
        self.open_partitions().for_each(|partition| self.default_time(partition));
    }

    fn time_limits(&mut self) {
        let endless = |partition: &&Partition| {
            partition.max_time.is_none() && partition.default_time.and_then(TimeLimit::minutes).is_none()
        };
        let partitions: Vec<_> = self
            .open_partitions()
            .filter(endless)
            .filter(|it| !self.supplied.time.contains(&it.name))
            .collect();
        if !partitions.is_empty() {
            let unless =
                if self.site.config.enforce.limits { " unless a QOS or an account sets one" } else { "" };
            let message = format!(
                "jobs in {} get no time limit{unless}, and backfill cannot plan around them",
                listed(&partitions)
            );
            let finding = Diagnostic::new(Code::NoTimeLimit, message).help("set DefaultTime and MaxTime");
            self.report(finding, &NodeSet::default(), &partitions);
        }
    }

    fn default_time(&mut self, partition: &Partition) {
        let Some((default, max)) = partition.default_time.zip(partition.max_time) else { return };
        if default > TimeLimit::Minutes(max) {
            let (name, limit) = (&partition.name, TimeLimit::Minutes(max));
            let message = format!(
                "`{name}` has DefaultTime={default} above MaxTime={limit}, so no job that relies on it starts"
            );
            let mut finding = Diagnostic::new(Code::DefaultUnmet, message).number("limit", max);
            finding.numbers.extend(default.minutes().map(|minutes| ("asked", minutes.into())));
            self.report(
                finding.help(format!("set DefaultTime to at most {limit}")),
                &NodeSet::default(),
                &[partition],
            );
        }
    }
}
