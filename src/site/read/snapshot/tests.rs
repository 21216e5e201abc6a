use std::path::Path;

use super::{Seal, Snapshot};
use crate::job::{Memory, Sharing};
use crate::site::read::tests::{open, recorded};
use crate::site::{Gap, JobState, PluginOption, PluginOptions, Site, SiteSource};

fn busy() -> Snapshot {
    Snapshot::load(&recorded("busy/snapshot-26.05"), Snapshot::names()).unwrap()
}

fn site(snapshot: &Snapshot) -> Site {
    snapshot.site(Path::new("saved"), SiteSource::Snapshot).unwrap()
}

fn changed(name: &'static str, change: impl Fn(&str) -> String) -> Snapshot {
    let mut snapshot = busy();
    snapshot.files.insert(name, change(&snapshot.files[name]));
    snapshot
}

fn without(name: &str) -> Site {
    let mut snapshot = busy();
    snapshot.files.remove(name);
    site(&snapshot)
}

/// All that the model reads of nodes and partitions, whatever the order of the classes.
fn layout(site: &Site) -> String {
    let mut classes = site.nodes.classes.clone();
    classes.sort_by_key(|class| class.nodes.first());
    // scontrol lists the specialised cores, where slurm.conf may give only their count.
    for class in &mut classes {
        class.core_spec_count += std::mem::take(&mut class.spec_cores).len() as u32;
    }
    let mut partitions = site.partitions.clone();
    for partition in &mut partitions {
        partition.members.clear();
        // scontrol shows the mode that is in force, where slurm.conf may leave it to the cluster.
        let mode = partition.preempt_mode.or(site.config.scheduling.preempt_mode);
        partition.preempt_mode = mode.filter(|&mode| mode != crate::site::PreemptMode::Off);
    }
    format!("{}\n{classes:#?}\n{partitions:#?}", site.nodes.host_list(&site.nodes.all()))
}

fn holdings(site: &Site) -> Vec<String> {
    let jobs = &site.load.as_ref().unwrap().jobs;
    let held = jobs.iter().flat_map(|job| &job.held).map(|held| {
        let gpus: u64 = held.gres.iter().map(|gres| gres.count).sum();
        format!("{} {} {} {gpus}", site.nodes.host_list(&held.nodes), held.cpus, held.memory)
    });
    held.collect()
}

fn one_line_each(text: &str) -> String {
    text.split("\n\n").map(|record| record.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
}

#[test]
fn every_recorded_snapshot_shows_what_its_slurm_conf_says() {
    let mut compared = 0;
    for folder in std::fs::read_dir(recorded("")).unwrap().map(|entry| entry.unwrap().path()) {
        let shown = recorded("../../sites").join(folder.file_name().unwrap());
        let places = |release| [folder.join(format!("snapshot-{release}")), shown.join(release)];
        for snapshot in
            ["22.05", "24.11", "24.11.5", "26.05"].map(places).iter().flatten().filter(|place| place.exists())
        {
            let (shown, written) = (Site::open(snapshot).unwrap(), Site::open(&folder).unwrap());
            assert_eq!(layout(&shown), layout(&written), "{}", snapshot.display());
            assert_eq!(shown.config.enforce_part_limits, written.config.enforce_part_limits);
            assert_eq!(shown.config.max_memory, written.config.max_memory);
            let small = Snapshot::load(snapshot, Snapshot::names()).unwrap().without_state(snapshot).unwrap();
            let cached = small.site(snapshot, SiteSource::Cached).unwrap();
            assert_eq!((layout(&cached), cached.config), (layout(&shown), shown.config));
            compared += 1;
        }
    }
    assert!(compared >= 11);
}

#[test]
fn reads_what_each_job_holds_and_asks_for() {
    let site = site(&busy());
    assert_eq!(
        holdings(&site),
        ["n01 20 10240 0", "n02 4 8000 0", "n03 32 32000 0", "g01 6 30720 3", "g02 4 153600 1"]
    );
    let load = site.load.unwrap();
    assert!(load.is_itemised() && load.totals.len() == 5);
    assert_eq!(load.jobs[1].desc.pn_min_memory, Some(Memory::PerCpu(2000)));
    let shared: Vec<_> = load.jobs.iter().map(|job| job.desc.shared).collect();
    assert_eq!(shared, [None, None, Some(Sharing::Exclusive), None, None]);
    assert_eq!(load.jobs[3].desc.tres_per_node.as_deref(), Some("gres/gpu:3"));
}

#[test]
fn knows_the_states_in_which_a_node_takes_no_jobs() {
    let out = |state: &str| {
        let site =
            site(&changed(Snapshot::NODES, |text| text.replace("State=IDLE", &format!("State={state}"))));
        !site.nodes.unavailable.is_empty()
    };
    assert!(
        ["DOWN*", "IDLE+DRAIN", "IDLE*", "MIXED+NOT_RESPONDING", "DOWN+CLOUD+POWERED_DOWN"]
            .into_iter()
            .all(out)
    );
    assert!(
        !["IDLE+POWER", "IDLE+CLOUD+POWERED_DOWN", "IDLE+NOT_RESPONDING+POWERING_UP", "IDLE+PLANNED"]
            .into_iter()
            .any(out)
    );
}

#[test]
fn reservations_without_times_go_by_their_state() {
    let mut snapshot = busy();
    let text = "ReservationName=a\n   Nodes=n[01-02] State=ACTIVE\n\nReservationName=b\n   Nodes=n03 State=INACTIVE\n\n\
                ReservationName=c\n   Nodes=n04\n     NodeName=n04 CoreIDs=0-1\n   State=ACTIVE\n";
    snapshot.files.insert(Snapshot::RESERVATIONS, text.into());
    let site = site(&snapshot);
    let (now, all) = (site.clock.unwrap().now, site.reservations.unwrap());
    let seen: Vec<_> =
        all.iter().map(|own| (own.name.as_str(), own.overlaps(now, now + 1), own.cores.len())).collect();
    assert_eq!(seen, [("a", true, 0), ("b", false, 0), ("c", true, 1)]);
}

#[test]
fn reads_a_pending_job() {
    let load = Site::open(&recorded("story-queue-order/snapshot-24.11")).unwrap().load.unwrap();
    let job = &load.jobs[2];
    assert_eq!(
        (&job.state, job.reason.as_deref(), job.eligible),
        (&JobState::Pending, Some("Resources"), true)
    );
    assert_eq!((job.desc.min_nodes, job.desc.max_nodes, job.desc.min_cpus), (Some(1), Some(1), Some(36)));
}

#[test]
fn one_line_records_and_pasted_prompts_give_the_same_site() {
    let clean = site(&busy());
    for name in [Snapshot::NODES, Snapshot::PARTITIONS, Snapshot::JOBS] {
        let pasted = |text: &str| {
            format!("\u{feff}[me@login ~]$ scontrol show\n{text}[me@login ~]$ ").replace('\n', "\r\n")
        };
        for other in [changed(name, one_line_each), changed(name, pasted)].iter().map(site) {
            assert_eq!((layout(&other), holdings(&other)), (layout(&clean), holdings(&clean)), "{name}");
        }
    }
}

#[test]
fn without_details_a_job_holds_its_totals() {
    let plain =
        |text: &str| text.lines().filter(|line| !line.contains("CPU_IDs")).collect::<Vec<_>>().join("\n");
    let site =
        site(&changed(Snapshot::JOBS, |text| plain(text).replace(" NodeList=n03", " NodeList=n[03-04]")));
    assert_eq!(holdings(&site)[1..4], ["n02 4 8000 0", "n03 16 16000 0", "n04 16 16000 0"]);
    assert!(!site.load.unwrap().is_itemised());
}

#[test]
fn gpus_in_use_are_known_without_details_or_accounting() {
    let mut snapshot = busy();
    for text in snapshot.files.values_mut() {
        *text = text
            .lines()
            .filter(|line| !line.contains("CPU_IDs") && !line.contains("GresUsed"))
            .collect::<Vec<_>>()
            .join("\n");
    }
    let totals = site(&snapshot).load.unwrap().totals;
    assert_eq!(
        totals.iter().flat_map(|total| &total.gres).map(|gres| gres.count).collect::<Vec<_>>(),
        [3, 1]
    );
}

#[test]
fn reads_the_keys_of_17_11() {
    let nodes = "NodeName=g1 Arch=x86_64 CoresPerSocket=4\n   CPUAlloc=2 CPUErr=0 CPUTot=8 CPULoad=0.43\n   Gres=gpu:4\n   \
                 Version=17.11\n   RealMemory=9000 AllocMem=1536 Sockets=2 Boards=1\n   State=MIXED+DRAIN ThreadsPerCore=1 \
                 Weight=1\n   Partitions=p \n   Reason=set RealMemory=1 later [root@2018-11-23T10:00:00]\n";
    let jobs = "JobId=8 PackJobId=7 PackJobOffset=1 JobName=a b\n   UserId=al(7) GroupId=al(7)\n   JobState=RUNNING\n   \
                NodeList=g1\n   NumNodes=1 NumCPUs=2 NumTasks=0\n   TRES=cpu=2,mem=1.50G,node=1\n     Nodes=g1 CPU_IDs=0,5 \
                Mem=1536 GRES_IDX=gpu(IDX:0,2-3)\n   MinCPUsNode=2 MinMemoryNode=1.50G\n   Gres=gpu:3 Reservation=(null)\n";
    let site = open(&[("nodes.txt", nodes), ("jobs.txt", jobs)]).unwrap();
    assert_eq!((holdings(&site), site.nodes.classes[0].real_memory), (vec!["g1 2 1536 3".into()], 9000));
    let job = &site.load.unwrap().jobs[0];
    assert_eq!((job.id.as_str(), job.desc.tres_per_node.as_deref()), ("7+1", Some("gres/gpu:3")));
}

#[test]
fn the_words_of_users_are_not_keys_and_are_not_saved() {
    let worded = |text: &str| {
        text.replace("JobName=wrap", "JobName=my Partition=secret").replace(
            "WorkDir=/srv/slurm",
            "WorkDir=/secret\n   Comment=secret Priority=x Nodes=n04\nJobId=$secret",
        )
    };
    let mut snapshot = changed(Snapshot::JOBS, worded);
    assert_eq!(holdings(&site(&snapshot)), holdings(&site(&busy())));
    assert_eq!(site(&snapshot).load.unwrap().jobs[0].desc.partition.as_deref(), Some("batch"));
    snapshot.redact_jobs(2001);
    assert!(
        !snapshot.files[Snapshot::JOBS].contains("secret")
            && !snapshot.files[Snapshot::JOBS].contains("sleep")
    );
    let descs = |snapshot| {
        site(snapshot)
            .load
            .unwrap()
            .jobs
            .into_iter()
            .map(|job| (job.held.clone(), job.desc.tres_per_node.clone()))
    };
    assert!(descs(&snapshot).eq(descs(&busy())));
}

/// Each job with its owner, state and request.
fn queue(snapshot: &Snapshot) -> Vec<String> {
    let jobs = site(snapshot).load.unwrap().jobs.into_iter();
    jobs.map(|job| {
        format!("{} {:?} {:?} {:?} {:?}", job.id, job.user, job.state, job.held, job.desc.tres_per_node)
    })
    .collect()
}

#[test]
fn text_that_looks_like_a_record_breaks_no_saved_file() {
    let worded = |text: &str| {
        text.replace(
            "WorkDir=/srv/slurm",
            "Comment=of\n\nJobId=12 JobName=x\n   UserId=x(1) TresPerNode=gres/gpu:9",
        )
        .replace("JobName=wrap", "JobName=a\nJobId=13 JobName=b\n   UserId=x(1) GroupId=y(2)")
        .replace("Network=(null)", "Network=secret NumNodes=x")
        .replace("QOS=(null)", "QOS=(null) WCKey=secret Priority=x")
    };
    let mut snapshot = changed(Snapshot::JOBS, worded);
    assert_eq!(queue(&snapshot), queue(&busy()));
    snapshot.redact_jobs(2001);
    assert!(!snapshot.files[Snapshot::JOBS].contains("secret"));
    assert_eq!(queue(&snapshot), queue(&busy()));
}

#[test]
fn a_jobs_segment_and_flags_outlast_redaction() {
    let more = "   SegmentSize=2 SpreadSegments=Yes\n   KillOInInvalidDependent=Yes,SpreadJob=Yes\n";
    let mut snapshot = changed(Snapshot::JOBS, |text| {
        text.replacen("   StdOut=/dev/null\n", &format!("   StdOut=/dev/null\n{more}"), 1)
    });
    snapshot.redact_jobs(2001);
    let desc = site(&snapshot).load.unwrap().jobs[0].desc.clone();
    assert_eq!((desc.carried.number("segment_size"), desc.flags.spread_job), (Some(2), true));
}

#[test]
fn a_whole_record_in_a_comment_or_a_name_lacks_the_seal() {
    let seal = Seal::fresh();
    let opened = |from: &str, to: &str| {
        changed(Snapshot::JOBS, |text| {
            let last = &text[text.rfind("JobId=").unwrap()..];
            let sealed = text.replace("SubmitTime=", &format!("SubmitTime={}", seal.0));
            seal.open(sealed.replacen(from, &to.replace("{}", last), 1))
        })
    };
    assert_eq!(queue(&opened("WorkDir=/srv/slurm", "Comment=\n\n{}")), queue(&busy()));
    assert_eq!(queue(&opened("JobName=wrap", "JobName=\n\nJobId=3 JobName=x")), queue(&busy()));
    assert_ne!(seal.0, Seal::fresh().0);
}

#[test]
fn reads_as_much_of_a_snapshot_as_is_there() {
    assert!(!without(Snapshot::JOBS).load.unwrap().all_jobs);
    let site = without(Snapshot::CONFIG);
    assert_eq!(
        (site.gaps(), site.version.unwrap().year, site.config.gres_types),
        (vec![Gap::Settings], 26, vec!["gpu".into()])
    );
    let site = without(Snapshot::PARTITIONS);
    assert_eq!((site.gaps(), site.partition("gpu").unwrap().nodes.len()), (vec![Gap::Partitions], 2));
    let site = without(Snapshot::NODES);
    let sizes: Vec<_> = site.nodes.classes.iter().map(|class| (class.cpus, class.real_memory)).collect();
    assert_eq!((site.gaps(), sizes), (vec![Gap::Nodes], vec![(24, 192000), (32, 64000)]));
}

#[test]
fn jobs_that_private_data_hides_are_not_taken_as_absent() {
    let private = |text: &str| text.replace("PrivateData             = none", "PrivateData = jobs,usage");
    assert!(!site(&changed(Snapshot::CONFIG, private)).load.unwrap().all_jobs);
}

#[test]
fn the_cached_form_keeps_the_configuration() {
    let small = busy().without_state(Path::new("")).unwrap();
    assert_eq!(small.files[Snapshot::NODES].lines().count(), 2);
    let cached = small.site(Path::new(""), SiteSource::Cached).unwrap();
    assert_eq!(layout(&cached), layout(&site(&busy())));
    assert!(cached.load.is_none());
}

#[test]
fn gres_conf_is_saved_with_its_includes_and_alike_nodes_joined() {
    let folder = tempfile::tempdir().unwrap();
    let line =
        |(node, gpu)| format!("NodeName=g0{node} Name=gpu Type=a100 File=/dev/nvidia{gpu} Cores=0-11\n");
    std::fs::write(folder.path().join("gpus.conf"), [(1, 0), (1, 1), (2, 0), (2, 1)].map(line).concat())
        .unwrap();
    std::fs::write(folder.path().join("gres.conf"), "Include gpus.conf # the new ones").unwrap();
    let mut snapshot = busy();
    snapshot.add_gres_conf(folder.path(), None);
    assert_eq!(snapshot.files[Snapshot::GRES_CONF].matches("NodeName=g[01-02] ").count(), 2);
    let bound = &site(&snapshot).nodes.classes[0].gres[0].devices[0];
    assert_eq!((bound.count, &bound.sockets[..]), (2, &[0][..]));
}

#[test]
fn notes_the_nodes_that_changed_while_jobs_were_listed() {
    let mut snapshot = busy();
    let later = snapshot.files[Snapshot::NODES]
        .replace("AllocMem=8000", "AllocMem=0")
        .replace("FreeMem=2", "FreeMem=1");
    snapshot.note_unsettled(Path::new(""), &later).unwrap();
    assert_eq!(snapshot.files[Snapshot::UNSETTLED], "n02\n");
}

#[test]
fn reads_the_caller_and_the_options_of_plugins() {
    let mut snapshot = busy();
    snapshot
        .files
        .insert(Snapshot::IDENTITY, "uid=7(al) gid=9(lab) groups=4(domain users),9(lab) context=x\n".into());
    let help = "  --wrap=x\n\nOptions provided by plugins:\n      --container-image=[USER@]IMAGE\n                              \
                --not-one\n      --container-writable    [pyxis] make it so\n\nHelp options:\n      --usage\n";
    snapshot.files.insert(Snapshot::SBATCH_HELP, help.into());
    let origin = site(&snapshot).origin;
    assert_eq!(
        site(&snapshot.without_state(Path::new("")).unwrap()).origin.plugin_options,
        origin.plugin_options
    );
    assert_eq!(origin.user.unwrap().groups.unwrap(), ["lab", "domain users"]);
    let option = |name: &str, takes_value| PluginOption { name: name.into(), takes_value };
    assert_eq!(
        origin.plugin_options,
        PluginOptions::Known(vec![option("container-image", true), option("container-writable", false)])
    );
    for (help, options) in
        [("Usage: sbatch [OPTIONS]\n", PluginOptions::None), ("sbatch: not found\n", PluginOptions::Unknown)]
    {
        snapshot.files.insert(Snapshot::SBATCH_HELP, help.into());
        assert_eq!(site(&snapshot).origin.plugin_options, options);
    }
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    let nodes = &busy().files[Snapshot::NODES];
    let message = |text: &str| open(&[("nodes.txt", text)]).unwrap_err();
    assert_eq!(
        message(&nodes.replace("=192000", "=lots")),
        "nodes.txt:10: `RealMemory=lots` is not a whole number without a unit"
    );
    assert_eq!(message(&nodes[..200]), "nodes.txt:1: it is cut short before `Weight`");
    assert_eq!(message("n01\nn02\n"), "nodes.txt: it is not what `scontrol show node` prints");
}
