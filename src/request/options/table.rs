//! The one table of the options of sbatch, salloc and srun.

use crate::request::Command;
use crate::slurm::release::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// A value, but only in the same word.
    Maybe,
    Value,
}

/// Whether the components of a heterogeneous job each have their own value, or pass it on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Own,
    Shared,
}

const BATCH: u8 = 1 << Command::Sbatch as u8;
const ALLOC: u8 = 1 << Command::Salloc as u8;
const RUN: u8 = 1 << Command::Srun as u8;
const ALL: u8 = BATCH | ALLOC | RUN;

pub struct OptionRow {
    pub option: Opt,
    pub long: &'static str,
    pub short: Option<char>,
    pub takes: Takes,
    /// A bit for each [`Command`] that has it.
    pub commands: u8,
    pub scope: Scope,
    /// The later prevails. `*` stands for `SBATCH`, `SALLOC` or, for srun, `SLURM`.
    pub variables: &'static [&'static str],
    /// The versions that have it.
    pub span: Span,
}

macro_rules! options {
    (@short _) => { None };
    (@short $letter:literal) => { Some($letter) };
    ($($option:ident $long:literal $short:tt $takes:ident [$commands:expr] $scope:ident
        [$($variable:literal)*] $(since $since:literal)? $(until $until:literal)?;)*) => {
        /// An option, whichever of its names it was given by.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Opt { $($option,)* }

        pub const ROWS: &[OptionRow] = &[$(OptionRow {
            option: Opt::$option,
            long: $long,
            short: options!(@short $short),
            takes: Takes::$takes,
            commands: $commands,
            scope: Scope::$scope,
            variables: &[$($variable),*],
            span: Span::new(concat!($($since,)? ".." $(, $until)?)),
        },)*];

        /// The first option with this long name. srun's `--wait` is the only one to share its name.
        #[allow(unreachable_patterns)]
        pub fn with_name(name: &str) -> Option<Opt> {
            match name { $($long => Some(Opt::$option),)* _ => None }
        }

        /// The option that lists this variable, spelt as in the table.
        pub fn with_variable(name: &str) -> Option<Opt> {
            match name { $($($variable => Some(Opt::$option),)*)* _ => None }
        }
    };
}

options! {
    // What the job asks for: everything down to `Clusters`.
    Partition "partition" 'p' Value [ALL] Own ["*_PARTITION"];
    Time "time" 't' Value [ALL] Shared ["*_TIMELIMIT"];
    Nodes "nodes" 'N' Value [ALL] Own ["SLURM_JOB_NUM_NODES"];
    Ntasks "ntasks" 'n' Value [ALL] Own ["SLURM_NPROCS" "SLURM_NTASKS"];
    CpusPerTask "cpus-per-task" 'c' Value [ALL] Own ["SRUN_CPUS_PER_TASK" "SLURM_CPUS_PER_TASK"];
    Mem "mem" _ Value [ALL] Shared ["*_MEM_PER_NODE"];
    MemPerCpu "mem-per-cpu" _ Value [ALL] Own ["*_MEM_PER_CPU"];
    NtasksPerNode "ntasks-per-node" _ Value [ALL] Own ["SLURM_NTASKS_PER_NODE"];
    Gres "gres" _ Value [ALL] Own ["*_GRES"];
    Gpus "gpus" 'G' Value [ALL] Own ["*_GPUS"];
    GpusPerNode "gpus-per-node" _ Value [ALL] Own ["*_GPUS_PER_NODE"];
    GpusPerTask "gpus-per-task" _ Value [ALL] Own ["*_GPUS_PER_TASK"];
    GpusPerSocket "gpus-per-socket" _ Value [ALL] Own ["*_GPUS_PER_SOCKET"];
    MemPerGpu "mem-per-gpu" _ Value [ALL] Own ["*_MEM_PER_GPU"];
    CpusPerGpu "cpus-per-gpu" _ Value [ALL] Own ["*_CPUS_PER_GPU"];
    NtasksPerGpu "ntasks-per-gpu" _ Value [ALL] Own ["SLURM_NTASKS_PER_GPU"];
    NtasksPerTres "ntasks-per-tres" _ Value [ALL] Own ["SLURM_NTASKS_PER_TRES"];
    NtasksPerCore "ntasks-per-core" _ Value [ALL] Own ["SLURM_NTASKS_PER_CORE"];
    NtasksPerSocket "ntasks-per-socket" _ Value [ALL] Own [];
    TresPerTask "tres-per-task" _ Value [ALL] Own ["*_TRES_PER_TASK"] since "23.02";
    GresFlags "gres-flags" _ Value [ALL] Own ["*_GRES_FLAGS"];
    Mincpus "mincpus" _ Value [ALL] Own [];
    Account "account" 'A' Value [ALL] Shared ["*_ACCOUNT"];
    Qos "qos" 'q' Value [ALL] Shared ["*_QOS"];
    Reservation "reservation" _ Value [ALL] Shared ["*_RESERVATION"];
    Constraint "constraint" 'C' Value [ALL] Own ["*_CONSTRAINT"];
    Prefer "prefer" _ Value [ALL] Shared [];
    Exclusive "exclusive" _ Maybe [ALL] Own ["*_EXCLUSIVE"];
    Oversubscribe "oversubscribe" 's' Nothing [ALL] Own [];
    Overcommit "overcommit" 'O' Nothing [ALL] Own ["*_OVERCOMMIT"];
    Hint "hint" _ Value [ALL] Own ["SLURM_HINT" "SBATCH_HINT" "SALLOC_HINT"];
    ThreadsPerCore "threads-per-core" _ Value [ALL] Own ["*_THREADS_PER_CORE"];
    CoresPerSocket "cores-per-socket" _ Value [ALL] Own ["SLURM_NCORES_PER_SOCKET"];
    SocketsPerNode "sockets-per-node" _ Value [ALL] Own ["SLURM_NSOCKETS_PER_NODE"];
    ExtraNodeInfo "extra-node-info" 'B' Value [ALL] Own [];
    CoreSpec "core-spec" 'S' Value [ALL] Own ["*_CORE_SPEC"];
    ThreadSpec "thread-spec" _ Value [ALL] Own ["*_THREAD_SPEC"];
    Distribution "distribution" 'm' Value [ALL] Own ["SBATCH_DISTRIBUTION" "SLURM_DISTRIBUTION"];
    Nodelist "nodelist" 'w' Value [ALL] Own [];
    Nodefile "nodefile" 'F' Value [ALL] Own [];
    Exclude "exclude" 'x' Value [ALL] Shared [];
    Contiguous "contiguous" _ Nothing [ALL] Own [];
    SpreadJob "spread-job" _ Nothing [ALL] Own ["*_SPREAD_JOB"];
    UseMinNodes "use-min-nodes" _ Nothing [ALL] Own ["*_USE_MIN_NODES"];
    Tmp "tmp" _ Value [ALL] Own [];
    Licenses "licenses" 'L' Value [ALL] Own [];
    Resources "resources" _ Value [ALL] Own [] since "25.11";
    TimeMin "time-min" _ Value [ALL] Shared [];
    Array "array" 'a' Value [BATCH] Shared ["SBATCH_ARRAY_INX"];
    Dependency "dependency" 'd' Value [ALL] Shared ["SLURM_DEPENDENCY"];
    Begin "begin" 'b' Value [ALL] Shared [];
    Deadline "deadline" _ Value [ALL] Shared [];
    Hold "hold" 'H' Nothing [ALL] Shared [];
    Clusters "clusters" 'M' Value [ALL] Shared ["SBATCH_CLUSTERS" "SALLOC_CLUSTERS" "SLURM_CLUSTERS"];

    // What does not bear on resources.
    AcctgFreq "acctg-freq" _ Value [ALL] Shared ["*_ACCTG_FREQ"];
    Autocomplete "autocomplete" _ Value [ALL] Shared [] since "23.02";
    Batch "batch" _ Value [BATCH] Shared ["SBATCH_BATCH"];
    Bb "bb" _ Value [ALL] Own ["*_BURST_BUFFER"];
    Bbf "bbf" _ Value [ALL] Shared [];
    Chdir "chdir" 'D' Value [ALL] Shared ["SLURM_REMOTE_CWD" "SLURM_WORKING_DIR"];
    ClusterConstraint "cluster-constraint" _ Value [ALL] Shared ["*_CLUSTER_CONSTRAINT"];
    Comment "comment" _ Value [ALL] Shared [];
    ConsolidateSegments "consolidate-segments" _ Nothing [ALL] Own ["*_CONSOLIDATE_SEGMENTS"] since "25.11";
    Container "container" _ Value [ALL] Shared ["SBATCH_CONTAINER" "SALLOC_CONTAINER" "SRUN_CONTAINER"];
    ContainerId "container-id" _ Value [ALL] Shared ["SBATCH_CONTAINER_ID" "SALLOC_CONTAINER_ID" "SRUN_CONTAINER_ID"] since "23.02";
    ContainerType "container-type" _ Value [ALL] Shared ["SBATCH_CONTAINER_TYPE" "SALLOC_CONTAINER_TYPE" "SRUN_CONTAINER_TYPE"] since "26.05";
    Context "context" _ Value [ALL] Shared [];
    CpuFreq "cpu-freq" _ Value [ALL] Own ["*_CPU_FREQ_REQ"];
    DelayBoot "delay-boot" _ Value [ALL] Shared ["*_DELAY_BOOT"];
    Error "error" 'e' Value [BATCH|RUN] Shared ["SBATCH_ERROR" "SLURM_STDERRMODE" "SRUN_ERROR"];
    Export "export" _ Value [BATCH|RUN] Shared ["SBATCH_EXPORT" "SLURM_EXPORT_ENV" "SRUN_EXPORT_ENV"];
    ExportFile "export-file" _ Value [BATCH] Shared [];
    External "external" _ Nothing [BATCH] Own [] since "25.05";
    Extra "extra" _ Value [ALL] Shared [] since "23.02";
    GetUserEnv "get-user-env" _ Nothing [BATCH] Shared ["SBATCH_GET_USER_ENV"];
    Gid "gid" _ Value [BATCH] Shared [];
    GpuBind "gpu-bind" _ Value [ALL] Own ["*_GPU_BIND"];
    GpuFreq "gpu-freq" _ Value [ALL] Own ["*_GPU_FREQ"];
    Help "help" 'h' Nothing [ALL] Shared [];
    IgnorePbs "ignore-pbs" _ Nothing [BATCH] Shared ["SBATCH_IGNORE_PBS"];
    Input "input" 'i' Value [BATCH|RUN] Shared ["SBATCH_INPUT" "SLURM_STDINMODE" "SRUN_INPUT"];
    JobName "job-name" 'J' Value [ALL] Shared ["SBATCH_JOB_NAME" "SLURM_JOB_NAME"];
    KillOnInvalidDep "kill-on-invalid-dep" _ Value [BATCH] Shared [];
    MailType "mail-type" _ Value [ALL] Own [];
    MailUser "mail-user" _ Value [ALL] Own [];
    McsLabel "mcs-label" _ Value [ALL] Shared [];
    MemBind "mem-bind" _ Value [ALL] Own ["*_MEM_BIND"];
    MemUpdate "mem-update" _ Value [ALL] Shared [] since "26.05";
    Network "network" _ Value [ALL] Own ["*_NETWORK"];
    Nice "nice" _ Maybe [ALL] Shared [];
    NoKill "no-kill" 'k' Maybe [ALL] Shared ["*_NO_KILL"];
    NoRequeue "no-requeue" _ Nothing [BATCH] Shared ["SBATCH_NO_REQUEUE"];
    OomKillStep "oom-kill-step" _ Maybe [ALL] Shared ["SLURM_OOM_KILL_STEP"] since "24.11";
    OpenMode "open-mode" _ Value [BATCH|RUN] Shared ["SBATCH_OPEN_MODE" "SLURM_OPEN_MODE"];
    Output "output" 'o' Value [BATCH|RUN] Shared ["SBATCH_OUTPUT" "SLURM_STDOUTMODE" "SRUN_OUTPUT"];
    Parsable "parsable" _ Nothing [BATCH|RUN] Shared [];
    Power "power" _ Value [ALL] Own ["*_POWER"] until "24.05";
    Priority "priority" _ Value [ALL] Shared [];
    Profile "profile" _ Value [ALL] Shared ["*_PROFILE"];
    Propagate "propagate" _ Maybe [BATCH|RUN] Shared [];
    Quiet "quiet" 'Q' Nothing [ALL] Shared [];
    Reboot "reboot" _ Nothing [ALL] Shared [];
    Requeue "requeue" _ Maybe [BATCH] Shared ["SBATCH_REQUEUE"];
    ResvPorts "resv-ports" _ Maybe [ALL] Own ["SLURM_RESV_PORTS"];
    Segment "segment" _ Value [ALL] Own ["SBATCH_SEGMENT_SIZE" "SALLOC_SEGMENT_SIZE" "SRUN_SEGMENT_SIZE"] since "24.05";
    Signal "signal" _ Value [ALL] Shared ["*_SIGNAL"];
    SpreadSegments "spread-segments" _ Nothing [ALL] Own ["*_SPREAD_SEGMENTS"] since "25.11";
    Stepmgr "stepmgr" _ Nothing [ALL] Shared [] since "24.05";
    Switches "switches" _ Value [ALL] Own ["*_REQ_SWITCH"];
    TestOnly "test-only" _ Nothing [BATCH|RUN] Shared [];
    TresBind "tres-bind" _ Value [ALL] Own ["*_TRES_BIND"] since "23.11";
    Uid "uid" _ Value [BATCH] Shared [];
    Usage "usage" _ Nothing [ALL] Shared [];
    Verbose "verbose" 'v' Nothing [ALL] Shared ["*_DEBUG"];
    Version "version" 'V' Nothing [ALL] Shared [];
    Wait "wait" 'W' Nothing [BATCH] Shared ["SBATCH_WAIT"];
    WaitAllNodes "wait-all-nodes" _ Value [BATCH|ALLOC] Shared ["SBATCH_WAIT_ALL_NODES" "SALLOC_WAIT_ALL_NODES"];
    Wckey "wckey" _ Value [ALL] Shared ["*_WCKEY"];
    Wrap "wrap" _ Value [BATCH] Shared [];

    // Only salloc and srun.
    AccelBind "accel-bind" _ Value [RUN] Own [];
    Async "async" _ Nothing [RUN] Shared [] since "26.05";
    Bcast "bcast" _ Maybe [RUN] Own ["SLURM_BCAST"];
    BcastExclude "bcast-exclude" _ Value [RUN] Own ["SLURM_BCAST_EXCLUDE"];
    Bell "bell" _ Nothing [ALLOC] Shared ["SALLOC_BELL"];
    Compress "compress" _ Maybe [RUN] Own ["SLURM_COMPRESS"];
    CpuBind "cpu-bind" _ Value [RUN] Own ["SLURM_CPU_BIND"];
    DebuggerTest "debugger-test" _ Nothing [RUN] Shared [];
    DisableStatus "disable-status" 'X' Nothing [RUN] Shared ["SLURM_DISABLE_STATUS"];
    Epilog "epilog" _ Value [RUN] Shared ["SLURM_EPILOG"];
    Exact "exact" _ Nothing [RUN] Shared ["SLURM_EXACT"];
    ExternalLauncher "external-launcher" _ Maybe [RUN] Shared ["SLURM_EXTERNAL_LAUNCHER"] since "23.11";
    HetGroup "het-group" _ Value [RUN] Shared [];
    IgnoreSignals "ignore-signals" _ Value [RUN] Own [] since "26.05";
    Immediate "immediate" 'I' Maybe [ALLOC|RUN] Shared ["SALLOC_IMMEDIATE"];
    Interactive "interactive" _ Nothing [RUN] Shared [];
    Jobid "jobid" _ Value [RUN] Shared ["SLURM_JOB_ID"];
    KillCommand "kill-command" 'K' Maybe [ALLOC] Shared ["SALLOC_KILL_CMD"];
    KillOnBadExit "kill-on-bad-exit" 'K' Maybe [RUN] Shared ["SLURM_KILL_BAD_EXIT"];
    Label "label" 'l' Nothing [RUN] Shared ["SLURM_LABELIO"];
    Mpi "mpi" _ Value [RUN] Shared ["SLURM_MPI_TYPE"];
    MsgTimeout "msg-timeout" _ Value [RUN] Shared [];
    MultiProg "multi-prog" _ Nothing [RUN] Shared ["SLURM_SRUN_MULTI"];
    NoAllocate "no-allocate" 'Z' Nothing [RUN] Shared [];
    NoBell "no-bell" _ Nothing [ALLOC] Shared ["SALLOC_NO_BELL"];
    NoShell "no-shell" _ Nothing [ALLOC] Shared [];
    Overlap "overlap" _ Maybe [RUN] Shared ["SLURM_OVERLAP"];
    PreserveEnv "preserve-env" 'E' Nothing [RUN] Shared [];
    Prolog "prolog" _ Value [RUN] Shared ["SLURM_PROLOG"];
    Pty "pty" _ Maybe [RUN] Shared [];
    QuitOnInterrupt "quit-on-interrupt" _ Nothing [RUN] Shared [];
    Relative "relative" 'r' Value [RUN] Own [];
    SendLibs "send-libs" _ Maybe [RUN] Own ["SLURM_SEND_LIBS"];
    SlurmdDebug "slurmd-debug" _ Value [RUN] Shared ["SLURMD_DEBUG"];
    TaskEpilog "task-epilog" _ Value [RUN] Shared ["SLURM_TASK_EPILOG"];
    TaskProlog "task-prolog" _ Value [RUN] Shared ["SLURM_TASK_PROLOG"];
    Threads "threads" 'T' Value [RUN] Shared ["SLURM_THREADS"];
    Treewidth "treewidth" _ Value [RUN] Shared [] since "23.11";
    Unbuffered "unbuffered" 'u' Nothing [RUN] Shared ["SLURM_UNBUFFEREDIO"];
    WaitAfterExit "wait" 'W' Value [RUN] Shared ["SLURM_WAIT"];
    WaitForChildren "wait-for-children" _ Nothing [RUN] Shared [] since "25.05";
    Whole "whole" _ Nothing [RUN] Shared [];
    X11 "x11" _ Maybe [ALLOC|RUN] Shared [];
}

/// Options that were once not as their rows say: when, what they took, and which commands had them.
pub const EARLIER_FORMS: [(Opt, Span, Takes, u8); 8] = [
    (Opt::Uid, Span::new("..23.02"), Takes::Value, ALL),
    (Opt::Gid, Span::new("..23.02"), Takes::Value, ALL),
    (Opt::ResvPorts, Span::new("..24.05"), Takes::Maybe, RUN),
    (Opt::ExternalLauncher, Span::new("..24.05"), Takes::Nothing, RUN),
    (Opt::GetUserEnv, Span::new("..24.11"), Takes::Maybe, BATCH | ALLOC),
    (Opt::GetUserEnv, Span::new("24.11..25.05"), Takes::Maybe, BATCH),
    (Opt::Requeue, Span::new("..25.11"), Takes::Nothing, BATCH),
    (Opt::Parsable, Span::new("..26.05"), Takes::Nothing, BATCH),
];

/// Variables that came later than their options.
pub const LATER_VARIABLES: [(&str, Span); 4] = [
    ("SBATCH_TRES_PER_TASK", Span::new("23.11..")),
    ("SALLOC_TRES_PER_TASK", Span::new("23.11..")),
    ("SBATCH_SEGMENT_SIZE", Span::new("25.05.1..")),
    ("SALLOC_SEGMENT_SIZE", Span::new("25.05..")),
];

pub const OTHER_NAMES: [(&str, Opt); 4] = [
    ("cluster", Opt::Clusters),
    ("cpu_bind", Opt::CpuBind),
    ("pack-group", Opt::HetGroup),
    ("tasks-per-node", Opt::NtasksPerNode),
];
