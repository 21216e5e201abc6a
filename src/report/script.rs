//! What a site's job_submit.lua did with a job.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct ScriptActivity {
    /// In order.
    pub edits: Vec<ScriptEdit>,
    /// What it logged or printed.
    pub log: Vec<String>,
    /// Whether a cli_filter.lua had a part in it, or in the report's messages.
    #[serde(skip)]
    pub has_cli_filter: bool,
}

/// An assignment that changed the job.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct ScriptEdit {
    /// A field of `job_desc`, or an option that cli_filter.lua set, such as `--time`.
    pub field: Cow<'static, str>,
    /// Null if it was not set.
    pub from: Value,
    /// Null if it is no longer set.
    pub to: Value,
    pub file: Option<String>,
    pub line: Option<usize>,
}

impl ScriptActivity {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.log.is_empty()
    }
}

impl fmt::Display for ScriptEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = ", self.field)?;
        match (&self.from, &self.to) {
            _ if self.field == "script" => f.write_str("a new script")?,
            (Value::Null, to) => write!(f, "{to}")?,
            (from, Value::Null) => write!(f, "nothing, was {from}")?,
            (from, to) => write!(f, "{to}, was {from}")?,
        }
        match self.file.as_ref().zip(self.line) {
            Some((file, line)) => write!(f, " ({file}:{line})"),
            None => Ok(()),
        }
    }
}
