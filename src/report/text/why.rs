//! The answer about a queued job, for a person.

use super::{ASIDE, GOOD, Page, Text, line, sacrifices, snippet, style};
use crate::report::Verdict;
use crate::report::escape::{command_line, visible};
use crate::report::why::{Needs, Update, Why};
use crate::report::words::{count, names};

impl Text<'_> {
    pub(crate) fn why(&self, why: &Why) -> String {
        let mut page = Page::default();
        let (Some(verdict), "pending") = (why.verdict, why.state.as_str()) else {
            return not_pending(why);
        };
        let fate = match verdict {
            Verdict::Runs => "should start in a moment: nothing holds it back",
            Verdict::Waits => "will start, but not yet",
            Verdict::Unknown => "is pending, and sfit cannot tell whether it will start",
            Verdict::Blocked | Verdict::Refused => "will never start as it is",
        };
        let gets = if verdict.starts() { "when it starts, it gets" } else { "if it started, it would get" };
        let is_as_asked = |asked: &Needs| why.allocation.as_ref().is_none_or(|held| held.cpus == asked.cpus);
        let facts = [
            why.reason.as_ref().map(|reason| format!("squeue shows: {reason}")),
            // Beside CPUs that come with memory or GPUs, the count that was typed would only confuse.
            why.needs.filter(|asked| asked.whole_nodes || is_as_asked(asked)).and_then(needs),
            why.allocation.as_ref().map(|held| format!("{gets} {held}")),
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

    /// The jobs that ask for the same as one that has been explained.
    pub(crate) fn alike(&self, why: &Why, ids: &[&str]) -> String {
        if ids.is_empty() {
            return String::new();
        }
        let text = format!(
            "{}; give `sfit why` an id for that job's own start and fixes",
            names(ids.iter().copied())
        );
        format!("\n{}", line(&format!("asking for the same as job {}", why.job), ASIDE, &text))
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

fn needs(Needs { cpus, min_nodes, max_nodes, whole_nodes }: Needs) -> Option<String> {
    let nodes = match (min_nodes, max_nodes) {
        (1, Some(1)) => "one node".to_owned(),
        (least, Some(most)) if least == most => count(most, "node"),
        (least, Some(most)) => format!("{least} to {most} nodes"),
        (least, None) => format!("{} or more", count(least, "node")),
    };
    Some(match (whole_nodes, cpus, max_nodes) {
        (true, ..) => format!("it asks for {nodes} to itself"),
        // That is also what Slurm shows for a job that names no count.
        (false, ..2, _) => return None,
        (false, _, Some(1)) => format!("it asks for {cpus} CPUs on {nodes}"),
        (false, ..) => format!("it asks for {cpus} CPUs in all, on {nodes}"),
    })
}

fn update(update: &Update) -> String {
    let action = if update.commands.is_empty() {
        let changes: Vec<String> = update.changes.iter().map(ToString::to_string).collect();
        format!("cancel it, and submit it again with these changes: {}", changes.join(", "))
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
