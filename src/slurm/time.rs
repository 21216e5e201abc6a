//! Time limits.

use std::fmt;

use super::number::digits;

/// Ordered so that any number of minutes is less than no limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeLimit {
    Minutes(u32),
    Unlimited,
}

impl TimeLimit {
    pub fn minutes(self) -> Option<u32> {
        match self {
            Self::Minutes(minutes) => Some(minutes),
            Self::Unlimited => None,
        }
    }
}

/// Shows `00:30:00`, `1-00:00:00` or `UNLIMITED`, which [`parse`] reads back.
impl fmt::Display for TimeLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Minutes(minutes) = self else { return f.write_str("UNLIMITED") };
        let days = minutes / (24 * 60);
        if days > 0 {
            write!(f, "{days}-")?;
        }
        write!(f, "{:02}:{:02}:00", minutes / 60 % 24, minutes % 60)
    }
}

/// Reads a limit and rounds it up to whole minutes. Zero stays zero; only sbatch takes it for no limit.
pub fn parse(text: &str) -> Option<TimeLimit> {
    if ["-1", "INFINITE", "UNLIMITED"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Some(TimeLimit::Unlimited);
    }
    Some(TimeLimit::Minutes(seconds(text)?.div_ceil(60)))
}

/// Reads `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`, up to the 68 years that Slurm can count.
pub fn seconds(text: &str) -> Option<u32> {
    let (first, rest) = digits(text)?;
    let [days, hours, minutes, seconds] = match rest.strip_prefix('-') {
        Some("") => [first, 0, 0, 0],
        Some(clock) => {
            let (hours, rest) = digits(clock)?;
            let [minutes, seconds] = after_colons(rest)?.map(Option::unwrap_or_default);
            [first, hours, minutes, seconds]
        }
        None => match after_colons(rest)? {
            [Some(minutes), Some(seconds)] => [0, first, minutes, seconds],
            [seconds, _] => [0, 0, first, seconds.unwrap_or(0)],
        },
    };
    let total = [(24, hours), (60, minutes), (60, seconds)]
        .into_iter()
        .try_fold(days, |total, (scale, part)| total.checked_mul(scale)?.checked_add(part))?;
    i32::try_from(total).ok().map(i32::unsigned_abs)
}

/// Up to two numbers, each after a colon, if there is nothing else.
fn after_colons(mut text: &str) -> Option<[Option<u64>; 2]> {
    let mut numbers = [None; 2];
    for slot in &mut numbers {
        if let Some(after) = text.strip_prefix(':') {
            let (number, rest) = digits(after)?;
            (*slot, text) = (Some(number), rest);
        }
    }
    text.is_empty().then_some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form() {
        let forms =
            [("90", 90), ("1:01", 2), ("2:00:00", 120), ("1-", 1440), ("1-2", 1560), ("1-0:30", 1470)];
        for (text, minutes) in forms {
            assert_eq!(parse(text), Some(TimeLimit::Minutes(minutes)), "{text}");
        }
        assert_eq!(parse("infinite"), Some(TimeLimit::Unlimited));
        for text in ["", "1h", "1:", ":1", "1:2:3:4", "1-2-3", "1:2-3", "+5", "1.5", "99999-0"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn shows_days_only_when_there_are_some() {
        assert_eq!(TimeLimit::Minutes(90).to_string(), "01:30:00");
        assert_eq!(TimeLimit::Minutes(1440).to_string(), "1-00:00:00");
    }
}
