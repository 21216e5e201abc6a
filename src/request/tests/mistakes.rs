use super::*;

#[test]
fn a_refused_directive_gets_the_spelling_that_works() {
    let cases = [
        ("--mem=1.5G", "--mem=1536M"),
        ("--mem 4GiB", "--mem 4G"),
        ("--mem=4 G", "--mem=4G"),
        ("--time=1h30m -n 2", "--time=01:30:00 -n 2"),
        ("-t 2 days", "-t 2-00:00:00"),
        ("--time=1:02:00:00", "--time=1-02:00:00"),
        ("--ntasks = 4 # four", "--ntasks=4 # four"),
        ("-ntasks=4", "--ntasks=4"),
        ("ntasks=4", "--ntasks=4"),
        ("-n=4", "-n4"),
        ("-n 2.0", "-n 2"),
        ("\u{2013}n 4", "-n 4"),
        ("\u{2014}mem=4G", "--mem=4G"),
        ("--ntasks\u{a0}4", "--ntasks 4"),
        ("--job-name=\u{201c}my job\u{201d} -n 2", "--job-name=\"my job\" -n 2"),
        ("--memory=4G", "--mem=4G"),
        ("--ntask=4", "--ntasks=4"),
        ("--walltime=5", "--time=5"),
        ("-p cpu, gpu", "-p cpu,gpu"),
        ("--mail-type=FAILED", "--mail-type=FAIL"),
        ("--hint=nomultithreading", "--hint=nomultithread"),
    ];
    for (typed, meant) in cases {
        let request = request("", &format!("#SBATCH {typed}"));
        let errors = request.errors();
        assert_eq!(errors.len(), 1, "{typed}: {errors:?}");
        let cured = request.corrected(&errors[0].correction);
        assert_eq!(header(&cured), format!("#SBATCH {meant}"));
        assert!(cured.job(0).is_ok() && cured.needs_more_than_args(), "{typed}");
    }
}

#[test]
fn a_refused_argument_is_respelled_where_it_stands() {
    let request = request("--mem 0.5g --partiton=a \u{2013}n 4 job.sh", "");
    let errors = request.errors();
    let cured = request.corrected(errors.iter().flat_map(|error| &error.correction));
    assert_eq!(
        cured.written(),
        Written { args: words("--mem 512M --partition=a -n 4 job.sh"), ..Written::default() }
    );
}

#[test]
fn the_name_that_was_meant_is_given_once() {
    let told = |line| {
        let error = request(line, "").errors().remove(0);
        (error.advice(), error.correction.map(|correction| correction.summary))
    };
    assert_eq!(told("--partiton=a"), (None, Some("write `--partition=a`".into())));
    assert_eq!(told("--ntask=4"), (None, Some("write `--ntasks=4`".into())));
    assert_eq!(told("--tme=soon"), (Some("did you mean `--time`?".into()), None));
}

#[test]
fn a_script_saved_on_windows_is_refused_and_converted() {
    let script = Some("\u{feff}#!/bin/sh\r\n#SBATCH -n 2\r\nrun\r\n".into());
    let request = Request::read(Submission { script, ..Submission::default() }, NEW);
    let errors = request.errors();
    assert_eq!(
        errors.iter().map(|error| &error.what).collect::<Vec<_>>(),
        [&Fault::ByteOrderMark, &Fault::DosLineBreaks]
    );
    let cured = request.corrected(errors.iter().flat_map(|error| &error.correction));
    assert_eq!(cured.written().script.unwrap(), b"#!/bin/sh\n#SBATCH -n 2\nrun\n");
}

#[test]
fn a_script_with_carriage_returns_alone_is_warned_of() {
    let script = Some("#!/bin/sh\r#SBATCH -n 2\rrun\r".into());
    let request = Request::read(Submission { script, ..Submission::default() }, NEW);
    assert_eq!(header(&request.corrected(&request.findings()[0].correction)), "#SBATCH -n 2");
}

#[test]
fn a_script_in_utf_16_is_refused_for_that_alone() {
    let script = Some("\u{feff}#!/bin/sh\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect());
    let request = Request::read(Submission { script, ..Submission::default() }, NEW);
    assert_eq!(request.findings(), []);
    let errors = request.errors();
    assert_eq!(errors.iter().map(|error| &error.what).collect::<Vec<_>>(), [&Fault::Utf16]);
}

#[test]
fn a_conflict_points_at_both_options() {
    let error = request("--mem-per-cpu=1G", "#SBATCH --mem=4G").job(0).unwrap_err();
    assert_eq!(error.what, Fault::Conflict(Opt::Mem, Opt::MemPerCpu));
    assert!(matches!(
        (error.place, error.related),
        (Some(TypedAt::Script { line: 2, .. }), Some(TypedAt::Arguments(_)))
    ));
}

#[test]
fn silent_slips_are_found_and_cured() {
    let cases = [
        ("# SBATCH -n 2", "misspelled-directive", "#SBATCH -n 2"),
        ("  #SBATCH -n 2", "misspelled-directive", "#SBATCH -n 2"),
        ("#sbatch -n 2", "misspelled-directive", "#SBATCH -n 2"),
        ("#SBTACH -n 2", "misspelled-directive", "#SBATCH -n 2"),
        (
            "set -e\n#SBATCH -n 2\n#SBATCH -c 2",
            "directive-after-command",
            "#SBATCH -n 2\n#SBATCH -c 2\nset -e",
        ),
        ("#SBATCH -o ${USER}-$SLURM_JOB_ID.log", "shell-variable-in-directive", "#SBATCH -o %u-%j.log"),
        ("#SBATCH -J a\u{a0}--mem=4G", "typographic-character", "#SBATCH -J a --mem=4G"),
        ("#SBATCH -partition=gpu", "misread-option", "#SBATCH --partition=gpu"),
        ("#SBATCH --mem=16", "memory-without-unit", "#SBATCH --mem=16G"),
    ];
    for (typed, code, meant) in cases {
        let request = request("", typed);
        let found = request.findings();
        assert_eq!(found.iter().map(|finding| finding.what.code()).collect::<Vec<_>>(), [code], "{typed}");
        let cured = request.corrected(&found[0].correction);
        assert_eq!((header(&cured).as_str(), cured.findings()), (meant, Vec::new()));
    }
}

#[test]
fn options_that_undo_each_other_are_found() {
    let cases = [
        ("SBATCH_TIMELIMIT=5", "#SBATCH -t 10", "environment-overrides-script"),
        ("SLURM_HINT=nomultithread", "", "hint-from-environment"),
        ("", "#SBATCH --gres=gpu:1\n#SBATCH --gres=ssd:1", "option-given-twice"),
        ("--hint=nomultithread --ntasks-per-core=2", "", "hint-ignored"),
        ("-N4 -n2", "", "fewer-tasks-than-nodes"),
        ("job.sh --mem=8G", "", "option-after-script"),
        ("sbatch -n 4", "", "option-after-script"),
        ("-t 24:00", "", "misread-option"),
        ("", "#SBATCH -o ~/log", "shell-variable-in-directive"),
        ("", "#SBATCH --wrap=date", "idle-directive"),
    ];
    for (line, header, code) in cases {
        let found = request(line, header).findings();
        assert_eq!(
            found.iter().map(|finding| finding.what.code()).collect::<Vec<_>>(),
            [code],
            "{line} {header}"
        );
    }
}

#[test]
fn what_people_do_on_purpose_is_left_in_peace() {
    let cases = [
        ("", "##SBATCH -n 2"),
        ("", "# sbatch -n 4 job.sh"),
        ("", "# Batch - the second one"),
        ("", "cat > next.sh <<'END'\n#SBATCH -n 2\nEND"),
        ("", "echo '#!/bin/sh\n#SBATCH -n 2' | sbatch"),
        ("-n 4", "#SBATCH -n 2"),
        ("-t 10:00", ""),
        ("SBATCH_TIMELIMIT=1:00:00", "#SBATCH -t 60"),
        ("SBATCH_ACCOUNT=lab --wrap 'echo $HOME'", ""),
        ("job.sh --time=5", "train \"$@\""),
    ];
    for (line, header) in cases {
        assert_eq!(request(line, header).findings(), [], "{line} {header}");
    }
}
