//! select/linear, which hands out whole nodes and counts only their CPUs.

use super::capacity::{Capacity, free_memory};
use super::choose::{Attempt, Choice, Order};
use super::pool::Pool;
use super::{Demand, NodeRange, Stage};
use crate::job::Memory;
use crate::model::gres::GresAsk;
use crate::model::vacancy::InUse;
use crate::site::NodeClass;

impl<'d> Demand<'d> {
    pub(super) fn whole_node_capacity(
        &self,
        class: &NodeClass,
        used: Option<&InUse>,
        stage: Stage,
    ) -> Option<Capacity> {
        let needed = match self.size.memory {
            Memory::PerCpu(each) => each.saturating_mul(class.cpus.into()),
            Memory::PerNode(0) => class.real_memory,
            Memory::PerNode(mib) => mib,
        };
        let short =
            matches!(stage, Stage::Start { .. }) && self.consumes_memory && needed > free_memory(class, None);
        if used.is_some() || short || !self.shape.gres.iter().all(|ask| reaches_every_core(ask, class)) {
            return None;
        }
        let per_task = self.cpus_per_task();
        let wanted =
            self.shape.counts.tasks_per_node.map_or(u32::MAX, |tasks| tasks.saturating_mul(per_task));
        Some(Capacity { cpus: self.nominal_cpus(class).min(wanted), ..Capacity::default() })
    }

    /// Node definitions are let in one at a time, lightest first, until the job fits.
    pub(super) fn choose_whole_nodes(&self, pool: Pool<'d>, range: NodeRange) -> Option<Choice<'d>> {
        let mut by_weight: Vec<usize> = (0..pool.kinds.len()).collect();
        by_weight.sort_by_key(|&kind| pool.kinds.get(kind).map(|kind| kind.class.weight));
        for count in 1..=by_weight.len() {
            let mut some = pool.clone();
            some.spans
                .retain(|span| span.required || by_weight.iter().take(count).any(|&kind| kind == span.kind));
            if some.len() < range.wanted && count < by_weight.len() {
                continue;
            }
            let mut attempt = Attempt::new(self, &some, range);
            if attempt.run(self.whole_node_order(&some, range), true) {
                let picks = attempt.picks;
                return Some(Choice::new(some, picks));
            }
        }
        None
    }

    /// Where nodes differ and the smallest would not do, the largest go first.
    fn whole_node_order(&self, pool: &Pool, range: NodeRange) -> Order {
        let sizes =
            || pool.spans.iter().filter_map(|span| pool.kinds.get(span.kind)).map(|kind| kind.capacity.cpus);
        let smallest = sizes().min().unwrap_or(0);
        let too_small =
            u64::from(self.size.min_cpus) > u64::from(smallest) * u64::from(range.wanted.max(range.min));
        if too_small && sizes().any(|cpus| cpus != smallest) { Order::Largest } else { Order::Runs }
    }
}

/// The job has every core, so the GRES that it asks for must between them be bound to every socket.
pub(super) fn reaches_every_core(ask: &GresAsk, class: &NodeClass) -> bool {
    let Some(gres) = class.gres(ask.name).filter(|gres| gres.count(ask.kind) >= ask.per_node) else {
        return false;
    };
    let mut reached = Vec::new();
    let mut left = ask.per_node;
    for devices in gres.devices.iter().filter(|devices| devices.is(ask.kind)) {
        if devices.sockets.is_empty() {
            return true;
        }
        let before = reached.len();
        if left > 0 {
            reached.extend(
                devices
                    .sockets
                    .iter()
                    .filter(|socket| !reached.contains(*socket))
                    .copied()
                    .collect::<Vec<_>>(),
            );
        }
        left -= u64::from(reached.len() > before);
    }
    reached.len() >= class.sockets as usize
}
