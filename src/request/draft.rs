//! A job in the making: options are set one after another, the later overriding the earlier.

use super::options::Takes;
use super::{Command, Fault, Given, Opt, Submission, moment, values};
use crate::job::{Carried, CoreSpec, JobDesc, Sharing};
use crate::slurm::hostlist::HostList;
use crate::slurm::{Release, memory, time};

/// Between options that exclude each other, one that was typed displaces one that was inherited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    Unset,
    Inherited,
    /// On the command line or in the script.
    Typed,
}

/// An option to set: one that was given, or an edit.
#[derive(Debug, Clone, Copy)]
pub(super) struct Choice<'a> {
    pub option: Opt,
    pub value: Option<&'a str>,
    pub weight: Weight,
    pub given: Option<&'a Given>,
}

/// Options whose meaning depends on others wait here; the rest go straight into `job`.
pub(super) struct Draft<'a> {
    pub submission: &'a Submission,
    pub release: &'a Release,
    pub job: JobDesc,
    weights: [Weight; Opt::COUNT],
    pub nodes: Option<values::Nodes>,
    pub tasks: Option<u32>,
    pub cpus_per_task: Option<u32>,
    pub cpus_per_gpu: Option<u32>,
    pub tasks_per_gpu: Option<u32>,
    /// Per node, per CPU and per GPU.
    pub memory: [Option<u64>; 3],
    pub hint: &'a str,
    pub hosts: Option<HostList>,
    pub gres: Option<&'a str>,
    pub gpus_per_node: Option<&'a str>,
    pub gpus_per_task: Option<&'a str>,
    pub resources: Option<&'a str>,
    pub segment: Option<u32>,
}

impl<'a> Draft<'a> {
    pub fn new(submission: &'a Submission, release: &'a Release) -> Self {
        Self {
            submission,
            release,
            job: JobDesc::default(),
            weights: [Weight::Unset; Opt::COUNT],
            nodes: None,
            tasks: None,
            cpus_per_task: None,
            cpus_per_gpu: None,
            tasks_per_gpu: None,
            memory: [None; 3],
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

    /// How the release starts the name of a GRES in a TRES list.
    pub fn gres_prefix(&self) -> &'static str {
        if self.release.gres_after_slash { "gres/" } else { "gres:" }
    }

    /// `a100:2,v100:1` as a TRES list.
    pub fn gpu_list(&self, gpus: &str) -> Option<String> {
        let mut list = String::with_capacity(gpus.len() + "gres/gpu:".len());
        for entry in gpus.split(',').filter(|entry| !entry.is_empty()) {
            list.extend([if list.is_empty() { "" } else { "," }, self.gres_prefix(), "gpu:", entry]);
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
            Opt::Begin => job.begin = Some(owned().filter(|_| moment::is_valid(text))?),
            Opt::Deadline => job.deadline = Some(owned().filter(|_| moment::is_valid(text))?),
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
            Opt::Distribution => job.distribution = values::distribution(text)?,
            Opt::Exclusive => job.shared = Some(values::sharing(text, self.release)?),

            Opt::Exclude => job.exc_nodes = owned().filter(|_| !values::names_a_file(text)),
            Opt::Nodelist if !values::names_a_file(text) => self.hosts = Some(HostList::parse(text).ok()?),
            Opt::Nodelist | Opt::Nodefile => self.hosts = None,

            Opt::Mem => {
                self.memory[0] = Some(memory::parse(text)?);
                if self.submission.command == Command::Srun {
                    self.memory[1] = None;
                }
            }
            Opt::MemPerCpu => self.memory[1] = Some(memory::parse(text)?),
            Opt::MemPerGpu => self.memory[2] = Some(memory::parse(text)?),
            Opt::Tmp => job.pn_min_tmp_disk = Some(memory::parse(text)?),

            Opt::Gres => self.gres = Some(text).filter(|_| !text.eq_ignore_ascii_case("none")),
            Opt::Gpus => self.job.tres_per_job = self.gpu_list(text),
            Opt::GpusPerSocket => self.job.tres_per_socket = self.gpu_list(text),
            Opt::GpusPerNode => self.gpus_per_node = Some(text),
            Opt::GpusPerTask => self.gpus_per_task = Some(text),
            Opt::TresPerTask => job.tres_per_task = owned(),
            Opt::GresFlags => self.set_gres_flags(text)?,
            _ => {}
        }
        Some(())
    }

    fn set_gres_flags(&mut self, text: &str) -> Option<()> {
        let (flags, newer) = (&mut self.job.flags, self.release.has_tres_options);
        let mut for_steps = false;
        let mut words = [
            ("enforce-binding", Some(&mut flags.gres_enforce_binding)),
            ("disable-binding", Some(&mut flags.gres_disable_binding)),
            ("one-task-per-sharing", newer.then_some(&mut flags.gres_one_task_per_sharing)),
            ("multiple-tasks-per-sharing", newer.then_some(&mut flags.gres_multiple_tasks_per_sharing)),
            (
                "allow-task-sharing",
                (newer && self.submission.command == Command::Srun).then_some(&mut for_steps),
            ),
        ];
        let mut known = 0;
        for (word, flag) in &mut words {
            let Some(flag) = flag else { continue };
            let times = text.split(',').filter(|typed| typed.eq_ignore_ascii_case(word)).count();
            **flag = times > 0;
            known += times;
        }
        let opposed = (flags.gres_enforce_binding && flags.gres_disable_binding)
            || (flags.gres_one_task_per_sharing && flags.gres_multiple_tasks_per_sharing);
        (known == text.split(',').filter(|typed| !typed.is_empty()).count() && !opposed).then_some(())
    }

    fn set_carried(&mut self, option: Opt, text: &str) -> Option<()> {
        let check = |valid: bool| valid.then_some(());
        let (as_text, number) = (|text: &str| Carried::from(text), Carried::Number);
        let file = || as_text(if text.eq_ignore_ascii_case("none") { "/dev/null" } else { text });
        let (field, value) = match option {
            Opt::JobName => ("name", as_text(text)),
            Opt::Output => ("std_out", file()),
            Opt::Error => ("std_err", file()),
            Opt::Input => ("std_in", file()),
            Opt::Chdir => ("work_dir", as_text(text)),
            Opt::Comment => ("comment", as_text(text)),
            Opt::MailUser => ("mail_user", as_text(text)),
            Opt::AcctgFreq => ("acctg_freq", as_text(text)),
            Opt::Batch => ("batch_features", as_text(text)),
            Opt::Bb => ("burst_buffer", as_text(text)),
            Opt::Container => ("container", as_text(text)),
            Opt::Context => ("req_context", as_text(text)),
            Opt::Extra => ("extra", as_text(text)),
            Opt::McsLabel => ("mcs_label", as_text(text)),
            Opt::Network => ("network", as_text(text)),
            Opt::Wckey => ("wckey", as_text(text)),
            Opt::TresBind => ("tres_bind", as_text(text)),
            Opt::GpuBind if !values::is_gpu_binding(text) => return None,
            Opt::GpuBind if self.release.gres_after_slash => {
                ("tres_bind", as_text(&format!("gres/gpu:{text}")))
            }
            Opt::GpuBind => ("tres_bind", as_text(&format!("gpu:{text}"))),
            Opt::GpuFreq => ("tres_freq", as_text(&format!("gpu:{text}"))),
            Opt::MailType => ("mail_type", number(values::mail_type(text)?)),
            Opt::Nice => ("nice", number(values::nice(text)?)),
            Opt::Priority if values::priority(text)? == 0 => return Some(()),
            Opt::Priority => ("priority", number(values::priority(text)?)),
            Opt::DelayBoot => ("delay_boot", number(time::seconds(text)?.into())),
            Opt::Requeue => ("requeue", number(values::one_of(text, &[("", 1), ("expedite", 1)])?)),
            Opt::Immediate if text.is_empty() || values::whole(text)? == 1 => ("immediate", number(1)),
            Opt::Segment => {
                self.segment = Some(values::whole(text).filter(|&nodes| nodes < 0xffff)?);
                ("segment_size", number(self.segment?.into()))
            }
            Opt::Switches => {
                let (count, wait) = text.split_once('@').unwrap_or((text, ""));
                if let Some(seconds) = time::seconds(wait) {
                    self.job.carried.set("wait4switch", number(seconds.into()));
                }
                ("req_switch", number(values::count(count)?.into()))
            }
            Opt::Signal => return check(values::is_signal(text)),
            Opt::OpenMode => return check(text.starts_with(['a', 'A', 't', 'T'])),
            Opt::KillOnInvalidDep => ("bitflags", number(values::one_of(text, &[("yes", 1), ("no", 2)])?)),
            Opt::CpuFreq => {
                let fields = ["cpu_freq_min", "cpu_freq_max", "cpu_freq_gov"];
                for (field, code) in fields.into_iter().zip(values::cpu_frequency(text, self.release)?) {
                    code.into_iter().for_each(|code| self.job.carried.set(field, number(code)));
                }
                return Some(());
            }
            Opt::NoKill => return values::one_of(text, &[("", ()), ("set", ()), ("off", ()), ("no", ())]),
            Opt::WaitAllNodes | Opt::OomKillStep => return check(values::whole(text)? <= 1),
            _ => return Some(()),
        };
        self.job.carried.set(field, value);
        Some(())
    }
}
