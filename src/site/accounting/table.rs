//! The `|`-separated tables that sacctmgr prints, with columns found by their headings.

use smallvec::SmallVec;
use thiserror::Error;

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum AccountingError {
    #[error("{file} has no heading line with {columns}, as `sacctmgr -P` prints it")]
    NoHeading { file: &'static str, columns: String },
    #[error("{file}:{line}: {found} columns, where the heading has {expected}")]
    Width { file: &'static str, line: usize, found: usize, expected: usize },
    #[error("{file}:{line}: `{text}` is not a value for {column}")]
    Value { file: &'static str, line: usize, column: String, text: String },
}

/// The position of a column, if the table has it.
pub(super) type Column = Option<usize>;

pub(super) struct Table<'a> {
    file: &'static str,
    text: &'a str,
    heading_line: usize,
    headings: Vec<&'a str>,
}

impl<'a> Table<'a> {
    /// `None` for a blank text. The heading is the first line that has all of `keys`.
    pub fn new(file: &'static str, text: &'a str, keys: &[&str]) -> Result<Option<Self>, AccountingError> {
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(None);
        }
        let candidates = text.lines().enumerate().map(|(heading_line, line)| {
            let headings = line.split('|').map(str::trim).collect();
            Self { file, text, heading_line, headings }
        });
        let mut tables = candidates.filter(|table| keys.iter().all(|key| table.column(&[key]).is_some()));
        let missing = || AccountingError::NoHeading { file, columns: format!("`{}`", keys.join("|")) };
        tables.next().map(Some).ok_or_else(missing)
    }

    /// Releases differ in the case and the blanks of a heading, as in `Def QOS`.
    pub fn column(&self, spellings: &[&str]) -> Column {
        fn letters(text: &str) -> impl Iterator<Item = u8> {
            text.bytes().filter(|&byte| byte != b' ').map(|byte| byte.to_ascii_lowercase())
        }
        self.headings
            .iter()
            .position(|heading| spellings.iter().any(|name| letters(name).eq(letters(heading))))
    }

    /// Skips blank lines, shell prompts, and the heading where outputs were appended to each other.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row<'_>, AccountingError>> {
        let expected = self.headings.len();
        self.text.lines().zip(1..).skip(self.heading_line + 1).filter_map(move |(text, line)| {
            let cells: SmallVec<[&str; 32]> = text.split('|').collect();
            let found = cells.len();
            let repeats_heading = cells.iter().map(|cell| cell.trim()).eq(self.headings.iter().copied());
            if cells.iter().all(|cell| cell.trim().is_empty())
                || repeats_heading
                || (found == 1 && expected > 1)
            {
                None
            } else if found == expected {
                Some(Ok(Row { table: self, line, cells }))
            } else {
                Some(Err(AccountingError::Width { file: self.file, line, found, expected }))
            }
        })
    }
}

pub(super) struct Row<'a> {
    table: &'a Table<'a>,
    line: usize,
    cells: SmallVec<[&'a str; 32]>,
}

impl<'a> Row<'a> {
    /// `None` where the cell is empty or there is no such column.
    pub fn get(&self, column: Column) -> Option<&'a str> {
        Some(self.cells.get(column?)?.trim()).filter(|cell| !cell.is_empty())
    }

    pub fn list(&self, column: Column) -> impl Iterator<Item = &'a str> + use<'a> {
        self.get(column).into_iter().flat_map(|cell| cell.split(',')).map(str::trim)
    }

    pub fn number<T: std::str::FromStr>(&self, column: Column) -> Result<Option<T>, AccountingError> {
        self.get(column).map(|text| text.parse().map_err(|_| self.bad(column, text))).transpose()
    }

    pub fn bad(&self, column: Column, text: &str) -> AccountingError {
        let heading = column.and_then(|column| self.table.headings.get(column)).copied();
        AccountingError::Value {
            file: self.table.file,
            line: self.line,
            column: heading.unwrap_or_default().to_owned(),
            text: text.to_owned(),
        }
    }
}
