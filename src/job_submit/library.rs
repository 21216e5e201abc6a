//! Answers for a script's `slurm` table: its constants, its error codes and its functions.

use mlua::{IntoLuaMulti, MultiValue, Table};

use super::call::ScriptCall;
use super::fields::{self, CONSTANTS, FUNCTIONS, FieldType};
use super::run::Owner;
use super::value::Value;
use crate::sandbox::{LuaFault, json};
use crate::slurm::time;

impl ScriptCall<'_> {
    pub(super) fn library(
        &mut self,
        question: &[u8],
        name: &[u8],
        value: &mlua::Value,
    ) -> mlua::Result<MultiValue> {
        let lua = self.sandbox.lua();
        let text = lua.coerce_string(value.clone())?.map(|text| text.to_string_lossy());
        let argument = text.as_deref().unwrap_or_default();
        match question {
            b"slurm" if name == b"reservations" => self.reservations()?.into_lua_multi(lua),
            b"slurm" => match self.constant(name) {
                Some(value) => (value, true).into_lua_multi(lua),
                None => self.error_code(name).into_lua_multi(lua),
            },
            b"whole slurm" => self.constants_and_codes()?.into_lua_multi(lua),
            b"jobs" => self.job_ids(value.as_boolean() == Some(true)).into_lua_multi(lua),
            b"tell" => self.tell(text).into_lua_multi(lua),
            b"time_str2mins" => minutes(argument).into_lua_multi(lua),
            b"get_qos_priority" => self.qos_priority(argument).into_lua_multi(lua),
            b"from_json" => match serde_json::from_str(argument) {
                Ok(parsed) => json::to_lua(lua, &parsed)?.into_lua_multi(lua),
                Err(error) => (Value::Nil, format!("invalid JSON: {error}")).into_lua_multi(lua),
            },
            b"to_json" => match json::from_lua(value) {
                Ok(json) => json.to_string().into_lua_multi(lua),
                Err(error) => (Value::Nil, error.to_string()).into_lua_multi(lua),
            },
            other => self.outside(format!("slurm.{}", String::from_utf8_lossy(other))).into_lua_multi(lua),
        }
    }

    /// What need be asked for only once. `true` stands for a function, which `host.lua` has.
    fn constant(&self, name: &[u8]) -> Option<Value> {
        if name == b"CLUSTER_NAME" {
            return self.site.config.cluster_name.as_ref().map(|name| Value::Text(name.to_lowercase()));
        }
        let function =
            || fields::find(FUNCTIONS, name, self.release).filter(|it| it.shape == FieldType::Function);
        let number =
            fields::find(CONSTANTS, name, self.release).map(|constant| Value::number(constant.access));
        number.or_else(|| function().map(|_| Value::Flag(true)))
    }

    fn constants_and_codes(&self) -> mlua::Result<Table> {
        let names = CONSTANTS.iter().map(|it| it.name).chain(FUNCTIONS.iter().map(|it| it.name));
        let constants = names.filter_map(|name| Some((name, self.constant(name.as_bytes())?)));
        let codes =
            fields::error_codes_of(self.release).map(|code| (code.name, Value::Number(code.number.into())));
        self.sandbox.lua().create_table_from(codes.chain(constants))
    }

    /// Notes the line, in case the script returns this code.
    fn error_code(&mut self, name: &[u8]) -> Value {
        if name == b"CLUSTER_NAME" {
            self.sandbox.assume("ClusterName, which job_submit.lua reads");
            return Value::text(Some("cluster"));
        }
        let Some(code) = fields::error_codes_of(self.release).find(|code| code.name.as_bytes() == name)
        else {
            return self.slip(Owner::Slurm, name, false);
        };
        self.last_code = Some((code.number, self.sandbox.here()));
        Value::Number(code.number.into())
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
            self.sandbox.note_stub();
            return Ok(stubbed);
        }
        let (lua, names) = (self.sandbox.lua(), self.site.reservations.as_ref());
        if !names.is_some_and(Vec::is_empty) {
            self.sandbox.assume("the reservations, which job_submit.lua reads");
        }
        let named = lua.create_table()?;
        names
            .into_iter()
            .flatten()
            .try_for_each(|own| named.raw_set(own.name.as_str(), lua.create_table()?))?;
        Ok(named)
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

    fn outside(&self, call: String) -> Value {
        self.sandbox.halt(LuaFault::Outside { call, stub: None });
        Value::Nil
    }
}

/// The controller returns these as signed numbers: -1 for no limit, -2 for what is not a time.
fn minutes(text: &str) -> Value {
    Value::Number(time::parse(text).map_or(-2.0, |limit| limit.minutes().map_or(-1.0, f64::from)))
}
