//! How the nodes are wired, as far as that bears on which of them a job gets.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Nodes, Partition, Site};
use crate::slurm::hostlist::HostList;
use crate::slurm::{NodeId, NodeSet};

/// One entry of topology.yaml, or the whole of topology.conf.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Topology {
    pub name: String,
    /// It holds for the partitions that name none.
    pub default: bool,
    pub network: Network,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Network {
    Flat,
    Tree(SwitchTree),
    Blocks(Blocks),
    /// A ring or a torus, or a plugin whose layout is not at hand.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SwitchTree(pub Vec<Switch>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Switch {
    pub name: String,
    /// All that are beneath it.
    pub nodes: NodeSet,
    /// 0 for a leaf.
    pub level: u32,
    /// Of several, the first. It has a higher level.
    pub parent: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blocks {
    /// One for each of BlockSizes, starting with the base blocks. Never empty.
    pub levels: Vec<BlockLevel>,
    /// Of the base blocks.
    names: Vec<String>,
    /// The ranges of the base blocks in node order, each with its block.
    ranges: Vec<(Range<NodeId>, usize)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BlockLevel {
    pub size: u32,
    pub blocks: Vec<NodeSet>,
}

impl SwitchTree {
    pub fn leaves(&self) -> impl Iterator<Item = (usize, &Switch)> {
        self.0.iter().enumerate().filter(|(_, switch)| switch.level == 0)
    }

    /// A switch and those above it.
    pub fn path(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| self.0[at].parent)
    }
}

impl Blocks {
    pub fn new(levels: Vec<BlockLevel>, names: Vec<String>) -> Self {
        let base = levels.iter().take(1).flat_map(|level| level.blocks.iter().enumerate());
        let mut ranges: Vec<_> = base
            .flat_map(|(at, block)| block.ranges().iter().map(move |range| (range.clone(), at)))
            .collect();
        ranges.sort_by_key(|(range, _)| range.start);
        Self { levels, names, ranges }
    }

    /// The base block that a node is in.
    pub fn with_node(&self, node: NodeId) -> Option<&NodeSet> {
        let (range, at) = self.ranges.get(self.ranges.partition_point(|(range, _)| range.end <= node))?;
        self.levels.first()?.blocks.get(*at).filter(|_| range.contains(&node))
    }
}

impl Network {
    /// Each switch or base block, with its name, its nodes and whether it holds no others.
    fn units(&self) -> Vec<(&str, &NodeSet, bool)> {
        match self {
            Self::Tree(tree) => {
                tree.0.iter().map(|it| (it.name.as_str(), &it.nodes, it.level == 0)).collect()
            }
            Self::Blocks(all) => {
                let base = all.levels.iter().take(1).flat_map(|level| &level.blocks);
                all.names.iter().zip(base).map(|(name, nodes)| (name.as_str(), nodes, true)).collect()
            }
            Self::Flat | Self::Unknown => Vec::new(),
        }
    }
}

impl Nodes {
    /// What `switch{s[1-2]}` or `blockwith{n5}` stands for. Slurm takes either word under either topology.
    pub(super) fn wired(&self, function: &str, argument: &str) -> Option<NodeSet> {
        let default = self.topologies.iter().find(|topology| topology.default);
        let network = default.map_or(&Network::Flat, |topology| &topology.network);
        let units = network.units();
        let found: Vec<&NodeSet> = match function {
            "switch" | "block" => {
                let by_name: FxHashMap<_, _> = units.iter().map(|&(name, nodes, _)| (name, nodes)).collect();
                let names = HostList::parse(argument).ok()?;
                names.names().map(|name| by_name.get(name.as_str()).copied()).collect::<Option<_>>()?
            }
            // With no topology, a node shares its switch with no other.
            "switchwith" | "blockwith" if matches!(network, Network::Flat) => {
                return self.find(argument).ok();
            }
            "switchwith" | "blockwith" if !units.is_empty() => {
                let named = self.find(argument).ok()?;
                let leaves = units.iter().filter_map(|&(_, nodes, is_leaf)| is_leaf.then_some(nodes));
                leaves.filter(|nodes| !nodes.intersection(&named).is_empty()).collect()
            }
            _ => return None,
        };
        Some(found.into_iter().flat_map(NodeSet::ranges).cloned().collect())
    }

    /// Whether [`Self::wired`] knows the layout.
    pub fn has_known_wiring(&self) -> bool {
        self.topologies
            .iter()
            .any(|it| it.default && matches!(it.network, Network::Tree(_) | Network::Blocks(_)))
    }
}

impl Site {
    pub fn network(&self, partition: &Partition) -> &Network {
        let all = &self.nodes.topologies;
        let own = match &partition.topology {
            Some(name) => all.iter().find(|topology| topology.name == *name),
            None => all.iter().find(|topology| topology.default),
        };
        let is_unseen = partition.topology.is_some() || all.is_empty() && self.config.topology.is_some();
        own.map_or(if is_unseen { &Network::Unknown } else { &Network::Flat }, |topology| &topology.network)
    }
}
