//! The value of `--tres-per-task`.

use compact_str::ToCompactString;

use super::values;
use crate::slurm::number::leading_or_zero;
use crate::slurm::{Release, list};

/// Slurm tracks these, but not for each task.
const NOT_PER_TASK: [&str; 8] = ["mem", "energy", "node", "billing", "fs", "vmem", "pages", "bb"];

/// The entries of a list, such as `cpu=2` and `gres/gpu:a100=1`.
#[derive(Debug, Default)]
pub struct PerTask(Vec<String>);

impl PerTask {
    pub fn parse(list: &str) -> Self {
        let entries = list::items(list).map(|entry| match entry.split_once(':') {
            Some((kind @ ("gres" | "license"), rest)) => [kind, "/", rest].concat(),
            _ => entry.into(),
        });
        Self(entries.collect())
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0
            .iter()
            .position(|entry| entry.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_some()
    }

    pub(in crate::request) fn count(&self, name: &str) -> Option<i64> {
        Some(leading_or_zero(self.0[self.position(name)?].get(name.len() + 1..).unwrap_or_default()).0)
    }

    /// A new entry goes first, and a count of zero removes the entry.
    pub fn set(&mut self, name: &str, count: i64, release: &Release) {
        let separator = if release.per_task_count_after_equals { "=" } else { ":" };
        let entry = || [name, separator, &count.to_compact_string()].concat();
        match (self.position(name), count) {
            (None, 0) => {}
            (Some(at), 0) => drop(self.0.remove(at)),
            (None, _) => self.0.insert(0, entry()),
            (Some(_), _) if self.count(name) == Some(count) => {}
            (Some(at), _) => self.0[at] = entry(),
        }
    }

    pub fn into_text(self) -> Option<String> {
        self.0.into_iter().reduce(|list, entry| list + "," + &entry)
    }

    pub(in crate::request) fn is_valid(&self) -> bool {
        !NOT_PER_TASK.iter().any(|name| self.has(name)) && self.count("cpu").is_none_or(|cpus| cpus > 0)
    }

    /// Each GRES with its count.
    pub(in crate::request) fn gres(&self) -> impl Iterator<Item = (&str, u32)> {
        self.0.iter().filter_map(|entry| {
            let entry = entry.strip_prefix("gres/")?;
            let count = entry.rsplit_once(['=', ':']).and_then(|(_, count)| values::whole(count));
            Some((entry.split([':', '=']).next()?, count.unwrap_or(1))).filter(|&(_, count)| count > 0)
        })
    }
}
