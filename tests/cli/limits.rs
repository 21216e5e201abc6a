//! Whose job it is, what they may use, and which doubts bear on the answer.

use serde_json::{Value, json};

use crate::cluster::Mock;
use crate::{folder, json_lines, sfit};

const CONF: &str = "SelectType=select/cons_tres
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
fn a_title_above_the_heading_of_sacct_is_passed_over() {
    let jobs = "Jobs of March\n$ sacct -aXP\n\nJobID|Partition|ReqTRES\n7|batch|cpu=1,mem=1000M,node=1\n";
    let site = folder(&[("slurm.conf", CONF), ("jobs", jobs)]);
    let seen = crate::seen(sfit("replay jobs --site . --adjust").current_dir(site.path()));
    assert!(seen.starts_with("0 of 1 job"), "{seen}");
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
        let seen = crate::seen(sfit("replay jobs --site . --adjust").current_dir(site.path()));
        assert!(seen.contains(&format!("leave out `{option}`")) && seen.ends_with("[exit 2]\n"), "{seen}");
    }
}
