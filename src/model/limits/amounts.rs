//! A job's size, as limits count it.

use crate::job::TimeLimit;
use crate::site::accounting::Tres;
use crate::site::{Config, HeldGres, License};

/// Totals for the job, or for one task of an array.
#[derive(Debug, Clone, Copy, Default)]
pub struct Amounts<'a> {
    pub cpus: u64,
    pub memory_mib: u64,
    pub nodes: u64,
    pub billing: u64,
    /// With the types that the request names: an untyped request escapes a limit on one type.
    pub gres: &'a [HeldGres],
    pub licenses: &'a [License],
}

impl Amounts<'_> {
    pub(super) fn of(&self, tres: &Tres, config: &Config) -> u64 {
        match tres {
            Tres::Cpu => self.cpus,
            Tres::Memory => self.memory_mib,
            Tres::Node => self.nodes,
            Tres::Billing => self.billing,
            Tres::License(name) => total(
                self.licenses
                    .iter()
                    .filter(|license| license.name.eq_ignore_ascii_case(name))
                    .map(|license| license.count),
            ),
            Tres::Gres { name, kind } => {
                let counts = |gres: &&HeldGres| match (&gres.kind, kind) {
                    (_, None) => true,
                    (Some(asked), Some(limited)) => asked.eq_ignore_ascii_case(limited),
                    (None, Some(limited)) => stands_for_untyped(name, limited, config),
                };
                total(
                    self.gres.iter().filter(|gres| gres.name == *name).filter(counts).map(|gres| gres.count),
                )
            }
        }
    }
}

fn total(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

/// Where only types of a GRES are tracked, an untyped request counts as the first of them by name.
pub fn stands_for_untyped(name: &str, kind: &str, config: &Config) -> bool {
    let suffixes =
        config.tracked_tres.iter().filter_map(|tres| tres.strip_prefix("gres/")?.strip_prefix(name));
    let first = suffixes.filter(|suffix| suffix.is_empty() || suffix.starts_with(':')).min();
    first.and_then(|suffix| suffix.strip_prefix(':')).is_some_and(|first| first.eq_ignore_ascii_case(kind))
}

/// A job's time limit, which accounting may supply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct WallTime {
    pub limit: Option<TimeLimit>,
    /// It came from an accounting limit, and a tighter one lowers it where it would otherwise object.
    pub supplied: bool,
    /// The limit that the job has, while backfill tries it on its least time.
    pub(super) whole: Option<Option<TimeLimit>>,
}

impl WallTime {
    /// The job's own limit or the partition's default, if it has either.
    pub fn asked(limit: Option<TimeLimit>) -> Self {
        Self { limit, ..Self::default() }
    }

    /// On `--time-min`, which counts against MaxTime and the limits on a resource's minutes, but not against MaxWall or GrpWall.
    pub fn shortened(self, least: TimeLimit) -> Self {
        Self { limit: Some(least), whole: Some(self.limit), ..self }
    }

    /// `None` is no end.
    pub(super) fn minutes(self) -> Option<u64> {
        self.limit?.minutes().map(u64::from)
    }
}
