use crate::{feed, folder, json_lines, seen, sfit};

/// Each line checked on a recorded site under 24.11, with what the user sees.
fn transcript(site: &str, lines: &[&str]) -> String {
    let check = |line| {
        seen(
            sfit(&format!("check {line}"))
                .env("SFIT_SITE", crate::site(site))
                .env("SFIT_SLURM", "24.11")
                .env("SFIT_USER", "alice"),
        )
    };
    lines.iter().map(|line| format!("$ sfit check {line}\n{}\n", check(line))).collect()
}

fn script(text: &str, options: &str) -> String {
    let mut command = sfit(&format!("check {options} train.sh"));
    command.env("SFIT_SLURM", "24.11");
    seen(
        command
            .env("SFIT_SITE", crate::site("story-memory-per-cpu"))
            .current_dir(folder(&[("train.sh", text)]).path()),
    )
}

#[test]
fn a_clean_request_gets_one_line() {
    assert_eq!(
        script("#!/bin/sh\n#SBATCH -n 4 --mem=8G\nhostname\n", ""),
        "runs: 1 node, 4 CPUs, 8G in `serial` for 01:00:00\n[exit 0]\n"
    );
}

#[test]
fn adjustments() {
    insta::assert_snapshot!(transcript(
        "story-memory-per-cpu",
        &[
            "-p gpuserial-48core -N 1 --ntasks-per-node=4 --gpus-per-node=1 --mem=32G",
            "-n 64 --mem=8G",
            "-N 2 -n 7 --mem=20G",
            "-N 1 -n 4 -c 2 --mem=12G",
            "-c 4 --mem-per-cpu=5G",
            "-p gpuserial-48core --gpus-per-node=1 --cpus-per-gpu=4 --mem=32G",
            "-p serial,nowhere",
            "--hold -n 64 --mem=8G",
        ]
    ));
}

#[test]
fn a_cause_is_shown_where_it_was_typed() {
    insta::assert_snapshot!(script(
        "#!/bin/bash\n#SBATCH -p gpuserial-48core\n#SBATCH --gpus=1\n#SBATCH --mem=400G\nhostname\n",
        ""
    ));
}

#[test]
fn causes_and_fixes() {
    insta::assert_snapshot!(transcript(
        "story-memory-per-cpu",
        &[
            "-p charged -N 1 --ntasks-per-node=4 --mem=100G",
            "-p seriall",
            "-c 40",
            "-N 2 -n 80",
            "-N 12",
            "--gres=gpu:a100:1 -p gpuserial-48core",
            "--gres=gpus:1",
            "--gres=v100:1 -p gpuserial-48core",
            "--slurm 26.05 --gpus=4 -N 1 -p gpuserial-48core",
            "-w c1",
            "--time=10-0 --mem=200G",
            "--mem=4G --mem-per-cpu=1G",
            "--mem=1.5G --tim=10",
        ]
    ));
}

#[test]
fn accounting_limits_name_who_set_them() {
    insta::assert_snapshot!(
        transcript("report-implicit-qos-min-gres", &["-n 1", "--qos=plan", "-A lap --qos=plain"])
            + &transcript("report-qos-memory-limit-wrong-units", &["--mem=8G"])
    );
}

#[test]
fn under_load_it_offers_what_would_start_now() {
    let line = "-n 20 -w compute-0-0 --mem=40G";
    insta::assert_snapshot!(transcript(
        "story-busy-memory/snapshot-24.11",
        &[line, &format!("--idle {line}")]
    ));
}

#[test]
fn silent_surprises() {
    insta::assert_snapshot!(
        transcript("report-memory-request-gives-cpu-error", &["--mem=7168", "--no-adjust --mem=7168"])
            + &transcript("report-no-default-memory-takes-node", &["-n 1"])
            + &transcript("report-hidden-nomultithread-hint", &["-n 1", "-n 3 --mem-per-cpu=2G"])
            + &transcript("generated-13", &["-p gpu -N 1 --gres=gpu:1 --mem=1G"])
            + &transcript(
                "story-memory-per-cpu",
                &["-p gpuserial-48core --gpus=1 --cpus-per-gpu=2 --mem-per-cpu=16G"]
            )
    );
}

#[test]
fn ignored_directives_come_with_the_script_that_was_meant() {
    insta::assert_snapshot!(script("#!/bin/bash\nset -eu\n#SBATCH --nodes=2\nhostname\n", ""));
}

#[test]
fn an_adjustment_rescues_a_step_and_never_breaks_one() {
    let rescued = script("#!/bin/sh\n#SBATCH -n 1 -c 2 --mem=16G\nsrun hostname\n", "--slurm 26.05");
    let spared = script("#!/bin/sh\n#SBATCH -c 4 --mem-per-cpu=5G\nsrun -n 1 -c 8 hostname\n", "");
    insta::assert_snapshot!(rescued + &spared);
}

#[test]
fn a_job_that_runs_is_adjusted_only_where_its_script_cannot_notice() {
    let shown =
        |body: &str, options| script(&format!("#!/bin/sh\n#SBATCH -t 10 --mem=16G\n{body}\n"), options);
    for options in ["", "--policy require-time"] {
        assert!(shown("srun hostname", options).contains("adjusted: --cpus-per-task=4"));
        for body in ["srun -n $(cat count) hostname", "./inner.sh"] {
            let shown = shown(body, options);
            assert!(!shown.contains("adjusted") && shown.contains("fix: --cpus-per-task=4"), "{shown}");
        }
        assert!(!shown("srun -n 4 hostname", options).contains("--cpus-per-task"));
    }
}

#[test]
fn one_task_is_not_left_on_two_nodes_where_memory_leaves_its_cpus_unscaled() {
    let request = |version| format!("--slurm {version} -n1 -c2 --mem-per-cpu=8000 --gres=gpu:1");
    let lines = [request("24.05.1 --no-adjust"), request("24.05.2 --no-adjust"), request("24.05")];
    insta::assert_snapshot!(transcript("patch-levels", &lines.each_ref().map(String::as_str)));
}

#[test]
fn a_request_that_crashes_the_controller_is_not_said_to_run() {
    let seen =
        |version| transcript("patch-levels", &[&format!("--slurm {version} -c2 --gpus=2 --spread-job")]);
    assert!(
        seen("24.11")
            .contains("unknown: `--spread-job` with a count of GPUs for the job can crash Slurm 24.11")
    );
    assert!(seen("23.11").contains("runs: "));
}

#[test]
fn what_sfit_cannot_tell() {
    insta::assert_snapshot!(transcript(
        "story-memory-per-cpu",
        &[
            "--slurm 27.05 -n 2",
            "--slurm 20.11 -n 2",
            "--slurm 23.11.5 -w o0001 -x o0002",
            "--slurm 23.11.6 -w o0001 -x o0002",
            "--slurm 23.11.5 -w o0001",
            "--clusters=other"
        ]
    ));
}

#[test]
fn each_component_of_a_heterogeneous_job_is_checked() {
    insta::assert_snapshot!(transcript(
        "story-memory-per-cpu",
        &["-n 2 : -n 64 --mem=8G", "-n 2 : -p charged -c 12"]
    ));
}

#[test]
fn args_are_quoted_for_a_shell() {
    let output = sfit("check --site demo --format args -n 64 --mem=8G -J \"it's $(id)\"").output().unwrap();
    let words = shlex::split(std::str::from_utf8(&output.stdout).unwrap()).unwrap();
    assert_eq!(words, ["-n", "64", "--mem=8G", "-J", "it's $(id)", "--mincpus=2"]);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    for format in ["text", "json", "args"] {
        let seen =
            script("#!/bin/sh\n#SBATCH -p \x1b[2J\u{9b}\x07\n", &format!("--format {format} -J '\x1b]0;'"));
        assert!(
            seen.ends_with("[exit 1]\n") && !seen.contains(|c: char| c.is_control() && c != '\n'),
            "{seen:?}"
        );
    }
}

#[test]
fn a_fix_to_the_environment_shows_only_slurms_variables() {
    let mut command = sfit("check --site demo --format json -");
    command.envs([("SBATCH_TIMELIMIT", "5"), ("SBATCH_JOB_NAME", "x"), ("API_TOKEN", "secret")]);
    let report = json_lines(&feed(&mut command, "#!/bin/sh\n#SBATCH -t 10\n")).remove(0);
    assert_eq!(report["fixes"][0]["env"], serde_json::json!({"SBATCH_JOB_NAME": "x"}));
}

#[test]
fn what_it_cannot_read_is_named() {
    let lines = [
        "check --site demo absent.sh",
        "check --site absent",
        "check --site demo --slurm new",
        "check --site demo --fromat json",
        "check --sit demo",
        "check --site demo --version",
    ];
    insta::assert_snapshot!(lines.map(|line| seen(&mut sfit(line))).concat());
}

#[test]
fn the_rules_are_listed_and_explained() {
    insta::assert_snapshot!(
        ["rules", "rules partition-list", "rules mem-per-cpus"].map(|line| seen(&mut sfit(line))).concat()
    );
}

#[test]
fn an_empty_variable_is_one_that_is_not_set() {
    let mut command = sfit("check --site demo");
    command.envs(["SFIT_SLURM", "SFIT_NO_ADJUST", "SFIT_FORMAT", "SFIT_POLICY"].map(|name| (name, "")));
    assert_eq!(seen(&mut command), seen(&mut sfit("check --site demo")));
}

#[test]
fn a_fix_does_not_count_on_nodes_that_are_down_unless_all_are() {
    let first_fix = |down: &str| {
        let conf =
            format!("NodeName=n[1-4]\nDownNodes={down} State=DOWN\nPartitionName=p Nodes=ALL Default=YES\n");
        let site = folder(&[("slurm.conf", &conf)]);
        let report =
            json_lines(&sfit("check --site . --format json -N 5").current_dir(&site).output().unwrap());
        format!("{} {}", report[0]["fixes"][0]["summary"], report[0]["fixes"][0]["verdict"])
    };
    assert_eq!(first_fix("n1"), r#""--nodes=3" "runs""#);
    assert_eq!(first_fix("n[1-4]"), r#""--nodes=4" "waits""#);
}

#[test]
fn it_says_when_words_alone_do_not_give_the_adjusted_job() {
    let policy = "sfit.rule('share', function(job) job.exclusive = false return 'nodes are shared' end)";
    let files = folder(&[("share.lua", policy), ("job.sh", "#!/bin/sh\n#SBATCH --exclusive\nhostname\n")]);
    let check = |format| {
        seen(
            sfit(&format!("check --site demo --policy share.lua --format {format} job.sh"))
                .current_dir(&files),
        )
    };
    insta::assert_snapshot!(check("text") + &check("args"));
}

#[test]
fn where_real_memory_is_not_set_the_fix_is_to_ask_for_none() {
    let text = transcript("story-queue-order", &["-p small_jobs --mem=4G"]);
    assert!(text.contains("RealMemory is not set") && text.contains("fix: without --mem "), "{text}");
}

#[test]
fn a_malformed_dependency_is_refused() {
    let lines = ["-d afterok:", "-d 'afterok:Submitted batch job 7'", "-d aftrok:7", "-d afterok:7"];
    insta::assert_snapshot!(transcript("story-memory-per-cpu", &lines));
}

#[test]
fn a_message_quotes_only_the_ends_of_a_huge_value() {
    let output = sfit("check --site demo --format json -L").arg("x".repeat(50_000)).output().unwrap();
    let message = crate::json_lines(&output)[0]["diagnostics"][0]["message"].as_str().unwrap().to_owned();
    assert!(message.starts_with("there is no licence named `xx") && message.len() < 500, "{message}");
}

#[test]
fn a_job_that_spreads_past_its_node_count_is_warned_of() {
    let conf = "SelectType=select/cons_tres\nGresTypes=gpu\nDefMemPerCPU=1000\n\
                NodeName=DEFAULT CPUs=16 RealMemory=64000\nNodeName=a[1-3] Gres=gpu:2 Weight=1\n\
                NodeName=b[1-3] Gres=gpu:3 Weight=2\nPartitionName=a Nodes=ALL Default=YES\n";
    let site = crate::folder(&[("slurm.conf", conf)]);
    let words = "check --site . --slurm 26.05 -N2 -n2 --ntasks-per-node=1 --gpus-per-task=1 --spread-job";
    insta::assert_snapshot!(seen(sfit(words).current_dir(&site)));
}

#[test]
fn bytes_that_are_not_text_are_kept_or_named() {
    let latin = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"caf\xe9");
    let run = |format| sfit(&format!("check --site demo --format {format} -J")).arg(latin).output().unwrap();
    assert_eq!(run("args").stdout, b"-J $'caf\\351'\n");
    assert_eq!(crate::json_lines(&run("json"))[0]["diagnostics"][0]["code"], "not-utf8");
}

#[test]
fn the_reason_names_the_nodes_that_are_out_of_service() {
    let conf = "NodeName=n[1-3]\nDownNodes=n1 State=DOWN\nDownNodes=n2 State=DRAIN\n\
                PartitionName=a Nodes=ALL Default=YES\n";
    let site = crate::folder(&[("slurm.conf", conf)]);
    for (words, reason) in [
        ("--slurm 24.11 -w n1", "UnavailableNodes:n1"),
        ("--slurm 24.11 -w n2", "May_be_reserved_for_other_job"),
        ("--slurm 22.05 -w n2", "UnavailableNodes:n2"),
    ] {
        let output =
            sfit(&format!("check --site . --format json {words}")).current_dir(&site).output().unwrap();
        assert_eq!(crate::json_lines(&output)[0]["reason"], format!("ReqNodeNotAvail,_{reason}"), "{words}");
    }
}

#[test]
fn gres_of_an_earlier_component_excludes_gpus_per_node_in_the_newest_release() {
    let status = |release: &str, options: &str| {
        sfit(&format!("check --site demo --slurm {release} -p gpu {options}")).output().unwrap().status.code()
    };
    let (later, earlier) =
        ("--gres=gpu:1 : -p gpu --gpus-per-node=1", "--gpus-per-node=1 : -p gpu --gres=gpu:1");
    assert_eq!(
        [status("26.05", later), status("26.05", earlier), status("25.11", later)],
        [1, 0, 0].map(Some)
    );
}
