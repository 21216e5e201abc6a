//! The steps of a job, in the allocation that is predicted for it.

use super::{Job, Prediction};
use crate::model::Model;
use crate::site::Unit;
use crate::steps::{self, Step};

impl Prediction {
    /// None for a job that does not start, or whose script is not known.
    pub fn steps(&self, model: &Model<'_>, job: &Job) -> Vec<Step> {
        let Some((request, allocation)) = job.request().zip(self.allocation()) else { return Vec::new() };
        let partition = model.site.partition(&allocation.partition);
        steps::judge(&steps::Job {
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
