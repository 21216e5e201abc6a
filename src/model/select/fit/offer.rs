//! What a node holds out to a job at some point of the search. With GRES that depends on what the job still needs:
//! tasks and GRES limit each other (`pairing`), and cores are then set aside for both (`sockets`).

use super::NodeKind;
use crate::model::select::search::StillNeeded;
use crate::model::select::{Demand, GresCounts, PerSocket};
use crate::site::Unit;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeOffer {
    pub cores: PerSocket<u32>,
    pub cpus: u32,
    pub tasks: u32,
    pub gres: GresCounts,
    /// The CPUs that come with those GRES, whatever the tasks need.
    pub gres_cpus: u32,
    /// Its tasks were cut to those that the job's counts tie to its GPUs.
    pub is_tied: bool,
    /// Its tasks and GPUs have no use for `--mincpus`, so newer releases cannot take it: `-n4 --gpus=2 --mincpus=6`.
    pub is_below_floor: bool,
}

impl Demand<'_> {
    /// In the `first` pass, the job keeps to the cores beside its GRES, and `-n8 --gpus=2` to four tasks a GPU.
    pub fn offer(&self, kind: &NodeKind, needs: &StillNeeded, first: bool) -> Option<NodeOffer> {
        let (counts, held) = (&self.shape.counts, kind.cpus / self.cpus_per_task());
        let tasks = counts.tasks_per_node.unwrap_or(held.max(1));
        // With LLN, `-N2 --ntasks-per-socket=2` is refused, since the second node has been cut to one CPU.
        let is_short = held < tasks && !self.overcommit() || self.socket_of_tasks() > Some(tasks);
        if is_short && self.release.cut_nodes_need_a_socket_of_tasks && !self.linear {
            return None;
        }
        let (cores, gres) = (PerSocket::from_slice(&kind.cores), GresCounts::from_slice(&kind.gres));
        let mut offer = NodeOffer {
            cores,
            cpus: kind.cpus,
            tasks,
            gres,
            gres_cpus: 0,
            is_tied: false,
            is_below_floor: false,
        };
        if !self.shape.gres.is_empty() && !self.linear {
            if first {
                self.limit_to_task_shares(&mut offer, kind);
            }
            self.match_gres_and_tasks(&mut offer, kind, needs, first)?;
            let paired = offer.tasks;
            self.set_cores_aside(&mut offer, kind, first)?;
            // Beside `--nodelist`, it does not matter that the sockets of the GPUs are too small for the floor.
            let is_spared = offer.tasks < paired && !self.shape.required.is_empty();
            offer.is_below_floor = !is_spared && self.is_below_floor(&offer, kind);
        }
        (offer.cpus > 0).then_some(offer)
    }

    /// Less than a core short goes unnoticed, and so does anything with `--overcommit`, or beside a whole socket.
    fn is_below_floor(&self, offer: &NodeOffer, kind: &NodeKind) -> bool {
        let has_more = self.unit == Unit::Socket && offer.gres_cpus > 0 || self.overcommit();
        // MaxCPUsPerNode is no excuse.
        let within = if self.partition.max_cpus_per_node.is_some() { u32::MAX } else { kind.cpus };
        self.release.idle_cpus_refuse_gpu_jobs
            && self.counts_gres_per_job()
            && (self.tasks.is_some() || offer.gres_cpus > 0)
            && !has_more
            && offer.cpus.saturating_add(self.threads(kind.class)) <= self.size.pn_min_cpus.min(within)
    }
}
