//! Amounts and lists as a person says them.

use std::fmt::{self, Display};

use compact_str::ToCompactString;

use super::{Allocation, Change};
use crate::job::TimeLimit;
use crate::slurm::memory::Mib;

/// `1 node`, `2 nodes`.
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    [number.to_compact_string().as_str(), " ", noun, if number == 1 { "" } else { "s" }].concat()
}

/// `1 GPU`, `100 scratch`.
pub fn gres(number: u64, name: &str) -> String {
    match name.split_once(':') {
        None if name == "gpu" => count(number, "GPU"),
        Some(("gpu", kind)) => count(number, &format!("{kind} GPU")),
        _ => format!("{number} {name}"),
    }
}

/// `` `a`, `b` and `c` ``, cut short if it is long.
pub fn names<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| format!("`{name}`")).collect();
    shown.extend(Some(names.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    match shown.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => "none".to_owned(),
    }
}

/// A sentence that quotes a huge value, without the middle of that.
pub fn shortened(text: String) -> String {
    const MOST_BYTES: usize = 1000;
    const KEPT: usize = 200;
    if text.len() <= MOST_BYTES {
        return text;
    }
    let head = text.char_indices().nth(KEPT).map_or(0, |(at, _)| at);
    let tail = text.char_indices().nth_back(KEPT).map_or(0, |(at, _)| at).max(head);
    format!("{}...{}", &text[..head], &text[tail..])
}

impl Allocation {
    /// `1 node, 48 CPUs, 363G, 1 GPU`.
    pub fn size(&self) -> String {
        self.size_on(&[])
    }

    /// The same, with the types of its GPUs: `1 a100 GPU`.
    pub(crate) fn size_on(&self, gpu_types: &[String]) -> String {
        let typed = |name: &str| match (name, gpu_types) {
            ("gpu", [_, ..]) => format!("gpu:{}", gpu_types.join(" and ")),
            _ => name.to_owned(),
        };
        let mut parts = vec![count(self.nodes, "node"), count(self.cpus, "CPU")];
        parts.extend((self.memory_mib > 0).then(|| Mib(self.memory_mib).to_string()));
        parts.extend(self.gres.iter().map(|(name, &number)| gres(number, &typed(name))));
        parts.join(", ")
    }
}

impl Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in `{}`", self.size(), self.partition)?;
        if let Some(minutes) = self.time_limit_minutes {
            write!(f, " for {}", TimeLimit::Minutes(minutes))?;
        }
        if self.billing != u64::from(self.cpus) {
            write!(f, ", billed as {}", self.billing)?;
        }
        Ok(())
    }
}

/// As on a command line, or with commas where a `without` would otherwise seem to cover what follows it.
pub fn changes(adjustments: &[super::Adjustment]) -> String {
    let each: Vec<String> = adjustments.iter().map(|adjustment| adjustment.change.to_string()).collect();
    let removes = adjustments.iter().any(|adjustment| adjustment.change.to.is_none());
    each.join(if removes { ", " } else { " " })
}

/// `--mem=363G`, `--exclusive` or `without --hint`.
impl Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to.as_deref() {
            Some("") => self.option.fmt(f)?,
            Some(value) => write!(f, "{}={}", self.option, super::escape::quote(value))?,
            None => write!(f, "without {}", self.option)?,
        }
        self.component.map_or(Ok(()), |index| write!(f, " (component {index})"))
    }
}
