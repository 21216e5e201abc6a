//! `sfit doctor`.

use serde_json::json;

use crate::{json_lines, seen, sfit};

fn doctor(site: &str) -> std::process::Command {
    sfit(&format!("doctor --site tests/conformance/sites/{site}"))
}

#[test]
fn a_total_that_has_drifted_is_a_fault() {
    let output = doctor("story-memory-ledger/drifted --format json").output().unwrap();
    let finding = &json_lines(&output)[0]["findings"][0];
    assert_eq!((&finding["code"], &finding["node_list"]), (&json!("memory-ledger"), &json!("cn95")));
    assert_eq!(finding["numbers"], json!({"allocated": 125000, "held": 135000}));
    assert_eq!(output.status.code(), Some(1));
    assert!(doctor("story-memory-ledger/healthy").output().unwrap().status.success());
}

#[test]
fn explains_why_small_jobs_wait() {
    insta::assert_snapshot!(seen(&mut doctor("story-queue-order")));
}

#[test]
fn shows_the_line_where_a_script_crashes() {
    insta::assert_snapshot!(seen(&mut doctor("report-lua-crashes-on-nil-field")));
}
