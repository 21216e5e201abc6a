//! The most that a user may ask for in each partition, found by predicting larger and larger requests.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::job::{Memory, User};
use crate::model::{Cause, Doubt, JobResources};
use crate::predict::{Fate, Job, Prediction, Predictor};
use crate::request::{Request, Submission};
use crate::site::{HeldGres, Partition};

/// How many of a user's accounts and QOS are tried in each partition.
const MOST_TERMS: usize = 32;
/// In MiB, and more than any count or any time in minutes.
const BEYOND_ANY_NODE: u64 = 1 << 26;

#[derive(Debug, Clone, Serialize)]
pub struct Ceilings {
    /// A partition comes again for each other account or QOS that allows more of something.
    pub partitions: Vec<PartitionCeilings>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<Doubt>,
}

#[derive(Debug, Clone, Serialize)]
pub struct PartitionCeilings {
    pub partition: String,
    pub is_default: bool,
    pub account: Option<String>,
    pub qos: Option<String>,
    /// The options that a job needs here besides `--partition`.
    pub needs: Vec<String>,
    pub nodes: Ceiling,
    pub cpus: Ceiling,
    pub cpus_per_node: Ceiling,
    pub memory_mib_per_node: Ceiling,
    pub time_minutes: Ceiling,
    pub gpus: Vec<GpuCeilings>,
    /// What the smallest job gets if it gives no `--time`. Null if that is unlimited, or does not start.
    pub default_time_minutes: Option<u32>,
    /// What it gets if it asks for no memory.
    pub default_memory_mib: Option<u64>,
    /// MaxMemPerCPU: a job that asks for more is given more CPUs.
    pub memory_mib_per_cpu: Option<u64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct GpuCeilings {
    /// Null for any type.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub per_node: Ceiling,
    pub per_job: Ceiling,
}

#[derive(Debug, Clone, Serialize)]
pub struct Ceiling {
    /// Null if there is no limit.
    pub most: Option<u64>,
    /// What stops one more.
    pub set_by: Option<String>,
    /// A request for that much, which starts on an idle cluster.
    pub args: Vec<String>,
}

impl PartitionCeilings {
    fn figures(&self) -> impl Iterator<Item = u64> {
        let gpus = self.gpus.iter().flat_map(|gpus| [&gpus.per_node, &gpus.per_job]);
        let all =
            [&self.nodes, &self.cpus, &self.cpus_per_node, &self.memory_mib_per_node, &self.time_minutes];
        all.into_iter().chain(gpus).map(|ceiling| ceiling.most.unwrap_or(u64::MAX))
    }

    fn exceeds(&self, other: &Self) -> bool {
        self.gpus.len() > other.gpus.len()
            || self.figures().zip(other.figures()).any(|(own, other)| own > other)
    }
}

/// `predictor` should be for an idle cluster.
pub fn find(predictor: &Predictor<'_>, user: &User) -> Ceilings {
    let mut found = Ceilings { partitions: Vec::new(), unchecked: predictor.cluster().unchecked.clone() };
    let terms = terms(predictor, user);
    for partition in predictor.site().partitions.iter().filter(|partition| !partition.hidden) {
        let first = found.partitions.len();
        for terms in &terms {
            let Some((probe, smallest)) = LimitProbe::smallest(predictor, user, partition, terms) else {
                continue;
            };
            let Some(own) = smallest.allocation().and_then(|held| probe.measure(held)) else { continue };
            if found.partitions[first..].iter().all(|known| own.exceeds(known)) {
                found.partitions.push(own);
                for doubt in smallest.unchecked {
                    found.unchecked.extend((!found.unchecked.contains(&doubt)).then_some(doubt));
                }
            }
        }
    }
    found
}

/// The options for each account and QOS of the user's, the defaults first.
fn terms(predictor: &Predictor<'_>, user: &User) -> Vec<Vec<String>> {
    let limits = &predictor.model().limits;
    let default = user.name.as_deref().and_then(|name| predictor.site().accounting.default_account(name));
    let of_account = |account| {
        let named = Vec::from_iter((Some(account) != default).then(|| format!("--account={account}")));
        let each = limits.granted(user, Some(account)).into_iter().map(|qos| Some(format!("--qos={qos}")));
        [None].into_iter().chain(each).map(move |qos| named.iter().cloned().chain(qos).collect::<Vec<_>>())
    };
    let named = limits.accounts(user).into_iter().flat_map(of_account).filter(|options| !options.is_empty());
    [Vec::new()].into_iter().chain(named).take(MOST_TERMS).collect()
}

/// Asks about jobs in one partition.
struct LimitProbe<'p, 'a> {
    predictor: &'p Predictor<'a>,
    user: &'p User,
    partition: &'p Partition,
    /// What any job needs here.
    needs: Vec<String>,
}

/// So little that neither a default for memory nor a limit on minutes stands in the way of another figure.
const LEAST: [&str; 2] = [LEAST_TIME, LEAST_MEMORY];
const LEAST_TIME: &str = "--time=1";
const LEAST_MEMORY: &str = "--mem=1M";

impl<'p, 'a> LimitProbe<'p, 'a> {
    /// With the prediction for the smallest job that starts there. Many GPU partitions take no job without a GPU.
    fn smallest(
        predictor: &'p Predictor<'a>,
        user: &'p User,
        partition: &'p Partition,
        terms: &[String],
    ) -> Option<(Self, Prediction)> {
        let nodes = (partition.min_nodes > 1).then(|| format!("--nodes={}", partition.min_nodes));
        [None, Some("--gres=gpu:1".to_owned())].into_iter().find_map(|gpu| {
            let needs = terms.iter().cloned().chain(nodes.clone()).chain(gpu).collect();
            let probe = Self { predictor, user, partition, needs };
            let prediction = probe.predict(probe.args(&LEAST, &[]));
            probe.held(&prediction).is_some().then_some((probe, prediction))
        })
    }

    /// Each of `options` takes the place of an earlier one of its name.
    fn args(&self, least: &[&str], options: &[String]) -> Vec<String> {
        let name = |word: &str| word.split('=').next().map(|name| name.replace("--gpus", "--gres"));
        let is_kept = |word: &&str| options.iter().all(|option| name(option) != name(word));
        let kept = self.needs.iter().map(String::as_str).chain(least.iter().copied()).filter(is_kept);
        let partition = format!("--partition={}", self.partition.name);
        [partition].into_iter().chain(kept.map(str::to_owned)).chain(options.iter().cloned()).collect()
    }

    fn predict(&self, args: Vec<String>) -> Prediction {
        let submission = Submission { args, ..Submission::default() };
        let job = Job::from(Request::read(submission, self.predictor.cluster().dialect.clone()));
        self.predictor.predict(&job, self.user)
    }

    /// `None` also where a filter sends the job elsewhere.
    fn held<'r>(&self, prediction: &'r Prediction) -> Option<&'r JobResources> {
        prediction.allocation().filter(|held| held.partition == self.partition.name)
    }

    /// The largest amount from `least` on that starts, and that the job then really holds.
    fn ceiling(
        &self,
        least: u64,
        options: impl Fn(u64) -> Vec<String>,
        amount: impl Fn(&JobResources) -> u64,
    ) -> Option<Ceiling> {
        let args = |asked| self.args(&LEAST, &options(asked));
        let obstacle = |asked| {
            let prediction = self.predict(args(asked));
            self.held(&prediction).is_none_or(|held| amount(held) < asked).then(|| set_by(&prediction))
        };
        // A small request can fail where a larger one starts, so the doubling does not end at a failure.
        let doubled = std::iter::successors(Some(least.max(1)), |&asked| {
            (asked < BEYOND_ANY_NODE).then_some(asked * 2)
        });
        let mut starts = doubled.filter(|&asked| obstacle(asked).is_none()).last()?;
        let mut above = starts * 2;
        let Some(mut set_by) = obstacle(above) else {
            return Some(Ceiling { most: None, set_by: None, args: args(starts) });
        };
        while above > starts + 1 {
            let asked = starts.midpoint(above);
            match obstacle(asked) {
                Some(why) => (above, set_by) = (asked, why),
                None => starts = asked,
            }
        }
        Some(Ceiling { most: Some(starts), set_by: Some(set_by), args: args(starts) })
    }

    /// The most in a whole job: on as few nodes as will do, on the fewest, or on the most.
    fn total(
        &self,
        (fewest, most): (u64, u64),
        option: &str,
        amount: impl Fn(&JobResources) -> u64,
    ) -> Option<Ceiling> {
        let on = |(least, most): (u64, u64)| {
            let options = |asked: u64| {
                let nodes = format!("--nodes={least}-{}", most.min(asked));
                vec![nodes, "--use-min-nodes".to_owned(), format!("{option}{asked}")]
            };
            self.ceiling(least, options, &amount)
        };
        let ranges = [(fewest, most), (fewest, fewest), (most, most)];
        ranges.into_iter().take(if most > fewest { 3 } else { 1 }).filter_map(on).max_by_key(|it| it.most)
    }

    fn measure(&self, smallest: &JobResources) -> Option<PartitionCeilings> {
        let one =
            |option: &'static str, unit: &'static str| move |asked| vec![format!("{option}={asked}{unit}")];
        let fewest = u64::from(smallest.nodes);
        let nodes = self.ceiling(fewest, one("--nodes", ""), |held| held.nodes.into())?;
        let range = (fewest, nodes.most.unwrap_or(fewest));
        let gpus = self.gpu_kinds().into_iter().filter_map(|kind| {
            let prefix = kind.map(|kind| format!("{kind}:")).unwrap_or_default();
            let count = |held: &JobResources| HeldGres::gpus(&held.gres);
            let per_node = self.ceiling(1, |asked| vec![format!("--gres=gpu:{prefix}{asked}")], count)?;
            let per_job = self.total(range, &format!("--gpus={prefix}"), count);
            let per_job = per_job.unwrap_or_else(|| per_node.clone());
            Some(GpuCeilings { kind: kind.map(str::to_owned), per_node, per_job })
        });
        let minutes = |held: &JobResources| held.time_limit.minutes().map_or(u64::MAX, u64::from);
        let endless = self.args(&LEAST, &["--time=UNLIMITED".to_owned()]);
        let time_minutes = match self.held(&self.predict(endless.clone())).map(minutes) {
            Some(u64::MAX) => Ceiling { most: None, set_by: None, args: endless },
            _ => self.ceiling(1, one("--time", ""), minutes)?,
        };
        let with_only = |option| self.held(&self.predict(self.args(&[option], &[]))).cloned();
        let model = self.predictor.model();
        let memory = |held: &JobResources| {
            if model.consumes_memory(self.partition) { held.memory_mib } else { u64::MAX }
        };
        let cpus_per_node = self.ceiling(1, one("--cpus-per-task", ""), |held| held.cpus.into())?;
        let mut memory_mib_per_node = self.ceiling(1, one("--mem", "M"), memory)?;
        let memory_mib_per_cpu = model.max_memory(self.partition).and_then(Memory::per_cpu);
        if let Some((cpus, each)) = cpus_per_node.most.zip(memory_mib_per_cpu)
            && memory_mib_per_node.most == cpus.checked_mul(each)
        {
            memory_mib_per_node.set_by = Some("MaxMemPerCPU times the CPUs on a node".to_owned());
        }
        Some(PartitionCeilings {
            partition: self.partition.name.clone(),
            is_default: self.partition.default,
            account: smallest.account.clone(),
            qos: smallest.qos.clone(),
            needs: self.needs.clone(),
            cpus: self.total(range, "--ntasks=", |held| held.cpus.into())?,
            cpus_per_node,
            memory_mib_per_node,
            time_minutes,
            gpus: gpus.collect(),
            default_time_minutes: with_only(LEAST_MEMORY).and_then(|held| held.time_limit.minutes()),
            default_memory_mib: with_only(LEAST_TIME).map(|held| held.memory_mib).filter(|&mib| mib > 0),
            memory_mib_per_cpu,
            nodes,
        })
    }

    /// Each type of the partition's GPUs, and `None` unless they are all of one type.
    fn gpu_kinds(&self) -> BTreeSet<Option<&'p str>> {
        let classes = &self.predictor.site().nodes.classes;
        let gpus = self.partition.members.iter().filter_map(|member| classes.get(member.class)?.gres("gpu"));
        let mut kinds: BTreeSet<_> =
            gpus.flat_map(|gpus| &gpus.devices).map(|it| it.kind.as_deref()).collect();
        if kinds.len() > 1 {
            kinds.insert(None);
        }
        kinds
    }
}

fn set_by(prediction: &Prediction) -> String {
    let name = match (prediction.cause(), &prediction.fate) {
        (Some(Cause::Limit(breach)), _) => return format!("{} of {}", breach.limit, breach.set_by),
        (Some(Cause::MaxTime { .. }), _) => "MaxTime of the partition",
        (Some(Cause::MaxNodes { .. }), _) => "MaxNodes of the partition",
        (Some(Cause::MaxMemPerNode { .. }), _) => "MaxMemPerNode",
        (Some(Cause::PartitionCpus { .. } | Cause::PartitionNodes { .. }), _) => "the size of the partition",
        (Some(Cause::NoFit { .. } | Cause::NoLayout { .. }), _) => "what the nodes have",
        (_, Fate::Unknown(_)) => "what sfit cannot see",
        (None, _) if prediction.script.is_some() => "the site's job_submit.lua",
        _ => "Slurm",
    };
    name.to_owned()
}
