//! A job's GRES options taken together: whether they agree, and the nodes and tasks that they imply.

use super::{GresFault, Model};
use crate::job::JobDesc;
use crate::slurm::number::narrow;
use crate::slurm::tres::{self, Tres};

/// One entry of a job's GRES lists, such as `gpu:a100:2` of `--gpus-per-node`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GresEntry<'j> {
    pub name: &'j str,
    pub kind: Option<&'j str>,
    pub amount: GresAmount,
    /// Never zero.
    pub value: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GresAmount {
    Count(Per),
    /// `--cpus-per-gpu`.
    CpusEach,
    /// `--mem-per-gpu`, in MiB.
    MemoryEach,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Per {
    Job,
    Node,
    Socket,
    Task,
}

/// A job's TRES lists, in the order in which Slurm reads them.
pub(super) fn tres_lists(job: &JobDesc) -> impl Iterator<Item = (GresAmount, &str)> {
    (0..6).filter_map(|turn| {
        let (amount, list) = match turn {
            0 => (GresAmount::CpusEach, &job.cpus_per_tres),
            1 => (GresAmount::Count(Per::Job), &job.tres_per_job),
            2 => (GresAmount::Count(Per::Node), &job.tres_per_node),
            3 => (GresAmount::Count(Per::Socket), &job.tres_per_socket),
            4 => (GresAmount::Count(Per::Task), &job.tres_per_task),
            _ => (GresAmount::MemoryEach, &job.mem_per_tres),
        };
        Some((amount, list.as_deref()?))
    })
}

/// All that a job says of GRES, whether or not the site has them.
pub fn gres_entries(job: &JobDesc) -> impl Iterator<Item = Result<GresEntry<'_>, tres::Malformed<'_>>> {
    tres_lists(job).flat_map(|(amount, list)| entries_of(amount, list))
}

fn entries_of(
    amount: GresAmount,
    list: &str,
) -> impl Iterator<Item = Result<GresEntry<'_>, tres::Malformed<'_>>> {
    tres::parse(list).filter_map(move |entry| match entry {
        Ok(Tres { class: "gres", name, kind, count: value @ 1.. }) => {
            Some(Ok(GresEntry { name, kind, amount, value }))
        }
        Ok(_) => None,
        Err(malformed) => Some(Err(malformed)),
    })
}

/// What a job asks of one GRES and type. Zero is unset.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct GresAsk<'j> {
    pub name: &'j str,
    pub kind: Option<&'j str>,
    pub per_job: u64,
    pub per_node: u64,
    pub per_socket: u64,
    pub per_task: u64,
    pub cpus_each: u64,
    pub memory_each: u64,
    pub tasks_each: u64,
}

pub(super) type GresAsks<'j> = Vec<GresAsk<'j>>;

impl GresAsk<'_> {
    pub fn is_gpu(&self) -> bool {
        self.name == "gpu"
    }

    pub fn is_shared(&self) -> bool {
        tres::is_shared(self.name)
    }

    fn has_count(&self) -> bool {
        self.per_job | self.per_node | self.per_socket | self.per_task != 0
    }

    fn set(&mut self, amount: GresAmount, value: u64) {
        *match amount {
            GresAmount::Count(Per::Job) => &mut self.per_job,
            GresAmount::Count(Per::Node) => &mut self.per_node,
            GresAmount::Count(Per::Socket) => &mut self.per_socket,
            GresAmount::Count(Per::Task) => &mut self.per_task,
            GresAmount::CpusEach => &mut self.cpus_each,
            GresAmount::MemoryEach => &mut self.memory_each,
        } = value;
    }

    /// The units that so many tasks use, where the job ties the two together.
    pub fn units_for_tasks(&self, tasks: u32) -> Option<u64> {
        match self.per_task {
            0 => u64::from(tasks).checked_div(self.tasks_each),
            each => Some(each.saturating_mul(tasks.into())),
        }
    }

    /// How many that makes for a job of this size.
    pub fn total(&self, nodes: u32, sockets_per_node: Option<u32>, tasks: Option<u32>) -> u64 {
        let sockets = u64::from(nodes) * u64::from(sockets_per_node.unwrap_or(1));
        (self.per_job)
            .max(self.per_node.saturating_mul(nodes.into()))
            .max(self.per_socket.saturating_mul(sockets))
            .max(self.per_task.saturating_mul(tasks.unwrap_or(1).into()))
    }
}

/// The counts of a job that its GRES options can fix.
#[derive(Debug, Clone, Copy)]
pub(super) struct Counts {
    pub min_nodes: Option<u32>,
    pub max_nodes: Option<u32>,
    pub tasks: Option<u32>,
    pub tasks_per_node: Option<u32>,
    pub tasks_per_socket: Option<u32>,
    pub sockets_per_node: Option<u32>,
    pub cpus_per_task: Option<u32>,
    pub min_cpus: Option<u32>,
}

impl Counts {
    pub fn of(job: &JobDesc) -> Self {
        Self {
            min_nodes: job.min_nodes,
            max_nodes: job.max_nodes,
            tasks: job.num_tasks.get(),
            tasks_per_node: job.ntasks_per_node.filter(|&count| count > 0),
            tasks_per_socket: job.ntasks_per_socket.filter(|&count| count > 0),
            sockets_per_node: job.sockets_per_node,
            cpus_per_task: job.cpus_per_task.get(),
            min_cpus: job.min_cpus,
        }
    }

    fn total(&self, ask: &GresAsk) -> u64 {
        ask.total(self.min_nodes.unwrap_or(1), self.sockets_per_node, self.tasks)
    }

    fn raise_min_cpus(&mut self, cpus: u64) {
        self.min_cpus = self.min_cpus.map(|floor| floor.max(narrow(cpus)));
    }
}

/// sbatch and the controller make the same check, with small differences.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Checker {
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

    pub(super) fn gres_asks<'j>(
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

    fn read_gres<'j>(&self, job: &'j JobDesc, per_task_lost: bool) -> Result<GresAsks<'j>, GresFault> {
        let mut asks = GresAsks::new();
        for (amount, list) in tres_lists(job) {
            if per_task_lost && amount == GresAmount::Count(Per::Task) {
                continue;
            }
            for entry in entries_of(amount, list) {
                let GresEntry { name, kind, value, .. } =
                    entry.map_err(|bad| GresFault::Malformed { text: bad.0.to_owned() })?;
                if !self.site.config.gres_types.iter().any(|known| known == name) {
                    return Err(GresFault::UnknownName { name: name.to_owned() });
                }
                let at =
                    asks.iter().position(|ask| (ask.name, ask.kind) == (name, kind)).unwrap_or_else(|| {
                        asks.push(GresAsk { name, kind, ..GresAsk::default() });
                        asks.len() - 1
                    });
                asks[at].set(amount, value);
            }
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
