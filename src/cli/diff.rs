//! `sfit diff`: what a change to a script, a policy, the configuration or the release does, with no history.

use super::change;
use super::output::{Failure, Format, Status};
use super::shared::Shared;
use crate::explore::ordinary_user;
use crate::sandbox::Coverage;

#[derive(Debug, clap::Args)]
#[command(after_help = change::HELP)]
pub struct DiffArgs {
    #[command(flatten)]
    change: change::ChangeArgs,
    /// Stop at the first difference, which is quicker and gives the same exit status
    #[arg(long)]
    first: bool,
    /// How to print the differences
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &DiffArgs, shared: &Shared) -> Result<Status, Failure> {
    if args.change.is_empty(shared) {
        let help = "give one with `--job-submit`, `--cli-filter`, `--policy`, `--new-site` or `--new-slurm`";
        return Err(Failure::new("there is no change to compare").help(help));
    }
    let coverage = Coverage::default();
    let sides = args.change.sides(&Shared { coverage: Some(coverage.clone()), ..shared.clone() })?;
    let (comparison, (today, old)) = (sides.comparison()?, &sides.today);
    let site = today.model().site;
    let user = ordinary_user(site, shared.user.as_ref().and_then(|_| shared.named_user(site)));
    let diff = comparison.diff(&user, &coverage, old.policies()?, args.first);
    sides.print(&diff, args.format)?;
    Ok(match (diff.changes.is_empty() && sides.start_failures.is_empty(), diff.blindness.is_grave()) {
        (false, _) => Status::Bad,
        (true, true) => Status::Unknown,
        (true, false) => Status::Good,
    })
}
