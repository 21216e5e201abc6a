//! Edits to a request. They are kept beside what was typed, and act as its command line will.

pub mod splice;
pub mod write;

use compact_str::{CompactString, ToCompactString, format_compact};

use super::options::values;
use super::read::OptionSource;
use super::{Given, Opt, PerTask, Request};
use crate::job::{Edit, Memory};
use crate::slurm::memory::{self, Mib};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OptionChange {
    pub component: usize,
    pub option: Opt,
    pub to: To,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum To {
    Value(Option<CompactString>),
    /// It makes way for a rival on the command line, which a variable does by itself.
    Displaced,
    Removed,
}

impl Opt {
    /// The option that an edit sets or removes. It may displace others.
    pub(crate) fn set_by(edit: &Edit) -> Option<Self> {
        Some(match edit {
            Edit::Partition(_) => Self::Partition,
            Edit::Account(_) => Self::Account,
            Edit::Qos(_) => Self::Qos,
            Edit::Time(_) => Self::Time,
            Edit::TimeMin(_) => Self::TimeMin,
            Edit::Nodes(_) => Self::Nodes,
            Edit::Tasks(_) => Self::Ntasks,
            Edit::TasksPerNode(_) => Self::NtasksPerNode,
            Edit::TasksPerGpu(_) => Self::NtasksPerGpu,
            Edit::CpusPerTask(_) => Self::CpusPerTask,
            Edit::CpusPerGpu(_) => Self::CpusPerGpu,
            Edit::MinCpusPerNode(_) => Self::Mincpus,
            Edit::Memory(Some(Memory::PerCpu(_))) => Self::MemPerCpu,
            Edit::Memory(_) => Self::Mem,
            Edit::MemoryPerGpu(_) => Self::MemPerGpu,
            Edit::Gres(_) => Self::Gres,
            Edit::Gpus(_) => Self::Gpus,
            Edit::GpusPerNode(_) => Self::GpusPerNode,
            Edit::GpusPerTask(_) => Self::GpusPerTask,
            Edit::Constraint(_) => Self::Constraint,
            Edit::Exclusive(_) => Self::Exclusive,
            Edit::Licenses(_) => Self::Licenses,
            Edit::Array(_) => Self::Array,
            Edit::Comment(_) => Self::Comment,
            Edit::Nice(_) => Self::Nice,
            Edit::Remove(extra) => Self::named(extra.option())?,
        })
    }
}

/// What an edit does to its option.
fn effect(edit: &Edit) -> To {
    fn text(value: Option<impl ToCompactString>) -> To {
        value.map_or(To::Removed, |value| To::Value(Some(value.to_compact_string())))
    }
    match edit {
        Edit::Partition(words)
        | Edit::Account(words)
        | Edit::Qos(words)
        | Edit::Gres(words)
        | Edit::Gpus(words)
        | Edit::GpusPerNode(words)
        | Edit::GpusPerTask(words)
        | Edit::Constraint(words)
        | Edit::Licenses(words)
        | Edit::Comment(words)
        | Edit::Array(words) => words.as_deref().map_or(To::Removed, |words| To::Value(Some(words.into()))),
        Edit::Tasks(count)
        | Edit::TasksPerNode(count)
        | Edit::TasksPerGpu(count)
        | Edit::CpusPerTask(count)
        | Edit::CpusPerGpu(count)
        | Edit::Nice(count)
        | Edit::MinCpusPerNode(count) => text(*count),
        Edit::Time(limit) | Edit::TimeMin(limit) => text(*limit),
        Edit::Nodes(Some((least, most))) if least == most => text(Some(*least)),
        Edit::Nodes(range) => text(range.map(|(least, most)| format_compact!("{least}-{most}"))),
        Edit::Memory(memory) => text(memory.map(|memory| Mib(memory.mib()))),
        Edit::MemoryPerGpu(mib) => text(Some(Mib(*mib))),
        Edit::Exclusive(true) => To::Value(None),
        Edit::Exclusive(false) | Edit::Remove(_) => To::Removed,
    }
}

impl Request {
    pub(crate) fn apply(&mut self, component: usize, edit: &Edit) {
        if self.is_body() {
            self.edits.push((component, edit.clone()));
        }
        let Some(option) = Opt::set_by(edit) else { return };
        let to = match edit {
            Edit::CpusPerTask(count) if self.edit_tres_per_task(component, "cpu", *count) => To::Removed,
            // The command line can cancel this one by itself.
            Edit::Gres(None) if self.typed.of(component).any(is_gres_from_elsewhere) => {
                To::Value(Some("none".into()))
            }
            Edit::GpusPerTask(_) => {
                self.edit_tres_per_task(component, "gres/gpu", None);
                effect(edit)
            }
            _ => effect(edit),
        };
        let is_set = to != To::Removed;
        let rivals: &[Opt] = match option {
            Opt::Mem | Opt::MemPerCpu | Opt::MemPerGpu => &[Opt::Mem, Opt::MemPerCpu, Opt::MemPerGpu],
            Opt::NtasksPerGpu => &[Opt::NtasksPerTres],
            Opt::CoreSpec => &[Opt::ThreadSpec],
            Opt::Nodelist => &[Opt::Nodefile],
            Opt::Exclusive if is_set => &[Opt::Oversubscribe],
            _ => &[],
        };
        for &rival in rivals.iter().filter(|&&rival| rival != option) {
            self.change(component, rival, if is_set { To::Displaced } else { To::Removed });
        }
        self.change(component, option, to);
    }

    /// Takes any option out, wherever it was given.
    pub(crate) fn remove(&mut self, component: usize, option: Opt) {
        self.change(component, option, To::Removed);
    }

    /// Where `--tres-per-task` gives a count, no other option may, so the count is changed there.
    fn edit_tres_per_task(&mut self, component: usize, name: &str, count: Option<u32>) -> bool {
        let list = self.value(component, Opt::TresPerTask).map(PerTask::parse);
        let Some(mut list) = list.filter(|list| list.has(name)) else { return false };
        list.set(name, count.unwrap_or(0).into(), self.release());
        self.change(
            component,
            Opt::TresPerTask,
            list.into_text().map_or(To::Removed, |list| To::Value(Some(list.into()))),
        );
        true
    }

    fn change(&mut self, component: usize, option: Opt, to: To) {
        self.changes.retain(|change| (change.component, change.option) != (component, option));
        let needed = match (&to, self.given(component, option)) {
            (To::Value(value), Some(given)) if given.source != OptionSource::Variable => {
                !means_the_same(option, value.as_deref(), given.value.as_deref())
                    || self
                        .typed
                        .of(component)
                        .any(|given| given.option == option && !self.typed.accepts(given))
            }
            (To::Value(_), _) => true,
            (_, given) => given.is_some(),
        };
        if needed {
            self.changes.push(OptionChange { component, option, to });
        }
    }

    pub(in crate::request) fn change_to(&self, component: usize, option: Opt) -> Option<&To> {
        let change =
            self.changes.iter().find(|change| (change.component, change.option) == (component, option));
        change.map(|change| &change.to)
    }
}

fn is_gres_from_elsewhere(given: &Given) -> bool {
    given.option == Opt::Gres && given.source != OptionSource::Argument
}

/// Whether two values of an option differ at most in their units.
pub fn means_the_same(option: Opt, first: Option<&str>, second: Option<&str>) -> bool {
    fn same<T: PartialEq>(read: fn(&str) -> Option<T>, first: &str, second: &str) -> bool {
        read(first).is_some_and(|first| Some(first) == read(second))
    }
    let (first, second) = (first.unwrap_or_default(), second.unwrap_or_default());
    match option {
        _ if first == second => true,
        Opt::Mem | Opt::MemPerCpu | Opt::MemPerGpu | Opt::Tmp => same(memory::parse, first, second),
        Opt::Time | Opt::TimeMin => same(values::time_limit, first, second),
        _ => false,
    }
}
