//! `--exclusive=topo`: a job that shares no base block with any other.

use super::{Lot, Manners, State};
use crate::site::Network;
use crate::slurm::NodeId;
use crate::slurm::clock::Moment;

impl State<'_> {
    /// When the last job ends that keeps this one out of the node's block, if there is any.
    pub(super) fn block_held_until(&self, node: NodeId, manners: &Manners, moment: Moment) -> Option<Moment> {
        if self.site.nodes.topologies.is_empty() {
            return None;
        }
        let Network::Blocks(blocks) = self.site.network(manners.partition) else { return None };
        let keeps_block =
            |lot: &Lot| self.tenant(lot).is_some_and(|tenant| tenant.manners(self.site).keeps_block);
        let lots = blocks.with_node(node)?.iter().flat_map(|node| self.lots(node, moment));
        lots.filter(|(lot, _)| manners.keeps_block || lot.choosy && keeps_block(lot))
            .map(|(lot, _)| lot.end)
            .max()
    }
}
