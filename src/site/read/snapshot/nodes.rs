//! `scontrol show node`.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::held;
use super::record::{Output, pairs, read_all};
use crate::site::read::classes::{Definitions, Numbered};
use crate::site::read::node::{NodeDraft, Outage};
use crate::site::read::pair::Pair;
use crate::site::{NodeTotals, Problem, SiteError};
use crate::slurm::hostlist::HostList;
use crate::slurm::release::Version;

#[derive(Default)]
pub struct NodeRecord<'a> {
    pub text: &'a str,
    pub hosts: HostList,
    pub draft: NodeDraft,
    pub outage: Option<Outage>,
    pub reserved: bool,
    /// Without its nodes.
    pub totals: NodeTotals,
    pub gres_shown: bool,
    pub partitions: Option<Pair<'a>>,
    pub version: Option<Version>,
}

pub fn read(output: Output<'_>) -> Result<Vec<NodeRecord<'_>>, SiteError> {
    let records = read_all(output.records("NodeName="), |text| record(output, text))?;
    if records.is_empty() { Err(output.foreign("scontrol show node")) } else { Ok(records) }
}

/// An administrator's own words come last, and may look like keys.
fn fields(record: &str) -> impl Iterator<Item = Pair<'_>> {
    pairs(record).take_while(|pair| !matches!(pair.key, "Reason" | "Comment" | "Extra"))
}

fn record<'a>(output: Output<'a>, text: &'a str) -> Result<NodeRecord<'a>, SiteError> {
    let (mut node, mut complete) = (NodeRecord { text, ..NodeRecord::default() }, false);
    output.each(fields(text), |pair| {
        match pair.key {
            "NodeName" => node.hosts = pair.hosts()?,
            "State" => {
                (node.outage, node.reserved) =
                    (Outage::of(pair.value), pair.value.contains("RESERVED") || pair.value.contains("MAINT"));
            }
            "CPUAlloc" => node.totals.cpus = pair.number()?,
            "AllocMem" => node.totals.memory = pair.number()?,
            "GresUsed" => (node.totals.gres, node.gres_shown) = (held::gres(pair), true),
            "AllocTRES" if !node.gres_shown => node.totals.gres = held::ShownTres::read(pair).gres,
            "Partitions" => node.partitions = Some(pair),
            "Version" => node.version = pair.value.parse().ok(),
            _ => _ = node.draft.set(pair)?,
        }
        complete |= pair.key == "Weight";
        Ok(())
    })?;
    if complete { Ok(node) } else { Err(output.error(text, Problem::CutShort("Weight"))) }
}

pub fn number(output: Output, records: &[NodeRecord]) -> Result<Numbered, SiteError> {
    let mut definitions = Definitions::default();
    for record in records {
        let added = definitions.add(&record.hosts, record.draft.clone(), &record.text);
        added.map_err(|problem| output.error(record.text, problem))?;
    }
    definitions.number().map_err(|(problem, text)| output.error(text, problem))
}

/// One record for all nodes that are defined alike, with only the keys that define them.
pub fn compacted(records: &[NodeRecord]) -> String {
    let mut alike: IndexMap<_, Vec<_>, FxBuildHasher> = IndexMap::default();
    records.iter().for_each(|record| alike.entry(&record.draft).or_default().push(record));
    let mut text = String::new();
    for group in alike.values() {
        let hosts: HostList = group.iter().flat_map(|record| record.hosts.runs()).cloned().collect();
        text.push_str(&format!("NodeName={}", hosts.unique()));
        let mut kept = NodeDraft::default();
        for pair in fields(group[0].text) {
            let before = kept.clone();
            if kept.set(pair).is_ok() && kept != before {
                text.extend([" ", pair.key, "=", pair.value]);
            }
        }
        text.push('\n');
    }
    text
}
