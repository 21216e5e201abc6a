//! A spread of ordinary requests for a site, and a way to run them through its `job_submit.lua`.

use std::fmt;

use crate::job::User;
use crate::job_submit::{End, Host, Run};
use crate::request::{Command, Request, Submission};
use crate::sandbox::{Failure, Fault};
use crate::site::{Partition, Site};
use crate::slurm::Release;

const ORDINARY: [&str; 15] = [
    "",
    "--time=1:00:00",
    "--time=7-0",
    "--mem=4G",
    "--mem=0",
    "--mem-per-cpu=1G",
    "--ntasks=4",
    "--cpus-per-task=4",
    "--nodes=2 --ntasks-per-node=2",
    "--nodes=1-2",
    "--exclusive",
    "--array=1-3",
    "--qos=normal",
    "--comment=note",
    "--mail-type=END",
];

/// The ways to ask for one GPU. Scripts were written for the first.
pub(super) const GPU_SPELLINGS: [&str; 8] = [
    "--gres=gpu:1",
    "--gres=gpu",
    "--gpus=1",
    "--gpus-per-node=1",
    "--gpus-per-task=1",
    "--gpus-per-socket=1",
    "--ntasks-per-gpu=1",
    "--tres-per-task=gres/gpu=1",
];
/// What some of those spellings need beside them.
const ONE_TASK: &str = "--nodes=1 --ntasks=1 --sockets-per-node=1";
const MOST_PARTITIONS: usize = 50;
/// How many of [`ORDINARY`] are tried in each partition.
const IN_EACH_PARTITION: usize = 7;

/// A command and its options, which have no blanks in them.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Probe(Command, String);

impl Probe {
    /// One task, with these options and this way to ask for a GPU.
    pub fn for_gpu(options: &str, spelling: &str) -> Self {
        Self(Command::Sbatch, format!("{options} {ONE_TASK} {spelling}"))
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = [self.0.name()].into_iter().chain(self.1.split_whitespace()).collect();
        write!(f, "`{}`", words.join(" "))
    }
}

/// What the other options are tried beside: nothing, and all that a strict script may insist on.
pub(super) fn contexts(site: &Site, user: &User) -> [String; 2] {
    let account = user.name.as_deref().and_then(|name| site.accounting.default_account(name));
    [String::new(), format!("--job-name=work --account={} --time=10", account.unwrap_or("research"))]
}

/// No partition, one with GPUs and one without, each after `context`. Empty on a cluster with no GPUs.
pub(super) fn gpu_places(site: &Site, context: &str) -> Vec<String> {
    let has_gpus = |partition: &Partition| {
        partition.members.iter().any(|member| site.nodes.classes[member.class].gres("gpu").is_some())
    };
    let first = |gpus| site.partitions.iter().find(|partition| has_gpus(partition) == gpus);
    let Some(with_gpus) = first(true) else { return Vec::new() };
    let named = [with_gpus].into_iter().chain(first(false));
    let named = named.map(|partition| format!("{context} --partition={}", partition.name));
    [context.to_owned()].into_iter().chain(named).collect()
}

/// Every probe, each with the options of `context`.
pub(super) fn spread(site: &Site, context: &str) -> Vec<Probe> {
    let partitions: Vec<_> =
        site.partitions.iter().take(MOST_PARTITIONS).map(|each| each.name.as_str()).collect();
    let mut options: Vec<String> = ORDINARY.map(String::from).into();
    for name in &partitions {
        options.extend(ORDINARY[..IN_EACH_PARTITION].iter().map(|more| format!("--partition={name} {more}")));
    }
    options.extend(partitions.get(..2).map(|two| format!("--partition={}", two.join(","))));
    let feature = site.nodes.classes.iter().find_map(|class| class.features.first());
    options.extend(feature.map(|feature| format!("--constraint={feature}")));
    let mut probes: Vec<_> =
        options.iter().map(|options| Probe(Command::Sbatch, format!("{context} {options}"))).collect();

    let mut gpus =
        site.nodes.classes.iter().filter_map(|class| class.gres("gpu")).flat_map(|gpus| &gpus.devices);
    let typed = gpus.find_map(|devices| devices.kind.as_ref()).map(|kind| format!("--gres=gpu:{kind}:1"));
    for place in gpu_places(site, context) {
        let spellings = GPU_SPELLINGS.into_iter().chain(typed.as_deref());
        probes.extend(spellings.map(|spelling| Probe::for_gpu(&place, spelling)));
    }
    probes.extend([Command::Salloc, Command::Srun].map(|command| Probe(command, context.to_owned())));
    probes
}

pub(super) struct Prober<'a> {
    pub host: Host<'a>,
    pub release: &'static Release,
    pub user: &'a User,
}

impl Prober<'_> {
    /// `None` for a request that this release's command would not send.
    pub fn run(&self, Probe(command, options): &Probe) -> Option<Run> {
        let program = (*command == Command::Srun).then_some("hostname");
        let args = options.split_whitespace().chain(program).map(String::from).collect();
        let request =
            Request::read(Submission { command: *command, args, ..Submission::default() }, self.release);
        let mut job = request.job(0).ok()?;
        Some(self.host.submit(&mut job, self.user, &request, 0))
    }

    pub fn run_all(&self, probes: impl Iterator<Item = Probe>) -> Vec<(Probe, Run)> {
        let mut runs: Vec<(Probe, Run)> = Vec::new();
        for probe in probes {
            if runs.last().is_some_and(|(_, run)| is_hopeless(run)) {
                break;
            }
            runs.extend(self.run(&probe).map(|run| (probe, run)));
        }
        runs
    }
}

/// Whether more requests would only show the same, or take a long time each.
pub(super) fn is_hopeless(run: &Run) -> bool {
    matches!(
        run.end,
        End::NotLoaded(_) | End::Stopped(Failure { fault: Fault::Time { .. } | Fault::Memory { .. }, .. })
    )
}
