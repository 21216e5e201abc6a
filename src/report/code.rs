//! The one table of diagnostic codes. A code keeps its name and its meaning from release to release.

use schemars::JsonSchema;
use serde::Serialize;

use super::Severity;

macro_rules! codes {
    ($($area:literal { $($code:ident $name:literal $severity:ident $meaning:literal;)* })*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
        pub enum Code {
            $($(#[doc = $meaning] #[serde(rename = $name)] $code,)*)*
        }

        impl Code {
            /// Every code, under the heading that the manual lists it by.
            pub const AREAS: &[(&str, &[Self])] = &[$(($area, &[$(Self::$code,)*]),)*];

            pub fn name(self) -> &'static str {
                match self { $($(Self::$code => $name,)*)* }
            }

            pub fn named(name: &str) -> Option<Self> {
                match name { $($($name => Some(Self::$code),)*)* _ => None }
            }

            /// That of a finding about the job as it will be submitted.
            pub fn severity(self) -> Severity {
                match self { $($(Self::$code => Severity::$severity,)*)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $($(Self::$code => $meaning,)*)* }
            }
        }
    };
}

codes! {
    "What sbatch refuses" {
        UnknownOption "unknown-option" Error "sbatch has no such option.";
        AmbiguousOption "ambiguous-option" Error "The abbreviation fits more than one option.";
        MissingValue "missing-value" Error "An option that needs a value has none.";
        InvalidValue "invalid-value" Error "An option has a value that it does not take.";
        InvalidDirective "invalid-directive" Error "A directive holds a word or a quote that sbatch cannot read.";
        TypographicCharacter "typographic-character" Error "A dash, quote or blank was pasted from formatted text. It is a warning where sbatch takes it.";
        EmptyScript "empty-script" Error "The script is empty.";
        NoInterpreter "no-interpreter" Error "The script does not start with `#!`.";
        ByteOrderMark "byte-order-mark" Error "A byte-order mark hides the script's `#!`.";
        NulByte "nul-byte" Error "The script holds a NUL byte, as UTF-16 does.";
        DosLineBreaks "dos-line-breaks" Error "The script's lines end in CRLF.";
        ConflictingOptions "conflicting-options" Error "Two options exclude each other.";
        MissingOption "missing-option" Error "An option needs another beside it.";
        InconsistentCounts "inconsistent-counts" Error "The counts of two options cannot both hold.";
        RequestTooLarge "request-too-large" Error "The request is beyond what sfit reads, or has more components than Slurm allows.";
    }
    "What sbatch passes over in silence" {
        DirectiveAfterCommand "directive-after-command" Warning "Directives after the first command are ignored.";
        MisspelledDirective "misspelled-directive" Warning "A line such as `# SBATCH` is a comment, and not a directive.";
        IdleDirective "idle-directive" Warning "The option works only on the command line.";
        ShellVariableInDirective "shell-variable-in-directive" Warning "Shell variables are not expanded in directives.";
        MisreadOption "misread-option" Warning "A word such as `-partition=gpu` is read as a short option and its value, or `24:00` as minutes and seconds.";
        EnvironmentOverridesScript "environment-overrides-script" Warning "An `SBATCH_*` variable overrides a directive.";
        HintFromEnvironment "hint-from-environment" Warning "A variable in the environment acts as `--hint`.";
        OptionGivenTwice "option-given-twice" Warning "Only the last of an option's values counts.";
        HintIgnored "hint-ignored" Warning "`--hint` has no effect beside another option.";
        FewerTasksThanNodes "fewer-tasks-than-nodes" Warning "The job gets only as many nodes as it has tasks.";
        MemoryWithoutUnit "memory-without-unit" Warning "A small figure with no unit is taken for MiB.";
        OptionAfterScript "option-after-script" Warning "An option after the script's name goes to the script.";
        UnknownField "unknown-field" Warning "slurmrestd ignores a key of the job.";
        PluginOption "plugin-option" Note "The option works only where the cluster has a certain plugin.";
        NotUtf8 "not-utf8" Warning "JSON cannot hold some bytes of the request, so the report's `args` or `script` differs there.";
        MissingField "missing-field" Error "slurmrestd's job lacks its environment or its working directory. Only a warning in a body without a script.";
    }
    "Partitions" {
        UnknownPartition "unknown-partition" Error "No partition has that name.";
        NoPartition "no-partition" Error "The job names no partition, and there is no default one.";
        PartitionClosed "partition-closed" Error "The partition is down, drained or inactive, or is not for this user.";
        PartitionTooSmall "partition-too-small" Error "The whole partition has fewer nodes or CPUs than the job asks for.";
        NodeLimit "node-limit" Error "The node count is outside the partition's MinNodes and MaxNodes.";
        TimeLimit "time-limit" Error "The time is over the partition's MaxTime, or `--time-min` is over the time.";
        MemoryLimit "memory-limit" Error "The memory on a node, by Slurm's estimate, is over MaxMemPerNode.";
    }
    "Names and counts" {
        BadNodeList "bad-node-list" Error "`--nodelist` or `--exclude` names nodes that do not exist or cannot be had.";
        BadConstraint "bad-constraint" Error "A constraint is malformed, or names a feature that no node has.";
        BadLicense "bad-license" Error "A licence does not exist, or there are too few of it.";
        BadGres "bad-gres" Error "A GRES does not exist, or the options for it contradict each other.";
        BadArray "bad-array" Error "The array is malformed, or beyond MaxArraySize.";
        BadCount "bad-count" Error "The counts of nodes and tasks contradict each other.";
        UnknownReservation "unknown-reservation" Error "No reservation has that name.";
        ReservationDenied "reservation-denied" Error "The reservation is for other users, groups or accounts.";
        ReservationTooSmall "reservation-too-small" Error "The job does not fit the nodes of its reservation.";
        DependencyFailed "dependency-failed" Error "A job that `--dependency` names has ended the wrong way, or is not known.";
        Deadline "deadline" Error "The job cannot end before its `--deadline`.";
    }
    "Nodes" {
        TooMuchMemory "too-much-memory" Error "No node has the memory that the job needs on one.";
        TooManyCpus "too-many-cpus" Error "No node has, or lets the job use, the CPUs that it needs on one.";
        CpusForMemory "cpus-for-memory" Error "No node has the CPUs that MaxMemPerCPU makes Slurm ask for. Slurm reports this as a CPU error.";
        NotEnoughGres "not-enough-gres" Error "No node has the GPUs or other GRES that the job needs on one.";
        NoNodeFits "no-node-fits" Error "No node has the features, disk or shape asked for, or all of them together.";
        TooFewNodes "too-few-nodes" Error "Some nodes fit, but too few to hold the whole job.";
        NoLayout "no-layout" Error "The nodes are large enough, but Slurm cannot lay the tasks out on them.";
        Topology "topology" Error "There are enough nodes, but not on the switches or in the blocks that the job must keep to.";
        ComponentsClash "components-clash" Error "The components of a heterogeneous job cannot all start at once.";
    }
    "Accounts" {
        AccountDenied "account-denied" Error "The user has no such account, or the partition does not take it.";
        QosDenied "qos-denied" Error "The QOS does not exist, is not granted, or is not taken by the partition.";
        AccountingLimit "accounting-limit" Error "The job breaks a limit of a QOS or an association.";
    }
    "Waiting" {
        Busy "busy" Note "The job fits, but not beside what is running, or not on the nodes that are up.";
        Deferred "deferred" Note "The job waits for a release, a dependency, a begin time or its reservation.";
        Reserved "reserved" Note "Maintenance or another reservation has the job's nodes, now or before its time is up.";
        DeadlineAtRisk "deadline-at-risk" Warning "The job is expected to start too late for its `--deadline`.";
        Preempts "preempts" Note "The job starts in place of others that give way to it.";
        Preemptible "preemptible" Note "Once it runs, the job may have to give way to others.";
    }
    "Silent surprises" {
        FewerCpus "fewer-cpus" Warning "The job starts with fewer CPUs than it asked for.";
        LessMemory "less-memory" Warning "The job starts with less memory than it asked for.";
        MoreNodes "more-nodes" Warning "The job is given, and billed for, more nodes than its maximum.";
        MoreCpus "more-cpus" Warning "The job is given, and billed for, more CPUs than it asked for.";
        WholeCores "whole-cores" Note "The job's CPUs are rounded up to whole cores.";
        AllMemory "all-memory" Warning "The job asks for no memory, so it takes all of each node's.";
        ArrayOverBudget "array-over-budget" Warning "What is left of a budget does not cover every task of an array.";
        MemoryJustOver "memory-just-over" Warning "The memory is a little over what some CPUs are worth, which costs more of them.";
        GresNotAllocated "gres-not-allocated" Warning "select/linear does not allocate the GRES that the job asks for.";
    }
    "Job steps" {
        StepRefused "step-refused" Warning "An srun in the script will fail.";
        StepWaits "step-waits" Warning "An srun waits for what a step in the background holds.";
        StepHangs "step-hangs" Warning "An srun waits for more than the job has, or for what the srun that runs it holds, so never starts.";
        StepMoreTasks "step-more-tasks" Warning "An srun runs its program more times than was asked for.";
    }
    "Scripts that waste their allocation" {
        NoLauncher "no-launcher" Warning "The job has several tasks, and the script starts its program without srun or mpirun. Only a note if they must be on one node.";
        NoWait "no-wait" Warning "The script ends while a step runs in the background, which kills the step.";
        TorchrunCounts "torchrun-counts" Warning "torchrun's processes or nodes do not match the job's tasks, GPUs or nodes.";
        OutputFolder "output-folder" Warning "The folder of the output file does not exist or cannot be written, so the job fails as it starts.";
    }
    "Jobs that have ended" {
        OutOfMemory "out-of-memory" Error "The job, or a step of it, was killed for using more memory than it had.";
        OutOfTime "out-of-time" Error "The job was stopped at its time limit.";
        JobFailed "job-failed" Error "The job ended with an exit status or a signal.";
        LittleUsed "little-used" Note "The job used under a quarter of its memory, its time or its CPUs.";
    }
    "The site's filters" {
        NeedsTimeLimit "needs-time-limit" Error "The plugin require_timelimit refuses a job with no `--time`, or an unlimited one.";
        CliFilterRefused "cli-filter-refused" Error "cli_filter.lua refuses the job, or sets options that the command refuses.";
        ScriptRefused "job-submit-refused" Error "The script refuses the job.";
        ScriptFailed "job-submit-failed" Error "The script raises an error, and the controller refuses the job.";
        ScriptFailedSilently "job-submit-failed-silently" Warning "The script raises an error, and the controller admits the job.";
        ScriptReturnsNothing "job-submit-returns-nothing" Note "The script returns no number, which admits the job.";
        ScriptUnknownName "job-submit-unknown-name" Note "The script assigns to a field, or returns a constant, that the controller does not have.";
        ScriptNeedsStub "job-submit-needs-stub" Warning "The script reaches outside the sandbox, so the verdict is unknown.";
        ScriptStopped "job-submit-stopped" Warning "The script runs out of time or memory, or exits, so the verdict is unknown.";
        ScriptNotLoaded "job-submit-not-loaded" Warning "The script or its stubs file does not load, so the verdict is unknown.";
    }
    "Policies" {
        PolicyRefused "policy-refused" Error "A rule of a policy stops the job.";
        PolicyWarning "policy-warning" Warning "A rule of a policy has something to say.";
    }
    "What doctor finds" {
        MemoryLedger "memory-ledger" Error "A node's allocated memory is not the sum of what its jobs hold.";
        CpuLedger "cpu-ledger" Error "A node's allocated CPUs are not those that its jobs hold.";
        GresLedger "gres-ledger" Error "A node's GRES in use are not those that its jobs hold.";
        RealMemoryUnset "real-memory-unset" Error "Nodes have no RealMemory. It is a warning where memory is not consumable.";
        DefaultUnmet "default-unmet" Error "No job that relies on a default of the partition can start.";
        DefaultMemoryTooHigh "default-memory-too-high" Warning "DefMemPerCPU for every CPU of a node is more than its memory.";
        NoDefaultMemory "no-default-memory" Warning "A job that asks for no memory takes all of a node's.";
        MemoryNotConsumable "memory-not-consumable" Warning "Jobs share nodes, and reserve no memory on them.";
        MemoryStranded "memory-stranded" Warning "MaxMemPerCPU for every CPU of a node is well below its memory.";
        MaxMemoryMixed "max-memory-mixed" Warning "The nodes of a partition differ so much that no MaxMemPerCPU suits them all.";
        UnknownKey "unknown-key" Warning "slurm.conf has a key that no modelled release of Slurm accepts.";
        NoBackfill "no-backfill" Warning "No job can pass one that waits.";
        NoTimeLimit "no-time-limit" Warning "A partition has neither DefaultTime nor MaxTime.";
        LimitsNotEnforced "limits-not-enforced" Warning "EnforcePartLimits=NO accepts jobs that never start.";
        GresTypeMissing "gres-type-missing" Error "Nodes have a GRES that GresTypes does not list.";
        GresMissing "gres-missing" Error "gres.conf has fewer of a GRES than slurm.conf.";
        GresUnused "gres-unused" Warning "gres.conf has GRES that slurm.conf does not.";
        GresConfInvalid "gres-conf-invalid" Error "A line of gres.conf has cores, files or a count that cannot be right.";
        ScriptUnused "job-submit-unused" Warning "There is a job_submit.lua that the controller does not load.";
        PartitionUnreachable "job-submit-closes-partition" Warning "The script refuses every request for a partition that sfit could think of.";
        ScriptRoutesNowhere "job-submit-routes-nowhere" Error "The script sends a job to a partition that does not exist.";
        ScriptDependsOnOrder "job-submit-depends-on-order" Warning "What the script does depends on the order of `pairs`.";
        ScriptTestNeverTrue "job-submit-test-never-true" Warning "The script compares a number with nil, or with the NO_VAL of another width.";
        ScriptRefusesUpdates "job-submit-refuses-updates" Error "The script refuses an update because of a number that the update leaves alone.";
        ScriptMisreadsMemory "job-submit-misreads-memory" Warning "The script takes `pn_min_memory` for an amount.";
        ScriptRunsUsersText "job-submit-runs-users-text" Warning "The script puts a user's text in a shell command.";
        ScriptFormatsUsersText "job-submit-formats-users-text" Warning "The script puts a user's text in the format of a message.";
        GpuSpellingMissed "job-submit-misses-gpus" Warning "The script acts on some ways of asking for a GPU, and not on others.";
        ScriptDependsOnRelease "job-submit-depends-on-release" Warning "The script treats a request differently on another release.";
    }
    "What sfit cannot tell" {
        OtherCluster "other-cluster" Warning "The job is sent to a cluster other than the site.";
        CrashesController "crashes-controller" Warning "A request like this one crashes the controller of this release.";
        HiddenFilter "hidden-filter" Warning "A filter that sfit cannot run may well change the job's fate.";
        SiteIncomplete "site-incomplete" Warning "The job seems not to fit, but the snapshot lacks what would settle that.";
    }
}
