//! Which options count for a component, once edits and the other components are taken into account.

use crate::request::edit::To;
use crate::request::options::values;
use crate::request::read::OptionSource;
use crate::request::{Given, Opt, Request};

/// Between options that exclude each other, one that was typed displaces one that was inherited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Unset,
    Inherited,
    /// On the command line or in the script.
    Typed,
}

/// An option to set: one that was given, or an edit.
#[derive(Debug, Clone, Copy)]
pub struct Choice<'a> {
    pub option: Opt,
    pub value: Option<&'a str>,
    pub weight: Weight,
    pub given: Option<&'a Given>,
}

impl Given {
    pub(in crate::request) fn choice(&self) -> Choice<'_> {
        let weight = if self.source == OptionSource::Variable { Weight::Inherited } else { Weight::Typed };
        Choice { option: self.option, value: self.value.as_deref(), weight, given: Some(self) }
    }

    /// Whether it still counts after a change to its option.
    fn survives(&self, change: Option<&To>) -> bool {
        match change {
            Some(To::Displaced) => self.source == OptionSource::Variable,
            change => change.is_none(),
        }
    }

    /// A variable can turn an option off.
    pub(in crate::request) fn is_on(&self) -> bool {
        self.value.as_deref().is_none_or(values::is_on)
    }
}

impl<'a> Choice<'a> {
    /// As if it were on the command line.
    pub fn typed(option: Opt, value: Option<&'a str>) -> Self {
        Self { option, value, weight: Weight::Typed, given: None }
    }

    fn is_on_command_line(&self) -> bool {
        self.given.is_none_or(|given| given.source == OptionSource::Argument)
    }
}

impl Request {
    /// The last of [`Self::choices`] for one option.
    pub(in crate::request) fn prevailing(&self, component: usize, option: Opt) -> Option<Choice<'_>> {
        if self.components() > 1 && (option.is_shared_by_components() || option == Opt::Hint) {
            return self.choices(component).filter(|choice| choice.option == option).last();
        }
        self.own_choice(component, option)
    }

    pub(in crate::request) fn own_choice(&self, component: usize, option: Opt) -> Option<Choice<'_>> {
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
    pub(in crate::request) fn choices(&self, component: usize) -> impl Iterator<Item = Choice<'_>> {
        let (shared, hint) = match self.components() {
            1 => (Vec::new(), None),
            _ => (self.shared_choices(component), self.hint_from_before(component)),
        };
        shared.into_iter().chain(self.with_edits(component, self.typed.of(component))).chain(hint)
    }

    /// What a component of a heterogeneous job takes from the command line, and from those before it.
    fn shared_choices(&self, component: usize) -> Vec<Choice<'_>> {
        let shared = |other| {
            let choices = self.with_edits(other, self.typed.shared_by(other));
            choices.filter(|choice| choice.option.is_shared_by_components())
        };
        let anywhere = (0..self.components()).flat_map(shared).filter(Choice::is_on_command_line);
        let anywhere = anywhere.map(|choice| Choice { weight: Weight::Inherited, ..choice });
        anywhere.chain((0..component.min(self.components())).flat_map(shared)).collect()
    }

    /// sbatch sets `SLURM_HINT` for the job, and then finds it there when it reads the next component.
    fn hint_from_before(&self, component: usize) -> Option<Choice<'_>> {
        let earlier = (0..component).rev().find_map(|before| self.own_choice(before, Opt::Hint))?;
        let overridden = self.own_choice(component, Opt::Hint).is_some_and(|own| own.is_on_command_line());
        (!overridden).then_some(Choice { weight: Weight::Inherited, ..earlier })
    }

    /// Those of a component's options that its edits have left, and then the edits.
    fn with_edits<'a>(
        &'a self,
        component: usize,
        given: impl Iterator<Item = &'a Given>,
    ) -> impl Iterator<Item = Choice<'a>> {
        let kept = given.filter(move |given| given.survives(self.change_to(component, given.option)));
        let edits = self.changes.iter().filter_map(move |change| match &change.to {
            To::Value(value) if change.component == component => {
                Some(Choice::typed(change.option, value.as_deref()))
            }
            _ => None,
        });
        kept.map(Given::choice).chain(edits)
    }
}
