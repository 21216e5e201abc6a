//! What a job's GRES options say about its nodes, tasks and CPUs, and where they contradict it.
//!
//! sbatch works this out before it sends the job, and the controller again on what it receives.

use super::{GresAmount, GresAsk, GresAsks, GresEntry, Per, gres_entries, tres_lists};
use crate::job::{JobDesc, Setting};
use crate::model::shape::Counts;
use crate::model::{Cause, GresFault, Model, Rejection};
use crate::slurm::SlurmError;
use crate::slurm::number::narrow;

/// Who is looking at the request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Checker {
    Sbatch,
    /// With `per_task_lost`, it has mislaid the job's list per task.
    Controller {
        per_task_lost: bool,
    },
}

/// An option with its value.
type Stated = (&'static str, u64);

fn clash((option, count): Stated, (other, other_count): Stated) -> GresFault {
    GresFault::Disagrees { option, count, other, other_count }
}

/// Two counts of one GRES fix a third: `--gpus=8 --gpus-per-node=4` is two nodes. `None` unless both are given.
/// The quotient must be whole, and be what the job says if it says anything.
fn quotient(
    whole: Stated,
    part: Stated,
    (option, own): (&'static str, Option<u32>),
) -> Result<Option<u32>, GresFault> {
    if whole.1 == 0 || part.1 == 0 {
        return Ok(None);
    }
    match (narrow(whole.1 / part.1), own) {
        _ if !whole.1.is_multiple_of(part.1) => Err(clash(whole, part)),
        (count, Some(own)) if count != own => Err(clash(whole, (option, own.into()))),
        (count, _) => Ok(Some(count)),
    }
}

fn fixed_nodes(counts: &Counts) -> Option<u32> {
    counts.min_nodes.filter(|_| counts.min_nodes == counts.max_nodes)
}

impl GresAsk<&str> {
    fn fix_counts(&mut self, counts: &mut Counts) -> Result<(), GresFault> {
        let (job, node) = (("--gpus", self.per_job), ("--gpus-per-node", self.per_node));
        let (socket, task) = (("--gpus-per-socket", self.per_socket), ("--gpus-per-task", self.per_task));
        if let Some(part) = [node, socket, task].into_iter().find(|part| (1..part.1).contains(&job.1)) {
            return Err(clash(job, part));
        }
        if self.per_socket > 0 && counts.sockets_per_node.is_none() {
            return Err(GresFault::Needs { option: socket.0, needs: "`--sockets-per-node`" });
        }
        if self.per_task > 0 && self.per_job == 0 && counts.tasks.is_none() {
            // `-N2 --gpus-per-task=1` is a task a node, but not with `-c` beside it.

            let lacks = GresFault::Needs { option: task.0, needs: "`--ntasks` or `--gpus`" };
            counts.tasks = Some(fixed_nodes(counts).filter(|_| counts.cpus_per_task.is_none()).ok_or(lacks)?);
        }
        if let Some(nodes) = quotient(job, node, ("--nodes", None))? {
            let (min, max) = (counts.min_nodes.unwrap_or(0), counts.max_nodes.unwrap_or(u32::MAX));
            if !(min..=max).contains(&nodes) {
                return Err(clash(job, ("--nodes", nodes.clamp(min, max.max(min)).into())));
            }
            (counts.min_nodes, counts.max_nodes) = (Some(nodes), Some(nodes));
        }
        quotient(node, socket, ("--sockets-per-node", counts.sockets_per_node))?;
        for (whole, option, count) in [
            (job, "--ntasks", &mut counts.tasks),
            (node, "--ntasks-per-node", &mut counts.tasks_per_node),
            (socket, "--ntasks-per-socket", &mut counts.tasks_per_socket),
        ] {
            *count = quotient(whole, task, (option, *count))?.or(*count);
        }
        if self.per_job == 0 {
            self.per_job = self.per_task.saturating_mul(counts.tasks.unwrap_or(0).into());
        }
        // Every node has at least one: `--gpus=4 -N2-8` is 2 to 4 nodes.
        if self.per_job > 0 {
            if let Some(nodes) = counts.min_nodes.filter(|&nodes| self.per_job < nodes.into()) {
                return Err(clash((job.0, self.per_job), ("--nodes", nodes.into())));
            }
            counts.max_nodes = counts.max_nodes.map(|nodes| nodes.min(narrow(self.per_job)));
        }
        Ok(())
    }
}

/// `--ntasks-per-gpu` makes tasks of GPUs, even against `-n`. With no GPUs it makes GPUs of tasks.
fn tie_tasks_to_gpus(asks: &mut GresAsks, counts: &mut Counts, each: u32) -> Result<(), GresFault> {
    let nodes = counts.min_nodes.unwrap_or(1);
    let total = |ask: &GresAsk<&str>| ask.total(nodes, counts.sockets_per_node, counts.tasks);
    let gpus = asks.iter().filter(|ask| ask.is_gpu()).map(total).fold(0, u64::saturating_add);
    if gpus > 0 {
        counts.tasks = Some(narrow(gpus).saturating_mul(each));
    } else {
        let option = "--ntasks-per-gpu";
        let tasks = counts.tasks.or(fixed_nodes(counts).map(|nodes| nodes.saturating_mul(each)));
        let tasks = tasks.ok_or(GresFault::Needs { option, needs: "GPUs or a task count" })?;
        let per_job = quotient(("--ntasks", tasks.into()), (option, each.into()), ("", None))?;
        counts.tasks = Some(tasks);
        asks.push(GresAsk { name: "gpu", per_job: per_job.unwrap_or(0).into(), ..GresAsk::default() });
    }
    asks.iter_mut().filter(|ask| ask.is_gpu()).for_each(|ask| ask.tasks_each = each.into());
    Ok(())
}

/// `--cpus-per-gpu` and `--mem-per-gpu` name no type, and hold for every type that is asked for.
fn share_out_extras(asks: &mut GresAsks) -> Result<(), GresFault> {
    for at in 0..asks.len() {
        let GresAsk { name, kind: None, cpus_each, memory_each, .. } = asks[at] else { continue };
        let counted = asks[at].has_count();
        let mut others = asks.iter_mut().filter(|ask| ask.name == name && ask.has_count()).peekable();
        if others.peek().is_none() {
            let option = if cpus_each > 0 { "--cpus-per-gpu" } else { "--mem-per-gpu" };
            return Err(GresFault::Needs { option, needs: "a request for GPUs" });
        }
        for ask in others {
            if counted && ask.kind.is_some() {
                return Err(GresFault::TypedAndUntyped { name: name.to_owned() });
            }
            ask.cpus_each = ask.cpus_each.max(cpus_each);
            ask.memory_each = ask.memory_each.max(memory_each);
        }
    }
    asks.retain(|ask| ask.has_count());
    Ok(())
}

impl Model<'_> {
    /// A job's GRES, with `counts` completed from them.
    pub(in crate::model) fn gres_asks<'j>(
        &self,
        job: &'j JobDesc,
        counts: &mut Counts,
        checker: Checker,
    ) -> Result<GresAsks<'j>, GresFault> {
        let per_task_lost = checker == Checker::Controller { per_task_lost: true };
        let is_allowed = |entry: GresEntry| match entry.amount {
            GresAmount::Count(Per::Node) => true,
            GresAmount::Count(Per::Task) => false,
            _ => !self.release.linear_refuses_gpu_options,
        };
        if checker != Checker::Sbatch
            && self.is_linear()
            && (per_task_lost || !gres_entries(job).flatten().all(is_allowed))
        {
            return Err(GresFault::UnsupportedByLinear);
        }
        let mut asks = self.read_gres(job, per_task_lost)?;
        if let Some(each @ 1..) = job.ntasks_per_tres {
            tie_tasks_to_gpus(&mut asks, counts, each)?;
        }
        if asks.is_empty() {
            return Ok(asks);
        }
        share_out_extras(&mut asks)?;
        if asks.iter().any(GresAsk::is_gpu) && asks.iter().any(GresAsk::is_shared) {
            return Err(GresFault::WholeAndShared);
        }
        asks.iter_mut().try_for_each(|ask| ask.fix_counts(counts))?;
        // That undoes `--overcommit`: `-n9 -c2 -O --gpus=1` gets 18 CPUs.
        if self.release.gres_tasks_raise_min_cpus {
            let cpus = counts.tasks.zip(counts.cpus_per_task).map(|(tasks, each)| tasks.saturating_mul(each));
            counts.min_cpus = counts.min_cpus.max(cpus);
        }
        self.add_cpus_of_gpus(&asks, counts, checker)?;
        Ok(asks)
    }

    /// `--gpus-per-task=2 --cpus-per-gpu=3` is `-c6`, and `--gpus=4 --cpus-per-gpu=3` at least 12 CPUs.
    fn add_cpus_of_gpus(
        &self,
        asks: &[GresAsk<&str>],
        counts: &mut Counts,
        checker: Checker,
    ) -> Result<(), GresFault> {
        let (stated, mut in_all) = (counts.cpus_per_task, 0_u64);
        for ask in asks.iter().filter(|ask| ask.cpus_each > 0) {
            let per_task = Some(narrow(ask.per_task.saturating_mul(ask.cpus_each)))
                .filter(|&cpus| cpus > 0 && ask.kind.is_none());
            if let Some(own) =
                stated.filter(|&own| checker == Checker::Sbatch || per_task.unwrap_or(own) != own)
            {
                return Err(clash(("--cpus-per-gpu", ask.cpus_each), ("--cpus-per-task", own.into())));
            }
            counts.cpus_per_task = counts.cpus_per_task.or(per_task);
            let units = ask.total(counts.min_nodes.unwrap_or(1), counts.sockets_per_node, counts.tasks);
            in_all = in_all.saturating_add(units.saturating_mul(ask.cpus_each));
        }
        if in_all > 0 && self.release.cpus_per_gpu_raise_min_cpus {
            counts.min_cpus = counts.min_cpus.max(Some(narrow(in_all)));
        }
        Ok(())
    }

    /// sbatch's own check, which writes what it works out into the job that it sends.
    pub fn check_gres_in_sbatch(&self, job: &mut JobDesc) -> Result<(), GresFault> {
        if job.ntasks_per_tres.is_none() && tres_lists(job).next().is_none() {
            return Ok(());
        }
        let mut counts = Counts::of(job);
        let on_nodes =
            fixed_nodes(&counts).zip(counts.tasks_per_node).map(|(nodes, each)| nodes.saturating_mul(each));
        counts.tasks = counts.tasks.or(on_nodes);
        self.gres_asks(job, &mut counts, Checker::Sbatch)?;
        let send = |field: &mut Setting<u32>, count: Option<u32>| {
            count.into_iter().for_each(|count| field.overwrite(count))
        };
        send(&mut job.num_tasks, counts.tasks);
        send(&mut job.cpus_per_task, counts.cpus_per_task);
        (job.min_nodes, job.max_nodes, job.min_cpus) = (counts.min_nodes, counts.max_nodes, counts.min_cpus);
        job.ntasks_per_node = counts.tasks_per_node.or(job.ntasks_per_node);
        job.ntasks_per_socket = counts.tasks_per_socket.or(job.ntasks_per_socket);
        Ok(())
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
