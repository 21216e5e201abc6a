//! `sfit why`, on recorded snapshots.

use insta::assert_snapshot;

use crate::{folder, json_lines, root, seen, sfit};

const QUEUE: &str = "--site tests/conformance/sites/story-queue-order/snapshot-24.11";

#[test]
fn says_what_a_job_needs_and_what_each_node_has_free() {
    assert_snapshot!(seen(&mut sfit(&format!("why 3 {QUEUE}"))));
}

#[test]
fn gives_the_commands_as_words() {
    let answer = json_lines(&sfit(&format!("why 3 --format json {QUEUE}")).output().unwrap()).remove(0);
    assert_eq!(answer["verdict"], "waits");
    assert_eq!(answer["needs"], serde_json::json!({"cpus": 36, "min_nodes": 1, "max_nodes": 1}));
    assert_eq!(answer["fixes"][0]["commands"][0].as_array().unwrap()[..3], ["scontrol", "update", "JobId=3"]);
}

#[test]
fn a_job_that_is_not_pending_or_not_there() {
    let lines = [format!("why 1 {QUEUE}"), format!("why 99 {QUEUE}"), "why 1 --site demo".to_owned()];
    assert_snapshot!(lines.map(|line| seen(&mut sfit(&line))).concat());
}

#[test]
fn a_held_array_and_a_job_that_backfill_has_planned() {
    let site = "--site tests/conformance/sites/busy-backfill/snapshot-24.11";
    assert_snapshot!(["2", "12"].map(|job| seen(&mut sfit(&format!("why {job} {site}")))).concat());
}

#[test]
fn says_how_short_a_job_must_be_to_pass_those_that_wait() {
    let line = "check --site tests/conformance/sites/busy-backfill/snapshot-24.11 -p gpu --mem=1G --time=3-0";
    assert_snapshot!(seen(&mut sfit(line)));
}

#[test]
fn gives_each_command_once() {
    let text = seen(&mut sfit("why 7 --site tests/conformance/sites/busy-limits/snapshot-24.11"));
    assert_eq!(["QOS=long", "QOS=wide"].map(|setting| text.matches(setting).count()), [1, 1], "{text}");
}

#[test]
fn with_no_id_it_follows_chains_components_and_requeues() {
    assert_snapshot!(seen(&mut sfit("why --site tests/cli/queue")));
}

#[test]
fn several_jobs_get_a_line_each_and_the_worst_status() {
    let output = sfit("why 2 99,6 8 --format json --site tests/cli/queue").output().unwrap();
    let answers = json_lines(&output);
    let verdicts: Vec<_> = answers.iter().map(|it| [&it["job"], &it["verdict"]]).collect();
    assert_eq!(verdicts, [["2", "waits"], ["6", "blocked"], ["8+0", "waits"], ["8+1", "waits"]]);
    assert_eq!(output.status.code(), Some(2));
    // An update would leave job 2 the 48 CPUs of its first partition's DefCpuPerGPU, which `small` has not.
    let moved =
        answers[0]["fixes"].as_array().unwrap().iter().find(|fix| fix["allocation"]["partition"] == "small");
    assert!(moved.is_none_or(|fix| fix["commands"] == serde_json::json!([])), "{moved:?}");
}

/// tests/cli/queue, with its jobs edited.
fn queue_with(edit: impl Fn(&str) -> String) -> tempfile::TempDir {
    let read = |name: &str| std::fs::read_to_string(root().join("tests/cli/queue").join(name)).unwrap();
    let site = folder(&[("jobs.txt", &edit(&read("jobs.txt")))]);
    for name in ["config.txt", "gres.conf", "id.txt", "nodes.txt", "partitions.txt", "reservations.txt"] {
        std::fs::write(site.path().join(name), read(name)).unwrap();
    }
    site
}

#[test]
fn an_update_frees_every_component_that_is_blocked() {
    let site = queue_with(|jobs| jobs.replace("TimeLimit=00:10:00", "TimeLimit=2-00:00:00"));
    let output = sfit("why 8+0 --format json --site").arg(site.path()).output().unwrap();
    let commands = &json_lines(&output)[0]["fixes"][0]["commands"];
    assert_eq!([&commands[0][2], &commands[1][2]], ["JobId=8+0", "JobId=8+1"], "{commands}");
}

#[test]
fn the_node_count_of_a_component_is_not_updated() {
    let site = queue_with(|jobs| {
        jobs.replace("NumNodes=1 NumCPUs=1 NumTasks=1", "NumNodes=2-2 NumCPUs=2 NumTasks=2")
    });
    let output = sfit("why 8+0 --format json --site").arg(site.path()).output().unwrap();
    let fix = &json_lines(&output)[0]["fixes"][0];
    assert!(fix["changes"].to_string().contains("--nodes"), "{fix}");
    assert_eq!(fix["commands"], serde_json::json!([]));
}

#[test]
fn jobs_that_ask_for_the_same_are_explained_once_and_each_has_its_line_of_json() {
    let site = queue_with(|jobs| {
        let waiting = jobs.split("\n\n").find(|job| job.starts_with("JobId=2 ")).unwrap();
        let copy = |id| waiting.replace("JobId=2 JobName=", &format!("JobId={id} JobName=run{id}")) + "\n\n";
        jobs.to_owned() + &(100..150).map(copy).collect::<String>().replace("=Resources", "=Priority")
    });
    let line = format!("why --site {}", site.path().display());
    let text = seen(&mut sfit(&line));
    assert!(
        text.contains("asking for the same as job 2: `100`, ") && text.contains(" and 42 more;"),
        "{text}"
    );
    assert!(!text.contains("job 100 "), "{text}");
    let answers = json_lines(&sfit(&format!("{line} --format json")).output().unwrap());
    let last = answers.iter().find(|answer| answer["job"] == "149").unwrap();
    assert_eq!([&last["verdict"], &last["reason"]], ["waits", "Priority"]);
    assert_eq!(answers.len(), 57);
}

#[test]
fn an_answer_is_the_same_after_others_as_alone() {
    let site = "--format json --site tests/conformance/sites/busy-limits/snapshot-24.11";
    let answers = |ids: &str| json_lines(&sfit(&format!("why {ids} {site}")).output().unwrap());
    let ids = ["7", "3", "8", "5", "6", "4"];
    assert_eq!(answers(&ids.join(" ")), ids.map(answers).concat());
}

#[test]
fn a_job_that_was_resized_for_its_memory_has_its_own_cpus_again_in_another_partition() {
    let site = queue_with(|jobs| {
        jobs.replace("NumCPUs=1 NumTasks=1 CPUs/Task=1", "NumCPUs=11 NumTasks=1 CPUs/Task=11")
            .replace("MinCPUsNode=1 MinMemoryCPU=1000M", "MinCPUsNode=11 MinMemoryNode=40G")
    });
    let partitions = site.path().join("partitions.txt");
    let limited = std::fs::read_to_string(&partitions).unwrap().replacen(
        "MaxMemPerNode=UNLIMITED",
        "MaxMemPerCPU=4000",
        1,
    );
    std::fs::write(partitions, limited).unwrap();
    let answer = json_lines(&sfit("why 4 --format json --site").arg(site.path()).output().unwrap()).remove(0);
    let moved =
        answer["fixes"].as_array().unwrap().iter().find(|fix| fix["allocation"]["partition"] == "small");
    assert_eq!([&answer["allocation"]["cpus"], &moved.unwrap()["allocation"]["cpus"]], [11, 1]);
}

#[test]
fn a_fix_for_one_component_does_not_promise_the_node_of_another() {
    // Component 0 is then in `small`, whose one node would otherwise take component 1.
    let site = queue_with(|jobs| jobs.replace("Partition=mig", "Partition=small"));
    let output = sfit("why 8+1 --format json --site").arg(site.path()).output().unwrap();
    let fixes = json_lines(&output).remove(0)["fixes"].take();
    let places: Vec<_> =
        fixes.as_array().unwrap().iter().map(|fix| &fix["allocation"]["partition"]).collect();
    assert_eq!(places, ["big"], "{fixes}");
}

/// What is said of job 12 of tests/cli/budget, once its account has no budget and the job is edited.
fn why_12(edits: &[(&str, &str)], topology: &str) -> String {
    let site = folder(&[("topology.txt", topology)]);
    for entry in std::fs::read_dir(root().join("tests/cli/budget")).unwrap().map(Result::unwrap) {
        let text = std::fs::read_to_string(entry.path()).unwrap().replace("billing=586400", "");
        let edited = edits.iter().fold(text, |text, (from, to)| text.replace(from, to));
        std::fs::write(site.path().join(entry.file_name()), edited).unwrap();
    }
    seen(sfit("why 12 --site").arg(site.path()))
}

#[test]
fn a_job_that_waits_for_fewer_switches_can_give_that_up() {
    let leaves = (1..=8).map(|n| format!("SwitchName=s{n} Level=0 LinkSpeed=1 Nodes=cn0{n}\n"));
    let tree =
        leaves.collect::<String>() + "SwitchName=top Level=1 LinkSpeed=1 Nodes=cn[01-08] Switches=s[1-8]\n";
    let edits = [
        ("topology/default", "topology/tree"),
        (
            "MinCPUsNode=96 MinMemoryCPU=3900M",
            "MinCPUsNode=96 MinMemoryCPU=3900M Network=(null)\n   Switches=1@00:05:00\n  ",
        ),
    ];
    let text = why_12(&edits, &tree);
    assert!(text.contains("fix: scontrol update JobId=12 Switches=8\n"), "{text}");
}

#[test]
fn a_new_node_count_for_a_resized_job_comes_with_its_cpus() {
    let edits = [
        (
            "NumNodes=2-2 NumCPUs=192 NumTasks=192 CPUs/Task=1",
            "NumNodes=9-9 NumCPUs=54 NumTasks=9 CPUs/Task=6",
        ),
        ("ReqTRES=cpu=192,", "ReqTRES=cpu=9,"),
        ("NtasksPerN:B:S:C=96:", "NtasksPerN:B:S:C=0:"),
        ("MinCPUsNode=96 MinMemoryCPU=3900M", "MinCPUsNode=6 MinMemoryNode=20G"),
    ];
    let text = why_12(&edits, "");
    assert!(text.contains("NumNodes=8-8 NumTasks=8 CPUsPerTask=1 NumCPUs=8 MinCPUsNode=1"), "{text}");
}

#[test]
fn a_smaller_job_that_would_fall_behind_another_is_not_offered() {
    let jobs = std::fs::read_to_string(root().join("tests/cli/budget/jobs.txt")).unwrap();
    let own = &jobs[jobs.find("JobId=12 ").unwrap()..];
    let wide = |id, priority| {
        let job =
            own.replace("NumNodes=2-2 NumCPUs=192 NumTasks=192", "NumNodes=8-8 NumCPUs=768 NumTasks=768");
        let job = job.replace("cpu=192", "cpu=768").replace("=AssocGrpBillingMinutes", "=Resources");
        job.replace("JobId=12", id).replace("Priority=1 ", priority)
    };
    let both = wide("JobId=12", "Priority=500 ") + &wide("JobId=13", "Priority=490 ");
    let offers = |weight| {
        let edits = [(own, both.as_str()), ("PriorityWeightJobSize   = 0", weight)];
        why_12(&edits, "").lines().any(|line| line.starts_with("fix: scontrol update JobId=12 NumNodes="))
    };
    assert_eq!(["PriorityWeightJobSize = 0", "PriorityWeightJobSize = 1000"].map(offers), [true, false]);
}

#[test]
fn the_node_count_that_slurm_estimates_is_not_taken_for_a_request() {
    let text = why_12(&[("NumNodes=2-2 ", "NumNodes=2 "), ("node=2,billing=192", "node=1,billing=192")], "");
    assert!(text.contains("it asks for 192 CPUs in all, on 1 node or more"), "{text}");
}

/// The answers for a job of a recorded queue, in which each job is held back in a way of its own.
fn held_back(job: &str) -> Vec<serde_json::Value> {
    json_lines(&sfit(&format!("why {job} --format json --site tests/cli/held-back")).output().unwrap())
}

#[test]
fn components_share_a_limit() {
    // Two of 12 CPUs each, and then two of 6 beside a job of 12, under MaxTRESPerUser=cpu=20.
    for (job, verdict) in [("57", "blocked"), ("60", "waits")] {
        let answers = held_back(job);
        assert_eq!([&answers[0]["verdict"], &answers[1]["verdict"]], [verdict; 2]);
        assert_eq!(answers[1]["diagnostics"][0]["code"], "accounting-limit");
        assert!(answers.iter().all(|answer| answer.get("starts_in_minutes").is_none()), "{answers:?}");
    }
    assert_eq!(held_back("60+1")[0]["fixes"][0]["commands"][0][3], "QOS=normal");
}

#[test]
fn the_wait_for_switches_began_at_submission() {
    // `--switches=1@60`, 75 seconds earlier.
    assert_eq!(held_back("56")[0]["starts_in_minutes"], 59);
    // There are two leaves. Slurm would not start it after `Switches=0`.
    assert_eq!(held_back("56")[0]["fixes"][0]["commands"][0][3], "Switches=2");
}

#[test]
fn a_job_keeps_its_binding_to_the_cores_of_its_gpu() {
    let answer = held_back("65").remove(0);
    assert_eq!(answer["verdict"], "waits");
    // scontrol cannot take the flag away.
    assert_eq!(answer["fixes"][0]["changes"][0]["option"], "--gres-flags");
    assert_eq!(answer["fixes"][0]["commands"], serde_json::json!([]));
}

/// A snapshot in which job 2 waits for all four nodes of `p`, with one of its files edited.
fn behind_one_job(name: &str, edit: impl Fn(String) -> String) -> tempfile::TempDir {
    let site = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir(root().join("tests/conformance/service/deadlines/snapshot-0")).unwrap() {
        let file = file.unwrap();
        let text = std::fs::read_to_string(file.path()).unwrap();
        let text = if file.file_name() == name { edit(text) } else { text };
        std::fs::write(site.path().join(file.file_name()), text).unwrap();
    }
    site
}

#[test]
fn the_node_count_is_not_updated_where_a_segment_may_be_hidden() {
    let site = behind_one_job("config.txt", |text| text.replace("topology/default", "topology/block"));
    let blocks = "BlockName=a BlockIndex=0 Nodes=n[1-4] BlockSize=4\nBlockName=b BlockIndex=1 Nodes=n[5-8] BlockSize=4\n";
    std::fs::write(site.path().join("topology.txt"), blocks).unwrap();
    let why = |release| seen(sfit(&format!("why 2 --slurm {release} --site")).arg(site.path()));
    assert!(why("25.05").contains("NumNodes=1-1"), "{}", why("25.05"));
    assert!(!why("24.11").contains("NumNodes=") && why("24.11").contains("--nodes=1"), "{}", why("24.11"));
}

#[test]
fn a_job_that_leaves_its_reservation_goes_behind_the_others() {
    // A copy of job 2, in a reservation that has no node in `p`.
    let site = behind_one_job("jobs.txt", |text| {
        let copy = text[text.find("JobId=2 ").unwrap()..]
            .replace("JobId=2 ", "JobId=3 ")
            .replace("SchedNodeList=", "Was=");
        text + &copy.replace("   OverSubscribe=", "   Reservation=wide\n   OverSubscribe=")
    });
    let answer = json_lines(&sfit("why 3 --format json --site").arg(site.path()).output().unwrap()).remove(0);
    let leaves = |fix: &&serde_json::Value| fix["commands"][0][3] == "ReservationName=";
    let fix = answer["fixes"].as_array().unwrap().iter().find(leaves).unwrap();
    // Jobs 1 and 2 have 90 minutes each.
    assert!(fix["starts_in_minutes"].as_u64() > Some(175), "{fix}");
}
