//! The label that multi-category security gives a job.

use super::{Cause, Model, Rejection};
use crate::job::{JobDesc, Sharing, User};
use crate::site::McsLabels;
use crate::slurm::SlurmError;

impl Model<'_> {
    /// The labels that a job may have, its default first. `None` if any will do, or they are not known.
    fn mcs_labels<'j>(&self, user: &'j User, account: Option<&'j str>) -> Option<Vec<&'j str>> {
        let mcs = &self.site.config.scheduling.mcs;
        match mcs.labels? {
            McsLabels::User => Some(vec![user.name.as_deref()?]),
            McsLabels::Account => Some(vec![account?]),
            McsLabels::Group => {
                let groups = user.groups.as_ref()?;
                Some(
                    mcs.listed
                        .iter()
                        .filter_map(|listed| groups.iter().find(|own| *own == listed))
                        .map(String::as_str)
                        .collect(),
                )
            }
            McsLabels::Free => None,
        }
    }

    pub(super) fn mcs_label<'j>(
        &self,
        desc: &'j JobDesc,
        user: &'j User,
        account: Option<&'j str>,
    ) -> Option<&'j str> {
        let is_given_one = self.site.config.scheduling.mcs.enforced || desc.shared == Some(Sharing::Mcs);
        let default = || self.mcs_labels(user, account.or(desc.account.as_deref()))?.first().copied();
        desc.carried.text("mcs_label").or_else(|| is_given_one.then(default)?)
    }

    pub(super) fn check_mcs_label(
        &self,
        desc: &JobDesc,
        user: &User,
        account: Option<&str>,
    ) -> Result<(), Rejection> {
        let mcs = &self.site.config.scheduling.mcs;
        let Some(kind) = mcs.labels else { return Ok(()) };
        let label = desc.carried.text("mcs_label");
        let listed = || mcs.listed.iter().map(String::as_str).collect();
        let allowed = match kind {
            McsLabels::Free => (!mcs.listed.is_empty()).then(listed),
            _ => self.mcs_labels(user, account.or(desc.account.as_deref())),
        };
        let is_valid = match label {
            Some(label) => allowed.as_ref().is_none_or(|allowed| allowed.contains(&label)),
            None => {
                !mcs.enforced
                    || kind != McsLabels::Free && allowed.as_ref().is_none_or(|allowed| !allowed.is_empty())
            }
        };
        if is_valid {
            return Ok(());
        }
        let allowed = allowed.into_iter().flatten().map(str::to_owned).collect();
        Err(Rejection::new(
            SlurmError::InvalidMcsLabel,
            Cause::McsLabel { label: label.map(str::to_owned), allowed },
        ))
    }
}
