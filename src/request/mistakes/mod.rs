//! Mistakes in the text of a request, whatever the cluster.
//!
//! A fault is one that the command refuses. A slip is one that it takes, but not as it was meant.

pub mod bad_script;
pub mod fault;
mod find_slips;
mod ignored_lines;
mod loose_values;
pub mod pasted;
mod respell;
pub mod slip;
