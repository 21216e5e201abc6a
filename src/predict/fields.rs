//! Reads a job that the controller has as if it had been typed.

use crate::job::{JobDesc, Memory, Sharing};
use crate::request::Opt;
use crate::slurm::TresList;
use crate::slurm::memory::Mib;

/// A field as the option that would set it.
pub(super) fn as_option(desc: &JobDesc, option: Opt) -> Option<String> {
    let number = |value: Option<u32>| value.map(|number| number.to_string());
    let flag = |set: bool| set.then(String::new);
    let gres = |text: &Option<TresList>| Some(text.as_ref()?.replace("gres/", "").replace("gres:", ""));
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
        (Opt::Comment, _) => desc.carried.text("comment").map(str::to_owned),
        (Opt::Nice, _) => desc.nice().map(|nice| nice.to_string()),
        (Opt::Tmp, _) => desc.pn_min_tmp_disk.map(|mib| Mib(mib).to_string()),
        (Opt::Exclusive, _) => flag(desc.shared == Some(Sharing::Exclusive)),
        (Opt::Overcommit, _) => flag(desc.flags.overcommit),
        (Opt::SpreadJob, _) => flag(desc.flags.spread_job),
        (Opt::Contiguous, _) => flag(desc.flags.contiguous),
        (Opt::Switches, _) => desc.carried.number("req_switch").map(|count| count.to_string()),
        (Opt::GresFlags, _) => desc.flags.gres_enforce_binding.then(|| "enforce-binding".to_owned()),
        _ => None,
    }
}
