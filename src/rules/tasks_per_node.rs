//! Jobs that fail for the layout that Slurm assumes.

use super::{Draft, Rule, RuleError, Sizing, Trouble};
use crate::job::Edit;
use crate::model::Cause;
use crate::report::words::count;
use crate::site::Partition;

pub(super) struct TasksPerNode;

impl Rule for TasksPerNode {
    fn summary(&self) -> &str {
        "reconciles `-N`, `-n` and `--ntasks-per-node` with the job's CPUs, so that a layout exists"
    }

    fn documentation(&self) -> &str {
        "\
Some jobs fit the partition and still fail, because of what Slurm assumes where the layout was left
open: a node count below MinNodes or above MaxNodes, or a spread that leaves some task no place.

This rule spells the layout out, together with any CPUs that the memory then calls for. It picks a
node count only where there was none or within the range given, so `-N 1` stays one node.

| As written | Slurm | Becomes |
|---|---|---|
| `-n 8`, at MaxNodes=2 | 26.05 takes it for 8 nodes | `--nodes=1` |
| `-n 4`, at MinNodes=2 | 24.11 takes it for 1 node | `--nodes=2` |
| `-N 2-8 -n 16`, at MaxNodes=4 | holds the 8 against it | `--nodes=2-4` |
"
    }

    fn apply(&self, draft: &mut Draft<'_, '_>, partition: &Partition) -> Result<(), RuleError> {
        let Some((sizing, trouble)) = draft.size_trouble(partition) else { return Ok(()) };
        if trouble == Trouble::Raised {
            return Ok(());
        }
        let cause = draft.prediction_in(partition).cause();
        let reason = match cause {
            Some(Cause::MaxNodes { limit, .. }) => Some(("MaxNodes", *limit)),
            Some(Cause::MinNodes { limit, .. }) => Some(("MinNodes", *limit)),
            _ => None,
        };
        // A job that starts keeps the nodes that it would have had, and the memory on them.
        let counts = if trouble == Trouble::Fails { node_counts(&sizing, partition) } else { Vec::new() };
        let layouts = counts.into_iter().chain(spreads(&sizing, partition));
        let candidates = layouts.flat_map(|(nodes, layout)| {
            let mut laid_out = Sizing::clone(&sizing);
            if let Edit::TasksPerNode(each) = layout {
                laid_out.shape.tasks_per_node = each;
            }
            laid_out
                .covers(nodes)
                .into_iter()
                .map(move |cpus| [layout.clone()].into_iter().chain(cpus).collect())
        });
        draft.propose(partition, candidates, |edits| why(&sizing, reason, edits));
        Ok(())
    }
}

/// Node counts that the request allows, each with the count to size it for.
fn node_counts(sizing: &Sizing, partition: &Partition) -> Vec<(u32, Edit)> {
    let shape = &sizing.shape;
    let least = shape.least_nodes().max(partition.min_nodes);
    let open = shape.tasks.unwrap_or(shape.least_nodes());
    let most = shape
        .max_nodes
        .unwrap_or(open)
        .min(partition.max_nodes.unwrap_or(u32::MAX))
        .min(partition.nodes.len());
    if shape.max_nodes == Some(shape.least_nodes()) || shape.lists_node_counts || least > most {
        return Vec::new();
    }
    let mut ranges = Vec::new();
    if shape.max_nodes.is_some_and(|given| (least, most) != (shape.least_nodes(), given)) {
        ranges.push((least, most));
    } else {
        let [fewest, on_narrowest] = sizing.nodes_needed(partition);
        let counts = [fewest, on_narrowest, fewest.saturating_add(1)];
        ranges.extend(counts.into_iter().filter(|&nodes| nodes <= most).map(|nodes| (nodes, nodes)));
        ranges.dedup();
    }
    ranges.into_iter().map(|range| (range.1, Edit::Nodes(Some(range)))).collect()
}

/// Even spreads of the tasks, each with the node count that it makes.
fn spreads(sizing: &Sizing, partition: &Partition) -> Vec<(u32, Edit)> {
    let shape = &sizing.shape;
    let Some(tasks) = shape.tasks.filter(|_| shape.tasks_per_gpu.is_none()) else { return Vec::new() };
    let counts = match (shape.max_nodes, shape.tasks_per_node) {
        (Some(most), None) => vec![most],
        (Some(most), Some(each)) if each.saturating_mul(most) < tasks => vec![most],
        (Some(_), Some(_)) => Vec::new(),
        (None, None) => sizing.nodes_needed(partition).to_vec(),
        // With `-n` it is only a maximum, and the CPUs for memory may leave room for fewer.
        (None, Some(each))
            if sizing.is_memory_bound()
                && each.saturating_mul(shape.cpus_per_task()) <= sizing.nodes.most_cpus =>
        {
            vec![sizing.nodes_needed(partition)[0]]
        }
        (None, Some(_)) => Vec::new(),
    };
    let spreads = counts.into_iter().map(|nodes| (nodes, tasks.div_ceil(nodes.max(1))));
    let new = spreads.filter(|&(_, each)| Some(each) != shape.tasks_per_node);
    new.map(|(nodes, each)| (nodes, Edit::TasksPerNode(Some(each)))).collect()
}

fn why(sizing: &Sizing, limit: Option<(&str, u32)>, edits: &[Edit]) -> String {
    let layout = match (edits.first(), limit) {
        (Some(Edit::Nodes(_)), Some((name, limit))) if sizing.shape.max_nodes.is_some() => {
            format!("Slurm holds the whole range against {name}={limit}")
        }
        (Some(Edit::Nodes(_)), Some((name, limit))) => {
            format!("with no node count, Slurm assumes one that breaks {name}={limit}")
        }
        (Some(Edit::Nodes(Some((_, nodes)))), None) => format!("the tasks fit on {}", count(*nodes, "node")),
        (Some(Edit::TasksPerNode(Some(each))), _) => format!("at {each} a node, every task has a place"),
        _ => String::new(),
    };
    if edits.len() > 1 { format!("{}, and {layout}", sizing.need()) } else { layout }
}
