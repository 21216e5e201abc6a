//! A request as JSON.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use thiserror::Error;

use super::{Body, Command, Dialect, Request, Submission};
use crate::job::User;
use crate::slurm::spelling::{self, did_you_mean};

/// In memory, a short value takes many times the room of its text.
const MAX_VALUES: usize = 200_000;

/// Each key, and what it holds.
const KEYS: [(&str, &str); 11] = [
    ("id", "any value"),
    ("args", "a list of strings"),
    ("script", "a string"),
    ("env", "an object of strings"),
    ("user", "a string"),
    ("uid", "a whole number"),
    ("groups", "a list of strings"),
    ("command", "`sbatch`, `salloc` or `srun`"),
    ("work_dir", "a string"),
    ("job", "an object"),
    ("jobs", "a list of objects"),
];

/// A job request. Every key is optional.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Request")]
pub struct JsonRequest {
    /// Copied to the report.
    #[schemars(with = "Option<Value>")]
    pub id: Option<Box<RawValue>>,
    /// The words after the command's name.
    pub args: Option<Vec<String>>,
    /// The text of the batch script. Without it, a trivial one is assumed.
    pub script: Option<String>,
    /// The variables that the command is run with.
    pub env: Option<BTreeMap<String, String>>,
    /// Who submits.
    pub user: Option<String>,
    /// That user's number.
    pub uid: Option<u32>,
    /// That user's groups, the primary one first.
    pub groups: Option<Vec<String>>,
    /// `sbatch` unless given. The others have no script.
    pub command: Option<Command>,
    /// The folder that the command is run in.
    pub work_dir: Option<String>,
    /// The job of slurmrestd's submit body, in place of `args`.
    pub job: Option<Map<String, Value>>,
    /// The components of a heterogeneous job in slurmrestd's submit body.
    pub jobs: Option<Vec<Map<String, Value>>>,
}

#[derive(Debug, Error)]
pub enum JsonError {
    #[error("not JSON: {0}")]
    Syntax(serde_json::Error),
    #[error("a request must be a JSON object")]
    NotAnObject,
    #[error("the request has more than the {MAX_VALUES} values that sfit reads")]
    TooManyValues,
    #[error("a request has no key `{key}`{}", did_you_mean(*suggestion))]
    UnknownKey { key: String, suggestion: Option<&'static str> },
    #[error("`{key}` must be {expected}")]
    WrongType { key: &'static str, expected: &'static str },
    #[error("{} takes no `script`", .0.name())]
    ScriptWithout(Command),
    #[error("`{0}` does not go with slurmrestd's `{1}`")]
    Mixed(&'static str, &'static str),
}

impl JsonRequest {
    pub fn parse(json: &str) -> Result<Self, JsonError> {
        let text = json.as_bytes();
        // serde would also take a list, as the fields in order.
        if text.trim_ascii_start().starts_with(b"[") {
            return Err(JsonError::NotAnObject);
        } else if text.len() > MAX_VALUES && count_values(text) > MAX_VALUES {
            return Err(JsonError::TooManyValues);
        }
        let request: Self = serde_json::from_str(json).map_err(|error| diagnose(text, error))?;
        if let Some((key, body)) = request.key_beside_body() {
            return Err(JsonError::Mixed(key, body));
        } else if request.jobs.as_ref().is_some_and(Vec::is_empty) {
            return Err(JsonError::WrongType { key: "jobs", expected: "a list of at least one job" });
        }
        match request.command {
            Some(command) if command != Command::Sbatch && request.script.is_some() => {
                Err(JsonError::ScriptWithout(command))
            }
            _ => Ok(request),
        }
    }

    fn key_beside_body(&self) -> Option<(&'static str, &'static str)> {
        let body = self.job.as_ref().map(|_| "job").or(self.jobs.as_ref().map(|_| "jobs"))?;
        let others = [
            ("args", self.args.is_some()),
            ("env", self.env.is_some()),
            ("command", self.command.is_some()),
            ("work_dir", self.work_dir.is_some()),
            ("jobs", self.job.is_some() && self.jobs.is_some()),
        ];
        others.into_iter().find(|(_, present)| *present).map(|(key, _)| (key, body))
    }

    pub fn user(&self) -> User {
        User { name: self.user.clone(), uid: self.uid, groups: self.groups.clone() }
    }

    pub fn into_request(self, dialect: impl Into<Dialect>) -> Request {
        let listed = self.jobs.is_some();
        if let Some(jobs) = self.jobs.or(self.job.map(|job| vec![job])) {
            return Request::from_body(Body { jobs, listed, script: self.script }, dialect);
        }
        let submission = Submission {
            command: self.command.unwrap_or_default(),
            args: self.args.unwrap_or_default(),
            script: self.script.map(String::into_bytes),
            env: self.env.into_iter().flatten().collect(),
            work_dir: self.work_dir,
        };
        Request::read(submission, dialect)
    }
}

/// Each value follows a comma or an opening bracket.
fn count_values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// Reads a bad request again, slowly, to name the key at fault.
fn diagnose(text: &[u8], error: serde_json::Error) -> JsonError {
    let object = match serde_json::from_slice(text) {
        Ok(Value::Object(object)) => object,
        Ok(_) => return JsonError::NotAnObject,
        Err(error) => return JsonError::Syntax(error),
    };
    for (key, value) in object {
        let Some(&(known, expected)) = KEYS.iter().find(|(known, _)| *known == key) else {
            let suggestion = spelling::nearest(&key, KEYS.map(|(known, _)| known));
            return JsonError::UnknownKey { key, suggestion };
        };
        let alone = Value::Object(Map::from_iter([(key, value)])).to_string();
        if serde_json::from_str::<JsonRequest>(&alone).is_err() {
            return JsonError::WrongType { key: known, expected };
        }
    }
    JsonError::Syntax(error)
}
