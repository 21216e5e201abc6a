//! The words of a directive. Their quoting is not the shell's.

use std::ops::Range;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::MAX_WORDS;
use super::script::{Line, is_blank};
use crate::request::{Fault, InputLimit, Located, TypedAt};
use crate::slurm::Release;

pub const MAX_DIRECTIVE_BYTES: usize = 1 << 20;

/// One word of a directive, with its quotes taken off.
#[derive(Debug, Clone)]
pub struct Word {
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
    pub fn place_through(&self, last: &Self) -> TypedAt {
        let column = self.span.start - self.line_span.start + 1;
        TypedAt::Script { line: self.line, column, span: self.span.start..last.span.end }
    }
}

impl Line<'_> {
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
            return refuse(Fault::TooLarge(InputLimit::Directive), 0..1);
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
                return refuse(Fault::TooLarge(InputLimit::Words), start..at);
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
    // Blanks, quotes and `#` all come no later than `'` in ASCII.
    let plain = text.iter().take_while(|&&byte| byte > b'\'' && byte != b'\\').count();
    let (mut word, mut quote, mut escaped) = (SmallVec::from_slice(&text[..plain]), None, false);
    for (at, &byte) in text.iter().enumerate().skip(plain) {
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
pub fn quote(word: &str) -> String {
    if !word.bytes().any(|byte| is_blank(byte) || b"#\"'\\".contains(&byte)) {
        return word.to_owned();
    }
    let plain = word.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'-').count();
    let (name, value) = word.split_at(if word[plain..].starts_with('=') { plain + 1 } else { 0 });
    format!("{name}\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}
