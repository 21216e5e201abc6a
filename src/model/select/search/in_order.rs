//! The searches that go through the nodes in a fixed order, and ask each for its offer when they come to it.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::candidates::Span;
use super::pass::{Order, Pass};
use crate::model::select::node::{NodeKind, Offer};

impl<'p> Pass<'p> {
    pub fn take_in_order(&mut self, order: Order) {
        let from_end = matches!(order, Order::SerialAtEnd | Order::LargestFirst);
        let mut spans: Vec<Span> = self.spans.iter().filter(|span| !span.required).cloned().collect();
        if from_end {
            spans.reverse();
        }
        let kinds = self.kinds;
        spans.sort_by_key(|span| place_in(order, &kinds[span.kind]));
        if order == Order::LeastLoaded {
            let rank = |span: &Span| kinds[span.kind].capacity.rank;
            spans.chunk_by_mut(|a, b| rank(a) == rank(b)).for_each(|spans| self.take_least_loaded(spans));
        } else {
            spans.iter_mut().for_each(|span| self.take_while_wanted(span, &kinds[span.kind], from_end));
        }
    }

    fn offer_now(&self, kind: &NodeKind) -> Option<Offer> {
        self.demand.offer(kind, self.remaining.progress(self.first))
    }

    fn take_while_wanted(&mut self, left: &mut Span, kind: &NodeKind, from_end: bool) {
        // Job-wide GRES change the offer from each node to the next.
        let most = if self.demand.counts_gres_per_job() { 1 } else { u32::MAX };
        while left.len() > 0 && self.wants_more() {
            let Some(offer) = self.offer_now(kind) else { return };
            self.take_alike(left, kind, &offer, most, from_end);
        }
    }

    /// To find the least loaded node of a rank Slurm looks at them all, and each release lets that leave a mark.
    fn take_least_loaded(&mut self, spans: &mut [Span]) {
        if !self.wants_more() {
            return;
        }
        if self.demand.release.least_loaded_cuts_all_nodes {
            self.take_after_cutting_all(spans);
        } else {
            self.take_mistaking_offers(spans);
        }
    }

    /// Every node is cut down to what the job would take of it if it came next. Only the first is spared.
    fn take_after_cutting_all(&mut self, spans: &mut [Span]) {
        let mut first = None;
        let mut kinds = Vec::with_capacity(spans.len());
        for (at, span) in spans.iter().enumerate() {
            let mut kind = Cow::Borrowed(&self.kinds[span.kind]);
            if let Some(offer) = self.offer_now(&kind) {
                if let Some(cpus) = self.remaining.cpus_if_fewer(self.demand, &kind, &offer) {
                    kind.to_mut().capacity.cpus = cpus;
                    self.outcome.cut.push((span.clone(), cpus));
                }
                first.get_or_insert((at, offer));
            }
            kinds.push(kind);
        }
        let Some((at, offer)) = first else { return };
        let whole = &self.kinds[spans[at].kind];
        self.take_alike(&mut spans[at], whole, &offer, 1, false);
        spans.iter_mut().zip(&kinds).for_each(|(span, kind)| self.take_while_wanted(span, kind, false));
    }

    /// A node is credited with the CPUs of the last one looked at. That is the rank's last, unless
    /// the look ends early at a node with as many free CPUs as the one picked before.
    fn take_mistaking_offers(&mut self, spans: &mut [Span]) {
        let mut previous = None;
        for at in 0..spans.len() {
            let kind = &self.kinds[spans[at].kind];
            let free = Some(free_cores(kind).saturating_mul(kind.class.cpus_per_core()));
            if previous != free && self.wants_more() {
                let Some(own) = self.offer_now(kind) else { continue };
                let unpicked =
                    spans.iter().filter(|span| span.len() > 0 && self.kinds[span.kind].capacity.cpus > 0);
                let last = unpicked.max_by_key(|span| span.nodes.start);
                let Some(Offer { cpus, .. }) = last.and_then(|last| self.offer_now(&self.kinds[last.kind]))
                else {
                    return;
                };
                self.take_alike(&mut spans[at], kind, &Offer { cpus, ..own }, 1, false);
                previous = free;
            }
            self.take_while_wanted(&mut spans[at], kind, false);
        }
    }
}

fn free_cores(kind: &NodeKind) -> u32 {
    kind.class.cores().saturating_sub(kind.used.map_or(0, |used| used.busy_cores()))
}

/// Lower is taken first.
fn place_in(order: Order, kind: &NodeKind) -> (u64, Reverse<u64>) {
    let free_part = || (u64::from(free_cores(kind)) << 20) / u64::from(kind.class.cores().max(1));
    match order {
        Order::LargestFirst => (0, Reverse(kind.capacity.cpus.into())),
        Order::LeastLoaded => (kind.capacity.rank, Reverse(free_part())),
        _ => (kind.capacity.rank, Reverse(0)),
    }
}
