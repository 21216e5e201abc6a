//! `sfit doctor`: faults in a site's configuration, state and `job_submit.lua`.

use serde::Serialize;

use super::cluster::Depth;
use super::output::{self, Failure, Format, Status};
use super::shared::{Shared, lasting};
use crate::doctor::{self, Examination, Reached};
use crate::explore::ordinary_user;
use crate::model::Doubt;
use crate::report::Severity;
use crate::report::escape::visible;
use crate::report::text::Text;
use crate::report::words::count;
use crate::sandbox::spans;
use crate::site::Site;

#[derive(Debug, clap::Args)]
pub struct DoctorArgs {
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Serialize)]
struct Examined<'a> {
    #[serde(flatten)]
    examination: &'a Examination,
    slurm: String,
}

pub fn run(args: &DoctorArgs, shared: &Shared) -> Result<Status, Failure> {
    let mut site = match &shared.site {
        Some(path) => Site::open(path)?,
        None => shared.ask_cluster(if shared.idle { Depth::Configuration } else { Depth::SettledLoad })?,
    };
    site.load = site.load.filter(|_| !shared.idle);
    let version = site.version_unless(shared.slurm);
    let site = lasting(site);
    let scripts = shared.scripts_to_examine(site, version)?;
    let user = ordinary_user(site, shared.user.as_ref().and_then(|_| shared.named_user(site)));
    let mut examination = doctor::examine(site, version.release(), &scripts, &user);
    examination.unchecked.extend(Doubt::of_version(version).map(|doubt| doubt.to_string()));
    match args.format {
        Format::Text => output::print(&text(&examination))?,
        Format::Json => {
            output::print_json(&Examined { examination: &examination, slurm: version.to_string() })?
        }
    };
    Ok(match (examination.count(Severity::Error), examination.unexamined.is_empty()) {
        (0, true) => Status::Good,
        (0, false) => Status::Unknown,
        _ => Status::Bad,
    })
}

fn text(examination: &Examination) -> String {
    let findings =
        examination.findings.iter().map(|finding| Text::default().coded(&finding.diagnostic) + "\n");
    let unchecked = examination.unchecked.iter().map(|what| format!("unchecked: {}\n", visible(what)));
    let (errors, warnings) = (examination.count(Severity::Error), examination.count(Severity::Warning));
    let unexamined = examination.unexamined.iter();
    let unexamined = unexamined
        .map(|name| format!("{name} could not be examined: it needs stubs, and `sfit stubs` lists them\n\n"));
    let reached = examination.reached.iter().map(|Reached { file, lines, missed }| {
        let rest = if missed.is_empty() {
            String::new()
        } else {
            format!("; line numbers not reached: {}", spans(missed))
        };
        format!("the requests reached {} of {lines} lines of {}{rest}\n", lines - missed.len(), visible(file))
    });
    unexamined
        .chain(findings)
        .chain(reached)
        .chain(unchecked)
        .chain([format!("{}, {}\n", count(errors, "error"), count(warnings, "warning"))])
        .collect()
}
