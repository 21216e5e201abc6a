//! The entry point of the Lua C module.

#![allow(unsafe_code, reason = "it is called from C, and asks the controller's own library for its version")]

use std::ffi::c_long;
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;
use mlua::{Function, Lua};

use super::{Fallible, Surroundings};
use crate::sandbox::{LuaFile, SandboxSettings};
use crate::site::Site;
use crate::slurm::release::Version;

/// Slurm's manual on plugins has each state the version that it was built for, patch level included.
fn version_of_plugin() -> Option<Version> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let line = maps.lines().find(|line| line.ends_with("/job_submit_lua.so"))?;
    // SAFETY: the plugin is loaded already, so opening it runs nothing, and the manual gives the symbol's type.
    let number = unsafe {
        let plugin = Library::new(&line[line.find('/')?..]).ok()?;
        **plugin.get::<*const u32>(b"plugin_version").ok()?
    };
    let [_, year, month, patch] = number.to_be_bytes();
    Some(Version { year, month, patch: Some(patch) })
}

fn version_of_library() -> Option<Version> {
    // SAFETY: this is the function's type in slurm.h, in every release.
    let api_version = unsafe { Library::this().get::<extern "C" fn() -> c_long>(b"slurm_api_version") };
    Version::of_api(u8::try_from(api_version.ok()?() >> 16).ok()?)
}

struct InController {
    /// Where the controller's slurm.conf is, and so its job_submit.lua.
    conf: PathBuf,
}

impl Surroundings for InController {
    fn site(&self, conf: Option<&Path>) -> Fallible<Site> {
        Ok(Site::open(conf.unwrap_or(&self.conf))?)
    }

    fn version(&self) -> Option<Version> {
        version_of_plugin().or_else(version_of_library)
    }

    fn policy(&self, path: &str) -> Fallible<LuaFile> {
        Ok(LuaFile::open(self.conf.with_file_name("").join(path))?)
    }

    fn sandbox(&self) -> SandboxSettings {
        SandboxSettings::default()
    }
}

#[mlua::lua_module]
fn sfit_native(lua: &Lua) -> mlua::Result<Function> {
    // The controller sets this itself when it is started with `-f`.
    let conf = std::env::var_os("SLURM_CONF").map_or("/etc/slurm/slurm.conf".into(), PathBuf::from);
    super::open(lua, InController { conf })
}
