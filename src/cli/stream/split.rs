//! Cuts a stream into requests, without parsing them, so that one bad request costs only its own answer.
//!
//! It takes JSON Lines, objects printed over several lines, and arrays of either.

use std::ops::Range;

/// Well above a script of Slurm's own limit, 4 MiB, written as JSON.
pub const MAX_REQUEST_BYTES: usize = 32 << 20;

const BYTE_ORDER_MARK: [u8; 3] = [0xef, 0xbb, 0xbf];

/// Some requests, in order.
#[derive(Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
    pieces: Vec<(u64, Result<Range<usize>, SplitError>)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SplitError {
    #[error("the request is longer than {} MiB", MAX_REQUEST_BYTES >> 20)]
    TooLong,
    #[error("the input ends before the array's `]`")]
    OpenArray,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.pieces.len()
    }

    /// Each with the line that it begins on.
    pub fn requests(&self) -> impl Iterator<Item = (u64, Result<&[u8], SplitError>)> {
        self.pieces.iter().map(|(line, piece)| (*line, piece.clone().map(|range| &self.bytes[range])))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum SplitState {
    #[default]
    Between,
    /// After a `[`, which opens a list of requests only if an object or the end of the line follows.
    Bracket,
    Value,
    Text,
    Escape,
    /// A whole object has been read, and the rest of its line has not.
    Closed,
    /// Not an object, so it takes the rest of its line.
    Junk,
}

#[derive(Debug, Default)]
pub struct Splitter {
    state: SplitState,
    batch: Batch,
    /// The request being read.
    current: Vec<u8>,
    depth: usize,
    /// The last byte of `current` that is not blank.
    last: u8,
    newlines: u64,
    first_line: u64,
    in_array: bool,
    begun: bool,
}

impl Splitter {
    /// The requests that these bytes complete.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Batch {
        loop {
            while let Some(rest) = self.take_plain_line(bytes) {
                bytes = rest;
            }
            if self.state == SplitState::Text {
                let (text, rest) =
                    bytes.split_at(memchr::memchr3(b'"', b'\\', b'\n', bytes).unwrap_or(bytes.len()));
                self.keep(text);
                bytes = rest;
            }
            let Some((&byte, rest)) = bytes.split_first() else { return std::mem::take(&mut self.batch) };
            self.step(byte);
            self.newlines += u64::from(byte == b'\n');
            bytes = rest;
        }
    }

    /// Most requests are a line with one pair of braces round it, which needs no look at each byte.
    /// Returns what follows such a line.
    fn take_plain_line<'b>(&mut self, bytes: &'b [u8]) -> Option<&'b [u8]> {
        let inside =
            bytes.strip_prefix(b"{").filter(|_| self.state == SplitState::Between && !self.in_array)?;
        let end = memchr::memchr3(b'{', b'}', b'\n', inside).filter(|&end| end + 2 <= MAX_REQUEST_BYTES)?;
        let rest = inside[end..].strip_prefix(b"}\n")?;
        let start = self.batch.bytes.len();
        self.batch.bytes.extend_from_slice(&bytes[..end + 2]);
        (self.newlines, self.begun) = (self.newlines + 1, true);
        self.batch.pieces.push((self.newlines, Ok(start..self.batch.bytes.len())));
        Some(rest)
    }

    /// What is left at the end of the input.
    pub fn finish(mut self) -> Batch {
        if self.state != SplitState::Between {
            self.emit();
        } else if self.in_array {
            self.batch.pieces.push((self.newlines + 1, Err(SplitError::OpenArray)));
        }
        self.batch
    }

    fn step(&mut self, byte: u8) {
        let blank = byte.is_ascii_whitespace();
        match (self.state, byte) {
            (SplitState::Between, _) if blank || BYTE_ORDER_MARK.contains(&byte) => {}
            (SplitState::Between, b',') if self.in_array => {}
            (SplitState::Between, b']') if self.in_array => self.in_array = false,
            (SplitState::Between, _) => self.begin(byte),

            (SplitState::Bracket, b'{' | b'\n') => {
                self.current.clear();
                (self.state, self.in_array) = (SplitState::Between, true);
                self.step(byte);
            }
            (SplitState::Bracket, b']') if !self.begun => {
                self.current.clear();
                self.state = SplitState::Between;
            }
            (SplitState::Bracket, _) if blank => {}

            (SplitState::Closed, b'{') => self.restart(byte),
            (SplitState::Closed | SplitState::Junk | SplitState::Text | SplitState::Escape, b'\n') => {
                self.emit()
            }
            (SplitState::Closed, _) if blank || byte == b',' => {}
            (SplitState::Bracket | SplitState::Closed | SplitState::Junk, _) => {
                self.take(byte, SplitState::Junk)
            }

            (SplitState::Text, b'"') => self.take(byte, SplitState::Value),
            (SplitState::Text, b'\\') => self.take(byte, SplitState::Escape),
            (SplitState::Text | SplitState::Escape, _) => self.take(byte, SplitState::Text),

            (SplitState::Value, _) => self.value(byte),
        }
    }

    fn begin(&mut self, byte: u8) {
        (self.first_line, self.depth) = (self.newlines + 1, 0);
        match byte {
            b'[' if !self.in_array => self.take(byte, SplitState::Bracket),
            b'{' => self.value(byte),
            _ if self.in_array && byte != b'}' => self.value(byte),
            _ => self.take(byte, SplitState::Junk),
        }
    }

    fn value(&mut self, byte: u8) {
        match byte {
            b'"' => self.take(byte, SplitState::Text),
            b'{' if self.is_cut_short() => self.restart(byte),
            b'{' | b'[' => {
                self.depth += 1;
                self.take(byte, SplitState::Value);
            }
            b',' | b']' | b'\n' if self.depth == 0 => self.restart(byte),
            b'}' | b']' if self.depth <= 1 => {
                self.take(byte, SplitState::Closed);
                if self.in_array {
                    self.emit();
                }
            }
            b'}' | b']' => {
                self.depth -= 1;
                self.take(byte, SplitState::Value);
            }
            _ => self.take(byte, SplitState::Value),
        }
    }

    /// Whether a `{` here begins the next request: it is at the margin, where a printer would indent it.
    fn is_cut_short(&self) -> bool {
        let printed = matches!(self.current.get(1), Some(b'\n' | b'\r'));
        self.current.last() == Some(&b'\n') && !(printed && matches!(self.last, b'[' | b',' | b':'))
    }

    fn take(&mut self, byte: u8, state: SplitState) {
        self.keep(&[byte]);
        if !byte.is_ascii_whitespace() {
            self.last = byte;
        }
        self.state = state;
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.current.len() <= MAX_REQUEST_BYTES {
            self.current.extend_from_slice(bytes);
        }
    }

    fn restart(&mut self, byte: u8) {
        self.emit();
        self.step(byte);
    }

    fn emit(&mut self) {
        let start = self.batch.bytes.len();
        let piece = if self.current.len() > MAX_REQUEST_BYTES {
            Err(SplitError::TooLong)
        } else {
            self.batch.bytes.extend_from_slice(self.current.trim_ascii_end());
            Ok(start..self.batch.bytes.len())
        };
        self.batch.pieces.push((self.first_line, piece));
        self.current.clear();
        (self.state, self.begun) = (SplitState::Between, true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `line:text` of each request, which must not depend on how the input arrives.
    fn split(input: &str) -> Vec<String> {
        let [whole, bytewise] = [input.len().max(1), 1].map(|size| {
            let mut splitter = Splitter::default();
            let mut batches: Vec<Batch> =
                input.as_bytes().chunks(size).map(|bytes| splitter.feed(bytes)).collect();
            batches.push(splitter.finish());
            let pieces = batches.iter().flat_map(Batch::requests).map(|(line, piece)| match piece {
                Ok(bytes) => format!("{line}:{}", String::from_utf8_lossy(bytes)),
                Err(fault) => format!("{line}:{fault:?}"),
            });
            pieces.collect::<Vec<_>>()
        });
        assert_eq!(whole, bytewise);
        whole
    }

    #[test]
    fn takes_lines_as_people_save_them() {
        assert_eq!(
            split("\u{feff}{\"a\":\"}\\\"\"}\r\n\r\n{} {},\n{}"),
            ["1:{\"a\":\"}\\\"\"}", "3:{}", "3:{}", "4:{}"]
        );
    }

    #[test]
    fn takes_printed_objects_and_arrays() {
        assert_eq!(split("{\n\"a\": [\n{}\n]\n}\n{\n}"), ["1:{\n\"a\": [\n{}\n]\n}", "6:{\n}"]);
        assert_eq!(
            split("[{},7,\"a,b\",[1]]\n[\n {\n }\n]"),
            ["1:{}", "1:7", "1:\"a,b\"", "1:[1]", "3:{\n }"]
        );
        assert!(split("[]\n").is_empty());
    }

    #[test]
    fn a_bad_line_is_one_piece_and_spares_the_next() {
        for bad in
            ["nonsense {", "{\"args\": [", "{\"a\": \"open", "{\"a\":1", "{}}", "[1, 2]", "[]", "]", "{"]
        {
            assert_eq!(split(&format!("{{}}\n{bad}\n{{}}\n")), ["1:{}", &format!("2:{bad}"), "3:{}"]);
        }
    }

    #[test]
    fn says_when_input_is_cut_off_or_too_long() {
        assert_eq!(split("[{},"), ["1:{}", "1:OpenArray"]);
        let long = format!("{{\"a\":\"{}\"}}\n{{}}\n", "x".repeat(MAX_REQUEST_BYTES));
        let batch = Splitter::default().feed(long.as_bytes());
        assert_eq!(
            batch.requests().collect::<Vec<_>>(),
            [(1, Err(SplitError::TooLong)), (2, Ok(&b"{}"[..]))]
        );
    }
}
