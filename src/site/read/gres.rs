//! A node's GRES. `Gres=` gives names, types and counts; gres.conf adds order, affinity and flags.

use std::borrow::Cow;

use super::node::units_touched;
use super::pair::Pair;
use crate::site::{GresDevices, NodeClass, NodeGres, Problem};
use crate::slurm::{NodeSet, tres};

/// Slurm allows no more device files of one name on a node.
const MAX_DEVICES: u32 = 1024;

/// One item of a node's `Gres=`: `name[:type][:no_consume][:count]`, and scontrol's `(S:0-1)`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Declared {
    pub name: String,
    pub kind: Option<String>,
    pub count: u64,
    pub no_consume: bool,
    pub sockets: Vec<u32>,
}

/// The items of a list of GRES, each with what follows it in brackets.
pub fn items(list: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut inside = false;
    let separates = move |c: char| {
        inside = c == '(' || (inside && c != ')');
        c == ',' && !inside
    };
    list.split(separates).map(str::trim).filter(|item| !item.is_empty()).map(|item| {
        let opens = item.match_indices('(').map(|(at, _)| at).find(|&at| !item[at..].starts_with("(null)"));
        opens.map_or((item, ""), |at| (&item[..at], item[at + 1..].trim_end_matches(')')))
    })
}

pub fn declared(pair: Pair) -> Result<Vec<Declared>, Problem> {
    let Some(list) = pair.text() else { return Ok(Vec::new()) };
    if items(list).nth(MAX_DEVICES as usize).is_some() {
        return Err(pair.not("a list of at most 1024 GRES"));
    }
    let all = items(list).map(|(item, detail)| Declared::read(item, detail)).collect::<Option<_>>();
    all.ok_or_else(|| pair.not("a list of GRES such as `gpu:a100:4,tmpfs:100G`"))
}

impl Declared {
    fn read(item: &str, detail: &str) -> Option<Self> {
        let mut words: Vec<_> = item.split(':').collect();
        let count = words[1..].last().and_then(|word| tres::count(word));
        if count.is_some() {
            words.pop();
        }
        let no_consume = words.contains(&"no_consume");
        words.retain(|&word| word != "no_consume");
        let (name, kind) = match words[..] {
            [name] => (name, None),
            [name, kind] if count.is_some() || kind.parse::<f64>().is_err() => (name, Some(kind.to_owned())),
            _ => return None,
        };
        let sockets = match detail.strip_prefix("S:").and_then(|value| value.split(')').next()) {
            Some(value) => units_touched(&Pair { key: "S", value }.ranges().ok()?, 1),
            None => Vec::new(),
        };
        Some(Self { name: name.to_owned(), kind, count: count.unwrap_or(1), no_consume, sockets })
    }
}

/// One line of gres.conf.
#[derive(Debug, Clone, Default)]
pub struct GresLine {
    pub name: String,
    pub kind: Option<String>,
    count: Option<u64>,
    pub files: Vec<String>,
    pub cores: Vec<std::ops::Range<u32>>,
    explicit: bool,
    pub count_only: bool,
    /// It has a `NodeName`.
    pub for_named_nodes: bool,
    /// Whether its AutoDetect, if it has one, is other than `off`.
    pub detects: Option<bool>,
    /// It was read with a slurm.conf, so nothing shows what AutoDetect finds.
    pub is_unregistered: bool,
}

impl GresLine {
    pub fn set(&mut self, pair: Pair) -> Result<(), Problem> {
        match pair.lower_key().as_str() {
            "name" => self.name = pair.value.to_owned(),
            "nodename" => self.for_named_nodes = true,
            "type" => self.kind = pair.owned(),
            "count" => {
                self.count =
                    Some(tres::count(pair.value).ok_or_else(|| pair.not("a count such as `4` or `100G`"))?)
            }
            "file" | "files" => {
                let files = pair.hosts()?;
                if files.len() > MAX_DEVICES {
                    return Err(pair.not("a list of at most 1024 devices"));
                }
                self.files = files.names().collect();
            }
            "multiplefiles" => self.files = vec![pair.value.to_owned()],
            "cores" | "cpus" => self.cores = pair.ranges()?,
            "flags" => {
                [self.explicit, self.count_only] =
                    ["explicit", "countonly"].map(|word| pair.inner().any(|flag| flag.is(word)));
            }
            "autodetect" => self.detects = Some(!pair.says(&["off"])),
            _ => {}
        }
        Ok(())
    }

    pub fn count(&self) -> u64 {
        self.count.unwrap_or(self.files.len().max(1) as u64)
    }

    /// Whether it is for a GRES of this type. Where `Gres=` has no type, Slurm drops gres.conf's too.
    pub fn is_of(&self, kind: Option<&str>) -> bool {
        kind.is_none_or(|kind| self.kind.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(kind)))
    }

    /// Of a node's lines, the one that turns AutoDetect on. The node's own overrides the file's.
    pub fn detecting<'a>(lines: &[&'a Self]) -> Option<&'a Self> {
        let deciding =
            lines.iter().filter(|line| line.detects.is_some()).max_by_key(|line| line.for_named_nodes);
        deciding.copied().filter(|line| line.detects == Some(true))
    }

    fn describes(&self, item: &Declared) -> bool {
        self.name.eq_ignore_ascii_case(&item.name) && self.is_of(item.kind.as_deref())
    }
}

/// A line of gres.conf, and the nodes that it is for.
pub type PlacedLine = (NodeSet, GresLine);

/// The GRES of a node of this class, given the lines of gres.conf that are for it.
pub fn resolve(class: &NodeClass, declared: &[Declared], lines: &[&GresLine]) -> Vec<NodeGres> {
    let declared = &*with_detected_sockets(class, declared, lines);
    let mut all: Vec<NodeGres> = Vec::new();
    for item in declared.iter().filter(|item| item.count > 0) {
        if all.iter().any(|gres| gres.name == item.name) {
            continue;
        }
        let items: Vec<_> = declared.iter().filter(|other| other.name == item.name).collect();
        let mut gres = NodeGres {
            name: item.name.clone(),
            no_consume: items.iter().any(|item| item.no_consume),
            explicit: lines.iter().any(|line| line.explicit && line.name == item.name),
            ..NodeGres::default()
        };
        gres.devices = if gres.is_shared() {
            let gpus: Vec<_> = declared.iter().filter(|item| item.name == "gpu").collect();
            shares(&items, lines, &groups(class, &gpus, lines))
        } else {
            merged(groups(class, &items, lines))
        };
        all.push(gres);
    }
    all
}

/// AutoDetect finds each GPU on one socket. Boards are built evenly, so that is the best guess at which.
fn with_detected_sockets<'a>(
    class: &NodeClass,
    declared: &'a [Declared],
    lines: &[&GresLine],
) -> Cow<'a, [Declared]> {
    let mut declared = Cow::from(declared);
    // A node that is given as `CPUs=64` alone seems to have 64 sockets.
    if class.cores_per_socket > 1 && GresLine::detecting(lines).is_some_and(|line| line.is_unregistered) {
        for gpus in declared.to_mut().iter_mut().filter(|item| item.name == "gpu" && item.sockets.is_empty())
        {
            gpus.sockets = (0..class.sockets).take_while(|&socket| u64::from(socket) < gpus.count).collect();
        }
    }
    declared
}

/// Devices with the files that name them, where gres.conf does.
type GresGroup<'a> = (GresDevices, &'a [String]);

fn groups<'a>(class: &NodeClass, items: &[&Declared], lines: &[&'a GresLine]) -> Vec<GresGroup<'a>> {
    // Devices that touch every socket are bound to none.
    let affinity = |mut sockets: Vec<u32>| {
        sockets.retain(|&socket| socket < class.sockets);
        if sockets.len() < class.sockets as usize { sockets } else { Vec::new() }
    };
    let mut left: Vec<_> = items.iter().map(|item| item.count).collect();
    let mut groups = Vec::new();
    let mut add = |item: &Declared, count, sockets, files| {
        groups.push((GresDevices { kind: item.kind.clone(), count, sockets: affinity(sockets) }, files));
    };
    // Where scontrol shows sockets that a line does not give, AutoDetect found them.
    let placed = |line: &GresLine, item: &Declared| !line.cores.is_empty() || item.sockets.is_empty();
    for line in lines {
        let wanting = items.iter().zip(&mut left).find(|(item, left)| **left > 0 && line.describes(item));
        if let Some((item, left)) = wanting.filter(|(item, _)| placed(line, item)) {
            let count = line.count().min(*left);
            *left -= count;
            add(item, count, units_touched(&line.cores, class.cores_per_socket), &line.files[..]);
        }
    }
    // The rest are found by AutoDetect, are only counted, or are in a gres.conf that is not here.
    for (item, count) in items.iter().zip(left).filter(|&(_, count)| count > 0) {
        // scontrol lists the sockets of all devices together. A device hangs on one, and boards are built evenly.
        match item.sockets.len() as u64 {
            sockets @ 1.. if count % sockets == 0 => {
                item.sockets.iter().for_each(|&socket| add(item, count / sockets, vec![socket], &[]));
            }
            _ => add(item, count, item.sockets.clone(), &[]),
        }
    }
    groups
}

fn merged(groups: Vec<GresGroup>) -> Vec<GresDevices> {
    let mut devices: Vec<_> = groups.into_iter().map(|(devices, _)| devices).collect();
    devices.dedup_by(|next, kept| {
        let same = next.kind == kept.kind && next.sockets == kept.sockets;
        if same {
            kept.count = kept.count.saturating_add(next.count);
        }
        same
    });
    devices
}

/// Shards or MPS shares, dealt evenly over the GPUs that their line names, or else over all of their type.
/// Each takes the type of its GPU.
fn shares(items: &[&Declared], lines: &[&GresLine], gpus: &[GresGroup]) -> Vec<GresDevices> {
    let each = gpus
        .iter()
        .flat_map(|(devices, files)| (0..devices.count as usize).map(move |at| (devices, files.get(at))));
    let gpus: Vec<_> = each.take(MAX_DEVICES as usize).collect();
    let mut shares: Vec<_> = gpus.iter().map(|(gpu, _)| GresDevices { count: 0, ..(*gpu).clone() }).collect();
    for item in items {
        let mut deal = |mut count: u64, chosen: Vec<usize>| {
            for (done, &at) in chosen.iter().enumerate() {
                let share = count / (chosen.len() - done) as u64;
                shares[at].count = shares[at].count.saturating_add(share);
                shares[at].kind = item.kind.clone().or(shares[at].kind.take());
                count -= share;
            }
        };
        let mut left = item.count;
        for line in lines.iter().filter(|line| line.describes(item)) {
            let named = |&at: &usize| gpus[at].1.is_some_and(|file| line.files.contains(file));
            let chosen: Vec<_> = (0..gpus.len()).filter(named).collect();
            if !chosen.is_empty() {
                let count = line.count().min(left);
                left -= count;
                deal(count, chosen);
            }
        }
        let typed: Vec<_> = (0..gpus.len()).filter(|&at| gpus[at].0.kind == item.kind).collect();
        if left > 0 {
            let is_for_all = item.kind.is_none() || typed.is_empty();
            deal(left, if is_for_all { (0..gpus.len()).collect() } else { typed });
        }
    }
    shares
}
