//! A site from the saved output of Slurm's commands.

mod context;
mod estimate;
mod held;
mod job_text;
mod jobs;
mod nodes;
mod partitions;
mod prepare;
mod record;
mod request;
mod reservations;
mod shares;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use self::context::ShownConfig;
pub use self::job_text::Seal;
use self::nodes::NodeRecord;
use self::record::Output;
use super::pair::Pair;
use super::{conf, helpers, text, topology};
use crate::job::User;
use crate::site::accounting::{Accounting, Saved};
use crate::site::{
    Config, Gap, Load, Network, NodeTotals, Nodes, Origin, PluginOptions, Problem, QueuedJob, Reservation,
    Selector, Site, SiteError, SiteSource, Topology,
};
use crate::slurm::NodeSet;
use crate::slurm::clock::Clock;

/// The text of each file, by name. Any may be missing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub files: BTreeMap<&'static str, String>,
}

impl Snapshot {
    pub const CONFIG: &str = "config.txt";
    pub const NODES: &str = "nodes.txt";
    pub const PARTITIONS: &str = "partitions.txt";
    pub const JOBS: &str = "jobs.txt";
    pub const RESERVATIONS: &str = "reservations.txt";
    pub const SHARES: &str = "shares.txt";
    pub const IDENTITY: &str = "id.txt";
    pub const SBATCH_HELP: &str = "sbatch-help.txt";
    /// The nodes whose allocation changed while the jobs were being listed.
    pub const UNSETTLED: &str = "unsettled.txt";
    pub const GRES_CONF: &str = "gres.conf";
    pub const HELPERS_CONF: &str = "helpers.conf";
    /// What is spent of the user's budgets.
    pub const SPENDING: &str = "assoc_mgr.txt";
    pub const FEDERATION: &str = "federation.txt";
    pub const TOPOLOGY: &str = "topology.txt";
    pub const TOPOLOGY_CONF: &str = "topology.conf";
    pub const TOPOLOGY_YAML: &str = "topology.yaml";
    pub(super) const SHOWN: [&str; 5] =
        [Self::CONFIG, Self::NODES, Self::PARTITIONS, Self::JOBS, Self::RESERVATIONS];
    pub(super) const ACCOUNTING: [&str; 3] = ["qos.txt", "assoc.txt", "users.txt"];

    /// Every file that a snapshot can have.
    pub fn names() -> impl Iterator<Item = &'static str> {
        let others = [Self::IDENTITY, Self::SHARES, Self::SBATCH_HELP, Self::UNSETTLED, Self::GRES_CONF];
        Self::SHOWN
            .into_iter()
            .chain(others)
            .chain([Self::TOPOLOGY, Self::TOPOLOGY_CONF, Self::TOPOLOGY_YAML])
            .chain([Self::HELPERS_CONF, Self::SPENDING, Self::FEDERATION])
            .chain(Self::ACCOUNTING)
    }

    pub(super) fn load(
        folder: &Path,
        names: impl IntoIterator<Item = &'static str>,
    ) -> Result<Self, SiteError> {
        let mut files = BTreeMap::new();
        for name in names {
            files.extend(
                text::read_if_there(&folder.join(name), text::MAX_SNAPSHOT_FILE)?.map(|text| (name, text)),
            );
        }
        Ok(Self { files })
    }

    /// A command that was denied leaves an empty file, or only its complaint: that is no file at all.
    fn output<'a>(&'a self, folder: &'a Path, name: &'static str) -> Option<Output<'a>> {
        let text = self.files.get(name)?;
        let denied = text.len() < 500 && text.contains("Access/permission denied");
        let text = text.trim_start_matches('\u{feff}');
        (!denied && !text.trim_start().is_empty()).then_some(Output { folder, name, text })
    }

    pub fn controller(&self, folder: &Path) -> Result<Option<ShownConfig>, SiteError> {
        self.output(folder, Self::CONFIG).map(context::controller).transpose()
    }

    /// Who took it.
    pub fn caller(&self, folder: &Path) -> Result<Option<User>, SiteError> {
        self.output(folder, Self::IDENTITY).map(context::user).transpose()
    }

    pub fn accounting(&self, folder: &Path, cluster: Option<&str>) -> Result<Accounting, SiteError> {
        let [qos, assoc, users] =
            Self::ACCOUNTING.map(|name| self.output(folder, name).map_or("", |output| output.text));
        let mut accounting = Accounting::read(Saved { qos, assoc, users }, cluster)
            .map_err(|error| SiteError::of_table(error, folder))?;
        match self.output(folder, Self::SPENDING) {
            Some(output) if !accounting.read_spending(output.text) => {
                Err(output.foreign("scontrol show assoc_mgr"))
            }
            _ => Ok(accounting),
        }
    }

    pub(super) fn reservations(
        &self,
        folder: &Path,
        nodes: &Nodes,
    ) -> Result<Option<Vec<Reservation>>, SiteError> {
        self.output(folder, Self::RESERVATIONS).map(|output| reservations::read(output, nodes)).transpose()
    }

    /// As in Slurm, topology.yaml sets aside TopologyPlugin and topology.conf.
    pub(super) fn topologies(
        &self,
        folder: &Path,
        config: &Config,
        nodes: &Nodes,
    ) -> Result<Vec<Topology>, SiteError> {
        let output = |name| self.output(folder, name);
        let mut all = output(Self::TOPOLOGY_YAML)
            .map_or(Ok(Vec::new()), |yaml| topology::read_yaml(&folder.join(yaml.name), yaml.text, nodes))?;
        // Of a topology.conf, `scontrol show topoconf` prints only an empty entry.
        all.retain(|each| each.default || each.name != "default" || each.network != Network::Unknown);
        if !all.is_empty() || !matches!(config.topology.as_deref(), Some("tree" | "block")) {
            return Ok(all);
        }
        let read = |name, text: &str| {
            topology::read_lines(&folder.join(name), text, config.cluster_name.as_deref(), nodes)
        };
        match (output(Self::TOPOLOGY), output(Self::TOPOLOGY_CONF)) {
            (Some(shown), _) => {
                let text = shown.plain("scontrol show topology")?;
                // A pasted prompt is no line of topology.conf. The others keep their numbers.
                let is_wiring = |line: &str| line.contains("Name=") || line.contains("BlockSize");
                let lines = text.lines().map(|line| if is_wiring(line) { line } else { "" });
                read(shown.name, &lines.collect::<Vec<_>>().join("\n"))
            }
            (None, Some(conf)) => read(conf.name, conf.text),
            (None, None) => Ok(all),
        }
    }

    /// The site that it shows. `folder` is where it was saved, or a name for it in errors.
    pub fn site(&self, folder: &Path, source: SiteSource) -> Result<Site, SiteError> {
        // scontrol may hide every cloud node that is powered down.
        let output = |name| self.output(folder, name).filter(|it| it.text.trim() != "No nodes in the system");
        let ShownConfig { mut config, version, folder: conf_folder, clock } =
            self.controller(folder)?.unwrap_or_default();
        let node_records = output(Self::NODES).map(nodes::read).transpose()?.unwrap_or_default();
        let partition_records =
            output(Self::PARTITIONS).map(partitions::read).transpose()?.unwrap_or_default();
        let numbered = match (output(Self::NODES), output(Self::PARTITIONS)) {
            (Some(nodes), _) => nodes::number(nodes, &node_records)?,
            (None, Some(partitions)) => partitions::average_nodes(partitions, &partition_records)?,
            (None, None) => return Err(Problem::NotASite.of(folder)),
        };
        let gres_conf =
            output(Self::GRES_CONF).map(|output| conf::read_gres(folder, output.text, &config, &numbered));
        let mut nodes = numbered.classify(gres_conf.transpose()?);
        nodes.topologies = self.topologies(folder, &config, &nodes)?;
        if output(Self::CONFIG).is_none() {
            config.gres_types = nodes.gres_names().into_iter().map(str::to_owned).collect();
            // select/linear, the default of old releases, gives out only whole nodes.
            let is_shared =
                |record: &NodeRecord| (1..record.draft.class().usable_cpus()).contains(&record.totals.cpus);
            config.selector = node_records.iter().any(is_shared).then_some(Selector::Consumable);
        }
        if let Some(helpers) = output(Self::HELPERS_CONF) {
            helpers::read(folder, helpers.text, &mut config, None)?;
        }
        if let Some(federation) = output(Self::FEDERATION) {
            let shown = federation.records("Federation:").next();
            config.federation =
                shown.ok_or_else(|| federation.foreign("scontrol show federation"))?.contains("Sibling:");
        }
        let (partitions, unseen_nodes) = match output(Self::PARTITIONS) {
            Some(_) => partitions::finish(partition_records, &nodes, &config),
            None => (partitions::of_nodes(&node_records, &nodes, &config), false),
        };
        let gaps =
            [(Self::CONFIG, Gap::Settings), (Self::NODES, Gap::Nodes), (Self::PARTITIONS, Gap::Partitions)];
        let missing = gaps.into_iter().filter(|(name, _)| output(name).is_none()).map(|(_, gap)| gap);
        let mut site = Site {
            version: version.or_else(|| node_records.iter().filter_map(|record| record.version).max()),
            accounting: self.accounting(folder, config.cluster_name.as_deref())?,
            reservations: self.reservations(folder, &nodes)?,
            clock,
            origin: Origin {
                source,
                user: self.caller(folder)?,
                missing: missing.chain(unseen_nodes.then_some(Gap::SomeNodes)).collect(),
                ..Origin::default()
            },
            config,
            nodes,
            partitions,
            load: None,
        };
        if source != SiteSource::Snapshot && site.partitions.iter().any(|it| it.alloc_nodes.is_some()) {
            site.origin.host = rustix::system::uname().nodename().to_str().ok().map(str::to_owned);
        }
        if source == SiteSource::Cached {
            site.catch_up();
        } else {
            site.nodes.has_extra_data = site.config.validation.extra_constraints
                && node_records.iter().any(|record| record.text.contains(" Extra="));
            site.nodes.set_outages(|nodes, outage| {
                those(nodes, &node_records, |record| record.outage == Some(outage))
            });
            let jobs = output(Self::JOBS).map(|output| jobs::read(output, &site.nodes)).transpose()?;
            let (jobs, reached) = jobs.unzip();
            // The jobs are listed last, and may have been saved by hand some time after the rest.
            if let Some(now) = reached.filter(|&now| now > clock.map_or(0, |clock| clock.now)) {
                site.clock = Some(Clock { now, ..clock.unwrap_or_default() });
            }
            site.load = self.load_of(folder, &site, jobs, node_records)?;
        }
        if let Some(folder) =
            if source == SiteSource::Snapshot { Some(folder) } else { conf_folder.as_deref() }
        {
            site.look_in(folder);
        }
        site.origin.plugin_options = match output(Self::SBATCH_HELP) {
            Some(help) => context::plugin_options(help.text),
            None if source == SiteSource::Snapshot => super::plugin_options(folder, &site.config),
            None => PluginOptions::Unknown,
        };
        Ok(site)
    }

    fn load_of(
        &self,
        folder: &Path,
        site: &Site,
        jobs: Option<Vec<Arc<QueuedJob>>>,
        records: Vec<NodeRecord>,
    ) -> Result<Option<Load>, SiteError> {
        let nodes = &site.nodes;
        if jobs.is_none() && records.is_empty() {
            return Ok(None);
        }
        let unsettled = self.output(folder, Self::UNSETTLED).map(|output| {
            let hosts = Pair { key: output.name, value: output.text }.hosts();
            hosts.map(|hosts| nodes.among(&hosts)).map_err(|problem| output.error(output.text, problem))
        });
        // A node's state may lag behind its reservation, but PrivateData does not hide it.
        let reserved = match &site.reservations {
            Some(_) if !site.hides("reservations") => NodeSet::default(),
            known => (known.iter().flatten())
                .fold(those(nodes, &records, |record| record.reserved), |left, own| {
                    left.difference(&own.nodes)
                }),
        };
        let gres_totals = records.iter().any(|record| record.gres_shown);
        let busy = records.into_iter().filter(|record| record.totals != NodeTotals::default());
        let mut totals: Vec<_> =
            busy.map(|record| NodeTotals { nodes: nodes.among(&record.hosts), ..record.totals }).collect();
        if !gres_totals {
            estimate::complete(&mut totals, jobs.as_deref().unwrap_or_default());
        }
        Ok(Some(Load {
            all_jobs: jobs.is_some() && !site.hides("jobs"),
            jobs: jobs.unwrap_or_default(),
            totals,
            gres_totals,
            reserved,
            fair_shares: self.output(folder, Self::SHARES).map(shares::read).transpose()?.unwrap_or_default(),
            unsettled: unsettled.transpose()?.unwrap_or_default(),
        }))
    }
}

fn those(nodes: &Nodes, records: &[NodeRecord], test: impl Fn(&NodeRecord) -> bool) -> NodeSet {
    nodes.names.find(records.iter().filter(|record| test(record)).flat_map(|record| record.hosts.runs())).0
}

impl Site {
    /// Moves the clock of a cached site on to the present.
    fn catch_up(&mut self) {
        if let Some(clock) = self.clock.as_mut().filter(|clock| clock.offset.is_some()) {
            let shown = clock.now;
            clock.now = shown.max(chrono::Utc::now().timestamp());
            self.reservations.iter_mut().for_each(|all| reservations::move_on(all, shown, clock.now));
        }
    }

    /// Whether PrivateData kept some things of this kind from the caller.
    pub(crate) fn hides(&self, kind: &str) -> bool {
        let privileged = self.origin.user.as_ref().is_some_and(|user| user.uid == Some(0));
        self.config.private_data.iter().any(|word| word == kind) && !privileged
    }
}
