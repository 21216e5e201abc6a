//! The promises of docs/robustness.md that hold for every command.

mod findings;
mod limits;
mod saved;
mod terminal;
