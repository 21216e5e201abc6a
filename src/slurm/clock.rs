//! Moments, as scontrol shows them and as a person says them.

use std::fmt;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Timelike};

/// Seconds since 1970.
pub type Moment = i64;

pub const MINUTE: i64 = 60;
pub const DAY: i64 = 24 * 60 * MINUTE;
/// Later than anything that Slurm shows, with room to add to it.
pub const NEVER: Moment = i64::MAX / 4;

/// The time on a cluster.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Clock {
    pub now: Moment,
    /// Seconds ahead of UTC. Where scontrol did not say, moments are local times, good only for differences.
    pub offset: Option<i32>,
}

impl Clock {
    /// Reads `2027-01-02T07:38:07`, with or without an offset such as `+0100`.
    pub fn read(text: &str) -> Option<Self> {
        let number = |at: usize, digits: usize| text.get(at..at + digits)?.parse::<u32>().ok();
        let day = NaiveDate::from_ymd_opt(number(0, 4)?.try_into().ok()?, number(5, 2)?, number(8, 2)?)?;
        let local = day.and_hms_opt(number(11, 2)?, number(14, 2)?, number(17, 2)?)?;
        let offset =
            number(20, 2).zip(number(22, 2)).map(|(hours, minutes)| (hours * 60 + minutes) as i32 * 60);
        let offset = offset.map(|offset| if text.as_bytes()[19] == b'-' { -offset } else { offset });
        Some(Self { now: local.and_utc().timestamp() - i64::from(offset.unwrap_or(0)), offset })
    }

    pub fn local(self, moment: Moment) -> NaiveDateTime {
        let seconds = moment.saturating_add(self.offset.unwrap_or(0).into());
        DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc()
    }

    pub fn moment(self, local: NaiveDateTime) -> Moment {
        local.and_utc().timestamp() - i64::from(self.offset.unwrap_or(0))
    }

    /// To the nearest minute, and 0 for the past.
    pub fn minutes_until(self, moment: Moment) -> u32 {
        u32::try_from((moment - self.now + MINUTE / 2).max(0) / MINUTE).unwrap_or(u32::MAX)
    }

    /// `2027-01-05T20:10:00+01:00`.
    pub fn written(self, moment: Moment) -> String {
        let zone = self.offset.map(|offset| {
            let minutes = offset.unsigned_abs() / 60;
            format!("{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60)
        });
        format!("{:?}{}", self.local(moment), zone.unwrap_or_default())
    }

    /// `on Tuesday at 20:10`, with the date if the day alone could be misread.
    pub fn said(self, moment: Moment) -> impl fmt::Display {
        const DAYS: [&str; 7] =
            ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
        let then = self.local(moment);
        let day = DAYS[then.weekday().num_days_from_monday() as usize];
        let date =
            if (moment - self.now).abs() < 6 * DAY { String::new() } else { format!(" {}", then.date()) };
        format!("on {day}{date} at {:02}:{:02}", then.hour(), then.minute())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_counts_in_differences_and_is_shown_again() {
        let clock = Clock::read("2027-03-27T12:00:00+0100").unwrap();
        let later = Clock::read("2027-03-28T12:00:00+0200").unwrap().now;
        assert_eq!(clock.minutes_until(later), 23 * 60);
        assert_eq!(clock.written(clock.now), "2027-03-27T12:00:00+01:00");
        assert_eq!(clock.said(clock.now + DAY).to_string(), "on Sunday at 12:00");
        assert_eq!(clock.said(clock.now + 7 * DAY).to_string(), "on Saturday 2027-04-03 at 12:00");
        assert_eq!(["Unknown", "2027-13-01T00:00:00", "2027-01-01T00:00:é"].map(Clock::read), [None; 3]);
    }
}
