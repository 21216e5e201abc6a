//! Writes what edits have changed back into a job of a body, and leaves every other key as it came.

use serde_json::{Value, json};

use super::Object;
use super::fields::{BodyField, BodySlot, FIELDS};
use crate::job::{JobDesc, Memory, Sharing, TimeLimit};

pub(super) fn changes(object: &mut Object, mut before: JobDesc, mut after: JobDesc) {
    if (before.min_nodes, before.max_nodes, &before.node_counts)
        != (after.min_nodes, after.max_nodes, &after.node_counts)
    {
        nodes(object, &after);
        (before.min_nodes, before.max_nodes) = (after.min_nodes, after.max_nodes);
    }
    for field in FIELDS {
        let value = shown(&mut after, field);
        if value != shown(&mut before, field) {
            // An amount stays a plain number if it was one; every version takes the other form without a warning.
            let is_amount = matches!(field.slot, BodySlot::Minutes(_))
                || matches!(field.key, "memory_per_cpu" | "memory_per_node");
            let value = match value {
                Some(number @ Value::Number(_))
                    if is_amount && !object.get(field.key).is_some_and(Value::is_number) =>
                {
                    Some(json!({"set": true, "infinite": false, "number": number}))
                }
                value => value,
            };
            put(object, field.key, value);
        }
    }
    if before.pn_min_memory != after.pn_min_memory {
        // The key that had lost to the other must not come into force.
        let per_cpu = matches!(after.pn_min_memory, Some(Memory::PerCpu(_)));
        object.remove(if per_cpu { "memory_per_node" } else { "memory_per_cpu" });
    }
    if before.shared != after.shared {
        ["exclusive", "oversubscribe"].iter().for_each(|key| drop(object.remove(*key)));
        put(object, "shared", (after.shared == Some(Sharing::Exclusive)).then(|| json!(["none"])));
    }
    if (before.flags.gres_enforce_binding, before.flags.gres_disable_binding)
        != (after.flags.gres_enforce_binding, after.flags.gres_disable_binding)
    {
        let mut flags =
            object.remove("flags").map_or(Vec::new(), |flags| flags.as_array().cloned().unwrap_or_default());
        flags.retain(|flag| {
            !flag.as_str().is_some_and(|flag| flag.to_ascii_uppercase().starts_with("GRES_BINDING"))
        });
        put(object, "flags", Some(flags.into()));
    }
}

fn put(object: &mut Object, key: &str, value: Option<Value>) {
    match value {
        Some(value) => object.insert(key.to_owned(), value),
        None => object.remove(key),
    };
}

/// In whichever of the two ways the body had it.
fn nodes(object: &mut Object, job: &JobDesc) {
    let as_range = object.remove("nodes").is_some();
    let (mut least, mut most) = (job.min_nodes, job.max_nodes);
    if let (true, Some(first), Some(last)) = (as_range, least, most) {
        put(
            object,
            "nodes",
            Some(if first == last { first.to_string() } else { format!("{first}-{last}") }.into()),
        );
        (least, most) = (None, None);
    }
    put(object, "minimum_nodes", least.map(Value::from));
    put(object, "maximum_nodes", most.map(Value::from));
}

fn shown(job: &mut JobDesc, field: &BodyField) -> Option<Value> {
    Some(match (&field.slot, field.key, job.pn_min_memory) {
        (BodySlot::Text(at), ..) => at(job).clone()?.into(),
        (BodySlot::Tres(at), ..) => at(job).as_deref()?.into(),
        (BodySlot::Hosts(at), ..) => json!([at(job).clone()?]),
        (BodySlot::Count(at), ..) => (*at(job))?.into(),
        (BodySlot::Switch(at), ..) => at(job).then_some(true)?.into(),
        (BodySlot::Minutes(at), ..) => match (*at(job))? {
            TimeLimit::Minutes(minutes) => minutes.into(),
            TimeLimit::Unlimited => json!({"set": false, "infinite": true, "number": 0}),
        },
        (_, "memory_per_cpu", Some(Memory::PerCpu(mib)))
        | (_, "memory_per_node", Some(Memory::PerNode(mib))) => mib.into(),
        (_, "comment", _) => job.carried.text("comment")?.into(),
        (_, "nice", _) => job.nice()?.into(),
        (_, "tasks", _) => job.num_tasks.get()?.into(),
        (_, "cpus_per_task", _) => job.cpus_per_task.get()?.into(),
        (_, "temporary_disk_per_node", _) => job.pn_min_tmp_disk?.into(),
        // Edits only ever remove these.
        (_, "core_specification" | "thread_specification", _) => job.core_spec.map(|_| Value::Null)?,
        _ => return None,
    })
}
