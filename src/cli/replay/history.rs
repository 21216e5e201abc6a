//! Tells which kind of history a file is, from how it starts.

use crate::cli::output::Failure;
use crate::replay::sacct::{self, Heading, SacctError};
use crate::site::shown::Misprint;
use std::io::{self, BufRead};
use std::path::Path;

const LONGEST_HEADING: u64 = 64 << 10;
const GZIP: &[u8] = b"\x1f\x8b";

pub enum History {
    /// With the bytes that have been read.
    Requests(Vec<u8>),
    /// With the number of the heading's line.
    Sacct(Heading, u64),
}

impl History {
    pub fn of(mut input: impl BufRead, path: &Path) -> Result<Self, Failure> {
        let unreadable = |error| Failure::unreadable(path, &error);
        let (start, first, lines) = first_line(&mut input).map_err(unreadable)?;
        if start.starts_with(GZIP) {
            let failure = Failure::new(format!("`{}` is compressed", path.display()));
            return Err(failure.help("pipe it in: `zcat FILE | sfit replay - ...`"));
        } else if is_sacct_json(&start, input.fill_buf().map_err(unreadable)?) {
            return Err(not_sacct(path, lines, Misprint::Structured));
        } else if first.is_empty() || first.starts_with('{') || Misprint::opens_list(&first) {
            return Ok(Self::Requests(start));
        }
        let (heading, lines) = heading(&mut input, &first, lines).map_err(unreadable)?;
        Ok(Self::Sacct(heading.map_err(|error| not_sacct(path, lines, error))?, lines))
    }
}

fn not_sacct(path: &Path, line: u64, why: impl std::fmt::Display) -> Failure {
    let help = format!("make it with: sacct -aXP -S DATE -o {}", sacct::FORMAT);
    Failure::new(format!("{}:{line}: {why}", path.display())).help(help)
}

/// Whether the text starts as `sacct --json` does, with a key that no request has.
fn is_sacct_json(start: &[u8], rest: &[u8]) -> bool {
    let opening: Vec<u8> = start.iter().chain(rest).copied().filter(u8::is_ascii_graphic).take(7).collect();
    opening == br#"{"meta""# || opening == br#"{"jobs""#
}

/// The heading and its line. A title or a shell's prompt may stand above it.
fn heading(
    mut input: impl BufRead,
    first: &str,
    line: u64,
) -> io::Result<(Result<Heading, SacctError>, u64)> {
    const MOST_TITLE_LINES: u64 = 20;
    let (mut nearest, mut last) = ((Heading::new(first), line), line);
    while matches!(nearest.0, Err(SacctError::NoHeading(_))) && last < line + MOST_TITLE_LINES {
        let (_, next, lines) = first_line(&mut input)?;
        last += lines;
        match Heading::new(&next) {
            Err(SacctError::NoHeading(_)) => {}
            found => nearest = (found, last),
        }
    }
    Ok(nearest)
}

/// All that had to be read to find the first line that is not blank, that line, and its number.
fn first_line(input: impl BufRead) -> io::Result<(Vec<u8>, String, u64)> {
    let (mut input, mut read, mut lines) = (input.take(LONGEST_HEADING), Vec::new(), 0);
    loop {
        let start = read.len();
        input.read_until(b'\n', &mut read)?;
        lines += 1;
        let line = String::from_utf8_lossy(&read[start..]).trim_start_matches('\u{feff}').trim().to_owned();
        if read.len() == start || !line.is_empty() {
            return Ok((read, line, lines));
        }
    }
}
