//! When a job that waits is expected to start.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::words::count;
use crate::model::StartForecast;

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Start {
    /// For a job that waits: when backfill would plan it, if running jobs use all their time.
    /// Absent if it waits for something that has no known end. For a snapshot, from when that was taken.
    pub starts_in_minutes: u32,
    /// The same as a time on the cluster, such as `2027-01-05T20:10:00+01:00`.
    pub starts_at: String,
    #[serde(skip)]
    pub(crate) forecast: StartForecast,
}

impl From<StartForecast> for Box<Start> {
    fn from(forecast: StartForecast) -> Self {
        let StartForecast { clock, start, .. } = forecast;
        Box::new(Start {
            starts_in_minutes: clock.minutes_until(start),
            starts_at: clock.written(start),
            forecast,
        })
    }
}

/// `on Tuesday at 20:10, in 3 days`.
impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wait = match u64::from(self.starts_in_minutes) {
            0 => "less than a minute".to_owned(),
            minutes @ ..120 => count(minutes, "minute"),
            minutes @ ..2880 => count((minutes + 30) / 60, "hour"),
            minutes => count((minutes + 720) / 1440, "day"),
        };
        write!(f, "{}, in {wait}", self.forecast.clock.said(self.forecast.start.max(self.forecast.clock.now)))
    }
}
