use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::job::{Extra, JobDesc, Memory, TimeLimit};
use crate::slurm::release::RELEASES;

#[rustfmt::skip]
const OPTIONS: &[&str] = &[
    "-n 4", "-n3", "--ntasks=8", "-N 2", "--nodes=1-3", "-c2", "-Hc 3", "--ntasks-per-node 2", "--mem=4G", "--mem 100",
    "--mem-per-cpu=1G", "--mem=1.5G", "-t 5", "--time=1h", "-p a", "--part=b,c", "--gres=gpu:1", "--gpus-per-task=1", "-O",
    "-OHs", "--exclusive", "--exclusive=user", "--hint=nomultithread", "-w n[1-2]", "--tres-per-task=cpu=2", "-C 'a&b'",
    "-J 'two words'", "--mincpus=3", "--contiguous", "--cpus-per-gpu=2",
];
const VARIABLES: &[&str] = &[
    "SBATCH_MEM_PER_NODE=2G",
    "SBATCH_MEM_PER_CPU=5",
    "SBATCH_PARTITION=e",
    "SLURM_HINT=multithread",
    "SBATCH_GRES=x:1",
];

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let count = || proptest::option::of(1..9_u32);
    let memory = (1..5000_u64)
        .prop_flat_map(|mib| select(vec![None, Some(Memory::PerNode(mib)), Some(Memory::PerCpu(mib))]));
    let text = || proptest::option::of("[a-z#\"' ]{1,4}");
    let edit = prop_oneof![
        count().prop_map(Edit::Tasks),
        count().prop_map(Edit::CpusPerTask),
        count().prop_map(Edit::TasksPerNode),
        count().prop_map(Edit::MinCpusPerNode),
        count().prop_map(|least| Edit::Nodes(least.map(|least| (least, least * 2 - 1)))),
        count().prop_map(|minutes| Edit::Time(minutes.map(|minutes| TimeLimit::Minutes(minutes * 700)))),
        count().prop_map(|count| Edit::Gres(count.map(|count| format!("gpu:{count}")))),
        memory.prop_map(Edit::Memory),
        text().prop_map(Edit::Partition),
        any::<bool>().prop_map(Edit::Exclusive),
        select(vec![Extra::Hint, Extra::Overcommit, Extra::NodeList, Extra::Contiguous])
            .prop_map(Edit::Remove),
    ];
    prop::collection::vec(edit, 0..4)
}

fn some(of: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(select(of), 0..most).prop_map(|words| words.join(" "))
}

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn outcome(request: &Request) -> Option<JobDesc> {
    request.job(0).ok().map(|job| *job)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_written_reads_back_as_the_edited_job(
        env in some(VARIABLES, 3), line in some(OPTIONS, 4), lines in prop::collection::vec(some(OPTIONS, 3), 0..3),
        edits in edits(), release in 0..RELEASES.len(),
    ) {
        let header: String = lines.iter().map(|line| format!("#SBATCH {line}\n")).collect();
        let mut request = Request::read(submission(&format!("{env} {line} job.sh -n"), &header), &RELEASES[release]);
        edits.iter().for_each(|edit| request.apply(0, edit));
        let written = request.written();
        prop_assert_eq!(outcome(&reread(&request)), outcome(&request), "{:?}", written.args);
        prop_assert_eq!(written.script.is_some() || written.env.is_some(), request.needs_more_than_args());
    }

    #[test]
    fn a_written_body_reads_back_as_the_edited_job(edits in edits(), nodes in select(vec!["nodes", "minimum_nodes"])) {
        let job = json!({"tasks": 4, nodes: 2, "memory_per_cpu": 5, "memory_per_node": 7, "time_limit": 5, "shared": ["user"]});
        let read = |body: serde_json::Value| JsonRequest::parse(&body.to_string()).unwrap().into_request(NEW);
        let mut request = read(json!({"job": job}));
        edits.iter().for_each(|edit| request.apply(0, edit));
        prop_assert_eq!(outcome(&read(request.body().unwrap())), outcome(&request));
    }

    #[test]
    fn any_value_survives_a_directive(value in "[ -~\té]{1,12}") {
        let request = request("", &format!("#SBATCH {}", read::directive::quote(&format!("--comment={value}"))));
        prop_assert_eq!(request.value(0, Opt::Comment), Some(value.as_str()));
    }

    #[test]
    fn nothing_typed_upsets_the_reader_or_its_corrections(
        args in prop::collection::vec("(-{0,2}[nNcmBwHé\u{2013}:]?|--(mem|time|begin|signal|tres-per-task|cpu-freq)=)[-0-9:,=.Gé$ ]{0,8}", 0..4),
        header in "((#SBATCH|#PBS -l|#BSUB|# SBATCH|x <<)( ?(-{0,2}(n|mem|t|hetjob|nodes)?[-0-9:=.\"'\\\\#é\u{a0}\r]{0,4})){0,4}\n){0,4}",
    ) {
        let request = Request::read(Submission { args, ..submission("", &header) }, NEW);
        let (errors, findings) = (request.errors(), request.findings());
        prop_assert_eq!(errors.is_empty(), (0..request.components()).all(|component| request.job(component).is_ok()));
        let cures = errors.iter().flat_map(|error| &error.correction).chain(findings.iter().flat_map(|finding| &finding.correction));
        prop_assert!(request.corrected(cures).components() > 0);
    }
}
