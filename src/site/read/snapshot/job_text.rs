//! Tells the controller's words in `scontrol show job` from those of users.
//!
//! scontrol prints names, paths and comments as they were typed, line breaks included, so they can look like
//! keys or like whole records. In a saved file, only their shape tells. The cluster at hand is asked to put a
//! [`Seal`] before each time, which no user can have typed.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use memchr::memmem::{self, Finder, FinderRev};

use super::record::{Output, pairs};
use crate::site::read::pair::Pair;
use crate::slurm::tres;

pub const NONE: &str = "No jobs in the system";

/// The keys before `JobState` that are read. A user's own words can stand between them.
const EARLY_KEYS: [&str; 7] = ["UserId", "GroupId", "MCS_label", "Priority", "Nice", "Account", "QOS"];

/// The keys among a job's commands, paths and comments that say what it asks for.
const LATE_KEYS: [&str; 9] = [
    "SegmentSize",
    "Switches",
    "CpusPerTres",
    "MemPerTres",
    "TresPerJob",
    "TresPerNode",
    "TresPerSocket",
    "TresPerTask",
    "NtasksPerTRES",
];

/// These share a line among those, which may start with any of them: `GresEnforceBind=No,SpreadJob=Yes`.
pub const FLAGS: [&str; 4] =
    ["GresAllowTaskSharing", "GresEnforceBind", "KillOInInvalidDependent", "SpreadJob"];

/// A word that is new for each query. It is short, since scontrol has 31 bytes for a time.
#[derive(Debug)]
pub struct Seal(pub String);

impl Seal {
    pub fn fresh() -> Self {
        let bytes = RandomState::new().hash_one(()).to_le_bytes();
        Self(bytes[..7].iter().map(|byte| char::from(b'a' + byte % 26)).collect())
    }
}

/// A record, cut round the text that its user chose.
pub struct Parts<'a> {
    pub ids: &'a str,
    pub name: &'a str,
    /// From `UserId=` on.
    owner: &'a str,
    /// From `JobState=` on. No user has a say in it.
    fields: &'a str,
    /// From `Network=` or `Command=` on.
    tail: &'a str,
}

impl<'a> Parts<'a> {
    pub fn of(record: &'a str) -> Option<Self> {
        static NODE: LazyLock<Finder> = LazyLock::new(|| Finder::new("MinCPUsNode="));
        Self::round(record, NODE.find(record.as_bytes())?)
    }

    /// `anchor` is a place that is known to be among the record's own fields.
    fn round(record: &'a str, anchor: usize) -> Option<Self> {
        static AHEAD: LazyLock<[Finder; 3]> =
            LazyLock::new(|| [" JobName=", " Network=", " Command="].map(Finder::new));
        static BACK: LazyLock<[FinderRev; 2]> =
            LazyLock::new(|| ["JobState=", "UserId="].map(FinderRev::new));
        let ([name, ends @ ..], [state, user]) = (&*AHEAD, &*BACK);
        let bytes = record.as_bytes();
        let state = state.rfind(&bytes[..anchor])?;
        let user = user.rfind(&bytes[..state])?;
        let name_at = name.find(&bytes[..user])?;
        let end = ends.iter().filter_map(|key| key.find(&bytes[anchor..])).min();
        let end = end.map_or(record.len(), |end| anchor + end);
        let name = record[name_at + name.needle().len()..user].lines().next().unwrap_or_default();
        Some(Self {
            ids: record[..name_at].lines().next()?,
            name: name.split(" SLUID=").next().unwrap_or(name).trim_end(),
            owner: &record[user..state],
            fields: &record[state..end],
            tail: &record[end..],
        })
    }

    /// Every pair that is read, in order.
    pub fn pairs(&self) -> impl Iterator<Item = Pair<'a>> + use<'a> {
        pairs(self.ids).chain(self.early_pairs()).chain(pairs(self.fields)).chain(self.late_pairs())
    }

    fn early_pairs(&self) -> impl Iterator<Item = Pair<'a>> + use<'a> {
        let is_sound =
            |pair: &Pair| !matches!(pair.key, "Priority" | "Nice") || pair.value.parse::<i64>().is_ok();
        pairs(self.owner).filter(move |pair| EARLY_KEYS.contains(&pair.key) && is_sound(pair))
    }

    /// They follow the comment and the paths of a batch job.
    fn late_pairs(&self) -> impl Iterator<Item = Pair<'a>> + use<'a> {
        static PATH: LazyLock<FinderRev> = LazyLock::new(|| FinderRev::new(" StdOut="));
        let is_sound = |pair: &Pair| match pair.key {
            "SegmentSize" => pair.value.parse::<u32>().is_ok(),
            "Switches" => pair.value.bytes().all(|byte| byte.is_ascii_digit() || b"@:-".contains(&byte)),
            key if FLAGS.contains(&key) => {
                pair.value.split(',').all(|flag| matches!(flag.rsplit('=').next(), Some("Yes" | "No")))
                    && !pair.value.contains(char::is_whitespace)
            }
            _ => !pair.value.contains(' ') && tres::parse(pair.value).all(|entry| entry.is_ok()),
        };
        let after_paths = &self.tail[PATH.rfind(self.tail.as_bytes()).unwrap_or(0)..];
        pairs(after_paths).filter(move |pair| {
            (LATE_KEYS.contains(&pair.key) || FLAGS.contains(&pair.key)) && is_sound(pair)
        })
    }

    /// The record with nothing of its user's but, if `named`, the first line of its name.
    fn write(&self, named: bool, text: &mut String) {
        // With these keys in it, a name would be cut in another place when it is read again.
        let is_plain = !["MinCPUsNode=", "JobState=", "UserId="].iter().any(|key| self.name.contains(key));
        text.extend([self.ids, " JobName=", if named && is_plain { self.name } else { "" }, "\n  "]);
        self.early_pairs().for_each(|pair| text.extend([" ", pair.key, "=", pair.value]));
        text.extend(["\n   ", self.fields.trim_end(), "\n"]);
        self.late_pairs().for_each(|pair| text.extend(["   ", pair.key, "=", pair.value, "\n"]));
        text.push('\n');
    }
}

/// Each stretch from a line that looks like the first of a record up to the next.
fn stretches(output: Output<'_>) -> impl Iterator<Item = &str> {
    output.records_where("JobId=", |text| {
        let rest = text["JobId=".len()..].trim_start_matches(|c: char| c.is_ascii_digit());
        [" JobName=", " ArrayJobId=", " HetJobId=", " PackJobId="].iter().any(|key| rest.starts_with(key))
    })
}

/// Where `part`, a slice of `text`, ends in it.
fn end_of(part: &str, text: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr() + part.len()
}

/// The records of a saved file. A stretch with no state is part of a comment or a path, if it stands among those.
pub fn records(output: Output<'_>) -> Vec<&str> {
    let (text, state) = (output.text, Finder::new("JobState="));
    let has_state = |record: &str| state.find(record.as_bytes()).is_some();
    let mut records: Vec<&str> = Vec::new();
    for stretch in stretches(output) {
        let is_open = |last: &str| last.contains(" Command=") && !last.contains(" StdOut=");
        let is_closed =
            || stretch.trim_end_matches([' ', '\r']).ends_with("\n\n") && !stretch.contains("Priority=");
        match records.last_mut() {
            // A record that has no state yet is still in its name.
            Some(last) if !has_state(last) || !has_state(stretch) && (is_open(last) || is_closed()) => {
                *last = &text[end_of(last, text) - last.len()..end_of(stretch, text)];
            }
            _ => records.push(stretch),
        }
    }
    records
}

/// The same jobs without commands, paths and comments, and with names only for those of one user.
pub fn redacted(output: Output, uid: u32) -> String {
    let (mut text, own) = (String::new(), format!("({uid})"));
    for parts in records(output).into_iter().filter_map(Parts::of) {
        parts.write(parts.early_pairs().next().is_some_and(|user| user.value.ends_with(&own)), &mut text);
    }
    if text.is_empty() { format!("{NONE}\n") } else { text }
}

/// The records that bear the seal, without it and without commands, paths and comments.
/// `None` if there are none, as from a wrapper that answers out of a cache.
pub fn unsealed(output: Output, Seal(seal): &Seal) -> Option<String> {
    let mark = format!(" SubmitTime={seal}");
    let mark = memmem::Finder::new(&mark);
    // For each record, the stretches since the last: of that one's comment, or else of its own name.
    let (mut found, mut before) = (Vec::new(), Vec::new());
    for stretch in stretches(output) {
        match mark.find(stretch.as_bytes()) {
            Some(at) => found.push((std::mem::take(&mut before), stretch, at)),
            None => before.push(stretch),
        }
    }
    fn id(stretch: &str) -> Option<&str> {
        stretch.split(' ').next()
    }
    let sure: HashSet<_> =
        found.iter().filter(|(before, ..)| before.is_empty()).map(|each| id(each.1)).collect();
    let mut text = String::with_capacity(output.text.len());
    for (index, (before, stretch, at)) in found.iter().enumerate() {
        // A name that ends in another job's first line does not make the record that job's.
        let own = before.iter().rfind(|_| sure.contains(&id(stretch))).unwrap_or(stretch);
        let rest = found.get(index + 1).map_or(&before[..0], |next| &next.0);
        let (start, end) =
            (end_of(own, output.text) - own.len(), end_of(rest.last().unwrap_or(stretch), output.text));
        let anchor = end_of(&stretch[..*at], output.text) - start;
        if let Some(parts) = Parts::round(&output.text[start..end], anchor) {
            parts.write(true, &mut text);
        }
    }
    (!found.is_empty()).then(|| text.replace(seal, ""))
}
