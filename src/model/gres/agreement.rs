//! A job's GRES options taken together: whether they agree, and the nodes and tasks that they imply.

use super::{GresAsk, GresAsks};
use crate::job::JobDesc;
use crate::model::shape::Counts;
use crate::model::{Cause, GresFault, Model, Rejection};
use crate::slurm::SlurmError;
use crate::slurm::number::narrow;

impl Counts {
    fn total(&self, ask: &GresAsk) -> u64 {
        ask.total(self.min_nodes.unwrap_or(1), self.sockets_per_node, self.tasks)
    }

    fn raise_min_cpus(&mut self, cpus: u64) {
        self.min_cpus = self.min_cpus.map(|floor| floor.max(narrow(cpus)));
    }
}

impl From<GresFault> for Rejection {
    fn from(fault: GresFault) -> Self {
        let error = match fault {
            GresFault::TypedAndUntyped { .. } => SlurmError::InvalidGresType,
            GresFault::UnsupportedByLinear => SlurmError::UnsupportedGres,
            _ => SlurmError::InvalidGres,
        };
        Self::new(error, Cause::Gres(fault))
    }
}

/// sbatch and the controller make the same check, with small differences.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::model) enum Checker {
    Sbatch,
    Controller { per_task_lost: bool },
}

impl Model<'_> {
    /// The check that sbatch makes before it sends a job. It fills in the counts that GRES options imply.
    pub fn check_gres_in_sbatch(&self, job: &mut JobDesc) -> Result<(), GresFault> {
        let mut counts = Counts::of(job);
        self.gres_asks(job, &mut counts, Checker::Sbatch)?;
        (job.min_nodes, job.max_nodes, job.min_cpus) = (counts.min_nodes, counts.max_nodes, counts.min_cpus);
        job.ntasks_per_node = counts.tasks_per_node.or(job.ntasks_per_node);
        job.ntasks_per_socket = counts.tasks_per_socket.or(job.ntasks_per_socket);
        for (setting, count) in
            [(&mut job.num_tasks, counts.tasks), (&mut job.cpus_per_task, counts.cpus_per_task)]
        {
            if let Some(count) = count {
                setting.overwrite(count);
            }
        }
        Ok(())
    }

    pub(in crate::model) fn gres_asks<'j>(
        &self,
        job: &'j JobDesc,
        counts: &mut Counts,
        checker: Checker,
    ) -> Result<GresAsks<'j>, GresFault> {
        let per_task_lost = checker == Checker::Controller { per_task_lost: true };
        let mut asks = self.read_gres(job, per_task_lost)?;
        let beyond_nodes = |ask: &GresAsk| {
            ask.per_job | ask.per_socket | ask.per_task | ask.cpus_each | ask.memory_each != 0
        };
        if checker != Checker::Sbatch && self.is_linear() && (per_task_lost || asks.iter().any(beyond_nodes))
        {
            return Err(GresFault::UnsupportedByLinear);
        }
        let tasks_per_gpu = job.ntasks_per_tres.filter(|&count| count > 0);
        if job.tres_per_task.is_some() || tasks_per_gpu.is_some() {
            tasks_from_fixed_nodes(counts, tasks_per_gpu);
        }
        if let Some(tasks_per_gpu) = tasks_per_gpu {
            match_tasks_and_gpus(&mut asks, counts, tasks_per_gpu)?;
        }
        if asks.is_empty() {
            return Ok(asks);
        }
        if !asks.iter().any(|ask| ask.is_gpu() && ask.has_count()) {
            for (given, option) in
                [(&job.mem_per_tres, "--mem-per-gpu"), (&job.cpus_per_tres, "--cpus-per-gpu")]
            {
                if given.is_some() {
                    return Err(GresFault::Needs { option, needs: "a request for GPUs" });
                }
            }
        }
        for ask in &mut asks {
            reconcile(ask, counts, checker)?;
        }
        if asks.iter().any(GresAsk::is_gpu) && asks.iter().any(GresAsk::is_shared) {
            return Err(GresFault::WholeAndShared);
        }
        share_untyped_settings(&mut asks)?;
        if self.release.cpus_per_gpu_raise_min_cpus {
            let cpus = asks
                .iter()
                .filter(|ask| ask.is_gpu())
                .map(|ask| ask.cpus_each.saturating_mul(counts.total(ask)));
            counts.raise_min_cpus(cpus.fold(0, u64::saturating_add));
        }
        if let (true, Some(tasks), Some(each)) =
            (self.release.gres_tasks_raise_min_cpus, counts.tasks, counts.cpus_per_task)
        {
            counts.raise_min_cpus(u64::from(tasks) * u64::from(each));
        }
        Ok(asks)
    }
}

/// Per-task resources need a task count, which a fixed node count can supply.
fn tasks_from_fixed_nodes(counts: &mut Counts, tasks_per_gpu: Option<u32>) {
    if counts.tasks.is_none() && counts.min_nodes == counts.max_nodes {
        let per_node =
            tasks_per_gpu.or(counts.tasks_per_node).or(counts.cpus_per_task.is_none().then_some(1));
        counts.tasks = counts.min_nodes.zip(per_node).map(|(nodes, each)| nodes.saturating_mul(each));
    }
}

/// `--ntasks-per-gpu` makes tasks from GPUs, or GPUs from tasks.
fn match_tasks_and_gpus(asks: &mut GresAsks, counts: &mut Counts, each: u32) -> Result<(), GresFault> {
    let gpus =
        asks.iter().filter(|ask| ask.is_gpu()).map(|ask| counts.total(ask)).fold(0, u64::saturating_add);
    match counts.tasks {
        _ if gpus > 0 => counts.tasks = Some(narrow(gpus.saturating_mul(each.into()))),
        Some(tasks) if tasks > 0 => {
            let per_job = u64::from(tasks / each);
            match asks.iter_mut().find(|ask| ask.is_gpu()) {
                Some(ask) => ask.per_job = per_job,
                None if per_job > 0 => asks.push(GresAsk { name: "gpu", per_job, ..GresAsk::default() }),
                None => {}
            }
        }
        _ => return Err(GresFault::Needs { option: "--ntasks-per-gpu", needs: "GPUs or a task count" }),
    }
    asks.iter_mut().for_each(|ask| ask.tasks_each = each.into());
    Ok(())
}

/// An option and its count.
type Named = (&'static str, u64);

fn disagree((option, count): Named, (other, other_count): Named) -> GresFault {
    GresFault::Disagrees { option, count, other, other_count }
}

/// How many times `part` goes into `whole`, if both are given. It must go evenly.
fn quotient(whole: Named, part: Named) -> Result<Option<u32>, GresFault> {
    match (whole.1, part.1) {
        (0, _) | (_, 0) => Ok(None),
        (count, each) if count % each == 0 => Ok(Some(narrow(count / each))),
        _ => Err(disagree(whole, part)),
    }
}

/// Sets a count that `source` implies, unless the user gave another.
fn fix(
    count: &mut Option<u32>,
    option: &'static str,
    implied: Option<u32>,
    source: Named,
) -> Result<(), GresFault> {
    match (*count, implied) {
        (Some(given), Some(implied)) if given != implied => {
            return Err(disagree(source, (option, given.into())));
        }
        (None, _) => *count = implied,
        _ => {}
    }
    Ok(())
}

fn reconcile(ask: &mut GresAsk, counts: &mut Counts, checker: Checker) -> Result<(), GresFault> {
    let job = ("--gpus", ask.per_job);
    let node = ("--gpus-per-node", ask.per_node);
    let socket = ("--gpus-per-socket", ask.per_socket);
    let task = ("--gpus-per-task", ask.per_task);
    if ask.per_job > 0 && ask.per_socket > ask.per_job {
        return Err(disagree(job, socket));
    }
    if ask.per_socket > 0 && counts.sockets_per_node.is_none() {
        return Err(GresFault::Needs { option: socket.0, needs: "`--sockets-per-node`" });
    }
    if let (Checker::Sbatch, 1.., Some(each)) = (checker, ask.cpus_each, counts.cpus_per_task) {
        return Err(disagree(("--cpus-per-gpu", ask.cpus_each), ("--cpus-per-task", each.into())));
    }
    if let Some(nodes) = quotient(job, node)? {
        let nearest = nodes.max(counts.min_nodes.unwrap_or(0)).min(counts.max_nodes.unwrap_or(u32::MAX));
        if nearest != nodes {
            return Err(disagree(job, ("--nodes", nearest.into())));
        }
        (counts.min_nodes, counts.max_nodes) = (Some(nodes), Some(nodes));
    }
    fix(&mut counts.sockets_per_node, "--sockets-per-node", quotient(node, socket)?, node)?;
    quotient(("--ntasks", counts.tasks.unwrap_or(0).into()), ("--ntasks-per-gpu", ask.tasks_each))?;
    if ask.per_task > 0 {
        let implied = quotient(job, task)?;
        // The controller trusts the task count, which a site's script may have changed.
        if checker == Checker::Sbatch || counts.tasks.is_none() {
            fix(&mut counts.tasks, "--ntasks", implied, job)?;
        }
        let tasks =
            counts.tasks.ok_or(GresFault::Needs { option: task.0, needs: "`--ntasks` or `--gpus`" })?;
        ask.per_job = ask.per_task.saturating_mul(tasks.into());
    }
    fix(&mut counts.tasks_per_node, "--ntasks-per-node", quotient(node, task)?, node)?;
    fix(&mut counts.tasks_per_socket, "--ntasks-per-socket", quotient(socket, task)?, socket)?;
    let cpus = Some(narrow(ask.cpus_each.saturating_mul(ask.per_task))).filter(|&cpus| cpus > 0);
    fix(&mut counts.cpus_per_task, "--cpus-per-task", cpus, ("--cpus-per-gpu", ask.cpus_each))?;
    if ask.per_job > 0 {
        if let Some(nodes) = counts.min_nodes.filter(|&nodes| u64::from(nodes) > ask.per_job) {
            return Err(disagree((job.0, ask.per_job), ("--nodes", nodes.into())));
        }
        counts.max_nodes = counts.max_nodes.map(|most| most.min(narrow(ask.per_job)));
    }
    Ok(())
}

/// `--cpus-per-gpu` and `--mem-per-gpu` name no type, and apply to every type that is asked for.
fn share_untyped_settings(asks: &mut GresAsks) -> Result<(), GresFault> {
    let has_typed =
        |asks: &GresAsks, name: &str| asks.iter().any(|ask| ask.name == name && ask.kind.is_some());
    while let Some(at) = asks.iter().position(|ask| ask.kind.is_none() && has_typed(asks, ask.name)) {
        let untyped = asks.remove(at);
        if untyped.has_count() {
            return Err(GresFault::TypedAndUntyped { name: untyped.name.to_owned() });
        }
        for ask in asks.iter_mut().filter(|ask| ask.name == untyped.name) {
            ask.cpus_each = if ask.cpus_each == 0 { untyped.cpus_each } else { ask.cpus_each };
            ask.memory_each = if ask.memory_each == 0 { untyped.memory_each } else { ask.memory_each };
        }
    }
    Ok(())
}
