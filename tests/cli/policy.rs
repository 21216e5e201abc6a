use serde_json::{Value, json};

use crate::{feed, folder, json_lines, root, seen, sfit, site};

#[test]
fn the_shipped_policies_pass_their_tests() {
    let said = seen(&mut sfit("test policies --min-coverage 95"));
    assert!(said.ends_with(" 0 failed\n[exit 0]\n"), "{said}");
}

#[test]
fn overriding_a_rule_changes_a_recorded_case() {
    let site = site("story-memory-per-cpu");
    let cases = std::fs::read_to_string(site.join("cases.jsonl")).unwrap();
    let policy = "sfit.override('cpus-for-memory', function(job) job.cpus_per_task = 3 return 'threes' end)";
    let files = folder(&[("own.lua", policy)]);
    let report = |options: &str| -> Value {
        let mut command = sfit(&format!("filter --slurm 24.11 --site {} {options}", site.display()));
        json_lines(&feed(command.current_dir(&files), cases.lines().next().unwrap())).remove(0)
    };
    let (usual, overridden) = (report(""), report("--policy own.lua"));
    assert_eq!((&usual["adjustments"][0]["to"], &usual["allocation"]["cpus"]), (&json!("2"), &json!(8)));
    let adjustment = json!({"rule": "cpus-for-memory", "option": "--cpus-per-task", "from": null, "to": "3", "why": "threes"});
    assert_eq!(
        (&overridden["adjustments"], &overridden["allocation"]["cpus"]),
        (&json!([adjustment]), &json!(12))
    );
}

#[test]
fn a_policy_reads_its_own_folder_and_is_taken_as_editors_save_it() {
    let policy =
        "\u{feff}local most = require 'limits'\r\nsfit.rule('cap', function(job) job.time = most end)";
    let files = folder(&[("own.lua", policy), ("limits.lua", "return 7")]);
    let both = format!("{}/own.lua:require-time", files.path().display());
    assert_eq!(
        seen(sfit("check --site demo --format args").env("SFIT_POLICY", both)),
        "--time=00:07:00\n[exit 0]\n"
    );
}

#[test]
fn a_policy_that_does_not_load_is_one_error() {
    let output = feed(&mut sfit("filter --site demo --policy require-tiem"), "{}\n{}\n");
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(said, "sfit: sfit ships no policy `require-tiem`; did you mean `require-time`?\n");
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
}

#[test]
fn the_manual_shows_the_example_that_it_runs() {
    let read = |path| std::fs::read_to_string(root().join(path)).unwrap();
    assert!(read("docs/policies.md").contains(&read("docs/examples/policy.lua")));
}
