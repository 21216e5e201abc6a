//! `sfit rules`: the rules in force, and what each does.

use std::fmt::Write;

use anstyle::Style;
use serde::Serialize;

use super::output::{self, Failure, Format, Status};
use super::shared::Shared;
use crate::report::escape::visible;
use crate::rules::{RuleEntry, RuleStanding};

const BOLD: Style = Style::new().bold();

#[derive(Debug, clap::Args)]
pub struct RulesArgs {
    /// The rule to explain
    name: Option<String>,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct RuleRow<'a> {
    name: &'a str,
    standing: &'static str,
    summary: &'a str,
    documentation: &'a str,
}

impl<'a> From<&'a RuleEntry> for RuleRow<'a> {
    fn from(RuleEntry { name, standing, rule }: &'a RuleEntry) -> Self {
        let standing = match standing {
            RuleStanding::BuiltIn => "built-in",
            RuleStanding::Overridden => "overridden",
            RuleStanding::Added => "added",
            RuleStanding::Disabled => "disabled",
        };
        Self { name, standing, summary: rule.summary(), documentation: rule.documentation() }
    }
}

pub fn run(args: &RulesArgs, shared: &Shared) -> Result<Status, Failure> {
    let rules = shared.rules()?;
    let rows: Vec<RuleRow<'_>> = match &args.name {
        Some(name) => vec![rules.get(name)?.into()],
        None => rules.entries().iter().map(RuleRow::from).collect(),
    };
    if args.format == Format::Json {
        output::print_json(&rows)?;
        return Ok(Status::Good);
    }
    let width = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    for row in &rows {
        let standing =
            if row.standing == "built-in" { String::new() } else { format!("({}) ", row.standing) };
        let _ =
            writeln!(text, "{BOLD}{:width$}{BOLD:#}  {standing}{}", visible(row.name), visible(row.summary));
        if args.name.is_some() && !row.documentation.is_empty() {
            text.push('\n');
            text.extend(row.documentation.lines().map(|line| format!("{}\n", visible(line))));
        }
    }
    if rules.charge_for_memory {
        text += "\nThe rules also fire for jobs that Slurm charges fewer CPUs than MaxMemPerCPU calls for.\n";
    }
    output::print(&text)?;
    Ok(Status::Good)
}
