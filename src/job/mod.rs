//! The job as the controller receives it, and the typed edits that rules and fixes make to it.

mod carried;
mod desc;
mod edit;
mod write;

pub(crate) use crate::slurm::time::TimeLimit;
pub(crate) use carried::{Carried, CarriedFields};
pub use desc::User;
pub(crate) use desc::{
    ANY_TASKS_PER_CORE, CoreSpec, Distribution, Flags, JobDesc, Memory, NodeSpread, Setting, Sharing,
    SocketSpread,
};
pub(crate) use edit::{Edit, Extra};
pub use write::NICE_OFFSET;
