//! The table of node classes and what each is short of.

use std::borrow::Cow;
use std::fmt::Write;

use super::{BAD, BOLD};
use crate::report::escape::visible;
use crate::report::{Measure, NodeRow};
use crate::slurm::excerpt::beginning;
use crate::slurm::memory::Mib;

/// Longer host lists are cut; JSON has them whole.
const NAMES_WIDTH: usize = 32;

pub(super) fn render(rows: &[NodeRow]) -> String {
    let mut resources: Vec<&str> = Vec::new();
    for measure in rows.iter().flat_map(|row| &row.resources) {
        if !resources.contains(&&*measure.resource) {
            resources.push(&measure.resource);
        }
    }
    let mut columns = vec![column("nodes", rows.iter().map(|row| (names(row), "")).collect())];
    columns.extend(resources.iter().map(|&resource| {
        let cells = rows.iter().map(|row| cell(row.resources.iter().find(|each| each.resource == resource)));
        column(if resource == "cpus" { "CPUs" } else { resource }, cells.collect())
    }));
    let mut text = String::new();
    for index in 0..=rows.len() {
        let cells: Vec<&str> = columns.iter().map(|column| column[index].as_str()).collect();
        let _ = writeln!(text, "  {}", cells.join("   ").trim_end());
    }
    text
}

fn names(row: &NodeRow) -> String {
    match beginning(&visible(&row.names), NAMES_WIDTH) {
        Cow::Borrowed(whole) => whole.to_owned(),
        Cow::Owned(cut) => format!("{cut} ({})", row.count),
    }
}

/// An amount, and a word on it.
fn cell(measure: Option<&Measure>) -> (String, &'static str) {
    let Some(measure) = measure else { return (String::new(), "ok") };
    let show = |amount| match &*measure.resource {
        "memory" | "tmp" if amount > 0 => Mib(amount).to_string(),
        _ => amount.to_string(),
    };
    let amount = match measure.capacity {
        Some(all) if measure.used > 0 => {
            format!("{} of {} free", show(all.saturating_sub(measure.used)), show(all))
        }
        Some(all) => show(all),
        None => String::new(),
    };
    let word = match (measure.short, measure.capacity) {
        (false, _) => "ok",
        (true, Some(_)) => "short",
        (true, None) => "no",
    };
    (amount, word)
}

/// The heading and the cells, padded to one width.
fn column(heading: &str, cells: Vec<(String, &'static str)>) -> Vec<String> {
    let heading = visible(heading);
    let widest = cells.iter().map(|(amount, _)| amount.chars().count()).max().unwrap_or(0);
    let longest_word = cells.iter().map(|(_, word)| word.len()).max().unwrap_or(0);
    let lead = if widest > 0 && longest_word > 0 { widest + 2 } else { widest };
    let width = (lead + longest_word).max(heading.chars().count());
    let pad = |used: usize| " ".repeat(width - used);
    let rows = cells.iter().map(|(amount, word)| match *word {
        "ok" | "" => format!("{amount:lead$}{word}{}", pad(lead + word.len())),
        _ => format!("{amount:lead$}{BAD}{word}{BAD:#}{}", pad(lead + word.len())),
    });
    std::iter::once(format!("{BOLD}{heading}{BOLD:#}{}", pad(heading.chars().count()))).chain(rows).collect()
}
