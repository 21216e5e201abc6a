use std::fs;
use std::path::{Path, PathBuf};

use crate::job::Memory;
use crate::site::{Access, NodeClass, PluginOptions, Site};

pub fn recorded(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/sites").join(name)
}

fn class<'a>(site: &'a Site, name: &str) -> &'a NodeClass {
    site.nodes.class_of(site.nodes.find(name).unwrap().first().unwrap()).unwrap()
}

fn members(site: &Site, partition: &str) -> String {
    site.nodes.host_list(&site.partition(partition).unwrap().nodes).to_string()
}

/// Opens a folder of these files. An error comes back as its message, without the folder.
pub fn open(files: &[(&str, &str)]) -> Result<Site, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    Site::open(folder.path())
        .map_err(|error| error.to_string().replace(&format!("{}/", folder.path().display()), ""))
}

#[test]
fn opens_every_recorded_slurm_conf_and_the_demo() {
    let folders = fs::read_dir(recorded("")).unwrap().map(|entry| entry.unwrap().path());
    for folder in folders.filter(|folder| folder.join("slurm.conf").exists()).chain(["demo".into()]) {
        let site = Site::open(&folder).unwrap();
        assert!(!site.partitions.is_empty(), "{}", folder.display());
        assert_eq!(site.origin.missing, [], "{}", folder.display());
    }
}

#[test]
fn reads_the_spellings_of_real_files() {
    let site = Site::open(&recorded("conf-spellings/slurm.conf")).unwrap();
    assert_eq!(members(&site, "main.q"), "r1n[08-10],r2n[08-10]");
    assert_eq!(members(&site, "all"), "cores1,mix[1-2],old_[9-11],r1n[08-10],r2n[08-10]");
    assert_eq!(site.partition("old").unwrap().max_time, Some(36 * 60));
    assert_eq!((class(&site, "old_10").cpus, class(&site, "old_10").real_memory), (8, 24000));
    assert_eq!(class(&site, "old_9").gres("tmpfs").unwrap().count(None), 100 << 30);
    assert_eq!((class(&site, "cores1").cpus, class(&site, "cores1").cpus_per_core()), (16, 1));
    let shards = &class(&site, "mix1").gres("shard").unwrap().devices;
    assert_eq!(shards.iter().map(|gpu| gpu.count).collect::<Vec<_>>(), [4; 4]);
}

#[test]
fn fills_in_the_shape_of_a_node() {
    for (keys, cpus_and_sockets) in [
        ("", (1, 1)),
        ("CPUs=8", (8, 8)),
        ("CPUs=8 CoresPerSocket=2", (8, 4)),
        ("CPUs=8 Sockets=2", (2, 2)),
        ("CPUs=5 Sockets=2 CoresPerSocket=2 ThreadsPerCore=2", (8, 2)),
        ("Boards=2 SocketsPerBoard=2 CoresPerSocket=3", (12, 4)),
        ("Boards=2 Sockets=4 CoresPerSocket=2", (8, 4)),
    ] {
        let site = Site::from_conf(&format!("NodeName=n {keys}"), "").unwrap();
        assert_eq!((class(&site, "n").cpus, class(&site, "n").sockets), cpus_and_sockets, "{keys}");
    }
}

#[test]
fn identical_nodes_form_one_class_until_gres_conf_tells_them_apart() {
    let conf = "NodeName=DEFAULT Sockets=2 CoresPerSocket=4 Gres=gpu:2\nNodeName=g1\nNodeName=g[2-4]";
    assert_eq!(Site::from_conf(conf, "AutoDetect=nvml").unwrap().nodes.classes.len(), 1);
    let gres = "NodeName=g[2-3],elsewhere Name=gpu Type=t4 File=/dev/nvidia[0-1] Cores=4-7";
    let site = Site::from_conf(conf, gres).unwrap();
    assert_eq!(site.nodes.host_list(&class(&site, "g1").nodes).to_string(), "g[1,4]");
    let devices = &class(&site, "g3").gres[0].devices[0];
    assert_eq!((devices.kind.as_deref(), devices.count, &devices.sockets[..]), (None, 2, &[1][..]));
}

#[test]
fn knows_which_nodes_are_out_of_service() {
    let conf = "NodeName=n[1-4]\nNodeName=n5 State=FUTURE\nNodeName=n6 State=drain\nDownNodes=n2 Reason=\"bad fan\"\nDebugFlags=\"a\",\"b\"";
    let site = Site::from_conf(conf, "").unwrap();
    assert_eq!(site.nodes.host_list(&site.nodes.unavailable).to_string(), "n[2,5-6]");
}

#[test]
fn a_partition_overrides_its_defaults() {
    let conf = "NodeName=n\nPartitionName=DEFAULT Nodes=n MaxMemPerCPU=5 AllowAccounts=A\n\
                PartitionName=a Default=YES\nPartitionName=b Default=YES AllowAccounts=ALL DenyAccounts=x MaxMemPerNode=9";
    let site = Site::from_conf(conf, "").unwrap();
    let seen: Vec<_> =
        site.partitions.iter().map(|p| (p.default, p.max_memory, p.accounts.clone())).collect();
    let a = (false, Some(Memory::PerCpu(5)), Access::Allow(vec!["a".into()]));
    assert_eq!(seen, [a, (true, Some(Memory::PerNode(9)), Access::Deny(vec!["x".into()]))]);
}

#[test]
fn includes_are_found_in_a_copy_of_the_configuration() {
    let conf = "ClusterName=Big\nInclude /etc/slurm/conf.d/nodes.conf\ninclude /srv/hpc/etc/%c.conf";
    let files = [
        ("slurm.conf", conf),
        ("conf.d/nodes.conf", "NodeName=n1"),
        ("big.conf", "PartitionName=p Nodes=ALL"),
    ];
    assert_eq!(members(&open(&files).unwrap(), "p"), "n1");
}

#[test]
fn plugins_may_add_options_only_where_some_are_loaded() {
    let options = |stack| {
        open(&[("slurm.conf", "NodeName=n"), ("plugstack.conf", stack)]).unwrap().origin.plugin_options
    };
    assert_eq!(options("# none\n"), PluginOptions::None);
    assert_eq!(options("required spank_pyxis.so\n"), PluginOptions::Unknown);
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    let long = format!("Licenses={}", "a".repeat(super::MAX_LINE));
    let faults = [
        "NodeName=m RealMemory=64G",
        "NodeName=m CPUs=99999999999999999999",
        "NodeName=m[1-9999999999]",
        "NodeName=a[1-1000000]\nNodeName=b[1-1000000]",
        "NodeName=m Gres=gpu:a100:two",
        "NodeName=m Features=\"a,b",
        "NodeName=m \\\n  Sockets 2",
        "NodeName= CPUs=4",
        "NodeName=n[0-2]",
        "NodeName=g1 Name=gpu File=/dev/nvidia0",
        "PartitionName=p Nodes=n[1-2]",
        "PartitionName=p MaxTime=1day",
        "PartitionName=p Nodes=n1\n  MaxTime=60",
        "Include missing.conf",
        "Include /no/such/nodes.conf",
        "Include conf.d/*.conf",
        "Include slurm.conf",
        &long,
    ];
    let message = |fault: &str| open(&[("slurm.conf", &format!("NodeName=n1\n{fault}\n"))]).unwrap_err();
    insta::assert_snapshot!(faults.map(message).join("\n"));
}

#[test]
fn files_as_people_save_them_give_the_clean_site() {
    let clean = fs::read_to_string(recorded("conf-spellings/slurm.conf")).unwrap().replace("include ", "# ");
    let clean = clean.replace("Nodes=mix[1-2]", "Nodes=cores1");
    let read = |bytes: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        let site = Site::open(file.path()).map_err(|error| error.problem.to_string())?;
        Ok::<_, String>((site.config, site.nodes.classes, site.partitions))
    };
    let saved =
        [clean.replace('\n', "\r\n"), format!("\u{feff}{}", clean.trim_end()), clean.replace(' ', "\t")];
    for bytes in
        saved.map(String::into_bytes).into_iter().chain([[b"# caf\xe9\n", clean.as_bytes()].concat()])
    {
        assert_eq!(read(&bytes).unwrap(), read(clean.as_bytes()).unwrap());
    }
    assert!(read(clean.replace('\n', "\r").as_bytes()).unwrap_err().contains("carriage returns"));
    assert!(
        read(&clean.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
            .unwrap_err()
            .contains("UTF-16")
    );
}

#[test]
fn includes_nest_only_so_deep_and_so_wide() {
    let chain = |depth: usize, width: usize| {
        let file = |at: usize| {
            (
                format!("{at}.conf"),
                format!("Include {}.conf\n", at + 1).repeat(if at < depth { width } else { 0 }),
            )
        };
        let files: Vec<_> = (1..=depth).map(file).collect();
        let files = files.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        open(&files.chain([("slurm.conf", "NodeName=n\nInclude 1.conf")]).collect::<Vec<_>>())
    };
    assert!(chain(16, 1).is_ok());
    assert_eq!(chain(17, 1).unwrap_err(), "16.conf:1: includes are nested more than 16 deep");
    assert!(chain(16, 10).unwrap_err().contains("the included files come to more than 64 MiB"));
}

#[test]
fn a_slip_in_a_key_is_an_error_and_not_a_limit_dropped() {
    for (line, key, meant) in [
        ("NodeName=m RealMemroy=4000", "RealMemroy", "RealMemory"),
        ("PartitionName=p Nodes=n maxtme=60", "maxtme", "MaxTime"),
        ("GresType=gpu", "GresType", "GresTypes"),
        ("NodeSet=s Features=a", "Features", "Feature"),
    ] {
        assert_eq!(
            open(&[("slurm.conf", &format!("NodeName=n\n{line}"))]).unwrap_err(),
            format!(
                "slurm.conf:2: Slurm has no key `{key}`, and does not start with it; did you mean `{meant}`?"
            )
        );
    }
    let sound =
        "slurmdport=1\nNodeName=n FEATURES=a GresConf=x\nPartitionName=p Nodes=n GraceTime=1 MinNodes=1";
    assert_eq!(Site::from_conf(sound, "").unwrap().gaps(), []);
}

#[test]
fn any_other_key_that_slurm_lacks_is_unchecked_once() {
    let conf = "Later=1\nNodeName=n[1-2] Port=1\nPartitionName=p Nodes=n1 MaxMemoryPerCPU=9 Port=1\nlater=2";
    let gaps: Vec<_> = Site::from_conf(conf, "").unwrap().gaps().iter().map(ToString::to_string).collect();
    let expected = [
        "the key `Later` at slurm.conf:1, which no modelled Slurm accepts",
        "the key `MaxMemoryPerCPU` at slurm.conf:3, which no modelled Slurm accepts (did you mean `MaxMemPerCPU`?)",
        "the key `Port` at slurm.conf:3, which no modelled Slurm accepts",
    ];
    assert_eq!(gaps, expected);
}

#[test]
fn a_file_of_a_site_stands_for_its_folder() {
    let site = Site::open(&recorded("large/gres.conf")).unwrap();
    assert_eq!(site.partitions, Site::open(&recorded("large")).unwrap().partitions);
    assert!(Site::open(&recorded("busy/snapshot-24.11/jobs.txt")).unwrap().load.is_some());
}

#[test]
fn a_fault_in_an_accounting_file_has_that_file_as_its_place() {
    let files = [("slurm.conf", "NodeName=n"), ("assoc.txt", "Account|User|MaxJobs\na|al|1\na|bo|many\n")];
    assert_eq!(open(&files).unwrap_err(), "assoc.txt:3: `many` is not a value for MaxJobs");
}

#[test]
fn both_spellings_keep_a_block_for_one_job() {
    for (keys, keeps_block) in
        [("ExclusiveTopo=YES", true), ("Exclusive=TOPO", true), ("Exclusive=NODE", false)]
    {
        let site = Site::from_conf(&format!("NodeName=n\nPartitionName=p Nodes=n {keys}"), "").unwrap();
        assert_eq!(site.partitions[0].exclusive_topology, keeps_block, "{keys}");
    }
}
