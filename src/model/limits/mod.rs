//! Accounts, QOS and their limits, in the stages at which the controller applies them.
//!
//! | Stage | Call |
//! |---|---|
//! | naming the job's account and QOS | [`Limits::standing`] |
//! | a partition's lists, and its limits that a QOS waives | [`Terms::admit_qos`], [`Terms::admit_account`], [`Terms::waived`] |
//! | submission, which judges the request | [`Terms::check_submission`] |
//! | before nodes are picked | [`Terms::check_queued`], [`Terms::node_cap`] |
//! | the start, which judges the allocation | [`Terms::check_start`] |

mod amounts;
mod breach;
mod budget;
mod in_force;
mod relative;
mod standing;
mod start;
mod submission;
mod terms;
mod unchecked;
mod usage;

use std::sync::OnceLock;

pub use amounts::{Amounts, WallTime, stands_for_untyped};
pub use breach::{Breach, SetBy};
pub use standing::Standing;
pub use terms::Terms;
pub use usage::Usage;

use crate::model::Doubt;
use crate::site::Site;
use crate::site::accounting::{Associations, Qos};
use crate::slurm::Release;

/// The accounting of one site under one release.
#[derive(Debug)]
pub struct Limits<'a> {
    site: &'a Site,
    release: &'static Release,
    gaps: OnceLock<Vec<Doubt>>,
    usage: OnceLock<Option<Usage>>,
}

impl<'a> Limits<'a> {
    pub fn new(site: &'a Site, release: &'static Release) -> Self {
        Self { site, release, gaps: OnceLock::new(), usage: OnceLock::new() }
    }

    /// What the site's running and queued jobs use; `None` where its load is not known.
    pub fn usage(&self) -> Option<&Usage> {
        let load = self.site.load.as_ref().filter(|_| self.site.config.enforce.limits);
        self.usage.get_or_init(|| load.map(|load| Usage::of(self, load.jobs()))).as_ref()
    }

    /// Whether the controller has a database of accounts at all.
    fn has_database(&self) -> bool {
        let (config, saved) = (&self.site.config, &self.site.accounting);
        config.accounting_storage
            || config.enforce.associations
            || saved.qos.is_some()
            || saved.associations.is_some()
    }

    fn associations(&self) -> Option<&'a Associations> {
        self.site.accounting.associations.as_ref()
    }

    fn qos(&self, name: &str) -> Option<&'a Qos> {
        self.site.accounting.qos.as_ref()?.get(name)
    }
}

#[cfg(test)]
mod tests;
