//! A site's cli_filter.lua, and filters that sfit cannot read. The recorded sites `cli-filter-*` and `plugin-*` hold more.

use std::fs;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::cluster::Mock;
use crate::{feed, folder, json_lines, seen, sfit};

const CONF: &str = "SelectTypeParameters=CR_Core_Memory
NodeName=n1 CPUs=8 RealMemory=8000\nNodeName=m1 CPUs=8 RealMemory=64000
PartitionName=work Nodes=n1 Default=YES DefMemPerCPU=1000\nPartitionName=big Nodes=m1 DefMemPerCPU=1000\n";

fn cli_filter(body: &str) -> String {
    format!(
        "function slurm_cli_setup_defaults(options) options.time = 45 return slurm.SUCCESS end
function slurm_cli_pre_submit(options)\n  {body}\n  return slurm.SUCCESS\nend\nfunction slurm_cli_post_submit() end"
    )
}

#[test]
fn what_a_cli_filter_does_is_shown_at_its_lines() {
    let bodies = [
        "if options.mem == '16G' then options.partition = 'big' end",
        "slurm.log_error('no --mem here') do return slurm.ERROR end",
        "options['mem-per-cpu'] = '1G'",
        "options.partition = nil",
        "io.popen('id')",
    ];
    let check = |body| {
        let conf = format!("{CONF}CliFilterPlugins=lua");
        let site = folder(&[("slurm.conf", &conf), ("cli_filter.lua", &cli_filter(body))]);
        format!("{body}\n{}", seen(sfit("check --site . --mem=16G -p big").current_dir(site.path())))
    };
    assert_snapshot!(bodies.map(check).join("\n"));
}

#[test]
fn a_test_runs_the_cli_filter() {
    let tests = "test('it', function() expect(srun('true'), { allocation = { partition = 'big', time_limit_minutes = 45 } }) end)";
    let filter = cli_filter("if options.type == 'srun' then options.partition = 'big' end");
    let conf = format!("{CONF}CliFilterPlugins=lua");
    let site = folder(&[("slurm.conf", &conf), ("cli_filter.lua", &filter), ("a_test.lua", tests)]);
    assert!(seen(sfit("test").current_dir(site.path())).contains("1 test passed"));
}

#[test]
fn a_job_that_an_unreadable_filter_may_well_rescue_is_unknown() {
    let site = folder(&[("slurm.conf", &format!("{CONF}JobSubmitPlugins=lua"))]);
    let status = |options| {
        sfit(&format!("check --site . {options}")).current_dir(site.path()).output().unwrap().status
    };
    let statuses =
        ["--mem=16G", "--mem=16G -p work", "--mem=1T", "--mem=1G"].map(|it| status(it).code().unwrap());
    assert_eq!(statuses, [3, 1, 1, 0]);
}

/// A cluster with these settings, whose sbatch says this under `--test-only`. The sentences are a real controller's.
fn cluster_with(settings: &str, said: &str) -> Mock {
    let hook = format!("[ $thing = config ] && {{ sed '{settings}' \"$RECORDED/config.txt\"; exit; }}");
    let mock = Mock::new("busy/snapshot-24.11", &hook);
    fs::write(mock.path("said"), said).unwrap();
    mock.command(
        "sbatch",
        "[ \"$1\" = --test-only ] || exit 0\necho \"$*\" >> \"$HOME/asked\"; cat \"$HOME/said\" >&2",
    );
    mock
}

const HIDDEN: &str = "s/^JobSubmitPlugins .*/JobSubmitPlugins = lua/";

fn report(mock: &Mock, options: &str) -> Value {
    json_lines(&mock.sfit(&format!("check --format json {options}")).output().unwrap()).remove(0)
}

#[test]
fn behind_an_unreadable_filter_the_controller_is_asked_once() {
    let said = "sbatch: site: moved\nsbatch: Job 7 to start at 2026-01-02T15:57:31 using 1 processors on nodes g1 in partition gpu\n";
    let mock = cluster_with(HIDDEN, said);
    let moved = report(&mock, "-Q -t 5");
    assert_eq!(
        (&moved["allocation"]["partition"], &moved["messages"]),
        (&json!("gpu"), &json!(["site: moved"]))
    );
    assert!(!moved["unchecked"].to_string().contains("job_submit.lua"), "{moved}");
    assert_eq!(fs::read_to_string(mock.path("asked")).unwrap(), "--test-only -t 5\n");

    // It would answer for the caller and not for another user; and a plain stream must not load the controller.
    assert!(report(&mock, "--user bob")["unchecked"].to_string().contains("job_submit.lua"));
    feed(&mut mock.sfit("filter"), "{\"args\":[]}");
    assert_eq!(fs::read_to_string(mock.path("asked")).unwrap().lines().count(), 1);
    feed(&mut mock.sfit("filter --now"), "{\"args\":[]}");
    assert_eq!(fs::read_to_string(mock.path("asked")).unwrap().lines().count(), 2);
}

#[test]
fn a_component_that_slurm_takes_is_predicted_in_the_only_partition_that_has_room() {
    let mock = cluster_with(
        &format!("{HIDDEN}; s/,bf_interval=-1//"),
        "sbatch: Job 7 to start at 2026-01-02T15:57:31 using 2 processors on nodes c1,g1\n",
    );
    let report = report(&mock, "-n 1 : --gpus=1");
    assert_eq!(report["components"][1]["allocation"]["partition"], "gpu", "{report}");
    assert!(report["unchecked"].to_string().contains("job_submit.lua"), "{report}");
}

#[test]
fn a_job_over_a_limit_is_unknown_once_the_filter_has_spoken() {
    let taken =
        "sbatch: Job 7 to start at 2026-01-02T15:57:31 using 1 processors on nodes g1 in partition gpu\n";
    let lax = format!("{HIDDEN}; s/^EnforcePartLimits .*/EnforcePartLimits = NO/");
    let verdict = |said: &str| report(&cluster_with(&lax, said), "-p gpu -t 300-0")["verdict"].clone();
    assert_eq!(verdict(taken), "blocked");
    assert_eq!(verdict(&format!("sbatch: time cut to a day\n{taken}")), "unknown");
}

#[test]
fn each_component_has_the_defaults_of_a_cli_filter() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cli_filter.lua"), cli_filter("")).unwrap();
    let mut check = sfit("check --site demo --format json -n 1 -t 100 : -n 1 --cli-filter");
    let report = json_lines(&check.arg(folder.path().join("cli_filter.lua")).output().unwrap()).remove(0);
    let minutes = [0, 1].map(|at| report["components"][at]["allocation"]["time_limit_minutes"].clone());
    assert_eq!(minutes, [100, 45], "{report}");
}

#[test]
fn only_an_answer_about_the_job_settles_the_verdict() {
    let refusal = "sbatch: error: site: give a time limit\nallocation failure: Requested time limit is invalid (missing or exceeds some limit)\n";
    let preempts = "sbatch: Job 7 to start at 2026-01-02T15:57:31 using 1 processors on nodes g1 in partition gpu\nsbatch:   Preempts: 1\n";
    for (said, verdict, is_firm) in [
        (refusal, "refused", true),
        (preempts, "runs", true),
        ("allocation failure: Requested node configuration is not available\n", "unknown", false),
        ("allocation failure: Unable to contact slurm controller (connect failure)\n", "runs", false),
        ("allocation failure: Invalid time specified\n", "unknown", false),
        ("", "runs", false),
    ] {
        let report = report(&cluster_with(HIDDEN, said), "");
        let firm = !report["unchecked"].to_string().contains("job_submit.lua");
        assert_eq!(
            (&report["verdict"], firm, &report["fixes"][0]),
            (&json!(verdict), is_firm, &Value::Null),
            "{said}"
        );
    }
}

#[test]
fn the_cache_and_a_snapshot_keep_the_cli_filter() {
    let etc = folder(&[("cli_filter.lua", &cli_filter(""))]);
    let settings =
        "s/^CliFilterPlugins .*/CliFilterPlugins = lua/; s|^SLURM_CONF .*|SLURM_CONF = ETC/slurm.conf|";
    let mock = cluster_with(&settings.replace("ETC", &etc.path().to_string_lossy()), "");
    assert!(mock.sfit("snapshot saved").output().unwrap().status.success());
    for options in ["", "", "--site saved --idle"] {
        assert_eq!(report(&mock, options)["allocation"]["time_limit_minutes"], 45);
    }
}
