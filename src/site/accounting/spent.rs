//! What has been spent of each budget, from `scontrol show assoc_mgr`.

use rustc_hash::FxHashMap;

use super::{Association, Limit, Tres};

/// Minutes by resource. `None` is wall time.
pub type Minutes = Vec<(Option<Tres>, u64)>;

#[derive(Debug, Clone, Default)]
pub struct Spending {
    qos: FxHashMap<String, Minutes>,
    /// By account, then by user and partition.
    associations: FxHashMap<String, Vec<(Holder, Minutes)>>,
}

#[derive(Debug, Clone, Default)]
struct Holder {
    user: Option<String>,
    partition: Option<String>,
}

/// The keys that start a record.
const HEADS: [&str; 2] = ["ClusterName", "QOS"];
const KEYS: [&str; 5] = ["Account", "UserName", "Partition", "GrpWall", "GrpTRESMins"];

type UsageRecord<'a> = Vec<(&'a str, &'a str)>;

/// Each record with the first value of each key that matters. An admin's comment comes after them all.
fn records(text: &str) -> Vec<UsageRecord<'_>> {
    let mut records: Vec<UsageRecord> = Vec::new();
    for line in text.lines() {
        let mut pairs = line.split_whitespace().filter_map(|word| word.split_once('=')).peekable();
        records.extend(
            pairs.next_if(|(key, _)| HEADS.contains(key) && line.starts_with(key)).map(|it| vec![it]),
        );
        let Some(record) = records.last_mut() else { continue };
        for (key, value) in pairs.filter(|(key, _)| KEYS.contains(key)) {
            if record.iter().all(|(known, _)| *known != key) {
                record.push((key, value));
            }
        }
    }
    records
}

/// `60000(1200)` is a budget and what is spent of it; `N(1200)` is no budget.
fn spent(text: &str) -> Option<u64> {
    let (budget, spent) = text.strip_suffix(')')?.split_once('(')?;
    spent.split('.').next()?.parse().ok().filter(|_| budget != "N")
}

impl Spending {
    /// `None` if the text is not what scontrol prints.
    pub(super) fn read(text: &str) -> Option<Self> {
        let (mut spending, records) = (Self::default(), records(text));
        if records.is_empty() && !text.trim().is_empty() && !text.contains("currently cached") {
            return None;
        }
        for record in records {
            let get = |key| record.iter().find(|pair| pair.0 == key && !pair.1.is_empty()).map(|pair| pair.1);
            let name = |key| get(key).and_then(|text| text.split('(').next()).map(str::to_owned);
            let by_tres = get("GrpTRESMins")?.split(',').filter_map(|item| {
                let (tres, amounts) = item.split_once('=')?;
                Some((Some(Tres::named(tres)?), spent(amounts)?))
            });
            let minutes = by_tres.chain(get("GrpWall").and_then(spent).map(|wall| (None, wall))).collect();
            match name("QOS") {
                Some(qos) => _ = spending.qos.insert(qos, minutes),
                None => {
                    let holder = Holder { user: name("UserName"), partition: name("Partition") };
                    spending.associations.entry(name("Account")?).or_default().push((holder, minutes));
                }
            }
        }
        Some(spending)
    }

    /// The same text with only what is read of it, and so without the usage of other users.
    pub fn compacted(text: &str) -> String {
        let line = |record: UsageRecord| {
            record.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ") + "\n"
        };
        records(text).into_iter().map(line).collect()
    }

    pub fn of_qos(&self, name: &str, tres: Option<&Tres>) -> Option<u64> {
        find(self.qos.get(name)?, tres)
    }

    pub fn of_association(&self, own: &Association, tres: Option<&Tres>) -> Option<u64> {
        let is_own = |holder: &Holder| holder.user == own.user && holder.partition == own.partition;
        find(&self.associations.get(&own.account)?.iter().find(|(holder, _)| is_own(holder))?.1, tres)
    }
}

fn find(minutes: &Minutes, tres: Option<&Tres>) -> Option<u64> {
    minutes.iter().find(|(own, _)| own.as_ref() == tres).map(|&(_, minutes)| minutes)
}

impl Limit {
    /// Whether jobs use it up for good, or until usage decays or is reset.
    pub fn is_budget(self) -> bool {
        matches!(self, Self::GrpTresMins | Self::GrpWall)
    }
}
