//! What a job is billed under TRESBillingWeights.

use super::Model;
use super::limits::Amounts;
use crate::site::{Billed, BillingMode, Partition};

fn amount(amounts: &Amounts, billed: &Billed) -> u64 {
    match billed {
        Billed::Cpu => amounts.cpus,
        Billed::Memory => amounts.memory_mib,
        Billed::Node => amounts.nodes,
        Billed::Gres { name, kind } => {
            let held = amounts
                .gres
                .iter()
                .filter(|held| held.name == *name && (kind.is_none() || held.kind == *kind));
            held.fold(0, |sum, held| sum.saturating_add(held.count))
        }
        Billed::License(name) => {
            amounts.licenses.iter().find(|held| held.name == *name).map_or(0, |held| held.count)
        }
    }
}

impl Model<'_> {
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
