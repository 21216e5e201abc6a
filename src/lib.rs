//! sfit tells you what Slurm will do with a job before you submit it.
//!
//! Each module uses only those listed above it.

// The order is the architecture, so rustfmt must not sort it: hence the blank lines.
pub mod slurm;

pub mod job;

pub mod request;

pub mod site;

pub mod model;

pub mod steps;

pub mod report;

pub mod sandbox;

pub mod job_submit;

pub mod predict;

pub mod explore;

pub mod doctor;

pub mod rules;

pub mod policy;

pub mod engine;

pub mod replay;

pub mod module;

pub mod testing;

#[cfg(feature = "cli")]
pub mod cli;
