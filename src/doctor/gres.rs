//! gres.conf against slurm.conf.

use std::collections::{BTreeMap, BTreeSet};

use super::{Doctor, as_severe};
use crate::report::{Code, Diagnostic, Severity};
use crate::site::{GresDevices, GresLine, NodeClass, NodeGres, PlacedLine, SiteSource};
use crate::slurm::{NodeId, NodeSet};

/// Each finding, by its message, which does not name nodes yet, and the nodes that it holds for.
type Faults = BTreeMap<String, (Diagnostic, Vec<NodeId>)>;

impl Doctor<'_> {
    pub(super) fn gres(&mut self) {
        self.gres_types();
        let nodes = &self.site.nodes;
        let Some(lines) = &nodes.gres_conf else {
            if nodes.classes.iter().any(|class| class.gres("gpu").is_some()) {
                self.found.unchecked.push("GPUs against gres.conf (it is not here)".into());
            }
            return;
        };
        let mut faults = Faults::new();
        for ((class, own), members) in self.alike(lines) {
            let own: Vec<_> = own.iter().map(|&at| &lines[at].1).collect();
            for fault in compare(&nodes.classes[class], &own) {
                faults.entry(fault.message.clone()).or_insert((fault, Vec::new())).1.extend(&members);
            }
        }
        for (mut fault, members) in faults.into_values() {
            let members: NodeSet = members.into_iter().collect();
            fault.message = format!("on {}, {}", self.hosts(&members), fault.message);
            // On a running cluster, each node may have a gres.conf of its own.
            let severity =
                if self.site.origin.source == SiteSource::Files { fault.severity } else { Severity::Warning };
            self.report(as_severe(severity, fault), &members, &[]);
        }
    }

    fn gres_types(&mut self) {
        let site = self.site;
        let is_listed = |name: &&str| site.config.gres_types.iter().any(|listed| listed == name);
        for name in site.nodes.gres_names().into_iter().filter(|name| !is_listed(name)) {
            let nodes = site.nodes.those(|class| class.gres(name).is_some());
            let hosts = self.hosts(&nodes);
            let message = format!("GresTypes does not list `{name}`, so no job can ask for it on {hosts}");
            let finding = Diagnostic::new(Code::GresTypeMissing, message);
            self.report(finding.help(format!("add `{name}` to GresTypes")), &nodes, &[]);
        }
    }

    /// Nodes by their class and the lines that name them. A line for all nodes is idle on those without that GRES.
    fn alike(&self, lines: &[PlacedLine]) -> BTreeMap<(usize, Vec<usize>), Vec<NodeId>> {
        let nodes = &self.site.nodes;
        let mut own = vec![Vec::new(); nodes.all().len() as usize];
        for (at, (members, line)) in lines.iter().enumerate() {
            let applies = |&node: &NodeId| {
                line.for_named_nodes
                    || line.name.is_empty()
                    || nodes.class_of(node).is_some_and(|class| class.gres(&line.name).is_some())
            };
            members.iter().filter(applies).for_each(|node| own[node as usize].push(at));
        }
        let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (node, own) in (0..).zip(own) {
            alike.entry((nodes.class_id(node).unwrap_or_default(), own)).or_default().push(node);
        }
        alike
    }
}

fn compare(class: &NodeClass, lines: &[&GresLine]) -> Vec<Diagnostic> {
    let detected = GresLine::detecting(lines).is_some();
    let mut faults: Vec<_> = lines
        .iter()
        .filter(|line| !line.name.is_empty())
        .filter_map(|line| of_line(class, line, detected))
        .collect();
    for gres in &class.gres {
        let own: Vec<_> = lines.iter().copied().filter(|line| line.name == gres.name).collect();
        // Only GPUs need a line: any other GRES is otherwise just counted.
        let is_described = if gres.name == "gpu" { !detected } else { !own.is_empty() };
        if is_described {
            faults.extend(counts(gres, &own));
        }
    }
    faults
}

/// The first fault of a line, on a node of this class.
fn of_line(class: &NodeClass, line: &GresLine, detected: bool) -> Option<Diagnostic> {
    let name = &line.name;
    let lacks_the_type = |gres: &NodeGres| {
        let is_other = |devices: &GresDevices| devices.kind.is_some() && !line.is_of(devices.kind.as_deref());
        !gres.is_shared() && !detected && gres.devices.iter().all(is_other)
    };
    let Some(gres) = class.gres(name).filter(|gres| !lacks_the_type(gres)) else {
        let name = line.kind.as_ref().map_or(name.clone(), |kind| format!("{name}:{kind}"));
        let message = format!("gres.conf has `{name}` and slurm.conf does not, so no job gets it");
        let help = "list it in the node's Gres=, with the same type";
        return Some(Diagnostic::new(Code::GresUnused, message).help(help));
    };
    let invalid = |message: String, help| Diagnostic::new(Code::GresConfInvalid, message).help(help);
    let (needed, cores) = (line.cores.iter().map(|range| range.end).max().unwrap_or(0), class.cores());
    let (count, files) = (line.count(), line.files.len() as u64);
    if needed > cores {
        let message = format!("gres.conf binds `{name}` to core {}, and there are {cores} cores", needed - 1);
        Some(invalid(message, "Cores= numbers cores from 0, and not threads").against(needed, cores))
    } else if name == "gpu" && files == 0 && !detected && !line.count_only {
        let message = "gres.conf has a `gpu` without File=, which slurmd ignores";
        Some(invalid(message.into(), "name its device files, or set AutoDetect"))
    } else if files > 1 && count != files && !gres.is_shared() {
        let message = format!("gres.conf gives `{name}` Count={count} and {files} files");
        Some(invalid(message, "leave Count out where File is given").against(count, files))
    } else {
        None
    }
}

fn counts(gres: &NodeGres, lines: &[&GresLine]) -> Vec<Diagnostic> {
    let kinds: BTreeSet<_> = gres
        .devices
        .iter()
        .filter(|devices| devices.count > 0)
        .map(|devices| devices.kind.as_deref())
        .collect();
    // A shared GRES takes its type from the GPU, so its lines need not have one.
    let kinds = if gres.is_shared() || kinds.contains(&None) { [None].into() } else { kinds };
    let compare = |kind: Option<&str>| {
        let (declared, name) =
            (gres.count(kind), kind.map_or(gres.name.clone(), |kind| format!("{}:{kind}", gres.name)));
        let found = lines
            .iter()
            .filter(|line| line.is_of(kind))
            .fold(0, |sum: u64, line| sum.saturating_add(line.count()));
        let (code, effect) = if found < declared {
            (Code::GresMissing, "the node is drained")
        } else {
            (Code::GresUnused, "the rest are not used")
        };
        let message = format!("slurm.conf has {declared} `{name}` and gres.conf has {found}, so {effect}");
        let finding =
            Diagnostic::new(code, message).number("slurm_conf", declared).number("gres_conf", found);
        (found != declared)
            .then(|| finding.help("make the counts and types agree; `slurmd -G` shows what a node finds"))
    };
    kinds.into_iter().filter_map(compare).collect()
}
