//! Works out what a past job asked for, from what the accounts kept of it.
//!
//! They keep too little for one sure answer, so several readings are tried against what the job was given.

use super::sacct::{Record, Tres};
use super::summary::Source;
use crate::job::{Edit, Memory, User};
use crate::predict::{Job, Prediction, Predictor};
use crate::report::Verdict;
use crate::request::{self, Command, Dialect, Opt, Request, Submission};
use crate::rules::Shape;

/// A longer line is read in only one way.
const MOST_WORDS: usize = 256;

pub(super) struct Rebuilt {
    pub request: Request,
    pub today: Prediction,
    pub source: Source,
    pub reproduced: bool,
}

pub(super) fn find(today: &Predictor, record: &Record, script: Option<Vec<u8>>, user: &User) -> Rebuilt {
    let dialect = &today.cluster().dialect;
    let predict = |request: Request, source| {
        let job = Job::from(request.clone());
        let prediction = today.predict(&job, user);
        Rebuilt {
            reproduced: reproduces(today, record, &job, &prediction, user),
            request,
            today: prediction,
            source,
        }
    };
    let mut as_recorded = None;
    for request in typed(record, script, dialect) {
        let found = predict(request, Source::Typed);
        if found.reproduced {
            return found;
        }
        as_recorded =
            as_recorded.or(Some(found).filter(|found| asks_as_recorded(today, record, &found.today)));
    }
    // It is what was asked for, so it is the site that differs.
    if let Some(found) = as_recorded {
        return found;
    }
    let from_totals = |args| {
        predict(Request::read(Submission { args, ..Submission::default() }, dialect.clone()), Source::Totals)
    };
    let mut best = from_totals(options(record, LAYOUTS[0], false));
    let whole_nodes = record.held.as_ref().is_some_and(|held| held.cpus > record.asked.cpus);
    let others = LAYOUTS.iter().map(|layout| (*layout, false)).skip(1);
    let others = others.chain(LAYOUTS.iter().filter(|_| whole_nodes).map(|layout| (*layout, true)));
    for (layout, exclusive) in others.filter(|(layout, _)| layout.suits(&record.asked)) {
        if best.reproduced {
            break;
        }
        let found = from_totals(options(record, layout, exclusive));
        if found.reproduced || (found.today.starts() && !best.today.starts()) {
            best = found;
        }
    }
    best
}

/// The readings of SubmitLine, if that and the script are the whole request.
fn typed(record: &Record, script: Option<Vec<u8>>, dialect: &Dialect) -> impl Iterator<Item = Request> {
    let mut words = record.submit_line.unwrap_or_default().split(' ');
    let name = words.next().and_then(|path| path.rsplit('/').next());
    let command =
        [Command::Sbatch, Command::Salloc, Command::Srun].into_iter().find(|it| Some(it.name()) == name);
    let is_wrap = |word: &str| word == "--wrap" || word.starts_with("--wrap=");
    let wrap = words.clone().position(is_wrap).filter(|_| command == Some(Command::Sbatch));
    // Without its script, a line lacks the directives.
    let command = command.filter(|command| *command != Command::Sbatch || wrap.is_some() || script.is_some());
    let script = script.filter(|_| command == Some(Command::Sbatch) && wrap.is_none());

    let readings = command.into_iter().flat_map(move |command| {
        let words: Vec<String> = words.clone().map(String::from).collect();
        let plain = match wrap
            .map(|at| at + usize::from(words[at] == "--wrap"))
            .and_then(|at| words.split_at_checked(at))
        {
            Some((options, rest)) => options.iter().cloned().chain([rest.join(" ")]).collect(),
            None => words.clone(),
        };
        let other = std::iter::once_with(move || requoted(command, words, wrap.is_some(), dialect)).flatten();
        std::iter::once(plain).chain(other).map(move |args| (command, args))
    });
    let requests = readings.map(move |(command, args)| {
        let submission = Submission { command, args, script: script.clone(), ..Submission::default() };
        let mut request = Request::read(submission, dialect.clone());
        // What the job once waited for is long past.
        for option in [Opt::Hold, Opt::Dependency, Opt::Begin, Opt::Deadline, Opt::Reservation] {
            request.remove(0, option);
        }
        request
    });
    // Each component of a heterogeneous job has a row of its own, with the whole job's line.
    requests.filter(|request| request.components() == 1)
}

/// SubmitLine has lost its quotes. Here a stray word before more options belongs to the value before it.
fn requoted(command: Command, mut words: Vec<String>, wraps: bool, dialect: &Dialect) -> Option<Vec<String>> {
    let count = Some(words.len()).filter(|count| *count <= MOST_WORDS)?;
    while let Some(stray @ 1..) = request::operand(command, &words, dialect)
        && (wraps || words[stray..].iter().any(|word| word.starts_with('-')))
    {
        let word = words.remove(stray);
        words[stray - 1] = format!("{} {word}", words[stray - 1]);
    }
    (words.len() < count).then_some(words)
}

/// ReqTRES has totals, and not how they were asked for. Slurm's own adjustments depend on that.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// One task on each node, with `--mem`.
    TaskPerNode,
    /// One task for each CPU, on as many nodes as they need, with `--mem-per-cpu`.
    FreeTasks,
    /// One task for each CPU, on the nodes recorded, with `--mem`.
    Tasks,
    /// The same, spread evenly.
    EvenTasks,
    /// One task on each node, with `--mem-per-gpu`.
    PerGpu,
    /// One task on each node, with no memory. ReqTRES leaves DefMemPerGPU out.
    DefaultMemory,
}

const LAYOUTS: [Layout; 6] = [
    Layout::TaskPerNode,
    Layout::FreeTasks,
    Layout::Tasks,
    Layout::EvenTasks,
    Layout::PerGpu,
    Layout::DefaultMemory,
];

impl Layout {
    fn suits(self, asked: &Tres) -> bool {
        match self {
            Self::TaskPerNode | Self::Tasks => true,
            Self::FreeTasks => asked.memory_mib.is_multiple_of(asked.cpus),
            Self::EvenTasks => asked.cpus.is_multiple_of(asked.nodes),
            Self::DefaultMemory => asked.gpus() > 0,
            Self::PerGpu => asked.gpus() > 0 && asked.memory_mib.is_multiple_of(asked.gpus()),
        }
    }
}

fn options(record: &Record, layout: Layout, exclusive: bool) -> Vec<String> {
    let asked = &record.asked;
    let (nodes, cpus, mib) = (asked.nodes, asked.cpus, asked.memory_mib);
    let named = [("partition", record.partition), ("account", record.account), ("qos", record.qos)];
    let named = named.into_iter().chain([("constraint", record.constraints)]);
    let mut args: Vec<String> =
        named.filter_map(|(name, value)| Some(format!("--{name}={}", value?))).collect();
    args.extend(record.time_limit.map(|time| format!("--time={time}")));
    args.extend((layout != Layout::FreeTasks || nodes > 1).then(|| format!("--nodes={nodes}")));
    args.push(match layout {
        Layout::TaskPerNode | Layout::PerGpu | Layout::DefaultMemory if cpus % nodes == 0 => {
            format!("--cpus-per-task={}", cpus / nodes)
        }
        Layout::EvenTasks => format!("--ntasks-per-node={}", cpus / nodes),
        _ => format!("--ntasks={cpus}"),
    });
    args.extend((mib > 0 && layout != Layout::DefaultMemory).then(|| match layout {
        Layout::FreeTasks => format!("--mem-per-cpu={}", mib / cpus),
        Layout::PerGpu => format!("--mem-per-gpu={}", mib / asked.gpus().max(1)),
        _ => format!("--mem={}", mib.div_ceil(nodes)),
    }));

    let (mut each_node, mut in_all) = (Vec::new(), Vec::new());
    for &(name, count) in asked.specific_gres() {
        match name.strip_prefix("gpu") {
            Some("") if count % nodes != 0 => in_all.push(count.to_string()),
            Some(kind) if count % nodes != 0 && kind.starts_with(':') => {
                in_all.push(format!("{}:{count}", &kind[1..]))
            }
            _ => each_node.push(format!("{name}:{}", count.div_ceil(nodes))),
        }
    }
    let licenses = asked.licenses.iter().map(|(name, count)| format!("{name}:{count}")).collect();
    let lists = [("gres", each_node), ("gpus", in_all), ("licenses", licenses)];
    args.extend(
        lists
            .iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(name, list)| format!("--{name}={}", list.join(","))),
    );
    args.extend(exclusive.then(|| "--exclusive".to_owned()));
    args
}

/// Whether today's site gives the job what it had. One that never started need only ask for the same:
/// the accounts also keep jobs that were refused for want of a node that fits.
fn reproduces(today: &Predictor, record: &Record, job: &Job, prediction: &Prediction, user: &User) -> bool {
    let Some(had) = &record.held else {
        return prediction.verdict() != Verdict::Unknown && asks_as_recorded(today, record, prediction);
    };
    let Some(held) = prediction.allocation() else { return false };
    if let Some(partition) = record.partition.filter(|name| *name != held.partition) {
        // Of several partitions, the load chose.
        let listed = prediction.desc.partition.as_ref().filter(|_| prediction.lists_several());
        return listed.is_some_and(|listed| listed.split(',').any(|name| name == partition)) && {
            let there = today.predict(&job.with(&[Edit::Partition(Some(partition.to_owned()))]), user);
            !there.lists_several() && reproduces(today, record, job, &there, user)
        };
    }
    // The load also chose how many nodes the tasks were spread over.
    let memory = held.memory_mib == 0
        || had.memory_mib == 0
        || held.memory_mib == had.memory_mib
        || held.memory_mib / u64::from(held.nodes.max(1)) == had.memory_mib / had.nodes;
    let gpus = held
        .gres
        .iter()
        .filter(|gres| gres.name == "gpu")
        .fold(0, |sum: u64, gres| sum.saturating_add(gres.count));
    let same = |predicted: &Option<String>, recorded: Option<&str>| {
        predicted
            .as_deref()
            .zip(recorded)
            .is_none_or(|(predicted, recorded)| predicted.eq_ignore_ascii_case(recorded))
    };
    u64::from(held.cpus) == had.cpus
        && memory
        && (had.gpus() == 0 || gpus == had.gpus())
        && record.time_limit.is_none_or(|time| time == held.time_limit)
        && same(&held.account, record.account)
        && same(&held.qos, record.qos)
}

/// Whether a request comes to the totals, the partition and the time that were recorded.
fn asks_as_recorded(today: &Predictor, record: &Record, prediction: &Prediction) -> bool {
    let (desc, asked, partitions) = (&prediction.desc, &record.asked, prediction.partitions(today.site()));
    let first = record.partition.and_then(|names| names.split(',').next());
    let Some(partition) = partitions.iter().find(|it| first.is_none_or(|name| name == it.name)) else {
        return false;
    };
    let shape = Shape::of(desc);
    let memory = match shape.memory_in(today.model(), partition) {
        _ if shape.memory_per_gpu.is_some() || asked.memory_mib == 0 => true,
        Memory::PerNode(mib) => mib == 0 || mib.saturating_mul(asked.nodes) == asked.memory_mib,
        Memory::PerCpu(mib) => mib.saturating_mul(asked.cpus) == asked.memory_mib,
    };
    let time = desc.time_limit.or(partition.default_time);
    memory
        && [u64::from(desc.min_cpus.unwrap_or(1)), shape.cpus_on(shape.least_nodes())].contains(&asked.cpus)
        && time.zip(record.time_limit).is_none_or(|(time, recorded)| time == recorded)
}
