//! The counts of nodes, tasks and CPUs that the command works out for itself.

use super::choices::Weight;
use super::draft::DescDraft;
use crate::job::{NodeSpread, Setting};
use crate::request::options::values::NodeCounts;
use crate::request::{Command, Fault, Opt};
use crate::slurm::hostlist::HostList;

/// Most counts travel in 16 bits, and one of their values means unset.
fn in_16_bits(count: Option<u32>) -> Option<u32> {
    count.map(|count| count & 0xffff).filter(|&count| count != 0xfffe)
}

impl DescDraft<'_> {
    pub(super) fn settle_counts(&mut self) -> Result<(), Fault> {
        self.count_hosts()?;
        let tasks = self.count_tasks()?;
        self.send_counts(tasks);
        Ok(())
    }

    pub(super) fn check_segment(&self) -> Result<(), Fault> {
        let (Some(segment @ 1..), Some(nodes)) = (self.segment, &self.nodes) else { return Ok(()) };
        let nodes = nodes.listed.last().copied().unwrap_or(nodes.least);
        let uneven = self.release.segment_divides_nodes && nodes > segment && nodes % segment != 0;
        if uneven { Err(Fault::UnevenSegments { segment, nodes }) } else { Ok(()) }
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.submission.env.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    fn is_arbitrary(&self) -> bool {
        self.job.distribution.nodes == Some(NodeSpread::Arbitrary)
    }

    /// The nodes that `-w` names are the least that the job takes.
    fn count_hosts(&mut self) -> Result<(), Fault> {
        let Some(listed) = self.hosts.take() else {
            let unnamed = self.is_arbitrary()
                && self.variable("SLURM_HOSTFILE").is_none()
                && !self.has(Opt::Nodelist)
                && !self.has(Opt::Nodefile);
            let fault = Fault::Needs { option: Opt::Distribution, needs: Opt::Nodelist };
            return if unnamed { Err(fault) } else { Ok(()) };
        };
        let unique = listed.clone().unique();
        let named = unique.len();
        let (all_needed, arbitrary) = (self.release.every_listed_node_is_needed, self.is_arbitrary());
        if arbitrary && self.submission.command == Command::Srun {
            self.forget_inherited_counts();
            self.nodes.get_or_insert(NodeCounts { least: named, most: Some(named), listed: Vec::new() });
        }
        // Only the controller knows how many nodes `feature{gpu}` stands for.
        if self.nodes.is_none() && listed.runs().iter().any(|run| run.name(0).contains('{')) {
            self.hosts = Some(unique);
            return Ok(());
        }
        let nodes = self.nodes.get_or_insert(NodeCounts { least: named, ..NodeCounts::default() });
        if all_needed && nodes.least < named {
            nodes.least = named;
            if let Some(most) = nodes.most.filter(|&most| most < named) {
                return Err(Fault::MoreHostsThanNodes { named, most });
            }
        }
        self.hosts = Some(if arbitrary && !all_needed { listed } else { unique });
        Ok(())
    }

    fn forget_inherited_counts(&mut self) {
        let (tasks, nodes) = (self.weight(Opt::Ntasks), self.weight(Opt::Nodes));
        self.tasks.take_if(|_| tasks == Weight::Inherited);
        self.nodes.take_if(|_| nodes == Weight::Inherited);
    }

    /// Settles nodes against tasks, and gives the number of tasks that CPUs are counted for.
    fn count_tasks(&mut self) -> Result<u32, Fault> {
        let srun = self.submission.command == Command::Srun;
        let counted = self.nodes.is_some();
        let (least, one_count) =
            self.nodes.as_ref().map_or((1, true), |nodes| (nodes.least, nodes.is_one_count()));
        let per_node = self.job.ntasks_per_node.filter(|_| self.tasks.is_none() && (srun || one_count));
        let from_per_node = per_node.map(|tasks| least.wrapping_mul(tasks));
        if self.release.tasks_per_node_sets_tasks && !srun {
            self.tasks = self.tasks.or(from_per_node);
        }
        if let Some(NodeSpread::Plane(size)) = self.job.distribution.nodes
            && !srun
            && least.saturating_sub(1).saturating_mul(size) >= self.tasks.unwrap_or(1)
        {
            return Err(Fault::PlanesLeaveNodesEmpty { size, nodes: least });
        }
        let mut estimate = from_per_node.unwrap_or(1);
        match self.tasks {
            Some(tasks) => self.fit_nodes_to(tasks),
            None if (counted || self.has(Opt::ExtraNodeInfo)) && one_count && per_node.is_none() => {
                let layout =
                    [self.job.sockets_per_node, self.job.cores_per_socket, self.job.threads_per_core];
                estimate = least.max((self.submission.command == Command::Sbatch).into());
                // srun wants all three counts where the others make do with any.
                if layout.iter().flatten().count() >= if srun { 3 } else { 1 } {
                    self.tasks = Some(layout.into_iter().flatten().fold(estimate, u32::wrapping_mul));
                }
            }
            None => {}
        }
        if srun {
            self.tasks = self.tasks.or(from_per_node);
        }
        if self.is_arbitrary() {
            let repeats = srun || self.release.arbitrary_counts_repeats;
            let tasks = |hosts: &HostList| if repeats { hosts.len() } else { hosts.clone().unique().len() };
            self.tasks = self.tasks.or(self.hosts.as_ref().map(tasks));
        }
        Ok(self.tasks.unwrap_or(estimate))
    }

    /// No more nodes than tasks.
    fn fit_nodes_to(&mut self, tasks: u32) {
        let by_list = self.submission.command == Command::Srun && !self.has(Opt::Nodes);
        let Some(nodes) = &mut self.nodes else { return };
        if tasks < nodes.least {
            (nodes.least, nodes.most) = (tasks, Some(tasks));
            if let Some(hosts) =
                self.hosts.as_mut().filter(|_| by_list || self.release.every_listed_node_is_needed)
            {
                *hosts = first_hosts(hosts, tasks);
            }
        }
        nodes.most = nodes.most.map(|most| most.min(tasks));
    }

    fn send_counts(&mut self, estimated_tasks: u32) {
        let job = &mut self.job;
        let least = self.nodes.as_ref().map(|nodes| nodes.least);
        job.min_cpus = Some(match self.cpus_per_task {
            _ if job.flags.overcommit => least.unwrap_or(1).max(1),
            Some(cpus) => estimated_tasks.wrapping_mul(cpus),
            None if least == Some(0) => 0,
            None => estimated_tasks,
        });
        job.num_tasks = self.tasks.map_or(Setting::Unset, Setting::Given);
        job.cpus_per_task = in_16_bits(self.cpus_per_task).map_or(Setting::Unset, Setting::Given);
        job.pn_min_cpus = job.pn_min_cpus.max(self.cpus_per_task);
        match (self.nodes.take(), self.tasks, job.ntasks_per_node) {
            (Some(nodes), ..) => {
                (job.min_nodes, job.max_nodes, job.node_counts) = (least, nodes.most, nodes.listed)
            }
            (None, Some(tasks), Some(per_node)) if self.release.tasks_per_node_sets_nodes => {
                job.min_nodes = Some(tasks.div_ceil(per_node));
            }
            _ => {}
        }
        for count in [
            &mut job.pn_min_cpus,
            &mut job.ntasks_per_node,
            &mut job.ntasks_per_socket,
            &mut job.ntasks_per_core,
            &mut job.ntasks_per_tres,
            &mut job.sockets_per_node,
            &mut job.cores_per_socket,
            &mut job.threads_per_core,
        ] {
            *count = in_16_bits(*count);
        }
        job.req_nodes = self.hosts.as_ref().map(HostList::to_string);
    }
}

fn first_hosts(hosts: &HostList, count: u32) -> HostList {
    let mut wanted = u64::from(count);
    let runs = hosts.runs().iter().map_while(|run| {
        let taken = run.count().min(wanted);
        wanted -= taken;
        Some(run.part(run.first, run.first + taken.checked_sub(1)?))
    });
    runs.collect()
}
