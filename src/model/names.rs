//! The things that a job asks for by name, and that the site must have: nodes, features, licences, a reservation.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::admission::AdmittedJob;
use super::{Cause, Doubt, FieldFault, JobFate, Judgement, Model, Reason, Rejection};
use crate::job::JobDesc;
use crate::site::{License, QueuedJob};
use crate::slurm::feature::Constraint;
use crate::slurm::hostlist::{self, HostList};
use crate::slurm::{NodeSet, SlurmError, TresList};

impl Model<'_> {
    pub(super) fn find_nodes(&self, list: Option<&str>, excluded: bool) -> Result<NodeSet, Rejection> {
        let Some(list) = list.filter(|list| !list.is_empty()) else { return Ok(NodeSet::default()) };
        let nodes = &self.site.nodes;
        if self.release.has_host_list_functions && list.contains('{') {
            if self.topology_function(list).is_some() {
                return Ok(NodeSet::default());
            }
            match nodes.find_with_functions(list) {
                Ok(none) if none.is_empty() && !excluded => {
                    return Err(Rejection::new(
                        SlurmError::InvalidNodeCount,
                        Cause::BadNodeCount { min: 0, max: 0 },
                    ));
                }
                Ok(found) => return Ok(found),
                Err(_) => {}
            }
        }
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

    /// The first function of a host list, such as `switch{s1}`, that needs a topology which sfit does not know.
    fn topology_function<'l>(&self, list: &'l str) -> Option<&'l str> {
        let units = ["switch", "block", "ring", "torus"];
        let is_one = |term: &&str| {
            hostlist::function(term).is_some_and(|(name, _)| units.contains(&name.trim_end_matches("with")))
        };
        let is_unknown = self.site.config.topology.is_some() && !self.site.nodes.has_known_wiring();
        hostlist::terms(list).find(is_one).filter(|_| is_unknown)
    }

    pub(super) fn find_topology_functions(&self, desc: &JobDesc, unchecked: &mut Vec<Doubt>) {
        for list in [&desc.req_nodes, &desc.exc_nodes].into_iter().flatten() {
            let function = self.topology_function(list).filter(|_| self.release.has_host_list_functions);
            unchecked.extend(function.map(|term| Doubt::TopologyFunction(term.to_owned())));
        }
    }

    /// Whether the controller makes sure that nodes have the features of `--prefer`, or of `--constraint`.
    fn validates(&self, preferred: bool) -> bool {
        let skips = self.site.config.validation;
        !if preferred {
            skips.ignore_prefer
        } else {
            skips.ignore_constraint && self.release.has_unvalidated_constraints
        }
    }

    /// The features that submission tries the nodes with, and whether the start tries the same ones first.
    pub(super) fn validated_features<'r, 'j>(
        &self,
        job: &'r AdmittedJob<'j>,
    ) -> (Option<&'r Constraint<'j>>, bool) {
        let prefer = job.prefer.as_ref().filter(|_| self.validates(true));
        let tried = prefer.or(job.constraint.as_ref().filter(|_| self.validates(false)));
        (tried, prefer.is_some() || job.prefer.is_none() && tried.is_some() == job.constraint.is_some())
    }

    /// Where the site accepts a job that asks for what the cluster does not have, the job stays pending.
    pub(super) fn hold_for_what_is_lacking(&self, job: &AdmittedJob, loaded: bool, outcome: &mut Judgement) {
        if outcome.verdict.allocation().is_none() {
            return;
        }
        if let Some(test) = self.tests_extra(job.shape.desc) {
            if !test.is_empty() && (!loaded || self.site.nodes.has_extra_data) {
                return outcome.unchecked.push(Doubt::NodeData);
            }
            outcome.verdict = JobFate::Blocked(Reason::CONSTRAINTS);
            outcome.cause = Some(Cause::Field(FieldFault::NoNodeData));
        } else if self.site.config.validation.allow_zero_lic
            && let Some(cause) = job.licenses.iter().find_map(|asked| self.too_many(asked))
        {
            (outcome.verdict, outcome.cause) = (JobFate::Blocked(Reason::LICENSES), Some(cause));
        }
    }

    fn too_many(&self, asked: &License) -> Option<Cause> {
        let total = self.site.config.license(&asked.name)?.count;
        (asked.count > total).then(|| Cause::TooManyLicenses {
            name: asked.name.clone(),
            asked: asked.count,
            total,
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
        if let Some(why) = self.site.config.changeable_features.fault(&constraint) {
            return Err(Rejection::new(error, Cause::BadFeatures { text: text.to_owned(), why, preferred }));
        }
        let known = |name: &str| {
            self.site.nodes.classes.iter().any(|class| class.features.iter().any(|own| own == name))
        };
        if let Some(name) = constraint.names().find(|name| self.validates(preferred) && !known(name)) {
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
        for license @ License { name, .. } in &asked {
            if let Some(cause) =
                self.too_many(license).filter(|_| !self.site.config.validation.allow_zero_lic)
            {
                return Err(reject(cause));
            }
            match self.site.config.license(name) {
                Some(_) => {}
                None if name.contains('@') && self.site.config.accounting_storage => {
                    unchecked.push(Doubt::RemoteLicense(name.clone()));
                }
                None => return Err(reject(Cause::UnknownLicense { name: name.clone() })),
            }
        }
        Ok(asked)
    }
}

/// A job's licences by name, from `--licenses` and from `--tres-per-task`.
pub(super) fn asked_licenses(desc: &JobDesc, tasks: u32) -> Result<Vec<License>, Cause> {
    let mut asked = IndexMap::<_, u64, FxBuildHasher>::default();
    let mut add = |name, count: u64| {
        let total = asked.entry(name).or_default();
        *total = total.saturating_add(count);
    };
    let list = desc.licenses.as_deref().unwrap_or_default();
    for entry in list.split([',', ';']).filter(|entry| !entry.is_empty()) {
        let (name, count) = entry.split_once([':', '=']).unwrap_or((entry, "1"));
        add(name, count.parse().map_err(|_| Cause::UnknownLicense { name: entry.to_owned() })?);
    }
    for entry in desc.tres_per_task.iter().flat_map(TresList::entries).flatten() {
        if entry.class == "license" {
            add(entry.name, entry.count.saturating_mul(tasks.into()));
        }
    }
    Ok(asked.into_iter().map(|(name, count)| License { name: name.to_owned(), count }).collect())
}

pub(super) fn held_licenses(job: &QueuedJob) -> Vec<License> {
    asked_licenses(&job.desc, job.desc.num_tasks.get().unwrap_or(1)).unwrap_or_default()
}
