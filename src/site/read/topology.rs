//! Reading topology.conf, topology.yaml, and what `scontrol show topology` and `topoconf` print.

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::conf::keys;
use super::conf::syntax::ConfReader;
use super::pair::Pair;
use crate::site::{BlockLevel, Blocks, Network, Nodes, Problem, SiteError, Switch, SwitchTree, Topology};
use crate::slurm::NodeSet;
use crate::slurm::hostlist::HostList;

/// No network has more levels, so switches that seem to have more contain each other.
const MOST_LEVELS: u32 = 32;

/// A switch or a block as it is written.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a switch or a block")]
struct Wiring {
    #[serde(alias = "switch", alias = "block")]
    name: String,
    children: Option<String>,
    nodes: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "`switches:` or `blocks:`")]
struct Wirings {
    switches: Vec<Wiring>,
    blocks: Vec<Wiring>,
    block_sizes: Vec<u32>,
}

#[derive(Deserialize)]
#[serde(expecting = "`topology: NAME` and its keys")]
struct YamlTopology {
    topology: String,
    #[serde(default)]
    cluster_default: bool,
    tree: Option<Wirings>,
    block: Option<Wirings>,
    /// `true` or a table of options. scontrol prints an empty table for each kind that a topology is not.
    flat: Option<serde_json::Value>,
}

pub fn read_yaml(path: &Path, text: &str, nodes: &Nodes) -> Result<Vec<Topology>, SiteError> {
    let all: Vec<YamlTopology> = serde_norway::from_str(text).map_err(|error| SiteError {
        line: error.location().map(|place| place.line()),
        ..Problem::Topology(error.to_string()).of(path)
    })?;
    let finish = |each: YamlTopology| {
        let is_flat =
            each.flat.is_some_and(|flat| flat == true || flat.as_object().is_some_and(|all| !all.is_empty()));
        let wired =
            each.tree.into_iter().chain(each.block).find(|one| one.switches.len() + one.blocks.len() > 0);
        let network = match wired {
            None if is_flat => Network::Flat,
            wired => wired.unwrap_or_default().finish(nodes).map_err(|problem| problem.of(path))?,
        };
        Ok(Topology { name: each.topology, default: each.cluster_default, network })
    };
    all.into_iter().map(finish).collect()
}

/// scontrol prints the lines of topology.conf with more keys, and a line for each larger block.
pub fn read_lines(
    path: &Path,
    text: &str,
    cluster: Option<&str>,
    nodes: &Nodes,
) -> Result<Vec<Topology>, SiteError> {
    let mut all = Wirings::default();
    let folder = path.parent().unwrap_or(path);
    ConfReader::new(folder, cluster).read(path, text, &mut |pairs, _| {
        let (mut wiring, mut list) = (Wiring::default(), None);
        for &pair in pairs {
            match pair.lower_key().as_str() {
                "switchname" | "blockname" => {
                    (wiring.name, list) = (pair.one_word()?.value.to_owned(), Some(pair.is("SwitchName")))
                }
                "nodes" => wiring.nodes = pair.hosts().map(|_| pair.owned())?,
                "switches" => wiring.children = pair.hosts().map(|_| pair.owned())?,
                "blocksizes" | "blocksize" => {
                    for value in pair.items() {
                        all.block_sizes.push(Pair { value, ..pair }.number()?);
                    }
                }
                _ => _ = keys::TOPOLOGY.has(pair)?,
            }
        }
        list.into_iter().for_each(|is_switch| {
            if is_switch { &mut all.switches } else { &mut all.blocks }.push(std::mem::take(&mut wiring));
        });
        Ok(())
    })?;
    let network = all.finish(nodes).map_err(|problem| problem.of(path))?;
    Ok(vec![Topology { name: "default".to_owned(), default: true, network }])
}

fn hosts(list: Option<&str>) -> Result<HostList, Problem> {
    Pair { key: "Nodes", value: list.unwrap_or_default() }.hosts()
}

impl Wirings {
    /// Like Slurm, it passes over nodes that the cluster does not have.
    fn finish(self, nodes: &Nodes) -> Result<Network, Problem> {
        let members = |all: &[Wiring]| -> Result<Vec<NodeSet>, Problem> {
            all.iter().map(|each| Ok(nodes.among(&hosts(each.nodes.as_deref())?))).collect()
        };
        match (members(&self.switches)?, members(&self.blocks)?) {
            (switches, _) if !switches.is_empty() => tree(self.switches, switches).map(Network::Tree),
            (_, base) if !base.is_empty() => self.into_blocks(base).map(Network::Blocks),
            _ => Ok(Network::Unknown),
        }
    }

    /// Without BlockSizes, the smallest block sets the base, and every doubling of it is a level.
    fn into_blocks(self, base: Vec<NodeSet>) -> Result<Blocks, Problem> {
        let mut sizes = self.block_sizes;
        sizes.sort_unstable();
        sizes.dedup();
        let least = sizes
            .first()
            .copied()
            .or(base.iter().map(NodeSet::len).filter(|&size| size > 0).min())
            .unwrap_or(1);
        if sizes.is_empty() {
            sizes.extend((0..=base.len().ilog2()).filter_map(|power| least.checked_mul(1 << power)));
        }
        let level = |&size: &u32| match size.checked_div(least) {
            Some(count) if size.is_multiple_of(least) && count.is_power_of_two() => {
                let joined = |some: &[NodeSet]| some.iter().flat_map(NodeSet::ranges).cloned().collect();
                Ok(BlockLevel { size, blocks: base.chunks(count as usize).map(joined).collect() })
            }
            _ => Err(Problem::Topology(format!("the block size {size} is not {least} times a power of two"))),
        };
        let names = self.blocks.into_iter().map(|block| block.name).collect();
        Ok(Blocks::new(sizes.iter().map(level).collect::<Result<_, _>>()?, names))
    }
}

fn tree(written: Vec<Wiring>, members: Vec<NodeSet>) -> Result<SwitchTree, Problem> {
    let places: FxHashMap<&str, usize> =
        written.iter().enumerate().map(|(at, each)| (each.name.as_str(), at)).collect();
    let mut links = Vec::new();
    for (parent, each) in written.iter().enumerate() {
        for name in hosts(each.children.as_deref())?.names() {
            let missing = || {
                Problem::Topology(format!(
                    "switch `{}` has the child `{name}`, which is not defined",
                    each.name
                ))
            };
            links.push((parent, *places.get(name.as_str()).ok_or_else(missing)?));
        }
    }
    let switch =
        |(each, nodes): (&Wiring, _)| Switch { name: each.name.clone(), nodes, level: 0, parent: None };
    let mut switches: Vec<Switch> = written.iter().zip(members).map(switch).collect();
    while let Some(&(stale, _)) =
        links.iter().find(|&&(parent, child)| switches[parent].level <= switches[child].level)
    {
        if switches[stale].level > MOST_LEVELS {
            return Err(Problem::Topology(format!("switch `{}` is beneath itself", switches[stale].name)));
        }
        links.iter().for_each(|&(parent, child)| {
            switches[parent].level = switches[parent].level.max(switches[child].level.saturating_add(1))
        });
    }
    links.sort_by_key(|&(parent, _)| switches[parent].level);
    for children in links.chunk_by(|a, b| a.0 == b.0) {
        let parent = children[0].0;
        switches[parent].nodes =
            children.iter().flat_map(|&(_, child)| switches[child].nodes.ranges()).cloned().collect();
        children.iter().for_each(|&(_, child)| _ = switches[child].parent.get_or_insert(parent));
    }
    Ok(SwitchTree(switches))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::site::Site;

    fn network(text: &str) -> Result<Network, String> {
        let nodes = Site::from_conf("NodeName=n[1-8]\n", "").unwrap().nodes;
        let read = if text.contains("topology:") {
            read_yaml(Path::new("topology.yaml"), text, &nodes)
        } else {
            read_lines(Path::new("topology.conf"), text, None, &nodes)
        };
        read.map(|mut all| all.remove(0).network).map_err(|error| error.to_string())
    }

    #[test]
    fn the_files_and_scontrol_give_the_same_tree() {
        let conf =
            network("SwitchName=top Switches=s[1-2]\nswitchname=s1 Nodes=n[1-4]\nSwitchName=s2 Nodes=n[5-9]");
        let Ok(Network::Tree(SwitchTree(switches))) = &conf else { unreachable!("{conf:?}") };
        let summary: Vec<_> =
            switches.iter().map(|each| (each.nodes.len(), each.level, each.parent)).collect();
        assert_eq!(summary, [(8, 1, None), (4, 0, Some(0)), (4, 0, Some(0))]);
        let shown = "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-8] Switches=s[1-2]\n\
                     SwitchName=s1 Level=0 LinkSpeed=1 Nodes=n[1-4]\nSwitchName=s2 Level=0 LinkSpeed=1 Nodes=n[5-8]\n";
        let yaml = "%YAML 1.1\n---\n- topology: a\n  block: {}\n  flat: {}\n  tree:\n    switches:\n    \
                    - {switch: top, children: 's[1-2]', nodes: }\n    - {switch: s1, nodes: 'n[1-4]'}\n    \
                    - {switch: s2, nodes: 'n[5-8]'}\n...\n";
        assert_eq!([network(shown), network(yaml)], [conf.clone(), conf]);
    }

    #[test]
    fn the_files_and_scontrol_give_the_same_blocks() {
        let conf = network("BlockName=a Nodes=n[1-4]\nBlockName=b Nodes=n[5-8]\nBlockSizes=4,8");
        let Ok(Network::Blocks(Blocks { levels, .. })) = &conf else { unreachable!("{conf:?}") };
        assert_eq!(
            levels.iter().map(|level| (level.size, level.blocks.len())).collect::<Vec<_>>(),
            [(4, 2), (8, 1)]
        );
        let shown = "BlockName=a BlockIndex=0 Nodes=n[1-4] BlockSize=4\nBlockName=b BlockIndex=1 Nodes=n[5-8] BlockSize=4\n\
                     AggregatedBlock=a,b BlockIndex=2 Nodes=n[1-8] BlockSize=8\n";
        let yaml = "- topology: a\n  block:\n    blocks:\n    - {block: a, nodes: 'n[1-4]'}\n    - {block: b, nodes: 'n[5-8]'}\n";
        assert_eq!([network(shown), network(yaml)], [conf.clone(), conf]);
    }

    #[test]
    fn a_fault_is_named() {
        for (text, message) in [
            ("SwitchName=a Switches=b", "topology.conf: switch `a` has the child `b`, which is not defined"),
            ("SwitchName=a Switches=b\nSwitchName=b Switches=a", "is beneath itself"),
            ("BlockName=a Nodes=n1\nBlockSizes=2,6", "the block size 6 is not 2 times a power of two"),
            ("BlockName=a Nodes=n1\nBlockSizes=0", "the block size 0"),
            ("\nSwitchName=a Nodes=n[1-", "topology.conf:2: `n[1-` is not a host list"),
            ("SwitchName=a Node=n1", "topology.conf:1: Slurm has no key `Node`"),
            ("SwitchName=\"a Nodes=n1\"", "quotes go round a single value"),
            ("```yaml\n- topology: a", "topology.yaml:1: "),
            ("- topology:\u{a0}a", "expected `topology: NAME`"),
            ("- topology: a\n  tree:\n    switchs: []", "unknown field `switchs`"),
        ] {
            let error = network(text).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }
}
