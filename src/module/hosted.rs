//! `require "sfit"` in sfit's own host, so that a site which uses the module can be checked and tested offline.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mlua::Lua;

use super::{Fallible, Surroundings};
use crate::job_submit::{Guest, Script};
use crate::sandbox::{self, Module, Settings, Source};
use crate::site::Site;
use crate::slurm::Release;
use crate::slurm::release::Version;

#[derive(Clone)]
struct Hosted<S> {
    site: S,
    version: Version,
    /// With the script's folder, which is all that its policies can read.
    sandbox: Settings,
}

impl<S: Deref<Target = Site>> Surroundings for Hosted<S> {
    fn site(&self, _: Option<&Path>) -> Fallible<Site> {
        Ok(self.site.clone())
    }

    fn version(&self) -> Option<Version> {
        Some(self.version)
    }

    fn policy(&self, path: &str) -> Fallible<Source> {
        let file: Option<PathBuf> =
            self.sandbox.folder.as_ref().and_then(|folder| sandbox::within(folder, path));
        Ok(Source::open(file.ok_or_else(|| format!("the policy `{path}` is not in the site's folder"))?)?)
    }

    fn sandbox(&self) -> Settings {
        self.sandbox.clone()
    }
}

/// Lets a site's script load the module. Nothing is done until it does.
pub fn supply(
    mut script: Script,
    site: impl Deref<Target = Site> + Clone + Send + Sync + 'static,
    version: Option<Version>,
) -> Script {
    let Settings { folder, coverage, .. } = script.options.sandbox.clone();
    let version = version.or(site.version).unwrap_or(Release::newest().version);
    let hosted = Hosted { site, version, sandbox: Settings { folder, coverage, ..Settings::default() } };
    let load = move |lua: &Lua| {
        lua.set_app_data(Guest::default());
        lua.load(include_str!("../../lua/sfit.lua")).set_name("=sfit").call(super::open(lua, hosted.clone())?)
    };
    script.options.sandbox.modules.push(("sfit", Module(Arc::new(load))));
    script
}
