//! The site as the controller has it now: nodes from slurm.conf, and partitions from `part_list`.

use std::collections::HashMap;

use mlua::Table;

use crate::job_submit::{Value, fields};
use crate::site::{OverSubscribe, Partition, PartitionState, Site};
use crate::slurm::hostlist::HostList;

pub(super) struct LiveSite {
    pub site: Site,
    /// For each partition, the host list that its nodes were last worked out from, and whether slurm.conf has all.
    hosts: HashMap<String, (Option<String>, bool)>,
}

impl LiveSite {
    pub fn new(mut site: Site) -> Self {
        // Saved accounts and load may be out of date, and a controller has neither in that form.
        (site.accounting, site.load, site.reservations) = (Default::default(), None, None);
        site.nodes.unavailable = Default::default();
        // Only a plugin that comes after the script can still change the job.
        let plugins = &mut site.config.job_submit_plugins;
        plugins.drain(..plugins.iter().position(|plugin| plugin == "lua").map_or(0, |lua| lua + 1));
        site.config.cli_filter_plugins.clear();
        Self { site, hosts: HashMap::new() }
    }

    /// Reads the partitions that a job lists, or else the default one. It reads all if that is not enough.
    pub fn refresh_for(&mut self, listed: Option<&str>, part_list: &Table) -> mlua::Result<()> {
        let default = self.site.default_partition().map(|partition| partition.name.clone());
        let mut enough = listed.is_some() || default.is_some();
        for name in listed.or(default.as_deref()).unwrap_or_default().split(',') {
            // One that is not up may hand the job to its Alternate.
            let is_plain =
                |it: &Partition| it.state == PartitionState::Up && (listed.is_some() || it.default);
            enough &= self.refresh(name, part_list)?.is_some_and(is_plain);
        }
        if enough { Ok(()) } else { self.refresh_all(part_list) }
    }

    pub fn refresh_all(&mut self, part_list: &Table) -> mlua::Result<()> {
        let mut names: Vec<String> =
            self.site.partitions.iter().map(|partition| partition.name.clone()).collect();
        part_list.for_each(|name: String, _: mlua::Value| {
            names.push(name);
            Ok(())
        })?;
        names.sort_unstable();
        names.dedup();
        names.iter().try_for_each(|name| self.refresh(name, part_list).map(drop))
    }

    /// Whether slurm.conf has every node of a partition. It lacks those that were added while the controller ran.
    pub fn knows_nodes_of(&self, partition: &str) -> bool {
        self.hosts.get(partition).is_some_and(|(_, all)| *all)
    }

    /// Returns the partition, if the user may use it.
    fn refresh(&mut self, name: &str, part_list: &Table) -> mlua::Result<Option<&Partition>> {
        let Site { partitions, nodes, .. } = &mut self.site;
        let known = partitions.iter().position(|partition| partition.name == name);
        let Some(live) = part_list.raw_get::<Option<Table>>(name)? else {
            known.inspect(|&index| partitions[index].root_only = true);
            return Ok(None);
        };
        let index = known.unwrap_or_else(|| {
            partitions.push(Partition { name: name.to_owned(), ..Partition::default() });
            partitions.len() - 1
        });
        let partition = &mut partitions[index];
        (partition.root_only, partition.allow_groups) = (false, None);
        fields::read_limits(partition, |field| live.get(field))?;
        match live.get::<Value>("max_share")? == Value::Number(0.0) {
            true => partition.over_subscribe = OverSubscribe::Exclusive,
            false if partition.over_subscribe == OverSubscribe::Exclusive => {
                partition.over_subscribe = OverSubscribe::No
            }
            false => {}
        }

        let hosts: Option<String> = live.get("nodes")?;
        if self.hosts.get(name).is_none_or(|(seen, _)| *seen != hosts) {
            let text = hosts.as_deref().unwrap_or_default();
            let found = nodes.find_with_sets(text).ok();
            let all = found.is_some();
            partition.nodes =
                found.or_else(|| Some(nodes.among(&HostList::parse(text).ok()?))).unwrap_or_default();
            partition.members = nodes.by_class(&partition.nodes);
            self.hosts.insert(name.to_owned(), (hosts, all));
        }
        Ok(Some(partition))
    }
}
