//! How much of a job's work a fix keeps, and what it gives up.

use super::attempt::Attempt;
use crate::engine::case::{CPUS, Case, GRES, MEMORY};
use crate::engine::waste::outgrown;
use crate::job::{Memory, TimeLimit};
use crate::model::JobResources;
use crate::report::words::{count, names};
use crate::report::{Outcome, Sacrifice, Verdict};
use crate::request::Opt;
use crate::slurm::memory::Mib;

/// What is taken to be left of the work without a thing that cannot be measured.
const WITHOUT_CONSTRAINT: f64 = 0.75;
const WITHOUT_LICENSES: f64 = 0.25;
const WITH_FAILING_SCRIPT: f64 = 0.25;
const ON_OTHER_GPUS: f64 = 0.85;
const PREEMPTIBLE: f64 = 0.85;

pub(super) struct Worth {
    /// Of the CPUs, memory or GPUs, whichever shrinks most; from 0 to 1.
    pub size: f64,
    /// The same for time and all else.
    rest: f64,
    pub gives_up: Vec<Sacrifice>,
}

/// The order of fixes: by the work that is kept, then the start, then the cost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Merit {
    /// In tenths, so that a small loss does not outweigh a smaller change.
    pub lost: u32,
    verdict: Verdict,
    /// A start that nobody can tell comes last.
    hours_to_start: u32,
    /// The billing for as much work as was asked for, so that no fix is cheaper for doing less.
    price: u64,
}

/// The sevenths of a GPU in a MIG slice, such as `3g.40gb` or `a100_1g.5gb`.
pub(super) fn slice_of(kind: &str) -> Option<u32> {
    let at = kind.as_bytes().windows(2).position(|pair| pair == b"g.")?;
    kind[..at].chars().next_back()?.to_digit(10).filter(|_| kind[at + 2..].contains("gb"))
}

pub(super) fn gpu_types(held: &JobResources) -> Vec<&str> {
    held.gres.iter().filter(|it| it.name == "gpu").filter_map(|it| it.kind.as_deref()).collect()
}

/// The types that the job gets or names, or else those of its partition.
pub(super) fn gpu_types_meant<'c>(case: &'c Case<'_, '_>) -> Vec<&'c str> {
    let asks = || case.shape.gres.iter().filter(|ask| ask.name == "gpu");
    let mut kinds: Vec<_> = asks().filter_map(|ask| ask.kind.as_deref()).collect();
    if let Some(partition) = case.partition().filter(|_| kinds.is_empty() && asks().next().is_some()) {
        let devices =
            case.classes(partition).filter_map(|class| class.gres("gpu")).flat_map(|gpus| &gpus.devices);
        kinds.extend(devices.filter_map(|devices| devices.kind.as_deref()));
        kinds.sort_unstable();
        kinds.dedup();
    }
    kinds
}

impl Worth {
    pub fn merit(&self, outcome: &Outcome) -> Merit {
        let billing = outcome.allocation.as_ref().map_or(0, |held| held.billing);
        Merit {
            lost: ((1.0 - self.size * self.rest) * 10.0) as u32,
            verdict: outcome.verdict,
            hours_to_start: outcome.start.as_ref().map_or(u32::MAX, |start| start.starts_in_minutes / 60),
            price: (billing as f64 / self.size).round() as u64,
        }
    }

    pub fn of(start: &Case<'_, '_>, Attempt { job, prediction, route }: &Attempt) -> Self {
        let mut worth = Self { size: 1.0, rest: 1.0, gives_up: Vec::new() };
        // The fixes for a job that runs put a slip right. Two components of a job cannot be compared.
        let is_comparable = start.prediction.verdict() != Verdict::Runs && job.index() == start.job.index();
        let Some(held) = prediction.allocation().filter(|_| is_comparable) else {
            return worth;
        };
        let (shape, before) = (&start.shape, start.prediction.allocation());
        let changes = |options: &[Opt]| options.iter().any(|&option| route.has_changed(option));
        let mut less = |what, (had, has): (u64, u64), shown: &dyn Fn(u64) -> String, options: &[Opt]| {
            if has >= had {
                return 1.0;
            }
            let message =
                format!("{} of {}", shown(had - has).split(' ').next().unwrap_or_default(), shown(had));
            let is_evident = route
                .changes
                .iter()
                .any(|it| (it.from.is_some() || what == "time") && options.contains(&it.option));
            worth.gives_up.push(Sacrifice { what, message, is_evident });
            has as f64 / had as f64
        };
        let nodes = shape.least_nodes();
        let gpus = shape.gpus_on(nodes);
        let per_gpu = start
            .partition()
            .filter(|_| shape.cpus_per_task.is_none())
            .and_then(|it| start.sizing(it).cpus_per_gpu);
        let cpus = shape.cpus_on(nodes).max(gpus.saturating_mul(per_gpu.unwrap_or(0).into()));
        let memory = match (shape.memory, shape.memory_per_gpu) {
            _ if held.memory_mib == 0 => 0,
            (_, Some(each)) => each.saturating_mul(gpus),
            (Some(Memory::PerNode(each)), _) => each.saturating_mul(nodes.into()),
            (Some(Memory::PerCpu(each)), _) => each.saturating_mul(shape.cpus_on(nodes)),
            (None, None) => 0,
        };
        let held_gpus = held
            .gres
            .iter()
            .filter(|it| it.name == "gpu")
            .fold(0, |sum: u64, it| sum.saturating_add(it.count));
        let counts_gpus = !start.model.is_linear();
        let time =
            start.prediction.desc.time_limit.or(before.map(|it| it.time_limit)).and_then(TimeLimit::minutes);
        let least_time =
            prediction.desc.time_min.filter(|_| changes(&[Opt::TimeMin])).unwrap_or(held.time_limit);
        let minutes = time.zip(least_time.minutes()).map_or((0, 0), |(had, has)| (had.into(), has.into()));
        let cpus = less("cpus", (cpus, held.cpus.into()), &|cpus| count(cpus, "CPU"), CPUS);
        let sizes = [MEMORY, CPUS].concat();
        let memory =
            less("memory", (memory, held.memory_mib), &|mib| format!("{} of memory", Mib(mib)), &sizes);
        let mut gpus =
            less("gpus", (if counts_gpus { gpus } else { 0 }, held_gpus), &|gpus| count(gpus, "GPU"), GRES);
        let shown = |minutes| TimeLimit::Minutes(crate::slurm::number::narrow(minutes)).to_string();
        worth.rest = less("time", minutes, &shown, &[Opt::Time, Opt::TimeMin]);

        let (meant, given) = (gpu_types_meant(start), gpu_types(held));
        let is_meant =
            |kind: &&str| meant.iter().any(|it| kind.to_lowercase().starts_with(&it.to_lowercase()));
        // A job that names no type and could not start has none to give up, unless it ends with slices.
        let has_type = before.is_some() || shape.gres.iter().any(|ask| ask.kind.is_some());
        let matters = has_type || given.iter().any(|kind| slice_of(kind).is_some());
        if matters && !meant.is_empty() && !given.iter().all(is_meant) {
            let sevenths =
                |kinds: &[&str]| kinds.iter().map(|kind| slice_of(kind).unwrap_or(7)).max().unwrap_or(7);
            gpus *= (f64::from(sevenths(&given)) / f64::from(sevenths(&meant).max(1))).min(1.0);
            let kind = if sevenths(&given) < 7 { "slices" } else { "GPUs" };
            worth.give_up(
                "gpu-type",
                ON_OTHER_GPUS,
                format!("{} GPUs, and gets {} {kind} instead", names(meant), names(given)),
            );
        }
        worth.size = cpus.min(memory).min(gpus);
        for change in &route.changes {
            let from = change.from.as_deref().unwrap_or_default();
            match (change.option, &change.to) {
                (Opt::Licenses, None) => {
                    worth.give_up(
                        "licenses",
                        WITHOUT_LICENSES,
                        format!("the licences `{from}`, which the program may need"),
                    );
                }
                (Opt::Constraint, None) => {
                    worth.give_up("constraint", WITHOUT_CONSTRAINT, format!("nodes with `{from}`"));
                    worth.gives_up.last_mut().into_iter().for_each(|it| it.is_evident = true);
                }
                _ => {}
            }
        }
        let is_preemptible = |held| start.model.preemptible(held).is_some();
        if changes(&[Opt::Partition, Opt::Qos]) && is_preemptible(held) && !before.is_some_and(is_preemptible)
        {
            worth.give_up(
                "no-preemption",
                PREEMPTIBLE,
                "being sure to finish: other jobs can preempt it".into(),
            );
        }
        let fixed = || Case::new(start.model, start.user, job, prediction);
        if job.request().is_some_and(|request| request.script().is_some())
            && let Some(what) = outgrown(&fixed()).filter(|_| outgrown(start).is_none())
        {
            worth.give_up("script", WITH_FAILING_SCRIPT, format!("{what}, unless you change the script too"));
        }
        worth
    }

    pub fn give_up(&mut self, what: &'static str, kept: f64, message: String) {
        self.rest *= kept;
        self.gives_up.push(Sacrifice { what, message, is_evident: false });
    }
}
