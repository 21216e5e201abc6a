//! A batch script as lines of bytes.

use std::ops::Range;

use memchr::memchr;

use crate::request::TypedAt;

/// Sixteen times what a controller takes by default.
pub const MAX_SCRIPT_BYTES: usize = 64 << 20;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub number: usize,
    /// From the script's start.
    pub start: usize,
    /// Without the line feed.
    pub text: &'a [u8],
}

pub fn lines(script: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut start = if script.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    (1..).map_while(move |number| {
        let rest = script.get(start..).filter(|rest| !rest.is_empty())?;
        let line = Line { number, start, text: &rest[..memchr(b'\n', rest).unwrap_or(rest.len())] };
        start += line.text.len() + 1;
        Some(line)
    })
}

pub fn is_blank(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0b
}

impl Line<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The place of some of its bytes.
    pub fn place(&self, bytes: Range<usize>) -> TypedAt {
        let span = self.start + bytes.start..self.start + bytes.end;
        TypedAt::Script { line: self.number, column: bytes.start + 1, span }
    }

    pub fn whole(&self) -> TypedAt {
        self.place(0..self.text.trim_ascii_end().len())
    }

    /// Neither blank nor a comment. sbatch reads no directive after the first such line.
    pub fn is_command(&self) -> bool {
        self.text.iter().find(|&&byte| !is_blank(byte)).is_some_and(|&byte| byte != b'#')
    }
}

/// The script that sbatch makes up for `--wrap`.
pub fn wrapping(command: &str) -> Vec<u8> {
    format!("#!/bin/sh\n# This script was created by sbatch --wrap.\n\n{command}\n").into_bytes()
}
