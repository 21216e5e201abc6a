//! The fields of `job`. Each has the name of sbatch's option.

use std::borrow::Cow;

use mlua::Value;

use super::plain::Plain;
use super::{PolicyField, describe};
use crate::job::{Edit, JobDesc, Memory, Sharing, TimeLimit, User};
use crate::model::Per;
use crate::predict::{Job, Prediction};
use crate::request::{Command, Opt};
use crate::rules::Shape;
use crate::slurm::tres;

/// sbatch reads counts as signed 32-bit numbers.
const LARGEST_COUNT: u64 = i32::MAX as u64;
const LARGEST_NICE: u64 = LARGEST_COUNT - 2;

pub(in crate::policy) struct JobView<'a> {
    /// After the site's filter, and with the rule's assignments so far.
    pub desc: &'a JobDesc,
    pub user: &'a User,
    /// Says which of two options for the same thing the user chose.
    pub job: &'a Job,
    /// Asked only when it is needed, since it may take a new prediction.
    pub predict: Box<dyn Fn() -> Cow<'a, Prediction> + 'a>,
}

type JobGetter = fn(&JobView) -> Plain;

/// What can be assigned, and the edits that it makes. `None` unsets.
#[derive(Clone, Copy)]
pub(in crate::policy) enum Write {
    No,
    Flag(fn(bool) -> Edit),
    Text(fn(&JobView, Option<String>) -> Vec<Edit>),
    Count(fn(&JobView, Option<u32>) -> Vec<Edit>),
    Mib(fn(Option<u64>) -> Edit),
    Minutes(fn(Option<TimeLimit>) -> Edit),
    Nice,
}

pub(in crate::policy) struct OptionAccess {
    pub read: JobGetter,
    pub write: Write,
}

pub(in crate::policy) type JobField = PolicyField<OptionAccess>;

const fn field(name: &'static str, read: JobGetter, write: Write, about: &'static str) -> JobField {
    let kind = match write {
        Write::Flag(_) => "boolean",
        Write::No | Write::Text(_) => "string?",
        Write::Count(_) | Write::Mib(_) | Write::Nice => "integer?",
        Write::Minutes(_) => "number?",
    };
    PolicyField { name, kind, about, access: OptionAccess { read, write } }
}

const fn read_only(name: &'static str, kind: &'static str, read: JobGetter, about: &'static str) -> JobField {
    PolicyField { kind, ..field(name, read, Write::No, about) }
}

use crate::site::HeldGres;
use Write::{Count, Flag, Mib, Minutes, Text};

#[rustfmt::skip]
pub(in crate::policy) static JOB: &[JobField] = &[
    field("partition", |it| it.desc.partition.clone().into(), Text(|_, to| vec![Edit::Partition(to)]),
        "One name, or several with commas"),
    field("account", |it| it.desc.account.clone().into(), Text(|_, to| vec![Edit::Account(to)]), "The account"),
    field("qos", |it| it.desc.qos.clone().into(), Text(|_, to| vec![Edit::Qos(to)]), "The QOS"),
    field("time", |it| it.desc.time_limit.into(), Minutes(Edit::Time), "Minutes; `math.huge` is unlimited"),
    field("time_min", |it| it.desc.time_min.into(), Minutes(Edit::TimeMin), "Minutes"),
    field("nodes", |it| it.shape().min_nodes.into(), Count(|_, to| vec![Edit::Nodes(to.zip(to))]),
        "The least of `--nodes`. Assigning it asks for exactly so many"),
    field("max_nodes", |it| it.shape().max_nodes.into(), Count(max_nodes),
        "The most of `--nodes`. Unsetting it unsets `nodes` too"),
    field("ntasks", |it| it.shape().tasks.into(), Count(|_, to| vec![Edit::Tasks(to)]), "Tasks in all"),
    field("ntasks_per_node", |it| it.shape().tasks_per_node.into(), Count(|_, to| vec![Edit::TasksPerNode(to)]),
        "Tasks on each node"),
    field("ntasks_per_gpu", |it| it.shape().tasks_per_gpu.into(), Count(|_, to| vec![Edit::TasksPerGpu(to)]),
        "Tasks for each GPU"),
    field("cpus_per_task", |it| it.shape().cpus_per_task.into(), Count(|_, to| vec![Edit::CpusPerTask(to)]),
        "CPUs for each task"),
    field("cpus_per_gpu", |it| it.shape().cpus_per_gpu.into(), Count(|_, to| vec![Edit::CpusPerGpu(to)]),
        "CPUs for each GPU"),
    field("mincpus", |it| it.desc.min_cpus_per_node().into(), Count(|_, to| vec![Edit::MinCpusPerNode(to)]),
        "The least CPUs on each node, if that is more than one task has"),
    field("mem", |it| it.desc.pn_min_memory.and_then(Memory::per_node).into(), Mib(|to| Edit::Memory(to.map(Memory::PerNode))),
        "MiB on each node; 0 is all of it. Assigning one of the three `mem` fields unsets the others"),
    field("mem_per_cpu", |it| it.desc.pn_min_memory.and_then(Memory::per_cpu).into(), Mib(|to| Edit::Memory(to.map(Memory::PerCpu))),
        "MiB for each CPU"),
    field("mem_per_gpu", |it| it.shape().memory_per_gpu.into(), Mib(|to| to.map_or(Edit::Memory(None), Edit::MemoryPerGpu)),
        "MiB for each GPU"),
    field("gpus", |it| it.shape().gpus_per(Per::Job).into(), Count(|it, to| vec![Edit::Gpus(it.typed(to))]),
        "GPUs in all"),
    field("gpus_per_node", |it| it.shape().gpus_per(Per::Node).into(),
        Count(|it, to| it.on_each_node(it.gres(false), it.typed(to).map(|gpus| format!("gpu:{gpus}")))),
        "GPUs on each node, also when given as `--gres=gpu`"),
    field("gpus_per_task", |it| it.shape().gpus_per(Per::Task).into(),
        Count(|it, to| vec![Edit::GpusPerTask(it.typed(to))]), "GPUs for each task"),
    read_only("gpu_count", "integer", |it| it.gpu_count().into(),
        "GPUs in all: those that it is predicted to get, which with whole nodes is all of theirs. If it would not start, those that it asks for on the fewest nodes that it allows"),
    read_only("asks_for_gpus", "boolean", |it| (it.gpus_asked() > 0).into(), "Whether it asks for a GPU, in any way"),
    field("gpu_type", |it| it.gpu_type().into(), Text(|it, to| it.retyped(to.as_deref())),
        "The type of GPU asked for. Assigning a count keeps it, and assigning it to a job with no GPUs does nothing"),
    field("gres", |it| it.gres(false).into(), Text(|it, to| it.on_each_node(to, it.gres(true))),
        "What `--gres` asks for besides GPUs, such as `scratch:100`"),
    field("constraint", |it| it.desc.features.clone().into(), Text(|_, to| vec![Edit::Constraint(to)]),
        "The features that its nodes must have"),
    field("licenses", |it| it.desc.licenses.clone().into(), Text(|_, to| vec![Edit::Licenses(to)]), "Such as `ansys:2`"),
    field("array", |it| it.desc.array_inx.clone().into(), Text(|_, to| vec![Edit::Array(to)]), "Such as `1-100%10`"),
    field("exclusive", |it| (it.desc.shared == Some(Sharing::Exclusive)).into(), Flag(Edit::Exclusive),
        "Whether it asks for whole nodes"),
    read_only("nodelist", "string?", |it| it.desc.req_nodes.clone().into(), "The nodes that it must have"),
    read_only("reservation", "string?", |it| it.desc.reservation.clone().into(), "The reservation"),
    read_only("job_name", "string?", |it| it.carried("name"), "Its name"),
    field("comment", |it| it.carried("comment"), Text(|_, to| vec![Edit::Comment(to)]), "Its comment"),
    field("nice", |it| it.desc.nice().into(), Write::Nice, "How much lower its priority is. Assign 0 or more"),
    read_only("interactive", "boolean", |it| it.is_interactive().into(), "Whether it comes from salloc or srun, and not from sbatch"),
    read_only("script", "string?", |it| it.script().into(), "The batch script"),
    read_only("work_dir", "string?", |it| it.carried("work_dir"), "The folder that it runs in, if that is known"),
    read_only("dependency", "string?", |it| it.desc.dependency.clone().map_or_else(|| it.carried("dependency"), Into::into),
        "Such as `afterok:7`"),
    read_only("user", "string?", |it| it.user.name.clone().into(), "Who submits, if that is known"),
    read_only("uid", "integer?", |it| it.user.uid.into(), "That user's number, if it is known"),
    read_only("groups", "string[]?", |it| it.user.groups.as_deref().map(Plain::texts).into(),
        "That user's groups, if they are known"),
];

fn max_nodes(job: &JobView, most: Option<u32>) -> Vec<Edit> {
    vec![Edit::Nodes(most.map(|most| (job.shape().least_nodes().min(most), most)))]
}

impl JobView<'_> {
    fn shape(&self) -> Shape {
        Shape::of(self.desc)
    }

    fn carried(&self, name: &str) -> Plain {
        self.desc.carried.text(name).map_or(Plain::Nil, Into::into)
    }

    fn gpus_asked(&self) -> u64 {
        let shape = self.shape();
        shape.gpus_on(shape.least_nodes())
    }

    /// A GPU that is not consumed is in no allocation.
    fn gpu_count(&self) -> u64 {
        let held = (self.predict)().allocation().map(|held| HeldGres::gpus(&held.gres));
        held.filter(|&gpus| gpus > 0).unwrap_or_else(|| self.gpus_asked())
    }

    fn gpu_type(&self) -> Option<String> {
        self.shape().gres.into_iter().filter(|ask| ask.name == "gpu").find_map(|ask| ask.kind)
    }

    /// A controller knows a batch job by its script.
    fn is_interactive(&self) -> bool {
        let command = self.job.request().map(|request| request.submission().command);
        command.map_or(self.desc.carried.text("script").is_none(), |command| command != Command::Sbatch)
    }

    fn script(&self) -> Option<String> {
        let typed = || Some(String::from_utf8_lossy(&self.job.request()?.script()?).into_owned());
        self.desc.carried.text("script").map(str::to_owned).or_else(typed)
    }

    /// Each count of GPUs again, with this type.
    fn retyped(&self, kind: Option<&str>) -> Vec<Edit> {
        let gpus = |per| {
            self.shape()
                .gpus_per(per)
                .map(|count| kind.map_or(count.to_string(), |kind| format!("{kind}:{count}")))
        };
        let each_node =
            gpus(Per::Node).map(|gpus| self.on_each_node(self.gres(false), Some(format!("gpu:{gpus}"))));
        let others = [
            gpus(Per::Job).map(|it| Edit::Gpus(Some(it))),
            gpus(Per::Task).map(|it| Edit::GpusPerTask(Some(it))),
        ];
        each_node.into_iter().flatten().chain(others.into_iter().flatten()).collect()
    }

    /// A number of GPUs of the type that the job has.
    fn typed(&self, count: Option<u32>) -> Option<String> {
        count.map(|count| self.gpu_type().map_or_else(|| count.to_string(), |kind| format!("{kind}:{count}")))
    }

    /// The GPUs on each node, or everything else, as `--gres` would have it.
    fn gres(&self, gpus: bool) -> Option<String> {
        let is_gpu = |entry: &str| tres::parse(entry).flatten().any(|each| each.name == "gpu");
        let entries = self.desc.tres_per_node.as_ref()?.split(',').filter(|entry| is_gpu(entry) == gpus);
        let bare =
            entries.map(|entry| entry.strip_prefix("gres/").or(entry.strip_prefix("gres:")).unwrap_or(entry));
        Some(bare.collect::<Vec<_>>().join(",")).filter(|list| !list.is_empty())
    }

    /// sbatch refuses GPUs in both `--gres` and `--gpus-per-node`, so they stay where the user put them.
    fn on_each_node(&self, others: Option<String>, gpus: Option<String>) -> Vec<Edit> {
        if self.job.value(Opt::GpusPerNode).is_some() {
            return vec![Edit::Gres(others), Edit::GpusPerNode(gpus.map(|gpus| gpus.replace("gpu:", "")))];
        }
        vec![Edit::Gres(gpus.into_iter().chain(others).reduce(|gpus, others| format!("{gpus},{others}")))]
    }
}

impl JobField {
    /// What assigning a value comes to.
    pub fn edits(&self, job: &JobView, value: &Value) -> mlua::Result<Vec<Edit>> {
        let write = self.access.write;
        let count = |number: u64| (1..=LARGEST_COUNT).contains(&number).then_some(number as u32);
        let plain = Plain::from_lua(value);
        let unchanged = plain == Some((self.access.read)(job));
        let edits = plain.and_then(|plain| match (write, plain) {
            (Write::No, _) => None,
            _ if unchanged => Some(Vec::new()),
            (Flag(edit), Plain::Nil) => Some(vec![edit(false)]),
            (Flag(edit), Plain::Flag(flag)) => Some(vec![edit(flag)]),
            (Text(edit), Plain::Nil) => Some(edit(job, None)),
            (Text(edit), Plain::Text(text)) => is_word(&text).then(|| edit(job, Some(text))),
            (Count(edit), Plain::Nil) => Some(edit(job, None)),
            (Count(edit), Plain::Number(number)) => Some(edit(job, Some(count(number)?))),
            (Mib(edit), Plain::Nil) => Some(vec![edit(None)]),
            (Mib(edit), Plain::Number(mib)) => Some(vec![edit(Some(mib))]),
            (Minutes(edit), Plain::Nil) => Some(vec![edit(None)]),
            (Minutes(edit), Plain::Unlimited) => Some(vec![edit(Some(TimeLimit::Unlimited))]),
            (Minutes(edit), Plain::Number(number)) => {
                Some(vec![edit(Some(TimeLimit::Minutes(count(number)?)))])
            }
            (Write::Nice, Plain::Nil) => Some(vec![Edit::Nice(None)]),
            (Write::Nice, Plain::Number(nice @ ..=LARGEST_NICE)) => Some(vec![Edit::Nice(Some(nice as u32))]),
            _ => None,
        });
        edits.ok_or_else(|| {
            let wanted = match write {
                Write::No => return mlua::Error::runtime(format!("`job.{}` can only be read", self.name)),
                Flag(_) => "true or false",
                Text(_) => "nil or one line of text",
                Count(_) => "nil or a whole number from 1",
                Write::Nice => "nil or a whole number from 0",
                Mib(_) => "nil or a whole number of MiB",
                Minutes(_) => "nil, `math.huge` or a whole number of minutes from 1",
            };
            mlua::Error::runtime(format!("`job.{}` takes {wanted}, and not {}", self.name, describe(value)))
        })
    }
}

/// Whether it can be an option's value.
fn is_word(text: &str) -> bool {
    (1..=4096).contains(&text.len()) && !text.contains(char::is_control)
}
