//! Which jobs are kept out of the queue.

use crate::model::{JobFate, Outlook};
use crate::predict::{Fate, Prediction};
use crate::request::{Opt, Request};
use crate::site::{PartitionState, Site};
use crate::slurm::SlurmError;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Stop {
    /// Submit everything
    Never,
    /// Those that a policy refuses, and those that the controller agrees will never start
    #[default]
    Sure,
    /// Also those that only sfit predicts will never start
    Likely,
}

/// Blocked, and not just until someone releases the job, ends a pause or adds nodes.
pub fn never_starts(prediction: &Prediction, site: &Site) -> bool {
    matches!(prediction.fate, Fate::Judged(JobFate::Blocked(_), _)) && lasts(prediction, site)
}

/// The same for a job in the queue. Slurm may have resized it to a shape that no nodes can take.
pub fn is_stuck(prediction: &Prediction, site: &Site) -> bool {
    match &prediction.fate {
        Fate::Judged(JobFate::Refused(refusal), _) => {
            refusal.error == SlurmError::NodeConfigUnavailable && lasts(prediction, site)
        }
        _ => never_starts(prediction, site),
    }
}

fn lasts(prediction: &Prediction, site: &Site) -> bool {
    prediction.cause().is_some_and(|cause| cause.outlook(site) == Outlook::Lasting)
        && prediction.partitions(site).iter().all(|partition| partition.state == PartitionState::Up)
}

/// A job that is meant for later may be changed before then, and so may the cluster.
pub fn is_for_later(request: &Request) -> bool {
    let delays = [Opt::Hold, Opt::Dependency, Opt::Begin, Opt::Reservation];
    (0..request.components())
        .any(|part| delays.into_iter().any(|option| request.value(part, option).is_some()))
}
