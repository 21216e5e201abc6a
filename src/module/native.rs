//! The entry point of the Lua C module.

#![allow(unsafe_code, reason = "it is called from C, and asks the controller's own library for its version")]

use std::ffi::c_long;
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;
use mlua::{Function, Lua};

use super::{Fallible, Surroundings};
use crate::sandbox::{Settings, Source};
use crate::site::Site;
use crate::slurm::release::Version;

struct InController {
    /// Where the controller's slurm.conf is, and so its job_submit.lua.
    conf: PathBuf,
}

impl Surroundings for InController {
    fn site(&self, conf: Option<&Path>) -> Fallible<Site> {
        Ok(Site::open(conf.unwrap_or(&self.conf))?)
    }

    fn version(&self) -> Option<Version> {
        // SAFETY: this is the function's type in slurm.h, in every release.
        let api_version = unsafe { Library::this().get::<extern "C" fn() -> c_long>(b"slurm_api_version") };
        Version::of_api(u8::try_from(api_version.ok()?() >> 16).ok()?)
    }

    fn policy(&self, path: &str) -> Fallible<Source> {
        Ok(Source::open(self.conf.with_file_name("").join(path))?)
    }

    fn sandbox(&self) -> Settings {
        Settings::default()
    }
}

#[mlua::lua_module]
fn sfit_native(lua: &Lua) -> mlua::Result<Function> {
    // The controller sets this itself when it is started with `-f`.
    let conf = std::env::var_os("SLURM_CONF").map_or("/etc/slurm/slurm.conf".into(), PathBuf::from);
    super::open(lua, InController { conf })
}
