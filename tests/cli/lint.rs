use crate::{folder, json_lines, seen, sfit};

const SCRIPTS: [(&str, &str); 4] = [
    ("clean.sh", "#!/bin/bash\n#SBATCH -n 2\nhostname\n"),
    ("slips.sh", "#!/bin/bash\n# SBATCH --time=10\n#SBATCH --output=$HOME/log\nset -e\n#SBATCH -n 2\n"),
    ("typo.sh", "#!/bin/bash\n#SBATCH --partiton=gpu\n#SBATCH –-mem=4G\nhostname\n"),
    ("wide.sh", "#!/bin/bash\n#SBATCH -n 64\n#SBATCH --mem=8G\nhostname\n"),
];

fn lint(line: &str) -> String {
    seen(sfit(&format!("lint {line}")).current_dir(folder(&SCRIPTS).path()))
}

#[test]
fn with_no_site_it_reads_the_directives_alone() {
    insta::assert_snapshot!(lint("clean.sh slips.sh typo.sh wide.sh"));
}

#[test]
fn with_no_release_a_script_is_at_fault_only_if_it_is_on_all() {
    let lint = |options: &str, directives: &str| {
        let script = format!("#!/bin/bash\n#SBATCH {directives}\nhostname\n");
        seen(sfit(&format!("lint {options} job.sh")).current_dir(folder(&[("job.sh", &script)]).path()))
    };
    let some = lint("", "--gres=gpu:1 --gpus-per-node=1");
    assert!(some.starts_with("note: on Slurm 26.05: ") && some.ends_with("[exit 0]\n"), "{some}");
    assert!(lint("--slurm 26.05", "--gres=gpu:1 --gpus-per-node=1").ends_with("[exit 1]\n"));
    let all = lint("", "--power=level\n#SBATCH --segment=2");
    assert!(
        all.contains("error: on Slurm 22.05 to 23.11: ") && all.contains("error: on Slurm 24.05 to 26.05: "),
        "{all}"
    );
    assert!(all.ends_with("[exit 1]\n"));
}

#[test]
fn with_a_site_it_predicts_each_script_as_written() {
    insta::assert_snapshot!(lint("--site demo clean.sh wide.sh"));
}

#[test]
fn warnings_fail_it_unless_they_are_allowed() {
    assert_eq!(lint("clean.sh"), "1 script: 0 errors, 0 warnings\n[exit 0]\n");
    assert!(lint("slips.sh").ends_with("[exit 1]\n"));
    assert!(lint("--allow-warnings slips.sh").ends_with("[exit 0]\n"));
}

#[test]
fn an_unreadable_file_does_not_stop_the_others() {
    let seen = lint("absent.sh typo.sh");
    assert!(
        seen.contains("--partiton")
            && seen.contains("cannot read `absent.sh`")
            && seen.ends_with("[exit 2]\n"),
        "{seen}"
    );
}

#[test]
fn json_is_a_line_for_each_file() {
    let scripts = folder(&SCRIPTS);
    let lines =
        json_lines(&sfit("lint --format json clean.sh typo.sh").current_dir(&scripts).output().unwrap());
    assert_eq!(lines[0], serde_json::json!({"file": "clean.sh", "diagnostics": []}));
    assert_eq!(lines[1]["diagnostics"][0]["place"]["line"], 2);
}

#[test]
fn what_a_policy_refuses_fails_it() {
    assert!(lint("--site demo --policy require-time clean.sh").ends_with("1 error, 0 warnings\n[exit 1]\n"));
    assert!(lint("--policy require-time clean.sh").contains("a policy needs a site"));
}
