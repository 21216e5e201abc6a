//! A site from slurm.conf and gres.conf.

pub mod keys;
pub mod syntax;

use std::path::Path;

use compact_str::CompactString;
use rustc_hash::FxHashSet;

use self::keys::Keys;
use self::syntax::{ConfPlace, ConfReader};
use super::classes::{Definitions, Numbered};
use super::gres::{GresLine, PlacedLine};
use super::helpers;
use super::node::{NodeDraft, Outage};
use super::pair::Pair;
use super::partition::PartitionDraft;
use super::settings::Settings;
use crate::site::{
    BadNodes, Config, Excerpt, Gap, Network, Nodes, Origin, Partition, Problem, Site, SiteError, Topology,
    UnknownKey,
};
use crate::slurm::NodeSet;

/// More would tell the reader nothing.
const MOST_UNKNOWN_KEYS: usize = 20;

/// `path` is where `slurm_conf` came from, in `folder`.
pub fn read(
    folder: &Path,
    path: &Path,
    slurm_conf: &str,
    gres_conf: Option<&str>,
    topologies: impl FnOnce(&Config, &Nodes) -> Result<Vec<Topology>, SiteError>,
) -> Result<Site, SiteError> {
    let mut conf = SlurmConf::default();
    ConfReader::new(folder, None).read(path, slurm_conf, &mut |pairs, place| conf.line(pairs, place))?;
    let mut config = conf.settings.finish();
    let mut numbered = conf.nodes.number().map_err(|(problem, place)| place.error(problem))?;
    helpers::open(folder, &mut config, Some(&mut numbered))?;
    let mut gres_lines = gres_conf.map(|text| read_gres(folder, text, &config, &numbered)).transpose()?;
    gres_lines.iter_mut().flatten().for_each(|(_, line)| line.is_unregistered = true);
    let detects = gres_lines.iter().flatten().any(|(_, line)| line.detects == Some(true));
    let mut nodes = numbered.classify(gres_lines);
    nodes.has_guessed_gpu_sockets =
        detects && nodes.classes.iter().any(|class| class.sockets > 1 && class.gres("gpu").is_some());
    if nodes.classes.is_empty() && config.max_node_count == 0 {
        return Err(Problem::NoNodes.of(path));
    }
    nodes.topologies = topologies(&config, &nodes)?;
    for topology in nodes.topologies.iter_mut().filter(|it| conf.rewired.contains(&it.name)) {
        topology.network = Network::Unknown;
    }
    for (set, place) in conf.sets {
        let members = set.members(&nodes, &place)?;
        nodes.sets.insert(set.name, members);
    }
    let mut outages = Vec::new();
    for (outage, list, place) in conf.outages {
        outages.push((outage, find(&nodes, &list, &place)?));
    }
    nodes.set_outages(|_, wanted| {
        let sets = outages.iter().filter(|(outage, _)| *outage == wanted);
        sets.flat_map(|(_, nodes)| nodes.ranges()).cloned().collect()
    });
    Ok(Site {
        partitions: partitions(conf.partitions, &nodes, &config)?,
        config,
        nodes,
        reservations: Some(Vec::new()),
        origin: Origin { missing: conf.unknown.into_iter().map(Gap::Key).collect(), ..Origin::default() },
        ..Site::default()
    })
}

fn partitions(
    drafts: Vec<(PartitionDraft, ConfPlace)>,
    nodes: &Nodes,
    config: &Config,
) -> Result<Vec<Partition>, SiteError> {
    let last_default = drafts.iter().rposition(|(draft, _)| draft.partition.default);
    let finish = |(at, (mut draft, place)): (usize, (PartitionDraft, ConfPlace))| {
        draft.partition.default = Some(at) == last_default;
        draft.partition.disable_root_jobs |= config.disable_root_jobs && !draft.has_root_key;
        let members = find(nodes, &draft.nodes, &place)?;
        Ok(draft.finish(at, members, nodes, config))
    };
    drafts.into_iter().enumerate().map(finish).collect()
}

/// The lines of gres.conf. One file often serves several clusters, so it may name nodes that are not here.
pub fn read_gres(
    folder: &Path,
    text: &str,
    config: &Config,
    nodes: &Numbered,
) -> Result<Vec<PlacedLine>, SiteError> {
    let mut lines = Vec::new();
    let mut visit = |pairs: &[Pair], _: &ConfPlace| {
        let mut line = GresLine::default();
        pairs.iter().try_for_each(|&pair| line.set(pair))?;
        if line.name.is_empty() && line.detects.is_none() {
            return Err(Problem::MissingKey("Name"));
        }
        let hosts = last(pairs, "NodeName").map(Pair::hosts).transpose()?;
        let all = || (0..nodes.names.len()).into();
        lines.push((hosts.map_or_else(all, |hosts| nodes.names.find(hosts.runs()).0), line));
        Ok(())
    };
    ConfReader::new(folder, config.cluster_name.as_deref()).read(
        &folder.join("gres.conf"),
        text,
        &mut visit,
    )?;
    Ok(lines)
}

#[derive(Default)]
struct SlurmConf {
    settings: Settings,
    nodes: Definitions<ConfPlace>,
    default_node: NodeDraft,
    default_outage: Option<Outage>,
    outages: Vec<(Outage, String, ConfPlace)>,
    sets: Vec<(SetDraft, ConfPlace)>,
    default_partition: PartitionDraft,
    partitions: Vec<(PartitionDraft, ConfPlace)>,
    partition_names: FxHashSet<CompactString>,
    unknown: Vec<UnknownKey>,
    /// The topologies that a node's `Topology=` changes, which is not modelled.
    rewired: FxHashSet<String>,
}

impl SlurmConf {
    fn line(&mut self, pairs: &[Pair], place: &ConfPlace) -> Result<(), Problem> {
        for (at, &pair) in pairs.iter().enumerate() {
            // These keys take the rest of their line.
            let rest = &pairs[at + 1..];
            match pair.lower_key().as_str() {
                "nodename" => return self.node(pair, rest, place),
                "partitionname" => return self.partition(pair, rest, place),
                "nodeset" => return self.node_set(pair, rest, place),
                "downnodes" => return self.down_nodes(pair, rest, place),
                "frontendname" => break,
                _ if self.settings.set(pair)? => {}
                _ => self.check_key(pair, &keys::CLUSTER, place)?,
            }
        }
        Ok(())
    }

    fn node(&mut self, name: Pair, pairs: &[Pair], place: &ConfPlace) -> Result<(), Problem> {
        // With its name left out, the next pair would be taken for one.
        if name.value.is_empty() || name.value.contains('=') {
            return Err(name.not("a list of node names"));
        }
        let units = last(pairs, "Topology").into_iter().flat_map(|pair| pair.value.split(','));
        self.rewired.extend(units.filter_map(|unit| unit.split(':').next()).map(str::to_owned));
        let (mut draft, mut outage) = (self.default_node.clone(), self.default_outage);
        for &pair in pairs {
            if pair.is("State") {
                outage = Outage::of(pair.value);
            } else if !draft.set(pair)? {
                self.check_key(pair, &keys::NODE, place)?;
            }
        }
        if name.says(&["default"]) {
            (self.default_node, self.default_outage) = (draft, outage);
            return Ok(());
        }
        self.outages.extend(outage.map(|outage| (outage, name.value.to_owned(), place.clone())));
        self.nodes.add(&name.hosts()?, draft, place)
    }

    fn partition(&mut self, name: Pair, pairs: &[Pair], place: &ConfPlace) -> Result<(), Problem> {
        let mut draft = self.default_partition.inherited();
        for &pair in [name].iter().chain(pairs) {
            if !draft.set_in_conf(pair)? {
                self.check_key(pair, &keys::PARTITION, place)?;
            }
        }
        if name.says(&["default"]) {
            self.default_partition = draft;
        } else if self.partition_names.insert(name.value.into()) {
            self.partitions.push((draft, place.clone()));
        } else {
            return Err(Problem::DuplicatePartition(name.value.into()));
        }
        Ok(())
    }

    fn node_set(&mut self, name: Pair, pairs: &[Pair], place: &ConfPlace) -> Result<(), Problem> {
        pairs.iter().try_for_each(|&pair| self.check_key(pair, &keys::NODE_SET, place))?;
        let [nodes, feature] = ["Nodes", "Feature"].map(|key| last(pairs, key).and_then(Pair::owned));
        self.sets.push((SetDraft { name: name.value.to_owned(), nodes, feature }, place.clone()));
        Ok(())
    }

    fn down_nodes(&mut self, list: Pair, pairs: &[Pair], place: &ConfPlace) -> Result<(), Problem> {
        pairs.iter().try_for_each(|&pair| self.check_key(pair, &keys::DOWN_NODES, place))?;
        let outage = last(pairs, "State").map_or(Some(Outage::Down), |state| Outage::of(state.value));
        self.outages.extend(outage.map(|outage| (outage, list.value.to_owned(), place.clone())));
        Ok(())
    }

    /// Notes the first use of a key that Slurm is not known to have.
    fn check_key(&mut self, pair: Pair, keys: &Keys, place: &ConfPlace) -> Result<(), Problem> {
        if pair.is("Name") {
            return Err(Problem::GresLine);
        }
        let is_noted = self.unknown.iter().any(|noted| pair.is(&noted.key));
        if is_noted || keys.has(pair)? {
            return Ok(());
        }
        let owners = [("PartitionName", keys::PARTITION), ("NodeName", keys::NODE)];
        if let Some((line, _)) = owners.into_iter().find(|(_, own)| own.is_vital(pair)) {
            return Err(Problem::StrayKey { key: pair.key.into(), line });
        } else if self.unknown.len() < MOST_UNKNOWN_KEYS {
            self.unknown.push(UnknownKey {
                key: Excerpt::from(pair.key).to_string(),
                place: format!("{}:{}", place.path.display(), place.line),
                meant: keys.nearest(pair.key),
            });
        }
        Ok(())
    }
}

fn last<'a>(pairs: &[Pair<'a>], key: &str) -> Option<Pair<'a>> {
    pairs.iter().rfind(|pair| pair.is(key)).copied()
}

struct SetDraft {
    name: String,
    nodes: Option<String>,
    feature: Option<String>,
}

impl SetDraft {
    fn members(&self, nodes: &Nodes, place: &ConfPlace) -> Result<NodeSet, SiteError> {
        let named = find(nodes, self.nodes.as_deref().unwrap_or_default(), place)?;
        Ok(match &self.feature {
            Some(feature) => named.union(&nodes.those(|class| class.features.contains(feature))),
            None => named,
        })
    }
}

fn find(nodes: &Nodes, list: &str, place: &ConfPlace) -> Result<NodeSet, SiteError> {
    nodes.find_with_sets(list).map_err(|error| match error {
        BadNodes::Syntax(why) => place.error(Problem::HostList(list.into(), why)),
        BadNodes::Unknown(name) => place.error(Problem::UnknownNode(name)),
    })
}
