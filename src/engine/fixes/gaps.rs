//! A shorter time, with which a job slips in before something else needs its nodes.

use super::counts::shorter;
use super::remedy::{Remedy, STEP};
use crate::engine::case::Case;
use crate::job::{Edit, TimeLimit};

/// The gap narrows while the user reads the answer, so a fix keeps clear of its end.
pub(super) fn with_margin(gap: u32) -> u32 {
    match gap {
        ..15 => gap.saturating_sub(3),
        _ => (gap - 5 - (gap / 100).min(25)) / 5 * 5,
    }
}

/// `--time-min` comes second: the job may get less than it asks for, and its program must cope with that.
pub(super) fn through(case: &Case<'_, '_>, gap: Option<u32>) -> Vec<Remedy> {
    let minutes = with_margin(gap.unwrap_or(0));
    let mut remedies = shorter(case.prediction.desc.time_limit.unwrap_or(TimeLimit::Unlimited), minutes);
    let least = |whole: &Remedy| {
        Remedy::new(whole.cost + 1 - STEP, [Edit::TimeMin(Some(TimeLimit::Minutes(minutes)))])
    };
    remedies.extend(remedies.first().map(least));
    remedies
}
