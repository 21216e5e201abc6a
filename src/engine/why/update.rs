//! A fix as `scontrol` commands that the job's owner may run.

use super::deferral::{Cure, Deferral};
use crate::job::{Carried, JobDesc, Memory, TimeLimit};
use crate::report::Fix;
use crate::site::{Network, QueuedJob, Site};

/// Empty where the fix changes something that only a new submission can.
pub(super) fn commands(
    site: &Site,
    job: &QueuedJob,
    before: &JobDesc,
    fix: &Fix,
    deferral: Option<&Deferral>,
) -> Vec<Vec<String>> {
    let cure = deferral.map(|deferral| deferral.cure);
    let is_resized = job.desc.cpus_per_task.get().unwrap_or(1) != before.cpus_per_task.get().unwrap_or(1);
    let Some(mut settings) =
        settings(site, before.clone(), fix, is_resized).filter(|_| cure != Some(Cure::None))
    else {
        return Vec::new();
    };
    // `scontrol update JobId=19+0 NumNodes=2` says "Invalid job ID 19+0".
    if job.id.contains('+') && settings.iter().any(|setting| setting.starts_with("NumNodes=")) {
        return Vec::new();
    }
    match cure {
        Some(Cure::Set(setting)) => settings.push(setting.to_owned()),
        Some(Cure::DropDependency) => settings.push("Dependency=".to_owned()),
        _ => {}
    }
    // The tasks of an array that still wait go by the array's own number.
    let id = job.id.split("_[").next().unwrap_or(&job.id);
    let scontrol =
        |verb: &str, words: Vec<String>| [vec!["scontrol".to_owned(), verb.to_owned()], words].concat();
    let update =
        (!settings.is_empty()).then(|| scontrol("update", [vec![format!("JobId={id}")], settings].concat()));
    update
        .into_iter()
        .chain((cure == Some(Cure::Release)).then(|| scontrol("release", vec![id.to_owned()])))
        .collect()
}

/// `None` if something differs that the owner of a job may not update.
fn settings(site: &Site, mut before: JobDesc, fix: &Fix, is_resized: bool) -> Option<Vec<String>> {
    let mut after = fix.sent.as_deref()?.clone();
    // Submission raises a job to its partition's MinNodes, and an update does not.
    let partition = site.partition(&fix.allocation.partition)?;
    let least = partition.min_nodes.min(fix.allocation.nodes);
    after.min_nodes = after.min_nodes.max(Some(least));
    // `Switches=0` leaves a job pending that has once found too many. A count that any nodes meet frees it.
    if let Network::Tree(tree) = site.network(partition)
        && before.carried.get("req_switch").is_some()
        && after.carried.get("req_switch").is_none()
    {
        after.carried.set("req_switch", Carried::Number(tree.leaves().count() as u64));
    }
    // There is no way to ask for a default again, so it is named.
    after.qos = after.qos.or_else(|| fix.allocation.qos.clone());
    after.time_limit = after.time_limit.or(fix
        .allocation
        .time_limit_minutes
        .filter(|_| before.time_limit.is_some())
        .map(TimeLimit::Minutes));
    // The time shown may be a default, which other terms would replace with their own.
    before.time_limit.take_if(|_| (&before.qos, &before.account) != (&after.qos, &after.account));

    let fixed = |desc: &JobDesc| {
        let spread =
            [desc.ntasks_per_node, desc.ntasks_per_socket, desc.ntasks_per_core, desc.ntasks_per_tres];
        let hardware = [desc.sockets_per_node, desc.cores_per_socket, desc.threads_per_core];
        let per_gpu = [&desc.tres_per_task, &desc.tres_per_socket, &desc.cpus_per_tres, &desc.mem_per_tres];
        let per_gpu = per_gpu.map(|tres| tres.clone().filter(|tres| tres.contains("gres")));
        (
            spread,
            hardware,
            per_gpu,
            desc.shared,
            desc.core_spec,
            desc.carried.number("segment_size"),
            [desc.flags.contiguous, desc.flags.spread_job],
            [desc.flags.gres_enforce_binding, desc.flags.gres_disable_binding],
            desc.array_inx.clone(),
        )
    };
    if fixed(&before) != fixed(&after) {
        return None;
    }
    // With a new node count, Slurm works the CPUs out from the figures that MaxMemPerCPU has raised.
    let recounts = is_resized && (before.min_nodes, before.max_nodes) != (after.min_nodes, after.max_nodes);
    let is_restated =
        |key| recounts && matches!(key, "CPUsPerTask" | "NumCPUs" | "MinCPUsNode" | "MinMemoryCPU");
    let both = fields(&before).into_iter().zip(fields(&after));
    let changed = both.filter(|(before, after)| before != after || is_restated(after.0));
    changed.map(|(_, (key, value))| Some(format!("{key}={}", value?))).collect()
}

/// Each field as `scontrol update` takes it. `None` is a value that it has no way to write.
fn fields(desc: &JobDesc) -> Vec<(&'static str, Option<String>)> {
    let list = |list: &Option<String>| Some(list.clone().unwrap_or_default());
    let count = |count: Option<u32>| Some(count.unwrap_or(1).to_string());
    let least = desc.min_nodes.unwrap_or(1);
    vec![
        ("Partition", desc.partition.clone()),
        ("Account", desc.account.clone()),
        ("QOS", desc.qos.clone()),
        ("ReservationName", list(&desc.reservation)),
        ("TimeLimit", desc.time_limit.map(|time| time.to_string())),
        ("TimeMin", Some(desc.time_min.map_or("0".to_owned(), |time| time.to_string()))),
        (
            "NumNodes",
            desc.max_nodes
                .map(|most| format!("{least}-{most}"))
                .or(desc.min_nodes.map(|least| least.to_string())),
        ),
        ("NumTasks", count(desc.num_tasks.get().or(desc.min_nodes))),
        ("CPUsPerTask", count(desc.cpus_per_task.get())),
        ("NumCPUs", count(desc.min_cpus)),
        ("MinCPUsNode", count(desc.pn_min_cpus)),
        match desc.pn_min_memory {
            Some(Memory::PerCpu(mib)) => ("MinMemoryCPU", Some(mib.to_string())),
            memory => ("MinMemoryNode", memory.map(|memory| memory.mib().to_string())),
        },
        ("MinTmpDiskNode", Some(desc.pn_min_tmp_disk.unwrap_or(0).to_string())),
        ("TresPerNode", desc.tres_per_node.as_deref().map(String::from)),
        ("TresPerJob", desc.tres_per_job.as_deref().map(String::from)),
        ("Features", list(&desc.features)),
        ("Prefer", list(&desc.prefer)),
        ("ReqNodeList", list(&desc.req_nodes)),
        ("ExcNodeList", list(&desc.exc_nodes)),
        ("Switches", Some(desc.carried.number("req_switch").unwrap_or(0).to_string())),
        ("Licenses", list(&desc.licenses)),
    ]
}
