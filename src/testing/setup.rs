//! What a test says about the site, the user and the request.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::explore::ORDINARY_UID;
use crate::job::User;
use crate::site::Site;

/// The options of `setup` and of a submission, merged. Paths are relative to the test file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Setup {
    pub site: Option<PathBuf>,
    pub slurm_conf: Option<String>,
    pub gres_conf: String,
    pub slurm: Option<Scalar>,
    pub job_submit: Option<PathBuf>,
    pub cli_filter: Option<PathBuf>,
    pub lua: Option<Scalar>,
    pub stubs: Vec<Stubs>,
    pub policy: Option<LuaWords>,
    pub policy_code: Option<String>,
    pub adjust: Option<bool>,
    pub allow_errors: bool,

    pub user: Option<String>,
    pub uid: Option<u32>,
    pub groups: Option<LuaWords>,
    pub script: Option<String>,
    pub env: BTreeMap<String, Scalar>,

    /// For `modify`: whose job it is, if not the user's.
    pub owner: Option<String>,
    pub running: bool,
    /// What submitted it.
    pub command: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stubs {
    File(PathBuf),
    Code(String),
}

/// Text that may be typed without its quotes, as in `slurm = 24.11`.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected text or a number")]
pub(super) enum Scalar {
    Text(String),
    Number(serde_json::Number),
}

impl std::fmt::Display for Scalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

/// A line to split as a shell would, or a list.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected words: a string, or a list of strings")]
pub(super) enum LuaWords {
    Line(String),
    List(Vec<Scalar>),
    /// Lua's empty table.
    None(Nothing),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

impl LuaWords {
    pub fn split(&self) -> Result<Vec<String>, String> {
        match self {
            Self::Line(line) => {
                shlex::split(line).ok_or_else(|| format!("a quote is not closed in `{line}`"))
            }
            Self::List(words) => Ok(words.iter().map(ToString::to_string).collect()),
            Self::None(_) => Ok(Vec::new()),
        }
    }
}

impl Setup {
    /// Never whoever runs the tests, so that they pass or fail alike for everyone.
    pub fn user(&self, fallback: Option<&str>, site: &Site) -> Result<User, String> {
        let mut user = user_named(self.user.as_deref().or(fallback), site);
        user.uid = self.uid.or(user.uid);
        user.groups = self.groups.as_ref().map(LuaWords::split).transpose()?.or(user.groups);
        Ok(user)
    }
}

pub(super) fn user_named(name: Option<&str>, site: &Site) -> User {
    let known = site.origin.user.clone().filter(|user| name.is_none() || user.name.as_deref() == name);
    let uid = if name == Some("root") { 0 } else { ORDINARY_UID };
    known.unwrap_or_else(|| User { name: name.map(str::to_owned), uid: Some(uid), groups: None })
}
