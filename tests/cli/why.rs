//! `sfit why`, on recorded snapshots.

use insta::assert_snapshot;

use crate::{json_lines, seen, sfit};

const QUEUE: &str = "--site tests/conformance/sites/story-queue-order/snapshot-24.11";

#[test]
fn says_what_a_job_needs_and_what_each_node_has_free() {
    assert_snapshot!(seen(&mut sfit(&format!("why 3 {QUEUE}"))));
}

#[test]
fn gives_the_commands_as_words() {
    let answer = json_lines(&sfit(&format!("why 3 --format json {QUEUE}")).output().unwrap()).remove(0);
    assert_eq!(answer["verdict"], "waits");
    assert_eq!(answer["needs"], serde_json::json!({"cpus": 36, "min_nodes": 1, "max_nodes": 1}));
    assert_eq!(answer["fixes"][0]["commands"][0].as_array().unwrap()[..3], ["scontrol", "update", "JobId=3"]);
}

#[test]
fn a_job_that_is_not_pending_or_not_there() {
    let lines = [format!("why 1 {QUEUE}"), format!("why 99 {QUEUE}"), "why 1 --site demo".to_owned()];
    assert_snapshot!(lines.map(|line| seen(&mut sfit(&line))).concat());
}

#[test]
fn a_held_array_and_a_job_that_backfill_has_planned() {
    let site = "--site tests/conformance/sites/busy-backfill/snapshot-24.11";
    assert_snapshot!(["2", "12"].map(|job| seen(&mut sfit(&format!("why {job} {site}")))).concat());
}

#[test]
fn says_how_short_a_job_must_be_to_pass_those_that_wait() {
    let line = "check --site tests/conformance/sites/busy-backfill/snapshot-24.11 -p gpu --mem=1G --time=3-0";
    assert_snapshot!(seen(&mut sfit(line)));
}

#[test]
fn gives_each_command_once() {
    let text = seen(&mut sfit("why 7 --site tests/conformance/sites/busy-limits/snapshot-24.11"));
    assert_eq!(["QOS=long", "QOS=wide"].map(|setting| text.matches(setting).count()), [1, 1], "{text}");
}

#[test]
fn with_no_id_it_follows_chains_components_and_requeues() {
    assert_snapshot!(seen(&mut sfit("why --site tests/cli/queue")));
}

#[test]
fn several_jobs_get_a_line_each_and_the_worst_status() {
    let output = sfit("why 2 99,6 8 --format json --site tests/cli/queue").output().unwrap();
    let answers = json_lines(&output);
    let verdicts: Vec<_> = answers.iter().map(|it| [&it["job"], &it["verdict"]]).collect();
    assert_eq!(verdicts, [["2", "waits"], ["6", "blocked"], ["8+0", "waits"], ["8+1", "waits"]]);
    assert_eq!(output.status.code(), Some(2));
    // An update would leave job 2 the 48 CPUs of its first partition's DefCpuPerGPU, which `small` has not.
    let moved =
        answers[0]["fixes"].as_array().unwrap().iter().find(|fix| fix["allocation"]["partition"] == "small");
    assert!(moved.is_none_or(|fix| fix["commands"] == serde_json::json!([])), "{moved:?}");
}
