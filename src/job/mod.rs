//! The job as the controller receives it, and the typed edits that rules and fixes make to it.

mod desc;
mod edit;

pub use desc::{
    Carried, CoreSpec, Distribution, Flags, JobDesc, Memory, NodeSpread, Setting, Sharing, SocketSpread,
    TimeLimit, User,
};
pub use edit::Edit;
