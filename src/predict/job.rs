//! Anything that can take an edit and be predicted.

use std::borrow::Cow;

use super::fields::as_option;
use super::place::locate;
use crate::job::{Edit, JobDesc};
use crate::report::{Change, Place, Submit};
use crate::request::{Opt, Request};
use crate::slurm::Release;

#[derive(Debug, Clone)]
pub enum Job {
    /// One component of a request as typed. Edits become options.
    Typed { request: Request, component: usize },
    /// A job as the controller has it. Edits become fields.
    Sent { desc: Box<JobDesc>, release: &'static Release },
}

impl From<Request> for Job {
    fn from(request: Request) -> Self {
        Self::Typed { request, component: 0 }
    }
}

impl Job {
    pub fn sent(desc: impl Into<Box<JobDesc>>, release: &'static Release) -> Self {
        Self::Sent { desc: desc.into(), release }
    }

    pub fn apply(&mut self, edit: &Edit) {
        match self {
            Self::Typed { request, component } => request.apply(*component, edit),
            Self::Sent { desc, release } => desc.apply(edit, release),
        }
    }

    pub fn with(&self, edits: &[Edit]) -> Self {
        let mut edited = self.clone();
        edits.iter().for_each(|edit| edited.apply(edit));
        edited
    }

    pub fn request(&self) -> Option<&Request> {
        if let Self::Typed { request, .. } = self { Some(request) } else { None }
    }

    /// One, unless it is a component of a heterogeneous job.
    pub fn components(&self) -> usize {
        self.request().map_or(1, Request::components)
    }

    /// Another component of the same job, with the same edits.
    pub fn component(&self, component: usize) -> Self {
        match self {
            Self::Typed { request, .. } => Self::Typed { request: request.clone(), component },
            Self::Sent { .. } => self.clone(),
        }
    }

    /// Which component this is, if there are several.
    pub fn index(&self) -> Option<usize> {
        match self {
            Self::Typed { request, component } if request.components() > 1 => Some(*component),
            _ => None,
        }
    }

    /// The value of an option, edits included; empty for one that takes none.
    pub fn value(&self, option: Opt) -> Option<Cow<'_, str>> {
        match self {
            Self::Typed { request, component } => request.value(*component, option).map(Cow::from),
            Self::Sent { desc, .. } => as_option(desc, option).map(Cow::from),
        }
    }

    /// Where an option was typed, unless an edit has removed it.
    pub fn place(&self, option: Opt) -> Option<Place> {
        let Self::Typed { request, component } = self else { return None };
        request.value(*component, option)?;
        locate(request, &request.place(*component, option)?)
    }

    /// The options in which `after` differs, of those that the edits may have touched.
    pub fn changes(&self, after: &Self, edits: &[Edit]) -> Vec<Change> {
        let mut options: Vec<Opt> = Vec::new();
        for option in edits.iter().flat_map(touched).flatten() {
            if !options.contains(&option) {
                options.push(option);
            }
        }
        let changes = options.into_iter().filter_map(|option| {
            let (from, to) = (self.value(option), after.value(option));
            (from != to).then(|| Change {
                option,
                from: from.map(Cow::into_owned),
                to: to.map(Cow::into_owned),
                component: self.index(),
            })
        });
        changes.collect()
    }

    /// What to submit.
    pub fn submit(&self) -> Submit {
        let Some(written) = self.request().map(Request::written) else { return Submit::default() };
        Submit {
            args: written.args,
            script: written.script.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            env: written.env.map(|variables| variables.into_iter().collect()),
            body: self.request().and_then(Request::body),
        }
    }
}

/// The options that an edit may set or displace.
fn touched(edit: &Edit) -> [Option<Opt>; 3] {
    match edit {
        Edit::Memory(_) | Edit::MemoryPerGpu(_) => [Opt::Mem, Opt::MemPerCpu, Opt::MemPerGpu].map(Some),
        Edit::CpusPerTask(_) | Edit::GpusPerTask(_) => [Opt::set_by(edit), Some(Opt::TresPerTask), None],
        _ => [Opt::set_by(edit), None, None],
    }
}
