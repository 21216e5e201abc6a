//! The times that `--begin` and `--deadline` take. sfit has no clock, so it only checks their form.

const WORDS: [&str; 7] = ["today", "tomorrow", "midnight", "noon", "elevenses", "fika", "teatime"];
const UNITS: [&str; 5] = ["second", "minute", "hour", "day", "week"];

/// Any run of words such as `tomorrow`, `now+2hours`, dates and times of day.
pub fn is_valid(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    if let Some(seconds) = text.strip_prefix("uts") {
        return seconds.parse().is_ok_and(|seconds: u64| seconds >= 1_000_000);
    }
    let mut rest = text.trim_matches([' ', '\t']);
    while let Some(after) = part(rest) {
        rest = after.trim_start_matches([' ', '\t', '-']);
        if rest.is_empty() {
            return true;
        }
    }
    false
}

/// What follows the first part.
fn part(text: &str) -> Option<&str> {
    if let Some(rest) = WORDS.iter().find_map(|word| text.strip_prefix(word)) {
        return Some(rest);
    }
    match text.strip_prefix("now").map(str::trim_start) {
        Some("") => Some(""),
        Some(offset) => {
            let (_, rest) = number(offset.strip_prefix(['+', '-'])?.trim_start(), 18)?;
            let unit = UNITS.iter().find_map(|unit| rest.trim_start().strip_prefix(unit));
            unit.map(|rest| rest.strip_prefix('s').unwrap_or(rest)).or(rest.is_empty().then_some(""))
        }
        None => text.strip_prefix('t').or_else(|| time_of_day(text)).or_else(|| date(text)),
    }
}

/// Up to `most` digits.
fn number(text: &str, most: usize) -> Option<(u64, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

fn time_of_day(text: &str) -> Option<&str> {
    let sixtieths = |text| {
        let text = str::strip_prefix(text, ':')?;
        number(text, 2)
            .filter(|&(number, rest)| number < 60 && rest.len() + 2 == text.len())
            .map(|read| read.1)
    };
    let (hour, rest) = number(text, 2).filter(|&(hour, _)| hour < 24)?;
    let rest = sixtieths(rest)?;
    let rest = sixtieths(rest).unwrap_or(rest).trim_start();
    match ["am", "pm"].iter().find_map(|half| rest.strip_prefix(half)) {
        Some(rest) => (hour <= 12).then_some(rest),
        None => Some(rest),
    }
}

/// `YYYY-MM-DD`, or `MMDD[YY]` with `/` or `.` between if wanted.
fn date(text: &str) -> Option<&str> {
    let iso = number(text, 4)
        .and_then(|(_, rest)| rest.strip_prefix('-'))
        .filter(|rest| rest.len() + 5 == text.len());
    let marks: &[char] = if iso.is_some() { &['-'] } else { &['/', '.'] };
    let (_, rest) = number(iso.unwrap_or(text), 2).filter(|(month, _)| (1..=12).contains(month))?;
    let (_, rest) =
        number(rest.strip_prefix(marks).unwrap_or(rest), 2).filter(|(day, _)| (1..=31).contains(day))?;
    if iso.is_some() {
        return Some(rest);
    }
    let rest = rest.strip_prefix(marks).unwrap_or(rest);
    Some(number(rest, 2).map_or(rest, |(_, rest)| rest))
}

#[cfg(test)]
mod tests {
    use super::is_valid;

    #[test]
    fn knows_the_forms_in_the_manual() {
        for text in
            ["16:00", "now+1hour", "now+60", "2030-01-20T12:34:00", "4:30 PM", "12/25/30", "tomorrow noon"]
        {
            assert!(is_valid(text), "{text}");
        }
        for text in ["", "soon", "now+1h", "25:00", "2030-13-01", "now+", "4pm"] {
            assert!(!is_valid(text), "{text}");
        }
    }
}
