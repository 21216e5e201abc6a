//! Gathers node definitions into classes, at a cost that follows the definitions and not the nodes.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::gres::{self, GresLine, PlacedLine};
use super::node::NodeDraft;
use crate::site::names::{Names, Repeated};
use crate::site::{NodeClass, Nodes, Problem};
use crate::slurm::hostlist::{HostList, HostRun, MAX_HOSTS};
use crate::slurm::{NodeId, NodeSet};

/// The distinct definitions, in the order in which they first appear.
type Drafts = IndexSet<NodeDraft, FxBuildHasher>;
/// An index into [`Drafts`].
type DraftId = usize;

/// Definitions as they are read. `P` is the place of each, for errors.
pub struct Definitions<P> {
    drafts: Drafts,
    runs: Vec<(HostRun, DraftId, P)>,
    count: u64,
}

impl<P> Default for Definitions<P> {
    fn default() -> Self {
        Self { drafts: Drafts::default(), runs: Vec::new(), count: 0 }
    }
}

impl<P: Clone> Definitions<P> {
    pub fn add(&mut self, hosts: &HostList, draft: NodeDraft, place: &P) -> Result<(), Problem> {
        self.count += u64::from(hosts.len());
        if self.count > MAX_HOSTS {
            return Err(Problem::TooManyNodes);
        }
        let (draft, _) = self.drafts.insert_full(draft);
        self.runs.extend(hosts.runs().iter().map(|run| (run.clone(), draft, place.clone())));
        Ok(())
    }

    /// Gives each node its id. The error is a node that is defined twice, with the later place.
    pub fn number(self) -> Result<Numbered, (Problem, P)> {
        let Self { drafts, runs, .. } = self;
        let mut spans: Vec<(Range<NodeId>, DraftId)> = Vec::with_capacity(drafts.len());
        let names = Names::new(runs.iter().map(|(run, ..)| run), |nodes, at| match spans.last_mut() {
            Some((last, draft)) if *draft == runs[at].1 => last.end = nodes.end,
            _ => spans.push((nodes, runs[at].1)),
        });
        let names = names.map_err(|Repeated(name, at)| (Problem::DuplicateNode(name), runs[at].2.clone()))?;
        Ok(Numbered { names, drafts, spans })
    }
}

/// Nodes that have their ids, and not yet their GRES.
pub struct Numbered {
    pub(in crate::site) names: Names,
    drafts: Drafts,
    /// Every node's definition, in node order.
    spans: Vec<(Range<NodeId>, DraftId)>,
}

impl Numbered {
    pub fn add_features(&mut self, nodes: &NodeSet, names: &[String]) {
        for (range, draft) in std::mem::take(&mut self.spans) {
            let all = NodeSet::from(range);
            let mut richer = self.drafts[draft].clone();
            richer.changeable.extend_from_slice(names);
            let inside = all.intersection(nodes);
            let richer = if inside.is_empty() { draft } else { self.drafts.insert_full(richer).0 };
            for (part, draft) in [(inside, richer), (all.difference(nodes), draft)] {
                self.spans.extend(part.ranges().iter().map(|range| (range.clone(), draft)));
            }
        }
        self.spans.sort_unstable_by_key(|(range, _)| range.start);
    }

    /// `gres_conf` is `None` where that file is not here.
    pub fn classify(self, gres_conf: Option<Vec<PlacedLine>>) -> Nodes {
        let all_lines = gres_conf.as_deref().unwrap_or_default();
        let mut pieces = self.pieces(all_lines);
        pieces.sort_unstable_by(|a, b| a.kind().cmp(&b.kind()));
        let mut alike: IndexMap<NodeClass, SmallVec<[_; 2]>, _> =
            IndexMap::with_capacity_and_hasher(self.drafts.len(), FxBuildHasher);
        for same in pieces.chunk_by(|a, b| a.kind() == b.kind()) {
            let draft = &self.drafts[same[0].draft];
            let lines: Vec<&GresLine> = same[0].lines.iter().map(|&at| &all_lines[at].1).collect();
            let mut class = draft.class();
            class.gres = gres::resolve(&class, &draft.gres, &lines);
            alike.entry(class).or_default().extend(same.iter().map(|piece| piece.nodes.clone()));
        }
        let classes: Vec<_> = alike
            .into_iter()
            .map(|(class, ranges)| NodeClass { nodes: ranges.into_iter().collect(), ..class })
            .collect();
        let mut spans = Vec::with_capacity(pieces.len());
        for (id, class) in classes.iter().enumerate() {
            spans.extend(class.nodes.ranges().iter().map(|range| (range.clone(), id)));
        }
        spans.sort_unstable_by_key(|(range, _)| range.start);
        Nodes { classes, names: self.names, spans, gres_conf, ..Nodes::default() }
    }

    /// Cuts the definitions wherever a line of gres.conf starts or ends.
    fn pieces(&self, gres_conf: &[PlacedLine]) -> Vec<Piece> {
        let edges =
            gres_conf.iter().flat_map(|(nodes, _)| nodes.ranges()).flat_map(|range| [range.start, range.end]);
        let mut cuts: Vec<_> = edges.collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut pieces = Vec::with_capacity(self.spans.len());
        for &(ref range, draft) in &self.spans {
            let inside = &cuts[cuts.partition_point(|&cut| cut <= range.start)..];
            let mut start = range.start;
            for &end in inside.iter().take_while(|&&cut| cut < range.end).chain([&range.end]) {
                pieces.push(Piece { nodes: start..end, draft, lines: SmallVec::new() });
                start = end;
            }
        }
        for (at, (nodes, _)) in gres_conf.iter().enumerate() {
            for range in nodes.ranges() {
                let from = pieces.partition_point(|piece| piece.nodes.start < range.start);
                let covered = pieces[from..].iter_mut().take_while(|piece| piece.nodes.start < range.end);
                covered.for_each(|piece| piece.lines.push(at));
            }
        }
        pieces
    }
}

/// Consecutive nodes with one definition and the same lines of gres.conf.
struct Piece {
    nodes: Range<NodeId>,
    draft: DraftId,
    lines: SmallVec<[usize; 2]>,
}

impl Piece {
    /// Pieces of one kind are of one class.
    fn kind(&self) -> (DraftId, &[usize]) {
        (self.draft, &self.lines)
    }
}
