use serde_json::{Value, json};

use super::*;
use crate::job::{Memory, TimeLimit};

fn posted(body: &Value) -> Request {
    JsonRequest::parse(&body.to_string()).unwrap().into_request(MIDDLE)
}

#[test]
fn amounts_are_plain_or_objects_and_nothing_is_derived() {
    for (time, memory) in
        [(json!(30), json!("4G")), (json!({"set": true, "number": 30}), json!({"set": true, "number": 4096}))]
    {
        let body =
            json!({"job": {"tasks": 4, "cpus_per_task": 2, "time_limit": time, "memory_per_node": memory}});
        let job = posted(&body).job(0).unwrap();
        assert_eq!(
            (job.time_limit, job.pn_min_memory),
            (Some(TimeLimit::Minutes(30)), Some(Memory::PerNode(4096)))
        );
        assert_eq!((job.min_cpus, job.pn_min_cpus, job.tres_per_task), (None, None, None));
    }
    let job = posted(
        &json!({"job": {"time_limit": {"infinite": true}, "memory_per_cpu": {"set": false, "number": 5}}}),
    );
    assert_eq!(
        job.job(0).map(|job| (job.time_limit, job.pn_min_memory)),
        Ok((Some(TimeLimit::Unlimited), None))
    );
}

#[test]
fn what_slurmrestd_cannot_read_is_refused_and_what_it_ignores_is_found() {
    let error = posted(&json!({"job": {"time_limit": "1:00:00"}})).job(0).unwrap_err();
    assert_eq!(error.place, Some(TypedAt::Field("time_limit")));
    let request = posted(
        &json!({"job": {"ntasks": 4, "environment": ["SBATCH_QOS=a"], "current_working_directory": "/"}, "script": "#!/bin/sh\n#SBATCH -n2"}),
    );
    let found: Vec<_> = request.findings().into_iter().map(|finding| finding.what).collect();
    let unknown = Slip::UnknownField { key: "ntasks".into(), suggestion: Some("tasks") };
    assert_eq!(found, [Slip::DirectivesInBody, unknown]);
    assert_eq!(request.job(0).map(|job| (job.qos, job.num_tasks.get())), Ok((None, None)));
}

#[test]
fn a_body_with_a_script_needs_a_folder_and_an_environment() {
    let fault =
        |jobs: Value| posted(&json!({"jobs": jobs, "script": "true"})).job(0).err().map(|error| error.what);
    let job = |folder: &str, env: Value| json!({"current_working_directory": folder, "environment": env});
    assert_eq!(fault(json!([{}])), Some(Fault::Lacks(Lack::WorkDir)));
    assert_eq!(fault(json!([job("", json!(["A=1"]))])), Some(Fault::Lacks(Lack::WorkDir)));
    assert_eq!(
        fault(json!([job("/", json!(["A=1"])), job("/", json!([]))])),
        Some(Fault::Lacks(Lack::Environment))
    );
    assert!(matches!(
        fault(json!([job("/", json!("A=1"))])),
        Some(Fault::BadField { key: "environment", .. })
    ));
    assert_eq!(
        fault(json!([job("/", json!(["A"])), job("/", json!({"A": "1"})), {"container": "/c"}])),
        None
    );
}

#[test]
fn a_body_without_a_script_is_judged_with_warnings() {
    let request = posted(&json!({"job": {"tasks": 4}}));
    let found: Vec<_> = request.findings().into_iter().map(|finding| finding.what).collect();
    assert_eq!(found, ["current_working_directory", "environment"].map(Slip::BodyLacks));
    assert!(request.job(0).is_ok());
}

#[test]
fn an_edit_changes_its_keys_and_no_others() {
    let mut request =
        posted(&json!({"jobs": [{"tasks": 1}, {"nodes": "1", "memory_per_node": 9000, "x11": []}]}));
    request.apply(1, &Edit::Memory(Some(Memory::PerCpu(100))));
    request.apply(1, &Edit::Nodes(Some((2, 4))));
    let memory = json!({"set": true, "infinite": false, "number": 100});
    let second = json!({"nodes": "2-4", "minimum_cpus": 2, "memory_per_cpu": memory, "x11": []});
    assert_eq!(request.body(), Some(json!({"jobs": [{"tasks": 1}, second]})));
    assert_eq!(posted(&request.body().unwrap()).job(1), request.job(1));
}
