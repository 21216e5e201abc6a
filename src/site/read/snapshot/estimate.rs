//! What jobs and nodes hold, where they were shown without `-d`.

use std::collections::HashMap;
use std::sync::Arc;

use super::held::ShownTres;
use crate::job::JobDesc;
use crate::site::{Held, HeldGres, NodeTotals, QueuedJob};
use crate::slurm::{NodeId, NodeSet, tres};

/// What a job with these totals has on its nodes.
pub fn held(desc: &JobDesc, nodes: &NodeSet, mut totals: ShownTres) -> Vec<Held> {
    let is_untracked = |asked: &HeldGres| totals.gres.iter().all(|gres| gres.name != asked.name);
    let untracked: Vec<_> = asked_gres(desc, nodes.len()).filter(is_untracked).collect();
    totals.gres.extend(untracked);
    spread(nodes, desc.min_cpus.unwrap_or(0), totals)
}

/// All the GRES that a job asks for. Its TRES show only those that accounting tracks.
fn asked_gres(desc: &JobDesc, nodes: u32) -> impl Iterator<Item = HeldGres> {
    let lists = [
        (&desc.tres_per_job, 1),
        (&desc.tres_per_node, nodes),
        (&desc.tres_per_task, desc.num_tasks.get().unwrap_or(1)),
    ];
    let (list, times) = lists
        .into_iter()
        .find_map(|(list, times)| Some((list.as_deref().filter(|list| list.contains("gres"))?, times)))
        .unwrap_or_default();
    tres::parse(list).flatten().filter(|entry| entry.class == "gres").map(move |entry| HeldGres {
        name: entry.name.to_owned(),
        kind: entry.kind.map(str::to_owned),
        count: entry.count.saturating_mul(times.into()),
    })
}

/// Adds to each node's total the GRES that only its jobs show.
pub fn complete(totals: &mut [NodeTotals], jobs: &[Arc<QueuedJob>]) {
    let mut shown: HashMap<NodeId, Vec<&HeldGres>> = HashMap::new();
    for held in jobs.iter().flat_map(|job| &job.held).filter(|held| !held.gres.is_empty()) {
        held.nodes.iter().for_each(|node| shown.entry(node).or_default().extend(&held.gres));
    }
    for total in totals {
        let mut more = total.nodes.first().and_then(|node| shown.remove(&node)).unwrap_or_default();
        more.retain(|gres| total.gres.iter().all(|known| known.name != gres.name));
        total.gres.extend(more.into_iter().cloned());
    }
}

/// A job's totals over its nodes, evenly, with what is left over on the first.
fn spread(nodes: &NodeSet, cpus: u32, tres: ShownTres) -> Vec<Held> {
    let Some(first) = nodes.first() else { return Vec::new() };
    let (count, first) = (u64::from(nodes.len()), NodeSet::from(first..first + 1));
    let held = |nodes: NodeSet, share: &dyn Fn(u64) -> u64| {
        let gres = tres.gres.iter().map(|gres| HeldGres { count: share(gres.count), ..gres.clone() });
        let gres = gres.filter(|gres| gres.count > 0).collect();
        Held { nodes, cpus: share(cpus.into()) as u32, cpu_ids: Vec::new(), memory: share(tres.memory), gres }
    };
    let rest = (count > 1).then(|| held(nodes.difference(&first), &|total| total / count));
    [held(first, &|total| total / count + total % count)].into_iter().chain(rest).collect()
}
