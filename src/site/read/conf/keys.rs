//! The keys that some release of Slurm has. It does not start with any other.

use crate::site::Problem;
use crate::site::read::pair::Pair;
use crate::slurm::spelling;

/// Those of one kind of line, each list with blanks between its keys.
pub struct Keys {
    /// The ones that bear most on admission: to pass over a slip in one would drop a limit.
    vital: &'static str,
    others: &'static str,
}

pub const CLUSTER: Keys = Keys {
    vital: "AccountingStorageEnforce AccountingStorageTRES AccountingStorageType CliFilterPlugins \
        DefCpuPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode DownNodes EnforcePartLimits GresTypes \
        JobSubmitPlugins Licenses MaxArraySize MaxMemPerCPU MaxMemPerNode MaxTasksPerNode NodeName \
        NodeSet PartitionName SchedulerParameters SchedulerType SelectType SelectTypeParameters",
    others: "AccountingStorageBackupHost AccountingStorageExternalHost AccountingStorageHost \
        AccountingStorageLoc AccountingStorageParameters AccountingStoragePass AccountingStoragePort \
        AccountingStorageUser AccountingStoreFlags AccountingStoreJobComment AcctGatherEnergyType \
        AcctGatherFilesystemType AcctGatherInfinibandType AcctGatherInterconnectType \
        AcctGatherNodeFreq AcctGatherProfileType AllowSpecResourcesUsage AuthAltParameters \
        AuthAltTypes AuthInfo AuthType BackupAddr BackupController BatchStartTimeout BcastExclude \
        BcastParameters BurstBufferParameters BurstBufferType CacheGroups CertgenParameters \
        CertgenType CertmgrParameters CertmgrType CheckpointType ChosLoc CliFilterParameters \
        ClusterName CommunicationParameters CompleteWait ControlAddr ControlMachine CoreSpecPlugin \
        CpuFreqDef CpuFreqGovernors CredType CryptoType DataParserParameters DebugFlags \
        DefaultStorageHost DefaultStorageLoc DefaultStoragePass DefaultStoragePort DefaultStorageType \
        DefaultStorageUser DependencyParameters DisableRootJobs EioTimeout Epilog EpilogMsgTime \
        EpilogSlurmctld EpilogTimeout ExtSensorsFreq ExtSensorsType FairShareDampeningFactor \
        FastSchedule FederationParameters FirstJobId FrontendName GetEnvTimeout GpuFreqDef \
        GroupUpdateForce GroupUpdateTime HashPlugin HealthCheckInterval HealthCheckNodeState \
        HealthCheckProgram HealthCheckTimeout HttpParserType InactiveLimit InteractiveStepOptions \
        JobAcctGatherFrequency JobAcctGatherParams JobAcctGatherType JobCheckpointDir JobCompHost \
        JobCompLoc JobCompParams JobCompPass JobCompPassScript JobCompPort JobCompType JobCompUser \
        JobContainerType JobCredentialPrivateKey JobCredentialPublicCertificate JobFileAppend \
        JobRequeue KeepAliveTime KillOnBadExit KillWait LaunchParameters LaunchType Layouts \
        LicenseParameters LogTimeFormat MailDomain MailProg MaxBatchRequeue MaxDBDMsgs MaxJobCount \
        MaxJobId MaxNodeCount MaxStepCount MCSParameters MCSPlugin MemLimitEnforce MessageTimeout \
        MetricsAuthUsers MetricsParameters MetricsType MinJobAge MpiDefault MpiParams \
        MsgAggregationParams NamespaceType NodeFeaturesPlugins OverTimeLimit PluginDir PlugStackConfig \
        PowerAction PowerParameters PowerPlugin PreemptExemptTime PreemptMode PreemptParameters \
        PreemptType PrEpParameters PrEpPlugins PriorityCalcPeriod PriorityDecayHalfLife \
        PriorityFavorSmall PriorityFlags PriorityMaxAge PriorityParameters \
        PrioritySiteFactorParameters PrioritySiteFactorPlugin PriorityType PriorityUsageResetPeriod \
        PriorityWeightAge PriorityWeightAssoc PriorityWeightFairshare PriorityWeightJobSize \
        PriorityWeightPartition PriorityWeightQOS PriorityWeightTRES PrivateData ProctrackType Prolog \
        PrologEpilogTimeout PrologFlags PrologSlurmctld PrologTimeout PropagatePrioProcess \
        PropagateResourceLimits PropagateResourceLimitsExcept RebootProgram ReconfigFlags RequeueExit \
        RequeueExitHold ResumeFailProgram ResumeProgram ResumeRate ResumeTimeout ResvEpilog \
        ResvOverRun ResvProlog ReturnToService RoutePlugin SallocDefaultCommand SbcastParameters \
        SchedulerAuth SchedulerPort SchedulerRootFilter SchedulerTimeSlice ScronParameters \
        SlurmctldAddr SlurmctldDebug SlurmctldHost SlurmctldHttpAuthParameters SlurmctldLogFile \
        SlurmctldParameters SlurmctldPidFile SlurmctldPlugstack SlurmctldPort SlurmctldPrimaryOffProg \
        SlurmctldPrimaryOnProg SlurmctldSyslogDebug SlurmctldTimeout SlurmdDebug \
        SlurmdHttpAuthParameters SlurmdLogFile SlurmdParameters SlurmdPidFile SlurmdPlugstack \
        SlurmdPort SlurmdSpoolDir SlurmdSyslogDebug SlurmdTimeout SlurmdUser SlurmSchedLogFile \
        SlurmSchedLogLevel SlurmUser SrunEpilog SrunPortRange SrunProlog StateSaveLocation \
        SuspendExcNodes SuspendExcParts SuspendExcStates SuspendProgram SuspendRate SuspendTime \
        SuspendTimeout SwitchParameters SwitchType TaskEpilog TaskPlugin TaskPluginParam TaskProlog \
        TCPTimeout TLSParameters TLSType TmpFS TopologyParam TopologyPlugin TrackWCKey TreeWidth \
        UnkillableStepProgram UnkillableStepTimeout UrlParserType UsePAM VSizeFactor WaitTime \
        X11Parameters",
};

pub const NODE: Keys = Keys {
    vital: "Boards CoreSpecCount CoresPerSocket CPUs CpuSpecList Feature Features Gres MemSpecLimit \
        RealMemory Sockets SocketsPerBoard ThreadsPerCore TmpDisk Weight",
    others: "BcastAddr CpuBind GresConf NodeAddr NodeHostname Parameters Port Procs Reason \
        RestrictedCoresPerGPU State SuspendTime Topology TRESWeights",
};

pub const PARTITION: Keys = Keys {
    vital: "AllowAccounts AllowGroups AllowQos Default DefaultTime DefCpuPerGPU DefMemPerCPU DefMemPerGPU \
        DefMemPerNode DenyAccounts DenyQos MaxCPUsPerNode MaxCPUsPerSocket MaxMemPerCPU MaxMemPerNode \
        MaxNodes MaxTime MinNodes Nodes OverSubscribe PriorityTier SelectTypeParameters \
        TRESBillingWeights",
    others: "AllocNodes Alternate CpuBind DisableRootJobs Exclusive ExclusiveTopo ExclusiveUser GraceTime \
        Hidden LLN OverTimeLimit PowerDownOnIdle PreemptMode Priority PriorityJobFactor QOS ReqResv \
        ResumeTimeout RootOnly Shared State SuspendTime SuspendTimeout Topology",
};

pub const NODE_SET: Keys = Keys { vital: "Feature Nodes", others: "" };

pub const DOWN_NODES: Keys = Keys { vital: "State", others: "Reason" };

/// topology.conf, and what scontrol shows of it.
pub const TOPOLOGY: Keys = Keys {
    vital: "BlockName BlockSizes Nodes Switches SwitchName",
    others: "AggregatedBlock BlockIndex BlockSize Level LinkSpeed RingName",
};

pub const HELPERS: Keys = Keys {
    vital: "Feature MutuallyExclusive NodeName",
    others: "AllowUserBoot BootTime ExecTime Flags Helper",
};

impl Keys {
    fn all(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.vital.split_ascii_whitespace().chain(self.others.split_ascii_whitespace())
    }

    /// Whether Slurm has this key. One letter away from a vital key is a slip; any other may be of a later release.
    pub fn has(&self, pair: Pair) -> Result<bool, Problem> {
        // Nearly every file spells its keys as the manual does, and this is much the quicker search.
        let is_whole = |at: usize| {
            let (before, after) = (&self.others[..at], &self.others[at + pair.key.len()..]);
            (before.is_empty() || before.ends_with(' ')) && (after.is_empty() || after.starts_with(' '))
        };
        let mut found = memchr::memmem::find_iter(self.others.as_bytes(), pair.key);
        if found.any(is_whole) || self.all().any(|key| pair.is(key)) {
            return Ok(true);
        }
        let typed = pair.lower_key();
        let is_slip = |key: &&str| {
            key.len().abs_diff(typed.len()) <= 1 && {
                let key = key.to_ascii_lowercase();
                key.chars().next() == typed.chars().next() && strsim::osa_distance(&key, &typed) == 1
            }
        };
        match self.vital.split(' ').find(is_slip) {
            Some(meant) => Err(Problem::MisspeltKey { key: pair.key.into(), meant }),
            None => Ok(false),
        }
    }

    pub fn is_vital(&self, pair: Pair) -> bool {
        self.vital.split_ascii_whitespace().any(|key| pair.is(key))
    }

    pub fn nearest(&self, key: &str) -> Option<&'static str> {
        spelling::nearest(key, self.all())
    }
}
