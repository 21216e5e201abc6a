//! The nodes that a job could have, as ranges of nodes that are all the same to it. They are gathered by Weight.

use std::ops::Range;

use smallvec::SmallVec;

use crate::model::inventory::Definition;
use crate::model::select::node::Kinds;
use crate::model::select::{Demand, Stage};
use crate::model::vacancy::InUse;
use crate::slurm::feature::Group;
use crate::slurm::{NodeId, NodeSet};

/// Consecutive nodes of one kind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub nodes: Range<NodeId>,
    /// An index into [`Kinds::all`].
    pub kind: usize,
    /// `--nodelist` names them.
    pub required: bool,
}

impl Span {
    pub fn len(&self) -> u32 {
        self.nodes.end - self.nodes.start
    }

    /// Takes in the span that follows, if that is more of the same.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let same = (self.nodes.end, self.kind, self.required) == (next.nodes.start, next.kind, next.required);
        if same {
            self.nodes.end = next.nodes.end;
        }
        same
    }
}

pub fn count_nodes(spans: &[Span]) -> u32 {
    spans.iter().map(Span::len).sum()
}

pub struct Candidates<'c, 'd> {
    pub kinds: Kinds<'d>,
    /// In node order.
    pub spans: SmallVec<[Span; 4]>,
    demand: &'c Demand<'d>,
    stage: Stage<'d>,
    required: &'c NodeSet,
    withheld: NodeSet,
    features: Option<&'c Group<'c>>,
    /// The Weights that have yet to be looked at.
    heavier: &'d [Vec<Definition<'d>>],
}

impl<'c, 'd> Candidates<'c, 'd> {
    /// It starts empty, and will have only nodes with these features that are not `taken`.
    pub fn new(
        demand: &'c Demand<'d>,
        stage: Stage<'d>,
        required: &'c NodeSet,
        taken: &NodeSet,
        features: Option<&'c Group<'c>>,
    ) -> Self {
        let mut withheld = demand.shape.excluded.union(taken);
        if let Stage::Start { unavailable, .. } = stage {
            withheld = withheld.union(unavailable);
        }
        let (kinds, heavier) = (Kinds::new(demand), &demand.inventory.by_weight);
        Self { kinds, spans: SmallVec::new(), demand, stage, required, withheld, features, heavier }
    }

    /// Gathers the lightest nodes that could take a part of the job. Returns whether it is worth
    /// trying them alone: there are others, and the job requires none.
    pub fn add_lightest(&mut self) -> bool {
        while self.spans.is_empty() && self.add_next_weight() {}
        let is_part = !self.heavier.is_empty() && self.required.is_empty();
        if is_part {
            self.spans.sort_unstable_by_key(|span| span.nodes.start);
        }
        is_part
    }

    /// Gathers all the others. `None` if a required node could take no part of the job.
    pub fn add_rest(&mut self) -> Option<()> {
        while self.add_next_weight() {}
        self.spans.sort_unstable_by_key(|span| span.nodes.start);
        let present = || self.spans.iter().filter(|span| span.required).map(Span::len).sum::<u32>();
        (self.required.is_empty() || present() == self.required.len()).then_some(())
    }

    fn add_next_weight(&mut self) -> bool {
        let Some((definitions, heavier)) = self.heavier.split_first() else { return false };
        self.heavier = heavier;
        self.spans.reserve(definitions.len());
        let (demand, features) = (self.demand, self.features);
        let vacancy = if let Stage::Start { vacancy, .. } = self.stage { vacancy } else { None };
        for each @ Definition { class, .. } in definitions {
            let has_features = || features.is_none_or(|group| group.admits(&class.features));
            if demand.too_small(class).is_some() || !demand.has_features(class) || !has_features() {
                continue;
            }
            match vacancy {
                None if self.withheld.is_empty() => self.add(each, None, each.nodes),
                None => self.add(each, None, &each.nodes.difference(&self.withheld)),
                Some(vacancy) => (vacancy.states(each.id, each.nodes.difference(&self.withheld)))
                    .for_each(|(used, nodes)| self.add(each, used, &nodes)),
            }
        }
        true
    }

    #[inline]
    fn add(&mut self, definition: &Definition<'d>, used: Option<&'d InUse>, nodes: &NodeSet) {
        if nodes.is_empty() {
            return;
        }
        let Some(kind) = self.kinds.find(self.demand, self.stage, definition, used) else { return };
        if self.required.is_empty() {
            self.add_spans(nodes, kind, false);
        } else {
            self.add_spans(&nodes.intersection(self.required), kind, true);
            self.add_spans(&nodes.difference(self.required), kind, false);
        }
    }

    #[inline]
    fn add_spans(&mut self, nodes: &NodeSet, kind: usize, required: bool) {
        for nodes in nodes.ranges() {
            let span = Span { nodes: nodes.clone(), kind, required };
            if !self.spans.last_mut().is_some_and(|last| last.absorb(&span)) {
                self.spans.push(span);
            }
        }
    }
}
