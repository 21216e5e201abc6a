//! The times that `--begin` and `--deadline` take.

use chrono::{Datelike, Days, NaiveDate, NaiveTime};

use super::clock::{Clock, DAY, MINUTE, Moment, NEVER};

const HOURS: [(&str, u64); 5] =
    [("midnight", 0), ("noon", 12), ("elevenses", 11), ("fika", 15), ("teatime", 16)];
const UNITS: [(&str, i64); 5] =
    [("second", 1), ("minute", MINUTE), ("hour", 60 * MINUTE), ("day", DAY), ("week", 7 * DAY)];

/// A time as typed. What it leaves out depends on the clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct When {
    unix: Option<u64>,
    /// `now+2hours`, in seconds.
    pub from_now: Option<i64>,
    /// `today` or `tomorrow`.
    days_ahead: Option<u64>,
    year: Option<u64>,
    month_and_day: Option<(u64, u64)>,
    seconds_of_day: Option<u64>,
}

impl When {
    /// Any run of words such as `tomorrow`, `now+2hours`, dates and times of day.
    pub fn parse(text: &str) -> Option<Self> {
        let (text, mut when) = (text.to_ascii_lowercase(), Self::default());
        if let Some(seconds) = text.strip_prefix("uts") {
            return Some(Self {
                unix: Some(seconds.parse().ok().filter(|&seconds| seconds >= 1_000_000)?),
                ..when
            });
        }
        let mut rest = text.trim_matches([' ', '\t']);
        loop {
            rest = when.part(rest)?.trim_start_matches([' ', '\t', '-']);
            if rest.is_empty() {
                return Some(when);
            }
        }
    }

    /// A time of day that has passed is tomorrow's, and a date that has passed is next year's.
    pub fn at(self, clock: Clock) -> Moment {
        if let Some(seconds) = self.unix {
            return seconds.min(NEVER as u64) as Moment;
        }
        let now = clock.local(clock.now.saturating_add(self.from_now.unwrap_or(0)).clamp(0, 1 << 40));
        let on = |day: NaiveDate| match (self.seconds_of_day, self.from_now) {
            (None, Some(_)) => clock.moment(day.and_time(now.time())),
            (seconds, _) => clock.moment(day.and_time(NaiveTime::MIN)) + seconds.unwrap_or(0) as i64,
        };
        let Some((month, day)) = self.month_and_day else {
            let moment = on(now.date()) + self.days_ahead.unwrap_or(0) as i64 * DAY;
            let has_passed = self.days_ahead.is_none() && self.from_now.is_none() && moment <= clock.now;
            return moment + if has_passed { DAY } else { 0 };
        };
        let in_year = |year: i32| {
            let first = NaiveDate::from_ymd_opt(year, month as u32, 1);
            first.and_then(|first| first.checked_add_days(Days::new(day - 1))).map_or(NEVER, on)
        };
        match self.year {
            Some(year) => in_year(year as i32),
            None => Some(in_year(now.year()))
                .filter(|&moment| moment > clock.now)
                .unwrap_or(in_year(now.year() + 1)),
        }
    }

    /// Reads the first part, and gives what follows it.
    fn part<'t>(&mut self, text: &'t str) -> Option<&'t str> {
        let word =
            |words: &[(&str, u64)]| words.iter().find_map(|(word, n)| Some((*n, text.strip_prefix(word)?)));
        if let Some((days, rest)) = word(&[("today", 0), ("tomorrow", 1)]) {
            self.days_ahead = Some(days);
            return Some(rest);
        } else if let Some((hour, rest)) = word(&HOURS) {
            self.seconds_of_day = Some(hour * 3600);
            return Some(rest);
        }
        let (seconds, rest) = match text.strip_prefix("now").map(str::trim_start) {
            None => {
                return text.strip_prefix('t').or_else(|| self.time_of_day(text)).or_else(|| self.date(text));
            }
            Some("") => (0, ""),
            Some(offset) => {
                let (count, rest) = number(offset.strip_prefix(['+', '-'])?.trim_start(), 18)?;
                let unit =
                    UNITS.iter().find_map(|(unit, n)| Some((*n, rest.trim_start().strip_prefix(unit)?)));
                let (unit, rest) = unit.or(rest.is_empty().then_some((1, "")))?;
                let seconds = (count as i64).saturating_mul(unit).min(NEVER);
                (
                    if offset.starts_with('-') { -seconds } else { seconds },
                    rest.strip_prefix('s').unwrap_or(rest),
                )
            }
        };
        self.from_now = Some(seconds);
        Some(rest)
    }

    fn time_of_day<'t>(&mut self, text: &'t str) -> Option<&'t str> {
        let sixtieths = |text| {
            let text = str::strip_prefix(text, ':')?;
            number(text, 2).filter(|&(number, rest)| number < 60 && rest.len() + 2 == text.len())
        };
        let (hour, rest) = number(text, 2).filter(|&(hour, _)| hour < 24)?;
        let (minute, rest) = sixtieths(rest)?;
        let (second, rest) = sixtieths(rest).unwrap_or((0, rest));
        let rest = rest.trim_start();
        let (hour, rest) =
            match [("am", 0), ("pm", 12)].iter().find_map(|(half, n)| Some((n, rest.strip_prefix(half)?))) {
                Some((half, rest)) => (hour <= 12).then_some((hour % 12 + half, rest))?,
                None => (hour, rest),
            };
        self.seconds_of_day = Some((hour * 60 + minute) * 60 + second);
        Some(rest)
    }

    /// `YYYY-MM-DD`, or `MMDD[YY]` with `/` or `.` between if wanted.
    fn date<'t>(&mut self, text: &'t str) -> Option<&'t str> {
        let iso = number(text, 4).and_then(|(year, rest)| Some((year, rest.strip_prefix('-')?)));
        let iso = iso.filter(|(_, rest)| rest.len() + 5 == text.len());
        let marks: &[char] = if iso.is_some() { &['-'] } else { &['/', '.'] };
        let (month, rest) =
            number(iso.map_or(text, |iso| iso.1), 2).filter(|(month, _)| (1..=12).contains(month))?;
        let (day, rest) =
            number(rest.strip_prefix(marks).unwrap_or(rest), 2).filter(|(day, _)| (1..=31).contains(day))?;
        (self.month_and_day, self.year) = (Some((month, day)), iso.map(|(year, _)| year));
        if iso.is_some() {
            return Some(rest);
        }
        let rest = rest.strip_prefix(marks).unwrap_or(rest);
        let year = number(rest, 2);
        self.year = year.map(|(year, _)| 2000 + year);
        Some(year.map_or(rest, |(_, rest)| rest))
    }
}

/// Up to `most` digits.
fn number(text: &str, most: usize) -> Option<(u64, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_the_forms_in_the_manual() {
        let clock = Clock::read("2027-03-02T16:10:00+0100").unwrap();
        for (text, meant) in [
            ("16:00", "2027-03-03T16:00:00"),
            ("now+1hour", "2027-03-02T17:10:00"),
            ("now+60", "2027-03-02T16:11:00"),
            ("2030-01-20T12:34:00", "2030-01-20T12:34:00"),
            ("4:30 PM", "2027-03-02T16:30:00"),
            ("12/25/30", "2030-12-25T00:00:00"),
            ("01/05", "2028-01-05T00:00:00"),
            ("tomorrow noon", "2027-03-03T12:00:00"),
        ] {
            assert_eq!(
                clock.written(When::parse(text).unwrap().at(clock)),
                format!("{meant}+01:00"),
                "{text}"
            );
        }
        for text in ["", "soon", "now+1h", "25:00", "2030-13-01", "now+", "4pm"] {
            assert_eq!(When::parse(text), None, "{text}");
        }
    }
}
