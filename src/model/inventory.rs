//! What is worked out about a partition's nodes once, when the first job asks for it.

use std::ptr;

use rustc_hash::FxHashMap;

use super::Model;
use crate::site::{ClassId, NodeClass, Partition, Site};
use crate::slurm::NodeSet;

#[derive(Debug)]
pub(super) struct Inventory<'a> {
    /// In the order of the configuration.
    pub definitions: Vec<Definition<'a>>,
    /// The same, with a list for each Weight: lightest first, and each in node order.
    pub by_weight: Vec<Vec<Definition<'a>>>,
    /// One more than the highest [`Definition::hardware`].
    pub shared_hardware: usize,
    pub total_cpus: u64,
    /// As configured, like the next two.
    pub most_cpus: u32,
    pub most_memory: u64,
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
pub(super) struct Definition<'a> {
    pub id: ClassId,
    pub class: &'a NodeClass,
    pub nodes: &'a NodeSet,
    /// A number that it shares with the definitions that differ only in memory, disk and features, if there are any.
    pub hardware: Option<usize>,
}

static EMPTY: Inventory = Inventory {
    definitions: Vec::new(),
    by_weight: Vec::new(),
    shared_hardware: 0,
    total_cpus: 0,
    most_cpus: 0,
    most_memory: 0,
    cpus_of_first_node: 0,
    extent: Extent { first_memory: 0, most_memory: 0, fewest_cpus: 1, most_cpus: 1, most_threads: 1 },
};

impl<'a> Model<'a> {
    pub fn extent(&self, partition: &Partition) -> Extent {
        self.inventory(partition).extent
    }

    /// Empty for a partition that is not the site's own.
    pub(super) fn inventory(&self, partition: &Partition) -> &Inventory<'a> {
        let partitions = &self.site.partitions;
        let offset = ptr::from_ref(partition).addr().wrapping_sub(partitions.as_ptr().addr());
        let at = offset / size_of::<Partition>();
        match partitions.get(at).zip(self.inventories.get(at)) {
            Some((own, inventory)) => inventory.get_or_init(|| Inventory::of(self.site, own)),
            None => &EMPTY,
        }
    }
}

impl<'a> Inventory<'a> {
    fn of(site: &'a Site, partition: &'a Partition) -> Self {
        let definitions = partition.members.iter().filter_map(|member| {
            let class = site.nodes.classes.get(member.class)?;
            Some(Definition { id: member.class, class, nodes: &member.nodes, hardware: None })
        });
        let mut definitions: Vec<_> = definitions.collect();
        let shared_hardware = number_hardware(&mut definitions);
        let mut sorted = definitions.clone();
        sorted.sort_by_key(|each| (each.class.weight, each.nodes.first()));
        let classes = || definitions.iter().map(|each| each.class);
        let first = definitions.iter().min_by_key(|each| each.nodes.first()).map(|each| each.class);
        let allowed = |class: &NodeClass| {
            class.usable_cpus().min(partition.max_cpus_per_node.unwrap_or(u32::MAX)).max(1)
        };
        Self {
            by_weight: sorted.chunk_by(|a, b| a.class.weight == b.class.weight).map(Vec::from).collect(),
            shared_hardware,
            total_cpus: definitions
                .iter()
                .map(|each| u64::from(each.class.cpus) * u64::from(each.nodes.len()))
                .sum(),
            most_cpus: classes().map(|class| class.cpus).max().unwrap_or(0),
            most_memory: classes().map(|class| class.real_memory).max().unwrap_or(0),
            cpus_of_first_node: first.map_or(0, |class| class.cpus),
            extent: Extent {
                first_memory: first.map_or(0, NodeClass::usable_memory),
                most_memory: classes().map(NodeClass::usable_memory).max().unwrap_or(0),
                fewest_cpus: classes().map(allowed).min().unwrap_or(1),
                most_cpus: classes().map(allowed).max().unwrap_or(1),
                most_threads: classes().map(NodeClass::cpus_per_core).max().unwrap_or(1),
            },
            definitions,
        }
    }
}

/// Returns how many numbers it gave out.
fn number_hardware(definitions: &mut [Definition]) -> usize {
    let (mut first_with, mut count) = (FxHashMap::default(), 0);
    for at in 0..definitions.len() {
        let NodeClass {
            nodes: _,
            real_memory: _,
            mem_spec_limit: _,
            tmp_disk: _,
            features: _,
            cpus,
            sockets,
            cores_per_socket,
            threads_per_core,
            core_spec_count,
            spec_cores,
            weight,
            gres,
        } = definitions[at].class;
        let hardware =
            (cpus, sockets, cores_per_socket, threads_per_core, core_spec_count, spec_cores, weight, gres);
        let first = *first_with.entry(hardware).or_insert(at);
        if first < at {
            count += usize::from(definitions[first].hardware.is_none());
            definitions[at].hardware = Some(*definitions[first].hardware.get_or_insert(count - 1));
        }
    }
    count
}
