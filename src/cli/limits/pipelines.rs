//! The limits as a file for Nextflow or Snakemake.

use super::ceilings::{Ceilings, PartitionCeilings};
use crate::report::escape::visible;
use serde_json::json;
use std::fmt::Write;

/// A pipeline names a partition once, so it gets the terms that need the fewest options.
fn once_each(found: &Ceilings) -> impl Iterator<Item = &PartitionCeilings> {
    found.partitions.chunk_by(|a, b| a.partition == b.partition).flat_map(<[_]>::first)
}

pub(super) fn nextflow(found: &Ceilings) -> String {
    let quoted = |text: &str| format!("'{}'", visible(text).replace('\\', r"\\").replace('\'', r"\'"));
    let settings = |own: &PartitionCeilings, indent: &str| {
        let limits = [
            ("cpus", &own.cpus_per_node, ""),
            ("memory", &own.memory_mib_per_node, ".MB"),
            ("time", &own.time_minutes, ".min"),
        ];
        let limits: Vec<_> =
            limits.iter().filter_map(|(key, it, unit)| Some(format!("{key}: {}{unit}", it.most?))).collect();
        let options =
            (!own.needs.is_empty()).then(|| format!("clusterOptions = {}", quoted(&own.needs.join(" "))));
        let lines = [
            format!("queue = {}", quoted(&own.partition)),
            format!("resourceLimits = [{}]", limits.join(", ")),
        ];
        lines.into_iter().chain(options).map(|line| format!("{indent}process.{line}\n")).collect::<String>()
    };
    let mut text: String =
        once_each(found).filter(|own| own.is_default).map(|own| settings(own, "") + "\n").collect();
    text += "profiles {\n";
    for own in once_each(found) {
        let name = own.partition.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let _ = write!(text, "    slurm_{name} {{\n{}    }}\n", settings(own, "        "));
    }
    text + "}\n"
}

/// JSON's strings and lists are YAML too.
pub(super) fn snakemake(found: &Ceilings) -> String {
    // Snakemake picks a partition by its limits alone, so one that needs an account or a QOS is commented out.
    // It does keep jobs without GPUs from partitions that have some.
    let is_open = |own: &PartitionCeilings| own.needs.iter().all(|option| option.starts_with("--gres"));
    let mut text = format!("partitions:{}\n", if once_each(found).any(is_open) { "" } else { " {}" });
    for own in once_each(found) {
        let lead = if is_open(own) { "  " } else { "  # " };
        if !own.needs.is_empty() {
            let _ = writeln!(text, "  # a job here needs {}", visible(&own.needs.join(" ")));
        }
        let _ = writeln!(text, "{lead}{}:", json!(own.partition));
        let limits = [
            ("max_runtime", own.time_minutes.most),
            ("max_mem_mb", own.memory_mib_per_node.most),
            ("max_cpus_per_task", own.cpus_per_node.most),
            ("max_threads", own.cpus_per_node.most),
            ("max_nodes", own.nodes.most),
            ("max_tasks", own.cpus.most),
            ("max_gpu", own.gpus.iter().filter_map(|gpus| gpus.per_node.most).max()),
        ];
        text.extend(limits.iter().filter_map(|(key, most)| Some(format!("{lead}  {key}: {}\n", (*most)?))));
        let models: Vec<_> = own.gpus.iter().flat_map(|gpus| &gpus.kind).collect();
        text.extend(
            (!models.is_empty()).then(|| format!("{lead}  available_gpu_models: {}\n", json!(models))),
        );
    }
    text
}
