//! Gathers node definitions into classes, at a cost that follows the definitions and not the nodes.

use std::collections::HashMap;
use std::ops::Range;

use super::gres::{self, GresLine, PlacedLine};
use super::node::NodeDraft;
use crate::site::names::Names;
use crate::site::{ClassId, NodeClass, Nodes, Problem};
use crate::slurm::NodeId;
use crate::slurm::hostlist::{HostList, MAX_HOSTS, Run};

/// An index into the distinct definitions.
pub type DraftId = usize;

/// Definitions as they are read. `P` is the place of each, for errors.
#[derive(Debug, Default)]
pub struct Definitions<P> {
    drafts: HashMap<NodeDraft, DraftId>,
    runs: Vec<(Run<'static>, DraftId, P)>,
    count: u64,
}

impl<P: Clone> Definitions<P> {
    pub fn intern(&mut self, draft: &NodeDraft) -> DraftId {
        let next = self.drafts.len();
        self.drafts.get(draft).copied().unwrap_or_else(|| *self.drafts.entry(draft.clone()).or_insert(next))
    }

    pub fn add(&mut self, hosts: HostList, draft: DraftId, place: &P) -> Result<(), Problem> {
        self.count += u64::from(hosts.len());
        if self.count > MAX_HOSTS {
            return Err(Problem::TooManyNodes);
        }
        for run in hosts.into_runs() {
            self.runs.push((run.into_owned(), draft, place.clone()));
        }
        Ok(())
    }

    /// Gives each node its id. The error is a node that is defined twice, with the later place.
    pub fn number(self) -> Result<Numbered, (Problem, P)> {
        let names = Names::new(self.runs.iter().map(|(run, ..)| run.part(run.first, run.last)).collect());
        let mut spans = Vec::with_capacity(self.runs.len());
        for (at, (run, ..)) in self.runs.iter().enumerate() {
            spans.extend(names.find([run]).0.ranges().iter().map(|range| (range.clone(), at)));
        }
        spans.sort_unstable_by_key(|(range, _)| range.start);
        if let Some([a, b]) = spans.windows(2).find(|two| two[0].0.end > two[1].0.start) {
            let name = names.list(&(b.0.start..b.0.start + 1).into()).to_string();
            return Err((Problem::DuplicateNode(name), self.runs[a.1.max(b.1)].2.clone()));
        }
        let mut drafts: Vec<_> = self.drafts.into_iter().collect();
        drafts.sort_unstable_by_key(|&(_, id)| id);
        Ok(Numbered {
            names,
            drafts: drafts.into_iter().map(|(draft, _)| draft).collect(),
            spans: spans.into_iter().map(|(range, at)| (range, self.runs[at].1)).collect(),
        })
    }
}

/// Nodes that have their ids, and not yet their GRES.
pub struct Numbered {
    pub(in crate::site) names: Names,
    drafts: Vec<NodeDraft>,
    spans: Vec<(Range<NodeId>, DraftId)>,
}

impl Numbered {
    /// `gres_conf` is `None` where that file is not here.
    pub fn classify(self, gres_conf: Option<Vec<PlacedLine>>) -> Nodes {
        let mut nodes = self.classes(gres_conf.as_deref().unwrap_or_default());
        nodes.gres_conf = gres_conf;
        nodes
    }

    fn classes(self, gres_conf: &[PlacedLine]) -> Nodes {
        let mut alike: HashMap<NodeClass, ClassId> = HashMap::new();
        let mut ranges: Vec<Vec<Range<NodeId>>> = Vec::new();
        let mut pieces = self.pieces(gres_conf);
        pieces.sort_by(|a, b| (a.draft, &a.lines).cmp(&(b.draft, &b.lines)));
        for same in pieces.chunk_by(|a, b| (a.draft, &a.lines) == (b.draft, &b.lines)) {
            let draft = &self.drafts[same[0].draft];
            let lines: Vec<&GresLine> = same[0].lines.iter().map(|&at| &gres_conf[at].1).collect();
            let mut class = draft.class();
            class.gres = gres::resolve(&class, &draft.gres, &lines);
            let id = *alike.entry(class).or_insert(ranges.len());
            ranges.resize(ranges.len().max(id + 1), Vec::new());
            ranges[id].extend(same.iter().map(|piece| piece.nodes.clone()));
        }
        let mut classes = vec![NodeClass::default(); ranges.len()];
        let mut spans = Vec::new();
        for (class, id) in alike {
            classes[id] = NodeClass { nodes: ranges[id].iter().cloned().collect(), ..class };
            spans.extend(classes[id].nodes.ranges().iter().map(|range| (range.clone(), id)));
        }
        spans.sort_unstable_by_key(|(range, _)| range.start);
        Nodes { classes, names: self.names, spans, ..Nodes::default() }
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
                pieces.push(Piece { nodes: start..end, draft, lines: Vec::new() });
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
    lines: Vec<usize>,
}
