//! Remedies that give up an option.

use super::remedy::{DROP, Remedy};
use crate::engine::case::Case;
use crate::job::{Edit, Extra};
use crate::request::Opt;

pub(super) fn drop(extra: Extra) -> Remedy {
    Remedy::new(DROP, [Edit::Remove(extra)])
}

/// The edit that removes an option, if it is one that a job can do without.
pub(super) fn removal(option: Opt) -> Option<Edit> {
    Some(match option {
        Opt::CpusPerTask => Edit::CpusPerTask(None),
        Opt::CpusPerGpu => Edit::CpusPerGpu(None),
        Opt::NtasksPerGpu => Edit::TasksPerGpu(None),
        Opt::NtasksPerNode => Edit::TasksPerNode(None),
        Opt::Mincpus => Edit::MinCpusPerNode(None),
        Opt::GpusPerTask => Edit::GpusPerTask(None),
        Opt::GpusPerNode => Edit::GpusPerNode(None),
        Opt::Exclusive => Edit::Exclusive(false),
        Opt::Constraint => Edit::Constraint(None),
        Opt::Contiguous => Edit::Remove(Extra::Contiguous),
        Opt::CoreSpec => Edit::Remove(Extra::CoreSpec),
        Opt::CoresPerSocket => Edit::Remove(Extra::CoresPerSocket),
        Opt::Exclude => Edit::Remove(Extra::Exclude),
        Opt::GpusPerSocket => Edit::Remove(Extra::GpusPerSocket),
        Opt::GresFlags => Edit::Remove(Extra::GresFlags),
        Opt::Hint => Edit::Remove(Extra::Hint),
        Opt::Nodelist => Edit::Remove(Extra::NodeList),
        Opt::Overcommit => Edit::Remove(Extra::Overcommit),
        Opt::SocketsPerNode => Edit::Remove(Extra::SocketsPerNode),
        Opt::SpreadJob => Edit::Remove(Extra::SpreadJob),
        Opt::NtasksPerCore => Edit::Remove(Extra::TasksPerCore),
        Opt::NtasksPerSocket => Edit::Remove(Extra::TasksPerSocket),
        Opt::ThreadsPerCore => Edit::Remove(Extra::ThreadsPerCore),
        Opt::Tmp => Edit::Remove(Extra::TmpDisk),
        _ => return None,
    })
}

/// Removes each of these options that the job has, one to a remedy.
pub(super) fn without(case: &Case<'_, '_>, options: &[Opt]) -> Vec<Remedy> {
    let edits = options.iter().filter(|&&option| case.has(option)).filter_map(|&option| removal(option));
    edits.map(|edit| Remedy::new(DROP, [edit])).collect()
}
