//! The policies that are built into sfit.

use std::path::Path;

use crate::sandbox::{Failure, Fault, Source};
use crate::slurm::spelling;

macro_rules! shipped {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../policies/", $name, ".lua")))),*] };
}

const SHIPPED: [(&str, &str); 5] =
    shipped!("charge-for-memory", "cheapest-partition", "clamp-to-node", "cpu-gpu-ratio", "require-time");

pub fn shipped_names() -> impl Iterator<Item = &'static str> {
    SHIPPED.iter().map(|(name, _)| *name)
}

pub fn is_shipped(name: &Path) -> bool {
    shipped(name).is_some()
}

pub(super) fn shipped(name: &Path) -> Option<Source> {
    let (name, text) = SHIPPED.iter().find(|(known, _)| name.as_os_str() == *known)?;
    Some(Source::new(name, text))
}

/// The shipped policy of this name, or else the file.
pub fn find(name: impl AsRef<Path>) -> Result<Source, Failure> {
    let name = name.as_ref();
    let is_bare = name.extension().is_none() && name.components().count() == 1;
    match shipped(name) {
        Some(source) => Ok(source),
        None if is_bare && !name.exists() => {
            Err(Failure { fault: Fault::Error(not_shipped(&name.to_string_lossy())), place: None })
        }
        None => Source::open(name),
    }
}

pub(super) fn not_shipped(name: &str) -> String {
    match spelling::nearest(name, shipped_names()) {
        Some(near) => format!("there is no policy `{name}`; did you mean `{near}`?"),
        None => {
            let names: Vec<_> = shipped_names().map(|name| format!("`{name}`")).collect();
            format!("there is no policy `{name}`; sfit ships {}", names.join(", "))
        }
    }
}
