//! Works out what a past job asked for, from what the accounts kept of it.
//!
//! They keep too little for one sure answer, so several readings are tried against what the job was given.

use super::sacct::Record;
use super::summary::RequestSource;
use super::{submit_line, totals};
use crate::job::{Edit, Memory, User};
use crate::predict::{Job, Prediction, Predictor};
use crate::report::Verdict;
use crate::request::{Request, Submission};
use crate::rules::Shape;
use crate::site::HeldGres;

pub(super) struct Rebuilt {
    pub request: Request,
    pub today: Prediction,
    pub source: RequestSource,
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
    for request in submit_line::readings(record, script, dialect) {
        let found = predict(request, RequestSource::Typed);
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
        predict(
            Request::read(Submission { args, ..Submission::default() }, dialect.clone()),
            RequestSource::Totals,
        )
    };
    let (first, mut others) = totals::readings(record);
    let mut best = from_totals(first);
    while !best.reproduced
        && let Some(args) = others.next()
    {
        let found = from_totals(args);
        if found.reproduced || (found.today.starts() && !best.today.starts()) {
            best = found;
        }
    }
    best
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
    let gpus = HeldGres::gpus(&held.gres);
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
    let memory = match today.model().memory_request(shape.memory, partition) {
        _ if shape.memory_per_gpu.is_some() || asked.memory_mib == 0 => true,
        Memory::PerNode(mib) => mib == 0 || mib.saturating_mul(asked.nodes) == asked.memory_mib,
        Memory::PerCpu(mib) => mib.saturating_mul(asked.cpus) == asked.memory_mib,
    };
    let time = desc.time_limit.or(partition.default_time);
    memory
        && [u64::from(desc.min_cpus.unwrap_or(1)), shape.cpus_on(shape.least_nodes())].contains(&asked.cpus)
        && time.zip(record.time_limit).is_none_or(|(time, recorded)| time == recorded)
}
