use super::*;
use crate::job::{Extra, Memory};

fn edited(line: &str, header: &str, edits: &[Edit]) -> Request {
    let mut request = request(line, header);
    edits.iter().for_each(|edit| request.apply(0, edit));
    request
}

#[test]
fn the_command_line_says_what_it_can_in_the_users_words() {
    let cases = [
        ("-c 2 job.sh -c", "", Edit::CpusPerTask(Some(4)), "-c 4 job.sh -c"),
        ("-Hc2", "", Edit::CpusPerTask(Some(4)), "-Hc4"),
        ("-Hc2", "", Edit::CpusPerTask(None), "-H"),
        ("--cpus-per-t=2", "", Edit::CpusPerTask(Some(4)), "--cpus-per-t=4"),
        ("-n2 -- job.sh", "#SBATCH -c 2", Edit::CpusPerTask(Some(4)), "-n2 --cpus-per-task=4 -- job.sh"),
        ("--tres-per-task=cpu=2", "", Edit::CpusPerTask(Some(4)), "--tres-per-task=cpu=4"),
        ("--mem 8192", "", Edit::Memory(Some(Memory::PerNode(8192))), "--mem 8192"),
        ("--mem 8G -n2", "", Edit::Memory(Some(Memory::PerCpu(4096))), "-n2 --mem-per-cpu=4G"),
        ("SBATCH_MEM_PER_NODE=8G", "", Edit::Memory(Some(Memory::PerCpu(100))), "--mem-per-cpu=100M"),
        ("", "#SBATCH --gres=gpu:1", Edit::Gres(None), "--gres=none"),
        ("-s", "", Edit::Exclusive(true), "--exclusive"),
        ("", "#PBS -l nodes=2,mem=4gb", Edit::Memory(None), "--ignore-pbs --nodes=2"),
    ];
    for (line, header, edit, args) in cases {
        let request = edited(line, header, &[edit]);
        assert_eq!(request.written(), Written { args: words(args), ..Written::default() }, "{line}");
        assert!(!request.needs_more_than_args());
    }
}

#[test]
fn a_directive_that_has_to_go_is_taken_out_of_the_script() {
    let per_cpu = [Edit::Memory(Some(Memory::PerCpu(100))), Edit::Remove(Extra::Contiguous)];
    let cases = [
        ("#SBATCH -n 2\n#SBATCH --mem 4G # enough", "#SBATCH -n 2"),
        ("#SBATCH --mem=4G -J 'a b'", "#SBATCH -J 'a b'"),
        ("#SBATCH -n 2 --mem=4G # two", "#SBATCH -n 2 # two"),
        ("#SBATCH --mem=4G --contiguous", ""),
        (
            "#SBATCH --mem=1 --mem 2 --mem=3 -H --mem=4\n#SBATCH --mem=5\n#SBATCH --mem=6 -n2",
            "#SBATCH -H\n#SBATCH -n2",
        ),
    ];
    for (typed, left) in cases {
        let request = edited("", typed, &per_cpu);
        assert_eq!((header(&request).as_str(), request.written().args), (left, words("--mem-per-cpu=100M")));
        assert!(request.needs_more_than_args());
    }
}

#[test]
fn a_variable_that_has_to_go_is_taken_out_of_the_environment() {
    let written = edited("SLURM_HINT=nomultithread SOME=1", "", &[Edit::Remove(Extra::Hint)]).written();
    assert_eq!((written.env, written.script), (Some(vec![("SOME".into(), "1".into())]), None));
}

#[test]
fn an_edit_to_one_component_parts_it_from_the_others() {
    let mut request = request("-p a job.sh", "#SBATCH -n 2\n#SBATCH hetjob\n#SBATCH -n 3");
    request.apply(1, &Edit::Partition(Some("b".into())));
    assert_eq!(request.written().args, words("-p a : -p b job.sh"));
}

#[test]
fn only_the_line_that_opens_a_component_is_left_empty() {
    let mut request = request("", "#SBATCH hetjob\n#SBATCH -c 2\n#SBATCH -c 3");
    request.apply(1, &Edit::CpusPerTask(None));
    assert_eq!(header(&request), "#SBATCH hetjob\n#SBATCH ");
}
