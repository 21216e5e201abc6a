//! Slurm's refusals: the text that follows "Batch job submission failed: ", or the command's own.

use thiserror::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Error)]
pub enum SlurmError {
    #[error("Access/permission denied")]
    AccessDenied,
    #[error("Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)")]
    AccountingPolicy,
    #[error("Task count specification invalid")]
    BadTaskCount,
    #[error("Job --batch option is invalid or not a subset of --constraint")]
    BatchConstraint,
    #[error("Job --batch option is invalid or not a subset of --constraints")]
    BatchConstraints,
    #[error("Job dependency problem")]
    Dependency,
    #[error("User's group not permitted to use this partition")]
    GroupDenied,
    #[error("Invalid account or account/partition combination specified")]
    InvalidAccount,
    #[error("Invalid job array specification")]
    InvalidArray,
    #[error("CPU count specification invalid")]
    InvalidCpuCount,
    #[error("Invalid extra constraints specification")]
    InvalidExtra,
    #[error("Invalid accounting frequency requested")]
    InvalidFrequency,
    #[error("Invalid --cpu-freq argument")]
    InvalidGovernor,
    #[error("Invalid user id")]
    InvalidUser,
    #[error("Invalid feature specification")]
    InvalidFeature,
    #[error("Invalid generic resource (gres) specification")]
    InvalidGres,
    #[error("Invalid GRES specification (with and without type identification)")]
    InvalidGresType,
    #[error("Invalid license specification")]
    InvalidLicenses,
    #[error("Memory required by task is not available")]
    InvalidMemory,
    #[error("Invalid mcs_label specified")]
    InvalidMcsLabel,
    #[error("Invalid --nice value")]
    InvalidNice,
    #[error("Node count specification invalid")]
    InvalidNodeCount,
    #[error("Invalid node name specified")]
    InvalidNodeName,
    #[error("Invalid partition name specified")]
    InvalidPartition,
    #[error("Invalid preferred feature specification")]
    InvalidPrefer,
    #[error("Invalid qos specification")]
    InvalidQos,
    #[error("Requested reservation is invalid")]
    InvalidReservation,
    #[error("Requested time limit is invalid (missing or exceeds some limit)")]
    InvalidTimeLimit,
    #[error("Invalid time-min specification (exceeds job's time or other limits)")]
    InvalidTimeMin,
    #[error("Invalid Trackable RESource (TRES) specification")]
    InvalidTres,
    #[error("MaxJobCount limit reached")]
    MaxJobCount,
    #[error("I/O error writing script/environment to file")]
    NoEnvironment,
    #[error("Job script not specified")]
    NoScript,
    #[error("Job cannot be submitted without the current working directory specified.")]
    NoWorkDir,
    #[error("No partition specified or system default partition")]
    NoDefaultPartition,
    #[error("Requested node configuration is not available")]
    NodeConfigUnavailable,
    #[error("Requested nodes not in this partition")]
    NodesNotInPartition,
    #[error("Multiple partition job request not supported when a partition is set in the association")]
    PartitionAssociation,
    #[error("Requested partition configuration not available now")]
    PartitionConfigUnavailable,
    #[error("Required partition not available (inactive or drain)")]
    PartitionNotAvailable,
    #[error("Access denied to requested reservation")]
    ReservationDenied,
    #[error("More processors requested than permitted")]
    TooManyCpus,
    #[error("Resource temporarily unavailable")]
    TryAgain,
    #[error("Pathname of a file, directory or other parameter too long")]
    TooLong,
    #[error("Requires more ports than can be reserved")]
    TooManyPorts,
    #[error("Slurmstepd step management must be enabled to use --resv-ports for job allocations")]
    NoStepManager,
    #[error("Requested operation not supported on this system")]
    NotSupported,
    #[error("Preemption is required but is disabled on this system")]
    NoPreemption,
    #[error("--uid only permitted by root user")]
    UidDenied,
    #[error("--gid only permitted by root user")]
    GidDenied,
    #[error("Requested topology configuration is not available")]
    TopologyUnavailable,
    #[error("Requested GRES option unsupported by configured SelectType plugin")]
    UnsupportedGres,
}
