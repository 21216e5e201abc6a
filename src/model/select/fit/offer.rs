//! What a node holds out to a job at some point of the search. With GRES that depends on what the job still needs:
//! tasks and GRES limit each other (`pairing`), and cores are then set aside for both (`sockets`).

use super::NodeKind;
use crate::model::select::search::StillNeeded;
use crate::model::select::{Demand, GresCounts, PerSocket};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeOffer {
    pub cores: PerSocket<u32>,
    pub cpus: u32,
    pub tasks: u32,
    pub gres: GresCounts,
    /// The CPUs that come with those GRES, whatever the tasks need.
    pub gres_cpus: u32,
}

impl Demand<'_> {
    /// In the `first` pass, the job keeps to the cores beside its GRES.
    pub fn offer(&self, kind: &NodeKind, needs: &StillNeeded, first: bool) -> Option<NodeOffer> {
        let tasks = self.shape.counts.tasks_per_node.unwrap_or((kind.cpus / self.cpus_per_task()).max(1));
        // With LLN, `-N2 --ntasks-per-socket=2` is refused, since the second node has been cut to one CPU.
        if self.release.cut_nodes_need_a_socket_of_tasks
            && !self.linear
            && self.shape.counts.tasks_per_socket > Some(tasks)
            && self.shape.counts.tasks_per_node.is_none()
        {
            return None;
        }
        let (cores, gres) = (PerSocket::from_slice(&kind.cores), GresCounts::from_slice(&kind.gres));
        let mut offer = NodeOffer { cores, cpus: kind.cpus, tasks, gres, gres_cpus: 0 };
        if !self.shape.gres.is_empty() && !self.linear {
            if first {
                self.limit_to_task_shares(&mut offer, kind);
            }
            self.match_gres_and_tasks(&mut offer, kind, needs, first || self.binding)?;
            self.set_cores_aside(&mut offer, kind, first)?;
        }
        (offer.cpus > 0).then_some(offer)
    }
}
