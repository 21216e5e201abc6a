use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::{feed, json_lines, seen, sfit};

const FILTER: &str = "filter --site demo --slurm 24.11";

fn answers(input: impl AsRef<[u8]>) -> (Vec<Value>, i32) {
    let output = feed(&mut sfit(FILTER), input);
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    (json_lines(&output), output.status.code().unwrap())
}

#[test]
fn a_report_has_the_adjusted_request_and_its_allocation() {
    let request =
        json!({"id": "7", "args": ["-N", "1", "--ntasks-per-node=4", "--gpus-per-node=1", "--mem=32G"]});
    let (reports, status) = answers(request.to_string());
    assert_eq!(status, 0);
    insta::assert_snapshot!(serde_json::to_string_pretty(&reports[0]).unwrap());
}

#[test]
fn every_way_of_saving_requests_gives_the_same_reports() {
    let requests =
        [json!({"id": 1, "args": ["-n", "64", "--mem=8G"]}), json!({"id": [2], "args": ["--mem=9T"]})];
    let lines = format!("{}\n{}\n", requests[0], requests[1]);
    let clean = answers(&lines);
    assert_eq!(clean.0.len(), 2);
    for saved in [
        format!("\u{feff}{}", lines.replace('\n', "\r\n\r\n").trim_end()),
        format!("{:#}\n{:#}", requests[0], requests[1]),
        json!(requests).to_string(),
        format!("{:#}", json!(requests)).replace('\n', "\r\n"),
    ] {
        assert_eq!(answers(&saved), clean, "{saved}");
    }
}

#[test]
fn a_latin_1_byte_in_a_comment_changes_nothing() {
    let request =
        |name: &[u8]| [br##"{"script": "#!/bin/sh\n# by "##, name, br##"\n#SBATCH -n 2\n"}"##].concat();
    assert_eq!(answers(request(b"Ren\xe9")), answers(request(b"Rene")));
}

#[test]
fn a_bad_line_gets_its_own_answer_and_the_rest_get_theirs() {
    let input = "{\"id\":1}\nnonsense\n{\"id\":3,\"args\":[\n{\"id\":4,\"arg\":[]}\n{\"args\":\"-n 2\"}\n[1,2]\n{\"id\":7}\n";
    let (reports, status) = answers(input);
    let gist = |report: &Value| match report.get("invalid") {
        Some(_) => format!("{report}\n"),
        None => format!("{} {}\n", report["id"], report["verdict"]),
    };
    insta::assert_snapshot!(reports.iter().map(gist).collect::<String>());
    assert_eq!(status, 2);
}

#[test]
fn the_exit_status_is_that_of_the_worst_line() {
    let (runs, unknown, refused) = ("{}\n", "{\"args\":[\"-M\",\"other\"]}\n", "{\"args\":[\"--mem=9T\"]}\n");
    let statuses = [
        "".into(),
        runs.into(),
        [unknown, runs].concat(),
        [refused, unknown].concat(),
        ["?\n", refused].concat(),
    ];
    assert_eq!(statuses.map(|input: String| answers(input).1), [0, 0, 3, 1, 2]);
}

#[test]
fn bulk_input_is_answered_in_order() {
    let input: String = (0..5000)
        .map(|id| format!("{}\n", json!({"id": id, "args": [format!("-n{}", id % 50 + 1)]})))
        .collect();
    let ids: Vec<u64> = answers(input).0.iter().map(|report| report["id"].as_u64().unwrap()).collect();
    assert_eq!(ids, (0..5000).collect::<Vec<_>>());
}

#[test]
fn a_program_that_writes_a_line_and_waits_gets_its_answer() {
    let mut child = sfit(FILTER).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for id in 0..3 {
        writeln!(input, "{}", json!({"id": id})).unwrap();
        assert!(output.next().unwrap().unwrap().starts_with(&format!("{{\"id\":{id},")));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_it_quietly_though_its_input_is_open() {
    let mut child =
        sfit(FILTER).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    drop(child.stdout.take());
    while writeln!(input, "{{}}").is_ok() {}
    let mut stderr = String::new();
    child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
    assert_eq!((child.wait().unwrap().code(), stderr.as_str()), (Some(0), ""));
}

#[test]
fn its_own_environment_plays_no_part() {
    let output = feed(sfit(FILTER).env("SBATCH_PARTITION", "nowhere"), "{}");
    assert_eq!(json_lines(&output)[0]["verdict"], "runs");
}

#[test]
fn as_written_it_names_the_cause_and_looks_for_fixes_only_if_asked() {
    let report = |options: &str| {
        json_lines(&feed(&mut sfit(&format!("{FILTER} {options}")), r#"{"args":["-n64","--mem=8G"]}"#))
            .remove(0)
    };
    assert_eq!(report("--no-adjust")["diagnostics"][0]["code"], "cpus-for-memory");
    assert_eq!(report("--no-adjust")["fixes"], Value::Null);
    assert_eq!(report("--no-adjust --fixes")["fixes"][0]["args"], json!(["-n64", "--mem=8G", "--mincpus=2"]));
}

#[test]
fn a_script_that_is_named_but_not_sent_is_unchecked() {
    let (reports, _) = answers(r##"{"args": ["a.sh"]} {"args": ["a.sh"], "script": "#!/bin/sh"}"##);
    assert!(reports[0]["unchecked"][0].as_str().unwrap().contains("`a.sh`"));
    assert!(reports[1]["unchecked"].is_null());
}

#[test]
fn a_missing_file_is_named() {
    insta::assert_snapshot!(seen(&mut sfit(&format!("{FILTER} absent.jsonl"))), @r"
    [stderr]
    sfit: cannot read `absent.jsonl`: No such file or directory (os error 2)
    [exit 2]
    ");
}

#[test]
fn corrections_made_in_another_order_are_one_fix() {
    let request = serde_json::json!({
        "args": ["-t", "1:2:3:4", "--cpus-per-gpu=2", "job.sh"],
        "script": "#!/bin/sh\n#SBATCH -t 24:00 --n=3\n#SBATCH hetjob\n",
    });
    let report = &json_lines(&feed(&mut sfit("filter --site demo"), request.to_string()))[0];
    let fixes = report["fixes"].as_array().unwrap();
    let distinct: std::collections::HashSet<_> =
        fixes.iter().map(|fix| (&fix["args"], &fix["script"])).collect();
    assert_eq!(distinct.len(), fixes.len(), "{fixes:?}");
}

#[test]
fn a_request_that_breaks_off_keeps_its_id() {
    let (answers, _) = answers("{\"user\": \"u\", \"id\": 7, \"args\": [\n");
    assert_eq!((&answers[0]["id"], answers[0]["invalid"].is_string()), (&json!(7), true));
}

#[test]
fn a_byte_that_json_cannot_hold_is_named() {
    let (answers, _) = answers(b"{\"args\": [\"-J\", \"M\xfcller\"]}");
    assert_eq!(answers[0]["diagnostics"][0]["code"], "not-utf8");
}

#[test]
fn like_check_reads_the_named_script_and_the_environment() {
    let folder = crate::folder(&[("job.sh", "#!/bin/sh\n#SBATCH --mem=9T\ntrue\n")]);
    let run = |line: &str| {
        feed(sfit(line).current_dir(&folder).env("SBATCH_PARTITION", "bigmem"), r#"{"args": ["job.sh"]}"#)
    };
    let text = String::from_utf8(run("check --site demo job.sh").stdout).unwrap();
    assert!(text.contains("`bigmem`") && text.contains("job.sh:2"), "{text}");
    assert_eq!(json_lines(&run("filter --site demo --like-check"))[0]["text"], text);
    assert_eq!(json_lines(&run("filter --site demo"))[0]["verdict"], "runs");
}
