//! topology/block: a job keeps to the smallest size of block that has its nodes, and to as few of the next size down.
//!
//! Only the job's least node count is looked at. So `-N8-12` gets 8 nodes, and `-n200` without `-N` must fit one base block.

use super::needs::StillNeeded;
use super::pass::{Pass, Strategy};
use crate::model::select::Demand;
use crate::site::Blocks;
use crate::slurm::NodeSet;
use crate::slurm::number::narrow;

impl Strategy for Blocks {
    fn pick(&self, pass: &mut Pass) {
        let (whole, demand) = (pass.needs.clone(), pass.demand);
        let nodes = narrow(whole.least_nodes.max(1) as u64);
        let size = demand.segment().filter(|&size| size < nodes).unwrap_or(nodes);
        let segments = nodes / size;
        pass.needs = whole.share(segments, size);
        if !pass.take_required() && !pass.needs.are_met() {
            return pass.give_up();
        }
        pass.ask_for_offers();
        // In older releases `-N4-7 --segment=4` looks for a block of seven, though it takes four.
        let spare = match demand.segment() {
            Some(_) if !demand.release.small_jobs_ignore_segment => {
                (whole.nodes - whole.least_nodes).max(0) / i64::from(segments)
            }
            _ => 0,
        };
        let mut earlier = NodeSet::default();
        for segment in 1..=segments {
            if self.place(pass, size, spare, &earlier).is_none() || !pass.needs.are_met() {
                return pass.fail();
            } else if segment < segments {
                // The first segment had to have all of `--gpus`.
                pass.needs = StillNeeded { gres: pass.needs.gres.clone(), ..whole.share(segments, size) };
                earlier = pass.taken();
            }
        }
    }

    fn lightest_suffice(&self, _: &Demand) -> bool {
        false
    }

    fn work(&self) -> usize {
        self.levels.iter().map(|level| level.blocks.len()).sum()
    }
}

impl Blocks {
    /// Places so many nodes, beside those of `earlier` segments.
    fn place(&self, pass: &mut Pass, nodes: u32, spare: i64, earlier: &NodeSet) -> Option<()> {
        let base = self.levels.first()?;
        let lower = self.levels.iter().rfind(|level| level.size < nodes).unwrap_or(base);
        let everywhere = || vec![base.blocks.iter().flat_map(NodeSet::ranges).cloned().collect()];
        let enclosing = self.levels.iter().find(|level| level.size >= nodes).map(|level| &level.blocks);
        let everywhere = if enclosing.is_some() { Vec::new() } else { everywhere() };
        let own = |pass: &Pass| pass.taken().difference(earlier);

        // Of those that hold it, the one with the lightest node, then the tightest, then the last.
        let required = own(pass);
        let open = enclosing.unwrap_or(&everywhere).iter().rev().filter(|block| required.is_subset(block));
        let sized = open.map(|block| block.difference(earlier)).map(|free| (pass.supply(&free), free));
        let roomy = sized.filter(|(supply, _)| pass.is_enough(supply, pass.needs.nodes + spare));
        let Some((_, area)) = roomy.min_by_key(|(supply, free)| (pass.lightest(free), supply.nodes)) else {
            // Later segments can only lack what earlier ones took, so dropping nodes may yet help those.
            earlier.is_empty().then(|| pass.give_up());
            return None;
        };
        let mut choice = pass.take_lighter_nodes(&area);
        let touched = |blocks: &'_ [NodeSet], own: &NodeSet| -> Vec<NodeSet> {
            blocks.iter().filter(|block| !block.intersection(own).is_empty()).cloned().collect()
        };
        let so_far = own(pass);
        for level in [base, lower] {
            let started: NodeSet =
                touched(&level.blocks, &so_far).iter().flat_map(NodeSet::ranges).cloned().collect();
            take_best_blocks(pass, &base.blocks, &choice.intersection(&started), &Pass::take_within);
            choice = choice.difference(&started);
        }
        take_best_blocks(pass, &lower.blocks, &choice, &|pass, block| {
            take_best_blocks(pass, &base.blocks, block, &Pass::take_within)
        });
        (touched(&lower.blocks, &own(pass)).len() <= nodes.div_ceil(lower.size) as usize).then_some(())
    }
}

/// The tightest block that has the nodes that are still needed, else the largest; of two alike, the later.
fn take_best_blocks<'p>(
    pass: &mut Pass<'p>,
    blocks: &[NodeSet],
    choice: &NodeSet,
    take: &dyn Fn(&mut Pass<'p>, &NodeSet),
) {
    let free = blocks.iter().map(|block| block.intersection(choice));
    let mut left: Vec<NodeSet> = free.filter(|free| !free.is_empty()).collect();
    while pass.needs.wants_more() {
        let place = |&at: &usize| match i64::from(left[at].len()) {
            count if count >= pass.needs.nodes => (0, count),
            count => (1, -count),
        };
        let Some(best) = (0..left.len()).rev().min_by_key(place) else { return };
        take(pass, &left.remove(best));
    }
}

impl StillNeeded {
    /// What one segment needs: its nodes, and an even share of the CPUs.
    fn share(&self, segments: u32, size: u32) -> Self {
        let (nodes, part) = (size.into(), |all: i64| (all.max(0) as u64).div_ceil(segments.into()) as i64);
        let most_nodes = if segments > 1 { nodes } else { self.most_nodes };
        Self {
            tasks: part(self.tasks),
            least_nodes: nodes,
            nodes,
            most_nodes,
            cpus: part(self.cpus),
            budget: part(self.budget),
            gres: self.gres.clone(),
        }
    }
}
