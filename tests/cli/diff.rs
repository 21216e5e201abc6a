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
fn a_change_that_no_request_reaches_is_not_taken_for_no_change() {
    let today = "local none = {}\nif #none > 0 then\njob.nice = 1\nend";
    assert_snapshot!(of_edit(today, &today.replace("nice = 1", "nice = 2")));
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
    let page = include_str!("../../docs/diff.md");
    assert!(page.contains(words) && page.contains(difference), "{shown}");
}

/// What diff and then replay say of a new slurm.conf.
fn of_conf(today: &str, changed: &str, job: &str) -> [String; 2] {
    let history = format!(r#"{{"args": ["{job}"], "user": "alice"}}"#);
    let site = folder(&[("slurm.conf", today), ("new.conf", changed), ("jobs", &history)]);
    ["diff", "replay jobs"].map(|command| {
        seen(sfit(&format!("{command} --site . --slurm 24.11 --new-site new.conf")).current_dir(site.path()))
    })
}

const PLAIN: &str = "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=100
EnforcePartLimits=ALL\nGresTypes=gpu,fpga\nLicenses=matlab:4\nMaxArraySize=501\nMaxTasksPerNode=16
NodeName=n[1-6] CPUs=16 RealMemory=64000\nPartitionName=work Nodes=n[1-6] Default=YES MaxNodes=4
NodeName=g CPUs=16 RealMemory=64000 TmpDisk=900 Features=amd Gres=gpu:t4:3,gpu:a40:1,fpga:2
PartitionName=fat Nodes=g\n";

#[test]
fn a_controller_that_would_not_start_comes_first() {
    let removed = PLAIN.replace("cons_tres", "cons_res");
    for changed in [&removed, &format!("{PLAIN}Frobnicate=5")] {
        for shown in of_conf(PLAIN, changed, "-n1") {
            let first = shown.lines().next().unwrap();
            assert!(first.contains("does not start") && shown.ends_with("[exit 1]\n"), "{shown}");
        }
    }
    assert!(of_conf(&removed, &removed, "-n1").iter().all(|shown| shown.ends_with("[exit 0]\n")));
    let upgrade = "diff --site . --slurm 23.02 --new-slurm 23.11 --first --format json";
    let shown = seen(sfit(upgrade).current_dir(folder(&[("slurm.conf", &removed)]).path()));
    assert!(shown.starts_with(r#"{"start_failures":[{"#), "{shown}");
}

#[test]
fn a_change_to_who_may_enter_is_found_or_said_to_be_unchecked() {
    let with = |setting: &str| PLAIN.replace("Nodes=g\n", &format!("Nodes=g {setting}\n"));
    for (today, outsider) in [("", "any-other"), ("AllowGroups=big,old", "old")] {
        let [diff, replay] = of_conf(&with(today), &with("AllowGroups=big"), "-pfat");
        assert!(diff.contains(&format!("sbatch --partition=fat # in the group {outsider}\n")), "{diff}");
        assert!(replay.contains("unchecked: AllowGroups") && replay.ends_with("[exit 3]\n"), "{replay}");
    }
    assert!(of_conf(PLAIN, &with("AllocNodes=login"), "-pfat").iter().all(|it| it.ends_with("[exit 3]\n")));
    let same = with("AllowGroups=big");
    assert!(of_conf(&same, &same, "-pfat").iter().all(|shown| shown.ends_with("[exit 0]\n")));
}

#[test]
fn each_limit_of_slurm_conf_is_reached() {
    for (today, changed, request) in [
        ("matlab:4", "matlab:2", "--licenses=matlab:3"),
        ("Size=501", "Size=101", "--array=1-101"),
        ("PerNode=16", "PerNode=12", "--ntasks-per-node=13 # with the line srun hostname"),
        ("TmpDisk=900", "TmpDisk=500", "--partition=fat --tmp=501"),
        ("=amd", "=epyc", "--constraint=amd"),
        ("t4:3,gpu:a40:1", "t4:2,gpu:a40:2", "--gres=gpu:t4:3 --partition=fat"),
        ("fpga:2", "fpga:1", "--gres=fpga:2 --partition=fat"),
    ] {
        let [diff, _] = of_conf(PLAIN, &PLAIN.replace(today, changed), "-n1");
        assert!(diff.contains(&format!("{request}\n")), "{changed}: {diff}");
    }
}

#[test]
fn an_upgrade_is_tried_with_layouts_and_shown_with_small_numbers() {
    let upgrade = "diff --site . --slurm 25.05 --new-slurm 26.05";
    let shown = seen(sfit(upgrade).current_dir(folder(&[("slurm.conf", PLAIN)]).path()));
    for request in ["sbatch --ntasks=5\n", "--gres=gpu:1 --gpus-per-node=1", "--ntasks-per-node="] {
        assert!(shown.contains(request), "{request}: {shown}");
    }
}

#[test]
fn an_update_is_allowed_and_does_not_start() {
    let shown =
        diff(&script("", "do return -1 end"), &[("new.lua", &script("", ""))], "--job-submit new.lua");
    assert!(shown.contains("\nnewly allowed: `scontrol update`\n"), "{shown}");
}

#[test]
fn a_start_failure_is_new_by_its_setting_whatever_the_file_is_called() {
    let (today, changed) = (format!("{PLAIN}Frobnicate=5"), format!("{PLAIN}Frobnicate=5\nTwiddlement=1"));
    let site = folder(&[("`a`.conf", &today), ("`a`-new.conf", &changed)]);
    let shown =
        seen(sfit("diff --first --site '`a`.conf' --new-site '`a`-new.conf'").current_dir(site.path()));
    assert!(shown.contains("`Twiddlement`, which Slurm does not know"), "{shown}");
    assert!(!shown.contains("`Frobnicate`, which Slurm does not know"), "{shown}");
}

#[test]
fn a_difference_names_each_partition_in_which_it_stops_jobs() {
    let today = format!("{CONF}PartitionName=long Nodes=ALL MaxTime=7-0\n");
    let changed = today.replace("MaxTime=1-0", "MaxTime=60").replace("MaxTime=7-0", "MaxTime=5-0");
    let shown =
        diff(&script("", ""), &[("slurm.conf", &today), ("new.conf", &changed)], "--new-site new.conf");
    assert!(shown.contains("\n  it stops jobs in `long` and `work`\n"), "{shown}");
}

#[test]
fn a_script_that_no_longer_loads_is_said_first() {
    let shown = of_edit("", "if job.nice != 1 then end");
    let said = |text| shown.find(text).unwrap_or_else(|| panic!("{shown}"));
    assert!(said("job_submit.lua does not load") < said("1 difference"));
}

#[test]
fn a_first_script_that_does_nothing_makes_no_difference() {
    let conf = CONF.replace("JobSubmitPlugins=lua", "");
    let shown = diff("", &[("slurm.conf", &conf), ("new.lua", &script("", ""))], "--job-submit new.lua");
    assert!(shown.contains("no difference"), "{shown}");
}

#[test]
fn nothing_is_compared_with_a_script_that_does_not_load_today() {
    let shown = of_edit("if job.nice != 1 then end", "return slurm.ERROR");
    assert!(
        shown.contains("cannot tell what Slurm does today") && shown.contains("does not load"),
        "{shown}"
    );
    assert!(shown.ends_with("[exit 3]"), "{shown}");
}
