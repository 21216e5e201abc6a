//! The site as the controller has it now: nodes from slurm.conf, and partitions from `part_list`.

use std::collections::BTreeMap;

use std::sync::Arc;

use mlua::{Lua, Table};

use super::reader::TableReader;
use crate::job::{Memory, TimeLimit};
use crate::job_submit::fields::{self, PARTITION};
use crate::job_submit::{INFINITE, NO_VAL, Value};
use crate::site::{OverSubscribe, Partition, PartitionState, Site};
use crate::slurm::Release;
use crate::slurm::hostlist::HostList;

/// Sets a part of a partition from a field of `part_list`, which is `None` where the controller gives nil.
type PartitionUpdate = fn(&mut Partition, Option<u64>);

/// Of the two readings of a memory limit, the controller gives one.
#[rustfmt::skip]
const LIMITS: [(&str, PartitionUpdate); 14] = [
    ("flag_default", |it, flag| it.default = flag == Some(1)),
    ("min_nodes", |it, count| it.min_nodes = limit(count).unwrap_or(0)),
    ("max_nodes", |it, count| it.max_nodes = limit(count)),
    ("max_time", |it, minutes| it.max_time = limit(minutes)),
    ("max_cpus_per_node", |it, count| it.max_cpus_per_node = limit(count)),
    ("max_cpus_per_socket", |it, count| it.max_cpus_per_socket = limit(count)),
    ("priority_tier", |it, tier| it.priority_tier = limit(tier).unwrap_or(1)),
    ("def_mem_per_cpu", |it, mib| it.default_memory = memory(mib, Memory::PerCpu)),
    ("def_mem_per_node", |it, mib| it.default_memory = it.default_memory.or(memory(mib, Memory::PerNode))),
    ("max_mem_per_cpu", |it, mib| it.max_memory = memory(mib, Memory::PerCpu)),
    ("max_mem_per_node", |it, mib| it.max_memory = it.max_memory.or(memory(mib, Memory::PerNode))),
    ("default_time", |it, minutes| it.default_time = time(minutes)),
    ("state_up", |it, number| it.state = state(number)),
    ("max_share", |it, jobs| it.over_subscribe = sharing(jobs, it.over_subscribe)),
];

pub(super) struct LiveSite {
    /// A cluster shares it only while a job is judged, so a change copies nothing.
    pub site: Arc<Site>,
    /// One for each of the site's partitions.
    seen: Vec<SeenPartition>,
    updates: Vec<PartitionUpdate>,
    /// For the fields of `updates`, and then `nodes`.
    reader: TableReader,
}

/// What a partition was last worked out from.
#[derive(Clone, Default)]
struct SeenPartition {
    values: Vec<Value>,
    /// slurm.conf lacks nodes that were added while the controller ran.
    has_all_nodes: bool,
}

impl LiveSite {
    pub fn new(lua: &Lua, mut site: Site, release: &Release) -> mlua::Result<Self> {
        // Saved accounts and load may be out of date, and a controller has neither in that form.
        (site.accounting, site.load, site.reservations) = (Default::default(), None, None);
        site.nodes.unavailable = Default::default();
        // Only a plugin that comes after the script can still change the job.
        let plugins = &mut site.config.job_submit_plugins;
        plugins.drain(..plugins.iter().position(|plugin| plugin == "lua").map_or(0, |lua| lua + 1));
        site.config.cli_filter_plugins.clear();
        // The rest would only be worded, for each job, as what is unchecked.
        site.origin.missing.retain(|gap| gap.is_filter() || gap.hides_capacity());

        let exists =
            |(name, _): &(&str, PartitionUpdate)| fields::find(PARTITION, name.as_bytes(), release).is_some();
        let (names, updates): (Vec<_>, _) = LIMITS.into_iter().filter(exists).unzip();
        let reader = TableReader::new(lua, names.into_iter().chain(["nodes"]))?;
        Ok(Self {
            seen: vec![SeenPartition::default(); site.partitions.len()],
            site: site.into(),
            updates,
            reader,
        })
    }

    /// Reads the partitions that a job lists, or else the default one. It reads all if that is not enough.
    pub fn refresh_for(&mut self, listed: Option<&str>, part_list: &Table) -> mlua::Result<()> {
        let enough = match listed {
            Some(names) => names.split(',').try_fold(true, |enough, name| {
                mlua::Result::Ok(
                    enough && self.refresh_if_known(self.position(name), part_list)?.is_some_and(is_up),
                )
            })?,
            None => {
                let index = self.site.partitions.iter().rposition(|partition| partition.default);
                self.refresh_if_known(index, part_list)?.is_some_and(|it| it.default && is_up(it))
            }
        };
        if enough { Ok(()) } else { self.refresh_all(part_list) }
    }

    pub fn refresh_all(&mut self, part_list: &Table) -> mlua::Result<()> {
        let mut entries = part_list.pairs().collect::<mlua::Result<BTreeMap<String, Table>>>()?;
        for index in 0..self.site.partitions.len() {
            self.refresh(index, entries.remove(self.site.partitions[index].name.as_str()))?;
        }
        for (name, entry) in entries {
            Arc::make_mut(&mut self.site).partitions.push(Partition {
                id: Some(self.seen.len()),
                name,
                ..Partition::default()
            });
            self.seen.push(SeenPartition::default());
            self.refresh(self.seen.len() - 1, Some(entry))?;
        }
        Ok(())
    }

    pub fn knows_nodes_of(&self, partition: &str) -> bool {
        self.position(partition).is_some_and(|index| self.seen[index].has_all_nodes)
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.site.partitions.iter().position(|partition| partition.name == name)
    }

    fn refresh_if_known(
        &mut self,
        index: Option<usize>,
        part_list: &Table,
    ) -> mlua::Result<Option<&Partition>> {
        let Some(index) = index else { return Ok(None) };
        self.refresh(index, part_list.raw_get(self.site.partitions[index].name.as_str())?)
    }

    /// Returns the partition, if the user may use it. `part_list` has no entry for the others.
    fn refresh(&mut self, index: usize, entry: Option<Table>) -> mlua::Result<Option<&Partition>> {
        let site = Arc::make_mut(&mut self.site);
        let (partition, seen) = (&mut site.partitions[index], &mut self.seen[index]);
        partition.root_only = entry.is_none();
        let Some(entry) = entry else { return Ok(None) };
        let values = self.reader.read(&entry)?;
        if values != seen.values {
            partition.allow_groups = None;
            for (update, value) in self.updates.iter().zip(&values) {
                update(partition, value.as_number().map(|number| number as u64));
            }
            let nodes = &site.nodes;
            let hosts = values.last().cloned().and_then(Value::into_text).unwrap_or_default();
            let found = nodes.find_with_sets(&hosts).ok();
            *seen = SeenPartition { values, has_all_nodes: found.is_some() };
            partition.nodes =
                found.or_else(|| Some(nodes.among(&HostList::parse(&hosts).ok()?))).unwrap_or_default();
            partition.members = nodes.by_class(&partition.nodes);
        }
        Ok(Some(partition))
    }
}

/// One that is not may hand the job to its Alternate.
fn is_up(partition: &Partition) -> bool {
    partition.state == PartitionState::Up
}

fn limit(number: Option<u64>) -> Option<u32> {
    number.filter(|number| *number < NO_VAL).map(|number| number as u32)
}

fn memory(mib: Option<u64>, kind: fn(u64) -> Memory) -> Option<Memory> {
    mib.filter(|mib| (1..NO_VAL).contains(mib)).map(kind)
}

fn time(minutes: Option<u64>) -> Option<TimeLimit> {
    if minutes == Some(INFINITE) {
        Some(TimeLimit::Unlimited)
    } else {
        limit(minutes).map(TimeLimit::Minutes)
    }
}

fn state(number: Option<u64>) -> PartitionState {
    number.and_then(|number| fields::STATES.get(number as usize).copied()).unwrap_or(PartitionState::Up)
}

/// Only whether whole nodes are given bears on an idle cluster.
fn sharing(jobs: Option<u64>, configured: OverSubscribe) -> OverSubscribe {
    match (jobs, configured) {
        (Some(0), _) => OverSubscribe::Exclusive,
        (_, OverSubscribe::Exclusive) => OverSubscribe::No,
        _ => configured,
    }
}
