//! tests/cli/history is what `sacct -P` and `sacct -B` printed on a real 24.11 controller with that slurm.conf.

use serde_json::{Value, json};

use crate::limits::CONF;
use crate::{feed, folder, json_lines, root, seen, sfit};

const TODAY: &str = "--site tests/cli/history --slurm 24.11";
const JOBS: &str = "tests/cli/history/jobs.txt";
const SCRIPTS: &str = "--scripts tests/cli/history/scripts.txt";

fn read(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/cli/history").join(name)).unwrap()
}

fn summary(options: &str, history: impl AsRef<[u8]>) -> Value {
    json_lines(&feed(&mut sfit(&format!("replay - {TODAY} --format json {options}")), history)).remove(0)
}

#[test]
fn todays_site_reproduces_its_own_history_and_nothing_is_adjusted_unasked() {
    for (options, from_totals) in [(SCRIPTS, 2), ("", 15)] {
        let found = summary(options, read("jobs.txt"));
        let counts = [&found["jobs"], &found["from_totals"], &found["not_reproduced"]["jobs"]];
        assert_eq!((counts, &found["changes"]), ([&json!(19), &json!(from_totals), &json!(0)], &json!([])));
    }
    let effects = |options| summary(options, read("jobs.txt"))["changes"].as_array().unwrap().len();
    assert_eq!([effects("--policy clamp-to-node"), effects("--policy clamp-to-node --adjust")], [0, 2]);
}

#[test]
fn a_changed_site_is_summarised_by_cause() {
    let conf = read("slurm.conf")
        .replace(
            "MaxMemPerCPU=4315 DefaultTime=60 MaxTime=7-0",
            "MaxMemPerCPU=4315 DefaultTime=60 MaxTime=1-0",
        )
        .replace("MaxMemPerCPU=7744", "MaxMemPerCPU=4096")
        .replace("PartitionName=charged", "PartitionName=charged State=DOWN");
    let script = "function slurm_job_submit(job) if job.array_inx then job.partition = 'gpuserial-40core' end return 0 end
                  function slurm_job_modify() end";
    let new = folder(&[("slurm.conf", &conf), ("gres.conf", &read("gres.conf")), ("new.lua", script)]);
    let new = new.path().display();
    let line = format!("replay {JOBS} {TODAY} {SCRIPTS} --new-site {new} --job-submit {new}/new.lua");
    insta::assert_snapshot!(seen(&mut sfit(&line)));
}

#[test]
fn a_site_that_is_not_the_one_that_ran_them_does_not_reproduce_them() {
    let other =
        folder(&[("slurm.conf", &read("slurm.conf").replace("MaxMemPerCPU=7744", "MaxMemPerCPU=500"))]);
    let said =
        seen(&mut sfit(&format!("replay {JOBS} {SCRIPTS} --slurm 24.11 --site {}", other.path().display())));
    assert!(
        said.contains("for 15.8% of the jobs, today's site does not give what they really got"),
        "{said}"
    );
    assert!(said.contains("left out of the comparison"), "{said}");
}

#[test]
fn files_as_people_save_them_give_the_same_summary() {
    let saved = |text: String| format!("\u{feff}\r\n{}", text.trim_end().replace('\n', "\r\n"));
    let scripts = folder(&[("all.txt", &saved(read("scripts.txt")))]);
    let options = format!("--policy require-time --scripts {}/all.txt", scripts.path().display());
    let clean = summary(&format!("--policy require-time {SCRIPTS}"), read("jobs.txt"));
    assert_eq!(clean["changes"][0]["jobs"], 8);
    assert_eq!(summary(&options, saved(read("jobs.txt").replace("\n4|", "\n\n4|"))), clean);
}

#[test]
fn scripts_can_be_a_folder() {
    let scripts = folder(&[("5", "#!/bin/sh\n#SBATCH -n 2 --mem-per-cpu=8G -t 30\n")]);
    assert_eq!(
        summary(&format!("--scripts {}", scripts.path().display()), read("jobs.txt"))["from_totals"],
        12
    );
}

#[test]
fn requests_are_billed_for_the_time_that_they_ran() {
    let request =
        r#"{"user": "carol", "args": ["-A", "x", "-n", "64", "--mem=8G"], "elapsed_seconds": 1800}"#;
    let found = summary("--adjust", format!("{request}\n").repeat(1000));
    assert_eq!(
        found["accounts"],
        json!({"x": {"hours_today": 0.0, "hours_changed": 32000.0, "hours_stopped": 0.0}})
    );
    let change = &found["changes"][0];
    assert_eq!((&change["effect"], &change["users"]), (&json!("starts"), &json!({"carol": 1000})));
    assert_eq!(change["examples"][2]["id"], "line 3");
}

#[test]
fn what_cannot_be_read_is_named() {
    let files = folder(&[
        ("empty", ""),
        ("table", "JobID   JobName\n------- -------\n"),
        ("default", "JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode\n"),
        ("cut", "JobID|Elapsed|ReqTRES\n1|00:10:00|cpu=2\n2|00:1"),
        ("json", "{\"args\": []}\n{\"elapsed_seconds\": -1}\n"),
    ]);
    let said = ["none", "empty", "table", "default", "cut", "json", "cut --scripts cut"].map(|words| {
        format!("$ {words}\n{}", seen(sfit(&format!("replay --site demo {words}")).current_dir(&files)))
    });
    insta::assert_snapshot!(said.join("\n"));
}

#[test]
fn a_title_above_the_heading_of_sacct_is_passed_over() {
    for title in ["Jobs of March\n$ sacct -aXP\n", "[root@head ~]# sacct -aXP"] {
        let jobs = format!("{title}\nJobID|Partition|ReqTRES\n7|batch|cpu=1,mem=1000M,node=1\n");
        let site = folder(&[("slurm.conf", CONF), ("jobs", &jobs)]);
        let said = seen(sfit("replay jobs --site . --adjust").current_dir(site.path()));
        assert!(said.starts_with("0 of 1 job"), "{said}");
    }
}

#[test]
fn a_compressed_history_is_called_that() {
    let output = feed(&mut sfit("replay - --site demo --adjust"), b"\x1f\x8b\x08\0\r\x03");
    assert!(String::from_utf8_lossy(&output.stderr).contains("zcat"), "{output:?}");
}

#[test]
fn sacct_output_in_another_form_is_refused_with_the_option_that_made_it() {
    let forms = [
        ("{\n  \"jobs\": []\n}\n", "--json"),
        ("7|batch|cpu=1\n", "-n"),
        ("JobID;ReqTRES\n7;cpu=1\n", "--delimiter"),
    ];
    for (jobs, option) in forms {
        let site = folder(&[("slurm.conf", CONF), ("jobs", jobs)]);
        let said = seen(sfit("replay jobs --site . --adjust").current_dir(site.path()));
        assert!(said.contains(&format!("leave out `{option}`")) && said.ends_with("[exit 2]\n"), "{said}");
    }
}

#[test]
fn a_history_without_the_column_that_a_change_bears_on_gives_no_all_clear() {
    let conf = "NodeName=n1 CPUs=4 Features=big\nPartitionName=a Nodes=n1 Default=YES\nPartitionName=b Nodes=n1 MaxTime=9:00:00\n";
    let sites =
        folder(&[("today.conf", conf), ("new.conf", &conf.replace("=9:", "=2:").replace("big", "fat"))]);
    for (history, status, missing) in [
        ("JobID|Partition|ReqTRES\n1|b|cpu=1\n", 3, json!("Timelimit")),
        ("JobID|Timelimit|ReqTRES\n1|05:00:00|cpu=1\n", 3, json!("Partition")),
        ("JobID|Partition|Timelimit|ReqTRES\n1|b|01:00:00|cpu=1\n", 3, json!("Constraints")),
        ("JobID|Partition|Timelimit|Constraints|ReqTRES\n1|b|05:00:00||cpu=1\n", 1, Value::Null),
    ] {
        let mut command = sfit("replay - --site today.conf --new-site new.conf --format json");
        let output = feed(command.current_dir(sites.path()), history);
        assert_eq!(json_lines(&output)[0]["lacks_allocations"], true);
        assert_eq!(
            (output.status.code(), &json_lines(&output)[0]["missing_column"]),
            (Some(status), &missing)
        );
    }
}

#[test]
fn a_history_in_utf16_is_named_as_such() {
    let text = format!("\u{feff}{}", read("jobs.txt").replace('\n', "\r\n"));
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let output = feed(&mut sfit(&format!("replay - {TODAY} --adjust")), bytes);
    assert!(String::from_utf8_lossy(&output.stderr).contains("UTF-16"), "{output:?}");
}
