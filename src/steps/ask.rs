//! What one srun asks of the allocation, once its options and what it inherits are put together.

use super::{RunningJob, StepObstacle, StepRefusal, StepResource};
use crate::job::{JobDesc, Memory};
use crate::model::{GresAsk, JobResources};
use crate::request::{Opt, Request, TypedAt};
use crate::slurm::number::narrow;
use crate::slurm::{NodeSet, Release, TresList};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Ask {
    pub least_nodes: u32,
    pub most_nodes: u32,
    /// Nodes that it must have.
    pub named: Option<NodeSet>,
    /// How many of the job's first nodes it passes over.
    pub skipped: Option<u32>,
    /// `None` is as many as fit, which is what CPUs per task without a task count mean.
    pub tasks: Option<u32>,
    pub tasks_per_node: Option<u32>,
    pub tasks_per_core: Option<u32>,
    pub cpus_per_task: Option<u32>,
    pub cpus_per_gpu: Option<u32>,
    /// srun itself knows how many GPUs it wants: they are neither the job's nor counted by the task.
    gpus_are_counted: bool,
    /// Its CPUs in all, where the controller does not count them by the task.
    total_cpus: Option<u64>,
    /// Its own or the job's.
    pub threads_per_core: Option<u32>,
    /// `None` where it reserves none.
    pub memory: Option<Memory>,
    pub memory_per_gpu: Option<u64>,
    pub gres: Vec<GresAsk<String>>,
    /// It takes every CPU that the job has on its nodes.
    pub whole: bool,
    pub overlap: bool,
    pub overcommit: bool,
    pub pack: bool,
}

/// On the srun line itself, and not inherited.
pub(super) fn is_typed(srun: &Request, option: Opt) -> bool {
    srun.given(0, option).is_some_and(|given| matches!(given.place, TypedAt::Arguments(_)))
}

impl Ask {
    pub fn of(srun: &Request, job: &RunningJob<'_>, nodes: &NodeSet) -> Result<Self, StepObstacle> {
        let mut srun = srun.clone();
        if is_typed(&srun, Opt::Gpus) && !is_typed(&srun, Opt::GpusPerNode) {
            srun.remove(0, Opt::GpusPerNode);
        }
        let desc = srun.job(0).map_err(StepRefusal::Options)?;
        let has = |option| srun.value(0, option).is_some();
        let per_gpu = |list: &Option<TresList>| list.as_ref()?.first_count();
        let cpus_per_task = desc.cpus_per_task.get();
        let cpus_per_gpu = per_gpu(&desc.cpus_per_tres).and_then(|cpus| u32::try_from(cpus).ok());
        let sized = (cpus_per_gpu.is_some() || (cpus_per_task.is_some() && !desc.flags.overcommit))
            && !has(Opt::Whole);
        let exclusive = matches!(srun.value(0, Opt::Exclusive), Some("" | "exclusive"));
        let reserves = job.allocation.memory_mib > 0;
        let mut ask = Self {
            least_nodes: desc.min_nodes.unwrap_or(nodes.len()).max(1),
            most_nodes: desc.max_nodes.or(desc.min_nodes).unwrap_or(nodes.len()).max(1),
            named: None,
            skipped: srun.value(0, Opt::Relative).and_then(|count| count.parse().ok()),
            tasks: desc.num_tasks.get(),
            tasks_per_node: desc.ntasks_per_node,
            tasks_per_core: desc.ntasks_per_core,
            cpus_per_task,
            cpus_per_gpu,
            gpus_are_counted: desc.tres_per_job.is_some()
                || desc.tres_per_node.is_some()
                || job.release.step_counts_gpus_of_tasks && desc.tres_per_task.is_some(),
            total_cpus: None,
            threads_per_core: desc.threads_per_core.or(job.desc.threads_per_core),
            memory: desc.pn_min_memory.filter(|memory| reserves && memory.mib() > 0),
            memory_per_gpu: per_gpu(&desc.mem_per_tres).filter(|_| reserves),
            gres: Vec::new(),
            whole: !(sized || exclusive || has(Opt::Exact)),
            overlap: has(Opt::Overlap),
            overcommit: desc.flags.overcommit,
            pack: desc.distribution.pack.unwrap_or(job.site.config.select.pack_nodes),
        };
        ask.count_tasks(&srun, nodes.len(), job.release);
        ask.choose_nodes(&desc, job, nodes)?;
        if let (Some(asked), Some(held)) = (desc.threads_per_core, job.desc.threads_per_core)
            && asked > held
        {
            return Err(StepRefusal::Threads { asked, held }.into());
        }
        if !srun.value(0, Opt::Gres).is_some_and(|gres| gres.eq_ignore_ascii_case("none")) {
            ask.gres = gres_of(&desc).or_else(|| gres_of(job.desc)).unwrap_or_default();
        }
        ask.gres.retain(|gres| gres.total(1, None, None) > 0);
        desc.ntasks_per_tres.into_iter().try_for_each(|tasks| ask.count_tasks_per_gpu(tasks))?;
        if job.release.step_gres_checked_first {
            ask.check_gres(job)?;
        }
        if job.release.step_cpus_are_a_total {
            ask.total_up_cpus(job.allocation);
        }
        Ok(ask)
    }

    fn check_gres(&self, job: &RunningJob<'_>) -> Result<(), StepRefusal> {
        // A GRES that is not consumed is in no share, and an exclusive job has some that it did not ask for.
        let is_held = |name: &str| {
            job.allocation.shares.iter().flat_map(|share| &share.gres).any(|held| held.name == name)
                || gres_of(job.desc).iter().flatten().any(|asked| asked.name == name)
        };
        let is_short = |gres: &&GresAsk<String>| {
            (1..self.least_nodes.into()).contains(&gres.per_job) || !is_held(&gres.name)
        };
        self.gres
            .iter()
            .find(is_short)
            .map_or(Ok(()), |gres| Err(StepRefusal::TooLittle(StepResource::Gres(gres.name.clone()))))
    }

    /// If the job's nodes cannot hold that many whole tasks, it is enough that they have the CPUs between them.
    fn total_up_cpus(&mut self, held: &JobResources) {
        if self.overcommit {
            return;
        }
        let gpus = self.gres.iter().filter(|gres| gres.name == "gpu").map(|gres| gres.per_task).max();
        let for_gpus = self.cpus_per_gpu.zip(gpus).map(|(cpus, gpus)| narrow(gpus).saturating_mul(cpus));
        let each = self.cpus_per_task.or(for_gpus).unwrap_or(1).max(1);
        let room =
            held.shares.iter().map(|share| u64::from(share.cpus / each) * u64::from(share.nodes.len()));
        let most = room.clone().sum::<u64>();
        let tasks = *self.tasks.get_or_insert(narrow(most).max(self.least_nodes));
        let fits = room.clone().all(|tasks| tasks > 0) && most >= tasks.into();
        self.cpus_per_task = fits.then_some(each);
        self.total_cpus = Some(u64::from(tasks.max(1)) * u64::from(each));
    }

    fn count_tasks(&mut self, srun: &Request, job_nodes: u32, release: &Release) {
        let shrunk = self.least_nodes < job_nodes;
        let nodes_are_own = is_typed(srun, Opt::Nodes) || shrunk;
        let gives_way = release.inherited_tasks_give_way && nodes_are_own && !is_typed(srun, Opt::Ntasks);
        match (self.tasks, self.tasks_per_node) {
            // An inherited task count gives way to tasks per node only beside a node count of srun's own.
            (Some(_), Some(each)) if gives_way => {
                self.tasks = Some(each.saturating_mul(self.most_nodes.min(job_nodes)));
            }
            (Some(tasks), Some(each)) if tasks > each.saturating_mul(self.most_nodes) => {
                self.tasks_per_node = None
            }
            (None, _) if self.cpus_per_task.is_none() => self.tasks = Some(self.most_nodes.min(job_nodes)),
            _ => {}
        }
        if self.pack && !is_typed(srun, Opt::Nodes) {
            self.least_nodes = 1;
        }
    }

    fn choose_nodes(
        &mut self,
        desc: &JobDesc,
        job: &RunningJob<'_>,
        held: &NodeSet,
    ) -> Result<(), StepRefusal> {
        let find = |list: &Option<String>| {
            list.as_ref().map(|list| job.site.nodes.find(list).map_err(|_| StepRefusal::NodesNotHeld))
        };
        let excluded = find(&desc.exc_nodes).and_then(Result::ok);
        let usable = excluded.as_ref().map_or_else(|| held.clone(), |excluded| held.difference(excluded));
        let asked = self.least_nodes.saturating_add(self.skipped.unwrap_or(0));
        if asked > usable.len() {
            return Err(StepRefusal::Nodes { asked, held: usable.len() });
        }
        self.most_nodes = self.most_nodes.min(usable.len());
        self.named = find(&desc.req_nodes).transpose()?;
        match &self.named {
            Some(named) if !named.is_subset(&usable) => Err(StepRefusal::NodesNotHeld),
            Some(named) if named.len() > self.most_nodes => {
                Err(StepRefusal::MoreNamedThanAsked { named: named.len(), asked: self.most_nodes })
            }
            // srun turns an exclusion into a list of the first nodes that are left.
            named if excluded.is_some() => {
                let named = named.clone().unwrap_or_default();
                let more =
                    usable.difference(&named).iter().take((self.most_nodes - named.len()) as usize).collect();
                self.named = Some(named.union(&more));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// GPUs raise the tasks to that many each; without any, the tasks ask for them.
    fn count_tasks_per_gpu(&mut self, each: u32) -> Result<(), StepRefusal> {
        match (self.gpus(), self.tasks) {
            (0, Some(tasks)) if tasks % each.max(1) != 0 => {
                return Err(StepRefusal::TasksPerGpu { tasks, each });
            }
            (0, Some(tasks)) => {
                let per_job = (tasks / each.max(1)).into();
                self.gres.push(GresAsk { name: "gpu".into(), per_job, ..GresAsk::default() });
            }
            (gpus, Some(tasks)) => {
                self.tasks = Some(tasks.max(narrow(gpus.saturating_mul(each.into()))));
            }
            (_, None) => {}
        }
        Ok(())
    }

    pub fn gpus(&self) -> u64 {
        let gpus = self.gres.iter().filter(|gres| gres.name == "gpu");
        gpus.map(|gres| gres.total(self.least_nodes, None, self.tasks)).max().unwrap_or(0)
    }

    /// The CPUs that its nodes must have free between them.
    pub fn cpus(&self, tasks: u32) -> u64 {
        self.total_cpus.unwrap_or_else(|| match self.cpus_per_gpu {
            _ if self.overcommit => 0,
            Some(_) if !self.gpus_are_counted => 0,
            Some(each) => self.gpus().saturating_mul(each.into()),
            None => u64::from(tasks) * u64::from(self.cpus_per_task.unwrap_or(1)),
        })
    }
}

/// `None` if no GRES is named. A step that names none asks for what its job did.
fn gres_of(desc: &JobDesc) -> Option<Vec<GresAsk<String>>> {
    type Count = fn(&mut GresAsk<String>) -> &mut u64;
    let lists: [(_, Count); 4] = [
        (&desc.tres_per_job, |ask| &mut ask.per_job),
        (&desc.tres_per_node, |ask| &mut ask.per_node),
        (&desc.tres_per_socket, |ask| &mut ask.per_node),
        (&desc.tres_per_task, |ask| &mut ask.per_task),
    ];
    let mut asks: Vec<GresAsk<String>> = Vec::new();
    for (list, count) in lists {
        let Some(list) = list else { continue };
        let entries = list.entries().flatten();
        for entry in entries.filter(|entry| entry.class == "gres").take(64) {
            let same = |ask: &GresAsk<String>| {
                ask.name == entry.name
                    && (ask.kind.is_none() || entry.kind.is_none() || ask.kind.as_deref() == entry.kind)
            };
            let mut ask = asks.iter().position(same).map(|at| asks.remove(at)).unwrap_or_default();
            (ask.name, ask.kind) = (entry.name.to_owned(), entry.kind.map(str::to_owned).or(ask.kind));
            *count(&mut ask) = entry.count;
            asks.push(ask);
        }
    }
    Some(asks).filter(|asks| !asks.is_empty())
}
