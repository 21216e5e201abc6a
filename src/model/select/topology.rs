//! Which topology holds for a job, and what to say when that alone keeps it from its nodes.

use super::{Demand, NodeRange, SelectMode};
use crate::job::JobDesc;
use crate::model::admission::AdmittedJob;
use crate::model::{Cause, JobFate, Judgement, Model, Reason};
use crate::site::{Network, Partition, SwitchTree};
use crate::slurm::number::narrow;
use crate::slurm::{NodeSet, SlurmError};

/// SchedulerParameters=max_switch_wait, in seconds.
const DEFAULT_SWITCH_WAIT: u32 = 300;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TopologyFault {
    #[error("the nodes that the job needs are not beneath one switch")]
    NoCommonSwitch,
    #[error("with no node count, the job must fit in one block, and none can hold it")]
    OneBlock,
    #[error("there are enough nodes, but not in so few blocks as a job of {nodes} may span")]
    TooManyBlocks { nodes: u32 },
    #[error("there are enough nodes, but the blocks do not hold {count} segments of {segment}")]
    TooFewSegments { count: u32, segment: u32 },
    #[error("the job's node count, {nodes}, is not a multiple of its segment, {segment}")]
    UnevenSegments { nodes: u32, segment: u32 },
    #[error("a job in several segments cannot require nodes")]
    RequiredNodes,
    #[error("a segment of {segment} nodes is larger than a block, which has {block}")]
    LargeSegment { segment: u32, block: u32 },
    #[error(
        "the job's nodes are on {leaves} leaf switches, so it waits up to {seconds} seconds for {asked}, and then takes any"
    )]
    Switches { asked: u32, leaves: u32, seconds: u32 },
}

impl Model<'_> {
    /// The partition's topology, as far as it is modelled.
    pub fn network(&self, partition: &Partition) -> &Network {
        let is_modelled = |network: &&Network| match network {
            Network::Tree(_) => !self.is_linear() && !self.site.config.dragonfly,
            Network::Blocks(_) => !self.is_linear() && self.release.has_block_sizes,
            _ => true,
        };
        Some(self.site.network(partition)).filter(is_modelled).unwrap_or(&Network::Unknown)
    }

    /// Whether the job could span nodes in a partition whose topology is not modelled.
    pub(in crate::model) fn doubts_topology(
        &self,
        AdmittedJob { shape, partitions, .. }: &AdmittedJob,
    ) -> bool {
        let is_serial = shape.size.min_cpus <= 1 && shape.gres.iter().all(|ask| ask.per_job <= 1);
        let on_one_node =
            shape.counts.max_nodes.map_or(is_serial && shape.min_nodes() <= 1, |most| most == 1);
        let has_range = || shape.counts.max_nodes.is_some_and(|most| most > shape.min_nodes());
        let is_in_doubt = |partition: &&Partition| match self.network(partition) {
            Network::Blocks(_) => {
                shape.desc.flags.arranges_segments || self.site.config.unrolls_node_ranges && has_range()
            }
            network => *network == Network::Unknown,
        };
        !on_one_node && partitions.iter().any(is_in_doubt)
    }

    /// The tree, unless another way of picking nodes goes before it. With TopoOptional only `--switches` calls for it.
    pub(super) fn tree(&self, desc: &JobDesc, partition: &Partition) -> Option<&SwitchTree> {
        let (Network::Tree(tree), config) = (self.network(partition), &self.site.config) else { return None };
        let is_wanted = !config.topology_optional || desc.carried.get("req_switch").is_some();
        let is_overruled = desc.flags.spread_job
            || desc.flags.contiguous
            || config.select.least_loaded_nodes
            || partition.least_loaded_nodes;
        (is_wanted && !is_overruled).then_some(tree)
    }

    /// The count of `--switches`, and for how many seconds the job holds out for it.
    pub(in crate::model) fn switches_asked(&self, desc: &JobDesc) -> Option<(u32, u32)> {
        let count = desc.carried.number("req_switch").map(narrow).filter(|&count| count > 0)?;
        let longest = self.site.config.max_switch_wait.unwrap_or(DEFAULT_SWITCH_WAIT);
        let seconds = desc.carried.number("wait4switch").map_or(longest, narrow).min(longest);
        (seconds > 0).then_some((count, seconds))
    }

    /// Why a job that would get these nodes waits instead, and for how many seconds.
    pub(in crate::model) fn switch_wait(
        &self,
        desc: &JobDesc,
        partition: &Partition,
        nodes: &NodeSet,
    ) -> Option<(TopologyFault, u32)> {
        let (tree, (asked, seconds)) = self.tree(desc, partition).zip(self.switches_asked(desc))?;
        let leaves = tree.leaves_with(nodes).count() as u32;
        (leaves > asked).then_some((TopologyFault::Switches { asked, leaves, seconds }, seconds))
    }

    pub(in crate::model) fn wait_for_switches(&self, desc: &JobDesc, outcome: &mut Judgement) {
        if let JobFate::Runs(allocation) = &outcome.verdict
            && self.switches_asked(desc).is_some()
            && let Some(partition) = self.site.partition(&allocation.partition)
            && let nodes = allocation.shares.iter().flat_map(|share| share.nodes.ranges()).cloned().collect()
            && let Some((fault, _)) = self.switch_wait(desc, partition, &nodes)
        {
            (outcome.verdict, outcome.cause) =
                (JobFate::Waits(Reason::RESOURCES, allocation.clone()), Some(Cause::Topology(fault)));
        }
    }
}

impl Demand<'_> {
    pub(super) fn segment(&self) -> Option<u32> {
        self.shape.desc.carried.number("segment_size").map(narrow).filter(|&nodes| nodes > 0)
    }

    /// What is wrong with `--segment` for a job of so many nodes, whichever are free.
    pub(super) fn bad_segment(&self, nodes: u32) -> Option<TopologyFault> {
        let Network::Blocks(blocks) = self.network else { return None };
        let (segment, block) = (self.segment()?, blocks.levels.first()?.size);
        if segment >= nodes && self.release.small_jobs_ignore_segment {
            None
        } else if segment < nodes && !self.shape.required.is_empty() {
            Some(TopologyFault::RequiredNodes)
        } else if !nodes.is_multiple_of(segment) {
            Some(TopologyFault::UnevenSegments { nodes, segment })
        } else {
            (segment > block && !self.release.segment_may_span_blocks)
                .then_some(TopologyFault::LargeSegment { segment, block })
        }
    }

    /// For a job that gets no nodes: Slurm's error, and the fault if it would get them without the topology.
    pub fn blame_topology(&self, range: NodeRange) -> (SlurmError, Option<TopologyFault>) {
        let (nodes, bad_segment) = (range.min, self.bad_segment(range.min));
        let fault = match (self.network, self.segment()) {
            (Network::Flat | Network::Unknown, _) => return (SlurmError::NodeConfigUnavailable, None),
            (Network::Tree(_), _) => TopologyFault::NoCommonSwitch,

            (_, Some(segment)) if segment < nodes => {
                TopologyFault::TooFewSegments { count: nodes / segment, segment }
            }
            _ if nodes == 1 => TopologyFault::OneBlock,
            _ => TopologyFault::TooManyBlocks { nodes },
        };
        let required = &self.shape.required;
        let is_unwired = |tree: &SwitchTree| {
            required.is_subset(&self.partition.nodes)
                && required.iter().any(|node| tree.leaves().all(|(_, leaf)| !leaf.nodes.contains(node)))
        };
        let is_named = self.release.topology_has_own_error
            && (bad_segment.is_some()
                || self.tree.is_some_and(is_unwired)
                || self.tree.is_some() && self.release.tree_has_own_error && required.is_empty())
            && self.usable_nodes() >= nodes;
        let error =
            if is_named { SlurmError::TopologyUnavailable } else { SlurmError::NodeConfigUnavailable };
        let flat = Self { network: &Network::Flat, tree: None, ..self.clone() };
        let fits_flat = || {
            flat.feature_alternatives()
                .any(|features| flat.select(range, SelectMode::Submission, features).is_some())
        };
        (error, bad_segment.or_else(|| fits_flat().then_some(fault)))
    }
}
