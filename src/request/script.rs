//! A batch script's lines, and the words of its directives. Their quoting is not the shell's.

use std::ops::Range;

use compact_str::CompactString;
use memchr::{memchr, memmem};
use smallvec::SmallVec;

use super::splice::Splice;
use super::{Correction, Fault, Limit, Located, Place};
use crate::slurm::Release;

/// Sixteen times what a controller takes by default.
pub const MAX_SCRIPT_BYTES: usize = 64 << 20;
pub(super) const MAX_DIRECTIVE_BYTES: usize = 1 << 20;
pub(super) const MAX_WORDS: usize = 20_000;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, Copy)]
pub(super) struct Line<'a> {
    pub number: usize,
    /// From the script's start.
    pub start: usize,
    /// Without the line feed.
    pub text: &'a [u8],
}

/// One word of a directive, with its quotes taken off.
#[derive(Debug, Clone)]
pub(super) struct Word {
    pub text: CompactString,
    pub span: Range<usize>,
    pub line: usize,
    /// The whole line, without its line feed.
    pub line_span: Range<usize>,
    pub component: usize,
}

impl AsRef<str> for Word {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl Word {
    /// From here to the end of `last`.
    pub fn place_through(&self, last: &Self) -> Place {
        let column = self.span.start - self.line_span.start + 1;
        Place::Script { line: self.line, column, span: self.span.start..last.span.end }
    }
}

pub(super) fn lines(script: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut start = if script.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
    (1..).map_while(move |number| {
        let rest = script.get(start..).filter(|rest| !rest.is_empty())?;
        let line = Line { number, start, text: &rest[..memchr(b'\n', rest).unwrap_or(rest.len())] };
        start += line.text.len() + 1;
        Some(line)
    })
}

fn is_blank(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0b
}

impl Line<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The place of some of its bytes.
    pub fn place(&self, bytes: Range<usize>) -> Place {
        let span = self.start + bytes.start..self.start + bytes.end;
        Place::Script { line: self.number, column: bytes.start + 1, span }
    }

    pub fn whole(&self) -> Place {
        self.place(0..self.text.trim_ascii_end().len())
    }

    /// Neither blank nor a comment. sbatch reads no directive after the first such line.
    pub fn is_command(&self) -> bool {
        self.text.iter().find(|&&byte| !is_blank(byte)).is_some_and(|&byte| byte != b'#')
    }

    /// Where the options start, if this is one of sbatch's own directives.
    pub fn directive(&self) -> Option<usize> {
        ["#SBATCH", "#SLURM"]
            .iter()
            .find(|mark| self.text.starts_with(mark.as_bytes()))
            .map(|mark| mark.len())
    }

    /// The end of the word that starts a new component, if it is the first from `at`.
    pub fn separator(&self, at: usize) -> Option<usize> {
        let at = self.after_blanks(at);
        let word = self.text[at..].split(|&byte| is_blank(byte)).next()?;
        (word.eq_ignore_ascii_case(b"hetjob") || word.eq_ignore_ascii_case(b"packjob"))
            .then_some(at + word.len())
    }

    fn after_blanks(&self, at: usize) -> usize {
        at + self.text[at..].iter().take_while(|&&byte| is_blank(byte)).count()
    }

    /// Adds the words from `at` on. A `#` outside quotes ends them, and so does an empty pair of quotes.
    pub fn split(
        &self,
        mut at: usize,
        component: usize,
        release: &Release,
        words: &mut Vec<Word>,
    ) -> Result<(), Box<Located<Fault>>> {
        let refuse = |fault, bytes| Err(Box::new(Located::at(fault, self.place(bytes))));
        if self.text.len() > MAX_DIRECTIVE_BYTES {
            return refuse(Fault::TooLarge(Limit::Directive), 0..1);
        }
        loop {
            let start = self.after_blanks(self.separator(at).unwrap_or(at));
            if self.text.get(start) == Some(&b':') {
                return refuse(Fault::ColonInDirective, start..start + 1);
            }
            let (text, length, open_quote) = unquote(&self.text[start..], release);
            at = start + length;
            if let Some(quote) = open_quote {
                return refuse(Fault::UnmatchedQuote(quote.into()), start..at);
            } else if text.is_empty() {
                return Ok(());
            } else if words.len() == MAX_WORDS {
                return refuse(Fault::TooLarge(Limit::Words), start..at);
            }
            words.push(Word {
                text: String::from_utf8_lossy(&text).into(),
                span: self.start + start..self.start + at,
                line: self.number,
                line_span: self.start..self.end(),
                component,
            });
        }
    }
}

/// The first word, how many bytes it took, and the quote that was left open, if one was.
fn unquote(text: &[u8], release: &Release) -> (SmallVec<[u8; 64]>, usize, Option<u8>) {
    let (mut word, mut quote, mut escaped) = (SmallVec::new(), None, false);
    for (at, &byte) in text.iter().enumerate() {
        let kept_blank = escaped && byte == b' ' && release.backslash_keeps_blank;
        match byte {
            _ if quote.is_none() && is_blank(byte) && !kept_blank => return (word, at, None),
            _ if std::mem::take(&mut escaped) => word.push(byte),
            b'\\' => escaped = true,
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            b'#' if quote.is_none() => return (word, at, None),
            _ => word.push(byte),
        }
    }
    (word, text.len(), quote)
}

/// Writes a word so that a directive reads it back.
pub(super) fn quote(word: &str) -> String {
    if !word.bytes().any(|byte| is_blank(byte) || b"#\"'\\".contains(&byte)) {
        return word.to_owned();
    }
    let plain = word.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'-').count();
    let (name, value) = word.split_at(if word[plain..].starts_with('=') { plain + 1 } else { 0 });
    format!("{name}\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}

pub(super) fn wrapping(command: &str) -> Vec<u8> {
    format!("#!/bin/sh\n# This script was created by sbatch --wrap.\n\n{command}\n").into_bytes()
}

/// Why sbatch would not take these bytes for a script at all, in the order that it checks.
pub(super) fn faults(script: &[u8]) -> Vec<Located<Fault>> {
    if script.iter().all(|&byte| is_blank(byte)) {
        return vec![Located::new(if script.is_empty() { Fault::EmptyScript } else { Fault::BlankScript })];
    }
    if script.starts_with(b"\xff\xfe") || script.starts_with(b"\xfe\xff") {
        return vec![Located::new(Fault::Utf16)];
    }
    let place = |at: usize, length: usize| {
        let start = memchr::memrchr(b'\n', &script[..at]).map_or(0, |feed| feed + 1);
        let line = memchr::memchr_iter(b'\n', &script[..at]).count() + 1;
        Place::Script { line, column: at - start + 1, span: at..at + length }
    };
    let cure =
        |summary: &str, range, text: &str| Correction::new(summary, Splice::Script(range, text.into()));
    let mut faults = Vec::new();
    let body = script.strip_prefix(BYTE_ORDER_MARK).unwrap_or(script);
    let start = script.len() - body.len();
    if start > 0 {
        let fault = Located::at(Fault::ByteOrderMark, place(0, start));
        faults.push(fault.cured_by(cure("remove the byte-order mark", 0..start, "")));
    }
    if !body.starts_with(b"#!") {
        let blanks = body.len() - body.trim_ascii_start().len();
        let correction = if body[blanks..].starts_with(b"#!") {
            cure("remove the blanks before `#!`", start..start + blanks, "")
        } else {
            cure("start the script with `#!/bin/bash`", start..start, "#!/bin/bash\n")
        };
        let first = lines(script).next().map_or(0, |line| line.text.trim_ascii_end().len());
        faults.push(Located::at(Fault::NoInterpreter, place(start, first)).cured_by(correction));
    }
    if let Some(at) = memchr(0, script) {
        faults.push(Located::at(Fault::NulByte, place(at, 1)));
    }
    if memchr(b'\r', script).is_some()
        && let Some(at) = memmem::find(script, b"\r\n")
    {
        let correction = Correction::new("use Unix line breaks", Splice::UnixLineBreaks);
        faults.push(Located::at(Fault::DosLineBreaks, place(at, 1)).cured_by(correction));
    }
    faults
}
