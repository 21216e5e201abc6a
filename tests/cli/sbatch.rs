//! `sfit sbatch`, in front of a script that plays sbatch.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::cluster::Mock;
use crate::{feed, seen, site};

/// Saves each call's words, input and environment, runs the file `answer`, and by default queues the job.
const SBATCH: &str = r#"
[ "$1" = --help ] && { echo 'Usage: sbatch'; exit; }
cd "$HOME"; echo >> runs; run=$(wc -l < runs)
printf '%s\0' "$@" > words-$run; env > env-$run
case " $* " in *" --wrap"*|*.sh\ *) ;; *" /dev/stdin "*) cat /dev/stdin > input-$run ;; *) cat > input-$run ;; esac
queue() { echo >> queued; }
refuse() { echo "sbatch: error: Batch job submission failed: $1" >&2; exit 1; }
. ./answer
queue; echo "Submitted batch job 4$run"
"#;

const NO_NODES: &str = "refuse 'Requested node configuration is not available'";
/// Refused as written, blocked as written, and blocked beyond any adjustment.
const REFUSED: &str = "-n 64 --mem=8G";
const BLOCKED: &str = "-N 2 -n 7 --mem=20G";
const HOPELESS: &str = "-t 30-0";

struct Login(Mock);

impl Login {
    /// With story-memory-per-cpu as the site, and no controller to ask.
    fn new(answer: &str) -> Self {
        let login = Self::on_cluster(answer);
        fs::remove_file(login.0.path("bin/scontrol")).unwrap();
        let conf = fs::read_to_string(site("story-memory-per-cpu/slurm.conf")).unwrap();
        login.write("slurm.conf", conf.replace("EnforcePartLimits=ANY", "EnforcePartLimits=NO"));
        login
    }

    fn on_cluster(answer: &str) -> Self {
        let login = Self(Mock::new("busy/snapshot-24.11", ""));
        login.0.command("sbatch", SBATCH);
        login.write("answer", answer);
        login
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.0.path(name), text).unwrap();
    }

    fn configure(&self, more: &str) {
        self.write("slurm.conf", [&self.read("slurm.conf"), more.as_bytes()].concat());
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path(name)).unwrap_or_default()
    }

    fn sbatch(&self, line: &str) -> Command {
        let mut command = self.0.sfit(&format!("sbatch {line}"));
        if self.0.path("slurm.conf").exists() {
            command.env("SFIT_SITE", "slurm.conf").env("SFIT_SLURM", "24.11");
        }
        command.stdin(Stdio::null());
        command
    }

    fn wrap(&self, options: &str) -> Command {
        self.sbatch(&format!("{options} --wrap true"))
    }

    /// The words of each run of sbatch.
    fn runs(&self) -> Vec<String> {
        let words = |run| self.read(&format!("words-{run}")).escape_ascii().to_string().replace("\\x00", " ");
        (1..=self.read("runs").len()).map(|run| words(run).trim_end().to_owned()).collect()
    }

    fn queued(&self) -> usize {
        self.read("queued").len()
    }

    fn log(&self) -> Vec<Value> {
        let text = String::from_utf8(self.read(".local/state/sfit/sbatch.log")).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn a_good_request_goes_through_in_silence() {
    let login = Login::new("");
    assert_eq!(seen(&mut login.wrap("-n 2")), "Submitted batch job 41\n[exit 0]\n");
    assert_eq!(login.runs(), ["-n 2 --wrap true"]);
    assert!(login.log().is_empty());
}

#[test]
fn an_adjustment_is_made_told_and_logged() {
    let login = Login::new("");
    insta::assert_snapshot!(seen(&mut login.wrap(&format!("-J align {REFUSED}"))));
    assert_eq!(login.runs(), ["-J align -n 64 --mem=8G --wrap true --mincpus=2"]);
    let [entry] = &login.log()[..] else { panic!("not one entry") };
    assert_eq!(
        [&entry["job"], &entry["name"], &entry["adjustments"][0]["option"]],
        ["41", "align", "--mincpus"]
    );
    let log = fs::metadata(login.0.path(".local/state/sfit/sbatch.log")).unwrap();
    assert_eq!(log.permissions().mode() & 0o077, 0);
    assert_eq!(stderr(&login.wrap(&format!("--quiet {REFUSED}")).output().unwrap()), "");
}

#[test]
fn the_log_is_bounded() {
    let login = Login::new("");
    fs::create_dir_all(login.0.path(".local/state/sfit")).unwrap();
    login.write(".local/state/sfit/sbatch.log", vec![b'\n'; 1 << 20]);
    for _ in 0..2 {
        assert!(login.wrap(REFUSED).output().unwrap().status.success());
    }
    assert_eq!(login.log()[0]["job"], "42");
    assert!(
        String::from_utf8(login.read(".local/state/sfit/sbatch.log.1")).unwrap().contains(r#""job":"41""#)
    );
}

#[test]
fn bytes_reach_sbatch_unchanged_from_every_source() {
    let script = b"#!/bin/sh\n# caf\xe9\n#SBATCH -n 64 --mem=8G\necho \xff\xfe".repeat(4000);
    let odd = [&b"--comment=\xe9"[..], b"-J", b"\xe8", b"-o", b"\xe7"].map(OsStr::from_bytes);
    for (source, after) in
        [("", ""), ("/dev/stdin --now", " /dev/stdin --now \\xfd"), ("job.sh -n", " job.sh -n \\xfd")]
    {
        let login = Login::new("");
        login.write("job.sh", &script);
        let mut command = login.sbatch("");
        command
            .args(odd)
            .args(source.split_whitespace())
            .args((!source.is_empty()).then(|| OsStr::from_bytes(b"\xfd")));
        assert!(feed(&mut command, &script).status.success());
        assert_eq!(login.runs(), [format!("--comment=\\xe9 -J \\xe8 -o \\xe7 --mincpus=2{after}")]);
        assert!(login.read(if source.contains("job.sh") { "job.sh" } else { "input-1" }) == script);
    }
}

#[test]
fn the_script_is_looked_for_where_sbatch_looks() {
    let login = Login::new("");
    fs::create_dir(login.0.path("work")).unwrap();
    login.write("job.sh", "#!/bin/sh\ntrue\n");
    login.write("work/job.sh", "#!/bin/sh\n#SBATCH -n 64 --mem=8G\ntrue\n");
    for line in ["-D work job.sh", "-D work ./job.sh", "missing.sh"] {
        login.sbatch(line).output().unwrap();
    }
    assert_eq!(login.runs(), ["-D work --mincpus=2 job.sh", "-D work ./job.sh", "missing.sh"]);
}

#[test]
fn a_predicted_refusal_is_left_to_slurm_and_explained() {
    let login = Login::new(NO_NODES);
    insta::assert_snapshot!(seen(&mut login.wrap("--mem=200G")));
    assert_eq!(login.runs(), ["--mem=200G --wrap true"]);
    assert_eq!(seen(&mut Login::new("").wrap("--mem=200G")), "Submitted batch job 41\n[exit 0]\n");
}

#[test]
fn after_a_resource_error_the_original_goes_in_and_no_failure_shows() {
    let login = Login::new(&format!("[ $run = 2 ] || {{ echo 'sbatch: error: why' >&2; {NO_NODES}; }}"));
    let output = feed(&mut login.sbatch(REFUSED), "#!/bin/sh\ntrue\n");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"Submitted batch job 42\n"[..]));
    assert!(!stderr(&output).contains("error") && !stderr(&output).contains("failed"), "{}", stderr(&output));
    assert_eq!(login.runs(), ["-n 64 --mem=8G --mincpus=2", "-n 64 --mem=8G"]);
    assert_eq!((login.queued(), login.read("input-2")), (1, b"#!/bin/sh\ntrue\n".into()));
    let outcomes: Vec<_> = login.log().iter().map(|entry| entry["outcome"].clone()).collect();
    assert_eq!(outcomes, ["refused", "submitted"]);
}

#[test]
fn when_both_are_refused_slurms_error_shows_once() {
    insta::assert_snapshot!(seen(&mut Login::new(NO_NODES).wrap(REFUSED)));
}

#[test]
fn an_original_that_would_never_start_does_not_go_in() {
    let login = Login::new(NO_NODES);
    insta::assert_snapshot!(seen(&mut login.wrap(BLOCKED)));
    assert_eq!(login.runs().len(), 1);
}

#[test]
fn nothing_else_is_tried_again() {
    let resource_error =
        "echo 'sbatch: error: Batch job submission failed: Requested node configuration is not available'";
    for (options, answer, status) in [
        ("", "queue; refuse 'Socket timed out on send/recv operation'".to_owned(), 1),
        ("", format!("queue; {resource_error} >&2; refuse 'Socket timed out on send/recv operation'"), 1),
        ("--wait", "queue; echo 'Submitted batch job 41'; exit 7".to_owned(), 7),
        ("--wait", format!("queue; echo 41; {NO_NODES}"), 1),
        ("--wait --quiet", "queue; exit 1".to_owned(), 1),
        ("", "queue; refuse 'Invalid account or account/partition combination specified'".to_owned(), 1),
    ] {
        let login = Login::new(&answer);
        let output = login.wrap(&format!("{options} {REFUSED}")).output().unwrap();
        assert_eq!(
            (output.status.code(), login.runs().len(), login.queued()),
            (Some(status), 1, 1),
            "{answer}"
        );
        assert_eq!(stderr(&output).contains("Socket timed out"), answer.contains("Socket"));
    }
}

#[test]
fn a_job_that_is_sure_never_to_start_is_stopped() {
    let login = Login::new("");
    insta::assert_snapshot!(seen(&mut login.wrap(HOPELESS)));
    assert_eq!((login.runs().len(), &login.log()[0]["outcome"]), (0, &"stopped".into()));

    let output = login.wrap(HOPELESS).env("SFIT_STOP", "never").output().unwrap();
    assert!(output.status.success() && stderr(&output).contains("may never start"));
    assert_eq!([&login.log()[1]["job"], &login.log()[1]["verdict"]], ["41", "blocked"]);
}

#[test]
fn a_job_that_is_meant_to_wait_is_never_stopped() {
    let login = Login::new("");
    login.configure("PartitionName=off Nodes=o[0001-0008] State=DOWN\n");
    let delays = [
        "--hold",
        "-d afterok:1",
        "--begin=now+1hour",
        "--reservation=r",
        "-p off",
        "-p off,serial",
        "--test-only",
    ];
    for delay in delays {
        assert!(
            login.wrap(&format!("--stop=likely {delay} {HOPELESS}")).output().unwrap().status.success(),
            "{delay}"
        );
    }
    assert_eq!(login.runs().len(), delays.len());
    assert_eq!(stderr(&login.wrap("--hold").output().unwrap()), "");
}

#[test]
fn only_what_could_save_a_job_makes_its_block_unsure() {
    let login = Login::new("");
    login.configure("PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n");
    assert_eq!(login.wrap(HOPELESS).output().unwrap().status.code(), Some(1));
    login.configure("JobSubmitPlugins=lua\n");
    assert_eq!(login.wrap(HOPELESS).output().unwrap().status.code(), Some(0));
    assert_eq!(login.wrap(HOPELESS).env("SFIT_STOP", "likely").output().unwrap().status.code(), Some(1));
}

#[test]
fn a_block_is_confirmed_with_the_controller() {
    let login = Login::on_cluster("");
    let submit = || login.wrap("-t 400-0").output().unwrap().status.code();
    let limited = |time| {
        format!(
            "[ $thing = partitions ] && {{ sed 's/MaxTime=[^ ]*/MaxTime={time}/' \"$RECORDED/$thing.txt\"; exit; }}; :"
        )
    };
    let lax = "[ $thing = config ] && { sed 's/^\\(EnforcePartLimits *=\\).*/\\1 NO/' \"$RECORDED/$thing.txt\"; exit; }\n";
    login.write("hook", lax.to_owned() + &limited("01:00:00"));
    assert_eq!([submit(), submit()], [Some(1); 2]);
    // The cache alone is not enough.
    login.write("hook", "exit 1");
    assert_eq!(submit(), Some(0));
    login.write("hook", limited("UNLIMITED"));
    assert_eq!((submit(), login.queued()), (Some(0), 2));
}

#[test]
fn what_sfit_cannot_check_goes_through_with_one_line() {
    let cases = [
        ("SFIT_SITE", "nowhere"),
        ("SFIT_SLURM", "new"),
        ("SFIT_JOB_SUBMIT", "none.lua"),
        ("SBATCH_CLUSTERS", "far"),
    ];
    let mut shown = String::new();
    for (name, value) in cases {
        let login = Login::new("");
        let output = feed(login.sbatch(REFUSED).env(name, value), "#!/bin/sh\ntrue\n");
        assert_eq!((output.status.code(), login.runs()), (Some(0), vec![REFUSED.to_owned()]));
        assert_eq!(login.read("input-1"), b"#!/bin/sh\ntrue\n");
        shown += &stderr(&output);
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn a_home_that_cannot_be_written_costs_no_job() {
    let login = Login::new("");
    login.write(".local", "not a folder");
    assert_eq!(login.wrap(REFUSED).output().unwrap().stdout, b"Submitted batch job 41\n");
}

#[test]
fn quoted_text_is_not_mistaken_for_sbatchs_own() {
    let login = Login::new("");
    let mut command = login.sbatch("--stop=never");
    let script = "#!/bin/sh\n#SBATCH -t 99-0 # submission failed, Submitted batch job 9\ntrue\n";
    let shown = stderr(&feed(&mut command, script));
    assert!(
        shown.contains("99-0")
            && !shown.contains("submission failed")
            && !shown.contains("Submitted batch job")
    );
}

#[test]
fn the_link_never_finds_itself() {
    let login = Login::new("");
    let own = env!("CARGO_BIN_EXE_sfit");
    let folders = ["link", "again", "wrapper", "bin"].map(|name| login.0.path(name));
    for folder in &folders[..3] {
        fs::create_dir(folder).unwrap();
    }
    for folder in &folders[..2] {
        symlink(own, folder.join("sbatch")).unwrap();
    }
    login.0.command("../wrapper/sbatch", &format!("exec '{own}' sbatch \"$@\""));
    let link = |folders: &[_]| {
        let model = login.sbatch("");
        let mut command = Command::new(login.0.path("link/sbatch"));
        command.env_clear().envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let path = std::env::join_paths([folders, &["/usr/bin".into()]].concat()).unwrap();
        command.env("PATH", path).current_dir(login.0.path("")).args(["-n64", "--mem=8G", "--wrap=true"]);
        command
    };
    assert_eq!(link(&folders).output().unwrap().stdout, b"Submitted batch job 41\n");
    assert_eq!(login.runs(), ["-n64 --mem=8G --wrap=true --mincpus=2"]);
    let alone = link(&folders[..2]).env("PATH", &folders[0]).output().unwrap();
    assert!(stderr(&alone).contains("the real `sbatch` is not on PATH"));
}

/// sfit, once the sbatch under it has queued a job and waits.
fn waiting(login: &Login, options: &str) -> (Child, impl BufRead + use<>) {
    let mut sfit = login
        .wrap(&format!("--wait {options}"))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut out, mut line) = (BufReader::new(sfit.stdout.take().unwrap()), String::new());
    out.read_line(&mut line).unwrap();
    assert_eq!(line, "41\n");
    (sfit, out)
}

#[test]
fn signals_reach_sbatch_and_its_end_is_sfits() {
    for options in ["-n 1", REFUSED] {
        let login =
            Login::new("trap 'echo caught; exit 9' USR1; queue; echo 41; while sleep 0.05; do :; done");
        let (mut sfit, out) = waiting(&login, options);
        kill_process(Pid::from_child(&sfit), Signal::USR1).unwrap();
        assert_eq!(
            (out.lines().next().unwrap().unwrap(), sfit.wait().unwrap().code()),
            ("caught".into(), Some(9))
        );

        for signal in [Signal::TERM, Signal::KILL] {
            let login = Login::new("queue; echo $$ > pid; echo 41; exec sleep 600");
            let (mut sfit, _) = waiting(&login, options);
            kill_process(Pid::from_child(&sfit), signal).unwrap();
            assert_eq!((sfit.wait().unwrap().signal(), login.queued()), (Some(signal.as_raw()), 1));
            let stat = format!("/proc/{}/stat", String::from_utf8(login.read("pid")).unwrap().trim());
            let has_ended = |_| {
                std::thread::sleep(std::time::Duration::from_millis(10));
                !fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z"))
            };
            assert!((0..6000).any(has_ended), "sbatch outlives sfit");
        }
    }
}

#[test]
fn help_and_bad_options_do_not_wait_for_a_script() {
    let login = Login::new("");
    login.0.command("sbatch", "echo \"real $*\"");
    for word in ["--version", "--bogus"] {
        let mut sfit = login.sbatch(word).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let _open = sfit.stdin.take();
        assert_eq!(sfit.wait_with_output().unwrap().stdout, format!("real {word}\n").as_bytes());
    }
    assert!(seen(&mut login.sbatch("--help")).contains("--stop"));
}

#[test]
fn a_policy_can_stop_a_job_and_one_that_does_not_load_is_an_error() {
    let login = Login::new("");
    insta::assert_snapshot!(seen(&mut login.wrap("--policy require-time")));
    login.write("broken.lua", "sfit.rule(");
    for site in ["slurm.conf", "nowhere"] {
        let output = login.wrap("--policy broken.lua").env("SFIT_SITE", site).output().unwrap();
        assert!(output.status.code() == Some(2) && stderr(&output).contains("broken.lua:1"), "{output:?}");
    }
    assert!(login.runs().is_empty());

    login.write("faulty.lua", "sfit.rule('faulty', function(job) return job.time + 1 end)");
    assert!(stderr(&login.wrap("--policy faulty.lua").output().unwrap()).contains("not checked"));
    assert!(
        stderr(&login.wrap("--policy require-time --stop never").output().unwrap())
            .contains("breaks a policy")
    );
    assert_eq!(login.queued(), 2);
}

#[test]
fn a_bad_value_for_sfit_stop_is_answered_with_the_good_ones() {
    let output = Login::new("").wrap("").env("SFIT_STOP", "no").output().unwrap();
    assert!(output.status.success());
    assert!(stderr(&output).contains("never, sure, likely"), "{}", stderr(&output));
}

#[test]
fn a_removal_is_set_apart_from_the_other_changes() {
    let login = Login::new("");
    login.write("p.lua", "sfit.rule('a', function(job) job.mem_per_cpu = 100 end)");
    let said = stderr(&login.wrap("--policy p.lua --mem=1G").output().unwrap());
    assert!(said.contains("without --mem, --mem-per-cpu=100M"), "{said}");
}
