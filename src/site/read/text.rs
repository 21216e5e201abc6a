//! A site's files as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bstr::ByteVec;

use crate::site::{Problem, SiteError};

/// In MiB. The jobs of a very large cluster come to a few hundred.
pub const MAX_SNAPSHOT_FILE: u64 = 1024;
/// In MiB, for a file together with all that it includes.
pub const MAX_CONF: u64 = 64;

pub fn read(path: &Path, most_mib: u64) -> Result<String, Problem> {
    let (file, most) = (File::open(path)?, most_mib << 20);
    let size = file.metadata()?.len();
    let mut bytes = Vec::new();
    if size <= most {
        bytes.reserve(size as usize + 1);
        file.take(most + 1).read_to_end(&mut bytes)?;
    }
    if size.max(bytes.len() as u64) > most {
        return Err(Problem::TooLarge(most_mib));
    }
    if memchr::memchr(0, &bytes).is_some() {
        return Err(Problem::NotText);
    }
    if memchr::memchr(b'\n', &bytes).is_none() && bytes.trim_ascii_end().contains(&b'\r') {
        return Err(Problem::CarriageReturns);
    }
    Ok(bytes.into_string_lossy())
}

pub fn read_if_there(path: &Path, most_mib: u64) -> Result<Option<String>, SiteError> {
    match read(path, most_mib) {
        Err(Problem::Unreadable(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(|problem| problem.of(path)),
    }
}

/// Lines with their numbers, and without byte-order marks.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(|line| line.trim_start_matches('\u{feff}')))
}
