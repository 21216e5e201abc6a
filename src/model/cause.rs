//! Why a job does not start, as data. Memory is in MiB and time in minutes.

use smallvec::SmallVec;

use super::calendar::{Awaited, ReservationFault};
use super::limits::Breach;
use crate::job::{Memory, TimeLimit};
use crate::site::{Access, ClassId, PartitionState};
use crate::slurm::NodeSet;
use crate::slurm::dependency::BadDependency;

#[derive(Debug, Clone, PartialEq)]
pub enum Cause {
    UnknownPartition {
        name: String,
    },
    NoDefaultPartition,
    PartitionState {
        partition: String,
        state: PartitionState,
    },
    RootOnly {
        partition: String,
    },
    /// By DisableRootJobs.
    RootDenied {
        partition: String,
    },
    /// By AllocNodes.
    HostDenied {
        partition: String,
        host: String,
        allowed: String,
    },
    NeedsReservation {
        partition: String,
    },
    GroupDenied {
        partition: String,
        uid: Option<u32>,
        allowed: Vec<String>,
    },
    /// In `--nodelist`, or in `--exclude` if `excluded`.
    UnknownNode {
        list: String,
        excluded: bool,
    },
    RequiredAndExcluded {
        nodes: NodeSet,
    },
    NodesOutsidePartition {
        partition: String,
        nodes: NodeSet,
    },
    UnknownFeature {
        name: String,
        preferred: bool,
    },
    BadFeatures {
        text: String,
        why: String,
        preferred: bool,
    },
    UnknownLicense {
        name: String,
    },
    TooManyLicenses {
        name: String,
        asked: u64,
        total: u64,
    },
    UnknownReservation {
        name: String,
    },
    BadArray {
        text: String,
        max_array_size: u32,
    },
    Gres(GresFault),
    Field(FieldFault),

    /// The user has no such account, or not for this partition. `None`: nor a default one.
    NoAssociation {
        user: String,
        account: Option<String>,
        partition: String,
    },
    /// Several partitions are listed, and the user's account has an association of its own for this one.
    PartitionAssociation {
        account: String,
        partition: String,
    },
    UnknownQos {
        name: String,
    },
    QosNotGranted {
        qos: String,
        account: String,
        granted: Vec<String>,
    },
    QosNeedsReservation {
        qos: String,
    },
    /// By the partition's AllowQos or DenyQos.
    QosDenied {
        partition: String,
        qos: Option<String>,
        list: Access,
    },
    /// By the partition's AllowAccounts or DenyAccounts.
    AccountDenied {
        partition: String,
        account: Option<String>,
        list: Access,
    },
    /// A limit of a QOS or an association.
    Limit(Box<Breach>),

    /// More CPUs than the whole partition offers.
    PartitionCpus {
        partition: String,
        asked: u64,
        total: u64,
    },
    /// More nodes than the partition has.
    PartitionNodes {
        partition: String,
        asked: u32,
        total: u32,
    },
    /// `from_tasks`: the job gave no maximum, so Slurm took its task count for one.
    MaxNodes {
        partition: String,
        asked: u32,
        limit: u32,
        from_tasks: bool,
    },
    MinNodes {
        partition: String,
        asked: u32,
        limit: u32,
    },
    MaxTime {
        partition: String,
        asked: TimeLimit,
        limit: u32,
    },
    TimeMin {
        asked: TimeLimit,
        limit: TimeLimit,
    },
    /// `asked` is per node, by Slurm's estimate, from `request`: the job's own or the default.
    MaxMemPerNode {
        partition: String,
        asked: u64,
        limit: u64,
        request: Memory,
    },
    FewerTasksThanNodes {
        tasks: u32,
        nodes: u32,
    },
    /// A node range that is empty, or starts at none.
    BadNodeCount {
        min: u32,
        max: u32,
    },

    /// No node can hold its part of the job, or too few can. `Model::survey` has the numbers.
    NoFit {
        partition: String,
    },
    /// Enough nodes fit, but Slurm cannot lay the tasks or the GRES out on those that it picks.
    NoLayout {
        partition: String,
    },
    /// There are nodes for it, but not on the switches or in the blocks that it must keep to.
    Topology(super::TopologyFault),
    /// It fits, but not beside what is running, or not on the nodes that are up.
    Busy {
        partition: String,
        /// The host list that squeue shows, where the job waits for nodes that are out of service.
        unavailable: Option<String>,
    },
    /// It fits in what is free, but jobs ahead of it have first call on those nodes.
    Queued {
        partition: String,
        /// The job that holds it back, and the partition in which that one waits.
        first: String,
        first_partition: String,
        /// How many jobs wait there.
        waiting: u32,
        /// Backfill would start it, if it were sure to end within so many minutes.
        gap: Option<u32>,
    },
    LicensesInUse {
        name: String,
        asked: u64,
        used: u64,
        total: u64,
    },
    Held,
    Dependency(Box<Awaited>),
    /// In `--dependency`.
    UnknownJob {
        id: u32,
    },
    Reservation(ReservationFault),
    /// `asked` is its least time, if it has one.
    Deadline {
        asked: Option<TimeLimit>,
        minutes_left: u32,
    },
    /// The jobs that it preempts have so long to end.
    Preempting {
        seconds: u32,
    },
    McsLabel {
        label: Option<String>,
        allowed: Vec<String>,
    },
    /// A component of a heterogeneous job fits, but not on the nodes that those before it leave.
    ComponentsClash {
        partition: String,
    },
    ComponentsNeedBackfill,
    BeginTime {
        text: String,
    },
}

/// A field that is refused whatever the job's size.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FieldFault {
    #[error("only an operator may give a negative `--nice`")]
    NegativeNice,
    #[error("only an admin may ask for `--reboot`")]
    Reboot,
    #[error("the job has no script")]
    NoScript,
    #[error("the job has no working directory")]
    NoWorkDir,
    #[error("the controller gets the resource `{entry}`, and this release wants it to start with `{prefix}`")]
    TresPrefix { entry: String, prefix: &'static str },
    #[error("this release takes the end of `{entry}` for a count, so one must follow it: `{entry}:1`")]
    TresCount { entry: String },
    #[error("`--batch` names `{name}`, which is not among the features that the job's nodes are chosen by")]
    BatchFeature { name: String },
    #[error("the array has {tasks} tasks, and MaxJobCount={limit} leaves room for {room} jobs in all")]
    MaxJobCount { tasks: u32, limit: u32, room: u32 },
    #[error("`--dependency` {0}")]
    Dependency(BadDependency),
    #[error("this release refuses an empty entry in `--gres`; write `--gres=none` for no GRES")]
    EmptyGres,
    #[error("QOS `{0}` is a partition's and has Flags=Relative, so no job may name it")]
    RelativeQos(String),
    #[error("only root may give `--uid`")]
    Uid,
    #[error("only root may give `--gid`")]
    Gid,
    #[error("`--cpu-freq` needs a governor that this cluster does not allow: CpuFreqGovernors={allowed}")]
    Governor { allowed: String },
    #[error("`--resv-ports` needs `--stepmgr` on this cluster")]
    NoStepManager,
    #[error("`--requeue=expedite` needs SlurmctldParameters=enable_expedited_requeue")]
    NoExpeditedRequeue,
    #[error("the job asks for {asked} ports, and the cluster's MpiParams sets {ports} aside")]
    Ports { asked: u32, ports: u32 },
    #[error("`--signal=R:` needs preemption, which this cluster does not have")]
    SignalWithoutPreemption,
    #[error("a job with a memory limit must have its tasks sampled every 1 to {most} seconds")]
    Sampling { most: u32 },
    #[error("{what} is {length} bytes long, and Slurm takes at most {most}")]
    TooLong { what: &'static str, length: usize, most: usize },
    #[error("on this cluster `--extra` must test the nodes' data, as in `--extra='temp<60'`")]
    BadExtra,
    #[error("`--extra` tests the nodes' extra data, and no node has any")]
    NoNodeData,
}

/// A GRES request that contradicts itself or the site.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum GresFault {
    #[error("this cluster has no GRES named `{name}`")]
    UnknownName { name: String },
    #[error("`{text}` is not of the form name[:type][:count]")]
    Malformed { text: String },
    #[error("`{name}` is asked for both with and without a type")]
    TypedAndUntyped { name: String },
    #[error("whole GPUs and shares of one cannot be asked for together")]
    WholeAndShared,
    #[error("select/linear allows only per-node GRES")]
    UnsupportedByLinear,
    /// `option` has no meaning without `needs`. Both are sbatch options, such as `--gpus-per-task`.
    #[error("`{option}` needs {needs}")]
    Needs { option: &'static str, needs: &'static str },
    /// The counts of two options cannot both hold.
    #[error("`{option}` ({count}) does not agree with `{other}` ({other_count})")]
    Disagrees { option: &'static str, count: u64, other: &'static str, other_count: u64 },
}

/// How one class of a partition's nodes measures up to a job, on an idle cluster or as it is now.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ClassFit {
    pub class: ClassId,
    pub nodes: NodeSet,
    /// Every one; empty if these nodes can take a part of the job.
    pub shortfalls: Shortfalls,
    /// The most tasks of this job that one such node can take.
    pub tasks: u32,
}

pub type Shortfalls = SmallVec<[Shortfall; 1]>;

/// Amounts are for one node.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shortfall {
    pub resource: Resource,
    pub asked: u64,
    /// Held by other jobs.
    pub used: u64,
    pub capacity: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Resource {
    Cpus,
    /// The job's own CPUs would fit, but not those that MaxMemPerCPU makes Slurm add for its memory.
    CpusForMemory {
        memory: Memory,
        max_mem_per_cpu: u64,
    },
    /// The node has the CPUs, but not on the sockets that its GPUs are bound to.
    CpusNearGres,
    /// The node has the CPUs, but the partition's MaxCPUsPerNode or MaxCPUsPerSocket withholds them.
    CpusAllowed,
    /// The node has the CPUs, but not with as few threads or tasks a core or socket as the job wants.
    CpusAsSpread,
    Memory,
    Gres {
        name: String,
        kind: Option<String>,
    },
    TmpDisk,
    Sockets,
    CoresPerSocket,
    ThreadsPerCore,
    Features,
    /// `--exclude` names these nodes.
    Excluded,
    /// These nodes are down or drained.
    Unavailable,
}
