//! `require "sfit"` in sfit's own host, so that a site which uses the module can be checked and tested offline.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mlua::Lua;

use super::{Fallible, Surroundings};
use crate::job_submit::{Guest, Script, ScriptKind, ScriptOptions};
use crate::predict::Cluster;
use crate::sandbox::{self, LuaFile, Module, SandboxSettings};
use crate::site::Site;
use crate::slurm::release::Version;

#[derive(Clone)]
struct Hosted {
    site: Arc<Site>,
    version: Version,
    /// With the script's folder, which is all that its policies can read.
    sandbox: SandboxSettings,
}

impl Surroundings for Hosted {
    fn site(&self, _: Option<&Path>) -> Fallible<Site> {
        Ok(Site::clone(&self.site))
    }

    fn version(&self) -> Option<Version> {
        Some(self.version)
    }

    fn policy(&self, path: &str) -> Fallible<LuaFile> {
        let file: Option<PathBuf> =
            self.sandbox.folder.as_ref().and_then(|folder| sandbox::within(folder, path));
        Ok(LuaFile::open(file.ok_or_else(|| format!("the policy `{path}` is not in the site's folder"))?)?)
    }

    fn sandbox(&self) -> SandboxSettings {
        self.sandbox.clone()
    }
}

impl Cluster {
    /// With the site's own job_submit.lua and cli_filter.lua, where those can be read. With no version, it is the
    /// site's own, or else the newest that is modelled.
    pub fn new(site: &Site, version: Option<Version>) -> Self {
        let find =
            |kind| Script::find(site, ScriptOptions { kind, ..ScriptOptions::default() }).ok().flatten();
        Self::hosting(
            Arc::new(site.clone()),
            version,
            find(ScriptKind::JobSubmit),
            find(ScriptKind::CliFilter),
        )
    }

    /// With these scripts, of which the first may load the module.
    pub(crate) fn hosting(
        site: Arc<Site>,
        version: Option<Version>,
        script: Option<Script>,
        cli_filter: Option<Script>,
    ) -> Self {
        let script = script.map(|script| supply(script, site.clone(), version));
        Self::with_scripts(site, version, script, cli_filter)
    }
}

/// Lets a site's script load the module. Nothing is done until it does.
pub fn supply(mut script: Script, site: Arc<Site>, version: Option<Version>) -> Script {
    let SandboxSettings { folder, coverage, .. } = script.options.sandbox.clone();
    let version = site.version_unless(version);
    let hosted =
        Hosted { site, version, sandbox: SandboxSettings { folder, coverage, ..SandboxSettings::default() } };
    let load = move |lua: &Lua| {
        lua.set_app_data(Guest::default());
        lua.load(include_str!("../../lua/sfit.lua")).set_name("=sfit").call(super::open(lua, hosted.clone())?)
    };
    script.options.sandbox.modules.push(("sfit", Module(Arc::new(load))));
    script
}
