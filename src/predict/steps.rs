//! The steps of a job, in the allocation that is predicted for it.

use super::{Job, Prediction};
use crate::model::Model;
use crate::site::Unit;
use crate::steps::{self, JudgedStep};

impl Prediction {
    /// None for a job that does not start, or whose script is not known. `job` is the one that was predicted.
    pub fn steps(&self, model: &Model<'_>, job: &Job) -> &[JudgedStep] {
        self.steps
            .get_or_init(|| self.started(model, job).as_ref().map(steps::judge).unwrap_or_default().into())
    }

    /// The job as its script finds it.
    pub fn started<'a>(&'a self, model: &'a Model<'_>, job: &'a Job) -> Option<steps::RunningJob<'a>> {
        let (request, allocation) = job.request().zip(self.allocation())?;
        let partition = model.site.partition(&allocation.partition);
        Some(steps::RunningJob {
            site: model.site,
            release: model.release,
            is_linear: model.is_linear(),
            unit: partition.map_or(Unit::Core, |partition| model.unit(partition)),
            request,
            desc: &self.desc,
            allocation,
        })
    }
}
