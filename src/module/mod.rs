//! sfit inside the controller: a few lines of `job_submit.lua` apply the rules to every submission.
//!
//! `lua/sfit.lua` is what a script requires. It calls [`open`], either in this library built as a Lua C
//! module, or in sfit's own host for such scripts.

mod advice;
mod controller;
mod extras;
mod hosted;
mod job;
mod live;
#[cfg(feature = "module")]
mod native;
mod reader;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use mlua::{Function, Lua, Table, Value};
use serde::Deserialize;

use controller::Controller;
pub use hosted::supply;

use crate::job_submit::Guest;
use crate::policy;
use crate::sandbox::{self, LuaFile, OwnWork, json};
use crate::site::Site;
use crate::slurm::release::Version;

type Fallible<T> = Result<T, Box<dyn Error>>;

/// What `sfit.setup` takes.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ModuleSettings {
    adjust: bool,
    refuse: bool,
    /// A name or a path, each. Lua's empty table is not a list, so the loader leaves that out.
    policies: Vec<String>,
    conf: Option<PathBuf>,
    slurm: Option<String>,
}

/// Where the module finds itself: in a controller, or in sfit.
trait Surroundings {
    fn site(&self, conf: Option<&Path>) -> Fallible<Site>;
    fn version(&self) -> Option<Version>;
    /// The policy in a file, which the script calls `path`.
    fn policy(&self, path: &str) -> Fallible<LuaFile>;
    fn sandbox(&self) -> sandbox::SandboxSettings;
}

/// The function that the loader calls with its settings. It returns the one to call for each job or update.
fn open(lua: &Lua, surroundings: impl Surroundings + 'static) -> mlua::Result<Function> {
    lua.create_function(move |lua, settings: Value| {
        let controller = RefCell::new(noted(lua, guarded(|| start(lua, &surroundings, &settings)))?);
        lua.create_function(move |lua, (job_desc, part_list, job_rec): (Table, Table, Option<Table>)| {
            noted(
                lua,
                guarded(|| controller.try_borrow_mut()?.advise(lua, &job_desc, &part_list, job_rec.as_ref())),
            )
        })
    })
}

fn start(lua: &Lua, surroundings: &impl Surroundings, settings: &Value) -> Fallible<Controller> {
    let settings: ModuleSettings = serde_json::from_value(json::from_lua(settings)?)
        .map_err(|error| format!("in `sfit.setup`: {error}"))?;
    let version = settings.slurm.as_deref().map(str::parse).transpose()?.or_else(|| surroundings.version());
    let version =
        version.ok_or("cannot tell Slurm's release: give `sfit.setup` one, such as `slurm = \"24.11\"`")?;
    let find = |name: &String| match policy::is_name(Path::new(name)) {
        true => Ok(policy::named(name)?),
        false => surroundings.policy(name),
    };
    let policies = settings.policies.iter().map(find).collect::<Fallible<Vec<_>>>()?;
    let rules = policy::rules(&policies, &surroundings.sandbox())?;
    let site = surroundings.site(settings.conf.as_deref())?;
    Ok(Controller::new(lua, site, version, (rules, extras::Extras::read_by(&policies)), &settings)?)
}

/// Lets sfit's own host know of an error, which a controller would only log.
fn noted<T>(lua: &Lua, result: mlua::Result<T>) -> mlua::Result<T> {
    if let (Err(error), Some(mut guest)) = (&result, lua.app_data_mut::<Guest>()) {
        guest.failures.push(sandbox::LuaError::from(error.clone()).to_string());
    }
    result
}

/// Turns an error or a panic into a Lua error, which the loader logs.
fn guarded<T>(work: impl FnOnce() -> Fallible<T>) -> mlua::Result<T> {
    let result = OwnWork::run(|| catch_unwind(AssertUnwindSafe(work)))
        .unwrap_or_else(|_| Err("a fault in sfit itself".into()));
    result.map_err(mlua::Error::runtime)
}
