//! What a policy can read of partitions, nodes and predictions.

use super::PolicyField;
use super::plain::{Class, Plain, PlainGetter};
use crate::job::Memory;
use crate::model::Model;
use crate::report::{Allocation, Outcome};
use crate::site::{NodeClass, Partition, PartitionState};

type OfPartition = fn(&Model, &Partition) -> Plain;
pub(in crate::policy) type PartitionField = PolicyField<OfPartition>;

const fn partition(
    name: &'static str,
    kind: &'static str,
    access: OfPartition,
    about: &'static str,
) -> PartitionField {
    PolicyField { name, kind, about, access }
}

const fn field<T>(
    name: &'static str,
    kind: &'static str,
    access: PlainGetter<T>,
    about: &'static str,
) -> PolicyField<PlainGetter<T>> {
    PolicyField { name, kind, about, access }
}

#[rustfmt::skip]
pub(in crate::policy) static PARTITION: &[PartitionField] = &[
    partition("name", "string", |_, it| it.name.as_str().into(), "PartitionName"),
    partition("default", "boolean", |_, it| it.default.into(), "Whether jobs that name no partition go here"),
    partition("hidden", "boolean", |_, it| it.hidden.into(), "Hidden"),
    partition("up", "boolean", |_, it| (it.state == PartitionState::Up).into(), "Whether it takes and starts jobs"),
    partition("priority_tier", "integer", |_, it| it.priority_tier.into(), "PriorityTier"),
    partition("qos", "string?", |_, it| it.qos.clone().into(), "Its own QOS"),
    partition("min_nodes", "integer", |_, it| it.min_nodes.into(), "MinNodes"),
    partition("max_nodes", "number", |_, it| Plain::limit(it.max_nodes), "MaxNodes"),
    partition("max_time", "number", |_, it| Plain::limit(it.max_time), "MaxTime, in minutes"),
    partition("max_cpus_per_node", "number", |_, it| Plain::limit(it.max_cpus_per_node), "MaxCPUsPerNode"),
    partition("max_mem", "number", |model, it| Plain::limit(model.max_memory(it).and_then(Memory::per_node)),
        "MaxMemPerNode, its own or the cluster's, in MiB"),
    partition("max_mem_per_cpu", "number", |model, it| Plain::limit(model.max_memory(it).and_then(Memory::per_cpu)),
        "MaxMemPerCPU, its own or the cluster's, in MiB"),
    partition("default_time", "number?", |_, it| it.default_time.into(), "DefaultTime, in minutes"),
    partition("default_mem", "integer?", |model, it| model.default_memory(it).and_then(Memory::per_node).into(),
        "DefMemPerNode, its own or the cluster's, in MiB"),
    partition("default_mem_per_cpu", "integer?", |model, it| model.default_memory(it).and_then(Memory::per_cpu).into(),
        "DefMemPerCPU, its own or the cluster's, in MiB"),
    partition("nodes", "integer", |_, it| it.nodes.len().into(), "How many nodes it has"),
    partition("node_types", "NodeType[]", node_types, "One entry for each kind of node in it"),
];

fn node_types(model: &Model, partition: &Partition) -> Plain {
    let classes = partition.members.iter().filter_map(|member| {
        Some(NodeClass { nodes: member.nodes.clone(), ..model.site.nodes.classes.get(member.class)?.clone() })
    });
    Plain::List(classes.map(|class| NODE_TYPE.record(&class)).collect())
}

#[rustfmt::skip]
pub(super) static NODE_TYPE: Class<NodeClass> = Class { name: "node_type", fields: &[
    field("nodes", "integer", |it| it.nodes.len().into(), "How many of them the partition has"),
    field("cpus", "integer", |it| it.usable_cpus().into(), "The CPUs that jobs can have on one"),
    field("mem", "integer", |it| it.usable_memory().into(), "The memory that jobs can have on one, in MiB"),
    field("gpus", "integer", |it| it.gres("gpu").map_or(0, |gpus| gpus.count(None)).into(), "Its GPUs, of every type"),
    field("gres", "table<string, integer>", gres, "Its generic resources, by name (`gpu`) and by type (`gpu:a100`)"),
    field("features", "string[]", |it| Plain::texts(&it.features), "Its features"),
] };

fn gres(class: &NodeClass) -> Plain {
    let counts = class.gres.iter().flat_map(|gres| {
        let kinds = gres.devices.iter().filter_map(|devices| devices.kind.as_deref());
        let typed = kinds.map(|kind| (format!("{}:{kind}", gres.name), gres.count(Some(kind))));
        typed.chain([(gres.name.clone(), gres.count(None))])
    });
    Plain::Counts(counts.collect())
}

#[rustfmt::skip]
pub(in crate::policy) static PREDICTION: Class<Outcome> = Class { name: "prediction", fields: &[
    field("verdict", "string", |it| it.verdict.name().into(), "`runs`, `waits`, `blocked`, `refused` or `unknown`"),
    field("error", "string?", |it| it.error.clone().into(), "What Slurm says, if it refuses the job"),
    field("reason", "string?", |it| it.reason.as_deref().into(), "What squeue shows, if the job waits or is blocked"),
    field("allocation", "Allocation?", |it| it.allocation.as_ref().map(|held| ALLOCATION.record(held)).into(),
        "What the job is given, if it runs or waits"),
] };

#[rustfmt::skip]
pub(super) static ALLOCATION: Class<Allocation> = Class { name: "allocation", fields: &[
    field("partition", "string", |it| it.partition.as_str().into(), "Where it starts"),
    field("account", "string?", |it| it.account.clone().into(), "The account in force"),
    field("qos", "string?", |it| it.qos.clone().into(), "The QOS in force"),
    field("nodes", "integer", |it| it.nodes.into(), "Its nodes"),
    field("tasks", "integer", |it| it.tasks.into(), "Its tasks"),
    field("cpus", "integer", |it| it.cpus.into(), "Its CPUs, on all nodes together"),
    field("cpus_per_task", "integer", |it| it.cpus_per_task.into(), "After Slurm's own changes for memory"),
    field("memory_mib", "integer", |it| it.memory_mib.into(), "On all nodes together; 0 where memory is not consumable"),
    field("gres", "table<string, integer>", |it| Plain::Counts(it.gres.clone().into_iter().collect()),
        "On all nodes together, by name: `gres.gpu`"),
    field("billing", "integer", |it| it.billing.into(), "What it is billed for each unit of time"),
    field("time_limit_minutes", "number", |it| Plain::limit(it.time_limit_minutes), "The time limit in force"),
] };
