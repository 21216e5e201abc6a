//! Faults in a site's configuration, state and `job_submit.lua`. Only a real fault is an error.

mod defaults;
mod gpu_spellings;
mod gres;
mod ledger;
mod memory;
pub mod misuse;
mod needs;
mod scheduling;
mod script;
mod startup;
mod supplied;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub use needs::MissingStubs;
pub use script::load_failure;
pub use startup::new_start_failures;

use crate::job::User;
use crate::job_submit::Script;
use crate::model::Model;
use crate::report::words::names;
use crate::report::{Diagnostic, Severity};
use crate::site::{Gap, Partition, Site};
use crate::slurm::{NodeSet, Release};

#[derive(Debug, Clone, Default, Serialize)]
pub struct Examination {
    /// Errors first.
    pub findings: Vec<SiteFinding>,
    /// What could not be examined, each as a phrase.
    pub unchecked: Vec<String>,
    /// The scripts that the sandbox stopped on most requests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unexamined: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reached: Vec<Reached>,
}

/// How much of a Lua file the made-up requests ran.
#[derive(Debug, Clone, Serialize)]
pub struct Reached {
    pub file: String,
    /// How many have code.
    pub lines: usize,
    /// The numbers of those that did not run.
    pub missed: Vec<usize>,
}

#[derive(Debug, Clone, Serialize)]
pub struct SiteFinding {
    /// Its `help` is the remedy.
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    /// The nodes that it is about, as a host list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_list: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<String>,
    /// What slurmctld does not start with, if it is about that.
    #[serde(skip)]
    setting: Option<String>,
}

/// `scripts` are the site's job_submit.lua and cli_filter.lua, as far as Slurm runs them and they are here.
pub fn examine(site: &Site, release: &'static Release, scripts: &[Script], user: &User) -> Examination {
    let mut doctor = Doctor::new(site, release);
    doctor.supplied = doctor.supplied(scripts, user);
    let gaps = site.gaps();
    doctor.found.unchecked.extend(gaps.iter().filter(|gap| !matches!(gap, Gap::Key(_))).map(Gap::to_string));
    doctor.startup();
    doctor.ledger();
    // What sfit filled in for a missing file is nobody's fault.
    if !gaps.iter().any(|gap| gap.hides_capacity() && *gap != Gap::SomeNodes) {
        doctor.memory();
        doctor.scheduling();
        doctor.gres();
    }
    doctor.scripts(scripts, user);
    doctor.found.findings.sort_by_key(|finding| finding.diagnostic.severity);
    doctor.found
}

impl Examination {
    pub fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|finding| finding.diagnostic.severity == severity).count() as u64
    }
}

struct Doctor<'a> {
    site: &'a Site,
    model: Model<'a>,
    found: Examination,
    supplied: supplied::Supplied,
}

impl<'a> Doctor<'a> {
    fn new(site: &'a Site, release: &'static Release) -> Self {
        let model = Model::new(site, release);
        Self { site, model, found: Examination::default(), supplied: Default::default() }
    }

    fn report(&mut self, diagnostic: Diagnostic, nodes: &NodeSet, partitions: &[&Partition]) {
        let node_list = (!nodes.is_empty()).then(|| self.site.nodes.host_list(nodes).to_string());
        let partitions = partitions.iter().map(|partition| partition.name.clone()).collect();
        self.found.findings.push(SiteFinding { diagnostic, node_list, partitions, setting: None });
    }

    fn report_of_site(&mut self, diagnostic: Diagnostic) {
        self.report(diagnostic, &NodeSet::default(), &[]);
    }

    /// A host list short enough for a sentence.
    fn hosts(&self, nodes: &NodeSet) -> String {
        let first: NodeSet = nodes.ranges().iter().take(4).cloned().collect();
        let list = self.site.nodes.host_list(&first).to_string();
        match nodes.first() {
            Some(node) if list.len() > 80 => {
                format!(
                    "{} and {} more",
                    self.site.nodes.host_list(&(node..node + 1).into()),
                    nodes.len() - 1
                )
            }
            _ if first != *nodes => format!("{list} and {} more", nodes.len() - first.len()),
            _ => list,
        }
    }
}

fn listed(partitions: &[&Partition]) -> String {
    names(partitions.iter().map(|partition| partition.name.as_str()))
}

fn union<'a>(sets: impl IntoIterator<Item = &'a NodeSet>) -> NodeSet {
    sets.into_iter().flat_map(NodeSet::ranges).cloned().collect()
}

/// The same finding with another weight.
fn as_severe(severity: Severity, diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic { severity, ..diagnostic }
}
