//! Each limit is refused in words, with little memory to do it in.

use std::fs::{self, File};
use std::process::Command;

use crate::{folder, seen};

const MIB: usize = 1 << 20;

/// What a shell line that runs `sfit` shows, with `text` in the file `input` and 400 MB to use.
pub fn capped(line: &str, text: &str) -> String {
    let folder = folder(&[("input", text)]);
    fs::create_dir(folder.path().join("huge")).unwrap();
    File::create(folder.path().join("huge/nodes.txt")).unwrap().set_len(2 << 30).unwrap();
    // The cap is on data and not on addresses, which each thread reserves many of.
    let script = format!("ulimit -d 400000; sfit() {{ \"$0\" \"$@\"; }}; {line}");
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_sfit")]).env_clear().env("SFIT_SITE", "demo");
    seen(shell.current_dir(folder.path()))
}

#[track_caller]
fn assert_refused(line: &str, text: &str, says: &str, status: u8) {
    let seen = capped(line, text);
    let start: String = seen.chars().take(500).collect();
    assert!(seen.contains(says) && seen.ends_with(&format!("[exit {status}]\n")), "{line}: {start}");
}

#[test]
fn of_a_script() {
    let refused = |directives: String, says, status| {
        assert_refused("sfit check input", &format!("#!/bin/sh\n{directives}\n"), says, status);
    };
    assert_refused("sfit check /dev/zero", "", "64 MiB", 2);
    assert_refused("sfit lint /dev/zero", "", "64 MiB", 2);
    refused(format!("#SBATCH -J {}", "x".repeat(MIB)), "1 MiB", 2);
    refused("#SBATCH -n1\n".repeat(20_001), "20000", 2);
    refused(format!("#SBATCH --gres={}gpu", "gpu,".repeat(64)), "64", 2);
    refused("#SBATCH -n1\n#SBATCH hetjob\n".repeat(129), "128 components", 1);
    refused("#SBATCH -w n[1-9999999999]".into(), "`--nodelist`", 1);
    refused(format!("#SBATCH -C {}a{}", "(".repeat(50_000), ")".repeat(50_000)), "do not nest", 1);
}

#[test]
fn shell_too_long_or_deep_to_follow_is_unchecked() {
    for (open, close) in [("$(", ")"), ("for a in b; do\n", "\ndone")] {
        let script = format!("#!/bin/sh\n{}srun true{}\n", open.repeat(50_000), close.repeat(50_000));
        assert_refused("sfit check input", &script, "unchecked: the srun on line", 0);
    }
}

#[test]
fn of_json() {
    let long = format!("{{\"script\":\"{}\"}}\n", "x".repeat(32 * MIB));
    assert_refused("sfit filter input", &long, "32 MiB", 2);
    let many = format!("{{\"job\":{{\"name\":[{}0]}}}}\n", "0,".repeat(8 * MIB));
    assert_refused("sfit filter input", &many, "200000", 2);
    let deep = format!("{{\"job\":{{\"name\":{}{}}}}}\n", "[".repeat(50_000), "]".repeat(50_000));
    assert_refused("sfit filter input", &deep, "recursion limit", 2);
}

#[test]
fn of_a_history() {
    assert_refused("sfit replay /dev/zero", "", "neither JSON nor the heading", 2);
    assert_refused("cat input /dev/zero 2>/dev/null | sfit replay -", "JobID|ReqTRES\n", "4 MiB", 2);
}

/// Its lines, host lists and cycles are in `site.rs`.
#[test]
fn of_a_site() {
    assert_refused("sfit check --site input", &format!("NodeName={}", "n".repeat(256)), "255 bytes", 2);
    assert_refused("sfit check --site huge", "", "1024 MiB", 2);
    let chain = "i=0; while [ $i -le 17 ]; do echo Include $((i + 1)) > $i; i=$((i + 1)); done";
    assert_refused(&format!("{chain}; sfit check --site 0"), "", "16", 2);
    let devices = "echo 'Name=gpu File=/dev/nvidia[0-1024]' > gres.conf; sfit check --site input";
    assert_refused(devices, "GresTypes=gpu\nNodeName=n Gres=gpu:1", "1024", 2);
}

#[test]
fn of_lua() {
    assert_refused("sfit check --job-submit input", &";".repeat(15 * MIB), "2000000 tokens", 3);
    let hoard = "local t = {} for i = 1, 1e9 do t[i] = ('x'):rep(1e5) .. i end";
    for (option, status) in [("--job-submit", 3), ("--policy", 2)] {
        assert_refused(&format!("sfit check {option} /dev/zero"), "", "16 MiB", 2);
        assert_refused(&format!("sfit check {option} ./input"), "while true do end", "1 s of CPU", status);
        assert_refused(&format!("sfit check {option} ./input"), hoard, "64 MiB", status);
    }
}
