//! Why a site could not be read.

use std::fmt;
use std::path::{Path, PathBuf};

use thiserror::Error;

use super::accounting::{AccountingError, TableFault};
use super::read::{MAX_INCLUDE_DEPTH, MAX_LINE};
use super::shown::Misprint;
use crate::slurm::excerpt::beginning;
use crate::slurm::hostlist::{BadHostList, MAX_HOSTS};

#[derive(Debug, Error)]
pub struct SiteError {
    pub path: PathBuf,
    pub line: Option<usize>,
    pub problem: Box<Problem>,
}

impl SiteError {
    pub(super) fn of_table(error: AccountingError, folder: &Path) -> Self {
        Self { line: error.line, ..Problem::from(error.fault).of(&folder.join(error.file)) }
    }
}

impl fmt::Display for SiteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path.display(), self.problem),
            None => write!(f, "{}: {}", self.path.display(), self.problem),
        }
    }
}

#[derive(Debug, Error)]
pub enum Problem {
    #[error("cannot read it: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("it holds neither `slurm.conf` nor a snapshot's `nodes.txt` or `partitions.txt`")]
    NotASite,
    #[error("it is larger than {0} MiB")]
    TooLarge(u64),
    #[error("it has NUL bytes, as binary files and UTF-16 text do")]
    NotText,
    #[error("its lines end in carriage returns alone, and need line feeds")]
    CarriageReturns,
    #[error("the line is longer than {MAX_LINE} bytes")]
    LongLine,
    #[error("expected `Key=Value`, found `{0}`")]
    NotAPair(Excerpt),
    #[error("the quote after `{0}=` is not closed")]
    OpenQuote(Excerpt),
    #[error("`{key}={value}` is not {expected}")]
    Value { key: Excerpt, value: Excerpt, expected: &'static str },
    #[error("`{0}` is not a host list: {1}")]
    HostList(Excerpt, BadHostList),
    #[error("Slurm has no key `{key}`, and does not start with it; did you mean `{meant}`?")]
    MisspeltKey { key: Excerpt, meant: &'static str },
    #[error("`{key}` belongs on a `{line}` line; if it goes on from the line above, end that one with `\\`")]
    StrayKey { key: Excerpt, line: &'static str },
    #[error("this is a line of gres.conf, and not of slurm.conf, which has no key `Name`")]
    GresLine,
    #[error("`{0}` is missing")]
    MissingKey(&'static str),
    #[error("cannot include `{0}`: {1}")]
    Include(Excerpt, std::io::Error),
    #[error("cannot include `{0}`: there is no such file; a copy of it beside this one will do")]
    IncludeElsewhere(Excerpt),
    #[error("`{0}` includes itself")]
    IncludeCycle(Excerpt),
    #[error("includes are nested more than {MAX_INCLUDE_DEPTH} deep")]
    IncludeDepth,
    #[error("the included files come to more than {0} MiB, counting each time that one is included")]
    IncludesTooLarge(u64),
    #[error("cannot include `{0}`: Slurm does not expand wildcards")]
    IncludeWildcard(Excerpt),
    #[error("node `{0}` is defined twice")]
    DuplicateNode(String),
    #[error("partition `{0}` is defined twice")]
    DuplicatePartition(Excerpt),
    #[error("no `NodeName` or `NodeSet` defines `{0}`")]
    UnknownNode(String),
    #[error("it defines more than {MAX_HOSTS} nodes")]
    TooManyNodes,
    #[error("it defines no nodes, so it is not a cluster's slurm.conf")]
    NoNodes,
    #[error("it is not what `{0}` prints")]
    NotOutput(&'static str),
    #[error("it is JSON or YAML, and sfit reads what `{0}` prints without `--json` or `--yaml`")]
    Structured(&'static str),
    #[error(transparent)]
    Misprinted(Misprint),
    #[error("it has no heading line with `{1}`, as `{0}` prints it without `-n`")]
    NoColumns(&'static str, &'static str),
    #[error("it is cut short before `{0}`")]
    CutShort(&'static str),
    #[error("{0}")]
    Topology(String),
    #[error(transparent)]
    Accounting(#[from] TableFault),
}

impl Problem {
    pub(super) fn of(self, path: &Path) -> SiteError {
        SiteError { path: path.to_owned(), line: None, problem: Box::new(self) }
    }

    pub(super) fn at(self, path: &Path, line: usize) -> SiteError {
        SiteError { line: Some(line), ..self.of(path) }
    }
}

/// As much of the input as fits in a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt(String);

impl From<&str> for Excerpt {
    fn from(text: &str) -> Self {
        Self(beginning(text, 100).into_owned())
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
