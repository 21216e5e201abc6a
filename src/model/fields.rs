//! Fields that the controller refuses whatever the job's size. Most only a site's script can get wrong.

use super::gres::tres_lists;
use super::{Cause, FieldFault, Model, Outcome, Rejection, Verdict};
use crate::job::{JobDesc, User};
use crate::slurm::feature::Constraint;
use crate::slurm::{Release, SlurmError, tres};

/// A nice value of 0, as it is sent.
const NICE_ZERO: u64 = 1 << 31;

impl Model<'_> {
    /// The refusal of what only an admin may ask for. It comes before any `job_submit` plugin, which may set these.
    pub fn check_before_filter(&self, desc: &JobDesc, user: &User) -> Option<Outcome> {
        let fault = match (desc.carried.number("nice"), desc.carried.number("reboot")) {
            _ if user.uid == Some(0) => return None,
            (Some(..NICE_ZERO), _) => FieldFault::NegativeNice,
            (_, Some(1..)) => FieldFault::Reboot,
            _ => return None,
        };
        let Rejection { refusal, cause } = fault.into();
        let unchecked = vec!["whether the user is an operator or an admin".into()];
        Some(Outcome { verdict: Verdict::Refused(refusal), cause: Some(*cause), unchecked })
    }

    pub(super) fn check_fields(&self, desc: &JobDesc) -> Result<(), FieldFault> {
        let emptied = |name| desc.carried.text(name) == Some("");
        if emptied("script") {
            return Err(FieldFault::NoScript);
        }
        if emptied("work_dir") && self.release.work_dir_required {
            return Err(FieldFault::NoWorkDir);
        }
        let (prefix, others): (_, &[&str]) = if self.release.gres_after_slash {
            ("gres/", &["cpu=", "cpu:", "license/"])
        } else {
            ("gres:", &[])
        };
        let known =
            |entry: &str| entry.starts_with(prefix) || others.iter().any(|other| entry.starts_with(other));
        match tres_lists(desc).find_map(|(_, list)| tres::entries(list).find(|entry| !known(entry))) {
            Some(entry) => Err(FieldFault::TresPrefix { entry: entry.to_owned(), prefix }),
            None => Ok(()),
        }
    }
}

/// `--batch` may name only features that the job's nodes are chosen by.
pub(super) fn check_batch_features(
    desc: &JobDesc,
    constraint: Option<&Constraint>,
    release: &Release,
) -> Result<(), Rejection> {
    let Some(text) = desc.carried.text("batch_features") else { return Ok(()) };
    let chosen_by =
        |name: &&str| constraint.is_some_and(|constraint| constraint.names().any(|own| own == *name));
    let stray = text.split(['&', '|']).find(|name| !name.is_empty() && !chosen_by(name));
    let Some(name) = stray else { return Ok(()) };
    let mut rejection = Rejection::from(FieldFault::BatchFeature { name: name.to_owned() });
    if release.batch_error_is_plural {
        rejection.refusal.error = SlurmError::BatchConstraints;
    }
    Err(rejection)
}

impl From<FieldFault> for Rejection {
    fn from(fault: FieldFault) -> Self {
        let error = match fault {
            FieldFault::NegativeNice => SlurmError::InvalidNice,
            FieldFault::Reboot => SlurmError::AccessDenied,
            FieldFault::NoScript => SlurmError::NoScript,
            FieldFault::NoWorkDir => SlurmError::NoWorkDir,
            FieldFault::TresPrefix { .. } => SlurmError::InvalidTres,
            FieldFault::BatchFeature { .. } => SlurmError::BatchConstraint,
            FieldFault::Dependency(_) => SlurmError::Dependency,
        };
        Self::new(error, Cause::Field(fault))
    }
}
