//! A call of a site's `cli_filter.lua`, which sbatch, salloc and srun run on their options before they send a job.

use mlua::{IntoLuaMulti, MultiValue, Table};
use serde_json::{Map, json};

use super::call::ScriptCall;
use super::value::Value;
use crate::request::{Command, Opt, Request};

/// What the filter works on.
#[derive(Debug, Clone)]
pub(super) struct ClientOptions {
    pub request: Request,
    pub component: usize,
    /// What the filter has instead, until it has set the defaults.
    pub defaults: Option<Request>,
}

impl ClientOptions {
    pub fn new(request: &Request, component: usize) -> Self {
        Self { request: request.clone(), component, defaults: Some(request.bare()) }
    }

    fn current(&mut self) -> (&mut Request, usize) {
        match &mut self.defaults {
            Some(defaults) => (defaults, 0),
            None => (&mut self.request, self.component),
        }
    }

    fn get(&mut self, option: Opt) -> Value {
        let (request, component) = self.current();
        Value::text(request.shown_to_filter(component, option))
    }

    /// The script or the command, with its arguments.
    fn argv(&self) -> &[String] {
        let words = self.request.operand().and_then(|first| self.request.submission().args.get(first..));
        let is_known = self.request.submission().command == Command::Sbatch
            || self.request.release().cli_filter_sees_command;
        words.filter(|_| is_known && self.defaults.is_none()).unwrap_or_default()
    }

    fn as_json(&mut self) -> String {
        let argv = json!(self.argv());
        let (request, component) = self.current();
        let entry = |option: Opt| (option.name().into(), json!(request.shown_to_filter(component, option)));
        let set: Map<_, _> =
            request.options_set(component).map(entry).chain([("argv".into(), argv)]).collect();
        json!(set).to_string()
    }
}

impl ScriptCall<'_> {
    /// Answers what only `lua/job_submit/client.lua` asks. As the script loads, there are no options.
    pub(super) fn for_client(
        &mut self,
        question: &[u8],
        name: &str,
        text: Option<String>,
    ) -> mlua::Result<MultiValue> {
        let lua = self.sandbox.lua();
        if question == b"client variable" {
            return self.client_variable(name)?.into_lua_multi(lua);
        }
        let Some(options) = self.options.as_deref_mut() else { return Ok(MultiValue::new()) };
        match (question, name, Opt::named(name)) {
            (b"client option", "type", _) => options.request.submission().command.name().into_lua_multi(lua),
            (b"client option", "argv", _) => options.argv().to_vec().into_lua_multi(lua),
            (b"client option", "spank", _) => {
                if !options.request.unseen().is_empty() {
                    self.sandbox.assume("the options of plugins, which cli_filter.lua reads");
                }
                lua.create_table()?.into_lua_multi(lua)
            }
            (b"client option", _, Some(option)) => options.get(option).into_lua_multi(lua),
            (b"client sets", _, Some(option)) => {
                let from = options.get(option);
                let (request, component) = options.current();
                request.set_by_filter(component, option, text.as_deref().unwrap_or_default());
                let to = options.get(option);
                self.record(option.to_string().into(), from, to);
                Ok(MultiValue::new())
            }
            (b"client starts again", ..) => {
                let ClientOptions { request, defaults, .. } = options;
                defaults.iter_mut().for_each(|defaults| defaults.keep_shared_options(request));
                Ok(MultiValue::new())
            }
            (b"client has defaults", ..) => {
                let ClientOptions { request, component, defaults } = options;
                defaults.take().into_iter().for_each(|defaults| request.take_defaults(*component, defaults));
                // What the user gave has replaced these.
                let stands =
                    |name: &str| Opt::named(name).is_none_or(|it| request.given(*component, it).is_none());
                self.run.edits.retain(|edit| stands(edit.field.trim_start_matches('-')));
                Ok(MultiValue::new())
            }
            (b"client options", ..) => options.as_json().into_lua_multi(lua),
            (b"client variables", ..) => {
                let variables = options.request.submission().env.iter();
                json!(variables.map(|(name, value)| (name.clone(), json!(value))).collect::<Map<_, _>>())
                    .to_string()
                    .into_lua_multi(lua)
            }
            _ => Ok(MultiValue::new()),
        }
    }

    /// The filter runs in the user's own environment. The second value says that it is for the stubs to answer.
    fn client_variable(&self, name: &str) -> mlua::Result<(Value, bool)> {
        let variables =
            self.sender.request.map(|(request, _)| &request.submission().env[..]).unwrap_or_default();
        let given = variables.iter().rfind(|(known, _)| known == name).map(|(_, value)| value);
        let user = self.sender.user.name.as_ref().filter(|_| matches!(name, "USER" | "LOGNAME"));
        let found = given.or(user);
        let is_stubbed = self.sandbox.stubs()?.raw_get::<Table>("env")?.contains_key(name)?;
        if found.is_none() && variables.is_empty() && !is_stubbed {
            self.sandbox.assume(&format!("the variable `{name}`, which cli_filter.lua reads"));
        }
        Ok((Value::text(found), given.is_none() && is_stubbed))
    }
}
