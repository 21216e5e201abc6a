//! Numbers as Slurm's commands read them: as many digits as there are, and the caller judges the rest.

/// The digits that `text` starts with, and what follows them. Too many give the largest number there is.
#[inline]
pub fn digits(text: &str) -> Option<(u64, &str)> {
    let (mut number, mut length) = (0_u64, 0);
    while let Some(digit @ b'0'..=b'9') = text.as_bytes().get(length) {
        number = number.saturating_mul(10).saturating_add((digit - b'0').into());
        length += 1;
    }
    (length > 0).then(|| (number, &text[length..]))
}

/// The whole number that `text` starts with, after any blanks and a sign, and what follows it.
///
/// A number too large to hold comes back as the largest that can be.
pub fn leading(text: &str) -> Option<(i64, &str)> {
    let text = text.trim_ascii_start();
    let negative = text.starts_with('-');
    let (size, rest) = digits(if negative || text.starts_with('+') { &text[1..] } else { text })?;
    let size = i64::try_from(size).unwrap_or(i64::MAX);
    Some((if negative { -size } else { size }, rest))
}

/// As [`leading`], where Slurm takes no digits to mean zero.
pub fn leading_or_zero(text: &str) -> (i64, &str) {
    leading(text).unwrap_or((0, text))
}

/// A count in 32 bits, or the most that they hold.
pub fn narrow(count: u64) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

/// The seconds between samples of a task, in `30` or `energy=60,task=30`.
pub fn task_interval(list: &str) -> Option<u32> {
    list.split(',').find_map(|item| match item.split_once('=') {
        Some((kind, seconds)) => seconds.parse().ok().filter(|_| kind.eq_ignore_ascii_case("task")),
        None => item.parse().ok(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_digits_and_leaves_the_rest() {
        assert_eq!(leading(" +12G"), Some((12, "G")));
        assert_eq!(leading("-3-4"), Some((-3, "-4")));
        assert_eq!(leading("99999999999999999999"), Some((i64::MAX, "")));
        assert_eq!(leading("-é"), None);
    }
}
