//! A site from slurm.conf and gres.conf.

mod keys;
pub mod syntax;

use std::collections::HashSet;
use std::path::Path;

use self::syntax::{Place, Reader};
use super::classes::{Definitions, Numbered};
use super::gres::{GresLine, PlacedLine};
use super::node::{NodeDraft, is_unavailable};
use super::pair::Pair;
use super::partition::PartitionDraft;
use super::settings::Settings;
use crate::site::{BadNodes, Config, Nodes, Problem, Site, SiteError};
use crate::slurm::NodeSet;

/// `path` is where `slurm_conf` came from, in `folder`.
pub fn read(
    folder: &Path,
    path: &Path,
    slurm_conf: &str,
    gres_conf: Option<&str>,
) -> Result<Site, SiteError> {
    let mut conf = SlurmConf::default();
    Reader::new(folder, None).read(path, slurm_conf, &mut |pairs, place| conf.line(pairs, place))?;
    let config = conf.settings.finish();
    let numbered = conf.nodes.number().map_err(|(problem, place)| place.error(problem))?;
    let gres_lines = gres_conf.map(|text| read_gres(folder, text, &config, &numbered)).transpose()?;
    let mut nodes = numbered.classify(gres_lines);
    if nodes.classes.is_empty() {
        return Err(Problem::NoNodes.of(path));
    }
    for (set, place) in conf.sets {
        let members = set.members(&nodes).map_err(|problem| place.error(problem))?;
        nodes.sets.insert(set.name, members);
    }
    let mut unavailable = Vec::new();
    for (list, place) in conf.unavailable {
        unavailable.extend_from_slice(find(&nodes, &list).map_err(|problem| place.error(problem))?.ranges());
    }
    nodes.unavailable = unavailable.into_iter().collect();
    let mut partitions = Vec::with_capacity(conf.partitions.len());
    for (draft, place) in conf.partitions {
        let members = find(&nodes, &draft.nodes).map_err(|problem| place.error(problem))?;
        partitions.push(draft.finish(members, &nodes, &config));
    }
    // The last default wins.
    partitions
        .iter_mut()
        .filter(|partition| partition.default)
        .rev()
        .skip(1)
        .for_each(|other| other.default = false);
    Ok(Site { config, nodes, partitions, reservations: Some(Vec::new()), ..Site::default() })
}

/// The lines of gres.conf. One file often serves several clusters, so it may name nodes that are not here.
pub fn read_gres(
    folder: &Path,
    text: &str,
    config: &Config,
    nodes: &Numbered,
) -> Result<Vec<PlacedLine>, SiteError> {
    let mut lines = Vec::new();
    let mut visit = |pairs: &[Pair], _: &Place| {
        let mut line = GresLine::default();
        pairs.iter().try_for_each(|&pair| line.set(pair))?;
        if line.name.is_empty() && line.detects.is_none() {
            return Err(Problem::MissingKey("Name"));
        }
        let hosts = pairs.iter().rfind(|pair| pair.is("NodeName")).map(|pair| pair.hosts()).transpose()?;
        lines.push((
            hosts.map_or_else(|| (0..nodes.names.len()).into(), |hosts| nodes.names.find(hosts.runs()).0),
            line,
        ));
        Ok(())
    };
    Reader::new(folder, config.cluster_name.as_deref()).read(&folder.join("gres.conf"), text, &mut visit)?;
    Ok(lines)
}

#[derive(Default)]
struct SlurmConf {
    settings: Settings,
    nodes: Definitions<Place>,
    default_node: NodeDraft,
    default_unavailable: bool,
    unavailable: Vec<(String, Place)>,
    sets: Vec<(SetDraft, Place)>,
    default_partition: PartitionDraft,
    partitions: Vec<(PartitionDraft, Place)>,
    partition_names: HashSet<String>,
}

impl SlurmConf {
    fn line(&mut self, pairs: &[Pair], place: &Place) -> Result<(), Problem> {
        for (at, &pair) in pairs.iter().enumerate() {
            // These keys take the rest of their line.
            let rest = &pairs[at + 1..];
            let value_of = |key| rest.iter().rfind(|pair| pair.is(key)).copied();
            match pair.key.to_ascii_lowercase().as_str() {
                "nodename" => self.node(pair, rest, place)?,
                "partitionname" => self.partition(pair, rest, place)?,
                "nodeset" => {
                    let (nodes, feature) =
                        (value_of("Nodes").and_then(Pair::owned), value_of("Feature").and_then(Pair::owned));
                    self.sets.push((SetDraft { name: pair.value.to_owned(), nodes, feature }, place.clone()));
                }
                "downnodes" if value_of("State").is_none_or(|state| is_unavailable(state.value)) => {
                    self.unavailable.push((pair.value.to_owned(), place.clone()));
                }
                "downnodes" | "frontendname" => {}
                _ => {
                    keys::check(pair, keys::CLUSTER)?;
                    self.settings.set(pair)?;
                    continue;
                }
            }
            break;
        }
        Ok(())
    }

    fn node(&mut self, name: Pair, pairs: &[Pair], place: &Place) -> Result<(), Problem> {
        // With its name left out, the next pair would be taken for one.
        if name.value.is_empty() || name.value.contains('=') {
            return Err(name.not("a list of node names"));
        }
        let mut draft = self.default_node.clone();
        pairs.iter().try_for_each(|&pair| keys::check(pair, keys::NODE).and_then(|()| draft.set(pair)))?;
        let state = pairs.iter().rfind(|pair| pair.is("State"));
        let unavailable = state.map_or(self.default_unavailable, |state| is_unavailable(state.value));
        if name.says(&["default"]) {
            (self.default_node, self.default_unavailable) = (draft, unavailable);
            return Ok(());
        }
        if unavailable {
            self.unavailable.push((name.value.to_owned(), place.clone()));
        }
        let draft = self.nodes.intern(&draft);
        self.nodes.add(name.hosts()?, draft, place)
    }

    fn partition(&mut self, name: Pair, pairs: &[Pair], place: &Place) -> Result<(), Problem> {
        let mut draft = self.default_partition.inherited();
        pairs.iter().try_for_each(|&pair| keys::check(pair, keys::PARTITION))?;
        [name].iter().chain(pairs).try_for_each(|&pair| draft.set_in_conf(pair))?;
        if name.says(&["default"]) {
            self.default_partition = draft;
        } else if self.partition_names.insert(name.value.to_owned()) {
            self.partitions.push((draft, place.clone()));
        } else {
            return Err(Problem::DuplicatePartition(name.value.into()));
        }
        Ok(())
    }
}

struct SetDraft {
    name: String,
    nodes: Option<String>,
    feature: Option<String>,
}

impl SetDraft {
    fn members(&self, nodes: &Nodes) -> Result<NodeSet, Problem> {
        let named = find(nodes, self.nodes.as_deref().unwrap_or_default())?;
        let featured = nodes
            .classes
            .iter()
            .filter(|class| self.feature.as_ref().is_some_and(|feature| class.features.contains(feature)));
        Ok(featured.flat_map(|class| class.nodes.ranges()).chain(named.ranges()).cloned().collect())
    }
}

fn find(nodes: &Nodes, list: &str) -> Result<NodeSet, Problem> {
    nodes.find_with_sets(list).map_err(|error| match error {
        BadNodes::Syntax(why) => Problem::HostList(list.into(), why),
        BadNodes::Unknown(name) => Problem::UnknownNode(name),
    })
}
