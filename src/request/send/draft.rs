//! A job in the making: options are set one after another, the later overriding the earlier.

use compact_str::ToCompactString;

use super::choices::{Choice, Weight};
use crate::job::{CoreSpec, JobDesc, Memory, Sharing};
use crate::request::options::{Takes, values};
use crate::request::{Command, Fault, InputLimit, Opt, Submission};
use crate::slurm::hostlist::HostList;
use crate::slurm::when::When;
use crate::slurm::{Release, list, memory};

/// Options whose meaning depends on others wait here; the rest go straight into `job`.
pub struct DescDraft<'a> {
    pub submission: &'a Submission,
    pub release: &'a Release,
    pub job: Box<JobDesc>,
    weights: [Weight; Opt::COUNT],
    pub nodes: Option<values::NodeCounts>,
    pub tasks: Option<u32>,
    pub cpus_per_task: Option<u32>,
    pub cpus_per_gpu: Option<u32>,
    pub tasks_per_gpu: Option<u32>,
    pub mem: Option<u64>,
    pub mem_per_cpu: Option<u64>,
    pub mem_per_gpu: Option<u64>,
    pub hint: &'a str,
    pub hosts: Option<HostList>,
    pub gres: Option<&'a str>,
    pub gpus_per_node: Option<&'a str>,
    pub gpus_per_task: Option<&'a str>,
    pub resources: Option<&'a str>,
    pub segment: Option<u32>,
}

impl<'a> DescDraft<'a> {
    pub fn new(submission: &'a Submission, release: &'a Release) -> Self {
        Self {
            submission,
            release,
            job: Box::default(),
            weights: [Weight::Unset; Opt::COUNT],
            nodes: None,
            tasks: None,
            cpus_per_task: None,
            cpus_per_gpu: None,
            tasks_per_gpu: None,
            mem: None,
            mem_per_cpu: None,
            mem_per_gpu: None,
            hint: "",
            hosts: None,
            gres: None,
            gpus_per_node: None,
            gpus_per_task: None,
            resources: None,
            segment: None,
        }
    }

    pub fn weight(&self, option: Opt) -> Weight {
        self.weights[option as usize]
    }

    pub fn has(&self, option: Opt) -> bool {
        self.weight(option) != Weight::Unset
    }

    /// `a100:2,v100:1` as a TRES list.
    pub fn gpu_list(&self, gpus: &str) -> Option<String> {
        let mut list = String::with_capacity(gpus.len() + "gres/gpu:".len());
        for entry in list::items(gpus) {
            list.extend([if list.is_empty() { "" } else { "," }, self.release.gres_prefix(), "gpu:", entry]);
        }
        Some(list).filter(|list| !list.is_empty())
    }

    pub fn set(&mut self, choice: &Choice<'a>) -> Result<(), Fault> {
        let Choice { option, weight, .. } = *choice;
        let text = choice.value.unwrap_or_default();
        if option.takes(self.release) == Takes::Nothing {
            let on = values::is_on(text);
            self.weights[option as usize] = if on { weight } else { Weight::Unset };
            self.set_switch(option, on);
            return Ok(());
        }
        let bad = || Fault::BadValue { option, value: text.to_owned() };
        match option {
            Opt::Gres
            | Opt::Gpus
            | Opt::GpusPerNode
            | Opt::GpusPerSocket
            | Opt::GpusPerTask
            | Opt::TresPerTask
                if values::is_too_long(text) =>
            {
                return Err(Fault::TooLarge(InputLimit::Entries));
            }
            Opt::Nodes => self.nodes = Some(values::nodes(text, self.release).ok_or_else(bad)??),
            _ if option.bears_on_resources() => self.set_resource(option, text).ok_or_else(bad)?,
            _ => self.set_carried(option, text).ok_or_else(bad)?,
        }
        self.weights[option as usize] = weight;
        Ok(())
    }

    fn set_switch(&mut self, option: Opt, on: bool) {
        let flags = &mut self.job.flags;
        match option {
            Opt::Contiguous => flags.contiguous = on,
            Opt::Overcommit => flags.overcommit = on,
            Opt::SpreadJob => flags.spread_job = on,
            Opt::SpreadSegments | Opt::ConsolidateSegments => flags.arranges_segments |= on,
            Opt::UseMinNodes => flags.use_min_nodes = on,
            Opt::Hold => flags.hold = on,
            Opt::Oversubscribe => self.job.shared = Some(Sharing::Oversubscribe),
            Opt::Reboot => self.job.carried.set("reboot", 1),
            Opt::Requeue | Opt::NoRequeue if on => {
                self.job.carried.set("requeue", u64::from(option == Opt::Requeue));
            }
            Opt::Requeue | Opt::NoRequeue => self.job.carried.remove("requeue"),
            _ => {}
        }
    }

    fn set_resource(&mut self, option: Opt, text: &'a str) -> Option<()> {
        let owned = || Some(text.to_owned());
        let count = || values::count(text).map(Some);
        let job = &mut self.job;
        match option {
            Opt::Partition => job.partition = owned(),
            Opt::Account => job.account = owned(),
            Opt::Qos => job.qos = owned(),
            Opt::Reservation => job.reservation = owned(),
            Opt::Constraint => job.features = owned(),
            Opt::Prefer => job.prefer = owned(),
            Opt::Licenses => job.licenses = owned(),
            Opt::Resources => self.resources = Some(text),
            Opt::Array => job.array_inx = owned(),
            Opt::Dependency => job.dependency = owned(),
            Opt::Begin => job.begin = Some(owned().filter(|_| When::parse(text).is_some())?),
            Opt::Deadline => job.deadline = Some(owned().filter(|_| When::parse(text).is_some())?),
            Opt::Time => job.time_limit = Some(values::time_limit(text)?),
            Opt::TimeMin => job.time_min = Some(values::time_limit(text)?),
            Opt::Clusters => job.carried.set("clusters", text),

            Opt::Ntasks => self.tasks = count()?,
            Opt::CpusPerTask => self.cpus_per_task = count()?,
            Opt::CpusPerGpu => self.cpus_per_gpu = count()?,
            Opt::Mincpus => job.pn_min_cpus = count()?,
            Opt::NtasksPerNode => job.ntasks_per_node = count()?,
            Opt::NtasksPerSocket => job.ntasks_per_socket = count()?,
            Opt::NtasksPerCore => job.ntasks_per_core = count()?,
            Opt::NtasksPerTres => job.ntasks_per_tres = count()?,
            Opt::NtasksPerGpu => self.tasks_per_gpu = count()?,
            Opt::SocketsPerNode => job.sockets_per_node = count()?,
            Opt::CoresPerSocket => job.cores_per_socket = count()?,
            Opt::ThreadsPerCore => job.threads_per_core = count()?,
            Opt::ExtraNodeInfo => {
                [job.sockets_per_node, job.cores_per_socket, job.threads_per_core] = values::layout(text)?;
            }
            Opt::Hint => self.hint = text,
            Opt::CoreSpec => job.core_spec = Some(CoreSpec::Cores(values::whole(text)?)),
            Opt::ThreadSpec => job.core_spec = Some(CoreSpec::Threads(values::count(text)?)),
            Opt::Distribution if text.eq_ignore_ascii_case("plane") => {
                let size = self.variable("SLURM_DIST_PLANESIZE")?;
                self.job.distribution = values::distribution(&format!("plane={size}"))?;
            }
            Opt::Distribution => job.distribution = values::distribution(text)?,
            Opt::Exclusive => job.shared = Some(values::sharing(text, self.release)?),

            Opt::Exclude => job.exc_nodes = owned().filter(|_| !values::names_a_file(text)),
            Opt::Nodelist if !values::names_a_file(text) => self.hosts = Some(HostList::parse(text).ok()?),
            Opt::Nodelist | Opt::Nodefile => self.hosts = None,

            Opt::Mem => {
                self.mem = Some(memory::parse(text)?);
                if self.submission.command == Command::Srun {
                    self.mem_per_cpu = None;
                }
            }
            Opt::MemPerCpu => self.mem_per_cpu = Some(memory::parse(text)?),
            Opt::MemPerGpu => self.mem_per_gpu = Some(memory::parse(text)?),
            Opt::Tmp => job.pn_min_tmp_disk = Some(memory::parse(text)?),

            Opt::Gres => self.gres = Some(text).filter(|_| !text.eq_ignore_ascii_case("none")),
            Opt::Gpus => self.job.tres_per_job = self.gpu_list(text).map(Into::into),
            Opt::GpusPerSocket => self.job.tres_per_socket = self.gpu_list(text).map(Into::into),
            Opt::GpusPerNode => self.gpus_per_node = Some(text),
            Opt::GpusPerTask => self.gpus_per_task = Some(text),
            Opt::TresPerTask => job.tres_per_task = Some(text.into()),
            Opt::GresFlags => self.set_gres_flags(text)?,
            _ => {}
        }
        Some(())
    }

    fn set_gres_flags(&mut self, text: &str) -> Option<()> {
        let (mut enforce, mut disable, mut one_task, mut multiple_tasks) = (false, false, false, false);
        for word in list::items(&text.to_ascii_lowercase()) {
            match word {
                "enforce-binding" => enforce = true,
                "disable-binding" => disable = true,
                _ if !self.release.gres_flags_for_sharing => return None,
                "one-task-per-sharing" => one_task = true,
                "multiple-tasks-per-sharing" => multiple_tasks = true,
                "allow-task-sharing" if self.submission.command == Command::Srun => {}
                _ => return None,
            }
        }
        let flags = &mut self.job.flags;
        (flags.gres_enforce_binding, flags.gres_disable_binding) = (enforce, disable);
        (flags.gres_one_task_per_sharing, flags.gres_multiple_tasks_per_sharing) = (one_task, multiple_tasks);
        let opposed = (enforce && disable) || (one_task && multiple_tasks);
        (!opposed).then_some(())
    }

    /// Works out what follows from the options, once all are set. `operand` is the script, or the command to run.
    pub fn finish(&mut self, operand: Option<&str>) -> Result<(), Fault> {
        self.check_conflicts()?;
        self.merge_per_task()?;
        self.check_segment()?;
        self.apply_hint()?;
        self.check_tasks_per_core()?;
        self.settle_counts()?;
        self.send_resources();
        self.send_names(operand);
        Ok(())
    }

    fn send_resources(&mut self) {
        let prefix = self.release.gres_prefix();
        let mut gres = self.gpus_per_node.and_then(|gpus| self.gpu_list(gpus));
        let is_sent = |entry: &&str| !entry.is_empty() || self.release.empty_gres_is_refused;
        for entry in self.gres.iter().flat_map(|gres| gres.split(',')).filter(is_sent) {
            let comma = if gres.is_some() { "," } else { "" };
            gres.get_or_insert_default().extend([comma, prefix, entry.strip_prefix(prefix).unwrap_or(entry)]);
        }
        let per_gpu = |amount: u64| [prefix, "gpu:", &amount.to_compact_string()].concat().into();
        let job = &mut self.job;
        job.tres_per_node = gres.map(Into::into);
        job.pn_min_memory = self.mem.map(Memory::PerNode).or(self.mem_per_cpu.map(Memory::PerCpu));
        job.flags.memory_set = job.pn_min_memory.is_some();
        job.mem_per_tres = self.mem_per_gpu.map(per_gpu);
        job.cpus_per_tres = self.cpus_per_gpu.map(u64::from).map(per_gpu);
        if let Some(resources) = self.resources {
            let comma = if job.licenses.is_some() { "," } else { "" };
            job.licenses.get_or_insert_default().extend([comma, resources]);
        }
    }
}
