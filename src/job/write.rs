//! Writes an edit to the controller's fields, as sbatch would have sent them.
//!
//! One option is often several fields: a job with only `cpus_per_task` raised never starts.

use super::{Edit, Extra, JobDesc, Memory, Setting, Sharing};
use crate::slurm::{Release, TresList, tres};

/// Added to `--nice` on its way to the controller, so that it is never negative.
pub const NICE_OFFSET: u64 = 1 << 31;

impl JobDesc {
    /// As it was typed.
    pub fn nice(&self) -> Option<i64> {
        self.carried.number("nice").map(|sent| sent.wrapping_sub(NICE_OFFSET) as i64)
    }

    pub fn apply(&mut self, edit: &Edit, release: &Release) {
        let prefix = release.gres_prefix();
        let gpus = |count: Option<String>| count.map(|count| format!("{prefix}gpu:{count}"));
        let floor = self.min_cpus_per_node();
        match edit.clone() {
            Edit::Partition(names) => self.partition = names,
            Edit::Account(name) => self.account = name,
            Edit::Qos(name) => self.qos = name,
            Edit::Time(time) => self.time_limit = time,
            Edit::TimeMin(time) => self.time_min = time,
            Edit::Constraint(features) => self.features = features,
            Edit::Licenses(names) => self.licenses = names,
            Edit::Array(indices) => self.array_inx = indices,
            Edit::Comment(Some(text)) => self.carried.set("comment", text),
            Edit::Comment(None) => self.carried.remove("comment"),
            Edit::Nice(Some(nice)) => self.carried.set("nice", NICE_OFFSET + u64::from(nice)),
            Edit::Nice(None) => self.carried.remove("nice"),
            Edit::Exclusive(true) => self.shared = Some(Sharing::Exclusive),
            Edit::Exclusive(false) => {
                self.shared = self.shared.filter(|&shared| shared == Sharing::Oversubscribe)
            }
            Edit::Remove(extra) => self.remove(extra),

            Edit::Nodes(range) => {
                (self.min_nodes, self.max_nodes) = range.unzip();
                self.node_counts.clear();
            }
            Edit::Tasks(tasks) => self.num_tasks = tasks.map_or(Setting::Unset, Setting::Given),
            Edit::TasksPerNode(tasks) => self.ntasks_per_node = tasks,
            Edit::TasksPerGpu(tasks) => self.ntasks_per_tres = tasks,
            Edit::CpusPerTask(cpus) => {
                self.cpus_per_task = cpus.map_or(Setting::Unset, Setting::Given);
                self.pn_min_cpus = floor.max(cpus).or(Some(1));
                // srun dies if this copy of the count disagrees.
                if has(&self.tres_per_task, is_cpu) {
                    put(&mut self.tres_per_task, is_cpu, cpus.map(|cpus| format!("cpu={cpus}")));
                }
            }
            Edit::MinCpusPerNode(cpus) => self.pn_min_cpus = cpus.max(self.cpus_per_task.get()).or(Some(1)),
            Edit::CpusPerGpu(cpus) => {
                self.cpus_per_tres = gpus(cpus.map(|cpus| cpus.to_string())).map(Into::into)
            }

            Edit::Memory(memory) => self.set_memory(memory, None),
            Edit::MemoryPerGpu(mib) => self.set_memory(None, gpus(Some(mib.to_string()))),

            Edit::Gres(list) => {
                let entries =
                    |list: String| list.split(',').map(|entry| [prefix, entry].concat()).collect::<Vec<_>>();
                self.tres_per_node = list.map(|list| entries(list).join(",").into());
            }
            Edit::Gpus(count) => put(&mut self.tres_per_job, is_gpu, gpus(count)),
            Edit::GpusPerNode(count) => put(&mut self.tres_per_node, is_gpu, gpus(count)),
            Edit::GpusPerTask(count) => put(&mut self.tres_per_task, is_gpu, gpus(count)),
        }
        if matches!(
            edit,
            Edit::Nodes(_)
                | Edit::Tasks(_)
                | Edit::TasksPerNode(_)
                | Edit::CpusPerTask(_)
                | Edit::Remove(Extra::Overcommit)
        ) {
            self.recount(matches!(edit, Edit::Tasks(_) | Edit::TasksPerNode(_)));
        }
    }

    /// `--mincpus`, where it is more than one task needs anyway.
    pub fn min_cpus_per_node(&self) -> Option<u32> {
        self.pn_min_cpus.filter(|&cpus| cpus > self.cpus_per_task.get().unwrap_or(1))
    }

    /// Works out again the counts that follow from others.
    fn recount(&mut self, tasks_changed: bool) {
        let each = self.ntasks_per_node.filter(|&each| each > 0);
        if let (true, None, Some(tasks), Some(each)) =
            (tasks_changed, self.max_nodes, self.num_tasks.given(), each)
        {
            self.min_nodes = Some(tasks.div_ceil(each));
        }
        let nodes = self.min_nodes.unwrap_or(1);
        let places = nodes.saturating_mul(each.unwrap_or(1));
        if let Setting::Derived(_) = self.num_tasks {
            self.num_tasks = each.map_or(Setting::Unset, |_| Setting::Derived(places));
        }
        let cpus =
            self.num_tasks.get().unwrap_or(places).saturating_mul(self.cpus_per_task.get().unwrap_or(1));
        self.min_cpus = Some(if self.flags.overcommit { nodes } else { cpus });
    }

    fn set_memory(&mut self, memory: Option<Memory>, per_gpu: Option<String>) {
        self.flags.memory_set = memory.is_some();
        (self.pn_min_memory, self.mem_per_tres) = (memory, per_gpu.map(Into::into));
    }

    fn remove(&mut self, extra: Extra) {
        match extra {
            Extra::Contiguous => self.flags.contiguous = false,
            Extra::SpreadJob => self.flags.spread_job = false,
            Extra::Segment => self.carried.remove("segment_size"),
            Extra::Switches => {
                ["req_switch", "wait4switch"].into_iter().for_each(|name| self.carried.remove(name))
            }
            Extra::CoreSpec => self.core_spec = None,
            Extra::CoresPerSocket => self.cores_per_socket = None,
            Extra::Exclude => self.exc_nodes = None,
            Extra::GpusPerSocket => self.tres_per_socket = None,
            Extra::GresFlags => {
                (self.flags.gres_enforce_binding, self.flags.gres_disable_binding) = (false, false)
            }
            Extra::Hint | Extra::ThreadsPerCore => self.threads_per_core = None,
            Extra::NodeList => self.req_nodes = None,
            Extra::Overcommit => self.flags.overcommit = false,
            Extra::Prefer => self.prefer = None,
            Extra::Reservation => self.reservation = None,
            Extra::SocketsPerNode => self.sockets_per_node = None,
            Extra::TasksPerCore => self.ntasks_per_core = None,
            Extra::TasksPerSocket => self.ntasks_per_socket = None,
            Extra::TmpDisk => self.pn_min_tmp_disk = None,
        }
    }
}

fn is_cpu(entry: &str) -> bool {
    tres::parse(entry).flatten().any(|each| each.class == "cpu")
}

fn is_gpu(entry: &str) -> bool {
    tres::parse(entry).flatten().any(|each| each.name == "gpu")
}

fn has(list: &Option<TresList>, is_it: fn(&str) -> bool) -> bool {
    list.as_ref().is_some_and(|list| list.split(',').any(is_it))
}

/// Puts an entry in a TRES list in place of those of its kind.
fn put(list: &mut Option<TresList>, is_it: fn(&str) -> bool, entry: Option<String>) {
    let others =
        list.iter().flat_map(|list| list.split(',')).filter(|entry| !entry.is_empty() && !is_it(entry));
    let entries: Vec<&str> = entry.as_deref().into_iter().chain(others).collect();
    *list = (!entries.is_empty()).then(|| entries.join(",").into());
}
