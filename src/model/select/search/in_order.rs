//! The strategies that go through the nodes in a fixed order, and ask each for its offer when they come to it.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::candidates::{NodeStretch, Stretches};
use super::pass::{Pass, Strategy};
use crate::model::select::fit::{NodeKind, NodeOffer};

pub enum InOrder {
    /// `--spread-job`, in older releases: by Weight, then by name.
    ByWeight,
    /// SchedulerParameters=pack_serial_at_end: by Weight, then from the last node.
    SerialAtEnd,
    /// select/linear, where its smallest nodes would not do.
    LargestFirst,
}

/// CR_LLN, or a partition's LLN: by Weight, then by the part of the node's cores that is free.
pub struct LeastLoaded;

impl Strategy for InOrder {
    fn pick(&self, pass: &mut Pass) {
        let from_end = !matches!(self, Self::ByWeight);
        let place = |kind: &NodeKind| match self {
            Self::LargestFirst => (u32::MAX - kind.cpus).into(),
            _ => kind.rank,
        };
        for stretch in &mut pass.others_by(from_end, place) {
            pass.take_while_wanted(stretch, &pass.kinds[stretch.kind], from_end);
        }
    }
}

impl Strategy for LeastLoaded {
    fn pick(&self, pass: &mut Pass) {
        let free_part =
            |kind: &NodeKind| (u64::from(idle_cores(kind)) << 20) / u64::from(kind.class.cores().max(1));
        let (kinds, mut others) =
            (pass.kinds, pass.others_by(false, |kind| (kind.rank, Reverse(free_part(kind)))));
        for stretches in others.chunk_by_mut(|a, b| kinds[a.kind].rank == kinds[b.kind].rank) {
            match pass.demand.release.least_loaded_cuts_all_nodes {
                _ if !pass.needs.wants_more() => break,
                true => pass.take_no_more_than_the_first(stretches),
                false => pass.take_mistaking_offers(stretches),
            }
        }
        // In 23.02, `-N2 --gpus=4` is refused if the lightest nodes have one GPU each.
        if pass.demand.release.least_loaded_refuses_job_gres && pass.needs.lacks_gres() {
            pass.give_up();
        }
    }
}

impl Pass<'_> {
    /// Takes the required nodes, and returns the others in order if the job wants any.
    fn others_by<K: Ord>(&mut self, from_end: bool, place: impl Fn(&NodeKind) -> K) -> Stretches {
        let goes_on = self.take_required();
        let mut others: Stretches =
            self.stretches.iter().filter(|each| goes_on && !each.required).cloned().collect();
        if from_end {
            others.reverse();
        }
        others.sort_by_key(|stretch| place(&self.kinds[stretch.kind]));
        others
    }

    pub(super) fn take_while_wanted(&mut self, left: &mut NodeStretch, kind: &NodeKind, from_end: bool) {
        // Job-wide GRES change the offer from each node to the next.
        let most = if self.demand.counts_gres_per_job() { 1 } else { u32::MAX };
        while left.len() > 0 && self.needs.wants_more() {
            let Some(offer) = self.offer_now(kind) else { return };
            self.take_alike(left, kind, &offer, most, from_end);
        }
    }

    /// No node gives more CPUs than the job would take of it if it came first.
    fn take_no_more_than_the_first(&mut self, stretches: &mut [NodeStretch]) {
        let mut first = None;
        let mut kinds = Vec::with_capacity(stretches.len());
        for (at, stretch) in stretches.iter().enumerate() {
            let mut kind = Cow::Borrowed(&self.kinds[stretch.kind]);
            if let Some(offer) = self.offer_now(&kind) {
                let portion = self.needs.portion(self.demand, &kind, &offer);
                if let Some(cpus) = portion.map(|portion| portion.cpus).filter(|&cpus| cpus < offer.cpus) {
                    kind.to_mut().cpus = cpus;
                    self.outcome.cut.push((stretch.clone(), cpus));
                }
                first.get_or_insert((at, offer));
            }
            kinds.push(kind);
        }
        let Some((at, offer)) = first else { return };
        let whole = &self.kinds[stretches[at].kind];
        self.take_alike(&mut stretches[at], whole, &offer, 1, false);
        stretches
            .iter_mut()
            .zip(&kinds)
            .for_each(|(stretch, kind)| self.take_while_wanted(stretch, kind, false));
    }

    /// A node is credited with the CPUs of the last of its Weight, unless it has as many free as the one picked before.
    fn take_mistaking_offers(&mut self, stretches: &mut [NodeStretch]) {
        let mut previous = None;
        let mut by_name: Vec<usize> =
            (0..stretches.len()).filter(|&at| self.kinds[stretches[at].kind].cpus > 0).collect();
        by_name.sort_unstable_by_key(|&at| stretches[at].nodes.start);
        for at in 0..stretches.len() {
            let kind = &self.kinds[stretches[at].kind];
            let free = Some(idle_cores(kind).saturating_mul(kind.class.cpus_per_core()));
            if previous != free && self.needs.wants_more() {
                let Some(own) = self.offer_now(kind) else { continue };
                while by_name.pop_if(|last| stretches[*last].len() == 0).is_some() {}
                let last = by_name.last().and_then(|&last| self.offer_now(&self.kinds[stretches[last].kind]));
                let Some(NodeOffer { cpus, .. }) = last else { return };
                let real = own.cpus;
                let is_taken =
                    self.take_alike(&mut stretches[at], kind, &NodeOffer { cpus, ..own }, 1, false);
                // Its tasks get what it really has, so `-n12` on nodes of 4 and 8 CPUs takes two of 4 and waits for ever.
                if let Some(last) =
                    self.outcome.picks.last_mut().filter(|last| is_taken && !last.portion.is_cut)
                {
                    last.portion.cpus = real;
                }
                previous = free;
            }
            self.take_while_wanted(&mut stretches[at], kind, false);
        }
    }
}

fn idle_cores(kind: &NodeKind) -> u32 {
    kind.class.cores().saturating_sub(kind.used.map_or(0, |used| used.busy_cores()))
}
