//! The job as the controller receives it, and the typed edits that rules and fixes make to it.

mod carried;
mod desc;
mod edit;
mod write;

pub use crate::slurm::time::TimeLimit;
pub use carried::{Carried, CarriedFields};
pub use desc::{
    CoreSpec, Distribution, Flags, JobDesc, Memory, NodeSpread, Setting, Sharing, SocketSpread, User,
};
pub use edit::{Edit, Extra};
