//! The records of `scontrol show`, whether each takes one line or many.

use std::panic::resume_unwind;
use std::path::Path;
use std::thread;

use crate::site::read::pair::Pair;
use crate::site::shown::Misprint;
use crate::site::{Problem, SiteError};

/// Fewer take less time to read than a thread takes to start.
const RECORDS_FOR_A_THREAD: usize = 1000;
/// A login node has many cores, and many users.
const MOST_THREADS: usize = 4;

/// One file of a snapshot.
#[derive(Debug, Clone, Copy)]
pub struct Output<'a> {
    pub folder: &'a Path,
    pub name: &'static str,
    pub text: &'a str,
}

impl<'a> Output<'a> {
    /// Each record, from a line that starts with `head` up to the next. What precedes the first is skipped.
    pub fn records(self, head: &'static str) -> impl Iterator<Item = &'a str> {
        self.records_where(head, |_| true)
    }

    /// As [`Self::records`], where `opens` must also accept the text from `head` on.
    pub fn records_where(self, head: &'static str, opens: fn(&str) -> bool) -> impl Iterator<Item = &'a str> {
        let text = self.text;
        let opens_line = move |&at: &usize| {
            let before = text[..at].trim_end_matches([' ', '\t', '\u{feff}']);
            (before.is_empty() || before.ends_with('\n')) && opens(&text[at..])
        };
        let mut starts = memchr::memmem::find_iter(text.as_bytes(), head).filter(opens_line).peekable();
        std::iter::from_fn(move || Some(&text[starts.next()?..starts.peek().copied().unwrap_or(text.len())]))
    }

    /// An error on the line where `part`, a slice of this text, starts.
    pub fn error(self, part: &str, problem: Problem) -> SiteError {
        let offset = part.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        let before = self.text.as_bytes().get(..offset).unwrap_or_default();
        problem.at(&self.folder.join(self.name), memchr::memchr_iter(b'\n', before).count() + 1)
    }

    /// The error for a file that has text, and nothing of what its command prints.
    pub fn foreign(self, command: &'static str) -> SiteError {
        let problem =
            if Misprint::is_structured(self.text) { Problem::Structured } else { Problem::NotOutput };
        problem(command).of(&self.folder.join(self.name))
    }

    /// The text, unless it was made with `--json` or `--yaml`.
    pub fn plain(self, command: &'static str) -> Result<&'a str, SiteError> {
        if Misprint::is_structured(self.text) { Err(self.foreign(command)) } else { Ok(self.text) }
    }

    pub fn each(
        self,
        mut pairs: impl Iterator<Item = Pair<'a>>,
        mut set: impl FnMut(Pair<'a>) -> Result<(), Problem>,
    ) -> Result<(), SiteError> {
        pairs.try_for_each(|pair| set(pair).map_err(|problem| self.error(pair.key, problem)))
    }
}

/// Reads each record, on several threads if there are many. The error is that of the first bad one.
pub fn read_all<'a, T: Send>(
    records: impl Iterator<Item = &'a str>,
    read: impl Fn(&'a str) -> Result<T, SiteError> + Sync,
) -> Result<Vec<T>, SiteError> {
    let records: Vec<_> = records.collect();
    let read_part = |part: &[&'a str]| part.iter().map(|record| read(record)).collect::<Result<Vec<_>, _>>();
    let wanted = (records.len() / RECORDS_FOR_A_THREAD).min(MOST_THREADS);
    if wanted < 2 {
        return read_part(&records);
    }
    let threads = thread::available_parallelism().map_or(1, usize::from).min(wanted);
    let (first, rest) = records.split_at(records.len().div_ceil(threads));
    thread::scope(|scope| {
        let start = |part| (part, thread::Builder::new().spawn_scoped(scope, move || read_part(part)));
        let others: Vec<_> = rest.chunks(first.len()).map(start).collect();
        let mut all = read_part(first)?;
        for (part, thread) in others {
            all.append(&mut match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic))?,
                // The user may start no more.
                Err(_) => read_part(part)?,
            });
        }
        Ok(all)
    })
}

/// The pairs of a record. A value runs up to the next key on its line, so it may hold blanks and `=`.
pub fn pairs(record: &str) -> impl Iterator<Item = Pair<'_>> {
    let bytes = record.as_bytes();
    let skip = move |from: usize, test: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| test(byte)).count()
    };
    // The `=` that ends the key of the word at `start`, if that word has one.
    let key_end = move |start: usize| {
        let end = word_end(bytes, start, b'=');
        (end > start && bytes.get(end) == Some(&b'=')).then_some(end)
    };
    let (mut at, mut known_end) = (0, None);
    std::iter::from_fn(move || {
        let equals = loop {
            at = skip(at, |&byte| byte <= b' ');
            match known_end.take().or_else(|| key_end(at)) {
                Some(equals) => break equals,
                None if at == bytes.len() => return None,
                None => at = word_end(bytes, at, b' '),
            }
        };
        let key = &record[at..equals];
        at = equals + 1;
        loop {
            let end = word_end(bytes, at, b' ');
            at = skip(end, |&byte| byte == b' ');
            known_end = key_end(at);
            if known_end.is_some() || bytes.get(at).is_none_or(|&byte| byte < b' ') {
                return Some(Pair { key, value: &record[equals + 1..end] });
            }
        }
    })
}

/// Where the next blank, control character or `stop` is, or else the end. Words are too short to gain from memchr.
#[inline]
fn word_end(bytes: &[u8], mut at: usize, stop: u8) -> usize {
    let each = |byte| u64::from_le_bytes([byte; 8]);
    // The lowest bit that this sets is in the first byte that is below the limit.
    let below = |eight: u64, limit| eight.wrapping_sub(each(limit)) & !eight & each(0x80);
    while let Some(eight) = bytes[at..].first_chunk().copied().map(u64::from_le_bytes) {
        match below(eight, b' ' + 1) | below(eight ^ each(stop), 1) {
            0 => at += 8,
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
    at + bytes[at..].iter().take_while(|&&byte| byte > b' ' && byte != stop).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_hold_blanks_and_equals_signs() {
        let record = "A=1 OS=Linux 6.1 #1 SMP \r\n   TRES=cpu=2,mem=1G Empty= CPUs/Task=2\n[me@login ~]$\n";
        let seen: Vec<_> = pairs(record).map(|pair| (pair.key, pair.value)).collect();
        let expected = [
            ("A", "1"),
            ("OS", "Linux 6.1 #1 SMP"),
            ("TRES", "cpu=2,mem=1G"),
            ("Empty", ""),
            ("CPUs/Task", "2"),
        ];
        assert_eq!(seen, expected);
    }

    #[test]
    fn many_records_come_back_in_order_or_with_the_first_error() {
        let numbers: Vec<_> = (0..5001).map(|number| number.to_string()).collect();
        let read = |bad: fn(usize) -> bool| {
            read_all(numbers.iter().map(String::as_str), |text| {
                let number = text.parse().unwrap();
                if bad(number) { Err(Problem::NotText.at(Path::new(""), number)) } else { Ok(number) }
            })
        };
        assert!(read(|_| false).unwrap().into_iter().eq(0..5001));
        assert_eq!(read(|number| number % 2000 == 1999).unwrap_err().line, Some(1999));
    }

    proptest! {
        #[test]
        fn a_word_ends_at_its_first_blank_or_stop(text in "[a<>!é\u{7f}]{0,20}[= \n\0]?[a= !]{0,9}") {
            let end = text.find(|c| c <= ' ' || c == '=').unwrap_or(text.len());
            prop_assert_eq!(word_end(text.as_bytes(), 0, b'='), end);
        }

        #[test]
        fn every_key_is_one_word(record in "[a= \n\té]{0,20}") {
            prop_assert!(pairs(&record).all(|pair| !pair.key.is_empty() && !pair.key.contains([' ', '\n', '='])));
        }
    }
}
