//! What a policy can do with the rules.

use super::{cluster, report, request};
use crate::engine::Engine;
use crate::job::{Edit, TimeLimit, User};
use crate::predict::Job;
use crate::report::{Code, Report, Verdict};
use crate::rules::{Draft, NameError, Rule, RuleError, Rules, Stage};
use crate::site::{Gap, Partition, Site};

const CONF: &str = "\
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
EnforcePartLimits=ALL
NodeName=n[1-8] CPUs=28 RealMemory=120832
PartitionName=short Nodes=n[1-8] DefMemPerCPU=1000 MaxMemPerCPU=4315 MaxTime=60 Default=YES
PartitionName=long Nodes=n[1-8] DefMemPerCPU=1000 MaxMemPerCPU=2048
";

struct Closure<F>(F);

impl<F: Fn(&mut Draft<'_, '_>, &Partition) -> Result<(), RuleError>> Rule for Closure<F> {
    fn summary(&self) -> &str {
        "a test"
    }

    fn apply(&self, draft: &mut Draft<'_, '_>, partition: &Partition) -> Result<(), RuleError> {
        self.0(draft, partition)
    }
}

fn rule(apply: impl Fn(&mut Draft<'_, '_>, &Partition) -> Result<(), RuleError> + 'static) -> Box<dyn Rule> {
    Box::new(Closure(apply))
}

fn under(policy: impl FnOnce(&mut Rules), line: &str) -> Report {
    let site = Site::from_conf(CONF, "").unwrap();
    let cluster = cluster(&site, "24.11");
    let mut engine = Engine::new(&cluster);
    policy(&mut engine.rules);
    report(&engine, &line.split(' ').collect::<Vec<_>>())
}

fn args(policy: impl FnOnce(&mut Rules), line: &str) -> String {
    under(policy, line).submit.args.join(" ")
}

#[test]
fn a_disabled_rule_does_nothing() {
    assert_eq!(args(|_| {}, "--mem=8G"), "--mem=8G --cpus-per-task=2");
    assert_eq!(args(|rules| rules.disable("cpus-for-memory").unwrap(), "--mem=8G"), "--mem=8G");
}

#[test]
fn a_wrapper_decides_when_the_built_in_rule_runs() {
    let only_in_long = |rules: &mut Rules| {
        let wrap = |built_in: Box<dyn Rule>| {
            rule(
                move |draft, partition| {
                    if partition.name == "long" { built_in.apply(draft, partition) } else { Ok(()) }
                },
            )
        };
        rules.replace("cpus-for-memory", wrap).unwrap();
    };
    assert_eq!(args(only_in_long, "--mem=8G"), "--mem=8G");
    assert_eq!(args(only_in_long, "-p long --mem=8G"), "-p long --mem=8G --cpus-per-task=4");
}

#[test]
fn the_built_in_rules_size_the_job_that_an_added_one_leaves() {
    let move_long_jobs = rule(|draft, _| {
        let edits = vec![Edit::Partition(Some("long".into()))];
        if draft.prediction().desc.time_limit > Some(TimeLimit::Minutes(60)) && draft.what_if(&edits).starts()
        {
            draft.impose(edits, "only `long` allows this much time".into());
        }
        Ok(())
    });
    let report =
        under(|rules| rules.add("long-jobs", Stage::First, move_long_jobs).unwrap(), "-t 90 --mem=8G");
    assert_eq!(report.submit.args.join(" "), "-t 90 --mem=8G --partition=long --cpus-per-task=4");
    let rules: Vec<&str> = report.adjustments.iter().map(|adjustment| &*adjustment.rule).collect();
    assert_eq!(rules, ["long-jobs", "cpus-for-memory"]);
    assert_eq!(report.as_written.unwrap().verdict, Verdict::Refused);
}

#[test]
fn a_rule_can_warn_once_and_refuse() {
    let strict = rule(|draft, partition| {
        draft.warn("say how long".into());
        if partition.name == "long" {
            draft.refuse("`long` is closed".into());
        }
        Ok(())
    });
    let report = under(|rules| rules.add("strict", Stage::Last, strict).unwrap(), "-p short,long");
    let codes: Vec<Code> = report.diagnostics.iter().map(|diagnostic| diagnostic.code).collect();
    assert_eq!((report.verdict(), codes), (Verdict::Refused, vec![Code::PolicyRefused, Code::PolicyWarning]));
    assert_eq!(report.outcome.allocation, None);
}

#[test]
fn charging_for_memory_fires_the_rules_for_jobs_that_slurm_under_charges() {
    let line = "-n 1 --mincpus=10 --mem=40G";
    assert_eq!(args(|_| {}, line), line);
    assert_eq!(args(|rules| rules.charge_for_memory = true, line), format!("{line} --cpus-per-task=10"));
}

#[test]
fn an_edit_is_kept_only_if_it_is_right_in_every_listed_partition() {
    // `long` wants 4 CPUs, which would double the bill in `short`.
    assert_eq!(args(|_| {}, "-p short,long -c 2 --mem=8G"), "-p short,long -c 2 --mem=8G");
    assert_eq!(args(|_| {}, "-p short,long -t 90 -c 2 --mem=8G"), "-p long -t 90 -c 4 --mem=8G");
}

#[test]
fn behind_a_filter_that_may_move_the_job_an_adjustment_is_only_suggested() {
    let site = Site::from_conf(&format!("{CONF}JobSubmitPlugins=own_router"), "").unwrap();
    assert!(site.gaps().iter().any(Gap::is_filter));
    let cluster = cluster(&site, "24.11");
    let engine = Engine::new(&cluster);
    let open = report(&engine, &["-n64", "--mem=8G"]);
    assert_eq!((open.verdict(), open.adjustments.len()), (Verdict::Refused, 0));
    assert_eq!(open.fixes[0].summary, "--mincpus=2");
    assert_eq!(report(&engine, &["-n64", "--mem=8G", "-pshort"]).verdict(), Verdict::Runs);
}

#[test]
fn names_are_checked() {
    let mut rules = Rules::default();
    let error = rules.disable("cpus-per-gpus").unwrap_err();
    assert_eq!(error.to_string(), "there is no rule named `cpus-per-gpus`; did you mean `cpus-per-gpu`?");
    assert_eq!(
        rules.add("mem-per-cpu", Stage::First, rule(|_, _| Ok(()))),
        Err(NameError::Taken("mem-per-cpu".into()))
    );
}

#[test]
fn a_trouble_that_one_edit_leaves_is_cured_in_the_same_pass() {
    let conf = "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\nGresTypes=gpu\n\
        NodeName=n[1-8] Sockets=2 CoresPerSocket=9 RealMemory=128000 Gres=gpu:2\n\
        PartitionName=a Nodes=ALL MaxMemPerCPU=6982 Default=YES";
    let site = Site::from_conf(conf, "Name=gpu File=/dev/nvidia[0-1]").unwrap();
    let cluster = cluster(&site, "22.05");
    let engine = Engine::new(&cluster);
    let first = report(&engine, &["-n18", "--mem-per-cpu=6983", "--gpus=2", "--cpus-per-gpu=2"]);
    assert_ne!(first.adjustments, []);
    assert_eq!(report(&engine, &first.submit.args).adjustments, []);
}

#[test]
fn a_node_maximum_counts_as_an_edit_to_the_controllers_fields() {
    let site = Site::from_conf(&CONF.replace("MaxTime=60", "MaxNodes=2"), "").unwrap();
    let cluster = cluster(&site, "26.05");
    let engine = Engine::new(&cluster);
    let desc = request(&engine, &["-n7", "--ntasks-per-node=7"]).job(0).unwrap();
    let report = engine.report_for(Job::sent(desc, cluster.model().release), &User::default()).unwrap();
    assert_eq!(
        (report.verdict(), report.adjustments[0].change.to_string()),
        (Verdict::Runs, "--nodes=1".into())
    );
}
