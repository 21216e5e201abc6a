//! Cuts a row into cells, telling a `|` inside a field from one between fields by what each column may hold.

use smallvec::SmallVec;

use super::{SacctError, SacctTres};
use crate::slurm::time;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SacctColumn {
    JobId,
    JobIdRaw,
    User,
    Uid,
    Account,
    Partition,
    Qos,
    State,
    Timelimit,
    TimelimitRaw,
    Elapsed,
    ElapsedRaw,
    ReqTres,
    AllocTres,
    Constraints,
    SubmitLine,
    WorkDir,
    /// Any other column in which a user or an admin can write what they like.
    Text,
    /// After the last `|` of `sacct -p`.
    Nameless,
    Other,
}

const NAMES: [(SacctColumn, &str); 18] = [
    (SacctColumn::JobId, "JobID"),
    (SacctColumn::JobIdRaw, "JobIDRaw"),
    (SacctColumn::User, "User"),
    (SacctColumn::Uid, "UID"),
    (SacctColumn::Account, "Account"),
    (SacctColumn::Partition, "Partition"),
    (SacctColumn::Qos, "QOS"),
    (SacctColumn::State, "State"),
    (SacctColumn::Timelimit, "Timelimit"),
    (SacctColumn::TimelimitRaw, "TimelimitRaw"),
    (SacctColumn::Elapsed, "Elapsed"),
    (SacctColumn::ElapsedRaw, "ElapsedRaw"),
    (SacctColumn::ReqTres, "ReqTRES"),
    (SacctColumn::AllocTres, "AllocTRES"),
    (SacctColumn::Constraints, "Constraints"),
    (SacctColumn::SubmitLine, "SubmitLine"),
    (SacctColumn::WorkDir, "WorkDir"),
    (SacctColumn::Nameless, ""),
];

const TEXTS: [&str; 13] = [
    "AdminComment",
    "Comment",
    "Container",
    "Extra",
    "JobName",
    "Licenses",
    "McsLabel",
    "Reservation",
    "StdErr",
    "StdIn",
    "StdOut",
    "SystemComment",
    "WCKey",
];

/// The most columns times stray bars that are weighed up.
const MOST_WORK: usize = 1 << 20;

impl SacctColumn {
    pub fn named(name: &str) -> Self {
        let is_named = |known: &str| known.eq_ignore_ascii_case(name.trim());
        let other = if TEXTS.into_iter().any(is_named) { Self::Text } else { Self::Other };
        NAMES.iter().find(|(_, known)| is_named(known)).map_or(other, |(column, _)| *column)
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(column, _)| *column == self).map_or("", |(_, name)| name)
    }

    /// Whether a job's row can have this in the column.
    pub fn allows(self, cell: &str) -> bool {
        match self {
            Self::JobId | Self::JobIdRaw => is_job_id(cell),
            _ if cell.is_empty() => true,
            Self::Uid | Self::ElapsedRaw => cell.parse::<u64>().is_ok(),
            Self::Elapsed => time::seconds(cell).is_some() || cell == "INVALID",
            Self::Timelimit | Self::TimelimitRaw => {
                time::parse(cell).is_some() || matches!(cell, "Partition_Limit" | "INVALID")
            }
            Self::ReqTres | Self::AllocTres => SacctTres::parse(cell).is_some(),
            _ => true,
        }
    }

    fn is_free_text(self) -> bool {
        matches!(self, Self::Constraints | Self::SubmitLine | Self::WorkDir | Self::Text)
    }

    /// How much it looks as if the column's cell began with this piece.
    fn likelihood(self, piece: &str) -> u32 {
        let piece = piece.trim();
        let is_command = |word: &str| ["sbatch", "salloc", "srun"].iter().any(|name| word.ends_with(name));
        match self {
            Self::Other | Self::Text | Self::Constraints => 0,
            Self::Nameless => 2 * u32::from(piece.is_empty()),
            _ if piece.is_empty() => 1,
            Self::SubmitLine => 2 * u32::from(piece.split(' ').next().is_some_and(is_command)),
            Self::WorkDir => 2 * u32::from(piece.starts_with('/')),
            Self::State => 2 * u32::from(piece.bytes().take(4).all(|byte| byte.is_ascii_uppercase())),
            Self::User | Self::Account | Self::Partition | Self::Qos => {
                2 * u32::from(!piece.contains([' ', '=']))
            }
            _ => 2 * u32::from(self.allows(piece)),
        }
    }
}

/// Such as `7`, `7_3`, `7_[1-9%2]`, `7+1` or `7.batch`.
pub(super) fn is_job_id(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_+.[]%,-:".contains(&byte))
}

pub(super) fn cells<'a>(
    columns: &[SacctColumn],
    row: &'a str,
) -> Result<SmallVec<[&'a str; 16]>, SacctError> {
    let pieces: SmallVec<[&str; 16]> = row.split('|').collect();
    let wrong_width = SacctError::Width { found: pieces.len(), expected: columns.len() };
    let strays = match pieces.len().checked_sub(columns.len()) {
        Some(0) => return Ok(pieces),
        Some(strays) if strays.saturating_mul(columns.len()) <= MOST_WORK => strays,
        _ => return Err(wrong_width),
    };

    // For each column, and each count of strays before it: the best score from there on, and the count after it.
    let mut best = vec![vec![None; strays + 1]; columns.len() + 1];
    best[columns.len()][strays] = Some((0, strays));
    for (index, column) in columns.iter().enumerate().rev() {
        let mut onward: Option<(u32, usize)> = None;
        for before in (0..=strays).rev() {
            let here = best[index + 1][before].map(|(score, _)| (score, before));
            // In a tie the bars go to Constraints, where they mean "or", and otherwise to a later column.
            let keeps = |(longer, _): &(u32, usize)| {
                here.is_none_or(|(score, _)| {
                    *longer > score || (*longer == score && *column == SacctColumn::Constraints)
                })
            };
            onward = onward.filter(|longer| column.is_free_text() && keeps(longer)).or(here);
            let piece = pieces[index + before];
            // A text is far more often empty than it begins with a bar.
            let empty = here.filter(|_| piece.is_empty() && column.is_free_text());
            let ways = onward.into_iter().chain(empty.map(|(score, after)| (score + 1, after)));
            best[index][before] =
                ways.max_by_key(|way| way.0).map(|(score, after)| (score + column.likelihood(piece), after));
        }
    }

    let (mut cells, mut rest, mut before) = (SmallVec::new(), row, 0);
    for (index, choices) in best.iter().take(columns.len()).enumerate() {
        let (_, after) = choices[before].ok_or(wrong_width.clone())?;
        let length =
            pieces[index + before..=index + after].iter().map(|piece| piece.len() + 1).sum::<usize>();
        cells.push(&rest[..length - 1]);
        (rest, before) = (rest.get(length..).unwrap_or_default(), after);
    }
    Ok(cells)
}
