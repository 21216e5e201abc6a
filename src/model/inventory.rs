//! What is worked out about a partition's nodes once, when the first job asks for it.

use super::Model;
use crate::site::{ClassId, Member, NodeClass, Partition, Site};
use crate::slurm::NodeSet;

#[derive(Debug)]
pub(super) struct Inventory {
    /// Indices into its members: lightest first, and those of one Weight in node order.
    pub by_weight: Vec<usize>,
    pub total_cpus: u64,
    /// As configured, like the next.
    pub most_cpus: u32,
    pub cpus_of_first_node: u32,
    pub extent: Extent,
}

/// What a job can have of the smallest and the largest of a partition's nodes.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    /// That of its first node, which Slurm takes `--mem=0` to mean before it has picked any.
    pub first_memory: u64,
    pub most_memory: u64,
    pub fewest_cpus: u32,
    pub most_cpus: u32,
    pub most_threads: u32,
}

/// The nodes of one class that are in the partition: as a rule, those of one NodeName line.
#[derive(Debug, Clone, Copy)]
pub(super) struct NodeDefinition<'a> {
    pub id: ClassId,
    pub class: &'a NodeClass,
    pub nodes: &'a NodeSet,
}

static EMPTY: Inventory = Inventory {
    by_weight: Vec::new(),
    total_cpus: 0,
    most_cpus: 0,
    cpus_of_first_node: 0,
    extent: Extent { first_memory: 0, most_memory: 0, fewest_cpus: 1, most_cpus: 1, most_threads: 1 },
};

impl Model<'_> {
    pub fn extent(&self, partition: &Partition) -> Extent {
        self.inventory(partition).extent
    }

    /// Empty for a partition that is not the site's own.
    pub(super) fn inventory(&self, partition: &Partition) -> &Inventory {
        match partition.id.and_then(|id| self.site.partitions.get(id).zip(self.inventories.get(id))) {
            Some((own, inventory)) => inventory.get_or_init(|| Inventory::of(self.site, own)),
            None => &EMPTY,
        }
    }
}

impl<'a> NodeDefinition<'a> {
    pub fn of(site: &'a Site, member: &'a Member) -> Option<Self> {
        Some(Self { id: member.class, class: site.nodes.classes.get(member.class)?, nodes: &member.nodes })
    }
}

impl Inventory {
    fn of(site: &Site, partition: &Partition) -> Self {
        let definition = |member| NodeDefinition::of(site, member);
        let definitions: Vec<_> = partition.members.iter().filter_map(definition).collect();
        let mut sorted: Vec<_> = (0..partition.members.len()).collect();
        sorted.sort_by_cached_key(|&at| {
            definition(&partition.members[at]).map(|each| (each.class.weight, each.nodes.first()))
        });
        let classes = || definitions.iter().map(|each| each.class);
        let first = definitions.iter().min_by_key(|each| each.nodes.first()).map(|each| each.class);
        let allowed = |class: &NodeClass| {
            class.usable_cpus().min(partition.max_cpus_per_node.unwrap_or(u32::MAX)).max(1)
        };
        Self {
            by_weight: sorted,
            total_cpus: definitions
                .iter()
                .map(|each| u64::from(each.class.cpus) * u64::from(each.nodes.len()))
                .sum(),
            most_cpus: classes().map(|class| class.cpus).max().unwrap_or(0),

            cpus_of_first_node: first.map_or(0, |class| class.cpus),
            extent: Extent {
                first_memory: first.map_or(0, NodeClass::usable_memory),
                most_memory: classes().map(NodeClass::usable_memory).max().unwrap_or(0),
                fewest_cpus: classes().map(allowed).min().unwrap_or(1),
                most_cpus: classes().map(allowed).max().unwrap_or(1),
                most_threads: classes().map(NodeClass::cpus_per_core).max().unwrap_or(1),
            },
        }
    }
}
