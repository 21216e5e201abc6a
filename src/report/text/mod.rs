//! A report for a person: the verdict, then the cause where it was typed, then what to do.
//!
//! The text has ANSI styles. Write it through a stream that strips them where they are not wanted.

mod snippet;
mod table;
mod why;

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::escape::{command_line, visible};
use super::{ArrayPart, Diagnostic, Outcome, Report, Sacrifice, Severity, Verdict};

const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();
const DOUBT: Style = AnsiColor::Yellow.on_default().bold();
const ASIDE: Style = AnsiColor::Cyan.on_default().bold();

/// Renders reports about one script, or about options alone.
#[derive(Debug, Clone, Copy, Default)]
pub struct Text<'a> {
    /// What to call the script.
    pub script: Option<&'a str>,
    /// Whether to name it even for a finding that is at no place in it, as among other scripts.
    pub names_script: bool,
}

impl Text<'_> {
    /// The whole report.
    pub fn report(&self, report: &Report) -> String {
        let mut page = Page::default();
        self.verdict(&mut page, report);
        self.findings(&mut page, report);
        page.block(adjustments(report));
        page.block(parts(report));
        page.block(fixes(report));
        page.block(asides(report));
        page.text
    }

    /// The cause and the fixes, to put under Slurm's own error.
    pub(crate) fn explanation(&self, report: &Report) -> String {
        let mut page = Page::default();
        page.block(report.cause().map(|cause| self.diagnostic(cause)).unwrap_or_default());
        page.block(fixes(report));
        page.text
    }

    /// The findings and the fixes, with no word on what goes well.
    pub(crate) fn faults(&self, report: &Report) -> String {
        let mut page = Page::default();
        if report.cause().is_some() {
            self.verdict(&mut page, report);
        }
        self.findings(&mut page, report);
        page.block(fixes(report));
        page.text
    }

    /// One finding, under its severity.
    pub(crate) fn diagnostic(&self, diagnostic: &Diagnostic) -> String {
        let (title, style) = heading(diagnostic);
        snippet::render(title, style, diagnostic, *self)
    }

    /// The same, with its code after its severity.
    pub(crate) fn coded(&self, diagnostic: &Diagnostic) -> String {
        let (title, style) = heading(diagnostic);
        snippet::render(&format!("{title}[{}]", diagnostic.code.name()), style, diagnostic, *self)
    }

    fn verdict(&self, page: &mut Page, report: &Report) {
        let verdict = report.verdict();
        let title = match &report.as_written {
            Some(before) if before.verdict != verdict => {
                format!("{} as written, {} adjusted", before.verdict.name(), verdict.name())
            }
            _ => verdict.name().to_owned(),
        };
        let Some(cause) = report.cause() else {
            return page.block(line(&title, style(verdict), &describe(&report.outcome)));
        };
        let mut block = snippet::render(&title, style(verdict), cause, *self);
        let outcome = &report.outcome;
        let said = outcome.detail.as_deref().into_iter().chain(outcome.error.as_deref());
        let mut after: Vec<String> =
            said.zip(["Slurm will say:", ""]).map(|(text, lead)| format!("{lead:15} {text}")).collect();
        after.extend(outcome.reason.as_ref().map(|reason| format!("squeue will show: {reason}")));
        after.extend(outcome.start.as_ref().map(|start| format!("expected to start {start}")));
        after.extend(outcome.allocation.as_ref().map(|held| format!("when it starts, it gets {held}")));
        if !after.is_empty() && block.lines().nth(1).is_some() {
            block.push('\n');
        }
        block.extend(after.iter().map(|text| format!("  {}\n", visible(text))));
        page.block(block);
    }

    fn findings(&self, page: &mut Page, report: &Report) {
        for diagnostic in report.diagnostics.iter().skip(report.cause().iter().count()) {
            page.block(self.diagnostic(diagnostic));
        }
    }
}

/// Blocks of lines, with a blank line between them.
#[derive(Default)]
struct Page {
    text: String,
}

impl Page {
    fn block(&mut self, block: String) {
        if !block.is_empty() && !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(&block);
    }
}

fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Runs => GOOD,
        Verdict::Waits | Verdict::Unknown => DOUBT,
        Verdict::Blocked | Verdict::Refused => BAD,
    }
}

fn line(title: &str, style: Style, text: &str) -> String {
    format!("{style}{}:{style:#} {}\n", visible(title), visible(text))
}

fn describe(outcome: &Outcome) -> String {
    let held = outcome.allocation.as_ref().map(ToString::to_string);
    held.or_else(|| outcome.error.clone()).or(outcome.reason.as_deref().map(String::from)).unwrap_or_default()
}

fn adjustments(report: &Report) -> String {
    let mut text = String::new();
    for group in report.adjustments.chunk_by(|a, b| a.rule == b.rule && a.why == b.why) {
        text += &line("adjusted", GOOD, &super::words::changes(group));
        let _ = writeln!(text, "  {} ({})", visible(&group[0].why), visible(&group[0].rule));
    }
    if !text.is_empty() && report.outcome.allocation.is_some() {
        text += &line("submit with", BOLD, &command_line(&report.submit.args));
        if let Some(what) = report.submit.beyond_args() {
            let _ =
                writeln!(text, "  and with what is removed taken out of {what}, which options cannot undo");
        }
    }
    text
}

/// The outcome in each listed partition, and of each component.
fn parts(report: &Report) -> String {
    let partitions = report.partitions.iter().map(|each| (format!("in `{}`", each.partition), &each.outcome));
    let components =
        report.components.iter().enumerate().map(|(index, each)| (format!("component {index}"), each));
    let lines = partitions.chain(components).map(|(name, outcome)| {
        let what = outcome.allocation.as_ref().map_or_else(|| describe(outcome), |held| held.size());
        let start = outcome.start.as_ref().map(|start| format!(", starting {start}")).unwrap_or_default();
        line(&name, BOLD, &format!("{}: {what}{start}", outcome.verdict.name()))
    });
    lines.collect()
}

fn fixes(report: &Report) -> String {
    let fixes = &report.fixes;
    let width = fixes.iter().map(|fix| fix.summary.chars().count()).max().unwrap_or(0).min(60);
    let lines = fixes.iter().map(|fix| {
        let wait = match &fix.start {
            Some(start) => format!(", starting {start}"),
            None if fix.verdict == Verdict::Waits => ", after a wait".to_owned(),
            None if report.verdict() == Verdict::Waits => ", starting now".to_owned(),
            None => String::new(),
        };
        let cost = fix.cost.filter(|cost| cost.is_worth_saying(&fix.allocation));
        let cost = cost.map(|cost| format!(", {cost}")).unwrap_or_default();
        let head = line(
            "fix",
            GOOD,
            &format!("{:width$}   {}{cost}{wait}", fix.summary, fix.allocation.size_on(&fix.gpu_types)),
        );
        head + &array_parts(&fix.arrays) + &sacrifices(&fix.gives_up)
    });
    lines.collect()
}

/// Those that the changed options do not show.
fn sacrifices(all: &[Sacrifice]) -> String {
    all.iter()
        .filter(|it| !it.is_evident)
        .map(|it| format!("  gives up {}\n", visible(&it.message)))
        .collect()
}

fn array_parts(parts: &[ArrayPart]) -> String {
    let has_offsets = parts.iter().any(|part| part.offset > 0);
    let offset =
        |part: &ArrayPart| if has_offsets { format!(" with offset {}", part.offset) } else { String::new() };
    let each = |part: &ArrayPart| format!("--array={}{}", visible(&part.array), offset(part));
    let listed = match parts {
        [] => return String::new(),
        [first, second, _, .., last] => [each(first), each(second), "...".into(), each(last)].join(", "),
        _ => parts.iter().map(each).collect::<Vec<_>>().join(", "),
    };
    let how = if parts.len() > 1 {
        format!("{} arrays, one after another", parts.len())
    } else {
        "one array".into()
    };
    let adding = if has_offsets { "  the script must add the offset to SLURM_ARRAY_TASK_ID\n" } else { "" };
    format!("  keeps every task as {how}: {listed}\n{adding}")
}

fn asides(report: &Report) -> String {
    let (says, sets) = match report.job_submit.has_cli_filter {
        true => ("a filter says", "a filter sets"),
        false => ("job_submit.lua says", "job_submit.lua sets"),
    };
    let messages = report.messages.iter().flat_map(|message| message.lines());
    let messages = messages.map(|message| line(says, ASIDE, message));
    let edits = report.job_submit.edits.iter().map(|edit| line(sets, ASIDE, &edit.to_string()));
    let cost = report
        .cost
        .filter(|cost| report.outcome.allocation.as_ref().is_some_and(|it| cost.is_worth_saying(it)));
    cost.map(|cost| line("cost", ASIDE, &cost.to_string()))
        .into_iter()
        .chain(edits)
        .chain(messages)
        .chain(report.unchecked.iter().map(|what| line("unchecked", ASIDE, &what.to_string())))
        .collect()
}

fn heading(diagnostic: &Diagnostic) -> (&'static str, Style) {
    match diagnostic.severity {
        _ if diagnostic.as_written => ("as written", DOUBT),
        Severity::Error => ("error", BAD),
        Severity::Warning => ("warning", DOUBT),
        Severity::Note => ("note", ASIDE),
    }
}
