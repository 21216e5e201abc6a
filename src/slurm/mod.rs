//! Slurm's vocabulary: the values that requests and sites are both written in.

pub mod array;
pub mod clock;
pub mod dependency;
pub mod error;
pub mod excerpt;
pub mod feature;
pub mod hostlist;
pub mod list;
pub mod memory;
pub mod node_set;
pub mod number;
pub mod release;
pub mod spelling;
pub mod time;
pub mod tres;
mod tres_list;
mod version;
pub mod when;

pub use error::SlurmError;
pub use node_set::{NodeId, NodeSet};
pub use release::Release;
pub use tres_list::TresList;
