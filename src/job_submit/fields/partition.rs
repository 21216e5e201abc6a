//! The fields of each entry of `part_list`.

use super::{LuaField, TEXT, U16, U32, U64, field};
use crate::job::{Memory, TimeLimit};
use crate::job_submit::value::{INFINITE, NO_VAL, SHARED_FORCE, Value};
use crate::site::{Access, OverSubscribe, Partition, PartitionState, Site};

type PartitionGetter = fn(&Partition, &Site) -> Value;

/// In the order of their numbers in `state_up`.
pub const STATES: [PartitionState; 4] =
    [PartitionState::Inactive, PartitionState::Down, PartitionState::Drain, PartitionState::Up];

#[rustfmt::skip]
pub static PARTITION: &[LuaField<PartitionGetter>] = &[
    part("allow_accounts", TEXT, |p, _| allowed(&p.accounts), "AllowAccounts; nil for all"),
    part("allow_alloc_nodes", TEXT, |p, _| Value::text(p.alloc_nodes.as_ref()), "AllocNodes; nil for all"),
    part("allow_groups", TEXT, |p, _| Value::text(p.allow_groups.as_ref().map(|names| names.join(","))), "AllowGroups; nil for all"),
    part("allow_qos", TEXT, |p, _| allowed(&p.qos_access), "AllowQos; nil for all"),
    part("alternate", TEXT, |p, _| Value::text(p.alternate.as_ref()), "Alternate"),
    part("billing_weights_str", TEXT, |p, _| Value::text(p.billing_weights_text.as_ref()), "TRESBillingWeights"),
    part("def_mem_per_cpu", U64, |p, _| per_cpu(p.default_memory), "The partition's own DefMemPerCPU, or nil"),
    part("def_mem_per_node", U64, |p, _| per_node(p.default_memory), "Its own DefMemPerNode; 0 if it has neither, nil if it has the other"),
    part("default_time", U32, |p, _| p.default_time.map_or(Value::number(NO_VAL), |time| limit(TimeLimit::minutes(time))), "DefaultTime, in minutes, or `slurm.NO_VAL`"),
    part("deny_accounts", TEXT, |p, _| denied(&p.accounts), "DenyAccounts"),
    part("deny_qos", TEXT, |p, _| denied(&p.qos_access), "DenyQos"),
    part("flag_default", U16, |p, site| Value::number(is_default(p, site)), "1 for the default partition"),
    part("flags", U32, flags, "Bits, from 1 up: Default, Hidden, DisableRootJobs, RootOnly, ReqResv, LLN, ExclusiveUser"),
    part("max_cpus_per_node", U32, |p, _| limit(p.max_cpus_per_node), "MaxCPUsPerNode, or `slurm.INFINITE`"),
    part("max_cpus_per_socket", U32, |p, _| limit(p.max_cpus_per_socket), "MaxCPUsPerSocket, or `slurm.INFINITE`").since("23.02"),
    part("max_mem_per_cpu", U64, |p, _| per_cpu(p.max_memory), "The partition's own MaxMemPerCPU, or nil"),
    part("max_mem_per_node", U64, |p, _| per_node(p.max_memory), "Its own MaxMemPerNode; 0 if it has neither, nil if it has the other"),
    part("max_nodes", U32, |p, _| limit(p.max_nodes), "MaxNodes, or `slurm.INFINITE`"),
    part("max_nodes_orig", U32, |p, _| limit(p.max_nodes), "The same as `max_nodes`"),
    part("max_oversubscribe", U16, max_share, "OverSubscribe: 0 for EXCLUSIVE, else the number of jobs, plus `slurm.SHARED_FORCE` for FORCE"),
    part("max_share", U16, max_share, "The old name of `max_oversubscribe`"),
    part("max_time", U32, |p, _| limit(p.max_time), "MaxTime, in minutes, or `slurm.INFINITE`"),
    part("min_nodes", U32, |p, _| Value::number(p.min_nodes), "MinNodes"),
    part("min_nodes_orig", U32, |p, _| Value::number(p.min_nodes), "The same as `min_nodes`"),
    part("name", TEXT, |p, _| Value::text(Some(&p.name)), "PartitionName"),
    part("nodes", TEXT, |p, site| Value::text((!p.nodes.is_empty()).then(|| site.nodes.host_list(&p.nodes).to_string())), "Its nodes, as a host list"),
    part("priority_job_factor", U16, |p, _| Value::number(p.priority_job_factor), "PriorityJobFactor"),
    part("priority_tier", U16, |p, _| Value::number(p.priority_tier), "PriorityTier"),
    part("qos", TEXT, |p, _| Value::text(p.qos.as_ref()), "QOS"),
    part("state_up", U16, state, "3 for UP, 2 for DRAIN, 1 for DOWN, 0 for INACTIVE"),
    part("total_cpus", U32, total_cpus, "The CPUs of all its nodes"),
    part("total_nodes", U32, |p, _| Value::number(p.nodes.len()), "The number of its nodes"),
];

/// [`field`], with the type that lets a closure be written without its own.
const fn part(
    name: &'static str,
    shape: super::FieldType,
    get: PartitionGetter,
    about: &'static str,
) -> LuaField<PartitionGetter> {
    field(name, shape, get, about)
}

fn limit(most: Option<u32>) -> Value {
    Value::number(most.map_or(INFINITE, u64::from))
}

fn per_cpu(memory: Option<Memory>) -> Value {
    Value::number_or_nil(memory.and_then(Memory::per_cpu))
}

fn per_node(memory: Option<Memory>) -> Value {
    Value::number_or_nil(memory.map_or(Some(0), Memory::per_node))
}

fn allowed(access: &Access) -> Value {
    match access {
        Access::Allow(names) => Value::Text(names.join(",")),
        _ => Value::Nil,
    }
}

fn denied(access: &Access) -> Value {
    match access {
        Access::Deny(names) => Value::Text(names.join(",")),
        _ => Value::Nil,
    }
}

fn is_default(partition: &Partition, site: &Site) -> bool {
    partition.default && site.default_partition().is_some_and(|default| default.name == partition.name)
}

fn flags(p: &Partition, site: &Site) -> Value {
    let bits = [
        is_default(p, site),
        p.hidden,
        p.disable_root_jobs,
        p.root_only,
        p.requires_reservation,
        p.least_loaded_nodes,
        p.exclusive_user,
    ];
    Value::number(bits.iter().rfold(0, |flags, bit| flags << 1 | u64::from(*bit)))
}

fn max_share(partition: &Partition, _: &Site) -> Value {
    Value::number(match partition.over_subscribe {
        OverSubscribe::Exclusive => 0,
        OverSubscribe::No => 1,
        OverSubscribe::Yes(jobs) => u64::from(jobs),
        OverSubscribe::Force(jobs) => u64::from(jobs) | SHARED_FORCE,
    })
}

fn state(partition: &Partition, _: &Site) -> Value {
    Value::number_or_nil(STATES.iter().position(|state| *state == partition.state).map(|index| index as u64))
}

fn total_cpus(partition: &Partition, site: &Site) -> Value {
    Value::number(site.total_cpus(partition))
}
