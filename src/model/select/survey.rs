//! How each class of a partition's nodes measures up to an even share of a job, for explanations.

use smallvec::smallvec;

use super::search::StillNeeded;
use super::{Demand, NodeRange, SelectMode};
use crate::model::inventory::NodeDefinition;
use crate::model::node_usage::{InUse, NodeUsage};
use crate::model::{ClassFit, Resource, Shortfall};
use crate::slurm::NodeSet;

impl<'d> Demand<'d> {
    pub fn survey(&self, node_usage: Option<&'d NodeUsage>, unavailable: &'d NodeSet) -> Vec<ClassFit> {
        let (most, stage) = (self.most_nodes(), SelectMode::Start { node_usage, unavailable });
        let (least, needs) =
            (self.least_on(most), StillNeeded::new(self, NodeRange { min: 1, wanted: 1, max: most }));
        let measure =
            |fits: &mut Vec<ClassFit>, each: &NodeDefinition<'d>, used: Option<&'d InUse>, nodes| {
                // It is filled in where it stays: to move it just after that takes longer than the rest.
                fits.push(ClassFit { class: each.id, nodes, ..ClassFit::default() });
                let Some(ClassFit { shortfalls, tasks, .. }) = fits.last_mut() else { return };
                let kind = self.fit(each, used, least, stage, shortfalls);
                if shortfalls.is_empty() {
                    *tasks = self.offer(&kind, &needs, false).map_or(0, |offer| offer.tasks);
                }
            };
        // Nodes outside a complete `--nodelist` are of no interest.
        let listed = Some(&self.shape.required).filter(|required| required.len() >= most);
        let (excluded, withheld) = (&self.shape.excluded, self.shape.excluded.union(unavailable));
        let mut fits = Vec::with_capacity(self.partition.members.len());
        for ref each in self.definitions() {
            let listed = listed.map(|required| each.nodes.intersection(required));
            let nodes = listed.as_ref().unwrap_or(each.nodes);
            let open = nodes.difference(&withheld);
            match node_usage {
                None if open.is_empty() => {}
                None => measure(&mut fits, each, None, open),
                Some(node_usage) => {
                    let states = node_usage.states(each.id, open).filter(|(_, nodes)| !nodes.is_empty());
                    states.for_each(|(used, nodes)| measure(&mut fits, each, used, nodes));
                }
            }
            if withheld.is_empty() {
                continue;
            }
            let down = nodes.difference(excluded).intersection(unavailable);
            for (nodes, resource) in
                [(nodes.intersection(excluded), Resource::Excluded), (down, Resource::Unavailable)]
            {
                if !nodes.is_empty() {
                    let shortfalls = smallvec![Shortfall { resource, asked: 1, used: 0, capacity: 0 }];
                    fits.push(ClassFit { class: each.id, nodes, shortfalls, tasks: 0 });
                }
            }
        }
        fits
    }

    fn most_nodes(&self) -> u32 {
        let limits = [self.shape.counts.max_nodes, self.partition.max_nodes, self.tasks];
        let most = limits.into_iter().flatten().fold(self.partition.nodes.len(), u32::min);
        most.max(self.shape.min_nodes()).max(1)
    }
}
