//! `sfit sbatch`, in front of a script that plays sbatch.

mod course;
mod surroundings;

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
cd "$HOME"
[ "$1" = --test-only ] && { echo >> tests; . ./test-answer; exit; }
echo >> runs; run=$(wc -l < runs)
printf '%s\0' "$@" > words-$run; env > env-$run
case " $* " in *" --wrap"*|*.sh\ *) ;; *" /dev/stdin "*) cat /dev/stdin > input-$run ;; *) cat > input-$run ;; esac
queue() { echo >> queued; }
refuse() { echo "sbatch: error: Batch job submission failed: $1" >&2; exit 1; }
. ./answer
queue; echo "Submitted batch job 4$run"
"#;

const NO_NODES: &str = "refuse 'Requested node configuration is not available'";
/// Short-changed as written, refused as written, blocked as written, and blocked beyond any adjustment.
const SHORT: &str = "-N 1 -n 4 -c 2 --mem=12G";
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
        login.write("test-answer", lands_in("serial"));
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

/// What `sbatch --test-only` says.
fn lands_in(partition: &str) -> String {
    format!(
        "echo 'sbatch: Job 9 to start at 2027-01-01T00:00:00 using 1 processors on nodes n in partition {partition}' >&2"
    )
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
    insta::assert_snapshot!(seen(&mut login.wrap(&format!("-J align {SHORT}"))));
    assert_eq!(login.runs(), ["-J align -N 1 -n 4 -c 2 --mem=12G --wrap true --mincpus=3"]);
    let [entry] = &login.log()[..] else { panic!("not one entry") };
    assert_eq!(
        [&entry["job"], &entry["name"], &entry["adjustments"][0]["option"]],
        ["41", "align", "--mincpus"]
    );
    let log = fs::metadata(login.0.path(".local/state/sfit/sbatch.log")).unwrap();
    assert_eq!(log.permissions().mode() & 0o077, 0);
    assert_eq!(stderr(&login.wrap(&format!("--quiet {SHORT}")).output().unwrap()), "");
}

#[test]
fn the_log_is_bounded() {
    let login = Login::new("");
    fs::create_dir_all(login.0.path(".local/state/sfit")).unwrap();
    login.write(".local/state/sfit/sbatch.log", vec![b'\n'; 1 << 20]);
    for _ in 0..2 {
        assert!(login.wrap(SHORT).output().unwrap().status.success());
    }
    assert_eq!(login.log()[0]["job"], "42");
    assert!(
        String::from_utf8(login.read(".local/state/sfit/sbatch.log.1")).unwrap().contains(r#""job":"41""#)
    );
}

#[test]
fn bytes_reach_sbatch_unchanged_from_every_source() {
    let script = b"#!/bin/sh\n# caf\xe9\n#SBATCH -N 1 -n 4 -c 2 --mem=12G\necho \xff\xfe".repeat(4000);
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
        assert_eq!(login.runs(), [format!("--comment=\\xe9 -J \\xe8 -o \\xe7 --mincpus=3{after}")]);
        assert!(login.read(if source.contains("job.sh") { "job.sh" } else { "input-1" }) == script);
    }
}

#[test]
fn the_script_is_looked_for_where_sbatch_looks() {
    let login = Login::new("");
    fs::create_dir(login.0.path("work")).unwrap();
    login.write("job.sh", "#!/bin/sh\ntrue\n");
    login.write("work/job.sh", "#!/bin/sh\n#SBATCH -N 1 -n 4 -c 2 --mem=12G\ntrue\n");
    for line in ["-D work job.sh", "-D work ./job.sh", "missing.sh"] {
        login.sbatch(line).output().unwrap();
    }
    assert_eq!(login.runs(), ["-D work --mincpus=3 job.sh", "-D work ./job.sh", "missing.sh"]);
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
        let output = feed(login.sbatch(SHORT).env(name, value), "#!/bin/sh\ntrue\n");
        assert_eq!((output.status.code(), login.runs()), (Some(0), vec![SHORT.to_owned()]));
        assert_eq!(login.read("input-1"), b"#!/bin/sh\ntrue\n");
        shown += &stderr(&output);
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn a_home_that_cannot_be_written_costs_no_job() {
    let login = Login::new("");
    login.write(".local", "not a folder");
    assert_eq!(login.wrap(SHORT).output().unwrap().stdout, b"Submitted batch job 41\n");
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
        command.env("PATH", path).current_dir(login.0.path("")).args([
            "-N1",
            "-n4",
            "-c2",
            "--mem=12G",
            "--wrap=true",
        ]);
        command
    };
    assert_eq!(link(&folders).output().unwrap().stdout, b"Submitted batch job 41\n");
    assert_eq!(login.runs(), ["-N1 -n4 -c2 --mem=12G --wrap=true --mincpus=3"]);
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
    for options in ["-n 1", SHORT] {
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
