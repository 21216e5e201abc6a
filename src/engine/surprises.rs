//! What goes wrong in silence for a job that starts.

use super::case::{CPUS, Case, GRES, MEMORY};
use super::fixes::Remedy;
use crate::job::{Edit, Memory};
use crate::model::JobResources;
use crate::report::words::count;
use crate::report::{Code, Cost, Diagnostic};
use crate::request::Opt;
use crate::rules::{Sizing, is_raised};
use crate::site::{OverSubscribe, Partition, Unit};
use crate::slurm::memory::Mib;

/// Memory this little over what some CPUs are worth, in percent of the whole, was probably not meant to be.
const JUST_OVER: u64 = 4;

pub(super) fn add(found: &mut Vec<Diagnostic>, case: &Case<'_, '_>) {
    let (Some(held), Some(partition)) = (case.prediction.allocation(), case.partition()) else { return };
    found.extend(
        more_nodes(case, held).or_else(|| less(case, held)).or_else(|| more_cpus(case, partition, held)),
    );
    found.extend(all_memory(case, held));
    found.extend(missing_gres(case, held));
}

/// Slurm tests a budget against one task at a time, so it accepts the whole array.
pub(super) fn array_over_budget(case: &Case<'_, '_>, cost: Cost) -> Option<Diagnostic> {
    let (tasks, left) =
        (cost.array_tasks?, cost.billing_hours_left.filter(|&left| left < cost.billing_hours)?);
    let covered = (left / cost.billing_hours * f64::from(tasks)) as u32;
    let message =
        format!("if they use all their time, the budget covers only {covered} of the {tasks} array tasks");
    let found = Diagnostic::new(Code::ArrayOverBudget, message).at(case.place(&[Opt::Array]));
    Some(found.help("the others then stay pending until the budget is renewed").against(tasks, covered))
}

/// The job gets less than it asked for.
pub(super) fn less(case: &Case<'_, '_>, held: &JobResources) -> Option<Diagnostic> {
    let shape = &case.shape;
    let asked = shape.cpus_on(held.nodes);
    let floor = u64::from(shape.least_cpus_per_node) * u64::from(held.nodes);
    let mut found = if shape.is_met_by(held) {
        let is_short =
            case.place(&[Opt::Mincpus]).is_some() && u64::from(held.cpus) < floor && held.tasks == held.nodes;
        let message = || {
            format!(
                "Slurm gives {}, for `--mincpus` only picks nodes that have {}",
                count(held.cpus, "CPU"),
                shape.least_cpus_per_node
            )
        };
        return is_short.then(|| {
            let found = Diagnostic::new(Code::FewerCpus, message()).at(case.place(&[Opt::Mincpus]));
            found
                .help("use `--cpus-per-task` to be given them")
                .number("asked", floor)
                .number("given", held.cpus)
        });
    } else if u64::from(held.cpus) < asked {
        Diagnostic::new(
            Code::FewerCpus,
            format!("Slurm gives {}, not the {asked} asked for", count(held.cpus, "CPU")),
        )
        .at(case.place(CPUS))
        .number("asked", asked)
        .number("given", held.cpus)
    } else if held.cpus_per_task < shape.cpus_per_task() {
        let message = format!(
            "Slurm gives each task {}, not the {} asked for",
            count(held.cpus_per_task, "CPU"),
            shape.cpus_per_task()
        );
        Diagnostic::new(Code::FewerCpus, message)
            .at(case.place(&[Opt::CpusPerTask]))
            .number("asked", shape.cpus_per_task())
            .number("given", held.cpus_per_task)
    } else {
        let memory = asked.saturating_mul(shape.memory.map_or(0, Memory::mib));
        let message = if held.memory_mib < memory {
            format!("Slurm gives {} of memory, not the {} asked for", Mib(held.memory_mib), Mib(memory))
        } else {
            let (nodes, tasks) = (count(held.nodes, "node"), count(held.tasks, "task"));
            format!(
                "Slurm spreads the memory of {tasks} over {nodes}, and a task can use only its own node's"
            )
        };
        Diagnostic::new(Code::LessMemory, message)
            .at(case.place(MEMORY))
            .number("asked", memory)
            .number("given", held.memory_mib)
    };
    if held.resized_for_memory {
        found = found.label("Slurm loses this when it resizes the job for MaxMemPerCPU");
    }
    Some(found)
}

fn more_nodes(case: &Case<'_, '_>, held: &JobResources) -> Option<Diagnostic> {
    let asked = case.shape.max_nodes.filter(|_| case.prediction.spreads_too_far())?;
    let message = format!(
        "the job gets {} for the {asked} asked for, and is billed {}",
        count(held.nodes, "node"),
        held.billing
    );
    let found = Diagnostic::new(Code::MoreNodes, message).at(case.place(&[Opt::SpreadJob]));
    let found = found.label("this makes Slurm overlook the node count").number("billing", held.billing);
    Some(found.number("asked", asked).number("given", held.nodes))
}

fn more_cpus(case: &Case<'_, '_>, partition: &Partition, held: &JobResources) -> Option<Diagnostic> {
    let shape = &case.shape;
    let floor = u64::from(shape.least_cpus_per_node) * u64::from(held.nodes);
    let asked = shape.cpus_on(held.nodes).max(floor);
    if u64::from(held.cpus) <= asked || shape.exclusive {
        return None;
    }
    let sizing = case.sizing(partition);
    let by_default = sizing.cpus_per_gpu.map(|each| shape.gpus_on(held.nodes).saturating_mul(each.into()));
    let (code, why, options): (_, _, &[Opt]) =
        if partition.over_subscribe == OverSubscribe::Exclusive || held.whole_nodes {
            (Code::MoreCpus, format!("`{}` gives out only whole nodes", partition.name), &[])
        } else if is_raised(case.model, partition, shape, held) {
            (Code::MoreCpus, sizing.need_as_slurm_sees_it(), MEMORY)
        } else if by_default >= Some(held.cpus.into()) {
            return None;
        } else if case.model.unit(partition) == Unit::Socket {
            (Code::MoreCpus, format!("`{}` gives out only whole sockets", partition.name), &[])
        } else if case.prediction.desc.flags.gres_enforce_binding {
            (Code::MoreCpus, "Slurm adds cores beside its GPUs".to_owned(), &[Opt::GresFlags])
        } else if case.classes(partition).any(|class| class.cpus_per_core() > 1) {
            // Asking for one thread a core is asking for whole cores.
            if case.prediction.desc.threads_per_core.or(case.prediction.desc.ntasks_per_core).is_some() {
                return None;
            }
            (Code::WholeCores, "CPUs here are threads, and come in whole cores".to_owned(), &[])
        } else {
            (Code::MoreCpus, "Slurm rounds up to lay the job out".to_owned(), &[])
        };
    let (mut given, mut wanted) = (count(held.cpus, "CPU"), asked.to_string());
    let mut found = Diagnostic::new(code, "").at(case.place(options));
    if let Some(Memory::PerCpu(each)) = shape.memory
        && held.memory_mib > each.saturating_mul(asked).saturating_add(held.cpus.into())
    {
        let memory = each.saturating_mul(asked);
        given += &format!(" and {}", Mib(held.memory_mib));
        wanted += &format!(" and {}", Mib(memory));
        found = found.number("asked_memory", memory).number("given_memory", held.memory_mib);
    }
    found.message =
        format!("the job gets {given} for the {wanted} asked for, and is billed {}: {why}", held.billing);
    Some(found.number("asked", asked).number("given", held.cpus).number("billing", held.billing))
}

fn all_memory(case: &Case<'_, '_>, held: &JobResources) -> Option<Diagnostic> {
    let takes_all = case.memory_is_default() && held.memory == Some(Memory::PerNode(0));
    (takes_all && held.memory_mib > 0 && !held.whole_nodes).then(|| {
        let each = Mib(held.shares.iter().map(|share| share.memory_mib).max().unwrap_or(0));
        let message =
            format!("the job asks for no memory and there is no default, so it takes all {each} of a node");
        Diagnostic::new(Code::AllMemory, message)
            .help("no other job can share that node; give `--mem` or `--mem-per-cpu`")
            .number("given", held.memory_mib)
            .number("billing", held.billing)
    })
}

fn missing_gres(case: &Case<'_, '_>, held: &JobResources) -> Option<Diagnostic> {
    let classes = || held.shares.iter().filter_map(|share| case.site().nodes.classes.get(share.class));
    let is_free = |name: &str| classes().any(|class| class.gres(name).is_some_and(|gres| gres.no_consume));
    let is_held = |name: &str| held.gres.iter().any(|gres| gres.name == name);
    let ask = case
        .shape
        .gres
        .iter()
        .find(|ask| case.model.is_linear() && !is_held(&ask.name) && !is_free(&ask.name))?;
    let message =
        format!("select/linear picks nodes that have `{}`, but allocates none to the job", ask.name);
    Some(Diagnostic::new(Code::GresNotAllocated, message).at(case.place(GRES)).number("asked", ask.count))
}

/// Memory a hair over what some CPUs are worth, which costs more of them; and the figure that would not.
pub(super) fn just_over(case: &Case<'_, '_>) -> Option<(Diagnostic, Remedy)> {
    let (held, partition) = (case.prediction.allocation()?, case.partition()?);
    let memory = case.shape.memory.filter(|_| held.resized_for_memory && !held.whole_nodes)?;
    let sizing: Sizing = case.sizing(partition);
    let (limit, mib) = (sizing.limit?, memory.mib());
    let within = mib.checked_sub(1)? / limit * limit;
    if (mib - within).saturating_mul(100) > mib.saturating_mul(JUST_OVER)
        || !is_raised(case.model, partition, &case.shape, held)
    {
        return None;
    }
    let less = match memory {
        Memory::PerNode(_) => Memory::PerNode(within),
        Memory::PerCpu(_) => Memory::PerCpu(within),
    };
    // It costs nothing if the tasks would have had that many CPUs anyway.
    let tasks = held.tasks.div_ceil(held.nodes.max(1)).max(1);
    let (needs, would_need) = (sizing.cpus_for(mib), sizing.cpus_for(within));
    if matches!(memory, Memory::PerNode(_)) && needs.div_ceil(tasks) == would_need.div_ceil(tasks) {
        return None;
    }
    let message = format!(
        "{} needs {} at MaxMemPerCPU={limit}, and {} less would need only {would_need}",
        Mib(mib),
        count(needs, "CPU"),
        Mib(mib - within),
    );
    let found = Diagnostic::new(Code::MemoryJustOver, message).at(case.place(MEMORY)).against(mib, within);
    Some((found.number("billing", held.billing), Remedy::new(0, [Edit::Memory(Some(less))])))
}
