//! A whole site, saved as editors and Windows save it, gives the reports of the clean one.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{feed, root, seen, sfit, site};

/// It takes a file's text, and how a comment begins in it if it can have one.
type Way = fn(&str, Option<&str>) -> Vec<u8>;

const WAYS: [Way; 5] = [
    |text, _| text.replace('\n', "\r\n").into(),
    |text, _| format!("\u{feff}{text}").into(),
    |text, _| format!("{text}\n \n\n").into(),
    |text, _| text.trim_end().into(),
    |text, mark| {
        [text.as_bytes(), &mark.map_or(vec![], |mark| [mark.as_bytes(), b" Ren\xe9\n"].concat())].concat()
    },
];

fn assert_every_way_gives_the_same(folder: &Path, cases: &Path) {
    let cases: String = fs::read_to_string(cases).unwrap().split_inclusive('\n').take(20).collect();
    let reports = |way: Way| {
        let copy = tempfile::tempdir().unwrap();
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for file in files.chain([root().join("policies/cpu-gpu-ratio.lua")]) {
            let mark = match file.extension().and_then(|end| end.to_str()) {
                Some("conf" | "yaml") => Some("#"),
                Some("lua") => Some("--"),
                Some("txt") => None,
                _ => continue,
            };
            let saved = way(&fs::read_to_string(&file).unwrap(), mark);
            fs::write(copy.path().join(file.file_name().unwrap()), saved).unwrap();
        }
        let mut filter = sfit("filter --site . --user alice --policy ./cpu-gpu-ratio.lua");
        String::from_utf8(feed(filter.current_dir(copy.path()), &cases).stdout).unwrap()
    };
    let clean = reports(|text, _| text.into());
    assert_eq!(clean.matches("\n{\"id\"").count(), 19);
    for (index, way) in WAYS.into_iter().enumerate() {
        assert!(reports(way) == clean, "way {index} changes the reports");
    }
}

#[test]
fn a_configuration_with_its_script_and_a_policy() {
    assert_every_way_gives_the_same(&site("lua-policy"), &site("lua-policy/cases.jsonl"));
}

#[test]
fn a_snapshot_with_its_jobs_and_accounts() {
    assert_every_way_gives_the_same(&site("busy-limits/snapshot-24.11"), &site("busy-limits/cases.jsonl"));
}

fn in_service(name: &str) -> PathBuf {
    root().join("tests/conformance/service").join(name).join("snapshot-0")
}

#[test]
fn a_topology_budgets_and_a_cli_filter() {
    let cases = site("topology-tree/cases.jsonl");
    for folder in
        [site("topology-tree"), in_service("blocks"), in_service("budgets"), in_service("client-filter")]
    {
        assert_every_way_gives_the_same(&folder, &cases);
    }
}

/// What a job of several nodes is told on a recorded snapshot with one file changed.
fn with_changed(snapshot: &str, name: &str, change: impl Fn(String) -> String) -> String {
    let copy = tempfile::tempdir().unwrap();
    for file in fs::read_dir(in_service(snapshot)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let path = copy.path().join(name);
    fs::write(&path, change(fs::read_to_string(&path).unwrap_or_default())).unwrap();
    seen(sfit("check --site . -N4 --switches=1 -t 60").current_dir(copy.path()))
}

#[test]
fn a_pasted_prompt_changes_nothing() {
    for (snapshot, name) in [("tree", "topology.txt"), ("shares", "shares.txt"), ("budgets", "assoc_mgr.txt")]
    {
        let pasted =
            with_changed(snapshot, name, |text| format!("[me@login ~]$ command\n{text}[me@login ~]$\n"));
        assert_eq!(pasted, with_changed(snapshot, name, |text| text), "{name}");
    }
}

#[test]
fn a_file_that_would_be_misread_is_refused_with_the_cause() {
    for (snapshot, name, text, cause) in [
        (
            "shares",
            "shares.txt",
            "Account|User|FairShare\nlab|alice|0,5\n",
            "shares.txt:2: `0,5` is not a value",
        ),
        ("shares", "shares.txt", "Account;User;FairShare\n", "divided by `;`"),
        (
            "shares",
            "shares.txt",
            "User|FairShare\nalice|1\n",
            "no heading line with `Account|User|FairShare`",
        ),
        ("shares", "federation.txt", "{\"federation\": {}}", "without `--json`"),
        (
            "shares",
            "federation.txt",
            "Unable to contact slurm controller",
            "not what `scontrol show federation`",
        ),
        ("tree", "topology.txt", "{\"topology\": []}", "without `--json`"),
        ("tree", "helpers.conf", "Features=mig Helper=/x", "did you mean `Feature`?"),
        ("tree", "helpers.conf", "Feature=\"mig Helper=/x\"", "quotes go round a single value"),
    ] {
        let said = with_changed(snapshot, name, |_| text.into());
        assert!(said.contains(cause) && said.ends_with("[exit 2]\n"), "{said}");
    }
}
