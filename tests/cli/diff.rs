//! `sfit diff`, and the comparison that it shares with `sfit replay`.

use insta::assert_snapshot;

use crate::{feed, folder, seen, sfit};

const CONF: &str = "JobSubmitPlugins=lua\nSelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=1000
NodeName=n[1-2] CPUs=16 RealMemory=64000\nPartitionName=work Nodes=ALL Default=YES MaxTime=1-0\n";

fn script(submit: &str, modify: &str) -> String {
    format!(
        "function slurm_job_submit(job)\n{submit}\nreturn slurm.SUCCESS\nend
function slurm_job_modify(job, old)\n{modify}\nreturn slurm.SUCCESS\nend"
    )
}

/// Without the number of requests, which any new knob changes.
fn diff(today: &str, changed: &[(&str, &str)], options: &str) -> String {
    let site = folder(&[&[("slurm.conf", CONF), ("job_submit.lua", today)], changed].concat());
    let shown = seen(sfit(&format!("diff --site . --slurm 24.11 {options}")).current_dir(site.path()));
    let shortened = shown.lines().map(|line| {
        line.strip_suffix(" requests").and_then(|it| it.rsplit_once(" in ")).map_or(line, |it| it.0)
    });
    shortened.collect::<Vec<_>>().join("\n")
}

fn of_edit(today: &str, changed: &str) -> String {
    diff(&script(today, ""), &[("new.lua", &script(changed, ""))], "--job-submit new.lua")
}

#[test]
fn a_bound_that_moves_by_one_is_found() {
    let body = "local most = 8 * 60\nif job.time_limit ~= slurm.NO_VAL and job.time_limit > most then job.qos = 'long' end";
    assert_snapshot!(of_edit(body, &body.replace('>', ">=")));
}

#[test]
fn a_branch_that_needs_two_values_at_once_is_found_and_one_that_nothing_reaches_is_named() {
    let body = "if job.account == 'optics' and job.min_cpus == 13 then return slurm.ERROR end\nif #arg > 99 then\njob.nice = 1\nend";
    assert_snapshot!(of_edit("", &format!("local arg = {{}}\n{body}")));
}

#[test]
fn a_reworded_script_makes_no_difference() {
    let today = "if job.time_limit > 60 then job.comment = 'long' end";
    let reworded =
        "local limit = job.time_limit\nif not (limit <= 60) then\njob['comment'] = 'lo' .. 'ng'\nend";
    assert_snapshot!(of_edit(today, reworded));
}

#[test]
fn updates_limits_and_policies_are_compared_too() {
    let empty = script("", "");
    let stricter = script(
        "",
        "if job.time_limit ~= slurm.NO_VAL and job.time_limit > old.time_limit then return -1 end",
    );
    let rule = |most| {
        format!(
            "sfit.rule('few', function(job) if (job.ntasks or 1) > {most} then sfit.refuse('no') end end)"
        )
    };
    let shown = [
        diff(&empty, &[("new.lua", &stricter)], "--job-submit new.lua"),
        diff(
            &empty,
            &[("new.conf", &CONF.replace("1-0", "23:59:00 DefaultTime=1-0"))],
            "--new-site new.conf",
        ),
        diff(&empty, &[("a.lua", &rule(7)), ("b.lua", &rule(6))], "--old-policy a.lua --policy b.lua"),
    ];
    assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn what_could_not_be_compared_is_not_a_clean_result() {
    let outside = "io.popen('id')";
    assert_snapshot!([of_edit(outside, outside), diff("", &[], "")].join("\n\n"));
}

#[test]
fn replay_sees_quiet_edits_messages_and_crashes() {
    let replay = |body: &str| {
        let files =
            [("slurm.conf", CONF), ("job_submit.lua", &script("", "")), ("new.lua", &script(body, ""))];
        let site = folder(&files);
        let mut command = sfit("replay - --site . --slurm 24.11 --job-submit new.lua");
        let output =
            feed(command.current_dir(site.path()), r#"{"args": ["-t", "60"], "elapsed_seconds": 5}"#);
        format!("{body}: {}\n{}", output.status, String::from_utf8_lossy(&output.stdout))
    };
    let bodies = [
        "job.qos, job.time_limit, job.nice = 'low', 30, 2 ^ 31 + 5",
        "slurm.log_user('hello')",
        "error('oops')",
        "job.partition = 'work'",
    ];
    assert_snapshot!(bodies.map(replay).join("\n"));
}

#[test]
fn a_proposed_slurm_conf_keeps_todays_accounts() {
    let conf = format!("{CONF}AccountingStorageEnforce=associations\n");
    let accounts = "Account|User|Partition\nroot||\nroot|root|\nlab||\nlab|alice|\n";
    let today =
        folder(&[("slurm.conf", &conf), ("assoc.txt", accounts), ("job_submit.lua", &script("", ""))]);
    let proposed = folder(&[("slurm.conf", &conf)]);
    let replay = |user: &str, site: &std::path::Path| {
        let mut command =
            sfit(&format!("replay - --user {user} --new-site {} --site", proposed.path().display()));
        let output = feed(command.arg(site), r#"{"args": ["-A", "other"]}"#);
        (
            output.status.code().unwrap(),
            String::from_utf8_lossy(&output.stdout).lines().next().unwrap().to_owned(),
        )
    };
    assert_eq!(replay("alice", today.path()), (0, "0 of 1 job would fare differently".into()));
    assert_eq!(replay("alice", proposed.path()).0, 3);
}

#[test]
fn a_string_that_is_also_the_name_of_a_field_is_tried_and_so_is_a_pair_in_a_comment() {
    let named = "if job.comment == 'priority' then job.qos = 'high' end";
    assert!(of_edit("", named).contains("sbatch --comment=priority"));
    let pair = "local k, v = (job.comment or ''):match('(%w+)=(%w+)')\nif k == 'disk' and v == 'fast' then job.qos = 'io' end";
    assert!(of_edit("", pair).contains("sbatch --comment=disk=fast"));
}

#[test]
fn the_job_that_an_update_is_for_is_varied_too() {
    let rule = |test| script("", &format!("if job.qos and old.time_limit {test} 480 then return -1 end"));
    let shown = diff(&rule(">"), &[("new.lua", &rule(">="))], "--job-submit new.lua");
    assert!(shown.contains("# for a job with --time=480"), "{shown}");
}

/// But for the number of requests, which any new knob changes.
#[test]
fn the_guide_shows_what_its_command_prints() {
    let words = "diff --site docs/examples/site --job-submit docs/examples/edited.lua";
    let shown = seen(&mut sfit(&format!("{words} --first")));
    let difference = shown.split_once("\n\n").unwrap().1.strip_suffix("[exit 1]\n").unwrap();
    for page in [include_str!("../../docs/admin.md"), include_str!("../../docs/diff.md")] {
        assert!(page.contains(words) && page.contains(difference), "{shown}");
    }
}
