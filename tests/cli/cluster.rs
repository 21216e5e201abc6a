//! The cluster at hand, played by scripts that print a recorded snapshot.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::{json_lines, seen, sfit, site};

/// Logs its arguments, runs the file `hook`, and prints the recorded answer.
const SCONTROL: &str = r#"
echo "$*" >> "$HOME/calls"
for thing; do :; done
[ -z "$SCONTROL_JSON" ] && [ "$SLURM_TIME_FORMAT" != relative ] && [ "$LC_ALL" = C ] || { echo '{}'; exit; }
. "$HOME/hook"
[ "$thing" = reservations ] && echo 'No reservations in the system' || cat "$RECORDED/$thing.txt"
"#;

pub struct Mock(tempfile::TempDir);

impl Mock {
    pub fn new(recorded: &str, hook: &str) -> Self {
        let mock = Self(crate::folder(&[("hook", hook), ("calls", "")]));
        fs::create_dir(mock.path("bin")).unwrap();
        mock.command("scontrol", &format!("RECORDED='{}'{SCONTROL}", site(recorded).display()));
        mock.command("id", "echo 'uid=2001(alice) gid=2001(alice) groups=2001(alice)'");
        mock.command("sbatch", "printf 'Options provided by plugins:\\n      --container-image=IMAGE\\n'");
        mock
    }

    fn busy(hook: &str) -> Self {
        Self::new("busy/snapshot-24.11", hook)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A shell writes it, since a file that another test's child still holds open for writing cannot be run.
    pub fn command(&self, name: &str, body: &str) {
        let write = ["-c", "printf '#!/bin/sh\\n%s\\n' \"$1\" > \"$0\" && chmod +x \"$0\""];
        assert!(
            Command::new("/bin/sh")
                .args(write)
                .arg(self.path("bin").join(name))
                .arg(body)
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn sfit(&self, line: &str) -> Command {
        let mut command = sfit(line);
        let path = format!("{}:/usr/bin:/bin", self.path("bin").display());
        command.env("PATH", path).env("HOME", self.0.path()).current_dir(self.0.path());
        command
    }

    fn rounds(&self) -> usize {
        fs::read_to_string(self.path("calls")).unwrap().matches("show config").count()
    }

    fn cache_file(&self) -> PathBuf {
        let files = fs::read_dir(self.path(".cache/sfit")).unwrap().map(|entry| entry.unwrap().path());
        files.into_iter().find(|path| path.extension().is_none()).unwrap()
    }
}

fn verdict(command: &mut Command) -> String {
    let output = command.args(["--format", "json"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    json_lines(&output)[0]["verdict"].as_str().unwrap().to_owned()
}

#[test]
fn with_no_cluster_it_says_so() {
    insta::assert_snapshot!(seen(&mut sfit("check -n 1")));
}

#[test]
fn a_crowd_costs_one_round_of_queries() {
    let mock = Mock::busy("sleep 0.05");
    let crowd: Vec<_> =
        (0..12).map(|_| mock.sfit("check -n 2").stdout(Stdio::null()).spawn().unwrap()).collect();
    assert!(crowd.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(mock.rounds(), 1);
    assert!(!fs::read_to_string(mock.path("calls")).unwrap().contains("jobs"));
    assert_eq!(fs::metadata(mock.cache_file()).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_damaged_cache_is_rebuilt_and_another_cluster_has_its_own() {
    let mock = Mock::busy("");
    assert_eq!(verdict(&mut mock.sfit("check -c 32")), "runs");
    let saved = fs::read_to_string(mock.cache_file()).unwrap();
    fs::write(mock.cache_file(), saved.replace("CoresPerSocket=8", "CoresPerSocket=1")).unwrap();
    assert_eq!([(); 2].map(|()| verdict(&mut mock.sfit("check -c 32"))), ["runs"; 2]);
    assert_eq!(mock.rounds(), 2);
    verdict(mock.sfit("check").env("SLURM_CONF", "/etc/other/slurm.conf"));
    assert_eq!(mock.rounds(), 3);
}

#[test]
fn now_asks_afresh_and_adds_the_load() {
    let mock = Mock::busy("");
    assert_eq!(verdict(&mut mock.sfit("check -p gpu --gres=gpu:4")), "runs");
    assert_eq!(verdict(&mut mock.sfit("check --now -p gpu --gres=gpu:4")), "waits");
    assert_eq!(mock.rounds(), 2);
}

#[test]
fn the_callers_environment_does_not_change_what_is_read() {
    let variables = [("SCONTROL_JSON", "1"), ("SLURM_TIME_FORMAT", "relative"), ("LC_ALL", "de_DE.UTF-8")];
    assert_eq!(verdict(Mock::busy("").sfit("check -n 2").envs(variables)), "runs");
}

#[test]
fn a_controller_that_is_slow_or_down_gets_a_clear_message() {
    let slow = seen(&mut Mock::busy("exec sleep 20").sfit("check --controller-timeout 0.2"));
    let down =
        "echo 'slurm_load_ctl_conf error: Unable to contact slurm controller (connect failure)' >&2; exit 1";
    insta::assert_snapshot!(slow + &seen(&mut Mock::busy(down).sfit("check")));
}

#[test]
fn what_is_denied_is_unchecked_and_not_absent() {
    let mock = Mock::busy(
        "[ $thing != nodes ] || { echo 'slurm_load_node error: Access/permission denied' >&2; exit 1; }",
    );
    assert_eq!(verdict(&mut mock.sfit("check -n 2")), "runs");
    assert_eq!(verdict(&mut mock.sfit("check -p gpu --gres=gpu:1")), "unknown");
}

#[test]
fn a_link_to_sfit_is_not_taken_for_sbatch() {
    let mock = Mock::busy("");
    fs::remove_file(mock.path("bin/sbatch")).unwrap();
    symlink(env!("CARGO_BIN_EXE_sfit"), mock.path("bin/sbatch")).unwrap();
    let text = seen(
        mock.sfit("snapshot saved")
            .env("PATH", format!("{}:{}", mock.path("bin").display(), tools(&mock).display())),
    );
    assert!(text.contains("left out: sbatch-help.txt: `sbatch` is not on PATH"), "{text}");
}

/// A folder with what the mock needs, and no real Slurm.
fn tools(mock: &Mock) -> PathBuf {
    fs::create_dir(mock.path("tools")).unwrap();
    symlink("/bin/cat", mock.path("tools/cat")).unwrap();
    mock.path("tools")
}

#[test]
fn a_snapshot_answers_as_the_cluster_does_and_keeps_no_paths() {
    let mock = Mock::busy("");
    assert_eq!(
        seen(&mut mock.sfit("snapshot saved")),
        "saved 6 nodes, 2 partitions, 5 jobs in saved\n[exit 0]\n"
    );
    let request = "-p gpu --gres=gpu:4 --container-image=x";
    let live = seen(&mut mock.sfit(&format!("check --now {request}")));
    assert_eq!(seen(&mut mock.sfit(&format!("check --site saved {request}"))), live);
    let jobs = fs::read_to_string(mock.path("saved/jobs.txt")).unwrap();
    assert!(!jobs.contains("/srv/slurm") && !jobs.contains("wrap"), "{jobs}");
}

#[test]
fn a_snapshot_is_whole_or_not_there_and_overwrites_nothing_unasked() {
    let mock =
        Mock::busy("[ $thing != jobs ] || { echo 'Socket timed out on send/recv operation' >&2; exit 1; }");
    let failed = seen(&mut mock.sfit("snapshot saved"));
    assert!(!mock.path("saved").exists());
    fs::write(mock.path("hook"), "").unwrap();
    let later = ["snapshot saved", "snapshot saved", "snapshot saved --replace", "snapshot bin --replace"];
    insta::assert_snapshot!(failed + &later.map(|line| seen(&mut mock.sfit(line))).concat());
}

#[test]
fn a_snapshot_is_only_of_the_cluster_at_hand() {
    let mock = Mock::busy("");
    let named = seen(&mut mock.sfit("snapshot --site demo saved"));
    assert!(named.contains("takes no `--site`") && !mock.path("saved").exists(), "{named}");
    assert!(seen(mock.sfit("snapshot saved").env("SFIT_SITE", "saved")).starts_with("saved 6 nodes"));
    let nowhere = seen(&mut sfit("snapshot saved"));
    assert!(nowhere.contains("login node") && !nowhere.contains("--site"), "{nowhere}");
}

#[test]
fn why_asks_for_the_accounts_of_the_owner_and_lists_the_jobs_once() {
    let mock = Mock::busy(
        "[ \"$thing\" = config ] && sed 's,^AccountingStorageType.*,AccountingStorageType = slurmdbd,' \"$RECORDED/config.txt\" && exit",
    );
    mock.command("sacctmgr", "echo \"$*\" >> \"$HOME/calls\"");
    assert!(mock.sfit("why 1").output().unwrap().status.success());
    let calls = fs::read_to_string(mock.path("calls")).unwrap();
    assert!(calls.contains("user=bob"), "{calls}");
    assert_eq!(calls.matches("show jobs").count(), 1);
}
