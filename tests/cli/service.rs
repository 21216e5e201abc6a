//! Clusters in service, from the snapshots that `trial.py --save` kept with Slurm's answers.

use std::path::Path;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::recorded::{assert_known, misses, read_lines};
use crate::{feed, json_lines, root, seen, sfit};

const SAVED: &str = "tests/conformance/service";

/// As `trial.py` compares them. Why a job waits changes from one pass of the scheduler to the next.
fn misses_in_service(trial: &Value, report: &Value) -> Vec<&'static str> {
    let (answer, is_whole) =
        (&trial["answer"], !trial["case"]["args"].as_array().unwrap().contains(&json!(":")));
    let waits = answer["verdict"] == "waits";
    let mut found = misses(answer, report);
    found.retain(|&measure| !(waits && measure == "cause") && (is_whole || measure != "allocation"));
    if let Some(planned) = answer["starts_in_minutes"].as_i64().filter(|_| waits && is_whole) {
        let on_time = report["starts_in_minutes"]
            .as_i64()
            .is_some_and(|said| (said - planned).abs() <= 3 + planned / 50);
        found.extend((!on_time).then_some("start"));
    }
    found
}

#[test]
fn agrees_with_real_slurm_on_each_kind() {
    let (mut found, mut compared) = (Vec::new(), 0);
    for site in std::fs::read_dir(root().join(SAVED)).unwrap().map(|entry| entry.unwrap().path()) {
        let (name, trials) =
            (site.file_name().unwrap().to_str().unwrap(), read_lines(&site.join("trials.jsonl")));
        for trials in trials.chunk_by(|a, b| a["snapshot"] == b["snapshot"]) {
            let requests: String = trials.iter().map(|trial| format!("{}\n", trial["case"])).collect();
            let snapshot = site.join(trials[0]["snapshot"].as_str().unwrap());
            let reports = json_lines(&feed(sfit("filter --no-adjust --site").arg(snapshot), requests));
            assert_eq!(reports.len(), trials.len(), "{name}");
            for (trial, report) in trials.iter().zip(&reports) {
                let id = trial["case"]["id"].as_str().unwrap();
                found.extend(
                    misses_in_service(trial, report)
                        .iter()
                        .map(|measure| format!("{name} service {id} {measure}")),
                );
                compared += 1;
            }
        }
    }
    assert!(compared > 70, "only {compared} answers were found");
    assert_known(found.into_iter().collect(), true);
}

fn transcript(site: &str, lines: &[&str]) -> String {
    let run = |line| {
        format!(
            "$ sfit {line}\n{}\n",
            seen(sfit(line).env("SFIT_SITE", format!("{SAVED}/{site}/snapshot-0")))
        )
    };
    lines.iter().copied().map(run).collect()
}

#[test]
fn reservations_dependencies_and_times() {
    assert_snapshot!(transcript(
        "calendar",
        &[
            "check -t 400",
            "check --reservation=theirs",
            "check --reservation=drawn -N 2",
            "check --reservation=drawn --begin=now+400days",
            "check -d afterok:1",
            "check -d afterok:2",
            "check -d afterok:999",
            "check --begin=now+2hours",
            "check -t 2-0 --deadline=now+1day",
            "check -w n1 -c 8 -t 60 --deadline=now+2hours",
        ]
    ));
}

#[test]
fn who_gives_way() {
    assert_snapshot!(transcript("giving-way", &["check -w n2 -c 8", "check -p low", "check -p p,low -w n1"]));
}

#[test]
fn components_start_together() {
    assert_snapshot!(transcript("components", &["check -N 3 : -N 2", "check -q user -n 6 : -n 6"]));
}

/// The report on a copy of a snapshot with one file changed.
fn changed(site: &str, file: &str, change: impl Fn(String) -> String, options: &str) -> Value {
    let (copy, from) = (tempfile::tempdir().unwrap(), root().join(SAVED).join(site).join("snapshot-0"));
    for path in std::fs::read_dir(from).unwrap().map(|entry| entry.unwrap().path()) {
        let (name, text) = (Path::new(path.file_name().unwrap()), std::fs::read_to_string(&path).unwrap());
        std::fs::write(copy.path().join(name), if name == Path::new(file) { change(text) } else { text })
            .unwrap();
    }
    json_lines(
        &sfit(&format!("check --format json {options}")).env("SFIT_SITE", copy.path()).output().unwrap(),
    )
    .remove(0)
}

#[test]
fn what_private_data_hides_is_a_doubt() {
    let doubts = |hidden: &str, options| {
        let hide =
            |text: String| text.replace("PrivateData             = none", &format!("PrivateData = {hidden}"));
        changed("calendar", "config.txt", hide, options)["unchecked"].to_string()
    };
    assert_eq!(doubts("none", "-t 5"), "null");
    assert!(doubts("reservations", "-t 5").contains("reservations"));
    assert!(doubts("jobs", "-d afterok:999").contains("--dependency"));
}

#[test]
fn an_unknown_fair_share_is_a_doubt_only_if_it_could_put_the_job_ahead_of_another() {
    let report = |options| changed("shares", "shares.txt", |_| String::new(), options);
    assert!(report("-N 4 --exclusive")["unchecked"].to_string().contains("priority"));
    assert_eq!((&report("-n 1")["verdict"], &report("-n 1")["unchecked"]), (&json!("waits"), &Value::Null));
}

#[test]
fn a_preempted_job_has_its_grace_time() {
    let report = changed(
        "giving-way",
        "partitions.txt",
        |text| text.replace("GraceTime=0", "GraceTime=600"),
        "-w n2 -c 8",
    );
    assert_eq!((&report["verdict"], &report["starts_in_minutes"]), (&json!("waits"), &json!(10)));
}

#[test]
fn a_slurm_conf_cannot_say_that_a_reservation_does_not_exist() {
    let site = "--site tests/conformance/sites/busy/slurm.conf --format json";
    let report = json_lines(&sfit(&format!("check {site} --reservation=course")).output().unwrap()).remove(0);
    assert_eq!(
        (&report["verdict"], &report["unchecked"]),
        (&json!("runs"), &json!(["the reservation `course`"]))
    );
}

#[test]
fn a_deadline_leaves_a_job_that_waits_only_the_time_from_its_start() {
    let line = format!(
        "check --format json --site {SAVED}/deadlines/snapshot-0 -t 600 --time-min=30 --deadline=now+5hours"
    );
    let report = json_lines(&sfit(&line).output().unwrap()).remove(0);
    let minutes = |value: &Value| value.as_u64().unwrap();
    let end = minutes(&report["starts_in_minutes"]) + minutes(&report["allocation"]["time_limit_minutes"]);
    assert!((299..=300).contains(&end), "{report}");
}

#[test]
fn names_the_reservation_that_decides_the_start() {
    for args in ["-N 3", "-w n8"] {
        let text =
            seen(&mut sfit(&format!("check --site {SAVED}/deadlines/snapshot-0 -p kept -t 30 {args}")));
        assert!(text.contains("needs nodes of reservation `long`"), "{text}");
    }
}

#[test]
fn a_reservation_of_cores_is_measured_in_cpus() {
    let text = seen(&mut sfit(&format!("check --site {SAVED}/calendar/snapshot-0 --reservation=cores -n 6")));
    assert!(
        text.contains("the 4 CPUs that reservation `cores` has") && text.contains("fix: --ntasks=4"),
        "{text}"
    );
}

#[test]
fn a_job_that_would_suspend_others_waits_for_their_memory() {
    let site = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir(root().join(SAVED).join("giving-way/snapshot-0")).unwrap() {
        let (file, folder) = (file.unwrap(), site.path());
        let text = std::fs::read_to_string(file.path()).unwrap().replace("REQUEUE", "GANG,SUSPEND");
        std::fs::write(folder.join(file.file_name()), text).unwrap();
    }
    let text = seen(sfit("check -c 2 --mem=60G --site").arg(site.path()));
    assert!(text.contains("has 60G of memory free now") && text.contains("keeps its memory"), "{text}");
}
