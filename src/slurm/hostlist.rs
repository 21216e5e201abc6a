//! Host lists such as `r[1-2]n[08-10],login`, kept as runs of names and never expanded.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use compact_str::{CompactString, ToCompactString};
use smallvec::SmallVec;
use thiserror::Error;

/// The most names that one list, or one cluster, may have.
pub const MAX_HOSTS: u64 = 1 << 20;
/// The longest name. DNS allows 253 bytes.
const MAX_NAME: usize = 255;
/// The most digits that are read as a number.
const MAX_DIGITS: usize = 18;

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum BadHostList {
    #[error("its brackets do not match")]
    Brackets,
    #[error("`{0}` is not a number or an ascending range")]
    Range(String),
    #[error("it names more than {MAX_HOSTS} hosts")]
    TooMany,
    #[error("a name is longer than {MAX_NAME} bytes")]
    TooLong,
}

/// What the names of a run have in common.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stem {
    prefix: CompactString,
    suffix: CompactString,
    /// 0 for a name with no number.
    digits: usize,
}

/// Names that differ only in their last number, which counts up and keeps its number of digits.
/// A name is part of one such run however it was spelled: `n0[1-2]` and `n[01-02]` are the same run.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostRun {
    pub stem: Stem,
    pub first: u64,
    pub last: u64,
}

impl HostRun {
    fn single(name: &str) -> Self {
        let end = name.trim_end_matches(|c: char| !c.is_ascii_digit()).len();
        let start = without_number(&name[..end]).len();
        let (prefix, suffix, digits, first) = match name[start..end].parse() {
            Ok(number) if end - start <= MAX_DIGITS => (&name[..start], &name[end..], end - start, number),
            _ => (name, "", 0, 0),
        };
        Self { stem: Stem { prefix: prefix.into(), suffix: suffix.into(), digits }, first, last: first }
    }

    pub fn count(&self) -> u64 {
        self.last - self.first + 1
    }

    pub fn name(&self, number: u64) -> CompactString {
        let Stem { prefix, suffix, digits } = &self.stem;
        let mut name = prefix.clone();
        if *digits > 0 {
            let number = number.to_compact_string();
            (number.len()..*digits).for_each(|_| name.push('0'));
            name.push_str(&number);
            name.push_str(suffix);
        }
        name
    }

    /// The names of the same stem from `first` to `last`.
    pub fn part(&self, first: u64, last: u64) -> Self {
        Self { stem: self.stem.clone(), first, last }
    }
}

/// Names in the order written, repeats included.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HostList {
    runs: SmallVec<[HostRun; 1]>,
    len: u64,
}

impl HostList {
    pub fn parse(text: &str) -> Result<Self, BadHostList> {
        Self::of_terms(terms(text))
    }

    /// The list that has these [`terms`].
    pub fn of_terms<'a>(mut terms: impl Iterator<Item = &'a str>) -> Result<Self, BadHostList> {
        let mut list = Self::default();
        terms.try_for_each(|term| list.add_term(term))?;
        Ok(list)
    }

    /// At most [`MAX_HOSTS`].
    pub fn len(&self) -> u32 {
        self.len as u32
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn runs(&self) -> &[HostRun] {
        &self.runs
    }

    pub fn names(&self) -> impl Iterator<Item = String> + '_ {
        self.runs.iter().flat_map(|run| (run.first..=run.last).map(|number| run.name(number).into()))
    }

    /// The same names, sorted by stem and without repeats.
    pub fn unique(mut self) -> Self {
        self.runs.sort_unstable();
        self.runs.dedup_by(|next, kept| {
            let joins = next.stem == kept.stem && next.first <= kept.last + 1;
            if joins {
                kept.last = kept.last.max(next.last);
            }
            joins
        });
        self.len = self.runs.iter().map(HostRun::count).sum();
        self
    }

    fn push(&mut self, run: HostRun) -> Result<(), BadHostList> {
        if run.stem.prefix.len() + run.stem.digits + run.stem.suffix.len() > MAX_NAME {
            return Err(BadHostList::TooLong);
        }
        self.len += run.count();
        if self.len > MAX_HOSTS {
            return Err(BadHostList::TooMany);
        }
        self.runs.push(run);
        Ok(())
    }

    fn add_term(&mut self, term: &str) -> Result<(), BadHostList> {
        let Some((prefix, rest)) = term.split_once('[') else {
            return check_literal(term).and_then(|()| self.push(HostRun::single(term)));
        };
        let (ranges, suffix) = rest.split_once(']').ok_or(BadHostList::Brackets)?;
        check_literal(prefix)?;
        // Digits before the bracket belong to the same number as those inside it.
        let (letters, lead) = prefix.split_at(without_number(prefix).len());
        let ends_the_number = !suffix.contains(|c: char| c == '[' || c.is_ascii_digit());
        for range in ranges.split(',') {
            let (mut first, last, padding) = bounds(range)?;
            if !ends_the_number || lead.len() + padding.max(digits_of(last)) > MAX_DIGITS {
                // Each bracket adds a byte to the name, so the limit on its length also bounds this recursion.
                for number in first..=last {
                    self.add_term(&format!("{prefix}{number:0padding$}{suffix}"))?;
                }
                continue;
            }
            check_literal(suffix)?;
            while first <= last {
                let digits = padding.max(digits_of(first));
                let scale = 10u64.pow(digits as u32);
                let (base, end) = (lead.parse().unwrap_or(0) * scale, last.min(scale - 1));
                let stem =
                    Stem { prefix: letters.into(), suffix: suffix.into(), digits: lead.len() + digits };
                self.push(HostRun { stem, first: base + first, last: base + end })?;
                first = end + 1;
            }
        }
        Ok(())
    }
}

impl FromIterator<HostRun> for HostList {
    fn from_iter<I: IntoIterator<Item = HostRun>>(runs: I) -> Self {
        let runs: SmallVec<_> = runs.into_iter().collect();
        Self { len: runs.iter().map(HostRun::count).sum(), runs }
    }
}

/// As Slurm writes it: one bracket for each stretch of names that end in a number and share a prefix.
impl fmt::Display for HostList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbered = |run: &HostRun| run.stem.digits > 0 && run.stem.suffix.is_empty();
        let groups = self.runs.chunk_by(|a, b| numbered(a) && numbered(b) && a.stem.prefix == b.stem.prefix);
        for (at, group) in groups.enumerate() {
            f.write_str(if at > 0 { "," } else { "" })?;
            match group {
                [run] if !numbered(run) || run.count() == 1 => {
                    let names: Vec<_> = (run.first..=run.last).map(|number| run.name(number)).collect();
                    f.write_str(&names.join(","))?;
                }
                _ => write_bracket(f, group)?,
            }
        }
        Ok(())
    }
}

fn write_bracket(f: &mut fmt::Formatter<'_>, group: &[HostRun]) -> fmt::Result {
    let follows = |a: &HostRun, b: &HostRun| {
        a.last + 1 == b.first && a.stem.digits.max(digits_of(b.first)) == b.stem.digits
    };
    for (at, stretch) in group.chunk_by(follows).enumerate() {
        let (start, last) = (&stretch[0], stretch[stretch.len() - 1].last);
        let (prefix, digits) = (&start.stem.prefix, start.stem.digits);
        if at == 0 { write!(f, "{prefix}[") } else { f.write_char(',') }?;
        write!(f, "{:0digits$}", start.first)?;
        if last > start.first {
            write!(f, "-{last:0digits$}")?;
        }
    }
    f.write_char(']')
}

/// The parts of a list between the commas and blanks that are outside brackets.
pub fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let separates = move |c: char| {
        inside = c == '[' || (inside && c != ']');
        !inside && (c == ',' || c.is_ascii_whitespace())
    };
    text.split(separates).filter(|term| !term.is_empty())
}

/// The name and the argument of a term such as `feature{gpu}`.
pub fn function(term: &str) -> Option<(&str, &str)> {
    term.strip_suffix('}')?.split_once('{')
}

/// The order of the controller's node table: numbers by value, but those with a leading zero as text.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    fn piece(text: &[u8]) -> &[u8] {
        &text[..text.iter().take_while(|byte| byte.is_ascii_digit()).count().max(1)]
    }
    // Nothing before the number in which they first differ can decide.
    let same = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let start = a.as_bytes()[..same].iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |at| at + 1);
    let (mut a, mut b) = (&a.as_bytes()[start..], &b.as_bytes()[start..]);
    while !a.is_empty() && !b.is_empty() {
        let (x, y) = (piece(a), piece(b));
        let by_value = [x, y].iter().all(|piece| matches!(piece[0], b'1'..=b'9'));
        let order = if by_value { (x.len(), x).cmp(&(y.len(), y)) } else { x.cmp(y) };
        if order.is_ne() {
            return order;
        }
        (a, b) = (&a[x.len()..], &b[y.len()..]);
    }
    a.len().cmp(&b.len())
}

fn without_number(text: &str) -> &str {
    text.trim_end_matches(|c: char| c.is_ascii_digit())
}

fn digits_of(number: u64) -> usize {
    number.checked_ilog10().map_or(1, |log| log as usize + 1)
}

fn check_literal(text: &str) -> Result<(), BadHostList> {
    match text {
        _ if text.len() > MAX_NAME => Err(BadHostList::TooLong),
        _ if text.contains(']') => Err(BadHostList::Brackets),
        _ => Ok(()),
    }
}

/// The first and last number of `08-10`, and the digits that the first is padded to.
fn bounds(range: &str) -> Result<(u64, u64, usize), BadHostList> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let (first, last) = (first.trim(), last.trim());
    let number = |text: &str| {
        let plain = text.len() <= MAX_DIGITS && text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse::<u64>().ok().filter(|_| plain)
    };
    match (number(first), number(last)) {
        (Some(from), Some(to)) if from <= to && to - from >= MAX_HOSTS => Err(BadHostList::TooMany),
        (Some(from), Some(to)) if from <= to => Ok((from, to, first.len())),
        _ => Err(BadHostList::Range(range.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn names(text: &str) -> String {
        HostList::parse(text).unwrap().names().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn expands_as_slurm_does() {
        assert_eq!(names("r[1-2]n[09-10],login old_[9-10]"), "r1n09 r1n10 r2n09 r2n10 login old_9 old_10");
        assert_eq!(names("n1[8-10],a[099-100]-ib,b[1-2]-ib0"), "n18 n19 n110 a099-ib a100-ib b1-ib0 b2-ib0");
    }

    #[test]
    fn writes_ranges_across_a_change_of_length() {
        for text in ["a[01-3000]", "n[8-11,13],login,m7", "n[1,02,3]", "r1n[1-2],r2n1", "n1a,n2a"] {
            assert_eq!(HostList::parse(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn counts_a_name_once_however_it_is_spelled() {
        let list = HostList::parse("n0[1-3],n[02-04],n03,n3").unwrap();
        assert_eq!((list.len(), list.unique().len()), (8, 5));
    }

    #[test]
    fn refuses_what_is_malformed_or_huge() {
        let fault = |text: &str| HostList::parse(text).unwrap_err();
        assert_eq!(fault("n[1-2"), BadHostList::Brackets);
        assert_eq!(fault("n1-2]"), BadHostList::Brackets);
        assert_eq!(fault("n[3-1]"), BadHostList::Range("3-1".into()));
        assert_eq!(fault("n[1-9999999999]"), BadHostList::TooMany);
        assert_eq!(fault("a[1-99999]b[1-99999]"), BadHostList::TooMany);
        assert_eq!(fault(&format!("{0}[1-2]{0}", "n".repeat(128))), BadHostList::TooLong);
        assert_eq!(fault(&"[1]".repeat(5000)), BadHostList::TooLong);
    }

    proptest! {
        #[test]
        fn what_it_writes_reads_back(text in r"([ab]?[01]?(\[[0-2]?[0-9](-[2-9][0-9])?\])?[a0]?,){1,4}") {
            if let Ok(list) = HostList::parse(&text) {
                prop_assert_eq!(names(&list.to_string()), names(&text));
            }
        }

        #[test]
        fn never_panics(text in r"[\[\],\-0-9aé ]{0,12}") {
            if let Ok(list) = HostList::parse(&text) {
                prop_assert!(list.clone().unique().len() <= list.len());
            }
        }
    }
}
