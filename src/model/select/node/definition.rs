//! The first test of a node, against its line in slurm.conf. It gives sbatch's "can not be satisfied" lines.

use crate::model::inventory::Definition;
use crate::model::select::{Demand, Misfit};
use crate::site::NodeClass;

impl Demand<'_> {
    /// Whether any node is big enough on paper, and the required ones are among those.
    pub fn check_definitions(&self) -> Result<(), Misfit> {
        let (excluded, required) = (&self.shape.excluded, &self.shape.required);
        let is_eligible = |each: &&Definition| {
            self.has_features(each.class) && (excluded.is_empty() || !each.nodes.is_subset(excluded))
        };
        // sbatch prints the line for the last definition.
        let mut eligible = self.inventory.definitions.iter().rev().filter(is_eligible).peekable();
        let detail = eligible.peek().and_then(|last| self.too_small(last.class));
        let beyond_all = self.size.memory.mib() > self.inventory.most_memory
            || self.tasks_per_core.is_none() && self.size.pn_min_cpus > self.inventory.most_cpus;
        let (mut any, mut missing) = (false, required.len());
        for each in eligible.take_while(|_| !beyond_all).filter(|each| self.too_small(each.class).is_none()) {
            any = true;
            missing -= each.nodes.intersection(required).len();
            if missing == 0 {
                return Ok(());
            }
        }
        Err(if any { Misfit::Never } else { Misfit::Definitions(detail) })
    }

    pub fn has_features(&self, class: &NodeClass) -> bool {
        self.constraint.is_none_or(|constraint| constraint.admits(&class.features))
    }

    /// The line that sbatch prints if the node is too small. Per-CPU memory is not multiplied here.
    #[inline]
    pub fn too_small(&self, class: &NodeClass) -> Option<&'static str> {
        let desc = self.shape.desc;
        if self.size.pn_min_cpus > self.nominal_cpus(class) {
            Some("CPU count per node can not be satisfied")
        } else if self.size.memory.mib() > class.real_memory {
            Some("Memory specification can not be satisfied")
        } else if desc.pn_min_tmp_disk > Some(class.tmp_disk) {
            Some("Temporary disk specification can not be satisfied")
        } else if self.shape.counts.sockets_per_node > Some(class.sockets)
            || desc.cores_per_socket > Some(class.cores_per_socket)
            || desc.threads_per_core > Some(class.threads_per_core)
        {
            Some("Socket, core and/or thread specification can not be satisfied")
        } else {
            None
        }
    }

    /// A node's CPUs on paper. With tasks per core, Slurm credits it with all that those tasks would take.
    pub fn nominal_cpus(&self, class: &NodeClass) -> u32 {
        let for_tasks = |each: u32| each.saturating_mul(class.cores()).saturating_mul(self.cpus_per_task());
        self.tasks_per_core.map_or(class.cpus, |each| for_tasks(each).max(class.cpus))
    }
}
