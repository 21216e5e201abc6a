//! Users' text stays text, and a reader may leave.

use std::fs;
use std::process::{Command, Stdio};

use crate::cluster::Mock;
use crate::{root, sfit, site};

/// Clears the screen in two ways, rings the bell, and writes from right to left.
const ODD: &str = "\u{9b}2J\x1b[2J\x07\u{202e}";

/// A cluster and files in which `@` stands for this text.
fn files_with(odd: &str) -> Mock {
    let mock = Mock::new("busy/snapshot-24.11", "");
    let write = |name: &str, text: &str| {
        fs::write(mock.path(&name.replace('@', odd)), text.replace('@', odd)).unwrap()
    };
    write("@.sh", "#!/bin/sh\n#SBATCH -J $a@ --mem=64G\nsrun -n99 @\n#SBATCH -p @\n");
    write("bad@.sh", "#!/bin/sh\n#SBATCH --@\n");
    write(
        "@.conf",
        "MaxMemPerCPU=9\nDefMemPerCPU=99\nNodeName=n@ Features=@\nPartitionName=@ Nodes=ALL Default=YES\n",
    );
    write("bad.conf", "NodeName=n CPUs=@\n");
    write(
        "@.jsonl",
        "{\"id\": \"\\u001b[2J\\u009b\", \"user\": \"\\u0007\", \"args\": [\"-J\\u0007\"]}\n@\n",
    );
    write("@.txt", "JobID|User|Account|ReqTRES|SubmitLine\n1|@|@|cpu=1,node=1|sbatch -J @ x\n2|a|b|@|\n");
    write("@.lua", "sfit.rule('odd', function() print('@') sfit.warn('@') sfit.refuse('@') end)");
    write("bad.lua", "error('@')");
    write(
        "submit@.lua",
        "function slurm_job_submit(job) job.comment = '@' slurm.log_user('@') slurm.log_info('@') error('@') end
         function slurm_job_modify() end",
    );
    write("@_test.lua", "test('@', function() print('@') expect('@', 1) end)");
    fs::create_dir(mock.path("queue")).unwrap();
    for name in ["config.txt", "nodes.txt", "partitions.txt", "jobs.txt"] {
        let text = fs::read_to_string(site("story-queue-order/snapshot-24.11").join(name)).unwrap();
        let marked = ["JobName=", "UserId=", "Reason=", "Partition=", "PartitionName=", "Partitions="];
        write(
            &format!("queue/{name}"),
            &marked.iter().fold(text, |text, key| text.replace(key, &format!("{key}@"))),
        );
    }
    mock
}

/// Each of these prints some of that text.
const COMMANDS: [&str; 25] = [
    "check --site demo @.sh",
    "check --site demo --format json @.sh",
    "check --site demo --format args @.sh",
    "check --site @.conf --mem=9T",
    "check --site bad.conf",
    "check --site demo absent@",
    "check --site demo --policy ./@.lua",
    "check --site demo --policy ./bad.lua",
    "check --site demo --job-submit submit@.lua",
    "check --site demo --slurm @",
    "lint @.sh bad@.sh",
    "filter --site demo @.jsonl",
    "filter --@",
    "sbatch --site demo --policy ./@.lua @.sh",
    "sbatch --site bad.conf @.sh",
    "rules @",
    "test --site demo --coverage --policy ./@.lua @_test.lua",
    "replay --site demo --policy ./@.lua @.txt",
    "replay --site demo --policy ./@.lua @.jsonl",
    "snapshot saved@",
    "doctor --site @.conf",
    "doctor --site demo --job-submit submit@.lua",
    "why 3 --site queue",
    "why @ --site queue",
    "@",
];

#[test]
fn no_command_prints_a_control_character_raw() {
    let mock = files_with(ODD);
    let is_faulty = |line: &&str| {
        // Escapes are stripped on the way to a pipe, so sfit is told to write as for a terminal.
        let output = mock.sfit(&line.replace('@', ODD)).env("CLICOLOR_FORCE", "1").output().unwrap();
        let shown = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let is_faulty = !shown.contains("2J")
            || shown.contains("\x1b[2J")
            || shown.contains(['\u{9b}', '\x07', '\u{202e}']);
        is_faulty.then(|| eprintln!("{line}: {shown:?}")).is_some()
    };
    assert_eq!(COMMANDS.into_iter().filter(is_faulty).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    let mock = files_with("plain");
    fs::write(mock.path("one.jsonl"), "{}").unwrap();
    let policies = format!("test '{}'", root().join("policies/require-time_test.lua").display());
    for line in [
        "check --site demo",
        "check --site demo --format json",
        "check --site demo --format args",
        "lint plain.sh",
        "filter --site demo one.jsonl",
        "replay --site demo one.jsonl",
        "rules",
        &policies,
        "snapshot saved --replace",
        "doctor --site demo",
        "why 3 --site queue",
        "completions bash",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let closed = mock.sfit(line).stdout(writer).output().unwrap();
        let open = mock.sfit(line).stdout(Stdio::null()).output().unwrap();
        assert_eq!(closed, open, "{line}");
        assert!(matches!(closed.status.code(), Some(0 | 1)), "{line}: {closed:?}");
    }
}

#[test]
fn a_shell_reads_back_the_words_that_were_typed() {
    let values =
        ["it's", "$(id) `id` $HOME", "a;b|c&d>e", "* ~ {a,b} !! #", "\"\\", "two\nlines\t'\\", ODD, "é", ""];
    for value in values {
        let output = sfit("check --site demo --format args --comment").arg(value).output().unwrap();
        let line = format!("printf '%s\\0' {}", String::from_utf8(output.stdout).unwrap());
        let read = Command::new("bash").args(["-c", &line]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(read).unwrap(), format!("--comment\0{value}\0"));
    }
}
