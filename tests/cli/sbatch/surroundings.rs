//! Nothing of sfit's own may cost a job or misreport one.

use super::*;

/// sfit's words after a line of bash, which sets up what sfit inherits.
fn after(login: &Login, setup: &str, line: &str) -> Command {
    let model = login.sbatch(line);
    let mut command = Command::new("/bin/bash");
    command
        .args(["-c", &format!("{setup}; exec \"$@\""), "-"])
        .arg(model.get_program())
        .args(model.get_args());
    command.env_clear().envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.current_dir(login.0.path(""));
    command
}

#[test]
fn ignored_signals_cost_no_job() {
    let login = Login::new("kill -HUP $PPID $$");
    let output = after(&login, "trap '' CHLD HUP", &format!("{SHORT} --wrap true")).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"Submitted batch job 41\n"[..]));
    assert!(login.runs()[0].contains("--mincpus"));
}

#[test]
fn no_file_takes_the_place_of_a_closed_stream() {
    let login = Login::new("readlink /proc/$PPID/fd/0 /proc/$PPID/fd/2 /proc/$$/fd/0");
    let output = after(&login, "exec <&- 2>&-", &format!("{SHORT} --wrap true")).output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && said.starts_with(&"/dev/null\n".repeat(3)), "{said}");
}

#[test]
fn a_limit_on_file_size_costs_neither_the_job_nor_its_script() {
    let login = Login::on_cluster("");
    login.0.command("sbatch", "[ \"$1\" = --help ] || cat");
    login.0.command(
        "scontrol",
        &format!("for it; do :; done; cat '{}'/$it.txt", site("busy/snapshot-24.11").display()),
    );
    let output = feed(&mut after(&login, "ulimit -f 0", ""), "#!/bin/sh\ntrue\n");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"#!/bin/sh\ntrue\n"[..]));
}

#[test]
fn an_option_that_may_take_a_value_leaves_standard_input_alone() {
    for help in ["--tunnel=[port]", "--tunnel=PORT", "--other"] {
        let login = Login::on_cluster("");
        let listing = format!("printf 'Options provided by plugins:\\n      %s\\n' '{help}'");
        login.0.command("sbatch", &format!("[ \"$1\" = --help ] && {listing}; :"));
        login.write("job.sh", "#!/bin/sh\ntrue\n");
        let output = feed(&mut after(&login, "\"$@\"; exec cat", "--tunnel job.sh"), "b\nc\n");
        assert_eq!(output.stdout, b"b\nc\n", "{help}");
    }
}

#[test]
fn a_controller_that_hangs_is_waited_for_once() {
    let login = Login::on_cluster("");
    login.write("hook", "exec sleep 60");
    for _ in 0..3 {
        assert!(login.wrap("--controller-timeout 1").output().unwrap().status.success());
    }
    assert_eq!((login.queued(), login.read("calls")), (3, b"show config\n".into()));
}

#[test]
fn an_output_file_that_cannot_be_written_gets_a_warning_and_the_job_goes_in() {
    let login = Login::new("");
    login.write("plain", "");
    let said = |options| stderr(&login.wrap(options).output().unwrap());
    let warning = said("-o plain/out");
    assert!(warning.starts_with("sfit: warning: you cannot write in `"), "{warning}");
    assert_eq!((said("-o out-%j"), login.queued()), (String::new(), 2));
}
