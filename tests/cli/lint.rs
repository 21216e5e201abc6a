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
            && seen.contains("1 script: ")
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

#[test]
fn what_works_on_some_cluster_is_no_fault() {
    let script = "#!/bin/bash\n#SBATCH --mail-type=begin\n#SBATCH --mail-type=fail\n#SBATCH --container-image a.sqsh\n\
        #SBATCH --scratch 10G\nsrun -n $SLURM_NTASKS --auto-resume=1 $MORE a\n";
    let seen =
        seen(sfit("lint --plugin-option scratch= a.sh").current_dir(folder(&[("a.sh", script)]).path()));
    assert!(seen.contains("plugin pyxis") && seen.ends_with("0 errors, 0 warnings\n[exit 0]\n"), "{seen}");
}

#[test]
fn a_folder_is_searched_and_each_finding_has_a_line() {
    let scripts = folder(&[
        ("a,b.sh", "#!/bin/bash\n#SBATCH -n 2\nO=--ntask-per-node=1\n  srun $O a\n"),
        ("page.md", "Write:\n#SBATCH --typo\n"),
        (".hidden", "#!/bin/bash\n#SBATCH --typo\n"),
    ]);
    let lint = |format: &str| seen(sfit(&format!("lint --format {format} .")).current_dir(&scripts));
    let message = "this step is refused: there is no option `--ntask-per-node`";
    let help = "did you mean `--ntasks-per-node`?";
    assert_eq!(
        lint("concise"),
        format!("./a,b.sh:4:3: warning[step-refused]: {message}; {help}\n[exit 1]\n")
    );
    let start = "::warning file=./a%2Cb.sh,line=4,col=3,title=step-refused";
    assert_eq!(lint("github"), format!("{start}::{message}%0A{help}\n[exit 1]\n"));
    let wide = folder(&[("a.sh", "#!/bin/sh\n#SBATCH -n 64 --mem=8G\nsrun a\n")]);
    let said = seen(sfit("lint --site demo --format concise a.sh").current_dir(wide.path()));
    assert!(said.contains("; fix: --mincpus=2\n"), "{said}");
    assert!(seen(sfit("lint .").current_dir(folder(&[]).path())).ends_with("[exit 2]\n"));
}

#[test]
fn a_release_that_is_not_modelled_is_named() {
    for site in ["", "--site demo"] {
        assert!(
            lint(&format!("{site} --slurm 99.05 clean.sh")).contains("unchecked: how Slurm 99.05 differs")
        );
    }
}

#[test]
fn a_folder_hides_no_script_that_sbatch_would_misread() {
    let wide: String = "#!/bin/sh\n#SBATCH -n 2\n".chars().flat_map(|letter| [letter, '\0']).collect();
    let scripts = folder(&[("wide.sh", &wide), ("indented.sh", "#!/bin/sh\n  #SBATCH -n 2\n")]);
    let said = seen(sfit("lint --format concise .").current_dir(&scripts));
    assert!(said.contains("wide.sh:") && said.contains("indented.sh:"), "{said}");
}

/// With no site.
fn findings(options: &str, commands: &str) -> String {
    let script = format!("#!/bin/bash\n#SBATCH {options}\n{commands}\n");
    seen(sfit("lint job.sh").current_dir(folder(&[("job.sh", &script)]).path()))
}

#[test]
fn a_variable_that_no_option_sets_is_named() {
    let step = "srun -c $SLURM_CPUS_PER_TASK ./a";
    let said = findings("-n 2", step);
    assert!(
        said.contains("`SLURM_CPUS_PER_TASK` is not set in this job") && said.ends_with("[exit 1]\n"),
        "{said}"
    );
    for (options, step) in [("-c 2", step), ("-n 2", "srun -c ${SLURM_CPUS_PER_TASK:-1} ./a")] {
        assert!(findings(options, step).ends_with("[exit 0]\n"), "{options} {step}");
    }
    assert!(!findings("-c 2 --typo", step).contains("is not set"));
}

#[test]
fn torchrun_is_held_to_the_counts_that_the_request_fixes() {
    for (options, command, finding) in [
        (
            "--gres=gpu:2",
            "torchrun --nproc-per-node=4",
            Some("starts 4 processes on a node, and the job has 2 GPUs"),
        ),
        ("-N 1 -n 2 --gpus-per-task=2", "torchrun --nproc-per-node=2", Some("the job has 4 GPUs")),
        (
            "-N 2 --ntasks-per-node=4 --gpus-per-node=4",
            "srun torchrun --nproc_per_node 4",
            Some("torchrun 4 times"),
        ),
        (
            "-N 2 --gres=gpu:4",
            "torchrun --nnodes=$SLURM_NNODES --nproc-per-node=4",
            Some("waits for 2 nodes"),
        ),
        ("-N 2 --gres=gpu:4", "srun -l torchrun --nnodes=$SLURM_NNODES --nproc-per-node=4", None),
        ("-N 2 --ntasks-per-node=4 --gres=gpu:4", "srun -n 2 torchrun --nproc-per-node=4", None),
        ("-N 2-4 --gres=gpu:4", "srun torchrun --nnodes=4 --nproc-per-node=4", None),
        ("--gpus=8", "srun torchrun --nnodes=2 --nproc-per-node=4", None),
        ("--exclusive --gres=gpu:1", "torchrun --nproc-per-node=4", None),
    ] {
        let said = findings(options, &format!("{command} train.py"));
        assert!(said.contains(finding.unwrap_or("0 errors, 0 warnings")), "{options} {command}: {said}");
    }
}
