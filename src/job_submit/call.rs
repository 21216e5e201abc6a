//! One call of a script: answers what `lua/job_submit/host.lua` asks, and records what the script does.

use mlua::{Function, IntoLuaMulti, MultiValue, Table};

use super::fields::{self, JOB_DESC, JOB_REC, PARTITION, Shape};
use super::run::{FieldEdit, Owner, Run, Slip};
use super::value::Value;
use super::view::{Sender, View};
use crate::job::JobDesc;
use crate::sandbox::{Fault, Place, Sandbox, json};
use crate::site::{QueuedJob, Site};
use crate::slurm::{Release, time};

/// A script in a loop must not fill memory that the sandbox does not count.
const MOST_ENTRIES: usize = 1000;
const MOST_BYTES: usize = 64 << 20;

pub(super) struct Call<'a> {
    pub job: &'a mut JobDesc,
    pub sender: Sender<'a>,
    /// The job that `slurm_job_modify` is asked about.
    pub queued: Option<&'a QueuedJob>,
    pub site: &'a Site,
    pub release: &'static Release,
    pub sandbox: &'a Sandbox,
    pub run: Run,
    /// The error code that the script named last, and where.
    pub last_code: Option<(i32, Option<Place>)>,
    /// Where it last spoke to the user.
    pub last_told: Option<Place>,
    pub bytes_kept: usize,
}

/// What is asked, of which name, with which value, and the script's own `tostring` if that is a number.
pub(super) type Question = (mlua::String, mlua::String, mlua::Value, mlua::Value);

impl Call<'_> {
    pub fn view(&self) -> View<'_> {
        View {
            job: self.job,
            sender: self.sender,
            site: self.site,
            release: self.release,
            sandbox: self.sandbox,
        }
    }

    pub fn answer(&mut self, (question, name, value, tostring): Question) -> mlua::Result<MultiValue> {
        let (lua, name) = (self.sandbox.lua(), name.as_bytes());
        let index = || value.as_usize().unwrap_or(0);
        let text = || lua.coerce_string(value.clone()).ok().flatten().map(|text| text.to_string_lossy());
        let answer = match &*question.as_bytes() {
            b"get" => self.get(&name),
            b"set" => self.set(&name, value, tostring.as_function())?,
            b"variable" => self.variable(&String::from_utf8_lossy(&name)),
            b"set variable" => {
                self.set_variable(&String::from_utf8_lossy(&name), value, tostring.as_function())?
            }
            b"partition" => self.partition(index(), &name),
            b"job" => self.queued_job(index(), &name),
            b"jobs" => return self.job_ids(value.as_boolean() == Some(true)).into_lua_multi(lua),
            b"slurm" if *name == *b"reservations" => return self.reservations()?.into_lua_multi(lua),
            b"slurm" => self.error_code(&name),
            b"error codes" => {
                let codes = fields::error_codes().iter().filter(|code| code.exists(self.release));
                return lua
                    .create_table_from(codes.map(|code| (code.name, f64::from(code.number))))?
                    .into_lua_multi(lua);
            }
            b"tell" => self.tell(text()),
            b"time_str2mins" => minutes(&text().unwrap_or_default()),
            b"get_qos_priority" => self.qos_priority(&text().unwrap_or_default()),
            b"from_json" => {
                return match serde_json::from_str(&text().unwrap_or_default()) {
                    Ok(parsed) => json::to_lua(lua, &parsed)?.into_lua_multi(lua),
                    Err(error) => (Value::Nil, format!("invalid JSON: {error}")).into_lua_multi(lua),
                };
            }
            b"to_json" => {
                return json::from_lua(&value)
                    .map(|json| json.to_string())
                    .map_err(|e| e.to_string())
                    .into_lua_multi(lua);
            }
            other => self.outside(format!("slurm.{}", String::from_utf8_lossy(other))),
        };
        if self.bytes_kept > MOST_BYTES {
            self.sandbox.halt(Fault::Memory { mib: MOST_BYTES >> 20 });
        }
        if self.sandbox.is_halted() {
            return Err(mlua::Error::runtime("stopped"));
        }
        answer.into_lua_multi(lua)
    }

    fn outside(&self, call: String) -> Value {
        self.sandbox.halt(Fault::Outside { call, stub: None });
        Value::Nil
    }

    fn slip(&mut self, owner: Owner, name: &[u8], assigned: bool) -> Value {
        let name = String::from_utf8_lossy(name).into_owned();
        let slip = Slip { owner, name, assigned, place: self.sandbox.here() };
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

    /// A value as the controller takes it for a field, or else the name of the type that it wants.
    fn accept(
        &self,
        shape: Shape,
        value: mlua::Value,
        tostring: Option<&Function>,
    ) -> mlua::Result<Result<Value, Value>> {
        Ok(match (shape, tostring) {
            (Shape::Text, Some(tostring)) => Ok(tostring.call(value)?),
            (Shape::Text, None) if value.is_string() => Ok(self.sandbox.lua().unpack(value)?),
            (Shape::Text, None) => Err(Value::text(Some("string"))),
            _ => self
                .sandbox
                .lua()
                .coerce_number(value)?
                .map(Value::Number)
                .ok_or_else(|| Value::text(Some("number"))),
        })
    }

    fn set(&mut self, name: &[u8], value: mlua::Value, tostring: Option<&Function>) -> mlua::Result<Value> {
        let Some(field) = fields::find(JOB_DESC, name, self.release).filter(|field| field.is_writable())
        else {
            return Ok(self.slip(Owner::JobDesc, name, true));
        };
        let value = match self.accept(field.shape, value, tostring)? {
            Ok(value) => value,
            Err(wanted) => return Ok(wanted),
        };
        let from = field.shown(self.job);
        field.set(self.job, &value, self.release);
        self.record(field.name.into(), from, field.shown(self.job));
        Ok(Value::Nil)
    }

    fn record(&mut self, field: std::borrow::Cow<'static, str>, from: Value, to: Value) {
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

    fn set_variable(
        &mut self,
        name: &str,
        value: mlua::Value,
        tostring: Option<&Function>,
    ) -> mlua::Result<Value> {
        if self.view().is_batch() {
            match self.accept(Shape::Text, value, tostring)? {
                Ok(to) => self.record(
                    format!("environment.{name}").into(),
                    self.assigned_variable(name).unwrap_or_default(),
                    to,
                ),
                Err(wanted) => return Ok(wanted),
            }
        }
        Ok(Value::Nil)
    }

    /// Lua counts partitions and jobs from 1.
    fn partition(&mut self, index: usize, name: &[u8]) -> Value {
        match fields::find(PARTITION, name, self.release).zip(self.site.partitions.get(index.wrapping_sub(1)))
        {
            Some((field, partition)) => (field.access)(partition, self.site),
            None => self.slip(Owner::Partition, name, false),
        }
    }

    /// Job 0 is the one being modified.
    fn queued_job(&mut self, index: usize, name: &[u8]) -> Value {
        let job = index.checked_sub(1).map_or(self.queued, |index| self.site.load.as_ref()?.jobs.get(index));
        let Some((field, job)) = fields::find(JOB_REC, name, self.release).zip(job) else {
            return self.slip(Owner::JobRec, name, false);
        };
        View { job: &job.desc, sender: Sender { user: &job.user, request: None }, ..self.view() }
            .recorded(field, job)
    }

    fn job_ids(&self, wanted: bool) -> Option<Vec<String>> {
        let load = self.site.load.as_ref();
        if !load.is_some_and(|load| load.all_jobs) {
            self.sandbox.assume("the jobs in the queue, which job_submit.lua reads");
        }
        wanted.then(|| load.iter().flat_map(|load| &load.jobs).map(|job| job.number.to_string()).collect())
    }

    fn reservations(&self) -> mlua::Result<Table> {
        let stubbed: Table = self.sandbox.stubs()?.raw_get("reservations")?;
        if !stubbed.is_empty() {
            return Ok(stubbed);
        }
        // A site knows no more of them than their names.
        let (lua, names) = (self.sandbox.lua(), self.site.reservations.as_ref());
        if !names.is_some_and(Vec::is_empty) {
            self.sandbox.assume("the reservations, which job_submit.lua reads");
        }
        let named = lua.create_table()?;
        names.into_iter().flatten().try_for_each(|name| named.raw_set(name.as_str(), lua.create_table()?))?;
        Ok(named)
    }

    fn error_code(&mut self, name: &[u8]) -> Value {
        if name == b"CLUSTER_NAME" {
            self.sandbox.assume("ClusterName, which job_submit.lua reads");
            return Value::text(Some("cluster"));
        }
        match fields::error_codes()
            .iter()
            .find(|code| code.name.as_bytes() == name && code.exists(self.release))
        {
            Some(code) => {
                self.last_code = Some((code.number, self.sandbox.here()));
                Value::Number(code.number.into())
            }
            None => self.slip(Owner::Slurm, name, false),
        }
    }

    fn tell(&mut self, message: Option<String>) -> Value {
        self.bytes_kept += size_of::<String>() + message.as_ref().map_or(0, String::len);
        self.run.messages.extend(message);
        self.last_told = self.sandbox.here();
        Value::Nil
    }

    fn qos_priority(&self, name: &str) -> Value {
        match &self.site.accounting.qos {
            Some(table) => Value::number_or_nil(table.get(name).map(|qos| qos.priority)),
            None if !self.view().has_database() => Value::Number(0.0),
            None => self.outside(format!("slurm.get_qos_priority({name:?})")),
        }
    }
}

/// The controller returns these as signed numbers: -1 for no limit, -2 for what is not a time.
fn minutes(text: &str) -> Value {
    Value::Number(time::parse(text).map_or(-2.0, |limit| limit.minutes().map_or(-1.0, f64::from)))
}
