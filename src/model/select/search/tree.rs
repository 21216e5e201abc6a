//! topology/tree: as few leaf switches as will do, and those near each other.

use std::cmp::{Ordering, Reverse};

use super::area::Supply;
use super::pass::{Pass, Strategy};
use crate::model::select::Demand;
use crate::site::SwitchTree;
use crate::slurm::NodeSet;

impl Strategy for SwitchTree {
    fn pick(&self, pass: &mut Pass) {
        let wants_more = pass.take_required();
        pass.ask_for_offers();
        let required = pass.taken();
        // No job spans switches that have no common parent. Of those that hold it, the highest goes first.
        let holds = |nodes: &NodeSet| {
            required.is_subset(nodes) && pass.is_enough(&pass.supply(nodes), pass.needs.least_nodes)
        };
        let tops = self.0.iter().filter(|switch| switch.parent.is_none() && holds(&switch.nodes));
        let Some(top) = tops.max_by_key(|switch| (switch.level, Reverse(pass.lightest(&switch.nodes))))
        else {
            return pass.give_up();
        };
        if wants_more {
            let choice = pass.take_lighter_nodes(&top.nodes);
            self.take_leaves(pass, choice);
        }
        if pass.demand.most_leaves.is_some_and(|most| self.leaves_with(&pass.taken()).count() > most as usize)
        {
            pass.fail();
        }
    }

    fn lightest_suffice(&self, _: &Demand) -> bool {
        false
    }

    fn work(&self) -> usize {
        self.0.len()
    }
}

impl SwitchTree {
    pub(in crate::model) fn leaves_with(&self, nodes: &NodeSet) -> impl Iterator<Item = usize> {
        self.leaves().filter(|(_, leaf)| !leaf.nodes.intersection(nodes).is_empty()).map(|(at, _)| at)
    }

    /// The leaves that the job is on already are used up first.
    fn take_leaves(&self, pass: &mut Pass, mut choice: NodeSet) {
        let mut free: Vec<Supply> =
            self.0.iter().map(|switch| pass.supply(&switch.nodes.intersection(&choice))).collect();
        // How many of the job's leaves are beneath each switch.
        let mut used = vec![0_u32; self.0.len()];
        let taken = pass.taken();
        let mut started = self.leaves_with(&taken);
        while pass.needs.wants_more()
            && let Some(leaf) = started.next().or_else(|| self.next_leaf(pass, &free, &used))
        {
            pass.take_within(&self.0[leaf].nodes.intersection(&choice));
            choice = choice.difference(&self.0[leaf].nodes);
            let gone = std::mem::take(&mut free[leaf]);
            for above in self.path(leaf).skip(1) {
                free[above].remove(&gone);
                used[above] += 1;
            }
        }
    }

    /// The nearest, unless that means giving up a leaf that holds all the rest.
    fn next_leaf(&self, pass: &Pass, free: &[Supply], used: &[u32]) -> Option<usize> {
        let fits = |at: usize| pass.is_enough(&free[at], pass.needs.nodes);
        let nearness = |leaf: usize| self.path(leaf).map(|above| used[above]).sum::<u32>();
        let open = self.leaves().map(|(at, _)| at).filter(|&at| free[at].nodes > 0);
        open.reduce(|best, leaf| {
            let is_better = match nearness(leaf).cmp(&nearness(best)) {
                Ordering::Greater => fits(leaf) || !fits(best),
                Ordering::Equal => self.compare(leaf, best, free, fits).is_gt(),
                Ordering::Less => false,
            };
            if is_better { leaf } else { best }
        })
    }

    /// The tighter of two switches that hold the rest of the job. If neither does, their parents decide, and
    /// between those of one parent the larger wins: `-N5` takes two leaves of three before one of four and another.
    fn compare(&self, one: usize, other: usize, free: &[Supply], fits: impl Fn(usize) -> bool) -> Ordering {
        let (size, lower) =
            (free[one].nodes.cmp(&free[other].nodes), self.0[other].level.cmp(&self.0[one].level));
        let [above_one, above_other] = [one, other].map(|at| self.0[at].parent.unwrap_or(at));
        match (fits(one), fits(other)) {
            (true, true) => size.reverse().then(lower),
            (false, false) if above_one == above_other || (above_one, above_other) == (one, other) => {
                size.then(lower)
            }
            (false, false) => self.compare(above_one, above_other, free, fits),
            (one, other) => one.cmp(&other),
        }
    }
}
