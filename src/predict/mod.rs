//! What becomes of a job: sbatch's own checks, then the site's filters, then the model.

mod cluster;
mod command;
mod dry_run;
mod fields;
mod filters;
mod hidden;
mod job;
mod place;
mod prediction;
mod script;
mod steps;

pub use crate::slurm::release::Version;
pub use cluster::Cluster;
pub(crate) use dry_run::{DryResult, DryRun};
pub(crate) use job::Job;
pub(crate) use place::locate;
pub(crate) use prediction::{Fate, Prediction};
pub(crate) use script::locate as script_line;

use std::cell::RefCell;

use crate::job::{Edit, JobDesc, User};
use crate::model::{Cause, JobFate, Model, Refusal};
use crate::report::{Code, Diagnostic};
use crate::request::{Opt, Request};
use crate::site::{Partition, Site};
use crate::slurm::SlurmError;

/// Predicts jobs on one thread. It costs nothing to make.
pub(crate) struct Predictor<'a> {
    cluster: &'a Cluster,
    heard: RefCell<Option<hidden::Heard>>,
}

impl<'a> Predictor<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, heard: RefCell::default() }
    }

    pub fn cluster(&self) -> &'a Cluster {
        self.cluster
    }

    pub fn model(&self) -> &'a Model<'a> {
        self.cluster.model()
    }

    pub fn site(&self) -> &'a Site {
        self.cluster.model().site
    }

    /// With this partition in place of those that the job lists.
    pub fn predict_in(&self, partition: &Partition, job: &Job, user: &User) -> Prediction {
        self.predict(&job.with(&[Edit::Partition(Some(partition.name.clone()))]), user)
    }

    pub fn predict(&self, job: &Job, user: &User) -> Prediction {
        match job {
            // A job that a controller already has is past the command's checks, and past the filters.
            Job::Sent { desc, .. } => self.judge(desc.clone(), user),
            Job::Typed { request, component } => self.through_filters(job, request, *component, user),
        }
    }

    fn judge(&self, desc: Box<JobDesc>, user: &User) -> Prediction {
        let model = self.model();
        let outcome = model.judge(&desc, user, self.cluster.occupancy);
        let mut prediction = Prediction::judged(desc, outcome);
        prediction.unchecked.extend(model.patch_doubts(&prediction.desc));
        if prediction.cause() == Some(&Cause::Held) {
            let mut released = prediction.desc.clone();
            released.flags.hold = false;
            let outcome = model.judge(&released, user, self.cluster.occupancy);
            prediction.released = outcome.verdict.allocation().cloned().map(Box::new);
        }
        if let Some(doubt) = prediction.unchecked.iter().find(|doubt| doubt.decides()) {
            let message = format!("the answer depends on what sfit cannot see: {doubt}");
            prediction.fate = Fate::Unknown(Box::new(Diagnostic::new(Code::SiteIncomplete, message)));
        } else if let Some(gap) = self.cluster.blind_spot.as_ref().filter(|_| !prediction.starts())
            && !prediction.cause().is_some_and(|cause| cause.is_shown_in(self.site()))
        {
            let message = format!("the job seems not to fit, but sfit cannot see {gap}");
            prediction.fate = Fate::Unknown(Box::new(Diagnostic::new(Code::SiteIncomplete, message)));
        } else if model.may_crash_on(&prediction.desc) && prediction.starts() {
            let message = format!(
                "`--spread-job` with a count of GPUs for the job can crash Slurm {}",
                model.release.version
            );
            let crash = Diagnostic::new(Code::CrashesController, message)
                .help("leave out `--spread-job`, or use `--gpus-per-node`");
            prediction.fate = Fate::Unknown(Box::new(crash));
        }
        prediction
    }
}

/// The fate of a job that sbatch sends elsewhere, or refuses for its GRES.
fn before_the_controller(
    model: &Model<'_>,
    job: &Job,
    request: &Request,
    desc: &mut JobDesc,
) -> Option<Fate> {
    match request.value(0, Opt::Clusters) {
        Some(names) if Some(names) != model.site.config.cluster_name.as_deref() => {
            let message = format!("the job is sent to `{names}`, and sfit sees only this cluster");
            let doubt = Diagnostic::new(Code::OtherCluster, message).at(job.place(Opt::Clusters));
            Some(Fate::Unknown(Box::new(doubt)))
        }
        // sbatch leaves GRES to the controller, since another cluster may have other kinds.
        Some(_) => None,
        None if request.is_body() => None,
        None => {
            let cause = Cause::Gres(model.check_gres_in_sbatch(desc).err()?);
            let refusal = Refusal { error: SlurmError::InvalidGres, detail: None };
            Some(Fate::Judged(JobFate::Refused(refusal), Some(cause)))
        }
    }
}
