//! Slurm's version numbers, and ranges of them.

use std::fmt;
use std::str::FromStr;

use thiserror::Error;

/// A release such as 24.11, or one of its patch levels such as 24.11.5.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub year: u8,
    pub month: u8,
    /// With none, the last is meant.
    pub patch: Option<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
#[error("`{0}` is not a Slurm release, such as 24.11")]
pub struct BadVersion(String);

impl Version {
    /// For a version written in the code.
    #[expect(clippy::expect_used, reason = "no input reaches it, and a mistake in a table stops the build")]
    pub(crate) const fn new(text: &str) -> Self {
        Self::read(text.as_bytes()).expect("a version such as 24.11")
    }

    /// Whatever follows the patch level, such as a packager's `-1.el9`, is passed over.
    const fn read(text: &[u8]) -> Option<Self> {
        let (Some(year), [b'.', rest @ ..]) = leading_number(text) else { return None };
        match leading_number(rest) {
            (Some(month @ 1..=12), []) => Some(Self { year, month, patch: None }),
            (Some(month @ 1..=12), [b'.', rest @ ..]) => {
                Some(Self { year, month, patch: leading_number(rest).0 })
            }
            _ => None,
        }
    }

    /// The release whose library has this major version. Since 24.05 there have been two a year.
    #[cfg(any(feature = "module", test))]
    pub(crate) fn of_api(major: u8) -> Option<Self> {
        let (year, month) = match major {
            36..=40 => [(20, 11), (21, 8), (22, 5), (23, 2), (23, 11)][usize::from(major - 36)],
            41.. => (24 + (major - 41) / 2, if major % 2 == 1 { 5 } else { 11 }),
            _ => return None,
        };
        Some(Self { year, month, patch: None })
    }

    /// Without its patch level.
    pub(crate) const fn series(self) -> Self {
        Self { patch: None, ..self }
    }

    pub(super) const fn months(self) -> u32 {
        self.year as u32 * 12 + self.month as u32
    }

    /// Its place among all versions, with this patch level if it names none.
    const fn rank(self, or_patch: u8) -> u32 {
        self.months() << 8 | if let Some(patch) = self.patch { patch } else { or_patch } as u32
    }
}

/// The number that a text starts with, and the rest.
const fn leading_number(text: &[u8]) -> (Option<u8>, &[u8]) {
    let mut length = 0;
    while length < text.len() && text[length].is_ascii_digit() {
        length += 1;
    }
    let (digits, rest) = text.split_at(length);
    let Ok(digits) = str::from_utf8(digits) else { return (None, rest) };
    (if let Ok(number) = u8::from_str_radix(digits, 10) { Some(number) } else { None }, rest)
}

impl FromStr for Version {
    type Err = BadVersion;

    fn from_str(text: &str) -> Result<Self, BadVersion> {
        Self::read(text.trim().as_bytes()).ok_or_else(|| BadVersion(text.to_owned()))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.year, self.month)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

/// The versions that have a behaviour, an option or a field. A bound with no patch level is the release's first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    /// The first version that has it.
    pub since: Option<Version>,
    /// The first that no longer does.
    pub until: Option<Version>,
}

impl Span {
    pub const ALL: Self = Self { since: None, until: None };

    /// For a range written in the code: `23.11..`, `..24.05` or `24.05.2..24.11.1`.
    pub const fn new(text: &str) -> Self {
        let mut dots = 0;
        while !matches!(text.as_bytes().split_at(dots).1, [b'.', b'.', ..]) {
            dots += 1;
        }
        let (since, until) = (text.split_at(dots).0, text.split_at(dots + 2).1);
        Self {
            since: if since.is_empty() { None } else { Some(Version::new(since)) },
            until: if until.is_empty() { None } else { Some(Version::new(until)) },
        }
    }

    pub const fn contains(self, version: Version) -> bool {
        let rank = version.rank(u8::MAX);
        !matches!(self.since, Some(since) if rank < since.rank(0))
            && !matches!(self.until, Some(until) if rank >= until.rank(0))
    }
}

/// As the end of a sentence: "since 23.11".
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.since, self.until) {
            (None, None) => f.write_str("in every release"),
            (Some(since), None) => write!(f, "since {since}"),
            (None, Some(until)) => write!(f, "before {until}"),
            (Some(since), Some(until)) => write!(f, "since {since} and before {until}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_its_first_bound_and_not_its_second() {
        let has = |span: &str, version: &str| Span::new(span).contains(Version::new(version));
        let versions = ["24.05.1", "24.05.2", "24.05", "24.11.0", "24.11.1", "24.11"];
        assert_eq!(
            versions.map(|each| has("24.05.2..24.11.1", each)),
            [false, true, true, true, false, false]
        );
        assert_eq!(versions.map(|each| has("..24.11", each)), [true, true, true, false, false, false]);
        assert_eq!(versions.map(|each| has("24.11..", each)), [false, false, false, true, true, true]);
    }

    #[test]
    fn other_text_is_no_version() {
        for text in ["", "24", "24.", "24.13", "24.11x", "v24.11", "2024.11"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
