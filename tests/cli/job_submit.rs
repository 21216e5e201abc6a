//! A site's job_submit.lua, as the commands run and report it.

use insta::assert_snapshot;

use crate::testing::example;
use crate::{feed, json_lines, seen, sfit, site};

fn script(body: &str) -> String {
    format!("function slurm_job_submit(job_desc)\n  {body}\nend\nfunction slurm_job_modify() end\n")
}

fn check(body: &str, options: &str) -> String {
    let site = example(&[
        ("job_submit.lua", &script(body)),
        ("stubs.lua", "return { job_desc = { user_id = 2001 } }"),
    ]);
    seen(sfit(&format!("check --site . --user alice {options}")).current_dir(site.path()))
}

#[test]
fn edits_messages_refusals_and_errors_are_shown_at_their_lines() {
    let check = |options| seen(sfit(&format!("check --site . {options}")).current_dir(site("lua-policy")));
    let cases = [
        "--slurm 24.11 -G 1 -J typo",
        "--slurm 24.11 -p gpu",
        "--slurm 22.05 -p gpu",
        "--slurm 24.11 --comment=crash",
        "--slurm 26.05 --comment=crash",
        "--slurm 25.05 --comment=crash",
    ];
    assert_snapshot!(cases.map(|options| format!("$ {options}\n{}", check(options))).join("\n"));
}

#[test]
fn what_the_sandbox_stops_is_unknown() {
    let bodies = [
        r#"local groups = io.popen("id -Gn " .. job_desc.user_name):read("*a")"#,
        "while true do end",
        "local all = {} while true do all[#all + 1] = ('x'):rep(1e6) .. #all end",
        "if then",
    ];
    assert_snapshot!(bodies.map(|body| check(body, "")).join("\n"));
}

#[test]
fn a_script_runs_commands_and_writes_files_only_if_it_is_trusted() {
    for body in ["pcall(os.execute, 'touch made')", "io.open('made', 'w'):close()"] {
        let site = example(&[("job_submit.lua", &script(body))]);
        let status = |options| sfit(options).current_dir(site.path()).output().unwrap().status.code();
        assert_eq!((status("check --site ."), site.path().join("made").exists()), (Some(3), false));
        assert_eq!(
            (status("check --site . --trust-lua"), site.path().join("made").exists()),
            (Some(0), true)
        );
    }
}

#[test]
fn neither_a_script_nor_its_commands_touch_the_streams_of_filter() {
    let body = "print('a') io.write('b') io.stdout:write('c') os.execute('echo d; cat') io.popen('cat'):read('*a') return 0";
    let site = example(&[("job_submit.lua", &script(body))]);
    let output = feed(sfit("filter --site . --trust-lua").current_dir(site.path()), "{}\n".repeat(20));
    let reports = json_lines(&output);
    assert_eq!(reports.len(), 20);
    assert_eq!(reports[19]["job_submit"]["log"], serde_json::json!(["a", "b", "c"]));
}

#[test]
fn the_lua_version_decides_how_a_number_is_spelt() {
    let body = "job_desc.partition, job_desc.gres = 'gpu', 'gpu:' .. job_desc.min_cpus return 0";
    let shown = ["--slurm 24.11", "--slurm 24.11 --lua 5.1", "--slurm 24.11 --lua 5.4"]
        .map(|options| check(body, options));
    assert_snapshot!(shown.join("\n"));
}

#[test]
fn any_script_can_be_tried_on_any_site() {
    let folder = example(&[("mine.lua", &script("job_desc.time_limit = 7 return 0"))]);
    let output = sfit("check --site demo --job-submit mine.lua --format json")
        .current_dir(folder.path())
        .output()
        .unwrap();
    let edit =
        serde_json::json!({"field": "time_limit", "from": null, "to": 7, "file": "mine.lua", "line": 2});
    assert_eq!(json_lines(&output)[0]["job_submit"]["edits"][0], edit);
    assert!(seen(&mut sfit("check --site demo --job-submit none.lua")).contains("cannot read `none.lua`"));
}

#[test]
fn requests_that_hang_leave_nothing_behind_for_the_rest_of_a_stream() {
    let body = "local ballast = job_desc.name == 'stuck' and ('x'):rep(2e7) .. string.rep('', 1e18) return 0";
    let site = example(&[("job_submit.lua", &script(body))]);
    let requests =
        ["a", "stuck", "b", "stuck", "c"].map(|name| format!("{{\"args\":[\"-J\",\"{name}\"]}}\n"));
    let reports = json_lines(&feed(sfit("filter --site .").current_dir(site.path()), requests.concat()));
    let verdicts: Vec<_> = reports.iter().map(|report| &report["verdict"]).collect();
    assert_eq!(verdicts, ["runs", "unknown", "runs", "unknown", "runs"]);
}

#[test]
fn an_answer_that_hangs_on_the_order_of_pairs_says_so() {
    let doubts = |body| check(&format!("for name in pairs({{ a = 1, b = 2 }}) do {body} end return 0"), "");
    assert!(doubts("job_desc.partition = name").contains("the order in which `pairs`"));
    assert!(!doubts("job_desc.time_limit = 5").contains("pairs` gives"));
}

#[test]
fn what_a_script_does_to_its_arguments_is_gone_by_the_next_request() {
    let body = "local _, first = next(select(2, ...))
      local meta = getmetatable(job_desc)
      local count = (rawget(first, 'count') or 0) + (meta.count or 0) + #slurm.jobs + 1
      rawset(first, 'count', count) meta.count, slurm.jobs[1] = count, true
      slurm.log_user('%d', count) return 0";
    let text = script(body).replace("(job_desc)\n  local _", "(...) local job_desc = ...\n  local _");
    let site = example(&[("job_submit.lua", &text)]);
    let output = feed(sfit("filter --site .").current_dir(site.path()), "{\"args\":[]}\n".repeat(3));
    let told: Vec<_> = json_lines(&output).iter().map(|report| report["messages"][0].clone()).collect();
    assert_eq!(told, ["1", "1", "1"]);
}
