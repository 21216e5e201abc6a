use super::*;
use crate::job::{Memory, TimeLimit};

#[test]
fn the_command_line_overrides_variables_which_override_the_script() {
    let partition = |line| request(line, "#SBATCH -p script").job(0).unwrap().partition.unwrap();
    assert_eq!(partition(""), "script");
    assert_eq!(partition("SBATCH_PARTITION=env"), "env");
    assert_eq!(partition("SBATCH_PARTITION=env --part line"), "line");
    assert!(!request("SBATCH_OVERCOMMIT=no", "#SBATCH -O").job(0).unwrap().flags.overcommit);
}

#[test]
fn each_option_knows_its_place() {
    let request = request("SBATCH_QOS=q -Hn 4 job.sh -N 2", "#SBATCH -c2 --mem \"8G\" # why");
    assert_eq!(request.place(0, Opt::Ntasks), Some(TypedAt::Arguments(0..2)));
    assert_eq!(request.place(0, Opt::Qos), Some(TypedAt::Variable("SBATCH_QOS".into())));
    assert_eq!(request.place(0, Opt::Mem), Some(TypedAt::Script { line: 2, column: 13, span: 22..32 }));
    assert_eq!((request.operand(), request.place(0, Opt::Nodes)), (Some(2), None));
}

#[test]
fn the_operand_is_the_first_word_that_no_option_takes() {
    let cases = [
        ("-J a b", Some(2)),
        ("--exclusive b", Some(1)),
        ("-n1 : -n2 b", Some(3)),
        ("-- -b", Some(1)),
        ("-J b", None),
    ];
    for (line, expected) in cases {
        assert_eq!(operand(Command::Sbatch, &words(line), &NEW.into()), expected, "{line}");
    }
    let widths = ["-Hn", "-n4", "--mem", "--mem=1", "--nice", "job.sh"]
        .map(|word| option_width(Command::Sbatch, word, NEW));
    assert_eq!(widths, [Some(2), Some(1), Some(2), Some(1), Some(1), None]);
}

#[test]
fn releases_derive_different_counts() {
    let counts = |line, release| {
        let job = Request::read(submission(line, ""), release).job(0).unwrap();
        (job.min_nodes, job.num_tasks.get(), job.min_cpus)
    };
    assert_eq!(counts("-N2 --ntasks-per-node=4", OLD), (Some(2), Some(8), Some(8)));
    assert_eq!(counts("-N2 --ntasks-per-node=4", NEW), (Some(2), None, Some(8)));
    assert_eq!(counts("-n5 --ntasks-per-node=4", OLD), (None, Some(5), Some(5)));
    assert_eq!(counts("-n5 --ntasks-per-node=4", NEW), (Some(2), Some(5), Some(5)));
    assert_eq!(counts("-N2 --hint=nomultithread -c3", NEW), (Some(2), Some(2), Some(6)));
    assert_eq!(counts("-w n[1-3] -n8 -O", NEW), (Some(3), Some(8), Some(3)));
}

#[test]
fn components_share_some_options_and_not_others() {
    let request = request("-A lab", "#SBATCH -n2 -t 5 --mem=1G\n#SBATCH hetjob\n#SBATCH -c4");
    let second = request.job(1).unwrap();
    assert_eq!(request.components(), 2);
    assert_eq!((second.num_tasks.get(), second.cpus_per_task.get()), (None, Some(4)));
    assert_eq!(
        (second.time_limit, second.pn_min_memory),
        (Some(TimeLimit::Minutes(5)), Some(Memory::PerNode(1024)))
    );
    assert_eq!(super::request("--hint=nomultithread : -n1", "").job(1).unwrap().threads_per_core, Some(1));
    assert_eq!(second.account.as_deref(), Some("lab"));
}

#[test]
fn salloc_and_srun_have_their_own_options_and_variables() {
    let read =
        |command, line| Request::read(Submission { command, ..submission(line, "#SBATCH -n9") }, NEW).job(0);
    let tasks = |command, line| read(command, line).unwrap().num_tasks.get();
    assert_eq!(tasks(Command::Srun, "SLURM_NTASKS=3 --pty bash"), Some(3));
    assert_eq!(tasks(Command::Salloc, "SLURM_NTASKS=3 --no-shell"), None);
    assert_eq!(read(Command::Salloc, "--array=1-2").unwrap_err().what.code(), "unknown-option");
}

#[test]
fn an_unknown_option_is_an_error_unless_a_plugin_may_have_it() {
    let read = |plugins| {
        Request::read(
            submission("--container-image ubuntu -n2 job.sh", ""),
            Dialect { release: NEW, plugins },
        )
    };
    assert_eq!(read(Plugins::None).job(0).unwrap_err().what.code(), "unknown-option");
    assert!(read(Plugins::Known(["other".to_owned()].into())).job(0).is_err());
    for plugins in [Plugins::Unknown, Plugins::Known(["container-image=".to_owned()].into())] {
        let request = read(plugins);
        assert_eq!(
            (request.job(0).unwrap().min_cpus, request.operand(), request.unseen().len()),
            (Some(2), Some(3), 1)
        );
    }
}

#[test]
fn a_script_need_not_be_utf_8() {
    let script = Some(b"#!/bin/sh\n# caf\xe9\n#SBATCH -n 3 -J caf\xe9\n".to_vec());
    assert_eq!(
        Request::read(Submission { script, ..Submission::default() }, NEW).job(0).unwrap().min_cpus,
        Some(3)
    );
}

#[test]
fn what_is_too_large_is_refused_as_that() {
    let fault = |line: &str, header: &str| request(line, header).job(0).unwrap_err().what;
    assert_eq!(
        fault("", &format!("#SBATCH -J {}", "x".repeat(1 << 20))),
        Fault::TooLarge(InputLimit::Directive)
    );
    assert_eq!(fault("", &"#SBATCH -H\n".repeat(20_001)), Fault::TooLarge(InputLimit::Words));
    assert_eq!(fault(&"-H ".repeat(20_001), ""), Fault::TooLarge(InputLimit::Words));
    let gres = |entries| format!("--gres={}", vec!["a:1"; entries].join(","));
    assert_eq!(fault(&gres(65), ""), Fault::TooLarge(InputLimit::Entries));
    assert!(request(&gres(64), "").job(0).is_ok());
    assert_eq!(fault(&": ".repeat(128), ""), Fault::TooLarge(InputLimit::Components));
    let script = Some(vec![b'#'; MAX_SCRIPT_BYTES + 1]);
    assert!(
        Request::read(Submission { script, ..Submission::default() }, NEW)
            .job(0)
            .unwrap_err()
            .what
            .is_own_limit()
    );
}

#[test]
fn bad_json_names_its_key() {
    let said = |json: &str| JsonRequest::parse(json).unwrap_err().to_string();
    assert_eq!(said(r#"{"arg": []}"#), "a request has no key `arg`; did you mean `args`?");
    assert_eq!(said(r#"{"args": ["-n", 4]}"#), "`args` must be a list of strings");
    assert_eq!(said(r#"{"command": "srun", "script": ""}"#), "srun takes no `script`");
    assert_eq!(said(r#"{"job": {}, "args": []}"#), "`args` does not go with slurmrestd's `job`");
    let zeros = vec!["0"; 200_000].join(",");
    assert_eq!(
        said(&format!(r#"{{"job": {{"a": [{zeros}]}}}}"#)),
        "the request has more than the 200000 values that sfit reads"
    );
    assert!(JsonRequest::parse(&format!(r#"{{"script": "\"{zeros},"}}"#)).is_ok());
    assert_eq!(said("[]"), "a request must be a JSON object");
}
