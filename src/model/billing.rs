//! What a job counts for in accounting, and what it is billed under TRESBillingWeights.

use super::Model;
use super::gres::GresAsk;
use super::limits::Amounts;
use super::shape::JobDetails;
use crate::job::Memory;
use crate::site::{Billed, BillingMode, HeldGres, License, Partition};

pub(super) fn amount(amounts: &Amounts, billed: &Billed) -> u64 {
    match billed {
        Billed::Cpu => amounts.cpus,
        Billed::Memory => amounts.memory_mib,
        Billed::Node => amounts.nodes,
        Billed::Gres { name, kind } => {
            let held = amounts.gres.iter().filter(|held| held.name == *name && is_of(held, kind.as_deref()));
            held.fold(0, |sum, held| sum.saturating_add(held.count))
        }
        Billed::License(name) => amounts
            .licenses
            .iter()
            .find(|held| held.name.eq_ignore_ascii_case(name))
            .map_or(0, |held| held.count),
    }
}

/// Accounting knows a type in lower case, whatever the nodes call it.
fn is_of(held: &HeldGres, kind: Option<&str>) -> bool {
    kind.is_none_or(|kind| held.kind.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(kind)))
}

impl Model<'_> {
    /// The job's totals as accounting sees them before there is an allocation.
    pub(super) fn requested<'r>(
        &self,
        shape: &JobDetails,
        partition: &Partition,
        gres: &'r [HeldGres],
        licenses: &'r [License],
    ) -> Amounts<'r> {
        let (cpus, nodes) = (u64::from(shape.size.min_cpus), u64::from(shape.min_nodes()));
        let default_each = self
            .default_memory_per_gpu(partition)
            .filter(|_| self.release.gpu_memory_default_counts_at_submission);
        let each = |ask: &GresAsk<&str>| {
            if ask.memory_each > 0 { ask.memory_each } else { default_each.unwrap_or(0) }
        };
        let gpus = shape.gres.iter().zip(gres).filter(|(ask, _)| ask.is_gpu());
        let per_gpu = gpus.map(|(ask, total)| total.count.saturating_mul(each(ask)));
        let memory_mib = match (per_gpu.fold(0, u64::saturating_add), shape.size.memory) {
            (per_gpu @ 1.., _) if shape.desc.pn_min_memory.is_none() => per_gpu,
            (_, Memory::PerCpu(each)) => each.saturating_mul(cpus),
            (_, Memory::PerNode(0)) => self.extent(partition).first_memory.saturating_mul(nodes),
            (_, Memory::PerNode(each)) => each.saturating_mul(nodes),
        };
        let amounts = Amounts { cpus, memory_mib, nodes, billing: 0, gres, licenses };
        Amounts { billing: self.bill(partition, &amounts), ..amounts }
    }

    pub(super) fn bill(&self, partition: &Partition, amounts: &Amounts) -> u64 {
        if partition.billing_weights.is_empty() {
            return amounts.cpus;
        }
        let (mut largest, mut sum) = (0.0_f64, 0.0);
        for (billed, weight) in &partition.billing_weights {
            let cost = amount(amounts, billed) as f64 * weight;
            match (self.site.config.billing, billed) {
                (BillingMode::Sum, _)
                | (_, Billed::License(_))
                | (BillingMode::MaxTresGres, Billed::Gres { .. }) => {
                    sum += cost;
                }
                _ => largest = largest.max(cost),
            }
        }
        (largest + sum) as u64
    }
}
