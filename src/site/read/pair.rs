//! One `Key=Value`, and the kinds of value that slurm.conf and scontrol share.

use std::ops::Range;

use compact_str::CompactString;

use crate::site::Problem;
use crate::slurm::hostlist::HostList;
use crate::slurm::time::{self, TimeLimit};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pair<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

impl<'a> Pair<'a> {
    pub fn is(self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    pub fn lower_key(self) -> CompactString {
        let mut key = CompactString::new(self.key);
        key.make_ascii_lowercase();
        key
    }

    pub fn not(self, expected: &'static str) -> Problem {
        Problem::Value { key: self.key.into(), value: self.value.into(), expected }
    }

    /// The value, unless it is one of scontrol's ways to show that there is none.
    pub fn text(self) -> Option<&'a str> {
        Some(self.value).filter(|value| !matches!(*value, "" | "(null)" | "N/A"))
    }

    pub fn owned(self) -> Option<String> {
        self.text().map(str::to_owned)
    }

    /// Fails for `Feature="a Helper=/x"`, where the quotes have taken in the next pair.
    pub fn one_word(self) -> Result<Self, Problem> {
        match self.value.contains(char::is_whitespace) {
            true => Err(self.not("one word; quotes go round a single value")),
            false => Ok(self),
        }
    }

    pub fn items(self) -> impl Iterator<Item = &'a str> {
        self.text().unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    pub fn list(self) -> Vec<String> {
        self.items().map(str::to_owned).collect()
    }

    pub fn lower_list(self) -> Vec<String> {
        self.items().map(str::to_ascii_lowercase).collect()
    }

    /// The items that are pairs themselves, as in `SchedulerParameters`.
    pub fn inner(self) -> impl Iterator<Item = Pair<'a>> {
        self.items()
            .map(|item| item.split_once('=').unwrap_or((item, "")))
            .map(|(key, value)| Pair { key, value })
    }

    pub fn says(self, words: &[&str]) -> bool {
        words.iter().any(|word| word.eq_ignore_ascii_case(self.value))
    }

    pub fn flag(self) -> Result<bool, Problem> {
        let yes = self.says(&["yes", "up", "true", "1"]);
        if yes || self.says(&["no", "down", "false", "0"]) { Ok(yes) } else { Err(self.not("YES or NO")) }
    }

    /// A whole number. Slurm lets a `K` multiply it by 1024, and takes no other unit here.
    pub fn number<T: TryFrom<u64>>(self) -> Result<T, Problem> {
        let (digits, scale) =
            self.value.strip_suffix(['k', 'K']).map_or((self.value, 1), |digits| (digits, 1024));
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(self.not("a whole number without a unit"));
        }
        let number = digits.parse::<u64>().ok().and_then(|number| number.checked_mul(scale));
        let held = number.filter(|&number| number < 1 << 63).and_then(|number| number.try_into().ok());
        held.ok_or_else(|| self.not("a number that Slurm can hold"))
    }

    pub fn limit<T: TryFrom<u64>>(self) -> Result<Option<T>, Problem> {
        if self.says(&["unlimited", "infinite"]) { Ok(None) } else { self.number().map(Some) }
    }

    pub fn time(self) -> Result<TimeLimit, Problem> {
        time::parse(self.value).ok_or_else(|| self.not("a time such as `90`, `1:30:00` or `2-0`"))
    }

    pub fn hosts(self) -> Result<HostList, Problem> {
        HostList::parse(self.text().unwrap_or_default())
            .map_err(|why| Problem::HostList(self.value.into(), why))
    }

    /// Numbers and ranges such as `0-3,8`, with or without brackets.
    pub fn ranges(self) -> Result<Vec<Range<u32>>, Problem> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let (first, last): (u16, u16) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last).then(|| first.into()..u32::from(last) + 1)
        };
        let bare = Pair { value: self.value.trim_matches(['[', ']']), ..self };
        bare.items()
            .map(range)
            .collect::<Option<_>>()
            .ok_or_else(|| self.not("a list of ranges such as `0-3,8`"))
    }
}
