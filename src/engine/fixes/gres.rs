//! Remedies that change a job's GRES.

use compact_str::ToCompactString;

use super::counts;
use super::remedy::{DROP, Loss, Remedy, loss, scale};
use super::removals::{removal, without};
use crate::engine::case::Case;
use crate::job::{Edit, Extra, Memory};
use crate::model::{GresFault, Per};
use crate::request::Opt;
use crate::rules::GresOption;
use crate::site::NodeGres;
use crate::slurm::number::narrow;
use crate::slurm::spelling::nearest;

const OTHER_TYPE: Loss = 25;
/// A job is rarely of any use without a GRES that it asked for.
const NONE_AT_ALL: Loss = 130;

pub(super) fn for_fault(case: &Case<'_, '_>, fault: &GresFault) -> Vec<Remedy> {
    let shape = &case.shape;
    let nodes = shape.least_nodes();
    let remove = |option: &str| {
        Opt::named(option.trim_start_matches('-')).filter(|&option| case.has(option)).and_then(removal)
    };
    match fault {
        GresFault::UnknownName { name } => {
            let right = nearest(name, case.site().config.gres_types.iter().map(String::as_str));
            let spelt = right.map(|right| change(case, 0, name, |ask| ask.name = right.to_owned()));
            // `--gres=a100:1` names a type of GPU.
            let mut gpus = case.site().nodes.classes.iter().filter_map(|class| class.gres("gpu"));
            let typed = gpus.any(|gpus| gpus.count(Some(name)) > 0).then(|| {
                change(case, 0, name, |ask| (ask.name, ask.kind) = ("gpu".to_owned(), Some(name.clone())))
            });
            typed.or(spelt).into_iter().chain([none(case, name)]).collect()
        }
        GresFault::Malformed { .. } => Vec::new(),
        GresFault::TypedAndUntyped { name } => {
            let typed = shape.gres.iter().find(|ask| ask.name == *name && ask.kind.is_some());
            vec![change(case, 0, name, |ask| ask.kind = typed.and_then(|typed| typed.kind.clone()))]
        }
        GresFault::WholeAndShared => vec![none(case, "shard"), none(case, "mps"), none(case, "gpu")],
        GresFault::UnsupportedByLinear => {
            let mut edits = per_node(case).map(|remedy| remedy.edits).unwrap_or_default();
            edits.extend(per_gpu_options(case));
            vec![Remedy::new(0, edits)]
        }
        GresFault::Needs { option, .. } => {
            let counted = (shape.gpus_on(nodes) > 0)
                .then(|| Remedy::new(0, [Edit::Tasks(Some(shape.tasks_on(nodes)))]));
            let with_gpu =
                (shape.gpus_on(nodes) == 0).then(|| Remedy::new(DROP, [Edit::GpusPerNode(Some("1".into()))]));
            let removed = remove(option).map(|edit| Remedy::new(DROP, [edit]));
            let plain = Some(Remedy::new(DROP, per_gpu_options(case))).filter(|_| shape.gpus_on(nodes) == 0);
            [counted, per_node(case), with_gpu, removed, plain].into_iter().flatten().collect()
        }
        GresFault::Disagrees { option, other, .. } => {
            let removed = [option, other].into_iter().filter_map(|option| remove(option));
            let mut remedies: Vec<Remedy> = removed.map(|edit| Remedy::new(DROP, [edit])).collect();
            if let Some(gpus) = shape.gpus_per(Per::Job).filter(|&gpus| gpus < nodes.into()) {
                remedies.push(change(case, loss(gpus, nodes), "gpu", |ask| ask.count = nodes.into()));
                remedies.extend(counts::fewer_nodes(case, narrow(gpus)));
            }
            remedies.extend(per_node(case));
            remedies
        }
    }
}

/// A node has `free` of the `asked`. `has` is all that it has of that name.
pub(super) fn for_shortfall(
    case: &Case<'_, '_>,
    has: Option<&NodeGres>,
    name: &str,
    kind: Option<&str>,
    asked: u64,
    free: u64,
) -> Vec<Remedy> {
    let mut remedies = scaled(case, name, asked, free);
    if let Some(gpus) = case.shape.gpus_per(Per::Job).filter(|_| name == "gpu" && free > 0) {
        remedies.extend(counts::more_nodes(case, narrow(gpus.div_ceil(free))));
    }
    if let (Some(typed), Some(has)) = (kind, has.filter(|has| has.count(None) > free)) {
        let other =
            has.devices.iter().filter_map(|devices| devices.kind.as_deref()).find(|&other| other != typed);
        let is_slip =
            other.is_some_and(|other| other.eq_ignore_ascii_case(typed) || other.starts_with(typed));
        remedies.push(change(case, if is_slip { 0 } else { OTHER_TYPE }, name, |ask| {
            ask.kind = other.map(String::from)
        }));
    }
    if has.is_none() {
        remedies.push(none(case, name));
    }
    remedies
}

/// The job's counts of a GRES, scaled so that `asked` becomes `most`.
pub(super) fn scaled(case: &Case<'_, '_>, name: &str, asked: u64, most: u64) -> Vec<Remedy> {
    let share = |count| scale(count, asked, most);
    let asks = || case.shape.gres.iter().filter(|ask| ask.name == name);
    let mut remedies = Vec::new();
    if asks().all(|ask| share(ask.count) > 0) {
        remedies.push(change(case, loss(asked, most), name, |ask| ask.count = share(ask.count)));
    }
    if most > 0 && asks().any(|ask| ask.per == Per::Task) {
        let tasks = case.shape.tasks_on(case.shape.least_nodes());
        let each = asks().map(|ask| ask.count).min().unwrap_or(1);
        remedies.extend(counts::fewer_tasks(case, narrow(share(tasks.into()))));
        remedies.extend(counts::fewer_per_node(case, narrow(most / each.max(1))));
        let shared = |ask: &mut GresOption| (ask.per, ask.count) = (Per::Node, most);
        remedies.push(change(case, loss(asked, most) + DROP, name, shared));
    }
    remedies
}

/// At least this many on each node.
pub(super) fn at_least(case: &Case<'_, '_>, name: &str, kind: Option<&str>, count: u64) -> Vec<Remedy> {
    let mut asks: Vec<GresOption> = case.shape.gres.iter().filter(|ask| ask.name != name).cloned().collect();
    asks.push(GresOption { name: name.to_owned(), kind: kind.map(String::from), count, per: Per::Node });
    vec![Remedy::new(DROP, write(case, &asks))]
}

/// The same GPUs counted by the node, which is the form that Slurm handles best.
pub(super) fn per_node(case: &Case<'_, '_>) -> Option<Remedy> {
    let nodes = case.shape.least_nodes();
    let each = case.shape.gpus_on(nodes).div_ceil(nodes.into());
    let mut asks = case.shape.gres.clone();
    let index = asks.iter().position(|ask| ask.name == "gpu" && ask.per != Per::Node)?;
    let ask = GresOption { per: Per::Node, count: each, ..asks[index].clone() };
    asks.retain(|ask| ask.name != "gpu");
    asks.push(ask);
    Some(Remedy::new(loss(case.shape.gpus_on(nodes), each.saturating_mul(nodes.into())), write(case, &asks)))
}

/// Says by the task and by the node what the job says by the GPU.
fn per_gpu_options(case: &Case<'_, '_>) -> Vec<Edit> {
    let shape = &case.shape;
    let nodes = shape.least_nodes();
    let mut edits: Vec<Edit> = without(case, &[Opt::CpusPerGpu, Opt::NtasksPerGpu])
        .into_iter()
        .flat_map(|each| each.edits)
        .collect();
    let gpus = shape.gpus_on(nodes).div_ceil(nodes.into()).max(1);
    edits.extend(
        shape.memory_per_gpu.map(|each| Edit::Memory(Some(Memory::PerNode(each.saturating_mul(gpus))))),
    );
    edits
}

fn none(case: &Case<'_, '_>, name: &str) -> Remedy {
    let asks: Vec<GresOption> = case.shape.gres.iter().filter(|ask| ask.name != name).cloned().collect();
    let mut edits = write(case, &asks);
    if name == "gpu" {
        edits.extend(per_gpu_options(case));
    }
    Remedy::new(if name == "gpu" { NONE_AT_ALL } else { 2 * DROP }, edits)
}

fn change(case: &Case<'_, '_>, cost: Loss, name: &str, edit: impl FnMut(&mut GresOption)) -> Remedy {
    let mut asks = case.shape.gres.clone();
    asks.iter_mut().filter(|ask| ask.name == name).for_each(edit);
    Remedy::new(cost, write(case, &asks))
}

/// The edits that turn the job's GRES into these, in the options that the user chose.
fn write(case: &Case<'_, '_>, asks: &[GresOption]) -> Vec<Edit> {
    let names_gpus_nowhere = || case.shape.gpus_per(Per::Node).is_none() && !case.has(Opt::Gres);
    let gpus_apart = case.job.request().is_some() && (case.has(Opt::GpusPerNode) || names_gpus_nowhere());
    let option = |ask: &GresOption| match ask.per {
        Per::Job => Opt::Gpus,
        Per::Task => Opt::GpusPerTask,
        Per::Socket => Opt::GpusPerSocket,
        Per::Node if gpus_apart && ask.name == "gpu" => Opt::GpusPerNode,
        Per::Node => Opt::Gres,
    };
    let value = |wanted: Opt| {
        let entries = asks.iter().filter(|ask| option(ask) == wanted).map(|ask| {
            let name = Some(ask.name.as_str()).filter(|_| wanted == Opt::Gres);
            let named = [name, ask.kind.as_deref()].into_iter().flatten();
            named.fold(String::new(), |entry, part| entry + part + ":") + &ask.count.to_compact_string()
        });
        entries.reduce(|list, entry| list + "," + &entry)
    };
    let writers = [
        (Opt::Gres, Edit::Gres as fn(_) -> _),
        (Opt::Gpus, Edit::Gpus),
        (Opt::GpusPerTask, Edit::GpusPerTask),
        (Opt::GpusPerSocket, |_| Edit::Remove(Extra::GpusPerSocket)),
        (Opt::GpusPerNode, Edit::GpusPerNode),
    ];
    let differs = |wanted: Opt| {
        let is_its = |ask: &&GresOption| option(ask) == wanted;
        asks.iter().filter(is_its).ne(case.shape.gres.iter().filter(is_its))
    };
    writers
        .into_iter()
        .filter(|&(wanted, _)| differs(wanted))
        .map(|(wanted, edit)| edit(value(wanted)))
        .collect()
}
