//! `scontrol show job`, with or without `-d`.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use super::held::{self, ShownTres};
use super::job_text::{NONE, Parts, records};
use super::record::{Output, read_all};
use super::{estimate, request};
use crate::site::read::pair::Pair;
use crate::site::{Held, JobState, Nodes, Plan, Problem, QueuedJob, SiteError};
use crate::slurm::clock::{Clock, Moment};
use crate::slurm::time;

/// The jobs, and the latest moment that one of them is known to have reached.
pub fn read(output: Output, nodes: &Nodes) -> Result<(Vec<Arc<QueuedJob>>, Moment), SiteError> {
    let now = AtomicI64::new(0);
    let jobs = read_all(records(output).into_iter(), |record| {
        let parts =
            Parts::of(record).ok_or_else(|| output.error(record, Problem::CutShort("MinCPUsNode")))?;
        let (job, reached) = job(output, &parts, nodes)?;
        // Writing each time would make the threads wait for each other.
        if reached > now.load(Relaxed) {
            now.fetch_max(reached, Relaxed);
        }
        Ok(Arc::new(job))
    })?;
    if jobs.is_empty() && !output.text.contains(NONE) {
        return Err(output.foreign("scontrol show job"));
    }
    Ok((jobs, now.into_inner()))
}

/// What a record says that is only used once all of it is read.
#[derive(Default)]
struct SeenFields<'a> {
    array_job: Option<&'a str>,
    het_job: Option<&'a str>,
    run_time: u32,
    considered: Option<Moment>,
    node_list: Option<Pair<'a>>,
    tres: Option<Pair<'a>>,
}

/// The job, and the latest moment that it is known to have reached.
fn job<'a>(output: Output<'a>, parts: &Parts<'a>, nodes: &Nodes) -> Result<(QueuedJob, Moment), SiteError> {
    let (mut job, mut seen) = (QueuedJob::default(), SeenFields::default());
    output.each(parts.pairs(), |pair| {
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
            ("Restarts", _) => job.restarts = pair.number()?,
            ("JobState", _) => (job.state, job.completing) = (state(pair.value), pair.value == "COMPLETING"),
            ("Reason", _) => job.reason = pair.text().filter(|&reason| reason != "None").map(str::to_owned),
            ("RunTime", _) => seen.run_time = time::seconds(pair.value).unwrap_or(0),
            ("EligibleTime", _) => {
                (job.eligible, job.times.eligible) = (pair.value != "Unknown", moment(pair))
            }
            ("StartTime", _) => job.times.start = moment(pair),
            ("EndTime", _) => job.times.end = moment(pair),
            ("PreemptEligibleTime", _) => job.times.preemptible = moment(pair),
            ("LastSchedEval", _) => seen.considered = moment(pair),
            ("MCS_label", _) if pair.text().is_some() => job.desc.carried.set("mcs_label", pair.value),
            ("SchedNodeList", _) if pair.text().is_some() && job.state == JobState::Pending => {
                let nodes = nodes.among(&pair.hosts()?);
                job.plan = job.times.start.map(|start| Plan { nodes, start });
            }
            ("NodeList", _) => seen.node_list = Some(pair),
            ("TRES" | "ReqTRES" | "AllocTRES", _) if pair.text().is_some() => seen.tres = Some(pair),
            ("Nodes", _) => job.held.push(Held { nodes: nodes.among(&pair.hosts()?), ..Held::default() }),
            ("CPU_IDs", Some(held)) => set_cpus(held, pair, nodes)?,
            ("Mem", Some(held)) => held.memory = pair.number()?,
            ("GRES" | "GRES_IDX", Some(held)) => held.gres = held::gres(pair),
            _ => request::set(&mut job.desc, pair)?,
        }
        Ok(())
    })?;
    let started = job.times.start.filter(|_| job.state == JobState::Running);
    let reached = started.map(|start| start + i64::from(seen.run_time)).max(seen.considered);
    if !parts.name.is_empty() {
        job.desc.carried.set("name", parts.name);
    }
    finish(&mut job, &seen, nodes).map_err(|problem| output.error(parts.ids, problem))?;
    Ok((job, reached.unwrap_or(0)))
}

fn finish(job: &mut QueuedJob, seen: &SeenFields, nodes: &Nodes) -> Result<(), Problem> {
    let tres = seen.tres.map(ShownTres::read).unwrap_or_default();
    let minutes = job.desc.time_limit.and_then(time::TimeLimit::minutes);
    (job.billing, job.minutes_left) =
        (tres.billing, minutes.map(|limit| limit.saturating_sub(seen.run_time / 60)));
    job.submitted = (tres.nodes, tres.cpus, tres.memory);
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

fn moment(pair: Pair) -> Option<Moment> {
    Clock::read(pair.value).map(|clock| clock.now)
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
