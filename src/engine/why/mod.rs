//! Why a job that is already in the queue has not started.
//!
//! The job is taken out of the load, with all that wait behind it, and predicted like a new one.

mod backlog;
mod chain;
mod components;
mod deferral;
mod place;
mod update;

use std::cmp::Reverse;
use std::sync::Arc;

pub use backlog::{Backlog, alike};
pub use chain::{Chains, add_dead_end};
pub use components::{components, judge_together, share_worst_fate};
use deferral::{Cure, Deferral, REQUEUED};
pub use place::{is_passed, loses_place, queue_anew, sinking};

use super::{Engine, EngineError};
use crate::job::{Carried, JobDesc, Memory, Setting, Sharing};
use crate::model::{Model, Occupancy, StartForecast};
use crate::predict::Job;
use crate::report::why::{Needs, Update, Why};
use crate::report::{Code, Diagnostic, Fix, Report, Sacrifice, Verdict};
use crate::site::{JobState, Network, QueuedJob, Site};
use crate::slurm::{TresList, array};

/// The number that the tasks of an array, or the components of a job, share.
fn base(id: &str) -> Option<u32> {
    id.split(['_', '+']).next()?.parse().ok()
}

/// Whether the reason that Slurm gives is enough to say that it will never start.
pub fn is_deferred_for_ever(job: &QueuedJob) -> bool {
    Deferral::of(job).is_some_and(|deferral| deferral.verdict == Verdict::Blocked)
}

/// Finds a job by the id that squeue shows or by its own number. Of an array, it is the part that waits.
pub fn find<'s>(site: &'s Site, id: &str) -> Option<&'s QueuedJob> {
    let load = site.load.as_ref()?;
    let is_part = |job: &&QueuedJob| match id.parse::<u32>() {
        Ok(number) => job.number == number || base(&job.id) == Some(number),
        Err(_) => job.desc.array_inx.is_some() && id.contains('_') && base(&job.id) == base(id),
    };
    let part = || load.jobs().filter(is_part).min_by_key(|job| job.state != JobState::Pending);
    load.jobs().find(|job| job.id == id).or_else(part)
}

/// The higher, the sooner the scheduler comes to the job.
fn place_of(site: &Site, job: &QueuedJob) -> (bool, Option<u32>, u64, Reverse<u32>) {
    let tier = site.partitions_of(&job.desc).map(|partition| partition.priority_tier).max();
    (job.desc.reservation.is_some(), tier, job.priority, Reverse(job.number))
}

/// Leaves in the site's load only the jobs that run, and those that wait ahead of this one. Returns the rest.
pub fn rewind(site: &mut Site, job: &QueuedJob) -> Vec<Arc<QueuedJob>> {
    let Some(mut load) = site.load.take() else { return Vec::new() };
    let own = place_of(site, job);
    let is_behind =
        |other: &mut Arc<QueuedJob>| other.state == JobState::Pending && place_of(site, other) <= own;
    let behind = load.jobs.extract_if(.., is_behind).collect();
    site.load = Some(load);
    // Its priority is known, so there is nothing to guess about its place.
    site.config.priority_multifactor = false;
    behind
}

/// `engine` is for a site that [`rewind`] has been applied to.
pub fn explain(engine: &mut Engine<'_>, job: &QueuedJob) -> Result<Why, EngineError> {
    let (state, verdict) = match &job.state {
        JobState::Pending => ("pending".to_owned(), None),
        JobState::Running => ("running".to_owned(), Some(Verdict::Runs)),
        JobState::Suspended => ("suspended".to_owned(), Some(Verdict::Waits)),
        JobState::Ended(how) => (how.to_lowercase(), None),
    };
    let slurm = engine.predictor.cluster().version.series().to_string();
    let mut why =
        Why { job: job.id.clone(), state, verdict, reason: job.reason.clone(), slurm, ..Why::default() };
    if job.state != JobState::Pending {
        return Ok(why);
    }
    let model = engine.predictor.model();
    let desc = request_of(model, &as_submitted(model, job));
    let (cpus, min_nodes) = (desc.min_cpus.unwrap_or(1), desc.min_nodes.unwrap_or(1));
    let whole_nodes = desc.shared == Some(Sharing::Exclusive);
    why.needs = Some(Needs { cpus, min_nodes, max_nodes: desc.max_nodes, whole_nodes });
    engine.adjust = false;
    let report = engine.report_for(Job::sent(desc.clone(), model.release), &job.user)?;
    // A job that Slurm would now refuse is in the queue all the same.
    let verdict = report.verdict().min(Verdict::Blocked);
    let deferral = Deferral::of(job);
    let mut fixes = report.fixes.clone();
    if verdict == Verdict::Blocked {
        fixes.splice(..0, adjusted(engine, &desc, job)?);
    }
    if deferral.is_some() {
        fixes.splice(..0, as_fix(&report, &desc));
    }
    // Whatever is changed, it does not start before the pause is over.
    let is_paused = deferral.as_ref().is_some_and(|deferral| deferral.cure == Cure::Patience);
    fixes.retain(|_| !is_paused || verdict == Verdict::Blocked);
    why.fixes = updates(engine, job, &desc, fixes);
    why.start = start(engine, job, &desc).filter(|_| verdict != Verdict::Blocked).map(Into::into);
    why.diagnostics = report.diagnostics.into_iter().filter(|_| verdict != Verdict::Runs).collect();
    (why.verdict, why.allocation, why.unchecked) =
        (Some(verdict), report.outcome.allocation, report.unchecked);
    if job.restarts > 0 && !is_paused {
        why.diagnostics.push(Diagnostic::new(Code::Deferred, REQUEUED).number("restarts", job.restarts));
    }
    if let Some(deferral) = deferral {
        why.verdict = Some(verdict.max(deferral.verdict));
        why.diagnostics.insert(0, Diagnostic::new(Code::Deferred, deferral.message));
    } else if let Some(doubt) = unexplained(job).filter(|_| verdict == Verdict::Runs) {
        why.verdict = Some(Verdict::Unknown);
        why.diagnostics.push(doubt);
    }
    Ok(why)
}

/// Each fix for the request `desc`, with the commands that make it of the queued job.
fn updates(engine: &Engine<'_>, job: &QueuedJob, desc: &JobDesc, fixes: Vec<Fix>) -> Vec<Update> {
    let (mut all, deferral) = (Vec::<Update>::new(), Deferral::of(job));
    let update = |mut fix: Fix| Update {
        commands: match keeps_its_promise(engine, job, &mut fix) && !may_break_segment(engine, desc, &fix) {
            true => update::commands(engine.predictor.site(), job, desc, &fix, deferral.as_ref()),
            false => Vec::new(),
        },
        gives_up: fix.gives_up,
        sent: fix.sent,
        changes: fix.changes,
        verdict: fix.verdict,
        allocation: fix.allocation,
        start: fix.start,
    };
    for fix in fixes.into_iter().map(update) {
        // To leave an option out and to name its default come to the same command.
        let is_new = match fix.commands.is_empty() {
            true => !fix.changes.is_empty(),
            false => all.iter().all(|known| known.commands != fix.commands),
        };
        all.extend(is_new.then_some(fix));
    }
    all.sort_by_key(|fix| fix.commands.is_empty());
    if deferral.as_ref().is_some_and(|deferral| deferral.cure == Cure::DropDependency) {
        let message = "its dependency: the job no longer waits for the others".to_owned();
        let dropped = Sacrifice { what: "dependency", message, is_evident: false };
        let updates = all.iter_mut().filter(|fix| !fix.commands.is_empty());
        updates.for_each(|fix| fix.gives_up.push(dropped.clone()));
    }
    all
}

/// Backfill's own plan for the job, or else the one that it would make.
fn start(engine: &Engine<'_>, job: &QueuedJob, desc: &JobDesc) -> Option<StartForecast> {
    let model = engine.predictor.model();
    if let (Some(plan), Some(clock)) = (&job.plan, model.site.clock) {
        return Some(StartForecast::plain(clock, plan.start));
    }
    if job.desc.flags.hold || job.reason.as_deref() == Some("JobArrayTaskLimit") {
        return None;
    }
    let begin = job.times.eligible.map(|moment| format!("uts{moment}"));
    let deferred = JobDesc { begin, dependency: job.desc.dependency.clone(), ..desc.clone() };
    model.forecast(&[&deferred], &job.user, Occupancy::Loaded).filter(|own| own.start > own.clock.now)
}

/// `-N 4 --segment=2` pends for good after `NumNodes=1-1`. Where the segment cannot be seen, the job is better
/// submitted again: sbatch then refuses such a count.
fn may_break_segment(engine: &Engine<'_>, before: &JobDesc, fix: &Fix) -> bool {
    let model = engine.predictor.model();
    let has_blocks = |partition| matches!(model.network(partition), Network::Blocks(_));
    model.release.hides_segment
        && before.min_nodes > Some(1)
        && fix.sent.as_ref().is_some_and(|after| after.min_nodes != before.min_nodes)
        && model.site.partition(&fix.allocation.partition).is_some_and(has_blocks)
}

/// An update leaves a job the CPUs and memory for each GPU that its first partition gave it by default: with
/// DefCpuPerGPU=12 there, `--gpus=4` still needs 48 CPUs after `Partition=small`. So the fix is predicted again.
fn keeps_its_promise(engine: &Engine<'_>, job: &QueuedJob, fix: &mut Fix) -> bool {
    let Some(mut desc) = fix.sent.as_deref().cloned() else { return true };
    desc.cpus_per_tres = desc.cpus_per_tres.or_else(|| job.desc.cpus_per_tres.clone());
    desc.mem_per_tres = desc.mem_per_tres.or_else(|| job.desc.mem_per_tres.clone());
    if fix.sent.as_deref() == Some(&desc) || desc.partition == job.desc.partition {
        return true;
    }
    let release = engine.predictor.model().release;
    let outcome = engine.predictor.predict(&Job::sent(desc, release), &job.user).outcome();
    let Some(held) = outcome.allocation.filter(|_| outcome.verdict <= fix.verdict) else { return false };
    fix.gives_up.retain(|it| !(it.what == "cpus" && held.cpus > fix.allocation.cpus));
    fix.allocation = held;
    true
}

/// scontrol shows a job as MaxMemPerCPU has resized it, but an update starts again from what was submitted:
/// `-c2 --mem=40G` shows 11 CPUs where each comes with 4000M, and has 2 again in a partition with no such limit.
fn as_submitted(model: &Model<'_>, job: &QueuedJob) -> QueuedJob {
    let (mut job, (nodes, cpus, mib)) = (job.clone(), job.submitted);
    // For `-n48` with no `--nodes`, NumNodes is only an estimate.
    if job.desc.max_nodes.is_none() && nodes > 0 {
        job.desc.min_nodes = job.desc.min_nodes.min(Some(nodes));
    }
    let has_limit = |partition| matches!(model.max_memory(partition), Some(Memory::PerCpu(_)));
    let tasks = job.desc.num_tasks.get().unwrap_or(1).max(1);
    let each = cpus / tasks;
    let is_resized = each > 0 && each * tasks == cpus && job.desc.cpus_per_task.get() != Some(each);
    if is_resized && model.site.partitions_of(&job.desc).any(has_limit) {
        let desc = &mut job.desc;
        (desc.cpus_per_task, desc.min_cpus, desc.max_cpus) = (Setting::Derived(each), Some(cpus), None);
        desc.pn_min_cpus = Some(each.saturating_mul(desc.ntasks_per_node.unwrap_or(1).max(1)));
        if let Some(Memory::PerCpu(per_cpu)) = &mut desc.pn_min_memory {
            *per_cpu = (mib / u64::from(cpus)).max(*per_cpu);
        }
    }
    job
}

/// The request behind what scontrol shows, which has the controller's defaults filled in.
pub fn request_of(model: &Model<'_>, job: &QueuedJob) -> JobDesc {
    let mut desc = JobDesc { dependency: None, ..job.desc.clone() };
    // scontrol cuts a long list of tasks short.
    desc.array_inx.take_if(|tasks| array::parse(tasks).is_none());
    desc.flags.hold = false;
    // It has already held out for its `--switches` since it joined the queue.
    if let (Some(seconds), Some(since)) = (desc.carried.number("wait4switch"), job.times.eligible) {
        let waited = u64::try_from(model.site.now() - since).unwrap_or(0);
        desc.carried.set("wait4switch", Carried::Number(seconds.saturating_sub(waited)));
    }
    // A count of 1 is shown for one that was never given. A GRES for each task means that it was.
    let least = if desc.tres_per_task.as_ref().is_some_and(|tres| tres.contains("gres")) { 1 } else { 2 };
    let given = |count: Setting<u32>, least| {
        count.get().filter(|&count| count >= least).map_or(Setting::Unset, Setting::Given)
    };
    (desc.num_tasks, desc.cpus_per_task) = (given(desc.num_tasks, least), given(desc.cpus_per_task, 2));
    let per_gpu = |list: &Option<TresList>| list.as_ref()?.first_count();
    for partition in model.site.partitions_of(&job.desc) {
        if per_gpu(&desc.cpus_per_tres) == model.default_cpus_per_gpu(partition).map(u64::from) {
            desc.cpus_per_tres = None;
        }
        if per_gpu(&desc.mem_per_tres) == model.default_memory_per_gpu(partition) {
            desc.mem_per_tres = None;
        }
        let default = model.default_memory(partition).unwrap_or(Memory::PerNode(0));
        desc.pn_min_memory.take_if(|memory| *memory == default);
    }
    desc.pn_min_memory.take_if(|_| desc.mem_per_tres.is_some());
    desc.flags.memory_set = desc.pn_min_memory.is_some();
    desc
}

/// The rules' own adjustments, where they are all that the job needs.
fn adjusted(engine: &mut Engine<'_>, desc: &JobDesc, job: &QueuedJob) -> Result<Option<Fix>, EngineError> {
    (engine.adjust, engine.suggest) = (true, false);
    let (report, changed) =
        engine.answer(Job::sent(desc.clone(), engine.predictor.model().release), &job.user)?;
    Ok(if let Job::Sent { desc, .. } = changed { as_fix(&report, &desc) } else { None })
}

/// `None` unless the job of the report starts.
fn as_fix(report: &Report, desc: &JobDesc) -> Option<Fix> {
    Some(Fix {
        changes: report.adjustments.iter().map(|adjustment| adjustment.change.clone()).collect(),
        verdict: report.verdict(),
        allocation: report.outcome.allocation.clone()?,
        sent: Some(Box::new(desc.clone())),
        ..Fix::default()
    })
}

/// For a job in which sfit finds no fault, though the controller has given a reason.
fn unexplained(job: &QueuedJob) -> Option<Diagnostic> {
    let message = format!(
        "Slurm gives the reason `{}`, but sfit sees nothing that holds the job back",
        job.reason.as_ref()?
    );
    Some(
        Diagnostic::new(Code::SiteIncomplete, message)
            .help("the reason may be out of date: ask again in a minute"),
    )
}
