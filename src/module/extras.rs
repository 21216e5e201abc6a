//! What only some policies read of a job. Each costs the controller time, so it is fetched only for one that names it.

use mlua::{Lua, Table};

use crate::job::{JobDesc, User};
use crate::job_submit::Guest;
use crate::sandbox::LuaFile;
use crate::sandbox::tokens::{LuaToken, tokens};

/// Each field of `job_desc`, and the fields of a policy's `job` that need it.
const FIELDS: [(&str, &[&str]); 3] =
    [("script", &["script", "interactive"]), ("work_dir", &["work_dir"]), ("dependency", &["dependency"])];

pub(super) struct Extras {
    fields: Vec<&'static str>,
    groups: bool,
}

impl Extras {
    pub fn read_by(policies: &[LuaFile]) -> Self {
        let has =
            |word: &&str| policies.iter().any(|it| memchr::memmem::find(&it.text, word.as_bytes()).is_some());
        // A file that a policy loads may read any of them.
        let is_loader = |token: &LuaToken| matches!(token.text, b"require" | b"dofile" | b"loadfile");
        let loads_files = policies.iter().any(|it| tokens(&it.text).iter().any(is_loader));
        let is_named = |name: &&str| loads_files || has(name);
        let fields = FIELDS.into_iter().filter(|(_, readers)| readers.iter().any(is_named));
        Self { fields: fields.map(|(field, _)| field).collect(), groups: is_named(&"groups") }
    }

    pub fn includes(&self, field: &str) -> bool {
        self.fields.contains(&field)
    }

    /// They are only carried, so that they play no part in the prediction.
    pub fn add_fields(&self, job_desc: &Table, job: &mut JobDesc) -> mlua::Result<()> {
        for field in &self.fields {
            if let Some(text) = job_desc.get::<Option<mlua::String>>(*field)? {
                job.carried.set(field, text.to_string_lossy());
            }
        }
        Ok(())
    }

    pub fn add_groups(&self, lua: &Lua, user: &mut User) {
        if self.groups {
            user.groups =
                lua.app_data_ref::<Guest>().map_or_else(|| groups_of(user), |guest| guest.groups.clone());
        }
    }
}

/// By the controller's name service, with the primary group first.
#[cfg(feature = "module")]
fn groups_of(user: &User) -> Option<Vec<String>> {
    let account = uzers::get_user_by_uid(user.uid?)?;
    let mut groups = account.groups()?;
    groups.sort_by_key(|group| group.gid() != account.primary_group_id());
    Some(groups.iter().map(|group| group.name().to_string_lossy().into_owned()).collect())
}

#[cfg(not(feature = "module"))]
fn groups_of(_: &User) -> Option<Vec<String>> {
    None
}

#[cfg(feature = "module")]
pub(super) fn name_of(uid: u32) -> Option<String> {
    Some(uzers::get_user_by_uid(uid)?.name().to_string_lossy().into_owned())
}

#[cfg(not(feature = "module"))]
pub(super) fn name_of(_: u32) -> Option<String> {
    None
}
