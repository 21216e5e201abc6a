//! The things that a job asks for by name, and that the site must have: nodes, features, licences, a reservation.

use super::{Cause, Doubt, Model, Rejection};
use crate::job::JobDesc;
use crate::site::{License, QueuedJob};
use crate::slurm::feature::Constraint;
use crate::slurm::hostlist::HostList;
use crate::slurm::{NodeSet, SlurmError, tres};

impl Model<'_> {
    pub(super) fn find_nodes(&self, list: Option<&str>, excluded: bool) -> Result<NodeSet, Rejection> {
        let Some(list) = list.filter(|list| !list.is_empty()) else { return Ok(NodeSet::default()) };
        let nodes = &self.site.nodes;
        let known_ones = || {
            let hosts = HostList::parse(list).ok().filter(|_| self.release.only_last_node_name_checked)?;
            nodes.find(&hosts.names().last()?).ok().map(|_| nodes.among(&hosts))
        };
        nodes.find(list).ok().or_else(known_ones).ok_or_else(|| {
            Rejection::new(
                SlurmError::InvalidNodeName,
                Cause::UnknownNode { list: list.to_owned(), excluded },
            )
        })
    }

    pub(super) fn find_features<'j>(
        &self,
        text: Option<&'j str>,
        preferred: bool,
    ) -> Result<Option<Constraint<'j>>, Rejection> {
        let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(None) };
        let error = if preferred { SlurmError::InvalidPrefer } else { SlurmError::InvalidFeature };
        let constraint = Constraint::parse(text).map_err(|why| {
            Rejection::new(
                error,
                Cause::BadFeatures { text: text.to_owned(), why: why.to_string(), preferred },
            )
        })?;
        let known = |name: &str| {
            self.site.nodes.classes.iter().any(|class| class.features.iter().any(|own| own == name))
        };
        if let Some(name) = constraint.names().find(|name| !known(name)) {
            return Err(Rejection::new(error, Cause::UnknownFeature { name: name.to_owned(), preferred }));
        }
        Ok(Some(constraint))
    }

    pub(super) fn find_licenses(
        &self,
        desc: &JobDesc,
        tasks: u32,
        unchecked: &mut Vec<Doubt>,
    ) -> Result<Vec<License>, Rejection> {
        let reject = |cause| Rejection::new(SlurmError::InvalidLicenses, cause);
        if desc.licenses.is_none() && desc.tres_per_task.is_none() {
            return Ok(Vec::new());
        }
        if desc.licenses.as_deref().is_some_and(|list| list.contains('|')) {
            unchecked.push(Doubt::LicenseChoice);
            return Ok(Vec::new());
        }
        let asked = asked_licenses(desc, tasks).map_err(reject)?;
        for License { name, count } in &asked {
            match self.site.config.licenses.iter().find(|known| known.name == *name) {
                Some(known) if *count > known.count => {
                    return Err(reject(Cause::TooManyLicenses {
                        name: name.clone(),
                        asked: *count,
                        total: known.count,
                    }));
                }
                Some(_) => {}
                None if name.contains('@') && self.site.config.accounting_storage => {
                    unchecked.push(Doubt::RemoteLicense(name.clone()));
                }
                None => return Err(reject(Cause::UnknownLicense { name: name.clone() })),
            }
        }
        Ok(asked)
    }

    pub(super) fn find_reservation(
        &self,
        desc: &JobDesc,
        unchecked: &mut Vec<Doubt>,
    ) -> Result<(), Rejection> {
        let Some(list) = desc.reservation.as_deref().filter(|list| !list.is_empty()) else { return Ok(()) };
        unchecked.push(Doubt::Reservation(list.to_owned()));
        let missing = |name: &&str| {
            self.site.reservations.as_ref().is_some_and(|all| all.iter().all(|known| known != name))
        };
        match list.split(',').find(missing) {
            Some(name) => Err(Rejection::new(
                SlurmError::InvalidReservation,
                Cause::UnknownReservation { name: name.to_owned() },
            )),
            None => Ok(()),
        }
    }
}

/// A job's licences by name, from `--licenses` and from `--tres-per-task`.
pub(super) fn asked_licenses(desc: &JobDesc, tasks: u32) -> Result<Vec<License>, Cause> {
    let mut asked: Vec<License> = Vec::new();
    let mut add = |name: &str, count: u64| match asked.iter_mut().find(|license| license.name == name) {
        Some(license) => license.count = license.count.saturating_add(count),
        None => asked.push(License { name: name.to_owned(), count }),
    };
    let list = desc.licenses.as_deref().unwrap_or_default();
    for entry in list.split([',', ';']).filter(|entry| !entry.is_empty()) {
        let (name, count) = entry.split_once([':', '=']).unwrap_or((entry, "1"));
        add(name, count.parse().map_err(|_| Cause::UnknownLicense { name: entry.to_owned() })?);
    }
    for entry in tres::parse(desc.tres_per_task.as_deref().unwrap_or_default()).flatten() {
        if entry.class == "license" {
            add(entry.name, entry.count.saturating_mul(tasks.into()));
        }
    }
    Ok(asked)
}

pub(super) fn held_licenses(job: &QueuedJob) -> Vec<License> {
    asked_licenses(&job.desc, job.desc.num_tasks.get().unwrap_or(1)).unwrap_or_default()
}
