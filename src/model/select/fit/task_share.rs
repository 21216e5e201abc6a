//! In 23.02, the first pass gives each GPU of a job-wide count the CPUs of its share of the tasks, rounded up.

use super::{NodeKind, NodeOffer, units_on_socket};
use crate::model::gres::GresAsk;
use crate::model::select::Demand;

impl Demand<'_> {
    /// The CPUs of one GPU, or 0 where the rule does not hold. `-n1 --gpus=4 --mincpus=12` gets four of these.
    pub(in crate::model::select) fn task_share(&self, ask: &GresAsk<&str>) -> u64 {
        let holds = self.release.job_gpus_share_tasks && ask.per_job > 0 && self.cpus_with_unit(ask) == 0;
        let tasks = self.tasks.filter(|_| holds).map_or(0, |tasks| u64::from(tasks).div_ceil(ask.per_job));
        tasks.saturating_mul(self.cpus_per_task().into())
    }

    /// How many shares the cores of a socket hold.
    pub(super) fn shares_on_socket(&self, ask: &GresAsk<&str>, kind: &NodeKind, socket: usize) -> u64 {
        let cpus = u64::from(kind.cores[socket]) * u64::from(self.counted_threads(kind.class));
        cpus.checked_div(self.task_share(ask)).unwrap_or(u64::MAX)
    }

    /// Cuts the GPUs on offer to those that the node has the CPUs for.
    pub(super) fn limit_to_task_shares(&self, offer: &mut NodeOffer, kind: &NodeKind) {
        for (ask, units) in self.shape.gres.iter().zip(&mut offer.gres) {
            if ask.per_task > 0 && self.release.job_gpus_share_tasks {
                offer.tasks = offer.tasks.min(self.tasks.unwrap_or(u32::MAX));
            }
            let Some(shares) = u64::from(offer.cpus).checked_div(self.task_share(ask)) else { continue };
            // A socket that holds one share can borrow cores for more, except with `--gpus-per-task`.
            let served = (0..kind.cores.len()).map(|socket| match self.shares_on_socket(ask, kind, socket) {
                1.. if ask.per_task == 0 => units_on_socket(ask, kind, Some(socket)),
                most => units_on_socket(ask, kind, Some(socket)).min(most),
            });
            *units =
                served.fold(units_on_socket(ask, kind, None), u64::saturating_add).min(shares).min(*units);
        }
    }

    /// The CPUs of the shares on offer.
    pub(super) fn cpus_of_task_shares(&self, offer: &NodeOffer) -> u64 {
        let cpus = |(ask, &units): (&GresAsk<&str>, &u64)| {
            let most =
                if ask.per_task > 0 { ask.per_task.saturating_mul(offer.tasks.into()) } else { ask.per_job };
            units.min(most).saturating_mul(self.task_share(ask))
        };
        self.shape.gres.iter().zip(&offer.gres).map(cpus).fold(0, u64::max)
    }
}
