//! Policies: Lua that disables, replaces, wraps or adds rules.

mod api;
mod loading;
mod shipped;
#[cfg(test)]
mod tests;
mod turn;

pub use shipped::{find, is_name, named};

use crate::rules::Rules;
use crate::sandbox::{LuaError, LuaFile, SandboxSettings};

/// The rules in force under these policies, each of which works on what those before it left.
///
/// Each policy gets a sandbox of its own, which can read the folder in `settings`, or else the one that the
/// policy is in. With no policy, no Lua starts.
pub fn rules(policies: &[LuaFile], settings: &SandboxSettings) -> Result<Rules, LuaError> {
    policies.iter().try_fold(Rules::default(), |rules, policy| loading::load(rules, policy, settings))
}
