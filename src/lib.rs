//! sfit tells you what Slurm will do with a job before you submit it.
//!
//! Open a [`site::Site`], make a [`predict::Cluster`] of it, and have an [`engine::Engine`] turn each
//! [`request::Request`] into a [`report::Report`]:
//!
//! ```no_run
#![doc = include_str!("../examples/check.rs")]
//! ```

// Much of the inside serves only the commands.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Each module uses only those listed above it.
// The order is the architecture, so rustfmt must not sort it: hence the blank lines.
mod slurm;

pub mod job;

pub mod request;

pub mod site;

mod model;

mod steps;

pub mod report;

mod sandbox;

mod job_submit;

pub mod predict;

mod explore;

mod doctor;

mod rules;

mod policy;

pub mod engine;

mod replay;

mod module;

mod testing;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(test)]
mod generated;

// The fuzzers check private parts, so their checks are built as a part of this crate.
#[cfg(feature = "fuzzing")]
#[path = "../fuzz/checks/mod.rs"]
pub mod fuzzing;
