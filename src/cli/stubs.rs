//! `sfit stubs`: all that a site's scripts need from outside the sandbox, as a stubs file to fill in.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use super::output::{self, Failure, Status};
use super::shared::Shared;
use crate::doctor::MissingStubs;
use crate::explore::ordinary_user;
use crate::job::User;
use crate::report::escape::visible;
use crate::report::words::count;

/// A name that no script has among its own words.
const NOBODY_KNOWN: &str = "somebody";

#[derive(Debug, clap::Args)]
pub struct StubsArgs {
    /// The file to write, which must not exist yet [default: print it]
    file: Option<PathBuf>,
}

pub fn run(args: &StubsArgs, shared: &Shared) -> Result<Status, Failure> {
    let site = shared.site()?;
    let version = site.version_unless(shared.slurm);
    let scripts = shared.scripts_to_examine(&site, version)?;
    if scripts.is_empty() {
        let help = "name one with `--job-submit` or `--cli-filter`";
        return Err(Failure::new("found no job_submit.lua or cli_filter.lua that this site runs").help(help));
    }
    let named = shared.user.as_ref().and_then(|_| shared.named_user(&site));
    let made_up = || User { name: Some(NOBODY_KNOWN.into()), ..User::default() };
    let user = ordinary_user(&site, named.or_else(|| site.accounting.associations.is_none().then(made_up)));
    let needs = MissingStubs::of(&site, version.release(), &scripts, &user)?;
    let Some(path) = &args.file else {
        output::print(&needs.to_string())?;
        return Ok(Status::Good);
    };
    let name = path.display().to_string();
    File::create_new(path).and_then(|mut file| file.write_all(needs.to_string().as_bytes())).map_err(
        |error| {
            let failure = Failure::new(format!("cannot write `{name}`: {error}"));
            match error.kind() {
                ErrorKind::AlreadyExists => {
                    failure.help("leave out the file, and sfit prints the stubs that are still missing")
                }
                _ => failure,
            }
        },
    )?;
    output::print(&format!("wrote {} to {}\n", count(needs.count() as u64, "stub"), visible(&name)))?;
    Ok(Status::Good)
}
