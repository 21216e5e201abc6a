//! The module as sfit's own host supplies it. tests/live has it in a real controller.

use std::sync::Arc;

use super::*;
use crate::engine::Engine;
use crate::job::{JobDesc, Memory, TimeLimit, User};
use crate::job_submit::fields::{JOB_DESC, PARTITION};
use crate::job_submit::{self, Script, ScriptOptions};
use crate::predict::Cluster;
use crate::report::{Report, Verdict};
use crate::request::{Request, Submission};
use crate::site::Partition;
use crate::slurm::Release;

const SITE: &str = "SelectTypeParameters=CR_Core_Memory
JobSubmitPlugins=lua
NodeName=n[1-8] CPUs=28 RealMemory=120000
PartitionName=DEFAULT DefMemPerCPU=4315 MaxMemPerCPU=4315 DefaultTime=60 MaxTime=1-0
PartitionName=main Nodes=n[1-8] Default=YES
PartitionName=narrow Nodes=n[1-8] MaxNodes=1
PartitionName=off Nodes=n[1-8] State=DOWN
";
const STUCK: &str = "-N 2 -n 7 --mem=20G";

/// What plain sbatch gets at a site whose script calls `sfit.setup` with these settings.
fn submit(settings: &str, policy: &str, line: &str) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "local sfit = require 'sfit'
         sfit.setup {settings}
         function slurm_job_submit(job_desc, part_list) return sfit.submit(job_desc, part_list) end
         function slurm_job_modify() return slurm.SUCCESS end"
    );
    let helper = "return function(job) return tostring(job.interactive) .. ' ' .. job.groups[1] end";
    for (name, text) in
        [("slurm.conf", SITE), ("job_submit.lua", &script), ("own.lua", policy), ("helper.lua", helper)]
    {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let (site, version) = (Arc::new(Site::open(folder.path()).unwrap()), "24.11".parse().ok());
    let script = Script::find(&site, ScriptOptions::default()).unwrap().unwrap();
    let cluster = Cluster::hosting(site, version, Some(script), None);
    let submission = Submission { args: shlex::split(line).unwrap(), ..Submission::default() };
    let user = User { name: Some("alice".into()), uid: Some(2001), groups: Some(vec!["students".into()]) };
    let engine = Engine { adjust: false, suggest: false, ..Engine::new(&cluster) };
    engine.report(Request::read(submission, cluster.dialect.clone()), &user).unwrap()
}

fn rule(body: &str) -> String {
    format!("sfit.rule('own', function(job, partition)\n{body}\nend)")
}

const WITH_OWN: &str = "{ adjust = true, refuse = true, policies = { '/etc/slurm/own.lua' } }";

/// What a controller shows of a job or a partition.
fn record(lua: &Lua, fields: impl Iterator<Item = (&'static str, job_submit::Value)>) -> Table {
    lua.create_table_from(fields).unwrap()
}

#[test]
fn a_job_survives_the_trip_through_job_desc() {
    let (lua, release) = (Lua::new(), Release::named("24.11"));
    let line = "-n4 -c2 -N1-2 --mem-per-cpu=5 -t 5 --gres=gpu:1 --exclusive --spread-job";
    let submission = Submission { args: shlex::split(line).unwrap(), ..Submission::default() };
    let sent = *Request::read(submission, release).job(0).unwrap();
    let job_desc = record(&lua, JOB_DESC.iter().map(|field| (field.name, field.get(&sent))));
    let fields = job::JobFields::new(&lua, release, false).unwrap();
    let (mut read, _) = fields.read(&job_desc).unwrap();
    assert_eq!(JobDesc { carried: sent.carried.clone(), ..read.clone() }, sent);

    (read.tres_per_node, read.time_limit) = (None, Some(TimeLimit::Unlimited));
    read.pn_min_memory = Some(Memory::PerNode(9));
    let assignments = fields.assignments(&sent, &read).unwrap();
    let shown = assignments.iter().map(|(name, value)| format!("{name}={value}"));
    assert_eq!(Vec::from_iter(shown), ["min_mem_per_node=9", "time_limit=4294967295", "tres_per_node="]);
}

#[test]
fn partitions_survive_the_trip_through_part_list() {
    let (lua, site) = (Lua::new(), Site::from_conf(SITE, "").unwrap());
    let entry = |it| record(&lua, PARTITION.iter().map(|field| (field.name, (field.access)(it, &site))));
    let part_list =
        lua.create_table_from(site.partitions.iter().map(|it| (it.name.as_str(), entry(it)))).unwrap();
    let stale =
        "NodeName=n[1-8] CPUs=28 RealMemory=120000\nPartitionName=main Nodes=n1 MaxMemPerNode=5 State=DRAIN";
    let mut live =
        live::LiveSite::new(&lua, Site::from_conf(stale, "").unwrap(), Release::named("24.11")).unwrap();
    live.refresh_for(Some("narrow"), &part_list).unwrap();
    let limits = |it: &Partition| {
        (
            it.name.clone(),
            it.nodes.len(),
            it.default,
            it.state,
            it.max_nodes,
            it.max_time,
            it.max_memory,
            it.default_time,
        )
    };
    assert_eq!(
        Vec::from_iter(live.site.partitions.iter().map(limits)),
        Vec::from_iter(site.partitions.iter().map(limits))
    );
}

#[test]
fn at_first_it_only_logs() {
    let report = submit("{ policies = {} }", "", STUCK);
    assert_eq!(
        (report.verdict(), report.messages.len(), report.job_submit.edits.len()),
        (Verdict::Blocked, 0, 0)
    );
    let log = &report.job_submit.log;
    assert!(log[0].starts_with("sfit: uid 2001: would adjust --cpus-per-task=2 --mincpus=5: "), "{log:?}");
    assert!(log[1].starts_with("sfit: uid 2001: would refuse: "), "{log:?}");
    assert!(submit("{}", "", "-n 4").job_submit.is_empty());
}

#[test]
fn adjusting_starts_the_job_and_tells_the_user() {
    let report = submit("{ adjust = true }", "", STUCK);
    assert_eq!((report.outcome.allocation.unwrap().cpus, report.unchecked.len()), (14, 0));
    assert!(report.messages[0].starts_with("sfit: adjusted --cpus-per-task=2 --mincpus=5: 20G needs 5 CPUs"));
    assert_eq!(submit("{ adjust = true }", "", &format!("--hold {STUCK}")).messages, report.messages);
}

#[test]
fn refusing_gives_the_cause_and_a_way_out() {
    let report = submit("{ refuse = true }", "", STUCK);
    assert_eq!((report.verdict(), report.job_submit.edits.len()), (Verdict::Refused, 0));
    let told = report.messages.join("\n");
    assert!(told.starts_with("sfit: this job would never start: "), "{told}");
    assert!(told.contains("sfit: try --cpus-per-task=2 --mincpus=5"), "{told}");
}

#[test]
fn it_does_not_refuse_for_what_may_be_waived_or_may_pass() {
    for line in ["-t 2-0", "-p narrow -N 2", "-p narrow -n 56", "-p off", "--hold", "-n 8 -c 2 --overcommit"]
    {
        let (with, without) = (submit("{ refuse = true }", "", line), submit("{}", "", line));
        assert!(!without.verdict().starts(), "{line}");
        assert_eq!((with.outcome, with.messages.len()), (without.outcome, 0), "{line}");
    }
}

#[test]
fn policies_change_warn_and_refuse() {
    let policy = rule(
        "if job.user == 'alice' then job.time = 5 end sfit.warn('mind') if job.ntasks then sfit.refuse('no') end",
    );
    let report = submit(WITH_OWN, &policy, "");
    assert_eq!(report.outcome.allocation.unwrap().time_limit_minutes, Some(5));
    assert!(report.messages.join("\n").starts_with("sfit: warning: mind"));
    let refused = submit(WITH_OWN, &policy, "-n 2");
    assert_eq!((refused.verdict(), refused.messages.join("")), (Verdict::Refused, "sfit: no".into()));
    assert_eq!(submit("{ adjust = true, policies = { 'require-time' } }", "", "").verdict(), Verdict::Runs);
}

#[test]
fn on_any_error_it_logs_and_leaves_the_job_alone() {
    for (settings, policy, logged) in [
        ("{ ajust = true }", String::new(), "unknown field `ajust`"),
        ("{ policies = { '/etc/passwd' } }", String::new(), "`/etc/passwd` is not in the site's folder"),
        (WITH_OWN, "sfit.disable()".into(), "own.lua:1: in `sfit.disable(name)`"),
        (WITH_OWN, rule("job.time = 5 return job.tmie"), "own.lua:2: `job` has no `tmie`"),
        (WITH_OWN, rule("job.time = 5 job.mem = nil"), "cannot give `job_desc.pn_min_memory`"),
        (WITH_OWN, rule("job.cpus_per_task = 65537"), "cannot give `job_desc.cpus_per_task`"),
    ] {
        let report = submit(settings, &policy, "--mem=1G");
        assert_eq!(
            (report.verdict(), report.messages.len(), report.job_submit.edits.len()),
            (Verdict::Runs, 0, 0)
        );
        let line = report.job_submit.log.last().unwrap();
        assert!(line.contains(logged) && line.ends_with("; the job goes through unchanged"), "{line}");
    }
}

#[test]
fn a_panic_becomes_an_error() {
    assert!(
        guarded::<()>(|| panic!("on purpose")).unwrap_err().to_string().contains("a fault in sfit itself")
    );
}

#[test]
fn the_release_is_told_from_its_library() {
    let releases =
        [35, 38, 40, 41, 42, 45].map(|major| Version::of_api(major).map(|version| version.to_string()));
    assert_eq!(releases.map(Option::unwrap_or_default), ["", "22.05", "23.11", "24.05", "24.11", "26.05"]);
}

#[test]
fn a_policy_sees_the_groups_and_the_command_and_its_refusal_has_a_fitting_error() {
    let policy =
        "sfit.rule('own', function(job) sfit.refuse(job.groups[1] .. tostring(job.interactive)) end)";
    let report = submit("{ refuse = true, policies = { 'own.lua' } }", policy, "");
    assert_eq!(report.messages, ["sfit: studentsfalse"]);
    assert_eq!(report.outcome.error.unwrap(), "Access/permission denied");
}

#[test]
fn a_policy_that_fails_is_shown() {
    for policy in ["sfit.rule('own', function(job) return job.acount end)", "sfit.acount()"] {
        let report = submit("{ policies = { 'own.lua' } }", policy, "");
        assert!(report.diagnostics.iter().any(|found| found.message.contains("acount")), "{policy}");
    }
}

#[test]
fn a_file_that_a_policy_loads_sees_the_whole_job() {
    let policy = format!("local describe = require 'helper'\n{}", rule("sfit.warn(describe(job))"));
    assert_eq!(submit(WITH_OWN, &policy, "--wrap true").messages, ["sfit: warning: false students"]);
}
