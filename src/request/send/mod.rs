//! From a request to the job that the command sends, or to the reasons why it sends none.

mod carried;
pub mod choices;
mod conflicts;
mod counts;
pub mod draft;
mod per_task;

use super::read::MOST_REPORTED;
use super::read::OptionSource;
use super::{Fault, Given, Located, Opt, Request, RequestError, TypedAt};
use crate::job::JobDesc;
use draft::DescDraft;

impl Request {
    /// The component as the command sends it, before its check of GRES.
    pub(crate) fn job(&self, component: usize) -> Result<Box<JobDesc>, RequestError> {
        if !self.typed.options.faults.is_empty()
            && let Some(first) = self.errors().into_iter().next()
        {
            return Err(first);
        }
        if let Some(posted) = &self.typed.posted {
            return Ok(Box::new(posted.job(component, &self.edits, self.dialect())));
        }
        let mut draft = DescDraft::new(self.submission(), self.release());
        self.choices(component)
            .try_for_each(|choice| draft.set(&choice).map_err(|fault| self.bad_value(fault, choice.given)))?;
        self.finish(&mut draft, component)?;
        Ok(draft.job)
    }

    /// Every reason for the command to refuse. It would name only the first.
    pub(crate) fn errors(&self) -> Vec<RequestError> {
        let mut errors = Vec::new();
        for (fault, words) in self.typed.options.faults.iter().take(MOST_REPORTED) {
            let mut error = Box::new(fault.clone());
            if let Some((source, range)) = words {
                error.correction = self.typed.respell_words(*source, range.clone());
            }
            errors.push(error);
        }
        if self.is_body() {
            return errors;
        }
        let mut between_options = Vec::new();
        for component in 0..self.components() {
            let mut draft = DescDraft::new(self.submission(), self.release());
            let refused =
                self.choices(component).filter_map(|choice| Some((draft.set(&choice).err()?, choice.given)));
            let room = MOST_REPORTED.saturating_sub(errors.len());
            errors.extend(refused.take(room).map(|(fault, given)| self.bad_value(fault, given)));
            between_options.extend(self.finish(&mut draft, component).err());
        }
        if errors.len() == MOST_REPORTED {
            // There may be thousands more, so these would not cure it.
            errors.iter_mut().for_each(|error| error.correction = None);
        }
        errors.sort_by_key(|error| order_found(error));
        // One slip on a line can upset several of its words.
        errors.dedup_by(|later, earlier| match (&later.place, &earlier.place) {
            (Some(TypedAt::Script { line, .. }), Some(TypedAt::Script { line: same, .. }))
                if line == same =>
            {
                matches!(later.what, Fault::StrayWord(_)) || later == earlier
            }
            _ => later == earlier,
        });
        between_options.dedup();
        errors.extend(between_options);
        errors
    }

    fn finish(&self, draft: &mut DescDraft<'_>, component: usize) -> Result<(), RequestError> {
        if let Some((earlier, own)) = self.gres_of_earlier_component(component) {
            let conflict = Located::at(Fault::Conflict(Opt::Gres, Opt::GpusPerNode), own.place.clone());
            return Err(Box::new(conflict.beside(earlier.place.clone())));
        }
        let operand = self.operand().map(|index| self.submission().args[index].as_str());
        draft.finish(operand).map_err(|fault| {
            match fault.options().map(|option| self.given(component, option?)) {
                [given, _] if matches!(fault, Fault::BadValue { .. }) => self.bad_value(fault, given),
                [first, second] => {
                    let place = |given: Option<&Given>| given.map(|given| given.place.clone());
                    Box::new(Located {
                        place: place(first.or(second)),
                        related: place(first.and(second)),
                        ..Located::new(fault)
                    })
                }
            }
        })
    }

    /// `--gres=gpu:1 : --gpus-per-node=1` conflict on a command line, though not as directives or the other way round.
    fn gres_of_earlier_component(&self, component: usize) -> Option<(&Given, &Given)> {
        if component == 0 || !self.release().gres_excludes_gpus_per_node {
            return None;
        }
        let typed = |part, option| {
            self.value(part, option)?;
            self.given(part, option).filter(|given| given.source == OptionSource::Argument)
        };
        let own = typed(component, Opt::GpusPerNode)?;
        let last = (0..=component).rev().find_map(|part| typed(part, Opt::Gres))?;
        last.value.as_deref().is_some_and(conflicts::has_gpu).then_some((last, own))
    }

    fn bad_value(&self, fault: Fault, given: Option<&Given>) -> RequestError {
        Box::new(match given {
            Some(given) if fault.is_own_limit() => Located::at(fault, given.place.clone()),
            Some(given) => Located::at(fault, given.place.clone()).cured_by(self.typed.respell(given)),
            None => Located::new(fault),
        })
    }
}

/// sbatch reads its command line, then looks the script over, then reads directives and variables.
fn order_found(error: &Located<Fault>) -> (u8, usize) {
    match (&error.what, &error.place) {
        (Fault::TooLarge(_), _) => (0, 0),
        (_, Some(TypedAt::Arguments(words))) => (1, words.start),
        (Fault::NoInterpreter | Fault::ByteOrderMark | Fault::NulByte | Fault::DosLineBreaks, _)
        | (_, None) => (2, 0),
        (_, Some(TypedAt::Script { span, .. })) => (3, span.start),
        (_, Some(_)) => (4, 0),
    }
}
