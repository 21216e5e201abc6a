//! A summary for a person, with ANSI styles.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use anstyle::Style;

use super::summary::{Bill, JobGroup, Summary, hours, in_order};
use crate::report::escape::visible;
use crate::report::words::count;

pub(super) const BOLD: Style = Style::new().bold();
/// JSON has them all.
const USERS_SHOWN: usize = 5;
const ACCOUNTS_SHOWN: usize = 20;

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.blindness.write_first(f, "job")?;
        let affected: u64 = self.changes.values().map(|group| group.jobs).sum();
        writeln!(f, "{BOLD}{affected} of {} would fare differently{BOLD:#}", count(self.jobs, "job"))?;
        for (effect, cause, group) in in_order(&self.changes) {
            writeln!(f, "\n{BOLD}{} {}{BOLD:#}", effect.heading(cause), visible(cause))?;
            write_group(f, group)?;
        }
        self.write_bills(f)?;
        self.write_fidelity(f)?;
        self.blindness.write_last(f)
    }
}

impl Summary {
    fn write_bills(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut changed: Vec<_> =
            self.accounts.iter().filter(|(_, bill)| bill.today != bill.changed).collect();
        if changed.is_empty() {
            return writeln!(f, "\nno account's billed hours change");
        }
        changed.sort_by_key(|(_, bill)| Reverse(bill.today.abs_diff(bill.changed)));
        let more = changed.len().saturating_sub(ACCOUNTS_SHOWN);
        let mut all = Bill::default();
        self.accounts.values().for_each(|bill| all.add(*bill));
        let rows = changed.iter().take(ACCOUNTS_SHOWN).map(|(name, bill)| (visible(name), **bill));
        let rows: Vec<_> = rows.chain([("all accounts".into(), all)]).collect();
        let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let heading = format!(
            "{:>12} {:>12} {:>12} {:>8} {:>15}",
            "today", "changed", "difference", "", "of stopped jobs"
        );
        writeln!(f, "\n{BOLD}{:width$}  {heading}{BOLD:#}", "billed hours")?;
        for (name, bill) in rows {
            let (today, changed, stopped) = (hours(bill.today), hours(bill.changed), hours(bill.stopped));
            let share = if bill.today == 0 {
                String::new()
            } else {
                format!("{:+.1}%", 100.0 * (changed / today - 1.0))
            };
            writeln!(
                f,
                "{name:width$}  {today:12.2} {changed:12.2} {:+12.2} {share:>8} {stopped:15.2}",
                changed - today
            )?;
        }
        if more > 0 {
            writeln!(
                f,
                "the hours of {} change too; `--format json` has them all",
                count(more as u64, "more account")
            )?;
        }
        Ok(())
    }

    fn write_fidelity(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let missed = &self.not_reproduced;
        if missed.jobs > 0 {
            let share = 100.0 * missed.jobs as f64 / self.checked.max(1) as f64;
            writeln!(
                f,
                "\n{BOLD}for {share:.1}% of the jobs, today's site does not give what they really got{BOLD:#}"
            )?;
            write_group(f, missed)?;
        } else if self.lacks_allocations {
            writeln!(
                f,
                "\nthe history has no AllocTRES, so sfit cannot check today's site against what jobs got"
            )?;
        } else if self.checked > 0 {
            writeln!(f, "\ntoday's site gives every job what it really got")?;
        }
        let notes = [
            (
                self.left_out,
                "left out of the comparison: heterogeneous, or today's site would not start them",
            ),
            (
                self.from_totals,
                "had no script under `--scripts` and no full command line, so changes to defaults do not show there",
            ),
            (self.billed_by_limit, "billed for the whole time limit, since the history has no elapsed time"),
        ];
        let mut notes = notes.into_iter().filter(|(jobs, _)| *jobs > 0);
        notes.try_for_each(|(jobs, note)| writeln!(f, "note: {} {note}", count(jobs, "job")))
    }
}

fn write_group(f: &mut Formatter<'_>, group: &JobGroup) -> fmt::Result {
    let mut users: Vec<_> = group.users.iter().collect();
    users.sort_by_key(|(_, jobs)| Reverse(**jobs));
    let mut shown: Vec<_> =
        users.iter().take(USERS_SHOWN).map(|(name, jobs)| format!("{} {jobs}", visible(name))).collect();
    shown.extend((users.len() > USERS_SHOWN).then(|| count((users.len() - USERS_SHOWN) as u64, "more user")));
    writeln!(f, "  {}: {}", count(group.jobs, "job"), shown.join(", "))?;
    for example in &group.examples {
        writeln!(f, "  {}: {}", visible(&example.id), visible(&example.request))?;
        if !example.outcome.is_empty() {
            writeln!(f, "      {}", visible(&example.outcome))?;
        }
    }
    Ok(())
}
