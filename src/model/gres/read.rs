//! Reading a job's GRES lists.

use super::{GresAsk, GresAsks};
use crate::job::JobDesc;
use crate::model::{GresFault, Model};
use crate::slurm::TresList;
use crate::slurm::tres::{self, TresEntry};

/// One entry of a job's GRES lists, such as `gpu:a100:2` of `--gpus-per-node`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GresEntry<'j> {
    pub name: &'j str,
    pub kind: Option<&'j str>,
    pub amount: GresAmount,
    /// Never zero.
    pub value: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GresAmount {
    Count(Per),
    /// `--cpus-per-gpu`.
    CpusEach,
    /// `--mem-per-gpu`, in MiB.
    MemoryEach,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Per {
    Job,
    Node,
    Socket,
    Task,
}

/// A job's TRES lists, in the order in which Slurm reads them.
#[inline]
pub fn tres_lists(job: &JobDesc) -> impl Iterator<Item = (GresAmount, &TresList)> {
    let list = move |at| match at {
        0 => (GresAmount::CpusEach, &job.cpus_per_tres),
        1 => (GresAmount::Count(Per::Job), &job.tres_per_job),
        2 => (GresAmount::Count(Per::Node), &job.tres_per_node),
        3 => (GresAmount::Count(Per::Socket), &job.tres_per_socket),
        4 => (GresAmount::Count(Per::Task), &job.tres_per_task),
        _ => (GresAmount::MemoryEach, &job.mem_per_tres),
    };
    let count = if (0..6).any(|at| list(at).1.is_some()) { 6 } else { 0 };
    (0..count).map(list).filter_map(|(amount, list)| Some((amount, list.as_ref()?)))
}

/// All that a job says of GRES, whether or not the site has them.
pub fn gres_entries(job: &JobDesc) -> impl Iterator<Item = Result<GresEntry<'_>, tres::Malformed<'_>>> {
    tres_lists(job).flat_map(|(amount, list)| entries_of(amount, list))
}

fn entries_of(
    amount: GresAmount,
    list: &TresList,
) -> impl Iterator<Item = Result<GresEntry<'_>, tres::Malformed<'_>>> {
    list.entries().filter_map(move |entry| match entry {
        Ok(TresEntry { class: "gres", name, kind, count: value @ 1.. }) => {
            Some(Ok(GresEntry { name, kind, amount, value }))
        }
        Ok(_) => None,
        Err(malformed) => Some(Err(malformed)),
    })
}

impl Model<'_> {
    /// With `per_task_lost`, as if the job had no list per task.
    pub(super) fn read_gres<'j>(
        &self,
        job: &'j JobDesc,
        per_task_lost: bool,
    ) -> Result<GresAsks<'j>, GresFault> {
        let mut asks = GresAsks::new();
        for (amount, list) in tres_lists(job) {
            if per_task_lost && amount == GresAmount::Count(Per::Task) {
                continue;
            }
            if !self.release.gres_count_after_equals && list.starts_with("gres:") && list.contains('=') {
                return Err(GresFault::Malformed { text: list.to_string() });
            }
            for entry in entries_of(amount, list) {
                let GresEntry { name, kind, value, .. } =
                    entry.map_err(|bad| GresFault::Malformed { text: bad.0.to_owned() })?;
                if !self.site.config.gres_types.iter().any(|known| known == name) {
                    return Err(GresFault::UnknownName { name: name.to_owned() });
                }
                let at =
                    asks.iter().position(|ask| (ask.name, ask.kind) == (name, kind)).unwrap_or_else(|| {
                        asks.push(GresAsk { name, kind, ..GresAsk::default() });
                        asks.len() - 1
                    });
                asks[at].set(amount, value);
            }
        }
        Ok(asks)
    }
}
