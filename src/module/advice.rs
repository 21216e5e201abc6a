//! What the loader is to do about one job.

use mlua::{IntoLua, Lua};

use super::job::Assignments;
use crate::report::escape::visible;
use crate::report::{Adjustment, Diagnostic, words};

#[derive(Debug, Default)]
pub(super) struct Advice {
    pub assignments: Assignments,
    /// With this error code.
    pub refuse: Option<i32>,
    /// For the controller's log.
    log: Vec<String>,
    /// For the user.
    messages: Vec<String>,
}

impl Advice {
    pub fn log(&mut self, line: &str) {
        self.log.push(visible(line).into_owned());
    }

    pub fn tell(&mut self, line: &str) {
        self.messages.push(format!("sfit: {}", visible(line)));
    }

    pub fn explain(&mut self, prefix: &str, cause: &Diagnostic) {
        self.tell(&format!("{prefix}{}", cause.message));
        cause.help.iter().for_each(|help| self.tell(help));
    }
}

/// A line for each reason.
pub(super) fn changes(adjustments: &[Adjustment]) -> impl Iterator<Item = String> {
    adjustments
        .chunk_by(|a, b| a.why == b.why)
        .map(|group| format!("{}: {}", words::changes(group), group[0].why))
}

/// Nil for the usual job, which needs nothing.
impl IntoLua for Advice {
    fn into_lua(self, lua: &Lua) -> mlua::Result<mlua::Value> {
        if self.log.is_empty() && self.messages.is_empty() {
            return Ok(mlua::Value::Nil);
        }
        let advice = lua.create_table()?;
        let (fields, values): (Vec<_>, Vec<_>) = self.assignments.into_iter().unzip();
        advice.raw_set("fields", fields)?;
        advice.raw_set("values", values)?;
        advice.raw_set("refuse", self.refuse)?;
        advice.raw_set("log", self.log)?;
        advice.raw_set("messages", self.messages)?;
        advice.into_lua(lua)
    }
}
