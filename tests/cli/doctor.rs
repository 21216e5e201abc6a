//! `sfit doctor`.

use serde_json::json;

use crate::limits::CONF;
use crate::{folder, json_lines, seen, sfit};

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

#[test]
fn one_pass_finds_the_stubs_that_hide_behind_others() {
    let script = r#"local posix = require "posix"
local function run(command) return io.popen(command):read("*a") end
function slurm_job_submit(job, _, uid)
  if not run("id -Gn " .. posix.getpasswd(uid).name):find("cluster") then return slurm.ERROR end
  if job.partition == "gpu" and tonumber(run(("used --by %s"):format(job.user_name))) > 0 then
    for line in io.lines("/var/quota/" .. job.user_name .. ".txt") do slurm.log_user("%s", line) end
  end
  if job.time_limit == 600 then io.open("/var/log/long", "a"):write(os.getenv("SITE") or "") io.tmpfile() end
  return slurm.SUCCESS
end
function slurm_job_modify(job) return job.qos and os.execute("may-change") and 0 or -1 end"#;
    let site = folder(&[("job_submit.lua", script)]);
    let run = |words: &str| {
        seen(sfit(&format!("{words} --site demo --job-submit job_submit.lua")).current_dir(&site))
    };
    let (first, again) = (run("stubs stubs.lua"), run("stubs stubs.lua"));
    let written = std::fs::read_to_string(site.path().join("stubs.lua")).unwrap();
    insta::assert_snapshot!([first, again, written.clone()].join("\n"));
    assert!(run("check").starts_with("unknown"), "an entry that is not filled in must answer nothing");

    let filled =
        written.replace("[\"getpasswd\"] = TODO", "getpasswd = function() return { name = 'al' } end");
    std::fs::write(site.path().join("stubs.lua"), filled.replace("= TODO", "= 'cluster'")).unwrap();
    assert!(run("check").starts_with("runs"));
    assert!(run("stubs").contains("return {\n}"));
}

#[test]
fn doctor_names_the_settings_that_slurmctld_does_not_start_with() {
    let findings = |more: &str, release: &str| {
        let site = folder(&[("slurm.conf", &format!("{CONF}{more}\n"))]);
        let mut command = sfit(&format!("doctor --format json --site . --slurm {release}"));
        let found = json_lines(&command.current_dir(site.path()).output().unwrap()).remove(0);
        let own = found["findings"].as_array().unwrap().iter().filter(|it| it["code"] == "invalid-value");
        own.map(|it| it["severity"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    for fatal in [
        "SelectType=select/cons_res",
        "FastSchedule=0",
        "AccountingStorageEnforce=associations,limit",
        "CacheGroups=0",
        "PrologTimeout=5",
        "SelectTypeParameters=CR_Memory",
        "PreemptMode=REQUEUE",
        "PriorityDecayHalfLife=0",
        "PartitionName=b Nodes=n1 TRESBillingWeights=GRES/gpu=2",
    ] {
        assert_eq!(findings(fatal, "24.11"), ["error"], "{fatal}");
    }
    assert_eq!(findings("SelectType=select/cons_res", "22.05"), ["warning"]);
    let sound = "FastSchedule=1\nAccountingStorageEnforce=Safe,qos\nPreemptType=preempt/qos\nPreemptMode=SUSPEND,GANG";
    assert!(findings(sound, "24.11").is_empty());
}
