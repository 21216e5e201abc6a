//! `scontrol show partition`, and what partitions and nodes tell of each other when one file is missing.

use std::collections::BTreeMap;

use super::held::ShownTres;
use super::nodes::NodeRecord;
use super::record::{Output, pairs};
use crate::site::names::Names;
use crate::site::read::classes::{Definitions, Numbered};
use crate::site::read::node::NodeDraft;
use crate::site::read::pair::Pair;
use crate::site::read::partition::PartitionDraft;
use crate::site::{Config, Nodes, Partition, Problem, SiteError};
use crate::slurm::NodeSet;
use crate::slurm::hostlist::{HostList, MAX_HOSTS};

const NONE: &str = "No partitions in the system";

#[derive(Default)]
pub struct PartitionRecord<'a> {
    text: &'a str,
    draft: PartitionDraft,
    hosts: HostList,
    cpus: u64,
    tres: Option<Pair<'a>>,
}

pub fn read(output: Output<'_>) -> Result<Vec<PartitionRecord<'_>>, SiteError> {
    let mut records = Vec::new();
    for text in output.records("PartitionName=") {
        let (mut record, mut complete) = (PartitionRecord { text, ..PartitionRecord::default() }, false);
        output.each(pairs(text), |pair| {
            match pair.key {
                "Nodes" => record.hosts = pair.hosts()?,
                "TotalCPUs" => record.cpus = pair.number()?,
                "TRES" => record.tres = Some(pair),
                _ => _ = record.draft.set(pair)?,
            }
            complete |= pair.key.starts_with("MaxMemPer");
            Ok(())
        })?;
        if !complete {
            return Err(output.error(text, Problem::CutShort("MaxMemPerNode")));
        }
        records.push(record);
    }
    if records.is_empty() && !output.text.contains(NONE) {
        return Err(output.foreign("scontrol show partition"));
    }
    Ok(records)
}

/// The same partitions without the keys that change nothing, and without the totals of their nodes.
pub fn compacted(records: &[PartitionRecord]) -> String {
    let mut text = String::new();
    for record in records {
        let mut kept = PartitionDraft::default();
        for pair in pairs(record.text) {
            let before = kept.clone();
            if kept.set(pair).is_ok() && kept != before {
                text.extend([pair.key, "=", pair.value, " "]);
            }
        }
        text.push('\n');
    }
    if text.is_empty() { NONE.to_owned() } else { text }
}

/// The partitions, and whether they name nodes that the snapshot does not show.
pub fn finish(records: Vec<PartitionRecord>, nodes: &Nodes, config: &Config) -> (Vec<Partition>, bool) {
    let mut unseen = false;
    let partition = |(id, record): (usize, PartitionRecord)| {
        let (members, unknown) = nodes.names.find(record.hosts.runs());
        unseen |= unknown.is_some();
        record.draft.finish(id, members, nodes, config)
    };
    (records.into_iter().enumerate().map(partition).collect(), unseen)
}

/// Partitions without limits, from the names that each node lists.
pub fn of_nodes(records: &[NodeRecord], nodes: &Nodes, config: &Config) -> Vec<Partition> {
    let mut members: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for record in records {
        for name in record.partitions.iter().flat_map(|pair| pair.items()) {
            members.entry(name).or_default().extend_from_slice(nodes.among(&record.hosts).ranges());
        }
    }
    let only = members.len() == 1;
    let partition = |(id, (name, ranges)): (usize, (&str, Vec<_>))| Partition {
        name: name.to_owned(),
        default: only,
        ..PartitionDraft::default().finish(id, ranges.into_iter().collect(), nodes, config)
    };
    members.into_iter().enumerate().map(partition).collect()
}

/// Average nodes, from the totals of the smallest partition that each is in.
pub fn average_nodes(output: Output, records: &[PartitionRecord]) -> Result<Numbered, SiteError> {
    let all = records.iter().flat_map(|record| record.hosts.runs()).cloned().collect::<HostList>().unique();
    if u64::from(all.len()) > MAX_HOSTS {
        return Err(output.error(output.text, Problem::TooManyNodes));
    }
    let names = Names::new(all.runs(), |_, _| ()).unwrap_or_default();
    let (mut done, mut definitions) = (NodeSet::default(), Definitions::default());
    let mut records: Vec<_> = records.iter().filter(|record| !record.hosts.is_empty()).collect();
    records.sort_by_key(|record| record.hosts.len());
    for record in records {
        let new = names.find(record.hosts.runs()).0.difference(&done);
        done = done.union(&new);
        let tres = record.tres.map(ShownTres::read).unwrap_or_default();
        let draft = NodeDraft::average(record.hosts.len(), record.cpus, tres.memory, &tres.gres);
        definitions
            .add(&names.list(&new), draft, &record.text)
            .map_err(|problem| output.error(record.text, problem))?;
    }
    definitions.number().map_err(|(problem, text)| output.error(text, problem))
}
