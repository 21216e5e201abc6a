//! An edited request as something to submit, in the user's own words wherever they still hold.

use std::cmp::Reverse;

use super::splice::Splice;
use super::{OptionChange, To};
use crate::request::read::OptionSource;
use crate::request::{Given, Opt, Request};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Written {
    pub args: Vec<String>,
    /// Only if the command line cannot say it all, as when a directive has to go.
    pub script: Option<Vec<u8>>,
    /// The whole environment, and only if it has to change.
    pub env: Option<Vec<(String, String)>>,
}

impl Request {
    pub(crate) fn written(&self) -> Written {
        if self.is_body() {
            return Written::default();
        }
        if !self.needs_more_than_args() {
            return Written { args: self.edited_args(), script: None, env: None };
        }
        let rest = self.without_obstacles();
        Written {
            args: self.edited_args(),
            script: rest.typed.script_with(&[]),
            env: rest.typed.env_with(&[]),
        }
    }

    /// Whether the script or the environment has to change too.
    pub(in crate::request) fn needs_more_than_args(&self) -> bool {
        let corrected = self.typed.corrected;
        corrected.script
            || corrected.env
            || self.obstacles().any(|given| given.source != OptionSource::Foreign)
    }

    /// Neighbours may share a word or the blanks between them, so each round takes out only those that are apart.
    fn without_obstacles(&self) -> Self {
        let mut rest = self.clone();
        loop {
            let mut obstacles: Vec<_> = rest.obstacles().collect();
            // From the end, because the line that opens a component stays even when it is empty.
            obstacles.sort_by_key(|given| Reverse((given.source, given.position.range.start)));
            obstacles.dedup_by(|before, kept| {
                let in_script =
                    before.source == OptionSource::Directive && kept.source == OptionSource::Directive;
                in_script && before.position.range.end >= kept.position.range.start
            });
            let splices: Vec<_> =
                obstacles.into_iter().filter_map(|given| rest.typed.without(given)).collect();
            if splices.is_empty() {
                return rest;
            }
            rest.typed = rest.typed.spliced(&splices).into();
        }
    }

    /// What the command line cannot undo: an option that is to go, or a value that is refused even when
    /// it is overridden.
    fn obstacles(&self) -> impl Iterator<Item = &Given> {
        self.changes.iter().flat_map(move |OptionChange { component, option, to }| {
            self.typed.of(*component).filter(move |given| match (to, given.source) {
                _ if given.option != *option => false,
                (_, OptionSource::Argument) => false,
                (To::Value(_), _) | (To::Displaced, OptionSource::Variable) => !self.typed.accepts(given),
                _ => true,
            })
        })
    }

    fn edited_args(&self) -> Vec<String> {
        let segments = &self.typed.options.shape.segments;
        let Some(last) = segments.last().filter(|_| !self.changes.is_empty()) else {
            return self.submission().args.clone();
        };
        let mut splices = Vec::new();
        (0..segments.len()).for_each(|component| self.edit_options(component, &mut splices));
        // The last stretch serves every further component of the script, so an edit to one parts them.
        if self.components() > segments.len()
            && self.changes.iter().any(|change| change.component + 1 >= segments.len())
        {
            let further = (segments.len()..self.components())
                .flat_map(|component| [":".to_owned()].into_iter().chain(self.options_of(component)));
            splices.push(Splice::Arguments(last.end..last.end, further.collect()));
        }
        self.typed.args_with(splices)
    }

    /// The words on the command line for one component.
    fn options_of(&self, component: usize) -> Vec<String> {
        let (range, all) = (self.typed.stretch(component), self.submission().args.len());
        let mut splices = vec![Splice::Arguments(0..range.start, Vec::new())];
        self.edit_options(component, &mut splices);
        splices.push(Splice::Arguments(range.end..all, Vec::new()));
        self.typed.args_with(splices)
    }

    /// Adds what a component's edits do to its stretch of the command line.
    fn edit_options(&self, component: usize, splices: &mut Vec<Splice>) {
        let typed = &self.typed;
        let mut added = self.in_place_of_foreign_lines(component);
        for OptionChange { option, to, .. } in
            self.changes.iter().filter(|change| change.component == component)
        {
            let mut given = typed
                .of(component)
                .filter(|given| given.option == *option && given.source == OptionSource::Argument);
            if let To::Value(value) = to {
                match given.next_back() {
                    Some(last) => splices.extend(typed.revalue(last, value.as_deref())),
                    None => added.push(option.with(value.as_deref())),
                }
            }
            splices.extend(given.filter_map(|given| typed.without(given)));
        }
        let end = typed.stretch(component).end;
        splices.push(Splice::Arguments(end..end, added));
    }

    /// Part of a `#PBS` line cannot be taken out, so sbatch is told to ignore them all and given the rest.
    fn in_place_of_foreign_lines(&self, component: usize) -> Vec<String> {
        if !self.obstacles().any(|given| given.source == OptionSource::Foreign) {
            return Vec::new();
        }
        let still_needed = Opt::all()
            .filter(|&option| self.change_to(component, option).is_none())
            .filter_map(|option| self.given(component, option))
            .filter(|given| given.source == OptionSource::Foreign)
            .map(|given| given.option.with(given.value.as_deref()));
        [Opt::IgnorePbs.with(None)].into_iter().chain(still_needed).collect()
    }
}
