//! The default order: among the lightest nodes, the tightest run of consecutive ones that suffices, or else the largest.

use std::cmp::Ordering;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::candidates::Span;
use super::pass::{Pass, PassOutcome};
use crate::model::select::GresCounts;
use crate::model::select::node::Offer;

/// Consecutive usable nodes of one rank.
#[derive(Debug)]
struct Run {
    /// Positions in the pass's spans, like `required`.
    spans: Range<usize>,
    rank: u64,
    nodes: i64,
    cpus: i64,
    gres: GresCounts,
    /// The first span of required nodes in it.
    required: Option<usize>,
}

impl Run {
    fn add(&mut self, nodes: u32, offer: &Offer) {
        self.nodes += i64::from(nodes);
        self.cpus = self.cpus.saturating_add(i64::from(nodes).saturating_mul(offer.cpus.into()));
        for (sum, each) in self.gres.iter_mut().zip(&offer.gres) {
            *sum = sum.saturating_add(each.saturating_mul(nodes.into()));
        }
    }
}

/// How a run measures up to what the job still needs, and to the best run before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Comparison {
    has_cpus: bool,
    has_nodes: bool,
    has_gres: bool,
    size: Ordering,
}

impl Comparison {
    fn suffices(self) -> bool {
        self.has_cpus && self.has_nodes && self.has_gres
    }
}

impl PassOutcome {
    /// Whether a pass after the first found no run that would do by itself.
    pub fn found_no_run(&self) -> bool {
        self.picks.is_empty() && self.cut.is_empty() && !self.comparisons.iter().any(|run| run.suffices())
    }
}

impl<'p> Pass<'p> {
    pub fn take_best_runs(&mut self) {
        let mut runs = SmallVec::new();
        self.find_runs(&mut runs);
        while self.wants_more() {
            self.forget_useless_runs(&mut runs);
            let Some((at, suffices)) = self.best_run(&runs) else { return };
            if self.is_contiguous() && !suffices {
                return;
            }
            self.take_run(&runs[at]);
            runs.remove(at);
        }
    }

    /// With one node to go, a run gives nothing unless one of its nodes completes the job's CPUs.
    fn forget_useless_runs(&self, runs: &mut SmallVec<[Run; 4]>) {
        let by_fit_alone = || !self.is_contiguous() && runs.iter().all(|run| run.required.is_none());
        if self.remaining.most_nodes == 1 && runs.len() > 1 && !self.demand.linear && by_fit_alone() {
            let completes = |span| self.offer(span).is_some_and(|offer| self.remaining.can_end_with(offer));
            runs.retain(|run| self.spans[run.spans.clone()].iter().any(completes));
        }
    }

    fn is_contiguous(&self) -> bool {
        self.demand.shape.desc.flags.contiguous
    }

    fn find_runs(&self, runs: &mut SmallVec<[Run; 4]>) {
        let contiguous = self.is_contiguous();
        let rank = |span: &Span| self.kinds[span.kind].capacity.rank;
        let is_usable = |span: &Span| span.required || self.offer(span).is_some();
        let mut at = 0;
        while let Some(first) = self.spans.get(at) {
            if !is_usable(first) {
                at += 1;
                continue;
            }
            // Required nodes at the very start of a new rank do not draw the job to their neighbours.
            let adrift = first.required
                && runs
                    .last()
                    .is_some_and(|run| self.spans[run.spans.end - 1].nodes.end == first.nodes.start);
            let gres = smallvec![0; self.demand.shape.gres.len()];
            let mut run = Run { spans: at..at, rank: rank(first), nodes: 0, cpus: 0, gres, required: None };
            let mut end = first.nodes.start;
            for span in &self.spans[at..] {
                if span.nodes.start != end || !contiguous && rank(span) != run.rank {
                    break;
                }
                match self.offer(span) {
                    _ if span.required && adrift && run.spans.is_empty() => {}
                    _ if span.required => run.required = run.required.or(Some(run.spans.end)),
                    Some(offer) => run.add(span.len(), offer),
                    None => break,
                }
                (end, run.spans.end) = (span.nodes.end, run.spans.end + 1);
            }
            at = run.spans.end;
            runs.push(run);
        }
        // With `--contiguous`, a run must have all the required nodes.
        let with_required = runs.iter().filter(|run| contiguous && run.required.is_some()).count();
        runs.retain(|run| run.nodes > 0 && with_required <= usize::from(run.required.is_some()));
    }

    /// The run that is next to required nodes, lighter, or a closer fit; and whether it suffices.
    fn best_run(&mut self, runs: &[Run]) -> Option<(usize, bool)> {
        let mut best = (0, self.compare(runs.first()?, runs.first()?).suffices());
        for (at, run) in runs.iter().enumerate().skip(1) {
            let (rival, rival_suffices) = (&runs[best.0], best.1);
            let comparison = self.compare(run, rival);
            let suffices = comparison.suffices();
            let closer =
                if suffices { !rival_suffices || comparison.size.is_lt() } else { comparison.size.is_gt() };
            if run.required.is_some() && rival.required.is_none()
                || run.rank < rival.rank
                || run.rank == rival.rank && closer
                || self.is_contiguous() && suffices && !rival_suffices
            {
                best = (at, suffices);
            }
        }
        Some(best)
    }

    fn compare(&mut self, run: &Run, rival: &Run) -> Comparison {
        let comparison = Comparison {
            has_cpus: run.cpus >= self.remaining.cpus,
            has_nodes: run.nodes >= self.nodes_needed(),
            has_gres: self.remaining.has_gres_with(self.demand, &run.gres),
            size: if run.rank == rival.rank { run.cpus.cmp(&rival.cpus) } else { Ordering::Equal },
        };
        if !self.first {
            self.outcome.comparisons.push(comparison);
        }
        comparison
    }

    fn take_run(&mut self, run: &Run) {
        let spans = &self.spans[run.spans.clone()];
        if let Some(required) = run.required {
            let (before, after) = spans.split_at(required - run.spans.start);
            after.iter().for_each(|span| self.take_span(span, false, false));
            before.iter().rev().for_each(|span| self.take_span(span, true, false));
        } else if let Some(span) = self.tightest_node(spans) {
            self.take_span(&Span { nodes: span.nodes.start..span.nodes.start + 1, ..*span }, false, true);
        } else {
            for span in spans {
                self.take_span(span, false, !self.demand.linear);
                if !self.wants_more() {
                    return;
                }
            }
        }
    }

    /// Takes nodes for as long as the job wants more. If `choosy`, the last one allowed must complete its CPUs.
    fn take_span(&mut self, span: &Span, from_end: bool, choosy: bool) {
        let Some(offer) = self.offer(span).filter(|_| !span.required) else { return };
        let mut left = span.clone();
        while left.len() > 0 && self.wants_more() && (!choosy || self.remaining.can_end_with(offer)) {
            self.take_alike(&mut left, &self.kinds[span.kind], offer, u32::MAX, from_end);
        }
    }

    /// The smallest node that completes the job by itself, if one more node is all that is wanted.
    fn tightest_node(&self, spans: &'p [Span]) -> Option<&'p Span> {
        if self.remaining.nodes > 1 || self.demand.linear {
            return None;
        }
        let completing = spans.iter().filter_map(|span| {
            let offer = self.offer(span)?;
            let completes = i64::from(offer.cpus) >= self.remaining.cpus
                && self.remaining.has_gres_with(self.demand, &offer.gres);
            completes.then_some((span, offer.cpus))
        });
        completing.min_by_key(|&(_, cpus)| cpus).map(|(span, _)| span)
    }
}
