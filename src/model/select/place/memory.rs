//! The memory that a job holds on a node.

use super::Holding;
use crate::job::{CoreSpec, Memory};
use crate::model::gres::GresAsk;
use crate::model::select::Demand;
use crate::model::select::fit::{free_memory, memory_of_whole_node};
use crate::site::{HeldGres, Unit};

impl Demand<'_> {
    /// `None` if the node has less than that.
    pub(super) fn memory_held(&self, holding: &Holding, devices: &[HeldGres]) -> Option<u64> {
        let class = holding.host.class;
        let needed = match self.size.memory {
            _ if !self.consumes_memory => return Some(0),
            _ if self.memory_follows_gpus => return Some(self.memory_for_gpus(holding, devices)),
            Memory::PerNode(0) => memory_of_whole_node(class, self.linear),
            Memory::PerNode(mib) => mib,
            Memory::PerCpu(each) => each.saturating_mul(self.cpus_with_own_memory(holding).into()),
        };
        (self.linear || needed <= free_memory(class, holding.host.kind.used)).then_some(needed)
    }

    /// An exclusive job pays for every GPU of the node.
    fn memory_for_gpus(&self, holding: &Holding, devices: &[HeldGres]) -> u64 {
        let all = |ask: &GresAsk<&str>| {
            devices
                .iter()
                .filter(|held| held.name == ask.name)
                .map(|held| held.count)
                .fold(0, u64::saturating_add)
        };
        let each = self.shape.gres.iter().zip(&holding.gres).map(|(ask, &units)| {
            self.memory_per_unit(ask).saturating_mul(if self.whole_nodes { all(ask) } else { units })
        });
        each.fold(0, u64::saturating_add)
    }

    /// Per-CPU memory goes by the CPUs charged, less the threads that `--threads-per-core` leaves idle.
    fn cpus_with_own_memory(&self, holding: &Holding) -> u32 {
        let class = holding.host.class;
        if self.whole_nodes && !self.linear {
            let special = if let Some(CoreSpec::Threads(count)) = self.shape.core_spec { count } else { 0 };
            holding
                .cores
                .iter()
                .sum::<u32>()
                .saturating_mul(self.counted_threads(class))
                .saturating_sub(special)
        } else if self.unit == Unit::Cpu {
            holding.cpus
        } else {
            holding.cpus_with_memory / class.cpus_per_core() * self.counted_threads(class)
        }
    }
}
