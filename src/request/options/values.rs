//! What each kind of option takes for a value. Each reader gives `None` for what sbatch refuses.

use crate::job::{Distribution, NICE_OFFSET, NodeSpread, Sharing, SocketSpread, TimeLimit};
use crate::request::{Fault, Opt};
use crate::slurm::number::{leading, leading_or_zero};
use crate::slurm::{Release, list, time};

/// A list of node counts may not reach this.
const LISTED_NODES_LIMIT: u32 = 16384;

/// Of a list of GRES or TRES, in which each entry is compared with every other.
pub const MAX_ENTRIES: usize = 64;

pub const HINTS: [&str; 4] = ["compute_bound", "memory_bound", "multithread", "nomultithread"];

/// The same word in any letter case.
pub fn one_of<T: Copy>(text: &str, words: &[(&str, T)]) -> Option<T> {
    words.iter().find(|(word, _)| text.eq_ignore_ascii_case(word)).map(|&(_, meaning)| meaning)
}

fn after_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        .map(|split| split.1)
}

fn small(number: i64) -> Option<u32> {
    u32::try_from(number).ok().filter(|_| number < i32::MAX.into())
}

/// A whole number, where nothing at all counts as zero.
pub fn whole(text: &str) -> Option<u32> {
    let (number, rest) = leading_or_zero(text);
    small(number).filter(|_| rest.is_empty())
}

pub fn count(text: &str) -> Option<u32> {
    whole(text).filter(|&count| count > 0)
}

/// A count that may end in `k` or `m`.
fn scaled(text: &str) -> Option<u32> {
    let (number, unit) = leading(text)?;
    small(number.checked_mul(one_of(unit.trim_ascii_end(), &[("", 1), ("k", 1 << 10), ("m", 1 << 20)])?)?)
}

/// What a variable says of an option that takes no value.
pub fn is_on(text: &str) -> bool {
    text.is_empty()
        || text.eq_ignore_ascii_case("yes")
        || leading(text).is_some_and(|(n, rest)| n != 0 && rest.is_empty())
}

pub fn is_too_long(list: &str) -> bool {
    list.len() > MAX_ENTRIES && list.split(',').nth(MAX_ENTRIES).is_some()
}

pub fn names_a_file(hosts: &str) -> bool {
    hosts.contains('/')
}

pub fn time_limit(text: &str) -> Option<TimeLimit> {
    time::parse(text).map(|limit| if limit == TimeLimit::Minutes(0) { TimeLimit::Unlimited } else { limit })
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub least: u32,
    pub most: Option<u32>,
    /// The only counts allowed, if it is not all of those between.
    pub listed: Vec<u32>,
}

impl NodeCounts {
    pub fn is_one_count(&self) -> bool {
        self.most.is_none_or(|most| most == self.least)
    }
}

/// `4`, `2-4`, `1k`, and in later releases `2,4,8` or `2-8:2`.
pub fn nodes(text: &str, release: &Release) -> Option<Result<NodeCounts, Fault>> {
    let mut listed = Vec::new();
    let (least, most) = if let Some(count) = scaled(text) {
        (count, count)
    } else if release.node_count_lists && text.contains([',', ':']) {
        listed = listed_nodes(text)?;
        (*listed.first()?, *listed.last()?)
    } else {
        let (least, most) = text.split_once('-')?;
        (if least.is_empty() { 1 } else { scaled(least)? }, scaled(most)?)
    };
    Some(match most {
        0 => Ok(NodeCounts { least, most: None, listed: Vec::new() }),
        _ if most < least => Err(Fault::NodeRange { least, most }),
        _ => Ok(NodeCounts { least, most: Some(most), listed }),
    })
}

fn listed_nodes(text: &str) -> Option<Vec<u32>> {
    let number = |text: &str| text.parse::<u32>().ok().filter(|&number| number < LISTED_NODES_LIMIT);
    if let Some((range, step)) = text.split_once(':') {
        // A range with a step stops short of its end.
        let (first, end) = range.split_once('-')?;
        return Some(
            (number(first)?..number(end)?).step_by(number(step).filter(|&step| step > 0)? as usize).collect(),
        );
    }
    let mut ranges = Vec::new();
    for part in list::items(text) {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        ranges.push(Some(number(first)?..number(last)? + 1).filter(|range| range.start <= range.end)?);
    }
    ranges.sort_unstable_by_key(|range| range.start);
    let mut listed = Vec::new();
    for range in ranges {
        let next = listed.last().map_or(0, |last| last + 1);
        listed.extend(range.start.max(next)..range.end);
    }
    Some(listed)
}

/// `-B`: sockets, cores and threads. A part that is empty or `*` asks for nothing.
pub fn layout(text: &str) -> Option<[Option<u32>; 3]> {
    let mut layout = [None; 3];
    for (least, part) in layout.iter_mut().zip(text.split(':')) {
        if !part.is_empty() && !part.starts_with('*') {
            let (first, last) = part.split_once('-').unwrap_or((part, "1"));
            scaled(last).filter(|&last| last > 0)?;
            *least = Some(scaled(first)?);
        }
    }
    Some(layout)
}

pub fn sharing(text: &str, release: &Release) -> Option<Sharing> {
    let (exclusive, topology) = (Some(Sharing::Exclusive), Some(Sharing::Topology));
    let words = [
        ("", exclusive),
        ("exclusive", exclusive),
        ("oversubscribe", Some(Sharing::Oversubscribe)),
        ("user", Some(Sharing::User)),
        ("mcs", Some(Sharing::Mcs)),
        ("topo", topology.filter(|_| release.exclusive_takes_topo)),
        ("allocation", exclusive.filter(|_| release.exclusive_takes_allocation)),
    ];
    one_of(text, &words)?
}

/// `nodes[:sockets[:cores]][,pack]`, or `plane=N`.
pub fn distribution(text: &str) -> Option<Distribution> {
    if after_prefix(text, "plane").is_some() {
        let size = count(text.split_once('=')?.1)?;
        return Some(Distribution { nodes: Some(NodeSpread::Plane(size)), ..Distribution::default() });
    }
    let packing = |word| one_of(word, &[("pack", true), ("nopack", false)]);
    let (levels, pack) = match text.split_once(',') {
        Some((levels, "")) => (levels, None),
        Some((levels, word)) => (levels, Some(packing(word)?)),
        None => (text, None),
    };
    if let Some(alone) = packing(levels) {
        return Some(Distribution { pack: pack.or(Some(alone)), ..Distribution::default() });
    }
    if one_of(levels, &[("arbitrary", ()), ("hostfile", ())]).is_some() {
        return Some(Distribution { nodes: Some(NodeSpread::Arbitrary), sockets: None, pack });
    }
    let mut levels = levels.split(':').filter(|level| !level.is_empty());
    let across = [("*", NodeSpread::Block), ("block", NodeSpread::Block), ("cyclic", NodeSpread::Cyclic)];
    let nodes = Some(one_of(levels.next()?, &across)?);
    let within = [
        ("*", SocketSpread::Cyclic),
        ("cyclic", SocketSpread::Cyclic),
        ("block", SocketSpread::Block),
        ("fcyclic", SocketSpread::FullCyclic),
    ];
    let within: Vec<_> = levels.map(|level| one_of(level, &within)).collect::<Option<_>>()?;
    (within.len() <= 2).then(|| Distribution { nodes, sockets: within.first().copied(), pack })
}

/// With the bits that the controller receives, in the order in which a cli_filter sees them.
pub const MAIL_EVENTS: [(&str, u64); 13] = [
    ("NONE", 0),
    ("ARRAY_TASKS", 0x200),
    ("INVALID_DEPEND", 0x400),
    ("BEGIN", 0x1),
    ("END", 0x2),
    ("FAIL", 0x4),
    ("REQUEUE", 0x8),
    ("STAGE_OUT", 0x100),
    ("TIME_LIMIT_50", 0x80),
    ("TIME_LIMIT_80", 0x40),
    ("TIME_LIMIT_90", 0x20),
    ("TIME_LIMIT", 0x10),
    ("ALL", 0x50f),
];

/// One known event is enough: the others are passed over.
pub fn mail_type(text: &str) -> Option<u64> {
    let events = text.split(',').filter_map(|event| one_of(event, &MAIL_EVENTS));
    events.reduce(|events, event| if events == 0 || event == 0 { 0 } else { events | event })
}

/// One known word anywhere in it will do: sbatch takes `--profile=tasks,junk`.
pub fn names_a_profile(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["none", "all", "energy", "task", "lustre", "network"].iter().any(|word| text.contains(word))
}

/// As the controller receives it: above or below the middle of the range.
pub fn nice(text: &str) -> Option<u64> {
    let nice = if text.is_empty() { 100 } else { leading_or_zero(text).0 };
    NICE_OFFSET.checked_add_signed(nice).filter(|_| nice.unsigned_abs() <= NICE_OFFSET - 3)
}

pub fn priority(text: &str) -> Option<u64> {
    const TOP: u64 = 0xffff_fffd;
    one_of(text, &[("TOP", TOP)])
        .or_else(|| u64::try_from(leading_or_zero(text).0).ok().filter(|&n| n <= TOP))
}

/// `[R][B][:]signal[@seconds]`, as sbatch writes it back: with the signal's name, and without the default of 60.
pub fn signal(text: &str) -> Option<String> {
    /// By their numbers on Linux. Slurm has no name for the others.
    const NAMES: &str = "- HUP INT QUIT - - ABRT - - KILL USR1 - USR2 PIPE ALRM TERM - CHLD CONT STOP TSTP TTIN TTOU URG XCPU";
    let rest = ["R", "B", "R", ":"].iter().fold(text, |text, mark| after_prefix(text, mark).unwrap_or(text));
    let marks = text[..text.len() - rest.len()].to_ascii_uppercase();
    let marks: String = "RB".chars().filter(|&mark| marks.contains(mark)).collect();
    let (signal, seconds) = rest.split_once('@').unwrap_or((rest, "60"));
    let name = after_prefix(signal.trim_ascii(), "SIG").unwrap_or(signal.trim_ascii());
    let names = || NAMES.split(' ').map(|known| Some(known).filter(|&known| known != "-"));
    let name = match count(signal) {
        Some(number) => names().nth(number as usize).flatten().unwrap_or(signal),
        None => names().flatten().find(|known| known.eq_ignore_ascii_case(name))?,
    };
    let seconds = whole(seconds).filter(|&seconds| seconds <= 0xffff)?;
    let colon = if marks.is_empty() { "" } else { ":" };
    Some(format!("{marks}{colon}{name}{}", if seconds == 60 { String::new() } else { format!("@{seconds}") }))
}

/// `[least-]most[:governor]`, or a governor alone, in the codes that the controller receives.
pub fn cpu_frequency(text: &str, release: &Release) -> Option<[Option<u64>; 3]> {
    const USER_SPACE: u64 = 0x8080_0000;
    let levels = [
        ("lo", 0x8000_0001),
        ("me", 0x8000_0002),
        ("him1", 0x8000_0004),
        ("highm1", 0x8000_0004),
        ("hi", 0x8000_0003),
    ];
    let governors = [
        ("co", 0x8800_0000),
        ("onde", 0x8400_0000),
        ("perf", 0x8200_0000),
        ("pow", 0x8100_0000),
        ("user", USER_SPACE),
        ("sche", 0x8040_0000),
    ];
    let begun = |text, codes: &[(&str, u64)]| {
        codes.iter().find(|(start, _)| after_prefix(text, start).is_some()).map(|code| code.1)
    };
    let level = |text| begun(text, &levels).or(count(text).map(u64::from));
    let (range, governor) = match text.split_once(':') {
        Some((range, governor)) => (range, Some(begun(governor, &governors)?)),
        None => (text, None),
    };
    Some(match (range.split_once('-'), begun(range, &governors)) {
        (Some((least, most)), _) => [Some(level(least)?), Some(level(most)?), governor],
        (None, Some(alone)) => [None, None, Some(alone)],
        (None, None) => [
            None,
            Some(level(range)?),
            governor.or(release.lone_frequency_is_user_space.then_some(USER_SPACE)),
        ],
    })
}

/// What is sent for a governor such as `OnDemand`.
pub fn governor_code(name: &str, release: &Release) -> Option<u64> {
    cpu_frequency(name, release)?[2]
}

/// What follows `--gpu-bind=`.
pub fn is_gpu_binding(text: &str) -> bool {
    let kinds = ["closest", "map_gpu:", "map:", "mask_gpu:", "mask:", "none", "per_task:", "single:"];
    let text = after_prefix(text, "verbose,").unwrap_or(text);
    kinds.iter().any(|kind| after_prefix(text, kind).is_some())
}

/// The usual values of an option that takes one of a few words.
pub fn words_of(option: Opt) -> Option<Vec<&'static str>> {
    Some(match option {
        Opt::MailType => MAIL_EVENTS.iter().map(|&(event, _)| event).collect(),
        Opt::Hint => HINTS.to_vec(),
        Opt::Exclusive => vec!["user", "mcs"],
        Opt::GresFlags => vec!["enforce-binding", "disable-binding"],
        Opt::Distribution => vec!["block", "cyclic", "arbitrary"],
        Opt::OpenMode => vec!["append", "truncate"],
        Opt::KillOnInvalidDep => vec!["yes", "no"],
        _ => return None,
    })
}
