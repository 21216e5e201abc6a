//! gres.conf against slurm.conf.

use std::collections::{BTreeMap, BTreeSet};

use super::{Doctor, as_severe, union};
use crate::report::{Code, Diagnostic, Severity};
use crate::site::{GresLine, NodeClass, NodeGres, PlacedLine, Source};
use crate::slurm::{NodeId, NodeSet};

/// Each finding, with a blank for the nodes in its message, and the nodes that it holds for.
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
                if self.site.origin.source == Source::Files { fault.severity } else { Severity::Warning };
            self.report(as_severe(severity, fault), &members, &[]);
        }
    }

    fn gres_types(&mut self) {
        let (classes, types) = (&self.site.nodes.classes, &self.site.config.gres_types);
        let names: BTreeSet<_> =
            classes.iter().flat_map(|class| &class.gres).map(|gres| &gres.name).collect();
        for name in names.into_iter().filter(|name| !types.contains(name)) {
            let nodes =
                union(classes.iter().filter(|class| class.gres(name).is_some()).map(|class| &class.nodes));
            let message = format!(
                "GresTypes does not list `{name}`, so no job can ask for it on {}",
                self.hosts(&nodes)
            );
            self.report(
                Diagnostic::new(Code::GresTypeMissing, message).help(format!("add `{name}` to GresTypes")),
                &nodes,
                &[],
            );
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
    // A node's own AutoDetect overrides the file's.
    let switches = lines.iter().filter(|line| line.detects.is_some());
    let detected =
        switches.max_by_key(|line| line.for_named_nodes).is_some_and(|line| line.detects == Some(true));
    let mut faults: Vec<_> = lines
        .iter()
        .filter(|line| !line.name.is_empty())
        .filter_map(|line| of_line(class, line, detected))
        .collect();
    for gres in &class.gres {
        let own: Vec<_> = lines.iter().copied().filter(|line| line.name == gres.name).collect();
        // Only GPUs need a line: any other GRES is otherwise just counted.
        if if gres.name == "gpu" { !detected } else { !own.is_empty() } {
            faults.extend(counts(gres, &own));
        }
    }
    faults
}

fn of_line(class: &NodeClass, line: &GresLine, detected: bool) -> Option<Diagnostic> {
    let (name, cores) = (&line.name, line.cores.iter().map(|range| range.end).max().unwrap_or(0));
    let gres = class.gres(name);
    let typed =
        |gres: &NodeGres| !gres.is_shared() && gres.devices.iter().all(|devices| devices.kind.is_some());
    Some(
        if gres.is_none_or(|gres| {
            typed(gres)
                && !detected
                && !gres.devices.iter().any(|devices| line.is_of(devices.kind.as_deref()))
        }) {
            let name = line.kind.as_ref().map_or(name.clone(), |kind| format!("{name}:{kind}"));
            Diagnostic::new(
                Code::GresUnused,
                format!("gres.conf has `{name}` and slurm.conf does not, so no job gets it"),
            )
            .help("list it in the node's Gres=, with the same type")
        } else if cores > class.cores() {
            let message = format!(
                "gres.conf binds `{name}` to core {}, and there are {} cores",
                cores - 1,
                class.cores()
            );
            Diagnostic::new(Code::GresConfInvalid, message)
                .against(cores, class.cores())
                .help("Cores= numbers cores from 0, and not threads")
        } else if name == "gpu" && line.files.is_empty() && !detected && !line.count_only {
            Diagnostic::new(
                Code::GresConfInvalid,
                "gres.conf has a `gpu` without File=, which slurmd ignores",
            )
            .help("name its device files, or set AutoDetect")
        } else if !line.files.is_empty()
            && line.count() != line.files.len() as u64
            && !gres.is_some_and(NodeGres::is_shared)
            && line.files.len() > 1
        {
            let message =
                format!("gres.conf gives `{name}` Count={} and {} files", line.count(), line.files.len());
            Diagnostic::new(Code::GresConfInvalid, message)
                .against(line.count(), line.files.len() as u64)
                .help("leave Count out where File is given")
        } else {
            return None;
        },
    )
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
