//! `sfit why`: what holds a job that is already in the queue.

use super::cluster::{Depth, identity};
use super::output::{self, Failure, Format, Status};
use super::shared::Shared;
use crate::engine::why;
use crate::predict::Cluster;
use crate::report::text::Text;
use crate::site::{QueuedJob, Site};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The job, as squeue shows it: 123, 123_4 or 123+0
    #[arg(value_name = "JOBID")]
    job: String,
    /// How to print the answer
    #[arg(long, env = "SFIT_FORMAT", value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args, shared: &Shared) -> Result<Status, Failure> {
    let mut site = site(&args.job, shared)?;
    let mut job = find(&site, &args.job)?.clone();
    let known = site.origin.user.clone().filter(|caller| caller.name == job.user.name);
    job.user = identity::complete(known.unwrap_or(job.user), &site, shared.patience());
    why::rewind(&mut site, &job);
    let cluster = Box::leak(Box::new(Cluster::new(Box::leak(Box::new(site)), shared.slurm)));
    let answer = why::explain(&mut shared.engine(cluster)?, &job)?;
    match args.format {
        Format::Text => output::print(&Text::default().why(&answer))?,
        Format::Json => output::print_json(&answer)?,
    };
    Ok(answer.verdict.map(Status::from).unwrap_or_default())
}

/// The cluster at hand is asked for the accounts of the job's owner, who may not be the caller.
fn site(id: &str, shared: &Shared) -> Result<Site, Failure> {
    if let Some(path) = &shared.site {
        return Ok(Site::open(path)?);
    }
    let mut site = shared.ask_cluster(Depth::Load)?;
    let asked_for = shared.user(&site).name;
    let owner = find(&site, id)?.user.name.clone();
    if owner.is_some() && owner != asked_for && site.config.accounting_storage {
        site.accounting =
            Shared { user: owner, ..shared.clone() }.ask_cluster(Depth::Configuration)?.accounting;
    }
    Ok(site)
}

fn find<'s>(site: &'s Site, id: &str) -> Result<&'s QueuedJob, Failure> {
    why::find(site, id).ok_or_else(|| match &site.load {
        None => Failure::new("this site has no jobs: it is a configuration, and not a snapshot")
            .help("leave out `--site` to ask the cluster at hand, or save one with `sfit snapshot`"),
        Some(load) if load.all_jobs => Failure::new(format!("there is no job `{id}` in the queue"))
            .help("Slurm forgets a job soon after it ends; `sacct` may still know it"),
        Some(_) => Failure::new(format!("there is no job `{id}` among those that can be seen"))
            .help("the snapshot has no jobs.txt, or PrivateData hides other users' jobs"),
    })
}
