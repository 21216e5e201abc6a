//! What a queued job asks for, as far as `scontrol show job` tells it.

use super::job_text::FLAGS;
use crate::job::{Carried, CoreSpec, JobDesc, Memory, Setting, Sharing};
use crate::site::read::pair::Pair;
use crate::site::{Problem, shown};
use crate::slurm::clock::Clock;
use crate::slurm::time;

pub fn set(desc: &mut JobDesc, pair: Pair) -> Result<(), Problem> {
    let size = || shown::mib(pair.value).ok_or_else(|| pair.not("a size such as `4315M`"));
    match pair.key {
        "Partition" => desc.partition = pair.owned(),
        "Account" => desc.account = pair.owned(),
        "QOS" => desc.qos = pair.owned(),
        "Reservation" => desc.reservation = pair.owned(),
        "Dependency" => desc.dependency = pair.owned(),
        "TimeLimit" => desc.time_limit = pair.time().ok(),
        "TimeMin" => desc.time_min = pair.text().and_then(|_| pair.time().ok()),
        "Deadline" => desc.deadline = Clock::read(pair.value).map(|clock| format!("uts{}", clock.now)),
        "ReqNodeList" => desc.req_nodes = pair.owned(),
        "ExcNodeList" => desc.exc_nodes = pair.owned(),
        "Features" => desc.features = pair.owned(),
        "Prefer" => desc.prefer = pair.owned(),
        "Licenses" => desc.licenses = pair.owned(),
        "NumNodes" => (desc.min_nodes, desc.max_nodes) = bounds(pair)?,
        "NumCPUs" => (desc.min_cpus, desc.max_cpus) = bounds(pair)?,
        // These two are shown whether or not the user gave them.
        "NumTasks" => desc.num_tasks = count(pair.value).map_or(Setting::Unset, Setting::Derived),
        "CPUs/Task" => desc.cpus_per_task = count(pair.value).map_or(Setting::Unset, Setting::Derived),
        "ReqB:S:C:T" => [_, _, desc.cores_per_socket, desc.threads_per_core] = counts(pair),
        "Socks/Node" => desc.sockets_per_node = count(pair.value),
        "NtasksPerN:B:S:C" => {
            [desc.ntasks_per_node, _, desc.ntasks_per_socket, desc.ntasks_per_core] = counts(pair)
        }
        "NtasksPerTRES" => desc.ntasks_per_tres = count(pair.value),
        "CoreSpec" => desc.core_spec = count(pair.value).map(CoreSpec::Cores),
        "ThreadSpec" => desc.core_spec = count(pair.value).map(CoreSpec::Threads),
        "MinCPUsNode" => desc.pn_min_cpus = count(pair.value),
        "MinMemoryNode" => desc.pn_min_memory = Some(Memory::PerNode(size()?)),
        "MinMemoryCPU" => desc.pn_min_memory = Some(Memory::PerCpu(size()?)),
        "MinTmpDiskNode" => desc.pn_min_tmp_disk = Some(size()?).filter(|&mib| mib > 0),
        "Switches" => {
            let (switches, wait) = pair.value.split_once('@').unwrap_or_default();
            if let Some((switches, seconds)) = count(switches).zip(time::seconds(wait)) {
                desc.carried.set("req_switch", Carried::Number(switches.into()));
                desc.carried.set("wait4switch", Carried::Number(seconds.into()));
            }
        }
        "SegmentSize" => desc.carried.set("segment_size", Carried::Number(pair.number()?)),
        "Contiguous" => desc.flags.contiguous = pair.value == "1",
        "OverSubscribe" | "Shared" => desc.shared = sharing(pair.value),
        // Where this key is shown, `OverSubscribe=NO` no longer means exclusive.
        "Exclusive" if pair.value == "NO" => {
            desc.shared = desc.shared.filter(|&shared| shared != Sharing::Exclusive)
        }
        "Exclusive" => desc.shared = sharing(pair.value),
        "Gres" | "TresPerNode" => desc.tres_per_node = tres(pair).map(Into::into),
        "TresPerJob" => desc.tres_per_job = tres(pair).map(Into::into),
        "TresPerSocket" => desc.tres_per_socket = tres(pair).map(Into::into),
        "TresPerTask" => desc.tres_per_task = tres(pair).map(Into::into),
        "CpusPerTres" => desc.cpus_per_tres = tres(pair).map(Into::into),
        "MemPerTres" => desc.mem_per_tres = tres(pair).map(Into::into),
        key if FLAGS.contains(&key) => {
            for flag in format!("{key}={}", pair.value).split(',') {
                desc.flags.gres_enforce_binding |= flag == "GresEnforceBind=Yes";
                desc.flags.gres_disable_binding |= flag == "GresEnforceBind=No";
                desc.flags.spread_job |= flag == "SpreadJob=Yes";
            }
        }
        _ => {}
    }
    Ok(())
}

/// `None` for `*`, `N/A` and 0.
fn count(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&count| count > 0)
}

fn counts(pair: Pair) -> [Option<u32>; 4] {
    let mut parts = pair.value.split(':');
    std::array::from_fn(|_| parts.next().and_then(count))
}

/// `2` or `2-4`. A list of allowed node counts is read as its ends.
fn bounds(pair: Pair) -> Result<(Option<u32>, Option<u32>), Problem> {
    let mut numbers = pair.value.split(['-', ',']).map(|value| Pair { value, ..pair }.number());
    Ok((numbers.next().transpose()?, numbers.next_back().transpose()?))
}

fn sharing(word: &str) -> Option<Sharing> {
    match word {
        "NO" | "0" | "NODE" => Some(Sharing::Exclusive),
        "YES" | "1" => Some(Sharing::Oversubscribe),
        "USER" => Some(Sharing::User),
        "MCS" => Some(Sharing::Mcs),
        "TOPO" => Some(Sharing::Topology),
        _ => None,
    }
}

/// Releases before 21.08 show `gpu:2` for `gres/gpu:2`.
fn tres(pair: Pair) -> Option<String> {
    let classed = |item: &str| {
        ["gres/", "gres:", "cpu=", "cpu:", "license/"].iter().any(|class| item.starts_with(class))
    };
    if pair.items().all(classed) {
        return pair.owned();
    }
    let items = pair.items().map(|item| if classed(item) { item.to_owned() } else { format!("gres/{item}") });
    Some(items.collect::<Vec<_>>().join(","))
}
