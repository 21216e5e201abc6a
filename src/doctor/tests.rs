use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::job_submit::ScriptOptions;
use crate::report::Code;
use crate::sandbox::LuaFile;
use crate::site::{SiteSource as Origin, Snapshot};

const SOUND: &str = "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\nEnforcePartLimits=ALL\nGresTypes=gpu\n\
                     DefMemPerCPU=1000\nNodeName=DEFAULT Sockets=2 CoresPerSocket=4 RealMemory=32000\n\
                     NodeName=n[1-2]\nNodeName=g1 Gres=gpu:t4:2\nPartitionName=DEFAULT MaxTime=60\n\
                     PartitionName=cpu Nodes=n[1-2] Default=YES\nPartitionName=gpu Nodes=g1\n";
const GRES: &str = "NodeName=g1 Name=gpu Type=t4 File=/dev/nvidia[0-1]";

fn script(body: &str) -> Script {
    let text =
        format!("function slurm_job_submit(job)\n{body}\nend\nfunction slurm_job_modify() return 0 end");
    Script { source: LuaFile::new("job_submit.lua", text), options: ScriptOptions::default() }
}

fn examined(site: &Site, body: Option<&str>) -> Examination {
    let script = body.map(script);
    let user = User { name: Some("alice".into()), uid: Some(2001), groups: None };
    examine(site, Release::newest(), script.as_slice(), &user)
}

fn busy() -> Snapshot {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/sites/busy/snapshot-26.05");
    let read = |name| Some((name, std::fs::read_to_string(folder.join(name)).ok()?));
    Snapshot { files: Snapshot::names().filter_map(read).collect() }
}

fn shown(examination: &Examination) -> String {
    let line = |SiteFinding { diagnostic, .. }: &SiteFinding| {
        let (severity, help) = (diagnostic.severity.name(), diagnostic.help.as_ref().unwrap());
        format!("  {severity}[{}] {}\n    {help}\n", diagnostic.code.name(), diagnostic.message)
    };
    examination.findings.iter().map(line).collect()
}

#[test]
fn a_sound_site_has_no_findings() {
    for gres in [
        GRES,
        "AutoDetect=nvml",
        "Name=gpu Type=t4 Count=2 Flags=CountOnly",
        "Name=gpu Type=T4 File=/dev/nvidia[0-1] Cores=0-7",
    ] {
        assert_eq!(
            shown(&examined(&Site::from_conf(SOUND, gres).unwrap(), Some("return slurm.SUCCESS"))),
            ""
        );
    }
}

#[test]
fn shards_need_no_type_in_gres_conf() {
    let conf = SOUND.replace("gpu:t4:2", "gpu:t4:2,shard:8").replace("GresTypes=gpu", "GresTypes=gpu,shard");
    assert_eq!(
        shown(&examined(&Site::from_conf(&conf, &format!("{GRES}\nName=shard Count=8")).unwrap(), None)),
        ""
    );
}

#[test]
fn faults_in_slurm_conf() {
    let changes = [
        "NodeName=x RealMemory=1",
        "SelectTypeParameters=CR_Core",
        "DefMemPerCPU=0",
        "DefMemPerCPU=5000",
        "PartitionName=p Nodes=n1 DefMemPerNode=40000",
        "PartitionName=p Nodes=n1 DefMemPerCPU=5000 OverSubscribe=EXCLUSIVE",
        "PartitionName=p Nodes=g1 DefCpuPerGPU=9 DefaultTime=90",
        "PartitionName=p Nodes=n1 MaxMemPerCPU=2000",
        "NodeName=fat RealMemory=64000\nPartitionName=p Nodes=n1,fat MaxMemPerCPU=4000",
        "SchedulerType=sched/builtin",
        "PartitionName=p Nodes=n1 MaxTime=INFINITE",
        "EnforcePartLimits=NO",
        "GresTypes=tmpfs",
        "MaxMemoryPerCPU=4000",
    ];
    let found = |change| {
        format!(
            "{change}\n{}",
            shown(&examined(&Site::from_conf(&format!("{SOUND}{change}"), GRES).unwrap(), None))
        )
    };
    insta::assert_snapshot!(changes.map(found).join("\n"));
}

#[test]
fn faults_in_gres_conf() {
    let files = [
        "NodeName=g1 Name=gpu Type=t4 File=/dev/nvidia0",
        "NodeName=g1 Name=gpu Type=t4 File=/dev/nvidia[0-3]",
        "NodeName=g1 Name=gpu Type=tesla File=/dev/nvidia[0-1]",
        "NodeName=g1,n1 Name=gpu Type=t4 File=/dev/nvidia[0-1]",
        "NodeName=g1 Name=gpu Type=t4 File=/dev/nvidia[0-1] Cores=0-15",
        "NodeName=g1 Name=gpu Type=t4 Count=2",
        "AutoDetect=nvml\nNodeName=g1 AutoDetect=off",
    ];
    let found = |gres| format!("{gres}\n{}", shown(&examined(&Site::from_conf(SOUND, gres).unwrap(), None)));
    insta::assert_snapshot!(files.map(found).join("\n"));
}

#[test]
fn faults_in_job_submit_lua() {
    let bodies = [
        "slurm.log_info('for ' .. job.account)\nreturn slurm.SUCCESS",
        "if job.partiton then return slurm.ERROR end",
        "if job.tres_per_node then job.partition = 'gpu' end\nreturn slurm.SUCCESS",
        "if job.tres_per_job and job.tres_per_job:find('^gres:gpu') then return slurm.ERROR end\nreturn slurm.SUCCESS",
        "return return",
    ];
    let site = Site::from_conf(SOUND, GRES).unwrap();
    insta::assert_snapshot!(
        bodies.map(|body| format!("{body}\n{}", shown(&examined(&site, Some(body))))).join("\n")
    );
}

#[test]
fn totals_are_compared_with_the_jobs_unless_those_were_changing() {
    let ledger = |from: &str, to: &str, unsettled: &str| {
        let mut snapshot = busy();
        snapshot.files.values_mut().for_each(|text| *text = text.replace(from, to));
        snapshot.files.insert(Snapshot::UNSETTLED, unsettled.into());
        let findings = examined(&snapshot.site(Path::new(""), Origin::Snapshot).unwrap(), None).findings;
        let errors = findings.into_iter().filter(|finding| finding.diagnostic.severity == Severity::Error);
        let figures = |SiteFinding { diagnostic, node_list, .. }| {
            (diagnostic.code, node_list.unwrap(), diagnostic.numbers["allocated"], diagnostic.numbers["held"])
        };
        errors.map(figures).collect::<Vec<_>>()
    };
    assert_eq!(ledger("", "", ""), []);
    assert_eq!(ledger("AllocMem=30720", "AllocMem=7", ""), [(Code::MemoryLedger, "g01".into(), 7, 30720)]);
    assert_eq!(ledger("CPUAlloc=0", "CPUAlloc=2", ""), [(Code::CpuLedger, "n04".into(), 2, 0)]);
    assert_eq!(
        ledger("GresUsed=gpu:a100:3", "GresUsed=gpu:a100:4", ""),
        [(Code::GresLedger, "g01".into(), 4, 3)]
    );
    assert_eq!(ledger("AllocMem=30720", "AllocMem=7", "g01"), []);
}

const ODD_VALUES: [&str; 14] = [
    "",
    "0",
    "1",
    "65535",
    "4294967295",
    "9223372036854775807",
    "UNLIMITED",
    "é",
    "0-65535",
    "n[1-3]",
    "(null)",
    ":",
    "gpu:18446744073709551615,shard:18446744073709551615",
    "gpu:2(S:0-9),gpu:a:1(",
];

/// Gives some keys of a text other values.
fn damaged(text: &str, changes: &[(Index, &str)]) -> String {
    let mut words: Vec<_> = text.split_inclusive([' ', '\n']).map(String::from).collect();
    let pairs: Vec<_> = (0..words.len()).filter(|&at| words[at].contains('=')).collect();
    for (index, value) in changes {
        let word = &mut words[*index.get(&pairs)];
        word.replace_range(word.find('=').unwrap() + 1..word.trim_end().len(), value);
    }
    words.concat()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_site_is_examined_or_its_fault_is_placed(
        changes in prop::collection::vec((any::<Index>(), select(&ODD_VALUES[..])), 1..5),
        file in select(&[Snapshot::NODES, Snapshot::JOBS, Snapshot::PARTITIONS][..]),
    ) {
        let conf = format!("{SOUND}NodeName=x CPUs=8 ThreadsPerCore=2 CpuSpecList=0 MemSpecLimit=1\nMaxMemPerCPU=2000\n");
        let mut snapshot = busy();
        snapshot.files.insert(file, damaged(&snapshot.files[file], &changes));
        let sites = [
            Site::from_conf(&damaged(&conf, &changes), GRES),
            Site::from_conf(&conf, &damaged(&format!("{GRES} Count=2 Cores=0-3"), &changes)),
            snapshot.site(Path::new(""), Origin::Snapshot),
        ];
        for site in sites {
            match site {
                Ok(site) => prop_assert!(examined(&site, None).findings.iter().all(|found| found.diagnostic.help.is_some())),
                Err(error) => prop_assert!(error.line.is_some(), "{error}"),
            }
        }
    }
}

#[test]
fn well_known_mistakes_in_job_submit_lua() {
    let conf = "SelectTypeParameters=CR_Core\nEnforcePartLimits=ALL\nNodeName=n CPUs=8 RealMemory=8000
        PartitionName=a Nodes=n Default=YES MaxTime=60\nPartitionName=b Nodes=n MaxTime=60";
    let site = Site::from_conf(conf, "").unwrap();
    let bodies = [
        "if job.time_limit == nil or job.cpus_per_task == slurm.NO_VAL then job.qos = 'x' end",
        "if job.time_limit == nil or job.time_limit == slurm.NO_VAL or not job.min_mem_per_cpu then job.qos = 'x' end",
        "if job.pn_min_memory > 4096 then job.qos = 'x' end",
        "local who = job.name\nif job.nice == 7 then os.execute('logger ' .. tostring(1) .. who) end",
        "if job.nice == 7 then io.popen(string.format('id %s', job.name:match('^%w+$'))) slurm.log_user('%s', job.name) end",
        "if job.nice == 7 then slurm.log_user('no ' .. job.comment) end",
        "if job.partition == 'b' and not (job.tres_per_node or ''):match('^gpu') then return slurm.ERROR end",
        "if job.min_cpus > 4 then job.partition = 'wide' end",
        "for name in pairs({ a = 1, b = 2 }) do job.partition = name end",
    ];
    let found = |body| {
        let mut examination = examined(&site, Some(&format!("{body}\nreturn 0")));
        examination.findings.retain(|it| it.diagnostic.code.name().starts_with("job-submit"));
        format!("{body}\n{}", shown(&examination))
    };
    insta::assert_snapshot!(bodies.map(found).join("\n"));
}

#[test]
fn a_crash_is_no_way_into_a_partition() {
    let body = "if job.qos == 'z' then error('x') end\nreturn job.partition == 'gpu' and slurm.ERROR or 0";
    let site = Site::from_conf(SOUND, GRES).unwrap();
    // This release admits a job on which the script crashes.
    let release = "24.11".parse::<crate::slurm::release::Version>().unwrap().release();
    let found = shown(&examine(&site, release, &[script(body)], &crate::explore::ordinary_user(&site, None)));
    assert!(found.contains("refuses every request for `gpu`"), "{found}");
}

#[test]
fn a_script_that_the_sandbox_stops_is_not_a_clean_one() {
    let examination = examined(&Site::open("demo".as_ref()).unwrap(), Some("io.popen('id')\nreturn 0"));
    assert_eq!((examination.unexamined, &examination.reached[0].missed), (vec!["job_submit.lua"], &vec![3]));
}

#[test]
fn only_later_releases_are_compared() {
    let text =
        "function slurm_job_submit(job) return (job.tres_per_job or ''):find('^gres:gpu') and -1 or 0 end
        function slurm_job_modify() return 0 end";
    let script = [Script { source: LuaFile::new("job_submit.lua", text), options: ScriptOptions::default() }];
    let site = Site::from_conf("NodeName=n\nPartitionName=a Nodes=n Default=YES", "").unwrap();
    let says = |release| shown(&examine(&site, Release::named(release), &script, &User::default()));
    assert!(says("22.05").contains("but admits the job unchanged on 23.11"));
    assert!(!says("24.11").contains("depends-on-release"));
}

#[test]
fn nothing_is_said_of_closed_partitions_or_of_defaults_that_the_script_supplies() {
    let codes = |partition: &str, body| {
        let conf = format!("{SOUND}DefMemPerCPU=0\nPartitionName=p Nodes=n1 MaxTime=INFINITE {partition}");
        let found = examined(&Site::from_conf(&conf, GRES).unwrap(), Some(body)).findings;
        Vec::from_iter(
            found.iter().filter(|it| it.partitions.contains(&"p".into())).map(|it| it.diagnostic.code),
        )
    };
    assert_eq!(codes("", "return 0"), [Code::NoDefaultMemory, Code::NoTimeLimit]);
    assert_eq!([codes("Hidden=YES", "return 0"), codes("State=DOWN", "return 0")], [[], []]);
    assert_eq!(codes("", "job.min_mem_per_cpu = job.min_mem_per_cpu or 9 return 0"), [Code::NoTimeLimit]);
    assert_eq!(codes("", "return job.time_limit == slurm.NO_VAL and -1 or 0"), [Code::NoDefaultMemory]);
}

#[test]
fn a_rename_that_is_refused_for_want_of_a_number_is_a_fault() {
    let site = Site::from_conf(SOUND, GRES).unwrap();
    for (test, is_fault) in [
        ("job.time_limit > old.time_limit", true),
        ("job.time_limit > old.time_limit or job.min_nodes > 4", true),
        ("job.time_limit ~= slurm.NO_VAL and job.time_limit > old.time_limit", false),
        ("uid ~= 0", false),
    ] {
        let text = format!(
            "function slurm_job_submit() return 0 end
            function slurm_job_modify(job, old, _, uid) if {test} then return slurm.ERROR end return 0 end"
        );
        let script =
            Script { source: LuaFile::new("job_submit.lua", text), options: ScriptOptions::default() };
        let user = User { name: Some("alice".into()), uid: Some(2001), groups: None };
        let found = shown(&examine(&site, Release::newest(), &[script], &user));
        assert_eq!(found.contains("job-submit-refuses-updates"), is_fault, "{test}: {found}");
    }
}
