//! One change to a job. It has two writers: to sbatch's options, and here to the controller's fields.

use super::{Memory, TimeLimit};

/// Each names the option that it sets; `None` removes that option.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Edit {
    Partition(Option<String>),
    Account(Option<String>),
    Qos(Option<String>),
    Time(Option<TimeLimit>),
    TimeMin(Option<TimeLimit>),
    /// The least and the most.
    Nodes(Option<(u32, u32)>),
    Tasks(Option<u32>),
    TasksPerNode(Option<u32>),
    TasksPerGpu(Option<u32>),
    CpusPerTask(Option<u32>),
    CpusPerGpu(Option<u32>),
    /// `--mincpus`.
    MinCpusPerNode(Option<u32>),
    /// `--mem` or `--mem-per-cpu`, in place of whichever memory option was there.
    Memory(Option<Memory>),
    /// MiB, in place of whichever memory option was there.
    MemoryPerGpu(u64),
    Gres(Option<String>),
    Gpus(Option<String>),
    GpusPerNode(Option<String>),
    GpusPerTask(Option<String>),
    Constraint(Option<String>),
    Exclusive(bool),
    Licenses(Option<String>),
    Array(Option<String>),
    Comment(Option<String>),
    Nice(Option<u32>),
    Remove(Extra),
}

/// An option that narrows where a job can run, and that an edit only ever removes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extra {
    Contiguous,
    CoreSpec,
    CoresPerSocket,
    Exclude,
    GpusPerSocket,
    GresFlags,
    Hint,
    NodeList,
    Overcommit,
    Prefer,
    Reservation,
    Segment,
    SocketsPerNode,
    SpreadJob,
    Switches,
    TasksPerCore,
    TasksPerSocket,
    ThreadsPerCore,
    TmpDisk,
}

impl Extra {
    /// sbatch's long name for it.
    pub fn option(self) -> &'static str {
        match self {
            Self::Contiguous => "contiguous",
            Self::CoreSpec => "core-spec",
            Self::CoresPerSocket => "cores-per-socket",
            Self::Exclude => "exclude",
            Self::GpusPerSocket => "gpus-per-socket",
            Self::GresFlags => "gres-flags",
            Self::Hint => "hint",
            Self::NodeList => "nodelist",
            Self::Overcommit => "overcommit",
            Self::Prefer => "prefer",
            Self::Reservation => "reservation",
            Self::Segment => "segment",
            Self::Switches => "switches",
            Self::SocketsPerNode => "sockets-per-node",
            Self::SpreadJob => "spread-job",
            Self::TasksPerCore => "ntasks-per-core",
            Self::TasksPerSocket => "ntasks-per-socket",
            Self::ThreadsPerCore => "threads-per-core",
            Self::TmpDisk => "tmp",
        }
    }
}
