//! The `|`-separated tables that sacctmgr and sshare print, with columns found by their headings.

use compact_str::CompactString;
use smallvec::{SmallVec, smallvec};
use thiserror::Error;

use crate::site::Excerpt;
use crate::site::shown::Misprint;
use crate::slurm::number::narrow;

#[derive(Debug, Clone, PartialEq, Eq, Error)]
#[error("{file}{}: {fault}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct AccountingError {
    pub file: &'static str,
    pub line: Option<usize>,
    pub fault: TableFault,
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum TableFault {
    #[error("{0}; make it with `sacctmgr -P show {1}`")]
    Misprinted(Misprint, &'static str),
    #[error("it has no heading line with `{0}`, as `sacctmgr -P` prints it without `-n`")]
    NoHeading(String),
    #[error("the row has {found} columns, where the heading has {expected}")]
    Width { found: usize, expected: usize },
    #[error("the row has no {0}")]
    Empty(String),
    #[error("`{text}` is not a value for {column}")]
    Value { column: String, text: Excerpt },
}

/// The position of a column, if the table has it.
pub(super) type Column = Option<usize>;

#[derive(Debug, Clone)]
pub struct Table {
    file: &'static str,
    headings: Vec<CompactString>,
    /// The text after the heading, and the number of the line that it starts on.
    body: String,
    first_line: usize,
}

impl Table {
    /// `None` for a blank text. The heading is the first line that has all of `keys`.
    pub fn new(file: &'static str, text: &str, keys: &[&str]) -> Result<Option<Self>, AccountingError> {
        let mut rest = text.trim_start_matches('\u{feff}');
        if rest.trim().is_empty() {
            return Ok(None);
        }
        for (line, first_line) in rest.split_inclusive('\n').zip(2..) {
            rest = &rest[line.len()..];
            let headings = line.split('|').map(|heading| heading.trim_ascii().into()).collect();
            let table = Self { file, headings, body: String::new(), first_line };
            if keys.iter().all(|key| table.column(&[key]).is_some()) {
                return Ok(Some(Self { body: rest.to_owned(), ..table }));
            }
        }
        let fault = match Misprint::of_table(text) {
            None | Some(Misprint::NoHeading) => TableFault::NoHeading(keys.join("|")),
            Some(misprint) => TableFault::Misprinted(misprint, file.trim_end_matches(".txt")),
        };
        Err(AccountingError { file, line: None, fault })
    }

    /// Releases differ in the case and the blanks of a heading, as in `Def QOS`.
    pub fn column(&self, spellings: &[&str]) -> Column {
        let spells = |heading: &str, name: &str| {
            let letters = heading.bytes().filter(|&byte| byte != b' ').map(|byte| byte.to_ascii_lowercase());
            heading.len() >= name.len() && letters.eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
        };
        self.headings.iter().position(|heading| spellings.iter().any(|name| spells(heading, name)))
    }

    /// Skips blank lines, shell prompts, and the heading where outputs were appended to each other.
    pub fn each_row<'a>(
        &'a self,
        mut visit: impl FnMut(&Row<'a>) -> Result<(), AccountingError>,
    ) -> Result<(), AccountingError> {
        let (mut start, expected) = (0, self.headings.len());
        while start < self.body.len() {
            let row = self.row_at(start);
            start += row.text.len() + 1;
            let found = row.ends.len();
            let is_prompt = found == 1 && expected > 1;
            if is_prompt || row.cells().all(str::is_empty) || row.cells().eq(&self.headings) {
                continue;
            }
            if found != expected {
                return Err(row.error(TableFault::Width { found, expected }));
            }
            visit(&row)?;
        }
        Ok(())
    }

    /// The row with this [`Row::start`].
    pub fn row_at(&self, start: usize) -> Row<'_> {
        let rest = self.body.get(start..).unwrap_or_default();
        let text = &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
        let bars = memchr::memchr_iter(b'|', text.as_bytes()).count();
        let mut row = Row { table: self, start, text, ends: smallvec![0; bars + 1] };
        // Every byte is written as the end of its cell, which is quicker than to ask first.
        let (ends, mut cell) = (row.ends.as_mut_slice(), 0);
        for (byte, at) in text.bytes().zip(0..) {
            ends[cell] = at;
            cell += usize::from(byte == b'|');
        }
        ends[bars] = narrow(text.len() as u64);
        row
    }
}

pub struct Row<'a> {
    table: &'a Table,
    /// Where it is in its table.
    pub start: usize,
    text: &'a str,
    /// Where each cell ends.
    ends: SmallVec<[u32; 24]>,
}

impl<'a> Row<'a> {
    /// `None` where the cell is empty or there is no such column.
    pub fn get(&self, column: Column) -> Option<&'a str> {
        let (column, ends) = (column?, self.ends.as_slice());
        let end = *ends.get(column)? as usize;
        let start = column.checked_sub(1).map_or(0, |before| ends[before] as usize + 1);
        Some(self.text.get(start..end)?.trim_ascii()).filter(|cell| !cell.is_empty())
    }

    fn cells(&self) -> impl Iterator<Item = &'a str> {
        (0..self.ends.len()).map(|column| self.get(Some(column)).unwrap_or_default())
    }

    /// A cell that no row can do without.
    pub fn required(&self, column: Column) -> Result<&'a str, AccountingError> {
        self.get(column).ok_or_else(|| self.error(TableFault::Empty(self.heading(column))))
    }

    pub fn list(&self, column: Column) -> impl Iterator<Item = &'a str> + use<'a> {
        self.get(column).into_iter().flat_map(|cell| cell.split(',')).map(str::trim)
    }

    pub fn parsed<T>(
        &self,
        column: Column,
        parse: fn(&str) -> Option<T>,
    ) -> Result<Option<T>, AccountingError> {
        self.get(column).map(|text| parse(text).ok_or_else(|| self.bad(column, text))).transpose()
    }

    pub fn bad(&self, column: Column, text: &str) -> AccountingError {
        self.error(TableFault::Value { column: self.heading(column), text: text.into() })
    }

    fn heading(&self, column: Column) -> String {
        column.and_then(|column| self.table.headings.get(column)).map(ToString::to_string).unwrap_or_default()
    }

    fn error(&self, fault: TableFault) -> AccountingError {
        let line = self.table.first_line + self.table.body[..self.start].matches('\n').count();
        AccountingError { file: self.table.file, line: Some(line), fault }
    }
}
