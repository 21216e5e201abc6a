//! The answer about a queued job, for a person.

use super::{ASIDE, GOOD, Page, Text, line, sacrifices, snippet, style};
use crate::report::Verdict;
use crate::report::escape::{command_line, visible};
use crate::report::why::{Needs, Update, Why};
use crate::report::words::count;

impl Text<'_> {
    pub(crate) fn why(&self, why: &Why) -> String {
        let mut page = Page::default();
        let (Some(verdict), "pending") = (why.verdict, why.state.as_str()) else {
            return not_pending(why);
        };
        let fate = match verdict {
            Verdict::Runs => "has nothing holding it, and should start at the scheduler's next pass",
            Verdict::Waits => "will start, but not yet",
            Verdict::Unknown => "is pending, and sfit cannot tell whether it will start",
            Verdict::Blocked | Verdict::Refused => "will never start as it is",
        };
        let facts = [
            why.reason.as_ref().map(|reason| format!("squeue shows: {reason}")),
            why.needs.map(needs),
            why.allocation.as_ref().map(|held| format!("once it starts it gets {held}")),
            why.start.as_ref().map(|start| format!("expected to start {start}")),
        ];
        let mut head = line(verdict.name(), style(verdict), &format!("job {} {fate}", why.job));
        head.extend(facts.iter().flatten().map(|fact| format!("  {}\n", visible(fact))));
        page.block(head);
        for (index, diagnostic) in why.diagnostics.iter().enumerate() {
            page.block(snippet::render(
                if index == 0 { "because" } else { "also" },
                style(verdict),
                diagnostic,
                *self,
            ));
        }
        page.block(why.fixes.iter().map(update).collect());
        page.block(why.unchecked.iter().map(|what| line("unchecked", ASIDE, &what.to_string())).collect());
        page.text
    }
}

fn not_pending(why: &Why) -> String {
    let (job, state) = (visible(&why.job), visible(&why.state));
    let mut text = match why.verdict {
        Some(_) => format!("job {job} is not pending: it is {state}\n"),
        None => format!("job {job} has ended: {}\n", state.replace('_', " ")),
    };
    text.extend(why.diagnostics.iter().map(|found| format!("  {}\n", visible(&found.message))));
    for fix in &why.fixes {
        let changes: Vec<String> = fix.changes.iter().map(ToString::to_string).collect();
        text += &line("next time", GOOD, &format!("{}   {}", changes.join(" "), fix.allocation));
    }
    text
}

fn needs(Needs { cpus, min_nodes, max_nodes, whole_nodes }: Needs) -> String {
    let nodes = match (min_nodes, max_nodes) {
        (1, Some(1)) => "one node".to_owned(),
        (least, Some(most)) if least == most => count(most, "node"),
        (least, Some(most)) => format!("{least} to {most} nodes"),
        (least, None) => format!("{} or more", count(least, "node")),
    };
    let cpus = count(cpus, "CPU");
    match (whole_nodes, max_nodes) {
        (true, _) => format!("it needs {nodes} to itself, with at least {cpus} in all"),
        (false, Some(1)) => format!("it needs {cpus} on {nodes}"),
        (false, _) => format!("it needs {cpus} in all, on {nodes}"),
    }
}

fn update(update: &Update) -> String {
    let action = if update.commands.is_empty() {
        let changes: Vec<String> = update.changes.iter().map(ToString::to_string).collect();
        format!("cancel it, and submit it again: {}", changes.join(", "))
    } else {
        update.commands.iter().map(command_line).collect::<Vec<_>>().join(" && ")
    };
    let when = match &update.start {
        Some(start) => format!("{start},"),
        None => if update.verdict == Verdict::Waits { "after a wait" } else { "now" }.to_owned(),
    };
    line("fix", GOOD, &action)
        + &format!("  starts {when} with {}\n", visible(&update.allocation.size()))
        + &sacrifices(&update.gives_up)
}
