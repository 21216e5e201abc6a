//! Edits to a request. They are kept beside what was typed, and act as its command line will.

use compact_str::{CompactString, ToCompactString, format_compact};

use super::draft::{Choice, Weight};
use super::per_task::PerTask;
use super::read::Source;
use super::{Given, Opt, Request, values};
use crate::job::{Edit, Memory};
use crate::slurm::memory::{self, Mib};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Change {
    pub component: usize,
    pub option: Opt,
    pub to: To,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum To {
    Value(Option<CompactString>),
    /// It makes way for a rival on the command line, which a variable does by itself.
    Displaced,
    Removed,
}

impl Given {
    pub(super) fn choice(&self) -> Choice<'_> {
        let weight = if self.source == Source::Variable { Weight::Inherited } else { Weight::Typed };
        Choice { option: self.option, value: self.value.as_deref(), weight, given: Some(self) }
    }

    /// Whether it still counts after a change to its option.
    fn survives(&self, change: Option<&To>) -> bool {
        match change {
            Some(To::Displaced) => self.source == Source::Variable,
            change => change.is_none(),
        }
    }

    /// A variable can turn an option off.
    pub(super) fn is_on(&self) -> bool {
        self.value.as_deref().is_none_or(values::is_on)
    }
}

impl<'a> Choice<'a> {
    /// As if it were on the command line.
    pub fn typed(option: Opt, value: Option<&'a str>) -> Self {
        Self { option, value, weight: Weight::Typed, given: None }
    }

    fn is_on_command_line(&self) -> bool {
        self.given.is_none_or(|given| given.source == Source::Argument)
    }
}

impl Request {
    pub fn apply(&mut self, component: usize, edit: &Edit) {
        fn text(value: &Option<impl ToCompactString>) -> Option<CompactString> {
            value.as_ref().map(ToCompactString::to_compact_string)
        }
        if self.is_body() {
            self.edits.push((component, edit.clone()));
        }
        let (option, value) = match edit {
            Edit::Partition(name) => (Opt::Partition, text(name)),
            Edit::Account(name) => (Opt::Account, text(name)),
            Edit::Qos(name) => (Opt::Qos, text(name)),
            Edit::Time(limit) => (Opt::Time, text(limit)),
            Edit::TimeMin(limit) => (Opt::TimeMin, text(limit)),
            Edit::Nodes(Some((least, most))) if least == most => {
                (Opt::Nodes, Some(least.to_compact_string()))
            }
            Edit::Nodes(range) => (Opt::Nodes, range.map(|(least, most)| format_compact!("{least}-{most}"))),
            Edit::Tasks(count) => (Opt::Ntasks, text(count)),
            Edit::TasksPerNode(count) => (Opt::NtasksPerNode, text(count)),
            Edit::TasksPerGpu(count) => (Opt::NtasksPerGpu, text(count)),
            Edit::CpusPerTask(count) if self.edit_tres_per_task(component, "cpu", *count) => {
                (Opt::CpusPerTask, None)
            }
            Edit::CpusPerTask(count) => (Opt::CpusPerTask, text(count)),
            Edit::CpusPerGpu(count) => (Opt::CpusPerGpu, text(count)),
            Edit::MinCpusPerNode(count) => (Opt::Mincpus, text(count)),
            Edit::Memory(Some(Memory::PerCpu(mib))) => (Opt::MemPerCpu, Some(Mib(*mib).to_compact_string())),
            Edit::Memory(memory) => (Opt::Mem, memory.map(|memory| Mib(memory.mib()).to_compact_string())),
            Edit::MemoryPerGpu(mib) => (Opt::MemPerGpu, Some(Mib(*mib).to_compact_string())),
            // The command line can cancel this one by itself.
            Edit::Gres(None) if self.typed.of(component).any(is_gres_from_elsewhere) => {
                (Opt::Gres, Some("none".into()))
            }
            Edit::Gres(list) => (Opt::Gres, text(list)),
            Edit::Gpus(list) => (Opt::Gpus, text(list)),
            Edit::GpusPerNode(list) => (Opt::GpusPerNode, text(list)),
            Edit::GpusPerTask(list) => {
                self.edit_tres_per_task(component, "gres/gpu", None);
                (Opt::GpusPerTask, text(list))
            }
            Edit::Constraint(features) => (Opt::Constraint, text(features)),
            Edit::Licenses(list) => (Opt::Licenses, text(list)),
            Edit::Array(indices) => (Opt::Array, text(indices)),
            Edit::Exclusive(true) => {
                self.change(component, Opt::Oversubscribe, To::Displaced);
                return self.change(component, Opt::Exclusive, To::Value(None));
            }
            Edit::Exclusive(false) => (Opt::Exclusive, None),
            Edit::Remove(extra) => match Opt::named(extra.option()) {
                Some(option) => (option, None),
                None => return,
            },
        };
        let rivals: &[Opt] = match option {
            Opt::Mem | Opt::MemPerCpu | Opt::MemPerGpu => &[Opt::Mem, Opt::MemPerCpu, Opt::MemPerGpu],
            Opt::NtasksPerGpu => &[Opt::NtasksPerTres],
            Opt::CoreSpec => &[Opt::ThreadSpec],
            Opt::Nodelist => &[Opt::Nodefile],
            _ => &[],
        };
        for &rival in rivals.iter().filter(|&&rival| rival != option) {
            self.change(component, rival, if value.is_some() { To::Displaced } else { To::Removed });
        }
        self.change(component, option, if value.is_some() { To::Value(value) } else { To::Removed });
    }

    /// Sets any option, as if it were typed last on the command line. A body takes only an [`Edit`].
    pub fn set(&mut self, component: usize, option: Opt, value: Option<String>) {
        self.change(component, option, To::Value(value.map(Into::into)));
    }

    /// Takes any option out, wherever it was given.
    pub fn remove(&mut self, component: usize, option: Opt) {
        self.change(component, option, To::Removed);
    }

    pub fn is_edited(&self) -> bool {
        !self.changes.is_empty()
    }

    /// Where `--tres-per-task` gives a count, no other option may, so the count is changed there.
    fn edit_tres_per_task(&mut self, component: usize, name: &str, count: Option<u32>) -> bool {
        let list = self.value(component, Opt::TresPerTask).map(PerTask::parse);
        let Some(mut list) = list.filter(|list| list.has(name)) else { return false };
        list.set(name, count.unwrap_or(0).into());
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
            (To::Value(value), Some(given)) if given.source != Source::Variable => {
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
            self.changes.push(Change { component, option, to });
        }
    }

    pub(super) fn change_to(&self, component: usize, option: Opt) -> Option<&To> {
        let change =
            self.changes.iter().find(|change| (change.component, change.option) == (component, option));
        change.map(|change| &change.to)
    }

    /// The last of [`Self::choices`] for one option.
    pub(super) fn prevailing(&self, component: usize, option: Opt) -> Option<Choice<'_>> {
        if self.components() > 1 {
            return self.choices(component).filter(|choice| choice.option == option).last();
        }
        match self.change_to(component, option) {
            Some(To::Value(value)) => Some(Choice::typed(option, value.as_deref())),
            change => self
                .typed
                .of(component)
                .rfind(|it| it.option == option && it.survives(change))
                .map(Given::choice),
        }
    }

    /// Every option that counts for a component, each overriding those before it.
    ///
    /// Some options are shared: a component gets those of the components before it and, more weakly,
    /// those anywhere on the command line.
    pub(super) fn choices(&self, component: usize) -> impl Iterator<Item = Choice<'_>> {
        let (shared, hint) = match self.components() {
            1 => (Vec::new(), None),
            _ => (self.shared_choices(component), self.hint_from_before(component)),
        };
        shared.into_iter().chain(self.own_choices(component)).chain(hint)
    }

    /// What a component of a heterogeneous job takes from the command line, and from those before it.
    fn shared_choices(&self, component: usize) -> Vec<Choice<'_>> {
        let anywhere = (0..self.components())
            .flat_map(|other| self.own_choices(other))
            .filter(Choice::is_on_command_line)
            .map(|choice| Choice { weight: Weight::Inherited, ..choice });
        let before = (0..component.min(self.components())).flat_map(|earlier| self.own_choices(earlier));
        anywhere.chain(before).filter(|choice| choice.option.is_shared_by_components()).collect()
    }

    /// sbatch sets `SLURM_HINT` for the job, and then finds it there when it reads the next component.
    fn hint_from_before(&self, component: usize) -> Option<Choice<'_>> {
        let hints = |component| self.own_choices(component).filter(|choice| choice.option == Opt::Hint);
        let earlier = (0..component).flat_map(hints).last()?;
        let overridden = hints(component).any(|own| own.is_on_command_line());
        (!overridden).then_some(Choice { weight: Weight::Inherited, ..earlier })
    }

    fn own_choices(&self, component: usize) -> impl Iterator<Item = Choice<'_>> {
        let kept = self
            .typed
            .of(component)
            .filter(move |given| given.survives(self.change_to(component, given.option)));
        let edits = self.changes.iter().filter_map(move |change| match &change.to {
            To::Value(value) if change.component == component => {
                Some(Choice::typed(change.option, value.as_deref()))
            }
            _ => None,
        });
        kept.map(Given::choice).chain(edits)
    }
}

fn is_gres_from_elsewhere(given: &Given) -> bool {
    given.option == Opt::Gres && given.source != Source::Argument
}

/// Whether two values of an option differ at most in their units.
pub(super) fn means_the_same(option: Opt, first: Option<&str>, second: Option<&str>) -> bool {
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
