//! Files of a cluster in service, in place of those of a recorded snapshot, so that they bear on whole predictions.
//! The input is the name of a recording, a form feed, and files as for [`super::snapshot`].

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use super::snapshot::{explain_last_job, files};
use super::{choice, submit, under, visit};
use crate::request::Submission;
use crate::site::{Seal, Site, SiteSource, Snapshot};

const REQUESTS: [&str; 11] = [
    "-n1 -t 400",
    "-N4 --exclusive -t 60",
    "-N3 -n9 --switches=1@5",
    "-N4 --segment=2",
    "-N2-6 --exclusive=topo --spread-job",
    "-n70 -c2 -p batch,bigmem -t 600 --time-min=20",
    "-N2 --gpus-per-node=1 -p gpu -L matlab",
    "-n2 --reservation=cores -t 30",
    "-n2 -d afterok:1 --deadline=now+2days -t 5",
    "-N2 -C a|c",
    "-N1 -t 30 : -N2",
];

static RECORDED: LazyLock<BTreeMap<String, Snapshot>> = LazyLock::new(|| {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance/service"));
    let recording = |folder: fs::DirEntry| {
        let read = |name| Some((name, fs::read_to_string(folder.path().join("snapshot-0").join(name)).ok()?));
        (
            folder.file_name().into_string().unwrap(),
            Snapshot { files: Snapshot::names().filter_map(read).collect() },
        )
    };
    folders.unwrap().map(Result::unwrap).map(recording).collect()
});

/// Reservations, fair shares, budgets, the federation, helpers.conf, or any other file.
pub fn check(input: &[u8]) {
    let Some((snapshot, choice)) = changed(input) else { return };
    if let Some(helpers) = snapshot.files.get(Snapshot::HELPERS_CONF) {
        beside_slurm_conf(helpers, choice);
    }
    predict(&snapshot, choice);
}

/// topology.conf, topology.yaml, and what scontrol shows of them.
pub fn topology(input: &[u8]) {
    let Some((mut snapshot, choice)) = changed(input) else { return };
    // The recording's own would go before it.
    if snapshot.files.contains_key(Snapshot::TOPOLOGY_CONF) {
        snapshot.files.remove(Snapshot::TOPOLOGY);
    }
    predict(&snapshot, choice);
}

/// Job records: as saved by hand, as the cluster at hand gives them, and as `sfit snapshot` keeps them.
pub fn jobs(input: &[u8]) {
    let Some((mut snapshot, choice)) = changed(input) else { return };
    if choice % 3 > 0 {
        let text = snapshot.files.entry(Snapshot::JOBS).or_default();
        *text = Seal("sealing".into()).open(text.replace(" SubmitTime=2", " SubmitTime=sealing2"));
    }
    if choice % 3 > 1 {
        snapshot.redact_jobs(2001);
    }
    predict(&snapshot, choice);
}

fn changed(input: &[u8]) -> Option<(Snapshot, usize)> {
    let (choice, text) = choice(input);
    let text = String::from_utf8_lossy(text);
    let (name, text) = text.split_once('\x0c')?;
    let mut snapshot = RECORDED.get(name)?.clone();
    snapshot.files.extend(files(text));
    Some((snapshot, choice))
}

fn predict(snapshot: &Snapshot, choice: usize) {
    match snapshot.site(Path::new("no-such-folder"), SiteSource::Snapshot) {
        Ok(site) => match choice % 5 {
            0 => visit(&site, choice),
            1 => explain_last_job(site, choice),
            _ => ask(&site, choice),
        },
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

fn ask(site: &Site, choice: usize) {
    let args = REQUESTS[choice % REQUESTS.len()].split(' ').map(String::from).collect();
    submit(&under(site, choice), Submission { args, ..Submission::default() });
}

/// There, unlike in a snapshot, helpers.conf gives the nodes their features.
fn beside_slurm_conf(helpers: &str, choice: usize) {
    const SLURM_CONF: &str = "NodeFeaturesPlugins=node_features/helpers\n\
        NodeName=cn[01-08] CPUs=4\nPartitionName=all Nodes=ALL Default=YES\n";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("slurm.conf"), SLURM_CONF).unwrap();
    fs::write(folder.path().join(Snapshot::HELPERS_CONF), helpers).unwrap();
    Site::open(folder.path()).iter().for_each(|site| ask(site, choice));
}
