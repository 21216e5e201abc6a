//! An array that is too large, as several that keep all its tasks.

use super::remedy::{Remedy, STEP};
use crate::job::Edit;
use crate::report::ArrayPart;

/// More arrays than this are no way to run a job.
const MOST_PARTS: u32 = 1000;

/// A plain range, such as `1-2000:2%4`.
struct Indices<'a> {
    first: u32,
    step: u32,
    tasks: u32,
    throttle: &'a str,
}

impl<'a> Indices<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (range, throttle) = text.split_at(text.find('%').unwrap_or(text.len()));
        let (range, step) = range.split_once(':').unwrap_or((range, "1"));
        let (first, last) = range.split_once('-')?;
        let [first, last, step] = [first, last, step].map(|number| number.parse::<u32>().ok());
        let tasks = last?.checked_sub(first?)?.checked_div(step?)?.checked_add(1)?;
        Some(Self { first: first?, step: step?, tasks, throttle })
    }

    fn written(&self, first: u32, tasks: u32) -> String {
        let step = if self.step == 1 { String::new() } else { format!(":{}", self.step) };
        format!("{first}-{}{step}{}", first + (tasks - 1) * self.step, self.throttle)
    }
}

/// The first part, whose indices are below `size`.
pub(super) fn below(text: &str, size: u32) -> Vec<Remedy> {
    let part = |all: Indices<'_>| {
        let first = all.first.min(1);
        let tasks = all.tasks.min(size.checked_sub(first + 1)? / all.step + 1);
        Some(Remedy::new(STEP, [Edit::Array(Some(all.written(first, tasks)))]))
    };
    Indices::parse(text).and_then(part).into_iter().collect()
}

/// The first part, of at most so many tasks.
pub(super) fn at_most(text: &str, tasks: u32) -> Vec<Remedy> {
    let all = Indices::parse(text).filter(|all| (1..all.tasks).contains(&tasks));
    all.map(|all| Remedy::new(STEP, [Edit::Array(Some(all.written(all.first, tasks)))])).into_iter().collect()
}

/// Every part, given the first. Those that are below `size` keep their own indices.
pub(super) fn parts(whole: &str, first: &str, size: u32) -> Option<Vec<ArrayPart>> {
    let (all, first) = (Indices::parse(whole)?, Indices::parse(first)?);
    let count = Some(all.tasks.div_ceil(first.tasks)).filter(|&count| count <= MOST_PARTS)?;
    let part = |index: u32| {
        let before = index * first.tasks;
        let (start, tasks) = (all.first + before * all.step, first.tasks.min(all.tasks - before));
        let fits = index > 0 && start + (tasks - 1) * all.step < size;
        let offset = if fits { 0 } else { start.saturating_sub(first.first) };
        ArrayPart { array: all.written(start - offset, tasks), offset }
    };
    Some((0..count).map(part).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_have_every_task_once() {
        let cases = [
            ("1-2500%4", "1-1000%4", "1-1000%4+0 1-1000%4+1000 1-500%4+2000"),
            ("1001-2000", "1-1000", "1-1000+1000"),
            ("0-2000:2", "0-1000:2", "0-1000:2+0 0-998:2+1002"),
            ("1-25", "1-10", "1-10+0 11-20+0 21-25+0"),
        ];
        for (whole, first, expected) in cases {
            let parts = parts(whole, first, 1001).unwrap();
            let shown: Vec<_> = parts.iter().map(|part| format!("{}+{}", part.array, part.offset)).collect();
            assert_eq!(shown.join(" "), expected);
        }
    }
}
