//! What came of one call of a site's script.

use std::borrow::Cow;
use std::fmt;

use super::Value;
use super::fields::{self, FUNCTIONS};
use crate::model::Doubt;
use crate::sandbox::{LuaError, LuaPlace};
use crate::slurm::release::RELEASES;
use crate::slurm::{Release, spelling};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Run {
    pub end: End,
    /// In order. An assignment that changes nothing is left out.
    pub edits: Vec<FieldEdit>,
    /// What the user is told.
    pub messages: Vec<String>,
    /// What goes to the controller's log, or to its output.
    pub log: Vec<String>,
    pub slips: Vec<ScriptSlip>,
    /// Those of sfit's module, such as a policy's error.
    pub module_failures: Vec<String>,
    /// What the script was told without sfit knowing it.
    pub unchecked: Vec<Doubt>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum End {
    #[default]
    Admitted,
    /// It returned something other than a number, which the controller takes for success.
    NoCode,
    /// `error` is the text after "Batch job submission failed: ". `place` is where the code was named,
    /// or else where the user was last told something.
    Refused { code: i32, error: Cow<'static, str>, place: Option<LuaPlace> },
    /// It raised an error. Without `error`, the controller admits the job with the edits made so far.
    Crashed { failure: LuaError, error: Option<Cow<'static, str>> },
    /// The sandbox stopped it, so what the controller would do is not known.
    Stopped(LuaError),
    /// A controller would not start with it, and a running one would keep the script that it had.
    NotLoaded(LuaError),
}

impl End {
    /// The controller's text, if it refuses.
    pub fn error(&self) -> Option<&Cow<'static, str>> {
        match self {
            Self::Refused { error, .. } => Some(error),
            Self::Crashed { error, .. } => error.as_ref(),
            _ => None,
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Stopped(_) | Self::NotLoaded(_))
    }

    /// Whether the job goes on to the controller's own checks.
    pub fn admits(&self) -> bool {
        self.error().is_none() && !self.is_unknown()
    }
}

/// One assignment to `job_desc`. A number that is not set is nil here.
#[derive(Debug, Clone, PartialEq)]
pub struct FieldEdit {
    /// Such as `partition`, or `environment.OMP_NUM_THREADS`.
    pub field: Cow<'static, str>,
    pub from: Value,
    pub to: Value,
    pub place: Option<LuaPlace>,
}

/// Whose field a script named.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    JobDesc,
    Partition,
    JobRec,
    Slurm,
}

/// A name that the controller does not know. It reads as nil, and assigning to it does nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScriptSlip {
    pub owner: Owner,
    pub name: String,
    pub assigned: bool,
    pub place: Option<LuaPlace>,
}

impl ScriptSlip {
    fn names(&self, release: &Release) -> Vec<&'static str> {
        fn of<A>(table: &[fields::LuaField<A>], release: &Release) -> Vec<&'static str> {
            table.iter().filter(|field| field.exists(release)).map(|field| field.name).collect()
        }
        match self.owner {
            Owner::JobDesc => of(fields::JOB_DESC, release),
            Owner::Partition => of(fields::PARTITION, release),
            Owner::JobRec => of(fields::JOB_REC, release),
            Owner::Slurm => {
                let codes = fields::error_codes_of(release).map(|code| code.name).collect();
                [of(fields::CONSTANTS, release), of(FUNCTIONS, release), codes].concat()
            }
        }
    }

    /// That the field is read-only, which releases have it, or what may have been meant.
    pub fn advice(&self, release: &Release) -> Option<String> {
        let (names, name) = (self.names(release), self.name.as_str());
        if names.contains(&name) {
            return Some("a script can only read it".into());
        }
        match RELEASES.iter().find(|other| self.names(other).contains(&name)) {
            Some(other) => Some(format!("Slurm {} has it, and {} does not", other.version, release.version)),
            None => spelling::nearest(name, names).map(|near| format!("did you mean `{near}`?")),
        }
    }
}

impl fmt::Display for ScriptSlip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (owner, name) = match self.owner {
            Owner::JobDesc => ("job_desc", &self.name),
            Owner::Partition => ("part_list[…]", &self.name),
            Owner::JobRec => ("job_rec", &self.name),
            Owner::Slurm => ("slurm", &self.name),
        };
        match self.assigned {
            true => write!(f, "assigning to `{owner}.{name}` does nothing"),
            false => write!(f, "`{owner}.{name}` does not exist, and is always nil"),
        }
    }
}
