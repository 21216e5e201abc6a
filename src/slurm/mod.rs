//! Slurm's vocabulary: the values that requests and sites are both written in.

pub mod error;
pub mod node_set;
pub mod release;

pub use error::SlurmError;
pub use node_set::{NodeId, NodeSet};
pub use release::Release;
