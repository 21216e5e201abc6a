//! The limits that a QOS or an association can set, and how sacctmgr writes them.

use std::fmt;

use compact_str::CompactString;

use super::table::{AccountingError, Column, Row, Table};
use crate::site::shown;
use crate::slurm::time;

/// A resource that limits count, in the order in which the controller tests them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tres {
    Cpu,
    /// In MiB.
    Memory,
    Node,
    Billing,
    Gres {
        name: String,
        kind: Option<String>,
    },
    License(String),
}

impl Tres {
    /// `None` for what no request asks for, such as `energy`.
    pub fn named(name: &str) -> Option<Self> {
        let (class, name) = name.split_once('/').unwrap_or((name, ""));
        Some(match CompactString::new(class).to_ascii_lowercase().as_str() {
            "cpu" => Self::Cpu,
            "mem" => Self::Memory,
            "node" => Self::Node,
            "billing" => Self::Billing,
            "license" => Self::License(name.to_owned()),
            "gres" => match name.split_once(':') {
                Some((name, kind)) => Self::Gres { name: name.to_owned(), kind: Some(kind.to_owned()) },
                None => Self::Gres { name: name.to_owned(), kind: None },
            },
            _ => return None,
        })
    }
}

impl fmt::Display for Tres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Memory => f.write_str("mem"),
            Self::Node => f.write_str("node"),
            Self::Billing => f.write_str("billing"),
            Self::Gres { name, kind: None } => write!(f, "gres/{name}"),
            Self::Gres { name, kind: Some(kind) } => write!(f, "gres/{name}:{kind}"),
            Self::License(name) => write!(f, "license/{name}"),
        }
    }
}

/// Each is named as `sacctmgr modify` takes it. Times are in minutes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Limit {
    GrpTres,
    GrpTresMins,
    GrpTresRunMins,
    GrpJobs,
    GrpSubmitJobs,
    GrpWall,
    MaxTresPerJob,
    MaxTresPerNode,
    MaxTresMinsPerJob,
    MaxWall,
    /// An association's own; a QOS has the per-user and per-account forms.
    MaxJobs,
    MaxSubmitJobs,
    MaxTresPerUser,
    MaxTresRunMinsPerUser,
    MaxJobsPerUser,
    MaxSubmitJobsPerUser,
    MaxTresPerAccount,
    MaxTresRunMinsPerAccount,
    MaxJobsPerAccount,
    MaxSubmitJobsPerAccount,
    MinTresPerJob,
}

impl Limit {
    /// Whether it binds everything beneath an account together. The others are inherited, one by one.
    pub fn is_group(self) -> bool {
        self <= Self::GrpWall
    }

    /// Whether it counts jobs from the moment that they are queued.
    pub fn counts_submissions(self) -> bool {
        use Limit::*;
        matches!(self, GrpSubmitJobs | MaxSubmitJobs | MaxSubmitJobsPerUser | MaxSubmitJobsPerAccount)
    }

    /// Whether it counts minutes: of wall time, or multiplied by a resource.
    pub fn counts_minutes(self) -> bool {
        use Limit::*;
        matches!(self, GrpWall | MaxWall | GrpTresMins | GrpTresRunMins | MaxTresMinsPerJob)
            || matches!(self, MaxTresRunMinsPerUser | MaxTresRunMinsPerAccount)
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").replace("Tres", "TRES"))
    }
}

/// One limit on one resource; `tres` is `None` for a count of jobs or a wall time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bound {
    pub limit: Limit,
    pub tres: Option<Tres>,
    pub value: u64,
}

/// Sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bounds(Vec<Bound>);

impl Bounds {
    pub fn iter(&self) -> impl Iterator<Item = &Bound> {
        self.0.iter()
    }

    pub fn get(&self, limit: Limit, tres: Option<&Tres>) -> Option<u64> {
        self.0
            .iter()
            .find(|bound| bound.limit == limit && bound.tres.as_ref() == tres)
            .map(|bound| bound.value)
    }
}

/// How a column's cells are written.
#[derive(Debug, Clone, Copy)]
enum Cell {
    /// `cpu=32,mem=62.50G`
    List,
    Count,
    Time,
    /// A bare number for one resource, as in the columns from before there were TRES.
    Only(&'static Tres),
}

/// The headings of each limit, besides its own name.
const COLUMNS: &[(Limit, Cell, &[&str])] = &[
    (Limit::GrpTres, Cell::List, &[]),
    (Limit::GrpTresMins, Cell::List, &[]),
    (Limit::GrpTresRunMins, Cell::List, &[]),
    (Limit::GrpJobs, Cell::Count, &[]),
    (Limit::GrpSubmitJobs, Cell::Count, &["GrpSubmit"]),
    (Limit::GrpWall, Cell::Time, &[]),
    (Limit::MaxTresPerJob, Cell::List, &["MaxTRES"]),
    (Limit::MaxTresPerNode, Cell::List, &["MaxTRESPN"]),
    (Limit::MaxTresMinsPerJob, Cell::List, &["MaxTRESMins"]),
    (Limit::MaxWall, Cell::Time, &["MaxWallDurationPerJob"]),
    (Limit::MaxJobs, Cell::Count, &[]),
    (Limit::MaxSubmitJobs, Cell::Count, &["MaxSubmit"]),
    (Limit::MaxTresPerUser, Cell::List, &["MaxTRESPU"]),
    (Limit::MaxTresRunMinsPerUser, Cell::List, &["MaxTRESRunMinsPU"]),
    (Limit::MaxJobsPerUser, Cell::Count, &["MaxJobsPU", "MaxJobs"]),
    (Limit::MaxSubmitJobsPerUser, Cell::Count, &["MaxSubmitPU", "MaxSubmit"]),
    (Limit::MaxTresPerAccount, Cell::List, &["MaxTRESPA"]),
    (Limit::MaxTresRunMinsPerAccount, Cell::List, &["MaxTRESRunMinsPA"]),
    (Limit::MaxJobsPerAccount, Cell::Count, &["MaxJobsPA"]),
    (Limit::MaxSubmitJobsPerAccount, Cell::Count, &["MaxSubmitPA"]),
    (Limit::MinTresPerJob, Cell::List, &["MinTRES"]),
    (Limit::GrpTres, Cell::Only(&Tres::Cpu), &["GrpCPUs"]),
    (Limit::GrpTres, Cell::Only(&Tres::Memory), &["GrpMem"]),
    (Limit::GrpTres, Cell::Only(&Tres::Node), &["GrpNodes"]),
    (Limit::GrpTresMins, Cell::Only(&Tres::Cpu), &["GrpCPUMins"]),
    (Limit::GrpTresRunMins, Cell::Only(&Tres::Cpu), &["GrpCPURunMins"]),
    (Limit::MaxTresPerJob, Cell::Only(&Tres::Cpu), &["MaxCPUs"]),
    (Limit::MaxTresPerJob, Cell::Only(&Tres::Node), &["MaxNodes"]),
    (Limit::MaxTresMinsPerJob, Cell::Only(&Tres::Cpu), &["MaxCPUMins"]),
    (Limit::MaxTresPerUser, Cell::Only(&Tres::Cpu), &["MaxCPUsPU"]),
    (Limit::MaxTresPerUser, Cell::Only(&Tres::Node), &["MaxNodesPU"]),
    (Limit::MinTresPerJob, Cell::Only(&Tres::Cpu), &["MinCPUs"]),
];

/// Where one table has its limits.
#[derive(Debug, Clone)]
pub(super) struct LimitColumns {
    found: Vec<(Limit, Cell, Column)>,
    /// The limits that it should have a column for, and has not.
    pub missing: Vec<Limit>,
}

impl LimitColumns {
    pub fn new(table: &Table, applies: impl Fn(Limit) -> bool) -> Self {
        let mut columns = Self { found: Vec::new(), missing: Vec::new() };
        for &(limit, cell, headings) in COLUMNS.iter().filter(|(limit, ..)| applies(*limit)) {
            let whole = !matches!(cell, Cell::Only(_));
            let own_name = || table.column(&[&limit.to_string()]).filter(|_| whole);
            match table.column(headings).or_else(own_name) {
                Some(column) => columns.found.push((limit, cell, Some(column))),
                None if whole => columns.missing.push(limit),
                None => {}
            }
        }
        columns
    }

    pub fn read(&self, row: &Row<'_>) -> Result<Bounds, AccountingError> {
        let mut bounds = Vec::new();
        self.each(row, |bound| bounds.push(bound))?;
        bounds.sort_unstable();
        bounds.dedup();
        Ok(Bounds(bounds))
    }

    pub fn each(&self, row: &Row<'_>, mut visit: impl FnMut(Bound)) -> Result<(), AccountingError> {
        for &(limit, cell, column) in self.found.iter().filter(|(.., column)| row.get(*column).is_some()) {
            for item in row.list(column) {
                let (tres, text) = match (cell, item.split_once('=')) {
                    (Cell::List, None) => return Err(row.bad(column, item)),
                    (Cell::List, Some((name, text))) => match Tres::named(name) {
                        Some(tres) => (Some(tres), text),
                        None => continue,
                    },
                    (Cell::Only(tres), _) => (Some(tres.clone()), item),
                    (Cell::Count | Cell::Time, _) => (None, item),
                };
                if !matches!(text, "NONE" | "UNLIMITED" | "-1") {
                    let value = match (cell, &tres) {
                        (Cell::Time, _) => minutes(text),
                        (_, Some(Tres::Memory)) => shown::mib(text),
                        _ => shown::count(text),
                    };
                    visit(Bound { limit, tres, value: value.ok_or_else(|| row.bad(column, item))? });
                }
            }
        }
        Ok(())
    }
}

fn minutes(text: &str) -> Option<u64> {
    time::parse(text)?.minutes().map(u64::from)
}
