//! The controller's running total for each node, against the sum of the jobs that are there.

use std::collections::BTreeMap;

use super::Doctor;
use crate::report::words::count;
use crate::report::{Code, Diagnostic};
use crate::site::{Gap, Held, Load, QueuedJob};
use crate::slurm::{NodeId, NodeSet};

#[derive(Default)]
struct NodeLedger<'a> {
    total: Option<&'a Held>,
    jobs: Vec<(&'a QueuedJob, &'a Held)>,
}

impl Doctor<'_> {
    pub(super) fn ledger(&mut self) {
        let is_whole = |load: &&Load| load.all_jobs && !self.site.origin.missing.contains(&Gap::Nodes);
        let Some(load) = self.site.load.as_ref().filter(is_whole) else {
            let why = if self.site.load.is_some() {
                "not every job is shown"
            } else {
                "that needs a snapshot or a cluster"
            };
            return self
                .found
                .unchecked
                .push(format!("whether each node's allocated memory, CPUs and GRES match its jobs ({why})"));
        };
        let mut passed_over = Vec::new();
        for (node, ledger) in ledgers(load) {
            // A job that is ending may be off the totals already, and one shown without `-d` has no share per node.
            let unclear = |job: &QueuedJob| job.completing || (job.estimated && job.held.len() > 1);
            if load.unsettled.contains(node) || ledger.jobs.iter().any(|(job, _)| unclear(job)) {
                passed_over.push(node);
            } else {
                self.balance(node, &ledger, load.gres_totals);
            }
        }
        if !passed_over.is_empty() {
            let hosts = self.hosts(&passed_over.into_iter().collect());
            self.found.unchecked.push(format!(
                "what is allocated on {hosts} (jobs were changing, or are shown without `-d`)"
            ));
        }
    }

    fn balance(&mut self, node: NodeId, ledger: &NodeLedger, with_gres: bool) {
        let none = Held::default();
        let (total, shares) = (ledger.total.unwrap_or(&none), || ledger.jobs.iter().map(|&(_, held)| held));
        let sum = |of: &dyn Fn(&Held) -> u64| shares().map(of).fold(0, u64::saturating_add);
        let memory = sum(&|held| held.memory);
        self.compare(Code::MemoryLedger, node, "MiB of memory", total.memory, memory, ledger);
        if ledger.jobs.iter().any(|(job, _)| job.estimated) {
            return;
        }
        // Jobs that oversubscribe share their CPUs.
        let cpus: NodeSet = shares().flat_map(|held| held.cpu_ids.iter().cloned()).collect();
        let Some(class) = self.site.nodes.class_of(node) else { return };
        // Some releases list a node's reserved cores among a job's, and leave them out of the total.
        let usable = |cpus: u32| u64::from(cpus.min(class.usable_cpus()));
        self.compare(Code::CpuLedger, node, "CPUs", usable(total.cpus), usable(cpus.len()), ledger);
        for gres in class.gres.iter().filter(|gres| with_gres && !gres.no_consume) {
            let amount = |held: &Held| {
                let own = held.gres.iter().filter(|other| other.name == gres.name);
                own.map(|own| own.count).fold(0, u64::saturating_add)
            };
            let unit = format!("`{}`", gres.name);
            self.compare(Code::GresLedger, node, &unit, amount(total), sum(&amount), ledger);
        }
    }

    fn compare(&mut self, code: Code, node: NodeId, unit: &str, total: u64, held: u64, ledger: &NodeLedger) {
        if total == held {
            return;
        }
        let node = NodeSet::from(node..node + 1);
        let jobs = match &ledger.jobs[..] {
            [] => "no job is there".to_owned(),
            [(job, _)] => format!("job {} holds {held}", job.id),
            jobs => format!("its {} hold {held}", count(jobs.len() as u64, "job")),
        };
        let effect = match (total < held, code) {
            (true, Code::MemoryLedger) => {
                "the node can be overcommitted, and the log will say `memory is under-allocated`"
            }
            (true, _) => "the node can be overcommitted",
            (false, _) => "jobs wait for what is really free",
        };
        let message =
            format!("the controller counts {total} {unit} as allocated on {}, but {jobs}", self.hosts(&node));
        let finding = Diagnostic::new(code, message).number("allocated", total).number("held", held);
        let help = format!("restart slurmctld, which sums its totals afresh; until then {effect}");
        self.report(finding.help(help), &node, &[]);
    }
}

fn ledgers(load: &Load) -> BTreeMap<NodeId, NodeLedger<'_>> {
    let mut ledgers: BTreeMap<_, NodeLedger> = BTreeMap::new();
    for total in &load.totals {
        total.nodes.iter().for_each(|node| ledgers.entry(node).or_default().total = Some(total));
    }
    for (job, held) in load.jobs.iter().flat_map(|job| job.held.iter().map(move |held| (job, held))) {
        held.nodes.iter().for_each(|node| ledgers.entry(node).or_default().jobs.push((job, held)));
    }
    ledgers
}
