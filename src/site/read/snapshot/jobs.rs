//! `scontrol show job`, with or without `-d`.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use memchr::memmem::Finder;

use super::held::{self, Tres};
use super::record::{Output, pairs, read_all};
use super::{estimate, request};
use crate::site::read::pair::Pair;
use crate::site::{Held, JobState, Nodes, Plan, Problem, QueuedJob, SiteError};
use crate::slurm::time;

const NONE: &str = "No jobs in the system";

/// The keys among a job's commands, paths and comments that say what it asks for.
const LATE_KEYS: [&str; 7] = [
    "CpusPerTres",
    "MemPerTres",
    "TresPerJob",
    "TresPerNode",
    "TresPerSocket",
    "TresPerTask",
    "NtasksPerTRES",
];

/// A record, cut round the text that its user chose, which may look like keys.
struct Parts<'a> {
    ids: &'a str,
    name: &'a str,
    fields: &'a str,
    /// From `Command=` on.
    tail: &'a str,
}

impl<'a> Parts<'a> {
    fn of(record: &'a str) -> Option<Self> {
        static KEYS: LazyLock<[Finder; 3]> =
            LazyLock::new(|| [" JobName=", "UserId=", " Command="].map(Finder::new));
        let [name, user, command] = &*KEYS;
        let (ids, rest) = record.split_at(name.find(record.as_bytes())?);
        let rest = &rest[name.needle().len()..];
        let opens_fields = |&at: &usize| pairs(&rest[at..]).nth(1).is_some_and(|pair| pair.key == "GroupId");
        let (name, rest) = rest.split_at(user.find_iter(rest.as_bytes()).take(64).find(opens_fields)?);
        let (fields, tail) = rest.split_at(command.find(rest.as_bytes()).unwrap_or(rest.len()));
        let name = name.lines().next().unwrap_or_default();
        Some(Self { ids, name: name.split(" SLUID=").next().unwrap_or(name).trim_end(), fields, tail })
    }

    fn late_pairs(&self) -> impl Iterator<Item = Pair<'a>> {
        let wanted = |pair: &Pair| LATE_KEYS.contains(&pair.key) && !pair.value.contains(' ');
        pairs(self.tail).filter(wanted)
    }
}

/// A line of somebody's script or comment may start with `JobId=` too.
fn records(output: Output<'_>) -> impl Iterator<Item = &str> {
    output.records_where("JobId=", |text| {
        let rest = text["JobId=".len()..].trim_start_matches(|c: char| c.is_ascii_digit());
        [" JobName=", " ArrayJobId=", " HetJobId=", " PackJobId="].iter().any(|key| rest.starts_with(key))
    })
}

pub fn read(output: Output, nodes: &Nodes) -> Result<Vec<QueuedJob>, SiteError> {
    let now = AtomicU32::new(0);
    let mut jobs = read_all(records(output), |record| {
        let parts = Parts::of(record).ok_or_else(|| output.error(record, Problem::CutShort("UserId")))?;
        let (job, reached) = job(output, &parts, nodes)?;
        // Writing each time would make the threads wait for each other.
        if reached > now.load(Relaxed) {
            now.fetch_max(reached, Relaxed);
        }
        Ok(job)
    })?;
    let now = now.into_inner();
    for plan in jobs.iter_mut().filter_map(|job| job.plan.as_mut()) {
        plan.minutes = plan.minutes.saturating_sub(now);
    }
    if jobs.is_empty() && !output.text.contains(NONE) {
        return Err(output.foreign("scontrol show job"));
    }
    Ok(jobs)
}

/// The same jobs without commands, paths and comments, and with names only for those of one user.
pub fn redacted(output: Output, uid: u32) -> String {
    let mut text = String::new();
    for parts in records(output).filter_map(Parts::of) {
        let own = pairs(parts.fields).next().is_some_and(|user| identity(user.value).1 == Some(uid));
        text.extend([
            parts.ids,
            " JobName=",
            if own { parts.name } else { "" },
            "\n   ",
            parts.fields.trim_end(),
            "\n",
        ]);
        parts.late_pairs().for_each(|pair| text.extend(["   ", pair.key, "=", pair.value, "\n"]));
        text.push('\n');
    }
    if text.is_empty() { format!("{NONE}\n") } else { text }
}

/// What a record says that is only used once all of it is read.
#[derive(Default)]
struct Seen<'a> {
    array_job: Option<&'a str>,
    het_job: Option<&'a str>,
    run_time: u32,
    start: Option<u32>,
    considered: Option<u32>,
    node_list: Option<Pair<'a>>,
    tres: Option<Pair<'a>>,
    complete: bool,
}

/// The job, and the latest minute that it is known to have reached. A plan is left on the same clock.
fn job<'a>(output: Output<'a>, parts: &Parts<'a>, nodes: &Nodes) -> Result<(QueuedJob, u32), SiteError> {
    let (mut job, mut seen) = (QueuedJob::default(), Seen::default());
    output.each(pairs(parts.ids).chain(pairs(parts.fields)).chain(parts.late_pairs()), |pair| {
        match (pair.key, job.held.last_mut()) {
            ("JobId", _) => (job.id, job.number) = (pair.value.to_owned(), pair.number()?),
            ("ArrayJobId", _) => seen.array_job = Some(pair.value),
            ("ArrayTaskId", _) => array_task(&mut job, seen.array_job.unwrap_or_default(), pair.value),
            ("HetJobId" | "PackJobId", _) => seen.het_job = Some(pair.value),
            ("HetJobOffset" | "PackJobOffset", _) => {
                job.id = format!("{}+{}", seen.het_job.unwrap_or_default(), pair.value)
            }
            ("UserId", _) => {
                let (name, uid) = identity(pair.value);
                (job.user.name, job.user.uid) = (Some(name.to_owned()), uid);
            }
            ("Priority", _) => job.priority = pair.number()?,
            ("JobState", _) => (job.state, job.completing) = (state(pair.value), pair.value == "COMPLETING"),
            ("Reason", _) => job.reason = pair.text().filter(|&reason| reason != "None").map(str::to_owned),
            ("RunTime", _) => seen.run_time = time::seconds(pair.value).unwrap_or(0),
            ("EligibleTime", _) => job.eligible = pair.value != "Unknown",
            ("StartTime", _) => seen.start = minute(pair.value),
            ("LastSchedEval", _) => seen.considered = minute(pair.value),
            ("SchedNodeList", _) if pair.text().is_some() && job.state == JobState::Pending => {
                let nodes = nodes.among(&pair.hosts()?);
                job.plan = seen.start.map(|minutes| Plan { nodes, minutes });
            }
            ("NodeList", _) => seen.node_list = Some(pair),
            ("TRES" | "ReqTRES" | "AllocTRES", _) if pair.text().is_some() => seen.tres = Some(pair),
            ("Nodes", _) => job.held.push(Held { nodes: nodes.among(&pair.hosts()?), ..Held::default() }),
            ("CPU_IDs", Some(held)) => set_cpus(held, pair, nodes)?,
            ("Mem", Some(held)) => held.memory = pair.number()?,
            ("GRES" | "GRES_IDX", Some(held)) => held.gres = held::gres(pair),
            _ => request::set(&mut job.desc, pair)?,
        }
        seen.complete |= pair.key == "MinCPUsNode";
        Ok(())
    })?;
    if !seen.complete {
        return Err(output.error(parts.ids, Problem::CutShort("MinCPUsNode")));
    }
    let started = seen.start.filter(|_| job.state == JobState::Running);
    let reached = started.map(|start| start.saturating_add(seen.run_time / 60)).max(seen.considered);
    if !parts.name.is_empty() {
        job.desc.carried.set("name", parts.name);
    }
    finish(&mut job, &seen, nodes).map_err(|problem| output.error(parts.ids, problem))?;
    Ok((job, reached.unwrap_or(0)))
}

fn finish(job: &mut QueuedJob, seen: &Seen, nodes: &Nodes) -> Result<(), Problem> {
    let tres = seen.tres.map(Tres::read).unwrap_or_default();
    let minutes = job.desc.time_limit.and_then(time::TimeLimit::minutes);
    (job.billing, job.minutes_left) =
        (tres.billing, minutes.map(|limit| limit.saturating_sub(seen.run_time / 60)));
    job.eligible &= job.reason.as_deref() != Some("BeginTime");
    job.desc.flags.hold = job.priority == 0 && job.state == JobState::Pending;
    match (&job.state, seen.node_list) {
        (JobState::Pending | JobState::Ended(_), _) => job.held.clear(),
        (_, Some(list)) if job.held.is_empty() => {
            job.estimated = true;
            job.held = estimate::held(&job.desc, &nodes.among(&list.hosts()?), tres);
        }
        _ => {}
    }
    if job.state == JobState::Suspended {
        job.held.iter_mut().for_each(|held| (held.cpus, held.cpu_ids) = (0, Vec::new()));
    }
    Ok(())
}

/// `2027-01-02T07:38:07` as a count of minutes, good only for differences.
fn minute(text: &str) -> Option<u32> {
    let mut numbers = text.split(['-', 'T', ':']).map(|number| number.parse::<u16>().ok().map(u64::from));
    let [year, month, day, hour, minute] = std::array::from_fn(|_| numbers.next().flatten());
    // In a year that starts in March, the leap day comes last.
    let months = (year? * 12 + month?).checked_sub(3)?;
    let (year, month) = (months / 12, months % 12);
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day?;
    u32::try_from((days * 24 + hour?) * 60 + minute?).ok()
}

/// `alice(2001)`.
fn identity(text: &str) -> (&str, Option<u32>) {
    let (name, number) = text.split_once('(').unwrap_or((text, ""));
    (name, number.trim_end_matches(')').parse().ok())
}

fn array_task(job: &mut QueuedJob, array: &str, tasks: &str) {
    if tasks.parse::<u32>().is_ok() {
        job.id = format!("{array}_{tasks}");
    } else {
        job.id = format!("{array}_[{tasks}]");
        job.desc.array_inx = Some(tasks.to_owned());
    }
}

fn state(name: &str) -> JobState {
    match name {
        "PENDING" | "REQUEUED" | "REQUEUE_HOLD" | "REQUEUE_FED" | "RESV_DEL_HOLD" | "SPECIAL_EXIT" => {
            JobState::Pending
        }
        "RUNNING" | "CONFIGURING" | "COMPLETING" | "RESIZING" | "SIGNALING" | "STOPPED" => JobState::Running,
        "SUSPENDED" => JobState::Suspended,
        other => JobState::Ended(other.to_owned()),
    }
}

/// scontrol numbers hardware threads, even on a node whose `CPUs=` counts cores.
fn set_cpus(held: &mut Held, pair: Pair, nodes: &Nodes) -> Result<(), Problem> {
    let class = held.nodes.first().and_then(|node| nodes.class_of(node));
    let threads = class.map_or(1, |class| (class.threads_per_core / class.cpus_per_core()).max(1));
    held.cpu_ids = pair.ranges()?;
    held.cpu_ids.iter_mut().for_each(|ids| *ids = ids.start / threads..ids.end.div_ceil(threads));
    held.cpus = held.cpu_ids.iter().fold(0, |sum: u32, ids| sum.saturating_add(ids.end - ids.start));
    Ok(())
}
