//! One call of a script: answers what `lua/job_submit/host.lua` asks, and records what the script does.

use std::borrow::Cow;

use mlua::{Function, IntoLuaMulti, MultiValue};

use super::client::ClientOptions;
use super::fields::{self, FieldType, JOB_DESC, JOB_REC, PARTITION};
use super::run::{End, FieldEdit, Owner, Run, ScriptSlip};
use super::value::Value;
use super::view::{Sender, View};
use crate::job::JobDesc;
use crate::sandbox::{LuaError, LuaFault, LuaPlace, Sandbox};
use crate::site::{QueuedJob, Site};
use crate::slurm::Release;

/// A script in a loop must not fill memory that the sandbox does not count.
const MOST_ENTRIES: usize = 1000;
const MOST_BYTES: usize = 64 << 20;
/// ESLURM_LUA_FUNC_FAILED_RUNTIME_ERROR.
const SCRIPT_FAILED: i32 = 7405;
/// What a command says whatever number a cli_filter.lua returns.
pub const CLIENT_ERROR: &str = "cli_filter plugin terminated with error";

pub(super) struct ScriptCall<'a> {
    pub job: &'a mut JobDesc,
    pub sender: Sender<'a>,
    /// The job that `slurm_job_modify` is asked about.
    pub queued: Option<&'a QueuedJob>,
    /// What a cli_filter.lua has in place of the job.
    pub options: Option<&'a mut ClientOptions>,
    pub site: &'a Site,
    pub release: &'static Release,
    pub sandbox: &'a Sandbox,
    pub run: Run,
    /// The error code that the script named last, and where.
    pub last_code: Option<(i32, Option<LuaPlace>)>,
    /// Where it last spoke to the user.
    pub last_told: Option<LuaPlace>,
    pub bytes_kept: usize,
}

/// What is asked, of which name, with which value, and the script's own `tostring` if that is a number.
pub(super) type ScriptQuestion = (mlua::String, mlua::String, mlua::Value, mlua::Value);

/// The inner error is the type that the field wants, for `host.lua` to raise at the script's line.
type Assigned<T> = mlua::Result<Result<T, &'static str>>;

impl ScriptCall<'_> {
    pub fn view(&self) -> View<'_> {
        View {
            job: self.job,
            sender: self.sender,
            site: self.site,
            release: self.release,
            sandbox: self.sandbox,
        }
    }

    pub fn answer(&mut self, (question, name, value, tostring): ScriptQuestion) -> mlua::Result<MultiValue> {
        let (lua, name, tostring) = (self.sandbox.lua(), name.as_bytes(), tostring.as_function());
        let index = value.as_usize().unwrap_or(0);
        let variable = || String::from_utf8_lossy(&name);
        let answer = match &*question.as_bytes() {
            b"get" => self.get(&name).into_lua_multi(lua),
            b"set" => self.set(&name, value, tostring)?.err().into_lua_multi(lua),
            b"variable" => self.variable(&variable()).into_lua_multi(lua),
            b"set variable" => self.set_variable(&variable(), value, tostring)?.err().into_lua_multi(lua),
            b"partition" => self.partition(index, &name).into_lua_multi(lua),
            b"job" => self.queued_job(index, &name).into_lua_multi(lua),
            other if other.starts_with(b"client") => {
                self.for_client(other, &variable(), value.as_string().map(mlua::String::to_string_lossy))
            }
            other => self.library(other, &name, &value),
        };
        if self.bytes_kept > MOST_BYTES {
            self.sandbox.halt(LuaFault::Memory { mib: MOST_BYTES >> 20 });
        }
        if self.sandbox.is_halted() {
            return Err(mlua::Error::runtime("stopped"));
        }
        answer
    }

    /// Given the code that the script returned. Past a limit, the state is spent and there is no run.
    pub fn finish(self, result: Result<Option<i32>, LuaError>) -> Result<Run, LuaError> {
        let mut run = self.run;
        let is_client = self.options.is_some();
        let text =
            |code| if is_client { CLIENT_ERROR.into() } else { fields::error_text(code, self.release) };
        run.end = match result {
            Ok(None) => End::NoCode,
            Ok(Some(0)) => End::Admitted,
            Ok(Some(code)) => {
                let place = self.last_code.filter(|(named, _)| *named == code).and_then(|(_, place)| place);
                End::Refused { code, error: text(code), place: place.or(self.last_told) }
            }
            Err(failure) => match failure.fault {
                LuaFault::Error(_) if self.release.lua_error_refuses && !is_client => {
                    run.messages = vec![self.sandbox.as_lua_words_it(&failure)];
                    End::Crashed { failure, error: Some(text(SCRIPT_FAILED)) }
                }
                LuaFault::Error(_) => End::Crashed { failure, error: None },
                LuaFault::Time { .. } | LuaFault::Memory { .. } => return Err(failure),
                _ => End::Stopped(failure),
            },
        };
        Ok(run)
    }

    /// Notes a name that the controller does not know, which reads as nil.
    pub fn slip(&mut self, owner: Owner, name: &[u8], assigned: bool) -> Value {
        let name = String::from_utf8_lossy(name).into_owned();
        let slip = ScriptSlip { owner, name, assigned, place: self.sandbox.here() };
        if self.run.slips.len() < MOST_ENTRIES && !self.run.slips.contains(&slip) {
            self.bytes_kept += slip.name.len();
            self.run.slips.push(slip);
        }
        Value::Nil
    }

    fn get(&mut self, name: &[u8]) -> Value {
        match fields::find(JOB_DESC, name, self.release) {
            Some(field) => self.view().get(field),
            None => self.slip(Owner::JobDesc, name, false),
        }
    }

    /// A value as the controller takes it for a field.
    fn accept(&self, shape: FieldType, value: mlua::Value, tostring: Option<&Function>) -> Assigned<Value> {
        let lua = self.sandbox.lua();
        Ok(match (shape, tostring) {
            (FieldType::Text, Some(tostring)) => Ok(tostring.call(value)?),
            (FieldType::Text, None) if value.is_string() => Ok(lua.unpack(value)?),
            (FieldType::Text, None) => Err("string"),
            _ => lua.coerce_number(value)?.map(Value::Number).ok_or("number"),
        })
    }

    fn set(&mut self, name: &[u8], value: mlua::Value, tostring: Option<&Function>) -> Assigned<()> {
        let Some(field) = fields::find_writable(name, self.release) else {
            self.slip(Owner::JobDesc, name, true);
            return Ok(Ok(()));
        };
        Ok(self.accept(field.shape, value, tostring)?.map(|value| {
            let from = field.shown(self.job);
            field.set(self.job, &value, self.release);
            self.record(field.name.into(), from, field.shown(self.job));
        }))
    }

    pub fn record(&mut self, field: Cow<'static, str>, from: Value, to: Value) {
        if from != to {
            let size = |value: &Value| if let Value::Text(text) = value { text.len() } else { 0 };
            self.bytes_kept += size_of::<FieldEdit>() + field.len() + size(&from) + size(&to);
            self.run.edits.push(FieldEdit { field, from, to, place: self.sandbox.here() });
        }
    }

    fn assigned_variable(&self, name: &str) -> Option<Value> {
        let edit = self.run.edits.iter().rfind(|edit| edit.field.strip_prefix("environment.") == Some(name));
        edit.map(|edit| edit.to.clone())
    }

    fn variable(&self, name: &str) -> Value {
        self.assigned_variable(name).unwrap_or_else(|| self.view().variable(name))
    }

    fn set_variable(&mut self, name: &str, value: mlua::Value, tostring: Option<&Function>) -> Assigned<()> {
        if !self.view().is_batch() {
            return Ok(Ok(()));
        }
        Ok(self.accept(FieldType::Text, value, tostring)?.map(|to| {
            let from = self.assigned_variable(name).unwrap_or_default();
            self.record(format!("environment.{name}").into(), from, to);
        }))
    }

    /// Lua counts partitions and jobs from 1.
    fn partition(&mut self, index: usize, name: &[u8]) -> Value {
        let partition = self.site.partitions.get(index.wrapping_sub(1));
        match fields::find(PARTITION, name, self.release).zip(partition) {
            Some((field, partition)) => (field.access)(partition, self.site),
            None => self.slip(Owner::Partition, name, false),
        }
    }

    /// Job 0 is the one being modified.
    fn queued_job(&mut self, index: usize, name: &[u8]) -> Value {
        let job = index.checked_sub(1).map_or(self.queued, |index| self.site.load.as_ref()?.job(index));
        let Some((field, job)) = fields::find(JOB_REC, name, self.release).zip(job) else {
            return self.slip(Owner::JobRec, name, false);
        };
        self.view().of_queued(job).recorded(field, job)
    }
}
