//! slurmrestd's submit body through `filter`.

use serde_json::{Value, json};

use crate::{feed, json_lines, sfit};

fn report(line: &str, body: &Value) -> Value {
    json_lines(&feed(&mut sfit(line), body.to_string())).remove(0)
}

#[test]
fn the_adjusted_body_runs_as_it_stands() {
    let job = json!({
        "tasks": 64, "memory_per_node": {"set": true, "number": 8192}, "name": "fold",
        "environment": ["A=1"], "current_working_directory": "/tmp",
    });
    let first = report("filter --site demo", &json!({"id": 7, "job": job, "script": "#!/bin/sh\n"}));
    assert_eq!((&first["as_written"]["verdict"], &first["verdict"]), (&json!("refused"), &json!("runs")));
    let mut adjusted = job;
    adjusted["minimum_cpus_per_node"] = 2.into();
    assert_eq!(first["body"], json!({"job": adjusted, "script": "#!/bin/sh\n"}));

    let second = report("filter --site demo --no-adjust", &first["body"]);
    assert_eq!((&second["allocation"], &second["body"]), (&first["allocation"], &first["body"]));
}

#[test]
fn a_body_that_slurm_would_refuse_for_its_folder_is_refused() {
    let report =
        report("filter --site demo", &json!({"job": {"environment": ["A=1"]}, "script": "#!/bin/sh\n"}));
    assert_eq!(report["verdict"], "refused");
    assert_eq!(report["error"], "Job cannot be submitted without the current working directory specified.");
    let cause = &report["diagnostics"][0];
    assert_eq!([&cause["code"], &cause["severity"]], ["missing-field", "error"]);
}

#[test]
fn the_sites_script_sees_a_body() {
    let report = report("filter --site tests/conformance/sites/lua-view", &json!({"job": {"tasks": 3}}));
    assert!(report["messages"][0].as_str().unwrap().contains(" num_tasks=3 "), "{report}");
}
