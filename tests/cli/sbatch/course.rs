//! Slurm has the first word: what goes in first, and what it takes to change or stop a job.

use super::*;

/// A login node whose controller is played too. `record` edits, with sed, what it shows of job 41.
fn with_controller(record: &str) -> Login {
    let login = Login::on_cluster("");
    let uid = rustix::process::getuid().as_raw();
    login.write(
        "record",
        format!(
            "JobId=41 JobName=wrap\n   UserId=alice({uid}) GroupId=alice(2001)\n   Priority=1 Account=(null) QOS=(null)\n   \
             JobState=PENDING Reason=PartitionTimeLimit Dependency=(null)\n   RunTime=00:00:00 TimeLimit=30-00:00:00 TimeMin=N/A\n   \
             Partition=batch\n   NumNodes=1 NumCPUs=1 NumTasks=1 CPUs/Task=1\n   MinCPUsNode=1 MinMemoryCPU=100M\n   Command=(null)\n"
        ),
    );
    login.write(
        "hook",
        format!(
            r#"case "$*" in
*"show job "*) sed '{record}' record; exit ;;
*config) sed 's/^\(EnforcePartLimits *=\).*/\1 NO/' "$RECORDED/config.txt"; exit ;;
*partitions) sed 's/MaxTime=[^ ]*/MaxTime=01:00:00/' "$RECORDED/partitions.txt"; exit ;;
esac"#
        ),
    );
    login.0.command("scancel", "echo \"$*\" >> cancelled; sed -i s/PENDING/CANCELLED/ record");
    login
}

#[test]
fn a_job_that_gets_all_it_asks_for_goes_in_as_typed() {
    let login = Login::new("");
    let output = login.wrap("--mem=16G").output().unwrap();
    assert_eq!((login.runs(), login.read("tests")), (vec!["--mem=16G --wrap true".into()], Vec::new()));
    assert!(stderr(&output).contains("the job gets 4 CPUs for the 1 asked for"), "{}", stderr(&output));
}

#[test]
fn a_refusal_that_was_only_predicted_changes_nothing() {
    let login = Login::new("");
    assert_eq!(seen(&mut login.wrap(REFUSED)), "Submitted batch job 41\n[exit 0]\n");
    assert_eq!(login.runs(), ["-n 64 --mem=8G --wrap true"]);
}

#[test]
fn after_a_real_refusal_the_adjusted_job_goes_in_and_no_failure_shows() {
    let login = Login::new(&format!("[ $run = 2 ] || {{ echo 'sbatch: error: why' >&2; {NO_NODES}; }}"));
    let output = feed(&mut login.sbatch(REFUSED), "#!/bin/sh\ntrue\n");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"Submitted batch job 42\n"[..]));
    assert!(!stderr(&output).contains("error") && !stderr(&output).contains("failed"), "{}", stderr(&output));
    assert_eq!(login.runs(), ["-n 64 --mem=8G", "-n 64 --mem=8G --mincpus=2"]);
    assert_eq!((login.queued(), login.read("input-2")), (1, b"#!/bin/sh\ntrue\n".into()));
}

#[test]
fn where_slurm_refuses_a_rescue_the_original_goes_in() {
    let login = Login::new(&format!("[ $run = 2 ] || {NO_NODES}"));
    assert_eq!(login.wrap(SHORT).output().unwrap().stdout, b"Submitted batch job 42\n");
    assert_eq!(login.runs()[1], format!("{SHORT} --wrap true"));
}

#[test]
fn a_predicted_refusal_is_left_to_slurm_and_explained() {
    let login = Login::new(NO_NODES);
    insta::assert_snapshot!(seen(&mut login.wrap("--mem=200G")));
    assert_eq!(login.runs(), ["--mem=200G --wrap true"]);
    assert_eq!(seen(&mut Login::new("").wrap("--mem=200G")), "Submitted batch job 41\n[exit 0]\n");
}

#[test]
fn when_both_are_refused_slurms_error_shows_once() {
    insta::assert_snapshot!(seen(&mut Login::new(NO_NODES).wrap(REFUSED)));
}

#[test]
fn nothing_else_is_tried_again() {
    let resource_error =
        "echo 'sbatch: error: Batch job submission failed: Requested node configuration is not available'";
    for (options, answer, status) in [
        ("", "queue; refuse 'Socket timed out on send/recv operation'".to_owned(), 1),
        ("", format!("queue; {resource_error} >&2; refuse 'Socket timed out on send/recv operation'"), 1),
        ("--wait", "queue; echo 'Submitted batch job 41'; exit 7".to_owned(), 7),
        ("--wait", format!("queue; echo 41; {NO_NODES}"), 1),
        ("--wait --quiet", "queue; exit 1".to_owned(), 1),
        ("", "queue; refuse 'Invalid account or account/partition combination specified'".to_owned(), 1),
    ] {
        for request in [REFUSED, SHORT] {
            let login = Login::new(&answer);
            let output = login.wrap(&format!("{options} {request}")).output().unwrap();
            assert_eq!(
                (output.status.code(), login.runs().len(), login.queued()),
                (Some(status), 1, 1),
                "{answer}"
            );
            assert_eq!(stderr(&output).contains("Socket timed out"), answer.contains("Socket"));
        }
    }
}

#[test]
fn behind_a_wrapper_a_job_is_adjusted_only_where_it_lands_as_assumed() {
    for (answer, is_adjusted) in
        [(lands_in("serial"), true), (lands_in("other"), false), ("exit 1".into(), false)]
    {
        let login = Login::new("");
        login.write("test-answer", &answer);
        assert!(login.wrap(SHORT).output().unwrap().status.success());
        assert_eq!((login.queued(), login.runs()[0].contains("--mincpus")), (1, is_adjusted), "{answer}");
    }
}

#[test]
fn behind_a_wrapper_no_cpus_are_added_to_a_job_that_was_not_read_back() {
    for request in [BLOCKED, "-N 2 -n 2 --mem-per-cpu=20000"] {
        let login = Login::new("");
        assert!(login.wrap(request).output().unwrap().status.success());
        assert_eq!(login.runs(), [format!("{request} --wrap true")]);
    }
}

#[test]
fn a_wrapper_that_takes_only_a_script_is_run_once() {
    let login = Login::new("");
    login.0.command("sbatch", "echo >> queued; echo 'Your job is 7'");
    assert_eq!((login.wrap(SHORT).output().unwrap().stdout, login.queued()), (b"Your job is 7\n".into(), 1));
}

#[test]
fn a_wrapper_that_fails_on_the_adjustment_does_not_hide_slurms_refusal() {
    let login = Login::new(&format!("[ $run = 1 ] && {NO_NODES}; echo 'grep: bad option' >&2; exit 3"));
    let output = login.wrap(REFUSED).output().unwrap();
    assert!(output.status.code() == Some(1) && !stderr(&output).contains("grep"), "{output:?}");
}

#[test]
fn a_wrapper_that_submits_under_test_only_queues_one_job() {
    let login = Login::new("");
    login.write("test-answer", "echo >> queued; echo 'Submitted batch job 7'");
    assert_eq!(
        (seen(&mut login.wrap(SHORT)), login.queued()),
        ("Submitted batch job 7\n[exit 0]\n".into(), 1)
    );
}

#[test]
fn no_job_is_adjusted_on_data_that_the_controller_has_not_just_given() {
    let login = Login::new("");
    login.0.command("scontrol", "exit 1");
    assert!(login.wrap(SHORT).output().unwrap().status.success());
    assert_eq!(login.runs(), [format!("{SHORT} --wrap true")]);
}

#[test]
fn a_job_is_withdrawn_when_the_model_and_slurm_agree() {
    let login = with_controller("");
    insta::assert_snapshot!(seen(&mut login.wrap(HOPELESS)));
    assert_eq!(login.read("cancelled"), b"--state=PENDING 41\n");
    assert_eq!([&login.log()[0]["outcome"], &login.log()[0]["job"]], ["stopped", "41"]);
}

#[test]
fn another_limit_on_a_single_job_is_agreement_too() {
    for (reason, status) in [("QOSMaxCpuPerJobLimit", 1), ("QOSMaxCpuPerUserLimit", 0)] {
        let login = with_controller(&format!("s/PartitionTimeLimit/{reason}/"));
        assert_eq!(login.wrap(HOPELESS).output().unwrap().status.code(), Some(status), "{reason}");
    }
}

#[test]
fn quiet_hides_neither_a_stuck_job_nor_its_own_silence() {
    let login = with_controller("");
    assert_eq!(login.wrap(&format!("-Q {HOPELESS}")).output().unwrap().status.code(), Some(1));
    let login = with_controller("s/PENDING/RUNNING/");
    assert_eq!(seen(&mut login.wrap(&format!("-Q {HOPELESS}"))), "[exit 0]\n");
}

#[test]
fn a_job_stays_queued_unless_both_agree_about_that_very_job() {
    let cases = [
        ("a filter cut its time", "s/30-00:00:00/00:10:00/", false),
        ("it has started", "s/PENDING/RUNNING/", false),
        ("Slurm gives another reason", "s/PartitionTimeLimit/Priority/", true),
        ("it is somebody else's", "s/alice([0-9]*)/bob(4242)/", true),
        ("it cannot be read back", "s/JobId/Nonsense/", true),
    ];
    for (why, record, warns) in cases {
        let login = with_controller(record);
        let output = login.wrap(HOPELESS).output().unwrap();
        assert_eq!(
            (output.status.code(), &output.stdout[..]),
            (Some(0), &b"Submitted batch job 41\n"[..]),
            "{why}"
        );
        assert_eq!(
            (login.read("cancelled"), stderr(&output).contains("may never start")),
            (Vec::new(), warns),
            "{why}"
        );
    }
}

#[test]
fn jobs_that_a_filter_saves_cost_one_round_of_queries() {
    let login = with_controller("s/30-00:00:00/00:10:00/");
    for _ in 0..3 {
        login.write("runs", "");
        assert_eq!(stderr(&login.wrap(HOPELESS).output().unwrap()), "");
    }
    assert_eq!(String::from_utf8(login.read("calls")).unwrap().matches("show config").count(), 1);
}

#[test]
fn a_job_that_is_not_gone_after_all_is_reported_as_queued() {
    for scancel in ["exit 1", "sed -i s/PENDING/RUNNING/ record"] {
        let login = with_controller("");
        login.0.command("scancel", scancel);
        let output = login.wrap(HOPELESS).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"Submitted batch job 41\n"[..]));
    }
}

#[test]
fn a_job_that_is_meant_to_wait_is_never_stopped() {
    let login = Login::new("");
    login.configure("PartitionName=off Nodes=o[0001-0008] State=DOWN\n");
    let delays =
        ["--hold", "-d afterok:1", "--begin=now+1hour", "--reservation=r", "-p off", "-p off,serial"];
    for delay in delays {
        let output = login.wrap(&format!("--stop=likely {delay} {HOPELESS}")).output().unwrap();
        assert!(output.status.success(), "{delay}");
    }
    assert_eq!(login.runs().len(), delays.len());
    assert!(
        login
            .sbatch(&format!("--stop=likely --test-only {HOPELESS} --wrap true"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(stderr(&login.wrap("--hold").output().unwrap()), "");
}

#[test]
fn a_job_may_wait_for_nodes_that_join_later() {
    let login = Login::new("");
    let stopped = || {
        let mut command = login.wrap("--stop=likely -p any -N 99");
        command.env("SFIT_SLURM", "22.05").output().unwrap().status.code() == Some(1)
    };
    login.configure("PartitionName=any Nodes=ALL\n");
    assert!(stopped());
    login.configure("MaxNodeCount=200\n");
    assert!(!stopped());
}

#[test]
fn a_prediction_alone_stops_a_job_only_on_request() {
    let login = Login::new("");
    let output = login.wrap(HOPELESS).output().unwrap();
    assert!(output.status.success() && stderr(&output).contains("may never start"));
    assert_eq!([&login.log()[0]["job"], &login.log()[0]["verdict"]], ["41", "blocked"]);
    assert_eq!(login.wrap(HOPELESS).env("SFIT_STOP", "likely").output().unwrap().status.code(), Some(1));
    assert_eq!(login.queued(), 1);

    let login = with_controller("");
    assert!(login.wrap(HOPELESS).env("SFIT_STOP", "never").output().unwrap().status.success());
    assert_eq!(login.read("cancelled"), b"");
}

#[test]
fn a_policys_change_is_in_the_first_attempt_and_the_rules_only_in_the_second() {
    let login = Login::new(&format!("[ $run = 2 ] || {NO_NODES}"));
    login.write("p.lua", "sfit.rule('a', function(job) job.time = 5 end)");
    assert!(login.wrap(&format!("--policy p.lua {REFUSED}")).output().unwrap().status.success());
    let has = |word| login.runs().iter().map(|run| run.contains(word)).collect::<Vec<_>>();
    assert_eq!([has("--time"), has("--mincpus")], [[true, true], [false, true]]);
}
