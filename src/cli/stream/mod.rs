//! Long inputs: cut into requests, and answered on every core.

pub mod pool;
pub mod split;
