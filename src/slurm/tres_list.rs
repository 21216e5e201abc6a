//! One of a job's TRES lists, parsed once.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::tres::{self, Malformed, TresEntry};

/// It keeps its text too, which a site's script may read, and which Slurm's checks of spelling go by.
#[derive(Clone, PartialEq, Eq)]
pub struct TresList(Arc<(CompactString, SmallVec<[Parsed; 2]>)>);

/// Where the parts of an entry are in the text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Parsed {
    Entry { class: TextRange, name: TextRange, kind: Option<TextRange>, count: u64 },
    Malformed(TextRange),
}

type TextRange = (u32, u32);

impl TresList {
    pub fn entries(&self) -> impl Iterator<Item = Result<TresEntry<'_>, Malformed<'_>>> {
        let (text, entries) = (self.0.0.as_str(), &self.0.1);
        let part = move |(start, end): TextRange| text.get(start as usize..end as usize).unwrap_or_default();
        entries.iter().map(move |&parsed| match parsed {
            Parsed::Entry { class, name, kind, count } => {
                Ok(TresEntry { class: part(class), name: part(name), kind: kind.map(part), count })
            }
            Parsed::Malformed(entry) => Err(Malformed(part(entry))),
        })
    }

    /// The count of its first entry: all that `--cpus-per-gpu` or `--mem-per-gpu` sends.
    pub fn first_count(&self) -> Option<u64> {
        Some(self.entries().next()?.ok()?.count)
    }
}

impl From<&str> for TresList {
    fn from(text: &str) -> Self {
        let part = |slice: &str| match slice.len() {
            0 => (0, 0),
            length => {
                let start = slice.as_ptr().addr() - text.as_ptr().addr();
                (start as u32, (start + length) as u32)
            }
        };
        let entries = tres::parse(text).map(|entry| match entry {
            Ok(TresEntry { class, name, kind, count }) => {
                Parsed::Entry { class: part(class), name: part(name), kind: kind.map(part), count }
            }
            Err(Malformed(entry)) => Parsed::Malformed(part(entry)),
        });
        Self(Arc::new((text.into(), entries.collect())))
    }
}

impl From<String> for TresList {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Deref for TresList {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0.0
    }
}

impl fmt::Debug for TresList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn has_the_entries_of_its_text() {
        for text in ["", "cpu=4,,gres/gpu:a100:2", "gres:gpu,gres/gpu:a:b,license/é=3", "gres/"] {
            assert!(TresList::from(text).entries().eq(tres::parse(text)), "{text}");
        }
    }
}
