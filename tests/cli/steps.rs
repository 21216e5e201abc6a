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
        ("export SLURM_NTASKS=$1\nsrun a\nunset SLURM_NTASKS\nsrun a", json!(["unchecked", "runs"])),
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
