//! The keys of a node, in slurm.conf or from `scontrol show node`, and the defaults that Slurm fills in.

use std::ops::Range;

use compact_str::CompactString;

use super::gres::{self, Declared};
use super::pair::Pair;
use crate::site::{HeldGres, NodeClass, Nodes, Problem};
use crate::slurm::NodeSet;

/// What one line or record says of its nodes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct NodeDraft {
    cpus: Option<u16>,
    /// The old spelling, which gives way to `CPUs` wherever that stands.
    procs: Option<u16>,
    boards: Option<u16>,
    sockets: Option<u16>,
    sockets_per_board: Option<u16>,
    cores_per_socket: u16,
    threads_per_core: u16,
    real_memory: Option<u64>,
    mem_spec_limit: u64,
    core_spec_count: u16,
    cpu_spec_list: Vec<Range<u32>>,
    restricted_cores_per_gpu: u16,
    tmp_disk: u32,
    weight: Option<u32>,
    /// As written.
    features: CompactString,
    /// The old spelling, which prevails over `Features` wherever that stands.
    feature: Option<CompactString>,
    /// Those that helpers.conf adds.
    pub changeable: Vec<String>,
    pub gres: Vec<Declared>,
}

impl NodeDraft {
    /// One of `nodes` equal nodes with these totals. Memory that is not known is no limit.
    pub fn average(nodes: u32, cpus: u64, memory: u64, gres: &[HeldGres]) -> Self {
        let each = |total: u64| total.div_ceil(nodes.max(1).into());
        let declared = |gres: &HeldGres| Declared {
            name: gres.name.clone(),
            kind: gres.kind.clone(),
            count: each(gres.count),
            ..Declared::default()
        };
        Self {
            cpus: each(cpus).try_into().ok(),
            real_memory: Some(if memory == 0 { u32::MAX.into() } else { each(memory) }),
            gres: gres.iter().map(declared).collect(),
            ..Self::default()
        }
    }

    /// Returns whether the key is one that sfit reads.
    pub fn set(&mut self, pair: Pair) -> Result<bool, Problem> {
        match pair.lower_key().as_str() {
            "cpus" | "cputot" => self.cpus = Some(pair.number()?),
            "procs" => self.procs = Some(pair.number()?),
            "boards" => self.boards = Some(pair.number()?),
            "sockets" => self.sockets = Some(pair.number()?),
            "socketsperboard" => self.sockets_per_board = Some(pair.number()?),
            "corespersocket" => self.cores_per_socket = pair.number()?,
            "threadspercore" => self.threads_per_core = pair.number()?,
            "realmemory" => self.real_memory = Some(pair.number()?),
            "memspeclimit" => self.mem_spec_limit = pair.number()?,
            "corespeccount" => self.core_spec_count = pair.number()?,
            "cpuspeclist" => self.cpu_spec_list = pair.ranges()?,
            // scontrol adds which they are: `2(6-7,14-15)`.
            "restrictedcorespergpu" => {
                self.restricted_cores_per_gpu =
                    Pair { value: pair.value.split('(').next().unwrap_or_default(), ..pair }.number()?
            }
            "tmpdisk" => self.tmp_disk = pair.number()?,
            "weight" => self.weight = Some(pair.limit()?.unwrap_or(u32::MAX).min(u32::MAX - 1)),
            "feature" => self.feature = Some(pair.text().unwrap_or_default().into()),
            "features" | "availablefeatures" => self.features = pair.text().unwrap_or_default().into(),
            "gres" => self.gres = gres::declared(pair)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The class of these nodes, without its nodes and GRES.
    pub fn class(&self) -> NodeClass {
        let positive = |count: u16| u32::from(count.max(1));
        let (cores_per_socket, threads_per_core) =
            (positive(self.cores_per_socket), positive(self.threads_per_core));
        let (boards, per_socket) = (self.boards.map_or(1, positive), cores_per_socket * threads_per_core);
        let cpus = self.cpus.or(self.procs).map(positive);
        let sockets = match (self.sockets_per_board, self.sockets, cpus) {
            (Some(per_board), _, _) => boards * positive(per_board),
            (None, Some(sockets), _) => positive(sockets),
            (None, None, Some(cpus)) if cpus % per_socket == 0 => cpus / per_socket,
            (None, None, _) => boards,
        };
        let cores = sockets.saturating_mul(cores_per_socket);
        // `CPUs=` may count cores. Slurm replaces a figure that matches nothing.
        let cpus = cpus
            .filter(|&cpus| cpus == cores || cpus == sockets)
            .unwrap_or(sockets.saturating_mul(per_socket));
        let real_memory = self.real_memory.unwrap_or(1);
        let spec_cores = self.spec_cores(cpus, (cpus / cores).max(1));
        let core_spec_count = match u32::from(self.core_spec_count) {
            _ if !spec_cores.is_empty() => 0,
            count if count >= cores => 1,
            count => count,
        };
        NodeClass {
            cpus,
            sockets,
            cores_per_socket,
            threads_per_core,
            real_memory,
            mem_spec_limit: if self.mem_spec_limit < real_memory { self.mem_spec_limit } else { 0 },
            core_spec_count,
            spec_cores,
            restricted_cores_per_gpu: self.restricted_cores_per_gpu.into(),
            tmp_disk: self.tmp_disk.into(),
            weight: self.weight.unwrap_or(1),
            features: self.features(),
            ..NodeClass::default()
        }
    }

    fn features(&self) -> Vec<String> {
        let mut own = Pair { key: "Features", value: self.feature.as_ref().unwrap_or(&self.features) }.list();
        for name in &self.changeable {
            own.extend((!own.contains(name)).then(|| name.clone()));
        }
        own
    }

    /// A core is set aside if any of its CPUs is. A list that goes beyond the node is ignored.
    fn spec_cores(&self, cpus: u32, cpus_per_core: u32) -> Vec<u32> {
        if self.cpu_spec_list.iter().any(|range| range.end > cpus) {
            return Vec::new();
        }
        units_touched(&self.cpu_spec_list, cpus_per_core)
    }
}

/// The groups of `size` that some numbers fall in, ascending: the cores of CPUs, or the sockets of cores.
pub fn units_touched(ranges: &[Range<u32>], size: u32) -> Vec<u32> {
    let units = ranges.iter().map(|range| range.start / size..range.end.div_ceil(size));
    units.collect::<NodeSet>().iter().collect()
}

/// What keeps a node from jobs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outage {
    Down,
    /// Or failing, or closed in some other way while it is up.
    Drained,
    Future,
}

impl Outage {
    pub fn of(state: &str) -> Option<Self> {
        let state = state.to_ascii_uppercase();
        let has =
            |words: &[&str]| state.split('+').any(|flag| words.iter().any(|word| flag.starts_with(word)));
        // A node that is switched off to save power, or is booting, does not respond and still takes jobs.
        let silent = (state.contains('*') || state.contains("NOT_RESPONDING"))
            && !state.contains("POWER")
            && !state.contains(['#', '~']);
        if has(&["FUTURE"]) {
            Some(Self::Future)
        } else if has(&["DOWN"]) {
            Some(Self::Down)
        } else {
            (silent || has(&["DRAIN", "FAIL", "INVAL", "MAINT", "REBOOT_ISSUED"])).then_some(Self::Drained)
        }
    }
}

impl Nodes {
    /// `those` gives the nodes that have an outage.
    pub(super) fn set_outages(&mut self, those: impl Fn(&Self, Outage) -> NodeSet) {
        (self.down, self.drained) = (those(self, Outage::Down), those(self, Outage::Drained));
        self.unavailable = self.down.union(&self.drained).union(&those(self, Outage::Future));
    }
}
