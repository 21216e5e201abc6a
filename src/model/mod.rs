//! What Slurm does with a job, faults included: a pure function of site, release and job.

mod cause;
pub mod limits;
mod outcome;

pub use cause::{Cause, ClassFit, GresFault, Resource, Shortfall};
pub use outcome::{Allocation, Outcome, Reason, Refusal, Share, Verdict};

use crate::site::Site;
use crate::slurm::Release;

/// One site under one release. Build it once and ask it about many jobs, from any thread.
#[derive(Debug)]
pub struct Model<'a> {
    pub site: &'a Site,
    pub release: &'static Release,
}

impl<'a> Model<'a> {
    pub fn new(site: &'a Site, release: &'static Release) -> Self {
        Self { site, release }
    }
}
