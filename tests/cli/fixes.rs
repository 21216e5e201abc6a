//! What fixes keep and give up. tests/cli/queue is a snapshot of a real 24.11 controller.

use serde_json::{Value, json};

use crate::{folder, json_lines, seen, sfit};

const QUEUE: &str = "--site tests/cli/queue";

fn report(line: &str) -> Value {
    json_lines(&sfit(&format!("check --format json {line}")).output().unwrap()).remove(0)
}

#[test]
fn slices_of_a_gpu_are_no_fix_for_a_wait_and_what_is_given_up_is_said() {
    insta::assert_snapshot!(seen(&mut sfit(&format!("check {QUEUE} --gpus=2 -t 60"))));
}

#[test]
fn a_licence_that_is_in_use_is_not_dropped() {
    let report = report(&format!("{QUEUE} -p small -L solver -t 10"));
    assert_eq!((&report["verdict"], report.get("fixes")), (&json!("waits"), None));
}

#[test]
fn an_array_that_is_too_large_is_split_and_costs_are_for_all_its_tasks() {
    let line = "--site demo --array=1-2500%4 -t 30";
    assert_eq!(report(line)["fixes"][0]["arrays"][2], json!({"array": "1-500%4", "offset": 2000}));
    assert_eq!(report(line)["fixes"][0]["gives_up"][0]["what"], "array-tasks");
    assert_eq!(
        report("--site demo --array=1-10 -c 4 -t 30")["cost"],
        json!({"billing_hours": 20.0, "array_tasks": 10})
    );
    insta::assert_snapshot!(seen(&mut sfit(&format!("check {line}"))));
}

#[test]
fn the_fix_that_keeps_the_work_comes_first() {
    let site = folder(&[(
        "slurm.conf",
        "SelectType=select/cons_tres\nEnforcePartLimits=ALL\nPreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n\
         NodeName=n[1-2] CPUs=4\nPartitionName=short Nodes=n1 MaxTime=80 Default=YES PriorityTier=2\n\
         PartitionName=spare Nodes=n1\nPartitionName=long Nodes=n2\n",
    )]);
    let report = report(&format!("--site {} -t 110", site.path().display()));
    let fixes = report["fixes"].as_array().unwrap().iter();
    let fixes: Vec<_> = fixes.map(|fix| json!([fix["summary"], fix["gives_up"][0]["what"]])).collect();
    let expected =
        [["--partition=long", ""], ["--partition=spare", "no-preemption"], ["--time=01:20:00", "time"]];
    assert_eq!(
        fixes,
        expected.map(|[summary, what]| json!([summary, Some(what).filter(|it| !it.is_empty())]))
    );
}

#[test]
fn a_partition_that_needs_a_reservation_is_offered_one() {
    let read =
        |name: &str| std::fs::read_to_string(crate::root().join("tests/cli/queue").join(name)).unwrap();
    let reservation = "ReservationName=course StartTime=2020-01-01T00:00:00 EndTime=2090-01-01T00:00:00 Duration=1-00:00:00\n   \
        Nodes=b NodeCnt=1 CoreCnt=16 Features=(null) PartitionName=(null) Flags=SPEC_NODES\n   \
        Users=alice Groups=(null) Accounts=(null) Licenses=(null) State=ACTIVE\n";
    let site = folder(&[
        ("config.txt", &read("config.txt")),
        ("id.txt", &read("id.txt")),
        ("nodes.txt", &read("nodes.txt")),
        ("partitions.txt", &read("partitions.txt").replace("ReqResv=NO", "ReqResv=YES")),
        ("reservations.txt", reservation),
    ]);
    let report = report(&format!("--site {} -p small -t 10", site.path().display()));
    assert_eq!(report["fixes"][0]["args"][0], "--reservation=course", "{report}");
}

#[test]
fn of_fixes_that_keep_the_work_and_start_alike_the_cheapest_comes_first() {
    let site = folder(&[(
        "slurm.conf",
        "SelectType=select/cons_tres\nEnforcePartLimits=ALL\nNodeName=n[1-2] CPUs=4\n\
         PartitionName=short Nodes=n1 MaxTime=10 Default=YES\n\
         PartitionName=dear Nodes=n1 TRESBillingWeights=CPU=5\nPartitionName=cheap Nodes=n2\n",
    )]);
    let fixes = &report(&format!("--site {} -t 110", site.path().display()))["fixes"];
    assert_eq!([&fixes[0]["summary"], &fixes[1]["summary"]], ["--partition=cheap", "--partition=dear"]);
}

/// In that snapshot 86,400 billing-minutes are left, of which a running job will use 28,800.
#[test]
fn a_fix_for_a_budget_leaves_running_jobs_their_share_of_it() {
    let fix = &report("--site tests/cli/budget -N 2 --exclusive -t 1-0")["fixes"][0];
    assert_eq!([&fix["summary"], &fix["verdict"]], ["--time=04:50:00", "runs"]);
}

#[test]
fn no_fix_waits_until_the_jobs_own_reservation_is_over() {
    let report =
        report("--site tests/conformance/service/calendar/snapshot-0 --reservation=drawn -N 2 -t 400");
    let summaries: Vec<_> = report["fixes"].as_array().unwrap().iter().map(|fix| &fix["summary"]).collect();
    assert_eq!(summaries, ["without --reservation"]);
}

#[test]
fn names_the_cap_on_nodes_that_a_job_does_not_fit_under() {
    let check = |args: &str| seen(&mut sfit(&format!("check --site tests/cli/held-back {args}")));
    let by_qos = check("--qos=narrow -n 40");
    assert!(by_qos.contains("QOS `narrow` allows 2 nodes (MaxTRESPerJob for node)"), "{by_qos}");
    assert!(by_qos.contains("fix: --qos=normal") && by_qos.contains("fix: --ntasks=32"), "{by_qos}");
    assert!(check("-p two -n 40").contains("`two` allows a job 2 nodes (MaxNodes)"));
    // More nodes would not help these.
    for args in ["-p two -c 40", "-p two -n 40 -N 1-2", "--qos=narrow -n 2 --mem=1T"] {
        assert!(!check(args).contains("needs more nodes"), "{args}");
    }
}

#[test]
fn a_job_that_is_too_large_for_one_block_is_given_a_node_count() {
    let conf = "SelectType=select/cons_tres\nTopologyPlugin=topology/block\nNodeName=n[1-8] CPUs=8\n\
                PartitionName=p Nodes=ALL Default=YES\n";
    let blocks = "BlockName=a Nodes=n[1-4]\nBlockName=b Nodes=n[5-8]\nBlockSizes=4,8\n";
    let site = folder(&[("slurm.conf", conf), ("topology.conf", blocks)]);
    let text = seen(sfit("check --slurm 24.11 --no-adjust -n 40 --site").arg(site.path()));
    assert!(text.contains("must fit in one block") && text.contains("fix: --nodes=5 "), "{text}");
}

#[test]
fn a_fix_that_the_script_outgrows_says_so() {
    let scripts = folder(&[
        ("step.sh", "#!/bin/sh\n#SBATCH -c 64\nsrun -c 64 ./a\n"),
        ("follows.sh", "#!/bin/sh\n#SBATCH -c 64\nsrun -c $SLURM_CPUS_PER_TASK ./a\n"),
        ("torch.sh", "#!/bin/sh\n#SBATCH -p gpu --gres=gpu:4\ntorchrun --nproc_per_node=4 t.py\n"),
    ]);
    let needs_an_edit = |name| {
        let report = report(&format!("--site demo {}", scripts.path().join(name).display()));
        report["fixes"][0]["gives_up"].as_array().unwrap().iter().any(|it| it["what"] == "script")
    };
    assert_eq!(["step.sh", "follows.sh", "torch.sh"].map(needs_an_edit), [true, false, true]);
}

#[test]
fn an_array_that_outruns_its_budget_is_warned_of() {
    let warns = |tasks| {
        let report = report(&format!("--site tests/cli/budget -t 600 --array=1-{tasks}"));
        report["diagnostics"].to_string().contains("array-over-budget")
    };
    assert_eq!([2, 900].map(warns), [false, true]);
}

#[test]
fn a_time_limit_is_named_behind_a_node_limit() {
    let site = folder(&[(
        "slurm.conf",
        "NodeName=n[1-8]\nPartitionName=p Nodes=ALL Default=YES MaxNodes=4 MaxTime=60",
    )]);
    let report = report(&format!("--site {} -N 8 -t 90", site.path().display()));
    let codes = report["diagnostics"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap());
    assert_eq!(codes.collect::<std::collections::BTreeSet<_>>(), ["node-limit", "time-limit"].into());
}

#[test]
fn a_correction_that_is_made_twice_is_said_once() {
    let script = folder(&[("job.sh", "#!/bin/sh\n  #SBATCH -n 2\n#SBTACH -t 5\ntrue\n")]);
    let report = report(&format!("--site demo {}/job.sh", script.path().display()));
    assert_eq!(report["diagnostics"][0]["message"], "sbatch ignores this line, because it is indented");
    assert_eq!(report["fixes"][0]["summary"], "write `#SBATCH`");
}
