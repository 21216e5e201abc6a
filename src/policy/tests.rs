use super::*;
use crate::engine::Engine;
use crate::job::User;
use crate::predict::Cluster;
use crate::report::{Code, Report, Verdict};
use crate::request::{Request, Submission};
use crate::site::Site;

/// On the demo site, each policy being `p0.lua`, `p1.lua` and so on.
fn reports(policies: &[&str], lines: &[&str]) -> Vec<Result<Report, String>> {
    let site = Site::open("demo".as_ref()).unwrap();
    let cluster = Cluster::new(&site, "24.11".parse().ok());
    let sources: Vec<_> =
        policies.iter().zip(0..).map(|(text, at)| LuaFile::new(format!("p{at}.lua"), text)).collect();
    let engine = match rules(&sources, &SandboxSettings::default()) {
        Ok(rules) => Engine { rules, suggest: false, ..Engine::new(&cluster) },
        Err(failure) => return vec![Err(failure.to_string())],
    };
    let user = User { name: Some("alice".into()), uid: Some(2001), groups: Some(vec!["lab".into()]) };
    let answer = |line: &&str| {
        let submission = Submission { args: shlex::split(line).unwrap(), ..Submission::default() };
        let request = Request::read(submission, cluster.dialect.clone());
        engine.report(request, &user).map_err(|error| error.to_string())
    };
    lines.iter().map(answer).collect()
}

fn report(policies: &[&str], line: &str) -> Report {
    reports(policies, &[line]).remove(0).unwrap()
}

fn rule(body: &str) -> String {
    format!("sfit.rule('mine', function(job, partition)\n{body}\nend)")
}

fn adjusted(body: &str, line: &str) -> String {
    report(&[&rule(body)], line).submit.args.join(" ")
}

fn value(expression: &str, line: &str) -> String {
    let report = report(&[&rule(&format!("sfit.warn(tostring({expression}))"))], line);
    report.diagnostics.into_iter().find(|found| found.code == Code::PolicyWarning).unwrap().message
}

#[test]
fn fields_are_in_plain_units() {
    for (expression, line, expected) in [
        ("job.mem", "--mem=2G", "2048"),
        ("job.mem", "--mem-per-cpu=2G", "nil"),
        ("job.time", "-t 1-0", "1440"),
        ("job.time == math.huge", "-t 0", "true"),
        ("job.ntasks", "-N 2 --ntasks-per-node=3", "nil"),
        ("job.nodes .. '-' .. job.max_nodes", "-N 2-4", "2-4"),
        ("job.gpus_per_node .. job.gpu_type", "--gres=gpu:v100:2", "2v100"),
        ("job.gpu_count", "-N 2 --gres=gpu:2", "4"),
        ("job.gpu_count", "-p gpu -n 60 --gres=gpu:2", "4"),
        ("job.gpu_count", "-n 3 --gpus-per-task=1", "3"),
        ("job.gpu_count .. tostring(job.asks_for_gpus)", "-p gpu --exclusive", "2false"),
        ("job.gpu_count .. tostring(job.interactive)", "", "0false"),
        (
            "job.dependency .. job.script:match('ls') .. job.work_dir",
            "-d singleton --wrap=ls -D /x",
            "singletonls/x",
        ),
        ("job.mem_per_gpu", "-G 1 --mem-per-gpu=1G", "1024"),
        ("job.job_name .. job.user .. job.uid .. job.groups[1]", "-J x", "xalice2001lab"),
        ("partition.max_nodes == math.huge and partition.max_time", "", "2880"),
        ("partition.node_types[2].nodes .. ' ' .. partition.node_types[2].gres['gpu:v100']", "", "4 2"),
        ("#sfit.partitions() .. tostring(sfit.partition('none'))", "", "5nil"),
        ("sfit.show_mem(8192) .. ' ' .. sfit.show_time(89.5)", "", "8G 01:30:00"),
    ] {
        assert_eq!(value(expression, line), expected, "{expression} of {line}");
    }
}

#[test]
fn assignments_become_options() {
    for (body, line, expected) in [
        ("job.time = job.time * 2", "-t 30", "-t 01:00:00"),
        ("job.time = nil", "-t 30 -n 2", "-n 2"),
        ("job.mem = 1024", "--mem-per-cpu=2G", "--mem=1G"),
        ("job.mem = nil", "--mem-per-cpu=2G", "--mem-per-cpu=2G"),
        ("job.ntasks = 8 / 2; job.cpus_per_task = job.ntasks", "", "--ntasks=4 --cpus-per-task=4"),
        ("job.gpus_per_node = 2", "--gres=gpu:v100:1", "--gres=gpu:v100:2"),
        ("job.gpus_per_node = 2", "--gpus-per-node=v100:1", "--gpus-per-node=v100:2"),
        ("job.gres = 'scratch:5'", "--gres=gpu:1", "--gres=gpu:1,scratch:5"),
        ("job.gpu_type = 'v100'", "--gres=gpu:2,scratch:5", "--gres=gpu:v100:2,scratch:5"),
        ("job.gpu_type = nil", "-G v100:2", "-G 2"),
        ("job.exclusive = false", "--exclusive", ""),
    ] {
        assert_eq!(adjusted(body, line), expected, "{body} on {line}");
    }
}

#[test]
fn a_prediction_has_the_assignments_so_far_and_leaves_the_job_alone() {
    let body = "job.ntasks = 3
        assert(sfit.predict(job, { cpus_per_task = 2 }).allocation.cpus == 6)
        assert(sfit.predict(job, { ntasks = false }).allocation.cpus == 1)
        local refused = sfit.predict(job, { mem = 1e9 })
        assert(refused.verdict == 'refused' and refused.error and not refused.allocation)";
    assert_eq!(adjusted(body, ""), "--ntasks=3");
}

#[test]
fn built_in_rules_size_the_job_that_a_policy_leaves() {
    let report = report(&[&rule("job.ntasks = 64 return 'more'")], "--mem=8G");
    let by: Vec<_> = report.adjustments.iter().map(|it| (&*it.rule, it.change.option.name())).collect();
    assert_eq!(by, [("mine", "ntasks"), ("cpus-for-memory", "mincpus")]);
    assert_eq!((report.verdict(), &*report.adjustments[0].why), (Verdict::Runs, "more"));
}

#[test]
fn overrides_wrap_each_other() {
    let wrap = |mib| {
        format!(
            "sfit.override('cpus-for-memory', function(job, _, builtin)
               job.mem = job.mem + {mib}
               assert(builtin() and job.mincpus == 2)
               return 'plus {mib}'
             end)"
        )
    };
    for policies in [vec![wrap(1), wrap(2)], vec![wrap(1) + "\n" + &wrap(2)]] {
        let report = report(&policies.iter().map(String::as_str).collect::<Vec<_>>(), "-n 64 --mem=8000");
        assert_eq!(report.submit.args.join(" "), "-n 64 --mem=8003M --mincpus=2");
        let reasons: Vec<_> = report.adjustments.iter().map(|it| &it.why[..6]).collect();
        assert_eq!(reasons, ["plus 1", "8003M "]);
    }
}

#[test]
fn a_rule_that_is_disabled_or_replaced_does_not_run() {
    assert_eq!(report(&[], "-N 1 --ntasks-per-node=4 --mem=32G").adjustments[0].rule, "cpus-for-memory");
    for policy in ["sfit.disable('cpus-for-memory')", "sfit.override('cpus-for-memory', function() end)"] {
        let report = report(&[policy], "-N 1 --ntasks-per-node=4 --mem=32G");
        assert_eq!((report.adjustments.len(), report.outcome.allocation.unwrap().cpus), (0, 8));
    }
}

#[test]
fn a_rule_can_ask_to_map_partitions_that_do_not_exist() {
    let body = "if partition.name == 'old' then job.partition = job.partition:gsub('old', 'long') end";
    let map =
        format!("sfit.rule('map', {{ unknown_partitions = true }}, function(job, partition) {body} end)");
    let wrap = "sfit.override('map', function(_, _, builtin) builtin() end)";
    for policies in [&[map.as_str()][..], &[&map, wrap]] {
        let mapped = report(policies, "-p old");
        assert_eq!((mapped.verdict(), mapped.submit.args.join(" ")), (Verdict::Runs, "-p long".into()));
    }
    assert_eq!(report(&[&map], "-p batch,old").submit.args, ["-p", "batch,long"]);
    assert_eq!(report(&[&map], "-p typo").diagnostics, report(&[], "-p typo").diagnostics);
    assert_eq!(adjusted("job.partition = 'long'", "-p typo"), "-p typo");
}

#[test]
fn a_refusal_ends_the_rules() {
    let report = report(&[&rule("sfit.refuse('no')")], "-n 64 --mem=8G");
    let cause = report.cause().unwrap();
    assert_eq!(
        (cause.code, &*cause.message, cause.rule.as_deref()),
        (Code::PolicyRefused, "no", Some("mine"))
    );
    assert!(report.adjustments.is_empty());
}

#[test]
fn no_request_sees_what_another_left_behind() {
    let policy = format!("local n = 0\n{}", rule("n = n + 1; seen = (seen or 0) + 1; print(n, seen)"));
    for report in reports(&[&policy], &["", ""]) {
        assert_eq!(report.unwrap().diagnostics[0].message, "printed: 1  1");
    }
}

#[test]
fn print_shows_what_a_table_holds() {
    let printed =
        |what: &str| report(&[&rule(&format!("print({what})"))], "-n 2 -t 5").diagnostics.remove(0).message;
    let job = r#"asks_for_gpus = false, exclusive = false, gpu_count = 0, groups = { "lab" }, interactive = false, job_name = "sbatch", ntasks = 2, time = 5, uid = 2001, user = "alice""#;
    assert_eq!(printed("job"), format!("printed: {{ {job} }}"));
    assert_eq!(printed("tostring(job)"), printed("job"));
    assert!(printed("partition").contains(r#"name = "batch", node_types = { { cpus = "#));
    assert!(printed("sfit.predict(job)").ends_with(r#"verdict = "runs" }"#));
}

#[test]
fn a_policy_may_forbid_unknown_globals() {
    let strict = "setmetatable(_G, { __index = function(_, name) error(name) end })\n";
    assert_eq!(report(&[&(strict.to_owned() + &rule("job.time = 5"))], "").submit.args, ["--time=00:05:00"]);
}

#[test]
fn a_policy_works_again_after_a_limit() {
    for (endless, limit) in
        [("t[#t + 1] = ('x'):rep(1e6)", "MiB of memory"), ("string.rep('', 1e18)", "CPU time")]
    {
        let policy = rule(&format!("local t = {{}} while job.ntasks do {endless} end job.time = 5"));
        let [first, second] = &reports(&[&policy], &["-n 2", ""])[..] else { panic!() };
        assert!(first.as_ref().unwrap_err().contains(limit));
        assert_eq!(second.as_ref().unwrap().submit.args, ["--time=00:05:00"]);
    }
}

#[test]
fn mistakes_are_named_with_their_line() {
    let loading = [
        "\nsfit.disable('cpus-for-memroy')",
        "sfit.overide('mem-per-cpu', print)",
        "sfit.rule('mem-per-cpu', print)",
        "sfit.rule('my rule', print)",
        "sfit.rule('x')",
        "sfit.rule('x', { lats = true }, print)",
        "sfit.rule('x', print, { last = true })",
        "sfit.refuse('no')",
        "sfit.use('require-tim')",
        "sfit.use('cpu-gpu-ratio', { cpu_per_gpu = 4 })",
        "sfit.use('cpu-gpu-ratio', { cpus_per_gpu = 'four' })",
        "sfit.rule('x', function()",
        "local text = ('x'):rep(1e9)",
        "function slurm_job_submit() return slurm.SUCCESS end",
    ];
    let running = [
        "return job.memory",
        "job.time_limit = 5",
        "job.cpus_per_task = 5 / 2",
        "job.ntasks = 0",
        "job.mem = '8G'",
        "job.partition = 'a\\nb'",
        "job.user = 'root'",
        "partition.max_time = 5",
        "return partition.maxtime",
        "return sfit.predict(job).alocation",
        "sfit.predict(job, { partiton = 'long' })",
        "sfit.predict({ partition = 'long' })",
        "sfit.disable('mem-per-cpu')",
        "return job.time > 5",
        "return -1",
        "return sfit.refuse()",
        "io.popen('id')",
        "for n = 1, 1e9 do job.ntasks = n end",
    ];
    let policies =
        loading.map(|text| (text, text.to_owned())).into_iter().chain(running.map(|body| (body, rule(body))));
    let said = policies.map(|(shown, policy)| {
        format!("{}\n    {}\n", shown.trim(), reports(&[&policy], &[""])[0].as_ref().unwrap_err())
    });
    insta::assert_snapshot!(said.collect::<String>());
}

#[test]
fn each_shipped_policy_loads_and_they_go_together() {
    let all = shipped::SHIPPED.map(|(name, _)| named(name).unwrap());
    assert!(rules(&all, &SandboxSettings::default()).unwrap().charge_for_memory);
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/policies")).unwrap();
    assert_eq!(files.count(), 2 * all.len(), "each file in policies/ is shipped, and has its tests");
}

#[test]
fn a_rule_sets_comment_and_nice() {
    assert_eq!(value("job.nice", "--nice=-3"), "-3");
    let body = "job.comment, job.nice = 'two words', (job.nice or 0) + 5";
    assert_eq!(adjusted(body, "--nice=2"), "--nice=7 --comment=two words");
    assert_eq!(adjusted("job.comment, job.nice = nil, nil", "--nice --comment x -n 2"), "-n 2");
    let error = reports(&[&rule("job.nice = -1")], &[""]).remove(0).unwrap_err();
    assert!(error.contains("`job.nice` takes nil or a whole number from 0"), "{error}");
}
