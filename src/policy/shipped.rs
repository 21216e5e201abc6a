//! The policies that are built into sfit.

use std::path::Path;

use crate::sandbox::{LuaError, LuaFile};
use crate::slurm::spelling;

macro_rules! shipped {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../policies/", $name, ".lua")))),*] };
}

pub(super) const SHIPPED: [(&str, &str); 7] = shipped!(
    "charge-for-memory",
    "cheapest-partition",
    "clamp-to-node",
    "cpu-gpu-ratio",
    "limit-interactive",
    "require-time",
    "route-by-need"
);

/// Whether it names a shipped policy and not a file, which has a `.` or a `/`.
pub fn is_name(policy: &Path) -> bool {
    !policy.to_string_lossy().contains(['.', '/'])
}

/// A shipped policy or a file.
pub fn find(policy: impl AsRef<Path>) -> Result<LuaFile, LuaError> {
    let policy = policy.as_ref();
    if is_name(policy) { named(&policy.to_string_lossy()) } else { LuaFile::open(policy) }
}

/// A shipped policy.
pub fn named(name: &str) -> Result<LuaFile, LuaError> {
    if let Some((name, text)) = SHIPPED.iter().find(|(known, _)| name == *known) {
        return Ok(LuaFile::new(name, text));
    }
    let names = SHIPPED.map(|(name, _)| name);
    let advice = match spelling::nearest(name, names) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("there are `{}`, and a file would be `./{name}`", names.join("`, `")),
    };
    Err(LuaError::new(format!("sfit ships no policy `{name}`; {advice}")))
}
