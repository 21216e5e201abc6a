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

#[test]
fn a_rule_judges_updates_alike_in_the_module_and_alone() {
    let policy = "sfit.rule('own', { updates = true }, function(job)
        local before = sfit.before()
        if before and job.partition ~= before.partition then sfit.refuse('stay in ' .. before.partition) end
        if before and job.nice then sfit.warn(job.user .. ' is nice') end
    end)
    sfit.rule('old', { updates = true }, function(job) if sfit.before() and job.time > 60 then sfit.refuse('long') end end)
    sfit.rule('new-jobs-only', function(job) if job.job_name == 'other' then sfit.refuse('no') end end)";
    let script = "local sfit = require 'sfit'
        sfit.setup { refuse = true, policies = { 'own.lua' } }
        function slurm_job_submit(...) return sfit.submit(...) end
        function slurm_job_modify(...) return sfit.modify(...) end";
    let tests = "for _, how in ipairs({ { job_submit = 'module.lua' }, { policy = 'own.lua' } }) do
        test('updates', function()
          setup { site = 'demo', slurm = '24.11', user = 'alice' }
          setup(how)
          local refused = { verdict = 'refused', error = 'Access/permission denied', messages = contains('stay in batch') }
          expect(modify('-t 5', 'Partition=long'), refused)
          expect(modify('-t 5', 'Partition=long', { user = 'root', owner = 'alice' }).verdict, 'allowed')
          expect(modify('-t 5', 'nice=3'), { verdict = 'allowed', messages = contains('alice is nice') })
          expect(modify('-t 5', 'TimeLimit=61').verdict, 'refused')
          expect(modify('-t 90', 'JobName=other').verdict, 'allowed')
        end)
    end";
    let files = crate::folder(&[("own.lua", policy), ("module.lua", script), ("a_test.lua", tests)]);
    let shown = crate::seen(crate::sfit("test").current_dir(&files));
    assert!(shown.contains("2 tests passed, 0 failed"), "{shown}");
}

#[test]
fn check_takes_a_uid_and_groups_and_looks_them_up_for_this_machines_own_files() {
    let policy = "sfit.rule('own', function(job) sfit.refuse(tostring(job.uid) .. ' in ' .. table.concat(job.groups or {}, '+')) end)";
    let files = crate::folder(&[
        ("own.lua", policy),
        ("slurm.conf", "NodeName=n\nPartitionName=p Nodes=n Default=YES"),
    ]);
    let said = |options: &str, own_conf: &str| {
        let mut command = crate::sfit(&format!("check --site . --policy own.lua {options}"));
        let shown = crate::seen(command.current_dir(&files).env("SLURM_CONF", own_conf));
        shown.lines().next().unwrap().trim_end().to_owned()
    };
    assert_eq!(said("--user alice --user-id 7 --groups a,b -n 1", "none"), "refused: 7 in a+b");
    assert_eq!(said("--user root", "none"), "refused: nil in");
    assert!(said("--user root", "slurm.conf").starts_with("refused: 0 in root"));
}
