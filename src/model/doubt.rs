//! What could change an answer, and sfit could not see or does not model. A report lists these as `unchecked`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};

use crate::request::Unseen;
use crate::site::Gap;
use crate::site::accounting::Limit;
use crate::slurm::release::Version;

/// Each displays as a phrase that completes "sfit has not checked ...".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    // The site and its release.
    #[error("{0}")]
    Site(Gap),
    #[error("how Slurm {version} differs from {nearest}")]
    ReleaseNotModelled { version: Version, nearest: Version },
    #[error("a fault that Slurm {version} has with {with}")]
    PatchFault { version: Version, with: &'static str },
    #[error("the other clusters of the federation")]
    Federation,
    #[error("dynamic nodes that may join the cluster")]
    DynamicNodes,
    #[error("the partition's dynamic nodes, which only the running cluster or a snapshot shows")]
    OnlyDynamicNodes,
    #[error("the sockets that AutoDetect finds the GPUs on: they are taken to be spread evenly")]
    GpuSockets,
    #[error("the nodes' extra data, which `--extra` tests")]
    NodeData,
    #[error("the nodes that `{0}` stands for")]
    TopologyFunction(String),

    // The request.
    #[error("{0}")]
    Request(Unseen),
    #[error("the srun on line {line}, which {why}")]
    Step { line: usize, why: StepDoubt },
    #[error("a choice of licences")]
    LicenseChoice,
    #[error("the licence `{0}`, which the accounting database holds")]
    RemoteLicense(String),

    // The site's filters.
    /// What a script was told without sfit knowing it, in the sandbox's words.
    #[error("{0}")]
    ScriptWasTold(String),
    #[error("the controller's Lua version, taken to be {0} (see `--lua`)")]
    LuaVersion(String),
    #[error(
        "the order in which `pairs` gives names on the controller, which changes what the site's script does"
    )]
    OrderOfPairs,
    #[error("what the controller's machine really answers the site's script: a stubs file answered here")]
    Stubs,

    // The choice of nodes.
    #[error("the topology plugin's choice of nodes")]
    Topology,
    #[error("where Slurm's long search for nodes ends: this is an estimate")]
    LongSearch,

    // The queue and the clock.
    #[error("which running jobs the job may preempt")]
    Preemption,
    #[error("the reservation `{0}`")]
    Reservation(String),
    #[error("reservations, which sfit cannot see or place in time")]
    LaterReservations,
    #[error("exactly which jobs share CPUs under OverSubscribe")]
    SharedCpus,
    #[error("part of the job's priority, which may put it further ahead")]
    Priority,
    #[error("the jobs ahead that backfill has not planned ({0}), which may put off the start")]
    BackfillPlan(u32),
    #[error("other users' waiting jobs, and what they use of shared limits and licences")]
    OthersJobs,
    #[error("the jobs that `--dependency` names")]
    Dependency,
    #[error("`--deadline`")]
    Deadline,
    #[error("`--begin`")]
    Begin,

    // Who submits.
    #[error("AllowGroups: the user's groups are not known")]
    Groups,
    #[error("AllocNodes: the name by which the controller knows the submitting host")]
    SubmitHost,
    #[error("whether the user may use the job's WCKey")]
    WcKey,
    #[error("whether the user is an operator or an admin")]
    AdminLevel,

    // Accounts and limits.
    #[error("accounts and their limits: no assoc.txt for this cluster")]
    NoAssociations,
    #[error("accounts and their limits: the user is not known")]
    NoUser,
    #[error("accounts and their limits: assoc.txt does not cover `{0}`")]
    UserNotCovered(String),
    #[error("accounts and their limits: users.txt gives no default account")]
    NoDefaultAccount,
    #[error("the accounts above `{0}`: assoc.txt does not name them")]
    ParentAccounts(String),
    #[error("QOS and their limits: no qos.txt")]
    NoQosTable,
    #[error("the job's QOS: qos.txt lacks it, or assoc.txt its QOS or Def QOS column")]
    JobQos,
    #[error("the partition's QOS `{0}`: qos.txt does not list it")]
    PartitionQos(String),
    #[error("limits that {file} has no column for: {}", columns.join(", "))]
    MissingColumns { file: &'static str, columns: Vec<String> },
    #[error("the limit of QOS `{0}` on billing, which is a percentage")]
    RelativeBilling(String),
    #[error("the usage threshold of the job's QOS")]
    UsageThreshold,
    #[error("how much of {limit} earlier jobs have spent{}", if *hidden { ": PrivateData hides it" } else { "" })]
    Budget { limit: Limit, hidden: bool },
}

/// What a doubt could change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stake {
    /// Whether a step runs. The job's own answer stands.
    Steps,
    /// When the job starts.
    Start,
    /// Slurm may refuse or hold a job that seems to start. It will not start one that seems not to.
    Admission,
    /// Which nodes the job gets, and so whether its tasks can be laid out on them.
    Nodes,
    /// The verdict, either way.
    Verdict,
}

impl Doubt {
    /// For a release that sfit does not know.
    pub fn of_version(version: Version) -> Option<Self> {
        let nearest = version.release().version;
        (!version.is_modelled()).then_some(Self::ReleaseNotModelled { version: version.series(), nearest })
    }

    /// Whether it is so likely to turn the verdict that the verdict is `unknown`.
    pub fn decides(&self) -> bool {
        matches!(self, Self::OnlyDynamicNodes | Self::NodeData | Self::TopologyFunction(_))
    }

    pub fn stake(&self) -> Stake {
        match self {
            Self::Step { .. } => Stake::Steps,

            Self::Preemption
            | Self::LaterReservations
            | Self::SharedCpus
            | Self::Priority
            | Self::BackfillPlan(_)
            | Self::OthersJobs
            | Self::Begin => Stake::Start,

            Self::Dependency | Self::Deadline => Stake::Admission,

            Self::Groups | Self::SubmitHost | Self::WcKey | Self::UsageThreshold | Self::Budget { .. } => {
                Stake::Admission
            }

            Self::Topology => Stake::Nodes,

            _ => Stake::Verdict,
        }
    }
}

/// Why a step is not judged. Each completes "the srun on line 3, which ...".
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum StepDoubt {
    #[error("depends on the shell")]
    Shell,
    #[error("depends on which other steps are still running")]
    Neighbours,
    #[error("has options that sfit does not model")]
    Options,
    #[error("is in a heterogeneous job")]
    Heterogeneous,
    #[error("is not in a shell script")]
    Language,
    #[error("like those after it is beyond the number that sfit follows")]
    TooMany,
}

/// In JSON a doubt is its phrase.
impl Serialize for Doubt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Doubt {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
