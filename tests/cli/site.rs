//! What `--site` takes, and what it refuses.

use std::process::Command;

use crate::{folder, seen};

#[test]
fn sites_beyond_the_limits_are_refused_in_little_memory() {
    let long = format!("NodeName=n Features={}", "a,".repeat(1 << 20));
    let sites = [
        "NodeName=n[0-4000000000]",
        "NodeName=r[1-99999]n[1-99999]",
        "Include /dev/zero",
        "Include a.conf",
        &long,
    ];
    let refusal = |conf| {
        let folder =
            folder(&[("slurm.conf", conf), ("a.conf", "Include b.conf"), ("b.conf", "Include a.conf")]);
        let capped = [
            "-c",
            "ulimit -v 400000 2>/dev/null; exec \"$0\" check --site slurm.conf",
            env!("CARGO_BIN_EXE_sfit"),
        ];
        seen(Command::new("/bin/sh").args(capped).env_clear().current_dir(folder.path()))
    };
    insta::assert_snapshot!(sites.map(refusal).concat());
}

#[test]
fn what_is_no_site_is_named() {
    let folder = folder(&[("notes.txt", "ask about GPUs")]);
    let refusal = |path| seen(crate::sfit(&format!("check --site {path}")).current_dir(folder.path()));
    insta::assert_snapshot!([".", "missing", "notes.txt", "demo --now"].map(refusal).concat());
}

#[test]
fn an_included_list_of_nodes_stands_for_its_site() {
    let conf = "Include nodes.conf\nPartitionName=a Nodes=ALL Default=YES\n";
    let site = crate::folder(&[("slurm.conf", conf), ("nodes.conf", "NodeName=n1\n")]);
    assert!(seen(crate::sfit("check --site nodes.conf").current_dir(&site)).starts_with("runs"));
}
