//! Anything that can take an edit and be predicted.

use std::borrow::Cow;

use crate::job::{Edit, JobDesc, Memory, Sharing};
use crate::report::escape::command_line;
use crate::report::{Change, Place, Source, Submit};
use crate::request::{self, Opt, Request};
use crate::slurm::Release;
use crate::slurm::memory::Mib;

#[derive(Debug, Clone)]
pub enum Job {
    /// One component of a request as typed. Edits become options.
    Typed { request: Request, component: usize },
    /// A job as the controller has it. Edits become fields.
    Sent { desc: Box<JobDesc>, release: &'static Release },
}

impl From<Request> for Job {
    fn from(request: Request) -> Self {
        Self::Typed { request, component: 0 }
    }
}

impl Job {
    pub fn sent(desc: JobDesc, release: &'static Release) -> Self {
        Self::Sent { desc: Box::new(desc), release }
    }

    pub fn apply(&mut self, edit: &Edit) {
        match self {
            Self::Typed { request, component } => request.apply(*component, edit),
            Self::Sent { desc, release } => desc.apply(edit, release),
        }
    }

    pub fn with(&self, edits: &[Edit]) -> Self {
        let mut edited = self.clone();
        edits.iter().for_each(|edit| edited.apply(edit));
        edited
    }

    pub fn request(&self) -> Option<&Request> {
        if let Self::Typed { request, .. } = self { Some(request) } else { None }
    }

    /// One, unless it is a component of a heterogeneous job.
    pub fn components(&self) -> usize {
        self.request().map_or(1, Request::components)
    }

    /// Another component of the same job, with the same edits.
    pub fn component(&self, component: usize) -> Self {
        match self {
            Self::Typed { request, .. } => Self::Typed { request: request.clone(), component },
            Self::Sent { .. } => self.clone(),
        }
    }

    /// Which component this is, if there are several.
    pub fn index(&self) -> Option<usize> {
        match self {
            Self::Typed { request, component } if request.components() > 1 => Some(*component),
            _ => None,
        }
    }

    pub(super) fn for_release(&self, release: &'static Release) -> Self {
        match self {
            Self::Typed { request, component } => {
                Self::Typed { request: request.for_release(release), component: *component }
            }
            Self::Sent { .. } => self.clone(),
        }
    }

    /// The value of an option, edits included; empty for one that takes none.
    pub fn value(&self, option: Opt) -> Option<Cow<'_, str>> {
        match self {
            Self::Typed { request, component } => request.value(*component, option).map(Cow::from),
            Self::Sent { desc, .. } => as_option(desc, option).map(Cow::from),
        }
    }

    /// Where an option was typed, unless an edit has removed it.
    pub fn place(&self, option: Opt) -> Option<Place> {
        let Self::Typed { request, component } = self else { return None };
        request.value(*component, option)?;
        locate(request, &request.place(*component, option)?)
    }

    /// The options in which `after` differs, of those that the edits may have touched.
    pub fn changes(&self, after: &Self, edits: &[Edit]) -> Vec<Change> {
        let mut options: Vec<Opt> = Vec::new();
        for option in edits.iter().flat_map(touched).flatten() {
            if !options.contains(&option) {
                options.push(option);
            }
        }
        let changes = options.into_iter().filter_map(|option| {
            let (from, to) = (self.value(option), after.value(option));
            (from != to).then(|| Change {
                option,
                from: from.map(Cow::into_owned),
                to: to.map(Cow::into_owned),
                component: self.index(),
            })
        });
        changes.collect()
    }

    /// What to submit.
    pub fn submit(&self) -> Submit {
        let Some(written) = self.request().map(Request::written) else { return Submit::default() };
        Submit {
            args: written.args,
            script: written.script.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            env: written.env.map(|variables| variables.into_iter().collect()),
            body: self.request().and_then(Request::body),
        }
    }
}

/// A place in a request, with the text that is there.
pub fn locate(request: &Request, place: &request::Place) -> Option<Place> {
    let submission = request.submission();
    let whole = |source, text: String| Place { source, span: 0..text.len(), text };
    Some(match place {
        request::Place::Arguments(words) => {
            whole(Source::Args { index: words.start }, command_line(submission.args.get(words.clone())?))
        }
        request::Place::Variable(name) => {
            let (_, value) = submission.env.iter().rfind(|(known, _)| known == name)?;
            whole(Source::Env { variable: name.clone() }, format!("{name}={value}"))
        }
        request::Place::Field(key) => whole(Source::Body { key }, (*key).to_owned()),
        request::Place::Script { line, column, span } => {
            let script = request.script()?;
            let (before, rest) = script.split_at_checked(span.start)?;
            let before = &before[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..];
            let rest = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
            let (meant, after) = rest.split_at(span.len().min(rest.len()));
            let [before, meant, after] = [before, meant, after].map(String::from_utf8_lossy);
            Place {
                source: Source::Script { line: *line, column: *column },
                span: before.len()..before.len() + meant.len(),
                text: [before, meant, after].concat(),
            }
        }
    })
}

/// The options that an edit may set or displace.
fn touched(edit: &Edit) -> [Option<Opt>; 3] {
    let option = match edit {
        Edit::Memory(_) | Edit::MemoryPerGpu(_) => {
            return [Opt::Mem, Opt::MemPerCpu, Opt::MemPerGpu].map(Some);
        }
        Edit::CpusPerTask(_) => return [Some(Opt::CpusPerTask), Some(Opt::TresPerTask), None],
        Edit::GpusPerTask(_) => return [Some(Opt::GpusPerTask), Some(Opt::TresPerTask), None],
        Edit::Remove(extra) => return [Opt::named(extra.option()), None, None],
        Edit::Partition(_) => Opt::Partition,
        Edit::Account(_) => Opt::Account,
        Edit::Qos(_) => Opt::Qos,
        Edit::Time(_) => Opt::Time,
        Edit::TimeMin(_) => Opt::TimeMin,
        Edit::Nodes(_) => Opt::Nodes,
        Edit::Tasks(_) => Opt::Ntasks,
        Edit::TasksPerNode(_) => Opt::NtasksPerNode,
        Edit::TasksPerGpu(_) => Opt::NtasksPerGpu,
        Edit::CpusPerGpu(_) => Opt::CpusPerGpu,
        Edit::MinCpusPerNode(_) => Opt::Mincpus,
        Edit::Gres(_) => Opt::Gres,
        Edit::Gpus(_) => Opt::Gpus,
        Edit::GpusPerNode(_) => Opt::GpusPerNode,
        Edit::Constraint(_) => Opt::Constraint,
        Edit::Exclusive(_) => Opt::Exclusive,
        Edit::Licenses(_) => Opt::Licenses,
        Edit::Array(_) => Opt::Array,
    };
    [Some(option), None, None]
}

/// A field as the option that would set it.
fn as_option(desc: &JobDesc, option: Opt) -> Option<String> {
    let number = |value: Option<u32>| value.map(|number| number.to_string());
    let flag = |set: bool| set.then(String::new);
    let gres = |text: &Option<String>| Some(text.as_ref()?.replace("gres/", "").replace("gres:", ""));
    let gpus = |text| Some(gres(text)?.split(',').find_map(|entry| entry.strip_prefix("gpu:"))?.to_owned());
    match (option, desc.pn_min_memory) {
        (Opt::Mem, Some(Memory::PerNode(mib))) | (Opt::MemPerCpu, Some(Memory::PerCpu(mib))) => {
            Some(Mib(mib).to_string())
        }
        (Opt::MemPerGpu, _) => gpus(&desc.mem_per_tres),
        (Opt::Partition, _) => desc.partition.clone(),
        (Opt::Account, _) => desc.account.clone(),
        (Opt::Qos, _) => desc.qos.clone(),
        (Opt::Time, _) => desc.time_limit.map(|time| time.to_string()),
        (Opt::TimeMin, _) => desc.time_min.map(|time| time.to_string()),
        (Opt::Nodes, _) => match (desc.min_nodes, desc.max_nodes) {
            (Some(least), Some(most)) if least != most => Some(format!("{least}-{most}")),
            // A minimum alone follows from other options.
            (_, most) => number(most),
        },
        (Opt::Ntasks, _) => number(desc.num_tasks.given()),
        (Opt::NtasksPerNode, _) => number(desc.ntasks_per_node),
        (Opt::NtasksPerGpu, _) => number(desc.ntasks_per_tres),
        (Opt::NtasksPerCore, _) => number(desc.ntasks_per_core),
        (Opt::NtasksPerSocket, _) => number(desc.ntasks_per_socket),
        (Opt::ThreadsPerCore, _) => number(desc.threads_per_core),
        (Opt::CoresPerSocket, _) => number(desc.cores_per_socket),
        (Opt::SocketsPerNode, _) => number(desc.sockets_per_node),
        (Opt::CpusPerTask, _) => number(desc.cpus_per_task.given()),
        (Opt::CpusPerGpu, _) => gpus(&desc.cpus_per_tres),
        (Opt::Mincpus, _) => number(desc.min_cpus_per_node()),
        (Opt::Gres, _) => gres(&desc.tres_per_node),
        (Opt::Gpus, _) => gpus(&desc.tres_per_job),
        (Opt::GpusPerTask, _) => gpus(&desc.tres_per_task),
        (Opt::GpusPerSocket, _) => gpus(&desc.tres_per_socket),
        (Opt::Constraint, _) => desc.features.clone(),
        (Opt::Prefer, _) => desc.prefer.clone(),
        (Opt::Nodelist, _) => desc.req_nodes.clone(),
        (Opt::Exclude, _) => desc.exc_nodes.clone(),
        (Opt::Reservation, _) => desc.reservation.clone(),
        (Opt::Licenses, _) => desc.licenses.clone(),
        (Opt::Array, _) => desc.array_inx.clone(),
        (Opt::Tmp, _) => desc.pn_min_tmp_disk.map(|mib| Mib(mib).to_string()),
        (Opt::Exclusive, _) => flag(desc.shared == Some(Sharing::Exclusive)),
        (Opt::Overcommit, _) => flag(desc.flags.overcommit),
        (Opt::Contiguous, _) => flag(desc.flags.contiguous),
        (Opt::GresFlags, _) => desc.flags.gres_enforce_binding.then(|| "enforce-binding".to_owned()),
        _ => None,
    }
}
