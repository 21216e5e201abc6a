//! `srun` lines, as users see them judged.

use serde_json::json;

use crate::{feed, folder, json_lines, seen, sfit};

const SCRIPT: &str = "\
#!/bin/bash
#SBATCH -N 2 -n 8 --mem=4G
srun --ntasks-per-node=1 ./setup
for i in 1 2 3 4; do
  srun -N1 -n1 --exact ./work $i > out.$i &
done
wait
srun -n $N ./sweep
srun -n 16 ./large
srun -n 2 ./monitor &
srun -n 2 ./train
";

#[test]
fn each_kind_of_trouble_is_shown_at_its_line() {
    let folder = folder(&[("job.sh", SCRIPT)]);
    insta::assert_snapshot!(seen(sfit("check --site demo job.sh").current_dir(folder.path())));
}

#[test]
fn a_variable_from_the_submitting_shell_is_named() {
    insta::assert_snapshot!(seen(
        sfit("check --site demo --mem=1G --wrap 'srun a'").env("SLURM_MEM_PER_CPU", "100")
    ));
}

#[test]
fn steps_are_judged_only_where_the_shell_has_no_say() {
    let cases = [
        ("srun -o log.$i \"$HOME/bin/a\" $1", json!(["runs"])),
        ("srun $OPTIONS a", json!(["unchecked"])),
        (
            "srun a 1\nsrun a 2 : b\nsrun a 3\nSLURM_NTASKS=99 srun a 4",
            json!(["runs", "unchecked", "runs", "refused"]),
        ),
        ("export SLURM_NTASKS=$1\nsrun a\nunset SLURM_NTASKS\nsrun a", json!(["unchecked", "runs"])),
        ("srun -n $((SLURM_NTASKS + 1)) a\nsrun --jobid $SLURM_JOB_ID a", json!(["refused", "runs"])),
        (
            "[ -d x ] && O=-l\nsrun $O a\n[ -d x ] && O=-n1 || O=-n2\nsrun $O a",
            json!(["unchecked", "unchecked"]),
        ),
        ("O=\n[ -d x ] && O=-l\nsrun $O a", json!(["runs"])),
        ("for n in 1 2 3; do srun -n $n a; done", json!(["refused"])),
        ("for i in 1 2; do srun -n1 --exact a & done\nsrun -n1 --exact b", json!(["runs", "waits"])),
        (
            "srun -n1 sh -c 'srun a'\nsrun -n1 srun --overlap --mem=0 a",
            json!(["runs", "waits", "runs", "runs"]),
        ),
        ("if x; then srun a & else srun -w $(hostname) b & fi\nsrun c", json!(["runs", "runs", "unchecked"])),
        ("srun a &\nsrun b\nsrun c", json!(["runs", "waits", "runs"])),
        ("srun a &\nwait\nsrun b", json!(["runs", "runs"])),
        ("if x; then srun a & fi\nsrun b\nsrun -n 9 c", json!(["runs", "unchecked", "refused"])),
        ("while x; do srun a & wait; done\nsrun b", json!(["runs", "runs"])),
    ];
    for (lines, verdicts) in cases {
        let request = json!({"args": ["-n", "2"], "script": format!("#!/bin/sh\n{lines}\n")});
        let report = json_lines(&feed(&mut sfit("filter --site demo"), request.to_string())).remove(0);
        let steps = report["steps"].as_array().unwrap();
        assert_eq!(json!(steps.iter().map(|step| &step["verdict"]).collect::<Vec<_>>()), verdicts, "{lines}");
    }
}

#[test]
fn the_advice_for_steps_side_by_side_is_enough() {
    let check = |job: &str, step: &str| {
        seen(&mut sfit(&format!(
            "check --site demo -n 2 {job} --wrap 'srun -n1 {step} a & srun -n1 {step} b'"
        )))
    };
    assert!(check("--mem=4G", "").contains("`--exact` and a `--mem` of its own"));
    assert!(!check("--mem=4G", "--exact --mem=2G").contains("warning"));
    assert!(check("--mem-per-cpu=2G", "").contains("unless it has `--exact`\n"));
    assert!(!check("--mem-per-cpu=2G", "--exact").contains("warning"));
}

fn check(options: &str, lines: &str) -> String {
    let folder = folder(&[("job.sh", &format!("#!/bin/bash\n{lines}\n"))]);
    seen(sfit(&format!("check --site demo {options} job.sh")).current_dir(folder.path()))
}

#[test]
fn a_failed_step_names_the_variables_behind_it() {
    insta::assert_snapshot!(check("-n 4", "srun -c $SLURM_CPUS_PER_TASK a\nsrun -c 8 b\nsrun srun c"));
}

#[test]
fn waste_is_warned_of_with_its_fix() {
    let gpus = "-p gpu --gpus-per-node=2";
    let cases = [
        check("-N 2 --ntasks-per-node=4", "module load python\npython train.py"),
        check("-n 2", "srun ./a &\necho started"),
        check(gpus, "torchrun --nproc_per_node=4 train.py"),
        check(&format!("{gpus} -N 2"), "torchrun --nnodes $SLURM_NNODES --nproc-per-node 2 train.py"),
        check(&format!("{gpus} --ntasks-per-node=2"), "srun bash -c 'torchrun --nproc_per_node=2 train.py'"),
        check("--slurm 22.05 -o logs/%j.out", "true"),
    ];
    insta::assert_snapshot!(cases.concat());
}

#[test]
fn the_job_is_not_changed_for_a_count_that_srun_gives_itself() {
    let seen =
        check("-p gpu --gpus-per-node=2 --ntasks-per-node=2", "srun -n 2 torchrun --nproc_per_node=2 a.py");
    assert!(seen.contains("starts torchrun 2 times") && !seen.contains("fix:"), "{seen}");
}

#[test]
fn what_may_use_the_allocation_is_not_warned_of() {
    let cases = [
        ("-N 2", "mpirun ./a"),
        ("-N 2", "./run.sh"),
        ("-N 2", "orca input"),
        ("-n 8", "python a.py --threads 8"),
        ("-n 2", "srun ./server &\npython client.py"),
        ("-n 2", "trap wait EXIT\nsrun ./a &"),
        ("-p gpu -N 2 --gpus-per-node=2", "srun torchrun --nnodes=2 --nproc_per_node=2 a.py"),
        ("--slurm 24.11 -o logs/%j.out", "true"),
        ("--slurm 22.05 -o /only/there/%j.out", "true"),
    ];
    for (options, lines) in cases {
        let seen = check(options, lines);
        assert!(seen.starts_with("runs") && !seen.contains("warning"), "{seen}");
    }
}

#[test]
fn a_whole_command_line_is_checked_as_that_command_reads_it() {
    let check =
        |line: &str| seen(sfit(&format!("check --site demo {line}")).env("SALLOC_PARTITION", "bigmem"));
    assert!(check("srun --pty -c 4 bash -l").starts_with("runs: 1 node, 4 CPUs"));
    assert!(check("salloc -c 4").contains("in `bigmem`"));
    assert!(check("sbatch -c 4").contains("in `batch`"));
    assert!(check("sbatch --pty").contains("there is no option `--pty`"));
    assert!(check("srun --jobid=7 a").contains("a step in job 7"));
}

#[test]
fn a_value_that_names_srun_is_no_inner_step() {
    let checked =
        sfit("check --site demo --format json --wrap 'srun env RUN=/usr/bin/srun'").output().unwrap();
    assert_eq!(
        json_lines(&checked)[0]["steps"],
        json!([{"line": 4, "verdict": "runs", "tasks": 1, "nodes": 1}])
    );
}
