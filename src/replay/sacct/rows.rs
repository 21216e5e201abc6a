//! Cuts sacct's output into rows as it is read.

use std::io::{self, BufRead, Read};

use super::Heading;
use super::columns::{SacctColumn, is_job_id};

/// Above any command line that Linux allows.
const MOST_ROW_BYTES: usize = 4 << 20;
const BATCH_ROWS: usize = 256;
const BATCH_BYTES: usize = 64 << 10;

/// Some rows, each with the line that it begins on.
pub type RowBatch = Vec<(u64, String)>;

pub struct Rows<R> {
    input: R,
    heading: Heading,
    lines: u64,
    /// The row being read, which the next line may continue.
    open: Option<OpenRow>,
}

struct OpenRow {
    line: u64,
    text: String,
    bars: usize,
}

impl<R: BufRead> Rows<R> {
    /// `input` is what follows the heading, which ends `lines` lines.
    pub fn new(input: R, heading: Heading, lines: u64) -> Self {
        Self { input, heading, lines, open: None }
    }

    fn batch(&mut self) -> io::Result<RowBatch> {
        let (mut batch, mut bytes, mut buffer) = (RowBatch::new(), 0, Vec::new());
        while batch.len() < BATCH_ROWS && bytes < BATCH_BYTES {
            buffer.clear();
            if (&mut self.input).take(MOST_ROW_BYTES as u64).read_until(b'\n', &mut buffer)? == 0 {
                batch.extend(self.open.take().map(|row| (row.line, row.text)));
                break;
            }
            self.lines += 1;
            if buffer.len() + self.open.as_ref().map_or(0, |row| row.text.len()) >= MOST_ROW_BYTES {
                let message =
                    format!("the row at line {} is longer than {} MiB", self.lines, MOST_ROW_BYTES >> 20);
                return Err(io::Error::other(message));
            }
            let line = String::from_utf8_lossy(&buffer);
            if let Some(row) = self.take(line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])) {
                bytes += row.1.len();
                batch.push(row);
            }
        }
        Ok(batch)
    }

    /// Returns the row before, if this line begins another.
    fn take(&mut self, line: &str) -> Option<(u64, String)> {
        if line.trim().is_empty() || line.trim() == self.heading.text {
            return None;
        }
        let bars = memchr::memchr_iter(b'|', line.as_bytes()).count();
        let continues = self.continues(line, bars);
        if let Some(row) = self.open.as_mut().filter(|_| continues) {
            row.text.extend(["\n", line]);
            row.bars += bars;
            return None;
        }
        self.open
            .replace(OpenRow { line: self.lines, text: line.to_owned(), bars })
            .map(|row| (row.line, row.text))
    }

    /// Only a command line can have a new line in it.
    fn continues(&self, line: &str, bars: usize) -> bool {
        let columns = &self.heading.columns;
        let (Some(at), Some(OpenRow { bars: so_far, .. })) =
            (columns.iter().position(|it| *it == SacctColumn::SubmitLine), &self.open)
        else {
            return false;
        };
        let whole = columns.len() - 1;
        let begins = match columns[0] {
            SacctColumn::JobId | SacctColumn::JobIdRaw => {
                line.split_once('|').is_some_and(|(first, _)| is_job_id(first.trim()))
            }
            _ => bars >= whole || (*so_far >= whole && bars >= at.max(1)),
        };
        *so_far >= at && !begins
    }
}

impl<R: BufRead> Iterator for Rows<R> {
    type Item = io::Result<RowBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.batch()).filter(|batch| !batch.as_ref().is_ok_and(Vec::is_empty))
    }
}
