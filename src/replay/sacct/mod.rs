//! The output of `sacct -P`, which escapes nothing: a field may hold `|`, and SubmitLine new lines too.

mod columns;
mod rows;
#[cfg(test)]
mod tests;
mod tres;

use std::collections::BTreeSet;

use thiserror::Error;

use columns::SacctColumn;
pub use rows::{RowBatch, Rows};
pub(super) use tres::SacctTres;

use crate::job::TimeLimit;
use crate::site::shown::Misprint;
use crate::site::{Partition, Site};
use crate::slurm::time;

/// The columns that replay uses, for `sacct -o`.
pub const FORMAT: &str =
    "JobID,User,Account,Partition,QOS,Timelimit,Elapsed,ReqTRES,AllocTRES,Constraints,SubmitLine";

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum SacctError {
    #[error("the first line is neither JSON nor the heading that `sacct -P` prints{}", .0.map(|why| format!("; {why}")).unwrap_or_default())]
    NoHeading(Option<Misprint>),
    #[error("its lines end in carriage returns alone, and need line feeds")]
    CarriageReturns,
    #[error("sacct's heading has no `{0}`")]
    Missing(&'static str),
    #[error("the row has {found} columns, where the heading has {expected}")]
    Width { found: usize, expected: usize },
    #[error("the row has no ReqTRES")]
    NoTotals,
    #[error("`{text}` is not a value for {column}")]
    Value { column: &'static str, text: String },
}

#[derive(Debug, Clone)]
pub struct Heading {
    columns: Vec<SacctColumn>,
    /// As printed, to know it again where outputs were appended to each other.
    text: String,
}

/// One job. What has no column, or an empty cell, is `None`.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Record<'a> {
    pub id: &'a str,
    pub user: Option<&'a str>,
    pub uid: Option<u32>,
    pub account: Option<&'a str>,
    pub partition: Option<&'a str>,
    pub qos: Option<&'a str>,
    pub constraints: Option<&'a str>,
    pub submit_line: Option<&'a str>,
    pub time_limit: Option<TimeLimit>,
    /// Seconds.
    pub elapsed: Option<u64>,
    /// ReqTRES. ReqCPUS would not do: Slurm has already raised that for the job's memory.
    pub asked: SacctTres<'a>,
    /// AllocTRES, if the job started.
    pub held: Option<SacctTres<'a>>,
}

impl Heading {
    pub fn new(line: &str) -> Result<Self, SacctError> {
        use SacctColumn::{JobId, JobIdRaw, Partition, ReqTres, User};
        let text = line.trim_start_matches('\u{feff}').trim();
        let heading =
            Self { columns: text.split('|').map(SacctColumn::named).collect(), text: text.to_owned() };
        if text.contains('\r') && !text.contains('\0') {
            Err(SacctError::CarriageReturns)
        } else if heading.columns.len() < 2 || heading.lacks(&[JobId, JobIdRaw, ReqTres, User, Partition]) {
            Err(SacctError::NoHeading(Misprint::of_table(text)))
        } else if heading.lacks(&[JobId, JobIdRaw]) {
            Err(SacctError::Missing("JobID"))
        } else if heading.lacks(&[ReqTres]) {
            Err(SacctError::Missing("ReqTRES"))
        } else {
            Ok(heading)
        }
    }

    fn lacks(&self, spellings: &[SacctColumn]) -> bool {
        !self.columns.iter().any(|column| spellings.contains(column))
    }

    pub(super) fn lacks_allocations(&self) -> bool {
        self.lacks(&[SacctColumn::AllocTres])
    }

    /// A column that it lacks, and without which nothing shows whom this change hits.
    pub(super) fn lacks_for(&self, today: &Site, changed: &Site) -> Option<&'static str> {
        use SacctColumn::{Constraints, Timelimit, TimelimitRaw};
        let most_time = |partition: &Partition| partition.max_time.unwrap_or(u32::MAX);
        let is_cut =
            |old: &Partition| changed.partition(&old.name).is_some_and(|new| most_time(new) < most_time(old));
        let is_changed = |old: &Partition| !old.default && changed.partition(&old.name) != Some(old);
        let [had, has] = [today, changed]
            .map(|site| BTreeSet::from_iter(site.nodes.classes.iter().flat_map(|class| &class.features)));
        let needs: [(&[SacctColumn], bool); 3] = [
            (&[Timelimit, TimelimitRaw], today.partitions.iter().any(is_cut)),
            (&[SacctColumn::Partition], today.partitions.iter().any(is_changed)),
            (&[Constraints], !had.is_subset(&has)),
        ];
        needs
            .into_iter()
            .find(|(column, is_needed)| *is_needed && self.lacks(column))
            .map(|(it, _)| it[0].name())
    }

    /// `None` for a step.
    pub(super) fn record<'a>(&self, row: &'a str) -> Result<Option<Record<'a>>, SacctError> {
        let cells = columns::cells(&self.columns, row)?;
        let get = |wanted| {
            let cell = cells.get(self.columns.iter().position(|column| *column == wanted)?)?;
            Some(cell.trim()).filter(|cell| !cell.is_empty())
        };
        let id = get(SacctColumn::JobId).or(get(SacctColumn::JobIdRaw)).unwrap_or_default();
        if id.contains('.') {
            return Ok(None);
        }
        if let Some((column, text)) =
            self.columns.iter().zip(&cells).find(|(column, cell)| !column.allows(cell.trim()))
        {
            return Err(SacctError::Value { column: column.name(), text: (*text).to_owned() });
        }
        let number = |column| get(column).and_then(|text| text.parse::<u64>().ok());
        Ok(Some(Record {
            id,
            user: get(SacctColumn::User),
            uid: number(SacctColumn::Uid).and_then(|uid| uid.try_into().ok()),
            account: get(SacctColumn::Account),
            partition: get(SacctColumn::Partition),
            qos: get(SacctColumn::Qos),
            constraints: get(SacctColumn::Constraints),
            submit_line: get(SacctColumn::SubmitLine),
            time_limit: get(SacctColumn::Timelimit).or(get(SacctColumn::TimelimitRaw)).and_then(time::parse),
            elapsed: number(SacctColumn::ElapsedRaw)
                .or(get(SacctColumn::Elapsed).and_then(time::seconds).map(u64::from)),
            asked: get(SacctColumn::ReqTres).and_then(SacctTres::parse).ok_or(SacctError::NoTotals)?,
            held: get(SacctColumn::AllocTres).and_then(SacctTres::parse),
        }))
    }
}
