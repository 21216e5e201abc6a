//! Job array specifications, such as `1-100:2,200%10`.

use super::list;
use super::number::leading_or_zero;

/// One more than the largest MaxArraySize, so no site takes an index this high.
const INDEX_LIMIT: u32 = 4_000_001;
/// In bytes: the controller takes no longer specification.
const LONGEST: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Array {
    /// Different indices.
    pub tasks: u32,
    /// The highest index written, which must be below MaxArraySize even if a step skips it.
    pub highest: u32,
    /// The widest step, which must also be below MaxArraySize.
    pub widest_step: u32,
}

#[derive(Clone, Copy)]
struct IndexRun {
    first: u32,
    last: u32,
    step: u32,
}

/// `None` for what every controller refuses.
pub fn parse(text: &str) -> Option<Array> {
    if text.len() > LONGEST {
        return None;
    }
    let mut runs: Vec<IndexRun> = list::items(text).map(run).collect::<Option<_>>()?;
    runs.sort_unstable_by_key(|run| (run.first, run.last, run.step));
    runs.dedup_by_key(|run| (run.first, run.last, run.step));
    let highest = runs.iter().map(|run| run.last).max()?;
    Some(Array { tasks: count(&runs, highest), highest, widest_step: runs.iter().map(|run| run.step).max()? })
}

fn run(text: &str) -> Option<IndexRun> {
    let (first, mut rest) = index(text.strip_prefix('[').unwrap_or(text))?;
    let (mut last, mut step) = (first, 1);
    if let Some(after) = rest.strip_prefix('-') {
        (last, rest) = index(after)?;
        if let Some(after) = rest.strip_prefix(':') {
            (step, rest) = index(after)?;
        }
    }
    let ended = rest.is_empty() || rest.starts_with('%');
    (ended && first <= last && step > 0).then_some(IndexRun { first, last, step })
}

fn index(text: &str) -> Option<(u32, &str)> {
    let (index, rest) = leading_or_zero(text);
    let index = u32::try_from(index).ok().filter(|&index| index < INDEX_LIMIT)?;
    Some((index, rest.strip_prefix(']').unwrap_or(rest)))
}

/// Counts sorted runs. Only those that overlap need their indices marked.
fn count(runs: &[IndexRun], highest: u32) -> u32 {
    if runs.windows(2).all(|pair| pair[0].last < pair[1].first) {
        return runs.iter().map(|run| (run.last - run.first) / run.step + 1).sum();
    }
    let mut marked = vec![0u64; highest as usize / 64 + 1];
    // A run goes on from where the last of its step and phase ended, so repeats cost nothing.
    let mut reached = std::collections::HashMap::new();
    for run in runs {
        let next = reached.entry((run.step, run.first % run.step)).or_insert(0);
        for index in (run.first.max(*next)..=run.last).step_by(run.step as usize) {
            marked[index as usize / 64] |= 1 << (index % 64);
            *next = index + run.step;
        }
    }
    marked.iter().map(|word| word.count_ones()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_each_index_once() {
        let cases = [("0-9", 10, 9), ("1-10:4", 3, 10), ("[1-3],7%2", 4, 7), ("1-5,3-8,2-10:2", 9, 10)];
        for (text, tasks, highest) in cases {
            assert_eq!(
                parse(text).map(|array| (array.tasks, array.highest)),
                Some((tasks, highest)),
                "{text}"
            );
        }
    }

    #[test]
    fn refuses_what_the_controller_refuses() {
        for text in ["5-1", "1-5:0", "a", "1..5", "-1", "1:2", "1-$N", "0-99999999999"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
