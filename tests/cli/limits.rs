//! Whose job it is, what they may use, and which doubts bear on the answer.

use serde_json::{Value, json};

use crate::cluster::Mock;
use crate::{folder, json_lines, sfit};

pub const CONF: &str = "SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
NodeName=n[1-2] Sockets=2 CoresPerSocket=8 RealMemory=64000
PartitionName=batch Nodes=n[1-2] Default=YES MaxTime=1-0
";

const ENFORCED: &str = "AccountingStorageEnforce=limits,qos,safe\n";

/// The report on a request, for a site of [`CONF`], more lines of it, and other files.
fn check(more: &str, files: &[(&str, &str)], request: &str) -> Value {
    let conf = format!("{CONF}{more}");
    let site = folder(&[&[("slurm.conf", conf.as_str())], files].concat());
    let mut command = sfit(&format!("check --site . --slurm 24.11 --no-adjust --format json {request}"));
    json_lines(&command.current_dir(site.path()).output().unwrap()).remove(0)
}

fn recorded(name: &str) -> String {
    std::fs::read_to_string(crate::site("limits-qos-lists").join(name)).unwrap()
}

#[test]
fn a_job_that_root_submits_for_another_user_is_that_users() {
    let assoc = recorded("assoc.txt");
    let files = [("assoc.txt", assoc.as_str())];
    let account = |request| check(ENFORCED, &files, request)["allocation"]["account"].clone();
    assert_eq!([account("--user root"), account("--user root --uid=alice")], ["root", "physics"]);
    let refused = check(ENFORCED, &files, "--user alice --uid=root");
    assert_eq!(refused["error"], "--uid only permitted by root user");
}

#[test]
fn root_passes_groups_but_not_disable_root_jobs() {
    let more =
        "PartitionName=few Nodes=n1 AllowGroups=few\nPartitionName=users Nodes=n1 DisableRootJobs=YES\n";
    let report = check(more, &[], "--user root -p few");
    assert_eq!((&report["verdict"], &report["unchecked"]), (&json!("runs"), &Value::Null));
    assert_eq!(check(more, &[], "--user root -p users")["error"], "Invalid user id");
    assert_eq!(check(more, &[], "--user root -p users --uid=alice")["verdict"], "runs");
}

#[test]
fn groups_are_those_of_the_name_service_also_after_the_cache_was_filled() {
    let closed = r#"[ "$thing" = partitions ] && { sed s/AllowGroups=ALL/AllowGroups=proj/ "$RECORDED/$thing.txt"; exit; }"#;
    let mock = Mock::new("busy/snapshot-24.11", closed);
    let verdict = || json_lines(&mock.sfit("check --format json").output().unwrap())[0]["verdict"].clone();
    assert_ne!(verdict(), "runs");
    mock.command("id", r#"echo "uid=2001(alice) gid=2001(alice) groups=2001(alice)${2:+,3000(proj)}""#);
    assert_eq!(verdict(), "runs");
}

#[test]
fn a_doubt_about_accounts_is_shown_only_where_it_could_change_the_answer() {
    let doubts = |request| check(ENFORCED, &[], request)["unchecked"].as_array().map_or(0, Vec::len);
    assert_eq!([doubts("-n 1"), doubts("-t 2-0"), doubts("--mem=1T")], [2, 2, 0]);
}

#[test]
fn dynamic_nodes_are_a_doubt_only_for_a_job_that_lacks_nodes() {
    let more = "MaxNodeCount=20\nNodeSet=pool Feature=small\nPartitionName=all Nodes=ALL\nPartitionName=pool Nodes=pool\n";
    assert_eq!(check(more, &[], "-p all -N 2")["unchecked"], Value::Null);
    assert_eq!(
        check(more, &[], "-p all -N 3")["unchecked"],
        json!(["dynamic nodes that may join the cluster"])
    );
    assert_eq!(check(more, &[], "-p pool")["verdict"], "unknown");
}

#[test]
fn a_relative_limit_is_a_share_of_the_cluster_or_of_its_partition() {
    let qos = "Name|Flags|MaxTRES\nnormal|Relative|cpu=30\nown|Relative|cpu=30\n";
    let files = [("qos.txt", qos), ("assoc.txt", "Account|User|QOS|Def QOS\nlab|alice|normal|normal\n")];
    let more = format!("{ENFORCED}PartitionName=one Nodes=n1 QOS=own\n");
    let verdict = |request| check(&more, &files, &format!("--user alice {request}"))["verdict"].clone();
    assert_eq!(
        ["-n 9", "-n 10", "-p one -n 4", "-p one -n 5"].map(verdict),
        ["runs", "blocked", "runs", "blocked"]
    );
}

/// The recording holds the request for each figure, followed by the same with one more.
#[test]
fn each_figure_of_limits_starts_and_one_more_does_not() {
    let site = crate::site("limits-ceilings");
    let read = |name| -> Vec<Value> {
        let text = std::fs::read_to_string(site.join(name)).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let (cases, answers) = (read("cases.jsonl"), read("answers-24.11.jsonl"));
    let output = sfit("limits --format json --user alice --slurm 24.11 --site").arg(&site).output().unwrap();
    let found = json_lines(&output).remove(0);
    let mut figures = 0;
    for own in found["partitions"].as_array().unwrap() {
        let gpus =
            own["gpus"].as_array().unwrap().iter().flat_map(|gpus| [&gpus["per_node"], &gpus["per_job"]]);
        for ceiling in own.as_object().unwrap().values().chain(gpus).filter(|it| it["most"].is_u64()) {
            let at = cases.iter().position(|case| case["args"] == ceiling["args"]).unwrap();
            assert_eq!([at, at + 1].map(|at| answers[at]["verdict"] == "runs"), [true, false], "{ceiling}");
            figures += 1;
        }
    }
    assert!(figures > 20, "{figures}");
}

#[test]
fn limits_are_written_for_people_and_for_pipelines() {
    let more = "GresTypes=gpu\nNodeName=g1 CPUs=8 RealMemory=32000 Gres=gpu:a100:2\n\
                PartitionName=gpu-short Nodes=g1 MaxTime=60 MaxMemPerCPU=4000\nPartitionName=root Nodes=g1 RootOnly=YES\n";
    let site = folder(&[("slurm.conf", &format!("{CONF}{more}"))]);
    let shown = ["text", "nextflow", "snakemake"].map(|format| {
        crate::seen(sfit(&format!("limits --user alice --format {format} --site")).arg(site.path()))
    });
    insta::assert_snapshot!(shown.join("\n"));
}

#[test]
fn old_and_new_spellings_on_a_node_line_are_read_as_slurm_reads_them() {
    let more =
        "NodeName=m1 CPUs=8 Procs=4 Feature=old Features=new RealMemory=9000\nPartitionName=m Nodes=m1\n";
    let verdict = |request| check(more, &[], &format!("-p m {request}"))["verdict"].clone();
    assert_eq!(["-c 8", "-C old", "-C new"].map(verdict), ["runs", "runs", "refused"]);
}

#[test]
fn a_budget_is_what_earlier_jobs_have_left_of_it() {
    let assoc = "Account|User|ParentName|GrpTRESMins|QOS|Def QOS\nroot|||||\nlab||root|cpu=6000||\nlab|alice|||normal|normal\n";
    let spent = "ClusterName=lab Account=lab UserName= Partition= GrpWall=N(9.50) GrpTRESMins=cpu=6000(5000),mem=N(7)\n";
    let files = [("assoc.txt", assoc), ("qos.txt", "Name|Flags\nnormal|\n"), ("assoc_mgr.txt", spent)];
    let ask = |more, files, minutes| check(more, files, &format!("--user alice -n 10 -t {minutes}"));
    assert_eq!(ask(ENFORCED, &files, 100)["verdict"], "runs");
    let report = ask(ENFORCED, &files, 101);
    assert_eq!(report["reason"], "AssocGrpCPUMinutesLimit");
    let message = report["diagnostics"][0]["message"].as_str().unwrap();
    assert!(message.contains("has 1000 of its 6000 cpu-minutes left, and the job needs 1010"), "{message}");
    assert_eq!(report["fixes"][0]["allocation"]["time_limit_minutes"], 100);
    assert_eq!(ask("AccountingStorageEnforce=limits\n", &files, 101)["verdict"], "runs");
    let doubts = |files| ask(ENFORCED, files, 100)["unchecked"].to_string().contains("have spent");
    assert_eq!([doubts(&files), doubts(&files[..2])], [false, true]);
}

#[test]
fn helpers_give_nodes_features_of_which_some_exclude_each_other() {
    let helpers =
        "Feature=nps1,nps2 Helper=/x\nNodeName=n2 Feature=mig Helper=/x\nMutuallyExclusive=nps1,nps2\n";
    let verdict = |request| {
        check("NodeFeaturesPlugins=node_features/helpers\n", &[("helpers.conf", helpers)], request)["verdict"]
            .clone()
    };
    assert_eq!(["-N2 -C nps1", "-C nps1|nps2", "-C mig"].map(verdict), ["runs"; 3]);
    assert_eq!(["-N2 -C mig", "-C nps1&nps2", "-C nps1*1"].map(verdict), ["refused"; 3]);
}

#[test]
fn gpus_that_autodetect_will_find_are_a_doubt_only_for_jobs_bound_to_their_sockets() {
    let more = "GresTypes=gpu\nNodeName=g1 Sockets=2 CoresPerSocket=8 RealMemory=64000 Gres=gpu:4\nPartitionName=g Nodes=g1\n";
    let ask = |flags| {
        check(more, &[("gres.conf", "AutoDetect=nvml\n")], &format!("-p g -c 12 --gres=gpu:1 {flags}"))
    };
    let (free, bound) = (ask(""), ask("--gres-flags=enforce-binding"));
    assert_eq!((&free["verdict"], &free["unchecked"]), (&json!("runs"), &Value::Null));
    assert!(
        bound["verdict"] == "refused" && bound["unchecked"].to_string().contains("AutoDetect"),
        "{bound}"
    );
}

#[test]
fn the_file_that_is_named_is_read_even_if_it_has_no_partition_or_only_dynamic_nodes() {
    let dynamic = "MaxNodeCount=20\nPartitionName=all Nodes=ALL Default=YES\n";
    let site = folder(&[("slurm.conf", CONF), ("new.conf", "NodeName=n1\n"), ("dynamic.conf", dynamic)]);
    let status = |line| sfit(line).current_dir(site.path()).output().unwrap().status.code().unwrap();
    assert_eq!(
        ["check --site new.conf", "check --site dynamic.conf", "doctor --site dynamic.conf"].map(status),
        [1, 3, 0]
    );
}

#[test]
fn a_partial_snapshot_gives_the_cause_that_its_partitions_show() {
    let partitions = std::fs::read_to_string(crate::site("busy/snapshot-24.11/partitions.txt")).unwrap();
    let site = folder(&[("partitions.txt", &partitions), ("nodes.txt", "No nodes in the system\n")]);
    let seen = |request| crate::seen(sfit(&format!("check --site . {request}")).current_dir(site.path()));
    assert!(seen("-n 1").starts_with("runs") && seen("--mem=90T").starts_with("unknown"));
    assert!(seen("-p btach").starts_with("refused: there is no partition"));
}

#[test]
fn a_configless_client_has_the_files_in_a_folder_of_its_own() {
    let mock = Mock::new("busy/snapshot-24.11", "");
    let copy = folder(&[("slurm.conf", ""), ("gres.conf", "AutoDetect=off\n")]);
    assert!(
        mock.sfit("snapshot saved")
            .env("SLURM_CONF", copy.path().join("slurm.conf"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(mock.path("saved/gres.conf").exists());
}

#[test]
fn snakemake_is_not_offered_a_partition_that_needs_more_options() {
    let site = folder(&[("slurm.conf", &format!("{CONF}PartitionName=wide Nodes=n[1-2] MinNodes=2\n"))]);
    let seen = crate::seen(sfit("limits --user alice --format snakemake --site").arg(site.path()));
    let (open, rest) = seen.split_once("  # a job here needs --nodes=2\n").unwrap();
    assert!(open.contains("\n  \"batch\":\n"), "{seen}");
    assert!(rest.lines().all(|line| line.starts_with("  # ") || line == "[exit 0]"), "{seen}");
}
