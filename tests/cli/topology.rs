//! What the recordings cannot show: waits that end by themselves, topology.yaml, and doubts.

use serde_json::Value;

use crate::{folder, sfit};

const NODES: &str = "SelectType=select/cons_tres\nNodeName=n[1-8] CPUs=4 RealMemory=8000\n\
                     PartitionName=main Nodes=ALL Default=YES DefMemPerCPU=100\n";
const TREE: &str = "SwitchName=a Nodes=n[1-4]\nSwitchName=b Nodes=n[5-8]\nSwitchName=top Switches=a,b\n";

fn check(settings: &str, file: (&str, &str), options: &str) -> Value {
    let site = folder(&[("slurm.conf", &format!("{NODES}{settings}\n")), file]);
    let mut command = sfit(&format!("check --format json --slurm 26.05 {options}"));
    serde_json::from_slice(&command.env("SFIT_SITE", site.path()).output().unwrap().stdout).unwrap()
}

#[test]
fn a_job_waits_for_its_switches_no_longer_than_the_site_allows() {
    let tree = |settings: &str, options| {
        check(&format!("TopologyPlugin=topology/tree\n{settings}"), ("topology.conf", TREE), options)
    };
    let report = tree("", "-N5 --switches=1@60");
    assert_eq!(report["verdict"], "waits");
    assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains("up to 300 seconds"), "{report}");
    for (settings, options) in [
        ("", "-N4 --switches=1"),
        ("", "-N5 --switches=1@0"),
        ("SchedulerParameters=max_switch_wait=0", "-N5 --switches=1"),
    ] {
        assert_eq!(tree(settings, options)["verdict"], "runs", "{options}");
    }
}

#[test]
fn an_optional_tree_holds_only_for_jobs_that_ask_for_switches() {
    let apart = ("topology.conf", "SwitchName=a Nodes=n[1-4]\nSwitchName=b Nodes=n[5-8]\n");
    let settings = "TopologyPlugin=topology/tree\nTopologyParam=TopoOptional";
    assert_eq!(check(settings, apart, "-N5")["verdict"], "runs");
    assert_eq!(check(settings, apart, "-N5 --switches=2")["diagnostics"][0]["code"], "topology");
}

#[test]
fn a_partition_has_its_own_topology() {
    let yaml = "- {topology: open, cluster_default: true, flat: true}\n\
                - topology: racks\n  block:\n    blocks: [{block: a, nodes: 'n[1-4]'}, {block: b, nodes: 'n[5-8]'}]\n";
    let racks = "PartitionName=racks Nodes=ALL Topology=racks DefMemPerCPU=100";
    assert_eq!(check(racks, ("topology.yaml", yaml), "-n20")["verdict"], "runs");
    assert_eq!(check(racks, ("topology.yaml", yaml), "-n20 -p racks")["diagnostics"][0]["code"], "topology");
}

#[test]
fn only_a_job_that_could_span_an_unknown_topology_is_in_doubt() {
    let in_doubt = |file, options| {
        check("TopologyPlugin=topology/tree", (file, TREE), options)["unchecked"]
            .to_string()
            .contains("topology")
    };
    assert!(in_doubt("elsewhere.conf", "-n2"));
    assert!(
        !in_doubt("elsewhere.conf", "-n1")
            && !in_doubt("elsewhere.conf", "-N1 -n2")
            && !in_doubt("topology.conf", "-n2")
    );
}

#[test]
fn what_is_not_modelled_of_blocks_is_in_doubt() {
    let blocks = ("topology.conf", "BlockName=a Nodes=n[1-4]\nBlockName=b Nodes=n[5-8]\n");
    let in_doubt = |settings: &str, options| {
        let report = check(&format!("TopologyPlugin=topology/block\n{settings}"), blocks, options);
        report["unchecked"].to_string().contains("topology")
    };
    let unroll = "TopologyParam=TopoMaxSizeUnroll=4";
    assert!(in_doubt("", "-N4 --segment=2 --spread-segments") && !in_doubt("", "-N4 --segment=2"));
    assert!(in_doubt(unroll, "-N2-4") && !in_doubt(unroll, "-N2") && !in_doubt("", "-N2-4"));
    assert!(in_doubt("NodeName=n9 CPUs=4 Topology=default:b", "-N2"));
}
