//! What a recording cannot show. The recorded sites `lua-*` hold the rest.

use super::*;
use crate::request::Submission;
use crate::sandbox::Module;
use crate::site::Load;
use crate::slurm::release::RELEASES;

const CONF: &str = "JobSubmitPlugins=lua\nNodeName=n[1-2] CPUs=8 RealMemory=8000
PartitionName=b Nodes=ALL MaxTime=60 MaxMemPerCPU=500 Default=YES\nPartitionName=a Nodes=n1\nPartitionName=c Nodes=n2";
static MIDDLE: &Release = Release::named("24.11");

fn site(more: &str) -> Site {
    Site::from_conf(&format!("{CONF}\n{more}"), "").unwrap()
}

fn alice() -> User {
    User { name: Some("alice".into()), uid: Some(2001), groups: None }
}

fn request(args: &str, release: &'static Release) -> Request {
    let args = args.split_whitespace().map(str::to_owned).collect();
    Request::read(Submission { args, ..Submission::default() }, release)
}

/// `body` is both functions. Its first line is line 2.
fn script(body: &str) -> LuaFile {
    let text = format!(
        "local count = 0 local function both(job, parts, uid, old)\n{body}\nend slurm_job_submit = both
         function slurm_job_modify(job, old, parts, uid) return both(job, parts, uid, old) end"
    );
    LuaFile::new("job_submit.lua", text)
}

fn submit(host: &Host, args: &str) -> (JobDesc, Run) {
    let request = request(args, host.release);
    let mut job = *request.job(0).unwrap();
    let run = host.submit(&mut job, &alice(), &request, 0);
    (job, run)
}

fn run(release: &'static Release, body: &str, args: &str) -> Run {
    submit(&Host::new(&site(""), release, script(body), ScriptOptions::default()), args).1
}

fn with_stubs(entries: &str) -> ScriptOptions {
    let stubs = vec![LuaFile::new("stubs.lua", format!("return {{ {entries} }}"))];
    ScriptOptions {
        sandbox: SandboxSettings { stubs, ..SandboxSettings::default() },
        ..ScriptOptions::default()
    }
}

fn line(place: &Option<crate::sandbox::LuaPlace>) -> usize {
    place.as_ref().unwrap().line
}

#[test]
fn each_edit_and_the_refusal_have_their_lines() {
    let body = "job.partition = 'a'\njob.min_cpus = job.min_cpus\njob.time_limit = 5\njob.environment.A = 1\nreturn slurm.ERROR";
    let run = run(MIDDLE, body, "-p b");
    let edits = run
        .edits
        .iter()
        .map(|edit| format!("{} {} {} {}", line(&edit.place), edit.field, edit.from, edit.to));
    assert_eq!(Vec::from_iter(edits), ["2 partition b a", "4 time_limit nil 5", "5 environment.A nil 1"]);
    assert!(matches!(&run.end, End::Refused { code: -1, place, .. } if line(place) == 6));
}

#[test]
fn names_that_do_not_exist_are_noted_with_advice() {
    let body = "job.patition = job.core_spec or parts.a.max_tme\njob.user_id = slurm.ESLURM_INVALID_GRES";
    let slips = run(&RELEASES[0], body, "").slips;
    let told = slips
        .iter()
        .map(|slip| format!("{}: {slip}; {}", line(&slip.place), slip.advice(&RELEASES[0]).unwrap()));
    assert_eq!(
        Vec::from_iter(told),
        [
            "2: `job_desc.core_spec` does not exist, and is always nil; Slurm 26.05 has it, and 22.05 does not",
            "2: `part_list[…].max_tme` does not exist, and is always nil; did you mean `max_time`?",
            "2: assigning to `job_desc.patition` does nothing; did you mean `partition`?",
            "3: `slurm.ESLURM_INVALID_GRES` does not exist, and is always nil; Slurm 23.02 has it, and 22.05 does not",
            "3: assigning to `job_desc.user_id` does nothing; a script can only read it",
        ]
    );
}

#[test]
fn an_answer_depends_on_neither_earlier_requests_nor_the_thread() {
    let body = "count, slurm.seen = count + 1, (slurm.seen or 0) + 1
        if job.name == 'x' then stray = 'left' end
        local names = '' for name in pairs(parts) do names = names .. name end parts.a = nil
        slurm.log_user('%d %d %s %s', count, slurm.seen, tostring(stray), names) return 0";
    let site = site("");
    let host = Host::new(&site, MIDDLE, script(body), ScriptOptions::default());
    submit(&host, "-J x");
    let elsewhere = std::thread::scope(|scope| scope.spawn(|| submit(&host, "").1).join().unwrap());
    assert_eq!(elsewhere.messages, ["1 1 nil abc"]);
    assert_eq!(submit(&host, "").1, elsewhere);
}

#[test]
fn a_request_that_is_stopped_does_not_harm_the_next() {
    let body = "while job.name == 'x' do slurm.user_msg(('x'):rep(1e6)) end return 0";
    let site = site("");
    let host = Host::new(&site, MIDDLE, script(body), ScriptOptions::default());
    assert!(matches!(
        submit(&host, "-J x").1.end,
        End::Stopped(LuaError { fault: LuaFault::Memory { .. }, .. })
    ));
    assert_eq!(submit(&host, "").1.end, End::Admitted);
}

#[test]
fn the_lua_version_is_unchecked_only_where_it_changes_the_answer() {
    let (gres, message) =
        ("job.gres = 'gpu:' .. job.min_cpus return 0", "slurm.log_user('' .. uid) return 0");
    assert!(run(MIDDLE, gres, "").unchecked[0].to_string().contains("taken to be 5.1"));
    assert!(run(MIDDLE, message, "").unchecked.is_empty());
    let (job, run) = submit(&Host::new(&site(""), MIDDLE, script(gres), with_stubs("lua = '5.3'")), "");
    assert_eq!((job.tres_per_node.as_deref(), run.unchecked.len()), (Some("gres/gpu:1.0"), 0));
}

#[test]
fn a_qos_that_sfit_cannot_know_is_not_taken_for_nil() {
    let site = site("AccountingStorageType=accounting_storage/slurmdbd");
    let body = "pcall(function() job.account = job.default_qos end) return 0";
    let End::Stopped(failure) =
        submit(&Host::new(&site, MIDDLE, script(body), ScriptOptions::default()), "").1.end
    else {
        panic!()
    };
    assert_eq!(
        failure.fault.advice().unwrap(),
        r#"add to the stubs file: job_desc = { default_qos = "its value" }; `sfit stubs` lists all that it needs"#
    );
    let options = with_stubs("job_desc = { default_qos = function(user) return user .. '-lab' end }");
    assert_eq!(submit(&Host::new(&site, MIDDLE, script(body), options), "").0.account.unwrap(), "alice-lab");
}

#[test]
fn a_script_that_a_controller_would_not_load_says_why() {
    for (text, expected) in [
        ("function slurm_job_submit() end", "x.lua: the script must define `slurm_job_modify`"),
        ("return slurm.ERROR", "x.lua: the script returns -1 as it loads"),
        ("#!/usr/bin/lua\nif then", "x.lua:2: unexpected symbol near 'then'"),
    ] {
        let end =
            submit(&Host::new(&site(""), MIDDLE, LuaFile::new("x.lua", text), ScriptOptions::default()), "")
                .1
                .end;
        assert!(matches!(&end, End::NotLoaded(failure) if failure.to_string() == expected), "{end:?}");
    }
}

#[test]
fn a_script_may_take_the_names_of_the_library_for_its_own() {
    let body = "print, table, math, type = slurm.log_info, 1, 2, 3 print('%s', job.min_cpus / 2) return 0";
    let run = run(MIDDLE, body, "-n 4");
    assert_eq!((run.end, run.log), (End::Admitted, vec!["2".to_owned()]));
}

#[test]
fn the_slurm_table_can_be_walked() {
    let body = "local all = {} for name, value in pairs(slurm) do all[name] = value end
        all.log_user('%d %d %s', all.NO_VAL16, all.ERROR, tostring(all.to_json)) return 0";
    assert_eq!(run(MIDDLE, body, "").messages, ["65534 -1 nil"]);
}

#[test]
fn an_update_keeps_what_it_is_given() {
    let change = update(&["NumNodes=2-3".into(), "mail_type=2".into()], MIDDLE).unwrap();
    assert_eq!((change.min_nodes, change.max_nodes), (Some(2), Some(3)));
    assert_eq!(change.carried.number("mail_type"), Some(2));
}

#[test]
fn a_layer_below_can_supply_a_module() {
    let mut options = ScriptOptions::default();
    options.sandbox.modules.push(("sfit", Module(Arc::new(|lua| lua.pack("from Rust")))));
    let body = "slurm.log_user(require 'sfit') return 0";
    assert_eq!(submit(&Host::new(&site(""), MIDDLE, script(body), options), "").1.messages, ["from Rust"]);
}

#[test]
fn modify_sees_the_change_the_job_and_the_queue() {
    let desc = *request("-t 5 -J fold", MIDDLE).job(0).unwrap();
    let queued = QueuedJob { id: "7".into(), number: 7, user: alice(), desc, ..QueuedJob::default() };
    let site = Site {
        load: Some(Load { jobs: vec![queued.clone().into()], all_jobs: true, ..Load::default() }),
        ..site("")
    };
    let body = "slurm.log_user('%d %d %d %d %s', job.time_limit, job.min_cpus, old.time_limit, old.user_id, slurm.jobs['7'].name)
        return job.time_limit > old.time_limit and uid ~= 0 and slurm.ESLURM_ACCESS_DENIED or 0";
    let mut change = update(&["TimeLimit=1:00:00".into()], MIDDLE).unwrap();
    let run = Host::new(&site, MIDDLE, script(body), ScriptOptions::default()).modify(
        &mut change,
        &alice(),
        &queued,
    );
    assert_eq!(run.messages, ["60 4294967294 5 2001 fold"]);
    assert_eq!(run.end.error().unwrap(), "Access/permission denied");
    assert!(
        update(&["TimeLimt=1".into()], MIDDLE)
            .unwrap_err()
            .to_string()
            .ends_with("did you mean `TimeLimit`?")
    );
}

#[test]
fn on_the_cluster_at_hand_an_answer_that_rests_on_a_stub_says_so() {
    let body = "if job.name == 'x' then io.popen('id') end return 0";
    let doubts = |source, args| {
        let mut site = site("");
        site.origin.source = source;
        submit(&Host::new(&site, MIDDLE, script(body), with_stubs("commands = { id = '' }")), args)
            .1
            .unchecked
    };
    assert_eq!(doubts(crate::site::SiteSource::Cached, "-J x"), [crate::model::Doubt::Stubs]);
    assert_eq!(doubts(crate::site::SiteSource::Cached, ""), []);
    assert_eq!(doubts(crate::site::SiteSource::Files, "-J x"), []);
}

#[test]
fn a_rare_error_is_shown_by_its_name() {
    let error = |name| run(MIDDLE, &format!("return slurm.{name}"), "").end.error().unwrap().clone();
    assert_eq!(error("ESLURM_INVALID_QOS"), "Invalid qos specification");
    assert_eq!(error("ESLURM_TRIGGER_DUP"), "ESLURM_TRIGGER_DUP");
}
