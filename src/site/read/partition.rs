//! The keys of a partition, which slurm.conf and `scontrol show partition` spell alike.

use super::pair::Pair;
use super::settings::{self, MemoryKeys};
use crate::job::Memory;
use crate::site::{
    Access, Billed, Config, Nodes, OverSubscribe, Partition, PartitionState, PreemptMode, Problem,
};
use crate::slurm::NodeSet;

/// More than any node has, and small enough to multiply by a CPU count.
const NO_MEMORY_LIMIT: Memory = Memory::PerNode(1 << 46);

/// How scontrol shows a partition whose slurm.conf says `MaxMemPerNode=UNLIMITED`.
const UNLIMITED_MEMORY: u64 = u64::MAX >> 1;

#[derive(Debug, Clone, PartialEq)]
pub struct PartitionDraft {
    pub partition: Partition,
    /// `Nodes=`, which may name nodes that are defined further down.
    pub nodes: String,
    default_memory: MemoryKeys,
    max_memory: MemoryKeys,
    accounts: AccessKeys,
    qos: AccessKeys,
    exclusive: bool,
    /// Whether its line has DisableRootJobs, which sets the cluster's aside.
    pub has_root_key: bool,
    /// Whether its line has OverSubscribe, which prevails over the old `Shared`.
    has_over_subscribe: bool,
}

impl Default for PartitionDraft {
    fn default() -> Self {
        Self {
            partition: Partition { priority_tier: 1, priority_job_factor: 1, ..Partition::default() },
            nodes: String::new(),
            default_memory: MemoryKeys::default(),
            max_memory: MemoryKeys::default(),
            accounts: AccessKeys::default(),
            qos: AccessKeys::default(),
            exclusive: false,
            has_root_key: false,
            has_over_subscribe: false,
        }
    }
}

impl PartitionDraft {
    /// In slurm.conf, and only there, a per-node UNLIMITED lifts the cluster's limit.
    pub fn set_in_conf(&mut self, pair: Pair) -> Result<bool, Problem> {
        self.has_root_key |= pair.is("DisableRootJobs");
        self.has_over_subscribe |= pair.is("OverSubscribe");
        let is_read = self.has_over_subscribe && pair.is("Shared") || self.set(pair)?;
        if self.max_memory.per_node == Some(None) {
            self.max_memory = MemoryKeys { per_cpu: Some(None), per_node: None };
        }
        Ok(is_read)
    }

    /// A partition that starts from this `DEFAULT` one. Slurm does not hand every key down.
    pub fn inherited(&self) -> Self {
        let mut draft = self.clone();
        draft.partition.select = None;
        (draft.has_root_key, draft.has_over_subscribe) = (false, false);
        (draft.partition.exclusive_user, draft.partition.disable_root_jobs) = (false, false);
        draft
    }

    /// Returns whether the key is one that sfit reads.
    pub fn set(&mut self, pair: Pair) -> Result<bool, Problem> {
        let partition = &mut self.partition;
        let unless_all = || Some(pair).filter(|pair| pair.text().is_some() && !pair.says(&["all"]));
        match pair.lower_key().as_str() {
            "partitionname" => partition.name = pair.value.to_owned(),
            "nodes" => self.nodes = pair.owned().unwrap_or_default(),
            "default" => partition.default = pair.flag()?,
            "hidden" => partition.hidden = pair.flag()?,
            "state" => partition.state = state(pair)?,
            "alternate" => partition.alternate = pair.owned(),
            "minnodes" => partition.min_nodes = pair.number()?,
            "maxnodes" => partition.max_nodes = pair.limit()?,
            "maxtime" => partition.max_time = pair.time()?.minutes(),
            "defaulttime" if pair.says(&["none"]) => partition.default_time = None,
            "defaulttime" => partition.default_time = Some(pair.time()?),
            "maxcpuspernode" => partition.max_cpus_per_node = pair.limit()?,
            "maxcpuspersocket" => partition.max_cpus_per_socket = pair.limit()?,
            "defmempercpu" => self.default_memory.per_cpu = Some(pair.limit()?),
            "defmempernode" => self.default_memory.per_node = Some(pair.limit()?),
            "maxmempercpu" => self.max_memory.per_cpu = Some(pair.limit()?),
            "maxmempernode" => self.max_memory.per_node = Some(pair.limit()?),
            "defcpupergpu" => partition.def_cpu_per_gpu = pair.limit()?,
            "defmempergpu" => partition.def_mem_per_gpu = pair.limit()?,
            "jobdefaults" => pair
                .inner()
                .filter(|inner| !inner.is(pair.key))
                .try_for_each(|inner| self.set(inner).map(drop))?,
            "oversubscribe" | "shared" => partition.over_subscribe = over_subscribe(pair)?,
            "exclusive" => {
                self.exclusive = pair.says(&["node", "topo"]);
                partition.exclusive_user = pair.says(&["user"]);
                partition.exclusive_topology |= pair.says(&["topo"]);
            }
            "exclusivetopo" => partition.exclusive_topology = pair.flag()?,
            "topology" => partition.topology = pair.owned(),
            "exclusiveuser" => partition.exclusive_user = pair.flag()?,
            "lln" => partition.least_loaded_nodes = pair.flag()?,
            "selecttypeparameters" => {
                partition.select = Some(settings::select(pair)).filter(|select| select.unit.is_some());
            }
            "priority" => {
                (partition.priority_tier, partition.priority_job_factor) = (pair.number()?, pair.number()?)
            }
            "prioritytier" => partition.priority_tier = pair.number()?,
            "priorityjobfactor" => partition.priority_job_factor = pair.number()?,
            "preemptmode" => partition.preempt_mode = PreemptMode::among(pair.items()),
            "gracetime" => partition.grace_time = pair.number()?,
            "tresbillingweights" => {
                partition.billing_weights = billing_weights(pair)?;
                partition.billing_weights_text = pair.owned();
            }
            "qos" => partition.qos = pair.text().map(str::to_ascii_lowercase),
            "rootonly" => partition.root_only = pair.flag()?,
            "disablerootjobs" => partition.disable_root_jobs = pair.flag()?,
            "reqresv" => partition.requires_reservation = pair.flag()?,
            "allocnodes" => partition.alloc_nodes = unless_all().and_then(Pair::owned),
            "allowgroups" => partition.allow_groups = unless_all().map(Pair::list),
            "allowaccounts" => self.accounts.allow = unless_all().map(Pair::lower_list),
            "denyaccounts" => self.accounts.deny = pair.lower_list(),
            "allowqos" => self.qos.allow = unless_all().map(Pair::lower_list),
            "denyqos" => self.qos.deny = pair.lower_list(),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn finish(self, id: usize, members: NodeSet, nodes: &Nodes, config: &Config) -> Partition {
        // A per-node zero is the same as no key at all. A per-CPU zero or UNLIMITED sets the cluster's value aside.
        let own = |keys: MemoryKeys, cluster: Option<Memory>, lifted| match keys.chosen() {
            Some(Memory::PerNode(0)) => None,
            Some(Memory::PerCpu(0 | UNLIMITED_MEMORY)) => cluster.and(Some(lifted)),
            memory => memory,
        };
        let over_subscribe =
            if self.exclusive { OverSubscribe::Exclusive } else { self.partition.over_subscribe };
        Partition {
            id: Some(id),
            members: nodes.by_class(&members),
            nodes: members,
            default_memory: own(self.default_memory, config.default_memory, Memory::PerNode(0)),
            max_memory: own(self.max_memory, config.max_memory, NO_MEMORY_LIMIT),
            accounts: self.accounts.finish(),
            qos_access: self.qos.finish(),
            over_subscribe,
            ..self.partition
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
struct AccessKeys {
    allow: Option<Vec<String>>,
    deny: Vec<String>,
}

impl AccessKeys {
    fn finish(self) -> Access {
        match self.allow {
            Some(names) => Access::Allow(names),
            None if self.deny.is_empty() => Access::All,
            None => Access::Deny(self.deny),
        }
    }
}

fn state(pair: Pair) -> Result<PartitionState, Problem> {
    use PartitionState::{Down, Drain, Inactive, Up};
    let value = pair.value.to_ascii_lowercase();
    let states = [("up", Up), ("down", Down), ("drain", Drain), ("inactive", Inactive)];
    let found = states.into_iter().find(|(word, _)| value.starts_with(word));
    found.map(|(_, state)| state).ok_or_else(|| pair.not("UP, DOWN, DRAIN or INACTIVE"))
}

fn over_subscribe(pair: Pair) -> Result<OverSubscribe, Problem> {
    let (word, jobs) = pair.value.split_once(':').unwrap_or((pair.value, "4"));
    match (word.to_ascii_lowercase().as_str(), jobs.parse()) {
        ("no", _) | ("yes", Ok(0 | 1)) | ("force", Ok(0)) => Ok(OverSubscribe::No),
        ("exclusive", _) => Ok(OverSubscribe::Exclusive),
        ("yes", Ok(jobs)) => Ok(OverSubscribe::Yes(jobs)),
        ("force", Ok(jobs)) => Ok(OverSubscribe::Force(jobs)),
        _ => Err(pair.not("NO, EXCLUSIVE, YES or FORCE")),
    }
}

pub fn billing_weights(pair: Pair) -> Result<Vec<(Billed, f64)>, Problem> {
    let mut weights = Vec::new();
    for Pair { key, value } in pair.inner() {
        let (family, name) = key.trim().split_once('/').unwrap_or((key.trim(), ""));
        let billed = match family.to_ascii_lowercase().as_str() {
            "cpu" => Billed::Cpu,
            "mem" => Billed::Memory,
            "node" => Billed::Node,
            "license" => Billed::License(name.to_owned()),
            "gres" => {
                let name = name.to_ascii_lowercase();
                let (name, kind) =
                    name.split_once(':').map_or((&*name, None), |(name, kind)| (name, Some(kind)));
                Billed::Gres { name: name.to_owned(), kind: kind.map(str::to_owned) }
            }
            _ => continue,
        };
        let weight = weight(value.trim(), billed == Billed::Memory);
        weights
            .push((billed, weight.ok_or_else(|| pair.not("a list of weights such as `CPU=1,Mem=0.25G`"))?));
    }
    Ok(weights)
}

/// `0.25G` is a quarter for each 1024³ units, or for each 1024 where the unit is already a MiB.
fn weight(text: &str, in_mib: bool) -> Option<f64> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = match text[number.len()..].chars().next() {
        Some(unit) => "KMGTP".find(unit.to_ascii_uppercase())? as i32 + if in_mib { -1 } else { 1 },
        None => 0,
    };
    number.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number / 1024f64.powi(power))
}
