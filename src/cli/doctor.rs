//! `sfit doctor`: faults in a site's configuration, state and `job_submit.lua`.

use serde::Serialize;

use super::cluster::Depth;
use super::output::{self, Failure, Format, Status};
use super::shared::Shared;
use crate::doctor::{self, Examination};
use crate::job_submit::Script;
use crate::report::Severity;
use crate::report::escape::visible;
use crate::report::text::Text;
use crate::report::words::count;
use crate::site::Site;
use crate::slurm::Release;

#[derive(Debug, clap::Args)]
pub struct Args {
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

pub fn run(args: &Args, shared: &Shared) -> Result<Status, Failure> {
    let mut site = match &shared.site {
        Some(path) => Site::open(path)?,
        None => shared.ask_cluster(if shared.idle { Depth::Configuration } else { Depth::SettledLoad })?,
    };
    site.load = site.load.filter(|_| !shared.idle);
    let version = shared.slurm.or(site.version).unwrap_or(Release::newest().version);
    let script = Script::find(&site, shared.script_options()?)?;
    let examination = doctor::examine(&site, version.release(), script.as_ref(), &shared.user(&site));
    match args.format {
        Format::Text => output::print(&text(&examination))?,
        Format::Json => {
            output::print_json(&Examined { examination: &examination, slurm: version.to_string() })?
        }
    };
    Ok(if examination.count(Severity::Error) > 0 { Status::Bad } else { Status::Good })
}

fn text(examination: &Examination) -> String {
    let findings =
        examination.findings.iter().map(|finding| Text::default().coded(&finding.diagnostic) + "\n");
    let unchecked = examination.unchecked.iter().map(|what| format!("unchecked: {}\n", visible(what)));
    let (errors, warnings) = (examination.count(Severity::Error), examination.count(Severity::Warning));
    findings
        .chain(unchecked)
        .chain([format!("{}, {}\n", count(errors, "error"), count(warnings, "warning"))])
        .collect()
}
