//! What can be varied in a request, and the names by which Lua reads each.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum KnobUnit {
    Minutes,
    Mib,
    Count,
    /// A count, perhaps after a type.
    Gpus,
    Text,
    /// The option takes no value.
    Flag,
}

/// Where a value goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Goes {
    /// After these words of the command line; and after this name in `scontrol update`, if it has one.
    Words(&'static str, &'static str),
    Command,
    UserName,
    Uid,
    Group,
    /// A line of the batch script.
    Script,
    /// The name of a variable that is set.
    Variable,
    /// An option of the job that an update is for, `running` or `interactive`.
    Queued,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Knob {
    /// A request has one setting for each slot.
    pub slot: &'static str,
    pub goes: Goes,
    pub unit: KnobUnit,
    /// Values that people really give.
    pub usual: &'static [&'static str],
    /// Fields of `job_desc`, of a policy's `job` and of a cli_filter's `options`, with blanks between.
    read_as: &'static str,
}

const fn knob(
    slot: &'static str,
    goes: Goes,
    unit: KnobUnit,
    usual: &'static [&'static str],
    read_as: &'static str,
) -> Knob {
    Knob { slot, goes, unit, usual, read_as }
}

impl Knob {
    /// Whether it is an option that takes a number.
    pub fn is_amount(&self) -> bool {
        matches!(self.goes, Words(..)) && !matches!(self.unit, Text | Flag)
    }
}

use Goes::Words;
use KnobUnit::{Count, Flag, Gpus, Mib, Minutes, Text};

/// In the order of a command line. Those that bring other options with them come first, so that these can be overridden.
#[rustfmt::skip]
pub(super) static KNOBS: &[Knob] = &[
    knob("command", Goes::Command, Text, &["salloc", "srun"], "script type command"),
    knob("user", Goes::UserName, Text, &[], "user_name user"),
    knob("uid", Goes::Uid, Count, &["0"], "user_id uid submit_uid modify_uid"),
    knob("group", Goes::Group, Text, &[], "groups"),
    knob("script", Goes::Script, Text, &[], "script"),
    knob("variable", Goes::Variable, Text, &[], "environment getenv"),
    knob("queued", Goes::Queued, Text, &[], ""),
    knob("gpus", Words("--ntasks=1 --gpus-per-task=", ""), Gpus, &["1"], "tres_per_task gpus_per_task gpus-per-task"),
    knob("gpus", Words("--sockets-per-node=1 --gpus-per-socket=", ""), Gpus, &["1"], "tres_per_socket gpus-per-socket"),
    knob("gpus", Words("--gres=gpu:", "tres_per_node=gres/gpu:"), Gpus, &["1"], "gres tres_per_node gpus_per_node gpu_type"),
    knob("gpus", Words("--gres=gpu", ""), Flag, &[""], "gres tres_per_node"),
    knob("gpus", Words("--gres=", ""), Text, &[], "gres tres_per_node"),
    knob("gpus", Words("--gpus=", ""), Gpus, &["1"], "tres_per_job gpus gpu_count asks_for_gpus"),
    knob("gpus-per-node", Words("--gpus-per-node=", ""), Gpus, &[], "gpus-per-node"),
    knob("partition", Words("--partition=", "Partition="), Text, &[], "partition"),
    knob("account", Words("--account=", "Account="), Text, &["research"], "account default_account"),
    knob("qos", Words("--qos=", "QOS="), Text, &["normal"], "qos"),
    knob("time", Words("--time=", "TimeLimit="), Minutes, &["10", "10080", "UNLIMITED"], "time_limit time"),
    knob("time-min", Words("--time-min=", "TimeMin="), Minutes, &[], "time_min time-min"),
    knob("nodes", Words("--nodes=", "NumNodes="), Count, &["2", "1-2"], "min_nodes max_nodes nodes"),
    knob("tasks", Words("--ntasks=", "NumTasks="), Count, &["4"], "num_tasks ntasks min_cpus cpus"),
    knob("tasks-per-node", Words("--ntasks-per-node=", "TasksPerNode="), Count, &["2"], "ntasks_per_node ntasks-per-node"),
    knob("tasks-per-gpu", Words("--ntasks-per-gpu=", ""), Count, &[], "ntasks_per_tres ntasks_per_gpu ntasks-per-gpu"),
    knob("tasks-per-core", Words("--ntasks-per-core=", ""), Count, &[], "ntasks_per_core ntasks-per-core"),
    knob("tasks-per-socket", Words("--ntasks-per-socket=", ""), Count, &[], "ntasks_per_socket ntasks-per-socket"),
    knob("cpus", Words("--cpus-per-task=", "CPUsPerTask="), Count, &["4"], "cpus_per_task cpus-per-task min_cpus cpus"),
    knob("cpus", Words("--cpus-per-gpu=", ""), Count, &[], "cpus_per_tres cpus_per_gpu cpus-per-gpu"),
    knob("mincpus", Words("--mincpus=", "MinCPUsNode="), Count, &[], "pn_min_cpus mincpus"),
    knob("threads", Words("--threads-per-core=", ""), Count, &[], "threads_per_core threads-per-core"),
    knob("core-spec", Words("--core-spec=", ""), Count, &[], "core_spec core-spec"),
    knob("memory", Words("--mem=", "MinMemoryNode="), Mib, &["4096", "0"], "min_mem_per_node pn_min_memory mem memory_mib"),
    knob("memory", Words("--mem-per-cpu=", "MinMemoryCPU="), Mib, &["1024"], "min_mem_per_cpu pn_min_memory mem_per_cpu mem-per-cpu"),
    knob("memory", Words("--mem-per-gpu=", ""), Mib, &[], "mem_per_tres mem_per_gpu mem-per-gpu"),
    knob("tmp", Words("--tmp=", "MinTmpDiskNode="), Mib, &[], "pn_min_tmp_disk tmp"),
    knob("sharing", Words("--exclusive", ""), Flag, &[""], "shared oversubscribe exclusive"),
    knob("sharing", Words("--exclusive=user", ""), Flag, &[], "shared oversubscribe exclusive"),
    knob("sharing", Words("--oversubscribe", ""), Flag, &[], "shared oversubscribe"),
    knob("constraint", Words("--constraint=", "features="), Text, &[], "features constraint"),
    knob("nodelist", Words("--nodelist=", "NodeList="), Text, &[], "req_nodes nodelist"),
    knob("exclude", Words("--exclude=", "ExcNodeList="), Text, &[], "exc_nodes exclude"),
    knob("licenses", Words("--licenses=", "licenses="), Text, &[], "licenses"),
    knob("reservation", Words("--reservation=", "ReservationName="), Text, &[], "reservation"),
    knob("array", Words("--array=1-", ""), Count, &["3"], "array_inx array"),
    knob("dependency", Words("--dependency=singleton", ""), Flag, &[], "dependency"),
    knob("begin", Words("--begin=now+60", ""), Flag, &[], "begin_time begin"),
    knob("hold", Words("--hold", "hold"), Flag, &[], "priority hold"),
    knob("nice", Words("--nice=", "nice="), Count, &[], "nice"),
    knob("requeue", Words("--no-requeue", ""), Flag, &[], "requeue"),
    knob("requeue", Words("--requeue", ""), Flag, &[], "requeue"),
    knob("contiguous", Words("--contiguous", ""), Flag, &[], "contiguous"),
    knob("name", Words("--job-name=", "JobName="), Text, &[], "name job_name job-name"),
    knob("comment", Words("--comment=", "comment="), Text, &[], "comment"),
    knob("wckey", Words("--wckey=", "wckey="), Text, &[], "wckey"),
    knob("mail-type", Words("--mail-type=END", ""), Flag, &[], "mail_type mail-type"),
    knob("mail-user", Words("--mail-user=", "MailUser="), Text, &[], "mail_user mail-user"),
    knob("output", Words("--output=", ""), Text, &[], "std_out output"),
    knob("error", Words("--error=", ""), Text, &[], "std_err"),
    knob("input", Words("--input=", ""), Text, &[], "std_in"),
    knob("prefer", Words("--prefer=", ""), Text, &[], "prefer"),
    knob("batch", Words("--batch=", ""), Text, &[], "batch_features"),
    knob("sockets", Words("--sockets-per-node=", ""), Count, &[], "sockets_per_node sockets-per-node"),
    knob("cores", Words("--cores-per-socket=", ""), Count, &[], "cores_per_socket cores-per-socket"),
    knob("core-spec", Words("--thread-spec=", ""), Count, &[], "thread_spec thread-spec"),
    knob("spread", Words("--spread-job", ""), Flag, &[], "bitflags spread-job"),
    knob("binding", Words("--gres-flags=enforce-binding", ""), Flag, &[], "bitflags gres-flags"),
    knob("switches", Words("--switches=1@5", ""), Flag, &[], "req_switch wait4switch switches"),
    knob("segment", Words("--segment=", ""), Count, &[], "segment_size segment"),
    knob("gpu-bind", Words("--gpu-bind=closest", ""), Flag, &[], "tres_bind gpu-bind"),
    knob("gpu-freq", Words("--gpu-freq=high", ""), Flag, &[], "tres_freq gpu-freq"),
    knob("cpu-freq", Words("--cpu-freq=low-high:OnDemand", ""), Flag, &[], "cpu_freq_min cpu_freq_max cpu_freq_gov cpu-freq"),
    knob("acctg-freq", Words("--acctg-freq=task=", ""), Count, &[], "acctg_freq acctg-freq"),
    knob("reboot", Words("--reboot", ""), Flag, &[], "reboot"),
    knob("delay-boot", Words("--delay-boot=", ""), Count, &[], "delay_boot delay-boot"),
    knob("bb", Words("--bb=", ""), Text, &[], "burst_buffer bb"),
    knob("container", Words("--container=", ""), Text, &[], "container"),
    knob("extra", Words("--extra=", ""), Text, &[], "extra"),
    knob("mcs-label", Words("--mcs-label=", ""), Text, &[], "mcs_label mcs-label"),
    knob("network", Words("--network=", ""), Text, &[], "network"),
    knob("folder", Words("--chdir=", ""), Text, &[], "work_dir chdir"),
];

/// The positions in [`KNOBS`] of those that Lua reads by this name.
pub(super) fn read_as(name: &str) -> impl Iterator<Item = usize> {
    (0..KNOBS.len())
        .filter(move |&at| !name.is_empty() && KNOBS[at].read_as.split(' ').any(|known| known == name))
}

/// A knob, by its position, turned to a value.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct KnobSetting(pub usize, pub String);

impl KnobSetting {
    pub fn of(goes: Goes, value: impl ToString) -> Option<Self> {
        Some(Self(KNOBS.iter().position(|knob| knob.goes == goes)?, value.to_string()))
    }

    /// `words` are as in the table, such as `--time=`.
    pub fn option(words: &str, value: impl ToString) -> Option<Self> {
        Some(Self(
            KNOBS.iter().position(|knob| matches!(knob.goes, Words(own, _) if own == words))?,
            value.to_string(),
        ))
    }

    /// The same option, given to the job that an update is for.
    pub fn for_queued_job(&self) -> Option<Self> {
        let Words(words, _) = self.knob().goes else { return None };
        Self::of(Goes::Queued, [words, &self.1].concat()).filter(|_| !words.contains(' '))
    }

    pub fn knob(&self) -> &'static Knob {
        &KNOBS[self.0]
    }
}
