//! Replays every answer recorded from real Slurm, and compares as `score.py` does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use crate::{feed, json_lines, root, sfit};

const KNOWN_MISSES: &str = "tests/conformance/known-misses.txt";

pub fn read_lines(path: &Path) -> Vec<Value> {
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The lines that a site's script addressed to the user.
fn told(list: &Value) -> Vec<&str> {
    texts(list).flat_map(str::lines).filter_map(|line| Some(line.split_once("site: ")?.1)).collect()
}

/// The measures on which a report differs from what Slurm did.
pub fn misses(answer: &Value, report: &Value) -> Vec<&'static str> {
    let agrees =
        |recorded: &Value, ours: &Value, keys: &[&str]| keys.iter().all(|key| recorded[key] == ours[key]);
    let allocation = ["partition", "nodes", "cpus", "memory_mib", "gres", "billing", "time_limit_minutes"];
    let error =
        texts(&answer["stderr"]).last().and_then(|line| line.split_once("Batch job submission failed: "));
    let (step, last_step) = (&answer["last_step"], report["steps"].as_array().and_then(|steps| steps.last()));
    let step_keys: &[&str] = if step["verdict"] == "runs" { &["verdict", "tasks"] } else { &["verdict"] };
    let cause = match answer["verdict"].as_str().unwrap() {
        "runs" => true,
        "refused" => error.is_none_or(|(_, text)| report["error"] == text),
        _ => answer["reason"] == "None" || answer["reason"] == report["reason"],
    };
    let checks = [
        ("verdict", answer["verdict"] == report["verdict"]),
        (
            "allocation",
            answer["verdict"] != "runs" || agrees(&answer["allocation"], &report["allocation"], &allocation),
        ),
        ("cause", cause),
        ("lua", told(&answer["stderr"]).is_empty() || told(&answer["stderr"]) == told(&report["messages"])),
        ("step", step.is_null() || last_step.is_some_and(|last| agrees(step, last, step_keys))),
    ];
    checks.into_iter().filter(|(_, right)| !right).map(|(measure, _)| measure).collect()
}

/// The answers of each release, whole or as `fold.py` stores them.
fn recordings(site: &Path) -> BTreeMap<String, Vec<Value>> {
    let mut found = BTreeMap::new();
    for file in std::fs::read_dir(site).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        let release = name.strip_prefix("answers-").and_then(|rest| rest.strip_suffix(".jsonl"));
        found.extend(release.map(|release| (release.to_owned(), read_lines(&file.path()))));
    }
    let differences = site.join("differences.jsonl");
    for line in if differences.exists() { read_lines(&differences) } else { Vec::new() } {
        let release = line["release"].as_str().unwrap();
        match line["like"].as_str() {
            Some(like) => drop(found.insert(release.to_owned(), found[like].clone())),
            None => {
                found.get_mut(release).unwrap()[line["case"].as_u64().unwrap() as usize] =
                    line["answer"].clone()
            }
        }
    }
    found
}

/// One line for each miss.
fn replay(site: &Path, release: &str, answers: &[Value]) -> Vec<String> {
    let mut requests = String::new();
    for mut case in read_lines(&site.join("cases.jsonl")) {
        let user = case["user"].as_str().unwrap_or("alice").to_owned();
        (case["uid"], case["groups"]) = (json!(if user == "alice" { 2001 } else { 2002 }), json!([user]));
        case["user"] = json!(user);
        requests += &format!("{case}\n");
    }
    let snapshot = site.join(format!("snapshot-{release}"));
    let mut command = sfit(&format!("filter --no-adjust --slurm {release} --site"));
    let reports = json_lines(&feed(command.arg(if snapshot.exists() { &snapshot } else { site }), requests));
    assert_eq!(reports.len(), answers.len(), "{} {release}", site.display());

    let name = site.file_name().unwrap().to_str().unwrap();
    let lines = answers.iter().zip(&reports).flat_map(|(answer, report)| {
        let id = answer["id"].as_str().unwrap();
        misses(answer, report).into_iter().map(move |measure| format!("{name} {release} {id} {measure}"))
    });
    lines.collect()
}

#[test]
fn agrees_with_real_slurm_but_for_the_known_misses() {
    let (mut found, mut compared) = (BTreeSet::new(), 0);
    for site in std::fs::read_dir(root().join("tests/conformance/sites")).unwrap() {
        let site = site.unwrap().path();
        for (release, answers) in recordings(&site) {
            found.extend(replay(&site, &release, &answers));
            compared += answers.len();
        }
    }
    assert!(compared > 10_000, "only {compared} answers were found");
    assert_known(found, false);
}

/// Those of clusters in service have `service` in place of a release.
pub fn assert_known(found: BTreeSet<String>, in_service: bool) {
    let list = std::fs::read_to_string(root().join(KNOWN_MISSES)).unwrap();
    let entries =
        list.lines().map(|line| line.split('#').next().unwrap().trim()).filter(|line| !line.is_empty());
    let known: BTreeSet<String> =
        entries.filter(|line| line.contains(" service ") == in_service).map(str::to_owned).collect();
    let (new, mended): (Vec<_>, Vec<_>) =
        (found.difference(&known).collect(), known.difference(&found).collect());
    assert!(new.is_empty(), "these disagree with Slurm; `score.py` shows how: {new:#?}");
    assert!(mended.is_empty(), "these now agree with Slurm; take them out of {KNOWN_MISSES}: {mended:#?}");
}
