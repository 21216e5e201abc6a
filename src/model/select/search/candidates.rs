//! The nodes that a job could have, as ranges of nodes that are all the same to it. They are gathered by Weight.

use std::ops::Range;

use smallvec::SmallVec;

use crate::model::Shortfalls;
use crate::model::inventory::NodeDefinition;
use crate::model::node_usage::InUse;
use crate::model::select::fit::{Least, NodeKind};
use crate::model::select::{Demand, SelectMode};
use crate::slurm::feature::FeatureGroup;
use crate::slurm::{NodeId, NodeSet};

/// Consecutive nodes of one kind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NodeStretch {
    pub nodes: Range<NodeId>,
    /// An index into [`Candidates::kinds`].
    pub kind: usize,
    /// `--nodelist` names them.
    pub required: bool,
}

pub type Stretches = SmallVec<[NodeStretch; 4]>;
pub type Kinds<'d> = Vec<NodeKind<'d>>;

impl NodeStretch {
    pub fn part(&self, nodes: Range<NodeId>) -> Self {
        Self { nodes, ..*self }
    }

    pub fn len(&self) -> u32 {
        self.nodes.end - self.nodes.start
    }

    /// Takes in the stretch that follows, if that is more of the same.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let same = (self.nodes.end, self.kind, self.required) == (next.nodes.start, next.kind, next.required);
        if same {
            self.nodes.end = next.nodes.end;
        }
        same
    }
}

pub fn count_nodes(stretches: &[NodeStretch]) -> u32 {
    stretches.iter().map(NodeStretch::len).sum()
}

pub struct Candidates<'c, 'd> {
    pub kinds: Kinds<'d>,
    /// In node order.
    pub stretches: Stretches,
    demand: &'c Demand<'d>,
    stage: SelectMode<'d>,
    least: Least,
    required: &'c NodeSet,
    withheld: NodeSet,
    features: Option<&'c FeatureGroup<'c>>,
    /// The Weights that have yet to be looked at.
    heavier: &'d [usize],
}

impl<'c, 'd> Candidates<'c, 'd> {
    /// It starts empty, and will have only nodes with these features that are not `taken`.
    pub fn new(
        demand: &'c Demand<'d>,
        stage: SelectMode<'d>,
        required: &'c NodeSet,
        taken: &NodeSet,
        features: Option<&'c FeatureGroup<'c>>,
    ) -> Self {
        let mut withheld = demand.shape.excluded.union(taken);
        if let SelectMode::Start { unavailable, .. } = stage {
            withheld = withheld.union(unavailable);
        }
        let (kinds, least, heavier) = (Kinds::new(), demand.least_on(u32::MAX), &demand.inventory.by_weight);
        Self {
            kinds,
            stretches: SmallVec::new(),
            demand,
            stage,
            least,
            required,
            withheld,
            features,
            heavier,
        }
    }

    /// Gathers the lightest nodes that could take a part of the job. Returns whether it is worth
    /// trying them alone: there are others, and the job requires none.
    pub fn add_lightest(&mut self) -> bool {
        while self.stretches.is_empty() && self.add_next_weight() {}
        let is_part = !self.heavier.is_empty() && self.required.is_empty();
        if is_part {
            self.stretches.sort_unstable_by_key(|stretch| stretch.nodes.start);
        }
        is_part
    }

    /// Gathers all the others. `None` if a required node could take no part of the job.
    pub fn add_rest(&mut self) -> Option<()> {
        while self.add_next_weight() {}
        self.stretches.sort_unstable_by_key(|stretch| stretch.nodes.start);
        let present =
            || self.stretches.iter().filter(|stretch| stretch.required).map(NodeStretch::len).sum::<u32>();
        (self.required.is_empty() || present() == self.required.len()).then_some(())
    }

    fn add_next_weight(&mut self) -> bool {
        let Demand { site, partition, .. } = *self.demand;
        let node_usage =
            if let SelectMode::Start { node_usage, .. } = self.stage { node_usage } else { None };
        let mut weight = None;
        while let Some((&at, heavier)) = self.heavier.split_first()
            && let Some(each @ NodeDefinition { class, .. }) =
                &partition.members.get(at).and_then(|member| NodeDefinition::of(site, member))
            && *weight.get_or_insert(class.weight) == class.weight
        {
            self.heavier = heavier;
            if self.demand.has_too_few_cores(class, self.least)
                || self.demand.too_small(class).is_some()
                || self.features.is_some_and(|group| !group.admits(&class.features))
            {
                continue;
            }
            match node_usage {
                None if self.withheld.is_empty() => self.add(each, None, each.nodes),
                None => self.add(each, None, &each.nodes.difference(&self.withheld)),
                Some(node_usage) => (node_usage.states(each.id, each.nodes.difference(&self.withheld)))
                    .for_each(|(used, nodes)| self.add(each, used, &nodes)),
            }
        }
        weight.is_some()
    }

    #[inline]
    fn add(&mut self, definition: &NodeDefinition<'d>, used: Option<&'d InUse>, nodes: &NodeSet) {
        if nodes.is_empty() {
            return;
        }
        let mut shortfalls = Shortfalls::new();
        let fit = self.demand.fit(definition, used, self.least, self.stage, &mut shortfalls);
        if !shortfalls.is_empty() {
            return;
        }
        let kind = self.kinds.len();
        self.kinds.push(fit);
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
            let stretch = NodeStretch { nodes: nodes.clone(), kind, required };
            if !self.stretches.last_mut().is_some_and(|last| last.absorb(&stretch)) {
                self.stretches.push(stretch);
            }
        }
    }
}
