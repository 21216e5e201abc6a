//! Which jobs are kept out of the queue.

use crate::model::{self, Outlook};
use crate::predict::{Fate, Prediction};
use crate::request::{Opt, Request};
use crate::site::{PartitionState, Site};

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
    let Fate::Judged(model::JobFate::Blocked(_), Some(cause)) = &prediction.fate else { return false };
    cause.outlook(site) == Outlook::Lasting
        && prediction.partitions(site).iter().all(|partition| partition.state == PartitionState::Up)
}

/// A job that is meant for later may be changed before then, and so may the cluster.
pub fn is_for_later(request: &Request) -> bool {
    let delays = [Opt::Hold, Opt::Dependency, Opt::Begin, Opt::Reservation];
    (0..request.components())
        .any(|part| delays.into_iter().any(|option| request.value(part, option).is_some()))
}
