//! The table of the lines that the tests ran.

use crate::report::escape::visible;
use crate::sandbox::{Coverage, CoveredLines};
use std::fmt::Write;

/// A line for each file, and a complaint if all of them together are below `least` per cent.
pub(super) fn covered(coverage: &Coverage, least: u8) -> (String, Option<String>) {
    let (mut table, mut all_ran, mut all) = (String::new(), 0, 0);
    let percent = |ran: usize, lines: usize| (ran * 100).checked_div(lines).unwrap_or(0);
    for (file, lines) in coverage.files().iter().filter(|(_, lines)| !lines.is_empty()) {
        let ran = lines.values().filter(|ran| **ran).count();
        (all_ran, all) = (all_ran + ran, all + lines.len());
        let (name, share) = (file.display().to_string(), percent(ran, lines.len()));
        let missed = if ran < lines.len() { format!("; not run: {}", not_run(lines)) } else { String::new() };
        let _ = writeln!(table, "{share:3}% of {} ({ran} of {} lines{missed})", visible(&name), lines.len());
    }
    if all == 0 {
        table += "no script or policy was loaded, so there is no coverage\n";
    }
    let share = percent(all_ran, all);
    (table, (share < least.into()).then(|| format!("coverage is {share}%, and must be {least}%")))
}

fn not_run(lines: &CoveredLines) -> String {
    let lines: Vec<_> = lines.iter().collect();
    let runs = lines.chunk_by(|a, b| a.1 == b.1).filter(|run| !run[0].1);
    let spans = runs.map(|run| match run {
        [first, .., last] => format!("{}-{}", first.0, last.0),
        _ => run[0].0.to_string(),
    });
    spans.collect::<Vec<_>>().join(", ")
}
